/* A snapshot's trace of waits. Each victim is stored as the step from the one before. */
#include "record/internal.h"

static void put_waits(struct buffer *out, const struct snapshot *snapshot, const uint32_t *order)
{
    const struct wait_trace *trace = &snapshot->waits;
    uint64_t last = 0;

    (void)order;
    if (trace->causes.count + trace->buckets.count == 0)
        return;
    put_number(out, trace->causes.count);
    ARRAY_FOR_EACH(cause, &trace->causes) {
        put_number(out, cause->victim - last);
        put_number(out, cause->culprit);
        put_number(out, cause->ns);
        last = cause->victim;
    }
    last = 0;
    put_number(out, trace->buckets.count);
    ARRAY_FOR_EACH(bucket, &trace->buckets) {
        put_number(out, bucket->owner - last);
        put_number(out, bucket->count);
        put_number(out, bucket->longest_ns);
        last = bucket->owner;
    }
}

static bool take_waits(struct cursor *in, struct snapshot *snapshot)
{
    struct wait_cause cause = {0};
    struct wait_bucket bucket = {0};

    for (uint64_t left = take_number(in); left > 0 && !in->failed; left--) {
        cause.victim += take_number(in);
        cause.culprit = take_number(in);
        cause.ns = take_number(in);
        if (!array_push(&snapshot->waits.causes, cause))
            return false;
    }
    for (uint64_t left = take_number(in); left > 0 && !in->failed; left--) {
        bucket.owner += take_number(in);
        bucket.count = take_number(in);
        bucket.longest_ns = take_number(in);
        if (!array_push(&snapshot->waits.buckets, bucket))
            return false;
    }
    return true;
}

const struct snapshot_part waits_part = {put_waits, take_waits};
