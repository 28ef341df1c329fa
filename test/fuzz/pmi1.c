/* pmi1.c - what a rank sends in PMI-1. */
#include "test/fuzz/pmi.h"

void fuzz_one(rte_bytes input, char *text, rte_pool *pool)
{
    check_pmi(RTE_PMI_1, input, text, pool);
}
