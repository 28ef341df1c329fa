/* status.c - --status: asks this user's launchers, all at once, and joins their answers. */
#include "cli/status_view.h"

#ifndef RTE_MINIMAL

#include "cli/meeting.h"
#include "internal/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { DESK_PATIENCE_MS = 5000 };

typedef struct status_inquiry {
    struct event_base *base;
    rte_strings desks;
    uint32_t launcher, job; /* 0: all */
    size_t unanswered;
    rte_writer text;
} status_inquiry;

typedef struct desk_visit {
    status_inquiry *inquiry;
    pid_t launcher;
    int socket;
    rte_link *link;      /* NULL once it has answered or gone */
    const char *silence; /* why it has not, if so */
    rte_writer answer;
} desk_visit;

static void on_desk_gone(void *context, int error)
{
    (void)error;
    desk_visit *visit = context;
    rte_link_free(visit->link);
    visit->link = NULL;
    visit->silence = NULL;
    if (--visit->inquiry->unanswered == 0)
        event_base_loopbreak(visit->inquiry->base);
}

static void on_desk_answer(void *context, const rte_message *message)
{
    desk_visit *visit = context;
    rte_write_raw(&visit->answer, message->head.data, message->head.size);
    on_desk_gone(visit, 0);
}

static void on_desks_overdue(void *base)
{
    event_base_loopbreak(base);
}

static bool begin_visit(desk_visit *visit, const char *desk, rte_desk_request form)
{
    status_inquiry *inquiry = visit->inquiry;
    if (inquiry->launcher && (uint32_t)visit->launcher != inquiry->launcher)
        return true;
    /* It may have ended or be another user's; and calls pile up at one that is stopped. */
    visit->socket = rte_meeting_connect(RTE_DESK_PURPOSE, desk);
    if (visit->socket < 0 && errno != EAGAIN)
        return errno == ECONNREFUSED || errno == EACCES;
    if (rte_process_inspect(visit->launcher).state == 'T')
        visit->silence = "stopped";
    if (visit->silence || visit->socket < 0)
        return true;
    visit->silence = "no answer";
    visit->link = rte_link_open(inquiry->base, visit->socket,
                                (rte_link_owner){ on_desk_answer, on_desk_gone, visit });
    if (!visit->link)
        return false;
    uint8_t job[4];
    rte_store_u32(job, inquiry->job);
    rte_link_send(visit->link,
                  &(rte_message){ .type = (uint8_t)form, .head = { job, sizeof job } });
    inquiry->unanswered++;
    return true;
}

static int order_by_pid(const void *one, const void *other)
{
    return strverscmp(*(const char *const *)one, *(const char *const *)other);
}

/* Replaces inquiry->text. Returns false with errno set. */
static bool ask_desks(status_inquiry *inquiry, rte_desk_request form, rte_pool *pool)
{
    desk_visit *visits = rte_pool_alloc(pool, inquiry->desks.count, sizeof *visits);
    rte_watch deadline = { .fire = NULL };
    rte_watch_init(&deadline, inquiry->base, -1, 0, on_desks_overdue, inquiry->base);
    bool asked = visits && rte_watch_after(&deadline, DESK_PATIENCE_MS);
    size_t begun = 0;
    for (inquiry->unanswered = 0; asked && begun < inquiry->desks.count; begun++) {
        const char *desk = inquiry->desks.items[begun];
        visits[begun] = (desk_visit){ inquiry, (pid_t)strtol(desk, NULL, 10), .socket = -1 };
        asked = begin_visit(&visits[begun], desk, form);
    }
    asked = asked && (inquiry->unanswered == 0 || event_base_dispatch(inquiry->base) == 0);
    rte_watch_stop(&deadline);

    inquiry->text.size = 0;
    for (desk_visit *visit = visits; begun > 0; begun--, visit++) {
        if (visit->silence)
            rte_view_launcher(&inquiry->text, form, visit->launcher, visit->silence);
        rte_write_raw(&inquiry->text, visit->answer.data, visit->answer.size);
        asked = asked && !visit->answer.failed;
        rte_writer_clear(&visit->answer);
        rte_link_free(visit->link);
        rte_close(&visit->socket);
    }
    rte_write_raw(&inquiry->text, "", 1);
    return asked && !inquiry->text.failed;
}

static const char *inquire(status_inquiry *inquiry, bool json, rte_pool *pool)
{
    rte_desk_request form = json                ? RTE_DESK_JSON
                            : inquiry->launcher ? RTE_DESK_RANKS
                                                : RTE_DESK_ROWS;
    if (!(inquiry->base = rte_event_base_new()) ||
        !rte_meetings_list(RTE_DESK_PURPOSE, pool, &inquiry->desks))
        return NULL;
    if (inquiry->desks.count)
        qsort(inquiry->desks.items, inquiry->desks.count, sizeof(char *), order_by_pid);
    if (!ask_desks(inquiry, form, pool))
        return NULL;
    const char *text = (const char *)inquiry->text.data;
    if (form == RTE_DESK_ROWS && *text &&
        !strchr(text, '\n')[1]) { /* the only job is the one meant */
        if (!ask_desks(inquiry, form = RTE_DESK_RANKS, pool))
            return NULL;
        text = (const char *)inquiry->text.data;
    }
    if (json)
        return rte_pool_format(pool, "[%s]\n", text + (*text == ','));
    if (!*text)
        return "no job of yours is running from this host\n";
    const char *heading = form == RTE_DESK_ROWS ? rte_pool_format(pool, RTE_JOB_HEADING) : "";
    return heading ? rte_pool_format(pool, "%s%s", heading, text) : NULL;
}

static bool read_job_label(const char *label, status_inquiry *inquiry, rte_pool *pool)
{
    char *number = rte_pool_format(pool, "%s", label);
    const char *pid = rte_text_field(&number, ".");
    return pid && rte_parse_u32(pid, INT32_MAX, &inquiry->launcher) && inquiry->launcher &&
           (!number || rte_parse_u32(number, UINT32_MAX, &inquiry->job));
}

const char *rte_ask_status(rte_options *options, rte_error *error)
{
    const rte_strings *words = &options->spec.apps->argv;
    status_inquiry inquiry = { 0 };
    if (words->count > 1 ||
        (words->count && !read_job_label(words->items[0], &inquiry, &options->pool))) {
        rte_fail(error, RTE_EINVAL,
                 "--status takes one job as it lists them, such as 4711 or 4711.2");
        return NULL;
    }
    const char *text = inquire(&inquiry, options->json, &options->pool);
    if (!text)
        rte_fail(error, RTE_ESYSTEM, "cannot ask the launchers: %s", strerror(errno));
    else if (inquiry.launcher && !*inquiry.text.data)
        rte_fail(error, RTE_ENOTFOUND, "no job %s of yours is running from this host",
                 words->items[0]);
    rte_writer_clear(&inquiry.text);
    if (inquiry.base)
        event_base_free(inquiry.base);
    return error->status == RTE_OK ? text : NULL;
}

#endif
