/* allgather.h - times allgathers, in whatever library includes it.
 *
 * Rank 0 prints the microseconds of one, as the mean of those after a warm-up.
 */
#ifndef ALLGATHER_H
#define ALLGATHER_H

#include "test/bench/bench.h"

#include <stdio.h>
#include <string.h>

static void allgather(const char *data, size_t size);
/* What `rank` gave to the last allgather. */
static const char *block_of(long rank, size_t size);

/* The last byte changes each time, to show that each block has come whole. */
static void make_rounds(long rank, long ranks, char *data, size_t size, long rounds)
{
    while (rounds-- > 0) {
        data[size - 1] = (char)(rank + rounds);
        allgather(data, size);
        for (long other = 0; other < ranks; other++)
            if (block_of(other, size)[size - 1] != (char)(other + rounds))
                errx(1, "got a wrong block for rank %ld", other);
    }
}

/* The arguments are BYTES ROUNDS. */
static void time_allgathers(long rank, long ranks, int argc, char **argv)
{
    size_t size = argc == 3 ? (size_t)number_from(argv[1]) : 0;
    char *data = size ? malloc(size) : NULL;
    if (!data)
        errx(2, "usage: %s BYTES ROUNDS", argv[0]);
    long rounds = number_from(argv[2]);
    memset(data, 1, size);
    make_rounds(rank, ranks, data, size, rounds / 4 + 1);
    double began = now_ms();
    make_rounds(rank, ranks, data, size, rounds);
    if (rank == 0)
        printf("%.3f\n", (now_ms() - began) * 1e3 / (double)rounds);
    free(data);
}

#endif
