/* Events encode as perf encodes them: both get the same mock sysfs, and perf shows its attributes.
 */
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "event/internal.h"
#include "support/event_fixture.h"
#include "support/mock_machine.h"
#include "support/peer.h"
#include "support/process.h"
#include "support/scratch.h"
#include "tables/tables.h"

enum {
    TEXTS_PER_MACHINE = 50,
    BATCH = 100,
    ATTEMPT_LIMIT = 4096,
};

/* One perf_event_attr: what it counts, and the rest that a text can set. */
struct attempt {
    uint64_t encoding[5];
    uint64_t flags[9];
};

struct attempts {
    struct attempt items[ATTEMPT_LIMIT];
    size_t count;
};

static const char *const encoding_fields[] = {"type", "config", "{ bp_addr, config1 }",
                                              "{ bp_len, config2 }", "bp_type"};
static const char *const flag_fields[] = {"exclude_user", "exclude_kernel", "exclude_hv",
                                          "exclude_idle", "exclude_host",   "exclude_guest",
                                          "precise_ip",   "pinned",         "exclusive"};

static struct event_fixture fixture;
static struct attempts ours, theirs;
static unsigned short seed[3] = {1, 2, 3};

static void close_fixture(void)
{
    event_fixture_close(&fixture);
}

TestSuite(event_perf, .fini = close_fixture);

static void read_fields(const char *line, const char *const *names, size_t count, uint64_t *values)
{
    for (size_t i = 0; i < count; i++) {
        const size_t length = strlen(names[i]);

        if (strncmp(line, "  ", 2) == 0 && strncmp(line + 2, names[i], length) == 0 &&
            line[2 + length] == ' ')
            values[i] = strtoull(line + 2 + length, NULL, 0);
    }
}

/* perf 7.3 opens a generic event by the PMU's own encoding of it, where sysfs has that name. */
static void respell_generic(struct attempt *attempt)
{
    const struct pmu *core = fixture.machine->pmus.items[0];
    struct event_list list = {0};

    if (attempt->encoding[0] != PERF_TYPE_HARDWARE || attempt->encoding[1] >= PERF_COUNT_HW_MAX)
        return;

    const struct legacy_event *generic = legacy_event_at(attempt->encoding[1]);
    const char *names[] = {generic->name, generic->alias};

    for (size_t i = 0; i < LENGTH_OF(names) && names[i]; i++)
        event_list_parse(&list, &fixture.context, textf("%s/%s/", core->name, names[i]),
                         &fixture.err);
    ARRAY_FOR_EACH(event, &list.events) {
        if (event->instances[0].key.type != PERF_TYPE_HARDWARE) {
            attempt->encoding[0] = event->instances[0].key.type;
            attempt->encoding[1] = event->instances[0].key.config[0];
        }
    }
    event_list_free(&list);
}

/* perf tries an event again, with other flags, when the kernel refuses it. */
static void keep_attempt(struct attempts *attempts, struct attempt *attempt)
{
    respell_generic(attempt);
    if (attempts->count > 0 && memcmp(attempts->items[attempts->count - 1].encoding,
                                      attempt->encoding, sizeof(attempt->encoding)) == 0)
        return;
    cr_assert_lt(attempts->count, ATTEMPT_LIMIT);
    attempts->items[attempts->count++] = *attempt;
}

/* Fills `theirs`, and returns what perf printed. */
static const char *try_perf(const char *perf, const char *machine, const char *text)
{
    const struct process *run = process_run(&(struct launch){
        .argv = ARGV(perf, "stat", "-vv", "-e", text, "true"),
        .environment =
            ARGV(textf("SYSFS_PATH=%s", mock_machine_roots(machine).sysfs),
                 textf("PERF_CPUID=%s", fixture.machine->cpuid), "PERF_CONFIG=/dev/null"),
    });
    char *rest = keep(strdup(run->err));
    struct attempt attempt = {0};
    int depth = 0; /* on a hybrid CPU, perf 7.3 prints its own probes inside an event's fields */

    theirs.count = 0;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (strstr(line, "-----") && rest && strncmp(rest, "perf_event_attr:", 16) == 0) {
            if (depth++ == 0)
                attempt = (struct attempt){0};
        } else if (depth > 0 && line[0] == '-' && --depth == 0) {
            keep_attempt(&theirs, &attempt);
        }
        if (depth != 1)
            continue;
        read_fields(line, encoding_fields, LENGTH_OF(encoding_fields), attempt.encoding);
        read_fields(line, flag_fields, LENGTH_OF(flag_fields), attempt.flags);
    }
    return run->err;
}

static void ask_perf(const char *perf, const char *machine, const char *text)
{
    const char *printed = try_perf(perf, machine, text);

    cr_assert_gt(theirs.count, 0, "%s refuses %s:\n%s", perf, text, printed);
}

