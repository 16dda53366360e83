#include "count/bpf/task_namer.h"

#include <errno.h>
#include <string.h>

struct known_task {
    uint32_t number;   /* as in struct cell */
    uint64_t named_ns; /* when the entry with its latest name was made */
};

static struct task_name name_of(const struct task_key *key)
{
    struct task_name name = {key->start_ns, key->id, key->ended != 0, ""};

    memcpy(name.comm, key->comm, sizeof(name.comm) - 1);
    return name;
}

int task_namer_name(struct task_namer *namer, struct snapshot *snapshot,
                    const struct task_entry_key *key, uint64_t made_ns)
{
    const struct task task = {name_of(&key->process), name_of(&key->thread)};
    const uint64_t id = task_name_key(task.thread.id ? &task.thread : &task.process);
    struct known_task *known = hash_map_get(&namer->known, id);

    if (!known) {
        known = arena_alloc(&namer->arena, 1, sizeof(*known));
        if (!known || !hash_map_put(&namer->known, id, known) ||
            !array_push(&snapshot->tasks, task))
            return -ENOMEM;
        *known = (struct known_task){(uint32_t)snapshot->tasks.count, made_ns};
    } else if (made_ns > known->named_ns) {
        snapshot->tasks.items[known->number - 1] = task;
        known->named_ns = made_ns;
    }
    snapshot_last_cell(snapshot)->task = known->number;
    return 0;
}

void task_namer_free(struct task_namer *namer)
{
    hash_map_free(&namer->known);
    arena_free(&namer->arena);
}
