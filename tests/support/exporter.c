#include "support/exporter.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/buffer.h"
#include "support/stat_run.h"

struct served serve_begin_with(const struct launch *launch)
{
    static const char announcement[] = "://127.0.0.1:";
    struct launch whole = *launch;

    whole.argv = argv_join(
        argv_join(ARGV(CGTALLY, "serve", "--listen", "127.0.0.1:0"), test_flags()), launch->argv);

    struct process *process = process_start(&whole);

    process_await(process, announcement);

    const char *port = strstr(process_err(process), announcement) + strlen(announcement);

    return (struct served){process, (uint16_t)strtoul(port, NULL, 10)};
}

void serve_end(struct served served)
{
    assert_status(process_stop(served.process, SIGTERM), 0);
}

int loopback_connect(uint16_t port)
{
    const struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    const struct timeval patience = {.tv_sec = 60};
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    cr_assert(fd >= 0, "socket: %s", strerror(errno));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
        return fd;
    close(fd);
    return -1;
}

struct http_reply http_exchange(uint16_t port, const char *request, size_t length)
{
    struct http_reply reply = {.headers = "", .body = ""};
    struct buffer text = {0};
    char chunk[65536];
    ssize_t got;
    const int fd = loopback_connect(port);

    if (fd < 0)
        return reply;
    send(fd, request, length, MSG_NOSIGNAL);
    while ((got = recv(fd, chunk, sizeof(chunk), 0)) > 0)
        buffer_add(&text, chunk, (size_t)got);
    cr_assert(got == 0 || errno == ECONNRESET, "no reply: %s", strerror(errno));
    close(fd);

    char *gap = text.bytes ? strstr(keep(text.bytes), "\r\n\r\n") : NULL;

    if (!gap)
        return reply;
    gap[2] = '\0';
    reply.status = (int)strtol(text.bytes + strcspn(text.bytes, " "), NULL, 10);
    reply.headers = text.bytes;
    reply.body = gap + 4;
    reply.length = text.length - (size_t)(reply.body - text.bytes);
    return reply;
}

struct http_reply http_get(uint16_t port, const char *path, const char *headers)
{
    const char *request = textf("GET %s HTTP/1.0\r\n%s\r\n", path, headers);

    return http_exchange(port, request, strlen(request));
}

const char *scrape(struct served served)
{
    const struct http_reply reply = http_get(served.port, "/metrics", "");

    cr_assert_eq(reply.status, 200, "the scrape gave %d; the exporter said:\n%s", reply.status,
                 process_err(served.process));
    return reply.body;
}

static bool has_label(const char *line, const char *end, const char *name, const char *value)
{
    char label[8192];
    const size_t length = (size_t)snprintf(label, sizeof(label), ",%s=\"%s\"", name, value);

    if (memmem(line, (size_t)(end - line), label, length))
        return true;
    label[0] = '{';
    return memmem(line, (size_t)(end - line), label, length);
}

struct page_matches page_find(const char *page, const char *const *query)
{
    const size_t length = strlen(query[0]);
    struct page_matches matches = {0};

    for (const char *line = page, *end; (end = strchr(line, '\n')); line = end + 1) {
        bool fits = strncmp(line, query[0], length) == 0 && strchr("{ ", line[length]);

        for (const char *const *pair = query + 1; fits && *pair; pair += 2)
            fits = has_label(line, end, pair[0], pair[1]);
        if (fits) {
            matches.count++;
            matches.sum += strtod(memrchr(line, ' ', (size_t)(end - line)), NULL);
        }
    }
    return matches;
}

double page_single(const char *page, const char *const *query)
{
    const struct page_matches matches = page_find(page, query);

    cr_assert_eq(matches.count, 1, "%zu series are %s %s in:\n%.4000s", matches.count, query[0],
                 query[1] ? query[2] : "", page);
    return matches.sum;
}

double page_total(const char *page, const char *event, const char *cgroup)
{
    if (page_count(page, "cgtally_shared_slice", "id", cgroup) > 0)
        note_shared_slice();
    return page_value(page, "container_perf_events_total", "id", cgroup, "event", event);
}
