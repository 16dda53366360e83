/* `top -i`: which part of a recording or a history is shown, and the keys that choose it. */
#pragma once

#include "cli/run/run.h"
#include "cli/top/top.h"

enum replay_move {
    MOVE_ON,
    MOVE_TO,
};

/* Set the first three, the range's two specs and, to join intervals, `step_ns`. It must not move.
 */
struct replay {
    struct feed *feed;
    struct ui_state *ui;
    struct range range;
    uint64_t step_ns;     /* how much one screen covers */
    uint64_t interval_ns; /* as it was recorded */

    uint64_t start_ns, end_ns; /* the dates of what is shown */
    uint64_t shown_at_ns;
    bool at_end;

    enum replay_move move; /* what the keys have asked for */
    uint64_t target_ns;
    int32_t steps;
    char typed[sizeof("03:00")];
};

/* Opens the feed on `options->input`, and adds its keys to the UI. */
int replay_open(struct replay *replay, struct session_options *options, struct error *err);

/* When to call replay_read(). */
uint64_t replay_deadline(const struct replay *replay);

/* Gives the feed's sink what is to be shown next. Returns 1, or 0 if there is no more. */
int replay_read(struct replay *replay, struct error *err);

/* Has the same time read once more. */
void replay_show_again(struct replay *replay);

/* Sets the UI's status. */
void replay_describe(const struct replay *replay);
