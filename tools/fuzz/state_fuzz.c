/* A saved state without its compression, through to a store; and the lines that it holds. */
#include <string.h>

#include "api/session.h"
#include "serve/state.h"

static const struct session *prepared_session(void)
{
    static const char *events = "faults,cpu-clock";
    static struct session session;
    struct error err;

    if (!session.plan &&
        session_prepare(&session,
                        &(struct session_options){.events = {&events, 1}, .all_cgroups = true},
                        &err) < 0)
        abort();
    return &session;
}

static void restore(const struct saved_state *saved, bool resumed)
{
    const struct view_options options = session_view_options(prepared_session());
    struct buffer again = {0};
    struct snapshot first;
    struct store store;
    struct view_rows rows;
    struct error err;

    if (!snapshot_init(&first, options.plan->counter_count) ||
        store_open(&store, &options, &err) < 0)
        abort();
    for (uint32_t i = 0; i < first.counter_count; i++)
        first.counters[i].split = SPLIT_LEAVES;
    if (state_restore(saved, &store, &first, resumed, &err) == 0 &&
        view_rows(store.cgroups, &rows, &err) == 0)
        state_encode(&again, &saved->head, &store, &saved->tree.tree);
    buffer_free(&again);
    store_close(&store);
    snapshot_free(&first);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct saved_state saved = {0};
    struct past_run past;
    struct error err;
    uint64_t ns;

    buffer_add(&saved.bytes, data, size);
    if (state_decode(&saved, &err) == 0) {
        restore(&saved, size % 2);
        past_run_read(&past, saved.head.closing, strlen(saved.head.closing));
    } else {
        past_run_read(&past, (const char *)data, size);
    }
    past_run_cpu_time(&past, 1, "/", &ns);
    past_run_free(&past);
    saved_state_free(&saved);
    return 0;
}
