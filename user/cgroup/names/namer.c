#include "cgroup/namer.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "cgroup/names/internal.h"

enum {
    SHORT_ID_LENGTH = 12,
    /* Retries fall on multiples of this, so that those of many cgroups share one wake-up. */
    TICK_MS = 10,
};

/*
 * When to look again, in ms after the first look; 0 ends a schedule. It is dense in the first
 * second, because a runtime removes its files as soon as a container ends.
 */
static const uint32_t new_cgroup_schedule[] = {10,  30,   60,   100,  200,  350,   500,   700,
                                               900, 1200, 2000, 4000, 8000, 16000, 60000, 0};
/* One that was there before counting began is rarely still being set up. */
static const uint32_t old_cgroup_schedule[] = {100, 500, 2000, 0};

struct unnamed {
    uint64_t id;
    uint64_t since_ns;
    const uint32_t *next_look;
};

struct cgroup_namer {
    struct runtime_files files;
    uint64_t files_tick; /* when its lists were read */
    ARRAY(struct unnamed) unnamed;
    uint64_t deadline_ns;
    struct arena options;
    const struct log *log;
};

static uint64_t tick_of(uint64_t ns)
{
    return ns / (TICK_MS * NS_PER_MS);
}

static uint64_t due_ns(const struct unnamed *unnamed)
{
    return tick_of(unnamed->since_ns + *unnamed->next_look * NS_PER_MS) * TICK_MS * NS_PER_MS;
}

static void keep_deadline(struct cgroup_namer *namer, const struct unnamed *unnamed)
{
    if (due_ns(unnamed) < namer->deadline_ns)
        namer->deadline_ns = due_ns(unnamed);
}

static bool add_label_patterns(struct cgroup_namer *namer, const char *list)
{
    char *rest = arena_strdup(&namer->options, list), *place;

    if (!rest)
        return false;
    for (const char *key; (key = strtok_r(rest, ", ", &place)); rest = NULL) {
        if (!array_push(&namer->files.label_patterns, key))
            return false;
    }
    return true;
}

/* No failure: it is opened anew for later look-ups, and may be mounted by then. */
static void check_host_root(const char *host_root, const struct log *log)
{
    struct host_folder root = host_folder_open_root(host_root);

    if (root.fd < 0)
        log_printf(log, LOG_LEVEL_WARNING,
                   "cannot open --host-root %s, so no runtime's files name containers: %s",
                   host_root, strerror(errno));
    host_folder_close(&root);
}

struct cgroup_namer *cgroup_namer_new(const struct naming_options *options)
{
    const size_t prefix_length = strlen(GROUPING_LABEL_PREFIX);
    struct cgroup_namer *namer = calloc(1, sizeof(*namer));

    if (!namer)
        return NULL;
    namer->deadline_ns = TIME_NEVER;
    namer->log = options->log;
    if (options->host_root)
        check_host_root(options->host_root, options->log);
    namer->files.host_root =
        arena_strdup(&namer->options, options->host_root ? options->host_root : "/");

    bool ok = namer->files.host_root;

    for (size_t i = 0; ok && i < options->label_count; i++)
        ok = add_label_patterns(namer, options->labels[i]);
    if (ok && options->by && strncasecmp(options->by, GROUPING_LABEL_PREFIX, prefix_length) == 0)
        ok = add_label_patterns(namer, options->by + prefix_length);
    if (ok)
        return namer;
    cgroup_namer_free(namer);
    return NULL;
}

/* Gives it the name to show if its runtime has none, and stores it if that is news. */
static int identify(struct cgroup_tree *tree, struct cgroup *cgroup,
                    struct cgroup_identity identity)
{
    const char **fields = identity.fields;
    char name[1024] = "";

    if (fields[FIELD_NAMESPACE] && fields[FIELD_POD] && identity.kind == IDENTITY_POD)
        snprintf(name, sizeof(name), "%s/%s", fields[FIELD_NAMESPACE], fields[FIELD_POD]);
    else if (fields[FIELD_NAMESPACE] && fields[FIELD_POD] && fields[FIELD_CONTAINER])
        snprintf(name, sizeof(name), "%s/%s/%s", fields[FIELD_NAMESPACE], fields[FIELD_POD],
                 fields[FIELD_CONTAINER]);
    else if (identity.kind == IDENTITY_CONTAINER)
        snprintf(name, sizeof(name), "%.*s", SHORT_ID_LENGTH, fields[FIELD_ID]);
    if (!fields[FIELD_NAME])
        fields[FIELD_NAME] = name;
    if (cgroup_identity_equal(cgroup->identity, &identity))
        return 0;

