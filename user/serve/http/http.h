/*
 * The exporter's HTTP side. It never blocks: its owner waits on http_fd() and
 * calls http_serve(). Requests for /metrics wait until the owner answers them, so that the page is
 * newer than each request, and all that came in together share one page.
 */
#pragma once

#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/log.h"
#include "output/prometheus.h"

struct http_server;
struct listener;
struct web_config;

/* Takes the listening socket over, even when it fails. */
int http_open(struct http_server **out, struct listener *listener, struct error *err);

/* Reads the web configuration again, for new connections. If that fails, the old one stays. */
int http_reload(struct http_server *server, const char *path, struct error *err);

/* Warns if the certificate that it serves is not valid now. */
void http_warn_of_dates(const struct http_server *server, const struct log *log);

int http_fd(const struct http_server *server);

/* When http_serve() is due although its descriptor is not readable, or TIME_NEVER. */
uint64_t http_deadline(const struct http_server *server);

void http_serve(struct http_server *server);

bool http_wants_page(const struct http_server *server, enum exposition format);

/*
 * Answers all who wait for this format with a copy of `page`, or with an error if that has failed.
 * The next http_serve() sends it.
 */
void http_answer(struct http_server *server, enum exposition format, const struct buffer *page);

/* How many connections were closed to make room for others. */
uint64_t http_evictions(const struct http_server *server);

/* NULL is allowed. */
void http_close(struct http_server *server);

/* The socket that the exporter listens on. */

#define LISTEN_DEFAULT "127.0.0.1:9745"

struct listen_address {
    char host[256]; /* empty for every address */
    uint16_t port;  /* 0 for any that is free */
};

/* Reads HOST:PORT, [IPV6]:PORT, :PORT for every address, or PORT alone for loopback. */
int listen_address_parse(struct listen_address *out, const char *text, struct error *err);

struct listener {
    int fd;
    struct web_config *web;    /* TLS and users; NULL for neither */
    char url[NI_MAXHOST + 32]; /* "http://127.0.0.1:9745", with the port that was taken */
};

/* `web_config_path` may be NULL. Call listener_close() either way. */
int listener_open(struct listener *out, const struct listen_address *address,
                  const char *web_config_path, struct error *err);

void listener_close(struct listener *listener);

/* Chooses the form of a page from a request's headers. A missing header is NULL. */

/* OpenMetrics if the client names it and does not prefer plain text. */
enum exposition negotiate_format(const char *accept);

bool negotiate_gzip(const char *accept_encoding);

/* Replaces `out` with `text` as one gzip member. False when out of memory. */
bool gzip_compress(const struct buffer *text, struct buffer *out);
