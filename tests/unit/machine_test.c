#include <json.h>
#include <stdio.h>

#include "machine/machine.h"
#include "support/event_fixture.h"
#include "support/mock_machine.h"
#include "support/scratch.h"

static struct event_fixture fixture;

static void close_fixture(void)
{
    event_fixture_close(&fixture);
}

TestSuite(machine, .fini = close_fixture);

static const struct machine *load(const char *name, const char *cpuid)
{
    const struct machine_roots roots = mock_machine_roots(name);

    event_fixture_close(&fixture);
    cr_assert_eq(machine_load(&fixture.machine, &roots, cpuid, &fixture.err), 0, "%s",
                 fixture.err.text);
    return fixture.machine;
}

Test(machine, two_sockets_with_threads)
{
    const struct machine *machine = load("sapphire-rapids", "GenuineIntel-6-8F-8");
    const struct machine_constants expected = {.num_cpus = 8,
                                               .num_cpus_online = 8,
                                               .num_packages = 2,
                                               .num_dies = 2,
                                               .num_cores = 4,
                                               .smt_on = 1,
                                               .tsc_hz = 2000000000,
                                               .hv_sockets = 1,
                                               .hv_cores_per_chip = 1};
    const struct cpu_place place = machine_place(machine, 7);
    struct cpu_set cpus;

    cr_assert_arr_eq(&machine->constants, &expected, sizeof(expected));
    cr_assert(place.socket == 1 && place.die == 0 && place.core == 1 && place.node == 1);
    cr_assert_eq(cpu_set_parse(&cpus, "1,5"), 0);
    cr_assert(machine_covers_whole_cores(machine, &cpus));
    cpu_set_add(&cpus, 2);
    cr_assert_not(machine_covers_whole_cores(machine, &cpus));
    cr_assert_eq(machine_core_pmu_count(machine), 1);
    cr_assert_str_eq(machine_find_pmu_of_type(machine, 31)->alias, "uncore_type_0_11");
    cr_assert_eq(machine_find_pmu(machine, "msr")->kind, PMU_OTHER);
}

Test(machine, cpu_numbers_may_have_gaps)
{
    mock_machine_write("alder-lake", "devices/system/cpu/online", "0-1,4-5");
    mock_machine_write("alder-lake", "devices/system/cpu/possible", "0-127");

    const struct machine *machine = load("alder-lake", NULL);

    cr_assert_str_eq(cpus_text(&machine->online), "0-1,4-5");
    cr_assert(machine->constants.num_cpus == 8 && machine->constants.num_cores == 4);
    cr_assert_eq(machine_place(machine, 2).core, -1);
    cr_assert_eq(machine_place(machine, 5).core, 5);
    cr_assert_str_eq(cpus_text(&machine_find_pmu(machine, "software")->cpus), "0-127");
}

Test(machine, settings_come_from_their_files)
{
    mock_machine_write("virtual", "firmware/acpi/tables/NFIT", "");
    mock_machine_write("virtual", "devices/hv_24x7/interface/coresperchip", "12");
    scratch_write("virtual/proc/sys/kernel/nmi_watchdog", "1\n");

    const struct machine_constants *constants = &load("virtual", "0x00800200")->constants;

    cr_assert(constants->has_pmem && constants->nmi_watchdog);
    cr_assert(constants->hv_cores_per_chip == 12 && constants->tsc_hz == 0);
    cr_assert_str_eq(fixture.machine->arch, "powerpc");
}

Test(machine, each_arm_core_pmu_has_its_own_identity)
{
    mock_machine_write("neoverse", "bus/event_source/devices/armv8_little/type", "30");
    mock_machine_write("neoverse", "bus/event_source/devices/armv8_little/cpus", "3");
    mock_machine_write("neoverse", "devices/system/cpu/cpu3/regs/identification/midr_el1",
                       "0x00000000410fd050");

    const struct machine *machine = load("neoverse", NULL);

    cr_assert_str_eq(machine->arch, "arm64");
    cr_assert_str_eq(machine_find_pmu(machine, "armv8_pmuv3_0")->cpuid, "0x00000000410fd493");
    cr_assert_str_eq(machine_find_pmu(machine, "armv8_little")->cpuid, "0x00000000410fd050");
    cr_assert_eq(machine->constants.num_dies, 0);
}

Test(machine, identities_of_other_architectures)
{
    struct buffer id = {0};

    cpu_identity_of_riscv(
        &id, "hart\t: 0\nmvendorid\t: 0x489\nmarchid\t\t: 0x8000000000000007\nmimpid\t\t: 0x0\n");
    cr_assert_str_eq(buffer_text(&id), "0x489-0x8000000000000007-0x0");
    cr_assert_str_eq(cpu_identity_arch(buffer_text(&id)), "riscv");
    buffer_truncate(&id, 0);
    cpu_identity_of_s390(&id,
                         "Manufacturer:  IBM\nType:  2964\nModel Capacity: 7\nModel:  702   N96\n",
                         "CPU-MF: Counter facility: version=3.5 authorization=002f\n");
    cr_assert_str_eq(buffer_text(&id), "IBM,2964,702,N96,3.5,002f");
    cr_assert_str_eq(cpu_identity_arch(buffer_text(&id)), "s390");
    buffer_free(&id);
    cr_assert_str_eq(cpu_identity_arch("0x410fd490"), "arm64");
    cr_assert_null(cpu_identity_arch("skylake"));
    cr_assert_eq(cpu_identity_named_rate("model name\t: Xeon @ 2.10GHz\n"), 2100000000);
    cr_assert_eq(cpu_identity_named_rate("model name\t: Xeon\nflags : @ 2GHz\n"), 0);
}

