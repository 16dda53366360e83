#include "serve/http/http.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/file.h"
#include "serve/http/web_config.h"

static int refuse(const char *text, const char *reason, struct error *err)
{
    const int result = error_input(err, "'%s' is no address to listen on: %s", text, reason);

    error_hint(err, "write it like " LISTEN_DEFAULT ", [::1]:9745, or :9745 for every address");
    return result;
}

int listen_address_parse(struct listen_address *out, const char *text, struct error *err)
{
    const char *colon = strrchr(text, ':');
    const char *port = colon ? colon + 1 : text;
    const char *host = colon ? text : "127.0.0.1";
    size_t length = colon ? (size_t)(colon - text) : strlen(host);

    if (strchr(text, '/'))
        return refuse(text, "it takes no scheme and no path", err);
    if (!*port || port[strspn(port, "0123456789")] || strtoull(port, NULL, 10) > UINT16_MAX)
        return refuse(text, "it must end in a port from 0 to 65535", err);
    if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
        host++;
        length -= 2;
    } else if (memchr(host, ':', length)) {
        return refuse(text, "an IPv6 address goes in square brackets", err);
    }
    if (length >= sizeof(out->host))
        return refuse(text, "the host's name is too long", err);
    *out = (struct listen_address){.port = (uint16_t)strtoull(port, NULL, 10)};
    memcpy(out->host, host, length);
    return 0;
}

/* Returns the descriptor or a negative errno. */
static int listen_at(const struct addrinfo *place)
{
    const int yes = 1, no = 0;
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -errno;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) < 0 ||
        (place->ai_family == AF_INET6 &&
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof(no)) < 0) ||
        bind(fd, place->ai_addr, place->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0) {
        const int result = -errno;

        file_close(&fd);
        return result;
    }
    return fd;
}

static int listen_on(const char *host, uint16_t port, struct error *err)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *places;
    char service[8];
    int fd = -EADDRNOTAVAIL;

    snprintf(service, sizeof(service), "%u", port);

    const int failure = getaddrinfo(host, service, &hints, &places);

    if (failure == EAI_MEMORY)
        return error_no_memory(err);
    if (failure)
        return error_input(err, "cannot listen on '%s': %s", host, gai_strerror(failure));
    /* A name such as localhost may lead with a kind of address that is switched off. */
    for (const struct addrinfo *place = places;
         place && (fd == -EADDRNOTAVAIL || fd == -EAFNOSUPPORT); place = place->ai_next)
        fd = listen_at(place);
    freeaddrinfo(places);
    if (fd >= 0)
        return fd;
    error_set(err, ERROR_SYSTEM, -fd, "cannot listen on port %u of %s", port, host);
    if (fd == -EADDRINUSE)
        error_hint(err, "choose another with --listen; port 0 takes any that is free");
    return fd;
}

static int describe(struct listener *listener, struct error *err)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof(bound);
    char host[NI_MAXHOST], port[8];

    if (getsockname(listener->fd, (struct sockaddr *)&bound, &size) < 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return error_system(err, errno, "cannot tell which port was taken");

    const bool bracket = bound.ss_family == AF_INET6;

    snprintf(listener->url, sizeof(listener->url), "http%s://%s%s%s:%s",
             listener->web && listener->web->has_tls ? "s" : "", bracket ? "[" : "", host,
             bracket ? "]" : "", port);
    return 0;
}

int listener_open(struct listener *out, const struct listen_address *address,
                  const char *web_config_path, struct error *err)
{
    *out = (struct listener){.fd = -1};

    int result = web_config_path ? web_config_load(&out->web, web_config_path, err) : 0;

    if (result < 0)
        return result;
    result = listen_on(address->host[0] ? address->host : "::", address->port, err);
    if (result == -EAFNOSUPPORT && !address->host[0])
        result = listen_on("0.0.0.0", address->port, err);
    out->fd = result < 0 ? -1 : result;
    return result < 0 ? result : describe(out, err);
}

void listener_close(struct listener *listener)
{
    file_close(&listener->fd);
    web_config_release(listener->web);
    listener->web = NULL;
}
