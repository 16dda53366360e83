/* The expression language, from text to value. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "support/metric_rig.h"
#include "support/mock_machine.h"

static const struct metric *compile_on(const char *mock, const char *formula)
{
    return rig_select(rig_start(.mock = mock, .formulas = ARGV(textf("m=%s", formula))), "m");
}

static const char *syntax_error(const char *formula)
{
    struct arena arena = {0};
    const struct expr *expr;
    struct error err;

    cr_assert_eq(expr_parse(&expr, formula, &arena, &err), -EINVAL, "%.80s parses", formula);
    arena_free(&arena);
    return textf("%s", err.text);
}

static const char *repeat(const char *text, size_t times)
{
    char *repeated = keep(calloc(times + 1, strlen(text)));

    for (size_t i = 0; i < times; i++)
        memcpy(repeated + i * strlen(text), text, strlen(text) + 1);
    return repeated;
}

/* Each is tried as it stands, which folds, and with an event in every number, which does not. */
Test(formula, values)
{
    static const struct {
        const char *formula;
        double value;
    } cases[] = {
        {"$1 + $2 * $3", 7},
        {"($1 + $2) * $3", 9},
        {"$8 - $3 - $2", 3},
        {"$8 / $4 / $2", 1},
        {"-$2 * -$3", 6},
        {"$1 - -$1", 2},
        {"--$4", 4},
        {"$7 % $4", 3},
        {"($7 + .9) % ($2 + 0.9)", 1},
        {"-$7 % $4", -3},
        {"$7 % $0", NAN},
        {"$1 / $0", NAN},
        {"$1 * 1e3 + 2.5e-1 + 1. + 1E+1", 1011.25},
        {"$1 + $1 < $3", 1},
        {"$2 > $2", 0},
        {"$1 < NaN", NAN},
        {"$0 & $1 | $1", 1},
        {"$1 | $1 ^ $1", 1},
        {"$1 ^ $1 & $0", 1},
        {"$2 > $1 & $3 > $2", 1},
        {"$2 & $4", 1},
        {"$2 ^ $4", 0},
        {"$0 & NaN", 0},
        {"$1 & NaN", NAN},
        {"NaN | $2", 1},
        {"NaN | $0", NAN},
        {"$0 | $0", 0},
        {"NaN ^ $1", NAN},
        {"$1 if $0 else $2", 2},
        {"$1 if $0 / $0 else $2", 1},
        {"$1 + $1 if $0 else $2 if $0 else $3 + $1", 4},
        {"min($1, $2) + max($3, $4)", 5},
        {"min(NaN, $2)", 2},
        {"max($2, NaN)", NAN},
        {"d_ratio($3, $2)", 1.5},
        {"d_ratio($3, $0)", 0},
    };

    for (size_t i = 0; i < 2 * LENGTH_OF(cases); i++) {
        const double wanted = cases[i / 2].value;
        const char *text = "";

        for (const char *at = cases[i / 2].formula; *at; at++)
            text = *at == '$' ? textf(i % 2 ? "%s(cs * %c)" : "%s%c", text, *++at)
                              : textf("%s%c", text, *at);

        const double value = formula_evaluate(&compile_on(NULL, text)->formula,
                                              &(struct formula_input){1, 1, 1, 0}, NULL);

        cr_expect(value == wanted || (isnan(value) && isnan(wanted)), "%s is %g", text, value);
    }
}

Test(formula, names_become_events)
{
    cr_assert_str_eq(metric_input_names(compile_on(
                         NULL, "cpu@X.Y\\,cmask\\=1@k + page\\-faults:u-cs + 0x1f + 1e + cs")),
                     "cpu/X.Y,cmask=1/k page-faults:u cs 0x1f 1e");
}

