/* pmix_host.c - hosts the OpenPMIx server library, so that Open MPI programs run (make PMIX=1).
 *
 * libpmix talks to the ranks on a thread of its own, and calls us there for whatever reaches beyond
 * this host. The functions named hear_* run on that thread. They touch nothing of the daemon's and
 * never wait for it: they put the request in our own terms, and post it to the event loop.
 */
#include "internal/pmix_host.h"

#ifdef RTE_PMIX

#include "internal/environment.h"
#include "internal/hostlist.h"
#include "internal/iof.h"
#include "internal/keeper.h"
#include "internal/mpi.h"
#include "internal/pmi.h"
#include "internal/pmi_server.h"
#include "internal/question.h"
#include "internal/text.h"

#include <dirent.h>
#include <errno.h>
#include <hwloc.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
#include <pmix.h>
#include <pmix_server.h>
#pragma GCC diagnostic pop

/* These keep our collectives apart from each other, from PMI's barrier and from those of rte.h. */
#define FENCE_ID (UINT64_MAX - 1)
#define CONNECT_ID (UINT64_MAX - 2)
#define DISCONNECT_ID (UINT64_MAX - 3)

/* Published values are text, so one that is not goes in hex, behind this. */
#define BYTES_PREFIX "pmix-bytes:"

enum { LAST_NUDGE_MS = 16 };

typedef struct rte_pmix {
    rte_daemon *daemon;
    const char *host;
    hwloc_topology_t topology;
    bool running;
    rte_table namespaces; /* the ids of the jobs that libpmix knows */

    pthread_mutex_t lock;
    rte_list inbox; /* under the lock */
    int bell;
    rte_watch rung;

    rte_list waiting; /* calls that have been passed on */
    uint32_t requests;
    rte_watch nudge;
    uint32_t nudge_ms;
} rte_pmix;

typedef struct pmix_client {
    rte_strings env;
    bool connected;
} pmix_client;

typedef struct rte_pmix_job {
    char *directory;
    pmix_client *clients;
    uint32_t most_barriers; /* that a client here had entered when it connected */
} rte_pmix_job;

/* What libpmix wants of us. Each has one way to be answered, or none. */
typedef struct upcall {
    rte_node node;
    /* Runs on the event loop. Unless it returns PMIX_OPERATION_IN_PROGRESS, that is the answer. */
    pmix_status_t (*serve)(rte_pmix *server, struct upcall *call);
    rte_name name;      /* who calls, or whose data is wanted */
    rte_writer members; /* of a collective */
    rte_writer data;
    uint64_t collective;
    rte_question question;
    int code;
    uint32_t request, origin;

    pmix_op_cbfunc_t done;
    pmix_modex_cbfunc_t done_with_data;
    pmix_lookup_cbfunc_t done_with_value;
    pmix_spawn_cbfunc_t done_with_job;
    void *context;
} upcall;

/* libpmix gives its callbacks no context, and can serve only once in a process. */
static rte_pmix *the_server;

/* Names */

static pmix_proc_t proc_of(rte_name name)
{
    pmix_proc_t proc = { .rank = name.rank };
    char job[RTE_PMI_NAME_MAX];
    rte_pmi_name_job(name.job, job);
    snprintf(proc.nspace, sizeof proc.nspace, "%s", job);
    return proc;
}

/* A namespace that is no rterun's gives job 0. */
static rte_name name_of(const pmix_proc_t *proc)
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

static rte_job *job_of(const rte_daemon *daemon, rte_name name)
{
    return is_of_our_family(daemon, name) ? rte_job_find(daemon, RTE_NUMBER_OF(name.job)) : NULL;
}

/* Returns NULL unless `name` is a client of this host's. */
static rte_job *find_client(const rte_daemon *daemon, rte_name name, uint32_t *local)
{
    rte_job *job = job_of(daemon, name);
    *local = job && job->pmix ? rte_job_local_index(job, name.rank) : RTE_NONE;
    return *local == RTE_NONE ? NULL : job;
}