    struct cgroup_identity *copy = cgroup_identity_copy(&identity);

    if (!copy)
        return -ENOMEM;
    cgroup_tree_identify(tree, cgroup, copy);
    return 0;
}

static bool is_pod(const struct cgroup *cgroup)
{
    return cgroup && cgroup->identity && cgroup->identity->kind == IDENTITY_POD;
}

/* A pod's name is in the files of each of its containers. */
static int name_pod_of(struct cgroup_tree *tree, const struct cgroup *container)
{
    const struct cgroup_identity *known = container->identity;

    if (!is_pod(container->parent) || container->parent->identity->fields[FIELD_POD] ||
        !known->fields[FIELD_POD])
        return 0;

    struct cgroup_identity pod = *container->parent->identity;

    pod.fields[FIELD_POD] = known->fields[FIELD_POD];
    pod.fields[FIELD_NAMESPACE] = known->fields[FIELD_NAMESPACE];
    return identify(tree, container->parent, pod);
}

static struct cgroup_identity identity_of_shape(const struct cgroup_shape *shape)
{
    const char *name = shape->kind == IDENTITY_UNIT ? shape->unit : shape->name;

    return (struct cgroup_identity){
        .kind = shape->kind,
        .fields[FIELD_RUNTIME] = container_runtime_name(shape->runtime),
        .fields[FIELD_ID] = shape->kind == IDENTITY_POD                     ? shape->pod_uid
                            : shape->kind == IDENTITY_CONTAINER && !name[0] ? shape->container_id
                                                                            : shape->id,
        .fields[FIELD_NAME] = name[0] ? name : NULL,
        .fields[FIELD_CONTAINER] = shape->task[0] ? shape->task : NULL,
        .fields[FIELD_UNIT] = shape->unit,
    };
}

static bool is_in_container(const struct cgroup *cgroup)
{
    while (cgroup && !cgroup_is_container(cgroup))
        cgroup = cgroup->parent;
    return cgroup;
}

/*
 * Files go with their container, so after its end their lack proves nothing. But the containers
 * that it held may be in a ledger already as outermost ones, and would then count twice.
 */
static bool needs_no_confirmation(const struct cgroup *cgroup)
{
    return cgroup->died_ns && !cgroup->held_container && !is_in_container(cgroup->parent);
}

/*
 * Adds what the runtimes' files know to what the path says; the kind stays 0 if neither knows it.
 * Returns 1 if there is no more to learn, 0 if there may be, or -ENOMEM.
 */
static int look_up(struct cgroup_namer *namer, const struct cgroup *cgroup,
                   const struct cgroup_shape *shape, struct cgroup_identity *out)
{
    *out = identity_of_shape(shape);
    if (shape->name[0] || !cgroup->parent)
        return 1;
    if (shape->kind == IDENTITY_CONTAINER || shape->kind == IDENTITY_POD)
        return runtime_files_look_up(&namer->files, shape, out);

    struct cgroup_identity container = {
        .kind = IDENTITY_CONTAINER,
        .fields[FIELD_ID] = shape->container_id,
        .fields[FIELD_UNIT] = shape->unit,
    };
    const int found = shape->container_id[0]
                          ? runtime_files_look_up(&namer->files, shape, &container)
                          : runtime_files_look_up_task(&namer->files, cgroup, &container);

    if (found > 0 || (shape->container_id[0] && needs_no_confirmation(cgroup)))
        *out = container;
    if (found > 0 && !out->fields[FIELD_RUNTIME])
        out->fields[FIELD_RUNTIME] = container_runtime_name(RUNTIME_KUBELET);
    return found == 0 && !shape->container_id[0] ? 1 : found;
}

/* Returns as look_up() does. */
static int name_cgroup(struct cgroup_namer *namer, struct cgroup_tree *tree, struct cgroup *cgroup,
                       uint64_t now_ns)
{
    struct cgroup_shape shape;
    struct cgroup_identity identity;

    if (tick_of(now_ns) != namer->files_tick)
        runtime_files_forget(&namer->files);
    namer->files_tick = tick_of(now_ns);
    cgroup_shape_read(&shape, cgroup->path);

    const int known = look_up(namer, cgroup, &shape, &identity);

    if (known >= 0 && !identity.kind && cgroup->identity)
        cgroup_tree_identify(tree, cgroup, NULL);
    if (known < 0 || !identity.kind)
        return known;
    /* A sandbox has no log, so where only the logs' names are in sight, its pod names it. */
    if (!identity.fields[FIELD_POD] && is_pod(cgroup->parent)) {
        identity.fields[FIELD_POD] = cgroup->parent->identity->fields[FIELD_POD];
        identity.fields[FIELD_NAMESPACE] = cgroup->parent->identity->fields[FIELD_NAMESPACE];
    }
    /* The files of a pod that has ended may be gone while its cgroup is still in the tree. */
    if (!known && !identity.fields[FIELD_POD] && cgroup->identity &&
        cgroup->identity->fields[FIELD_POD])
        return 0;
    if (identify(tree, cgroup, identity) < 0 || name_pod_of(tree, cgroup) < 0)
        return -ENOMEM;
    return known;
}

