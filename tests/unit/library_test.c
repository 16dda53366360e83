#include <math.h>
#include <string.h>
#include <unistd.h>

#include "cgtally.h"
#include "support/fixture.h"
#include "support/process.h"
#include "support/scratch.h"

#define LIBRARY build_path("libcgtally.so." CGTALLY_VERSION)

static struct cgtally *open_fixture(struct cgtally_options options)
{
    struct cgtally_error error;
    struct cgtally *tally;

    options.size = sizeof(options);
    cr_assert_eq(cgtally_open_recording(&tally, source_path(FIXTURE_V1_PATH), &options, &error), 0,
                 "%s", error.message);
    return tally;
}

static struct cgtally_snapshot take(struct cgtally *tally)
{
    struct cgtally_snapshot snapshot = {.size = sizeof(snapshot)};

    cr_assert_eq(cgtally_take(tally, &snapshot, NULL), 1);
    return snapshot;
}

static size_t find_row(struct cgtally *tally, const char *name, int32_t cpu)
{
    struct cgtally_row row = {.size = sizeof(row)};

    for (size_t i = 0;; i++) {
        cr_assert_eq(cgtally_get_row(tally, i, &row), 0, "no row %s", name);
        if (strcmp(row.name, name) == 0 && row.cpu == cpu)
            return i;
    }
}

static struct cgtally_value value_of(struct cgtally *tally, size_t row, const char *name)
{
    struct cgtally_column column = {.size = sizeof(column)};
    struct cgtally_value value = {.size = sizeof(value)};
    size_t i = 0;

    for (; cgtally_get_column(tally, i, &column) == 0 && strcmp(column.name, name) != 0; i++)
        ;
    cr_assert_eq(cgtally_get_value(tally, row, i, &value), 0, "no column %s", name);
    return value;
}

Test(library, exports_these_names_and_links_these_libraries)
{
    const struct process *names =
        run_shell("nm -D --defined-only '%s' | cut -d' ' -f3 | LC_ALL=C sort", LIBRARY);
    const struct process *needs = run_shell(
        "objdump -p '%s' | awk '/NEEDED|SONAME/ { print $2 }' | "
        "grep -vE '^(lib(a|ub|t)san|ld-linux|lib[cm][.])' | sed 's/[.]so[.][1-9].*//' | sort",
        LIBRARY);

    cr_assert_str_eq(names->out, "CGTALLY_0.1\n"
                                 "cgtally_close@@CGTALLY_0.1\n"
                                 "cgtally_fd@@CGTALLY_0.1\n"
                                 "cgtally_get_column@@CGTALLY_0.1\n"
                                 "cgtally_get_label@@CGTALLY_0.1\n"
                                 "cgtally_get_row@@CGTALLY_0.1\n"
                                 "cgtally_get_value@@CGTALLY_0.1\n"
                                 "cgtally_open@@CGTALLY_0.1\n"
                                 "cgtally_open_recording@@CGTALLY_0.1\n"
                                 "cgtally_take@@CGTALLY_0.1\n"
                                 "cgtally_wait@@CGTALLY_0.1\n");
    cr_assert_str_eq(needs->out, "libbpf\nlibcgtally.so.0\nlibjson-c\nlibz\nlibzstd\n");
}

Test(library, can_neither_print_nor_exit)
{
    const struct process *found = run_shell(
        "nm -D --undefined-only '%s' | grep -E ' _*(exit|abort|stdout|stderr|puts|perror|printf|"
        "printf_chk|signal|sigaction|setlocale)@'",
        LIBRARY);

    cr_assert_str_empty(found->out, "%s", found->out);
    cr_assert_str_empty(found->err);
}

Test(library, the_published_layouts_stay)
{
    cr_assert_eq(offsetof(struct cgtally_options, log_context), 88);
    cr_assert_eq(offsetof(struct cgtally_snapshot, failed_reads), 64);
    cr_assert_eq(offsetof(struct cgtally_column, kind), 24);
    cr_assert_eq(offsetof(struct cgtally_row, cpu), 44);
    cr_assert_eq(offsetof(struct cgtally_value, flags), 52);
    cr_assert_eq(sizeof(struct cgtally_error), 2048);
}

