#include "cli/command.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/suggest.h"
#include "cli/command.h"

/* What getopt_long() returns, beside letters. */
enum {
    CODE_OPERAND = 1,
    CODE_FIRST_LONG = 256, /* plus the index in the option set */
};

struct parser {
    struct invocation *invocation;
    struct option_set set;
    struct option long_options[OPTION_LIMIT + 1];
    char letters[2 * OPTION_LIMIT + 3];
    bool met_dashes; /* the options ended at "--" */
};

static void prepare(struct parser *parser)
{
    const struct command *command = parser->invocation->command;
    char *letter = parser->letters;

    command_options(command, &parser->set);
    *letter++ = command->operands == OPERANDS_COMMAND ? '+' : '-';
    *letter++ = ':';
    for (size_t i = 0; i < parser->set.count; i++) {
        const struct option_spec *spec = parser->set.entries[i].spec;

        parser->long_options[i] = (struct option){
            .name = spec->name,
            .has_arg = spec->argument         ? required_argument
                       : spec->may_take_value ? optional_argument
                                              : no_argument,
            .val = CODE_FIRST_LONG + (int)i,
        };
        if (spec->letter)
            *letter++ = spec->letter;
        if (spec->letter && spec->argument)
            *letter++ = ':';
    }
}

static const struct option_entry *entry_of(const struct option_set *set, int code)
{
    if (code >= CODE_FIRST_LONG)
        return &set->entries[code - CODE_FIRST_LONG];
    for (size_t i = 0; code != 0 && i < set->count; i++) {
        if (set->entries[i].spec->letter == code)
            return &set->entries[i];
    }
    return NULL;
}

static int point_to_help(const struct parser *parser, struct error *err)
{
    error_hint(err, "'cgtally %s --help' lists the options", parser->invocation->command->name);
    return -EINVAL;
}

static int refuse_perf_flag(const struct perf_flag *flag, bool by_letter, struct error *err)
{
    char letter[8] = "";

    if (by_letter)
        snprintf(letter, sizeof(letter), " (-%c)", flag->letter);
    error_set(err, ERROR_INPUT, 0, "perf's option --%s%s is not supported", flag->name, letter);
    error_hint(err, "%s", flag->reason);
    return -EINVAL;
}

/* getopt would take --cpu for --cpuid in a command that lacks it. */
static int refuse_foreign_name(const struct parser *parser, const char *name, struct error *err)
{
    const size_t length = strcspn(name, "=");
    const struct perf_flag *flag = perf_flag_by_name(name, length);
    struct option_set other;

    if (option_set_find(&parser->set, name, length))
        return 0;
    if (flag)
        return refuse_perf_flag(flag, false, err);
    for (const struct command *const *command = commands; *command; command++) {
        command_options(*command, &other);
        const struct option_entry *entry = option_set_find(&other, name, length);

        if (entry && !entry->own) {
            error_set(err, ERROR_INPUT, 0, "%s has no option --%s; %s has",
                      parser->invocation->command->name, entry->spec->name, (*command)->name);
            return point_to_help(parser, err);
        }
    }
    return 0;
}

static int refuse_unknown_name(const struct parser *parser, const char *word, struct error *err)
{
    char typed[64];
    struct suggestion suggestion = {.typed = typed};
    struct buffer completions = {0};

    snprintf(typed, sizeof(typed), "%.*s", (int)strcspn(word, "="), word);
    for (size_t i = 0; i < parser->set.count; i++) {
        char known[sizeof(typed)];

        snprintf(known, sizeof(known), "--%s", parser->set.entries[i].spec->name);
        suggestion_offer(&suggestion, known);
        if (strlen(typed) > 2 && strncmp(known, typed, strlen(typed)) == 0)
            buffer_printf(&completions, "%s%s", completions.length ? ", " : "", known);
    }
    if (completions.length > 0) {
        error_set(err, ERROR_INPUT, 0, "%s could be any of %s", typed, buffer_text(&completions));
    } else {
        error_set(err, ERROR_INPUT, 0, "unknown option %s", typed);
        suggestion_hint(&suggestion, err);
    }
    buffer_free(&completions);
    return point_to_help(parser, err);
}

/* `word` is the argument that getopt refused, and `code` its optopt. */
static int refuse(const struct parser *parser, const char *word, int code, struct error *err)
{
    const struct option_entry *entry = entry_of(&parser->set, code);
    const struct perf_flag *flag = perf_flag_by_letter((char)code);

    if (entry && !entry->spec->argument)
        return error_input(err, "--%s takes no value", entry->spec->name);
    if (entry)
        return error_input(err, "%s needs a value: %s", word, entry->spec->argument);
    if (code == 0)
        return refuse_unknown_name(parser, word, err);
    if (flag)
        return refuse_perf_flag(flag, true, err);
    error_set(err, ERROR_INPUT, 0, "unknown option -%c", (char)code);
    return point_to_help(parser, err);
}

