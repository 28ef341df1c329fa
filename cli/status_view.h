/* status_view.h - words what a survey has found. */
#ifndef RTE_STATUS_VIEW_H
#define RTE_STATUS_VIEW_H

#include "cli/status.h"
#include "internal/launcher/survey.h"

/* `by_rank` is not needed for RTE_DESK_ROWS. */
void rte_view_job(rte_writer *text, rte_desk_request form, const rte_job *job,
                  const rte_sighting *by_rank);
/* For a launcher that has no job to show, and why. */
void rte_view_launcher(rte_writer *text, rte_desk_request form, pid_t launcher, const char *state);

#endif
