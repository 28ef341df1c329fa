/* sighting.c - looks at a job's ranks on this host, when the launcher asks. */
#include "internal/daemon/sighting.h"

#ifndef RTE_MINIMAL

#include "internal/daemon/pmi_server.h"
#include "internal/daemon/service.h"

static rte_sighting look_at_rank(const rte_job *job, uint32_t local)
{
    const rte_rank *rank = &job->ranks[local];
    rte_sighting seen = { .pid = rank->pid,
                          .entered = {
                              [RTE_ON_TREE] = rank->collectives, [RTE_IN_PMI] = rank->barriers } };
    const rte_board_line *board = job->service ? job->service->board : NULL;
    if (board)
        seen.entered[RTE_ON_BOARD] = ntohl(board[RTE_BOARD_RANKS + local].value);
    if (!rank->pid || rank->exited)
        return seen;
    seen.process = rte_process_inspect(rank->pid);
    seen.wait = rte_pmi_server_wait(job->pmi, local);
    if (!seen.wait.activity && board)
        seen.wait = rte_board_note(&board[RTE_BOARD_RANKS + local]);
    return seen;
}

static void write_sighting(rte_writer *body, const rte_sighting *seen)
{
    rte_write_u32(body, (uint32_t)seen->pid);
    rte_write_u32(body, (uint8_t)seen->process.state);
    rte_write_u64(body, seen->process.cpu_ms);
    rte_write_u64(body, seen->process.resident_kb);
    rte_write_u32(body, seen->wait.activity);
    rte_write_u32(body, seen->wait.series);
    rte_write_u32(body, seen->wait.number);
    rte_write_name(body, seen->wait.peer);
    for (size_t series = 0; series < RTE_SERIES; series++)
        rte_write_u32(body, seen->entered[series]);
}

rte_sighting rte_read_sighting(rte_reader *body)
{
    rte_sighting seen = { .answered = true, .pid = (pid_t)rte_read_u32(body) };
    seen.process.state = (char)rte_read_u32(body);
    seen.process.cpu_ms = rte_read_u64(body);
    seen.process.resident_kb = rte_read_u64(body);
    seen.wait.activity = (rte_activity)rte_read_index(body, RTE_ACTIVITIES);
    seen.wait.series = (rte_series)rte_read_index(body, RTE_SERIES + 1);
    seen.wait.number = rte_read_u32(body);
    seen.wait.peer = rte_read_name(body);
    for (size_t series = 0; series < RTE_SERIES; series++)
        seen.entered[series] = rte_read_u32(body);
    return seen;
}

void rte_on_survey(rte_delivery *delivery)
{
    const rte_job *job = delivery->job;
    if (job->local_count == 0)
        return;
    rte_writer body = rte_body_of(job->number);
    rte_write_u32(&body, rte_read_u32(&delivery->body));
    for (uint32_t local = 0; local < job->local_count; local++) {
        rte_sighting seen = look_at_rank(job, local);
        rte_write_u32(&body, job->ranks[local].rank);
        write_sighting(&body, &seen);
    }
    rte_daemon_send(delivery->daemon, 0, RTE_MSG_SIGHTINGS, &body);
}

const char *rte_sighting_state(const rte_sighting *rank)
{
    if (!rank->answered || !rank->pid)
        return rank->answered ? "starting" : "no answer";
    switch (rank->process.state) {
    case 'R':
        return "running";
    case 'D':
        return "waiting for I/O";
    case 'T':
    case 't':
        return "stopped";
    case 'Z':
    case 'X':
    case 0:
        return "exited";
    default:
        return "sleeping";
    }
}

#endif
