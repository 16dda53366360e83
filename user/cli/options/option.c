#include "cli/options/options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/session.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/number.h"

#define DIGITS "0123456789"

/* Far beyond any use, and far enough below 2^64 ns that deadlines can be added up. */
#define DURATION_LIMIT_DAYS 3650
#define NS_PER_DAY          (86400 * NS_PER_SECOND)

struct suffix {
    const char *text;
    uint64_t factor;
};

static const struct suffix time_suffixes[] = {
    {"ms", NS_PER_MS},           {"s", NS_PER_SECOND}, {"m", 60 * NS_PER_SECOND},
    {"h", 3600 * NS_PER_SECOND}, {"d", NS_PER_DAY},    {0},
};

static const struct suffix size_suffixes[] = {
    {"", 1}, {"K", 1 << 10}, {"M", 1 << 20}, {"G", 1 << 30}, {0},
};

/* 0 if `text` is none of them. */
static uint64_t factor_of(const struct suffix *suffixes, const char *text)
{
    while (suffixes->text && strcasecmp(suffixes->text, text) != 0)
        suffixes++;
    return suffixes->factor;
}

/* Reads digits with an optional fraction, and none of the rest that strtod() would take. */
static bool read_decimal(const char *text, double *value, const char **rest)
{
    const char *end = text + strspn(text, DIGITS);
    const char *parsed_end;

    if (*end == '.')
        end += 1 + strspn(end + 1, DIGITS);
    *value = number_parse_double(text, &parsed_end);
    *rest = end;
    return end > text && parsed_end == end;
}

int option_parse_number(uint64_t *out, const char *text, uint64_t min, uint64_t max,
                        struct error *err)
{
    errno = 0;
    const uint64_t value = strtoull(text, NULL, 10);

    if (!*text || text[strspn(text, DIGITS)] || errno == ERANGE || value < min || value > max)
        return error_input(err, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
                           min, max);
    *out = value;
    return 0;
}

int option_parse_duration(uint64_t *out_ns, const char *text, uint64_t unit_ns, struct error *err)
{
    const char *suffix;
    uint64_t factor = 0;
    double value;

    if (read_decimal(text, &value, &suffix))
        factor = *suffix ? factor_of(time_suffixes, suffix) : unit_ns;
    if (factor == 0)
        return error_input(err, "'%s' is not a length of time, such as 500ms, 2s or 1.5m", text);
    value *= (double)factor;
    if (value > (double)(DURATION_LIMIT_DAYS * NS_PER_DAY))
        return error_input(err, "'%s' is longer than the limit of %d days", text,
                           DURATION_LIMIT_DAYS);
    *out_ns = (uint64_t)(value + 0.5);
    return 0;
}

static uint64_t highest_of(const struct option_spec *option)
{
    return option->max ? option->max : UINT32_MAX;
}

static int store_number(const struct option_spec *option, uint32_t *field, const char *text,
                        struct error *err)
{
    uint64_t value;
    const int result = option_parse_number(&value, text, option->min, highest_of(option), err);

    if (result == 0)
        *field = (uint32_t)value;
    return result;
}

static int parse_size(uint64_t *out, const char *text, uint64_t min, uint64_t max,
                      struct error *err)
{
    const char *suffix;
    double value;

    if (!read_decimal(text, &value, &suffix) || factor_of(size_suffixes, suffix) == 0)
        return error_input(err, "'%s' is not a size, such as 4096, 256K or 8M", text);
    value *= (double)factor_of(size_suffixes, suffix);
    if (value < (double)min || value > (double)max)
        return error_input(err, "'%s' is not from %" PRIu64 " to %" PRIu64 " bytes", text, min,
                           max);
    *out = (uint64_t)value;
    return 0;
}

int option_parse_size(void *field, const char *text, struct error *err)
{
    return parse_size(field, text, 0, UINT64_C(1) << 50, err);
}

static int store_size(const struct option_spec *option, uint32_t *field, const char *text,
                      struct error *err)
{
    uint64_t bytes;
    const int result = parse_size(&bytes, text, option->min, highest_of(option), err);

    if (result == 0)
        *field = (uint32_t)bytes;
    return result;
}

static int store_percent(double *field, const char *text, struct error *err)
{
    const char *suffix;
    double value;

    if (!read_decimal(text, &value, &suffix) || (*suffix && strcmp(suffix, "%") != 0) ||
        value <= 0 || value > 100)
        return error_input(err, "'%s' is not a percentage above 0 and up to 100", text);
    *field = value;
    return 0;
}

