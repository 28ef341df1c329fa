/* job_wire.c - a job on the wire: the message that launches it, and the exits of its ranks. */
#include "internal/daemon/job.h"

static void write_seat(rte_writer *body, const rte_seat *seat)
{
    rte_write_string(body, seat->cpus);
    rte_write_u32(body, seat->core);
    rte_write_u32(body, seat->numa);
    rte_write_u32(body, seat->package);
    rte_write_strings(body, &seat->env);
}

static void read_seat(rte_reader *body, rte_pool *pool, rte_seat *seat)
{
    seat->cpus = rte_read_optional_string(body);
    seat->core = rte_read_u32(body);
    seat->numa = rte_read_u32(body);
    seat->package = rte_read_u32(body);
    seat->env = rte_read_strings(body, pool);
}

/* Ranks travel as runs with one daemon and app, whose seats count up or are all RTE_NONE. */
static uint32_t seat_in_run(uint32_t first_seat, uint32_t offset)
{
    return first_seat == RTE_NONE ? RTE_NONE : first_seat + offset;
}

static uint32_t run_length(const rte_place *places, uint32_t left)
{
    uint32_t length = 1;
    while (length < left && places[length].host == places->host &&
           places[length].app == places->app &&
           places[length].seat == seat_in_run(places->seat, length))
        length++;
    return length;
}

void rte_write_launch(rte_writer *body, uint32_t number, const char *pmi_name, const rte_spec *spec,
                      const rte_cluster *cluster, const rte_placement *placement)
{
    rte_write_u32(body, number);
    rte_write_string(body, pmi_name);
    rte_write_spec(body, spec);
    rte_write_u32(body, placement->universe);
    rte_write_u32(body, placement->seat_count);
    for (uint32_t seat = 0; seat < placement->seat_count; seat++)
        write_seat(body, &placement->seats[seat]);
    rte_write_u32(body, placement->size);
    for (uint32_t rank = 0, length; rank < placement->size; rank += length) {
        const rte_place *first = &placement->places[rank];
        length = run_length(first, placement->size - rank);
        rte_write_u32(body, length);
        rte_write_u32(body, rte_cluster_host(cluster, first->host)->daemon);
        rte_write_u32(body, first->app);
        rte_write_u32(body, first->seat);
    }
}

static void read_runs(rte_reader *body, rte_job *job, uint32_t seat_count, bool *daemon_seen)
{
    for (uint32_t rank = 0; rank < job->size && !body->bad;) {
        uint32_t length = rte_read_index(body, job->size - rank + 1);
        uint32_t daemon = rte_read_index(body, job->daemon->router.size);
        uint32_t app = rte_read_index(body, job->spec.app_count);
        uint32_t seat = rte_read_u32(body);
        body->bad = body->bad || (seat != RTE_NONE && (uint64_t)seat + length > seat_count);
        job->host_count += !daemon_seen[daemon];
        daemon_seen[daemon] = true;
        for (uint32_t offset = 0; offset < length; offset++, rank++) {
            job->daemons[rank] = daemon;
            job->apps[rank] = app;
            job->seat_indexes[rank] = seat_in_run(seat, offset);
        }
    }
}

void rte_read_launch(rte_reader *body, rte_job *job)
{
    rte_pool *pool = &job->pool;
    job->pmi_name = rte_read_string(body);
    job->spec = rte_read_spec(body, pool);
    job->universe = rte_read_u32(body);
    uint32_t seat_count = rte_read_count(body);
    job->seats = rte_pool_alloc(pool, seat_count, sizeof *job->seats);
    for (uint32_t seat = 0; job->seats && seat < seat_count; seat++)
        read_seat(body, pool, &job->seats[seat]);
    job->size = rte_read_index(body, RTE_MAX_RANKS + 1);
    job->daemons = rte_pool_alloc(pool, job->size, sizeof(uint32_t));
    job->apps = rte_pool_alloc(pool, job->size, sizeof(uint32_t));
    job->seat_indexes = rte_pool_alloc(pool, job->size, sizeof(uint32_t));
    bool *daemon_seen = rte_pool_alloc(pool, job->daemon->router.size, sizeof(bool));
    if (!pool->failed)
        read_runs(body, job, seat_count, daemon_seen);
}

void rte_write_exit(rte_writer *body, rte_rank_exit exit)
{
    rte_write_u32(body, exit.rank);
    rte_write_u32(body, (uint32_t)exit.status);
    rte_write_u32(body, exit.barriers);
    rte_write_u32(body, exit.collectives);
    rte_write_u32(body, exit.only_finalized);
}

rte_rank_exit rte_read_exit(rte_reader *body, const rte_job *job)
{
    rte_rank_exit exit = { .rank = rte_read_index(body, job->size) };
    exit.status = (int)rte_read_index(body, 256);
    exit.barriers = rte_read_u32(body);
    exit.collectives = rte_read_u32(body);
    exit.only_finalized = rte_read_u32(body);
    return exit;
}
