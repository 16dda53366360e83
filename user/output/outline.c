#include "output/display.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "cgroup/identity.h"
#include "output/text.h"

enum {
    GUIDE_WIDTH = 2,
    GUIDE_LIMIT = 64,     /* the bits of outline_entry.guides */
    NAME_WIDTH_KEPT = 14, /* guides give way before a name gets narrower than this */
    DETAIL_WIDTH_LEAST = 8,
    TASK_LABEL_SIZE = TASK_COMM_SIZE + sizeof("4294967295"),
};

struct sibling {
    const struct view_row *row, *parent;
    double key;
};

/* The rows with those of one parent together, and where each parent's begin. */
struct families {
    struct sibling *members;
    size_t count;
    size_t *starts; /* by family_of(), with the end of the last after them */
};

static size_t family_of(const struct view_row *parent)
{
    return parent ? parent->index + 1 : 0;
}

static int compare_siblings(const void *left, const void *right)
{
    const struct sibling *a = left;
    const struct sibling *b = right;
    const bool a_beside = a->row->kind >= ROW_IDLE;
    const bool b_beside = b->row->kind >= ROW_IDLE;

    if (a->parent != b->parent)
        return family_of(a->parent) < family_of(b->parent) ? -1 : 1;
    if (a_beside != b_beside)
        return a_beside ? 1 : -1;
    if (a->key != b->key && !a_beside)
        return a->key > b->key ? -1 : 1;
    return a->row->index < b->row->index ? -1 : 1;
}

static bool gather(struct families *families, struct view_rows rows,
                   const struct outline_choice *choices, bool flat)
{
    families->starts = calloc(rows.count + 2, sizeof(*families->starts));
    families->members = calloc(rows.count + 1, sizeof(*families->members));
    if (!families->starts || !families->members)
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        const struct view_row *parent = flat ? NULL : rows.items[i]->parent;

        if (choices[i].hidden)
            continue;
        while (parent && choices[parent->index].hidden)
            parent = parent->parent;
        families->members[families->count++] =
            (struct sibling){rows.items[i], parent, choices[i].key};
        families->starts[family_of(parent) + 1]++;
    }
    for (size_t i = 1; i < rows.count + 2; i++)
        families->starts[i] += families->starts[i - 1];
    qsort(families->members, families->count, sizeof(struct sibling), compare_siblings);
    return true;
}

/* The recursion is as deep as the cgroup tree, which has a limit. */
static void add_family(struct outline *outline, const struct families *families,
                       const struct outline_choice *choices, const struct outline_entry *parent)
{
    const size_t family = family_of(parent ? parent->row : NULL);
    const size_t end = families->starts[family + 1];

    for (size_t i = families->starts[family]; i < end; i++) {
        const struct view_row *row = families->members[i].row;
        const size_t *children = &families->starts[family_of(row)];
        struct outline_entry *entry = &outline->items[outline->count++];

        *entry = (struct outline_entry){.row = row, .has_children = children[1] > children[0]};
        entry->folded = entry->has_children && choices[row->index].folded;
        if (parent) {
            entry->parent = parent->row;
            entry->level = parent->level + 1;
            entry->guides = parent->guides << 1 | (i + 1 < end);
        }
        if (!entry->folded)
            add_family(outline, families, choices, entry);
    }
}

bool outline_build(struct outline *outline, struct view_rows rows,
                   const struct outline_choice *choices, bool flat)
{
    struct families families = {0};
    const bool ready = gather(&families, rows, choices, flat) && array_reserve(outline, rows.count);

    outline->count = 0;
    if (ready && outline->items)
        add_family(outline, &families, choices, NULL);
    free(families.members);
    free(families.starts);
    return ready;
}

const char *row_given_name(const struct view_row *row)
{
    if (row->kind != ROW_CGROUP || !row->identity || row->identity->kind == IDENTITY_UNIT)
        return NULL;
    return row->identity->fields[FIELD_NAME];
}

