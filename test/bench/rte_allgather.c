/* rte_allgather.c - allgather.h in rte.h. */
#include "rte.h"
#include "test/bench/allgather.h"

static rte_ctx *rte;
static rte_block *blocks;

static void allgather(const char *data, size_t size)
{
    free(blocks);
    if (rte_allgather(rte, NULL, data, size, &blocks, NULL) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
}

static const char *block_of(long rank, size_t size)
{
    if (blocks[rank].size != size)
        errx(1, "got %zu bytes from rank %ld", blocks[rank].size, rank);
    return blocks[rank].data;
}

int main(int argc, char **argv)
{
    if (rte_init(&rte) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    time_allgathers(rte_self(rte)->name.rank, rte_self(rte)->job_size, argc, argv);
    return rte_finalize(rte) != RTE_OK;
}
