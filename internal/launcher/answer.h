/* answer.h - the launcher's answers to the questions of ranks. */
#ifndef RTE_ANSWER_H
#define RTE_ANSWER_H

#include "internal/daemon/job.h"
#include "internal/protocol/question.h"

/* A question in hand. */
typedef struct rte_asker {
    rte_daemon *daemon;
    rte_name name;
    uint32_t request;
    rte_question question;
} rte_asker;

/* Clears `fields`, which may be NULL. RTE_EAGAIN says that more answers are to come. */
void rte_answer(const rte_asker *asker, rte_status status, rte_writer *fields, rte_bytes data);
void rte_refuse(const rte_asker *asker, rte_status status, const char *format, ...)
    RTE_PRINTF(3, 4);

void rte_on_question(rte_delivery *delivery);

#endif