Test(formula, counts_of_sources_come_with_the_input)
{
    const struct metric *metric = compile_on(NULL, "100 * source_count(cs) + aggr_nr(cs)");

    cr_assert_str_eq(metric_input_names(metric), "cs");
    cr_assert_eq(formula_evaluate(&metric->formula, &(struct formula_input){9, 4, 2, 0}, NULL),
                 402);
}

Test(formula, errors_mark_the_place)
{
    cr_assert_str_eq(syntax_error("a + * b"), "expected a number, a name or '('\n"
                                              "  a + * b\n"
                                              "      ^");
    assert_contains(syntax_error("(a + b"), "or ')', but the formula ends");
    assert_contains(syntax_error(""), "the formula ends");
    assert_contains(syntax_error("a b"), "expected an operator");
    assert_contains(syntax_error("a $ b"), "a $ b\n    ^");
    assert_contains(syntax_error("a if b"), "expected 'else'");
    assert_contains(syntax_error("a >= b"), "the comparisons are < and >");
    assert_contains(syntax_error("a && b"), "the logical operators");
    assert_contains(syntax_error("a\\\\-b"), "only JSON doubles the backslash");
    assert_contains(syntax_error("a if b if c else d else e"), "put parentheses");
    assert_contains(syntax_error("sqrt(a)"), "unknown function 'sqrt'");
    assert_contains(syntax_error("min(a)"), "a second argument");
    assert_contains(syntax_error("has_event(1 + 2)"), "an event's name");
    assert_contains(syntax_error("1e999"), "a double can hold");
}

Test(formula, unknown_constants_are_explained)
{
    struct rig *rig = rig_start(.formulas = ARGV("a=cs / #num_core", "b=#num_cores-1", "c=#slots",
                                                 "d=1 if #slots > 0 else 2"));

    assert_contains(rig_refusal(rig, "a"), "did you mean '#num_cores'?");
    assert_contains(rig_refusal(rig, "b"), "put a space before the '-'");
    assert_contains(rig_refusal(rig, "c"), "#slots is not known on this machine");
    cr_assert_eq(formula_evaluate(&rig_select(rig, "d")->formula, NULL, NULL), 2);
}

Test(formula, limits_of_one_text)
{
    cr_assert_not_null(compile_on(NULL, textf("%scs%s", repeat("(", 400), repeat(")", 400))));
    cr_assert_not_null(compile_on(NULL, textf("%scs", repeat("cs+", 400))));
    assert_contains(syntax_error(repeat("(", 60000)), "more than 500");
    assert_contains(syntax_error(repeat("min(", 15000)), "more than 500");
    assert_contains(syntax_error(repeat("a+", 30000)), "more than 500");
    assert_contains(syntax_error(repeat("a if b else ", 5000)), "more than 500");
    assert_contains(syntax_error(repeat(" ", 70000)), "longer than 65536");
}

Test(formula, constant_branches_are_pruned)
{
    static const char *const cases[][2] = {
        {"cs if #SMT_on else gone", "cs"},
        {"gone if #num_packages > 2 else cs", "cs"},
        {"cs if has_event(slots) else #gone", "cs"},
        {"gone if has_event(no_such_event) else cs", "cs"},
        {"cs if #core_wide & #target_cpu else gone", "cs"},
        {"cs + (gone & 0) + (1 | gone)", "cs"},
        {"cs + 0 * slots", "cs slots"},
        {"cs if faults else slots", "faults cs slots"},
    };

    for (size_t i = 0; i < LENGTH_OF(cases); i++)
        cr_expect_str_eq(metric_input_names(compile_on("sapphire-rapids", cases[i][0])),
                         cases[i][1]);
}

Test(formula, an_arm_id_matches_from_its_revision_on)
{
    const char *own = mock_machine_cpuid("neoverse");
    const uint64_t id = strtoull(own, NULL, 16);
    const struct metric *metric =
        compile_on("neoverse", textf("strcmp_cpuid_str(%s) + 2 * strcmp_cpuid_str(0x%" PRIx64
                                     ") + 4 * strcmp_cpuid_str(0x%" PRIx64 ")",
                                     own, id + 1, id ^ 0x10));

    cr_assert_eq(formula_evaluate(&metric->formula, NULL, NULL), 1);
}

