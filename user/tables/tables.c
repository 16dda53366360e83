#include "tables/tables.h"

#include <string.h>

#include "machine/machine.h"
#include "tables/entry.h"
#include "tables/match.h"
#include "tables/tree.h"

struct tables {
    const struct machine *machine;
    const struct log *log;
    const char *tree;        /* NULL until it is found */
    const char *arch_folder; /* NULL without a tree */
    struct mapfile mapfile;
    struct table_contents contents;
    struct hash_map events_by_name;
    bool located, loaded, has_model;
    struct arena arena;
};

int tables_new(struct tables **out, const char *folder, const struct machine *machine,
               const struct log *log, struct error *err)
{
    struct tables *tables = calloc(1, sizeof(*tables));

    *out = NULL;
    if (!tables)
        return error_no_memory(err);
    tables->machine = machine;
    tables->log = log;

    const int result = folder ? table_place_named(&tables->tree, folder, &tables->arena, err) : 0;

    if (result < 0)
        tables_free(tables);
    else
        *out = tables;
    return result;
}

static void unload(struct tables *tables)
{
    hash_map_free(&tables->events_by_name);
    table_contents_free(&tables->contents);
}

void tables_free(struct tables *tables)
{
    if (!tables)
        return;
    unload(tables);
    mapfile_free(&tables->mapfile);
    arena_free(&tables->arena);
    free(tables);
}

static int locate(struct tables *tables, struct error *err)
{
    if (tables->located)
        return 0;

    int result = tables->tree ? 0 : table_place_find(&tables->tree, &tables->arena, err);

    if (result == 0 && tables->tree) {
        tables->arch_folder =
            arena_printf(&tables->arena, "%s/%s", tables->tree, tables->machine->arch);
        result = tables->arch_folder
                     ? mapfile_read(&tables->mapfile, tables->arch_folder, tables->log, err)
                     : error_no_memory(err);
    }
    if (result < 0)
        mapfile_free(&tables->mapfile);
    tables->located = result == 0;
    return result;
}

int tables_choice(struct tables *tables, const char *cpuid, struct table_choice *choice,
                  struct error *err)
{
    const int result = locate(tables, err);

    *choice = (struct table_choice){.tree = tables->tree};
    if (result < 0)
        return result;
    return mapfile_find(&tables->mapfile, tables->machine->arch, cpuid, &choice->model, err);
}

static int read_folder(struct tables *tables, enum table_file_kind kind, const char *folder,
                       struct error *err)
{
    return table_read_folder(&(struct table_reader){&tables->contents, kind, tables->log, NULL},
                             folder, err);
}

/* With a `core_pmu`, what the model has for every core PMU is for that one alone. */
static int load_model(struct tables *tables, const char *cpuid, const char *core_pmu,
                      struct error *err)
{
    struct table_contents *contents = &tables->contents;
    const size_t first_event = contents->events.count, first_metric = contents->metrics.count;
    struct table_choice choice;
    int result = tables_choice(tables, cpuid, &choice, err);

    if (result < 0 || !choice.model)
        return result;

    const char *folder = arena_printf(&tables->arena, "%s/%s", tables->arch_folder, choice.model);

    result = folder ? read_folder(tables, TABLE_FILE_MODEL, folder, err) : error_no_memory(err);
    for (size_t i = first_event; i < contents->events.count; i++) {
        if (!contents->events.items[i].pmu)
            contents->events.items[i].pmu = core_pmu;
    }
    for (size_t i = first_metric; i < contents->metrics.count; i++) {
        if (!contents->metrics.items[i].pmu)
            contents->metrics.items[i].pmu = core_pmu;
    }
    tables->has_model = true;
    return result;
}

/* Intel's hybrid CPUs have one id and one table; each kind of Arm core has its own. */
static int load_models(struct tables *tables, struct error *err)
{
    const struct machine *machine = tables->machine;
    struct pmu *const *cores = machine->pmus.items;
    const size_t core_count = machine_core_pmu_count(machine);
    bool ids_differ = false;
    int result = 0;

    for (size_t i = 1; i < core_count; i++)
        ids_differ |= strcmp(cores[i]->cpuid, cores[0]->cpuid) != 0;
    if (!ids_differ)
        return load_model(tables, machine->cpuid, NULL, err);
    for (size_t i = 0; result == 0 && i < core_count; i++)
        result = load_model(tables, cores[i]->cpuid, cores[i]->name, err);
    return result;
}

static int is_for_present_pmu(const struct tables *tables, const char *pmu, const char *compat,
                              struct error *err)
{
    return pmu || compat ? table_selects_machine(pmu, compat, tables->machine, err) : 0;
}

