#include <inttypes.h>
#include <string.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/self_test/self_test.h"
#include "output/json_writer.h"
#include "output/text.h"
#include "probe/probe.h"

static const char *const answer_words[] = {
    [ANSWER_UNKNOWN] = "unknown", [ANSWER_NO] = "no", [ANSWER_YES] = "yes"};
static const char *const precision_names[] = {
    [PRECISION_UNKNOWN] = "unknown", [PRECISION_NO_SAMPLING] = "no-sampling",
    [PRECISION_IGNORED] = "ignored", [PRECISION_MEASURED] = "measured",
    [PRECISION_KNOWN] = "known",
};

/* By the bits of `precise_levels` from level 1 up. */
static const char *const level_lists[] = {"", "1", "2", "1, 2", "3", "1, 3", "2, 3", "1, 2, 3"};

struct findings {
    struct check checks[CHECK_COUNT + 1]; /* the last is that of names */
    struct pmu_report *pmus;
    size_t pmu_count;
};

/* Why a report says less than it might; NULL if it does not. */
static const char *remark_on(const struct pmu_report *report)
{
    if (report->skipped)
        return report->skipped;
    if (report->refusal)
        return strerror(report->refusal);
    return report->own_tasks_only ? "tried on this process only" : NULL;
}

static void put_answer(struct json_writer *json, const char *key, enum answer answer)
{
    if (answer == ANSWER_UNKNOWN)
        json_put_null(json, key);
    else
        json_put_bool(json, key, answer == ANSWER_YES);
}

static void write_json_pmu(const struct pmu_report *report, struct json_writer *json)
{
    json_open_object(json, NULL);
    json_put_string(json, "pmu", report->pmu->name);
    json_put_unsigned(json, "type", report->pmu->type);
    json_put_bool(json, "skipped", report->skipped);
    put_answer(json, "counts", report->counts);
    put_answer(json, "samples", report->samples);
    put_answer(json, "bpf", report->bpf_reads);
    if (report->free_counters < COUNTERS_UNLIMITED)
        json_put_unsigned(json, "free-counters", report->free_counters);
    else
        json_put_null(json, "free-counters");
    json_put_bool(json, "unlimited", report->free_counters == COUNTERS_UNLIMITED);
    if (report->precision == PRECISION_UNKNOWN) {
        json_put_null(json, "precise-levels");
    } else {
        json_open_array(json, "precise-levels");
        for (uint32_t level = 1; level <= 3; level++) {
            if (report->precise_levels & 1U << level)
                json_put_unsigned(json, NULL, level);
        }
        json_close(json);
    }
    json_put_string(json, "precise-basis", precision_names[report->precision]);
    json_put_string(json, "note", remark_on(report));
    json_close(json);
}

static void write_json(const struct findings *findings, struct buffer *out)
{
    struct json_writer json = {.out = out, .spaced = true};

    for (const struct check *check = findings->checks; check <= findings->checks + CHECK_COUNT;
         check++) {
        json_open_object(&json, NULL);
        json_put_string(&json, "check", check->name);
        put_answer(&json, "ok", check->passed);
        json_put_string(&json, "finding", check->finding);
        json_put_string(&json, "remedy", check->remedy);
        json_close(&json);
    }
    for (size_t i = 0; i < findings->pmu_count; i++)
        write_json_pmu(&findings->pmus[i], &json);
}

static void write_checks(const struct check *checks, struct buffer *out)
{
    for (const struct check *check = checks; check <= checks + CHECK_COUNT; check++) {
        buffer_printf(out, "%-17s  %-7s  %s\n", check->name, answer_words[check->passed],
                      check->finding);
        for (const char *line = check->remedy; line && *line; line += *line == '\n') {
            const size_t length = strcspn(line, "\n");

            buffer_printf(out, "%28s-> %.*s\n", "", (int)length, line);
            line += length;
        }
    }
}

static const char *precision_text(const struct pmu_report *report)
{
    if (report->precision == PRECISION_UNKNOWN)
        return "unknown";
    if (report->precision == PRECISION_IGNORED)
        return "none (ignored)";
    return report->precise_levels ? level_lists[report->precise_levels >> 1] : "none";
}

static bool are_alike(const struct pmu_report *a, const struct pmu_report *b)
{
    const size_t stem = pmu_stem_length(a->pmu->name);

    return stem == pmu_stem_length(b->pmu->name) &&
           strncmp(a->pmu->name, b->pmu->name, stem) == 0 && a->skipped == b->skipped &&
           a->refusal == b->refusal && a->counts == b->counts && a->samples == b->samples &&
           a->bpf_reads == b->bpf_reads && a->free_counters == b->free_counters &&
           a->precision == b->precision && a->precise_levels == b->precise_levels;
}

