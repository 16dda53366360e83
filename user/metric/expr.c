#include "metric/expr.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/number.h"

#define DIGITS  "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum token_kind {
    TOKEN_END,
    TOKEN_NUMBER,
    TOKEN_WORD,
    TOKEN_LITERAL,
    TOKEN_SIGN, /* any other single byte */
};

/* Each parsing function returns NULL after a failure, which `result` and `err` describe. */
struct parser {
    const char *text;
    struct arena *arena;
    struct error *err;
    int result;
    uint32_t nesting;
    /* The token that is next. */
    enum token_kind kind;
    const char *token;
    size_t length;
};

struct binary_operator {
    char sign;
    uint32_t level; /* higher binds tighter */
    enum expr_op op;
};

static const struct binary_operator binary_operators[] = {
    {'|', 1, EXPR_OR},      {'^', 2, EXPR_XOR},    {'&', 3, EXPR_AND},      {'<', 4, EXPR_LESS},
    {'>', 4, EXPR_GREATER}, {'+', 5, EXPR_ADD},    {'-', 5, EXPR_SUBTRACT}, {'*', 6, EXPR_MULTIPLY},
    {'/', 6, EXPR_DIVIDE},  {'%', 6, EXPR_MODULO},
};

static const struct {
    const char *name;
    enum expr_op op;
} functions[] = {
    {"min", EXPR_MIN},
    {"max", EXPR_MAX},
    {"d_ratio", EXPR_RATIO},
    {"source_count", EXPR_SOURCE_COUNT},
    {"aggr_nr", EXPR_AGGR_NR},
    {"has_event", EXPR_HAS_EVENT},
    {"strcmp_cpuid_str", EXPR_CPUID_MATCHES},
};

static bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

static size_t number_length(const char *text)
{
    size_t length = strspn(text, DIGITS);

    if (text[length] == '.' && (length > 0 || is_one_of(text[1], DIGITS)))
        length += 1 + strspn(text + length + 1, DIGITS);
    if (length > 0 && is_one_of(text[length], "eE")) {
        const size_t lead = is_one_of(text[length + 1], "+-") ? 2 : 1;
        const size_t digits = strspn(text + length + lead, DIGITS);

        length += digits ? lead + digits : 0;
    }
    return length;
}

/* Between two @ these cannot mean anything else, and Linux's tables leave some unescaped. */
static size_t word_length(const char *text)
{
    bool in_terms = false;

    for (size_t length = 0;; length++) {
        const char next = text[length];

        if (next == '@')
            in_terms =
                !in_terms &&
                text[length + 1 + strspn(text + length + 1, LETTERS DIGITS "_.:?\\-,=")] == '@';
        if (next == '\\' && is_one_of(text[length + 1], "-,="))
            length++;
        else if (!is_one_of(next, LETTERS DIGITS "_.:@?") && !(in_terms && is_one_of(next, "-,=")))
            return length;
    }
}

/* The longest match wins, so 0x410fd490 is a word; on a tie the number does. */
static void advance(struct parser *parser)
{
    const char *at = parser->token + parser->length;

    at += strspn(at, " \t\r\n");

    const size_t as_number = number_length(at);
    const size_t as_word = word_length(at);

    parser->token = at;
    if (as_number > 0 || as_word > 0) {
        parser->kind = as_number >= as_word ? TOKEN_NUMBER : TOKEN_WORD;
        parser->length = MAX(as_number, as_word);
    } else if (at[0] == '#' && is_one_of(at[1], LETTERS)) {
        parser->kind = TOKEN_LITERAL;
        parser->length = 1 + strspn(at + 1, LETTERS DIGITS "_.-");
    } else {
        parser->kind = *at ? TOKEN_SIGN : TOKEN_END;
        parser->length = *at ? 1 : 0;
    }
}

static bool token_is(const struct parser *parser, const char *text)
{
    return strlen(text) == parser->length && memcmp(parser->token, text, parser->length) == 0;
}

static bool take(struct parser *parser, const char *text)
{
    const bool found = token_is(parser, text);

    if (found)
        advance(parser);
    return found;
}

