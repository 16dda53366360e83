/* The parts of the exporter that need neither counters nor a socket. */
#include <string.h>
#include <zlib.h>

#include "base/array.h"
#include "output/prometheus.h"
#include "serve/http/http.h"
#include "support/harness.h"

Test(exposition, labels_stay_text_and_stay_distinct)
{
    struct buffer labels = {0};

    prometheus_add_label(&labels, "a", "\"q\"\\");
    prometheus_add_label(&labels, "b", "\n\xff\xc3\xa9");
    prometheus_add_label(&labels, "c", "\\xff");
    cr_assert_str_eq(keep(labels.bytes),
                     "a=\"\\\"q\\\"\\\\\",b=\"\\\\x0a\\\\xff\xc3\xa9\",c=\"\\\\x5cxff\"");
}

Test(exposition, numbers)
{
    struct buffer text = {0};

    prometheus_end_count(&text, UINT64_MAX);
    prometheus_end_number(&text, 0);
    prometheus_end_number(&text, -0.25);
    prometheus_end_number(&text, 1e30);
    cr_assert_str_eq(keep(text.bytes), " 18446744073709551615\n 0\n -0.25\n 1e+30\n");
}

Test(exposition, openmetrics_names_a_counter_without_its_suffix)
{
    const struct prometheus_family family = {"a_total", "Help."};
    struct buffer text = {0};

    prometheus_add_family(&text, EXPOSITION_TEXT, &family);
    prometheus_add_family(&text, EXPOSITION_OPENMETRICS, &family);
    cr_assert_str_eq(keep(text.bytes), "# HELP a_total Help.\n# TYPE a_total counter\n"
                                       "# HELP a Help.\n# TYPE a counter\n");
}

Test(exposition, the_clients_preferences_decide)
{
    cr_assert_eq(negotiate_format(NULL), EXPOSITION_TEXT);
    cr_assert_eq(negotiate_format("*/*"), EXPOSITION_TEXT);
    cr_assert_eq(negotiate_format("application/openmetrics-text;version=1.0.0;q=0.5,"
                                  "text/plain;version=0.0.4;q=0.3,*/*;q=0.2"),
                 EXPOSITION_OPENMETRICS);
    cr_assert_eq(negotiate_format("Application/OpenMetrics-Text; q=0.5, text/plain"),
                 EXPOSITION_TEXT);
    cr_assert(negotiate_gzip("deflate, GZIP ;q=0.1"));
    cr_assert_not(negotiate_gzip("gzip;q=0, br"));
    cr_assert_not(negotiate_gzip("gzipped"));
    cr_assert_not(negotiate_gzip(NULL));
}

Test(exposition, addresses)
{
    static const char *const good[][2] = {{"9745", "127.0.0.1"},
                                          {":9745", ""},
                                          {"[::1]:9745", "::1"},
                                          {"localhost:9745", "localhost"}};
    static const char *const bad[] = {"localhost", "a:",     "a:65536",
                                      "a:-1",      "::1:80", "http://a:80"};
    struct listen_address address;
    struct error err;

    for (size_t i = 0; i < LENGTH_OF(good); i++) {
        cr_assert_eq(listen_address_parse(&address, good[i][0], &err), 0, "%s", err.text);
        cr_assert_str_eq(address.host, good[i][1]);
        cr_assert_eq(address.port, 9745);
    }
    for (size_t i = 0; i < LENGTH_OF(bad); i++)
        cr_assert_eq(listen_address_parse(&address, bad[i], &err), -EINVAL, "%s", bad[i]);
}

/* One member must hold it all: many clients stop after the first. */
static void assert_unpacks_to(const struct buffer *packed, const struct buffer *text)
{
    char *room = keep(malloc(text->length + 1));
    z_stream stream = {.next_in = (Bytef *)packed->bytes,
                       .avail_in = packed->length,
                       .next_out = (Bytef *)room,
                       .avail_out = text->length + 1};

    cr_assert_eq(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
    cr_assert_eq(inflate(&stream, Z_FINISH), Z_STREAM_END);
    cr_assert_eq(stream.avail_in, 0);
    cr_assert_eq(stream.total_out, text->length);
    cr_assert_eq(memcmp(room, buffer_text(text), text->length), 0);
    inflateEnd(&stream);
}

Test(exposition, changing_pages_unpack_to_themselves)
{
    static const uint32_t lengths[] = {3000, 3000, 3001, 256, 0, 1, 5000, 5000};
    struct buffer text = {0}, packed = {0};

    srandom(1);
    for (size_t round = 0; round < LENGTH_OF(lengths); round++) {
        buffer_truncate(&text, 0);
        for (uint32_t line = 0; line < lengths[round]; line++)
            buffer_printf(&text, "series{id=\"%u\"} %d\n", line, random() % 700 == 0);
        for (size_t i = 0; round == 6 && i < 100000; i++)
            buffer_add_char(&text, (char)random());
        cr_assert(gzip_compress(&text, &packed));
        assert_unpacks_to(&packed, &text);
    }
    buffer_free(&text);
    buffer_free(&packed);
}
