/* pmi_server.c - a PMI-1.1 and PMI-2 server: the meaning of each request.
 *
 * A rank has one request in hand at a time, and its reply may come much later. The two versions
 * differ in their framing and their words, and in little else.
 */
#include "internal/daemon/pmi_server.h"

#include "internal/daemon/ask.h"
#include "internal/daemon/environment.h"
#include "internal/daemon/mpi.h"
#include "internal/daemon/trace.h"
#include "internal/pmi/pmi_socket.h"
#include "internal/pmi/pmi_spawn.h"
#include "internal/pmi/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keeps PMI's barriers apart from other collectives over the same ranks. */
#define PMI_BARRIER_ID UINT64_MAX

typedef struct pmi_client {
    rte_pmi_socket socket;
    rte_pmi_server *server;
    uint32_t local;
    bool initialized; /* and not finalized since */

    /* The request in hand. */
    char reply_name[48], thread[24];
    rte_question question;             /* that it has become */
    char awaited[RTE_PMI_KEY_MAX + 1]; /* the host's key that it waits for, or "" */
    rte_writer spawn;                  /* its blocks so far */
} pmi_client;

struct rte_pmi_server {
    rte_job *job;
    pmi_client *clients;
    rte_turnstile turnstile;
    rte_store store, host_store;
    bool spoken_to;
    uint32_t awaiting,
        exited; /* ranks that wait for a key of the host, and that never will put one */

    rte_writer everyone; /* the members of a barrier */
    uint32_t barriers_done, waiting;
    rte_rank_exit earliest_gone; /* the rank that left after the fewest barriers */
};

/* Replies */

static const char *word_for(const pmi_client *client, const char *in_1, const char *in_2)
{
    return client->socket.version == RTE_PMI_1 ? in_1 : in_2;
}

typedef struct pmi_digits {
    char text[24];
} pmi_digits;

static pmi_digits digits_of(int64_t number)
{
    pmi_digits digits;
    snprintf(digits.text, sizeof digits.text, "%" PRId64, number);
    return digits;
}

/* MPICH needs `cmd` to come first, and `rc` always. */
static void reply_to_pmi(pmi_client *client, const char *rc, const rte_pmi_line *fields)
{
    rte_pmi_line *reply =
        RTE_PMI_LINE({ "cmd", client->reply_name },
                     { "thrid", *client->thread ? client->thread : NULL }, { "rc", rc });
    for (size_t i = 0; fields && i < fields->count; i++)
        reply->fields[reply->count++] = fields->fields[i];
    rte_pmi_reply(&client->socket, reply);
}

static void grant_pmi(pmi_client *client, const rte_pmi_line *fields)
{
    reply_to_pmi(client, "0", fields);
}

/* The cause goes as one word, which is all that a PMI-1 client can take. */
static void refuse_pmi(pmi_client *client, const char *cause)
{
    char word[256];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(cause, "\n"), cause);
    for (char *at = word; (at = strpbrk(at, " =;"));)
        *at = '_';
    reply_to_pmi(client, "1", RTE_PMI_LINE({ word_for(client, "msg", "errmsg"), word }));
}

/* In PMI-2 a miss is no error. */
static void reply_with_value(pmi_client *client, const char *value)
{
    if (!value && client->socket.version == RTE_PMI_1)
        refuse_pmi(client, "key not found");
    else
        grant_pmi(client,
                  RTE_PMI_LINE({ "found", word_for(client, NULL, value ? "TRUE" : "FALSE") },
                               { "value", value }));
}

/* Keys */

static void begin_serving(rte_pmi_server *server)
{
    rte_job *job = server->job;
    server->spoken_to = true;
    if (job->keeper)
        rte_mpi_clean_job(job);
    char mapping[RTE_PMI_MAPPING_MAX];
    bool stored = !rte_pmi_mapping(job->daemons, job->size, mapping) ||
                  rte_store_set(&server->store, "PMI_process_mapping", mapping);
    const rte_strings *keys = &job->spec.pmi_keys;
    for (size_t i = 0; stored && i + 1 < keys->count; i += 2)
        stored = rte_store_set(&server->store, keys->items[i], keys->items[i + 1]);
    rte_daemon_check(job->daemon, stored);
}

