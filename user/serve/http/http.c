#include "serve/http/http.h"

#include <fcntl.h>
#include <gnutls/abstract.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "serve/http/web_config.h"

enum {
    CONNECTION_LIMIT = 64,
    /* Room also for those that wait for a page, and for those that are being closed. */
    CONNECTION_SLOTS = 2 * CONNECTION_LIMIT,
    REQUEST_SIZE_LIMIT = 32 << 10,
    UNREAD_BYTES_LIMIT = 128 << 20,
    IDLE_SECONDS_LIMIT = 30,
    /* Wrong passwords cannot take the slots of a scraper whose password has passed. */
    PASSWORD_QUEUE_LIMIT = 16,
    PASSWORD_POLL_MS = 5,
};

#define PLAIN_TEXT "text/plain; charset=utf-8"

static const char index_page[] =
    "<!DOCTYPE html>\n"
    "<html lang=\"en\"><meta charset=\"utf-8\"><title>cgtally</title>\n"
    "<h1>cgtally " CGTALLY_VERSION "</h1>\n"
    "<p>Perf event counts for the cgroups of this machine.\n"
    "<ul><li><a href=\"metrics\">/metrics</a>: for Prometheus\n"
    "<li><a href=\"healthz\">/healthz</a>: for a liveness probe</ul></html>\n";

enum client_state {
    CLIENT_ASKING,   /* idle, or part of the way through a request */
    CLIENT_CHECKING, /* suspended until its password has been through bcrypt */
    CLIENT_WAITING,  /* suspended until http_answer() */
    CLIENT_READING,
    CLIENT_CLOSING,
};

enum access {
    ACCESS_UNKNOWN,
    ACCESS_GRANTED,
    ACCESS_DENIED,
};

struct client {
    struct MHD_Connection *connection; /* NULL in a free slot */
    enum client_state state;
    uint64_t since_ns;      /* in this state */
    struct web_config *web; /* may be NULL */
    enum access access;     /* of the request at hand */
    enum exposition format;
    bool gzip;
    size_t unread; /* CLIENT_READING: its share of the page that is kept for it */
};

struct http_server {
    struct MHD_Daemon *daemon;
    struct client clients[CONNECTION_SLOTS];
    uint32_t slots;               /* how many of them may be used */
    struct web_config *web;       /* for the next connection; may be NULL */
    struct password_check *check; /* one at a time, that of `checked` */
    struct client *checked;
    uint64_t evictions;
    bool closed_any; /* in the last run */
};

static bool uses_tls(const struct web_config *web)
{
    return web && web->has_tls;
}

static struct client *client_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void enter(struct client *client, enum client_state state)
{
    if (client->state != CLIENT_CLOSING)
        client->state = state;
    client->since_ns = clock_now_ns();
}

struct crowd {
    size_t count, unread;
    struct client *oldest;
};

static struct crowd crowd_of(struct http_server *server, enum client_state state)
{
    struct crowd crowd = {0};

    for (size_t i = 0; i < CONNECTION_SLOTS; i++) {
        struct client *client = &server->clients[i];

        if (!client->connection || client->state != state)
            continue;
        crowd.count++;
        crowd.unread += client->unread;
        if (!crowd.oldest || client->since_ns < crowd.oldest->since_ns)
            crowd.oldest = client;
    }
    return crowd;
}

/* The library then sees the end of the stream, and closes the connection in its usual way. */
static void hang_up(struct client *client)
{
    shutdown(
        MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        SHUT_RDWR);
    client->state = CLIENT_CLOSING;
}

static void evict(struct http_server *server, struct client *client)
{
    hang_up(client);
    server->evictions++;
}

/*
 * Refusing newcomers would let stalled clients keep Prometheus out. The oldest of the larger crowd
 * goes instead, so that silent clients displace each other, and so do those that never read.
 */
static void keep_clients_below(struct http_server *server, size_t limit)
{
    const struct crowd asking = crowd_of(server, CLIENT_ASKING);
    const struct crowd reading = crowd_of(server, CLIENT_READING);

    if (asking.count + reading.count >= limit)
        evict(server, asking.count >= reading.count ? asking.oldest : reading.oldest);
}

static void make_room_for_page(struct http_server *server)
{
    struct crowd reading;

    while ((reading = crowd_of(server, CLIENT_READING)).unread > UNREAD_BYTES_LIMIT)
        evict(server, reading.oldest);
}

static void track_connection(void *context, struct MHD_Connection *connection, void **slot,
                             enum MHD_ConnectionNotificationCode change)
{
    struct http_server *server = context;
    struct client *client = *slot;

