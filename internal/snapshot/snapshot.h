/* snapshot.h - a directory of snapshots. Every call blocks.
 *
 * A snapshot is made as a draft and gets its name by one rename, once all of it is synced. It loses
 * its name the same way. Nothing is ever removed but the files of a draft, by their names.
 */
#ifndef RTE_SNAPSHOT_H
#define RTE_SNAPSHOT_H

#include "internal/snapshot/manifest.h"

typedef struct rte_snapshot {
    const char *path;
    rte_manifest manifest;
} rte_snapshot;

typedef struct rte_sequences {
    uint32_t *items; /* the newest first */
    size_t count;
} rte_sequences;

/* Reading. Results live in `pool`. */

rte_status rte_snapshots_list(const char *directory, rte_pool *pool, rte_sequences *found,
                              rte_error *error);
/* Reads the manifest. RTE_ELOST: it is damaged. RTE_EPROTO: it has another format version. The
 * cause does not name the snapshot. */
rte_status rte_snapshot_load(const char *directory, uint32_t sequence, rte_pool *pool,
                             rte_snapshot *snapshot, rte_error *error);
/* Reads every rank's file, and fails in the same way. */
rte_status rte_snapshot_verify(const rte_snapshot *snapshot, rte_error *error);

typedef struct rte_snapshot_search {
    const char *directory;
    uint32_t oldest, newest;
    void (*passed_over)(void *context, const char *why);
    void *context;
} rte_snapshot_search;

/* Finds the newest one that is whole. RTE_ENOTFOUND: none is. */
rte_status rte_snapshot_choose(const rte_snapshot_search *search, rte_pool *pool,
                               rte_snapshot *snapshot, rte_error *error);

/* Writing */

/* Makes the directory if need be and takes it for this process, for as long as that lives. Unless
 * the job `goes_on` from them, it must hold no snapshots. Sets the next free sequence number. */
rte_status rte_snapshots_claim(const char *directory, bool goes_on, uint32_t *next,
                               rte_error *error);

/* Its name cannot be guessed, so a host that sees it shares the directory. NULL with `error`. */
const char *rte_draft_begin(const char *directory, rte_pool *pool, rte_error *error);
/* Adds the manifest to a draft whose ranks' files are synced, and makes a snapshot of it. */
rte_status rte_draft_commit(const char *directory, const char *draft, const rte_manifest *manifest,
                            rte_error *error);
void rte_drafts_discard(const char *directory);
/* Makes drafts again of those that are older than the newest `keep`, which is quick. Any that a
 * restart has passed over, which lie between `went_back_to` and `first_since`, do not count among
 * these. One that somebody has added a file to stays. */
void rte_snapshots_prune(const char *directory, uint32_t keep, uint32_t went_back_to,
                         uint32_t first_since);

#endif