/* NULL if it names another job's store. A rank that we did not start had its name before we did. */
static const char *key_of_request(const pmi_client *client, const rte_pmi_line *request)
{
    const rte_job *job = client->server->job;
    const char *name = rte_pmi_field(request, word_for(client, "kvsname", "jobid"));
    bool ours = !name || !*name || job->spec.external || strcmp(name, job->pmi_name) == 0;
    return ours ? rte_pmi_field(request, "key") : NULL;
}

static uint32_t app_of_client(const pmi_client *client)
{
    const rte_job *job = client->server->job;
    return job->apps[job->ranks[client->local].rank];
}

/* The keys that are worked out only when they are asked for. */
static const char *supplied_value(const pmi_client *client, const char *key)
{
    const rte_job *job = client->server->job;
    if (strcmp(key, "PMI_hwloc_xmlfile") == 0)
        return rte_mpi_topology_file(job->daemon);
    if (strcmp(key, "PMI_mpi_memory_alloc_kinds") == 0)
        return rte_env_get(&job->programs[app_of_client(client)].env,
                           "OMPI_MCA_mpi_memory_alloc_kinds");
    return NULL;
}

static void serve_get(pmi_client *client, const rte_pmi_line *request)
{
    const char *key = key_of_request(client, request);
    const char *value = key ? rte_store_get(&client->server->store, key) : NULL;
    reply_with_value(client, key && !value ? supplied_value(client, key) : value);
}

/* Returns false, having refused the request, unless it has a key and a value that fit. */
static bool read_put(pmi_client *client, const rte_pmi_line *request, rte_pmi_pair *put)
{
    *put = (rte_pmi_pair){ key_of_request(client, request), rte_pmi_field(request, "value") };
    if (!put->key || !put->value)
        refuse_pmi(client, "invalid request");
    else if (strlen(put->key) > RTE_PMI_KEY_MAX || strlen(put->value) > RTE_PMI_VALUE_MAX)
        refuse_pmi(client, "too long");
    else
        return true;
    return false;
}

static void accept_put(pmi_client *client, const char *value, bool stored)
{
    rte_job *job = client->server->job;
    if (job->keeper)
        rte_mpi_clean_value(job, value);
    if (rte_daemon_check(job->daemon, stored))
        grant_pmi(client, NULL);
}

static void serve_put(pmi_client *client, const rte_pmi_line *request)
{
    rte_pmi_pair put;
    if (read_put(client, request, &put))
        accept_put(client, put.value, rte_store_put(&client->server->store, put.key, put.value));
}

/* The keys of PMI-2 that stay on this host, and need no barrier */

/* Once ranks have exited and all the others wait, nobody is left to put what they wait for. */
static void end_hopeless_waits(rte_pmi_server *server)
{
    pmi_client *clients = server->clients, *end = clients + server->job->local_count;
    if (server->awaiting == 0 || server->exited == 0 ||
        server->awaiting + server->exited < server->job->local_count)
        return;
    server->awaiting = 0;
    for (pmi_client *client = clients; client < end; client++)
        if (*client->awaited) {
            *client->awaited = '\0';
            reply_with_value(client, NULL);
        }
}

static void serve_host_get(pmi_client *client, const rte_pmi_line *request)
{
    const char *key = rte_pmi_field(request, "key");
    const char *value = key ? rte_store_get(&client->server->host_store, key) : NULL;
    bool could_be_put = key && *key && strlen(key) < sizeof client->awaited;
    if (!value && could_be_put && rte_pmi_field_is(request, "wait", "TRUE")) {
        memcpy(client->awaited, key, strlen(key) + 1);
        client->server->awaiting++;
        end_hopeless_waits(client->server);
    } else {
        reply_with_value(client, value);
    }
}

