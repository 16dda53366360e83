/* perf's metric expression language, parsed into a tree. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

enum {
    EXPR_LENGTH_LIMIT = 65536, /* bytes */
    EXPR_DEPTH_LIMIT = 500,    /* operations inside one another, or in one chain */
};

enum expr_op {
    EXPR_NUMBER,
    /* These have a name. */
    EXPR_NAME, /* a metric or an event */
    EXPR_LITERAL,
    EXPR_SOURCE_COUNT,
    EXPR_AGGR_NR,
    EXPR_TICK_RATE, /* of a clock's counter, in Hz; only the compiler makes it */
    EXPR_HAS_EVENT,
    EXPR_CPUID_MATCHES,
    /* These have operands. */
    EXPR_NEGATE,
    EXPR_OR,
    EXPR_XOR,
    EXPR_AND,
    EXPR_LESS,
    EXPR_GREATER,
    EXPR_ADD,
    EXPR_SUBTRACT,
    EXPR_MULTIPLY,
    EXPR_DIVIDE,
    EXPR_MODULO,
    EXPR_MIN,
    EXPR_MAX,
    EXPR_RATIO,
    EXPR_IF, /* the condition, then the value if it holds, then the other */
};

struct expr {
    enum expr_op op;
    uint32_t offset; /* where it stands in the text */
    uint32_t depth;
    double number;
    const char *name; /* as an event is typed: escapes removed, / for @; a literal without # */
    const struct expr *operands[3];
};

/* The tree lives in `arena`. An error marks the place in the text. */
int expr_parse(const struct expr **out, const char *text, struct arena *arena, struct error *err);

uint32_t expr_operand_count(enum expr_op op);
