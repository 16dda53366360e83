/* A file that only ever gains whole lines, and follows log rotation. Every call may block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* Start as {.path = ..., .line_start = ..., .fd = -1}. */
struct line_file {
    const char *path;       /* "-" is standard output */
    const char *line_start; /* how each line begins: a torn one is removed only if it is ours */
    int fd;
    bool regular;
};

/* Opens the path, unless that is still the open file. Fails if another process is writing it. */
int line_file_follow(struct line_file *file, struct error *err);

/* `*written` is how much of `lines` stays in the file, also after a failure. */
int line_file_append(struct line_file *file, const struct buffer *lines, size_t *written,
                     struct error *err);

/* Waits until what was written is on the disk. */
int line_file_sync(const struct line_file *file, struct error *err);

/* Replaces `out` with the last `limit` bytes. A pipe, or a file that cannot be read, has none. */
void line_file_read_end(const struct line_file *file, size_t limit, struct buffer *out);

void line_file_close(struct line_file *file);
