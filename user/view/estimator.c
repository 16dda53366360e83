#include "view/estimator.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"

/*
 * Brief readings are missed more often than long ones, and often hold other work. So rates are kept
 * apart by the readings' length: below 64 us, then in steps of 4.
 */
#define SHORTEST_CLASS_NS (64 * UINT64_C(1000))
#define LENGTH_CLASSES    6

/* Less running time than this may hold just a slice or two, which need not be like the others. */
#define SOUND_NS 1e6

/* A sound reading's own rate covers at most this many times what it measured. */
#define OWN_REACH 16

/* What a rate keeps of its past at each snapshot that adds to it. */
#define MEMORY 0.9375F

/* The kernel moves the groups on by one at each tick, and the slowest has 100 a second. */
#define LONGEST_TURN_NS (10 * NS_PER_MS)
#define OTHERS_TURNS    10 /* allowed for other programs' groups */

/* Off for this much longer than a rotation, a counter has lost its place to another program. */
#define GIVE_UP_NS (2 * NS_PER_SECOND)

struct rate {
    float count, ns;
};

/* What is known of one counter for one owner. */
struct history {
    struct rate rates[LENGTH_CLASSES];
    uint64_t first_snapshot, last_snapshot; /* that measured it; 0 for none */
    uint8_t aged;                           /* one bit for each rate that `last_snapshot` aged */
    uint8_t owed_class;
    double owed_ns;  /* from before its first measurement */
    double balance;  /* to be added to later estimates; negative after a loan that was too large */
    uint64_t off_ns; /* of a CPU: the enabled time since the counter last ran there */
};

struct histories {
    uint64_t period;
    size_t count;
    struct history columns[];
};

static uint32_t class_of(uint64_t enabled_ns)
{
    uint32_t length = 0;

    while (length < LENGTH_CLASSES - 1 && enabled_ns >= SHORTEST_CLASS_NS << 2 * length)
        length++;
    return length;
}

static void learn(struct history *history, const struct tally *tally, uint64_t snapshot)
{
    const uint32_t length = class_of(tally->enabled);
    struct rate *rate = &history->rates[length];

    if (history->first_snapshot == 0)
        history->first_snapshot = snapshot;
    if (history->last_snapshot != snapshot)
        history->aged = 0;
    if (!(history->aged & 1U << length))
        *rate = (struct rate){rate->count * MEMORY, rate->ns * MEMORY};
    history->last_snapshot = snapshot;
    history->aged |= (uint8_t)(1U << length);
    rate->count += (float)tally->raw;
    rate->ns += (float)tally->running;
}

/* The count in `ns`, at the rate of its class, and of the nearest others if that has too little. */
static double extrapolate(const struct history *history, uint32_t length, double ns)
{
    double count = 0, measured_ns = 0;

    for (uint32_t distance = 0; distance < LENGTH_CLASSES; distance++) {
        for (uint32_t i = 0; i < LENGTH_CLASSES; i++) {
            if (i + distance == length || i == length + distance) {
                count += (double)history->rates[i].count;
                measured_ns += (double)history->rates[i].ns;
            }
        }
        if (measured_ns >= fmin(ns, SOUND_NS))
            break;
    }
    return measured_ns > 0 ? count * ns / measured_ns : 0;
}

/* A history for each column, made if need be. NULL when out of memory. */
static struct history *histories_in(const struct estimator *estimator, struct hash_map *map,
                                    uint64_t key)
{
    const size_t count = estimator->rotating.count;
    struct histories *found = hash_map_get(map, key);

    if (!found || found->count < count) {
        struct histories *grown = calloc(1, sizeof(*grown) + count * sizeof(struct history));

        if (!grown || !hash_map_put(map, key, grown)) {
            free(grown);
            return NULL;
        }
        if (found)
            memcpy(grown, found, sizeof(*found) + found->count * sizeof(struct history));
        free(found);
        found = grown;
        found->count = count;
    }
    for (size_t i = 0; found->period != estimator->periods && i < count; i++)
        found->columns[i].owed_ns = found->columns[i].balance = 0;
    found->period = estimator->periods;
    return found->columns;
}

/* One cell of a snapshot, with the histories that it goes by. */
struct subject {
    const struct snapshot *snapshot;
    const struct cell *cell;
    const struct reading *readings;
    struct history *own, *cpu;
};

static const struct task_name *name_of(const struct snapshot *snapshot, const struct task *task)
{
    return snapshot->task_split == TASK_SPLIT_THREAD ? &task->thread : &task->process;
}

/* The kernel's ids have at most 22 bits, and are used again. */
static uint64_t key_of(const struct snapshot *snapshot, const struct task *task)
{
    return name_of(snapshot, task)->start_ns << 22 ^ name_of(snapshot, task)->id;
}

