/*
 * The rows of processes, threads and command names. Each is a node below its cgroup's, so its
 * counts go on up the tree, and the rows add up by construction. Which row will hold a cgroup's
 * counts may be learnt late, so the tasks stay with their cgroup until it retires or is listed.
 *
 * The number of rows is bounded: after each snapshot, the least busy of those that are too many are
 * folded into their cgroups' overflow rows.
 */
#include <stdio.h>
#include <string.h>

#include "view/internal.h"

#define OVERFLOW_NAME "(overflow)"

struct task_node {
    struct node node; /* first, so that a node leads here */
    struct task task;
    uint64_t work_ns; /* during tasks_trim() */
    char name[TASK_COMM_SIZE + sizeof("-4294967295")];
};

struct task_rows {
    struct hash_map by_key;
    struct task_node *overflow;
};

typedef ARRAY(struct task_node *) task_list;

static const struct task_name *name_of(const struct node_set *nodes, const struct task *task)
{
    return nodes->task_options.split == TASK_SPLIT_THREAD ? &task->thread : &task->process;
}

static struct task_node *find(const struct node_set *nodes, const struct task_rows *rows,
                              const struct task *task)
{
    const struct task_name *name = name_of(nodes, task);

    return nodes->task_options.by_comm ? hash_map_get_text(&rows->by_key, name->comm)
                                       : hash_map_get(&rows->by_key, task_name_key(name));
}

static bool differs(const struct task_name *a, const struct task_name *b)
{
    return a->ended != b->ended || strcmp(a->comm, b->comm) != 0;
}

/* As perf calls a thread. */
static void describe(const struct node_set *nodes, struct task_node *row, const struct task *task)
{
    const struct task_name *name = name_of(nodes, task);

    row->task = *task;
    row->node.row.task = &row->task;
    if (nodes->task_options.by_comm)
        snprintf(row->name, sizeof(row->name), "%s", name->comm);
    else
        snprintf(row->name, sizeof(row->name), "%s-%u", name->comm, name->id);
}

static struct task_node *make(struct node *holder)
{
    struct task_node *row = calloc(1, sizeof(*row));

    if (!row)
        return NULL;
    strcpy(row->name, OVERFLOW_NAME);
    row->node = (struct node){
        .row = {ROW_TASK, row->name},
        .above = holder,
        .first = holder->first,
        .totals.counter_count = holder->totals.counter_count,
    };
    return row;
}

static void discard(struct task_node *row)
{
    if (row)
        totals_clear(&row->node.totals);
    free(row);
}

/* The holder's row for a task, which is made if need be; for NULL, its overflow row. */
static struct task_node *row_for(struct node_set *nodes, struct node *holder,
                                 const struct task *task)
{
    if (!holder->tasks)
        holder->tasks = calloc(1, sizeof(*holder->tasks));
    if (!holder->tasks)
        return NULL;

    struct task_rows *rows = holder->tasks;
    struct task_node *row = task ? find(nodes, rows, task) : NULL;

    if (!task)
        return rows->overflow = rows->overflow ?: make(holder);

    const bool is_new = !row;

    row = row ?: make(holder);
    if (!row)
        return NULL;
    if (is_new || differs(name_of(nodes, &row->task), name_of(nodes, task)))
        describe(nodes, row, task);
    if (!is_new)
        return row;
    if (nodes->task_options.by_comm
            ? hash_map_put_text(&rows->by_key, row->name, row)
            : hash_map_put(&rows->by_key, task_name_key(name_of(nodes, task)), row))
        return row;
    discard(row);
    return NULL;
}

bool tasks_place(struct node_set *nodes, const struct snapshot *snapshot, const struct cell *cell,
                 struct node **node)
{
    if (!nodes->task_options.split || !*node || cell->owner >= OWNER_OUTSIDE)
        return true;

    const struct task *task = cell->task ? &snapshot->tasks.items[cell->task - 1] : NULL;
    struct task_node *row = row_for(nodes, *node, task);

    *node = row ? &row->node : NULL;
    return row != NULL;
}

static bool add_row(struct node_set *nodes, struct task_node *to, const struct task_node *from)
{
    for (uint32_t aggr = 0; to && aggr < from->node.totals.aggr_count; aggr++) {
        const struct sums *sums = from->node.totals.by_aggr[aggr];

        for (uint32_t i = 0; sums && i < from->node.totals.counter_count; i++) {
            if (!node_add(nodes, &to->node, aggr, i, &sums->tallies[i]))
                return false;
        }
    }
    return to != NULL;
}

static bool gather(const struct node *holder, task_list *out)
{
    if (!holder->tasks)
        return true;
    HASH_MAP_FOR_EACH(entry, &holder->tasks->by_key) {
        if (!array_push(out, entry->value))
            return false;
    }
    return !holder->tasks->overflow || array_push(out, holder->tasks->overflow);
}

void tasks_clear(struct node *holder)
{
    if (!holder->tasks)
        return;
    HASH_MAP_FOR_EACH(entry, &holder->tasks->by_key)
        discard(entry->value);
    discard(holder->tasks->overflow);
    hash_map_free(&holder->tasks->by_key);
    free(holder->tasks);
    holder->tasks = NULL;
}

/* The node that a cgroup's tasks are listed below, or NULL if it is in no row. */
static struct node *row_holding(struct node_set *nodes, struct node *node)
{
    struct node *host = &nodes->fixed[NODE_HOST];

    while (node && node != host && node->row.kind != ROW_REMAINDER &&
           !(node->selected && !node->group))
        node = node_sink(nodes, node);
    return node && nodes->task_options.by_comm ? host : node;
}