static uint32_t token_offset(const struct parser *parser)
{
    return (uint32_t)(parser->token - parser->text);
}

static void hint_at_habit(const struct parser *parser)
{
    const char *at = parser->token;

    if (is_one_of(*at, "=!") || (is_one_of(*at, "&|") && at > parser->text && at[-1] == *at))
        error_hint(parser->err, "the comparisons are < and >, and the logical operators & | ^");
    else if (*at == '\\')
        error_hint(parser->err, "a name can hold \\- \\, and \\=; only JSON doubles the backslash");
    else if (token_is(parser, "if"))
        error_hint(parser->err, "put parentheses around a conditional that is part of another");
}

static struct expr *expected(struct parser *parser, const char *what)
{
    parser->result = error_input(parser->err, "expected %s%s", what,
                                 parser->kind == TOKEN_END ? ", but the formula ends" : "");
    error_mark(parser->err, parser->text, token_offset(parser));
    hint_at_habit(parser);
    return NULL;
}

static struct expr *too_deep(struct parser *parser)
{
    parser->result = error_input(parser->err, "the formula nests or chains more than %d operations",
                                 EXPR_DEPTH_LIMIT);
    error_mark(parser->err, parser->text, token_offset(parser));
    return NULL;
}

static struct expr *out_of_memory(struct parser *parser)
{
    parser->result = error_no_memory(parser->err);
    return NULL;
}

static struct expr *make_node(struct parser *parser, struct expr node)
{
    for (uint32_t i = 0; i < expr_operand_count(node.op); i++) {
        if (!node.operands[i])
            return NULL;
        node.depth = MAX(node.depth, node.operands[i]->depth + 1);
    }
    if (node.depth > EXPR_DEPTH_LIMIT)
        return too_deep(parser);

    struct expr *copy = arena_copy(parser->arena, &node, 1, sizeof(node));

    return copy ? copy : out_of_memory(parser);
}

/* cpu@X\,cmask\=1@k is a formula's way to write cpu/X,cmask=1/k. */
static void spell_as_event(char *name)
{
    char *first = strchr(name, '@');
    char *last = strrchr(name, '@');
    char *out = name;

    if (first && last)
        *first = *last = '/';
    for (const char *in = name; *in; in++) {
        if (*in != '\\')
            *out++ = *in;
    }
    *out = '\0';
}

static struct expr *parse_name(struct parser *parser, enum expr_op op)
{
    const size_t skipped = op == EXPR_LITERAL ? 1 : 0;
    const uint32_t offset = token_offset(parser);
    char *name = arena_strndup(parser->arena, parser->token + skipped, parser->length - skipped);

    if (!name)
        return out_of_memory(parser);
    spell_as_event(name);
    advance(parser);
    return make_node(parser, (struct expr){.op = op, .offset = offset, .name = name});
}

static struct expr *parse_number(struct parser *parser)
{
    struct expr node = {.op = EXPR_NUMBER, .offset = token_offset(parser), .number = NAN};

    if (parser->kind == TOKEN_NUMBER) {
        node.number = number_parse_double(parser->token, NULL);
        if (isinf(node.number))
            return expected(parser, "a number that a double can hold");
    }
    advance(parser);
    return make_node(parser, node);
}

static struct expr *parse_conditional(struct parser *parser);

static struct expr *parse_call(struct parser *parser, enum expr_op op, uint32_t offset)
{
    struct expr *call;

    if (!take(parser, "("))
        return expected(parser, "'(' after a function's name");
    if (expr_operand_count(op) == 0) {
        if (parser->kind != TOKEN_WORD)
            return expected(parser, op == EXPR_CPUID_MATCHES ? "a CPU id" : "an event's name");
        call = parse_name(parser, op);
    } else {
        struct expr node = {.op = op, .offset = offset, .operands = {parse_conditional(parser)}};

        if (!node.operands[0])
            return NULL;
        if (!take(parser, ","))
            return expected(parser, "',' and a second argument");
        node.operands[1] = parse_conditional(parser);
        call = make_node(parser, node);
    }
    return !call || take(parser, ")") ? call : expected(parser, "')'");
}

static struct expr *parse_word(struct parser *parser)
{
    const uint32_t offset = token_offset(parser);

