/*
 * The tool events that come from the selected cgroups' own files: CPU time, throttling, pressure,
 * memory, I/O and tasks. Only the files that the plan needs are read, each once for a span.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "count/tool/times.h"

enum {
    /* Opening a file costs more than reading it, but descriptors are needed elsewhere too. */
    KEPT_DESCRIPTOR_LIMIT = 4096,
    DESCRIPTORS_PER_KEPT = 8,
};

/* One counter, and the file that has it. */
struct file_counter {
    uint32_t index; /* in the plan */
    const struct stat_field *field;
    /* Another hierarchy, whose cgroup at the same path has the file; -1 for the counted one. */
    int other_root;
    bool is_gauge;
    bool is_cpu_time; /* it stands still unless the cgroup runs, and "/" has it from /proc/stat */
};

enum file_state {
    FILE_UNREAD,
    FILE_READ,
    FILE_READ_LATE, /* a baseline from after the span began, so a part may be missing */
    FILE_MISSING,   /* the cgroup lacks the controller */
};

struct file_value {
    enum file_state state;
    uint64_t number;
};

struct followed_cgroup {
    const struct cgroup *cgroup;
    bool ran;
    bool is_provisional;      /* it is followed since its birth, and has not been collected yet */
    uint64_t ran_ns;          /* the end of the latest span in which it may have run */
    int times_fd;             /* the file with its CPU time, while it goes on running; else -1 */
    struct file_value last[]; /* for each file_counter */
};

struct cgroup_files_source {
    struct source source;
    ARRAY(struct file_counter) counters; /* those of one file are neighbours */
    struct hash_map followed;            /* by id */
    uint64_t started_ns;                 /* 0 while stopped */
    struct file_value *now;              /* of the cgroup at hand */
    struct buffer text;
    size_t spare_descriptors; /* for `times_fd`s */
    bool has_namesake_totals; /* some total is read from another hierarchy */
    size_t changes_served;    /* of the tree's, since follow_tree() */
};

static bool is_machine(const struct source_context *context, const struct cgroup *cgroup)
{
    return !cgroup->parent && !context->watch->tree.partial;
}

static void close_times(struct cgroup_files_source *files, struct followed_cgroup *followed)
{
    files->spare_descriptors += followed->times_fd >= 0;
    file_close(&followed->times_fd);
}

/* Whether the error says that there is no such file, or that the kernel has it switched off. */
static bool is_missing(int result)
{
    return result == -ENOENT || result == -EOPNOTSUPP;
}

/* `*folder` is opened when it is first needed. */
static int read_file(struct cgroup_files_source *files, const struct file_counter *counter,
                     struct followed_cgroup *followed, int *folder)
{
    const struct cgroup *cgroup = followed->cgroup;
    const char *name = counter->field->file;
    char path[PATH_MAX];

    /* The files go with the cgroup, and its last counts with them; the parent's have those. */
    if (cgroup->died_ns)
        return -ENODEV;
    if (counter->is_cpu_time && followed->times_fd >= 0)
        return stat_file_reread(&files->text, followed->times_fd);
    if (*folder < 0)
        *folder = cgroup_watch_open_folder(files->source.context->watch, cgroup);
    if (*folder < 0)
        return -ENODEV;
    if (counter->is_cpu_time && followed->ran && files->spare_descriptors > 0) {
        followed->times_fd = openat(*folder, name, O_RDONLY | O_CLOEXEC);
        files->spare_descriptors -= followed->times_fd >= 0;
        return followed->times_fd < 0 ? -errno : stat_file_reread(&files->text, followed->times_fd);
    }
    if (counter->other_root < 0)
        return stat_file_read(&files->text, *folder, name);
    if (snprintf(path, sizeof(path), ".%s/%s", cgroup->path, name) >= PATH_MAX)
        return -ENAMETOOLONG;
    return stat_file_read(&files->text, counter->other_root, path);
}

static bool share_file(const struct file_counter *a, const struct file_counter *b)
{
    return (a->other_root < 0) == (b->other_root < 0) &&
           strcmp(a->field->file, b->field->file) == 0;
}

