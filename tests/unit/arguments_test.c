#include <stdio.h>
#include <string.h>
#include <wordexp.h>

#include "base/clock.h"
#include "cli/command.h"
#include "support/scratch.h"

static struct invocation invocation;
static struct error err;
static wordexp_t words;

static void forget(void)
{
    invocation_end(&invocation);
    wordfree(&words);
    words = (wordexp_t){0};
}

TestSuite(arguments, .fini = forget);

/* `line` starts with a command's name, and is split as a shell would. */
static int parse(const char *line)
{
    forget();
    cr_assert_eq(wordexp(line, &words, WRDE_NOCMD), 0, "%s", line);
    const struct command *command = command_find(words.we_wordv[0], &err);

    cr_assert_not_null(command, "%s", err.text);
    cr_assert_eq(invocation_start(&invocation, command, NULL, &err), 0);
    return arguments_parse(&invocation, (int)words.we_wordc, words.we_wordv, &err);
}

static const struct settings *accepted(const char *line)
{
    cr_assert_eq(parse(line), 0, "%s: %s", line, err.text);
    return &invocation.settings;
}

static void assert_refused(const char *line, const char *message)
{
    cr_assert_eq(parse(line), -EINVAL, "%s was accepted", line);
    cr_assert_eq(err.kind, ERROR_INPUT);
    assert_contains(err.text, message);
}

Test(arguments, lists_keep_their_order)
{
    const struct text_list *events =
        &accepted("stat -e a -eb --event c --event=d,e -ae f")->session.events;

    cr_assert_eq(events->count, 5);
    for (size_t i = 0; i < events->count; i++)
        cr_assert_str_eq(events->items[i], ((const char *[]){"a", "b", "c", "d,e", "f"})[i]);
    cr_assert(invocation.settings.session.all_cpus);
}

Test(arguments, the_command_keeps_its_own_options)
{
    cr_assert_not(accepted("stat -e cs ls -a --table")->session.all_cpus);
    cr_assert_eq(invocation.operand_count, 3);
    cr_assert_str_eq(invocation.operands[2], "--table");
    cr_assert_null(invocation.operands[3]);

    accepted("stat -- -a");
    cr_assert_str_eq(invocation.operands[0], "-a");
}

Test(arguments, words_may_stand_among_options)
{
    cr_assert(accepted("list events -j cache")->output.json);
    cr_assert_eq(invocation.operand_count, 2);
    assert_refused("probe now", "takes only options, but got 'now'");
}

Test(arguments, times_are_milliseconds_unless_they_have_a_unit)
{
    cr_assert_eq(accepted("stat -I 250")->timing.interval_ns, 250 * NS_PER_MS);
    cr_assert_eq(accepted("stat -I 1.5s")->timing.interval_ns, 1500 * NS_PER_MS);
    cr_assert_eq(accepted("stat --timeout 2m")->timing.timeout_ns, 120 * NS_PER_SECOND);
    cr_assert_eq(accepted("stat -D -1")->timing.delay_ns, DELAY_UNTIL_ENABLED);
    cr_assert_eq(accepted("stat -D 0")->timing.delay_ns, 0);
}

Test(arguments, other_values)
{
    cr_assert_eq(accepted("stat --name-buffer 4M")->session.name_buffer_size, 4 << 20);
    cr_assert_eq(accepted("stat --budget 0.5%")->session.budget_percent, 0.5);
    cr_assert_eq(accepted("stat --bpf-counters")->session.source, SOURCE_WISH_BPF);
    cr_assert_eq(accepted("stat --source READ")->session.source, SOURCE_WISH_READ);
    cr_assert_eq(accepted("stat --hook perf-event")->session.hook, HOOK_PERF_EVENT);
    cr_assert_str_eq(accepted("stat -x '\\t'")->output.separator, "\t");
    cr_assert(accepted("stat --depth 0")->session.has_depth);
    cr_assert_eq(accepted("stat -p 7,8 -p '9 7\n10'")->session.pids.count, 4);
}

Test(arguments, numbers_are_strict)
{
    static const char *const bad[] = {"-I 0",
                                      "-I -5",
                                      "-I 1x",
                                      "-I 1,5",
                                      "-I 1e3",
                                      "-I 0x10",
                                      "-I nan",
                                      "-I ' 5'",
                                      "-I .",
                                      "-I 99999999999999999999",
                                      "-D -2",
                                      "--depth -1",
                                      "--depth 1.5",
                                      "--depth 1025",
                                      "-r +2",
                                      "-p 0",
                                      "-p 1,x",
                                      "-p ,",
                                      "-p 4294967297",
                                      "--budget 0",
                                      "--budget 101",
                                      "--budget inf",
                                      "--max-rows 0",
                                      "--name-buffer 1",
                                      "--name-buffer 8G",
                                      "--log-fd x",
                                      "--timeout 0",
                                      "--source fast",
                                      "-r 18446744073709551617"};

    for (size_t i = 0; i < LENGTH_OF(bad); i++)
        assert_refused(textf("stat %s", bad[i]),
                       textf("%.*s: '", (int)strcspn(bad[i], " "), bad[i]));
    assert_refused("stat -e ''", "-e: the value is empty");
}

