/* reader.c - a rank that reads its stdin to the end, and prints "ok" if it held BYTES bytes. */
#include "test/bench/bench.h"

#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: reader BYTES");
    char buffer[128 * 1024];
    long total = 0;
    for (ssize_t size; (size = read(STDIN_FILENO, buffer, sizeof buffer)) > 0;)
        total += size;
    if (total != number_from(argv[1]))
        errx(1, "read %ld bytes, not %s", total, argv[1]);
    puts("ok");
    return 0;
}
