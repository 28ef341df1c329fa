/* printer.c - a rank that prints lines.
 *
 *   printer LINES [LINE_BYTES WRITE_BYTES]
 *
 * By default a line has 80 bytes, and a write 4096, which is what stdio does on a pipe.
 */
#include "test/bench/bench.h"

#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    long line = argc == 4 ? number_from(argv[2]) : 80,
         most = argc == 4 ? number_from(argv[3]) : 4096;
    /* Holds a write that begins anywhere in a line. */
    char *text = (argc == 2 || argc == 4) && line && most ? malloc((size_t)(line + most)) : NULL;
    if (!text)
        errx(2, "usage: printer LINES [LINE_BYTES WRITE_BYTES]");
    memset(text, 'x', (size_t)(line + most));
    for (long end = line - 1; end < line + most; end += line)
        text[end] = '\n';
    long total = number_from(argv[1]) * line;
    for (long at = 0, done; at < total; at += done) {
        long size = total - at < most ? total - at : most;
        if ((done = write(STDOUT_FILENO, text + at % line, (size_t)size)) < 0)
            err(1, "write");
    }
    free(text);
    return 0;
}
