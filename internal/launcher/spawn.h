/* spawn.h - jobs that ranks ask the launcher for. */
#ifndef RTE_SPAWN_H
#define RTE_SPAWN_H

#include "internal/launcher/answer.h"

/* Kills the jobs that a process owned, now that it has ended. */
void rte_spawn_forget(rte_daemon *daemon, rte_name owner);
/* For when the launcher goes, and its runs have. */
void rte_spawn_clear(rte_daemon *daemon);

void rte_ask_spawn(const rte_asker *asker, rte_reader *fields);
void rte_ask_start(const rte_asker *asker, rte_reader *fields);
void rte_ask_steer(const rte_asker *asker, rte_reader *fields);

#endif
