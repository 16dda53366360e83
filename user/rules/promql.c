#include "rules/internal.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/number.h"

enum {
    /* Longer parts get rules of their own, which keeps the text in proportion to the formula. */
    REPEATED_LENGTH_LIMIT = 300,
    LENGTH_LIMIT = 2000,
};

/*
 * $1 to $3 are the operands; @1 to @3 are the same where a number has to be made a vector. $R is
 * the vector of rows. NaN is carried along as in a formula, since some operations can end it.
 */
static const char *const templates[] = {
    [EXPR_NEGATE] = "(-$1)",
    [EXPR_OR] = "(((abs(@1) > 0) or (abs(@2) > 0)) * 0 + 1 or $1 + $2)",
    [EXPR_XOR] = "((($1 != bool 0) != bool ($2 != bool 0)) + $1 * 0 + $2 * 0)",
    [EXPR_AND] = "((@1 == 0) or (@2 == 0) or $1 * 0 + $2 * 0 + 1)",
    [EXPR_LESS] = "(($1 < bool $2) + $1 * 0 + $2 * 0)",
    [EXPR_GREATER] = "(($1 > bool $2) + $1 * 0 + $2 * 0)",
    [EXPR_ADD] = "($1 + $2)",
    [EXPR_SUBTRACT] = "($1 - $2)",
    [EXPR_MULTIPLY] = "($1 * $2)",
    [EXPR_DIVIDE] = "($1 / (@2 != 0) or $R * NaN)",
    [EXPR_MODULO] = "((sgn(@1) * floor(abs(@1))) % (sgn(@2) * floor(abs(@2))))",
    [EXPR_MIN] = "((@1 < $2) or @2)",
    [EXPR_MAX] = "((@1 > $2) or @2)",
    [EXPR_RATIO] = "($1 / (@2 != 0) or $R * 0)",
    [EXPR_IF] = "((@2 and (@1 != 0)) or @3)",
};

struct translation {
    const struct promql_request *request;
    struct promql_term *terms; /* by step */
    uint32_t *uses;            /* by step: how often its text is written */
    /* With arithmetic alone nothing ends a NaN, so a missing series can stand for one. */
    bool arithmetic;
    struct buffer text;
};

static void add_number(struct buffer *out, double number)
{
    char digits[32];

    if (!isfinite(number)) {
        buffer_add_text(out, isnan(number) ? "NaN" : number > 0 ? "Inf" : "(-Inf)");
        return;
    }
    snprintf(digits, sizeof(digits), "%.15g", number);
    if (number_parse_double(digits, NULL) != number)
        snprintf(digits, sizeof(digits), "%.17g", number);
    buffer_printf(out, signbit(number) ? "(%s)" : "%s", digits);
}

static void add_term(struct translation *translation, const struct promql_term *term,
                     bool as_vector)
{
    struct buffer *out = &translation->text;

    if (term->vector) {
        buffer_add_text(out, term->vector);
    } else if (as_vector) {
        buffer_printf(out, "(%s * 0 + ", translation->request->rows);
        add_number(out, term->number);
        buffer_add_char(out, ')');
    } else {
        add_number(out, term->number);
    }
}

static const char *template_of(const struct translation *translation,
                               const struct formula_step *step)
{
    const struct promql_term *divisor = &translation->terms[step->operands[1]];

    if (step->op == EXPR_DIVIDE && !divisor->vector && divisor->number != 0)
        return "($1 / $2)";
    if (step->op == EXPR_DIVIDE && translation->arithmetic)
        return "($1 / (@2 != 0))";
    return templates[step->op];
}

static void fill_template(struct translation *translation, const struct formula_step *step)
{
    for (const char *at = template_of(translation, step); *at; at++) {
        if (*at != '$' && *at != '@')
            buffer_add_char(&translation->text, *at);
        else if (*++at == 'R')
            buffer_add_text(&translation->text, translation->request->rows);
        else
            add_term(translation, &translation->terms[step->operands[*at - '1']], at[-1] == '@');
    }
}

static void survey(struct translation *translation)
{
    const struct formula *formula = translation->request->formula;

    translation->arithmetic = true;
    for (uint32_t i = 0; i < formula->step_count; i++) {
        const struct formula_step *step = &formula->steps[i];

        if (expr_operand_count(step->op) == 0)
            continue;
        translation->arithmetic &=
            step->op == EXPR_NEGATE || (step->op >= EXPR_ADD && step->op <= EXPR_DIVIDE);
        for (const char *at = templates[step->op]; (at = strpbrk(at, "$@")); at++) {
            if (at[1] != 'R')
                translation->uses[step->operands[at[1] - '1']]++;
        }
    }
}

/* False when out of memory. */
static bool translate_operation(struct translation *translation, uint32_t index)
{
    const struct promql_request *request = translation->request;
    const struct formula_step *step = &request->formula->steps[index];
    struct promql_term *term = &translation->terms[index];
    struct buffer *text = &translation->text;
    double numbers[3] = {0};
    bool varies = false;

    for (uint32_t i = 0; i < expr_operand_count(step->op); i++) {
        numbers[i] = translation->terms[step->operands[i]].number;
        varies |= translation->terms[step->operands[i]].vector != NULL;
    }
    if (!varies) {
        term->number = formula_apply(step->op, numbers[0], numbers[1], numbers[2]);
        return true;
    }
    buffer_truncate(text, 0);
    fill_template(translation, step);
    if (text->failed)
        return false;
    if (text->length > (translation->uses[index] > 1 ? REPEATED_LENGTH_LIMIT : LENGTH_LIMIT))
        term->vector = request->record_part(request->context, buffer_text(text));
    else
        term->vector = arena_strdup(request->arena, buffer_text(text));
    return term->vector != NULL;
}

static const char *translate(struct translation *translation)
{
    const struct promql_request *request = translation->request;
    const struct formula *formula = request->formula;
    struct buffer *text = &translation->text;

    survey(translation);
    for (uint32_t i = 0; i < formula->step_count; i++) {
        const struct formula_step *step = &formula->steps[i];

        if (step->op == EXPR_NUMBER || step->op == EXPR_TICK_RATE)
            translation->terms[i].number = step->number;
        else if (step->op == EXPR_LITERAL) /* #core_wide, which no container is */
            translation->terms[i].number = 0;
        else if (step->op == EXPR_NAME)
            translation->terms[i] = request->inputs[step->subject];
        else if (!translate_operation(translation, i))
            return NULL;
    }
    buffer_truncate(text, 0);
    add_term(translation, &translation->terms[formula->step_count - 1], true);
    if (request->scale != 1) {
        buffer_add_text(text, " * ");
        add_number(text, request->scale);
    }
    if (!translation->arithmetic || strstr(buffer_text(text), "NaN"))
        buffer_add_text(text, " > -Inf"); /* which NaN is not */
    return text->failed ? NULL : arena_strdup(request->arena, buffer_text(text));
}

const char *promql_translate(const struct promql_request *request)
{
    const uint32_t count = request->formula->step_count;
    struct translation translation = {
        .request = request,
        .terms = arena_alloc(request->arena, count, sizeof(*translation.terms)),
        .uses = arena_alloc(request->arena, count, sizeof(*translation.uses)),
    };
    const char *expression = translation.terms && translation.uses ? translate(&translation) : NULL;

    buffer_free(&translation.text);
    return expression;
}
