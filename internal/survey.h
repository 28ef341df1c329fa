/* survey.h - the launcher asks every host what a job's ranks are doing. */
#ifndef RTE_SURVEY_H
#define RTE_SURVEY_H

#include "internal/job.h"
#include "internal/process.h"

/* One rank, as its daemon saw it. All zeros if that has not answered. */
typedef struct rte_sighting {
    bool answered;
    pid_t pid; /* 0 if it has not started */
    rte_process_facts process;
    rte_wait_note wait;
    uint32_t entered[RTE_SERIES];
} rte_sighting;

#ifndef RTE_MINIMAL

typedef void rte_surveyed(void *context, const rte_job *job, const rte_sighting *by_rank);

/* Calls `done` once, from the event loop: when all hosts have answered, a second has passed or the
 * job ends; but not if the daemon stops first. Returns false when out of memory. */
bool rte_survey_start(rte_job *job, rte_surveyed *done, void *context);
/* For a job that is about to be freed. */
void rte_surveys_conclude(rte_job *job);

/* A word or two, such as "sleeping". */
const char *rte_sighting_state(const rte_sighting *rank);

void rte_on_survey(rte_delivery *delivery);
void rte_on_sightings(rte_delivery *delivery);

#else

#define rte_surveys_conclude(job) ((void)0)

#endif

#endif
