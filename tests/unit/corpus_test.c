/*
 * Every formula and threshold of the kernel's tables, on seeded counts, against a second evaluator.
 * That one shares no code with ours: it cuts the text at its loosest operator, again and again.
 */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "support/metric_rig.h"
#include "support/scratch.h"
#include "tables/tree.h"

#define ARM_ID "0x00000000410fd493"
#define TSC_HZ 2e9

struct world {
    uint64_t seed;
    bool smt;
    const struct metric_definition *const *definitions;
    size_t definition_count;
    const char *pmu;        /* of the metric that is being evaluated */
    const char *formula_of; /* the metric whose own text is being evaluated */
    struct tables *tables;
};

struct span {
    const char *from, *to;
};

/* The letters and digits of an event's name decide its count, so either spelling will do. */
static double count_of(const struct world *world, struct span name)
{
    uint64_t hash = world->seed;

    for (const char *at = name.from; at < name.to; at++) {
        if (isalnum((unsigned char)*at) || *at == '?')
            hash = (hash ^ (uint8_t)(*at == '?' ? '0' : *at)) * 0x100000001b3 + (hash >> 41);
    }
    hash ^= hash >> 31;
    return hash % 16 == 0 ? 0 : (double)((hash >> 8) % 1000000000 >> (hash >> 59));
}

static bool is(struct span span, const char *word)
{
    return strlen(word) == (size_t)(span.to - span.from) && !strncmp(span.from, word, strlen(word));
}

static bool is_subtraction(struct span span, const char *at)
{
    const bool exponent = at - span.from >= 2 && at[-1] == 'e' && isdigit((unsigned char)at[-2]);

    return at > span.from && !exponent;
}

/* The first place of `word`, or the last of any of `signs`, outside all parentheses. */
static const char *find_outside(struct span span, const char *word, const char *signs)
{
    const char *found = NULL;
    int depth = 0;

    for (const char *at = span.from; at < span.to; at++) {
        depth += (*at == '(') - (*at == ')');
        if (*at == '\\')
            at++;
        else if (*at == '@')
            at = strchr(at + 1, '@');
        else if (depth == 0 && word && strncmp(at, word, strlen(word)) == 0)
            return at;
        else if (depth == 0 && signs && strchr(signs, *at) &&
                 (*at != '-' || is_subtraction(span, at)))
            found = at;
    }
    return found;
}

static double apply(char sign, double a, double b)
{
    const bool known = isfinite(a) && isfinite(b);

    switch (sign) {
    case '|':
        return (isfinite(a) && a) || (isfinite(b) && b) ? 1 : known ? 0 : NAN;
    case '&':
        return !a || !b ? 0 : known ? 1 : NAN;
    case '^':
        return known ? (double)(!a != !b) : NAN;
    case '<':
    case '>':
        return isnan(a) || isnan(b) ? NAN : (double)(sign == '<' ? a < b : a > b);
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    default:
        return b ? a / b : NAN;
    }
}

static double evaluate(const struct world *world, struct span span);

static double evaluate_text(const struct world *world, const char *text)
{
    return evaluate(world, (struct span){text, text + strlen(text)});
}

static double evaluate_call(const struct world *world, struct span name, struct span inside)
{
    if (is(name, ""))
        return evaluate(world, inside);
    if (is(name, "source_count") || is(name, "aggr_nr"))
        return 6;
    if (is(name, "has_event")) /* the machine has no PMU, and so only the generic names */
        return is(inside, "INSTRUCTIONS");
    if (is(name, "strcmp_cpuid_str")) {
        const uint64_t id = strtoull(inside.from, NULL, 16);

        return id >= 0x410fd490 && id <= 0x410fd493;
    }

    const char *comma = find_outside(inside, ",", NULL);
    const double a = evaluate(world, (struct span){inside.from, comma});
    const double b = evaluate(world, (struct span){comma + 1, inside.to});

    if (is(name, "d_ratio"))
        return b ? a / b : 0;
    return (is(name, "min") ? a < b : a > b) ? a : b;
}

/* What the manual says of the TSC. Every counter is summed over 6 CPUs, of the machine's 48. */
static double ticks(const struct world *world)
{
    const char *name = world->formula_of;
    const double one_cpu = TSC_HZ * evaluate_text(world, "duration_time");

    if (strcmp(name, "Average_Frequency") == 0)
        return TSC_HZ;
    if (strstr(name, "core_frequency") || strstr(name, "cpus_utilized"))
        return one_cpu;
    return one_cpu * (strstr(name, "Residency") || world->pmu ? 6 : 48);
}