/* Calls that block report success in either way. */
static bool went_well(pmix_status_t status)
{
    return status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED;
}

static bool is_registered(const rte_pmix *server, uint64_t job)
{
    return rte_table_get(&server->namespaces, &job, sizeof job);
}

static pmix_status_t register_namespace(rte_pmix *server, uint64_t job, uint32_t local_count,
                                        pmix_data_array_t facts)
{
    if (!rte_table_set(&server->namespaces, &job, sizeof job, server))
        return PMIX_ERR_NOMEM;
    pmix_proc_t proc = proc_of((rte_name){ job, 0 });
    return PMIx_server_register_nspace(proc.nspace, (int)local_count, facts.array, facts.size, NULL,
                                       NULL);
}

/* Until libpmix is told that a job has no ranks here, it keeps those who mention it waiting. */
static bool introduce_job(rte_pmix *server, rte_name name)
{
    if (is_registered(server, name.job))
        return true;
    return is_of_our_family(server->daemon, name) &&
           went_well(register_namespace(server, name.job, 0, (pmix_data_array_t){ 0 }));
}

/* From libpmix's thread to ours, and back */

static void clear_call(upcall *call)
{
    rte_writer_clear(&call->members);
    rte_writer_clear(&call->data);
}

static void post_to_loop(upcall *call)
{
    pthread_mutex_lock(&the_server->lock);
    rte_list_append(&the_server->inbox, call);
    pthread_mutex_unlock(&the_server->lock);
    eventfd_write(the_server->bell, 1);
}

/* Takes over the writers of `draft`. */
static pmix_status_t post_call(upcall *draft)
{
    upcall *call = draft->members.failed || draft->data.failed ? NULL : malloc(sizeof *call);
    if (!call) {
        clear_call(draft);
        return PMIX_ERR_NOMEM;
    }
    *call = *draft;
    post_to_loop(call);
    return PMIX_SUCCESS;
}

static upcall *take_call(rte_pmix *server)
{
    pthread_mutex_lock(&server->lock);
    upcall *call = rte_list_pop(&server->inbox);
    pthread_mutex_unlock(&server->lock);
    return call;
}

static void drop_call(rte_pmix *server, upcall *call)
{
    rte_list_remove(&server->waiting, call);
    clear_call(call);
    free(call);
}

/* Answers a call and frees it. A look-up or a spawn that succeeds has its own way. */
static void finish_call(rte_pmix *server, upcall *call, pmix_status_t status, rte_bytes data)
{
    if (call->done_with_data) {
        rte_writer copy = { 0 }; /* libpmix reads it later */
        rte_write_raw(&copy, data.data, data.size);
        call->done_with_data(copy.failed ? PMIX_ERR_NOMEM : status, (char *)copy.data, copy.size,
                             call->context, free, copy.data);
    } else if (call->done_with_value) {
        call->done_with_value(status, NULL, 0, call->context);
    } else if (call->done_with_job) {
        call->done_with_job(status, NULL, call->context);
    } else if (call->done) {
        call->done(status, call->context);
    }
    drop_call(server, call);
}

static void serve_inbox(void *context)
{
    rte_pmix *server = context;
    eventfd_read(server->bell, &(eventfd_t){ 0 });
    for (upcall *call; (call = take_call(server));) {
        rte_list_append(&server->waiting, call);
        pmix_status_t status = call->serve(server, call);
        if (status != PMIX_OPERATION_IN_PROGRESS)
            finish_call(server, call, status, (rte_bytes){ 0 });
    }
}

static uint32_t next_request(rte_pmix *server)
{
    return RTE_PMIX_FIRST_REQUEST | server->requests++;
}

static upcall *find_request(const rte_pmix *server, uint32_t request)
{
    RTE_EACH(upcall, call, &server->waiting)
        if (call->request == request)
            return call;
    return NULL;
}

/* A client's coming and going */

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
    rte_job *job = find_client(server->daemon, call->name, &local);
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
    rte_job *job = find_client(server->daemon, call->name, &local);
    if (job)
        job->pmix->clients[local].connected = false;
    return PMIX_SUCCESS;
}

