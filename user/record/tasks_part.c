/* A snapshot's tasks, and the task of each cell. */
#include <string.h>

#include "record/internal.h"

static void put_name(struct buffer *out, const struct task_name *name)
{
    put_number(out, name->id);
    put_number(out, name->start_ns);
    put_number(out, name->ended);
    put_text(out, name->comm);
}

static void take_name(struct cursor *in, struct task_name *name)
{
    name->id = take_at_most(in, UINT32_MAX);
    name->start_ns = take_number(in);
    name->ended = take_at_most(in, 1);
    if (!cursor_require(in, memccpy(name->comm, take_text(in), '\0', sizeof(name->comm)) != NULL))
        name->comm[0] = '\0';
}

static void put_tasks(struct buffer *out, const struct snapshot *snapshot, const uint32_t *order)
{
    if (!snapshot->task_split)
        return;
    put_number(out, snapshot->task_split);
    put_number(out, snapshot->tasks.count);
    ARRAY_FOR_EACH(task, &snapshot->tasks) {
        put_name(out, &task->process);
        if (snapshot->task_split == TASK_SPLIT_THREAD)
            put_name(out, &task->thread);
    }
    for (size_t i = 0; i < snapshot->cells.count; i++)
        put_number(out, snapshot->cells.items[order[i]].task);
}

static bool take_tasks(struct cursor *in, struct snapshot *snapshot)
{
    snapshot->task_split = take_at_most(in, TASK_SPLIT_THREAD);
    for (uint32_t left = take_at_most(in, UINT32_MAX); left > 0 && !in->failed; left--) {
        struct task task = {0};

        take_name(in, &task.process);
        if (snapshot->task_split == TASK_SPLIT_THREAD)
            take_name(in, &task.thread);
        if (!array_push(&snapshot->tasks, task))
            return false;
    }
    ARRAY_FOR_EACH(cell, &snapshot->cells)
        cell->task = take_at_most(in, (uint32_t)snapshot->tasks.count);
    return true;
}

const struct snapshot_part tasks_part = {put_tasks, take_tasks};
