/* simulation.h - a tree of daemons in one process: the real routing and collectives, on a network
 * that is made of a seed.
 *
 * Each message takes a random time. A link keeps its own order, but links overtake each other. Only
 * neighbours can talk. routing.c is compiled in, so that the including file can choose the tree.
 */
#ifndef RTE_TEST_SIMULATION_H
#define RTE_TEST_SIMULATION_H

#include "routing.c" // NOLINT(bugprone-suspicious-include)

#include "internal/coll.h"
#include "test/unit/check.h"

enum { SIM_FAMILY = 7, SIM_MAX_JOBS = 8, SIM_LONGEST_DELAY = 100 };

typedef struct simulation simulation;

typedef struct sim_daemon {
    simulation *sim;
    rte_router router;
    rte_coll coll;
    bool lost;
    uint64_t last_arrival[2]; /* on the link to its parent: down and up */
    uint32_t depth;           /* the longest chain of messages that has led here */
    uint64_t messages, bytes; /* sent and received */
} sim_daemon;

/* Something that is going to happen on a daemon. */
typedef struct sim_event {
    void (*happen)(sim_daemon *at, const struct sim_event *event);
    void *subject;
    rte_bytes message;
    uint32_t at, from, depth;
    uint64_t time, order;
} sim_event;

typedef struct sim_job {
    uint64_t id;
    uint32_t size;
    uint32_t *hosts; /* by rank */
} sim_job;

typedef struct sim_costs {
    uint64_t messages, bytes;
    uint64_t most_messages, most_bytes; /* that one daemon has sent and received */
    uint32_t depth;
} sim_costs;

struct simulation {
    uint64_t seed, now;
    sim_daemon *daemons, *running;
    uint32_t size;
    sim_job jobs[SIM_MAX_JOBS];
    uint32_t job_count;
    sim_event *agenda; /* a heap, with the earliest on top */
    size_t agenda_size, agenda_room;
    uint64_t events_made;
    rte_bytes last_message;
    sim_costs costs;
    rte_pool pool;
};

static inline void *sim_alloc(simulation *sim, size_t count, size_t size)
{
    return must(rte_pool_alloc(&sim->pool, count, size));
}

/* Time */

static inline bool sim_is_before(const sim_event *one, const sim_event *other)
{
    return one->time != other->time ? one->time < other->time : one->order < other->order;
}

static inline void sim_schedule(simulation *sim, sim_event event)
{
    if (sim->agenda_size == sim->agenda_room) {
        sim->agenda = rte_pool_grow(&sim->pool, sim->agenda, sim->agenda_room++, sizeof event);
        must(sim->agenda);
    }
    event.order = sim->events_made++;
    size_t hole = sim->agenda_size++;
    for (; hole > 0 && sim_is_before(&event, &sim->agenda[(hole - 1) / 2]); hole = (hole - 1) / 2)
        sim->agenda[hole] = sim->agenda[(hole - 1) / 2];
    sim->agenda[hole] = event;
}

