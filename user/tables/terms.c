/* From the keys of a table's event to the terms that a PMU's format files place. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "tables/entry.h"

/* The tables give these pseudo-codes; the real ones let any counter serve. */
static const struct {
    const char *name, *terms;
} fixed_counters[] = {
    {"inst_retired.any", "event=0xc0"},
    {"inst_retired.any_p", "event=0xc0"},
    {"cpu_clk_unhalted.thread", "event=0x3c"},
    {"cpu_clk_unhalted.core", "event=0x3c"},
    {"cpu_clk_unhalted.thread_any", "event=0x3c,any=0x1"},
    {"cpu_clk_unhalted.ref", "event=0x0,umask=0x3"},
};

static const struct {
    enum table_key key;
    const char *term;
} key_terms[] = {
    {TABLE_UMASK, "umask"},
    {TABLE_COUNTER_MASK, "cmask"},
    {TABLE_INVERT, "inv"},
    {TABLE_ANY_THREAD, "any"},
    {TABLE_EDGE_DETECT, "edge"},
    {TABLE_PORT_MASK, "ch_mask"},
    {TABLE_FC_MASK, "fc_mask"},
    {TABLE_NODE_TYPE, "type"},
    {TABLE_RD_WR_MASK, "rdwrmask"},
    {TABLE_EN_ALL_CORES, "enallcores"},
    {TABLE_EN_ALL_SLICES, "enallslices"},
    {TABLE_SLICE_ID, "sliceid"},
    {TABLE_THREAD_MASK, "threadmask"},
};

static const struct {
    uint64_t index;
    const char *term;
} msr_terms[] = {
    {0x1a6, "offcore_rsp"}, {0x1a7, "offcore_rsp"}, {0x3e0, "offcore_rsp"}, {0x3e1, "offcore_rsp"},
    {0x3e2, "offcore_rsp"}, {0x3e3, "offcore_rsp"}, {0x3f6, "ldlat"},       {0x3f7, "frontend"},
};

/* An absent key is 0, and of a list the first counts. */
static int read_number(const struct table_entry *entry, enum table_key key, uint64_t *out,
                       struct error *err)
{
    const char *text = entry->values[key] ? entry->values[key] : "0";
    const char *start = text + strspn(text, " ");
    char *end;

    errno = 0;
    *out = strtoull(start, &end, strncasecmp(start, "0x", 2) == 0 ? 16 : 10);
    end += strspn(end, " ");
    if (*start < '0' || *start > '9' || errno != 0 || (*end && *end != ','))
        return error_input(err, "%s '%s' is no 64-bit number", table_key_name(key), text);
    return 0;
}

static int add_code(struct buffer *terms, const struct table_entry *entry, struct error *err)
{
    enum table_key key = TABLE_EVENT_CODE;
    const char *term = "event";
    uint64_t code, extension = 0;

    if (entry->values[TABLE_CONFIG_CODE]) {
        key = TABLE_CONFIG_CODE;
        term = "config";
    } else if (entry->values[TABLE_EVENTID_CODE]) {
        key = TABLE_EVENTID_CODE;
        term = "eventid";
    }

    int result = read_number(entry, key, &code, err);

    if (result == 0 && key == TABLE_EVENT_CODE)
        result = read_number(entry, TABLE_EXT_SEL, &extension, err);
    buffer_printf(terms, "%s=0x%" PRIx64, term, code | extension << 8);
    return result;
}

/* Zero gives no term, because a term that the PMU lacks is an error. */
static int add_term(struct buffer *terms, const char *term, const struct table_entry *entry,
                    enum table_key key, struct error *err)
{
    uint64_t value;
    const int result = read_number(entry, key, &value, err);

    if (result == 0 && value != 0)
        buffer_printf(terms, ",%s=0x%" PRIx64, term, value);
    return result;
}

static int add_msr(struct buffer *terms, const struct table_entry *entry, struct error *err)
{
    uint64_t index;
    const int result = read_number(entry, TABLE_MSR_INDEX, &index, err);

    if (result < 0 || index == 0)
        return result;
    for (size_t i = 0; i < LENGTH_OF(msr_terms); i++) {
        if (msr_terms[i].index == index)
            return add_term(terms, msr_terms[i].term, entry, TABLE_MSR_VALUE, err);
    }
    return error_input(err, "no term is known for MSRIndex 0x%" PRIx64, index);
}

int table_entry_terms(const struct table_entry *entry, const char **terms, struct arena *arena,
                      struct error *err)
{
    struct buffer text = {0};

    for (size_t i = 0; i < LENGTH_OF(fixed_counters); i++) {
        if (strcasecmp(entry->values[TABLE_EVENT_NAME], fixed_counters[i].name) == 0) {
            *terms = fixed_counters[i].terms;
            return 0;
        }
    }

    int result = add_code(&text, entry, err);

    for (size_t i = 0; result == 0 && i < LENGTH_OF(key_terms); i++)
        result = add_term(&text, key_terms[i].term, entry, key_terms[i].key, err);
    if (result == 0)
        result = add_msr(&text, entry, err);
    if (entry->values[TABLE_FILTER])
        buffer_printf(&text, ",%s", entry->values[TABLE_FILTER]);
    if (result == 0) {
        *terms = text.failed ? NULL : arena_strdup(arena, buffer_text(&text));
        result = *terms ? 0 : error_no_memory(err);
    }
    buffer_free(&text);
    return result;
}

bool table_entry_lacks_msr_value(const struct table_entry *entry)
{
    const char *index = entry->values[TABLE_MSR_INDEX];

    return index && strtoull(index, NULL, 0) != 0 && !entry->values[TABLE_MSR_VALUE];
}
