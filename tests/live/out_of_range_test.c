#include <string.h>

#include "support/exporter.h"
#include "support/scratch.h"

Test(out_of_range, serve_has_a_series_for_such_a_percentage_alone, .init = require_root)
{
    const char *file = scratch_write(
        "metrics.json",
        "[{\"MetricName\": \"over\", \"MetricExpr\": \"2 + 0 * cs\", \"ScaleUnit\": \"100%\"},"
        " {\"MetricName\": \"half\", \"MetricExpr\": \"0.5 + 0 * cs\", \"ScaleUnit\": \"100%\"}]");
    const struct served served =
        serve_begin("--metrics-file", file, "-M", "over,half", "-G", "/", "--window", "1s");
    const char *page = "";

    cr_assert(eventually(60, strstr(page = scrape(served), "container_perf_metric{") != NULL));
    serve_end(served);
    cr_assert_eq(page_count(page, "cgtally_metric_out_of_range", "metric", "over"), 1, "%s", page);
    cr_assert_eq(page_count(page, "cgtally_metric_out_of_range", "metric", "half"), 0, "%s", page);
}
