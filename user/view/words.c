/* What statuses and reasons are called. */
#include "view/view.h"

static const char *const status_names[] = {
    [VALUE_OK] = "ok",
    [VALUE_SCALED] = "scaled",
    [VALUE_NOT_COUNTED] = "not-counted",
    [VALUE_NOT_SUPPORTED] = "not-supported",
    [VALUE_ABSENT] = "not-counted",
};

static const struct {
    const char *name, *text;
    bool unsupported;
} reasons[] = {
    [REASON_NONE] = {"none", "was counted"},
    [REASON_UNSUPPORTED] = {"unsupported", "is not supported on this machine", true},
    [REASON_DISABLED] = {"disabled", "was disabled"},
    [REASON_NEVER_SCHEDULED] = {"never-scheduled", "was never scheduled on a counter"},
    [REASON_OUTSIDE_WINDOWS] = {"outside-windows", "was not seen in any of the budget's windows"},
    [REASON_READ_FAILED] = {"read-failed", "could not be read"},
    [REASON_NOT_MEASURED] = {"not-measured", "could not be measured for the cgroup"},
    [REASON_NOT_BY_CPU] = {"not-by-cpu", "is not known by CPU for a cgroup"},
    [REASON_NEEDS_SOCKET] = {"needs-socket", "has uncore counts, so it needs a whole socket"},
    [REASON_NEEDS_CORE] = {"needs-core", "holds only when summed over both SMT siblings of a core"},
    [REASON_NOT_PER_CGROUP] = {"not-per-cgroup", "has a formula that holds only for whole CPUs"},
    [REASON_NEEDS_CGROUPS] = {"needs-cgroups",
                              "is kept only for cgroups, so it needs a cgroup option", true},
    [REASON_NO_FILE] = {"no-controller", "needs a controller that the cgroup does not have", true},
    [REASON_OVERLAPS] = {"overlaps", "is known only for one whole subtree of cgroups", true},
    [REASON_NOT_BY_TASK] = {"not-by-task", "is not kept for each process or thread", true},
    [REASON_UNDEFINED] = {"undefined", "divides by zero"},
};

const char *value_status_name(enum value_status status)
{
    return status_names[status];
}

bool value_reason_is_unsupported(enum value_reason reason)
{
    return reasons[reason].unsupported;
}

const char *value_reason_name(enum value_reason reason)
{
    return reasons[reason].name;
}

const char *value_reason_text(enum value_reason reason)
{
    return reasons[reason].text;
}

const char *task_split_name(enum task_split split)
{
    return split == TASK_SPLIT_THREAD ? "thread" : "process";
}

const char *rows_name(const struct view_shape *shape)
{
    if (shape->tasks.by_comm)
        return "comm";
    return shape->by_cgroup ? grouping_name(&shape->grouping) : task_split_name(shape->tasks.split);
}
