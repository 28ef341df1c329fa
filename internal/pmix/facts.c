/* facts.c - what PMIx clients are told of their job. */
#include "internal/pmix/state.h"

#include "internal/daemon/environment.h"
#include "internal/daemon/mpi.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A list of keys and values, which are copied. An error is sticky. */
typedef struct fact_list {
    void *list;
    bool failed;
} fact_list;

static fact_list begin_facts(void)
{
    void *list = PMIx_Info_list_start();
    return (fact_list){ list, !list };
}

/* A NULL value is an allocation that has failed. */
static void add_fact(fact_list *facts, const char *key, const void *value, pmix_data_type_t type)
{
    facts->failed = facts->failed || !value ||
                    PMIx_Info_list_add(facts->list, key, value, type) != PMIX_SUCCESS;
}

/* If this succeeds, the caller destructs `array`. */
static bool end_facts(fact_list *facts, pmix_data_array_t *array)
{
    bool whole = !facts->failed && PMIx_Info_list_convert(facts->list, array) == PMIX_SUCCESS;
    if (facts->list)
        PMIx_Info_list_release(facts->list);
    return whole;
}

static void add_binding(fact_list *facts, const char *cpus)
{
    pmix_cpuset_t set = { .source = "hwloc", .bitmap = hwloc_bitmap_alloc() };
    char *locality = NULL;
    add_fact(facts, PMIX_CPUSET, cpus, PMIX_STRING);
    if (set.bitmap && hwloc_bitmap_list_sscanf(set.bitmap, cpus) == 0 &&
        PMIx_server_generate_locality_string(&set, &locality) == PMIX_SUCCESS && locality)
        add_fact(facts, PMIX_LOCALITY_STRING, locality, PMIX_STRING);
    hwloc_bitmap_free(set.bitmap);
    free(locality);
}

static void add_rank(fact_list *job_facts, const rte_job *job, uint32_t rank, uint16_t local_rank)
{
    const rte_seat *seat = rte_job_seat(job, rank);
    fact_list facts = begin_facts();
    add_fact(&facts, PMIX_RANK, &rank, PMIX_PROC_RANK); /* it must come first */
    add_fact(&facts, PMIX_APPNUM, &job->apps[rank], PMIX_UINT32);
    add_fact(&facts, PMIX_NODEID, &job->daemons[rank], PMIX_UINT32);
    add_fact(&facts, PMIX_LOCAL_RANK, &local_rank, PMIX_UINT16);
    add_fact(&facts, PMIX_NODE_RANK, &local_rank, PMIX_UINT16);
    if (seat && seat->cpus && job->daemons[rank] == job->daemon->router.self)
        add_binding(&facts, seat->cpus);
    pmix_data_array_t array;
    bool whole = end_facts(&facts, &array);
    add_fact(job_facts, PMIX_PROC_DATA, whole ? &array : NULL, PMIX_DATA_ARRAY);
    if (whole)
        PMIx_Data_array_destruct(&array);
}

static void append_item(rte_writer *list, char separator, const char *item)
{
    rte_write_raw(list, &separator, list->size > 0);
    rte_write_raw(list, item, strlen(item));
}

/* Clears `text`. */
static void add_map(fact_list *facts, const char *key, rte_writer *text,
                    pmix_status_t (*compress)(const char *, char **))
{
    char *map = NULL;
    rte_write_raw(text, "", 1);
    bool made = !text->failed && compress((char *)text->data, &map) == PMIX_SUCCESS;
    add_fact(facts, key, made ? map : NULL, PMIX_REGEX);
    free(map);
    rte_writer_clear(text);
}

typedef struct host_share {
    rte_writer ranks;
    uint16_t count;
} host_share;

/* The maps are "a,b" and "0,2;1,3". From them libpmix works out sizes and who shares a host. */
static void add_placement(fact_list *facts, const rte_job *job, host_share *shares)
{
    const rte_daemon *daemon = job->daemon;
    for (uint32_t rank = 0; rank < job->size; rank++) {
        host_share *share = &shares[job->daemons[rank]];
        char digits[16];
        snprintf(digits, sizeof digits, "%u", rank);
        append_item(&share->ranks, ',', digits);
        add_rank(facts, job, rank, share->count++);
    }
    rte_writer hosts = { 0 }, ranks = { 0 };
    for (uint32_t id = 0; id < daemon->router.size; id++) {
        rte_writer *share = &shares[id].ranks;
        if (share->size) {
            append_item(&hosts, ',',
                        id == daemon->router.self ? daemon->pmix->host
                                                  : rte_daemon_host(daemon, id));
            append_item(&ranks, ';', "");
            rte_write_raw(&ranks, share->data, share->size);
        }
        ranks.failed = ranks.failed || share->failed;
        rte_writer_clear(share);
    }
    add_map(facts, PMIX_NODE_MAP, &hosts, PMIx_generate_regex);
    add_map(facts, PMIX_PROC_MAP, &ranks, PMIx_generate_ppn);
}

pmix_status_t rte_pmix_register_job(rte_job *job)
{
    fact_list facts = begin_facts();
    add_fact(&facts, PMIX_UNIV_SIZE, &(uint32_t){ RTE_MAX(job->universe, job->size) }, PMIX_UINT32);
    add_fact(&facts, PMIX_HWLOC_XML_V2, rte_mpi_topology(job->daemon), PMIX_STRING);
    add_fact(&facts, PMIX_TMPDIR, job->pmix->directory, PMIX_STRING);
    add_fact(&facts, PMIX_NSDIR, job->pmix->directory, PMIX_STRING);
    add_fact(&facts, PMIX_TDIR_RMCLEAN, &(bool){ true }, PMIX_BOOL);
    host_share *shares = calloc(job->daemon->router.size, sizeof *shares);
    if (shares)
        add_placement(&facts, job, shares);
    facts.failed = facts.failed || !shares;
    free(shares);
    pmix_data_array_t array;
    if (!end_facts(&facts, &array))
        return PMIX_ERR_NOMEM;
    pmix_status_t status =
        rte_pmix_register_namespace(job->daemon->pmix, job->id, job->local_count, array);
    PMIx_Data_array_destruct(&array);
    return status;
}

pmix_status_t rte_pmix_register_client(rte_job *job, uint32_t local)
{
    pmix_proc_t proc = rte_pmix_proc_of((rte_name){ job->id, job->ranks[local].rank });
    char **env = NULL;
    pmix_status_t status =
        PMIx_server_register_client(&proc, geteuid(), getegid(), job->pmix->directory, NULL, NULL);
    if (rte_pmix_went_well(status))
        status = PMIx_server_setup_fork(&proc, &env);
    for (char **variable = env; variable && *variable; variable++) {
        rte_strings_add(&job->pmix->clients[local].env, &job->pool,
                        rte_pool_format(&job->pool, "%s", *variable));
        free(*variable);
    }
    free(env);
    return job->pool.failed ? PMIX_ERR_NOMEM : status;
}

void rte_pmix_describe_rank(const rte_job *job, uint32_t local, rte_strings *env, rte_pool *pool)
{
    if (!job->pmix)
        return;
    const rte_strings *own = &job->pmix->clients[local].env;
    for (size_t i = 0; i < own->count; i++)
        rte_env_default(env, pool, own->items[i]);
}