/* For news that the client need not wait on: it is in the inbox before the client can exit. */
static pmix_status_t post_news(upcall *draft)
{
    return post_call(draft) == PMIX_SUCCESS ? PMIX_OPERATION_SUCCEEDED : PMIX_ERR_NOMEM;
}

/* The directory is made only now, so that other jobs need none, and the keeper knows it first. */
static pmix_status_t hear_connected(const pmix_proc_t *proc, void *directory, pmix_op_cbfunc_t done,
                                    void *context)
{
    (void)done, (void)context;
    mkdir(directory, S_IRWXU); /* if it is missing, Open MPI says why */
    return post_news(&(upcall){ .serve = serve_connected, .name = name_of(proc) });
}

static pmix_status_t hear_finalized(const pmix_proc_t *proc, void *directory, pmix_op_cbfunc_t done,
                                    void *context)
{
    (void)directory, (void)done, (void)context;
    return post_news(&(upcall){ .serve = serve_finalized, .name = name_of(proc) });
}

bool rte_pmix_detach(rte_job *job, uint32_t local)
{
    if (!job->pmix)
        return false;
    serve_inbox(job->daemon->pmix);
    return job->pmix->clients[local].connected;
}

static pmix_status_t serve_abort(rte_pmix *server, upcall *call)
{
    uint32_t local;
    rte_job *job = find_client(server->daemon, call->name, &local);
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
    return post_call(&(upcall){ .serve = serve_abort, .name = name_of(proc), .code = code });
}

static pmix_status_t serve_log(rte_pmix *server, upcall *call)
{
    uint32_t local;
    rte_job *job = find_client(server->daemon, call->name, &local);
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
    upcall call = { .serve = serve_log, .name = name_of(proc), .done = done, .context = context };
    for (size_t i = 0; i < count; i++) {
        const pmix_value_t *text = &entries[i].value;
        if (text->type == PMIX_STRING && text->data.string)
            rte_write_raw(&call.data, text->data.string, strlen(text->data.string));
    }
    post_call(&call);
}

/* Collectives */

/* After its last fence a client writes twice, and its second write waits for the first to be
 * acknowledged, which Linux puts off for 40 ms. libpmix does not name its sockets, and the option
 * does not last, so after a fence it is set on every descriptor a few times. */
static void nudge_sockets(void *context)
{
    rte_pmix *server = context;
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    uint32_t fd;
    for (const struct dirent *entry; (entry = readdir(descriptors));)
        if (rte_parse_u32(entry->d_name, INT32_MAX, &fd))
            setsockopt((int)fd, IPPROTO_TCP, TCP_QUICKACK, &(int){ 1 }, sizeof(int));
    closedir(descriptors);
    if ((server->nudge_ms *= 2) <= LAST_NUDGE_MS)
        rte_watch_after(&server->nudge, server->nudge_ms);
}

static void on_gathered(void *context, const rte_coll_key *key, rte_bytes gathered)
{
    (void)key;
    rte_pmix *server = the_server;
    finish_call(server, context, PMIX_SUCCESS, gathered);
    rte_watch_after(&server->nudge, server->nudge_ms = 1);
}

/* libpmix calls once for all the members on this host. The last to enter brings their data. */
static pmix_status_t serve_collective(rte_pmix *server, upcall *call)
{
    rte_daemon *daemon = server->daemon;
    rte_coll_key key = { call->collective, rte_written(&call->members) };
    uint32_t here = 0, local;
    for (rte_reader members = rte_reading(key.members); rte_reader_more(&members);) {
        rte_name member = rte_read_name(&members);
        const rte_job *job = job_of(daemon, member);
        if (!introduce_job(server, member))
            return PMIX_ERR_UNREACH;
        if (job && member.rank == RTE_ANY_RANK)
            here += job->local_count;
        else
            here += find_client(daemon, member, &local) != NULL;
    }
    if (here == 0)
        return PMIX_ERR_NOT_FOUND;
    for (bool entered = true; entered && here-- > 0;) {
        rte_bytes data = here ? (rte_bytes){ 0 } : rte_written(&call->data);
        entered = rte_daemon_check(
            daemon, rte_coll_enter(&daemon->coll, &key, data, on_gathered, call) == RTE_OK);
    }
    return PMIX_OPERATION_IN_PROGRESS;
}

