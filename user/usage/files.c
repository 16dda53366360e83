/* Puts files in the order in which they were written, and cuts them into lines. */
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "usage/internal.h"

enum {
    CHUNK_SIZE = 1 << 16,
};

struct source {
    const char *path;
    gzFile file;         /* a pipe stays open between the first look and the reading */
    struct buffer bytes; /* read and not yet used, from `at` */
    size_t at;
    uint64_t number; /* of the last line */

    /* Its first line, if that is a ledger's, and what that says of its place. */
    char *first_line;
    const char *run;
    uint64_t seq, time_ns, run_time_ns;
    uint64_t lines_seen; /* how many of its lines an earlier file had too */
    uint64_t begins_at;  /* where the file being read has its first line, from 1; or 0 */
    bool done;
};

struct reader {
    struct usage *usage;
    struct source *sources;
    size_t count;
    struct hash_map by_first_line;
    struct arena arena;
};

static int open_source(struct source *source, bool *is_regular, struct error *err)
{
    const int fd = strcmp(source->path, "-") == 0 ? dup(STDIN_FILENO)
                                                  : open(source->path, O_RDONLY | O_CLOEXEC);
    struct stat status = {0};
    int cause = fd < 0 || fstat(fd, &status) < 0 ? errno : S_ISDIR(status.st_mode) ? EISDIR : 0;

    if (cause == 0 && !(source->file = gzdopen(fd, "rb")))
        cause = ENOMEM;
    if (cause != 0) {
        if (fd >= 0)
            close(fd);
        error_set(err, ERROR_INPUT, cause, "cannot read %s", source->path);
        return -EINVAL;
    }
    *is_regular = S_ISREG(status.st_mode) && strcmp(source->path, "-") != 0;
    return 0;
}

static void close_source(struct source *source)
{
    if (source->file)
        gzclose(source->file);
    buffer_free(&source->bytes);
    source->file = NULL;
    source->at = source->number = 0;
}

/* Keeps the line that was begun, or as much as shows that it is too long. False at the end. */
static bool read_chunk(struct source *source)
{
    struct buffer *bytes = &source->bytes;
    const size_t kept = MIN(bytes->length - source->at, (size_t)USAGE_LINE_LIMIT + 2);

    if (source->at > 0 && bytes->bytes)
        memmove(bytes->bytes, bytes->bytes + source->at, kept);
    source->at = 0;
    buffer_truncate(bytes, kept);

    char *room = buffer_extend(bytes, CHUNK_SIZE);
    const int got = room ? gzread(source->file, room, CHUNK_SIZE) : 0;

    buffer_truncate(bytes, kept + (size_t)MAX(got, 0));
    return got > 0;
}

/* The next line that is not blank, or NULL. The byte after it may be overwritten. */
static char *next_line(struct source *source, size_t *length)
{
    for (bool more = true;;) {
        const size_t left = source->bytes.length - source->at;
        char *line = left ? source->bytes.bytes + source->at : NULL;
        const char *end = line ? memchr(line, '\n', left) : NULL;

        if (!end && more) {
            more = read_chunk(source);
            continue;
        }
        if (!line)
            return NULL;
        *length = end ? (size_t)(end - line) : left;
        source->at += *length + (end != NULL);
        source->number++;
        /* An editor's byte order mark, and the hole that a truncation leaves before a writer. */
        if (*length >= 3 && memcmp(line, "\xef\xbb\xbf", 3) == 0)
            line += 3, *length -= 3;
        while (*length > 0 && !*line)
            line++, --*length;
        while (*length > 0 && line[*length - 1] && strchr(" \t\r", line[*length - 1]))
            --*length;
        if (*length > 0)
            return line;
    }
}

