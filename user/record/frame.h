/* A recording is its magic, then checksummed frames; docs/stored-formats.md has the layout. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/buffer.h"

/* Like PNG's, it shows a transfer that dropped the top bit or converted line ends. */
#define RECORDING_MAGIC "\211CGT\r\n\032\n"

enum {
    RECORDING_VERSION = 2,
    FRAME_HEADER_SIZE = 16,
    FRAME_SIZE_LIMIT = 1 << 30,
};

/* A reader passes over the types that it does not know. */
enum frame_type {
    FRAME_NONE, /* not in files: there is no whole frame left */
    FRAME_VERSION,
    FRAME_MACHINE,
    FRAME_SETUP,
    FRAME_SNAPSHOT,
    FRAME_INTERVAL,
    FRAME_END,
    FRAME_CELLS,
    FRAME_LAST_KNOWN = FRAME_CELLS,
    FRAME_COMPRESSED = 1 << 16, /* added to a type: the payload is one zstd frame */
};

/* Returns where the frame starts. The payload is what is added to `out` until frame_end(). */
size_t frame_begin(struct buffer *out);
int frame_end(struct buffer *out, size_t start, uint32_t type, struct error *err);

/* Start as {.file = file}, and free `kept`. */
struct frame_stream {
    FILE *file;
    struct buffer kept; /* what a pipe gave while there was a mark */
    size_t taken;       /* of `kept` */
    bool keeps;
    off_t mark; /* in `kept` if it keeps, else in the file */
};

/*
 * A checksum that does not fit is bad input. With `skips_cells`, the payload of such a frame is
 * left unchecked, and unread if the file can seek.
 */
int frame_read(struct frame_stream *stream, bool skips_cells, uint32_t *type,
               struct buffer *payload, struct error *err);

/* What is read between these two is read again afterwards, also from a pipe. */
void frame_stream_mark(struct frame_stream *stream);
int frame_stream_rewind(struct frame_stream *stream, struct error *err);

/* The numbers and texts that files are made of. */

/* Seven bits a byte, lowest first; the top bit says that more follow. */
void put_number(struct buffer *out, uint64_t number);

/* The bytes and a NUL. NULL is written as "". */
void put_text(struct buffer *out, const char *text);

/*
 * Bytes that are not trusted. Whatever does not fit sets `failed`, and from then on all reads give
 * 0 or "", so that a caller checks once, before it acts.
 */
struct cursor {
    const char *at;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const struct buffer *bytes)
{
    return (struct cursor){.at = buffer_text(bytes), .left = bytes->length};
}

/* Fails the cursor unless `condition` holds, and returns whether it is still good. */
bool cursor_require(struct cursor *in, bool condition);

/* The next bytes, as a cursor of their own. */
struct cursor take_part(struct cursor *in, uint64_t length);

uint64_t take_number(struct cursor *in);
uint32_t take_at_most(struct cursor *in, uint32_t limit);

/* It points into the cursor's bytes. */
const char *take_text(struct cursor *in);

/* Fixed widths, in this machine's byte order. */
void take_bytes(struct cursor *in, void *out, size_t length);
uint16_t take_u16(struct cursor *in);
uint32_t take_u32(struct cursor *in);
uint64_t take_u64(struct cursor *in);

/*
 * Adds the next `length` bytes of a file to `out`, or as many as there are: memory follows what is
 * there, not what a damaged length claims.
 */
int read_more(struct buffer *out, FILE *file, uint64_t length, struct error *err);

/* The same, in place of what `out` held. */
int read_up_to(struct buffer *out, FILE *file, uint64_t length, struct error *err);
