#include "base/number.h"

#include <locale.h>
#include <stdlib.h>

double number_parse_double(const char *text, const char **end)
{
    /* glibc and musl hand out a static object for the C locale, so this cannot fail. */
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *rest;
    const double number = strtod_l(text, &rest, c_locale);

    freelocale(c_locale);
    if (end)
        *end = rest;
    return number;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median(double *values, size_t count)
{
    qsort(values, count, sizeof(*values), compare);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}
