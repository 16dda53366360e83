#include "count/counter_open.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "count/privilege.h"

enum {
    /* For the maps, the programs, output files and a server's connections. */
    SPARE_DESCRIPTORS = 32,
};

/* The headers of Linux before 6.3 end the attributes short of config3, which the kernel may take.
 */
union counter_attr {
    struct perf_event_attr fields;
    struct {
        uint8_t earlier[PERF_ATTR_SIZE_VER7];
        uint64_t config3;
    } tail;
};

static int open_with_config3(const struct perf_event_attr *attr, uint64_t config3,
                             struct perf_target target, int group_fd)
{
    const uint64_t flags =
        PERF_FLAG_FD_CLOEXEC | (target.kind == PERF_TARGET_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
    /* The kernel writes to it when it finds the size too large. */
    union counter_attr copy = {.fields = *attr};

    copy.tail.config3 = config3;
    if (config3)
        copy.fields.size = sizeof(copy);

    const int64_t fd = syscall(
        SYS_perf_event_open, &copy,
        target.kind == PERF_TARGET_CPU || target.kind == PERF_TARGET_UNCORE ? -1 : target.pid,
        (int32_t)target.cpu, group_fd, flags);

    return fd < 0 ? -errno : (int)fd;
}

int perf_open(const struct perf_event_attr *attr, struct perf_target target, int group_fd)
{
    return open_with_config3(attr, 0, target, group_fd);
}

/* No driver moves a gauge to another CPU, so it comes and goes with its own. */
static bool counter_suits(const struct counter *counter, enum perf_target_kind kind)
{
    if (!counter_is_uncore(counter))
        return kind != PERF_TARGET_UNCORE;
    return kind == (counter->traits.kind == KIND_GAUGE ? PERF_TARGET_CPU : PERF_TARGET_UNCORE);
}

/* msr reads free-running registers, and so has no counters to run out of. */
bool counter_can_multiplex(const struct counter_key *key)
{
    return !counts_in_software(key->type) && strcmp(key->pmu, "msr") != 0;
}

bool group_can_multiplex(const struct source_context *context, enum counter_source source,
                         uint32_t leader)
{
    for (uint32_t i = leader; i < context->options->counter_count; i++) {
        if (source_counts(context, source, i) && context->setups[i].leader == leader &&
            counter_can_multiplex(&context->options->counters[i].key))
            return true;
    }
    return false;
}

bool counter_belongs_at(const struct source_context *context, enum counter_source source,
                        uint32_t counter, struct perf_target target)
{
    const struct counter *planned = &context->options->counters[counter];

    if (!source_counts(context, source, counter) || context->setups[counter].without_event ||
        planned->key.type == COUNTER_TYPE_TOOL || !counter_suits(planned, target.kind))
        return false;
    if (target.kind == PERF_TARGET_THREAD)
        return true;
    return cpu_set_has(&planned->cpus, target.cpu) &&
           (counter_is_uncore(planned) || context->options->target != TARGET_TASKS);
}

size_t counters_at(const struct source_context *context, enum counter_source source,
                   struct perf_target target)
{
    size_t count = 0;

    for (uint32_t i = 0; i < context->options->counter_count; i++)
        count += counter_belongs_at(context, source, i, target);
    return count;
}

static size_t descriptors_in_use(const char *procfs)
{
    char path[PATH_MAX];
    size_t count = 0;

    snprintf(path, sizeof(path), "%s/self/fd", procfs);

    DIR *folder = opendir(path);

    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

int descriptors_reserve(const struct source_context *context, size_t more, struct error *err)
{
    const size_t needed =
        descriptors_in_use(context->options->roots.procfs) + more + SPARE_DESCRIPTORS;
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || needed <= limit.rlim_cur)
        return 0;
    error_set(err, ERROR_SYSTEM, 0, "counting needs %zu descriptors, and the limit is %" PRIu64,
              needed, (uint64_t)limit.rlim_cur);
    error_hint(err, "raise it (ulimit -n %zu), or count fewer events, CPUs or cgroups", needed);
    return -EMFILE;
}

static bool means_unsupported(int result)
{
    return result == -EINVAL || result == -ENOENT || result == -ENOSYS || result == -ENXIO ||
           result == -EOPNOTSUPP || result == -ENODEV || result == -E2BIG || result == -ENOSPC;
}

static bool means_refused(int result)
{
    return result == -EACCES || result == -EPERM;
}

static int open_as(const struct source_context *context, uint32_t counter,
                   struct perf_event_attr attr, struct perf_target target, int group_fd)
{
    const bool leads = group_fd < 0;

