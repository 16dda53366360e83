#include <string.h>

#include "base/clock.h"
#include "cli/top/top.h"

#define SHOWN_FOR_NS (4 * NS_PER_SECOND)

void notices_post(struct notices *notices, const char *raw)
{
    escape_into(notices->message, sizeof(notices->message), raw, ESCAPE_FOR_TERMINAL);
    buffer_truncate(&notices->shown, 0);
    buffer_add_text(&notices->shown, notices->message);
    notes_is_news(&notices->told, notices->message);
    notices->shown_at_ns = 0;
}

static void gather(struct notices *notices, const struct view *view, struct view_rows rows,
                   struct notes *notes)
{
    struct buffer *lines = &notices->current;

    buffer_truncate(lines, 0);
    notes_add_health(lines, view_period(view));
    notes_add_task_overflow(lines, view, rows);
    notices->warnings = 0;
    for (const char *at = buffer_text(lines); *at; at++)
        notices->warnings += *at == '\n';
    if (notices->message[0])
        buffer_printf(lines, "%s\n", notices->message);
    notes->lacking[REASON_UNDEFINED] = NULL;
    notes->no_waits = false;
    notes_add_marks(lines, notes);
    notes_add_plan(lines, view_shape(view));
}

bool notices_update(struct notices *notices, const struct view *view, struct view_rows rows,
                    struct notes *notes)
{
    const uint64_t now_ns = view_period(view)->end_ns;
    struct buffer *shown = &notices->shown;

    gather(notices, view, rows, notes);
    if (notices->shown_at_ns && now_ns - notices->shown_at_ns >= SHOWN_FOR_NS)
        buffer_truncate(shown, 0);
    if (shown->length == 0 || !notices->shown_at_ns)
        notices->shown_at_ns = now_ns;
    for (const char *line = buffer_text(&notices->current), *end;
         shown->length == 0 && (end = strchr(line, '\n')); line = end + 1) {
        buffer_add(shown, line, (size_t)(end - line));
        if (!notes_is_news(&notices->told, buffer_text(shown)))
            buffer_truncate(shown, 0);
    }
    return !notices->current.failed && !shown->failed && !notices->told.failed;
}

void notices_free(struct notices *notices)
{
    buffer_free(&notices->current);
    buffer_free(&notices->told);
    buffer_free(&notices->shown);
}