static int look_at_start(struct reader *reader, struct source *source, struct error *err)
{
    struct line_parser *parser = &reader->usage->parser;
    bool is_regular;
    size_t length;
    const int result = open_source(source, &is_regular, err);

    if (result < 0)
        return result;

    const char *line = next_line(source, &length);

    if (line && line_parse(parser, line, length, err) == 0) {
        source->first_line = arena_strndup(&reader->arena, line, length);
        source->run = arena_strdup(&reader->arena, parser->line.run);
        source->seq = parser->line.seq;
        source->time_ns = parser->line.end_ns;
        if (!source->first_line || !source->run)
            return error_no_memory(err);
    }
    if (is_regular) {
        close_source(source);
    } else if (line) {
        source->at = (size_t)(line - source->bytes.bytes);
        source->number--;
    }
    return 0;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_sources(const void *left, const void *right)
{
    const struct source *a = left, *b = right;
    int order = compare_numbers(a->run_time_ns, b->run_time_ns);

    order = order ? order : strcmp(a->run, b->run);
    order = order ? order : compare_numbers(a->seq, b->seq);
    return order ? order : compare_numbers(a->time_ns, b->time_ns);
}

/* By time; but the files that begin in one run go by its line numbers, which no clock disturbs. */
static void sort_sources(struct reader *reader)
{
    qsort(reader->sources, reader->count, sizeof(*reader->sources), compare_sources);
    for (size_t i = 0; i < reader->count; i++) {
        struct source *source = &reader->sources[i];
        const bool same_run = i > 0 && strcmp(source[-1].run, source->run) == 0;

        source->run_time_ns =
            same_run && source[-1].run_time_ns ? source[-1].run_time_ns : source->time_ns;
    }
    qsort(reader->sources, reader->count, sizeof(*reader->sources), compare_sources);
}

/*
 * Lines without numbers cannot be told from their repeats. But where this file has another's first
 * line, that one is a copy from there on, as far as this one goes.
 */
static void note_copies(struct reader *reader, const char *line, uint64_t index)
{
    if (!hash_map_get_text(&reader->by_first_line, line))
        return;
    for (struct source *other = reader->sources; other < reader->sources + reader->count; other++) {
        if (!other->done && other->first_line && !other->seq &&
            strcmp(other->first_line, line) == 0)
            other->begins_at = other->begins_at ? other->begins_at : index;
    }
}

static int read_source(struct reader *reader, struct source *source, struct error *err)
{
    struct usage *usage = reader->usage;
    uint64_t index = 0;
    bool is_regular;
    size_t length;
    int result = source->file ? 0 : open_source(source, &is_regular, err);

    source->done = true;
    for (char *line; result == 0 && (line = next_line(source, &length));) {
        line[length] = '\0';
        note_copies(reader, line, ++index);
        if (index <= source->lines_seen)
            usage->repeated++;
        else
            result = usage_add_line(usage, line, length, source->path, source->number, err);
    }
    for (struct source *other = source + 1; other < reader->sources + reader->count; other++) {
        if (other->begins_at)
            other->lines_seen = MAX(other->lines_seen, index + 1 - other->begins_at);
        other->begins_at = 0;
    }
    if (result == 0 && source->bytes.failed)
        result = error_no_memory(err);
    if (result == 0) {
        int status;
        const char *message = gzerror(source->file, &status);

        if (status != Z_OK) /* zlib puts the descriptor's number first */
            usage_report_damage(
                usage, source->path, source->number + 1,
                arena_printf(&reader->arena, "nothing can be read from here on:%s",
                             strrchr(message, ':') ? strrchr(message, ':') + 1 : message)
                    ?: message);
    }
    close_source(source);
    return result;
}

int usage_read_files(struct usage *usage, const char *const *paths, size_t count, struct error *err)
{
    struct reader reader = {usage, calloc(count, sizeof(*reader.sources)), .count = count};
    int result = 0;

    if (!reader.sources)
        return error_no_memory(err);
    for (size_t i = 0; result == 0 && i < count; i++) {
        struct source *source = &reader.sources[i];

        *source = (struct source){.path = paths[i], .run = ""};
        result = look_at_start(&reader, source, err);
        if (result == 0 && source->first_line && !source->seq &&
            !hash_map_put_text(&reader.by_first_line, source->first_line, &reader))
            result = error_no_memory(err);
    }
    if (result == 0)
        sort_sources(&reader);
    for (size_t i = 0; i < count; i++) {
        if (result == 0)
            result = read_source(&reader, &reader.sources[i], err);
        close_source(&reader.sources[i]);
    }
    hash_map_free(&reader.by_first_line);
    arena_free(&reader.arena);
    free(reader.sources);
    return result;
}
