/* Where results go: standard output or error, a file, or a descriptor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "cli/command.h"
#include "output/writer.h"

struct console {
    int fd;
    bool owned;
    const char *name; /* for messages */
    uint32_t columns; /* the terminal's width; 0 if this is no terminal */
    bool colour;      /* a terminal, and neither NO_COLOR nor TERM=dumb forbids it */
};

/* Bad input if -o names the file `input`, which is a `kind` such as "ledger". */
int console_protect(const struct output_settings *settings, const char *input, const char *kind,
                    struct error *err);

/* Opens what -o, --append and --log-fd ask for, or else takes `default_fd`. */
int console_open(struct console *console, const struct output_settings *settings, int default_fd,
                 struct error *err);

/*
 * Writes the buffer and empties it; one that has failed is "out of memory". A closed pipe is
 * -EPIPE, on which main() ends silently with the status of SIGPIPE.
 */
int console_write(const struct console *console, struct buffer *text, struct error *err);

/* Returns `result`, unless that is no failure and closing shows that a write was lost. */
int console_close(struct console *console, int result, struct error *err);

/* All three at once, to standard output, for a command that has one thing to say. */
int console_print(struct buffer *text, struct error *err);

/* What the output options ask of a writer to this console. */
struct writer_options console_writer_options(const struct console *console,
                                             const struct invocation *invocation);
