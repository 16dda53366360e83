/* The layout of a pmu-events/arch tree: architectures, mapfiles, and folders of JSON files. */
#pragma once

#include "tables/file.h"

/* Paths in order of name. A zeroed list is empty. */
struct table_paths {
    ARRAY(const char *) paths;
    struct arena arena;
};

/* Appends what a shell pattern matches below `folder`, whose own name is taken literally. */
int table_paths_add(struct table_paths *list, const char *folder, const char *pattern,
                    struct error *err);

/* Lists the folder of each architecture, without perf's test data. A tree with none is an error. */
int table_paths_add_architectures(struct table_paths *list, const char *tree, struct error *err);

/* Appends the folders of system PMUs, which no mapfile lists. */
int table_paths_add_systems(struct table_paths *list, const char *arch_folder, struct error *err);
void table_paths_free(struct table_paths *list);

/* Below the top of a tree: the metrics that are for every CPU. Linux 6.12 has none. */
#define TABLE_COMMON_FOLDER "common/common"

/* Reads them. That folder's events are those that event/ knows without any table. */
int table_read_common(const struct table_reader *reader, const char *tree, struct error *err);

struct mapfile_row {
    const char *pattern;
    const char *model; /* its folder, below the architecture's */
    uint32_t line;
};

/* A zeroed one is empty, and so is that of an architecture without a mapfile. */
struct mapfile {
    ARRAY(struct mapfile_row) rows;
    struct arena arena;
};

/* A row that is wrong is left out, with a warning. */
int mapfile_read(struct mapfile *mapfile, const char *arch_folder, const struct log *log,
                 struct error *err);
int mapfile_parse(struct mapfile *mapfile, const char *path, const char *text,
                  const struct log *log, struct error *err);

/* Gives the model of the first row that takes the id, or NULL. */
int mapfile_find(const struct mapfile *mapfile, const char *arch, const char *cpuid,
                 const char **model, struct error *err);
void mapfile_free(struct mapfile *mapfile);

/* Reads every JSON file of a folder. One that is not JSON is left out, with a warning. */
int table_read_folder(const struct table_reader *reader, const char *folder, struct error *err);