/* As in perf, --no-X takes back the flag --X, and --X takes back --no-X. NULL for other words. */
static const struct option_entry *negated_by(const struct option_set *set, const char *word)
{
    char name[64];

    if (strncmp(word, "--no-", 5) == 0)
        snprintf(name, sizeof(name), "%s", word + 5);
    else
        snprintf(name, sizeof(name), "no-%s", strncmp(word, "--", 2) == 0 ? word + 2 : "");

    const struct option_entry *entry = option_set_find(set, name, strlen(name));

    return entry && !entry->spec->argument && entry->spec->kind != OPTION_CUSTOM ? entry : NULL;
}

static int add_operand(const struct parser *parser, char *word, struct error *err)
{
    struct invocation *invocation = parser->invocation;

    if (invocation->command->operands == OPERANDS_NONE) {
        error_set(err, ERROR_INPUT, 0, "%s takes only options, but got '%s'",
                  invocation->command->name, word);
        return point_to_help(parser, err);
    }
    invocation->operands[invocation->operand_count++] = word;
    return 0;
}

/* Scripts may abbreviate the options of release 0.1.0, so no later one takes such a word away. */
static bool is_first_release_option(const char *name)
{
    static const char names[] =
        " all-cgroups all-cpus append bpf-counters budget by cgroup cgroup-root config containers "
        "control cpu cpuid delay depth event field-separator for-each-cgroup from help hook "
        "host-root hybrid-merge idle input interval-count interval-print intervals json-output "
        "ledger ledger-interval linger listen log-fd max-rows max-series metric metric-no-group "
        "metric-only metrics metrics-file name-buffer no-aggr no-merge output overwrite per-core "
        "per-die per-node per-socket pid print repeat self source summary sysfs tables timeout to "
        "verbose window ";
    char word[64];

    snprintf(word, sizeof(word), " %s ", name);
    return strstr(names, word) != NULL;
}

/* `word`, or its full form if it abbreviates one such option. NULL when out of memory. */
static char *spell_out(const struct parser *parser, char *word)
{
    const size_t length = strcspn(word + 2, "=");
    const char *meant = NULL;
    uint32_t matches = 0;

    for (size_t i = 0; i < parser->set.count; i++) {
        const char *name = parser->set.entries[i].spec->name;

        if (strncmp(name, word + 2, length) == 0 && is_first_release_option(name)) {
            meant = name;
            matches++;
        }
    }
    if (matches != 1 || length == 0 || option_set_find(&parser->set, word + 2, length))
        return word;
    return arena_printf(&parser->invocation->arena, "--%s%s", meant, word + 2 + length);
}

/* Returns 1 at the end of the options. */
static int parse_next(struct parser *parser, int argc, char **argv, struct error *err)
{
    char **at = &argv[optind > 0 ? optind : 1];
    char *word = *at;

    if (!word)
        return 1;
    if (strncmp(word, "--", 2) == 0 && word[2]) {
        if (refuse_foreign_name(parser, word + 2, err) < 0)
            return -EINVAL;
        if (!(word = spell_out(parser, word)))
            return error_no_memory(err);
        *at = word;
    }

    const int code = getopt_long(argc, argv, parser->letters, parser->long_options, NULL);
    const struct option_entry *entry = entry_of(&parser->set, code);

    if (code == -1) {
        parser->met_dashes = strcmp(word, "--") == 0;
        return 1;
    }
    if (code == CODE_OPERAND)
        return add_operand(parser, optarg, err);
    if (!entry && negated_by(&parser->set, word))
        return invocation_negate(parser->invocation, negated_by(&parser->set, word), err);
    if (!entry)
        return refuse(parser, word, optopt, err);
    return invocation_take(parser->invocation, entry, code < CODE_FIRST_LONG,
                           entry->spec->argument || entry->spec->may_take_value ? optarg : NULL,
                           err);
}

/* Returns the index of the first word after the options, or 0 after --help. */
static int parse_options(struct parser *parser, int argc, char **argv, struct error *err)
{
    struct invocation *invocation = parser->invocation;
    char **words = arena_alloc(&invocation->arena, (size_t)argc + 1, sizeof(char *));
    int result = 0;

    invocation->operands = arena_alloc(&invocation->arena, (size_t)argc, sizeof(char *));
    if (!words || !invocation->operands)
        return error_no_memory(err);
    memcpy(words, argv, (size_t)argc * sizeof(char *)); /* spell_out() replaces some */
    prepare(parser);

    optind = 0; /* glibc's way to start afresh */
    while (result == 0 && !invocation->settings.help)
        result = parse_next(parser, argc, words, err);
    return result > 0 && optind > 0 ? optind : result;
}

int arguments_find_command(struct invocation *scratch, int argc, char **argv, struct error *err)
{
    struct parser parser = {.invocation = scratch};
    const int first = parse_options(&parser, argc, argv, err);

    return first == argc || parser.met_dashes ? 0 : first;
}

int arguments_parse(struct invocation *invocation, int argc, char **argv, struct error *err)
{
    struct parser parser = {.invocation = invocation};
    const int first = parse_options(&parser, argc, argv, err);

    if (first <= 0)
        return first;
    for (int i = first; i < argc; i++) {
        if (add_operand(&parser, argv[i], err) < 0)
            return -EINVAL;
    }

    const int result = invocation_check(invocation, err);

    return result < 0 ? result : perf_line_settle(invocation, err);
}
