#include "metric/check.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "metric/internal.h"
#include "metric/meaning.h"
#include "tables/match.h"
#include "tables/tree.h"

/* Events that the drivers put in sysfs, and that formulas name without a PMU. */
static const char *const sysfs_names[] = {
    "topdown-*", "slots", "tsc", "cycles-t", "cycles-ct", "tx-start", "el-start", "l2i_cache*",
};

struct checker {
    const char *tree;
    struct buffer *out;
    struct check_totals *totals;
    struct log log;
    struct event_context generic; /* knows the names that every machine has */
    struct buffer models;         /* a line for each, on what its metrics mean for a cgroup */
    struct error *err;
};

/* One model's or system's folder. */
struct checked_table {
    struct checker *checker;
    struct table_contents contents;
    struct hash_map events;
    struct metric_index index;
    size_t fits[FIT_NEEDS_MACHINE + 1]; /* its metrics, by enum cgroup_fit */
    struct buffer refused;
};

/* A warning is an error and anything less a flaw. Paths are shown from the top of the tree. */
static void write_finding(void *context, enum log_level level, const char *text)
{
    struct checker *checker = context;
    const size_t length = strlen(checker->tree);

    if (strncmp(text, checker->tree, length) == 0)
        text += length + strspn(text + length, "/");
    buffer_printf(checker->out, "%s: %s\n", level == LOG_LEVEL_WARNING ? "error" : "flaw", text);
    ++*(level == LOG_LEVEL_WARNING ? &checker->totals->errors : &checker->totals->flaws);
}

/* Turns bad input into a finding, and passes on any other failure. */
static int note_error(struct checker *checker, int result)
{
    if (result != -EINVAL)
        return result;
    log_error(&checker->log, LOG_LEVEL_WARNING, checker->err);
    return 0;
}

static bool has_table_event(const struct checked_table *table, const char *name, const char *pmu)
{
    char folded[TABLE_NAME_LIMIT + 1];

    if (!table_fold_name(folded, name))
        return false;
    for (const struct table_event *event = hash_map_get_text(&table->events, folded); event;
         event = event->same_name) {
        if (!table_is_hybrid_core(event->pmu) || !table_is_hybrid_core(pmu) ||
            strcmp(event->pmu, pmu) == 0)
            return true;
    }
    return false;
}

/* Arm's driver puts the architecture's own events in sysfs, whether or not a model lists them. */
static bool is_kernel_name(const struct checked_table *table, const char *name)
{
    char folded[TABLE_NAME_LIMIT + 1];

    for (size_t i = 0; i < LENGTH_OF(sysfs_names); i++) {
        if (fnmatch(sysfs_names[i], name, FNM_CASEFOLD) == 0)
            return true;
    }

    const struct table_entry *standard =
        table_fold_name(folded, name) ? hash_map_get_text(&table->contents.pool, folded) : NULL;

    return standard && standard->values[TABLE_EVENT_NAME];
}

/* 1 if `text`, which is NAME[:MODIFIERS], NAME/TERMS/ or PMU/NAME,TERMS/, can be an event. */
static int is_event(struct checked_table *table, char *text, const char *pmu)
{
    struct checker *checker = table->checker;
    char *terms = strchr(text, '/') ? text : NULL;
    const char *name = terms ? strsep(&terms, "/") : strsep(&text, ":");

    if (terms && !has_table_event(table, name, pmu)) {
        pmu = name;
        name = strsep(&terms, ",/");
        if (strchr(name, '='))
            return 1;
    }
    if (has_table_event(table, name, pmu))
        return 1;

    const int generic = metric_event_exists(&checker->generic, name, checker->err);

    if (generic != 0)
        return generic;
    /* The tables' own names have a dot; those of sysfs cannot. */
    if (terms ? strchr(name, '.') != NULL : !is_kernel_name(table, name))
        return 0;
    checker->totals->kernel_names++;
    return 1;
}

static int refer(const struct compile_request *request, const struct metric_entry *from,
                 const char *name, struct metric_entry **out, struct error *err)
{
    (void)err;
    *out = metric_index_refer(request->index, name, from->source, from->definition->pmu);
    return 0;
}

/* `seen` has the names of this metric that were looked at already. */
static int check_names(struct checked_table *table, const struct metric_definition *metric,
                       const struct expr *expr, struct hash_map *seen)
{
    struct checker *checker = table->checker;
    int result = 0;

    for (uint32_t i = 0; result == 0 && i < expr_operand_count(expr->op); i++)
        result = check_names(table, metric, expr->operands[i], seen);
    if ((expr->op != EXPR_NAME && expr->op != EXPR_SOURCE_COUNT && expr->op != EXPR_AGGR_NR) ||
        hash_map_get_text(seen, expr->name) ||
        metric_index_refer(&table->index, expr->name, METRIC_FROM_VENDOR, metric->pmu))
        return result;

    char *text = arena_strdup(&table->contents.arena, expr->name);

    if (!text || !hash_map_put_text(seen, expr->name, text))
        return error_no_memory(checker->err);
    result = is_event(table, text, metric->pmu);
    if (result == 0)
        log_printf(&checker->log, LOG_LEVEL_NOTE,
                   "%s: metric '%s' names '%s', which is no event or metric of its table",
                   metric->file, metric->name, expr->name);
    return result < 0 ? result : 0;
}