static void serve_host_put(pmi_client *client, const rte_pmi_line *request)
{
    rte_pmi_server *server = client->server;
    rte_pmi_pair put;
    if (!read_put(client, request, &put))
        return;
    for (uint32_t local = 0; local < server->job->local_count; local++) {
        pmi_client *waiter = &server->clients[local];
        if (*waiter->awaited && strcmp(waiter->awaited, put.key) == 0) {
            *waiter->awaited = '\0';
            server->awaiting--;
            reply_with_value(waiter, put.value);
        }
    }
    accept_put(client, put.value, rte_store_set(&server->host_store, put.key, put.value));
}

/* Barriers */

static void check_barrier_can_complete(rte_pmi_server *server)
{
    uint32_t rank = server->earliest_gone.rank;
    if (server->waiting == 0 || server->earliest_gone.barriers > server->barriers_done)
        return;
    rte_job_fail(server->job, RTE_MAX(server->earliest_gone.status, 1), RTE_FAILED,
                 "rank %u on %s has exited, but other ranks wait for it in a barrier", rank,
                 rte_job_host(server->job, rank));
}

void rte_pmi_server_note_gone(rte_pmi_server *server, rte_rank_exit exit)
{
    if (exit.barriers < server->earliest_gone.barriers)
        server->earliest_gone = exit;
    check_barrier_can_complete(server);
}

rte_rank_exit rte_pmi_server_earliest_gone(const rte_pmi_server *server)
{
    return server->earliest_gone;
}

rte_wait_note rte_pmi_server_wait(const rte_pmi_server *server, uint32_t local)
{
    const pmi_client *client = &server->clients[local];
    uint32_t barriers = server->job->ranks[local].barriers;
    if (barriers > server->barriers_done)
        return (rte_wait_note){ RTE_IN_BARRIER, RTE_IN_PMI, barriers, { 0 } };
    rte_activity activity = !client->socket.awaiting_reply ? RTE_IN_NO_CALL
                            : *client->awaited             ? RTE_IN_LOOKUP
                                               : rte_activity_of_question(client->question);
    return (rte_wait_note){ .activity = activity, .series = RTE_NO_SERIES };
}

static void on_barrier_done(void *context, const rte_coll_key *key, rte_bytes news)
{
    (void)key;
    rte_pmi_server *server = context;
    server->barriers_done++;
    server->waiting = 0;
    if (!rte_daemon_check(server->job->daemon, rte_store_merge(&server->store, news)))
        return;
    rte_job *job = server->job;
    rte_trace_fence(job, server->barriers_done);
    for (uint32_t local = 0; local < job->local_count; local++) {
        const rte_rank *rank = &job->ranks[local];
        if (!rank->exited)
            rte_trace_rank(job, rank->rank, "fence", rank->entered_us, "PMI barrier %u",
                           rank->barriers);
        grant_pmi(&server->clients[local], NULL);
    }
}

static void serve_barrier(pmi_client *client, const rte_pmi_line *request)
{
    (void)request;
    rte_pmi_server *server = client->server;
    rte_job *job = server->job;
    job->ranks[client->local].barriers++;
    job->ranks[client->local].entered_us = job->daemon->settings.tracing ? rte_now_us() : 0;
    server->waiting++;
    check_barrier_can_complete(server);
    rte_coll_key key = { PMI_BARRIER_ID, rte_written(&server->everyone) };
    rte_writer news = server->store.news;
    server->store.news = (rte_writer){ 0 };
    rte_daemon_check(job->daemon, rte_coll_enter(&job->daemon->coll, &key, rte_written(&news),
                                                 on_barrier_done, server) == RTE_OK);
    rte_writer_clear(&news);
}

/* Names and spawning, which are the launcher's business */

