/* bench.h - what the benchmark's programs share. */
#ifndef BENCH_H
#define BENCH_H

#include <err.h>
#include <stdlib.h>
#include <time.h>

/* Exits unless `text` is a number, 0 or more. */
static inline long number_from(const char *text)
{
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : -1;
    if (number < 0 || end == text || *end)
        errx(2, "expected a number, not \"%s\"", text ? text : "");
    return number;
}

static inline double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

#endif