/* Each of a metric's forms may be the one that gives the host its value. */
static int compare_with_vendor(struct checked_table *table, struct compile_request request,
                               const struct metric *metric, struct arena *arena)
{
    const struct metric_definition *definition = metric->definition;
    struct metric as_written = {.definition = definition};

    request.as_written = true;

    const int result = metric_compile(&request, &as_written, arena, table->checker->err);

    for (; result == 0 && metric; metric = metric->fallback) {
        if (!metric_keeps_vendors_value(metric, &as_written, &table->events))
            return error_input(table->checker->err,
                               "%s: metric '%s', as it is adapted for cgroups, differs from the "
                               "vendor's formula for a whole machine",
                               definition->file, definition->name);
    }
    return result;
}

/* On a machine with SMT and with every event. */
static int try_on_cgroup(struct checked_table *table, struct compile_request request,
                         struct arena *arena)
{
    struct checker *checker = table->checker;
    struct metric metric = {.definition = request.entry->definition};

    request.events = checker->generic;
    request.cpus = &checker->generic.machine->online;
    request.table = &table->events;
    request.has_every_event = request.parts_of_cores = true;
    request.with_threshold = false;

    const int result = metric_compile_for_rows(&request, &metric, arena, checker->err);

    if (result < 0)
        return result;
    table->fits[metric.fit]++;
    if (metric.fit >= FIT_NEEDS_CORES) {
        buffer_add_text(&table->refused, "  ");
        buffer_add_escaped(&table->refused, metric.definition->name, ESCAPE_FOR_TERMINAL);
        buffer_printf(&table->refused, ": %s\n", cgroup_fit_refusal(metric.fit));
    }
    return compare_with_vendor(table, request, &metric, arena);
}

static int check_metric(struct checked_table *table, struct metric_entry *entry)
{
    const struct compile_request request = {
        .index = &table->index,
        .entry = entry,
        .modifiers = "",
        .with_threshold = true,
        .refer = refer,
    };
    struct metric metric = {0};
    struct arena arena = {0};
    struct hash_map seen = {0};
    int result = metric_compile(&request, &metric, &arena, table->checker->err);

    if (result == 0)
        result = check_names(table, entry->definition, entry->formula, &seen);
    if (result == 0 && entry->threshold)
        result = check_names(table, entry->definition, entry->threshold, &seen);
    if (result == 0)
        result = try_on_cgroup(table, request, &arena);
    hash_map_free(&seen);
    arena_free(&arena);
    return note_error(table->checker, result);
}

static int index_metrics(struct checked_table *table)
{
    struct checker *checker = table->checker;

    ARRAY_FOR_EACH(metric, &table->contents.metrics) {
        struct metric_entry *entry;
        int result =
            metric_index_add(&table->index, metric, METRIC_FROM_VENDOR, &entry, checker->err);

        checker->totals->thresholds += metric->threshold != NULL;
        if (result == -EEXIST) {
            log_printf(&checker->log, LOG_LEVEL_NOTE,
                       "%s: metric '%s' is defined twice; the first counts", metric->file,
                       metric->name);
            result =
                check_metric(table, &(struct metric_entry){metric, .source = METRIC_FROM_VENDOR});
        }
        result = note_error(checker, result);
        if (result < 0)
            return result;
    }
    return 0;
}

static void describe_fits(struct checked_table *table, const char *folder)
{
    struct checker *checker = table->checker;
    const size_t *fits = table->fits;
    const size_t valid = fits[FIT_SHARE] + fits[FIT_RATE];
    const size_t refused = fits[FIT_NEEDS_CORES] + fits[FIT_NEEDS_MACHINE];

    folder += strlen(checker->tree);
    buffer_add_escaped(&checker->models, folder + strspn(folder, "/"), ESCAPE_FOR_TERMINAL);
    if (table->contents.metrics.count == 0)
        buffer_add_text(&checker->models, ": no metrics");
    else
        buffer_printf(&checker->models, ": %zu of %zu metrics valid per cgroup", valid,
                      table->contents.metrics.count);
    if (fits[FIT_HOST_ONLY] > 0)
        buffer_printf(&checker->models, ", %zu uncore", fits[FIT_HOST_ONLY]);
    if (refused > 0)
        buffer_printf(&checker->models, ", %zu refused", refused);
    buffer_printf(&checker->models, "\n%s", buffer_text(&table->refused));
    checker->models.failed |= table->refused.failed;
    checker->totals->valid_per_cgroup += valid;
}