/* Clears `fields`. The launcher refuses a string that is NULL or too long. */
static void ask_for_pmi(pmi_client *client, rte_question question, rte_writer *fields)
{
    rte_job *job = client->server->job;
    client->question = question;
    if (rte_daemon_check(job->daemon, !fields->failed))
        rte_ask_launcher(job, client->local, RTE_PMI_REQUEST, question, rte_written(fields));
    rte_writer_clear(fields);
}

static void ask_about_name(pmi_client *client, const rte_pmi_line *request, rte_question question)
{
    rte_writer fields = { 0 };
    rte_write_string(&fields, rte_pmi_field(request, word_for(client, "service", "name")));
    if (question == RTE_ASK_PUBLISH)
        rte_write_string(&fields, rte_pmi_field(request, "port"));
    else if (question == RTE_ASK_LOOKUP)
        rte_write_u32(&fields, 0);
    ask_for_pmi(client, question, &fields);
}

static void serve_publish(pmi_client *client, const rte_pmi_line *request)
{
    ask_about_name(client, request, RTE_ASK_PUBLISH);
}

static void serve_lookup(pmi_client *client, const rte_pmi_line *request)
{
    ask_about_name(client, request, RTE_ASK_LOOKUP);
}

static void serve_unpublish(pmi_client *client, const rte_pmi_line *request)
{
    ask_about_name(client, request, RTE_ASK_UNPUBLISH);
}

static void ask_to_spawn(pmi_client *client, char *request)
{
    rte_spec spec = { 0 };
    rte_pool pool = { 0 };
    rte_writer fields = { 0 };
    rte_error why;
    if (rte_pmi_read_spawn(client->socket.version, request, &spec, &pool, &why) == RTE_OK) {
        rte_write_spec(&fields, &spec);
        ask_for_pmi(client, RTE_ASK_SPAWN, &fields);
    } else {
        refuse_pmi(client, why.text);
    }
    rte_pool_clear(&pool);
}

/* Only the last block is answered. */
static void serve_spawn(pmi_client *client, bool whole)
{
    if (client->spawn.failed || client->spawn.size > RTE_PMI_LONGEST_REQUEST)
        rte_pmi_socket_close(&client->socket);
    else if (whole)
        ask_to_spawn(client, (char *)client->spawn.data);
    else
        rte_pmi_reply(&client->socket, NULL);
    if (whole)
        rte_writer_clear(&client->spawn);
}

void rte_pmi_server_answer(rte_pmi_server *server, uint32_t local, rte_status status,
                           rte_reader *fields)
{
    pmi_client *client = &server->clients[local];
    if (status != RTE_OK) {
        refuse_pmi(client, rte_read_string(fields));
    } else if (client->question == RTE_ASK_LOOKUP) {
        /* In PMI-2 Slurm's client reads the one field, and MPICH's the other. */
        const char *port = rte_read_string(fields);
        grant_pmi(client,
                  RTE_PMI_LINE({ "value", word_for(client, NULL, port) }, { "port", port }));
    } else if (client->question == RTE_ASK_SPAWN) {
        rte_read_u64(fields);
        rte_read_u32(fields);
        const char *name = rte_read_string(fields);
        grant_pmi(client, RTE_PMI_LINE({ "jobid", word_for(client, NULL, name) }));
    } else {
        grant_pmi(client, NULL);
    }
}

/* Facts about the job */

static void serve_maxes(pmi_client *client, const rte_pmi_line *request)
{
    (void)request;
    grant_pmi(client, RTE_PMI_LINE({ "kvsname_max", digits_of(RTE_PMI_NAME_MAX).text },
                                   { "keylen_max", digits_of(RTE_PMI_KEY_MAX).text },
                                   { "vallen_max", digits_of(RTE_PMI_VALUE_MAX).text }));
}

static void serve_appnum(pmi_client *client, const rte_pmi_line *request)
{
    (void)request;
    grant_pmi(client, RTE_PMI_LINE({ "appnum", digits_of(app_of_client(client)).text }));
}

static void serve_job_name(pmi_client *client, const rte_pmi_line *request)
{
    (void)request;
    grant_pmi(client, RTE_PMI_LINE(
                          { word_for(client, "kvsname", "jobid"), client->server->job->pmi_name }));
}

