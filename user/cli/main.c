#include <limits.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/run/run.h"

/* NULL stands for the program as a whole. */
static int print_help(const struct command *command, struct error *err)
{
    struct buffer text = {0};

    if (command)
        help_for_command(&text, command);
    else
        help_for_program(&text);
    const int result = console_print(&text, err);

    buffer_free(&text);
    return result;
}

static int print_version(struct error *err)
{
    struct buffer text = {0};

    buffer_add_text(&text, "cgtally " CGTALLY_VERSION "\n");
    const int result = console_print(&text, err);

    buffer_free(&text);
    return result;
}

static int run_command(const struct command *command, int argc, char **argv,
                       const struct inheritance *inheritance, struct error *err)
{
    struct invocation invocation;
    int result = invocation_start(&invocation, command, inheritance, err);

    if (result == 0)
        result = arguments_parse(&invocation, argc, argv, err);
    if (result == 0)
        result =
            invocation.settings.help ? print_help(command, err) : command->run(&invocation, err);
    invocation_end(&invocation);
    return result;
}

static bool is_spelling(const char *word, const char *name, const char *letter)
{
    return strcmp(word + (strncmp(word, "--", 2) == 0 ? 2 : 0), name) == 0 ||
           strcmp(word, letter) == 0;
}

static bool is_on_path(const char *program)
{
    const char *folders = getenv("PATH");
    char path[PATH_MAX];

    for (size_t length; folders && *folders; folders += length + (folders[length] == ':')) {
        length = strcspn(folders, ":");
        snprintf(path, sizeof(path), "%.*s/%s", (int)length, folders, program);
        if (access(path, X_OK) == 0)
            return true;
    }
    return false;
}

/*
 * perf's spelling of two of our commands is `stat [OPTIONS] record`, unless stat could run a
 * program of that name. `argv` starts with "stat". Returns the word's index, or 0.
 */
static int find_stat_subcommand(int argc, char **argv, struct error *err)
{
    struct invocation scratch;
    int at = invocation_start(&scratch, &stat_command, NULL, err);

    if (at == 0)
        at = arguments_find_command(&scratch, argc, argv, err);
    invocation_end(&scratch);
    if (at <= 0)
        return at;
    if (strcmp(argv[at], "record") != 0 && strcmp(argv[at], "report") != 0)
        return 0;
    return is_on_path(argv[at]) ? 0 : at;
}

static int run_stat_or_subcommand(int argc, char **argv, const struct inheritance *inheritance,
                                  struct error *err)
{
    const int at = find_stat_subcommand(argc, argv, err);

    if (at <= 0)
        return at < 0 ? at : run_command(&stat_command, argc, argv, inheritance, err);

    char *name = argv[at];

    /* The options before it become its own. */
    memmove(argv + 2, argv + 1, (size_t)(at - 1) * sizeof(*argv));
    argv[1] = name;
    return run_command(command_find(name, err), argc - 1, argv + 1, inheritance, err);
}

static int dispatch(int argc, char **argv, const struct inheritance *inheritance, struct error *err)
{
    const bool wants_help = argc < 2 || is_spelling(argv[1], "help", "-h");

    if (wants_help && argc < 3)
        return print_help(NULL, err);
    if (is_spelling(argv[1], "version", "-V"))
        return print_version(err);
    if (!wants_help && argv[1][0] == '-') {
        error_set(err, ERROR_INPUT, 0, "a command must come before the option %s", argv[1]);
        error_hint(err, "as in 'cgtally stat %s'; 'cgtally --help' lists the commands", argv[1]);
        return -EINVAL;
    }
    const struct command *command = command_find(argv[wants_help ? 2 : 1], err);

    if (!command)
        return -EINVAL;
    if (wants_help)
        return print_help(command, err);
    if (command == &stat_command)
        return run_stat_or_subcommand(argc - 1, argv + 1, inheritance, err);
    return run_command(command, argc - 1, argv + 1, inheritance, err);
}

int main(int argc, char **argv)
{
    struct inheritance inheritance;
    struct error err = {0};

    inheritance_take(&inheritance);
    /* For the width of characters alone: numbers stay in the C locale. */
    setlocale(LC_CTYPE, "");

    const int result = dispatch(argc, argv, &inheritance, &err);

    if (result >= 0)
        return result;
    if (result == -EPIPE)
        return EXIT_SIGNAL_BASE + SIGPIPE;
    fprintf(stderr, "cgtally: %s\n", err.text);
    return err.kind == ERROR_INPUT ? EXIT_BAD_INPUT : EXIT_SYSTEM_FAILURE;
}