/* Fills `now`. With `idle`, the cgroup is known not to have run since `last` was read. */
static void read_cgroup(struct cgroup_files_source *files, struct followed_cgroup *followed,
                        bool idle, bool unread)
{
    const struct source_context *context = files->source.context;
    const struct cgroup *cgroup = followed->cgroup;
    const struct file_counter *in_text = NULL;
    int folder = -1;
    int result = 0;

    for (size_t i = 0; i < files->counters.count; i++) {
        const struct file_counter *counter = &files->counters.items[i];
        struct file_value *now = &files->now[i];

        *now = (struct file_value){FILE_UNREAD, 0};
        if (counter->is_cpu_time ? is_machine(context, cgroup) : unread)
            continue;
        if (idle && (counter->is_cpu_time || cgroup->died_ns)) {
            *now = followed->last[i];
            now->state = counter->is_cpu_time ? FILE_READ : now->state;
            continue;
        }
        if (!in_text || !share_file(in_text, counter))
            result = read_file(files, counter, followed, &folder);
        in_text = counter;
        if (result == 0 &&
            (stat_field_parse(counter->field, buffer_text(&files->text), &now->number) ||
             counter->field->per_device))
            now->state = FILE_READ;
        else if (!counter->is_cpu_time &&
                 (result == 0 || is_missing(result) ||
                  (result == -ENODEV && followed->last[i].state == FILE_MISSING)))
            now->state = FILE_MISSING;
    }
    file_close(&folder);
}

/*
 * A new cgroup's files start from 0, but its namesake in another hierarchy may be old. So that is
 * read now, and a count that it has already is not known to be from after the birth.
 */
static void take_first_baseline(struct cgroup_files_source *files, struct followed_cgroup *followed)
{
    if (files->has_namesake_totals)
        read_cgroup(files, followed, true, false);
    for (size_t i = 0; i < files->counters.count; i++) {
        struct file_value *last = &followed->last[i];

        if (files->counters.items[i].other_root < 0)
            last->state = FILE_READ;
        else if (files->has_namesake_totals)
            *last = files->now[i];
        if (last->state == FILE_READ && last->number > 0)
            last->state = FILE_READ_LATE;
    }
}

/* False when out of memory. */
static bool follow_cgroup(struct cgroup_files_source *files, const struct cgroup *cgroup,
                          bool provisional)
{
    const struct source_context *context = files->source.context;
    struct followed_cgroup *followed = hash_map_get(&files->followed, cgroup->id);

    if (followed && cgroup->died_ns)
        close_times(files, followed);
    /* One that came and went between two reads was not measured; no read of it has failed. */
    if (cgroup->retired || (followed && followed->is_provisional && cgroup->died_ns)) {
        hash_map_remove(&files->followed, cgroup->id);
        free(followed);
        return true;
    }
    if (followed || !(is_machine(context, cgroup) || source_wants_cgroup(context, cgroup)))
        return true;
    followed = calloc(1, sizeof(*followed) + files->counters.count * sizeof(*followed->last));
    if (!followed || !hash_map_put(&files->followed, cgroup->id, followed)) {
        free(followed);
        return false;
    }
    followed->cgroup = cgroup;
    followed->times_fd = -1;
    followed->is_provisional = provisional;
    if (files->started_ns && cgroup->born_ns >= files->started_ns &&
        cgroup->born_ns >= context->snapshot->start_ns)
        take_first_baseline(files, followed);
    return true;
}

static int follow_tree(struct source *source, struct error *err)
{
    struct cgroup_files_source *files = (struct cgroup_files_source *)source;

    files->changes_served = 0;
    ARRAY_FOR_EACH(change, &source->context->watch->tree.changes) {
        if (!follow_cgroup(files, *change, false))
            return error_no_memory(err);
    }
    return 0;
}

/* A namesake's baseline cannot wait for the end of the span. */
static int service(struct source *source, struct error *err)
{
    struct cgroup_files_source *files = (struct cgroup_files_source *)source;
    const struct cgroup_tree *tree = &source->context->watch->tree;

    while (files->has_namesake_totals && files->changes_served < tree->changes.count) {
        if (!follow_cgroup(files, tree->changes.items[files->changes_served++], true))
            return error_no_memory(err);
    }
    return 0;
}

