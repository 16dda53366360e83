/* TLS and basic authentication, from a file in the format of Prometheus's exporter toolkit. */
#pragma once

#include <gnutls/gnutls.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"
#include "base/log.h"

enum {
    WEB_FILE_SIZE_LIMIT = 1 << 20,
    DIGEST_SIZE = 32, /* SHA-256 */
};

enum client_auth {
    CLIENT_AUTH_NONE,
    CLIENT_AUTH_REQUEST,
    CLIENT_AUTH_REQUIRE_ANY,
    CLIENT_AUTH_VERIFY_IF_GIVEN,
    CLIENT_AUTH_REQUIRE_AND_VERIFY,
};

enum tls_version {
    TLS_1_0,
    TLS_1_1,
    TLS_1_2,
    TLS_1_3,
};

/* PEM that is written in the configuration or in a file of its own. Both are NULL if absent. */
struct pem_source {
    const char *text, *path;
};

struct web_user {
    const char *name, *hash;
    /* bcrypt is slow by design, so the password that last passed is known by its digest. */
    uint8_t passed[DIGEST_SIZE];
    bool has_passed;
};

struct web_header {
    const char *name, *value;
};

struct web_config {
    struct pem_source certificate, key, client_ca;
    enum client_auth client_auth;
    enum tls_version min_version, max_version;
    bool prefer_server_ciphers;
    bool has_tls; /* any of the above was set */
    ARRAY(struct web_user) users;
    ARRAY(struct web_header) headers;

    /* Made by tls_load(). */
    gnutls_certificate_credentials_t credentials;
    gnutls_priority_t priority;

    uint32_t holders; /* a connection keeps the configuration that it was accepted under */
    struct arena arena;
};

/* Reads the file and the certificates that it names. The caller is the one holder. */
int web_config_load(struct web_config **out, const char *path, struct error *err);

/* The first half of that, which opens nothing. Relative paths start from the folder of `path`. */
int web_config_parse(struct web_config **out, const char *path, const char *text, size_t length,
                     struct error *err);

/* Both take NULL. The last release frees. */
struct web_config *web_config_hold(struct web_config *config);
void web_config_release(struct web_config *config);

int tls_load(struct web_config *config, struct error *err);

/* Warns if a certificate of the server's is not valid now. `config` may be NULL. */
void tls_warn_of_dates(const struct web_config *config, const struct log *log);

/* Before the handshake: gives the session its certificate, versions and demands on the client. */
bool tls_configure_session(const struct web_config *config, gnutls_session_t session);

/* One password on its way through bcrypt, in a thread so that counting and scrapes go on. */
struct password_check;

bool password_has_passed(const struct web_config *config, const char *user, const char *password);

/* NULL if there is no memory or thread to be had. `config` must be held until the check ends. */
struct password_check *password_check_start(struct web_config *config, const char *user,
                                            const char *password);

/* False while it runs, unless told to `wait`. Otherwise sets `*passed` and frees the check. */
bool password_check_end(struct password_check *check, bool wait, bool *passed);
