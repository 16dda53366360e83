#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <string.h>

#include "event/event.h"
#include "support/event_fixture.h"
#include "support/mock_machine.h"
#include "support/scratch.h"

static struct event_fixture fixture;

static void close_fixture(void)
{
    event_fixture_close(&fixture);
}

TestSuite(event, .fini = close_fixture);

static void use(const char *machine)
{
    event_fixture_close(&fixture);
    event_fixture_open(&fixture, machine, NULL);
}

static const struct event *parse(const char *text)
{
    return event_fixture_parse(&fixture, text);
}

static void assert_key(const char *text, const char *expected)
{
    cr_assert_str_eq(key_text(&parse(text)->instances[0].key), expected, "%s gives %s", text,
                     key_text(&fixture.list.events.items[0].instances[0].key));
}

static void assert_name(const char *text, const char *expected)
{
    const char *name = parse(text)->name;

    cr_assert_str_eq(name, expected, "%s is shown as %s", text, name);
}

static void assert_refused(const char *text, const char *part)
{
    assert_contains(event_fixture_refusal(&fixture, text), part);
}

static uint32_t excludes(const char *text)
{
    return parse(text)->instances[0].key.exclude;
}

Test(event, legacy_names_need_no_pmu)
{
    use("virtual");
    assert_key("cycles", "cpu 0 0x0");
    assert_key("Branch-Misses", "cpu 0 0x5");
    assert_key("faults", "software 1 0x2");
    assert_key("software/cs/", "software 1 0x3");
    assert_key("LLC-store-misses", "cpu 3 0x10102");
    assert_key("l1d-miss-prefetch", "cpu 3 0x10200");
    assert_key("branch-loads", "cpu 3 0x5");
    assert_key("r1a8", "cpu 4 0x1a8");
    assert_key("1:0x3", "software 1 0x3");
    assert_key("77:5", " 77 0x5");
    cr_assert_str_eq(parse("task-clock")->unit, "msec");
    cr_assert_eq(parse("cpu-clock")->scale, 1e-6);
    assert_refused("cp/cpu-cycles/", "no hardware counters");
    assert_refused("cpu_atom/cycles/", "no hardware counters");
    assert_refused("iTLB-stores", "unknown event");
    assert_refused("LLC-loads-loads", "unknown event");
}

Test(event, the_core_pmu_may_be_named_where_there_is_none)
{
    use("virtual");
    assert_key("cpu/cycles/", "cpu 0 0x0");
    assert_key("default_core/period=9,LLC-store-misses/", "cpu 3 0x10102");
    assert_key("cpu/r1a8/", "cpu 4 0x1a8");
    assert_key("cpu/config=7/", "cpu 4 0x7");
    assert_key("cpu/legacy-hardware-config=1/", "cpu 0 0x1");
    assert_name("cpu/instructions/u", "cpu/instructions/u");
    assert_refused("cpu/event=0x3c/", "no hardware counters");
    assert_refused("default_core/cs/", "no hardware counters");
}

Test(event, default_core_is_each_core_pmu)
{
    use("zen4");
    assert_key("default_core/event=0x76/", "cpu 4 0x76");
    assert_name("default_core/cycles/u", "default_core/cycles/u");
    use("alder-lake");
    cr_assert_eq(parse("default_core/cycles/")->instance_count, 2);
}

Test(event, terms_fill_split_ranges_and_are_ored)
{
    use("zen4");
    assert_key("cpu/event=0x1c0/", "cpu 4 0x1000000c0");
    assert_key("cpu/cache-misses,umask=2/", "cpu 4 0xb64");
    assert_key("cpu/umask=1,config=0x76/", "cpu 4 0x176");
    assert_key("cpu/ event = 010 , edge /", "cpu 4 0x4000a");
    assert_key("cpu/event=instructions,period=1000/", "cpu 4 0xc0");
    assert_key("cpu/r0x1a8/", "cpu 4 0x1a8");
    assert_key("ibs_op//", "ibs_op 13 0x0");
    assert_key("IRPERF", "msr 10 0x6");
    assert_refused("cpu/event=0x1000/", "goes up to 4095");
    assert_refused("cpu/umask/", "needs a value");
    assert_refused("cpu/umask=lots/", "must be a decimal or 0x number");
    assert_refused("cpu/config=18446744073709551616/", "up to 64 bits");
    assert_refused("cpu/event=1,freq=99/", "is for sampling");
}