    for (size_t i = 0; i < LENGTH_OF(functions); i++) {
        if (take(parser, functions[i].name))
            return parse_call(parser, functions[i].op, offset);
    }

    struct expr *name = parse_name(parser, EXPR_NAME);

    if (!name || !token_is(parser, "("))
        return name;
    parser->result = error_input(parser->err, "unknown function '%s'", name->name);
    error_mark(parser->err, parser->text, offset);
    error_hint(parser->err, "there are min, max, d_ratio, source_count, aggr_nr, has_event and "
                            "strcmp_cpuid_str");
    return NULL;
}

static struct expr *parse_value(struct parser *parser)
{
    if (parser->kind == TOKEN_NUMBER || token_is(parser, "NaN"))
        return parse_number(parser);
    if (parser->kind == TOKEN_LITERAL)
        return parse_name(parser, EXPR_LITERAL);
    if (parser->kind == TOKEN_WORD && !token_is(parser, "if") && !token_is(parser, "else"))
        return parse_word(parser);
    if (!take(parser, "("))
        return expected(parser, "a number, a name or '('");

    struct expr *inner = parse_conditional(parser);

    return !inner || take(parser, ")") ? inner : expected(parser, "an operator or ')'");
}

static struct expr *parse_unary(struct parser *parser)
{
    const uint32_t offset = token_offset(parser);
    uint32_t signs = 0;

    while (take(parser, "-"))
        signs++;

    struct expr *value = parse_value(parser);

    if (signs % 2 == 0)
        return value;
    return make_node(parser, (struct expr){EXPR_NEGATE, offset, .operands = {value}});
}

static const struct binary_operator *next_operator(const struct parser *parser)
{
    for (size_t i = 0; parser->kind == TOKEN_SIGN && i < LENGTH_OF(binary_operators); i++) {
        if (binary_operators[i].sign == *parser->token)
            return &binary_operators[i];
    }
    return NULL;
}

/* Takes the operators that bind tighter than `level`, each associating to the left. */
static struct expr *parse_binary(struct parser *parser, uint32_t level)
{
    struct expr *left = parse_unary(parser);

    while (left) {
        const struct binary_operator *next = next_operator(parser);
        const uint32_t offset = token_offset(parser);

        if (!next || next->level <= level)
            break;
        advance(parser);

        const struct expr *right = parse_binary(parser, next->level);

        left = make_node(parser, (struct expr){next->op, offset, .operands = {left, right}});
    }
    return left;
}

static struct expr *parse_branches(struct parser *parser, const struct expr *if_true)
{
    struct expr node = {EXPR_IF, token_offset(parser), .operands = {NULL, if_true}};

    advance(parser);
    node.operands[0] = parse_binary(parser, 0);
    if (!node.operands[0])
        return NULL;
    if (!take(parser, "else"))
        return expected(parser, "'else'");
    node.operands[2] = parse_conditional(parser);
    return make_node(parser, node);
}

static struct expr *parse_conditional(struct parser *parser)
{
    if (parser->nesting > EXPR_DEPTH_LIMIT)
        return too_deep(parser);
    parser->nesting++;

    struct expr *value = parse_binary(parser, 0);

    if (value && token_is(parser, "if"))
        value = parse_branches(parser, value);
    parser->nesting--;
    return value;
}

int expr_parse(const struct expr **out, const char *text, struct arena *arena, struct error *err)
{
    struct parser parser = {.text = text, .arena = arena, .err = err, .token = text};

    if (strnlen(text, EXPR_LENGTH_LIMIT + 1) > EXPR_LENGTH_LIMIT)
        return error_input(err, "the formula is longer than %d bytes", EXPR_LENGTH_LIMIT);
    advance(&parser);
    *out = parse_conditional(&parser);
    if (*out && parser.kind != TOKEN_END)
        *out = expected(&parser, "an operator or the formula's end");
    return parser.result;
}

uint32_t expr_operand_count(enum expr_op op)
{
    if (op < EXPR_NEGATE)
        return 0;
    return op == EXPR_NEGATE ? 1 : op == EXPR_IF ? 3 : 2;
}
