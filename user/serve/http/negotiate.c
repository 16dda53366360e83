#include "serve/http/http.h"

#include <string.h>
#include <strings.h>

#include "base/number.h"

#define BLANKS " \t"

/* The q of the item whose parameters start at `at`. */
static double quality_of_item(const char *at)
{
    for (at += strcspn(at, ";,"); *at == ';'; at += strcspn(at, ";,")) {
        at += 1 + strspn(at + 1, BLANKS);
        if (strncasecmp(at, "q=", 2) == 0)
            return number_parse_double(at + 2, NULL);
    }
    return 1;
}

/* The highest quality that a list such as "gzip;q=0.5, br" gives `name`; 0 if it lacks it. */
static double quality_of(const char *list, const char *name)
{
    double best = 0;

    for (const char *at = list; at && *at; at += strcspn(at, ",")) {
        at += strspn(at, "," BLANKS);

        const size_t length = strcspn(at, ";," BLANKS);

        if (length == strlen(name) && strncasecmp(at, name, length) == 0 &&
            quality_of_item(at) > best)
            best = quality_of_item(at);
    }
    return best;
}

enum exposition negotiate_format(const char *accept)
{
    const double quality = quality_of(accept, "application/openmetrics-text");

    return quality > 0 && quality >= quality_of(accept, "text/plain") ? EXPOSITION_OPENMETRICS
                                                                      : EXPOSITION_TEXT;
}

bool negotiate_gzip(const char *accept_encoding)
{
    return quality_of(accept_encoding, "gzip") > 0;
}
