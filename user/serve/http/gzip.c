#include "serve/http/gzip.h"

#include <endian.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    /* Pieces end after a count of lines, which stays the same when a number gains a digit. */
    PIECE_LINES = 256,
    LEVEL = 1,
    MEMORY_LEVEL = 7,
    FLUSH_MARK_BYTES = 16, /* deflateBound() does not allow for a flush */
};

/* Deflate blocks that end on a byte and refer to nothing before them, so they can be joined. */
struct piece {
    size_t text_length, packed_length;
    uint32_t checksum;
    char bytes[]; /* the text, then the blocks */
};

struct packer {
    z_stream stream;
    struct buffer scratch;
};

static size_t piece_length(const char *text, const char *end)
{
    const char *at = text;

    for (size_t line = 0; line < PIECE_LINES && at < end; line++) {
        const char *feed = memchr(at, '\n', (size_t)(end - at));

        at = feed ? feed + 1 : end;
    }
    return (size_t)(at - text);
}

static struct piece *pack(struct packer *packer, const char *text, size_t length)
{
    z_stream *stream = &packer->stream;
    const size_t room = deflateBound(stream, length) + FLUSH_MARK_BYTES;

    buffer_truncate(&packer->scratch, 0);
    stream->next_in = (const Bytef *)text;
    stream->avail_in = (uInt)length;
    stream->next_out = (Bytef *)buffer_extend(&packer->scratch, room);
    stream->avail_out = (uInt)room;
    if (!stream->next_out || deflate(stream, Z_FULL_FLUSH) != Z_OK || stream->avail_out == 0)
        return NULL;

    const size_t packed_length = room - stream->avail_out;
    struct piece *piece = malloc(sizeof(*piece) + length + packed_length);

    if (!piece)
        return NULL;
    *piece =
        (struct piece){length, packed_length, (uint32_t)crc32_z(0, (const Bytef *)text, length)};
    memcpy(mempcpy(piece->bytes, text, length), packer->scratch.bytes, packed_length);
    return piece;
}

/* The piece at `index`, packed anew unless it holds this text already. */
static const struct piece *refresh(struct gzip_cache *cache, struct packer *packer, size_t index,
                                   const char *text, size_t length)
{
    if (index == cache->pieces.count && !array_push(&cache->pieces, NULL))
        return NULL;

    struct piece **piece = &cache->pieces.items[index];

    if (!*piece || (*piece)->text_length != length || memcmp((*piece)->bytes, text, length) != 0) {
        free(*piece);
        *piece = pack(packer, text, length);
    }
    return *piece;
}

static void keep_first(struct gzip_cache *cache, size_t count)
{
    while (cache->pieces.count > count)
        free(cache->pieces.items[--cache->pieces.count]);
}

static bool add_member(struct gzip_cache *cache, struct packer *packer, const struct buffer *text,
                       struct buffer *out)
{
    static const uint8_t header[] = {0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3};
    static const uint8_t empty_last_block[] = {3, 0};
    uLong checksum = 0;
    size_t index = 0;

    buffer_add(out, header, sizeof(header));
    for (size_t done = 0; done < text->length; index++) {
        const char *start = text->bytes + done;
        const size_t length = piece_length(start, text->bytes + text->length);
        const struct piece *piece = refresh(cache, packer, index, start, length);

        if (!piece)
            return false;
        buffer_add(out, piece->bytes + length, piece->packed_length);
        checksum = crc32_combine(checksum, piece->checksum, (z_off_t)length);
        done += length;
    }
    keep_first(cache, index);

    const uint32_t trailer[] = {htole32((uint32_t)checksum), htole32((uint32_t)text->length)};

    buffer_add(out, empty_last_block, sizeof(empty_last_block));
    buffer_add(out, trailer, sizeof(trailer));
    return !out->failed;
}

bool gzip_compress(struct gzip_cache *cache, const struct buffer *text, struct buffer *out)
{
    struct packer packer = {0};

    buffer_truncate(out, 0);
    if (deflateInit2(&packer.stream, LEVEL, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return false;

    const bool done = add_member(cache, &packer, text, out);

    deflateEnd(&packer.stream);
    buffer_free(&packer.scratch);
    return done;
}

void gzip_cache_free(struct gzip_cache *cache)
{
    keep_first(cache, 0);
    array_free(&cache->pieces);
}
