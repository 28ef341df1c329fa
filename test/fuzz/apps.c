/* apps.c - an app file. */
#include "test/fuzz/fuzz.h"

void fuzz_one(rte_bytes input, char *text, rte_pool *pool)
{
    (void)input;
    every_file = text;
    check_command("-x A=b --app file", pool);
}
