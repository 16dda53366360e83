/* The parts of the loop. Private to cli/run/. */
#pragma once

#include <sys/types.h>

#include "cli/run/run.h"

/* A command that is started early and held before its exec, until the counters are ready. */

struct child {
    pid_t pid;   /* 0 if there is none, or once it has been reaped */
    int channel; /* -1 once it has been released */
    int status;  /* once it has been reaped: its exit status, or 128 + signal */
    int signal;  /* the one that ended it, or 0 */
};

#define CHILD_NONE ((struct child){.channel = -1})

/* If this process dies before child_release(), the command never runs. */
int child_start(struct child *child, char *const *argv, const struct inheritance *inheritance,
                struct error *err);

/* Lets it exec. Returns 0, or the negative errno of the exec, with the child reaped. */
int child_release(struct child *child);

/* Never blocks. True if the child has just been reaped. */
bool child_reap(struct child *child);

void child_signal(const struct child *child, int signal_number);

/* Disposes of a child that is still held. One that was released is left alone. */
void child_cancel(struct child *child);

/* The commands of perf's --control protocol, put together byte by byte. */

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

/* The channel of --control: a descriptor for commands and one for acknowledgements. */

struct control {
    int commands; /* -1 if there is none, or once its writers have gone for good */
    int replies;  /* or -1 */
    bool owned;   /* FIFOs that were opened here */
    struct control_parser parser;
};

#define CONTROL_NONE ((struct control){.commands = -1, .replies = -1})

/* `channel` is fifo:CTL[,ACK] or fd:CTL[,ACK]. Call control_close() whatever this returns. */
int control_open(struct control *control, const char *channel, struct error *err);

/* Never blocks. True if a request has come. */
bool control_receive(struct control *control, struct control_request *out);

/* Never blocks. Returns 0 or a negative errno. */
int control_acknowledge(const struct control *control);

void control_close(struct control *control);

/* Tells when all of a list of processes have ended. They need not be children. */

struct process_watch {
    ARRAY(int) running;             /* pidfds; for threads, one timer */
    const struct pid_list *threads; /* or NULL */
};

/* Starts from a zeroed watch. Call process_watch_close() whatever this returns. */
int process_watch_open(struct process_watch *watch, const struct session_options *options,
                       struct error *err);

/* Readable when one of the processes may have ended; -1 when none is left. */
int process_watch_fd(const struct process_watch *watch);

/* For when that descriptor is readable. True if the last process has ended. */
bool process_watch_advance(struct process_watch *watch);

void process_watch_close(struct process_watch *watch);
