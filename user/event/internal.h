/* What the files of event/ share: the steps from the text of an event to its instances. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/array.h"
#include "event/event.h"
#include "machine/pmu.h"

/* legacy.c: the hardware, software and cache events that every kernel knows by number. */

struct legacy_event {
    uint32_t type;
    uint32_t config;
    const char *name;
    const char *alias; /* NULL for none */
    const char *description;
};

/* How the two software clocks are shown. */
#define LEGACY_CLOCK_SCALE 1e-6
#define LEGACY_CLOCK_UNIT  "msec"

enum {
    LEGACY_CACHE_NAME_SIZE = 32,
};

/* The hardware and software events in turn; NULL after the last. */
const struct legacy_event *legacy_event_at(size_t index);

/* The usual name of each cache event in turn; false after the last. */
bool legacy_cache_name_at(size_t index, char name[LEGACY_CACHE_NAME_SIZE]);

/* Any of the three kinds, in any letter case. */
bool legacy_event_find(const char *name, uint32_t *type, uint64_t *config);

bool legacy_is_clock(uint32_t type, uint64_t config);

/* modifiers.c: the letters after an event or a group: ":uk", "/pp". */

/* A place in the text. With no letters, `length` is 0. */
struct modifiers {
    const char *letters;
    size_t length;
};

/* Reads the letters at `*at`, and leaves it after them, or at the fault. */
int modifiers_read(struct modifiers *modifiers, const char **at, bool of_group, struct error *err);

/* Sets an event's flags and its instances' exclude bits from its own letters and its group's. */
int modifiers_apply(struct event *event, const struct modifiers *own, const struct modifiers *group,
                    struct error *err);

/* terms.c: term lists, "event=0xd1,umask=1,edge", and how a PMU's formats place them. */

enum {
    TERM_LIMIT = 128, /* in one list */
};

struct term {
    const char *key;
    const char *value; /* NULL for a bare key */
    bool is_number;
    uint64_t number;
    const char *key_at, *value_at; /* their places in the text */
};

/* It all lives in the arena. */
struct term_list {
    struct term *items;
    size_t count;
};

/* Decimal, or hexadecimal after 0x, and nothing else. */
bool term_parse_number(const char *text, size_t length, uint64_t *number);

/*
 * Reads terms up to a slash or the end, and leaves `*at` there, or at the fault on -EINVAL.
 */
int terms_parse(struct term_list *terms, const char **at, struct arena *arena, struct error *err);

/* False for `config` to `config3`, and for `period`, which means nothing to a count. */
bool term_is_field(const struct term *term);

/*
 * Whole words are set first, then each format term's bits are ORed in. `key=?` takes the number of
 * another term with that key. On -EINVAL `*fault` is the place in the text that it came from.
 */
int terms_encode(const struct pmu *pmu, const struct term_list *terms,
                 uint64_t config[PMU_CONFIG_WORDS], const char **fault, struct error *err);

/* Both steps, for a list from sysfs or a table. */
int terms_encode_text(const struct pmu *pmu, const char *text, uint64_t config[PMU_CONFIG_WORDS],
                      struct error *err);

/* syntax.c: the shape of one event's text, before any name in it is looked up. */

enum {
    EVENT_WORD_LIMIT = 255,
};

enum event_form {
    FORM_WORD,       /* an event's name; with terms, perhaps a PMU's */
    FORM_NUMBERS,    /* TYPE:CONFIG */
    FORM_TRACEPOINT, /* word:second */
    FORM_BREAKPOINT, /* mem:ADDRESS/LENGTH:ACCESS */
};

struct event_syntax {
    enum event_form form;
    const char *start, *end; /* in the text */
    const char *word, *second;
    uint64_t numbers[2]; /* the type and config, or the address and length (0 if not given) */
    uint32_t access;     /* a breakpoint's bp_type */
    bool has_slashes;
    const char *terms_text;
    struct term_list terms;
    struct modifiers modifiers;
};

/* The length of the name or pattern that starts at `text`. */
size_t syntax_word_length(const char *text);

/* A list without the characters that mean nothing where they stand. NULL when out of memory. */
const char *syntax_drop_strays(const char *text, struct arena *arena);

/* Reads one event and leaves `*at` after it, or at the fault. */
int syntax_read_event(struct event_syntax *syntax, const char **at, struct arena *arena,
                      struct error *err);

/* resolve.c: the steps from an event's syntax to its instances. */

struct event_resolver {
    struct event_list *list;
    const struct event_context *context;
    struct arena scratch; /* what the list does not keep */
    bool quiet;           /* look for no similar names */
    const char *fault;    /* the place in the text that an error is about */
    struct error *err;
};

/* What one PMU makes of a term list. */
struct encoding {
    struct event_instance instance; /* without its name; the unit is not the list's own yet */
    enum event_origin origin;
    const char *table_name;
};

/* Appends the event, or one for each tracepoint that it matches, without its modifiers. */
int resolve_event(struct event_resolver *resolver, const struct event_syntax *syntax);

/* Whether this PMU has an event of that name in sysfs or, if allowed, in the tables: 1 or 0. */
int encode_knows_event(struct event_resolver *resolver, const struct pmu *pmu, const char *name,
                       bool ask_tables);

/*
 * Encodes terms, among which may be events, for one PMU; `event` is one more, or NULL.
 * An unknown name is -ENOENT.
 */
int encode_on_pmu(struct event_resolver *resolver, const struct pmu *pmu, const struct term *event,
                  const struct term_list *terms, struct encoding *out);

/*
 * Encodes an event that is known by its numbers; with `pmu` NULL they decide which that is.
 * The caller sets the origin first.
 */
int encode_numbers(struct event_resolver *resolver, const struct pmu *pmu, uint32_t type,
                   uint64_t config, const struct term_list *terms, struct encoding *out);

/* Whether a word is rHEX. */
bool encode_parse_raw(const char *word, uint64_t *config);

/* These set the error, with what may have been meant, and return -ENOENT. */
int unknown_event(struct event_resolver *resolver, const char *name);
int unknown_pmu(struct event_resolver *resolver, const char *name);
int unknown_on_pmu(struct event_resolver *resolver, const struct pmu *pmu, const struct term *term);
int unknown_tracepoint(struct event_resolver *resolver, const char *system, const char *event);
