/* ask.h - takes a rank's question to the launcher, and the answer back. */
#ifndef RTE_ASK_H
#define RTE_ASK_H

#include "internal/daemon/job.h"
#include "internal/protocol/question.h"

/* The request number of a rank's PMI socket. Its answers go to rte_pmi_server_answer(). */
enum { RTE_PMI_REQUEST = 0 };

/* Asks for the rank with index `local`. The answer comes from the event loop. */
void rte_ask_launcher(rte_job *job, uint32_t local, uint32_t request, rte_question question,
                      rte_bytes fields);

void rte_on_answer(rte_delivery *delivery);

#endif
