/* names.c - our names as libpmix has them, and the jobs that it knows. */
#include "internal/pmix/state.h"

#include "internal/pmi/pmi.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

pmix_proc_t rte_pmix_proc_of(rte_name name)
{
    pmix_proc_t proc = { .rank = name.rank };
    char job[RTE_PMI_NAME_MAX];
    rte_pmi_name_job(name.job, job);
    snprintf(proc.nspace, sizeof proc.nspace, "%s", job);
    return proc;
}

rte_name rte_pmix_name_of(const pmix_proc_t *proc)
{
    rte_name name = { .rank = proc->rank == PMIX_RANK_WILDCARD ? RTE_ANY_RANK : proc->rank };
    char *end = NULL;
    uint32_t family = 0, number = 0;
    if (rte_starts_with(proc->nspace, "rte-"))
        family = (uint32_t)strtoul(proc->nspace + strlen("rte-"), &end, 16);
    if (end && *end == '-' && rte_parse_u32(end + 1, UINT32_MAX, &number))
        name.job = RTE_JOB_ID(family, number);
    return name;
}

static bool is_of_our_family(const rte_daemon *daemon, rte_name name)
{
    return name.job && RTE_FAMILY_OF(name.job) == daemon->router.family;
}

rte_job *rte_pmix_job_of(const rte_daemon *daemon, rte_name name)
{
    return is_of_our_family(daemon, name) ? rte_job_find(daemon, RTE_NUMBER_OF(name.job)) : NULL;
}

rte_job *rte_pmix_find_client(const rte_daemon *daemon, rte_name name, uint32_t *local)
{
    rte_job *job = rte_pmix_job_of(daemon, name);
    *local = job && job->pmix ? rte_job_local_index(job, name.rank) : RTE_NONE;
    return *local == RTE_NONE ? NULL : job;
}

bool rte_pmix_went_well(pmix_status_t status)
{
    return status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED;
}

bool rte_pmix_is_registered(const rte_pmix *server, uint64_t job)
{
    return rte_table_get(&server->namespaces, &job, sizeof job);
}

pmix_status_t rte_pmix_register_namespace(rte_pmix *server, uint64_t job, uint32_t local_count,
                                          pmix_data_array_t facts)
{
    if (!rte_table_set(&server->namespaces, &job, sizeof job, server))
        return PMIX_ERR_NOMEM;
    pmix_proc_t proc = rte_pmix_proc_of((rte_name){ job, 0 });
    return PMIx_server_register_nspace(proc.nspace, (int)local_count, facts.array, facts.size, NULL,
                                       NULL);
}

bool rte_pmix_introduce_job(rte_pmix *server, rte_name name)
{
    if (rte_pmix_is_registered(server, name.job))
        return true;
    return is_of_our_family(server->daemon, name) &&
           rte_pmix_went_well(
               rte_pmix_register_namespace(server, name.job, 0, (pmix_data_array_t){ 0 }));
}
