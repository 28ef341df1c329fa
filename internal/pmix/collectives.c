/* collectives.c - PMIx's fences and connects on our collectives, and data that none brought. */
#include "internal/pmix/state.h"

#include "internal/daemon/trace.h"

#include <dirent.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>

/* These keep our collectives apart from each other, from PMI's barrier and from those of rte.h. */
#define FENCE_ID (UINT64_MAX - 1)
#define CONNECT_ID (UINT64_MAX - 2)
#define DISCONNECT_ID (UINT64_MAX - 3)

enum { LAST_NUDGE_MS = 16 };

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
    const upcall *call = context;
    rte_pmix *server = call->server;
    if (call->collective == FENCE_ID)
        rte_trace_here(server->daemon, "fence", call->entered_us, "PMIx, %zu bytes", gathered.size);
    rte_pmix_finish_call(server, context, PMIX_SUCCESS, gathered);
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
        const rte_job *job = rte_pmix_job_of(daemon, member);
        if (!rte_pmix_introduce_job(server, member))
            return PMIX_ERR_UNREACH;
        if (job && member.rank == RTE_ANY_RANK)
            here += job->local_count;
        else
            here += rte_pmix_find_client(daemon, member, &local) != NULL;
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
    draft->entered_us = rte_now_us();
    for (size_t i = 0; i < count; i++)
        rte_write_name(&draft->members, rte_pmix_name_of(&members[i]));
    return rte_pmix_post_call(draft);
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
    rte_pmix_post_to_loop(fetch);
}

static bool ask_for_own_data(const upcall *fetch)
{
    pmix_proc_t proc = rte_pmix_proc_of(fetch->name);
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
    const rte_job *job = rte_pmix_job_of(daemon, fetch->name);
    uint32_t next = job && fetch->name.rank < job->size ? job->daemons[fetch->name.rank] : 0, local;
    if (next != daemon->router.self) {
        rte_writer body = rte_body_of(RTE_NUMBER_OF(fetch->name.job));
        rte_write_name(&body, fetch->name);
        rte_write_u32(&body, fetch->origin);
        rte_write_u32(&body, fetch->request);
        rte_daemon_send(daemon, next, RTE_MSG_PMIX_FETCH, &body);
    } else if (!rte_pmix_find_client(daemon, fetch->name, &local) || !ask_for_own_data(fetch)) {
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
    upcall *fetch = server && !delivery->body.bad ? rte_pmix_find_request(server, request) : NULL;
    if (fetch)
        rte_pmix_finish_call(server, fetch, found ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND,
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
    if (!rte_pmix_introduce_job(server, fetch->name))
        return PMIX_ERR_UNREACH;
    fetch->origin = server->daemon->router.self;
    fetch->request = rte_pmix_next_request(server);
    pass_fetch(server->daemon, fetch);
    return PMIX_OPERATION_IN_PROGRESS;
}

static pmix_status_t hear_fetch(const pmix_proc_t *proc, const pmix_info_t *info, size_t info_count,
                                pmix_modex_cbfunc_t done, void *context)
{
    (void)info, (void)info_count;
    return rte_pmix_post_call(&(upcall){ .serve = serve_fetch,
                                         .name = rte_pmix_name_of(proc),
                                         .done_with_data = done,
                                         .context = context });
}

void rte_pmix_offer_collectives(rte_pmix *server, pmix_server_module_t *module)
{
    rte_watch_init(&server->nudge, server->daemon->base, -1, 0, nudge_sockets, server);
    module->fence_nb = hear_fence;
    module->connect = hear_connect;
    module->disconnect = hear_disconnect;
    module->direct_modex = hear_fetch;
}
