/* tracer.c - polls each daemon for its events, and puts them on the launcher's clock.
 *
 * Every answer bears the daemon's clock, which was read somewhere within that round trip. So the
 * quickest trip says best how the two clocks differ, and a few are made before any event is taken.
 * Later corrections hold from then on and never turn the time back, so spans that nest still do.
 */
#include "internal/launcher/tracer.h"

#ifndef RTE_MINIMAL

enum {
    POLL_EVERY_MS = 200,
    POLLS_TO_ALIGN = 8,
    FINISH_DEADLINE_MS = 5000,
    WORST_DRIFT = 10000 /* two clocks part by one in this many */
};

typedef struct clock_setting {
    int64_t since_us;  /* by the daemon's clock */
    int64_t offset_us; /* to add to that */
    int64_t floor_us;  /* where the earlier setting had got to */
    const struct clock_setting *earlier;
} clock_setting;

typedef struct traced_daemon {
    rte_node node;
    uint32_t id, polls;
    int64_t polled_us;  /* 0 unless an answer is due */
    int64_t drained_us; /* all that it had by then has come */
    clock_setting clock;
    int64_t best_trip_us, best_trip_at_us;
} traced_daemon;

struct rte_tracer {
    rte_daemon *daemon;
    rte_list daemons;
    rte_table by_id;
    rte_watch next_round, finished;
    int64_t finish_us; /* 0 until it is asked to */
};

static void poll_daemon(rte_tracer *tracer, traced_daemon *traced)
{
    if (traced->polled_us)
        return;
    traced->polled_us = rte_now_us();
    rte_writer body = rte_body_of(++traced->polls > POLLS_TO_ALIGN);
    rte_daemon_send(tracer->daemon, traced->id, RTE_MSG_TRACE_POLL, &body);
}

static void finish_if_drained(rte_tracer *tracer)
{
    RTE_EACH(traced_daemon, traced, &tracer->daemons)
        if (traced->drained_us < tracer->finish_us && !tracer->daemon->members[traced->id].lost)
            return;
    if (rte_watch_is_started(&tracer->finished))
        rte_watch_soon(&tracer->finished);
}

static void poll_all(void *context)
{
    rte_tracer *tracer = context;
    RTE_EACH(traced_daemon, traced, &tracer->daemons)
        poll_daemon(tracer, traced);
    rte_daemon_check(tracer->daemon, rte_watch_after(&tracer->next_round, POLL_EVERY_MS));
    if (tracer->finish_us) /* the last host that we wait for may have been lost */
        finish_if_drained(tracer);
}

static int64_t on_our_clock(const traced_daemon *traced, int64_t their_us)
{
    const clock_setting *clock = &traced->clock;
    while (clock->earlier && their_us < clock->since_us)
        clock = clock->earlier;
    return RTE_MAX(their_us + clock->offset_us, clock->floor_us);
}

static void align_clock(rte_tracer *tracer, traced_daemon *traced, int64_t their_us)
{
    int64_t now_us = rte_now_us(), trip_us = now_us - traced->polled_us;
    if (traced->polls > 1 &&
        trip_us > traced->best_trip_us + 2 * (now_us - traced->best_trip_at_us) / WORST_DRIFT)
        return;
    traced->best_trip_us = trip_us;
    traced->best_trip_at_us = now_us;
    clock_setting setting = { their_us, traced->polled_us + trip_us / 2 - their_us, 0, NULL };
    /* A setting that has been used stands unless it is proved wrong. */
    if (traced->drained_us) {
        setting.floor_us = on_our_clock(traced, their_us);
        if (setting.floor_us >= traced->polled_us && setting.floor_us <= now_us)
            return;
        clock_setting *earlier = rte_pool_alloc(&tracer->daemon->pool, 1, sizeof *earlier);
        if (!rte_daemon_check(tracer->daemon, earlier))
            return;
        *earlier = traced->clock;
        setting.earlier = earlier;
    }
    traced->clock = setting;
}

void rte_on_trace(rte_delivery *delivery)
{
    rte_tracer *tracer = delivery->daemon->tracer;
    rte_reader *body = &delivery->body;
    traced_daemon *traced =
        tracer ? rte_table_get(&tracer->by_id, &delivery->source, sizeof delivery->source) : NULL;
    if (!traced)
        return;
    align_clock(tracer, traced, (int64_t)rte_read_u64(body));
    while (rte_reader_more(body)) {
        rte_event event = { .name = rte_read_string(body) };
        event.host = rte_read_index(body, delivery->daemon->router.size);
        event.job = rte_read_u32(body);
        event.rank = rte_read_u32(body);
        event.start_us = on_our_clock(traced, (int64_t)rte_read_u64(body));
        event.end_us = on_our_clock(traced, (int64_t)rte_read_u64(body));
        event.detail = rte_read_string(body);
        rte_trace(tracer->daemon, &event);
    }
    if (traced->polls > POLLS_TO_ALIGN)
        traced->drained_us = traced->polled_us;
    traced->polled_us = 0;
    if (traced->drained_us <= tracer->finish_us)
        poll_daemon(tracer, traced);
    if (tracer->finish_us)
        finish_if_drained(tracer);
}

void rte_tracer_add_daemon(rte_tracer *tracer, uint32_t id)
{
    if (!tracer)
        return;
    traced_daemon *traced = rte_pool_alloc(&tracer->daemon->pool, 1, sizeof *traced);
    bool added = traced && rte_table_set(&tracer->by_id, &id, sizeof id, traced);
    rte_daemon_check(tracer->daemon, added);
    if (!added)
        return;
    traced->id = id;
    rte_list_append(&tracer->daemons, traced);
    poll_daemon(tracer, traced);
}

bool rte_tracer_finish(rte_tracer *tracer, void (*done)(void *context), void *context)
{
    if (!tracer)
        return false;
    tracer->finish_us = rte_now_us();
    rte_watch_init(&tracer->finished, tracer->daemon->base, -1, 0, done, context);
    rte_daemon_check(tracer->daemon, rte_watch_after(&tracer->finished, FINISH_DEADLINE_MS));
    poll_all(tracer);
    return true;
}

bool rte_tracer_start(rte_daemon *daemon, rte_event_sink *sink, void *context)
{
    rte_tracer *tracer = daemon->tracer = rte_pool_alloc(&daemon->pool, 1, sizeof *tracer);
    if (!tracer)
        return false;
    *tracer = (rte_tracer){ .daemon = daemon };
    daemon->event_sink = sink;
    daemon->event_context = context;
    rte_watch_init(&tracer->next_round, daemon->base, -1, 0, poll_all, tracer);
    return rte_watch_after(&tracer->next_round, POLL_EVERY_MS);
}

void rte_tracer_free(rte_tracer *tracer)
{
    if (!tracer)
        return;
    rte_watch_stop(&tracer->next_round);
    rte_watch_stop(&tracer->finished);
    rte_table_clear(&tracer->by_id, NULL);
    tracer->daemon->tracer = NULL;
    tracer->daemon->event_sink = NULL;
}

#endif
