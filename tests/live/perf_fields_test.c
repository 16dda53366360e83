/* For the same command line, -x and -j have perf's fields in perf's places. */
#include <ctype.h>
#include <string.h>

#include "base/array.h"
#include "support/cgroups.h"
#include "support/json_rows.h"
#include "support/peer.h"

#define EVENTS "task-clock,page-faults,L1-icache-prefetch-misses"

static const char *const modes[] = {
    "",
    "-r 2",
    "-a",
    "-C 0",
    "-a -A",
    "-a --per-core",
    "-a --per-die",
    "-a --per-socket",
    "-a --per-node",
    "-a -I 10000",
    "-a -A -I 10000",
    "-a --per-socket -I 10000",
    "-a -I 10000 --summary",
    "-a --for-each-cgroup /",
    "-a --for-each-cgroup / -r 2",
    "-a --for-each-cgroup / -A -I 10000",
};

static void require_perf(void)
{
    require_root();
    require_program("perf");
}

TestSuite(perf_fields, .init = require_perf);

static char *output_of(const char *program, const char *options)
{
    const struct process *stat =
        run_shell("LC_ALL=C %s stat --log-fd 1 %s -- sleep 0.01", program, options);

    cr_assert_eq(stat->status, 0, "%s %s: %s", program, options, stat->err);
    return keep(strdup(stat->out));
}

/* Measurements become 9s, one before the point and all after it; names stay as they are. */
static const char *shape_of(const char *field)
{
    field += strspn(field, " ");
    /* Under -A, perf 6.12 alone puts " [pmu]" after an event. */
    if (!isdigit((unsigned char)*field))
        return strstr(field, " [") ? textf("%.*s", (int)(strstr(field, " [") - field), field)
                                   : field;
    char *shape = keep(strdup(field + strspn(field, "0123456789") - 1));

    for (char *at = shape; *at; at++)
        *at = isdigit((unsigned char)*at) ? '9' : *at;
    return shape;
}

/* The last two fields are a ratio of perf's own choosing, so only their presence is compared. */
static const char *csv_shape(char *text)
{
    const char *shape = "";

    for (char *line; (line = strtok_r(text, "\n", &text));) {
        const char *fields[16];
        size_t count = 0;

        while (line && count < LENGTH_OF(fields))
            fields[count++] = shape_of(strsep(&line, ";"));
        for (size_t i = 0; i < count; i++)
            shape =
                textf("%s%s%c", shape, i + 2 < count ? fields[i] : "", i + 1 < count ? ';' : '\n');
    }
    return shape;
}

static void assert_same_csv(const char *perf, const char *options)
{
    const char *ours = csv_shape(output_of(CGTALLY, textf("'-x;' %s", options)));
    const char *perfs = csv_shape(output_of(perf, textf("'-x;' %s", options)));

    cr_expect(*perfs && strcmp(ours, perfs) == 0, "%s\nours:\n%sperf's:\n%s", options, ours, perfs);
}

Test(perf_fields, csv)
{
    for (size_t i = 0; i < LENGTH_OF(modes); i++)
        assert_same_csv("perf", textf("-e " EVENTS " %s", modes[i]));
}

Test(perf_fields, csv_of_the_peer)
{
    for (size_t i = 0; i < LENGTH_OF(modes); i++)
        assert_same_csv(peer_perf(), textf("-e " EVENTS " %s", modes[i]));
    assert_same_csv(peer_perf(), "-e cs -a --per-cache");
    assert_same_csv(peer_perf(), "-e cs -a --per-cluster");
    assert_same_csv(peer_perf(), "-e cs -a -I 10000 --summary --no-csv-summary");
}

static void assert_has_fields_of(struct json_object *ours, struct json_object *perfs,
                                 const char *mode)
{
    struct json_object_iterator at = json_object_iter_begin(ours);
    const struct json_object_iterator end = json_object_iter_end(ours);

    json_object_object_foreach(perfs, key, expected) {
        /* Newer versions of perf leave these two out when there is no metric. */
        if (strncmp(key, "metric-", 7) == 0)
            continue;
        while (!json_object_iter_equal(&at, &end) &&
               strcmp(json_object_iter_peek_name(&at), key) != 0)
            json_object_iter_next(&at);
        cr_assert_not(json_object_iter_equal(&at, &end), "%s: %s is missing or out of order in %s",
                      mode, key, json_object_to_json_string(ours));
        struct json_object *value = json_object_iter_peek_value(&at);

        cr_expect_eq(json_object_get_type(value), json_object_get_type(expected), "%s: %s", mode,
                     key);
        cr_expect_str_eq(shape_of(json_object_get_string(value)),
                         shape_of(json_object_get_string(expected)), "%s: %s is %s, not like %s",
                         mode, key, json_object_get_string(value),
                         json_object_get_string(expected));
    }
}

static void assert_same_json(const char *perf)
{
    for (size_t i = 0; i < LENGTH_OF(modes); i++) {
        const char *options = textf("-j -e task-clock,page-faults %s", modes[i]);
        const struct json_rows ours = json_rows_parse(output_of(CGTALLY, options));
        const struct json_rows perfs = json_rows_parse(output_of(perf, options));

        cr_assert(perfs.count > 0 && ours.count == perfs.count, "%s\n%s\n%s", options, ours.text,
                  perfs.text);
        for (size_t row = 0; row < perfs.count; row++)
            assert_has_fields_of(ours.items[row], perfs.items[row], modes[i]);
    }
}

Test(perf_fields, json)
{
    assert_same_json("perf");
}

Test(perf_fields, json_of_the_peer)
{
    assert_same_json(peer_perf());
}

Test(perf_fields, the_same_work_gives_the_same_count)
{
    const char *options = textf("-x, -e page-faults %s faults 20000 #", WORKLOAD);
    const double perfs = atof(output_of("perf", options));

    assert_between(atof(output_of(CGTALLY, options)), perfs - 20, perfs + 20);
}