Test(event, a_generic_name_takes_the_pmus_encoding_when_it_has_to)
{
    use("skylake");
    assert_key("cpu/cycles/", "cpu 0 0x0");
    assert_key("cpu/instructions/", "cpu 4 0xc0");
    assert_key("cycles/cmask=2/", "cpu 4 0x200003c");
    assert_refused("LLC-loads/cmask=1/", "cannot be added to this generic event");
    assert_refused("msr/cycles/", "has no event or term");
}

Test(event, parameters_must_be_given)
{
    use("neoverse");
    assert_key("arm_cmn_0/watchpoint_up,wp_dev_sel=1,wp_chn_sel=0,wp_grp=0,wp_val=7,wp_mask=9/",
               "arm_cmn_0 20 0x1000000007770 0x7 0x9");
    cr_assert_eq(parse("arm_spe_0/inv_event_filter=6/")->instances[0].key.config[3], 6);
    assert_refused("arm_cmn/watchpoint_up,wp_dev_sel=1/", "needs the parameter 'wp_chn_sel'");
}

Test(event, companion_files_describe_an_event)
{
    mock_machine_write("sapphire-rapids",
                       "bus/event_source/devices/cstate_core/events/c6-residency.per-pkg", "1");
    use("sapphire-rapids");

    const struct event *event = parse("imc/cas_count_read/");

    cr_assert_str_eq(event->unit, "MiB");
    cr_assert_eq(event->scale, 1.0 / 16384);
    cr_assert_eq(event->instances[1].traits.scope, SCOPE_HOST);
    cr_assert_str_eq(cpus_text(&event->instances[1].cpus), "0,2");
    cr_assert_eq(parse("msr/cpu_thermal_margin/")->instances[0].traits.kind, KIND_GAUGE);
    cr_assert_eq(parse("msr/cpu_thermal_margin/")->instances[0].traits.scope, SCOPE_HOST);
    cr_assert_eq(parse("msr/tsc/")->instances[0].traits.scope, SCOPE_CPU);
    cr_assert_str_eq(cpus_text(&parse("cstate_core/c1-residency/")->instances[0].cpus), "0-3");
    cr_assert_str_eq(cpus_text(&parse("cstate_core/c6-residency/")->instances[0].cpus), "0,2");
    assert_refused("imc/cas_count_read.scale/", "has no event or term");
}

Test(event, patterns_say_what_they_matched)
{
    use("skylake");
    assert_name("cp/cpu-cycles/u", "cpu/cpu-cycles/u");
    assert_name("uncore_cb/clockticks/", "uncore_cbox[0-1]/clockticks/");
    cr_assert_str_eq(fixture.list.events.items[0].instances[1].name, "uncore_cbox_1/clockticks/");
    assert_name("uncore_*/clockticks/", "uncore_cbox[0-1]/clockticks/");
    assert_name("uncore_[ac]*/event=1/", "uncore_arb+uncore_cbox[0-1]/event=1/");
    assert_name("imc/data_reads/", "uncore_imc/data_reads/");
    assert_name("clockticks:D", "uncore_cbox[0-1]/clockticks/D");
    assert_name("data_reads", "data_reads");
    assert_refused("c/event=1/", "choose among cpu, uncore_cbox[0-1]");

    use("sapphire-rapids");
    assert_name("imc/event=1/", "uncore_imc[0-1]/event=1/");
    assert_name("cha/event=1/", "uncore_cha[0-11]/event=1/");
    assert_name("cha_1/event=1/", "uncore_cha_1/event=1/");
    assert_name("uncore_cha[0-2,10]/event=1/", "uncore_cha[0-2,10]/event=1/");
    assert_name("uncore_cha_1*/event=1/", "uncore_cha[1,10-11]/event=1/");
    assert_name("uncore_type_6_1/clockticks/", "uncore_imc_1/clockticks/");
    assert_refused("uncore_im/event=1/", "uncore_imc[0-1], uncore_imc_free_running[0-1]");
}

