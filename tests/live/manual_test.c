/* The man pages in man, and the completions in real shells. */
#include <string.h>

#include "cli/command.h"
#include "support/cgroups.h"
#include "support/process.h"
#include "support/scratch.h"

static const char *rendered_page(const char *name)
{
    const struct process *man = process_run(&(struct launch){
        .argv = ARGV("man", "--warnings=w", "-l", build_path(textf("man/%s.1", name))),
        .environment = ARGV("MANWIDTH=100", "LC_ALL=C.UTF-8")});

    cr_assert(man->status == 0 && !*man->err, "%s: %s", name, man->err);
    return man->out;
}

Test(manual, every_option_is_in_the_help_and_the_man_page)
{
    require_program("man");
    const char *overview = rendered_page("cgtally");
    struct option_set set;

    for (const struct command *const *command = commands; *command; command++) {
        const char *name = (*command)->name;
        const char *page = rendered_page(textf("cgtally-%s", name));
        const char *help = assert_status(run_cgtally(name, "--help"), 0)->out;

        assert_contains(overview, textf("cgtally-%s(1)", name));
        assert_contains(page, (*command)->examples[0].line);
        assert_contains(run_cgtally("help", name)->out, help);
        command_options(*command, &set);
        for (size_t i = 0; i < set.count; i++) {
            assert_contains(page, textf("--%s", set.entries[i].spec->name));
            assert_contains(help, textf("--%s", set.entries[i].spec->name));
        }
    }
}

Test(manual, the_program_introduces_itself)
{
    assert_contains(assert_status(run_program(CGTALLY), 0)->out, "sudo cgtally stat");
    cr_assert_str_eq(run_cgtally("--version")->out, "cgtally " CGTALLY_VERSION "\n");
    assert_contains(assert_status(run_cgtally("stta"), 2)->err, "stat");
    assert_contains(assert_status(run_cgtally("-e", "cs"), 2)->err, "cgtally stat -e");
}

static const struct {
    const char *typed, *completed;
} completions[] = {
    {"expl", "explain"},
    {"stat --interval-co", "stat --interval-count"},
    {"stat --hook sch", "stat --hook sched-switch"},
    {"stat --source=re", "stat --source=read"},
    {"stat -e context-sw", "stat -e context-switches"},
    {"stat -e cs,minor-f", "stat -e cs,minor-faults"},
    {"stat -ae cs:u,minor-f", "stat -ae cs:u,minor-faults"},
    {"stat --event=minor-f", "stat --event=minor-faults"},
    {"explain -M cpus_us", "explain -M cpus_used"},
    {"stat --metrics-file my-m", "stat --metrics-file my-metrics.json"},
    {"stat -a -- sha256su", "stat -a -- sha256sum"},
    {"stat cat my-m", "stat cat my-metrics.json"},
    {"tables imp", "tables import"},
};

/*
 * Types each line and a tab into an interactive shell. There a function stands in for cgtally: it
 * passes on the completion's own questions, and prints any other command line.
 */
static void assert_completes(const char *shell, const char *setup)
{
    const char *cgroup = test_cgroup_path("pick-me");
    const char *keys = textf(
        "%s\ncgtally() { if [ \"$3\" = --names ]; then %s \"$@\"; else echo \"<$*>\"; fi; }\n",
        setup, CGTALLY);

    require_root();
    require_program("script");
    scratch_write("my-metrics.json", "[]");
    test_cgroup_make("pick-me");
    for (size_t i = 0; i < LENGTH_OF(completions); i++)
        keys = textf("%scgtally %s\t\n", keys, completions[i].typed);
    keys = textf("%scgtally stat -G %.*s\t\nexit\n", keys, (int)strlen(cgroup) - 2, cgroup);

    const struct process *session = process_run(&(struct launch){
        .argv = ARGV("script", "-qc", shell, "/dev/null"),
        .environment = ARGV("TERM=dumb", textf("HOME=%s", scratch_folder())),
        .directory = scratch_folder(),
        .input = keys,
    });

    for (size_t i = 0; i < LENGTH_OF(completions); i++)
        cr_expect_not_null(strstr(session->out, textf("<%s>", completions[i].completed)),
                           "'%s' did not become '%s'", completions[i].typed,
                           completions[i].completed);
    if (test_cgroup_is_v2())
        assert_contains(session->out, textf("<stat -G %s", cgroup));
}

Test(manual, bash_completes)
{
    assert_completes("bash --norc -i", textf(". %s", build_path("completion/cgtally")));
}

Test(manual, zsh_completes)
{
    require_program("zsh");
    assert_completes("zsh -f -i", textf("fpath=(%s $fpath); autoload compinit; compinit -u -D",
                                        build_path("completion")));
}