Test(library, walks_a_recording_interval_by_interval)
{
    struct cgtally *tally = open_fixture((struct cgtally_options){.metrics = "ipc"});
    struct cgtally_snapshot snapshot = take(tally);
    struct cgtally_row row = {.size = sizeof(row)};
    struct cgtally_value value = {.size = sizeof(value)};

    cr_assert_eq(snapshot.end_wall_ns, FIXTURE_DATE_NS + 1000000000);
    cr_assert_eq(value_of(tally, find_row(tally, "/db", -1), "ipc").value, 0.5);
    cr_assert_eq(value_of(tally, 0, "branches").status, CGTALLY_NOT_SUPPORTED);
    cr_assert(isnan(value_of(tally, 0, "branches").value));
    cr_assert_eq(cgtally_get_row(tally, snapshot.row_count, &row), -ERANGE);
    cr_assert_eq(cgtally_get_value(tally, 0, snapshot.column_count, &value), -ERANGE);

    take(tally);
    value = value_of(tally, find_row(tally, "/web", -1), "cycles");
    cr_assert(value.status == CGTALLY_SCALED && value.raw == 400 && value.count == 800);
    cr_assert_str_eq(cgtally_get_label(tally, find_row(tally, "/web", -1), "image"), "nginx:1.27");
    cr_assert_null(cgtally_get_label(tally, find_row(tally, "/web", -1), "pod"));
    cr_assert_eq(value_of(tally, find_row(tally, "/db", -1), "ipc").status, CGTALLY_UNDEFINED);
    cr_assert_eq(cgtally_get_row(tally, find_row(tally, "/job/step", -1), &row), 0);
    cr_assert(row.kind == CGTALLY_ROW_CGROUP && row.died_ns == row.born_ns + 1);

    cr_assert_eq(take(tally).lost_names, 4);
    cr_assert_eq(cgtally_take(tally, &snapshot, NULL), 0);
    cr_assert_eq(cgtally_get_row(tally, 0, &row), -ERANGE);
    cr_assert_eq(cgtally_fd(tally), -EINVAL);
    cgtally_close(tally);
}

Test(library, splits_by_cpu_and_keeps_no_pointer_to_the_options)
{
    char *cgroups = strdup("/");
    struct cgtally *tally =
        open_fixture((struct cgtally_options){.flags = CGTALLY_PER_CPU, .cgroups = cgroups});

    free(cgroups);
    take(tally);
    cr_assert_eq(value_of(tally, find_row(tally, "/", 0), "instructions").count, 2000);
    cr_assert_eq(value_of(tally, find_row(tally, "/", 1), "instructions").count, 500);
    cgtally_close(tally);
}

Test(library, structures_of_other_sizes)
{
    struct {
        struct cgtally_options options;
        uint64_t later;
    } newer = {{.size = sizeof(newer)}, 0};
    struct {
        struct cgtally_column column;
        uint64_t later;
    } wider = {{.size = sizeof(wider)}, 7};
    const char *path = source_path(FIXTURE_V1_PATH);
    struct cgtally_error error;
    struct cgtally *tally;

    cr_assert_eq(cgtally_open_recording(&tally, path, &newer.options, NULL), 0);
    cr_assert_eq(cgtally_get_column(tally, 0, &wider.column), 0);
    cr_assert(wider.later == 0 && wider.column.size == sizeof(wider));
    cr_assert_eq(cgtally_get_column(tally, 0, &(struct cgtally_column){0}), -EINVAL);
    cr_assert_eq(cgtally_take(tally, &(struct cgtally_snapshot){0}, NULL), -EINVAL);
    cgtally_close(tally);

    newer.later = 1;
    cr_assert_eq(cgtally_open_recording(&tally, path, &newer.options, NULL), -EOPNOTSUPP);
    cr_assert_null(tally);
    cr_assert_eq(cgtally_open(&tally, &(struct cgtally_options){0}, &error), -EINVAL);
    assert_contains(error.message, "sizeof");
}

static void keep_warning(void *context, enum cgtally_log_level level, const char *message)
{
    if (level == CGTALLY_LOG_WARNING)
        *(const char **)context = textf("%s", message);
}

Test(library, tells_through_errors_and_the_log)
{
    const char *warning = "";
    struct cgtally_options options = {
        .size = sizeof(options), .metrics = "ipx", .log = keep_warning, .log_context = &warning};
    struct cgtally_snapshot snapshot = {.size = sizeof(snapshot)};
    uint64_t ends[FIXTURE_SNAPSHOTS];
    const char *path = fixture_record(ends);
    struct cgtally_error error;
    struct cgtally *tally;

    cr_assert_lt(cgtally_open(&tally, &options, &error), 0);
    assert_contains(error.message, "ipx");

    options.metrics = NULL;
    cr_assert_eq(truncate(path, (off_t)ends[0]), 0);
    cr_assert_eq(cgtally_open_recording(&tally, path, &options, &error), 0);
    take(tally);
    cr_assert_eq(cgtally_take(tally, &snapshot, &error), 0);
    assert_contains(warning, "cut off");
    cgtally_close(tally);
}

Test(library, a_percentage_beyond_its_range_has_a_flag)
{
    struct cgtally *tally = open_fixture((struct cgtally_options){
        .metrics = "share",
        .metrics_file =
            scratch_write("metrics.json", "[{\"MetricName\": \"share\", \"ScaleUnit\": \"100%\","
                                          " \"MetricExpr\": \"instructions / cycles\"}]"),
    });

    take(tally);
    cr_assert(value_of(tally, find_row(tally, "/web", -1), "share").flags & CGTALLY_OUT_OF_RANGE);
    cr_assert_not(value_of(tally, find_row(tally, "/db", -1), "share").flags &
                  CGTALLY_OUT_OF_RANGE);
    cgtally_close(tally);
}