    if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
        server->closed_any = true;
        if (client) {
            web_config_release(client->web);
            *client = (struct client){0};
        }
        return;
    }
    keep_clients_below(server, server->slots / 2);
    for (size_t i = 0; i < CONNECTION_SLOTS && !client; i++)
        client = server->clients[i].connection ? NULL : &server->clients[i];
    if (!client)
        return;
    *client = (struct client){connection, .since_ns = clock_now_ns(),
                              .web = web_config_hold(server->web)};
    *slot = client;
    if (uses_tls(client->web) &&
        !tls_configure_session(
            client->web,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session))
        evict(server, client);
}

static void end_request(void *context, struct MHD_Connection *connection, void **request,
                        enum MHD_RequestTerminationCode how)
{
    const struct http_server *server = context;
    struct client *client = *request;

    (void)connection;
    if (!client)
        return;
    client->access = ACCESS_UNKNOWN;
    enter(client, how == MHD_REQUEST_TERMINATED_COMPLETED_OK ? CLIENT_ASKING : CLIENT_CLOSING);
    if (client->web != server->web) /* it was busy during a reload */
        hang_up(client);
}

/* `header` is one more name and value, or NULL. Returns NULL when out of memory. */
static struct MHD_Response *make_response(const struct web_config *web, const char *body,
                                          size_t length, const char *type,
                                          const char *const *header)
{
    /* The library copies the bytes, and only lacks the const. */
    const union {
        const char *constant;
        void *bytes;
    } source = {body};
    struct MHD_Response *response =
        MHD_create_response_from_buffer(length, source.bytes, MHD_RESPMEM_MUST_COPY);
    bool whole = response &&
                 MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type) &&
                 MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store") &&
                 (!header || MHD_add_response_header(response, header[0], header[1]));

    for (size_t i = 0; whole && web && i < web->headers.count; i++)
        whole = MHD_add_response_header(response, web->headers.items[i].name,
                                        web->headers.items[i].value);
    if (whole)
        return response;
    if (response)
        MHD_destroy_response(response);
    return NULL;
}

static enum MHD_Result reply(struct MHD_Connection *connection, uint32_t status, const char *type,
                             const char *body)
{
    static const char *const allow[] = {MHD_HTTP_HEADER_ALLOW, "GET, HEAD"};
    static const char *const challenge[] = {MHD_HTTP_HEADER_WWW_AUTHENTICATE,
                                            "Basic realm=\"cgtally\""};
    struct MHD_Response *response =
        make_response(client_of(connection)->web, body, strlen(body), type,
                      status == MHD_HTTP_METHOD_NOT_ALLOWED ? allow
                      : status == MHD_HTTP_UNAUTHORIZED     ? challenge
                                                            : NULL);

    if (!response)
        return MHD_NO;

    const enum MHD_Result result = MHD_queue_response(connection, status, response);

    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result wait_for_page(struct client *client)
{
    struct MHD_Connection *connection = client->connection;

    /* It was woken without a page: memory ran out, or the server is closing. */
    if (client->state != CLIENT_ASKING)
        return reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN_TEXT, "no page was made\n");
    client->format = negotiate_format(
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ACCEPT));
    client->gzip = negotiate_gzip(
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ACCEPT_ENCODING));
    enter(client, CLIENT_WAITING);
    MHD_suspend_connection(connection);
    return MHD_YES;
}

/* Both are NULL if the request has none. */
struct login {
    char *user, *password;
};

static struct login login_of(const struct client *client)
{
    struct login login = {0};

    login.user = MHD_basic_auth_get_username_password(client->connection, &login.password);
    return login.user && login.password ? login : (MHD_free(login.user), (struct login){0});
}

static void login_free(struct login *login)
{
    MHD_free(login->user);
    MHD_free(login->password);
}

/* What can be told without bcrypt. */
static enum access access_at_once(const struct client *client)
{
    if (!client->web || client->web->users.count == 0)
        return ACCESS_GRANTED;

    struct login login = login_of(client);
    enum access access = ACCESS_DENIED;

    if (login.user)
        access = password_has_passed(client->web, login.user, login.password) ? ACCESS_GRANTED
                                                                              : ACCESS_UNKNOWN;
    login_free(&login);
    return access;
}

static enum MHD_Result wait_for_check(struct http_server *server, struct client *client)
{
    /* With no thread to be had, or a server that is closing, it was woken without a verdict. */
    if (client->state != CLIENT_ASKING ||
        crowd_of(server, CLIENT_CHECKING).count >= PASSWORD_QUEUE_LIMIT)
        return reply(client->connection, MHD_HTTP_TOO_MANY_REQUESTS, PLAIN_TEXT,
                     "cannot check the password now\n");
    enter(client, CLIENT_CHECKING);
    MHD_suspend_connection(client->connection);
    return MHD_YES;
}

