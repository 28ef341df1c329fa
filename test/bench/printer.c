/* printer.c - a rank that prints LINES lines of 80 bytes through stdio. */
#include "test/bench/bench.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: printer LINES");
    /* What stdio does on a pipe, even under a launcher that gives its ranks a terminal. */
    static char buffer[4096];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);

    char line[80];
    memset(line, 'x', sizeof line - 1);
    line[sizeof line - 1] = '\n';
    for (long left = number_from(argv[1]); left > 0; left--)
        fwrite(line, sizeof line, 1, stdout);
    return fflush(stdout) != 0 || ferror(stdout);
}