Test(event, instances_may_be_numbered_in_hexadecimal)
{
    mock_machine_write("virtual", "bus/event_source/devices/ddr_87e1b0/type", "30");
    mock_machine_write("virtual", "bus/event_source/devices/ddr_87e1c0/type", "31");
    mock_machine_write("virtual", "bus/event_source/devices/ddr_cf/type", "32");
    use("virtual");
    assert_name("ddr/config=1/", "ddr[87e1b0,87e1c0]/config=1/");
}

Test(event, a_given_name_is_shown)
{
    use("skylake");
    assert_name("cpu/event=1,name='a,b=c'/", "a,b=c");
    assert_name("cs/name=switches/k", "switches");
    cr_assert_str_eq(parse("cbox/clockticks,name=ticks/")->instances[1].name,
                     "ticks [uncore_cbox_1]");
    cr_assert(parse("cpu/event=1,percore/")->per_core);
}

Test(event, hybrid_machines_count_on_each_kind_of_core)
{
    use("alder-lake");

    const struct event *event = parse("instructions:u");

    cr_assert_eq(event->instance_count, 2);
    cr_assert_str_eq(event->name, "instructions:u");
    cr_assert_str_eq(event->instances[0].name, "cpu_atom/instructions/u");
    cr_assert_str_eq(key_text(&event->instances[0].key), "cpu_atom 0 0x800000001");
    cr_assert_str_eq(cpus_text(&event->instances[0].cpus), "4-7");
    cr_assert_str_eq(key_text(&event->instances[1].key), "cpu_core 0 0x400000001");
    cr_assert(event->instances[1].hybrid);
    assert_key("cpu_atom/LLC-loads/", "cpu_atom 3 0x800000002");
    cr_assert_eq(parse("r1a8")->instance_count, 1);
    cr_assert_not(parse("cs")->instances[0].hybrid);

    event = parse("topdown-retiring");
    cr_assert_not(event->instances[0].needs_slots);
    cr_assert(event->instances[1].needs_slots);
    cr_assert(parse("slots")->instances[0].slots);

    fixture.context.core_pmu = "cpu_core";
    assert_key("cycles", "cpu_core 0 0x400000000");
    cr_assert_eq(parse("topdown-retiring")->instance_count, 1);
}

Test(event, modifiers_set_perfs_exclude_bits)
{
    use("virtual");
    cr_assert_eq(excludes("cs"), 0);
    cr_assert_eq(excludes("cs:H"), EXCLUDE_GUEST);
    cr_assert_eq(excludes("cs:u"), EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR);
    cr_assert_eq(excludes("cs:k"), EXCLUDE_USER | EXCLUDE_HYPERVISOR);
    cr_assert_eq(excludes("cs:GI"), EXCLUDE_HOST | EXCLUDE_IDLE);
    cr_assert_eq(excludes("{cs:k}:u"), EXCLUDE_HYPERVISOR);
    cr_assert_eq(excludes("{user_time}:u"), 0);
    cr_assert_eq(parse("{cycles:p}:pp")->precise, 3);
    cr_assert_eq(parse("cycles:P")->precise, PRECISE_HIGHEST);
    assert_refused("{cycles:pp}:pp", "highest precise level");
    assert_refused("cs:uu", "given twice");
    assert_refused("cs:W", "is for groups");
    assert_refused("cs:uz", "unknown modifier 'z'");
}

