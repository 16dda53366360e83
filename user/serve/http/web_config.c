/* Follows libyaml's events and refuses the first that does not belong, so nesting costs nothing. */
#include "serve/http/web_config.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "base/file.h"
#include "base/hash_map.h"
#include "base/suggest.h"

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *path;
    struct web_config *config;
    struct error *err;
};

/* Reads the value that follows `key`. */
typedef int entry_reader(struct reader *reader, const char *key);

static int advance(struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;

    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event)) {
        reader->event.start_mark = parser->problem_mark;
        if (parser->error == YAML_MEMORY_ERROR)
            return error_no_memory(reader->err);
        return error_input(reader->err, "this is not YAML: %s", parser->problem);
    }
    if (reader->event.type == YAML_ALIAS_EVENT)
        return error_input(reader->err, "YAML aliases are not supported");
    return 0;
}

static bool is_null(const yaml_event_t *event)
{
    if (event->type != YAML_SCALAR_EVENT || event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return false;

    const char *text = (const char *)event->data.scalar.value;

    return !*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;
}

static int copy_scalar(struct reader *reader, const char *what, const char **out)
{
    const yaml_event_t *event = &reader->event;

    if (event->type != YAML_SCALAR_EVENT)
        return error_input(reader->err, "'%s' must be plain text, not a list or a mapping", what);
    if (strlen((const char *)event->data.scalar.value) != event->data.scalar.length)
        return error_input(reader->err, "'%s' holds a NUL character", what);
    *out = arena_strdup(&reader->config->arena, (const char *)event->data.scalar.value);
    return *out ? 0 : error_no_memory(reader->err);
}

/* A value that was left out is "". */
static int read_text(struct reader *reader, const char *key, const char **out)
{
    const int result = advance(reader);

    *out = "";
    return result < 0 || is_null(&reader->event) ? result : copy_scalar(reader, key, out);
}

static int read_user(struct reader *reader, const char *name);

/* `seen` has the keys so far, in lower case unless they are users' names. */
static int note_key(struct reader *reader, struct hash_map *seen, const char *key, bool keeps_case)
{
    char *plain = arena_strdup(&reader->config->arena, key);

    if (!plain)
        return error_no_memory(reader->err);
    for (char *at = plain; *at && !keeps_case; at++)
        *at = (char)tolower((uint8_t)*at);
    if (hash_map_get_text(seen, plain))
        return error_input(reader->err, "'%s' is there twice", key);
    return hash_map_put_text(seen, plain, reader) ? 0 : error_no_memory(reader->err);
}

static int read_mapping(struct reader *reader, const char *name, entry_reader *read_entry)
{
    struct hash_map seen = {0};
    int result = advance(reader);

    if (result < 0 || is_null(&reader->event))
        return result;
    if (reader->event.type != YAML_MAPPING_START_EVENT)
        return error_input(reader->err, "%s must hold lines of the form 'key: value'", name);
    while (result == 0 && (result = advance(reader)) == 0 &&
           reader->event.type != YAML_MAPPING_END_EVENT) {
        const char *key = NULL;

        result = copy_scalar(reader, "a key", &key);
        if (result == 0)
            result = note_key(reader, &seen, key, read_entry == read_user);
        if (result == 0)
            result = read_entry(reader, key);
    }
    hash_map_free(&seen);
    return result;
}

/* Returns the index in `names`, which ends in NULL. */
static int find_name(struct reader *reader, const char *what, const char *name,
                     const char *const *names)
{
    struct suggestion suggestion = {.typed = name};
    struct buffer known = {0};

    for (int i = 0; names[i]; i++) {
        if (strcasecmp(names[i], name) == 0)
            return i;
    }
    for (size_t i = 0; names[i]; i++) {
        suggestion_offer(&suggestion, names[i]);
        buffer_printf(&known, "%s%s", i ? ", " : "", names[i]);
    }
    error_set(reader->err, ERROR_INPUT, 0, "the %s '%s' is not supported", what, name);
    suggestion_hint(&suggestion, reader->err);
    error_hint(reader->err, "supported here: %s", buffer_text(&known));
    buffer_free(&known);
    return -EINVAL;
}

static int read_choice(struct reader *reader, const char *key, const char *const *names)
{
    const char *text;
    const int result = read_text(reader, key, &text);

    return result < 0 ? result : find_name(reader, key, text, names);
}

static int read_flag(struct reader *reader, const char *key)
{
    const int index = read_choice(
        reader, key, (const char *const[]){"false", "true", "no", "yes", "off", "on", NULL});

    return index < 0 ? index : index % 2;
}

static int read_pem(struct reader *reader, const char *key, struct pem_source *pem, bool is_path)
{
    const char *text, *slash = strrchr(reader->path, '/');
    const int result = read_text(reader, key, &text);

    if (result < 0 || !*text)
        return result;
    if (pem->text || pem->path)
        return error_input(reader->err, "'%s' is given both as text and as a file", key);
    if (is_path && text[0] != '/' && slash)
        text = arena_printf(&reader->config->arena, "%.*s/%s", (int)(slash - reader->path),
                            reader->path, text);
    *(is_path ? &pem->path : &pem->text) = text;
    return text ? 0 : error_no_memory(reader->err);
}

static int read_tls_entry(struct reader *reader, const char *key)
{
    enum {
        PEM_KEYS = 6,
        AUTH_TYPE = PEM_KEYS,
        MIN_VERSION,
        MAX_VERSION
    };
    /* clang-format off */
    static const char *const keys[] = {
        "cert", "cert_file", "key", "key_file", "client_ca", "client_ca_file",
        "client_auth_type", "min_version", "max_version", "prefer_server_cipher_suites", NULL};
    static const char *const auth_types[] = {
        "NoClientCert", "RequestClientCert", "RequireAnyClientCert", "VerifyClientCertIfGiven",
        "RequireAndVerifyClientCert", NULL};
    /* clang-format on */
    static const char *const versions[] = {"TLS10", "TLS11", "TLS12", "TLS13", NULL};
    struct web_config *config = reader->config;
    struct pem_source *const pems[] = {&config->certificate, &config->key, &config->client_ca};
    const int index = find_name(reader, "key", key, keys);
    int choice;

    config->has_tls = true;
    if (index < PEM_KEYS)
        return index < 0 ? index : read_pem(reader, key, pems[index / 2], index % 2);
    if (index == AUTH_TYPE) {
        choice = read_choice(reader, key, auth_types);
        config->client_auth = (enum client_auth)choice;
    } else if (index == MIN_VERSION || index == MAX_VERSION) {
        choice = read_choice(reader, key, versions);
        *(index == MIN_VERSION ? &config->min_version : &config->max_version) =
            (enum tls_version)choice;
    } else {
        choice = read_flag(reader, key);
        config->prefer_server_ciphers = choice > 0;
    }
    return choice < 0 ? choice : 0;
}

static int read_header(struct reader *reader, const char *key)
{
    static const char *const names[] = {"Content-Security-Policy", "Strict-Transport-Security",
                                        "X-Content-Type-Options",  "X-Frame-Options",
                                        "X-XSS-Protection",        NULL};
    const char *value = "";
    const int index = find_name(reader, "header", key, names);
    const int result = index < 0 ? index : read_text(reader, key, &value);

    if (result < 0)
        return result;
    if (!*value || strpbrk(value, "\r\n\t"))
        return error_input(reader->err, "the header '%s' needs a value of one line", key);
    return array_push(&reader->config->headers, (struct web_header){names[index], value})
               ? 0
               : error_no_memory(reader->err);
}

static int read_http_entry(struct reader *reader, const char *key)
{
    int result = find_name(reader, "key", key, (const char *const[]){"headers", "http2", NULL});

    if (result <= 0)
        return result < 0 ? result : read_mapping(reader, key, read_header);
    result = read_flag(reader, key);
    return result > 0 ? error_input(reader->err, "HTTP/2 is not supported; say 'http2: false'")
                      : result;
}

/* "$2y$10$" and 53 characters of salt and hash. */
static bool is_bcrypt(const char *hash)
{
    enum {
        PREFIX = 7,
        REST = 53,
        LEAST_COST = 4,
        MOST_COST = 31
    };

    if (strlen(hash) != PREFIX + REST || strncmp(hash, "$2", 2) != 0 || !strchr("aby", hash[2]) ||
        hash[3] != '$' || strspn(hash + 4, "0123456789") != 2 || hash[6] != '$')
        return false;

    const int cost = (hash[4] - '0') * 10 + hash[5] - '0';

    return cost >= LEAST_COST && cost <= MOST_COST &&
           strspn(hash + PREFIX,
                  "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz") == REST;
}

static int read_user(struct reader *reader, const char *name)
{
    struct web_user user = {.name = name};
    const int result = read_text(reader, name, &user.hash);

    if (result < 0)
        return result;
    if (strchr(name, ':'))
        return error_input(reader->err, "the user '%s' has a colon, which HTTP cannot send", name);
    if (!is_bcrypt(user.hash)) {
        error_set(reader->err, ERROR_INPUT, 0, "the password of '%s' is no bcrypt hash", name);
        error_hint(reader->err, "'htpasswd -nBC 10 USER' makes one, after the colon");
        return -EINVAL;
    }
    return array_push(&reader->config->users, user) ? 0 : error_no_memory(reader->err);
}

static int read_section(struct reader *reader, const char *key)
{
    static const char *const keys[] = {"tls_server_config", "http_server_config",
                                       "basic_auth_users", NULL};
    static entry_reader *const readers[] = {read_tls_entry, read_http_entry, read_user};
    const int index = find_name(reader, "key", key, keys);

    return index < 0 ? index : read_mapping(reader, key, readers[index]);
}

static int read_stream(struct reader *reader)
{
    int result = advance(reader);

    if (result == 0)
        result = advance(reader);
    if (result < 0 || reader->event.type == YAML_STREAM_END_EVENT)
        return result;
    result = read_mapping(reader, "the file", read_section);
    if (result == 0)
        result = advance(reader);
    if (result == 0)
        result = advance(reader);
    if (result == 0 && reader->event.type != YAML_STREAM_END_EVENT)
        return error_input(reader->err, "a second YAML document begins");
    return result;
}

static int check_tls(const struct web_config *config, struct error *err)
{
    const bool has_ca = config->client_ca.text || config->client_ca.path;

    if (!config->certificate.text && !config->certificate.path)
        return error_input(err, "tls_server_config needs cert_file or cert");
    if (!config->key.text && !config->key.path)
        return error_input(err, "tls_server_config needs key_file or key");
    if (config->min_version > config->max_version)
        return error_input(err, "min_version, by default TLS12, is above max_version");
    if (has_ca && config->client_auth == CLIENT_AUTH_NONE)
        return error_input(err, "a client CA has no effect without a client_auth_type");
    if (!has_ca && config->client_auth >= CLIENT_AUTH_VERIFY_IF_GIVEN)
        return error_input(err, "to verify clients, give client_ca_file or client_ca");
    return 0;
}

/* From 1. Of a byte that is no UTF-8, libyaml knows only the offset. */
static size_t line_of_failure(const struct reader *reader, const char *text, size_t length)
{
    size_t line = 1;

    if (reader->parser.error != YAML_READER_ERROR)
        return reader->event.start_mark.line + 1;
    for (size_t i = 0; i < reader->parser.problem_offset && i < length; i++)
        line += text[i] == '\n';
    return line;
}

int web_config_parse(struct web_config **out, const char *path, const char *text, size_t length,
                     struct error *err)
{
    struct reader reader = {.path = path, .config = malloc(sizeof(*reader.config)), .err = err};

    *out = NULL;
    if (!reader.config || !yaml_parser_initialize(&reader.parser)) {
        free(reader.config);
        return error_no_memory(err);
    }
    *reader.config =
        (struct web_config){.min_version = TLS_1_2, .max_version = TLS_1_3, .holders = 1};
    yaml_parser_set_input_string(&reader.parser, (const uint8_t *)text, length);

    int result = read_stream(&reader);

    if (result < 0)
        error_prefix(err, "%s:%zu", path, line_of_failure(&reader, text, length));
    else if (reader.config->has_tls && (result = check_tls(reader.config, err)) < 0)
        error_prefix(err, "%s", path);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    if (result < 0)
        web_config_release(reader.config);
    else
        *out = reader.config;
    return result;
}

int web_config_load(struct web_config **out, const char *path, struct error *err)
{
    struct buffer text = {0};
    int result = file_read(&text, WEB_FILE_SIZE_LIMIT, "%s", path);

    *out = NULL;
    if (result == -EFBIG)
        result = error_input(err, "%s is larger than 1 MB", path);
    else if (result < 0)
        error_set(err, ERROR_INPUT, -result, "cannot read %s", path);
    else
        result = web_config_parse(out, path, buffer_text(&text), text.length, err);
    buffer_free(&text);
    if (result == 0 && (*out)->has_tls && (result = tls_load(*out, err)) < 0) {
        error_prefix(err, "%s", path);
        web_config_release(*out);
        *out = NULL;
    }
    return result;
}

struct web_config *web_config_hold(struct web_config *config)
{
    if (config)
        config->holders++;
    return config;
}

void web_config_release(struct web_config *config)
{
    if (!config || --config->holders > 0)
        return;
    if (config->credentials)
        gnutls_certificate_free_credentials(config->credentials);
    if (config->priority)
        gnutls_priority_deinit(config->priority);
    array_free(&config->users);
    array_free(&config->headers);
    arena_free(&config->arena);
    free(config);
}
