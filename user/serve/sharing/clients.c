/*
 * The clients of serve's socket. Each has a sum of the snapshots since it last asked, so what one
 * does changes nothing for the others. A sum dies with serve, so none is kept for long.
 */
#include <libgen.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/socket.h"
#include "base/clock.h"
#include "base/file.h"
#include "record/encoder.h"
#include "serve/sharing/sharing.h"

enum {
    CLIENT_LIMIT = 128,
    USER_CLIENT_LIMIT = 32,
    SUM_LIMIT = 4 << 20,      /* a larger sum is sent without being asked for */
    MEMORY_LIMIT = 128 << 20, /* for all clients; past it, the one that takes most is dropped */
    REST_FACTOR = 3,          /* so that clients get at most a quarter of a CPU */
};

/* A little over a second, so that a client that asks every second is never sent to unasked. */
#define KEEP_NS          (1100 * NS_PER_MS)
#define ACCEPT_PAUSE_NS  (100 * NS_PER_MS)
#define WARNING_PAUSE_NS (10 * NS_PER_SECOND)

struct client {
    int fd; /* -1 once it is dropped */
    struct ucred peer;
    uint32_t events; /* that epoll waits for */
    bool asks;
    uint64_t summed_since_ns;
    struct snapshot_sum sum;
    struct buffer unsent;
    size_t sent; /* of those bytes */
};

struct clients {
    const struct counter *counters;
    const struct log *log;
    const struct buffer *header;
    struct unix_listener listener;
    int poll_fd;
    struct encoder encoder;
    struct client slots[CLIENT_LIMIT];
    size_t used;           /* no slot from here on has ever had a client */
    uint64_t cpu_began_ns; /* of this round of work */
    uint64_t rested_ns;    /* nothing is done before this; 0 once it has passed */
    uint64_t quiet_ns;     /* no warning before this */
};

#define FOR_EACH_CLIENT(client, clients)                                                           \
    for (struct client * (client) = (clients)->slots;                                              \
         (client) < (clients)->slots + (clients)->used; (client)++)                                \
        if ((client)->fd >= 0)

static void warn(struct clients *clients, const struct ucred *peer, const char *reason)
{
    const uint64_t now_ns = clock_now_ns();
    const bool quiet = now_ns < clients->quiet_ns;

    log_printf(clients->log, quiet ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARNING,
               "dropped the client with pid %d and uid %u: %s", peer->pid, peer->uid, reason);
    clients->quiet_ns = quiet ? clients->quiet_ns : now_ns + WARNING_PAUSE_NS;
}

/* `reason` is NULL if it has left by itself. */
static void drop(struct clients *clients, struct client *client, const char *reason)
{
    if (reason)
        warn(clients, &client->peer, reason);
    file_close(&client->fd);
    snapshot_sum_free(&client->sum);
    buffer_free(&client->unsent);
}

/* A client is listened to only once it has taken all of its last answer. */
static void send_unsent(struct clients *clients, struct client *client)
{
    struct buffer *unsent = &client->unsent;
    const ssize_t length = send(client->fd, buffer_text(unsent) + client->sent,
                                unsent->length - client->sent, MSG_NOSIGNAL);

    if (length < 0 && errno != EAGAIN) {
        drop(clients, client, NULL);
        return;
    }
    client->sent += length > 0 ? (size_t)length : 0;
    if (client->sent == unsent->length) {
        buffer_free(unsent);
        client->sent = 0;
    }

    struct epoll_event event = {unsent->length > 0 ? EPOLLOUT : EPOLLIN, {.ptr = client}};

    if (event.events != client->events)
        epoll_ctl(clients->poll_fd, EPOLL_CTL_MOD, client->fd, &event);
    client->events = event.events;
}

enum ending {
    END_NOTHING,
    END_INTERVAL,
    END_RECORDING,
};

