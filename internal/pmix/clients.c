/* clients.c - a PMIx client's coming and going, its abort and its messages. */
#include "internal/pmix/state.h"

#include "internal/daemon/pmi_server.h"
#include "internal/iof.h"

#include <string.h>
#include <sys/stat.h>

/* libpmix shows us a fence only when all its members here have come. But MPI_Init always holds one
 * over the whole job, so a client that connects counts as having entered a barrier. */
static void check_all_can_connect(rte_job *job)
{
    rte_rank_exit gone = rte_pmi_server_earliest_gone(job->pmi);
    if (gone.barriers < job->pmix->most_barriers)
        rte_job_fail(job, RTE_MAX(gone.status, 1), RTE_FAILED,
                     "rank %u on %s has exited, but other ranks wait for it in MPI_Init", gone.rank,
                     rte_job_host(job, gone.rank));
}

void rte_pmix_note_gone(rte_job *job, rte_rank_exit exit)
{
    (void)exit;
    if (job->pmix)
        check_all_can_connect(job);
}

static pmix_status_t serve_connected(rte_pmix *server, upcall *call)
{
    uint32_t local;
    rte_job *job = rte_pmix_find_client(server->daemon, call->name, &local);
    if (!job)
        return PMIX_ERR_NOT_FOUND;
    job->pmix->clients[local].connected = true;
    job->ranks[local].barriers++;
    job->pmix->most_barriers = RTE_MAX(job->pmix->most_barriers, job->ranks[local].barriers);
    check_all_can_connect(job);
    return PMIX_SUCCESS;
}

static pmix_status_t serve_finalized(rte_pmix *server, upcall *call)
{
    uint32_t local;
    rte_job *job = rte_pmix_find_client(server->daemon, call->name, &local);
    if (job)
        job->pmix->clients[local].connected = false;
    return PMIX_SUCCESS;
}

/* For news that the client need not wait on: it is in the inbox before the client can exit. */
static pmix_status_t post_news(upcall *draft)
{
    return rte_pmix_post_call(draft) == PMIX_SUCCESS ? PMIX_OPERATION_SUCCEEDED : PMIX_ERR_NOMEM;
}

/* The directory is made only now, so that other jobs need none, and the keeper knows it first. */
static pmix_status_t hear_connected(const pmix_proc_t *proc, void *directory, pmix_op_cbfunc_t done,
                                    void *context)
{
    (void)done, (void)context;
    mkdir(directory, S_IRWXU); /* if it is missing, Open MPI says why */
    return post_news(&(upcall){ .serve = serve_connected, .name = rte_pmix_name_of(proc) });
}

static pmix_status_t hear_finalized(const pmix_proc_t *proc, void *directory, pmix_op_cbfunc_t done,
                                    void *context)
{
    (void)directory, (void)done, (void)context;
    return post_news(&(upcall){ .serve = serve_finalized, .name = rte_pmix_name_of(proc) });
}

bool rte_pmix_detach(rte_job *job, uint32_t local)
{
    if (!job->pmix)
        return false;
    rte_pmix_serve_inbox(job->daemon->pmix);
    return job->pmix->clients[local].connected;
}

static pmix_status_t serve_abort(rte_pmix *server, upcall *call)
{
    uint32_t local;
    rte_job *job = rte_pmix_find_client(server->daemon, call->name, &local);
    if (job)
        rte_job_abort(job, local, call->code, "MPI_Abort");
    return PMIX_SUCCESS;
}

/* There is no answer: the rank would exit, and the others would complain of losing it. */
static pmix_status_t hear_abort(const pmix_proc_t *proc, void *directory, int code,
                                const char *message, pmix_proc_t *victims, size_t victim_count,
                                pmix_op_cbfunc_t done, void *context)
{
    (void)directory, (void)message, (void)victims, (void)victim_count, (void)done, (void)context;
    return rte_pmix_post_call(
        &(upcall){ .serve = serve_abort, .name = rte_pmix_name_of(proc), .code = code });
}

static pmix_status_t serve_log(rte_pmix *server, upcall *call)
{
    uint32_t local;
    rte_job *job = rte_pmix_find_client(server->daemon, call->name, &local);
    if (job && !job->done)
        rte_iof_say(job->iof, local, rte_written(&call->data));
    return PMIX_SUCCESS;
}

/* Open MPI 5 leaves its messages to us. libpmix deadlocks if this answers before it returns. */
static void hear_log(const pmix_proc_t *proc, const pmix_info_t *entries, size_t count,
                     const pmix_info_t *directives, size_t directive_count, pmix_op_cbfunc_t done,
                     void *context)
{
    (void)directives, (void)directive_count;
    upcall call = {
        .serve = serve_log, .name = rte_pmix_name_of(proc), .done = done, .context = context
    };
    for (size_t i = 0; i < count; i++) {
        const pmix_value_t *text = &entries[i].value;
        if (text->type == PMIX_STRING && text->data.string)
            rte_write_raw(&call.data, text->data.string, strlen(text->data.string));
    }
    rte_pmix_post_call(&call);
}

void rte_pmix_offer_clients(pmix_server_module_t *module)
{
    module->client_connected = hear_connected;
    module->client_finalized = hear_finalized;
    module->abort = hear_abort;
    module->log = hear_log;
}