    attr.size = attr.size ? attr.size : sizeof(attr);
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.disabled = leads;
    attr.pinned &= leads;
    attr.exclusive &= leads;
    attr.inherit = target.kind == PERF_TARGET_THREAD && !context->options->no_inherit;
    attr.enable_on_exec =
        leads && target.kind == PERF_TARGET_THREAD && context->options->start_at_exec;
    return open_with_config3(&attr, context->options->counters[counter].key.config[3], target,
                             group_fd);
}

/* Gives up one nicety that may be the cause of `result`. False when none is left. */
static bool relax(struct counter_setup *setup, const struct counter *planned,
                  struct perf_target target, int result)
{
    struct perf_event_attr *attr = &setup->attr;

    if (means_refused(result)) {
        if (target.kind != PERF_TARGET_THREAD || attr->exclude_kernel || attr->exclude_user)
            return false;
        attr->exclude_kernel = attr->exclude_hv = 1;
        setup->user_only = true;
        return true;
    }
    if (result != -EINVAL && result != -EOPNOTSUPP)
        return false;
    if (planned->precise == PRECISE_HIGHEST && attr->precise_ip > 0) {
        attr->precise_ip = (attr->precise_ip - 1U) & 3U;
        return true;
    }
    /* Apple's driver cannot count guests, and wants that said. */
    if (result == -EOPNOTSUPP && !attr->exclude_guest && !attr->exclude_host) {
        attr->exclude_guest = 1;
        return true;
    }
    return false;
}

static int open_relaxing(struct source_context *context, uint32_t counter,
                         struct perf_target target, int group_fd)
{
    struct counter_setup trial = context->setups[counter];
    int fd = open_as(context, counter, trial.attr, target, group_fd);

    while (fd < 0 && relax(&trial, &context->options->counters[counter], target, fd))
        fd = open_as(context, counter, trial.attr, target, group_fd);
    if (fd >= 0 && trial.attr.exclude_guest != context->setups[counter].attr.exclude_guest)
        log_printf(context->options->log, LOG_LEVEL_DEBUG,
                   "%s leaves guests out, as its PMU demands",
                   context->options->counters[counter].name);
    if (fd >= 0)
        context->setups[counter] = trial;
    /* If it cannot be had at user level either, the cause is the privilege. */
    return fd == -EINVAL && trial.user_only ? -EACCES : fd;
}

static void mark_unsupported(struct source_context *context, uint32_t counter, const char *reason)
{
    struct counter_setup *setups = context->setups;
    uint32_t heir = 0;

    snprintf(setups[counter].unsupported, sizeof(setups[counter].unsupported), "%s", reason);
    /* The rest of its group still counts, and still together. */
    for (uint32_t i = counter + 1; i < context->options->counter_count; i++) {
        if (setups[i].leader == counter) {
            heir = heir ? heir : i;
            setups[i].leader = heir;
        }
    }
}

static const char *reason_for(int result)
{
    if (result == -ENOENT || result == -ENODEV)
        return "no PMU of this machine has it";
    if (result == -ENOSPC)
        return "the hardware has no free place for it";
    return "the kernel refuses it";
}

/* The first opening: settles the counter's bits, its group and whether it is supported. */
static int open_first(struct source_context *context, uint32_t counter, struct perf_target target,
                      int group_fd)
{
    const struct counter *planned = &context->options->counters[counter];
    int fd = open_relaxing(context, counter, target, group_fd);

    if (means_unsupported(fd) && group_fd >= 0 && !planned->needs_group) {
        fd = open_relaxing(context, counter, target, -1);
        if (fd >= 0 && context->options->counters[planned->leader].weak) {
            log_printf(context->options->log, LOG_LEVEL_DEBUG,
                       "%s does not fit its group, and is counted apart", planned->name);
            context->setups[counter].leader = counter;
        } else if (fd >= 0) {
            close(fd);
            mark_unsupported(context, counter, "it does not fit its group; add :W to split it");
            return -EINVAL;
        }
    }
    if (means_unsupported(fd))
        mark_unsupported(context, counter, reason_for(fd));
    context->setups[counter].has_opened = fd >= 0;
    return fd;
}

static int explain_failure(const struct source_context *context, uint32_t counter,
                           struct perf_target target, int result, struct error *err)
{
    const char *name = context->options->counters[counter].name;