static void send_sum(struct clients *clients, struct client *client, enum ending ending)
{
    struct buffer *out = &client->unsent;
    struct error err;
    int result = 0;

    client->summed_since_ns = clock_now_ns();
    if (client->sum.count > 0)
        result = snapshot_sum_flush(&client->sum, &clients->encoder, out, &err);
    if (result == 0 && ending != END_NOTHING)
        result = encoder_mark(out, ending == END_RECORDING, &err);
    if (result < 0) {
        encoder_free(&clients->encoder);
        drop(clients, client, err.text);
    } else {
        send_unsent(clients, client);
    }
}

static void read_request(struct clients *clients, struct client *client)
{
    char request;
    const ssize_t length = read(client->fd, &request, 1);

    if (length == 1 && request == SOCKET_REQUEST)
        client->asks = true;
    else if (length >= 0 || errno != EAGAIN)
        drop(clients, client, length == 1 ? "it sent what is no request" : NULL);
}

static struct client *find_slot(struct clients *clients, const struct ucred *peer)
{
    uint32_t of_user = 0;

    FOR_EACH_CLIENT(client, clients)
    {
        of_user += client->peer.uid == peer->uid;
    }
    for (size_t i = 0; i < CLIENT_LIMIT && of_user < USER_CLIENT_LIMIT; i++) {
        if (i == clients->used || clients->slots[i].fd < 0) {
            clients->used += i == clients->used;
            return &clients->slots[i];
        }
    }
    warn(clients, peer, "there may be 128 clients, and 32 of one user");
    return NULL;
}

