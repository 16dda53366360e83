#include <string.h>

#include "support/event_fixture.h"
#include "support/json_rows.h"
#include "support/mock_machine.h"
#include "support/process.h"
#include "support/scratch.h"

static void write_tables(void)
{
    scratch_write("tables/x86/mapfile.csv",
                  "id,version,folder,type\nGenuineIntel-6-8F,v1,model,core\n");
    scratch_write("tables/x86/model/memory.json",
                  "[{\"EventName\":\"UNC_READS\",\"EventCode\":\"5\",\"Unit\":\"iMC\","
                  "\"BriefDescription\":\"Reads\\nof memory\"},"
                  "{\"EventName\":\"UNC_ABSENT\",\"EventCode\":\"5\",\"Unit\":\"HBM\"},"
                  "{\"EventName\":\"OLD_READS\",\"EventCode\":\"6\",\"Deprecated\":\"1\"},"
                  "{\"MetricName\":\"read_rate\",\"MetricExpr\":\"UNC_READS / "
                  "duration_time\",\"MetricGroup\":\"Mem;Bw\"}]");
}

static const struct process *list_on(const char *machine, const char *const *arguments)
{
    write_tables();

    const char *const *command =
        ARGV(CGTALLY, "list", "--sysfs", mock_machine_roots(machine).sysfs, "--cpuid",
             mock_machine_cpuid(machine), "--tables", scratch_path("tables"));

    return assert_status(process_run(&(struct launch){.argv = argv_join(command, arguments)}), 0);
}

#define list(...) list_on("sapphire-rapids", ARGV(__VA_ARGS__))

Test(list, a_pattern_searches_everything)
{
    cr_assert_str_eq(list("READ_R", "unc_*")->out,
                     "Vendor events: memory\n"
                     "  unc_reads                           Reads of memory [uncore_imc[0-1]]\n"
                     "\n"
                     "Metrics\n"
                     "  read_rate                           UNC_READS / duration_time (not per "
                     "cgroup: it reads uncore counters, which count for a whole socket)\n");
    cr_assert_str_eq(list("tracepoints", "--names", "*:*_w*")->out,
                     "sched:sched_wakeup\nsyscalls:sys_enter_write\n");
    cr_assert_str_eq(list("metrics", "--names", "bw")->out, "read_rate\n");
    assert_contains(list("nonsense")->err, "nothing matches 'nonsense'");
}

Test(list, deprecated_events_come_with_the_details)
{
    cr_assert_null(strstr(list("events")->out, "old_reads"));
    assert_contains(list("events", "--details", "old_")->out, "terms: event=0x6");
}

Test(list, every_listed_event_can_be_given_back)
{
    static const char *const machines[] = {"sapphire-rapids", "alder-lake", "zen4", "virtual"};

    for (size_t m = 0; m < LENGTH_OF(machines); m++) {
        char *rest = keep(strdup(list_on(machines[m], ARGV("events", "--names"))->out));
        struct event_fixture fixture;
        size_t count = 0;

        event_fixture_open(&fixture, machines[m], scratch_path("tables"));
        for (const char *name; (name = strsep(&rest, "\n")) && name[0]; count++)
            event_fixture_parse(&fixture, name);
        event_fixture_close(&fixture);
        cr_assert_gt(count, 30);
    }
}

Test(list, json_lines_are_strict_whatever_the_names)
{
    mock_machine_write("sapphire-rapids", "bus/event_source/devices/msr/events/a\"\033\xff",
                       "event=1");

    const char *out = list("-j")->out;

    cr_assert_eq(json_rows_where(json_rows_parse(out), "event", "msr/a\"\033\\xff/").count, 1);
    assert_contains(out, "{\"metric\":\"read_rate\",\"groups\":[\"Mem\",\"Bw\"]");
    assert_contains(out, "{\"group\":\"Bw\",\"description\":null,\"metrics\":[\"read_rate\"]}");
    assert_contains(out, "{\"pmu\":\"uncore_imc_1\",\"kind\":\"uncore\"");
    cr_assert_null(strchr(list("msr")->out, '\033'));
}

Test(list, it_says_what_is_missing)
{
    const struct process *guest = list_on("virtual", ARGV("events"));

    cr_assert_null(strstr(guest->out, "instructions"));
    assert_contains(guest->err, "no hardware counters");
    assert_contains(list_on("zen4", ARGV("events"))->err, "tables import");
    assert_contains(list("pmus")->out, "uncore_cha[0-11]");
}

Test(list, perfs_words_choose_a_subject_too)
{
    cr_assert_str_eq(list("metricgroup")->out, list("groups")->out);
    cr_assert_str_eq(list("pmu", "imc")->out, list("pmus", "imc")->out);
}
