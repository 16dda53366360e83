#include "metric/formula.h"

#include <math.h>

#include "event/key.h"

static double logical_or(double a, double b)
{
    if ((isfinite(a) && a != 0) || (isfinite(b) && b != 0))
        return 1;
    return a == 0 && b == 0 ? 0 : NAN;
}

static double logical_and(double a, double b)
{
    if (a == 0 || b == 0)
        return 0;
    return isfinite(a) && isfinite(b) ? 1 : NAN;
}

static double logical_xor(double a, double b)
{
    if (!isfinite(a) || !isfinite(b))
        return NAN;
    return (a != 0) != (b != 0);
}

static double less(double a, double b)
{
    if (isunordered(a, b))
        return NAN;
    return a < b;
}

double formula_apply(enum expr_op op, double first, double second, double third)
{
    switch (op) {
    case EXPR_NEGATE:
        return -first;
    case EXPR_OR:
        return logical_or(first, second);
    case EXPR_XOR:
        return logical_xor(first, second);
    case EXPR_AND:
        return logical_and(first, second);
    case EXPR_LESS:
        return less(first, second);
    case EXPR_GREATER:
        return less(second, first);
    case EXPR_ADD:
        return first + second;
    case EXPR_SUBTRACT:
        return first - second;
    case EXPR_MULTIPLY:
        return first * second;
    case EXPR_DIVIDE:
        return second == 0 ? NAN : first / second;
    case EXPR_MODULO:
        return fmod(trunc(first), trunc(second));
    case EXPR_MIN:
        return first < second ? first : second;
    case EXPR_MAX:
        return first > second ? first : second;
    case EXPR_RATIO:
        return second == 0 ? 0 : first / second;
    case EXPR_IF:
        return first == 0 ? third : second;
    default:
        return NAN;
    }
}

static double extent_value(const struct formula_step *step, const struct formula_extent *extent)
{
    if (extent && step->subject == TOOL_CORE_WIDE)
        return extent->cover == COVER_CORES;
    switch (extent && !extent->whole_machine ? step->subject : 0) {
    case TOOL_NUM_CPUS:
        return extent->cpus;
    case TOOL_NUM_CPUS_ONLINE:
        return extent->cpus_online;
    case TOOL_NUM_CORES:
        return extent->cores;
    case TOOL_NUM_DIES:
        return extent->dies;
    case TOOL_NUM_PACKAGES:
        return extent->packages;
    default:
        return step->number;
    }
}

double formula_evaluate(const struct formula *formula, const struct formula_input *inputs,
                        const struct formula_extent *extent)
{
    double values[FORMULA_STEP_LIMIT];
    double value = NAN;

    values[0] = NAN; /* where the operands that a step does not have point */
    for (uint32_t i = 0; i < formula->step_count; i++) {
        const struct formula_step *step = &formula->steps[i];

        switch (step->op) {
        case EXPR_NUMBER:
            value = step->number;
            break;
        case EXPR_NAME:
            value = inputs[step->subject].value;
            break;
        case EXPR_SOURCE_COUNT:
            value = inputs[step->subject].source_count;
            break;
        case EXPR_AGGR_NR:
            value = inputs[step->subject].aggr_nr;
            break;
        case EXPR_TICK_RATE:
            value = inputs[step->subject].per_second > 0 ? inputs[step->subject].per_second
                                                         : step->number;
            break;
        case EXPR_LITERAL:
            value = extent_value(step, extent);
            break;
        default:
            value = formula_apply(step->op, values[step->operands[0]], values[step->operands[1]],
                                  values[step->operands[2]]);
        }
        values[i] = value;
    }
    return value;
}