static void ask_ourselves(const char *text)
{
    event_fixture_parse(&fixture, text);
    ours.count = 0;
    ARRAY_FOR_EACH(event, &fixture.list.events) {
        for (size_t i = 0; i < event->instance_count; i++) {
            struct perf_event_attr attr;

            counter_key_to_attr(&event->instances[i].key, &attr);
            keep_attempt(&ours,
                         &(struct attempt){
                             {attr.type, attr.config, attr.config1, attr.config2, attr.bp_type},
                             {attr.exclude_user, attr.exclude_kernel, attr.exclude_hv,
                              attr.exclude_idle, attr.exclude_host, attr.exclude_guest,
                              event->precise, event->pinned, event->exclusive}});
        }
    }
}

/* Releases of perf differ in the order of a PMU's instances. */
static void assert_all_in(const struct attempts *some, const struct attempts *others,
                          const char *whose, const char *text)
{
    for (const struct attempt *a = some->items; a < some->items + some->count; a++) {
        bool found = false;

        for (size_t i = 0; i < others->count; i++)
            found |= memcmp(a->encoding, others->items[i].encoding, sizeof(a->encoding)) == 0;
        cr_assert(found,
                  "only %s has type %" PRIu64 ", config %#" PRIx64 ", config1 %#" PRIx64 " for %s",
                  whose, a->encoding[0], a->encoding[1], a->encoding[2], text);
    }
}

static void compare(const char *perf, bool counts_guests, const char *machine, const char *text)
{
    ask_ourselves(text);
    /* The parser of perf 7.3 puts slots in front of these, which here is the plan's job. */
    if (fixture.list.events.items[0].instances[0].needs_slots)
        return;
    ask_perf(perf, machine, text);
    assert_all_in(&ours, &theirs, "cgtally", text);
    assert_all_in(&theirs, &ours, perf, text);
    /* Only the first attempt is sure to precede perf's fallbacks. */
    for (size_t i = 0; i < LENGTH_OF(flag_fields); i++) {
        if (counts_guests || strcmp(flag_fields[i], "exclude_guest") != 0)
            cr_assert_eq(ours.items[0].flags[i], theirs.items[0].flags[i], "%s differs for %s",
                         flag_fields[i], text);
    }
}

static size_t below(size_t limit)
{
    return (size_t)nrand48(seed) % limit;
}

#define ONE_OF(...)                                                                                \
    ((const char *const[]){__VA_ARGS__}[below(LENGTH_OF(((const char *const[]){__VA_ARGS__})))])

static const char *random_number(uint64_t highest)
{
    const uint64_t number = ((uint64_t)jrand48(seed) << 32 ^ (uint64_t)nrand48(seed)) & highest;

    return below(2) ? textf("0x%" PRIx64, number) : textf("%" PRIu64, number);
}

static const char *random_modifiers(void)
{
    const char *levels = ONE_OF("", "", "u", "k", "h", "uk", "ku", "kh");
    const char *sides = ONE_OF("", "", "", "G", "H", "GH");

    return textf("%s%s%s", levels, sides, ONE_OF("", "", "", "I", "p", "D", "e"));
}

static const char *random_terms(const struct pmu *pmu)
{
    const struct pmu_format *formats;
    const struct pmu_event *events;
    size_t format_count, event_count;
    const char *terms = "";

    cr_assert_eq(pmu_formats(pmu, &formats, &format_count, &fixture.err), 0);
    cr_assert_eq(pmu_events(pmu, &events, &event_count, &fixture.err), 0);
    if (event_count > 0 && below(2)) {
        const struct pmu_event *event = &events[below(event_count)];

        terms = strchr(event->terms, '?') ? "" : textf(",%s", event->name);
    } else if (below(4) == 0) {
        terms = textf(",config%s=%s", ONE_OF("", "1", "2"), random_number(UINT64_MAX));
    }
    for (size_t more = below(3) + !terms[0]; more > 0; more--) {
        const struct pmu_format *format = &formats[below(format_count)];
        const int width = __builtin_popcountll(format->mask);

        terms = textf("%s,%s", terms, format->name);
        if (width > 1 || below(2))
            terms = textf("%s=%s", terms, random_number(UINT64_MAX >> (64 - width)));
    }
    return terms + 1;
}

static const char *random_pmu_event(bool alone)
{
    const struct pmu *pmu;

    /* Those below type 4 have no terms, and perf takes arm_spe for a tracer. */
    do
        pmu = fixture.machine->pmus.items[below(fixture.machine->pmus.count)];
    while (pmu->type < PERF_TYPE_RAW || pmu->type == PERF_TYPE_BREAKPOINT ||
           strstr(pmu->name, "spe"));

    const size_t stem = pmu_stem_length(pmu->name);
    const bool by_stem = !alone && pmu->name[stem] && pmu->kind == PMU_UNCORE && below(2);
    const char *terms = random_terms(pmu);

    return textf("%.*s/%s/", (int)(by_stem ? stem : strlen(pmu->name)), pmu->name, terms);
}

