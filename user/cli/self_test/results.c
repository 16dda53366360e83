#include <math.h>

#include "cli/self_test/self_test.h"
#include "output/json_writer.h"
#include "output/text.h"

static const char *const verdict_names[] = {
    [CHECK_PASSED] = "ok", [CHECK_FAILED] = "failed", [CHECK_UNSURE] = "unsure"};

size_t self_test_count(const struct self_test *test, enum check_result verdict)
{
    size_t count = 0;

    ARRAY_FOR_EACH(comparison, &test->comparisons)
        count += comparison->verdict == verdict;
    return count;
}

void self_test_write_json(const struct self_test *test, struct buffer *out)
{
    struct json_writer json = {.out = out, .spaced = true};

    ARRAY_FOR_EACH(comparison, &test->comparisons) {
        json_open_object(&json, NULL);
        json_put_string(&json, "event", comparison->event);
        json_put_string(&json, "worker", comparison->worker);
        json_put_double(&json, "value", "%.0f", comparison->counted);
        json_put_double(&json, "reference", "%.0f", comparison->reference);
        json_put_double(&json, "pcnt-running", "%.2f", 100 * comparison->running);
        json_put_double(&json, "tolerance", "%.4f", comparison->tolerance);
        json_put_string(&json, "result", verdict_names[comparison->verdict]);
        json_put_string(&json, "note", comparison->remark);
        json_close(&json);
    }
}

static void add_number(struct columns *lines, double number, int decimals, const char *unit)
{
    if (isfinite(number))
        columns_add(lines, "%.*f%s", decimals, number, unit);
    else
        columns_add(lines, "-");
}

void self_test_write_text(const struct self_test *test, struct buffer *out)
{
    static const char *const headings[] = {"EVENT",  "WORKER", "RAN",    "CGTALLY", "KERNEL",
                                           "OFF BY", "LIMIT",  "RESULT", ""};
    struct columns lines = {.count = LENGTH_OF(headings)};

    columns_add_line(&lines, headings);
    ARRAY_FOR_EACH(comparison, &test->comparisons) {
        columns_add(&lines, "%s", comparison->event);
        columns_add(&lines, "%s", comparison->worker);
        add_number(&lines, 100 * comparison->running, 0, "%");
        add_number(&lines, comparison->counted, 0, "");
        add_number(&lines, comparison->reference, 0, "");
        add_number(&lines, 100 * (comparison->counted / comparison->reference - 1), 2, "%");
        add_number(&lines, 100 * comparison->tolerance, 1, "%");
        columns_add(&lines, "%s", verdict_names[comparison->verdict]);
        columns_add(&lines, "%s", comparison->remark ? comparison->remark : "");
    }
    columns_end(&lines, "", out);
    buffer_printf(out, "\n%zu ok, %zu failed, %zu unsure\n", self_test_count(test, CHECK_PASSED),
                  self_test_count(test, CHECK_FAILED), self_test_count(test, CHECK_UNSURE));
    if (!test->has_pmu)
        buffer_add_text(out,
                        "The kernel has no PMU for this CPU, so no hardware event was tried.\n");
}
