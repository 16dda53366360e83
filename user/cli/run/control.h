/* The channel of --control: a descriptor for commands and one for acknowledgements. */
#pragma once

#include "base/error.h"
#include "cli/run/control_parser.h"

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
