/* What the catalogue shares with selection, which compiles its entries. */
#pragma once

#include "metric/catalog.h"
#include "metric/index.h"
#include "tables/file.h"

struct catalog {
    struct catalog_options options;
    struct table_contents user, builtin;
    struct metric_index index;
    bool has_vendor, other_machines;
    struct arena arena;
};

int catalog_load_vendor(struct catalog *catalog, struct error *err);

/* Whether `name` is in a list with ';' between its items, in any letter case. */
bool catalog_list_has(const char *list, const char *name);

/* Offers the name of every metric that can be used, and of every group if `groups` is set. */
void catalog_hint_nearest(const struct catalog *catalog, const char *name, bool groups,
                          struct error *err);
