/* collect.c - the daemon's part in the collectives of rte.h that take in a whole job. */
#include "internal/daemon/service.h"

#include "internal/daemon/trace.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A larger result is written once, to shared memory, instead of once for each rank. */
enum { LARGE_RESULT = 32 * 1024 };

typedef struct waiting_rank {
    rte_node node;
    rte_client *client;
    uint32_t request;
    uint32_t number; /* of its barrier on the board, or of its collective */
    size_t host_keys_size;
    uint8_t host_keys[]; /* kept from the others until the fence completes */
} waiting_rank;

static bool start_waiting(rte_list *list, rte_client *client, uint32_t request, uint32_t number,
                          rte_bytes host_keys)
{
    waiting_rank *waiter = malloc(sizeof *waiter + host_keys.size);
    if (!waiter)
        return rte_daemon_check(client->service->job->daemon, false);
    *waiter = (waiting_rank){
        .client = client, .request = request, .number = number, .host_keys_size = host_keys.size
    };
    memcpy(waiter->host_keys, host_keys.data, host_keys.size);
    rte_list_append(list, waiter);
    return true;
}

static void stop_waiting(rte_list *list, waiting_rank *waiter)
{
    rte_list_remove(list, waiter);
    free(waiter);
}

static void refuse_waiter(const waiting_rank *waiter, const rte_error *why)
{
    rte_writer cause = { 0 };
    rte_write_string(&cause, why->text);
    rte_service_answer(waiter->client, waiter->request, why->status, rte_written(&cause));
    rte_writer_clear(&cause);
}

static void refuse_for_absence(const waiting_rank *waiter, uint32_t rank)
{
    rte_error why;
    rte_fail(&why, RTE_ELOST, "rank %u on %s has ended without joining this collective", rank,
             rte_job_host(waiter->client->service->job, rank));
    refuse_waiter(waiter, &why);
}

/* The board */

static size_t board_size(const rte_service *service)
{
    return (RTE_BOARD_RANKS + (size_t)service->job->local_count) * sizeof *service->board;
}

bool rte_collect_prepare(rte_service *service)
{
    if (service->board)
        return true;
    rte_close(&service->board_fd);
    service->board_fd = rte_shared_memory(board_size(service));
    void *board =
        mmap(NULL, board_size(service), PROT_READ | PROT_WRITE, MAP_SHARED, service->board_fd, 0);
    service->board = board == MAP_FAILED ? NULL : board;
    return service->board;
}

/* Returns the job's size if all have arrived, a rank that never will, or else RTE_NONE. */
static uint32_t barrier_outcome(const rte_service *service, uint32_t barrier)
{
    uint32_t size = service->job->size, rank = rte_board_laggard(service->board, size, barrier, 0);
    if (rank == size)
        return size;
    for (; rank < size; rank = rte_board_laggard(service->board, size, barrier, rank + 1))
        if (service->clients[rank].gone)
            return rank;
    return RTE_NONE;
}

static void wake_sleepers(rte_service *service)
{
    uint32_t barrier = 0, outcome = 0;
    bool known = false;
    RTE_EACH(waiting_rank, sleeper, &service->sleepers) {
        if (!known || sleeper->number != barrier)
            outcome = barrier_outcome(service, barrier = sleeper->number);
        known = true;
        if (outcome == RTE_NONE)
            continue;
        if (outcome == service->job->size)
            rte_service_answer(sleeper->client, sleeper->request, RTE_OK, (rte_bytes){ 0 });
        else
            refuse_for_absence(sleeper, outcome);
        stop_waiting(&service->sleepers, sleeper);
    }
    if (service->board && !service->sleepers.first)
        service->board[RTE_BOARD_SLEEPERS].value = 0;
}

void rte_collect_sleep(rte_client *client, rte_reader *body)
{
    rte_service *service = client->service;
    uint32_t request = rte_read_u32(body), barrier = rte_read_u32(body);
    body->bad = body->bad || service->job->host_count > 1;
    if (body->bad ||
        !start_waiting(&service->sleepers, client, request, barrier, (rte_bytes){ "", 0 }))
        return;
    /* Either the last to arrive sees this flag, or we see that it has arrived. */
    service->board[RTE_BOARD_SLEEPERS].value = 1;
    wake_sleepers(service);
}

/* Collectives over the tree */

static void refuse_if_doomed(rte_service *service, waiting_rank *waiter)
{
    if (waiter->number <= service->earliest_gone.collectives)
        return;
    refuse_for_absence(waiter, service->earliest_gone.rank);
    stop_waiting(&service->collectors, waiter);
}