static double latency(const struct world *world, struct span span)
{
    const struct table_event *event;
    struct error err;

    cr_assert_eq(tables_find_event(world->tables,
                                   textf("%.*s", (int)(span.to - span.from - 2), span.from), &event,
                                   &err),
                 0);
    return isnan(event->latency[LATENCY_MEAN]) ? count_of(world, span)
                                               : event->latency[LATENCY_MEAN];
}

static double evaluate_word(const struct world *world, struct span span)
{
    const struct {
        const char *name;
        double value;
    } literals[] = {
        {"#SMT_on", world->smt},  {"#core_wide", 1}, {"#has_pmem", world->smt},
        {"#num_packages", 2},     {"#num_dies", 4},  {"#num_cores", 24},
        {"#num_cpus_online", 48}, {"#slots", 5},     {"#SYSTEM_TSC_FREQ", 2e9},
    };
    char *end;
    const double number = strtod(span.from, &end);

    if (end == span.to)
        return number;
    for (size_t i = 0; *span.from == '#' && i < LENGTH_OF(literals); i++) {
        if (strncasecmp(span.from, literals[i].name, (size_t)(span.to - span.from)) == 0)
            return literals[i].value;
    }
    for (size_t i = 0; i < world->definition_count; i++) {
        const struct metric_definition *other = world->definitions[i];

        if (*other->name == *span.from && *other->file && is(span, other->name) &&
            (!other->pmu || (world->pmu && !strcmp(other->pmu, world->pmu)))) {
            struct world inner = *world;

            inner.formula_of = other->name;
            /* Of those who refer to the number of busy CPUs, this one means their share. */
            if (!strcmp(world->formula_of, "cpu_utilization") &&
                strstr(other->name, "cpus_utilized"))
                return evaluate_text(&inner, other->formula) / 48;
            return evaluate_text(&inner, other->formula);
        }
    }
    if (is(span, "TSC") || strncmp(span.from, "msr@tsc", 7) == 0)
        return ticks(world);
    return span.to[-1] == 'R' && span.to[-2] == ':' ? latency(world, span) : count_of(world, span);
}

static double evaluate(const struct world *world, struct span span)
{
    static const char *const levels[] = {"|", "^", "&", "<>", "+-", "*/"};

    if (!span.from || !span.to)
        abort();
    span.from += strspn(span.from, " ");
    while (span.to[-1] == ' ')
        span.to--;

    const char *at = find_outside(span, " if ", NULL);

    if (at) {
        const char *other = find_outside(span, " else ", NULL);
        const bool holds = evaluate(world, (struct span){at + 4, other}) != 0;

        return evaluate(world,
                        holds ? (struct span){span.from, at} : (struct span){other + 6, span.to});
    }
    for (size_t i = 0; i < LENGTH_OF(levels); i++) {
        at = find_outside(span, NULL, levels[i]);
        if (at)
            return apply(*at, evaluate(world, (struct span){span.from, at}),
                         evaluate(world, (struct span){at + 1, span.to}));
    }
    if (span.to[-1] != ')')
        return evaluate_word(world, span);
    at = strchr(span.from, '(');
    return evaluate_call(world, (struct span){span.from, at}, (struct span){at + 1, span.to - 1});
}

static void compare(const struct world *world, const struct metric *metric,
                    const struct formula *formula, const char *text)
{
    struct formula_input inputs[FORMULA_INPUT_LIMIT];

    for (uint32_t i = 0; i < metric->input_count; i++) {
        const char *event = metric->inputs[i].event;

        inputs[i] = (struct formula_input){
            count_of(world, (struct span){event, event + strlen(event)}), 6, 6, TSC_HZ};
    }

    const double ours = formula_evaluate(formula, inputs, NULL),
                 theirs = evaluate_text(world, text);

    if (ours != theirs && !(isnan(ours) && isnan(theirs)))
        cr_assert_fail("%s: %s is %.17g, not %.17g: %s", metric->definition->file, metric->name,
                       ours, theirs, text);
}

/* A tree of links in which the machine's id leads to `folder`. */
static struct rig *rig_for(const char *arch_folder, const char *folder)
{
    const char *tree = scratch_path("tree");
    struct machine *machine;
    struct error err;