bool tasks_hand_up(struct node_set *nodes, struct node *node)
{
    struct node *holder = node->tasks ? row_holding(nodes, node) : NULL;
    task_list rows = {0};

    if (!holder || holder == node)
        return true;

    bool ok = gather(node, &rows);

    ARRAY_FOR_EACH(row, &rows)
        ok = ok && add_row(nodes, row_for(nodes, holder, (*row)->node.row.task), *row);
    array_free(&rows);
    tasks_clear(node);
    return ok;
}

bool tasks_hand_all_up(struct node_set *nodes)
{
    struct node *node;
    bool ok = true;

    for (size_t i = 0; ok && nodes->task_options.split && (node = nodes_at(nodes, i)); i++)
        ok = tasks_hand_up(nodes, node);
    return ok;
}

static bool gather_all(struct node_set *nodes, task_list *out)
{
    const struct node *holder;
    bool ok = true;

    for (size_t i = 0; ok && (holder = nodes_at(nodes, i)); i++)
        ok = gather(holder, out);
    return ok;
}

static int compare_work(const void *left, const void *right)
{
    const struct task_node *a = *(struct task_node *const *)left;
    const struct task_node *b = *(struct task_node *const *)right;

    return (a->work_ns > b->work_ns) - (a->work_ns < b->work_ns);
}

static bool fold(struct node_set *nodes, struct task_node *row)
{
    struct node *holder = row->node.above;
    const bool added = add_row(nodes, row_for(nodes, holder, NULL), row);

    if (nodes->task_options.by_comm)
        hash_map_remove_text(&holder->tasks->by_key, row->name);
    else
        hash_map_remove(&holder->tasks->by_key, task_name_key(name_of(nodes, &row->task)));
    discard(row);
    return added;
}

/* Folding a task that has ended leaves no row with a part missing, so those go first. */
static bool fold_least_busy(struct node_set *nodes, const task_list *rows, size_t excess)
{
    const size_t spared = nodes->task_options.limit / 2; /* the busiest, ended or not */
    bool ok = true;

    for (uint32_t pass = nodes->task_options.by_comm; pass < 2; pass++) {
        for (size_t i = 0; ok && excess > 0 && i + spared < rows->count; i++) {
            struct task_node *row = rows->items[i];

            if (!row || !row->node.row.task || (pass == 0 && !name_of(nodes, &row->task)->ended))
                continue;
            ok = fold(nodes, row);
            rows->items[i] = NULL;
            excess--;
        }
    }
    return ok;
}

bool tasks_trim(struct node_set *nodes)
{
    const size_t limit = nodes->task_options.limit;
    const struct node *holder;
    task_list rows = {0};
    size_t count = 0;

    for (size_t i = 0; nodes->task_options.split && (holder = nodes_at(nodes, i)); i++)
        count += holder->tasks ? holder->tasks->by_key.count : 0;
    if (count <= limit)
        return true;

    bool ok = gather_all(nodes, &rows) && rows.items;

    ARRAY_FOR_EACH(row, &rows)
        (*row)->work_ns = (*row)->node.row.task ? node_work_ns(nodes, &(*row)->node) : 0;
    if (ok)
        qsort(rows.items, rows.count, sizeof(*rows.items), compare_work);
    /* An eighth more than is needed, so that the next snapshot need not sort them again. */
    ok = ok && fold_least_busy(nodes, &rows, count - limit + limit / 8);
    array_free(&rows);
    return ok;
}

static int compare_ids(const void *left, const void *right)
{
    const struct task_node *a = *(struct task_node *const *)left;
    const struct task_node *b = *(struct task_node *const *)right;
    const struct task_name *const pairs[][2] = {{&a->task.process, &b->task.process},
                                                {&a->task.thread, &b->task.thread}};

    for (size_t i = 0; i < LENGTH_OF(pairs); i++) {
        if (pairs[i][0]->id != pairs[i][1]->id)
            return pairs[i][0]->id < pairs[i][1]->id ? -1 : 1;
        if (pairs[i][0]->start_ns != pairs[i][1]->start_ns)
            return pairs[i][0]->start_ns < pairs[i][1]->start_ns ? -1 : 1;
    }
    return 0;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(struct task_node *const *)left)->name,
                  (*(struct task_node *const *)right)->name);
}

bool tasks_list(struct node_set *nodes, const struct node *holder)
{
    const bool by_comm = nodes->task_options.by_comm;
    task_list rows = {0};
    bool ok = gather(holder, &rows);

    if (ok && rows.count > 0)
        qsort(rows.items, holder->tasks->by_key.count, sizeof(*rows.items),
              by_comm ? compare_names : compare_ids);
    ARRAY_FOR_EACH(task, &rows) {
        struct view_row *row = &(*task)->node.row;

        row->parent = by_comm ? NULL : &holder->row;
        row->index = nodes->listed.count;
        /* Threads that were named have their rows whether or not they ran. */
        if (row->active || (row->task && nodes->table->plan->target == TARGET_TASKS))
            ok = ok && array_push(&nodes->listed, row);
    }
    array_free(&rows);
    return ok;
}

bool tasks_visit(struct node_set *nodes, bool (*visit)(const void *context, struct node *node),
                 const void *context)
{
    task_list rows = {0};
    bool ok = tasks_hand_all_up(nodes) && gather_all(nodes, &rows);

    ARRAY_FOR_EACH(row, &rows)
        ok = ok && visit(context, &(*row)->node);
    array_free(&rows);
    return ok;
}
