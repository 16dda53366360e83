/* The read source on whole CPUs: -a and -C, uncore PMUs, and the host's part of a cgroup run. */
#include "count/read/target_counters.h"

struct read_source {
    struct source source;
    target_list targets;
    /* When their CPU goes offline, the driver moves these to another, where they go on counting. */
    target_list uncore;
    bool started;
};

static struct perf_target uncore_target(uint32_t cpu)
{
    return (struct perf_target){.kind = PERF_TARGET_UNCORE, .cpu = cpu};
}

static int start(struct source *source, struct error *err)
{
    struct read_source *reader = (struct read_source *)source;
    const int result = targets_start(&reader->uncore, 0, source->context, true, err);

    reader->started = true;
    return result < 0 ? result : targets_start(&reader->targets, 0, source->context, true, err);
}

static int mark(struct source *source, struct error *err)
{
    struct read_source *reader = (struct read_source *)source;
    const int result = targets_read(&reader->uncore, source->context, err);

    return result < 0 ? result : targets_read(&reader->targets, source->context, err);
}

static int stop(struct source *source, struct error *err)
{
    struct read_source *reader = (struct read_source *)source;

    (void)err;
    reader->started = false;
    targets_stop(&reader->uncore, source->context);
    targets_stop(&reader->targets, source->context);
    return 0;
}

static void drop_cpu(struct source *source, uint32_t cpu)
{
    targets_drop_cpu(&((struct read_source *)source)->targets, source->context, cpu);
}

static int add_cpu(struct source *source, uint32_t cpu, struct error *err)
{
    struct read_source *reader = (struct read_source *)source;
    const size_t first = reader->targets.count;
    const int result =
        targets_add(&reader->targets, source->context, OWNER_HOST, cpu_target(cpu), err);

    if (result < 0 || !reader->started)
        return result == -ESRCH ? 0 : result;
    return targets_start(&reader->targets, first, source->context, true, err);
}

static void close_source(struct source *source)
{
    targets_free(&((struct read_source *)source)->uncore, source->context);
    targets_free(&((struct read_source *)source)->targets, source->context);
    free(source);
}

int read_source_open(struct source **out, struct source_context *context, struct error *err)
{
    static const struct source_operations operations = {
        .start = start,
        .mark = mark,
        .stop = stop,
        .drop_cpu = drop_cpu,
        .add_cpu = add_cpu,
        .close = close_source,
    };
    size_t descriptors = 0;

    CPU_SET_FOR_EACH(cpu, &context->online)
        descriptors += counters_at(context, SOURCE_READ, cpu_target(cpu)) +
                       counters_at(context, SOURCE_READ, uncore_target(cpu));
    if (descriptors == 0)
        return 0;

    struct read_source *reader = source_new(out, sizeof(*reader), &operations, context);

    if (!reader)
        return error_no_memory(err);

    int result = descriptors_reserve(context, descriptors, err);

    CPU_SET_FOR_EACH(cpu, &context->online) {
        if (result == 0)
            result = targets_add(&reader->uncore, context, OWNER_HOST, uncore_target(cpu), err);
        if (result == 0 || result == -ESRCH)
            result = add_cpu(*out, cpu, err);
    }
    return result;
}