static void accept_client(struct clients *clients)
{
    const int fd = accept4(clients->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer = {0};

    if (fd < 0) {
        /* Out of descriptors, say: the socket stays readable. */
        clients->rested_ns = errno == EAGAIN ? 0 : clock_now_ns() + ACCEPT_PAUSE_NS;
        return;
    }
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});

    struct client *client = find_slot(clients, &peer);
    struct epoll_event event = {EPOLLIN, {.ptr = client}};

    if (!client) {
        close(fd);
        return;
    }
    *client = (struct client){fd, peer, EPOLLIN, .asks = true, .sum.counters = clients->counters};
    buffer_add(&client->unsent, clients->header->bytes, clients->header->length);
    if (epoll_ctl(clients->poll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
        drop(clients, client, strerror(errno));
}

static void rest(struct clients *clients)
{
    const uint64_t work_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - clients->cpu_began_ns;

    clients->rested_ns =
        (clients->rested_ns ? clients->rested_ns : clock_now_ns()) + REST_FACTOR * work_ns;
}

/* When its sum is sent unasked. For one that does not read, it goes on being summed. */
static uint64_t due_ns(const struct client *client)
{
    return client->unsent.length > 0 ? TIME_NEVER : client->summed_since_ns + KEEP_NS;
}

static uint64_t first_due_ns(const struct clients *clients)
{
    uint64_t first = TIME_NEVER;

    for (const struct client *client = clients->slots; client < clients->slots + clients->used;
         client++)
        first = client->fd >= 0 ? MIN(first, due_ns(client)) : first;
    return first;
}

bool clients_serve(struct clients *clients)
{
    struct epoll_event events[CLIENT_LIMIT + 1];

    if (clock_now_ns() < clients->rested_ns)
        return false;
    clients->rested_ns = 0;

    const int32_t count = epoll_wait(clients->poll_fd, events, LENGTH_OF(events), 0);
    bool asked = clock_now_ns() >= first_due_ns(clients);

    if (count <= 0 && !asked)
        return false;
    clients->cpu_began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (const struct epoll_event *event = events; event < events + MAX(count, 0); event++) {
        struct client *client = event->data.ptr;

        if (!client)
            accept_client(clients);
        else if (client->events == EPOLLOUT)
            send_unsent(clients, client);
        else
            read_request(clients, client);
    }
    FOR_EACH_CLIENT(client, clients)
    {
        asked |= client->asks;
    }
    if (!asked)
        rest(clients);
    return asked;
}

void clients_answer(struct clients *clients)
{
    /* Those that are nearly due go along, so that many clients cost few snapshots. */
    const uint64_t now_ns = clock_now_ns();
    const uint64_t soon_ns = now_ns + (now_ns >= first_due_ns(clients) ? KEEP_NS / 2 : 0);

    FOR_EACH_CLIENT(client, clients)
    {
        if (client->asks || due_ns(client) <= soon_ns)
            send_sum(clients, client, client->asks ? END_INTERVAL : END_NOTHING);
        client->asks = false;
    }
    rest(clients);
}

static size_t memory_of(const struct client *client)
{
    return client->unsent.length + snapshot_sum_size(&client->sum);
}

static void limit_memory(struct clients *clients)
{
    struct client *largest = NULL;
    size_t total = 0;

    FOR_EACH_CLIENT(client, clients)
    {
        total += memory_of(client);
        largest = !largest || memory_of(client) > memory_of(largest) ? client : largest;
    }
    if (total > MEMORY_LIMIT)
        drop(clients, largest, "it does not read what it is sent");
}

void clients_add(struct clients *clients, const struct snapshot *snapshot)
{
    FOR_EACH_CLIENT(client, clients)
    {
        struct error err;

        if (snapshot_sum_add(&client->sum, snapshot, &err) < 0)
            drop(clients, client, err.text);
        else if (snapshot_sum_size(&client->sum) > SUM_LIMIT)
            send_sum(clients, client, END_NOTHING);
    }
    limit_memory(clients);
}

int clients_fd(const struct clients *clients)
{
    return clients->rested_ns ? -1 : clients->poll_fd;
}

uint64_t clients_deadline(const struct clients *clients)
{
    return clients->rested_ns ? clients->rested_ns : first_due_ns(clients);
}

static int start_listening(struct clients *clients, const char *path, const char *group,
                           struct error *err)
{
    char folder[] = SOCKET_DEFAULT;

    if (strcmp(path, SOCKET_DEFAULT) == 0)
        mkdir(dirname(folder), 0755);

    const int result = unix_listener_open(&clients->listener, path, group, err);

    if (result < 0)
        return result;
    clients->poll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (clients->poll_fd < 0 || epoll_ctl(clients->poll_fd, EPOLL_CTL_ADD, clients->listener.fd,
                                          &(struct epoll_event){.events = EPOLLIN}) < 0)
        return error_system(err, errno, "cannot wait for clients");
    log_printf(clients->log, LOG_LEVEL_DEBUG, "sharing the counters at %s", path);
    return 0;
}

int clients_open(struct clients **out, const struct feed *feed,
                 const struct sharing_options *options, const struct buffer *header,
                 struct error *err)
{
    const char *path = socket_path(options->socket);
    struct clients *clients = path ? calloc(1, sizeof(*clients)) : NULL;

    if (!clients)
        return path ? error_no_memory(err) : 0;
    clients->counters = feed->session.plan->counters;
    clients->log = feed->session.options.log;
    clients->header = header;
    clients->poll_fd = -1;
    clients->encoder.plain = true;

    const int result = start_listening(clients, path, options->socket_group, err);

    if (result == 0) {
        *out = clients;
        return 0;
    }
    clients_close(clients);
    if (options->socket || options->socket_group || result == -ENOMEM)
        return result;
    error_hint(err,
               "so these counters are not shared; --socket names another path, or '' for none");
    log_error(feed->session.options.log, LOG_LEVEL_NOTE, err);
    return 0;
}

void clients_close(struct clients *clients)
{
    unix_listener_close(&clients->listener);
    FOR_EACH_CLIENT(client, clients)
    {
        send_sum(clients, client, END_RECORDING);
        drop(clients, client, NULL);
    }
    file_close(&clients->poll_fd);
    encoder_free(&clients->encoder);
    free(clients);
}
