/* Each line is a --metric; all of them are compiled, evaluated and written as rules. */
#include <stdint.h>
#include <string.h>

#include "metric/catalog.h"
#include "rules/rules.h"

enum {
    LINE_LIMIT = 16,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct formula_input inputs[FORMULA_INPUT_LIMIT] = {{3, 1, 1, 0},
                                                                     {1e300, 2, 2, 0}};
    const char *lines[LINE_LIMIT];
    struct catalog_options options = {.formulas = lines};
    struct rules_options rules = {.window_seconds = 60};
    struct machine *machine = NULL;
    struct catalog *catalog = NULL;
    struct metric_list list = {0};
    struct buffer out = {0};
    struct error err;
    char *text = strndup((const char *)data, size);

    for (char *rest = text; rest && options.formula_count < LINE_LIMIT;) {
        lines[options.formula_count] = strsep(&rest, "\n");
        options.formula_count += *lines[options.formula_count] != '\0';
    }
    if (machine_new(&machine, "x86", "GenuineIntel-6-55-4", &err) < 0 ||
        machine_finish(machine, &err) < 0)
        abort();
    options.machine = rules.events.machine = machine;
    if (catalog_new(&catalog, &options, &err) == 0) {
        catalog_select(catalog, size % 2 ? METRIC_GROUP_FORMULAS : METRIC_GROUP_FORMULAS ":up",
                       &(struct metric_scope){0}, &list, &err);
        catalog_suggest(catalog, "a", &err);
        ARRAY_FOR_EACH(metric, &list)
            formula_evaluate(&(*metric)->formula, inputs, NULL);
        rules_write(&out, &list, &rules, &err);
    }
    buffer_free(&out);
    array_free(&list);
    catalog_free(catalog);
    machine_free(machine);
    free(text);
    return 0;
}