/* One line for `count` instances of a PMU that answered alike. */
static void add_pmu_line(const struct pmu_report *report, size_t count, struct columns *lines)
{
    const char *remark = remark_on(report);
    const bool tried = !report->skipped;

    if (count > 1)
        columns_add(lines, "%s to %s", report->pmu->name, report[count - 1].pmu->name);
    else
        columns_add(lines, "%s", report->pmu->name);
    columns_add(lines, "%s", tried ? answer_words[report->counts] : "-");
    columns_add(lines, "%s", tried ? answer_words[report->samples] : "-");
    columns_add(lines, "%s", tried ? answer_words[report->bpf_reads] : "-");
    if (!tried || report->counts == ANSWER_NO)
        columns_add(lines, "-");
    else if (report->free_counters < COUNTERS_UNLIMITED)
        columns_add(lines, "%" PRIu32, report->free_counters);
    else
        columns_add(lines, report->free_counters == COUNTERS_UNKNOWN ? "unknown" : "no limit");
    columns_add(lines, "%s", tried ? precision_text(report) : "-");
    columns_add(lines, "%s%s", tried ? "" : "skipped: ", remark ? remark : "");
}

static void write_text(const struct findings *findings, struct buffer *out)
{
    static const char *const headings[] = {"PMU",           "COUNTS",     "SAMPLES", "BPF READS",
                                           "FREE COUNTERS", "PRECISE_IP", ""};
    struct columns lines = {.count = LENGTH_OF(headings)};

    write_checks(findings->checks, out);
    buffer_add_char(out, '\n');
    columns_add_line(&lines, headings);
    for (size_t i = 0, count; i < findings->pmu_count; i += count) {
        const struct pmu_report *report = &findings->pmus[i];

        for (count = 1; i + count < findings->pmu_count && are_alike(report, report + count);)
            count++;
        add_pmu_line(report, count, &lines);
    }
    columns_end(&lines, "", out);
}

static int find_out(struct findings *findings, const struct session *session, struct arena *arena,
                    struct error *err)
{
    const struct machine *machine = session->machine;
    const struct naming_options naming = session_naming(&session->options);
    struct system_facts facts;

    findings->pmu_count = machine->pmus.count;
    findings->pmus = arena_alloc(arena, machine->pmus.count, sizeof(*findings->pmus));
    if (!findings->pmus)
        return error_no_memory(err);
    system_facts_gather(&facts, &session->roots, session->options.cgroup_root);

    int result = checks_judge(findings->checks, &facts, machine, arena, err);

    if (result == 0)
        result = names_judge(&findings->checks[CHECK_COUNT], &facts, &naming, arena, err);
    for (size_t i = 0; i < machine->pmus.count && result == 0; i++)
        result =
            pmu_probe(&findings->pmus[i], machine, machine->pmus.items[i], &running_kernel, err);
    return result;
}

struct probe_options {
    bool self_test;
};

static int run_self_test(const struct invocation *invocation, struct error *err)
{
    struct self_test test;
    struct buffer text = {0};
    int result = self_test_run(&test, &invocation->settings.session, err);

    if (result == 0) {
        (invocation->settings.output.json ? self_test_write_json : self_test_write_text)(&test,
                                                                                         &text);
        result = console_print(&text, err);
    }
    if (result == 0 && self_test_count(&test, CHECK_FAILED) > 0)
        result = EXIT_SYSTEM_FAILURE;
    buffer_free(&text);
    array_free(&test.comparisons);
    return result;
}

static int run_probe(struct invocation *invocation, struct error *err)
{
    if (((const struct probe_options *)invocation->own)->self_test)
        return run_self_test(invocation, err);

    struct session session = {0};
    struct findings findings;
    struct buffer text = {0};
    int result = session_start(&session, &invocation->settings.session, err);

    if (result == 0)
        result = find_out(&findings, &session, &invocation->arena, err);
    if (result == 0) {
        (invocation->settings.output.json ? write_json : write_text)(&findings, &text);
        result = console_print(&text, err);
    }
    buffer_free(&text);
    session_end(&session);
    return result;
}

const struct command probe_command = {
    .name = "probe",
    .summary = "find out what this machine can count, and how",
    .description =
        "Tries what counting needs: privileges, BTF, BPF helpers, both hooks, the cgroup "
        "mount and the runtimes' files that name containers. Each lack comes with what to do about "
        "it.\n\n"
        "Then it opens events on each PMU to see whether it counts, samples and can be read from "
        "BPF, how many of its counters are free, and which precise_ip levels it has. What cannot "
        "be shown is called unknown. To find the free counters it takes them all for an instant. "
        "A lack is a finding, not a failure: the exit status is 0.\n\n"
        "--self-test instead runs work for a few seconds in cgroups of its own, and compares "
        "cgtally's counts with those that the kernel keeps for each task: software events and, "
        "where there is a PMU, instructions and cycles, also multiplexed. It needs root. The exit "
        "status is 1 if a count is wrong.",
    .examples =
        (const struct example[]){
            {"See what works here", "cgtally probe"},
            {"The same for a script", "cgtally probe -j"},
            {"Check the counts on this machine's PMU", "cgtally probe --self-test"},
            {NULL, NULL},
        },
    .groups =
        (const struct option_group *const[]){&json_options, &machine_options, &mount_options, NULL},
    .options =
        (const struct option_spec[]){
            {"self-test", 0, NULL, "count known work, and compare with the kernel's own counts",
             OPTION_FLAG, .offset = offsetof(struct probe_options, self_test)},
            {0},
        },
    .own_size = sizeof(struct probe_options),
    .run = run_probe,
};
