/* survey.c - gathers what each host sees of a job's ranks. */
#include "internal/launcher/survey.h"

#ifndef RTE_MINIMAL

#include "internal/launcher/launcher_state.h"

#include <stdlib.h>

/* A frozen host must not hold up the news of the others, nor a time-out. */
enum { SURVEY_DEADLINE_MS = 1000 };

typedef struct job_survey {
    rte_node node;
    rte_launch *launch;
    const rte_job *job;
    uint32_t number, hosts_left;
    rte_watch deadline;
    rte_surveyed *done;
    void *context;
    rte_sighting ranks[];
} job_survey;

static void conclude_survey(void *context)
{
    job_survey *survey = context;
    rte_list_remove(&survey->launch->surveys, survey);
    rte_watch_stop(&survey->deadline);
    const rte_job *job = survey->job;
    if (!job->daemon->stopping) {
        /* A host that we are still logging in to is not frozen; its ranks are yet to start. */
        for (uint32_t rank = 0; rank < job->size; rank++)
            if (job->daemon->launcher->daemons[job->daemons[rank]].starting)
                survey->ranks[rank].answered = true;
        survey->done(survey->context, job, survey->ranks);
    }
    free(survey);
}

void rte_surveys_conclude(rte_launch *launch)
{
    RTE_EACH(job_survey, survey, &launch->surveys)
        conclude_survey(survey);
}

void rte_on_sightings(rte_delivery *delivery)
{
    rte_reader *body = &delivery->body;
    uint32_t number = rte_read_u32(body);
    const rte_launch *launch = rte_launch_of(delivery);
    job_survey *survey = launch ? launch->surveys.first : NULL;
    while (survey && survey->number != number)
        survey = survey->node.next;
    while (survey && rte_reader_more(body)) {
        uint32_t rank = rte_read_index(body, delivery->job->size);
        survey->ranks[rank] = rte_read_sighting(body);
    }
    if (survey && --survey->hosts_left == 0)
        conclude_survey(survey);
}

bool rte_survey_start(const rte_job *job, rte_surveyed *done, void *context)
{
    rte_daemon *daemon = job->daemon;
    job_survey *survey = calloc(1, sizeof *survey + job->size * sizeof *survey->ranks);
    if (!survey)
        return false;
    *survey = (job_survey){ .launch = rte_launch_find(daemon->launcher, job->number),
                            .job = job,
                            .number = ++daemon->launcher->surveys_made,
                            .hosts_left = job->host_count,
                            .done = done,
                            .context = context };
    rte_watch_init(&survey->deadline, daemon->base, -1, 0, conclude_survey, survey);
    if (!rte_watch_after(&survey->deadline, SURVEY_DEADLINE_MS)) {
        free(survey);
        return false;
    }
    rte_list_append(&survey->launch->surveys, survey);
    rte_writer body = rte_body_of(job->number);
    rte_write_u32(&body, survey->number);
    rte_daemon_send(daemon, RTE_EVERY_DAEMON, RTE_MSG_SURVEY, &body);
    return true;
}

#endif