static struct last_reading last_reading_of(const struct cgroup_files_source *files,
                                           const struct followed_cgroup *followed, size_t counter)
{
    const struct counter *planned =
        &files->source.context->options->counters[files->counters.items[counter].index];

    return (struct last_reading){followed->cgroup->id, CPU_ANY, (uint32_t)planned->key.config[0],
                                 followed->last[counter].number};
}

static bool list_readings(const struct source *source, last_readings *out)
{
    const struct cgroup_files_source *files = (const struct cgroup_files_source *)source;

    HASH_MAP_FOR_EACH(entry, &files->followed) {
        const struct followed_cgroup *followed = entry->value;

        for (size_t i = 0; i < files->counters.count; i++) {
            if (!files->counters.items[i].is_gauge && followed->last[i].state == FILE_READ &&
                !array_push(out, last_reading_of(files, followed, i)))
                return false;
        }
    }
    return true;
}

/* The first span takes in an outage, so its baseline is what an earlier process read last. */
static void go_back(const struct cgroup_files_source *files, struct followed_cgroup *followed)
{
    const struct resumption *resumption = files->source.context->options->resumption;
    const bool is_new = followed->cgroup->born_ns >= resumption_start_ns(resumption);

    for (size_t i = 0; i < files->counters.count; i++) {
        struct last_reading reading = last_reading_of(files, followed, i);
        const bool known = resumption_find_reading(resumption, &reading) ||
                           (is_new && files->counters.items[i].other_root < 0);

        if (followed->last[i].state == FILE_READ)
            followed->last[i] = (struct file_value){known ? FILE_READ : FILE_UNREAD, reading.value};
    }
}

static int start(struct source *source, struct error *err)
{
    struct cgroup_files_source *files = (struct cgroup_files_source *)source;

    (void)err;
    files->started_ns = clock_now_ns();
    HASH_MAP_FOR_EACH(entry, &files->followed) {
        struct followed_cgroup *followed = entry->value;

        read_cgroup(files, followed, false, false);
        memcpy(followed->last, files->now, files->counters.count * sizeof(*files->now));
        if (resumption_start_ns(source->context->options->resumption))
            go_back(files, followed);
    }
    return 0;
}

static void mark_with_ancestors(const struct cgroup_files_source *files, const cgroup_ids *ran)
{
    ARRAY_FOR_EACH(id, ran) {
        for (const struct cgroup *at = cgroup_tree_find(&files->source.context->watch->tree, *id);
             at; at = at->parent) {
            struct followed_cgroup *followed = hash_map_get(&files->followed, at->id);

            if (followed && followed->ran)
                break;
            if (followed)
                followed->ran = true;
        }
    }
}

/* The reading for a span of `ns`, from the values at its two ends. Moves `last` up to `now`. */
static struct reading advance(const struct file_counter *counter, struct file_value *last,
                              struct file_value now, uint64_t ns)
{
    const struct file_value before = *last;

    /* The kernel divides CPU time between the two levels anew at each read. */
    if (counter->is_cpu_time && before.state == FILE_READ)
        now.number = MAX(now.number, before.number);
    *last = now;
    if (now.state == FILE_MISSING)
        return READING_OF_MISSING_FILE;
    if (now.state == FILE_READ && counter->is_gauge)
        return (struct reading){now.number, ns, ns, READING_OK};

    /* A controller that was missing starts from 0. */
    const bool has_baseline = before.state == FILE_MISSING ? counter->field->controller != NULL
                                                           : before.state != FILE_UNREAD;

    /* A total falls when a device goes away, or a controller is switched off and on again. */
    if (now.state != FILE_READ || !has_baseline || now.number < before.number)
        return (struct reading){.state = READING_FAILED};
    return (struct reading){now.number - before.number, ns, ns, READING_OK};
}

/* A failed reading beside the real one makes that incomplete. */
static int mark_late_baselines(const struct cgroup_files_source *files,
                               const struct followed_cgroup *followed, struct error *err)
{
    for (size_t i = 0; i < files->counters.count; i++) {
        if (followed->last[i].state != FILE_READ_LATE || files->counters.items[i].is_gauge)
            continue;

        struct reading *readings =
            snapshot_add_cell(files->source.context->snapshot, followed->cgroup->id, CPU_ANY);

        if (!readings)
            return error_no_memory(err);
        readings[files->counters.items[i].index].state = READING_FAILED;
    }
    return 0;
}

