#include "count/bpf/waits.h"

#include <bpf/bpf.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "count/bpf/program.h"
#include "count/bpf/read_method.h"

enum {
    TRACES_PER_BATCH = 512,
};

_Static_assert(TOOL_WAITS - TOOL_WAIT_TIME == WAIT_WORD_WAITS &&
                   TOOL_PREEMPTIONS - TOOL_WAIT_TIME == WAIT_WORD_PREEMPTIONS,
               "the events are in the order of their words");

static void mark_unsupported(const struct source_context *context, const char *reason)
{
    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        struct counter_setup *setup = &context->setups[i];

        if (counter_key_is_wait(&context->options->counters[i].key) && !setup->unsupported[0])
            snprintf(setup->unsupported, sizeof(setup->unsupported), "%s", reason);
    }
}

/* The file is missing without sched_info, and has zeroes where that is switched off. */
static bool kernel_stamps_tasks(const char *procfs)
{
    char text[96];

    return file_read_small(text, sizeof(text), "%s/self/schedstat", procfs) == 0 &&
           strcmp(text, "0 0 0") != 0;
}

void waits_set_up(const struct source_context *context)
{
    const struct collector_options *options = context->options;
    const struct counter_setup *first = NULL;

    for (uint32_t i = options->counter_count; i-- > 0;) {
        if (counter_key_is_wait(&options->counters[i].key))
            first = &context->setups[i];
    }
    if (!first)
        return;
    if (options->target == TARGET_TASKS)
        mark_unsupported(context, "it needs BPF, which counts cgroups and CPUs: add --all-cgroups");
    else if (first->source != SOURCE_BPF)
        mark_unsupported(context, "it needs BPF; read() cannot count it");
    else if (options->hook == HOOK_PERF_EVENT)
        mark_unsupported(context, "it needs --hook sched-switch, which sees every switch");
    else if (!kernel_stamps_tasks(options->roots.procfs))
        mark_unsupported(context, "it needs a kernel with CONFIG_SCHED_INFO, and that switched on");
}

void waits_give_up(const struct source_context *context)
{
    mark_unsupported(context, "BPF cannot find the run queue: that needs CONFIG_FAIR_GROUP_SCHED");
}

void waits_assign(const struct source_context *context, struct counter_layout *layouts,
                  struct tally_config *config)
{
    const struct collector_options *options = context->options;

    config->wait_word = config->traces_waits = 0;
    for (uint32_t i = 0; i < options->counter_count; i++) {
        const struct counter_key *key = &options->counters[i].key;

        if (!counter_key_is_wait(key) || !source_counts(context, SOURCE_BPF, i))
            continue;
        config->wait_word = config->entry_words;
        if (counter_key_wait_quantile(key) > 0) {
            config->traces_waits = true;
            continue;
        }
        config->traces_waits |= key->config[0] == TOOL_WAIT_TIME && options->traces_waits;
        layouts[i] = (struct counter_layout){METHOD_WAITS, TIMES_OF_SLICE,
                                             .word = config->wait_word +
                                                     (uint32_t)(key->config[0] - TOOL_WAIT_TIME)};
    }
    config->entry_words += config->wait_word ? WAIT_WORDS : 0;
}

/* False for a cgroup whose name was lost, or that is retired: what it did stays unknown. */
static bool find_owner(const struct cgroup_watch *watch, uint64_t id, uint64_t *owner)
{
    if (id == TALLY_IDLE_ID || id == TALLY_THROTTLED_ID)
        *owner = id == TALLY_IDLE_ID ? OWNER_IDLE : OWNER_THROTTLED;
    else if (!watch)
        *owner = OWNER_HOST;
    else
        *owner = cgroup_tree_find(&watch->tree, id) ? id : OWNER_OUTSIDE;
    return *owner != OWNER_OUTSIDE || (watch && watch->tree.partial);
}

static bool add_trace(struct wait_trace *trace, const struct cgroup_watch *watch,
                      const struct listed_trace *item)
{
    const struct trace_value value = item->value;
    uint64_t victim, culprit;

    if (!find_owner(watch, item->victim, &victim))
        return true;
    if (item->subject >= TRACE_FIRST_BUCKET && item->subject < TALLY_UNKNOWN_ID)
        return array_push(&trace->buckets, (struct wait_bucket){victim, value.sum, value.largest});
    return value.sum == 0 || !find_owner(watch, item->subject, &culprit) ||
           array_push(&trace->causes, (struct wait_cause){victim, culprit, value.sum});
}

/* The CPU has left this buffer, and the flush has ordered its stores before us. */
static bool drain_list(const struct tally_program *program, uint32_t cpu, uint32_t buffer,
                       const struct cgroup_watch *watch, struct wait_trace *trace)
{
    const struct listed_trace *list = program_trace_list(program, cpu, buffer);
    uint32_t *listed = &program_cpu_state(program, cpu)->waits.listed[buffer];

    for (; *listed > 0; --*listed) {
        if (!add_trace(trace, watch, &list[*listed - 1]))
            return false;
    }
    return true;
}

int waits_drain(const struct cgroup_watch *watch, const struct tally_program *program,
                uint32_t buffer, struct wait_trace *trace)
{
    const struct tally_bpf *skeleton = program->skeleton;
    const int map = bpf_map__fd(buffer ? skeleton->maps.traces_1 : skeleton->maps.traces_0);
    struct trace_key keys[TRACES_PER_BATCH];
    struct trace_value values[TRACES_PER_BATCH];
    uint32_t position = 0;
    /* As for the entries, the flush has ordered every CPU's additions before us. */
    bool more =
        __atomic_exchange_n(&program_signals(program)->traces[buffer], 0, __ATOMIC_RELAXED) > 0;

    for (uint32_t cpu = 0; program->options.config.traces_waits && cpu < program->options.cpu_limit;
         cpu++) {
        if (!drain_list(program, cpu, buffer, watch, trace))
            return -ENOMEM;
    }
    for (bool first = true; more; first = false) {
        uint32_t count = TRACES_PER_BATCH;

        more = bpf_map_lookup_and_delete_batch(map, first ? NULL : &position, &position, keys,
                                               values, &count, NULL) == 0;
        if (!more && errno != ENOENT)
            return -errno;
        for (uint32_t i = 0; i < count; i++) {
            if (!add_trace(trace, watch,
                           &(struct listed_trace){keys[i].victim, keys[i].subject, values[i]}))
                return -ENOMEM;
        }
    }
    wait_trace_merge(trace);
    return 0;
}
