/* trace.c - a daemon keeps its events until the launcher polls it. */
#include "internal/daemon/trace.h"

#ifndef RTE_MINIMAL

#include "internal/daemon/lifeline.h"

/* Bytes of events, while the launcher is stopped. */
enum { MOST_EVENTS_KEPT = 64 * 1024 * 1024 };

void rte_trace(rte_daemon *daemon, const rte_event *event)
{
    if (daemon->settings.tracing < (event->rank == RTE_NONE ? RTE_TRACE_HOSTS : RTE_TRACE_RANKS))
        return;
    if (daemon->event_sink)
        daemon->event_sink(daemon->event_context, event);
    rte_writer *events = &daemon->events;
    if (daemon->launcher || events->size > MOST_EVENTS_KEPT)
        return;
    rte_write_string(events, event->name);
    rte_write_u32(events, event->host);
    rte_write_u32(events, event->job);
    rte_write_u32(events, event->rank);
    rte_write_u64(events, (uint64_t)event->start_us);
    rte_write_u64(events, (uint64_t)event->end_us);
    rte_write_string(events, event->detail);
    rte_daemon_check(daemon, !events->failed);
}

void rte_trace_now(rte_daemon *daemon, rte_event event, const char *format, ...)
{
    rte_error detail;
    RTE_WORD_ARGUMENTS(&detail, format);
    event.detail = detail.text;
    event.end_us = rte_now_us();
    event.start_us = event.start_us == RTE_INSTANT ? event.end_us : event.start_us;
    rte_trace(daemon, &event);
}

/* A host's story is brief: it has only the first few, and those only where rank 0 is. */
void rte_trace_fence(rte_job *job, uint32_t number)
{
    if (number <= 3 && job->ranks->rank == 0)
        rte_trace_here(job->daemon, "fence", RTE_INSTANT, "number %u of job %u is complete", number,
                       job->number);
}

void rte_trace_call(rte_job *job, uint32_t rank, rte_reader *body)
{
    rte_event event = { .name =
                            rte_activity_name((rte_activity)rte_read_index(body, RTE_ACTIVITIES)),
                        .host = job->daemon->router.self,
                        .job = job->number,
                        .rank = rank };
    event.start_us = (int64_t)rte_read_u64(body);
    event.end_us = (int64_t)rte_read_u64(body);
    event.detail = rte_read_string(body);
    rte_trace(job->daemon, &event);
}

void rte_on_trace_poll(rte_delivery *delivery)
{
    rte_daemon *daemon = delivery->daemon;
    rte_writer body = { 0 }, events = { 0 };
    if (rte_read_u32(&delivery->body)) {
        events = daemon->events;
        daemon->events = (rte_writer){ 0 };
    }
    rte_write_u64(&body, (uint64_t)rte_now_us());
    rte_daemon_send_data(daemon, 0, RTE_MSG_TRACE, &body, rte_written(&events));
    rte_lifelines_flush(daemon);
    rte_writer_clear(&events);
}

#endif
