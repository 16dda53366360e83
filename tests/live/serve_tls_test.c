/* --web.config.file, with OpenSSL's certificates and curl as the client. */
#include <crypt.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "support/exporter.h"
#include "support/scratch.h"

#define TLS_SECTION "tls_server_config:\n  cert_file: server.crt\n  key_file: server.key\n"

static void set_up(void)
{
    require_root();
    require_program("openssl");
    require_program("curl");
}

TestSuite(serve_tls, .init = set_up);

static void make_certificate(const char *name)
{
    assert_status(run_program("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                              "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj",
                              textf("/CN=%s", name), "-addext", "subjectAltName=IP:127.0.0.1",
                              "-keyout", scratch_path(textf("%s.key", name)), "-out",
                              scratch_path(textf("%s.crt", name))),
                  0);
}

static const char *user_line(const char *name, const char *password, uint32_t cost)
{
    return textf("  %s: %s\n", name, crypt(password, crypt_gensalt("$2y$", cost, NULL, 0)));
}

static struct served begin(const char *config)
{
    return serve_begin("-e", "faults", "--depth", "0", "--web.config.file",
                       scratch_write("web.yml", config));
}

static struct process *start_curl(struct served served, const char *scheme,
                                  const char *const *options)
{
    return process_start(&(struct launch){
        .argv = argv_join(ARGV("curl", "-sSi", "--noproxy", "*",
                               textf("%s://127.0.0.1:%u/metrics", scheme, served.port)),
                          options),
        .directory = scratch_folder()});
}

#define https(served, ...) process_wait(start_curl(served, "https", ARGV(__VA_ARGS__)))
#define http(served, ...)  process_wait(start_curl(served, "http", ARGV(__VA_ARGS__)))

static bool got_page(const struct process *curl)
{
    return curl->status == 0 && strstr(curl->out, " 200 OK") &&
           strstr(curl->out, "container_perf_events_total{");
}

Test(serve_tls, only_a_known_user_over_tls_gets_the_page)
{
    make_certificate("server");

    const struct served served = begin(
        textf(TLS_SECTION
              "http_server_config:\n  headers:\n    X-Frame-Options: deny\nbasic_auth_users:\n%s%s",
              user_line("scraper", "one: two", 4), user_line("viewer", "three", 4)));
    const struct process *page = https(served, "--cacert", "server.crt", "-u", "scraper:one: two");

    cr_assert(got_page(page), "%s%s", page->out, page->err);
    assert_contains(page->out, "X-Frame-Options: deny");
    assert_contains(process_err(served.process), "serving https://");
    cr_assert(got_page(https(served, "--cacert", "server.crt", "-u", "scraper:one: two")));
    cr_assert(got_page(https(served, "--cacert", "server.crt", "-u", "viewer:three")));
    for (const char *const *login = ARGV("scraper:three", "scraper:", "stranger:one: two", ":");
         *login; login++)
        assert_contains(https(served, "--cacert", "server.crt", "-u", *login)->out, " 401 ");
    assert_contains(https(served, "--cacert", "server.crt")->out, "WWW-Authenticate: Basic");
    cr_assert(!got_page(http(served, "-u", "scraper:one: two")));
    serve_end(served);
}

Test(serve_tls, a_login_holds_for_one_request_only)
{
    const struct served served = begin(textf("basic_auth_users:\n%s", user_line("a", "b", 4)));
    static const char requests[] =
        "GET /healthz HTTP/1.1\r\nHost: x\r\nAuthorization: Basic YTpi\r\n\r\n"
        "GET /healthz HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n";
    const struct http_reply reply = http_exchange(served.port, requests, strlen(requests));

    cr_assert_eq(reply.status, 200);
    assert_contains(reply.body, "ok\nHTTP/1.1 401 ");
    serve_end(served);
}

Test(serve_tls, slow_hashes_of_wrong_passwords_do_not_hold_up_a_scraper)
{
    /* The first user's hash is also the one for strangers, and takes seconds. */
    const struct served served = begin(
        textf("basic_auth_users:\n  slow: $2y$15$%053d\n%s", 0, user_line("scraper", "right", 4)));
    static const char stranger[] = "GET /metrics HTTP/1.0\r\nAuthorization: Basic YTpi\r\n\r\n";

    cr_assert(got_page(http(served, "-u", "scraper:right")));
    for (int i = 0; i < 40; i++) {
        const int fd = loopback_connect(served.port);

        cr_assert(write(fd, stranger, strlen(stranger)) > 0);
    }
    cr_assert(got_page(http(served, "-u", "scraper:right")));
    cr_assert(
        eventually(60, http_exchange(served.port, stranger, strlen(stranger)).status == 429 ||
                           write(loopback_connect(served.port), stranger, strlen(stranger)) < 0));
    serve_end(served);
}

