#include "output/display.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

void notes_take(struct notes *notes, const struct view_column *column,
                const struct view_value *value)
{
    if (value->status == VALUE_ABSENT)
        return;
    if (!value_has_number(value)) {
        const char *name = value->culprit ? value->culprit : column->name;
        const char **first = &notes->lacking[value->reason];

        if (value->reason == REASON_UNDEFINED && (!column->metric || value->culprit)) {
            notes->no_waits = true;
            return;
        }
        if (!*first)
            *first = name;
        notes->several[value->reason] |= strcmp(*first, name) != 0;
        return;
    }
    if (value->status == VALUE_SCALED) {
        const double share = value->enabled ? (double)value->running / (double)value->enabled : 1;

        if (!notes->scaled || share < notes->least_running)
            notes->least_running = share;
        notes->scaled = true;
        notes->rough |= value_is_rough(value);
    }
    notes->incomplete |= value->incomplete;
    notes->shared |= value->shared;
    notes->bad |= value->verdict == VERDICT_BAD;
    notes->out_of_range |= value->out_of_range;
    notes->user_only |= value->user_only;
}

void notes_add_reason(struct buffer *out, const char *name, enum value_reason reason)
{
    buffer_add_escaped(out, name, ESCAPE_FOR_TERMINAL);
    buffer_printf(out, " %s", value_reason_text(reason));
}

void notes_add_marks(struct buffer *out, const struct notes *notes)
{
    if (notes->scaled)
        buffer_printf(out, "~ estimated: counted for only part of the time, %.3g%% at the least\n",
                      100 * notes->least_running);
    if (notes->rough)
        buffer_add_text(out, "~~ rough: the estimate rests on very little; count for longer, or "
                             "fewer events\n");
    if (notes->incomplete)
        buffer_add_text(out,
                        "! incomplete: a part could not be read, so the true count is higher\n");
    if (notes->shared)
        buffer_add_text(
            out, "? shared: the kernel hid a switch, so one time slice may be another cgroup's\n");
    if (notes->out_of_range)
        buffer_add_text(out, "^ outside 0 to 100%: the formula does not fit these counts\n");
    if (notes->bad)
        buffer_add_text(out, "* past the metric's threshold\n");
    if (notes->user_only)
        buffer_add_text(out, ":u user level only: the kernel's share was not counted\n");
    for (enum value_reason reason = REASON_UNSUPPORTED; reason < REASON_UNDEFINED; reason++) {
        if (!notes->lacking[reason])
            continue;
        buffer_add_text(out, value_reason_is_unsupported(reason) ? "n/s " : "n/c not counted: ");
        notes_add_reason(out, notes->lacking[reason], reason);
        buffer_add_text(out, notes->several[reason] ? "; others likewise\n" : "\n");
    }
    if (notes->lacking[REASON_UNDEFINED])
        buffer_add_text(out, "- no value: the formula divides by zero\n");
    if (notes->no_waits)
        buffer_add_text(out, "- no value: without waits there is no percentile\n");
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void notes_add_health(struct buffer *out, const struct view_period *period)
{
    const struct count_health *health = &period->health;

    if (health->overflow_slices > 0)
        buffer_printf(out,
                      "%" PRIu64 " time slice%s found no room in the kernel's map and went to "
                      "(overflow), not to a cgroup; raise --max-rows\n",
                      health->overflow_slices, plural(health->overflow_slices));
    if (health->lost_names > 0)
        buffer_printf(out,
                      "missed %" PRIu64 " notice%s of a cgroup being made or removed, so some "
                      "counts may lack their name; raise --name-buffer\n",
                      health->lost_names, plural(health->lost_names));
    if (health->failed_reads > 0)
        buffer_printf(out,
                      "%" PRIu64 " read%s of a counter failed, so some counts are incomplete\n",
                      health->failed_reads, plural(health->failed_reads));
}

void notes_add_plan(struct buffer *out, const struct view_shape *shape)
{
    if (shape->note) {
        buffer_add_escaped(out, shape->note, ESCAPE_FOR_TERMINAL);
        buffer_add_char(out, '\n');
    }
}

void notes_add_task_overflow(struct buffer *out, const struct view *view, struct view_rows rows)
{
    for (size_t i = 0; i < rows.count; i++) {
        const struct view_row *row = rows.items[i];

        /* One that never ran has only waits from before hidden switches, and lacked no room. */
        if (row->kind == ROW_TASK && !row->task && view_work_ns(view, row) > 0) {
            buffer_add_text(out, "(overflow) has the tasks that found no room, and may have a part "
                                 "of those that did; raise --max-tasks, or else --max-rows\n");
            return;
        }
    }
}

bool notes_is_news(struct buffer *told, const char *line)
{
    const size_t known = told->length;

    buffer_add_char(told, '\n');
    for (; *line; line++) {
        if (!isdigit((uint8_t)*line) && *line != '.')
            buffer_add_char(told, *line);
    }
    buffer_add_char(told, '\n');
    if (told->failed || !memmem(told->bytes, known, told->bytes + known, told->length - known))
        return true;
    buffer_truncate(told, known);
    return false;
}
