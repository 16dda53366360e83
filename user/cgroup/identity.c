#include "cgroup/identity.h"

#include <string.h>

struct cgroup_identity *cgroup_identity_copy(const struct cgroup_identity *identity)
{
    size_t size = sizeof(*identity);

    for (size_t i = 0; i < FIELD_COUNT; i++)
        size += identity->fields[i] ? strlen(identity->fields[i]) + 1 : 0;

    struct cgroup_identity *copy = malloc(size);

    if (!copy)
        return NULL;
    *copy = (struct cgroup_identity){.kind = identity->kind};

    char *room = (char *)(copy + 1);

    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (identity->fields[i] && identity->fields[i][0]) {
            copy->fields[i] = room;
            room = stpcpy(room, identity->fields[i]) + 1;
        }
    }
    return copy;
}

bool cgroup_identity_equal(const struct cgroup_identity *a, const struct cgroup_identity *b)
{
    if (!a || !b)
        return a == b;
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (strcmp(a->fields[i] ? a->fields[i] : "", b->fields[i] ? b->fields[i] : "") != 0)
            return false;
    }
    return a->kind == b->kind;
}

const char *identity_kind_name(enum identity_kind kind)
{
    static const char *const names[IDENTITY_LAST + 1] = {
        [IDENTITY_CONTAINER] = "container", [IDENTITY_POD] = "pod",
        [IDENTITY_UNIT] = "unit",           [IDENTITY_JOB] = "job",
        [IDENTITY_MACHINE] = "machine",
    };

    return names[kind];
}

const char *identity_field_name(enum identity_field field)
{
    static const char *const names[FIELD_COUNT] = {
        [FIELD_RUNTIME] = "runtime",     [FIELD_ID] = "id",
        [FIELD_NAME] = "name",           [FIELD_IMAGE] = "image",
        [FIELD_CONTAINER] = "container", [FIELD_POD] = "pod",
        [FIELD_NAMESPACE] = "namespace", [FIELD_UNIT] = "unit",
        [FIELD_LABELS] = "labels",
    };

    return names[field];
}

static void add_label_part(struct buffer *labels, const char *text, size_t size, char end)
{
    for (size_t i = 0; text[i] && i < size - 1; i++)
        buffer_add(labels, text[i] == '\t' || text[i] == '\n' ? " " : text + i, 1);
    buffer_add_char(labels, end);
}

void identity_add_label(struct buffer *labels, const char *key, const char *value)
{
    add_label_part(labels, key, sizeof((struct identity_label){0}.key), '\t');
    add_label_part(labels, value, sizeof((struct identity_label){0}.value), '\n');
}

static void take_label_part(const char **cursor, char *out, size_t size, char end)
{
    const size_t length = (size_t)(strchrnul(*cursor, end) - *cursor);

    *(char *)mempcpy(out, *cursor, length < size ? length : size - 1) = '\0';
    *cursor += length + ((*cursor)[length] == end);
}

bool identity_next_label(const char **cursor, struct identity_label *out)
{
    if (!*cursor || !**cursor)
        return false;
    take_label_part(cursor, out->key, sizeof(out->key), '\t');
    take_label_part(cursor, out->value, sizeof(out->value), '\n');
    return true;
}

bool identity_find_label(const struct cgroup_identity *identity, const char *key,
                         struct identity_label *out)
{
    const char *cursor = identity ? identity->fields[FIELD_LABELS] : NULL;

    while (identity_next_label(&cursor, out)) {
        if (strcmp(out->key, key) == 0)
            return true;
    }
    return false;
}
