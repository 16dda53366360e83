/*
 * Compresses one page after another. Most cgroups are idle, so most of a page is as it was the last
 * time: pages are compressed in independent pieces, and a piece that has not changed is reused.
 */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/buffer.h"

/* A zeroed cache is empty. */
struct gzip_cache {
    ARRAY(struct piece *) pieces; /* those of the last page */
};

/* Replaces `out` with `text` as one gzip member. False when out of memory. */
bool gzip_compress(struct gzip_cache *cache, const struct buffer *text, struct buffer *out);

void gzip_cache_free(struct gzip_cache *cache);
