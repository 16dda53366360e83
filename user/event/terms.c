#include "event/internal.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* A double quote that a shell did not remove means as little. */
#define BLANKS " \t\r\n\""

bool term_parse_number(const char *text, size_t length, uint64_t *number)
{
    const bool hex = length > 2 && text[0] == '0' && tolower((unsigned char)text[1]) == 'x';

    *number = 0;
    for (size_t i = hex ? 2 : 0; i < length; i++) {
        const int digit = tolower((unsigned char)text[i]);

        if (!(hex ? isxdigit(digit) : isdigit(digit)) ||
            __builtin_mul_overflow(*number, hex ? 16 : 10, number) ||
            __builtin_add_overflow(*number, isdigit(digit) ? digit - '0' : digit - 'a' + 10,
                                   number))
            return false;
    }
    return length > 0;
}

/* A key or a value, bare or in single quotes. */
static int read_word(const char **word, const char **at, const char *what, struct arena *arena,
                     struct error *err)
{
    const bool quoted = **at == '\'';
    const char *start = *at + quoted;
    const size_t length = strcspn(start, quoted ? "'" : "=,/{}'" BLANKS);

    if (quoted && !start[length])
        return error_input(err, "this quote is never closed");
    if (length == 0)
        return error_input(err, "expected %s", what);
    *word = arena_strndup(arena, start, length);
    *at = start + length + quoted;
    *at += strspn(*at, BLANKS);
    return *word ? 0 : error_no_memory(err);
}

static int read_term(struct term *term, const char **at, struct arena *arena, struct error *err)
{
    *at += strspn(*at, BLANKS);
    *term = (struct term){.key_at = *at, .value_at = *at};

    int result = read_word(&term->key, at, "a term or an event", arena, err);

    if (result < 0 || **at != '=')
        return result;
    *at += 1 + strspn(*at + 1, BLANKS);
    term->value_at = *at;
    result = read_word(&term->value, at, "a value", arena, err);
    if (result == 0)
        term->is_number = term_parse_number(term->value, strlen(term->value), &term->number);
    return result;
}

int terms_parse(struct term_list *terms, const char **at, struct arena *arena, struct error *err)
{
    struct term items[TERM_LIMIT];
    size_t count = 0;

    *terms = (struct term_list){0};
    *at += strspn(*at, BLANKS);
    if (**at == '/' || **at == '\0')
        return 0;
    for (;; (*at)++) {
        if (count == TERM_LIMIT)
            return error_input(err, "an event may have at most %d terms", TERM_LIMIT);

        const int result = read_term(&items[count++], at, arena, err);

        if (result < 0)
            return result;
        if (**at != ',')
            break;
    }
    if (**at != '/' && **at != '\0')
        return error_input(err, "expected a comma or the closing slash");
    terms->items = arena_copy(arena, items, count, sizeof(*items));
    if (!terms->items)
        return error_no_memory(err);
    terms->count = count;
    return 0;
}

/* The word that a `config` to `config3` term sets whole, or -1. */
static int32_t config_word(const struct term *term)
{
    static const char *const words[PMU_CONFIG_WORDS] = {"config", "config1", "config2", "config3"};

    for (int32_t word = 0; word < PMU_CONFIG_WORDS; word++)
        if (strcmp(term->key, words[word]) == 0)
            return word;
    return -1;
}

bool term_is_field(const struct term *term)
{
    return config_word(term) < 0 && strcmp(term->key, "period") != 0;
}

static uint64_t spread_bits(uint64_t value, uint64_t mask)
{
    uint64_t bits = 0;

    for (; mask; mask &= mask - 1, value >>= 1)
        bits |= value & 1 ? mask & -mask : 0;
    return bits;
}

static bool is_given(const struct term_list *terms, const char *key)
{
    for (size_t i = 0; i < terms->count; i++)
        if (terms->items[i].is_number && strcasecmp(terms->items[i].key, key) == 0)
            return true;
    return false;
}

static int check_value(const struct term *term, uint64_t highest, struct error *err)
{
    if (!term->value && highest > 1)
        return error_input(err, "the term '%s' needs a value", term->key);
    if (term->value && !term->is_number)
        return error_input(err, "the value of '%s' must be a decimal or 0x number of up to 64 bits",
                           term->key);
    if (term->number > highest)
        return error_input(err,
                           "%s is too big for '%s', which goes up to %" PRIu64 " (%#" PRIx64 ")",
                           term->value, term->key, highest, highest);
    return 0;
}

static int encode_format(const struct pmu *pmu, const struct term_list *terms,
                         const struct term *term, uint64_t config[PMU_CONFIG_WORDS],
                         const char **fault, struct error *err)
{
    const struct pmu_format *format;
    int result = pmu_find_format(pmu, term->key, &format, err);

    *fault = term->key_at;
    if (result < 0)
        return result;
    if (!format)
        return error_input(err, "the PMU %s has no term '%s'", pmu->name, term->key);
    if (term->value && strcmp(term->value, "?") == 0) {
        if (is_given(terms, term->key))
            return 0;
        return error_input(err, "this event needs the parameter '%s': add %s=NUMBER to its terms",
                           term->key, term->key);
    }
    *fault = term->value_at;
    result = check_value(term, UINT64_MAX >> (64 - __builtin_popcountll(format->mask)), err);
    config[format->word] |= spread_bits(term->value ? term->number : 1, format->mask);
    return result;
}

int terms_encode(const struct pmu *pmu, const struct term_list *terms,
                 uint64_t config[PMU_CONFIG_WORDS], const char **fault, struct error *err)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < terms->count; i++) {
        const struct term *term = &terms->items[i];
        const int32_t word = config_word(term);

        if (word < 0)
            continue;
        *fault = term->value_at;
        result = check_value(term, UINT64_MAX, err);
        config[word] = term->number;
    }
    for (size_t i = 0; result == 0 && i < terms->count; i++)
        if (term_is_field(&terms->items[i]))
            result = encode_format(pmu, terms, &terms->items[i], config, fault, err);
    return result;
}

int terms_encode_text(const struct pmu *pmu, const char *text, uint64_t config[PMU_CONFIG_WORDS],
                      struct error *err)
{
    struct arena arena = {0};
    struct term_list terms;
    int result = terms_parse(&terms, &text, &arena, err);

    if (result == 0)
        result = terms_encode(pmu, &terms, config, &text, err);
    arena_free(&arena);
    return result;
}