/* libpmix has sorted the members, so every host makes the same key of them. */
static pmix_status_t post_collective(upcall *draft, const pmix_proc_t *members, size_t count)
{
    draft->serve = serve_collective;
    for (size_t i = 0; i < count; i++)
        rte_write_name(&draft->members, name_of(&members[i]));
    return post_call(draft);
}

static pmix_status_t hear_fence(const pmix_proc_t *members, size_t count, const pmix_info_t *info,
                                size_t info_count, char *data, size_t size,
                                pmix_modex_cbfunc_t done, void *context)
{
    (void)info, (void)info_count;
    upcall call = { .collective = FENCE_ID, .done_with_data = done, .context = context };
    call.data = (rte_writer){ .data = (uint8_t *)data, .size = size, .room = size }; /* ours now */
    return post_collective(&call, members, count);
}

static pmix_status_t hear_connect(const pmix_proc_t *members, size_t count, const pmix_info_t *info,
                                  size_t info_count, pmix_op_cbfunc_t done, void *context)
{
    (void)info, (void)info_count;
    return post_collective(&(upcall){ .collective = CONNECT_ID, .done = done, .context = context },
                           members, count);
}

static pmix_status_t hear_disconnect(const pmix_proc_t *members, size_t count,
                                     const pmix_info_t *info, size_t info_count,
                                     pmix_op_cbfunc_t done, void *context)
{
    (void)info, (void)info_count;
    return post_collective(
        &(upcall){ .collective = DISCONNECT_ID, .done = done, .context = context }, members, count);
}

/* The data of a rank on another host that no fence has brought, such as a parent's or a child's */

static void send_data(rte_daemon *daemon, const upcall *fetch, bool found)
{
    rte_writer body = rte_body_of(fetch->request);
    rte_write_u32(&body, found);
    rte_daemon_send_data(daemon, fetch->origin, RTE_MSG_PMIX_DATA, &body,
                         rte_written(&fetch->data));
}

static pmix_status_t serve_own_data(rte_pmix *server, upcall *fetch)
{
    send_data(server->daemon, fetch, fetch->code == PMIX_SUCCESS && !fetch->data.failed);
    return PMIX_SUCCESS;
}

static void hear_own_data(pmix_status_t status, char *data, size_t size, void *context)
{
    upcall *fetch = context;
    fetch->code = status;
    rte_write_raw(&fetch->data, data, size);
    post_to_loop(fetch);
}

static bool ask_for_own_data(const upcall *fetch)
{
    pmix_proc_t proc = proc_of(fetch->name);
    upcall *call = malloc(sizeof *call);
    if (!call)
        return false;
    *call = (upcall){ .serve = serve_own_data, .request = fetch->request, .origin = fetch->origin };
    if (PMIx_server_dmodex_request(&proc, hear_own_data, call) == PMIX_SUCCESS)
        return true;
    free(call);
    return false;
}

/* Takes a fetch one step: a daemon that is younger than the job leaves the way to the launcher. */
static void pass_fetch(rte_daemon *daemon, const upcall *fetch)
{
    const rte_job *job = job_of(daemon, fetch->name);
    uint32_t next = job && fetch->name.rank < job->size ? job->daemons[fetch->name.rank] : 0, local;
    if (next != daemon->router.self) {
        rte_writer body = rte_body_of(RTE_NUMBER_OF(fetch->name.job));
        rte_write_name(&body, fetch->name);
        rte_write_u32(&body, fetch->origin);
        rte_write_u32(&body, fetch->request);
        rte_daemon_send(daemon, next, RTE_MSG_PMIX_FETCH, &body);
    } else if (!find_client(daemon, fetch->name, &local) || !ask_for_own_data(fetch)) {
        send_data(daemon, fetch, false);
    }
}