static int load_systems(struct tables *tables, struct error *err)
{
    struct table_contents *contents = &tables->contents;
    size_t events_kept = contents->events.count, metrics_kept = contents->metrics.count;
    struct table_paths folders = {0};
    int result = table_paths_add_systems(&folders, tables->arch_folder, err);

    for (size_t i = 0; result == 0 && i < folders.paths.count; i++)
        result = read_folder(tables, TABLE_FILE_MODEL, folders.paths.items[i], err);
    table_paths_free(&folders);
    for (size_t i = events_kept; result >= 0 && i < contents->events.count; i++) {
        const struct table_event event = contents->events.items[i];

        result = is_for_present_pmu(tables, event.pmu, event.compat, err);
        if (result > 0)
            contents->events.items[events_kept++] = event;
    }
    for (size_t i = metrics_kept; result >= 0 && i < contents->metrics.count; i++) {
        const struct metric_definition metric = contents->metrics.items[i];

        result = is_for_present_pmu(tables, metric.pmu, metric.compat, err);
        if (result > 0)
            contents->metrics.items[metrics_kept++] = metric;
    }
    contents->events.count = events_kept;
    contents->metrics.count = metrics_kept;
    return result < 0 ? result : 0;
}

static int load(struct tables *tables, struct error *err)
{
    int result = locate(tables, err);

    if (result < 0 || tables->loaded || !tables->tree)
        return result;
    result = read_folder(tables, TABLE_FILE_POOL, tables->arch_folder, err);
    if (result == 0)
        result = load_models(tables, err);
    if (result == 0)
        result = load_systems(tables, err);
    if (result == 0)
        result = table_read_common(
            &(struct table_reader){&tables->contents, TABLE_FILE_MODEL, tables->log, NULL},
            tables->tree, err);
    if (result == 0)
        result = table_contents_index(&tables->contents, &tables->events_by_name, err);
    if (result < 0)
        unload(tables);
    tables->loaded = result == 0;
    return result;
}

int tables_find_event(struct tables *tables, const char *name, const struct table_event **out,
                      struct error *err)
{
    char folded[TABLE_NAME_LIMIT + 1];
    const int result = load(tables, err);

    *out =
        table_fold_name(folded, name) ? hash_map_get_text(&tables->events_by_name, folded) : NULL;
    return result;
}

const struct hash_map *tables_events_by_name(const struct tables *tables)
{
    static const struct hash_map none;

    return tables ? &tables->events_by_name : &none;
}

int tables_events(struct tables *tables, const struct table_event **events, size_t *count,
                  struct error *err)
{
    const int result = load(tables, err);

    *events = tables->contents.events.items;
    *count = tables->contents.events.count;
    return result;
}

int tables_metrics(struct tables *tables, const struct metric_definition **metrics, size_t *count,
                   struct error *err)
{
    const int result = load(tables, err);

    *metrics = tables->contents.metrics.items;
    *count = tables->contents.metrics.count;
    return result;
}

int tables_find_standard(struct tables *tables, const char *name, const struct table_entry **out,
                         struct error *err)
{
    const int result = load(tables, err);

    *out = table_contents_standard(&tables->contents, name);
    return result;
}

const char *tables_describe_group(const struct tables *tables, const char *group)
{
    for (size_t i = 0; i < tables->contents.groups.count; i++) {
        const struct metric_group_description *known = &tables->contents.groups.items[i];

        if (strcasecmp(known->name, group) == 0)
            return known->description;
    }
    return "";
}

int tables_counter_count(struct tables *tables, const struct pmu *pmu, uint32_t *generic,
                         struct error *err)
{
    struct table_contents contents = {0};
    struct table_choice choice;
    int result = tables_choice(tables, pmu->cpuid, &choice, err);

    *generic = 0;
    if (result < 0 || !choice.model)
        return result;

    const struct table_reader reader = {&contents, TABLE_FILE_MODEL, tables->log, NULL};
    const char *path =
        arena_printf(&contents.arena, "%s/%s/counter.json", tables->arch_folder, choice.model);

    result = path ? table_read_file(&reader, path, err) : error_no_memory(err);
    ARRAY_FOR_EACH(known, &contents.counters) {
        if (table_event_fits(&(struct table_event){.pmu = known->pmu}, pmu, err) > 0)
            *generic = known->generic;
    }
    table_contents_free(&contents);
    return result == -ENOENT || result == -EINVAL ? 0 : result;
}

void tables_hint(const struct tables *tables, struct error *err)
{
    if (!tables->located || tables->has_model)
        return;
    if (tables->mapfile.rows.count > 0) {
        error_hint(err, "the vendor tables in %s have no model for the CPU '%s'", tables->tree,
                   tables->machine->cpuid);
        error_hint(err, "for newer ones, unpack the latest Linux source from kernel.org into DIR");
        error_hint(err, "and run 'cgtally tables import DIR'");
        return;
    }
    if (tables->tree)
        error_hint(err, "a CPU vendor's names need its tables, and %s has none for %s;",
                   tables->tree, tables->machine->arch);
    else
        error_hint(err, "a CPU vendor's names need its tables, which are not installed;");
    table_place_hint(err);
}
