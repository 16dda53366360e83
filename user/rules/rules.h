/* Metrics as Prometheus recording rules over the series that `serve` exports. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/log.h"
#include "event/event.h"
#include "metric/catalog.h"

struct rules_options {
    const char *const *by; /* each a comma list of labels */
    size_t by_count;
    const char *const *where; /* each LABEL=VALUE */
    size_t where_count;
    uint64_t window_seconds;
    struct event_context events; /* tells uncore events from others, as far as it knows them */
    const struct log *log;
};

/*
 * Writes a rule file. A metric that PromQL cannot express is an error if it was asked for by name,
 * and is left out with a warning if it came with a group.
 */
int rules_write(struct buffer *out, const struct metric_list *metrics,
                const struct rules_options *options, struct error *err);
