#include "serve/http/http.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* zlib's way to ask for a gzip header */
    MEMORY_LEVEL = 8,
    STEP_BYTES = 64 << 10,
};

bool gzip_compress(const struct buffer *text, struct buffer *out)
{
    z_stream stream = {.next_in = (const Bytef *)text->bytes, .avail_in = (uInt)text->length};
    int status = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY);

    buffer_truncate(out, 0);
    while (status == Z_OK && (stream.next_out = (Bytef *)buffer_extend(out, STEP_BYTES))) {
        stream.avail_out = STEP_BYTES;
        status = deflate(&stream, Z_FINISH);
    }
    buffer_truncate(out, stream.total_out);
    deflateEnd(&stream);
    return status == Z_STREAM_END;
}