Test(event, groups_are_numbered)
{
    use("virtual");

    const struct event *events = parse("cs, label{duration_time, faults}:WD ,{cycles}");

    cr_assert_eq(fixture.list.events.count, 4);
    cr_assert(events[0].group == 0 && events[1].group == 1 && events[2].group == 1 &&
              events[3].group == 2);
    cr_assert(events[2].weak && events[2].pinned && !events[3].weak);
    assert_refused("{cs,{faults}}", "cannot hold another group");
    assert_refused("{cs,faults", "closing brace");
    assert_refused("{cs}u", "need a colon");
    assert_refused("{}", "expected an event");
    assert_refused("cs,", "expected an event");
    assert_refused("cs faults", "expected a comma");
}

Test(event, tracepoint_patterns_give_an_event_each)
{
    use("virtual");
    assert_key("sched:sched_switch", "tracepoint 2 0x13c");

    const struct event *events = parse("sys*:sys_enter_*:k");

    cr_assert_eq(fixture.list.events.count, 2);
    cr_assert_str_eq(events[0].name, "syscalls:sys_enter_read:k");
    cr_assert_eq(events[1].instances[0].key.config[0], 688);
    cr_assert(events[1].instances[0].key.exclude & EXCLUDE_USER);
    assert_refused("sched:sched_swich", "sched:sched_switch");
    assert_refused("sched:enable", "no tracepoint matches");
}

Test(event, breakpoints_have_defaults)
{
    use("virtual");
    assert_key("mem:0x1000", "breakpoint 5 0x0 0x1000 0x4");
    cr_assert_eq(fixture.list.events.items[0].instances[0].key.breakpoint, HW_BREAKPOINT_RW);
    assert_key("mem:4096:x", "breakpoint 5 0x0 0x1000 0x8");
    assert_key("mem:0x1000/2:w/name=watch/u", "breakpoint 5 0x0 0x1000 0x2");
    assert_refused("mem:0x1000:ww", "given twice");
    assert_refused("mem:here", "expected an address");
    use("neoverse");
    assert_key("mem:4096:x", "breakpoint 5 0x0 0x1000 0x4");
}

Test(event, tool_events_and_constants)
{
    use("sapphire-rapids");
    cr_assert_str_eq(parse("user_time")->unit, "ns");
    cr_assert_eq(parse("tool/num_cores/")->instances[0].key.config[0], TOOL_NUM_CORES);
    cr_assert_eq(parse("slots")->origin, EVENT_FROM_SYSFS);
    cr_assert_eq(tool_event_constant(TOOL_NUM_CORES, fixture.machine, NULL), 4);
    cr_assert_eq(tool_event_constant(TOOL_CORE_WIDE, fixture.machine, NULL), 0);
    cr_assert_eq(tool_event_constant(TOOL_CORE_WIDE, fixture.machine, &fixture.machine->online), 1);
    use("neoverse");
    cr_assert_eq(parse("slots")->origin, EVENT_FROM_TOOL);
    cr_assert_eq(tool_event_constant(TOOL_SLOTS, fixture.machine, NULL), 5);
}

Test(event, an_error_marks_the_place_and_offers_help)
{
    use("zen4");
    cr_assert_str_eq(
        event_fixture_refusal(&fixture, "cs,cpu/event=1,umsk=2/"),
        "the PMU cpu has no term 'umsk'\n"
        "  cs,cpu/event=1,umsk=2/\n"
        "                 ^\n"
        "  its terms are cmask, edge, event, inv, umask, config, config1, config2, name\n"
        "  did you mean 'umask'?");
    assert_refused("cs,cycels", "  cs,cycels\n     ^\n  did you mean 'cycles'?");
    assert_refused("amd_l4/event=1/", "did you mean 'amd_l");
    assert_refused("cpu/event=1", "closing slash");
    assert_refused("cpu/name='open/", "never closed");
    assert_refused("cs,\033[2J", "\\x1b");
}

