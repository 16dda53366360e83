#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "output/blame.h"
#include "output/text.h"

enum {
    CELL_WIDTH = 9,
    CELL_COUNT = 6,
    TOTAL_CELLS = 2, /* waited and ran */
    GUIDE_WIDTH = 3,
    LEAST_NAME_WIDTH = 22,
    BAR_WIDTH = 20,
    /* A cause with less than this part of a victim's wait gets no line of its own. */
    SMALLEST_PART = 100,
};

static const char first_heading[] = "who waited, for whom";

/* A container goes by its own name. */
static const char *name_of(const struct view_row *row, const char *otherwise)
{
    return row && row_given_name(row) ? row_given_name(row) : otherwise;
}

/* Reads a victim's causes, and returns how many of them get a line. */
static size_t read_causes(struct blame_sheet *sheet, const struct view_row *victim)
{
    const struct blame *blame = &sheet->blame;
    size_t count = 0;

    if (!view_blame(sheet->view, victim, &sheet->blame)) {
        sheet->failed = true;
        sheet->blame.culprits.count = 0;
    }
    while (count < MIN(blame->culprits.count, sheet->cause_limit) &&
           (count == 0 || blame->culprits.items[count].ns >= blame->wait.count / SMALLEST_PART))
        count++;
    /* "1 more" would take the same line. */
    return count + (count + 1 == blame->culprits.count);
}

static void measure_name(struct blame_sheet *sheet, const char *raw, size_t indent)
{
    const size_t cells = (size_t)CELL_COUNT * CELL_WIDTH;
    struct buffer name = {0};

    buffer_add_escaped(&name, raw, ESCAPE_FOR_TERMINAL);

    size_t width = indent + text_width(buffer_text(&name));

    if (sheet->width)
        width = MIN(width, sheet->width - MIN(cells, sheet->width));
    sheet->name_width = MAX(sheet->name_width, MAX(width, (size_t)LEAST_NAME_WIDTH));
    sheet->failed |= name.failed;
    buffer_free(&name);
}

void blame_sheet_measure(struct blame_sheet *sheet, const struct view_row *victim)
{
    measure_name(sheet, name_of(victim, victim->name), 0);
    for (size_t i = read_causes(sheet, victim); i-- > 0;) {
        const struct culprit *culprit = &sheet->blame.culprits.items[i];

        measure_name(sheet, name_of(culprit->row, culprit->name), GUIDE_WIDTH);
    }
}

static void set_style(const struct blame_sheet *sheet, const char *code, struct buffer *out)
{
    if (sheet->colour)
        buffer_printf(out, "\033[%sm", code);
}

static void add_name_cell(const struct blame_sheet *sheet, const char *raw, size_t indent,
                          struct buffer *out)
{
    const size_t width = sheet->name_width - indent;
    struct buffer name = {0};

    buffer_add_escaped(&name, raw, ESCAPE_FOR_TERMINAL);
    text_add_spaces(out, width - text_add_shortened(out, buffer_text(&name), width));
    buffer_free_scratch(&name, out);
}

static void add_cell(const char *text, struct buffer *out)
{
    buffer_printf(out, " %*s", CELL_WIDTH - 1, text);
}

/* With the marks of the victim's wait_time. Only a total that slices are charged to is shared. */
static struct cell_text brief(const struct blame_sheet *sheet, double number, bool whole,
                              bool is_total)
{
    const struct view_column column = {.unit = "", .scale = whole ? 1 : 0.5};
    struct view_value value = sheet->blame.wait;

    value.number = number;
    value.shared &= is_total;
    return cell_brief(&column, &value);
}

static void add_time_cell(const struct blame_sheet *sheet, uint64_t ns, bool is_total,
                          struct buffer *out)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double number = (double)ns;
    size_t unit = 0;
    char text[CELL_TEXT_SIZE + sizeof(" ms")];

    for (; number >= 999.5 && unit + 1 < LENGTH_OF(units); unit++)
        number /= 1000;

    const struct cell_text cell = brief(sheet, number, unit == 0, is_total);

    snprintf(text, sizeof(text), "%s %s", cell.text, units[unit]);
    add_cell(ns ? text : cell.text, out);
}

/* A narrow terminal loses the last cells. */
static size_t cell_count(const struct blame_sheet *sheet)
{
    if (!sheet->width)
        return CELL_COUNT;

    const size_t room = sheet->width - MIN(sheet->name_width, sheet->width);

    return MIN(MAX(room / CELL_WIDTH, 2), (size_t)CELL_COUNT);
}

void blame_sheet_add_heading(const struct blame_sheet *sheet, struct buffer *out)
{
    static const char *const headings[CELL_COUNT] = {"waited", "ran", "p50", "p99", "max", "waits"};

    set_style(sheet, "2", out);
    buffer_add_text(out, first_heading);
    text_add_spaces(out, sheet->name_width - strlen(first_heading));
    for (size_t i = 0; i < cell_count(sheet); i++)
        add_cell(headings[i], out);
    set_style(sheet, "0", out);
    buffer_add_char(out, '\n');
}