void rte_pmix_on_fetch(rte_delivery *delivery)
{
    rte_reader *body = &delivery->body;
    upcall fetch = { .name = rte_read_name(body) };
    fetch.origin = rte_read_index(body, delivery->daemon->router.size);
    fetch.request = rte_read_u32(body);
    if (!body->bad)
        pass_fetch(delivery->daemon, &fetch);
}

void rte_pmix_on_data(rte_delivery *delivery)
{
    rte_pmix *server = delivery->daemon->pmix;
    uint32_t request = rte_read_u32(&delivery->body);
    bool found = rte_read_u32(&delivery->body);
    upcall *fetch = server && !delivery->body.bad ? find_request(server, request) : NULL;
    if (fetch)
        finish_call(server, fetch, found ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND,
                    rte_read_rest(&delivery->body));
}

static pmix_status_t serve_fetch(rte_pmix *server, upcall *fetch)
{
    /* When a job is introduced, libpmix repeats the fetches from it. One answer is all it takes. */
    RTE_EACH(upcall, other, &server->waiting)
        if (other != fetch && other->serve == serve_fetch && other->context == fetch->context) {
            fetch->done_with_data = NULL;
            return PMIX_SUCCESS;
        }
    if (!introduce_job(server, fetch->name))
        return PMIX_ERR_UNREACH;
    fetch->origin = server->daemon->router.self;
    fetch->request = next_request(server);
    pass_fetch(server->daemon, fetch);
    return PMIX_OPERATION_IN_PROGRESS;
}

static pmix_status_t hear_fetch(const pmix_proc_t *proc, const pmix_info_t *info, size_t info_count,
                                pmix_modex_cbfunc_t done, void *context)
{
    (void)info, (void)info_count;
    return post_call(&(upcall){
        .serve = serve_fetch, .name = name_of(proc), .done_with_data = done, .context = context });
}

/* Questions to the launcher */

static pmix_status_t serve_question(rte_pmix *server, upcall *call)
{
    uint32_t local;
    rte_job *job = find_client(server->daemon, call->name, &local);
    if (!job)
        return PMIX_ERR_NOT_FOUND;
    call->request = next_request(server);
    rte_ask_launcher(job, local, call->request, call->question, rte_written(&call->data));
    return PMIX_OPERATION_IN_PROGRESS;
}

static upcall question_of(const pmix_proc_t *proc, rte_question question, void *context)
{
    return (upcall){
        .serve = serve_question, .name = name_of(proc), .question = question, .context = context
    };
}

/* NULL unless the key is there with a value of this type. */
static const pmix_value_t *find_info(const pmix_info_t *info, size_t count, const char *key,
                                     pmix_data_type_t type)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(info[i].key, key) == 0 && info[i].value.type == type)
            return &info[i].value;
    return NULL;
}

static const char *find_text(const pmix_info_t *info, size_t count, const char *key)
{
    const pmix_value_t *value = find_info(info, count, key, PMIX_STRING);
    return value ? value->data.string : NULL;
}

/* Names. Open MPI also meets spawned jobs through them. It deals with one at a time. */

static void write_value(rte_writer *fields, const pmix_value_t *value)
{
    if (value->type == PMIX_STRING) {
        rte_write_string(fields, value->data.string);
        return;
    }
    char *text = malloc(sizeof BYTES_PREFIX + 2 * value->data.bo.size);
    if (text)
        rte_hex(stpcpy(text, BYTES_PREFIX), (uint8_t *)value->data.bo.bytes, value->data.bo.size);
    fields->failed = fields->failed || !text;
    rte_write_string(fields, text);
    free(text);
}

