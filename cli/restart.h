/* restart.h - a command line on its way into a snapshot, and out again as an app file. */
#ifndef RTE_RESTART_H
#define RTE_RESTART_H

#include "cli/flags.h"
#include "internal/snapshot/manifest.h"

/* Fills in the options and programs of spec.recovery.command, from finished apps and before a
 * scheduler has added anything of its own. */
void rte_record_command(rte_draft *draft);

/* For --restart: chooses the snapshot and returns its app file, or NULL with the cause in
 * draft->error. What the command line has said so far takes the place of what was recorded. */
const char *rte_restart_app_file(rte_draft *draft, rte_manifest *manifest);
/* Once that file has been read: makes its entries the snapshot's programs again, so that each rank
 * has its old program number. */
rte_status rte_restart_join_entries(rte_draft *draft, const rte_manifest *manifest);

/* For --snapshots: returns the table, in `pool`, or NULL with `error`. */
const char *rte_snapshot_table(const char *directory, rte_pool *pool, rte_error *error);

#endif