/* The host's CPUs and sockets each have their own work, so each has its own rates. */
static bool find_subject(struct estimator *estimator, const struct snapshot *snapshot, size_t index,
                         struct subject *subject)
{
    const struct cell *cell = &snapshot->cells.items[index];

    *subject = (struct subject){snapshot, cell, snapshot_readings(snapshot, index), NULL,
                                histories_in(estimator, &estimator->cpus, cell->cpu)};
    if (cell->task)
        subject->own = histories_in(estimator, &estimator->tasks,
                                    key_of(snapshot, &snapshot->tasks.items[cell->task - 1]));
    else if (cell->owner != OWNER_HOST)
        subject->own = histories_in(estimator, &estimator->owners, cell->owner);
    else
        subject->own = subject->cpu;
    return subject->own && subject->cpu;
}

/* The parent of a leaf whose counts also go to its ancestors, or NULL. */
static const struct cgroup *parent_of(const struct subject *subject, uint32_t counter)
{
    const struct snapshot *snapshot = subject->snapshot;
    const struct cgroup *cgroup = NULL;

    if (snapshot->tree && snapshot->counters[counter].split == SPLIT_LEAVES)
        cgroup = cgroup_tree_find(snapshot->tree, subject->cell->owner);
    return cgroup && !subject->cell->task ? cgroup->parent : cgroup;
}

static bool learn_from(struct estimator *estimator, const struct subject *subject, size_t column)
{
    const uint32_t counter = estimator->rotating.items[column];
    const struct tally tally = tally_of(&subject->readings[counter]);
    struct history *own = &subject->own[column];

    if (tally.running == 0)
        return true;
    learn(own, &tally, estimator->snapshots);
    if (own->first_snapshot != estimator->snapshots)
        return true;
    for (const struct cgroup *above = parent_of(subject, counter); above; above = above->parent) {
        struct history *family = histories_in(estimator, &estimator->families, above->id);

        if (!family)
            return false;
        learn(&family[column], &tally, estimator->snapshots);
    }
    return true;
}

static double borrow(const struct estimator *estimator, const struct subject *subject,
                     size_t column, uint64_t enabled)
{
    for (const struct cgroup *above = parent_of(subject, estimator->rotating.items[column]); above;
         above = above->parent) {
        const struct histories *family = hash_map_get(&estimator->families, above->id);

        if (family && column < family->count && family->columns[column].first_snapshot)
            return extrapolate(&family->columns[column], class_of(enabled), (double)enabled);
    }
    return 0;
}

static struct estimate estimate(const struct estimator *estimator, const struct subject *subject,
                                size_t column)
{
    const struct tally tally = tally_of(&subject->readings[estimator->rotating.items[column]]);
    const uint64_t rotation_ns = (estimator->rotating.count + OTHERS_TURNS) * LONGEST_TURN_NS;
    const uint64_t off_ns = subject->cpu[column].off_ns;
    struct history *own = &subject->own[column];
    const double enabled = (double)tally.enabled, running = (double)tally.running;
    const double raw = (double)tally.raw;

    if (tally.enabled == 0)
        return (struct estimate){0};
    if (estimator->bounded && off_ns > rotation_ns + GIVE_UP_NS)
        return (struct estimate){.flags = own->first_snapshot ? TALLY_FAILED : 0};
    if (own->first_snapshot == 0) {
        const double loan = fmax(0, borrow(estimator, subject, column, tally.enabled) - raw);

        own->owed_ns += enabled;
        own->owed_class = (uint8_t)class_of(tally.enabled);
        own->balance -= loan + raw;
        return (struct estimate){.extra = loan};
    }
    if (own->owed_ns > 0) {
        own->balance += extrapolate(own, own->owed_class, own->owed_ns);
        own->owed_ns = 0;
    }

    const bool sound = running >= fmin(SOUND_NS, enabled / 2);
    const double reach = sound ? fmin(enabled, OWN_REACH * running) : running;
    double extra = running > 0 ? raw * (reach - running) / running : 0;

    if (reach < enabled)
        extra += extrapolate(own, class_of(tally.enabled), enabled - reach);
    /* A count without a time: the two were read a moment apart. */
    if (tally.running == 0)
        extra = fmax(0, extra - raw);
    extra += own->balance;
    own->balance = fmin(0, extra);
    return (struct estimate){fmax(0, extra), off_ns <= rotation_ns ? TALLY_OWN_RATE : 0};
}

static bool was_off(const struct snapshot *snapshot, uint32_t counter)
{
    for (size_t cell = 0; cell < snapshot->cells.count; cell++) {
        const struct reading *reading = &snapshot_readings(snapshot, cell)[counter];

        if (reading->state == READING_OK && reading->running < reading->enabled)
            return true;
    }
    return false;
}