/* The value borrows `text`, or lives in `bytes`. */
static pmix_value_t value_of(const char *text, rte_writer *bytes)
{
    if (!rte_starts_with(text, BYTES_PREFIX))
        return (pmix_value_t){ PMIX_STRING, .data.string = (char *)text };
    for (text += strlen(BYTES_PREFIX); text[0] && text[1]; text += 2) {
        uint8_t byte = (uint8_t)strtoul((const char[]){ text[0], text[1], '\0' }, NULL, 16);
        rte_write_raw(bytes, &byte, 1);
    }
    return (pmix_value_t){ PMIX_BYTE_OBJECT, .data.bo = { (char *)bytes->data, bytes->size } };
}

/* What is published comes mixed with directives, whose keys are PMIx's own. */
static const pmix_info_t *only_entry(const pmix_info_t *info, size_t count)
{
    const pmix_info_t *entry = NULL;
    size_t entries = 0;
    for (size_t i = 0; i < count; i++)
        if (!rte_starts_with(info[i].key, "pmix.") && entries++ == 0)
            entry = &info[i];
    return entries == 1 ? entry : NULL;
}

static pmix_status_t hear_publish(const pmix_proc_t *proc, const pmix_info_t *info, size_t count,
                                  pmix_op_cbfunc_t done, void *context)
{
    const pmix_info_t *entry = only_entry(info, count);
    if (!entry || (entry->value.type != PMIX_STRING && entry->value.type != PMIX_BYTE_OBJECT))
        return PMIX_ERR_NOT_SUPPORTED;
    const pmix_value_t *lasts = find_info(info, count, PMIX_PERSISTENCE, PMIX_PERSIST);
    bool once = lasts && lasts->data.persist == PMIX_PERSIST_FIRST_READ;
    upcall call = question_of(proc, once ? RTE_ASK_HAND_OVER : RTE_ASK_PUBLISH, context);
    call.done = done;
    rte_write_string(&call.data, entry->key);
    write_value(&call.data, &entry->value);
    return post_call(&call);
}

static uint32_t patience_ms(const pmix_info_t *info, size_t count)
{
    if (!find_info(info, count, PMIX_WAIT, PMIX_BOOL))
        return 0;
    const pmix_value_t *seconds = find_info(info, count, PMIX_TIMEOUT, PMIX_INT);
    int64_t ms = seconds ? seconds->data.integer * INT64_C(1000) : 0;
    return ms > 0 && ms < RTE_NONE ? (uint32_t)ms : RTE_NONE;
}

static pmix_status_t hear_lookup(const pmix_proc_t *proc, char **keys, const pmix_info_t *info,
                                 size_t count, pmix_lookup_cbfunc_t done, void *context)
{
    if (!keys || !keys[0] || keys[1])
        return PMIX_ERR_NOT_SUPPORTED;
    upcall call = question_of(proc, RTE_ASK_LOOKUP, context);
    call.done_with_value = done;
    rte_write_string(&call.data, keys[0]);
    rte_write_u32(&call.data, patience_ms(info, count));
    return post_call(&call);
}

static pmix_status_t hear_unpublish(const pmix_proc_t *proc, char **keys, const pmix_info_t *info,
                                    size_t count, pmix_op_cbfunc_t done, void *context)
{
    (void)info, (void)count;
    if (!keys || !keys[0] || keys[1])
        return PMIX_ERR_NOT_SUPPORTED;
    upcall call = question_of(proc, RTE_ASK_UNPUBLISH, context);
    call.done = done;
    rte_write_string(&call.data, keys[0]);
    return post_call(&call);
}

/* The launcher does not say who published the value, so the asker stands in. */
static void answer_lookup(const upcall *call, const char *text)
{
    rte_writer bytes = { 0 };
    rte_reader question = rte_reading(rte_written(&call->data));
    pmix_pdata_t found = { .proc = proc_of(call->name), .value = value_of(text, &bytes) };
    snprintf(found.key, sizeof found.key, "%s", rte_read_string(&question));
    call->done_with_value(bytes.failed ? PMIX_ERR_NOMEM : PMIX_SUCCESS, &found, 1, call->context);
    rte_writer_clear(&bytes);
}

/* Spawning */

