/* survey.h - the launcher asks every host what a job's ranks are doing. */
#ifndef RTE_SURVEY_H
#define RTE_SURVEY_H

#include "internal/daemon/sighting.h"

struct rte_launch;

#ifndef RTE_MINIMAL

typedef void rte_surveyed(void *context, const rte_job *job, const rte_sighting *by_rank);

/* Calls `done` once, from the event loop: when all hosts have answered, a second has passed or the
 * job ends; but not if the daemon stops first. Returns false when out of memory. */
bool rte_survey_start(const rte_job *job, rte_surveyed *done, void *context);
/* For a job that is about to be forgotten. */
void rte_surveys_conclude(struct rte_launch *launch);

void rte_on_sightings(rte_delivery *delivery);

#else

#define rte_surveys_conclude(launch) ((void)0)

#endif

#endif
