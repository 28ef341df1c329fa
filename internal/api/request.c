/* request.c - requests, and the event loop that completes them. */
#include "internal/api/context.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

/* Requests */

void *rte_request_new(rte_ctx *ctx, size_t size)
{
    if (ctx->lost.status != RTE_OK) {
        ctx->error = ctx->lost;
        return NULL;
    }
    rte_request *request = calloc(1, size);
    if (!request) {
        rte_fail_memory(&ctx->error);
        return NULL;
    }
    request->ctx = ctx;
    request->note = (rte_wait_note){ .activity = RTE_IN_REQUEST, .series = RTE_NO_SERIES };
    request->started_us = ctx->traced ? rte_now_us() : 0;
    request->entry.request = request;
    rte_list_append(&ctx->requests, &request->entry);
    return request;
}

void rte_request_queue(rte_request *request, rte_list *queue)
{
    if (request->queue)
        rte_list_remove(request->queue, request);
    request->queue = queue;
    if (queue)
        rte_list_append(queue, request);
}

void rte_request_free(rte_request *request)
{
    rte_request_queue(request, NULL);
    rte_list_remove(&request->ctx->requests, &request->entry);
    rte_writer_clear(&request->own);
    free(request->cause);
    free(request);
}

void rte_request_complete(rte_request *request)
{
    if (request->done)
        return;
    rte_request_queue(request, NULL);
    request->done = true;
    bool orphan = request->orphan; /* `completed` may free one that is not */
    if (request->completed)
        request->completed(request);
    if (orphan)
        rte_request_free(request);
}

void rte_request_fail(rte_request *request, rte_status status, const char *format, ...)
{
    if (request->done)
        return;
    free(request->cause);
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&request->cause, format, arguments) < 0)
        request->cause = NULL;
    va_end(arguments);
    request->status = status;
    rte_request_complete(request);
}

void rte_lose_daemon(rte_ctx *ctx, rte_status status, const char *why)
{
    if (ctx->lost.status == RTE_OK)
        rte_fail(&ctx->lost, status, "%s", why);
}

/* Calls on the daemon */

rte_writer rte_request_number(rte_request *request)
{
    rte_ctx *ctx = request->ctx;
    ctx->last_request = ctx->last_request % INT32_MAX + 1; /* the rest are PMI's and PMIx's */
    request->number = ctx->last_request;
    rte_request_queue(request, &ctx->awaiting_answer);
    return rte_body_of(request->number);
}

void rte_call_daemon(rte_ctx *ctx, rte_call call, rte_writer *head, rte_bytes data)
{
    if (!rte_link_say(ctx->link, call, head, data))
        rte_lose_daemon(ctx, RTE_ENOMEM, "out of memory");
    else if (ctx->link)
        rte_link_flush(ctx->link);
}

static void keep_answer(rte_request *request, rte_reader *fields)
{
    rte_write_raw(&request->own, fields->at, fields->left);
    if (request->own.failed)
        request->status = RTE_ENOMEM;
}

rte_request *rte_ask_with(rte_ctx *ctx, rte_question question, rte_bytes fields)
{
    rte_request *request = rte_request_new(ctx, sizeof *request);
    if (!request)
        return NULL;
    request->answered = keep_answer;
    request->note.activity = rte_activity_of_question(question);
    rte_writer head = rte_request_number(request);
    rte_write_u32(&head, question);
    rte_call_daemon(ctx, RTE_CALL_ASK, &head, fields);
    return request;
}

rte_request *rte_ask(rte_ctx *ctx, rte_question question, rte_writer *fields)
{
    rte_writer none = { 0 };
    fields = fields ? fields : &none;
    rte_request *request = fields->failed ? NULL : rte_ask_with(ctx, question, rte_written(fields));
    if (fields->failed)
        rte_fail_memory(&ctx->error);
    rte_writer_clear(fields);
    return request;
}

