#include "model/waits.h"

#include <sys/param.h>

enum {
    FIRST_BIT = 10,
    STEP_BITS = 2,
    STEPS = 1 << STEP_BITS,
};

uint32_t wait_bucket_of(uint64_t ns)
{
    if (ns >> FIRST_BIT == 0)
        return 0;

    const uint32_t top_bit = 63 - (uint32_t)__builtin_clzll(ns);
    const uint32_t step = (uint32_t)(ns >> (top_bit - STEP_BITS)) % STEPS;

    return MIN(1 + (top_bit - FIRST_BIT) * STEPS + step, (uint32_t)WAIT_BUCKETS - 1);
}

uint64_t wait_bucket_start(uint32_t bucket)
{
    if (bucket == 0)
        return 0;
    return (uint64_t)(STEPS + (bucket - 1) % STEPS)
           << (FIRST_BIT - STEP_BITS + (bucket - 1) / STEPS);
}

bool wait_trace_add(struct wait_trace *sum, const struct wait_trace *part)
{
    ARRAY_FOR_EACH(cause, &part->causes) {
        if (!array_push(&sum->causes, *cause))
            return false;
    }
    ARRAY_FOR_EACH(bucket, &part->buckets) {
        if (!array_push(&sum->buckets, *bucket))
            return false;
    }
    return true;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_causes(const void *left, const void *right)
{
    const struct wait_cause *a = left, *b = right;

    return a->victim != b->victim ? compare_numbers(a->victim, b->victim)
                                  : compare_numbers(a->culprit, b->culprit);
}

static int compare_buckets(const void *left, const void *right)
{
    const struct wait_bucket *a = left, *b = right;

    return a->owner != b->owner
               ? compare_numbers(a->owner, b->owner)
               : compare_numbers(wait_bucket_of(a->longest_ns), wait_bucket_of(b->longest_ns));
}

static void merge_causes(struct wait_trace *trace)
{
    struct wait_cause *last = trace->causes.items;

    qsort(last, trace->causes.count, sizeof(*last), compare_causes);
    for (size_t i = 1; i < trace->causes.count; i++) {
        const struct wait_cause *cause = &trace->causes.items[i];

        if (compare_causes(last, cause) == 0)
            last->ns += cause->ns;
        else
            *++last = *cause;
    }
    trace->causes.count = (size_t)(last - trace->causes.items) + 1;
}

static void merge_buckets(struct wait_trace *trace)
{
    struct wait_bucket *last = trace->buckets.items;

    qsort(last, trace->buckets.count, sizeof(*last), compare_buckets);
    for (size_t i = 1; i < trace->buckets.count; i++) {
        const struct wait_bucket *bucket = &trace->buckets.items[i];

        if (compare_buckets(last, bucket) != 0) {
            *++last = *bucket;
            continue;
        }
        last->count += bucket->count;
        last->longest_ns = MAX(last->longest_ns, bucket->longest_ns);
    }
    trace->buckets.count = (size_t)(last - trace->buckets.items) + 1;
}

void wait_trace_merge(struct wait_trace *trace)
{
    if (trace->causes.count > 1)
        merge_causes(trace);
    if (trace->buckets.count > 1)
        merge_buckets(trace);
}

void wait_trace_free(struct wait_trace *trace)
{
    array_free(&trace->causes);
    array_free(&trace->buckets);
}
