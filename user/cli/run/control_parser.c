#include "cli/run/internal.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"

#define BLANKS " \t\r"

static const struct {
    const char *word;
    enum control_verb verb;
    bool takes_argument;
} verbs[] = {
    {"enable", CONTROL_ENABLE, true}, {"disable", CONTROL_DISABLE, true},
    {"evlist", CONTROL_EVLIST, true}, {"ping", CONTROL_PING, false},
    {"stop", CONTROL_STOP, false},
};

static void set_request(struct control_request *out, enum control_verb verb, const char *argument)
{
    size_t length = strlen(argument);

    while (length > 0 && strchr(BLANKS, argument[length - 1]))
        length--;
    out->verb = verb;
    snprintf(out->argument, sizeof(out->argument), "%.*s", (int)length, argument);
}

/* False for a blank line. */
static bool interpret(const struct control_parser *parser, struct control_request *out)
{
    const char *word = parser->line + strspn(parser->line, BLANKS);
    const size_t length = strcspn(word, BLANKS);
    const char *argument = word + length + strspn(word + length, BLANKS);

    set_request(out, CONTROL_UNKNOWN, word);
    for (size_t i = 0; i < LENGTH_OF(verbs) && !parser->too_long; i++) {
        if (strlen(verbs[i].word) == length && memcmp(verbs[i].word, word, length) == 0 &&
            (verbs[i].takes_argument || !*argument))
            set_request(out, verbs[i].verb, argument);
    }
    return length > 0 || parser->too_long;
}

bool control_parser_feed(struct control_parser *parser, char byte, struct control_request *out)
{
    if (byte == '\n' || byte == '\0') {
        const bool complete = interpret(parser, out);

        *parser = (struct control_parser){0};
        return complete;
    }
    if (parser->length + 1 < sizeof(parser->line))
        parser->line[parser->length++] = byte;
    else
        parser->too_long = true;
    return false;
}

bool control_parser_pause(struct control_parser *parser, struct control_request *out)
{
    return interpret(parser, out) && out->verb != CONTROL_UNKNOWN &&
           control_parser_feed(parser, '\n', out);
}