void rte_take_answer(rte_ctx *ctx, uint32_t number, rte_status status, rte_reader *fields)
{
    rte_request *request = ctx->awaiting_answer.first;
    while (request && request->number != number)
        request = request->node.next;
    if (!request) /* it has been cancelled */
        return;
    if (status != RTE_OK && status != RTE_EAGAIN) {
        rte_request_fail(request, status, "%s", rte_read_string(fields));
        return;
    }
    if (request->answered)
        request->answered(request, fields);
    if (status == RTE_OK)
        rte_request_complete(request);
}

/* The descriptor. libevent does not give out its own, so ours mirrors what libevent watches. */

static void add_watched(rte_writer *watched, int fd, short what)
{
    struct epoll_event wanted;
    memset(&wanted, 0, sizeof wanted);
    wanted.events = (what & EV_READ ? EPOLLIN : 0U) | (what & EV_WRITE ? EPOLLOUT : 0U);
    wanted.data.fd = fd;
    if (wanted.events && fd >= 0)
        rte_write_raw(watched, &wanted, sizeof wanted);
}

static int note_watched(const struct event_base *base, const struct event *event, void *watched)
{
    (void)base;
    add_watched(watched, event_get_fd(event), event_get_events(event));
    return 0;
}

static void apply_to_mirror(const rte_ctx *ctx, int operation, const rte_writer *watched)
{
    for (size_t at = 0; at < watched->size; at += sizeof(struct epoll_event)) {
        struct epoll_event event;
        memcpy(&event, watched->data + at, sizeof event);
        if (epoll_ctl(ctx->descriptor, operation, event.data.fd, &event) == 0 || errno != EEXIST)
            continue;
        event.events = EPOLLIN | EPOLLOUT; /* it has two events, so one of each */
        epoll_ctl(ctx->descriptor, EPOLL_CTL_MOD, event.data.fd, &event);
    }
}

static void update_mirror(rte_ctx *ctx)
{
    if (ctx->descriptor < 0)
        return;
    rte_writer watched = { 0 };
    event_base_foreach_event(ctx->base, note_watched, &watched);
    if (ctx->link && rte_link_backlog(ctx->link)) /* it may wait on a timer, which has no mirror */
        add_watched(&watched, ctx->socket, EV_WRITE);
    if (ctx->sockets_changed || watched.size != ctx->mirrored.size ||
        (watched.size && memcmp(watched.data, ctx->mirrored.data, watched.size) != 0)) {
        apply_to_mirror(ctx, EPOLL_CTL_DEL, &ctx->mirrored);
        apply_to_mirror(ctx, EPOLL_CTL_ADD, &watched);
    }
    rte_writer_clear(&ctx->mirrored);
    ctx->mirrored = watched;
    ctx->sockets_changed = false;
}

int rte_descriptor(rte_ctx *ctx)
{
    if (ctx->descriptor < 0 && (ctx->descriptor = epoll_create1(EPOLL_CLOEXEC)) < 0)
        rte_fail(&ctx->error, RTE_ESYSTEM, "cannot make a descriptor: %s", strerror(errno));
    update_mirror(ctx);
    return ctx->descriptor;
}

/* Waiting */

int64_t rte_deadline(int milliseconds)
{
    /* The clock's count is rounded down, and a time-out must never come early. */
    return milliseconds < 0 ? INT64_MAX : milliseconds ? rte_now_ms() + milliseconds + 1 : 0;
}

static bool turn_loop(rte_ctx *ctx, int64_t deadline)
{
    int64_t left = deadline == INT64_MAX ? INT64_MAX : deadline - rte_now_ms();
    if (left > 0 && left != INT64_MAX &&
        !rte_watch_after(&ctx->deadline, (uint32_t)RTE_MIN(left, INT32_MAX)))
        rte_lose_daemon(ctx, RTE_ENOMEM, "out of memory");
    else if (event_base_loop(ctx->base, EVLOOP_ONCE | (left > 0 ? 0 : EVLOOP_NONBLOCK)) < 0)
        rte_lose_daemon(ctx, RTE_ESYSTEM, "the event loop failed");
    rte_watch_stop(&ctx->deadline);
    rte_messages_advance(ctx);
    return left > 0;
}

