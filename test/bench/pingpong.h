/* pingpong.h - times round trips between two ranks, over whatever transport includes it.
 *
 * Rank 0 prints the microseconds of a round trip, as the mean of those after a warm-up.
 */
#ifndef PINGPONG_H
#define PINGPONG_H

#include "test/bench/bench.h"

#include <stdio.h>
#include <string.h>

/* The transport, to and from the other rank. */
static void send_bytes(const char *data, size_t size);
static void receive_bytes(char *data, size_t size);

/* Rank 1 changes the last byte, to show that each message has come whole. */
static void make_trips(long rank, char *data, size_t size, long trips)
{
    while (trips-- > 0) {
        if (rank == 0) {
            char sent = data[size - 1];
            send_bytes(data, size);
            receive_bytes(data, size);
            if (data[size - 1] != (char)~sent)
                errx(1, "the wrong message came back");
        } else {
            receive_bytes(data, size);
            data[size - 1] = (char)~data[size - 1];
            send_bytes(data, size);
        }
    }
}

/* The arguments are BYTES TRIPS. */
static void ping_pong(long rank, int argc, char **argv)
{
    size_t size = argc == 3 ? (size_t)number_from(argv[1]) : 0;
    char *data = size ? malloc(size) : NULL;
    if (!data)
        errx(2, "usage: %s BYTES TRIPS", argv[0]);
    long trips = number_from(argv[2]);
    memset(data, 1, size);
    make_trips(rank, data, size, trips / 4 + 1);
    double began = now_ms();
    make_trips(rank, data, size, trips);
    if (rank == 0)
        printf("%.3f\n", (now_ms() - began) * 1e3 / (double)trips);
    free(data);
}

#endif