static const char *random_bare_event(void)
{
    /* Without the hardware, perf finds that the kernel takes no PMU type in a legacy config. */
    const bool hybrid = machine_core_pmu_count(fixture.machine) > 1;
    const struct legacy_event *legacy = legacy_event_at(hybrid ? 10 + below(9) : below(19));
    char cache[LEGACY_CACHE_NAME_SIZE];

    switch (hybrid ? 0 : below(5)) {
    case 0:
        return legacy->alias && below(2) ? legacy->alias : legacy->name;
    case 1:
        cr_assert(legacy_cache_name_at(below(32), cache));
        return textf("%s", cache);
    case 2: {
        const char *name = ONE_OF("l1d", "L1-data", "L2", "d-tlb", "node");

        return textf("%s-%s", name, ONE_OF("read", "miss", "write-miss", "prefetch-misses", "ops"));
    }
    case 3:
        return textf("r%zx", below(1 << 24));
    default: {
        const char *access = ONE_OF("", ":w", ":rw", "/8:w", "/2");

        return textf("mem:0x%zx000%s", below(1 << 16), access);
    }
    }
}

static const char *random_text(void)
{
    const char *modifiers = random_modifiers();
    const bool bare = below(3) == 0;
    /* perf gives up on the rest once a group's leader fails, so a group has one instance. */
    const bool grouped = below(5) == 0;
    const char *event = bare ? random_bare_event() : random_pmu_event(grouped);

    event = textf("%s%s%s", event, bare && modifiers[0] ? ":" : "", modifiers);
    return grouped ? textf("{%s}:%s", event, ONE_OF("u", "k", "H", "I")) : event;
}

/* Before 6.13, perf leaves guests out by default. */
static void compare_generated(const char *perf, bool counts_guests)
{
    static const char *const machines[] = {"skylake", "sapphire-rapids", "zen4", "neoverse",
                                           "alder-lake"};

    require_root();
    require(run_shell("%s --version", perf)->status == 0, "%s does not run", perf);

    for (size_t m = 0; m < LENGTH_OF(machines); m++) {
        event_fixture_open(&fixture, machines[m], NULL);
        for (size_t i = 0; i < TEXTS_PER_MACHINE; i++)
            compare(perf, counts_guests, machines[m], random_text());
        event_fixture_close(&fixture);
    }
}

Test(event_perf, generated_texts_encode_as_in_the_distributions_perf)
{
    compare_generated("perf", false);
}

Test(event_perf, generated_texts_encode_as_in_the_peer)
{
    seed[0] = 4;
    compare_generated(peer_perf(), peer_is_newest());
}

/* Whatever of these perf takes, we take, and encode alike. */
Test(event_perf, odd_spellings_encode_as_in_the_peer)
{
    char *rest = keep(strdup(read_text(source_path("tests/fixtures/odd-events.txt"))));
    size_t taken = 0;

    require_root();
    event_fixture_open(&fixture, "skylake", NULL);
    for (const char *text; (text = strtok_r(rest, "\n", &rest));) {
        try_perf(peer_perf(), "skylake", text);
        if (theirs.count == 0)
            continue;
        ask_ourselves(text);
        /* perf 6.12 tries no more of a group once its leader has failed. */
        if (!strchr(text, '{'))
            assert_all_in(&ours, &theirs, "cgtally", text);
        assert_all_in(&theirs, &ours, "perf", text);
        taken++;
    }
    cr_assert_geq(taken, 50);
}

static void compare_batch(const char *machine, const char *text)
{
    ask_ourselves(text);
    ask_perf(peer_perf(), machine, text);
    assert_all_in(&ours, &theirs, "cgtally", text);
    cr_assert_eq(ours.count, theirs.count, "%s", text);
    for (size_t i = 0; i < ours.count; i++)
        cr_assert_arr_eq(ours.items[i].encoding, theirs.items[i].encoding,
                         sizeof(ours.items[i].encoding), "event %zu of %s", i, text);
}

static void compare_core_events(const char *machine, size_t at_least)
{
    const char *tables = getenv("CGTALLY_TEST_TABLES");
    const struct table_event *events;
    const char *batch = "";
    size_t count, compared = 0;

    require_root();
    require(tables && access(tables, R_OK) == 0, "no vendor tables: run make tables");
    event_fixture_open(&fixture, machine, tables);
    cr_assert_eq(tables_events(fixture.context.tables, &events, &count, &fixture.err), 0);
    for (size_t i = 0; i < count; i++) {
        if (!table_event_fits(&events[i], fixture.machine->pmus.items[0], &fixture.err))
            continue;
        compared++;
        /* perf moves these to the front of a list. */
        if (strstr(events[i].name, "slots") || strstr(events[i].name, "topdown")) {
            compare_batch(machine, events[i].name);
            continue;
        }
        batch = textf("%s,%s", batch, events[i].name);
        if (compared % BATCH == 0) {
            compare_batch(machine, batch + 1);
            batch = "";
        }
    }
    if (batch[0])
        compare_batch(machine, batch + 1);
    cr_assert_geq(compared, at_least);
    cr_log_info("%s: %zu core events", machine, compared);
}

Test(event_perf, every_skylake_core_event_encodes_alike)
{
    compare_core_events("skylake", 500);
}

Test(event_perf, every_sapphire_rapids_core_event_encodes_alike)
{
    compare_core_events("sapphire-rapids", 350);
}

Test(event_perf, every_zen4_core_event_encodes_alike)
{
    compare_core_events("zen4", 300);
}
