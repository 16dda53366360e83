#include "support/view_rig.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "support/fixture.h"
#include "support/mock_machine.h"
#include "support/scratch.h"

static struct rig the_rig;

__attribute__((destructor)) static void close_rig(void)
{
    view_free(the_rig.view);
    snapshot_free(&the_rig.snapshot);
    cgroup_tree_free(&the_rig.tree);
    session_end(&the_rig.session);
    the_rig = (struct rig){.next_id = 1, .now_ns = NS_PER_SECOND};
}

static void begin_snapshot(struct rig *rig)
{
    snapshot_clear(&rig->snapshot);
    rig->snapshot.start_ns = rig->now_ns;
    rig->snapshot.end_ns = rig->now_ns += NS_PER_SECOND;
    rig->snapshot.active_ns = rig->snapshot.covered_ns = NS_PER_SECOND;
}

static struct counter_state usual_state(const struct plan *plan, const struct counter *counter)
{
    const bool tool = counter->source == SOURCE_TOOL;

    if (tool && counter->key.config[0] == TOOL_DURATION_TIME)
        return (struct counter_state){.split = SPLIT_EVERYWHERE, .value = NS_PER_SECOND};
    if (plan->target != TARGET_CGROUPS || counter_is_uncore(counter))
        return (struct counter_state){.split = SPLIT_NONE};
    return (struct counter_state){.split = tool ? SPLIT_SUBTREES : SPLIT_LEAVES};
}

struct rig *rig_open_with(const struct rig_options *options)
{
    const char *machine = options->machine ? options->machine : "skylake";
    struct session_options wanted = options->session;
    struct rig *rig = &the_rig;
    struct error err;

    close_rig();
    wanted.sysfs = mock_machine_roots(machine).sysfs;
    wanted.cpuid = mock_machine_cpuid(machine);
    cr_assert(session_start(&rig->session, &wanted, &err) == 0 &&
                  session_plan(&rig->session, &err) == 0 &&
                  session_select(&rig->session, &err) == 0,
              "%s", err.text);

    const struct plan *plan = rig->session.plan;
    struct view_options view = session_view_options(&rig->session);

    view.incarnations = options->incarnations;
    view.remainder = options->remainder;
    cr_assert_eq(view_new(&rig->view, &view, &err), 0, "%s", err.text);
    cr_assert(snapshot_init(&rig->snapshot, plan->counter_count));
    for (uint32_t i = 0; i < plan->counter_count; i++)
        rig->snapshot.counters[i] = usual_state(plan, &plan->counters[i]);
    rig->snapshot.tree = plan->target == TARGET_CGROUPS ? &rig->tree : NULL;
    cr_assert(cgroup_tree_add(&rig->tree, NULL, rig->next_id++, "", 0));
    begin_snapshot(rig);
    return rig;
}

struct cgroup *rig_cgroup(struct rig *rig, const char *path)
{
    struct cgroup *cgroup = cgroup_tree_find_path(&rig->tree, path);

    if (cgroup)
        return cgroup;

    const char *slash = strrchr(path, '/');
    struct cgroup *parent = rig_cgroup(rig, textf("%.*s", (int)(slash - path), path));
    const bool from_start = rig->snapshot.start_ns == NS_PER_SECOND;

    cgroup = cgroup_tree_add(&rig->tree, parent, rig->next_id++, slash + 1,
                             from_start ? 0 : rig->snapshot.start_ns);
    cr_assert(cgroup);
    return cgroup;
}

void rig_remove(struct rig *rig, const char *path)
{
    struct cgroup *cgroup = rig_cgroup(rig, path);

    cgroup_tree_mark_dead(&rig->tree, cgroup, rig->snapshot.end_ns);
    cgroup_tree_retire(&rig->tree, cgroup);
}

uint32_t rig_counter(const struct rig *rig, const char *event)
{
    const struct plan *plan = rig->session.plan;

    for (uint32_t i = 0; i < plan->event_count; i++) {
        if (strcmp(plan->events[i].name, event) == 0)
            return plan->events[i].counters[0];
    }
    cr_assert_fail("the plan has no event %s", event);
    return 0;
}

