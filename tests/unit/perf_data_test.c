#include "support/fixture.h"
#include "support/json_rows.h"
#include "support/perf_data.h"
#include "support/scratch.h"

#define EVENTS(...) ((const struct perf_data_event[]){__VA_ARGS__, {0}})
#define PMUS(...)   ((const struct perf_data_pmu[]){__VA_ARGS__, {0}})
#define SKYLAKE     "x86_64", "GenuineIntel,6,85,4"
#define report(data, ...)                                                                          \
    json_rows_parse(assert_status(run_cgtally("report", "-i", save(data), __VA_ARGS__), 0)->out)
#define value_of(rows, ...) json_number(json_row(rows, __VA_ARGS__), "value")

static const char *save(const struct perf_data *data)
{
    const struct buffer file = perf_data_build(data);

    return scratch_write_bytes("perf.data", file.bytes, file.length);
}

static const struct perf_data xeon = {
    SKYLAKE,
    EVENTS({"cycles", 0, 0, .count = 1000, .members = 2, .half_the_time = true},
           {"instructions", 0, 1, .count = 3000, .half_the_time = true},
           {"uncore_imc/cas_count_read/", 14, 0x304, .count = 50, .cpu_mask = 5},
           {"uncore_imc/cas_count_read/", 15, 0x304, .count = 70, .cpu_mask = 5}),
    PMUS({"cpu", .type = 4}, {"uncore_imc_0", .type = 14}, {"uncore_imc_1", .type = 15}),
    3,
};

Test(perf_data, totals_become_scaled_differences_and_uncore_is_merged)
{
    const struct json_rows total = report(&xeon, "-j");
    const struct json_rows each =
        json_rows_where(report(&xeon, "-j", "--intervals"), "event", "cycles");
    const struct json_rows sockets = report(&xeon, "-j", "--per-socket");

    cr_assert_eq(value_of(total, "event", "cycles", "status", "scaled"), 2 * 1000 * 4 * 3);
    cr_assert_eq(value_of(total, "metric", "ipc"), 3);
    cr_assert_eq(each.count, 3);
    cr_assert_eq(json_number(each.items[2], "value"), 8000);
    cr_assert_eq(json_number(each.items[2], "interval"), 3);
    cr_assert_eq(value_of(sockets, "event", "uncore_imc/cas_count_read/", "socket", "S1"), 360);
    cr_assert_eq(
        value_of(report(&xeon, "-j", "--metric", "r=cycles / duration_time"), "metric", "r"), 8000);
}

Test(perf_data, raw_encodings_match_generic_events_with_or_without_mappings)
{
    struct perf_data data = {SKYLAKE,
                             EVENTS({"r3c", 4, 0x3c, .count = 10}, {"rc0", 4, 0xc0, .count = 25},
                                    {"other/x/", 9, 0x3c, .count = 999}),
                             .pmus = NULL};

    cr_assert_eq(value_of(report(&data, "-j"), "metric", "ipc"), 2.5);
    data.pmus = PMUS({"cpu", .type = 4}, {"other", .type = 9});
    cr_assert_eq(value_of(report(&data, "-j"), "metric", "ipc"), 2.5);
}

Test(perf_data, an_unresolved_pmu_is_no_wildcard)
{
    const struct perf_data data = {
        SKYLAKE, EVENTS({"a/x/", 9, 0x3c, .count = 1}, {"rc0", 4, 0xc0, .count = 2}), .pmus = NULL};

    cr_assert_eq(json_rows_where(report(&data, "-j"), "metric", "ipc").count, 0);
}

Test(perf_data, the_vendor_table_is_chosen_by_the_recorded_cpu)
{
    const struct perf_data data = {
        SKYLAKE, EVENTS({"x", 4, 0x10e, .count = 30}, {"cycles", 0, 0, .count = 10}),
        .pmus = PMUS({"cpu", .type = 4})};

    scratch_write("t/x86/mapfile.csv",
                  "id,version,folder,type\nGenuineIntel-6-55-[01234],v1,m,core\n");
    scratch_write("t/x86/m/all.json",
                  "[{\"EventName\": \"UOPS.ANY\", \"EventCode\": \"0x0e\", \"UMask\": \"0x1\"},"
                  " {\"EventName\": \"CLOCKS\", \"EventCode\": \"0x3c\"},"
                  " {\"MetricName\": \"upc\", \"MetricExpr\": \"UOPS.ANY / CLOCKS\"}]");
    cr_assert_eq(value_of(report(&data, "-j", "--tables", scratch_path("t")), "metric", "upc"), 3);
}

Test(perf_data, a_hybrid_machine_recorded_on_one_kind_of_core_has_that_kinds_metrics)
{
    const struct perf_data data = {
        "x86_64",
        "GenuineIntel,6,151,2",
        EVENTS({"cpu_core/cycles/", 0, UINT64_C(4) << 32, .count = 100, .cpu_mask = 3},
               {"cpu_core/instructions/", 0, UINT64_C(4) << 32 | 1, .count = 400, .cpu_mask = 3}),
        .pmus = PMUS({"cpu_core", 4, "0-1"}, {"cpu_atom", 10, "2-3"}),
    };
    const struct json_rows rows = report(&data, "-j", "-M", "ipc");

    cr_assert_eq(value_of(rows, "event", "cpu_core/cycles/", "status", "ok"), 200);
    cr_assert_eq(json_number(rows.items[rows.count - 1], "value"), 4);
}

Test(perf_data, an_arm_pmu_has_a_type_of_its_own)
{
    const struct perf_data data = {
        "aarch64",
        "0x00000000410fd0c0",
        EVENTS({"cpu_cycles", 8, 0x11, .count = 10, .cpu_mask = 15},
               {"inst_retired", 8, 8, .count = 15, .cpu_mask = 15}),
        .pmus = PMUS({"armv8_pmuv3_0", .type = 8}),
    };

    cr_assert_eq(
        value_of(report(&data, "-j", "--metric", "m=inst_retired / cpu_cycles"), "metric", "m"),
        1.5);
}

Test(perf_data, cut_anywhere_it_is_refused)
{
    const struct buffer file = perf_data_build(&xeon);

    for (size_t length = 1; length < file.length; length += 7) {
        struct recording *recording;
        struct machine *machine;
        struct error err;

        cr_assert_eq(recording_open(&recording, &machine, fmemopen(file.bytes, length, "r"), "x",
                                    NULL, &err),
                     -EINVAL);
        assert_contains(err.text, "cut off");
    }
}

Test(perf_data, it_has_neither_cgroups_nor_dates)
{
    assert_contains(assert_status(run_cgtally("report", "-i", save(&xeon), "--containers"), 2)->err,
                    "cannot be split by cgroup");
    assert_contains(
        assert_status(run_cgtally("report", "-i", save(&xeon), "--to", "2026-01-01"), 2)->err,
        "no dates");
}
