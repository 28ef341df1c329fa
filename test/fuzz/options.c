/* options.c - a command line, and after it the text of any file that it names. */
#include "test/fuzz/fuzz.h"

void fuzz_one(rte_bytes input, char *text, rte_pool *pool)
{
    (void)input;
    const char *line = cut_line(&text);
    every_file = *text ? text : NULL;
    check_command(line, pool);
}
