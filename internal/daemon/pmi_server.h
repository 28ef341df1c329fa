/* pmi_server.h - answers the PMI requests of a job's ranks on this host, by local index. */
#ifndef RTE_PMI_SERVER_H
#define RTE_PMI_SERVER_H

#include "internal/daemon/job.h"

typedef struct rte_pmi_server rte_pmi_server;

rte_pmi_server *rte_pmi_server_new(rte_job *job);
void rte_pmi_server_free(rte_pmi_server *server);

/* Takes our end of a rank's socket. */
void rte_pmi_server_attach(rte_pmi_server *server, uint32_t local, int socket);
/* Serves the last words of a rank that has exited. Returns whether it left PMI unfinished. */
bool rte_pmi_server_detach(rte_pmi_server *server, uint32_t local);

/* Notes that a rank, on any host, has exited after entering so many barriers. The next can never
 * complete, and fails the job. */
void rte_pmi_server_note_gone(rte_pmi_server *server, rte_rank_exit exit);
/* Of those, the one that had entered the fewest barriers. Until there is one, that is RTE_NONE. */
rte_rank_exit rte_pmi_server_earliest_gone(const rte_pmi_server *server);

/* What a rank is waiting for here, if anything. */
rte_wait_note rte_pmi_server_wait(const rte_pmi_server *server, uint32_t local);

/* Takes the launcher's answer to a question that was asked with RTE_PMI_REQUEST. */
void rte_pmi_server_answer(rte_pmi_server *server, uint32_t local, rte_status status,
                           rte_reader *fields);

#endif
