/* host.c - starts and ends the OpenPMIx server library, and each job's place in it. */
#include "internal/pmix/state.h"

#include "internal/daemon/keeper.h"
#include "internal/daemon/mpi.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Given a topology, libpmix does not spend 30 ms on finding it. */
static bool load_topology(rte_pmix *server)
{
    const char *xml = rte_mpi_topology(server->daemon);
    return xml && hwloc_topology_init(&server->topology) == 0 &&
           hwloc_topology_set_xmlbuffer(server->topology, xml, (int)strlen(xml) + 1) == 0 &&
           hwloc_topology_load(server->topology) == 0;
}

/* As it is set up here, the server writes nothing in `directory`. */
static pmix_status_t start_library(rte_pmix *server, char *directory)
{
    pmix_server_module_t module = { 0 };
    rte_pmix_offer_clients(&module);
    rte_pmix_offer_collectives(server, &module);
    rte_pmix_offer_questions(&module);
    pmix_topology_t topology = { "hwloc", server->topology };
    pmix_info_t info[] = {
        { PMIX_HOSTNAME, .value = { PMIX_STRING, .data.string = (char *)server->host } },
        { PMIX_SERVER_TMPDIR, .value = { PMIX_STRING, .data.string = directory } },
        { PMIX_SYSTEM_TMPDIR, .value = { PMIX_STRING, .data.string = directory } },
        { PMIX_TOPOLOGY2, .value = { PMIX_TOPO, .data.topo = &topology } },
        { PMIX_IOF_LOCAL_OUTPUT, .value = { PMIX_BOOL, .data.flag = false } },
    };
    /* No store in files, and no fence that we do not hear of. Only variables can ask for these. */
    if (setenv("PMIX_MCA_gds", "hash", 1) != 0 ||
        setenv("PMIX_MCA_pmix_server_fence_localonly_opt", "0", 1) != 0)
        return PMIX_ERR_NOMEM;
    sigset_t all, old; /* its threads must take no signal */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pmix_status_t status = PMIx_server_init(&module, info, RTE_COUNT(info));
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    server->running = status == PMIX_SUCCESS;
    return status;
}

/* There is one attempt, because libpmix cannot be initialized again. */
static pmix_status_t start_server(rte_daemon *daemon, char *directory)
{
    if (daemon->pmix)
        return daemon->pmix->running ? PMIX_SUCCESS : PMIX_ERR_INIT;
    rte_pmix *server = rte_pool_alloc(&daemon->pool, 1, sizeof *server);
    if (!server)
        return PMIX_ERR_NOMEM;
    *server = (rte_pmix){ .daemon = daemon, .host = rte_daemon_host(daemon, daemon->router.self) };
    daemon->pmix = server;
    if (!rte_pmix_open_inbox(server) || !load_topology(server))
        return PMIX_ERR_OUT_OF_RESOURCE;
    return start_library(server, directory);
}

/* It holds shared memory. The name cannot be guessed, so nobody else can have made it. */
static char *name_directory(rte_pool *pool)
{
    char noise[16 + 1];
    if (!rte_random_hex(noise, sizeof noise))
        return NULL;
    return rte_pool_format(pool, "%s" RTE_OPEN_MPI_DIRECTORY "%s",
                           access("/dev/shm", W_OK | X_OK) == 0 ? "/dev/shm" : "/tmp", noise);
}

static pmix_status_t host_job(rte_job *job)
{
    rte_pmix_job *hosted = rte_pool_alloc(&job->pool, 1, sizeof *hosted);
    pmix_client *clients = rte_pool_alloc(&job->pool, job->local_count, sizeof *clients);
    char *directory = name_directory(&job->pool);
    if (!hosted || !clients || !directory)
        return PMIX_ERR_OUT_OF_RESOURCE;
    pmix_status_t status = start_server(job->daemon, directory);
    if (status != PMIX_SUCCESS)
        return status;
    *hosted = (rte_pmix_job){ .directory = directory, .clients = clients };
    job->pmix = hosted;
    for (size_t app = 0; app < job->spec.app_count; app++)
        if (job->programs[app].file)
            rte_mpi_prepare_for_pmix(job, &job->programs[app], directory);
    status = rte_pmix_register_job(job);
    for (uint32_t local = 0; local < job->local_count && rte_pmix_went_well(status); local++)
        status = rte_pmix_register_client(job, local);
    return status;
}

/* Any other program may run Open MPI: a script, Python, a debugger. */
static bool is_all_mpich(const rte_job *job)
{
    for (size_t app = 0; app < job->spec.app_count; app++)
        if (job->programs[app].file && job->programs[app].kind != RTE_PROGRAM_MPICH)
            return false;
    return true;
}

rte_status rte_pmix_prepare(rte_job *job, rte_error *why)
{
    pmix_status_t status =
        rte_pmix_is_offered(job->daemon) && !is_all_mpich(job) ? host_job(job) : PMIX_SUCCESS;
    if (rte_pmix_went_well(status))
        return RTE_OK;
    return rte_fail(
        why, RTE_ESYSTEM, "cannot serve PMIx: error %s%s", PMIx_Error_string(status),
        status == PMIX_ERR_INIT
            ? "\nit needs a loopback interface that is up; an rterun built without PMIX=1 does not"
            : "");
}

void rte_pmix_after_start(rte_job *job)
{
    if (job->pmix)
        rte_keeper_clean_later(job->keeper, job->pmix->directory);
}

static bool involves(const upcall *call, uint64_t job)
{
    rte_reader members = rte_reading(rte_written(&call->members));
    while (rte_reader_more(&members))
        if (rte_read_name(&members).job == job)
            return true;
    return call->name.job == job;
}

void rte_pmix_free_job(rte_job *job)
{
    rte_pmix *server = job->daemon->pmix;
    if (!server || !rte_pmix_is_registered(server, job->id))
        return;
    if (!job->daemon->stopping) /* what has been asked about it must be settled while it is known */
        rte_pmix_serve_inbox(server);
    RTE_EACH(upcall, call, &server->waiting) {
        if (!involves(call, job->id))
            continue;
        if (call->is_question) /* nobody is left to hear the answer */
            rte_pmix_drop_call(server, call);
        else
            rte_pmix_finish_call(server, call, PMIX_ERR_UNREACH, (rte_bytes){ 0 });
    }
    pmix_proc_t proc = rte_pmix_proc_of((rte_name){ job->id, 0 });
    PMIx_server_deregister_nspace(proc.nspace, NULL, NULL);
    rte_table_remove(&server->namespaces, &job->id, sizeof job->id);
    if (job->pmix) /* a client that connected late may have made it again */
        rte_keeper_clean(&(rte_strings){ (const char *[]){ job->pmix->directory, NULL }, 1 });
}

void rte_pmix_free(rte_daemon *daemon)
{
    rte_pmix *server = daemon->pmix;
    if (!server)
        return;
    if (server->running)
        PMIx_server_finalize();
    rte_pmix_close_inbox(server);
    if (server->topology)
        hwloc_topology_destroy(server->topology);
    rte_watch_stop(&server->nudge);
    rte_table_clear(&server->namespaces, NULL);
}
