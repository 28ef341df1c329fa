/* preload.h - sends a job's files down the tree, into a private directory on each of its hosts.
 *
 * Without the extras no spec has any, and nothing here is called.
 */
#ifndef RTE_PRELOAD_H
#define RTE_PRELOAD_H

#include "internal/daemon/job.h"

typedef struct rte_preload rte_preload;

#ifndef RTE_MINIMAL

/* On every daemon, for a job that has files: sets job->preload. Where there are ranks, it points
 * their apps at the directory, and calls rte_ranks_release() once the files are there or will not
 * be. */
void rte_preload_start(rte_job *job);
/* Removes the directory. */
void rte_preload_free(rte_preload *preload);
/* On the launcher: words how far it has got, or returns false if it is done. */
bool rte_preload_describe(const rte_preload *preload, char *text, size_t size);

void rte_on_file_piece(rte_delivery *delivery);
void rte_on_file_taken(rte_delivery *delivery);

#else

#define rte_preload_start(job) ((void)0)
#define rte_preload_free(preload) ((void)0)
#define rte_preload_describe(preload, text, size) false

#endif

#endif