/*
 * The pool is read again for each table, and what is wrong in it is said only for the first.
 * Without `arch_folder` it is the table for every CPU.
 */
static int check_table(struct checker *checker, const char *arch_folder, const char *folder,
                       bool first)
{
    struct checked_table table = {.checker = checker};
    const struct table_reader pool = {&table.contents, TABLE_FILE_POOL,
                                      first ? &checker->log : NULL, NULL};
    const struct table_reader model = {&table.contents, TABLE_FILE_MODEL, &checker->log, NULL};
    int result = arch_folder ? table_read_folder(&pool, arch_folder, checker->err) : 0;

    if (result == 0)
        result = arch_folder ? table_read_folder(&model, folder, checker->err)
                             : table_read_common(&model, checker->tree, checker->err);
    if (result == 0)
        result = table_contents_index(&table.contents, &table.events, checker->err);
    if (result == 0)
        result = index_metrics(&table);
    for (size_t i = 0; result == 0 && i < table.index.entries.count; i++)
        result = check_metric(&table, table.index.entries.items[i]);
    if (arch_folder || table.contents.metrics.count > 0)
        describe_fits(&table, folder);
    buffer_free(&table.refused);
    checker->totals->events += table.contents.events.count;
    checker->totals->metrics += table.contents.metrics.count;
    metric_index_free(&table.index);
    hash_map_free(&table.events);
    table_contents_free(&table.contents);
    return result;
}

/* Adds the row's folder to the list, unless an earlier row had it. */
static int check_row(struct checker *checker, const char *arch_folder,
                     const struct mapfile_row *row, struct table_paths *folders)
{
    const char *folder = arena_printf(&folders->arena, "%s/%s", arch_folder, row->model);

    if (!folder)
        return error_no_memory(checker->err);

    const int result = table_cpuid_matches(basename(arch_folder), row->pattern, "", checker->err);

    if (result < 0) {
        error_prefix(checker->err, "%s/mapfile.csv:%u", arch_folder, row->line);
        return note_error(checker, result);
    }
    ARRAY_FOR_EACH(earlier, &folders->paths) {
        if (strcmp(*earlier, folder) == 0)
            return 0;
    }
    if (access(folder, F_OK) == 0)
        return array_push(&folders->paths, folder) ? 0 : error_no_memory(checker->err);
    log_printf(&checker->log, LOG_LEVEL_NOTE, "%s/mapfile.csv:%u: there is no folder %s",
               arch_folder, row->line, row->model);
    return 0;
}

static int check_architecture(struct checker *checker, const char *arch_folder)
{
    struct mapfile mapfile = {0};
    struct table_paths folders = {0};
    int result = mapfile_read(&mapfile, arch_folder, &checker->log, checker->err);

    for (size_t i = 0; result == 0 && i < mapfile.rows.count; i++)
        result = check_row(checker, arch_folder, &mapfile.rows.items[i], &folders);

    const size_t models = folders.paths.count;

    if (result == 0)
        result = table_paths_add_systems(&folders, arch_folder, checker->err);
    checker->totals->models += models;
    checker->totals->systems += folders.paths.count - models;
    for (size_t i = 0; result == 0 && i < folders.paths.count; i++)
        result = check_table(checker, arch_folder, folders.paths.items[i], i == 0);
    table_paths_free(&folders);
    mapfile_free(&mapfile);
    return result;
}

int check_tables(const char *tree, struct buffer *out, struct check_totals *totals,
                 struct error *err)
{
    struct checker checker = {tree, out, totals, {write_finding, &checker}, .err = err};
    struct table_paths architectures = {0};
    struct machine *machine = NULL;
    int result = table_paths_add_architectures(&architectures, tree, err);

    *totals = (struct check_totals){0};
    if (result == 0)
        result = machine_new(&machine, NULL, "", err);
    if (result == 0)
        result = machine_finish(machine, err);
    if (result == 0)
        machine->constants = (struct machine_constants){.num_cpus = 32,
                                                        .num_cpus_online = 32,
                                                        .num_cores = 16,
                                                        .num_dies = 2,
                                                        .num_packages = 2,
                                                        .smt_on = true,
                                                        .has_pmem = true,
                                                        .tsc_hz = 2000000000,
                                                        .slots = 8};
    checker.generic.machine = machine;
    for (size_t i = 0; result == 0 && i < architectures.paths.count; i++)
        result = check_architecture(&checker, architectures.paths.items[i]);

    const char *common = arena_printf(&architectures.arena, "%s/" TABLE_COMMON_FOLDER, tree);

    if (result == 0)
        result = common ? check_table(&checker, NULL, common, true) : error_no_memory(err);
    buffer_printf(out, "%s%s", out->length ? "\n" : "", buffer_text(&checker.models));
    out->failed |= checker.models.failed;
    buffer_free(&checker.models);
    machine_free(machine);
    table_paths_free(&architectures);
    return result;
}