void rte_collect_review(rte_service *service)
{
    wake_sleepers(service);
    RTE_EACH(waiting_rank, waiter, &service->collectors)
        refuse_if_doomed(service, waiter);
}

static bool add_keys(rte_service *service, rte_bytes records)
{
    bool added = records.size == 0 || rte_keys_add(&service->keys, records);
    rte_keys_drop_retired(&service->keys);
    return added;
}

static rte_status complete_fence(rte_service *service, uint64_t number, rte_bytes result,
                                 rte_error *why)
{
    rte_job *job = service->job;
    rte_writer records = { 0 };
    for (rte_reader parts = rte_reading(result); rte_reader_more(&parts);) {
        rte_bytes data = rte_read_contribution(&parts).data;
        rte_write_raw(&records, data.data, data.size);
    }
    bool added = !records.failed && add_keys(service, rte_written(&records));
    RTE_EACH(waiting_rank, waiter, &service->collectors)
        if (waiter->number == number)
            added = added &&
                    add_keys(service, (rte_bytes){ waiter->host_keys, waiter->host_keys_size });
    if (added && job->spec.parent_keys.size && job->ranks->rank == 0 && service->fences == 0) {
        rte_writer body = rte_body_of(job->number);
        rte_daemon_send_data(job->daemon, 0, RTE_MSG_CHILD_KEYS, &body, rte_written(&records));
    }
    rte_writer_clear(&records);
    return added ? RTE_OK : rte_fail(why, RTE_ENOMEM, "no room for the job's keys");
}

static int share_result(rte_bytes result)
{
    int fd = result.size >= LARGE_RESULT ? rte_shared_memory(0) : -1;
    if (fd >= 0 && rte_write_all(fd, result) != 0)
        rte_close(&fd);
    return fd;
}

static void on_collected(void *context, const rte_coll_key *key, rte_bytes result)
{
    rte_service *service = context;
    rte_error why = { .status = RTE_OK };
    rte_collective_kind kind;
    if (rte_agree_on_kind(result, &kind, &why) == RTE_OK && kind == RTE_FENCE)
        complete_fence(service, key->id, result, &why);
    if (kind == RTE_FENCE || kind == RTE_BARRIER)
        result.size = 0;
    if (kind == RTE_FENCE)
        rte_trace_fence(service->job, ++service->fences);
    int fd = share_result(result);
    RTE_EACH(waiting_rank, waiter, &service->collectors) {
        if (waiter->number != key->id)
            continue;
        rte_service_share_keys(waiter->client);
        if (why.status != RTE_OK) {
            refuse_waiter(waiter, &why);
        } else if (fd < 0) {
            rte_service_answer(waiter->client, waiter->request, RTE_OK, result);
        } else {
            rte_writer head = rte_body_of(waiter->request);
            rte_service_tell_with_fd(waiter->client, RTE_CALL_LARGE_ANSWER, &head, (rte_bytes){ 0 },
                                     fd);
        }
        stop_waiting(&service->collectors, waiter);
    }
    rte_close(&fd);
}

void rte_collect_enter(rte_client *client, rte_reader *body)
{
    rte_service *service = client->service;
    rte_job *job = service->job;
    uint32_t request = rte_read_u32(body);
    rte_bytes host_keys = rte_read_blob(body), contribution = rte_read_rest(body);
    rte_reader check = rte_reading(contribution);
    rte_read_contribution(&check);
    body->bad = body->bad || check.bad || check.left;
    if (body->bad)
        return;
    uint32_t number = ++job->ranks[client->local].collectives;
    if (!start_waiting(&service->collectors, client, request, number, host_keys))
        return;
    refuse_if_doomed(service, service->collectors.last);
    rte_writer everyone = { 0 };
    rte_write_name(&everyone, (rte_name){ job->id, RTE_ANY_RANK });
    rte_coll_key key = { number, rte_written(&everyone) };
    rte_daemon_check(job->daemon,
                     !everyone.failed && rte_coll_enter(&job->daemon->coll, &key, contribution,
                                                        on_collected, service) == RTE_OK);
    rte_writer_clear(&everyone);
}

void rte_collect_clear(rte_service *service)
{
    while (service->sleepers.first)
        free(rte_list_pop(&service->sleepers));
    while (service->collectors.first)
        free(rte_list_pop(&service->collectors));
    if (service->board)
        munmap(service->board, board_size(service));
    rte_close(&service->board_fd);
}