static void add_victim_cells(const struct blame_sheet *sheet, const struct view_row *victim,
                             struct buffer *out)
{
    const struct wait_sums *sums = view_waits(victim, NO_BASELINE);
    const uint64_t waits = wait_sums_count(sums, WAIT_BUCKETS);
    const uint64_t times[CELL_COUNT - 1] = {
        sheet->blame.wait.count,
        view_work_ns(sheet->view, victim),
        wait_sums_quantile(sums, 0.5),
        wait_sums_quantile(sums, 0.99),
        sums->longest_ns,
    };

    /* Without a histogram, only the totals are known. */
    for (size_t i = 0; i < cell_count(sheet) && (i < TOTAL_CELLS || waits > 0); i++) {
        if (i < LENGTH_OF(times))
            add_time_cell(sheet, times[i], i < TOTAL_CELLS, out);
        else
            add_cell(brief(sheet, (double)waits, true, false).text, out);
    }
}

static void add_bar(const struct blame_sheet *sheet, const struct culprit *culprit, double share,
                    struct buffer *out)
{
    static const char *const colours[CAUSE_COUNT] = {
        [CAUSE_NEIGHBOUR] = "31", [CAUSE_OTHER] = "31", [CAUSE_SELF] = "36",
        [CAUSE_THROTTLED] = "33", [CAUSE_IDLE] = "32",  [CAUSE_UNKNOWN] = "2",
    };
    const size_t room = (cell_count(sheet) - 2) * CELL_WIDTH;
    const size_t length = (size_t)(share * (double)MIN(room * 2 / 3, (size_t)BAR_WIDTH) + 0.5);

    if (length == 0)
        return;
    buffer_add_text(out, "  ");
    set_style(sheet, colours[culprit->cause], out);
    for (size_t i = 0; i < length; i++)
        buffer_add_text(out, "█");
    set_style(sheet, "0", out);
}

static void add_cause(const struct blame_sheet *sheet, const struct culprit *culprit, bool last,
                      struct buffer *out)
{
    const double share = (double)culprit->ns / (double)sheet->blame.wait.count;

    buffer_add_text(out, last ? "└─ " : "├─ ");
    add_name_cell(sheet, name_of(culprit->row, culprit->name), GUIDE_WIDTH, out);
    add_time_cell(sheet, culprit->ns, false, out);
    buffer_printf(out, " %*.1f%%", CELL_WIDTH - 2, 100 * share);
    add_bar(sheet, culprit, share, out);
    buffer_add_char(out, '\n');
}

void blame_sheet_add_victim(struct blame_sheet *sheet, const struct view_row *victim,
                            struct buffer *out)
{
    const size_t lines = read_causes(sheet, victim);
    const size_t count = sheet->blame.culprits.count;
    char name[32];
    struct culprit rest = {CAUSE_UNKNOWN, name, .ns = sheet->blame.wait.count};

    notes_take(&sheet->notes, &(struct view_column){.name = "wait_time"}, &sheet->blame.wait);
    set_style(sheet, "1", out);
    add_name_cell(sheet, name_of(victim, victim->name), 0, out);
    if (value_has_number(&sheet->blame.wait))
        add_victim_cells(sheet, victim, out);
    else
        add_cell(brief(sheet, 0, true, true).text, out);
    set_style(sheet, "0", out);
    buffer_add_char(out, '\n');
    for (size_t i = 0; i < lines; i++) {
        const struct culprit *culprit = &sheet->blame.culprits.items[i];

        add_cause(sheet, culprit, i + 1 == count, out);
        sheet->shown[culprit->cause] = true;
        rest.ns -= culprit->ns;
    }
    snprintf(name, sizeof(name), "%zu more", count - lines);
    if (lines < count)
        add_cause(sheet, &rest, true, out);
}

void blame_sheet_add_legend(const struct blame_sheet *sheet, struct buffer *out)
{
    static const char *const meanings[CAUSE_COUNT] = {
        [CAUSE_OTHER] = "cgroups that are not selected; select more to see their names",
        [CAUSE_SELF] = "its own tasks, which compete with each other",
        [CAUSE_THROTTLED] = "its CPU limit, or that of a cgroup above it, was used up",
        [CAUSE_IDLE] = "nobody: the CPU was waking from idle",
        [CAUSE_UNKNOWN] = "not traced, such as waiting from before the counting began",
    };

    for (enum cause cause = CAUSE_OTHER; cause < CAUSE_COUNT; cause++) {
        if (sheet->shown[cause])
            buffer_printf(out, "%s %s\n", cause_name(cause), meanings[cause]);
    }
}

void blame_sheet_end(struct blame_sheet *sheet, struct buffer *out)
{
    out->failed |= sheet->failed;
    array_free(&sheet->blame.culprits);
}
