#include "support/accounts.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

void accounts_set_up(void)
{
    require_root();
    test_cgroup_make("");
    cr_assert_eq(mkdir(scratch_path("bpf"), 0755), 0);
    require(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
                mount("bpf", scratch_path("bpf"), "bpf", 0, NULL) == 0,
            "cannot mount a bpffs in a mount namespace");
}

struct json_rows ledger_lines(void)
{
    char *text = keep(strdup(read_text(LEDGER)));
    char *last_feed = strrchr(text, '\n');

    /* A write may be under way. */
    *(last_feed ? last_feed + 1 : text) = '\0';
    return json_rows_parse(text);
}

struct json_rows ledger_lines_for(const char *name, const char *type)
{
    return json_rows_where(ledger_lines(), "cgroup", test_cgroup_path(name), "type", type);
}

double ledger_sum(struct json_rows lines, const char *key, const char *event)
{
    double sum = 0;

    for (size_t i = 0; i < lines.count; i++) {
        struct json_object *counts = json_object_object_get(lines.items[i], key);

        if (counts && json_has(counts, event))
            sum += json_number(counts, event);
    }
    return sum;
}

double ledger_calls_of(const char *name)
{
    return ledger_sum(json_rows_where(ledger_lines(), "cgroup", test_cgroup_path(name)), "totals",
                      WORKLOAD_CALLS);
}

static double run_recipe(const char *recipe)
{
    require_program("jq");
    if (strstr(read_text(LEDGER), ":\"shared\""))
        note_shared_slice();
    return strtod(assert_status(run_program("jq", "-s", recipe, LEDGER), 0)->out, NULL);
}

double ledger_sum_of_totals(const char *event)
{
    return run_recipe(textf("map(select(.within | not) | .totals[\"%s\"]) | add", event));
}

double ledger_sum_of_last_lines(const char *event)
{
    return run_recipe(
        textf("group_by([.host, .run, .cgroup_id]) | map(last | select(.within | not) "
              "| (.totals // .so_far)[\"%s\"]) | add",
              event));
}

void ledger_check_numbers(void)
{
    const struct json_rows lines = json_rows_parse(read_text(LEDGER));
    double expected = 1;

    for (size_t i = 0; i < lines.count; i++, expected++) {
        if (i > 0 &&
            strcmp(json_text(lines.items[i], "run"), json_text(lines.items[i - 1], "run")) != 0)
            expected = 1;
        cr_assert_eq(json_number(lines.items[i], "seq"), expected, "line %zu is not number %g: %s",
                     i + 1, expected, json_object_to_json_string(lines.items[i]));
    }
}

void run_jobs(uint32_t count, uint32_t calls)
{
    run_workload("join", test_cgroup_make("home"), "jobs", test_cgroup_make("jobs"),
                 textf("%u", count), textf("%u", calls));
}

static size_t count_end_lines(void)
{
    return strtoul(run_program("grep", "-c", "\"type\":\"end\"", LEDGER)->out, NULL, 10);
}

void await_end_lines(size_t count)
{
    for (const uint64_t deadline = deadline_in(60); count_end_lines() < count; sleep_ms(100))
        cr_assert(pause_before(deadline), "%zu of %zu end lines", count_end_lines(), count);
}

void serve_kill(struct served served)
{
    assert_status(process_stop(served.process, SIGKILL), 128 + SIGKILL);
}
