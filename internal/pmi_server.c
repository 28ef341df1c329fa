/* pmi_server.c - a PMI-1.1 server: the meaning of each request. */
#include "internal/pmi_server.h"

#include "internal/mpi.h"
#include "internal/pmi.h"
#include "internal/pmi_socket.h"
#include "internal/store.h"

#include <stdlib.h>
#include <string.h>

/* Keeps PMI's barriers apart from other collectives over the same ranks. */
#define PMI_BARRIER_ID UINT64_MAX

typedef struct pmi_client {
    rte_pmi_socket socket;
    rte_pmi_server *server;
    uint32_t local;
    bool initialized; /* and not finalized since */
} pmi_client;

struct rte_pmi_server {
    rte_job *job;
    pmi_client *clients;
    rte_store store;
    bool spoken_to;

    rte_writer everyone; /* the members of a barrier */
    uint32_t barriers_done, waiting;
    rte_rank_exit earliest_gone; /* the rank that left after the fewest barriers */
};

/* Keys */

static void begin_serving(rte_pmi_server *server)
{
    rte_job *job = server->job;
    server->spoken_to = true;
    rte_mpi_clean_job(job);
    char mapping[RTE_PMI_MAPPING_MAX];
    if (rte_pmi_mapping(job->daemons, job->size, mapping))
        rte_daemon_check(job->daemon,
                         rte_store_set(&server->store, "PMI_process_mapping", mapping));
}

static bool names_our_store(const pmi_client *client, const rte_pmi_line *request)
{
    const char *name = rte_pmi_field(request, "kvsname");
    return !name || strcmp(name, client->server->job->pmi_name) == 0;
}

static void serve_put(pmi_client *client, const rte_pmi_line *request)
{
    const char *key = rte_pmi_field(request, "key"), *value = rte_pmi_field(request, "value");
    rte_job *job = client->server->job;
    if (!key || !value || !names_our_store(client, request)) {
        rte_pmi_reply(&client->socket, "cmd=put_result rc=1 msg=invalid_request\n");
    } else if (strlen(key) > RTE_PMI_KEY_MAX || strlen(value) > RTE_PMI_VALUE_MAX) {
        rte_pmi_reply(&client->socket, "cmd=put_result rc=1 msg=too_long\n");
    } else if (rte_daemon_check(job->daemon, rte_store_put(&client->server->store, key, value))) {
        rte_mpi_clean_value(job, value);
        rte_pmi_reply(&client->socket, "cmd=put_result rc=0\n");
    }
}

static void serve_get(pmi_client *client, const rte_pmi_line *request)
{
    const char *key = names_our_store(client, request) ? rte_pmi_field(request, "key") : NULL;
    const char *value = key ? rte_store_get(&client->server->store, key) : NULL;
    if (key && !value && strcmp(key, "PMI_hwloc_xmlfile") == 0)
        value = rte_mpi_topology_file(client->server->job->daemon);
    if (value)
        rte_pmi_reply(&client->socket, "cmd=get_result rc=0 value=%s\n", value);
    else
        rte_pmi_reply(&client->socket, "cmd=get_result rc=1 msg=key_not_found\n");
}

/* Barriers */

static void check_barrier_can_complete(rte_pmi_server *server)
{
    uint32_t rank = server->earliest_gone.rank;
    if (server->waiting == 0 || server->earliest_gone.barriers > server->barriers_done)
        return;
    rte_job_fail(server->job, RTE_MAX(server->earliest_gone.status, 1),
                 "rank %u on %s has exited, but other ranks wait for it in a barrier", rank,
                 rte_job_host(server->job, rank));
}

void rte_pmi_server_note_gone(rte_pmi_server *server, rte_rank_exit exit)
{
    if (exit.barriers < server->earliest_gone.barriers)
        server->earliest_gone = exit;
    check_barrier_can_complete(server);
}

static void on_barrier_done(void *context, const rte_coll_key *key, rte_bytes news)
{
    (void)key;
    rte_pmi_server *server = context;
    server->barriers_done++;
    server->waiting = 0;
    if (!rte_daemon_check(server->job->daemon, rte_store_merge(&server->store, news)))
        return;
    for (uint32_t local = 0; local < server->job->local_count; local++)
        rte_pmi_reply(&server->clients[local].socket, "cmd=barrier_out rc=0\n");
}

static void serve_barrier(pmi_client *client, const rte_pmi_line *request)
{
    (void)request;
    rte_pmi_server *server = client->server;
    rte_job *job = server->job;
    job->ranks[client->local].barriers++;
    server->waiting++;
    check_barrier_can_complete(server);
    rte_coll_key key = { PMI_BARRIER_ID, rte_written(&server->everyone) };
    rte_writer news = server->store.news;
    server->store.news = (rte_writer){ 0 };
    rte_daemon_check(job->daemon, rte_coll_enter(&job->daemon->coll, &key, rte_written(&news),
                                                 on_barrier_done, server) == RTE_OK);
    rte_writer_clear(&news);
}

/* The rest */

static void serve_init(pmi_client *client, const rte_pmi_line *request)
{
    const char *version = rte_pmi_field(request, "pmi_version");
    bool spoken = version && strcmp(version, "1") == 0;
    client->initialized = client->initialized || spoken;
    rte_pmi_reply(&client->socket, "cmd=response_to_init rc=%d pmi_version=1 pmi_subversion=1\n",
                  !spoken);
}

static void serve_finalize(pmi_client *client, const rte_pmi_line *request)
{
    (void)request;
    client->initialized = false;
    rte_pmi_reply(&client->socket, "cmd=finalize_ack rc=0\n");
}

