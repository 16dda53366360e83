/* Prints a view as a table for people, as CSV or as JSON lines. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/log.h"
#include "view/view.h"

enum output_format {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSON,
};

/* perf's options of these names. */
struct writer_style {
    bool hide_zero_events, no_big_num, no_csv_summary, interval_clear;
};

/* What these point to must outlive the writer. */
struct writer_options {
    enum output_format format;
    int fd;
    const char *destination; /* what `fd` is, for an error's message */
    const char *separator;   /* FORMAT_CSV */
    struct writer_style style;
    bool metric_only;
    bool blames;      /* who kept whom waiting, instead of the columns */
    bool intervals;   /* -I: rows start with the time since view_window.origin_ns */
    bool dates;       /* show what the clock said */
    bool idle;        /* CSV and JSON have the idle, overflow and outside rows too */
    bool header;      /* FORMAT_CSV: the first line names the fields */
    const char *sort; /* a column, or NULL. The view must keep AGGR_WHOLE for it */
    bool reversed;
    uint32_t limit; /* of rows, after sorting; 0 for all */
    /* FORMAT_TABLE */
    uint32_t columns; /* the terminal's width; 0 for no limit */
    bool colour;
    const char *subject; /* for the title: the command line or "process 12"; NULL for the host */
    /* Told what CSV and JSON have no field for: overflow, lost names, failed reads. */
    const struct log *log;
};

struct writer;

int writer_new(struct writer **out, const struct writer_options *options, struct error *err);
void writer_free(struct writer *writer);

/* Prints the view's window, all of it before returning. A closed pipe is -EPIPE. */
int writer_write(struct writer *writer, struct view *view, struct error *err);

/* The same for --summary. `view` is a second one that got every snapshot and was never reset. */
int writer_write_summary(struct writer *writer, struct view *view, struct error *err);
