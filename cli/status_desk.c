/* status_desk.c - the launcher's side of --status. Until somebody calls, it is only a socket. */
#include "cli/status_view.h"

#ifndef RTE_MINIMAL

#include "cli/meeting.h"
#include "internal/launcher/launcher.h"
#include "internal/protocol/listener.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct rte_desk {
    rte_daemon *daemon;
    int socket;
    rte_listener listener;
    rte_list visitors;
};

typedef struct desk_visitor {
    rte_node node;
    rte_desk *desk;
    int socket;
    rte_link *link; /* NULL once it has left */
    rte_desk_request form;
    uint32_t surveys_left;
    rte_writer answer;
} desk_visitor;

static void free_visitor(desk_visitor *visitor)
{
    rte_list_remove(&visitor->desk->visitors, visitor);
    rte_link_free(visitor->link);
    rte_close(&visitor->socket);
    rte_writer_clear(&visitor->answer);
    free(visitor);
}

static void on_visitor_left(void *context, int error)
{
    (void)error;
    desk_visitor *visitor = context;
    rte_link_free(visitor->link);
    visitor->link = NULL;
    if (visitor->surveys_left == 0)
        free_visitor(visitor);
}

static void answer_when_ready(desk_visitor *visitor)
{
    if (visitor->surveys_left > 0)
        return;
    if (!visitor->link || visitor->answer.failed) {
        free_visitor(visitor);
        return;
    }
    rte_link_send(visitor->link, &(rte_message){ .head = rte_written(&visitor->answer) });
    rte_writer_clear(&visitor->answer);
}

static void on_surveyed_for_visitor(void *context, const rte_job *job, const rte_sighting *by_rank)
{
    desk_visitor *visitor = context;
    rte_view_job(&visitor->answer, visitor->form, job, by_rank);
    visitor->surveys_left--;
    answer_when_ready(visitor);
}

static void on_desk_request(void *context, const rte_message *message)
{
    desk_visitor *visitor = context;
    rte_daemon *daemon = visitor->desk->daemon;
    rte_reader body = rte_reading(message->head);
    uint32_t number = rte_read_u32(&body);
    visitor->form = (rte_desk_request)message->type;
    RTE_EACH(rte_job, job, &daemon->jobs) {
        if (number && job->number != number)
            continue;
        if (visitor->form == RTE_DESK_ROWS)
            rte_view_job(&visitor->answer, visitor->form, job, NULL);
        else if (rte_survey_start(job, on_surveyed_for_visitor, visitor))
            visitor->surveys_left++;
        else
            visitor->answer.failed = true;
    }
    char awaited[256];
    if (!daemon->jobs.first &&
        rte_launcher_describe_wait(daemon->launcher, awaited, sizeof awaited))
        rte_view_launcher(&visitor->answer, visitor->form, getpid(), awaited);
    answer_when_ready(visitor);
}

static void on_desk_caller(void *context, int socket)
{
    rte_desk *desk = context;
    desk_visitor *visitor = socket >= 0 && rte_is_our_user(socket) ? malloc(sizeof *visitor) : NULL;
    if (!visitor) {
        rte_close(&socket);
        return;
    }
    *visitor = (desk_visitor){ .desk = desk, .socket = socket };
    rte_list_append(&desk->visitors, visitor);
    visitor->link = rte_link_open(desk->daemon->base, socket,
                                  (rte_link_owner){ on_desk_request, on_visitor_left, visitor });
    if (!visitor->link)
        free_visitor(visitor);
}

rte_desk *rte_desk_open(rte_daemon *daemon)
{
    char name[32];
    snprintf(name, sizeof name, "%d-%x", (int)getpid(), daemon->router.family);
    rte_desk *desk = rte_pool_alloc(&daemon->pool, 1, sizeof *desk);
    if (!desk)
        return NULL;
    *desk = (rte_desk){ .daemon = daemon, .socket = rte_meeting_listen(RTE_DESK_PURPOSE, name) };
    if (rte_listener_start(&desk->listener, daemon->base, desk->socket, on_desk_caller, desk))
        return desk;
    rte_desk_close(desk);
    return NULL;
}

void rte_desk_close(rte_desk *desk)
{
    if (!desk)
        return;
    rte_listener_stop(&desk->listener);
    rte_close(&desk->socket);
    RTE_EACH(desk_visitor, visitor, &desk->visitors)
        free_visitor(visitor);
}

#endif