    assert_status(
        run_shell(
            "rm -rf '%1$s' && mkdir -p '%1$s/arm64' && cd '%1$s/arm64' && ln -s '%2$s' model && "
            "find '%3$s' -maxdepth 1 -name '*.json' -exec ln -s {} . ';'",
            tree, folder, arch_folder),
        0);
    scratch_write("tree/arm64/mapfile.csv", "header\n" ARM_ID ",v1,model,core\n");
    cr_assert_eq(machine_new(&machine, "arm64", ARM_ID, &err), 0);
    cr_assert_eq(machine_finish(machine, &err), 0);
    machine->constants = (struct machine_constants){
        .num_cpus_online = 48,
        .num_packages = 2,
        .num_dies = 4,
        .num_cores = 24,
        .tsc_hz = 2000000000,
        .slots = 5,
    };
    return rig_start(.machine = machine, .tables = tree);
}

/* Returns how many metrics it compared. */
static size_t compare_folder(const char *arch_folder, const char *folder)
{
    struct rig *rig = rig_for(arch_folder, folder);
    struct world world = {.tables = rig->tables};
    size_t compared = 0;

    catalog_admit_other_machines(rig->catalog);
    cr_assert_eq(
        catalog_definitions(rig->catalog, &world.definitions, &world.definition_count, &rig->err),
        0);
    for (world.seed = 1; world.seed <= 2; world.seed++) {
        world.smt = world.seed % 2;
        rig->machine->constants.smt_on = rig->machine->constants.has_pmem = world.smt;
        rig_select(rig, "all");
        compared = 0;
        ARRAY_FOR_EACH(metric, &rig->list) {
            const struct metric_definition *definition = (*metric)->definition;

            if (!*definition->file)
                continue;
            world.pmu = definition->pmu;
            world.formula_of = definition->name;
            compare(&world, *metric, &(*metric)->formula, definition->formula);
            if (definition->threshold)
                compare(&world, *metric, &(*metric)->threshold, definition->threshold);
            compared++;
        }
    }
    cr_assert_str_empty(buffer_text(&rig->logged));
    rig_end(rig);
    return compared;
}

Test(corpus, values_agree_with_a_second_evaluator)
{
    struct table_paths architectures = {0};
    struct error err;
    size_t compared = 0;

    cr_assert_eq(table_paths_add_architectures(&architectures, vendor_tables(), &err), 0);
    ARRAY_FOR_EACH(arch, &architectures.paths) {
        struct table_paths folders = {0};

        for (const char *const *pattern = ARGV("*/", "*/*/", "*/*/*/"); *pattern; pattern++)
            cr_assert_eq(table_paths_add(&folders, *arch, *pattern, &err), 0);
        ARRAY_FOR_EACH(folder, &folders.paths)
            compared += compare_folder(*arch, *folder);
        table_paths_free(&folders);
    }
    table_paths_free(&architectures);
    cr_log_info("compared %zu metrics", compared);
    cr_assert_gt(compared, 2000);
}

Test(corpus, builtin_groups_hide_none_of_a_vendor)
{
    struct rig *rig = rig_start();
    const struct metric_group_description *groups;
    size_t count;
    const char *names = "";

    cr_assert_eq(catalog_groups(rig->catalog, &groups, &count, &rig->err), 0);
    for (size_t i = 0; i < count; i++) {
        /* These are the tables' own, and only filled in where they lack them. */
        if (strncmp(groups[i].name, "Default", 7) != 0)
            names = textf("%s%s%s", names, *names ? "|" : "", groups[i].name);
    }
    assert_status(run_program("grep", "-riE", textf("\"MetricGroup\": \"(.*;)?(%s)[;\"]", names),
                              vendor_tables()),
                  1);
}

Test(corpus, real_ids_find_their_topdown_metrics)
{
    struct rig *intel = rig_start(.mock = "sapphire-rapids", .tables = vendor_tables());
    struct rig *amd = rig_start(.mock = "zen4", .tables = vendor_tables());

    assert_contains(metric_input_names(rig_select(intel, "tma_retiring")), "topdown-retiring");
    rig_select(intel, "TopdownL1");
    assert_contains(rig_names(intel), "tma_backend_bound");
    rig_select(amd, "PipelineL1");
    assert_contains(rig_names(amd), "frontend_bound");
}
