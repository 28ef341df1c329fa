/* stand_ins.c - takes the place of some of the library's functions in every fuzz target. */
#include "test/fuzz/fuzz.h"

#include "cli/flags.h"
#include "internal/base/program.h"
#include "internal/base/text.h"
#include "internal/snapshot/snapshot.h"

#include <errno.h>

/* Pools. Each allocation is a block of its own, so that AddressSanitizer knows where it ends. */

struct rte_pool_block {
    struct rte_pool_block *next;
    max_align_t bytes[];
};

void *rte_pool_alloc(rte_pool *pool, size_t count, size_t size)
{
    assert(!size || count <= SIZE_MAX / 2 / size);
    struct rte_pool_block *block = calloc(1, sizeof *block + count * size);
    block->next = pool->blocks;
    pool->blocks = block;
    return block->bytes;
}

void rte_pool_clear(rte_pool *pool)
{
    while (pool->blocks) {
        struct rte_pool_block *block = pool->blocks;
        pool->blocks = block->next;
        free(block);
    }
}

/* Files. No name in an input reaches the system. */

const char *every_file;

rte_status rte_text_load(const char *file_name, rte_pool *pool, const char **text, rte_error *error)
{
    if (!every_file)
        return rte_fail(error, RTE_EINVAL, "cannot read %s", file_name);
    *text = rte_pool_copy(pool, every_file, strlen(every_file));
    return RTE_OK;
}

const char *rte_program_find(const char *name, const char *search, const char *directory,
                             rte_pool *pool)
{
    (void)search, (void)directory, (void)pool;
    errno = ENOENT;
    return every_file ? name : NULL;
}

rte_status rte_snapshots_list(const char *directory, rte_pool *pool, rte_sequences *found,
                              rte_error *error)
{
    (void)pool, (void)found;
    return rte_fail(error, RTE_EINVAL, "cannot read %s", directory);
}

rte_status rte_draft_preload(rte_draft *draft, const char *file)
{
    rte_strings_add(&draft->options->spec.preload_files, draft->pool, file);
    return RTE_OK;
}