static int collect_cgroup(struct cgroup_files_source *files, struct followed_cgroup *followed,
                          const struct span *span, struct error *err)
{
    const struct source_context *context = files->source.context;
    const struct cgroup *cgroup = followed->cgroup;
    const bool machine = is_machine(context, cgroup);
    const bool idle = span->ran && !followed->ran;
    const uint64_t now_ns = context->snapshot->start_ns + context->snapshot->active_ns;
    const uint64_t patience_ns = context->options->unread_after_ns;
    const bool unread = idle && patience_ns && followed->ran_ns + patience_ns < now_ns;
    struct reading *readings = NULL;

    if (!unread && mark_late_baselines(files, followed, err) < 0)
        return -ENOMEM;
    if (idle)
        close_times(files, followed);
    else
        followed->ran_ns = now_ns;
    read_cgroup(files, followed, idle, unread);
    followed->ran = followed->is_provisional = false;
    for (size_t i = 0; i < files->counters.count; i++) {
        const struct file_counter *counter = &files->counters.items[i];
        struct file_value *last = &followed->last[i];

        if (unread && !counter->is_cpu_time)
            last->state = FILE_UNREAD;
        context->snapshot->counters[counter->index].sparse = counter->is_cpu_time && span->ran;
        if (counter->is_cpu_time ? machine || idle
                                 : unread || (counter->is_gauge && cgroup->died_ns))
            continue;
        if (!readings)
            readings =
                snapshot_add_cell(context->snapshot, machine ? OWNER_HOST : cgroup->id, CPU_ANY);
        if (!readings)
            return error_no_memory(err);
        readings[counter->index] = advance(counter, last, files->now[i], MAX(span->length_ns, 1));
    }
    return 0;
}

static int collect(struct source *source, struct span *span, struct error *err)
{
    struct cgroup_files_source *files = (struct cgroup_files_source *)source;
    int result = 0;

    if (span->ran)
        mark_with_ancestors(files, span->ran);
    HASH_MAP_FOR_EACH(entry, &files->followed)
        result = result < 0 ? result : collect_cgroup(files, entry->value, span, err);
    return result == 0 && files->text.failed ? error_no_memory(err) : result;
}

static int stop(struct source *source, struct error *err)
{
    (void)err;
    ((struct cgroup_files_source *)source)->started_ns = 0;
    return 0;
}

static void close_source(struct source *source)
{
    struct cgroup_files_source *files = (struct cgroup_files_source *)source;

    HASH_MAP_FOR_EACH(entry, &files->followed) {
        close_times(files, entry->value);
        free(entry->value);
    }
    ARRAY_FOR_EACH(counter, &files->counters)
        file_close(&counter->other_root);
    hash_map_free(&files->followed);
    array_free(&files->counters);
    buffer_free(&files->text);
    free(files->now);
    free(files);
}

/*
 * Whether the hierarchy at `root` keeps the field. The root of cgroup2 lacks most controllers'
 * files, but lists the controllers. In v1, recent kernels count I/O only on devices that have a
 * limit, so there a file without any line says nothing.
 */
static bool hierarchy_has(struct cgroup_files_source *files, int root,
                          const struct stat_field *field, bool v1)
{
    const bool by_list = !v1 && field->controller;
    const bool below_root_only = v1 && strcmp(field->controller, "pids") == 0;
    uint64_t number;

    if (stat_file_read(&files->text, root, by_list ? "cgroup.controllers" : field->file) < 0)
        return below_root_only && root != files->source.context->watch->root_fd;
    if (!by_list)
        return stat_field_parse(field, buffer_text(&files->text), &number);
    for (char *rest = files->text.bytes; rest;) {
        if (strcmp(strsep(&rest, " \n"), field->controller) == 0)
            return true;
    }
    return false;
}

/*
 * Finds a counter's file: in the counted hierarchy, or else in another. Where controllers have
 * hierarchies of their own, container runtimes and systemd give a cgroup the same path in each.
 * Returns 1, 0 if there is none, or a negative errno.
 */
