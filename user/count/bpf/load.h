/* Sizes the skeleton's maps, loads it, and leaves plain descriptors. */
#pragma once

#include "count/collector.h"
#include "layout.h"

struct program_options {
    struct tally_config config;
    enum count_hook hook; /* not HOOK_AUTO */
    uint32_t cpu_limit;   /* above the highest CPU that may be counted */
    uint32_t max_rows, name_buffer_size;
    bool wants_facts;
    struct machine_roots roots;
    const struct log *log;
};

enum loaded_part {
    MAP_EVENTS,
    MAP_STATES,
    MAP_ROWS_0,
    MAP_ROWS_1,
    MAP_NOTICES,
    MAP_GLOBALS,
    PROGRAM_HOOK,
    PROGRAM_MKDIR,
    PROGRAM_RMDIR,
    PROGRAM_RENAME, /* only for cgroup v1 */
    PROGRAM_FACTS,  /* only with `wants_facts` */
    PROGRAM_CONTROL,
    LOADED_PARTS,
};

struct loaded_object {
    int fds[LOADED_PARTS]; /* or -1 */
    size_t state_size;     /* of one CPU's element of MAP_STATES */
    size_t signals_offset; /* in MAP_GLOBALS */
};

/*
 * libbpf prints to standard error unless it is told not to, for the whole process. Its callback has
 * no context to reach our log through, and a host program may have set its own: so it is only
 * silenced, and only while we call what may print.
 */
#define QUIETLY(call)                                                                              \
    __extension__({                                                                                \
        const libbpf_print_fn_t printer = libbpf_set_print(NULL);                                  \
        const __auto_type call_result = (call);                                                    \
        libbpf_set_print(printer);                                                                 \
        call_result;                                                                               \
    })

bool kernel_has_btf(void);

/* A perf event array of one place, to probe with. Returns its descriptor or a negative errno. */
int event_map_create(void);

/* Whether the programs may call bpf_perf_event_read(), and its _value(), which some kernels refuse.
 */
bool kernel_has_read(void);
bool kernel_has_read_value(void);

uint32_t config_slot_count(const struct tally_config *config);

/* Close the object after a failure too. */
int loaded_object_open(struct loaded_object *object, const struct program_options *options,
                       struct error *err);
void loaded_object_close(struct loaded_object *object);