    if (target.kind == PERF_TARGET_THREAD)
        result = error_system(err, -result, "cannot open %s for process %d", name, target.pid);
    else
        result = error_system(err, -result, "cannot open %s on CPU %u", name, target.cpu);
    if (means_refused(result))
        privileges_explain_perf(&context->options->roots, err);
    else if (result == -EMFILE)
        error_hint(err, "raise the limit on descriptors (ulimit -n)");
    else if (result == -EBUSY)
        error_hint(err, "another program has this PMU to itself; try again when it is done");
    return result;
}

static bool target_is_gone(const struct counter_setup *setup, struct perf_target target, int result)
{
    if (target.kind == PERF_TARGET_THREAD)
        return result == -ESRCH;
    return setup->has_opened &&
           (result == -ENODEV || (target.kind == PERF_TARGET_CGROUP && result == -ENOENT));
}

static int set_filter(const struct counter *counter, int fd, struct error *err)
{
    if (!counter->filter || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, counter->filter) == 0)
        return 0;
    if (errno != EINVAL)
        return error_system(err, errno, "cannot set the filter of %s", counter->name);
    error_set(err, ERROR_INPUT, 0, "the kernel refuses the filter '%s' for %s", counter->filter,
              counter->name);
    error_hint(err, "a tracepoint's fields are in its file 'format', below events/ in tracefs");
    return -EINVAL;
}

int counters_open(struct source_context *context, enum counter_source source,
                  struct perf_target target, int *fds, struct error *err)
{
    for (uint32_t i = 0; i < context->options->counter_count; i++)
        fds[i] = -1;
    return counters_reopen(context, source, target, fds, err);
}

int counters_reopen(struct source_context *context, enum counter_source source,
                    struct perf_target target, int *fds, struct error *err)
{
    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        const struct counter_setup *setup = &context->setups[i];

        if (fds[i] >= 0 || !counter_belongs_at(context, source, i, target))
            continue;

        const int fd = setup->has_opened
                           ? open_as(context, i, setup->attr, target, fds[setup->leader])
                           : open_first(context, i, target, fds[setup->leader]);

        if (fd >= 0) {
            const int result = set_filter(&context->options->counters[i], fd, err);

            fds[i] = fd;
            if (result < 0) {
                counters_close(context, fds);
                return result;
            }
        } else if (!setup->unsupported[0]) {
            counters_close(context, fds);
            return target_is_gone(setup, target, fd) ? -ESRCH
                                                     : explain_failure(context, i, target, fd, err);
        }
    }
    return 0;
}

int counters_switch(const struct source_context *context, const int *fds, bool enabled)
{
    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        const uint32_t leader = context->setups[i].leader;

        if (fds[i] >= 0 && (leader == i || fds[leader] < 0) &&
            ioctl(fds[i], enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0)
            return -errno;
    }
    return 0;
}

void counters_close(const struct source_context *context, int *fds)
{
    for (uint32_t i = context->options->counter_count; i-- > 0;)
        file_close(&fds[i]);
}

bool counter_read(int fd, struct reading *out)
{
    uint64_t values[3];

    if (TEMP_FAILURE_RETRY(read(fd, values, sizeof(values))) != (ssize_t)sizeof(values))
        return false;
    *out = (struct reading){values[0], values[1], values[2], READING_OK};
    return true;
}
