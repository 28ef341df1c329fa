/* recovery.h - the launcher's part in surviving a failure: a run's archivist, and its restarts.
 *
 * For a run with neither, these do nothing.
 */
#ifndef RTE_RECOVERY_H
#define RTE_RECOVERY_H

#include "internal/launcher/launcher_state.h"

/* A job that has been given more stdin than this is not restarted. */
enum { RTE_MAX_INPUT_COPY = 64 * 1024 * 1024 };

typedef struct rte_recovery rte_recovery;

#ifndef RTE_MINIMAL

/* Sets run->recovery if the spec asks for any. Returns false when out of memory. */
bool rte_recovery_start(rte_run *run, const rte_spec *spec);
void rte_recovery_free(rte_recovery *recovery);

/* For a run with no job left: starts it again, or returns false. */
bool rte_recovery_restart(rte_run *run);
/* A restart must have as many ranks as the job first had. */
void rte_recovery_note_placement(const rte_launch *launch);
/* For a job that cannot be placed: returns whether it may now be tried on any hosts, unbound. */
bool rte_recovery_drop_policy(rte_launch *launch, const rte_error *why);

/* Returns whether the signal is the one that asks for a checkpoint. */
bool rte_recovery_take_signal(rte_run *run, int signal);
void rte_ask_about_snapshots(const rte_asker *asker, rte_reader *fields);
void rte_recovery_forget(const rte_launch *launch, uint32_t rank);

#else

#define rte_recovery_start(run, spec) true
#define rte_recovery_free(recovery) ((void)0)
#define rte_recovery_restart(run) false
#define rte_recovery_note_placement(launch) ((void)0)
#define rte_recovery_drop_policy(launch, why) false
#define rte_recovery_take_signal(run, signal) false
#define rte_ask_about_snapshots(asker, fields) ((fields)->bad = true)
#define rte_recovery_forget(launch, rank) ((void)0)

#endif

#endif