Test(arguments, zero_and_empty_values_mean_what_they_do_in_perf)
{
    cr_assert_eq(accepted("stat -I 5 --interval-count 2 --interval-count 0")->timing.interval_count,
                 0);
    cr_assert_str_eq(accepted("stat --interval-count 0 --log-fd 0 -o a")->output.path, "a");
    cr_assert_str_eq(accepted("stat -e cs -G ''")->session.cgroups.items[0], "/");
    accepted("stat --pre '' --post ''");
}

Test(arguments, processes_win_over_threads)
{
    const struct session_options *session = &accepted("stat --quiet -t 7 -p 5")->session;

    cr_assert(session->pids.count == 1 && session->pids.items[0] == 5 &&
              !session->pids_are_threads);
    session = &accepted("stat -t 7")->session;
    cr_assert(session->pids.count == 1 && session->pids.items[0] == 7 && session->pids_are_threads);
}

Test(arguments, conflicts_are_named_as_typed)
{
    assert_refused("stat -j -x,", "-j cannot be used with -x");
    assert_refused("stat --per-core -A", "--per-core cannot be used with -A");
    assert_refused("stat --containers --pid 1", "--pid cannot be used with --containers");
    assert_refused("stat -o a --log-fd 3", "-o cannot be used with --log-fd");
    assert_refused("stat --interval-count 2", "--interval-count needs --interval-print");
    assert_refused("stat --table", "--table needs --repeat");
    accepted("stat -A -A");
}

Test(arguments, perfs_other_flags_are_refused_by_name)
{
    assert_refused("stat -ab 7", "perf's option --bpf-prog (-b) is not supported");
    /* getopt would take it for --cpuid. */
    assert_refused("list --cpu 0", "list has no option --cpu");
}

Test(arguments, later_options_take_no_abbreviation_away)
{
    cr_assert_eq(accepted("stat -I 10 --interval-c=3")->timing.interval_count, 3);
    cr_assert(accepted("stat --per-c")->session.per_core);
    cr_assert_eq(accepted("stat --so read")->session.source,
                 accepted("stat --source read")->session.source);
    cr_assert(accepted("stat --per-cl")->session.per_cluster);
}

Test(arguments, a_flag_can_be_taken_back)
{
    cr_assert_not(accepted("stat -j --no-json-output -x,")->output.json);
    cr_assert_not(accepted("stat -i --inherit")->session.no_inherit);
    cr_assert(accepted("stat -B --no-big-num")->output.style.no_big_num);
    cr_assert_not(accepted("stat --no-big-num -B")->output.style.no_big_num);
    assert_refused("stat --no-event", "unknown option --no-event");
}

Test(arguments, perfs_shorthands_stand_for_metrics)
{
    cr_assert_str_eq(accepted("stat --td-level 2 --topdown")->session.metrics.items[0],
                     "TopdownL2");
    cr_assert(invocation.settings.output.metric_only);
    cr_assert_not(accepted("stat --no-metric-only --topdown")->output.metric_only);
    cr_assert_str_eq(accepted("stat -T")->session.metrics.items[0], "transaction");
    cr_assert_eq(accepted("stat -dd -d")->session.detail, 3);
    cr_assert_eq(accepted("stat --per-cache=l2")->session.per_cache, 2);
    assert_refused("stat --per-cache=L9", "'L9' is not a level");
    assert_refused("stat --filter 'a == 1' -e cs", "must follow the -e");
    assert_refused("stat --smi-cost --sysfs /none", "freeze_on_smi");
}

/* The lists of -e that remain, with a ! in front if -G was warned of. */
static const char *paired(const char *options)
{
    const char *log = scratch_path("log");

    cr_assert_not_null(freopen(log, "w", stderr));

    const struct text_list *events = &accepted(textf("stat %s", options))->session.events;

    fflush(stderr);

    const char *text = strstr(read_text(log), "every event in every cgroup") ? "!" : "";

    for (size_t i = 0; i < events->count; i++)
        text = textf("%s%s;", text, events->items[i]);
    return text;
}