/* There is no reply: MPICH 5 would return from MPI_Abort. */
static void serve_abort(pmi_client *client, const rte_pmi_line *request)
{
    const char *code = rte_pmi_field(request, "exitcode");
    rte_job_abort(client->server->job, client->local, code ? (int)strtol(code, NULL, 10) : 1,
                  "MPI_Abort");
}

static void serve_maxes(pmi_client *client, const rte_pmi_line *request)
{
    (void)request;
    rte_pmi_reply(&client->socket, "cmd=maxes rc=0 kvsname_max=%d keylen_max=%d vallen_max=%d\n",
                  RTE_PMI_NAME_MAX, RTE_PMI_KEY_MAX, RTE_PMI_VALUE_MAX);
}

static void serve_appnum(pmi_client *client, const rte_pmi_line *request)
{
    (void)request;
    const rte_job *job = client->server->job;
    rte_pmi_reply(&client->socket, "cmd=appnum rc=0 appnum=%u\n",
                  job->apps[job->ranks[client->local].rank]);
}

static void serve_kvsname(pmi_client *client, const rte_pmi_line *request)
{
    (void)request;
    rte_pmi_reply(&client->socket, "cmd=my_kvsname rc=0 kvsname=%s\n",
                  client->server->job->pmi_name);
}

/* Programs take a universe no larger than the world to mean that they may not spawn. */
static void serve_universe(pmi_client *client, const rte_pmi_line *request)
{
    (void)request;
    const rte_job *job = client->server->job;
    rte_pmi_reply(&client->socket, "cmd=universe_size rc=0 size=%d\n",
                  job->universe > job->size ? (int)RTE_MIN(job->universe, (uint32_t)INT32_MAX)
                                            : -1);
}

static const struct pmi_command {
    const char *name;
    void (*serve)(pmi_client *client, const rte_pmi_line *request);
    const char *refusal; /* the reply's name, for what we do not serve */
} pmi_commands[] = {
    { "get", serve_get, NULL },
    { "barrier_in", serve_barrier, NULL },
    { "put", serve_put, NULL },
    { "init", serve_init, NULL },
    { "finalize", serve_finalize, NULL },
    { "abort", serve_abort, NULL },
    { "get_maxes", serve_maxes, NULL },
    { "get_appnum", serve_appnum, NULL },
    { "get_my_kvsname", serve_kvsname, NULL },
    { "get_universe_size", serve_universe, NULL },
    { "publish_name", NULL, "publish_result" },
    { "lookup_name", NULL, "lookup_result" },
    { "unpublish_name", NULL, "unpublish_result" },
};

static void refuse_spawn(pmi_client *client, const char *block)
{
    /* One reply follows the last block. */
    const char *total = strstr(block, "\ntotspawns="), *so_far = strstr(block, "\nspawnssofar=");
    if (total && so_far &&
        strtol(strchr(so_far, '=') + 1, NULL, 10) < strtol(strchr(total, '=') + 1, NULL, 10))
        rte_pmi_reply(&client->socket, "%s", "");
    else
        rte_pmi_reply(&client->socket, "cmd=spawn_result rc=1 msg=not_supported\n");
}

static void serve_request(void *context, char *text)
{
    pmi_client *client = context;
    if (!client->server->spoken_to)
        begin_serving(client->server);
    if (rte_starts_with(text, "mcmd=")) {
        refuse_spawn(client, text);
        return;
    }
    rte_pmi_line request;
    rte_pmi_split(text, &request);
    const char *name = rte_pmi_field(&request, "cmd");
    for (size_t i = 0; name && i < RTE_COUNT(pmi_commands); i++) {
        const struct pmi_command *command = &pmi_commands[i];
        if (strcmp(name, command->name) != 0)
            continue;
        if (command->serve)
            command->serve(client, &request);
        else
            rte_pmi_reply(&client->socket, "cmd=%s rc=1 msg=not_supported\n", command->refusal);
        return;
    }
    rte_pmi_reply(&client->socket, "cmd=error rc=1 msg=unknown_request\n");
}

void rte_pmi_server_answer(rte_pmi_server *server, uint32_t local, rte_status status,
                           rte_reader *fields)
{
    (void)fields;
    rte_pmi_reply(&server->clients[local].socket, "cmd=error rc=%d\n", status != RTE_OK);
}

/* Life cycle */

rte_pmi_server *rte_pmi_server_new(rte_job *job)
{
    rte_pmi_server *server = rte_pool_alloc(&job->pool, 1, sizeof *server);
    pmi_client *clients = rte_pool_alloc(&job->pool, job->local_count, sizeof *clients);
    if (!server || !clients)
        return NULL;
    *server =
        (rte_pmi_server){ .job = job, .clients = clients, .earliest_gone.barriers = RTE_NONE };
    for (uint32_t local = 0; local < job->local_count; local++)
        clients[local] = (pmi_client){ .socket.fd = -1, .server = server, .local = local };
    rte_write_name(&server->everyone, (rte_name){ job->id, RTE_ANY_RANK });
    return server->everyone.failed ? NULL : server;
}

void rte_pmi_server_attach(rte_pmi_server *server, uint32_t local, int socket)
{
    rte_daemon *daemon = server->job->daemon;
    pmi_client *client = &server->clients[local];
    rte_daemon_check(
        daemon, rte_pmi_socket_open(&client->socket, daemon->base, socket, serve_request, client));
}

bool rte_pmi_server_detach(rte_pmi_server *server, uint32_t local)
{
    pmi_client *client = &server->clients[local];
    rte_pmi_socket_finish(&client->socket);
    return client->initialized;
}

void rte_pmi_server_free(rte_pmi_server *server)
{
    if (!server)
        return;
    for (uint32_t local = 0; local < server->job->local_count; local++)
        rte_pmi_socket_close(&server->clients[local].socket);
    rte_store_clear(&server->store);
    rte_writer_clear(&server->everyone);
}