Test(machine, a_folder_that_is_no_sysfs_is_named)
{
    const struct machine_roots roots = {scratch_folder(), scratch_folder()};

    cr_assert_lt(machine_load(&fixture.machine, &roots, NULL, &fixture.err), 0);
    assert_contains(fixture.err.text, "devices/system/cpu/online");
}

static const char *online_cpus_of_scratch(void)
{
    const struct machine_roots roots = {scratch_folder(), scratch_folder()};

    event_fixture_close(&fixture);
    cr_assert_eq(machine_load(&fixture.machine, &roots, NULL, &fixture.err), 0, "%s",
                 fixture.err.text);
    return cpus_text(&fixture.machine->online);
}

Test(machine, a_sparse_tree_has_the_cpus_that_it_mentions)
{
    scratch_write("bus/event_source/devices/uncore_imc/type", "12\n");
    scratch_write("bus/event_source/devices/uncore_imc/cpumask", "4,8\n");
    cr_assert_str_eq(online_cpus_of_scratch(), "4,8");
    scratch_write("bus/event_source/devices/cpu/type", "4\n");
    cr_assert(strncmp(online_cpus_of_scratch(), "0", 1) == 0);
    scratch_write("devices/system/cpu/cpu3/topology/core_id", "0\n");
    cr_assert_str_eq(online_cpus_of_scratch(), "3");
    scratch_write("devices/system/cpu/possible", "0-5\n");
    cr_assert_str_eq(online_cpus_of_scratch(), "0-5");
}

Test(machine, a_pmus_files_are_read_on_first_use)
{
    const struct pmu *pmu = machine_find_pmu(load("skylake", NULL), "uncore_arb");
    const struct pmu_format *format;

    mock_machine_write("skylake", "bus/event_source/devices/uncore_arb/format/late",
                       "config2:1,4-5");
    mock_machine_write("skylake", "bus/event_source/devices/uncore_arb/format/future", "config9:0");
    cr_assert_eq(pmu_find_format(pmu, "late", &format, &fixture.err), 0);
    cr_assert(format->word == 2 && format->mask == 0x32);
    cr_assert_eq(pmu_find_format(pmu, "future", &format, &fixture.err), 0);
    cr_assert_null(format);
}

static const char *json_of(const struct machine *machine)
{
    struct json_object *json;

    cr_assert_eq(machine_to_json(machine, &json, &fixture.err), 0);

    const char *text = textf("%s", json_object_to_json_string(json));

    json_object_put(json);
    return text;
}

static int describe(const char *text)
{
    struct json_object *json = json_tokener_parse(text);

    event_fixture_close(&fixture);

    const int result = machine_from_json(&fixture.machine, json, &fixture.err);

    fixture.context.machine = fixture.machine;
    json_object_put(json);
    return result;
}

Test(machine, json_resolves_names_without_the_machine)
{
    event_fixture_open(&fixture, "sapphire-rapids", NULL);
    event_fixture_parse(&fixture, "sched:sched_switch");

    const char *text = json_of(fixture.machine);

    cr_assert_eq(rename(scratch_path("sapphire-rapids"), scratch_path("gone")), 0);
    cr_assert_eq(describe(text), 0, "%s", fixture.err.text);
    cr_assert_str_eq(json_of(fixture.machine), text);

    const struct event *events =
        event_fixture_parse(&fixture, "imc/cas_count_read/,cha_3/umask=0x100/,sched:*");

    cr_assert_eq(fixture.list.events.count, 3);
    cr_assert_eq(events[0].scale, 1.0 / 16384);
    cr_assert_str_eq(key_text(&events[1].instances[0].key), "uncore_cha_3 23 0x100000000");
    cr_assert_eq(events[2].instances[0].key.config[0], 316);
    cr_assert_eq(machine_place(fixture.machine, 6).socket, 1);
}

Test(machine, damaged_json_is_refused)
{
#define PMU(fields) "{\"pmus\":[{\"name\":\"p\",\"kind\":\"core\",\"type\":4," fields "}]}"
    static const char *const damaged[] = {
        "null",
        "[]",
        "{}",
        "{\"pmus\":7}",
        "{\"pmus\":[null]}",
        "{\"pmus\":[],\"online\":\"0-9999\"}",
        "{\"pmus\":[],\"places\":[[0,0,0]]}",
        "{\"pmus\":[],\"constants\":{\"hv_sockets\":4000000000}}",
        "{\"pmus\":[],\"tracepoints\":{\"a:b\":-1}}",
        PMU("\"name\":\"\""),
        PMU("\"type\":-1"),
        PMU("\"kind\":\"odd\""),
        PMU("\"formats\":{\"event\":\"config:64\"}"),
        PMU("\"events\":{\"e\":{\"scale\":0}}"),
    };

    cr_assert_eq(describe(PMU("\"cpus\":\"0\"")), 0);
    for (size_t i = 0; i < LENGTH_OF(damaged); i++)
        cr_assert_eq(describe(damaged[i]), -EINVAL, "%s", damaged[i]);
}