static void use_with_table(void)
{
    scratch_write("tables/x86/mapfile.csv",
                  "id,version,folder,type\nGenuineIntel-6-8F,v1,model,core\n");
    scratch_write("tables/x86/model/events.json",
                  "[{\"EventName\":\"LOADS.SLOW\",\"EventCode\":\"0xcd\",\"UMask\":\"0x1\","
                  "\"MSRIndex\":\"0x3F6\",\"MSRValue\":\"0x80\",\"SampleAfterValue\":\"1009\"},"
                  "{\"EventName\":\"UNC_READS\",\"EventCode\":\"5\",\"Unit\":\"iMC\",\"ScaleUnit\":"
                  "\"64Bytes\"},"
                  "{\"EventName\":\"UNC_HBM\",\"EventCode\":\"5\",\"Unit\":\"HBM\"},"
                  "{\"EventName\":\"TX-START\",\"EventCode\":\"0x77\"}]");
    event_fixture_open(&fixture, "sapphire-rapids", scratch_path("tables"));
}

Test(event, table_events_go_through_the_pmus_formats)
{
    use_with_table();
    assert_key("Loads.Slow/cmask=1/", "cpu 4 0x10001cd 0x80 0x0");
    cr_assert_eq(fixture.list.events.items[0].origin, EVENT_FROM_TABLE);
    cr_assert_str_eq(fixture.list.events.items[0].table_name, "loads.slow");
    assert_key("cpu/tx-start/", "cpu 4 0x77");

    const struct event *event = parse("UNC_READS");

    cr_assert_eq(event->instance_count, 2);
    cr_assert(event->scale == 64 && strcmp(event->unit, "Bytes") == 0);
    assert_refused("UNC_HBM", "uncore_hbm, which this machine lacks");
    assert_refused("loads.sloww", "did you mean 'loads.slow'");
}

Test(event, tables_are_read_only_when_a_name_needs_them)
{
    use_with_table();
    scratch_write("tables/x86/model/events.json", "[]");
    parse("cycles,cs,tsc,msr/tsc/,cpu/event=1/,cpu/cycles/,r1a8,user_time,sched:sched_switch");
    scratch_write("tables/x86/model/events.json", "[{\"EventName\":\"LATE\",\"EventCode\":\"7\"}]");
    assert_key("late", "cpu 4 0x7");
}

Test(event, resolving_is_quiet_and_a_failure_leaves_no_trace)
{
    use("skylake");
    parse("cs");
    cr_assert_eq(event_list_resolve(&fixture.list, &fixture.context, "cycels", &fixture.err),
                 -ENOENT);
    cr_assert_str_eq(fixture.err.text, "unknown event 'cycels'");
    cr_assert_eq(event_list_resolve(&fixture.list, &fixture.context, "cha/event=1/", &fixture.err),
                 -ENOENT);
    cr_assert_eq(event_list_resolve(&fixture.list, &fixture.context, "cs,cs", &fixture.err),
                 -EINVAL);
    cr_assert_eq(event_list_parse(&fixture.list, &fixture.context, "{faults},no", &fixture.err),
                 -EINVAL);
    cr_assert(fixture.list.events.count == 1 && fixture.list.group_count == 0);
    cr_assert_eq(event_list_resolve(&fixture.list, &fixture.context, "tx-start", &fixture.err), 0);
    cr_assert_eq(fixture.list.events.items[1].origin, EVENT_FROM_SYSFS);
}

static const char *repeated(const char *part, size_t times)
{
    char *text = keep(calloc(times + 1, strlen(part)));

    for (char *end = text; times > 0; times--)
        end = stpcpy(end, part);
    return text;
}

Test(event, limits_are_refused_by_name)
{
    use("sapphire-rapids");
    assert_refused(repeated("cs,", EVENT_TEXT_LIMIT), "at most 262144 bytes");
    assert_refused(repeated("cha//,", 1400), "more than 16384 counters");
    assert_refused(repeated("x", 300), "at most 255 characters");
    assert_refused(textf("cpu/%s/", repeated("inv,", 200)), "at most 128 terms");
}
