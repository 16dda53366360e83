#include "event/internal.h"

#include <ctype.h>
#include <linux/hw_breakpoint.h>
#include <string.h>

size_t syntax_word_length(const char *text)
{
    bool in_brackets = false;
    size_t length = 0;

    for (; text[length]; length++) {
        const char next = text[length];

        if (!isalnum((unsigned char)next) && !strchr(in_brackets ? "_.-!,]" : "_.-!*?[", next))
            break;
        in_brackets = next == '[' || (in_brackets && next != ']');
    }
    return length;
}

/* From an opening slash to the closing one. */
static size_t terms_length(const char *text)
{
    size_t length = 1;

    for (bool quoted = false; text[length] && (quoted || text[length] != '/'); length++)
        quoted ^= text[length] == '\'';
    return length + (text[length] != '\0');
}

size_t event_list_item_length(const char *text, size_t *members)
{
    const char *at = text, *event = text;
    bool in_group = false;

    for (*members = 1; *at && (*at != ',' || in_group);) {
        const size_t word = syntax_word_length(at);
        const bool is_length = strncmp(event, "mem:", 4) == 0 && isdigit((unsigned char)at[1]);

        in_group = *at == '{' || (in_group && *at != '}');
        *members += *at == ',';
        event = *at == ',' || *at == '{' ? at + 1 : event;
        at += word > 0 ? word : *at == '/' && at > event && !is_length ? terms_length(at) : 1;
    }
    return (size_t)(at - text);
}

const char *syntax_drop_strays(const char *text, struct arena *arena)
{
    char *const clean = arena_alloc(arena, strlen(text) + 1, 1);
    char *out = clean;
    const char *event = clean; /* where the present one starts */
    bool after_word = false;

    while (clean && *text) {
        const bool is_length = strncmp(event, "mem:", 4) == 0 && isdigit((unsigned char)text[1]);
        size_t length = strchr("-.!", *text) ? 0 : syntax_word_length(text);

        if (length > 0 && after_word)
            *out++ = ' '; /* two words stay two, and so an error */
        after_word = length > 0 || (after_word && !strchr(",:{}/=", *text));
        if (strchr(",}", *text) && out > event && out[-1] == ':')
            out--;
        if (*text == '/' && out > event)
            length = is_length ? 1 : terms_length(text);
        else if (strchr(",:{}=", *text) ||
                 (iscntrl((unsigned char)*text) && !isspace((unsigned char)*text)))
            length = 1;
        out = mempcpy(out, text, length);
        event = *text == ',' || *text == '{' ? out : event;
        text += length > 0 ? length : 1;
    }
    if (out > event && out[-1] == ':')
        out--;
    if (clean)
        *out = '\0';
    return clean;
}

static int read_word(const char **word, const char **at, struct arena *arena, struct error *err)
{
    const size_t length = syntax_word_length(*at);

    if (length == 0)
        return error_input(err, "expected an event");
    if (length > EVENT_WORD_LIMIT)
        return error_input(err, "a name may have at most %d characters", EVENT_WORD_LIMIT);
    *word = arena_strndup(arena, *at, length);
    *at += length;
    return *word ? 0 : error_no_memory(err);
}

/* Moves past the separator and the number, if a number follows it. */
static bool take_number(const char **at, char separator, uint64_t *number)
{
    if (**at != separator)
        return false;

    const size_t length = syntax_word_length(*at + 1);

    if (!term_parse_number(*at + 1, length, number))
        return false;
    *at += 1 + length;
    return true;
}

static int read_breakpoint(struct event_syntax *syntax, const char **at, struct error *err)
{
    syntax->form = FORM_BREAKPOINT;
    if (!take_number(at, '/', &syntax->numbers[1]))
        syntax->numbers[1] = 0;
    syntax->access = HW_BREAKPOINT_RW;
    if (**at != ':' || strspn(*at + 1, "rwx") == 0)
        return 0;
    syntax->access = 0;
    while (strspn(++*at, "rwx") > 0) {
        const uint32_t bit = **at == 'r'   ? HW_BREAKPOINT_R
                             : **at == 'w' ? HW_BREAKPOINT_W
                                           : HW_BREAKPOINT_X;

        if (syntax->access & bit)
            return error_input(err, "the access '%c' is given twice", **at);
        syntax->access |= bit;
    }
    return 0;
}

/* What follows a word's colon, unless that is its modifiers. */
static int read_second_part(struct event_syntax *syntax, const char **at, struct arena *arena,
                            struct error *err)
{
    const size_t length = syntax_word_length(*at + 1);
    const char after = (*at)[1 + length];

    if (strcmp(syntax->word, "mem") == 0) {
        if (take_number(at, ':', &syntax->numbers[0]))
            return read_breakpoint(syntax, at, err);
        (*at)++;
        return error_input(err, "expected an address, as in mem:0x1000/8:w");
    }
    if (term_parse_number(syntax->word, strlen(syntax->word), &syntax->numbers[0]) &&
        take_number(at, ':', &syntax->numbers[1])) {
        syntax->form = FORM_NUMBERS;
        return 0;
    }
    if (length == 0 || (modifiers_are_known(*at + 1, length) && after != ':'))
        return 0;
    syntax->form = FORM_TRACEPOINT;
    (*at)++;
    return read_word(&syntax->second, at, arena, err);
}

static int read_terms(struct event_syntax *syntax, const char **at, struct arena *arena,
                      struct error *err)
{
    const char *start = ++*at;
    const int result = terms_parse(&syntax->terms, at, arena, err);

    if (result < 0)
        return result;
    if (**at != '/')
        return error_input(err, "expected the closing slash");
    syntax->has_slashes = true;
    syntax->terms_text = arena_strndup(arena, start, (size_t)(*at - start));
    (*at)++;
    return syntax->terms_text ? 0 : error_no_memory(err);
}

int syntax_read_event(struct event_syntax *syntax, const char **at, struct arena *arena,
                      struct error *err)
{
    *syntax = (struct event_syntax){.start = *at, .terms_text = "", .modifiers.letters = ""};

    int result = read_word(&syntax->word, at, arena, err);

    if (result == 0 && **at == ':')
        result = read_second_part(syntax, at, arena, err);
    if (result == 0 && **at == '/')
        result = read_terms(syntax, at, arena, err);
    if (result == 0 && (**at == ':' || ((syntax->has_slashes || syntax->form == FORM_BREAKPOINT) &&
                                        isalnum((unsigned char)**at)))) {
        *at += **at == ':';
        result = modifiers_read(&syntax->modifiers, at, false, err);
    }
    syntax->end = *at;
    return result;
}
