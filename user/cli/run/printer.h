/* From snapshots to printed results, as the output options ask: live counts and recorded ones. */
#pragma once

#include "cli/command.h"
#include "cli/console.h"
#include "output/writer.h"

/* A zeroed printer may be closed. */
struct printer {
    struct console console;
    struct writer *writer;
    struct view *view;
    struct view *totals; /* NULL unless --summary is to follow intervals */
};

struct printer_options {
    int default_fd;
    bool intervals;
    const char *subject; /* as in struct writer_options */
};

/* `session` has its plan and its selection. Call printer_close() whatever this returns. */
int printer_open(struct printer *printer, const struct invocation *invocation,
                 const struct session *session, const struct printer_options *options,
                 struct error *err);

int printer_add(struct printer *printer, const struct snapshot *snapshot, struct error *err);

/* Prints what was added since the last time; after the `last`, the summary too. */
int printer_print(struct printer *printer, bool last, struct error *err);

/* Returns `result`, unless that is no failure and output was lost. */
int printer_close(struct printer *printer, int result, struct error *err);