static rte_status read_spawn_hosts(rte_host_list *hosts, const pmix_info_t *info, size_t count,
                                   rte_pool *pool)
{
    rte_error error;
    rte_status status = RTE_OK;
    for (size_t i = 0; i < count && status == RTE_OK; i++) {
        const char *text = find_text(&info[i], 1, info[i].key), *file = text;
        if (!text)
            continue;
        if (PMIX_CHECK_KEY(&info[i], PMIX_HOST) || PMIX_CHECK_KEY(&info[i], PMIX_ADD_HOST))
            status = rte_hostlist_parse_option(hosts, text, pool, &error);
        else if ((PMIX_CHECK_KEY(&info[i], PMIX_HOSTFILE) ||
                  PMIX_CHECK_KEY(&info[i], PMIX_ADD_HOSTFILE)) &&
                 (status = rte_text_load(file, pool, &text, &error)) == RTE_OK)
            status = rte_hostlist_parse_file(hosts, file, text, pool, &error);
    }
    return status;
}

static bool read_app(rte_app *app, const pmix_app_t *asked, rte_pool *pool)
{
    const char *directory = find_text(asked->info, asked->ninfo, PMIX_WDIR);
    directory = directory ? directory : asked->cwd;
    *app = (rte_app){ .count = (uint32_t)asked->maxprocs,
                      .directory = directory ? directory : "",
                      .hosts.wraps = true };
    rte_strings_add(&app->argv, pool, asked->cmd);
    for (size_t i = 1; asked->argv && asked->argv[0] && asked->argv[i]; i++)
        rte_strings_add(&app->argv, pool, asked->argv[i]);
    for (char **variable = asked->env; variable && *variable; variable++)
        if (!rte_mpi_set_variable(*variable))
            rte_strings_add(&app->env, pool, *variable);
    return asked->cmd && app->count > 0 && app->count <= RTE_MAX_RANKS &&
           read_spawn_hosts(&app->hosts, asked->info, asked->ninfo, pool) == RTE_OK;
}

static pmix_status_t hear_spawn(const pmix_proc_t *proc, const pmix_info_t *info, size_t count,
                                const pmix_app_t *apps, size_t app_count, pmix_spawn_cbfunc_t done,
                                void *context)
{
    rte_pool pool = { 0 };
    rte_spec spec = { .apps = rte_pool_alloc(&pool, app_count, sizeof *spec.apps),
                      .app_count = app_count,
                      .policy = { .map_by = find_text(info, count, PMIX_MAPBY),
                                  .bind_to = find_text(info, count, PMIX_BINDTO) } };
    bool understood = spec.apps;
    for (size_t i = 0; understood && i < app_count; i++)
        understood = read_app(&spec.apps[i], &apps[i], &pool);
    pmix_status_t status = pool.failed ? PMIX_ERR_NOMEM : PMIX_ERR_BAD_PARAM;
    if (understood && !pool.failed) {
        upcall call = question_of(proc, RTE_ASK_SPAWN, context);
        call.done_with_job = done;
        rte_write_spec(&call.data, &spec);
        status = post_call(&call);
    }
    rte_pool_clear(&pool);
    return status;
}

/* Answers */

/* Open MPI can report no more than a code, so the cause goes to the asker's stderr. */
static void explain_failed_spawn(rte_job *job, uint32_t local, const char *cause)
{
    rte_error text;
    rte_fail(&text, RTE_ESYSTEM, "rterun: a spawn failed: %.900s\n", cause);
    if (!job->ending && !job->done)
        rte_iof_say(job->iof, local, (rte_bytes){ text.text, strlen(text.text) });
}

static pmix_status_t refusal_of(rte_status status)
{
    return status == RTE_ENOTFOUND ? PMIX_ERR_NOT_FOUND
           : status == RTE_EEXIST  ? PMIX_ERR_DUPLICATE_KEY
                                   : PMIX_ERROR;
}