rte_status rte_pump(rte_ctx *ctx, bool (*is_done)(const void *), const void *subject,
                    int64_t deadline)
{
    rte_messages_advance(ctx);
    /* What we have queued for the daemon would not leave until our next call. */
    for (bool time_left = true; time_left && ctx->lost.status == RTE_OK &&
                                (!is_done(subject) || rte_link_backlog(ctx->link));) {
        if (deadline)
            rte_note_waiting(ctx, is_done == rte_request_is_done ? subject : NULL);
        time_left = turn_loop(ctx, deadline);
    }
    rte_note_awake(ctx);
    update_mirror(ctx);
    if (is_done(subject))
        return RTE_OK;
    if (ctx->lost.status == RTE_OK)
        return rte_fail(&ctx->error, RTE_ETIMEDOUT, "the time-out has passed");
    ctx->error = ctx->lost;
    return ctx->error.status;
}

static bool is_never_done(const void *subject)
{
    (void)subject;
    return false;
}

rte_status rte_idle_until(rte_ctx *ctx, int64_t deadline)
{
    rte_status status = rte_pump(ctx, is_never_done, NULL, deadline);
    return status == RTE_ETIMEDOUT ? RTE_OK : status;
}

rte_status rte_progress(rte_ctx *ctx)
{
    return rte_idle_until(ctx, 0);
}

bool rte_request_is_done(const void *request)
{
    return ((const rte_request *)request)->done;
}

void rte_cancel(rte_ctx *ctx, rte_request *request)
{
    (void)ctx;
    if (request && request->let_go && request->let_go(request))
        request->orphan = true;
    else if (request)
        rte_request_free(request);
}

/* Takes the result of a request, or gives it up for the reason that the pump gave. */
static rte_status conclude_request(rte_ctx *ctx, rte_request *request, rte_status pumped,
                                   rte_writer *kept)
{
    rte_status status = pumped == RTE_OK ? request->status : pumped;
    if (pumped == RTE_OK && (status != RTE_OK || request->cause))
        rte_fail(&ctx->error, status, "%s", request->cause ? request->cause : "out of memory");
    rte_note_ended(ctx, request);
    if (status == RTE_OK && kept) {
        *kept = request->own;
        request->own = (rte_writer){ 0 };
    }
    rte_cancel(ctx, request);
    return status;
}

rte_status rte_wait(rte_ctx *ctx, rte_request *request, int milliseconds)
{
    if (!request)
        return rte_fail(&ctx->error, RTE_EINVAL, "the request is NULL");
    rte_status pumped = rte_pump(ctx, rte_request_is_done, request, rte_deadline(milliseconds));
    if (pumped == RTE_ETIMEDOUT)
        return rte_fail(&ctx->error, RTE_EAGAIN, "the request is still under way");
    return conclude_request(ctx, request, pumped, NULL);
}

rte_status rte_request_finish(rte_ctx *ctx, rte_request *request, int64_t deadline,
                              rte_writer *kept)
{
    if (!request)
        return ctx->error.status;
    return conclude_request(ctx, request, rte_pump(ctx, rte_request_is_done, request, deadline),
                            kept);
}

rte_status rte_request_settle(rte_ctx *ctx, rte_request *request, rte_request **later)
{
    if (!later || !request)
        return rte_request_finish(ctx, request, rte_deadline(ctx->timeout_ms), NULL);
    rte_messages_advance(ctx);
    update_mirror(ctx);
    *later = request;
    return RTE_OK;
}

void rte_set_timeout(rte_ctx *ctx, int milliseconds)
{
    ctx->timeout_ms = milliseconds;
}
