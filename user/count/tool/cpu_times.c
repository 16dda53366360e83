/* user_time and system_time of whole CPUs, from /proc/stat. */
#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "count/tool/times.h"

enum {
    PROC_STAT_LIMIT = 64 << 20,
};

enum stat_column {
    COLUMN_USER,
    COLUMN_NICE,
    COLUMN_SYSTEM,
    COLUMN_IDLE,
    COLUMN_IOWAIT,
    COLUMN_IRQ,
    COLUMN_SOFTIRQ,
    COLUMNS,
};

struct cpu_times_source {
    struct source source;
    struct cpu_set cpus;
    struct cpu_set known;   /* those that `last` holds */
    struct cpu_times *last; /* by CPU */
    struct buffer text;
};

/* The same sums as in the root cgroup's cpu.stat, so that a tree adds up. */
static struct cpu_times parse_times(char *text)
{
    uint64_t ticks[COLUMNS];

    for (size_t i = 0; i < COLUMNS; i++)
        ticks[i] = strtoull(text, &text, 10);
    return (struct cpu_times){
        ticks_to_ns(ticks[COLUMN_USER] + ticks[COLUMN_NICE]),
        ticks_to_ns(ticks[COLUMN_SYSTEM] + ticks[COLUMN_IRQ] + ticks[COLUMN_SOFTIRQ]),
    };
}

/* `span` may be NULL while no CPU is known. */
static int read_times(struct cpu_times_source *times, const struct span *span, struct error *err)
{
    const struct source_context *context = times->source.context;
    const char *procfs = context->options->roots.procfs;
    int result = file_read(&times->text, PROC_STAT_LIMIT, "%s/stat", procfs);

    if (result < 0)
        return error_system(err, -result, "cannot read %s/stat", procfs);
    for (const char *line = buffer_text(&times->text);
         result == 0 && (line = strstr(line, "\ncpu"));) {
        char *columns;

        line += strlen("\ncpu");

        const uint32_t cpu = (uint32_t)strtoul(line, &columns, 10);

        if (!isdigit((unsigned char)*line) || !cpu_set_has(&times->cpus, cpu))
            continue;

        const struct cpu_times now = parse_times(columns);

        if (cpu_set_has(&times->known, cpu))
            result = tool_times_add(context, span, OWNER_HOST, cpu, &times->last[cpu], &now, err);
        else
            times->last[cpu] = now;
        cpu_set_add(&times->known, cpu);
    }
    return result;
}

static bool list_readings(const struct source *source, last_readings *out)
{
    const struct cpu_times_source *times = (const struct cpu_times_source *)source;

    CPU_SET_FOR_EACH(cpu, &times->known) {
        const struct cpu_times *last = &times->last[cpu];

        if (!array_push(out,
                        (struct last_reading){OWNER_HOST, cpu, TOOL_USER_TIME, last->user_ns}) ||
            !array_push(out,
                        (struct last_reading){OWNER_HOST, cpu, TOOL_SYSTEM_TIME, last->system_ns}))
            return false;
    }
    return true;
}

/* The first span takes in an outage, so its baseline is what an earlier process read last. */
static int go_back(struct cpu_times_source *times, struct error *err)
{
    const struct source_context *context = times->source.context;
    int result = 0;

    CPU_SET_FOR_EACH(cpu, &times->known) {
        struct last_reading user = {OWNER_HOST, cpu, .tool = TOOL_USER_TIME};
        struct last_reading system = {OWNER_HOST, cpu, .tool = TOOL_SYSTEM_TIME};

        if (resumption_find_reading(context->options->resumption, &user) &&
            resumption_find_reading(context->options->resumption, &system))
            times->last[cpu] = (struct cpu_times){user.value, system.value};
        else if (result == 0)
            result = tool_times_add(context, &(struct span){0}, OWNER_HOST, cpu, &times->last[cpu],
                                    NULL, err);
    }
    return result;
}

static int start(struct source *source, struct error *err)
{
    struct cpu_times_source *times = (struct cpu_times_source *)source;

    times->known = (struct cpu_set){0};

    const int result = read_times(times, NULL, err);

    return result == 0 && resumption_start_ns(source->context->options->resumption)
               ? go_back(times, err)
               : result;
}

static int collect(struct source *source, struct span *span, struct error *err)
{
    return read_times((struct cpu_times_source *)source, span, err);
}

static void close_source(struct source *source)
{
    struct cpu_times_source *times = (struct cpu_times_source *)source;

    buffer_free(&times->text);
    free(times->last);
    free(times);
}

int cpu_times_open(struct source **out, struct source_context *context, struct error *err)
{
    static const struct source_operations operations = {
        .start = start,
        .collect = collect,
        .list_readings = list_readings,
        .close = close_source,
    };
    struct cpu_set cpus;

    if (!tool_times_wanted(context, &cpus))
        return 0;

    struct cpu_times_source *times = source_new(out, sizeof(*times), &operations, context);

    if (!times)
        return error_no_memory(err);
    times->cpus = cpus;
    times->last = calloc(CPU_LIMIT, sizeof(*times->last));
    return times->last ? 0 : error_no_memory(err);
}
