/* What a plan would do to the counters of another program. */
#pragma once

#include "plan/plan.h"

/* Whether any of its counters may take up room on a PMU. */
bool plan_uses_hardware(const struct plan *plan);

/* One of the `others` that would run for less of the time beside the plan's counters, or NULL. */
const struct counter *plan_crowds_out(const struct plan *plan, const struct counter *others,
                                      uint32_t count, const struct machine *machine,
                                      struct tables *tables);