Test(arguments, positional_cgroups_give_perfs_rows_or_a_warning)
{
    cr_assert_str_eq(paired("-e x -G a -e y -G a -e x -G b -e y -G b"), "x;y;");
    cr_assert_str_eq(paired("-e x,y,x,y -G a,a,b,b"), "x,y;");
    cr_assert_str_eq(paired("-e '{x,p/a=1,b=2/},{x,p/a=1,b=2/}' -G a,a,b,b"), "{x,p/a=1,b=2/};");
    cr_assert_str_eq(paired("-e x,y,x -G a"), "x,y,x;");
    cr_assert_str_eq(paired("-e x,y -G a,b"), "!x,y;");
    cr_assert_str_eq(paired("-e x -G a -e y"), "!x;y;");
    cr_assert_str_eq(paired("-e x,x -G a,"), "!x;");
    /* perf refuses these, so they were not written for it. */
    cr_assert_str_eq(paired("-G a,b -e x,y"), "x,y;");
    cr_assert_str_eq(paired("-e x,y -G a,b,c"), "x,y;");
}

Test(arguments, abbreviations_and_slips)
{
    cr_assert(accepted("stat --json")->output.json);
    assert_refused("stat --per-", "--per- could be any of --per-process, ");
    assert_refused("stat --contianers", "--containers");
    assert_refused("stat -Z", "unknown option -Z");
    assert_refused("stat -e", "-e needs a value");
    assert_refused("stat --self=yes", "--self takes no value");
}

Test(arguments, the_command_line_wins_over_an_option_set_by_name)
{
    accepted("stat --depth 2 -j");
    cr_assert_eq(invocation_set(&invocation, "depth", "5", &err), 0);
    cr_assert_eq(invocation_set(&invocation, "event", "cs", &err), 0);
    cr_assert_eq(invocation_set(&invocation, "event", "faults", &err), 0);
    cr_assert_eq(invocation.settings.session.depth, 2);
    cr_assert_eq(invocation.settings.session.events.count, 2);

    cr_assert_eq(invocation_set(&invocation, "evnt", "cs", &err), -EINVAL);
    assert_contains(err.text, "event");
    cr_assert_eq(invocation_set(&invocation, "field-separator", ",", &err), 0);
    cr_assert_eq(invocation_check(&invocation, &err), -EINVAL);
}

static bool some_command_has(const char *name)
{
    struct option_set set;

    for (const struct command *const *command = commands; *command; command++) {
        command_options(*command, &set);
        if (option_set_find(&set, name, strlen(name)))
            return true;
    }
    return false;
}

static void assert_are_options(const char *names)
{
    char *rest = keep(strdup(names ? names : ""));

    for (const char *name; (name = strtok_r(rest, " ", &rest));)
        cr_assert(some_command_has(name), "no command has --%s", name);
}

Test(arguments, the_tables_are_consistent)
{
    struct option_set set;

    for (const struct command *const *command = commands; *command; command++) {
        command_options(*command, &set);
        cr_assert_lt(set.count, OPTION_LIMIT);
        for (size_t i = 0; i < set.count; i++) {
            const struct option_spec *spec = set.entries[i].spec;

            cr_assert(spec->kind >= OPTION_CUSTOM || !spec->argument == (spec->kind == OPTION_FLAG),
                      "--%s", spec->name);
            assert_are_options(spec->conflicts);
            assert_are_options(spec->needs);
            for (size_t j = 0; j < i; j++) {
                cr_assert_str_neq(spec->name, set.entries[j].spec->name);
                cr_assert(!spec->letter || spec->letter != set.entries[j].spec->letter);
            }
        }
    }
}

/* An example may begin with sudo, and go on with a pipe or a redirection. */
static void assert_examples_parse(const struct command *command)
{
    cr_assert(command->examples && command->examples[0].purpose, "%s", command->name);
    for (const struct example *example = command->examples; example->purpose; example++) {
        char *line = keep(strdup(strstr(example->line, "cgtally ") + strlen("cgtally ")));

        for (const char *const *end = (const char *const[]){" | ", " >", NULL}; *end; end++) {
            if (strstr(line, *end))
                *strstr(line, *end) = '\0';
        }
        accepted(line);
    }
}

Test(arguments, every_example_is_a_valid_command_line)
{
    assert_examples_parse(&program_description);
    for (const struct command *const *command = commands; *command; command++)
        assert_examples_parse(*command);
}

Test(arguments, help_fits_80_columns_but_for_examples)
{
    for (const struct command *const *command = commands; *command; command++) {
        struct buffer help = {0};

        help_for_command(&help, *command);
        char *rest = keep(help.bytes);

        for (const char *line; (line = strsep(&rest, "\n"));)
            cr_assert(strlen(line) <= 80 || strncmp(line, "    $ ", 6) == 0, "%s", line);
    }
}
