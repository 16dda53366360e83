#include "count/read/target_counters.h"

static void free_site(const struct site_counters *site)
{
    free(site->fds);
    free(site->last);
}

int sites_add(site_list *sites, struct source_context *context, uint64_t owner, struct site site,
              struct error *err)
{
    const uint32_t count = context->options->counter_count;

    if (counters_at(context, SOURCE_READ, site) == 0)
        return 0;

    const struct site_counters added = {owner, site.cpu, calloc(count, sizeof(*added.fds)),
                                        calloc(count, sizeof(*added.last))};
    const int result = added.fds && added.last && array_reserve(sites, sites->count + 1)
                           ? counters_open(context, SOURCE_READ, site, added.fds, err)
                           : error_no_memory(err);

    if (result < 0)
        free_site(&added);
    else
        sites->items[sites->count++] = added;
    return result;
}

int sites_start(site_list *sites, size_t from, const struct source_context *context, bool enable,
                struct error *err)
{
    for (size_t s = from; enable && s < sites->count; s++) {
        const int result = counters_switch(context, sites->items[s].fds, true);

        if (result < 0)
            return error_system(err, -result, "cannot enable the counters");
    }
    for (size_t s = from; s < sites->count; s++) {
        const struct site_counters *site = &sites->items[s];

        for (uint32_t i = 0; i < context->options->counter_count; i++) {
            if (site->fds[i] >= 0)
                counter_read(site->fds[i], &site->last[i]);
        }
    }
    return 0;
}

void sites_stop(const site_list *sites, const struct source_context *context)
{
    ARRAY_FOR_EACH(site, sites)
        counters_switch(context, site->fds, false);
}

static struct reading read_difference(int fd, struct reading *last, bool level)
{
    const struct reading before = *last;

    if (!counter_read(fd, last))
        return (struct reading){.state = READING_FAILED};
    return (struct reading){last->count - (level ? 0 : before.count),
                            last->enabled - before.enabled, last->running - before.running,
                            READING_OK};
}

int sites_read(site_list *sites, const struct source_context *context, struct error *err)
{
    struct snapshot *snapshot = context->snapshot;

    ARRAY_FOR_EACH(site, sites) {
        struct reading *readings = snapshot_add_cell(snapshot, site->owner, site->cpu);

        if (!readings)
            return error_no_memory(err);
        for (uint32_t i = 0; i < snapshot->counter_count; i++) {
            if (site->fds[i] < 0)
                continue;
            readings[i] =
                read_difference(site->fds[i], &site->last[i], context->options->counters[i].level);
            snapshot->health.failed_reads += readings[i].state == READING_FAILED;
        }
    }
    return 0;
}

void sites_drop(site_list *sites, const struct source_context *context,
                bool (*unwanted)(const struct site_counters *site, const void *argument),
                const void *argument)
{
    size_t kept = 0;

    ARRAY_FOR_EACH(site, sites) {
        if (unwanted && !unwanted(site, argument)) {
            sites->items[kept++] = *site;
        } else {
            counters_close(context, site->fds);
            free_site(site);
        }
    }
    sites->count = kept;
}

static bool is_on_cpu(const struct site_counters *site, const void *cpu)
{
    return site->cpu == *(const uint32_t *)cpu;
}

void sites_drop_cpu(site_list *sites, const struct source_context *context, uint32_t cpu)
{
    sites_drop(sites, context, is_on_cpu, &cpu);
}

void sites_free(site_list *sites, const struct source_context *context)
{
    sites_drop(sites, context, NULL, NULL);
    array_free(sites);
}
