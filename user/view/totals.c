/* The tallies of one row, and their baselines. */
#include <string.h>

#include "view/internal.h"

struct sums *totals_get(struct totals *totals, uint32_t aggr)
{
    if (aggr >= totals->aggr_count) {
        const uint32_t count = aggr + 1;
        struct sums **grown = realloc(totals->by_aggr, count * sizeof(*grown));

        if (!grown)
            return NULL;
        memset(grown + totals->aggr_count, 0, (count - totals->aggr_count) * sizeof(*grown));
        totals->by_aggr = grown;
        totals->aggr_count = count;
    }
    if (!totals->by_aggr[aggr])
        totals->by_aggr[aggr] =
            calloc(1, sizeof(struct sums) + totals->counter_count * sizeof(struct tally));
    return totals->by_aggr[aggr];
}

bool totals_add(struct totals *totals, uint32_t aggr, uint32_t counter, const struct tally *part)
{
    struct sums *sums = totals_get(totals, aggr);

    if (!sums)
        return false;
    tally_add(&sums->tallies[counter], part);
    for (uint32_t i = 0; i < VIEW_BASELINE_LIMIT; i++) {
        if (sums->baselines[i])
            sums->baselines[i][counter].flags |= part->flags;
    }
    return true;
}

struct tally totals_since(const struct totals *totals, uint32_t aggr, uint32_t counter,
                          uint32_t baseline)
{
    const struct sums *sums = totals_find(totals, aggr);

    if (!sums)
        return (struct tally){0};
    if (baseline == NO_BASELINE || !sums->baselines[baseline])
        return sums->tallies[counter];
    return tally_difference(&sums->tallies[counter], &sums->baselines[baseline][counter]);
}

struct tally *totals_get_baseline(struct totals *totals, uint32_t aggr, uint32_t baseline)
{
    struct sums *sums = totals_get(totals, aggr);

    if (!sums || sums->baselines[baseline])
        return sums ? sums->baselines[baseline] : NULL;

    struct tally *base = calloc((size_t)totals->counter_count + 1, sizeof(*base));

    for (uint32_t i = 0; base && i < totals->counter_count; i++)
        base[i].flags = sums->tallies[i].flags;
    return sums->baselines[baseline] = base;
}

bool totals_set_baseline(struct totals *totals, uint32_t baseline, struct totals *heir)
{
    for (uint32_t aggr = 0; aggr < totals->aggr_count; aggr++) {
        if (!totals->by_aggr[aggr])
            continue;

        struct tally *base = totals_get_baseline(totals, aggr, baseline);
        struct tally *heirs = heir ? totals_get_baseline(heir, aggr, baseline) : NULL;

        if (!base || (heir && !heirs))
            return false;
        for (uint32_t i = 0; i < totals->counter_count; i++) {
            const struct tally gain = totals_since(totals, aggr, i, baseline);

            /* A lower baseline is a larger difference. */
            if (heirs) {
                const uint32_t flags = heirs[i].flags | gain.flags;

                heirs[i] = tally_difference(&heirs[i], &gain);
                heirs[i].flags = flags;
            }
            base[i] = totals->by_aggr[aggr]->tallies[i];
            base[i].flags = 0;
        }
    }
    return true;
}

void totals_clear(struct totals *totals)
{
    for (uint32_t aggr = 0; aggr < totals->aggr_count; aggr++) {
        struct sums *sums = totals->by_aggr[aggr];

        if (!sums)
            continue;
        for (uint32_t i = 0; i < VIEW_BASELINE_LIMIT; i++)
            free(sums->baselines[i]);
        free(sums->spreads);
        free(sums->debts);
        free(sums);
    }
    free(totals->by_aggr);
    totals->by_aggr = NULL;
    totals->aggr_count = 0;
}
