#include "output/number.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static const uint64_t powers_of_ten[] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
    10000000000000000000U,
};

/* Exactly `count` digits, with zeros in front. */
static char *put_digits(char *out, uint64_t number, uint32_t count)
{
    char *at = out + count;

    for (; at - out >= 2; number /= 100) {
        const uint32_t pair = (uint32_t)(number % 100);

        *--at = (char)('0' + pair % 10);
        *--at = (char)('0' + pair / 10);
    }
    if (at > out)
        *out = (char)('0' + number % 10);
    return out + count;
}

static uint32_t count_digits(uint64_t number)
{
    /* 1233 / 4096 is just below log10(2). */
    const uint32_t guess = (uint32_t)(64 - __builtin_clzll(number | 1)) * 1233 >> 12;

    return guess + ((number | 1) >= powers_of_ten[guess]);
}

char *number_put_unsigned(char *out, uint64_t number)
{
    return put_digits(out, number, count_digits(number));
}

static char *put_parts(char *out, uint64_t whole, uint64_t fraction, uint32_t decimals)
{
    out = number_put_unsigned(out, whole);
    if (decimals == 0)
        return out;
    *out++ = '.';
    return put_digits(out, fraction, decimals);
}

char *number_put_units(char *out, uint64_t units, uint32_t decimals)
{
    return put_parts(out, units / powers_of_ten[decimals], units % powers_of_ten[decimals],
                     decimals);
}

/* The program never sets LC_NUMERIC, so the point is a point. */
static char *put_with_exponent(char *out, double number)
{
    char text[NUMBER_TEXT_LIMIT];

    return mempcpy(out, text, (size_t)snprintf(text, sizeof(text), "%.15g", number));
}

char *number_put_fixed(char *out, double number, uint32_t decimals)
{
    const double size = fabs(number);

    if (!(size < 0x1p64))
        return put_with_exponent(out, number);

    uint64_t whole = (uint64_t)size;
    uint64_t fraction = (uint64_t)((size - (double)whole) * (double)powers_of_ten[decimals] + 0.5);

    if (fraction >= powers_of_ten[decimals]) {
        whole++;
        fraction = 0;
    }
    if (number < 0 && (whole || fraction))
        *out++ = '-';
    return put_parts(out, whole, fraction, decimals);
}

char *number_put_short(char *out, double number)
{
    const double size = fabs(number);

    if (size != 0 && !(size >= 1e-4 && size < 1e14))
        return put_with_exponent(out, number);

    uint32_t decimals = size < 1 ? 15 : 15 - count_digits((uint64_t)size);

    while (size != 0 && size * (double)powers_of_ten[decimals] < 1e14 && decimals < 18)
        decimals++;
    out = number_put_fixed(out, number, decimals);
    while (out[-1] == '0')
        out--;
    return out - (out[-1] == '.');
}

char *number_put_percent(char *out, uint64_t part, uint64_t whole)
{
    if (part >= whole)
        return mempcpy(out, "100.00", 6);

    const uint64_t hundredths = (uint64_t)((double)part * 1e4 / (double)whole + 0.5);

    return number_put_units(out, MIN(hundredths, 9999), 2);
}

char *number_put_grouped(char *at, const char *number)
{
    if (*number == '-')
        *at++ = *number++;
    for (size_t left = strspn(number, "0123456789"); left > 0; left--) {
        *at++ = *number++;
        if (left > 1 && left % 3 == 1)
            *at++ = ',';
    }
    return stpcpy(at, number);
}