void rte_pmix_answer(rte_job *job, uint32_t local, uint32_t request, rte_status status,
                     rte_reader *fields)
{
    rte_pmix *server = job->daemon->pmix;
    upcall *call = server ? find_request(server, request) : NULL;
    if (!call)
        return;
    if (status != RTE_OK && call->done_with_job)
        explain_failed_spawn(job, local, rte_read_string(fields));
    if (status != RTE_OK || call->done) {
        finish_call(server, call, status == RTE_OK ? PMIX_SUCCESS : refusal_of(status),
                    (rte_bytes){ 0 });
        return;
    }
    if (call->done_with_value) {
        answer_lookup(call, rte_read_string(fields));
    } else if (call->done_with_job) {
        pmix_proc_t child = proc_of((rte_name){ rte_read_u64(fields), 0 });
        call->done_with_job(PMIX_SUCCESS, child.nspace, call->context);
    }
    drop_call(server, call);
}

/* What ranks are told of their job */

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

static pmix_status_t register_job(rte_job *job)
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
    pmix_status_t status = register_namespace(job->daemon->pmix, job->id, job->local_count, array);
    PMIx_Data_array_destruct(&array);
    return status;
}

static pmix_status_t register_client(rte_job *job, uint32_t local)
{
    pmix_proc_t proc = proc_of((rte_name){ job->id, job->ranks[local].rank });
    char **env = NULL;
    pmix_status_t status =
        PMIx_server_register_client(&proc, geteuid(), getegid(), job->pmix->directory, NULL, NULL);
    if (went_well(status))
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

/* Life cycle */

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
    pmix_server_module_t module = { .client_connected = hear_connected,
                                    .client_finalized = hear_finalized,
                                    .abort = hear_abort,
                                    .log = hear_log,
                                    .fence_nb = hear_fence,
                                    .connect = hear_connect,
                                    .disconnect = hear_disconnect,
                                    .direct_modex = hear_fetch,
                                    .publish = hear_publish,
                                    .lookup = hear_lookup,
                                    .unpublish = hear_unpublish,
                                    .spawn = hear_spawn };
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
    *server = (rte_pmix){ .daemon = daemon,
                          .host = rte_daemon_host(daemon, daemon->router.self),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
    the_server = daemon->pmix = server;
    rte_watch_init(&server->nudge, daemon->base, -1, 0, nudge_sockets, server);
    rte_watch_init(&server->rung, daemon->base, server->bell, EV_READ | EV_PERSIST, serve_inbox,
                   server);
    if (server->bell < 0 || !rte_watch_start(&server->rung) || !load_topology(server))
        return PMIX_ERR_OUT_OF_RESOURCE;
    return start_library(server, directory);
}

/* It holds shared memory. The name cannot be guessed, so nobody else can have made it. */
static char *name_directory(rte_pool *pool)
{
    uint64_t noise;
    if (!rte_random(&noise, sizeof noise))
        return NULL;
    return rte_pool_format(pool, "%s" RTE_OPEN_MPI_DIRECTORY "%016" PRIx64,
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
    status = register_job(job);
    for (uint32_t local = 0; local < job->local_count && went_well(status); local++)
        status = register_client(job, local);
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
    if (went_well(status))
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
    if (!server || !is_registered(server, job->id))
        return;
    if (!job->daemon->stopping) /* what has been asked about it must be settled while it is known */
        serve_inbox(server);
    RTE_EACH(upcall, call, &server->waiting) {
        if (!involves(call, job->id))
            continue;
        if (call->serve == serve_question) /* nobody is left to hear the answer */
            drop_call(server, call);
        else
            finish_call(server, call, PMIX_ERR_UNREACH, (rte_bytes){ 0 });
    }
    pmix_proc_t proc = proc_of((rte_name){ job->id, 0 });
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
    for (upcall *call; (call = take_call(server));)
        rte_list_append(&server->waiting, call);
    RTE_EACH(upcall, call, &server->waiting)
        drop_call(server, call);
    if (server->topology)
        hwloc_topology_destroy(server->topology);
    rte_watch_stop(&server->nudge);
    rte_watch_stop(&server->rung);
    rte_close(&server->bell);
    rte_table_clear(&server->namespaces, NULL);
}

#endif