static int store_duration(const struct option_spec *option, uint64_t *field, const char *text,
                          struct error *err)
{
    const int result = option_parse_duration(field, text, option->unit_ns, err);

    if (result == 0 && *field < option->min)
        return error_input(err, "'%s' is shorter than the least, %g ms", text,
                           (double)option->min / (double)NS_PER_MS);
    if (result == 0 && option->max && *field > option->max)
        return error_input(err, "'%s' is longer than the most, %g s", text,
                           (double)option->max / (double)NS_PER_SECOND);
    return result;
}

static int store_choice(const struct option_spec *option, uint32_t *field, const char *text,
                        struct error *err)
{
    struct buffer known = {0};

    for (uint32_t i = 0; option->choices[i]; i++) {
        if (strcasecmp(option->choices[i], text) == 0) {
            *field = i;
            return 0;
        }
    }
    for (const char *const *choice = option->choices; *choice; choice++)
        buffer_printf(&known, "%s%s", choice == option->choices ? "" : ", ", *choice);
    const int result = error_input(err, "'%s' is not one of %s", text, buffer_text(&known));

    buffer_free(&known);
    return result;
}

/* A list is full whenever its length is a power of two, so it needs no capacity of its own. */
static void *make_room(struct arena *arena, void *items, size_t count, size_t item_size)
{
    if (count & (count - 1))
        return items;
    void *larger = arena_alloc(arena, count ? 2 * count : 1, item_size);

    if (larger && count > 0)
        memcpy(larger, items, count * item_size);
    return larger;
}

static int store_list_item(struct text_list *list, const char *text, struct arena *arena,
                           struct error *err)
{
    const char **items = make_room(arena, list->items, list->count, sizeof(*items));

    if (!items)
        return error_no_memory(err);
    items[list->count++] = text;
    list->items = items;
    return 0;
}

/* A process that is named twice is counted once. */
static int add_pid(struct pid_list *list, pid_t pid, struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i] == pid)
            return 0;
    }
    if (list->count == PID_LIST_LIMIT)
        return error_input(err, "more than %d processes; count their cgroup instead",
                           PID_LIST_LIMIT);
    pid_t *items = make_room(arena, list->items, list->count, sizeof(*items));

    if (!items)
        return error_no_memory(err);
    items[list->count++] = pid;
    list->items = items;
    return 0;
}

/* White space separates too, so that the output of pgrep and pidof can be passed as it is. */
static int store_pids(struct pid_list *list, const char *text, struct arena *arena,
                      struct error *err)
{
    static const char separators[] = ", \t\r\n";
    char *rest = arena_strdup(arena, text);
    int result = 0;

    if (!rest)
        return error_no_memory(err);
    if (!text[strspn(text, separators)])
        return error_input(err, "'%s' names no process", text);
    while (rest && result == 0) {
        const char *word = strsep(&rest, separators);
        uint64_t pid;

        if (!*word)
            continue;
        result = option_parse_number(&pid, word, 1, INT32_MAX, err);
        if (result == 0)
            result = add_pid(list, (pid_t)pid, arena, err);
    }
    return result;
}

int option_store(const struct option_spec *option, void *base, const char *text,
                 struct arena *arena, struct error *err)
{
    void *field = (char *)base + option->offset;

    if (option->kind == OPTION_FLAG) {
        *(bool *)field = true;
        return 0;
    }
    if (text && !*text && option->when_empty)
        text = option->when_empty;
    else if (option->argument && (!text || !*text))
        return error_input(err, "the value is empty; expected %s", option->argument);
    if (option->kind == OPTION_NOTED)
        return 0;
    if (option->kind == OPTION_CUSTOM || !text)
        return option->parse(field, text, err);

    switch (option->kind) {
    case OPTION_LIST:
        return store_list_item(field, text, arena, err);
    case OPTION_PIDS:
        return store_pids(field, text, arena, err);
    case OPTION_NUMBER:
        return store_number(option, field, text, err);
    case OPTION_SIZE:
        return store_size(option, field, text, err);
    case OPTION_PERCENT:
        return store_percent(field, text, err);
    case OPTION_DURATION:
        return store_duration(option, field, text, err);
    case OPTION_CHOICE:
        return store_choice(option, field, text, err);
    default:
        *(const char **)field = text;
        return 0;
    }
}