/* A process or a thread is written into `room` as ps has it: its id, then its name. */
static const char *entry_name(const struct outline_entry *entry, char room[static TASK_LABEL_SIZE])
{
    const struct view_row *row = entry->row;

    if (row->kind == ROW_HOST)
        return entry->has_children ? "(all)" : "(host)";
    if (row->task && row->parent) {
        const char *id = strrchr(row->name, '-');

        snprintf(room, TASK_LABEL_SIZE, "%s %.*s", id + 1, (int)(id - row->name), row->name);
        return room;
    }
    if (row_given_name(row))
        return row_given_name(row);
    if (row->kind != ROW_CGROUP || !entry->parent)
        return row->name;

    const char *above = entry->parent->name;
    const size_t length = above[1] ? strlen(above) : 0;

    /* A dead cgroup keeps its path when its parent is renamed. */
    return strncmp(row->name, above, length) == 0 && row->name[length] == '/'
               ? row->name + length + 1
               : row->name;
}

static const char *entry_detail(const struct outline_entry *entry)
{
    const struct cgroup_identity *identity = entry->row->identity;
    const struct view_row *holder = entry->row->parent;

    if (entry->row->holds_idle)
        return "with idle";
    /* Away from its cgroup's line, a task says where it is. */
    if (entry->row->kind == ROW_TASK && holder && holder != entry->parent &&
        holder->kind < ROW_REMAINDER)
        return row_given_name(holder) ?: holder->name;
    if (!row_given_name(entry->row))
        return NULL;
    if (identity->kind == IDENTITY_POD)
        return "pod";
    return identity->fields[identity->fields[FIELD_IMAGE] ? FIELD_IMAGE : FIELD_RUNTIME];
}

static size_t add_guides(struct buffer *out, const struct outline_entry *entry, size_t width,
                         size_t name_width)
{
    const size_t kept = MIN(name_width + entry->folded, (size_t)NAME_WIDTH_KEPT);
    const size_t room = MAX(width - MIN(kept, width), (size_t)2 * GUIDE_WIDTH);
    size_t count = MIN(entry->level, GUIDE_LIMIT);

    if (count > room / GUIDE_WIDTH)
        count = room / GUIDE_WIDTH;
    for (size_t up = count; up-- > 0;) {
        const bool goes_on = entry->guides >> up & 1;

        if (up == 0)
            buffer_add_text(out, goes_on ? "├─" : "└─");
        else if (up + 1 == count && count < entry->level)
            buffer_add_text(out, "… ");
        else
            buffer_add_text(out, goes_on ? "│ " : "  ");
    }
    if (entry->folded)
        buffer_add_char(out, '+');
    return count * GUIDE_WIDTH + entry->folded;
}

static size_t add_raw(struct buffer *out, const char *raw, size_t width)
{
    struct buffer text = {0};

    buffer_add_escaped(&text, raw, ESCAPE_FOR_TERMINAL);

    const size_t taken = text_add_shortened(out, buffer_text(&text), width);

    buffer_free_scratch(&text, out);
    return taken;
}

bool label_set(struct label *label, const struct outline_entry *entry, size_t width)
{
    char task_label[TASK_LABEL_SIZE];
    const char *name = entry_name(entry, task_label);
    const char *detail = entry_detail(entry);

    buffer_truncate(&label->guides, 0);
    buffer_truncate(&label->name, 0);
    buffer_truncate(&label->detail, 0);

    size_t name_width = add_raw(&label->name, name, SIZE_MAX);

    label->width = add_guides(&label->guides, entry, width, name_width);
    if (label->width + name_width > width) {
        buffer_truncate(&label->name, 0);
        name_width = label->width < width ? add_raw(&label->name, name, width - label->width) : 0;
    }
    label->width += name_width;

    const size_t room = width > label->width + 3 ? width - label->width - 3 : 0;

    if (detail && (room >= DETAIL_WIDTH_LEAST || room >= strlen(detail))) {
        buffer_add_text(&label->detail, " (");
        label->width += add_raw(&label->detail, detail, room) + 3;
        buffer_add_char(&label->detail, ')');
    }
    return !label->guides.failed && !label->name.failed && !label->detail.failed;
}

void label_free(struct label *label)
{
    buffer_free(&label->guides);
    buffer_free(&label->name);
    buffer_free(&label->detail);
}

bool rows_have_root(struct view_rows rows)
{
    for (size_t i = 0; i < rows.count; i++) {
        if (rows.items[i]->kind == ROW_CGROUP && !rows.items[i]->name[1])
            return true;
    }
    return false;
}
