/* What a web configuration file may say, and what is refused. */
#include <string.h>

#include "serve/http/web_config.h"
#include "support/harness.h"

#define HASH "$2y$04$abcdefghijklmnopqrstuuABCDEFGHIJKLMNOPQRSTUVWXYZ01234"

static struct web_config *parse(const char *text, struct error *err)
{
    struct web_config *config;

    web_config_parse(&config, "/etc/cgtally/web.yml", text, strlen(text), err);
    return config;
}

Test(web_config, a_file_from_windows_says_the_same)
{
    struct error err;
    struct web_config *config =
        parse("\xef\xbb\xbf# For the scraper\r\n\r\ntls_server_config:\r\n  cert_file: a.crt\r\n"
              "  Key_File: '/keys/a.key'\r\n  min_version: tls13\r\nhttp_server_config:\r\n  "
              "http2: false\r\nbasic_auth_users:\r\n  Scraper: " HASH "\r\n",
              &err);

    cr_assert(config, "%s", err.text);
    cr_assert_str_eq(config->certificate.path, "/etc/cgtally/a.crt");
    cr_assert_str_eq(config->key.path, "/keys/a.key");
    cr_assert_eq(config->min_version, TLS_1_3);
    cr_assert_eq(config->users.count, 1);
    cr_assert_str_eq(config->users.items[0].name, "Scraper");
    cr_assert_str_eq(config->users.items[0].hash, HASH);
    web_config_release(config);
}

Test(web_config, an_empty_file_or_section_turns_nothing_on)
{
    static const char *const texts[] = {"", "# nothing\n", "---\n",
                                        "tls_server_config:\nbasic_auth_users: {}\n"};

    for (size_t i = 0; i < LENGTH_OF(texts); i++) {
        struct error err;
        struct web_config *config = parse(texts[i], &err);

        cr_assert(config, "%s", err.text);
        cr_assert(!config->has_tls && config->users.count == 0);
        web_config_release(config);
    }
}

Test(web_config, what_would_not_be_honoured_is_refused_with_its_line)
{
    static const char *const cases[][2] = {
        {"\n\nrate_limit:\n  burst: 1\n", "web.yml:3: the key 'rate_limit' is not supported"},
        {"tls_server_config:\n  cipher_suites: [a]\n", ":2: the key 'cipher_suites' is not"},
        {"basic_auth_user:\n", "did you mean 'basic_auth_users'"},
        {"http_server_config: {http2: true}", "HTTP/2 is not supported"},
        {"http_server_config: {headers: {Server: x}}", "the header 'Server'"},
        {"http_server_config: {headers: {X-Frame-Options: \"a\\r\\nb\"}}", "of one line"},
        {"basic_auth_users: {a: secret}", "no bcrypt hash"},
        {"basic_auth_users: {a: }", "no bcrypt hash"},
        {"basic_auth_users:\n  a: " HASH "\n  a: " HASH "\n", ":3: 'a' is there twice"},
        {"tls_server_config:\n  min_version: TLS13\n  Min_Version: TLS10\n",
         ":3: 'Min_Version' is there twice"},
        {"basic_auth_users:\n  - a\n", "must hold lines of the form"},
        {"basic_auth_users:\n\ta: " HASH "\n", ":2: this is not YAML"},
        {"# one\n# two\n# caf\xe9 three\n# four\n", ":3: this is not YAML"},
        {"basic_auth_users: &x {}\ntls_server_config: *x\n", "aliases"},
        {"---\n---\nbasic_auth_users: {}\n", "a second YAML document"},
        {"tls_server_config: {key_file: k}", "needs cert_file"},
        {"tls_server_config: {cert_file: c, key_file: }", "needs key_file"},
        {"tls_server_config: {cert: c, cert_file: c}", "both as text and as a file"},
        {"tls_server_config: {cert: [[[[", "must be plain text"},
        {"tls_server_config: {min_version: TLS14}", "supported here: TLS10, TLS11"},
        {"tls_server_config: {cert: c, key: k, max_version: TLS11}", "above max_version"},
        {"tls_server_config: {cert: c, key: k, client_ca: a}", "without a client_auth_type"},
        {"tls_server_config: {cert: c, key: k, client_auth_type: VerifyClientCertIfGiven}",
         "give client_ca_file"},
    };

    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct error err;

        cr_assert_null(parse(cases[i][0], &err), "%s", cases[i][0]);
        assert_contains(err.text, cases[i][1]);
    }
}

Test(web_config, users_may_differ_in_case_alone)
{
    struct error err;
    struct web_config *config = parse("basic_auth_users: {a: " HASH ", A: " HASH "}", &err);

    cr_assert(config, "%s", err.text);
    cr_assert_eq(config->users.count, 2);
    web_config_release(config);
}
