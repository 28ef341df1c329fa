/* waits.h - says who waits for whom. Touches no socket or clock. */
#ifndef RTE_WAITS_H
#define RTE_WAITS_H

#include "internal/launcher/survey.h"

/* Calls `say` with a few lines, however large the job. Returns whether it had any to say. */
bool rte_describe_waits(const rte_job *job, const rte_sighting *by_rank,
                        void (*say)(void *context, const char *line), void *context);

#endif
