/* sighting.h - what a rank is doing, as its daemon sees it. */
#ifndef RTE_SIGHTING_H
#define RTE_SIGHTING_H

#include "internal/base/process.h"
#include "internal/daemon/job.h"

/* One rank, as its daemon saw it. All zeros if that has not answered. */
typedef struct rte_sighting {
    bool answered;
    pid_t pid; /* 0 if it has not started */
    rte_process_facts process;
    rte_wait_note wait;
    uint32_t entered[RTE_SERIES];
} rte_sighting;

rte_sighting rte_read_sighting(rte_reader *body);
/* A word or two, such as "sleeping". */
const char *rte_sighting_state(const rte_sighting *rank);

void rte_on_survey(rte_delivery *delivery);

#endif
