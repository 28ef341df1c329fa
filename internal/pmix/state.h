/* state.h - shared by the files that host the OpenPMIx server library.
 *
 * libpmix talks to the ranks on a thread of its own, and calls us there for whatever reaches beyond
 * this host. The functions named hear_* run on that thread. They touch nothing of the daemon's and
 * never wait for it: they put the request in our own terms, and post it to the event loop.
 */
#ifndef RTE_PMIX_STATE_H
#define RTE_PMIX_STATE_H

#include "internal/daemon/ask.h"
#include "internal/daemon/pmix_host.h"

#include <hwloc.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
#include <pmix.h>
#include <pmix_server.h>
#pragma GCC diagnostic pop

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
    rte_pmix *server;
    /* Runs on the event loop. Unless it returns PMIX_OPERATION_IN_PROGRESS, that is the answer. */
    pmix_status_t (*serve)(rte_pmix *server, struct upcall *call);
    rte_name name;      /* who calls, or whose data is wanted */
    rte_writer members; /* of a collective */
    rte_writer data;
    uint64_t collective;
    int64_t entered_us;
    bool is_question; /* and has gone to the launcher */
    rte_question question;
    int code;
    uint32_t request, origin;

    pmix_op_cbfunc_t done;
    pmix_modex_cbfunc_t done_with_data;
    pmix_lookup_cbfunc_t done_with_value;
    pmix_spawn_cbfunc_t done_with_job;
    void *context;
} upcall;

/* names.c */

pmix_proc_t rte_pmix_proc_of(rte_name name);
/* A namespace that is no rterun's gives job 0. */
rte_name rte_pmix_name_of(const pmix_proc_t *proc);
rte_job *rte_pmix_job_of(const rte_daemon *daemon, rte_name name);
/* Returns NULL unless `name` is a client of this host's. */
rte_job *rte_pmix_find_client(const rte_daemon *daemon, rte_name name, uint32_t *local);
/* Calls that block report success in either way. */
bool rte_pmix_went_well(pmix_status_t status);
bool rte_pmix_is_registered(const rte_pmix *server, uint64_t job);
pmix_status_t rte_pmix_register_namespace(rte_pmix *server, uint64_t job, uint32_t local_count,
                                          pmix_data_array_t facts);
/* Until libpmix is told that a job has no ranks here, it keeps those who mention it waiting. */
bool rte_pmix_introduce_job(rte_pmix *server, rte_name name);

/* inbox.c */

bool rte_pmix_open_inbox(rte_pmix *server);
void rte_pmix_close_inbox(rte_pmix *server);
void rte_pmix_post_to_loop(upcall *call);
/* Takes over the writers of `draft`. */
pmix_status_t rte_pmix_post_call(upcall *draft);
void rte_pmix_drop_call(rte_pmix *server, upcall *call);
/* Answers a call and frees it. A look-up or a spawn that succeeds has its own way. */
void rte_pmix_finish_call(rte_pmix *server, upcall *call, pmix_status_t status, rte_bytes data);
void rte_pmix_serve_inbox(void *context);
uint32_t rte_pmix_next_request(rte_pmix *server);
upcall *rte_pmix_find_request(const rte_pmix *server, uint32_t request);

/* facts.c */

pmix_status_t rte_pmix_register_job(rte_job *job);
pmix_status_t rte_pmix_register_client(rte_job *job, uint32_t local);

/* Each adds its own file's hear_* functions. */

void rte_pmix_offer_clients(pmix_server_module_t *module);
void rte_pmix_offer_collectives(rte_pmix *server, pmix_server_module_t *module);
void rte_pmix_offer_questions(pmix_server_module_t *module);

#endif