/* Programs take a universe no larger than the world to mean that they may not spawn. */
static pmi_digits universe_for_pmi(const rte_job *job)
{
    return digits_of(job->universe > job->size ? RTE_MIN((int64_t)job->universe, INT32_MAX) : -1);
}

static void serve_universe(pmi_client *client, const rte_pmi_line *request)
{
    (void)request;
    grant_pmi(client, RTE_PMI_LINE({ "size", universe_for_pmi(client->server->job).text }));
}

static void serve_job_attribute(pmi_client *client, const rte_pmi_line *request)
{
    if (rte_pmi_field_is(request, "key", "universeSize"))
        reply_with_value(client, universe_for_pmi(client->server->job).text);
    else
        serve_get(client, request);
}

/* Beginning and ending */

/* Both versions open in the words of PMI-1. */
static void serve_init(pmi_client *client, const rte_pmi_line *request)
{
    bool second = rte_pmi_field_is(request, "pmi_version", "2");
    bool spoken = second || rte_pmi_field_is(request, "pmi_version", "1");
    client->initialized = client->initialized || spoken;
    reply_to_pmi(client, spoken ? "0" : "1",
                 RTE_PMI_LINE({ "pmi_version", second ? "2" : "1" },
                              { "pmi_subversion", second ? "0" : "1" }));
    client->socket.version = second ? RTE_PMI_2 : RTE_PMI_1;
}

static void serve_full_init(pmi_client *client, const rte_pmi_line *request)
{
    (void)request;
    const rte_job *job = client->server->job;
    char parent[RTE_PMI_NAME_MAX];
    rte_pmi_name_job(job->spec.parent.job, parent);
    bool by_pmi = job->spec.parent.job && !job->spec.parent_keys.size; /* rte.h sends its keys */
    grant_pmi(client, RTE_PMI_LINE({ "pmi-version", "2" }, { "pmi-subversion", "0" },
                                   { "rank", digits_of(job->ranks[client->local].rank).text },
                                   { "size", digits_of(job->size).text },
                                   { "appnum", digits_of(app_of_client(client)).text },
                                   { "spawner-jobid", by_pmi ? parent : NULL }));
}

/* The next program that a wrapper script runs may begin afresh. */
static void serve_finalize(pmi_client *client, const rte_pmi_line *request)
{
    (void)request;
    client->initialized = false;
    grant_pmi(client, NULL);
    client->socket.version = RTE_PMI_1;
}

/* There is no reply: MPICH 5 would return from MPI_Abort. Slurm's client gives words for a code. */
static void serve_abort(pmi_client *client, const rte_pmi_line *request)
{
    const char *code = rte_pmi_field(request, "exitcode"), *words = rte_pmi_field(request, "msg");
    char how[256] = "MPI_Abort";
    if (words && !code)
        snprintf(how, sizeof how, "PMI2_Abort(\"%.200s\")", words);
    rte_job_abort(client->server->job, client->local, code ? (int)strtol(code, NULL, 10) : 1, how);
}

/* Dispatch */

static const struct pmi_command {
    void (*serve)(pmi_client *client, const rte_pmi_line *request);
    const char *name_in_1, *reply_in_1, *name_in_2;
} pmi_commands[] = {
    { serve_get, "get", "get_result", "kvs-get" },
    { serve_barrier, "barrier_in", "barrier_out", "kvs-fence" },
    { serve_put, "put", "put_result", "kvs-put" },
    { serve_init, "init", "response_to_init", NULL },
    { serve_full_init, NULL, NULL, "fullinit" },
    { serve_finalize, "finalize", "finalize_ack", "finalize" },
    { serve_abort, "abort", "", "abort" },
    { serve_maxes, "get_maxes", "maxes", NULL },
    { serve_appnum, "get_appnum", "appnum", NULL },
    { serve_job_name, "get_my_kvsname", "my_kvsname", "job-getid" },
    { serve_universe, "get_universe_size", "universe_size", NULL },
    { serve_job_attribute, NULL, NULL, "info-getjobattr" },
    { serve_host_get, NULL, NULL, "info-getnodeattr" },
    { serve_host_put, NULL, NULL, "info-putnodeattr" },
    { serve_publish, "publish_name", "publish_result", "name-publish" },
    { serve_lookup, "lookup_name", "lookup_result", "name-lookup" },
    { serve_unpublish, "unpublish_name", "unpublish_result", "name-unpublish" },
};

