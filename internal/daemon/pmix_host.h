/* pmix_host.h - hosts the OpenPMIx server library, so that Open MPI programs run (make PMIX=1).
 *
 * In any other build these do nothing. Ranks are given by their local index.
 */
#ifndef RTE_PMIX_HOST_H
#define RTE_PMIX_HOST_H

#include "internal/daemon/job.h"

/* Questions with a request number from here up are ours. */
#define RTE_PMIX_FIRST_REQUEST (UINT32_C(1) << 31)

#ifdef RTE_PMIX

/* libpmix takes over part of a process for good, so an embedded launcher does without it. */
#define rte_pmix_is_offered(daemon) ((daemon)->owns_process)

/* For a job with ranks here, once its programs have been found and before its keeper starts. */
rte_status rte_pmix_prepare(rte_job *job, rte_error *why);
/* Once the keeper has been started. */
void rte_pmix_after_start(rte_job *job);
/* Runs in the keeper, a fork with none of the library's threads: adds a rank's variables. */
void rte_pmix_describe_rank(const rte_job *job, uint32_t local, rte_strings *env, rte_pool *pool);
/* For a rank that has exited. Returns whether it began PMIx and did not end it. */
bool rte_pmix_detach(rte_job *job, uint32_t local);
/* A rank, on any host, has exited, and the PMI server has been told. */
void rte_pmix_note_gone(rte_job *job, rte_rank_exit exit);
void rte_pmix_answer(rte_job *job, uint32_t local, uint32_t request, rte_status status,
                     rte_reader *fields);
void rte_pmix_on_fetch(rte_delivery *delivery);
void rte_pmix_on_data(rte_delivery *delivery);
/* For every job, with ranks here or not, and at last for the daemon. */
void rte_pmix_free_job(rte_job *job);
void rte_pmix_free(rte_daemon *daemon);

#else

#define rte_pmix_is_offered(daemon) false
#define rte_pmix_prepare(job, why) RTE_OK
#define rte_pmix_after_start(job) ((void)0)
#define rte_pmix_describe_rank(job, local, env, pool) ((void)0)
#define rte_pmix_detach(job, local) false
#define rte_pmix_note_gone(job, exit) ((void)0)
#define rte_pmix_answer(job, local, request, status, fields) ((void)0)
#define rte_pmix_on_fetch rte_pmix_ignore
#define rte_pmix_on_data rte_pmix_ignore
#define rte_pmix_free_job(job) ((void)0)
#define rte_pmix_free(daemon) ((void)0)

static inline void rte_pmix_ignore(rte_delivery *delivery)
{
    (void)delivery;
}

#endif

#endif