/* Each socket has 4 cores, and every CPU or uncore box counted 100. */
Test(formula, machine_constants_follow_the_row)
{
    struct machine *machine;
    struct error err;

    cr_assert_eq(machine_new(&machine, "x86", "GenuineIntel-6-55-4", &err), 0);
    for (uint32_t cpu = 0; cpu < 8; cpu++) {
        cpu_set_add(&machine->possible, cpu);
        machine_set_place(machine, cpu,
                          (struct cpu_place){.socket = (int32_t)cpu / 4, .core = (int32_t)cpu % 4},
                          &err);
    }
    machine->online = machine->present = machine->possible;
    cr_assert_eq(machine_finish(machine, &err), 0);

    struct rig *rig =
        rig_start(.machine = machine,
                  .formulas = ARGV("cpu=cs / #num_cpus_online",
                                   "box=cs / (source_count(cs) * #num_packages)",
                                   "core=cs / (#num_cores / #num_packages * #num_packages)",
                                   "test=cs * (#num_packages > 1)"));
    const struct formula_extent one_cpu = {1, 1, 1, 1, 1, false, COVER_CORES},
                                one_socket = {4, 4, 4, 1, 1, false, COVER_CORES};
    const struct formula_input whole = {800, 4, 2, 0}, socket = {400, 4, 1, 0},
                               cpu = {100, 1, 1, 0};

    rig_select(rig, "cpu,box,core");
    for (size_t i = 0; i < 3; i++) {
        cr_expect_eq(formula_evaluate(&rig->list.items[i]->formula, &whole, NULL), 100);
        cr_expect_eq(formula_evaluate(&rig->list.items[i]->formula, &socket, &one_socket), 100);
    }
    cr_expect_eq(formula_evaluate(&rig->list.items[0]->formula, &cpu, &one_cpu), 100);
    /* An uncore count is its whole socket's, even on the row of the one CPU that reads it. */
    cr_expect_eq(formula_evaluate(&rig->list.items[2]->formula, &socket, &one_cpu), 100);
    cr_expect_eq(formula_evaluate(&rig_select(rig, "test")->formula, &cpu, &one_cpu), 100);
}

static struct rig *chain_of(size_t length, const char *format)
{
    const char **formulas = keep(calloc(length + 2, sizeof(*formulas)));

    formulas[0] = "m0=cs";
    for (size_t i = 1; i <= length; i++)
        formulas[i] = textf("m%zu=%s", i, textf(format, i - 1, i - 1));
    return rig_start(.formulas = formulas);
}

Test(formula, references_do_not_blow_up)
{
    struct rig *rig = chain_of(100, "m%zu + m%zu");
    const struct metric *metric = rig_select(rig, "m60");

    cr_assert_eq(metric->formula.step_count, 61);
    cr_assert_eq(formula_evaluate(&metric->formula, &(struct formula_input){1, 1, 1, 0}, NULL),
                 0x1p60);
    assert_contains(rig_refusal(rig, "m100"), "nest more than 64 deep");
}

Test(formula, limits_with_references)
{
    const char *sum = "";

    for (int i = 0; i <= FORMULA_INPUT_LIMIT; i++)
        sum = textf("%s + r%x", sum, i + 16);
    assert_contains(rig_refusal(chain_of(60, textf("m%%zu%s", repeat(" + 1", 400))), "m60"),
                    "nests more than 1000 deep");
    assert_contains(
        rig_refusal(chain_of(60, textf("m%%zu + (m%%zu%s)", repeat(" + 1", 400))), "m60"),
        "more than 4096 operations");
    assert_contains(rig_refusal(chain_of(1, textf("m%%zu%s", sum)), "m1"), "more than 256 events");
}