int cgroup_namer_visit(struct cgroup_namer *namer, struct cgroup_tree *tree, struct cgroup *cgroup,
                       uint64_t now_ns)
{
    const int known = name_cgroup(namer, tree, cgroup, now_ns);
    const struct unnamed unnamed = {
        .id = cgroup->id,
        .since_ns = now_ns,
        .next_look = cgroup->born_ns ? new_cgroup_schedule : old_cgroup_schedule,
    };

    if (known != 0)
        return known < 0 ? known : 0;
    if (!array_push(&namer->unnamed, unnamed))
        return -ENOMEM;
    keep_deadline(namer, &unnamed);
    return 0;
}

int cgroup_namer_visit_dead(struct cgroup_namer *namer, struct cgroup_tree *tree,
                            struct cgroup *cgroup, uint64_t now_ns)
{
    struct cgroup_shape shape;

    if (is_in_container(cgroup))
        return 0;
    cgroup_shape_read(&shape, cgroup->path);
    if (!shape.container_id[0])
        return 0;
    if (!cgroup->held_container)
        return name_cgroup(namer, tree, cgroup, now_ns) < 0 ? -ENOMEM : 0;
    log_printf(namer->log, LOG_LEVEL_WARNING,
               "%s has ended, and no runtime's files confirmed its id: only the containers in it "
               "count as containers",
               cgroup->path);
    return 0;
}

/* Returns 1 if it is done with, 0 if it is to wait, or -ENOMEM. */
static int retry_one(struct cgroup_namer *namer, struct cgroup_tree *tree, struct unnamed *unnamed,
                     uint64_t now_ns)
{
    if (due_ns(unnamed) > now_ns)
        return 0;

    struct cgroup *cgroup = cgroup_tree_find(tree, unnamed->id);

    if (!cgroup || cgroup->retired || (is_pod(cgroup) && cgroup->identity->fields[FIELD_POD]))
        return 1;

    const int known = name_cgroup(namer, tree, cgroup, now_ns);

    if (known != 0)
        return known;
    while (*unnamed->next_look && due_ns(unnamed) <= now_ns)
        unnamed->next_look++;
    return *unnamed->next_look == 0;
}

int cgroup_namer_retry(struct cgroup_namer *namer, struct cgroup_tree *tree, uint64_t now_ns)
{
    size_t waiting = 0;
    int result = 0;

    if (now_ns < namer->deadline_ns)
        return 0;
    namer->deadline_ns = TIME_NEVER;
    ARRAY_FOR_EACH(unnamed, &namer->unnamed) {
        const int done = retry_one(namer, tree, unnamed, now_ns);

        if (done < 0)
            result = done;
        if (done == 0) {
            keep_deadline(namer, unnamed);
            namer->unnamed.items[waiting++] = *unnamed;
        }
    }
    namer->unnamed.count = waiting;
    if (waiting == 0)
        array_free(&namer->unnamed);
    runtime_files_forget(&namer->files);
    return result;
}

uint64_t cgroup_namer_deadline(const struct cgroup_namer *namer)
{
    return namer->deadline_ns;
}

int cgroup_namer_explain(struct cgroup_namer *namer, const struct cgroup *cgroup,
                         struct buffer *places)
{
    struct cgroup_shape shape;
    struct cgroup_identity identity;

    cgroup_shape_read(&shape, cgroup->path);
    if (!shape.container_id[0])
        return 0;
    /* What is remembered would not be tried again, and so not be noted. */
    if (places)
        runtime_files_forget(&namer->files);
    namer->files.places = places;

    const int known = look_up(namer, cgroup, &shape, &identity);

    namer->files.places = NULL;
    return known < 0 ? known : !known;
}

void cgroup_namer_free(struct cgroup_namer *namer)
{
    if (!namer)
        return;
    runtime_files_forget(&namer->files);
    array_free(&namer->unnamed);
    array_free(&namer->files.label_patterns);
    arena_free(&namer->options);
    free(namer);
}
