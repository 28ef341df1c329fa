/* names.h - the launcher's name service. */
#ifndef RTE_NAMES_H
#define RTE_NAMES_H

#include "internal/launcher/answer.h"

/* A zeroed service is empty. */
typedef struct rte_names {
    rte_table by_name;
    rte_list published, lookups;
} rte_names;

/* Withdraws the names of a process that has ended, or with RTE_ANY_JOB all of them. */
void rte_names_forget(rte_daemon *daemon, rte_name owner);

void rte_ask_publish(const rte_asker *asker, rte_reader *fields);
void rte_ask_hand_over(const rte_asker *asker, rte_reader *fields);
void rte_ask_lookup(const rte_asker *asker, rte_reader *fields);
void rte_ask_unpublish(const rte_asker *asker, rte_reader *fields);

#endif