static void end_check(struct client *client, enum access access)
{
    client->access = access;
    enter(client, access == ACCESS_UNKNOWN ? CLIENT_READING : CLIENT_ASKING);
    MHD_resume_connection(client->connection);
}

static void collect_verdict(struct http_server *server, bool wait)
{
    bool passed;

    if (!server->check || !password_check_end(server->check, wait, &passed))
        return;
    server->check = NULL;
    end_check(server->checked, passed ? ACCESS_GRANTED : ACCESS_DENIED);
}

static void start_next_check(struct http_server *server)
{
    struct client *client = server->check ? NULL : crowd_of(server, CLIENT_CHECKING).oldest;

    if (!client)
        return;

    struct login login = login_of(client);
    const enum access access = access_at_once(client);

    if (access == ACCESS_UNKNOWN && login.user)
        server->check = password_check_start(client->web, login.user, login.password);
    server->checked = client;
    if (!server->check)
        end_check(client, access);
    login_free(&login);
}

static enum MHD_Result
route(void *context, struct MHD_Connection *connection, const char *path, const char *method,
      const char *version, const char *body,
      /* NOLINTNEXTLINE(readability-non-const-parameter): the library's type */
      size_t *body_length, void **request)
{
    struct client *client = client_of(connection);

    (void)version, (void)body;
    if (!client || *body_length > 0)
        return MHD_NO;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN_TEXT, "use GET or HEAD\n");
    /* This first call comes before any body; an answer now would close the connection. */
    if (!*request) {
        *request = client;
        return MHD_YES;
    }
    if (client->access == ACCESS_UNKNOWN)
        client->access = access_at_once(client);
    if (client->access == ACCESS_UNKNOWN)
        return wait_for_check(context, client);
    if (client->access == ACCESS_DENIED)
        return reply(connection, MHD_HTTP_UNAUTHORIZED, PLAIN_TEXT, "wrong user or password\n");
    if (strcmp(path, "/metrics") == 0)
        return wait_for_page(client);
    if (strcmp(path, "/healthz") == 0)
        return reply(connection, MHD_HTTP_OK, PLAIN_TEXT, "ok\n");
    if (strcmp(path, "/") == 0)
        return reply(connection, MHD_HTTP_OK, "text/html; charset=utf-8", index_page);
    return reply(connection, MHD_HTTP_NOT_FOUND, PLAIN_TEXT, "not found; try /metrics\n");
}

/* The library wants a certificate for the whole server, but each session is given its own. */
static int no_certificate(gnutls_session_t session, const gnutls_datum_t *authorities,
                          int authority_count, const gnutls_pk_algorithm_t *algorithms,
                          int algorithm_count, gnutls_pcert_st **chain, uint32_t *length,
                          gnutls_privkey_t *key)
{
    (void)session, (void)authorities, (void)authority_count, (void)algorithms,
        (void)algorithm_count;
    *chain = NULL, *length = 0, *key = NULL;
    return -1;
}

/* Clients get a quarter of the descriptors at most, so that counting never lacks any. */
static uint32_t affordable_slots(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur / 4 >= CONNECTION_SLOTS)
        return CONNECTION_SLOTS;
    return (uint32_t)limit.rlim_cur / 4;
}

int http_open(struct http_server **out, struct listener *listener, struct error *err)
{
    const int listen_fd = listener->fd;
    const bool tls = uses_tls(listener->web);
    struct http_server *server = calloc(1, sizeof(*server));

    listener->fd = -1;
    if (!server) {
        close(listen_fd);
        return error_no_memory(err);
    }
    server->slots = affordable_slots();
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (tls ? MHD_USE_TLS : 0), 0, NULL, NULL,
        route, server,
        MHD_OPTION_LISTEN_SOCKET, listen_fd,
        MHD_OPTION_CONNECTION_LIMIT, server->slots,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_SIZE_LIMIT,
        MHD_OPTION_CONNECTION_TIMEOUT, (uint32_t)IDLE_SECONDS_LIMIT,
        MHD_OPTION_NOTIFY_CONNECTION, track_connection, server,
        MHD_OPTION_NOTIFY_COMPLETED, end_request, server,
        tls ? MHD_OPTION_HTTPS_CERT_CALLBACK : MHD_OPTION_END, no_certificate,
        MHD_OPTION_END);
    /* clang-format on */
    if (!server->daemon) {
        const int result = error_system(err, errno, "cannot start the HTTP server");

        /* The library closes the socket on some of its ways out, and not on others. */
        if (fcntl(listen_fd, F_GETFD) >= 0)
            close(listen_fd);
        free(server);
        return result;
    }
    server->web = web_config_hold(listener->web);
    *out = server;
    return 0;
}

