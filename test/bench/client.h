/* client.h - the tasks that pmi_client.c and rte_client.c do, each in its own way.
 *
 *   exchange BYTES    puts a value, fences, gets and checks every rank's
 *   neighbours BYTES  the same, but gets only the next rank's, so the work grows as the job does
 *   barriers COUNT
 *   spawns COUNT      of one /bin/true each
 *   names COUNT       publishes, looks up and unpublishes
 *
 * Each prints "ok" if all went well, since some launchers exit with 0 when it did not.
 */
#ifndef CLIENT_H
#define CLIENT_H

#include "test/bench/bench.h"

#include <string.h>

typedef enum task { EXCHANGE, NEIGHBOURS, BARRIERS, SPAWNS, NAMES } task;

static inline task task_from(int argc, char **argv)
{
    static const char *const words[] = { "exchange", "neighbours", "barriers", "spawns", "names" };
    for (task each = EXCHANGE; argc == 3 && each <= NAMES; each++)
        if (strcmp(argv[1], words[each]) == 0)
            return each;
    errx(2, "usage: %s exchange|neighbours BYTES, or barriers|spawns|names COUNT", argv[0]);
}

/* The rank's number in hexadecimal, over and over. It holds until the next call. */
static inline const char *value_of(long rank, long bytes)
{
    static char value[(4 << 20) + 8];
    if (bytes > (long)sizeof value - 8)
        errx(2, "a value has at most %zu bytes", sizeof value - 8);
    char digits[8];
    for (int i = 0; i < 8; i++)
        digits[i] = "0123456789abcdef"[rank >> i * 4 & 15];
    for (long at = 0; at < bytes; at += 8)
        memcpy(value + at, digits, sizeof digits);
    value[bytes] = '\0';
    return value;
}

#endif
