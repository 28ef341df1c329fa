/* manifest.c - a snapshot's manifest, given a right checksum, and the restart that it describes. */
#include "test/fuzz/fuzz.h"

#include "internal/base/checksum.h"
#include "internal/snapshot/snapshot.h"

#include <inttypes.h>

static rte_bytes only_manifest;

/* Takes the place of the library's, so that no directory is read. */
rte_status rte_snapshot_choose(const rte_snapshot_search *search, rte_pool *pool,
                               rte_snapshot *snapshot, rte_error *error)
{
    snapshot->path = search->directory;
    return rte_manifest_read(only_manifest, pool, &snapshot->manifest, error);
}

static void check_rewriting(const rte_manifest *manifest, rte_pool *pool)
{
    rte_writer first = { 0 }, second = { 0 };
    rte_manifest copy;
    rte_manifest_write(&first, manifest);
    assert(rte_manifest_read(rte_written(&first), pool, &copy, &(rte_error){ 0 }) == RTE_OK);
    rte_manifest_write(&second, &copy);
    assert(same_bytes(rte_written(&first), rte_written(&second)));
    rte_writer_clear(&first);
    rte_writer_clear(&second);
}

void fuzz_one(rte_bytes input, char *text, rte_pool *pool)
{
    (void)text;
    rte_manifest manifest;
    rte_error error = { 0 };
    succeeded(rte_manifest_read(input, pool, &manifest, &error), &error);

    rte_writer sealed = { 0 };
    rte_write_raw(&sealed, input.data, input.size);
    rte_write_format(&sealed, "checksum %016" PRIx64 "\n", rte_checksum_of(input));
    only_manifest = rte_written(&sealed);
    error = (rte_error){ 0 };
    if (succeeded(rte_manifest_read(only_manifest, pool, &manifest, &error), &error)) {
        check_rewriting(&manifest, pool);
        every_file = "";
        check_command("--restart /saved", pool);
        check_command("--restart /saved --host a:9,b:9 -x A=b", pool);
    }
    rte_writer_clear(&sealed);
}
