/* What `cgtally list` prints: entries under headings, as text, JSON lines or bare names. */
#pragma once

#include "base/buffer.h"
#include "event/event.h"
#include "metric/catalog.h"

enum listing_form {
    LISTING_TEXT,
    LISTING_JSON,
    LISTING_NAMES,
};

struct listing {
    enum listing_form form;
    bool details;          /* text: with encodings, formulas and long descriptions */
    size_t columns;        /* 0 for no limit */
    char *const *patterns; /* ended by NULL; an entry must match one, if there are any */
    struct buffer out;
    size_t entry_count;
    char heading[128]; /* the last one written */
};

/* Each adds its entries if a pattern selects them. */
void listing_add_event(struct listing *listing, const struct inventory_event *event);
void listing_add_metric(struct listing *listing, const struct metric_definition *metric,
                        enum cgroup_fit fit);
void listing_add_group(struct listing *listing, const struct metric_group_description *group,
                       const struct metric_definition *const *metrics, size_t metric_count);
int listing_add_pmus(struct listing *listing, const struct machine *machine, struct error *err);