/* A software event takes turns only as a member of a hardware group. */
static bool find_columns(struct estimator *estimator, const struct snapshot *snapshot)
{
    if (!estimator->columns)
        estimator->columns = calloc((size_t)snapshot->counter_count + 1, sizeof(uint32_t));
    if (!estimator->columns)
        return false;
    for (uint32_t i = 0; i < snapshot->counter_count; i++) {
        const struct counter *counter = &estimator->counters[i];

        if (estimator->columns[i] || counter->traits.kind != KIND_TOTAL ||
            snapshot->counters[i].status != COUNTER_COUNTED ||
            !(counter_is_hardware(counter) || was_off(snapshot, i)))
            continue;
        if (!array_push(&estimator->rotating, i))
            return false;
        estimator->columns[i] = (uint32_t)estimator->rotating.count;
    }
    return true;
}

static void forget(struct hash_map *map, uint64_t key)
{
    free(hash_map_get(map, key));
    hash_map_remove(map, key);
}

enum pass {
    PASS_TIME_OFF,
    PASS_LEARN, /* from the whole snapshot, so that the order of its cells does not matter */
    PASS_ESTIMATE,
};

static bool visit(struct estimator *estimator, const struct snapshot *snapshot, size_t cell,
                  enum pass pass)
{
    const size_t width = estimator->rotating.count;
    struct subject subject;

    if (!find_subject(estimator, snapshot, cell, &subject))
        return false;
    for (size_t column = 0; column < width; column++) {
        const uint32_t counter = estimator->rotating.items[column];
        const struct tally tally = tally_of(&subject.readings[counter]);
        const bool overlaps = snapshot->counters[counter].split == SPLIT_SUBTREES &&
                              subject.cell->owner != OWNER_HOST;
        uint64_t *off_ns = &subject.cpu[column].off_ns;

        if (pass == PASS_TIME_OFF)
            *off_ns = add_saturating(*off_ns, overlaps ? 0 : tally.enabled);
        else if (pass == PASS_ESTIMATE)
            estimator->estimates.items[cell * width + column] =
                estimate(estimator, &subject, column);
        else if (!learn_from(estimator, &subject, column))
            return false;
        else if (tally.running > 0)
            *off_ns = 0;
    }
    return true;
}

bool estimator_add(struct estimator *estimator, const struct snapshot *snapshot)
{
    estimator->latest = snapshot;
    if (!find_columns(estimator, snapshot) ||
        !array_reserve(&estimator->estimates, snapshot->cells.count * estimator->rotating.count))
        return false;
    if (estimator->rotating.count == 0)
        return true;
    estimator->snapshots++;
    for (enum pass pass = PASS_TIME_OFF; pass <= PASS_ESTIMATE; pass++) {
        for (size_t cell = 0; cell < snapshot->cells.count; cell++) {
            if (!visit(estimator, snapshot, cell, pass))
                return false;
        }
    }
    ARRAY_FOR_EACH(task, &snapshot->tasks) {
        if (name_of(snapshot, task)->ended)
            forget(&estimator->tasks, key_of(snapshot, task));
    }
    for (size_t i = 0; snapshot->tree && i < snapshot->tree->changes.count; i++) {
        const struct cgroup *changed = snapshot->tree->changes.items[i];

        if (changed->retired) {
            forget(&estimator->owners, changed->id);
            forget(&estimator->families, changed->id);
        }
    }
    return true;
}

struct tally estimator_tally(const struct estimator *estimator, const struct cell *cell,
                             uint32_t counter)
{
    const size_t index = (size_t)(cell - estimator->latest->cells.items);
    struct tally tally = tally_of(&snapshot_readings(estimator->latest, index)[counter]);
    const uint32_t column = estimator->columns[counter];

    if (column) {
        const struct estimate *found =
            &estimator->estimates.items[index * estimator->rotating.count + column - 1];

        tally.extra = found->extra;
        tally.flags |= found->flags;
    }
    return tally;
}

void estimator_reset(struct estimator *estimator)
{
    estimator->periods++;
}

void estimator_free(struct estimator *estimator)
{
    struct hash_map *const maps[] = {&estimator->owners, &estimator->tasks, &estimator->families,
                                     &estimator->cpus};

    for (size_t i = 0; i < LENGTH_OF(maps); i++) {
        HASH_MAP_FOR_EACH(entry, maps[i])
            free(entry->value);
        hash_map_free(maps[i]);
    }
    free(estimator->columns);
    array_free(&estimator->rotating);
    array_free(&estimator->estimates);
}
