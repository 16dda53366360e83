/* cAdvisor's file on a mock Skylake, which libpfm is told to take for the real CPU. */
#include <string.h>

#include "support/json_rows.h"
#include "support/mock_machine.h"
#include "support/scratch.h"

static struct process *explain_on(const char *machine, const char *config)
{
    return process_run(&(struct launch){
        .argv = ARGV(CGTALLY, "explain", "-j", "--sysfs", mock_machine_roots(machine).sysfs,
                     "--cpuid", mock_machine_cpuid(machine), "--perf_events_config",
                     scratch_write("perf.json", config)),
        .environment = ARGV("LIBPFM_FORCE_PMU=skl")});
}

static struct json_rows counters_of(const char *machine, const char *config)
{
    return json_rows_parse(assert_status(explain_on(machine, config), 0)->out);
}

#ifdef __x86_64__ /* libpfm holds the events of its own architecture only */
Test(cadvisor, libpfm_names_resolve_under_their_own_labels)
{
    const struct json_rows rows =
        counters_of("skylake", "{\"core\":{\"events\":[\"instructions\",[\"cycles\",\"MEM_LOAD_"
                               "RETIRED:L3_MISS\"],\"skl::UOPS_ISSUED:ANY:c=2:u\"]}}");
    struct json_object *misses = json_row(rows, "event", "MEM_LOAD_RETIRED:L3_MISS");
    struct json_object *issued = json_row(rows, "event", "skl::UOPS_ISSUED:ANY:c=2:u");

    cr_assert_eq(rows.count, 4);
    /* Intel's manual: event D1H with umask 20H; event 0EH with umask 01H. */
    cr_assert_str_eq(json_text(misses, "config"), "0x20d1");
    cr_assert_str_eq(json_text(issued, "config"), "0x200010e");
    assert_contains(json_text(issued, "exclude"), "kernel");
    cr_assert_eq(json_number(misses, "group"),
                 json_number(json_row(rows, "event", "cycles"), "group"));
    cr_assert_neq(json_number(misses, "group"),
                  json_number(json_row(rows, "event", "instructions"), "group"));
}
#endif

Test(cadvisor, custom_and_uncore_events_reach_their_pmus)
{
    const struct json_rows rows = counters_of(
        "skylake",
        "\xef\xbb\xbf{\"Core\":{\"events\":[\"my, {event}\"],\r\n"
        "  \"custom_events\":[{\"type\":4,\"config\":[\"0x1b7\",\"66\"],\"name\":\"my, "
        "{event}\"}]},\r\n"
        " \"uncore\":{\"events\":[\"uncore_cbox/lookups\",\"requests\",\"uncore_imc/"
        "data_reads\"],\r\n"
        "  \"custom_events\":[{\"config\":[\"0x8f34\"],\"name\":\"uncore_cbox/lookups\"},\r\n"
        "                   {\"type\":24,\"config\":[\"0x181\"],\"name\":\"requests\"}]}}\r\n");

    cr_assert_eq(rows.count, 5);
    cr_assert_str_eq(
        json_text(json_row(rows, "event", "my, {event}", "config", "0x1b7"), "config1"), "0x42");
    json_row(rows, "pmu", "uncore_cbox_0", "config", "0x8f34", "event", "uncore_cbox/lookups");
    json_row(rows, "pmu", "uncore_cbox_1", "config", "0x8f34", "event", "uncore_cbox/lookups");
    json_row(rows, "pmu", "uncore_arb", "config", "0x181", "event", "requests");
    json_row(rows, "pmu", "uncore_imc", "config", "0x1", "event", "data_reads");
}

Test(cadvisor, an_event_of_another_cpu_is_left_out_aloud)
{
    const struct process *run = assert_status(
        explain_on("skylake", "{\"core\":{\"events\":[[\"NO_SUCH:THING\",\"cycles\"]],\"interval\":"
                              "1},\"uncore\":{\"events\":[\"uncore_ubox/x\"]}}"),
        0);

    cr_assert_eq(json_rows_parse(run->out).count, 1);
    assert_contains(run->err, "'NO_SUCH:THING' is left out");
    assert_contains(run->err, "'uncore_ubox/x' is left out");
    assert_contains(run->err, "'interval' in 'core' means nothing");
}

Test(cadvisor, a_wrong_file_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"{}", "has an event that this machine knows"},
        {"[]", "must be a JSON object"},
        {"{\"core\":{\"events\":\"cycles\"}}", "'events' must be a list"},
        {"{\"core\":{\"events\":[[[\"cycles\"]]]}}", "an event's name is a string"},
        {"{\"core\":{\"events\":[\"a',name='b\"]}}", "without a single quote"},
        {"{\"core\":{\"custom_events\":[{\"name\":\"a\",\"config\":[17]}]}}", "numbers in quotes"},
        {"{\"core\":{\"custom_events\":[{\"name\":\"a\",\"config\":[\"1\"],\"type\":-4}]}}",
         "must be a PMU's number"},
        {"{\"core\":{},\"CORE\":{}}", "'core' twice"},
    };

    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
        assert_contains(assert_status(explain_on("skylake", cases[i][0]), 2)->err, cases[i][1]);
}
