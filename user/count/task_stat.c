#include "count/task_stat.h"

#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "count/tool/times.h"

/* Of /proc/PID/stat, counted from 1 as in proc(5). */
enum process_field {
    FIELD_PARENT = 4,
    FIELD_USER = 14,
    FIELD_SYSTEM,
    FIELD_CHILDREN_USER,
    FIELD_CHILDREN_SYSTEM,
    FIELD_START = 22,
};

bool task_stat_read(const char *procfs, pid_t pid, bool as_thread, struct task_stat *out)
{
    uint64_t fields[FIELD_START + 1];
    char text[1024];

    if ((as_thread ? file_read_small(text, sizeof(text), "%s/%d/task/%d/stat", procfs, pid, pid)
                   : file_read_small(text, sizeof(text), "%s/%d/stat", procfs, pid)) < 0)
        return false;

    /* The name may hold anything, but is followed by the last bracket and a one-letter state. */
    const char *name = strchr(text, '(');
    char *at = strrchr(text, ')');

    if (!name || !at || at < name || strlen(at) < strlen(") S "))
        return false;
    *out = (struct task_stat){.pid = pid};
    memcpy(out->comm, name + 1, MIN((size_t)(at - name - 1), sizeof(out->comm) - 1));
    at += strlen(") S ");
    for (size_t i = FIELD_PARENT; i <= FIELD_START; i++)
        fields[i] = strtoull(at, &at, 10);
    if (as_thread)
        fields[FIELD_CHILDREN_USER] = fields[FIELD_CHILDREN_SYSTEM] = 0;
    out->parent = (pid_t)fields[FIELD_PARENT];
    out->start_ns = ticks_to_ns(fields[FIELD_START]);
    out->times.user_ns = ticks_to_ns(fields[FIELD_USER] + fields[FIELD_CHILDREN_USER]);
    out->times.system_ns = ticks_to_ns(fields[FIELD_SYSTEM] + fields[FIELD_CHILDREN_SYSTEM]);
    return true;
}

pid_t task_process_of(const char *procfs, pid_t thread)
{
    char text[512] = "";

    file_read_small(text, sizeof(text), "%s/%d/status", procfs, thread);

    const char *line = strstr(text, "\nTgid:");

    return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : thread;
}
