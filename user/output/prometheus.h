/* The syntax of Prometheus's text format and of OpenMetrics. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

enum exposition {
    EXPOSITION_TEXT,
    EXPOSITION_OPENMETRICS,
    EXPOSITION_COUNT,
};

/* A family whose name ends in _total is a counter, and any other a gauge. */
struct prometheus_family {
    const char *name;
    const char *help; /* without quotes, backslashes or line breaks */
};

const char *prometheus_content_type(enum exposition format);

/* Goes before the family's samples. */
void prometheus_add_family(struct buffer *out, enum exposition format,
                           const struct prometheus_family *family);

/* The same for a histogram, whose samples add _bucket, _count and _sum to the name. */
void prometheus_add_histogram(struct buffer *out, const struct prometheus_family *family);

/* Adds name="value" to a list of labels, after a comma unless `labels` is empty. */
void prometheus_add_label(struct buffer *labels, const char *name, const char *value);

/* As in cAdvisor, a container's label KEY becomes this and KEY. */
#define CONTAINER_LABEL_PREFIX "container_label_"

/* Adds `key` as part of a label's name, with _ for each character that a name cannot have. */
void prometheus_add_key(struct buffer *out, const char *key);

/* Each ends a sample whose name and labels have been written. A number must be finite. */
void prometheus_end_count(struct buffer *out, uint64_t count);
void prometheus_end_number(struct buffer *out, double number);

void prometheus_end_page(struct buffer *out, enum exposition format);