static uint64_t owner_id(struct rig *rig, const char *owner)
{
    if (*owner == '/')
        return rig_cgroup(rig, owner)->id;
    if (strcmp(owner, "idle") == 0)
        return OWNER_IDLE;
    if (strcmp(owner, "overflow") == 0)
        return OWNER_OVERFLOW;
    return strcmp(owner, "outside") == 0 ? OWNER_OUTSIDE : OWNER_HOST;
}

void rig_read(struct rig *rig, const char *owner, uint32_t cpu, uint32_t counter,
              struct reading reading)
{
    struct snapshot *snapshot = &rig->snapshot;
    const uint64_t id = owner_id(rig, owner);
    const size_t count = snapshot->cells.count;
    struct reading *readings = NULL;

    if (count > 0 && snapshot->cells.items[count - 1].owner == id &&
        snapshot->cells.items[count - 1].cpu == cpu)
        readings = &snapshot->readings.items[(count - 1) * snapshot->counter_count];
    if (!readings || readings[counter].state != READING_ABSENT)
        readings = snapshot_add_cell(snapshot, id, cpu);
    if (!readings)
        abort();
    readings[counter] = reading;
}

void rig_scaled(struct rig *rig, const char *owner, uint32_t cpu, const char *event, uint64_t count,
                uint64_t enabled, uint64_t running)
{
    rig_read(rig, owner, cpu, rig_counter(rig, event),
             (struct reading){count, enabled, running, READING_OK});
}

void rig_count(struct rig *rig, const char *owner, uint32_t cpu, const char *event, uint64_t count)
{
    rig_scaled(rig, owner, cpu, event, count, count, count);
}

void rig_commit(struct rig *rig)
{
    struct error err;

    cr_assert_eq(view_add(rig->view, &rig->snapshot, &err), 0, "%s", err.text);
    cgroup_tree_settle(&rig->tree);
    begin_snapshot(rig);
}

const char *rig_record(const struct rig *rig)
{
    const struct plan *plan = rig->session.plan;
    const struct recording_setup setup = {
        .target = plan->target,
        .host = "",
        .subject = "",
        .counters = plan->counters,
        .counter_count = plan->counter_count,
        .events = plan->events,
        .event_count = plan->event_count,
    };

    return record_snapshot(rig->session.machine, &setup, &rig->snapshot);
}

static struct view_rows list_rows(struct rig *rig)
{
    struct view_rows rows;
    struct error err;

    cr_assert_eq(view_rows(rig->view, &rows, &err), 0, "%s", err.text);
    return rows;
}

const struct view_row *rig_row(struct rig *rig, const char *name)
{
    const struct view_rows rows = list_rows(rig);

    for (size_t i = 0; i < rows.count; i++) {
        if (strcmp(rows.items[i]->name, name) == 0)
            return rows.items[i];
    }
    return NULL;
}

const char *rig_row_names(struct rig *rig)
{
    const struct view_rows rows = list_rows(rig);
    const char *names = "";

    for (size_t i = 0; i < rows.count; i++)
        names = textf("%s%s ", names, rows.items[i]->name);
    return names;
}

struct view_value rig_value_at(struct rig *rig, const char *row, const char *aggr,
                               const char *column)
{
    const struct view_shape *shape = view_shape(rig->view);
    const struct view_row *found = rig_row(rig, row);
    struct view_value *values = keep(calloc(shape->column_count, sizeof(*values)));
    uint32_t at = 0;
    uint32_t index = 0;

    while (at < shape->aggr_count && strcmp(shape->aggr_ids[at].name, aggr) != 0)
        at++;
    while (index < shape->column_count && strcmp(shape->columns[index].name, column) != 0)
        index++;
    cr_assert(found, "no row '%s' in: %s", row, rig_row_names(rig));
    cr_assert_lt(at, shape->aggr_count, "no aggregation id '%s'", aggr);
    cr_assert_lt(index, shape->column_count, "no column '%s'", column);
    view_read(rig->view, found, at, values);
    return values[index];
}

const char *rig_print_with(struct rig *rig, struct writer_options options)
{
    struct writer *writer;
    struct error err;

    options.destination = scratch_path("printed");
    options.fd = open(options.destination, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    cr_assert_eq(writer_new(&writer, &options, &err), 0, "%s", err.text);
    cr_assert_eq(writer_write(writer, rig->view, &err), 0, "%s", err.text);
    writer_free(writer);
    close(options.fd);
    return read_text(options.destination);
}