int http_reload(struct http_server *server, const char *path, struct error *err)
{
    struct web_config *web;
    const int result = web_config_load(&web, path, err);

    if (result < 0)
        return result;

    /* A file that is being written is empty for a moment, and must not open the door. */
    const char *change = uses_tls(web) != uses_tls(server->web)                  ? "TLS on or off"
                         : server->web->users.count > 0 && web->users.count == 0 ? "passwords off"
                                                                                 : NULL;

    if (change) {
        web_config_release(web);
        return error_input(err, "%s: turning %s takes a restart", path, change);
    }
    web_config_release(server->web);
    server->web = web;
    /* A scraper keeps its connection for days, and with it the old certificate and users. */
    for (size_t i = 0; i < CONNECTION_SLOTS; i++) {
        if (server->clients[i].connection && server->clients[i].state == CLIENT_ASKING)
            hang_up(&server->clients[i]);
    }
    return 0;
}

void http_warn_of_dates(const struct http_server *server, const struct log *log)
{
    tls_warn_of_dates(server->web, log);
}

int http_fd(const struct http_server *server)
{
    return MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

uint64_t http_deadline(const struct http_server *server)
{
    MHD_UNSIGNED_LONG_LONG left_ms;

    /* If every slot was taken, the library listens again only in its next run. */
    if (server->closed_any)
        return 0;
    if (!MHD_get_timeout(server->daemon, &left_ms))
        left_ms = UINT64_MAX;
    if (server->check && left_ms > PASSWORD_POLL_MS)
        left_ms = PASSWORD_POLL_MS;
    if (left_ms == UINT64_MAX)
        return TIME_NEVER;
    return clock_now_ns() + left_ms * NS_PER_MS;
}

void http_serve(struct http_server *server)
{
    server->closed_any = false;
    collect_verdict(server, false);
    MHD_run(server->daemon);
    start_next_check(server);
    /* Clients that waited for a page may have filled every slot, and then nobody is accepted. */
    keep_clients_below(server, server->slots);
}

static bool waits_for(const struct client *client, enum exposition format, bool gzip)
{
    return client->connection && client->state == CLIENT_WAITING && client->format == format &&
           client->gzip == gzip;
}

static size_t count_waiting(const struct http_server *server, enum exposition format, bool gzip)
{
    size_t count = 0;

    for (size_t i = 0; i < CONNECTION_SLOTS; i++)
        count += waits_for(&server->clients[i], format, gzip);
    return count;
}

bool http_wants_page(const struct http_server *server, enum exposition format)
{
    return count_waiting(server, format, false) + count_waiting(server, format, true) > 0;
}

/* A NULL `body` wakes them without a page. */
static void answer_with(struct http_server *server, enum exposition format, bool gzip,
                        const struct buffer *body)
{
    static const char *const encoding[] = {MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip"};
    const size_t waiting = count_waiting(server, format, gzip);

    if (waiting == 0)
        return;

    struct MHD_Response *response =
        body ? make_response(server->web, body->bytes, body->length,
                             prometheus_content_type(format), gzip ? encoding : NULL)
             : NULL;

    for (size_t i = 0; i < CONNECTION_SLOTS; i++) {
        struct client *client = &server->clients[i];

        if (!waits_for(client, format, gzip))
            continue;
        enter(client, CLIENT_READING);
        client->unread = response ? body->length / waiting : 0;
        if (response)
            MHD_queue_response(client->connection, MHD_HTTP_OK, response);
        MHD_resume_connection(client->connection);
    }
    if (response)
        MHD_destroy_response(response);
}

void http_answer(struct http_server *server, enum exposition format, const struct buffer *page)
{
    struct buffer packed = {0};
    const bool is_packed =
        !page->failed && count_waiting(server, format, true) > 0 && gzip_compress(page, &packed);

    make_room_for_page(server);
    answer_with(server, format, false, page->failed ? NULL : page);
    answer_with(server, format, true, is_packed ? &packed : NULL);
    buffer_free(&packed);
}

uint64_t http_evictions(const struct http_server *server)
{
    return server->evictions;
}

void http_close(struct http_server *server)
{
    if (!server)
        return;
    /* The library refuses to stop while a connection is suspended. */
    collect_verdict(server, true);
    for (struct client *client; (client = crowd_of(server, CLIENT_CHECKING).oldest);)
        end_check(client, ACCESS_UNKNOWN);
    for (enum exposition format = 0; format < EXPOSITION_COUNT; format++) {
        answer_with(server, format, false, NULL);
        answer_with(server, format, true, NULL);
    }
    MHD_stop_daemon(server->daemon);
    web_config_release(server->web);
    free(server);
}