Test(serve_tls, clients_can_be_required_to_show_a_certificate)
{
    make_certificate("server");
    make_certificate("friend");
    make_certificate("stranger");

    struct served served = begin(TLS_SECTION "  client_auth_type: RequireAndVerifyClientCert\n  "
                                             "client_ca_file: friend.crt\n  min_version: TLS13\n");

    cr_assert(got_page(
        https(served, "--cacert", "server.crt", "-E", "friend.crt", "--key", "friend.key")));
    cr_assert(!got_page(https(served, "--cacert", "server.crt", "-E", "friend.crt", "--key",
                              "friend.key", "--tls-max", "1.2")));
    cr_assert(!got_page(
        https(served, "--cacert", "server.crt", "-E", "stranger.crt", "--key", "stranger.key")));
    cr_assert(!got_page(https(served, "--cacert", "server.crt")));
    serve_end(served);

    served = begin(TLS_SECTION
                   "  client_auth_type: VerifyClientCertIfGiven\n  client_ca_file: friend.crt\n");
    cr_assert(got_page(https(served, "--cacert", "server.crt", "--tls-max", "1.2")));
    cr_assert(!got_page(
        https(served, "--cacert", "server.crt", "-E", "stranger.crt", "--key", "stranger.key")));
    serve_end(served);
}

Test(serve_tls, sighup_takes_a_new_certificate_and_keeps_the_old_one_over_a_bad_one)
{
    make_certificate("server");
    make_certificate("next");

    const struct served served = begin(TLS_SECTION);

    cr_assert(!got_page(https(served, "--cacert", "next.crt")));
    scratch_write("web.yml", "tls_server_config: {cert_file: next.crt, key_file: server.key}\n");
    kill(served.process->pid, SIGHUP);
    process_await(served.process, "do not match");
    scratch_write("web.yml", "");
    kill(served.process->pid, SIGHUP);
    process_await(served.process, "takes a restart");
    cr_assert(got_page(https(served, "--cacert", "server.crt")));

    scratch_write("web.yml", "tls_server_config: {cert_file: next.crt, key_file: next.key}\n");
    kill(served.process->pid, SIGHUP);
    process_await(served.process, "read again");
    cr_assert(got_page(https(served, "--cacert", "next.crt")));
    cr_assert(!got_page(https(served, "--cacert", "server.crt")));
    serve_end(served);
}

static void make_certificate_expire(void)
{
    assert_status(
        run_shell(
            "cd '%s' && openssl x509 -in server.crt -signkey server.key -days 0 -out new.crt && "
            "mv new.crt server.crt",
            scratch_folder()),
        0);
    /* It is valid through the second in which it was signed. */
    sleep_ms(1100);
}

Test(serve_tls, an_expired_certificate_is_warned_of_at_the_start_and_at_sighup)
{
    make_certificate("server");

    const struct served fresh = begin(TLS_SECTION);

    cr_assert_null(strstr(process_err(fresh.process), "certificate"));
    make_certificate_expire();
    kill(fresh.process->pid, SIGHUP);
    process_await(fresh.process, "server.crt has expired");
    serve_end(fresh);

    const struct served stale = begin(TLS_SECTION);

    serve_end(stale);
    assert_contains(stale.process->err, "server.crt has expired");
}

Test(serve_tls, an_emptied_file_does_not_turn_passwords_off)
{
    const struct served served = begin(textf("basic_auth_users:\n%s", user_line("a", "b", 4)));

    scratch_write("web.yml", "");
    kill(served.process->pid, SIGHUP);
    process_await(served.process, "turning passwords off takes a restart");
    cr_assert_eq(http_get(served.port, "/metrics", "").status, 401);
    serve_end(served);
}

static void ignore_hangups(const void *unused)
{
    (void)unused;
    signal(SIGHUP, SIG_IGN);
}

Test(serve_tls, sighup_takes_new_passwords_under_nohup_too)
{
    const char *path =
        scratch_write("web.yml", textf("basic_auth_users:\n%s", user_line("a", "old", 4)));
    const struct served served = serve_begin_with(
        &(struct launch){.argv = ARGV("-e", "faults", "--depth", "0", "--web.config.file", path),
                         .prepare = ignore_hangups});

    write_text(path, textf("basic_auth_users:\n%s", user_line("a", "new", 4)));
    kill(served.process->pid, SIGHUP);
    process_await(served.process, "read again");
    assert_contains(http(served, "-u", "a:old")->out, " 401 ");
    cr_assert(got_page(http(served, "-u", "a:new")));
    serve_end(served);
}

Test(serve_tls, a_bad_certificate_stops_the_start_with_its_cause)
{
    static const char *const cases[][2] = {
        {"{cert_file: server.crt, key_file: other.key}", "do not match"},
        {"{cert_file: server.key, key_file: server.key}", "server.key holds no certificate"},
        {"{cert_file: server.crt, key_file: server.crt}", "server.crt holds no private key"},
        {"{cert_file: gone.crt, key_file: server.key}", "gone.crt: no such file"},
        {"{cert_file: server.crt, key_file: server.key, client_ca: x, client_auth_type: "
         "RequestClientCert}",
         "client_ca holds no usable certificate"},
    };

    make_certificate("server");
    make_certificate("other");
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        const char *path = scratch_write("web.yml", textf("tls_server_config: %s\n", cases[i][0]));

        assert_contains(assert_status(run_cgtally("serve", "--listen", "127.0.0.1:0", "-e",
                                                  "faults", "--web.config.file", path),
                                      2)
                            ->err,
                        cases[i][1]);
    }
}