static const struct pmi_command *find_pmi_command(const pmi_client *client, const char *name)
{
    for (size_t i = 0; i < RTE_COUNT(pmi_commands); i++) {
        const char *known = word_for(client, pmi_commands[i].name_in_1, pmi_commands[i].name_in_2);
        if (known && strcmp(name, known) == 0)
            return &pmi_commands[i];
    }
    return NULL;
}

/* A PMI-2 reply is named after its request, even an unknown one, and echoes the caller's thread. */
static void address_pmi_reply(pmi_client *client, const rte_pmi_line *request, const char *name,
                              const char *reply_in_1)
{
    *client->thread = '\0';
    if (client->socket.version == RTE_PMI_1) {
        memcpy(client->reply_name, reply_in_1, strlen(reply_in_1) + 1);
        return;
    }
    snprintf(client->reply_name, sizeof client->reply_name, "%s-response", name);
    const char *thread = rte_pmi_field(request, "thrid");
    if (thread)
        snprintf(client->thread, sizeof client->thread, "%s", thread);
}

static void serve_request(void *context, char *text)
{
    pmi_client *client = context;
    rte_pmi_version version = client->socket.version;
    if (!client->server->spoken_to)
        begin_serving(client->server);
    bool spawns = rte_pmi_is_spawn(version, text);
    bool whole = spawns && rte_pmi_gather_spawn(version, text, &client->spawn);

    rte_pmi_line request;
    rte_pmi_split_message(version, text, &request);
    if (spawns) {
        address_pmi_reply(client, &request, "spawn", "spawn_result");
        serve_spawn(client, whole);
        return;
    }
    const char *name = rte_pmi_field(&request, "cmd");
    const struct pmi_command *command = name ? find_pmi_command(client, name) : NULL;
    address_pmi_reply(client, &request, name ? name : "error",
                      command ? command->reply_in_1 : "error");
    if (command)
        command->serve(client, &request);
    else
        refuse_pmi(client, "unknown request");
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
    rte_turnstile_init(&server->turnstile, job->daemon->base);
    rte_write_name(&server->everyone, (rte_name){ job->id, RTE_ANY_RANK });
    return server->everyone.failed ? NULL : server;
}

void rte_pmi_server_attach(rte_pmi_server *server, uint32_t local, int socket)
{
    rte_daemon *daemon = server->job->daemon;
    pmi_client *client = &server->clients[local];
    rte_daemon_check(daemon, rte_pmi_socket_open(&client->socket, daemon->base, &server->turnstile,
                                                 socket, serve_request, client));
}

bool rte_pmi_server_detach(rte_pmi_server *server, uint32_t local)
{
    pmi_client *client = &server->clients[local];
    rte_pmi_socket_finish(&client->socket);
    server->awaiting -= *client->awaited != '\0';
    *client->awaited = '\0';
    server->exited++;
    end_hopeless_waits(server);
    return client->initialized;
}

void rte_pmi_server_free(rte_pmi_server *server)
{
    if (!server)
        return;
    for (uint32_t local = 0; local < server->job->local_count; local++) {
        rte_pmi_socket_close(&server->clients[local].socket);
        rte_writer_clear(&server->clients[local].spawn);
    }
    rte_turnstile_clear(&server->turnstile);
    rte_store_clear(&server->store);
    rte_store_clear(&server->host_store);
    rte_writer_clear(&server->everyone);
}
