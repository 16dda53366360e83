/* The table for people. */
#include <locale.h>
#include <string.h>
#include <wchar.h>

#include "cgroup/identity.h"
#include "support/json_rows.h"
#include "support/scratch.h"
#include "support/view_rig.h"

static size_t widest_line(const char *text)
{
    wchar_t *wide = keep(calloc(strlen(text) + 1, sizeof(*wide)));
    size_t widest = 0;

    cr_assert(setlocale(LC_CTYPE, "C.UTF-8"));
    cr_assert_neq(mbstowcs(wide, text, strlen(text)), (size_t)-1, "not UTF-8: %s", text);
    for (wchar_t *rest, *line = wcstok(wide, L"\n", &rest); line;
         line = wcstok(NULL, L"\n", &rest)) {
        if ((size_t)wcswidth(line, SIZE_MAX) > widest)
            widest = (size_t)wcswidth(line, SIZE_MAX);
    }
    setlocale(LC_CTYPE, "C");
    return widest;
}

/* Each event counts `count`. */
static void work(struct rig *rig, const char *owner, uint64_t count)
{
    const struct plan *plan = rig->session.plan;

    for (uint32_t i = 0; i < plan->counter_count; i++) {
        if (rig->snapshot.counters[i].split != SPLIT_EVERYWHERE)
            rig_read(rig, owner, 0, i, (struct reading){count, count, count, READING_OK});
    }
}

Test(table, is_a_tree_with_the_busiest_first)
{
    struct rig *rig = rig_open(.session.events = TEXTS("r1,r2"), .session.cpu_list = "0",
                               .session.all_cgroups = true);

    rig_identify(rig, "/system.slice/docker-1.scope",
                 IDENTITY_CONTAINER, [FIELD_NAME] = "web", [FIELD_IMAGE] = "nginx");
    work(rig, "/system.slice/docker-1.scope", 1234567);
    work(rig, "/system.slice/cron.service", 950);
    rig_scaled(rig, "/batch", 0, "r1", 10000, 100, 25);
    rig_scaled(rig, "/batch", 0, "r2", 0, 100, 0);
    work(rig, "idle", 9000000);
    rig_commit(rig);
    cr_assert_str_eq(rig_print(rig, .columns = 80),
                     "Counted for 1.000 s: 1 CPU, by cgroup\n"
                     "\n"
                     "cgroup                 r1      r2\n"
                     "/ (with idle)      ~10.3M  ~10.2M\n"
                     "├─system.slice      1.24M   1.24M\n"
                     "│ ├─web (nginx)     1.23M   1.23M\n"
                     "│ └─cron.service      950     950\n"
                     "├─batch           ~~40.0k     n/c\n"
                     "└─(idle)            9.00M   9.00M\n"
                     "\n"
                     "~ estimated: counted for only part of the time, 25% at the least\n"
                     "~~ rough: the estimate rests on very little; count for longer, or "
                     "fewer events\n"
                     "n/c not counted: r2 was never scheduled on a counter\n");
}

Test(table, short_names_keep_all_their_guides)
{
    struct rig *rig = rig_open(.session.events = TEXTS("r1"), .session.all_cgroups = true);

    work(rig, "/a/b/c/d", 2);
    work(rig, "/e", 1);
    rig_commit(rig);
    assert_contains(rig_print(rig, .columns = 0), "├─a             2\n"
                                                  "│ └─b           2\n"
                                                  "│   └─c         2\n"
                                                  "│     └─d       2\n");
}

Test(table, the_lines_below_the_root_add_up_to_it)
{
    struct rig *rig = rig_open(.session.events = TEXTS("r1"), .session.cpu_list = "0",
                               .session.all_cgroups = true, .remainder = true);

    work(rig, "/", 20);
    work(rig, "/a", 3);
    work(rig, "/b", 100);
    work(rig, "idle", 4000);
    rig_commit(rig);
    assert_contains(rig_print(rig, .columns = 80), "/ (with idle)   4123\n"
                                                   "├─b              100\n"
                                                   "├─(tasks in /)    20\n"
                                                   "├─a                3\n"
                                                   "└─(idle)        4000\n");
}

Test(table, work_outside_the_groups_has_a_line_until_it_is_named)
{
    struct rig *rig =
        rig_open(.session.events = TEXTS("r1"), .session.by = "image", .remainder = true);

    work(rig, "/", 20);
    work(rig, "/a/b", 3);
    work(rig, "/late", 100);
    work(rig, "idle", 4000);
    rig_commit(rig);
    cr_assert_eq(rig_value(rig, "(other)", "r1").count, 123);
    rig_identify(rig, "/late", IDENTITY_CONTAINER, [FIELD_IMAGE] = "nginx");
    rig_commit(rig);
    assert_contains(rig_print(rig, .columns = 80),
                    "nginx    100\n"
                    "(other)   23\n"
                    "\n"
                    "(other) is all other work, such as that of cgroups with no known image\n");
}