static int locate(struct cgroup_files_source *files, uint64_t tool, struct file_counter *counter)
{
    const struct source_context *context = files->source.context;
    const struct cgroup_watch *watch = context->watch;
    const bool counts_v1 = watch->mount.hierarchy_id != 0;

    counter->field = stat_field_find(tool, counts_v1);
    if (counter->field && hierarchy_has(files, watch->root_fd, counter->field, counts_v1))
        return 1;
    for (uint32_t v1 = 0; v1 < 2 && !watch->tree.partial && !counter->is_cpu_time; v1++) {
        counter->field = stat_field_find(tool, v1);
        if (!counter->field)
            continue;

        const int root =
            cgroup_hierarchy_open(&context->options->roots, v1 ? counter->field->controller : NULL);

        if (root < 0 && root != -ENOENT)
            return root;
        counter->other_root = MAX(root, -1);
        if (root >= 0 && hierarchy_has(files, root, counter->field, v1))
            return 1;
        file_close(&counter->other_root);
    }
    return 0;
}

/* Such a counter is not unsupported: all CPUs together have it, or the host does, in /proc/stat. */
static void explain_missing_counts(const struct source_context *context, bool by_cpu)
{
    log_printf(context->options->log, LOG_LEVEL_NOTE, "cgroups have no %s",
               by_cpu ? "user_time, system_time or other event from their files here: the kernel "
                        "does not keep them by CPU"
                      : "user_time or system_time here: this cgroup v1 hierarchy lacks the cpuacct "
                        "controller");
}

static int add_counters(struct cgroup_files_source *files, struct error *err)
{
    struct source_context *context = files->source.context;
    bool explained = false;

    for (uint32_t i = 0; i < context->options->counter_count; i++) {
        const struct counter *planned = &context->options->counters[i];
        const uint64_t tool = planned->key.config[0];
        struct counter_setup *setup = &context->setups[i];
        struct file_counter counter = {i, NULL, -1, planned->traits.kind == KIND_GAUGE,
                                       tool_counter_is_time(planned)};
        struct cpu_set cpus = planned->cpus;

        if (planned->traits.scope != SCOPE_CGROUP || planned->source != SOURCE_TOOL)
            continue;
        setup->split = SPLIT_SUBTREES;
        cpu_set_intersect(&cpus, &context->online);

        const bool by_cpu = !cpu_set_equal(&cpus, &context->online);
        const int found = by_cpu ? 0 : locate(files, tool, &counter);

        if (found < 0)
            return error_system(err, -found, "cannot look for the file of %s", planned->name);
        if (found && !array_push(&files->counters, counter)) {
            file_close(&counter.other_root);
            return error_no_memory(err);
        }
        files->has_namesake_totals |= counter.other_root >= 0 && !counter.is_gauge;
        if (!found && !by_cpu && !counter.is_cpu_time) {
            snprintf(setup->unsupported, sizeof(setup->unsupported),
                     "no mounted cgroup hierarchy keeps %s", stat_field_find(tool, false)->file);
        } else if (!found && !explained) {
            explain_missing_counts(context, by_cpu);
            explained = true;
        }
    }
    return 0;
}

static int compare_files(const void *left, const void *right)
{
    const struct file_counter *a = left, *b = right;

    return strcmp(a->field->file, b->field->file) ?: a->other_root - b->other_root;
}

int cgroup_files_open(struct source **out, struct source_context *context, struct error *err)
{
    static const struct source_operations operations = {
        .start = start,
        .collect = collect,
        .stop = stop,
        .follow_tree = follow_tree,
        .service = service,
        .list_readings = list_readings,
        .close = close_source,
    };
    struct cgroup_files_source *files = source_new(out, sizeof(*files), &operations, context);
    const int result = files ? add_counters(files, err) : error_no_memory(err);
    struct rlimit descriptors;

    if (result < 0)
        return result;
    if (files->text.failed)
        return error_no_memory(err);
    if (files->counters.count == 0) {
        close_source(*out);
        *out = NULL;
        return 0;
    }
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
        files->spare_descriptors =
            MIN(descriptors.rlim_cur / DESCRIPTORS_PER_KEPT, KEPT_DESCRIPTOR_LIMIT);
    qsort(files->counters.items, files->counters.count, sizeof(struct file_counter), compare_files);
    files->now = calloc(files->counters.count, sizeof(*files->now));
    return files->now ? 0 : error_no_memory(err);
}
