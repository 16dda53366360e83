#include "output/internal.h"

#include "base/file.h"

int stream_flush(struct stream *stream)
{
    if (stream->result == 0 && stream->text.failed)
        stream->result = -ENOMEM;
    if (stream->result == 0)
        stream->result = file_write_all(stream->fd, stream->text.bytes, stream->text.length);
    buffer_truncate(&stream->text, 0);
    return stream->result;
}