Test(table, fits_every_width_and_keeps_what_was_asked_for)
{
    struct rig *rig =
        rig_open(.session.events = TEXTS(
                     "cycles,instructions,cache-misses,L1-dcache-load-misses,cs,faults,cpu-clock"));

    work(rig,
         "/日本語のとても長い名前の制御グループ/"
         "e\u0301e\u0301e\u0301-and-a-long-tail-of-plain-letters",
         12345678);
    work(rig, "/a/b/c/d/e/f/g/h/i/j/k/l/m/n/o/p", 5);
    rig_commit(rig);
    for (uint32_t columns = 24; columns <= 130; columns++) {
        const char *text = rig_print(rig, .columns = columns);

        cr_assert_leq(widest_line(text), columns, "%s", text);
        assert_contains(text, "instructions");
        assert_contains(text, "(msec)");
    }
    assert_contains(rig_print(rig, .columns = 60), "日本語のと");
    assert_contains(rig_print(rig, .columns = 0), "-and-a-long-tail-of-plain-letters");
}

Test(table, says_which_default_columns_found_no_room)
{
    struct rig *rig = rig_open(.machine = "skylake");

    work(rig, "/a-cgroup-with-a-name-of-some-length", 1000);
    rig_commit(rig);
    assert_contains(rig_print(rig, .columns = 60), "no room for ");
    cr_assert_null(strstr(rig_print(rig, .columns = 200), "no room"));
}

Test(table, one_line_says_why_there_is_no_ipc)
{
    struct rig *rig = rig_open(.machine = "virtual");

    rig_commit(rig);
    assert_contains(rig_print(rig, .columns = 0), "no IPC");

    rig = rig_open(.machine = "skylake");
    rig->snapshot.counters[rig_counter(rig, "cycles")].status = COUNTER_UNSUPPORTED;
    work(rig, "/a", 5);
    rig_commit(rig);
    assert_contains(rig_print(rig, .columns = 0), "cycles is not supported");
    cr_assert_null(strstr(rig_print(rig, .columns = 0), " ipc"));
}

Test(table, a_command_gets_a_list)
{
    struct rig *rig =
        rig_open(.session.events = TEXTS("r1,r2,r3"), .session.formulas = TEXTS("ratio=r1 / r2"),
                 .session.runs_command = true);

    rig->snapshot.counters[rig_counter(rig, "r3")].status = COUNTER_UNSUPPORTED;
    rig_count(rig, "host", CPU_ANY, "r1", 1234567);
    rig_scaled(rig, "host", CPU_ANY, "r2", 500, 10, 5);
    rig_commit(rig);
    cr_assert_str_eq(rig_print(rig, .subject = "make"),
                     "\nCounted for 1.000 s: make\n"
                     "\n"
                     "        1,234,567  r1\n"
                     "            1,000  r2     estimated from 50.00% of the time\n"
                     "  <not supported>  r3\n"
                     "\n"
                     "         1,234.57  ratio  estimated from 50.00% of the time\n");
}

Test(table, a_threshold_is_a_mark_a_colour_and_a_key)
{
    const char *file = scratch_write("m.json", "[{\"MetricName\": \"m\", \"MetricExpr\": \"cs\", "
                                               "\"MetricThreshold\": \"m > 5\"}]");
    struct rig *rig = rig_open(.session.metric_files = TEXTS(file), .session.metrics = TEXTS("m"));

    work(rig, "/hot", 9);
    work(rig, "/cool", 2);
    rig_commit(rig);
    assert_contains(rig_print(rig, .colour = true), "\033[1;31m*9.00\033[0m");
    assert_contains(rig_print(rig, .colour = false), " *9.00\n");
    cr_assert_null(strchr(rig_print(rig, .colour = false), '\033'));

    const struct json_rows rows = json_rows_parse(rig_print(rig, .format = FORMAT_JSON));

    cr_assert_str_eq(json_text(json_row(rows, "metric-threshold", "good"), "cgroup"), "/cool");
}

Test(table, uncore_counts_have_a_part_of_their_own)
{
    struct rig *rig =
        rig_open("sapphire-rapids", .session.events = TEXTS("cycles,uncore_imc/cas_count_read/"));

    work(rig, "host", 1 << 20);
    rig_commit(rig);

    const char *text = rig_print(rig, .columns = 80);

    assert_contains(text, "For the whole host");
    cr_assert_gt(strstr(text, "cas_count_read"), strstr(text, "For the whole host"));
}
