/* The events that user space works out. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "event/key.h"
#include "machine/machine.h"

/* The event of this name in any letter case, or 0. */
enum tool_event tool_event_find(const char *name);

/* NULL for a number that is no tool event. */
const char *tool_event_name(uint64_t tool);
const char *tool_event_description(enum tool_event tool);
struct counter_traits tool_event_traits(uint64_t tool);

/* Only an Arm core has the constant `slots`; on Intel that name is a counter. */
static inline bool tool_event_exists(enum tool_event tool, const struct machine *machine)
{
    return tool != TOOL_SLOTS || machine->constants.slots > 0;
}

static inline bool tool_event_is_constant(uint64_t tool)
{
    return tool_event_traits(tool).kind == KIND_CONSTANT;
}

/* A constant's value. `cpus` are the whole CPUs being counted, or NULL when tasks are. */
uint64_t tool_event_constant(enum tool_event tool, const struct machine *machine,
                             const struct cpu_set *cpus);
