/* outfiles.h - files that take the ranks' output in place of the launcher's stdout and stderr.
 *
 * A file whose name depends on the rank or host is written on the rank's host. One that all hosts
 * would share is written by the launcher, so that nobody truncates what another has written.
 */
#ifndef RTE_OUTFILES_H
#define RTE_OUTFILES_H

#include "internal/daemon/job.h"

typedef struct rte_outfiles rte_outfiles;

/* Opens the files that this daemon writes, as job->files. On failure it fails the job. */
bool rte_outfiles_open(rte_job *job);

/* Each returns false if no file takes the text here. A failure to write fails the job. */
bool rte_outfiles_write_local(rte_job *job, const rte_rank *rank, uint32_t stream, rte_bytes text);
bool rte_outfiles_write_shared(rte_job *job, uint32_t stream, rte_bytes text);

/* Closes the local ranks' files, which is when a network file system may report a full disk. */
void rte_outfiles_close(rte_outfiles *files);
void rte_outfiles_free(rte_outfiles *files);

#endif
