/* The input is read as each kind of JSON table, and as a mapfile. */
#include <stdint.h>
#include <string.h>

#include "metric/internal.h"
#include "tables/match.h"
#include "tables/tree.h"

static void read_as_json(const char *text, size_t size)
{
    static const struct pmu pmu = {"hisi_sccl1_ddrc2", "alias_0", "43602", .kind = PMU_UNCORE};
    static const enum table_file_kind kinds[] = {TABLE_FILE_POOL, TABLE_FILE_MODEL,
                                                 TABLE_FILE_METRICS};
    struct table_contents contents = {0};
    struct metric_index index = {0};
    struct metric_entry *entry;
    struct error err;

    for (size_t i = 0; i < LENGTH_OF(kinds); i++)
        table_read_text(&(struct table_reader){&contents, kinds[i], NULL, NULL},
                        "metricgroups.json", text, size, &err);
    ARRAY_FOR_EACH(event, &contents.events)
        table_event_fits(event, &pmu, &err);
    ARRAY_FOR_EACH(metric, &contents.metrics) {
        if (metric_index_add(&index, metric, METRIC_FROM_VENDOR, &entry, &err) == 0)
            metric_index_parse(&index, entry, &err);
    }
    metric_index_free(&index);
    table_contents_free(&contents);
}

static void read_as_mapfile(const char *text)
{
    struct mapfile mapfile = {0};
    const char *model;
    struct error err;

    mapfile_parse(&mapfile, "mapfile.csv", text, NULL, &err);
    mapfile_find(&mapfile, "x86", "GenuineIntel-6-55-4", &model, &err);
    mapfile_find(&mapfile, "arm64", "0x00000000410fd0c0", &model, &err);
    mapfile_free(&mapfile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(1, size + 1);

    if (!text)
        abort();
    memcpy(text, data, size);
    read_as_json(text, size);
    read_as_mapfile(text);
    free(text);
    return 0;
}
