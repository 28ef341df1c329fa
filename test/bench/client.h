/* client.h - the tasks that pmi_client.c and rte_client.c do, each in its own way.
 *
 *   exchange BYTES    puts a value, fences, gets and checks every rank's
 *   barriers COUNT
 *   spawns COUNT      of one /bin/true each
 *   names COUNT       publishes, looks up and unpublishes
 *
 * Each prints "ok" if all went well, since some launchers exit with 0 when it did not.
 */
#ifndef CLIENT_H
#define CLIENT_H

#include "test/bench/bench.h"

#include <stdint.h>
#include <string.h>

enum { MAX_VALUE = 512 };

typedef enum task { EXCHANGE, BARRIERS, SPAWNS, NAMES } task;

static inline task task_from(int argc, char **argv)
{
    static const char *const words[] = { "exchange", "barriers", "spawns", "names" };
    for (task each = EXCHANGE; argc == 3 && each <= NAMES; each++)
        if (strcmp(argv[1], words[each]) == 0)
            return each;
    errx(2, "usage: %s exchange BYTES | barriers COUNT | spawns COUNT | names COUNT", argv[0]);
}

/* The rank's number in hexadecimal, over and over. */
static inline void value_of(uint32_t rank, long bytes, char value[MAX_VALUE + 1])
{
    if (bytes > MAX_VALUE)
        errx(2, "a value has at most %d bytes", MAX_VALUE);
    for (long i = 0; i < bytes; i++)
        value[i] = "0123456789abcdef"[rank >> (i % 8 * 4) & 15];
    value[bytes] = '\0';
}

#endif