static inline sim_event sim_take_earliest(simulation *sim)
{
    sim_event *heap = sim->agenda, earliest = heap[0], last = heap[--sim->agenda_size];
    size_t hole = 0;
    for (size_t child; (child = 2 * hole + 1) < sim->agenda_size; hole = child) {
        child += child + 1 < sim->agenda_size && sim_is_before(&heap[child + 1], &heap[child]);
        if (!sim_is_before(&heap[child], &last))
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = last;
    return earliest;
}

/* A moment within the time that a few messages take. */
static inline uint64_t sim_soon(simulation *sim)
{
    return sim->now + draw(&sim->seed, 5 * SIM_LONGEST_DELAY);
}

/* Runs until nothing more can happen. */
static inline void sim_run(simulation *sim)
{
    while (sim->agenda_size) {
        sim_event event = sim_take_earliest(sim);
        sim_daemon *at = sim->running = &sim->daemons[event.at];
        sim->now = event.time;
        if (at->lost)
            continue;
        at->depth = RTE_MAX(at->depth, event.depth);
        sim->costs.depth = RTE_MAX(sim->costs.depth, event.depth);
        event.happen(at, &event);
    }
}

/* Returns what has been spent since the last call. */
static inline sim_costs sim_take_costs(simulation *sim)
{
    sim_costs costs = sim->costs;
    sim->costs = (sim_costs){ 0 };
    for (sim_daemon *daemon = sim->daemons; daemon < sim->daemons + sim->size; daemon++) {
        costs.most_messages = RTE_MAX(costs.most_messages, daemon->messages);
        costs.most_bytes = RTE_MAX(costs.most_bytes, daemon->bytes);
        daemon->messages = daemon->bytes = daemon->depth = 0;
    }
    return costs;
}

/* The network */

/* Sends an event over the link that leads to `event.at`. */
static inline void sim_transmit(sim_daemon *from, sim_event event)
{
    simulation *sim = from->sim;
    event.from = from->router.self;
    bool up = event.at < event.from;
    uint32_t child = up ? event.from : event.at, parent = up ? event.at : event.from;
    assert_in_range(child, 1, sim->size - 1);
    assert_int_equal(rte_route_parent(&from->router, child), parent);

    uint64_t *last_arrival = &sim->daemons[child].last_arrival[up];
    uint64_t arrival = sim->now + 1 + draw(&sim->seed, SIM_LONGEST_DELAY);
    event.time = *last_arrival = RTE_MAX(arrival, *last_arrival);
    event.depth = from->depth + 1;
    sim_schedule(sim, event);
    sim->costs.messages++;
    sim->costs.bytes += event.message.size;
    from->messages++;
    from->bytes += event.message.size;
    sim->daemons[event.at].messages++;
    sim->daemons[event.at].bytes += event.message.size;
}

/* As in a real daemon, a message about a job that is over is dropped. */
static inline void sim_receive_collective(sim_daemon *at, const sim_event *event)
{
    rte_name job = { rte_coll_newest_job(event->message), RTE_ANY_RANK };
    if (rte_route_census(&at->router, job, &(rte_census){ 0 }))
        assert_int_equal(rte_coll_receive(&at->coll, event->from, event->message), RTE_OK);
}

static inline void sim_send_collective(void *context, uint32_t neighbour, rte_bytes note,
                                       rte_bytes data)
{
    sim_daemon *from = context;
    simulation *sim = from->sim;
    rte_writer message = { 0 };
    rte_write_raw(&message, note.data, note.size);
    rte_write_raw(&message, data.data, data.size);
    /* A result is the same for all, and a copy for each of thousands would fill our memory. */
    if (!same_bytes(rte_written(&message), sim->last_message))
        sim->last_message =
            (rte_bytes){ must(rte_pool_copy(&sim->pool, message.data, message.size)),
                         message.size };
    rte_writer_clear(&message);
    sim_transmit(from, (sim_event){ .happen = sim_receive_collective,
                                    .message = sim->last_message,
                                    .at = neighbour });
}

/* A message for a process. */
typedef struct sim_letter {
    rte_name to;
    uint32_t delivered_at; /* RTE_NONE until then */
    uint64_t delivered_when;
} sim_letter;

static inline void sim_pass_letter(sim_daemon *at, const sim_event *event)
{
    sim_letter *letter = event->subject;
    uint32_t host;
    rte_status status = rte_route_to(&at->router, letter->to, &host);
    if (status != RTE_OK) /* the job is over */
        assert_int_equal(status, RTE_ENOROUTE);
    else if (host == at->router.self)
        *letter = (sim_letter){ letter->to, host, at->sim->now };
    else
        sim_transmit(at, (sim_event){ .happen = sim_pass_letter,
                                      .subject = letter,
                                      .at = rte_route_next_hop(&at->router, host) });
}

static inline void sim_post(simulation *sim, uint32_t from, rte_name to, sim_letter *letter)
{
    *letter = (sim_letter){ to, RTE_NONE, 0 };
    sim_schedule(
        sim,
        (sim_event){ .happen = sim_pass_letter, .subject = letter, .at = from, .time = sim->now });
}

/* Daemons and jobs */

static inline simulation *sim_new(uint32_t size, uint64_t seed)
{
    simulation *sim = must(calloc(1, sizeof *sim));
    sim->seed = seed;
    sim->size = size;
    sim->daemons = sim_alloc(sim, size, sizeof *sim->daemons);
    for (uint32_t id = 0; id < size; id++) {
        sim_daemon *daemon = &sim->daemons[id];
        daemon->sim = sim;
        daemon->router = (rte_router){ .family = SIM_FAMILY, .self = id, .size = size };
        daemon->coll =
            (rte_coll){ .router = &daemon->router, .send = sim_send_collective, .context = daemon };
    }
    return sim;
}

/* Also checks that no daemon which is alive has been left waiting in a collective. */
static inline void sim_end(simulation *sim)
{
    for (sim_daemon *daemon = sim->daemons; daemon < sim->daemons + sim->size; daemon++) {
        assert_true(daemon->lost || !daemon->coll.open.first);
        rte_coll_abandon(&daemon->coll, RTE_ANY_JOB);
        rte_router_clear(&daemon->router);
    }
    rte_pool_clear(&sim->pool);
    free(sim);
}

/* To be called before any job is launched. */
static inline void sim_adopt(simulation *sim, uint32_t daemon)
{
    for (uint32_t id = 0; id < sim->size; id++)
        assert_true(rte_route_adopt(&sim->daemons[id].router, daemon));
}

/* Starts a job with a rank on each of `hosts`, or on random hosts if that is NULL. The daemons from
 * `known_to` on never hear of it, as if they had been started later. */
static inline const sim_job *sim_launch_early(simulation *sim, const uint32_t *hosts, uint32_t size,
                                              uint32_t known_to)
{
    assert_true(sim->job_count < SIM_MAX_JOBS);
    sim_job *job = &sim->jobs[sim->job_count++];
    *job = (sim_job){ RTE_JOB_ID(SIM_FAMILY, sim->job_count), size,
                      sim_alloc(sim, size, sizeof *hosts) };
    for (uint32_t rank = 0; rank < size; rank++)
        job->hosts[rank] = hosts ? hosts[rank] : draw(&sim->seed, known_to);
    for (uint32_t id = 0; id < known_to; id++)
        assert_true(rte_route_add_job(&sim->daemons[id].router, job->id, job->hosts, size));
    return job;
}

static inline const sim_job *sim_launch(simulation *sim, const uint32_t *hosts, uint32_t size)
{
    return sim_launch_early(sim, hosts, size, sim->size);
}

/* Losses */

static inline bool sim_has_lost_a_rank(const simulation *sim, const sim_job *job)
{
    for (uint32_t rank = 0; rank < job->size; rank++)
        if (sim->daemons[job->hosts[rank]].lost)
            return true;
    return false;
}

static inline void sim_forget_job(sim_daemon *at, const sim_event *event)
{
    const sim_job *job = event->subject;
    rte_coll_abandon(&at->coll, job->id);
    rte_route_remove_job(&at->router, job->id);
}

static inline void sim_die(sim_daemon *at, const sim_event *event)
{
    simulation *sim = at->sim;
    for (uint32_t id = event->at; id < sim->size; id++)
        sim->daemons[id].lost |= rte_route_is_below(&at->router, id, event->at);
    for (sim_job *job = sim->jobs; job < sim->jobs + sim->job_count; job++) {
        if (!sim_has_lost_a_rank(sim, job))
            continue;
        for (uint32_t id = 0; id < sim->size; id++)
            sim_schedule(sim, (sim_event){ .happen = sim_forget_job,
                                           .subject = job,
                                           .at = id,
                                           .time = sim_soon(sim) });
    }
}

/* At `time` a daemon dies, and all below it. Each of the others, in its own time, then forgets the
 * jobs that had ranks there. */
static inline void sim_lose(simulation *sim, uint32_t daemon, uint64_t time)
{
    sim_schedule(sim, (sim_event){ .happen = sim_die, .at = daemon, .time = time });
}

#endif
