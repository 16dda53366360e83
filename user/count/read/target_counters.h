/* The read source's descriptors at one site, and how far each has been read. */
#pragma once

#include "count/counter_open.h"

struct site_counters {
    uint64_t owner;
    uint32_t cpu;
    int *fds;             /* by counter */
    struct reading *last; /* by counter */
};

typedef ARRAY(struct site_counters) site_list;

/* Opens the counters, disabled, at the list's end. Returns -ESRCH if the site is gone. */
int sites_add(site_list *sites, struct source_context *context, uint64_t owner, struct site site,
              struct error *err);

/* Enables them unless an exec will, and forgets what they have counted so far. */
int sites_start(site_list *sites, size_t from, const struct source_context *context, bool enable,
                struct error *err);
void sites_stop(const site_list *sites, const struct source_context *context);

/* Adds a cell with the differences for each site. */
int sites_read(site_list *sites, const struct source_context *context, struct error *err);

/* Closes those for which `unwanted` holds. */
void sites_drop(site_list *sites, const struct source_context *context,
                bool (*unwanted)(const struct site_counters *site, const void *argument),
                const void *argument);
void sites_drop_cpu(site_list *sites, const struct source_context *context, uint32_t cpu);
void sites_free(site_list *sites, const struct source_context *context);
