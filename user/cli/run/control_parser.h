/* The commands of perf's --control protocol, put together byte by byte. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    CONTROL_LINE_SIZE = 512,
};

enum control_verb {
    CONTROL_UNKNOWN, /* the only one that is not acknowledged */
    CONTROL_ENABLE,
    CONTROL_DISABLE,
    CONTROL_EVLIST,
    CONTROL_PING,
    CONTROL_STOP,
};

struct control_request {
    enum control_verb verb;
    char argument[CONTROL_LINE_SIZE]; /* an event's name or ""; the whole line if unknown */
};

/* A zeroed parser is ready. */
struct control_parser {
    char line[CONTROL_LINE_SIZE];
    size_t length;
    bool too_long;
};

/* True when `byte` completes a request: a newline or a NUL ends one. */
bool control_parser_feed(struct control_parser *parser, char byte, struct control_request *out);

/* For when no more bytes are waiting. As in perf, a known command needs no line end. */
bool control_parser_pause(struct control_parser *parser, struct control_request *out);
