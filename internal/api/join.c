/* join.c - finds this process's daemon: rterun's, or one that the ranks set up for themselves. */
#include "internal/api/context.h"

#include "internal/api/guest.h"
#include "internal/pmi/pmi.h"
#include "internal/pmi/pmi_client.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

static rte_status come_in(rte_ctx *ctx, int door, const char *card_door, uint32_t rank)
{
    int pair[2] = { -1, -1 };
    bool knocked = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) == 0 &&
                   rte_knock(door, card_door, rank, pair[1]);
    if (!knocked)
        rte_fail(&ctx->error, RTE_ELOST, "cannot reach the daemon: %s", strerror(errno));
    ctx->socket = pair[0];
    rte_close(&pair[1]);
    return knocked ? RTE_OK : RTE_ELOST;
}

static rte_status join_under_rterun(rte_ctx *ctx, const char *door_text)
{
    const char *rank_text = getenv("RTE_RANK");
    uint32_t door, rank;
    int type = 0;
    if (!rank_text || !rte_parse_u32(rank_text, RTE_MAX_RANKS, &rank) ||
        !rte_parse_u32(door_text, INT32_MAX, &door) ||
        getsockopt((int)door, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof type }) != 0 ||
        type != SOCK_DGRAM)
        return rte_fail(
            &ctx->error, RTE_EPROTO,
            "rterun started this rank, but RTE_FD=%s is no longer its socket; a wrapper "
            "must leave that descriptor open",
            door_text);
    rte_status status = come_in(ctx, (int)door, "", rank);
    close((int)door);
    return status;
}

static rte_status join_alone(rte_ctx *ctx)
{
    rte_guest_card card;
    if (!(ctx->guest = rte_guest_new(true, &card, &ctx->error)) ||
        rte_guest_start(ctx->guest, &ctx->error) != RTE_OK)
        return ctx->error.status;
    return come_in(ctx, -1, card.door, 0);
}

/* Under another launcher, whose PMI carries the few facts that the daemons need:
 *
 *     host-R      the host of rank R            leader-R    the lowest rank on that host
 *     door-L      how to reach leader L's daemon from its host, and  tree-L  from its parent */

typedef struct abroad {
    rte_ctx *ctx;
    uint32_t rank, size;
} abroad;

static bool put_fact(const abroad *job, const char *kind, uint32_t rank, const char *value)
{
    char key[RTE_PMI_KEY_MAX];
    snprintf(key, sizeof key, "rte-%s-%u", kind, rank);
    return rte_pmi_client_put(job->ctx->pmi, key, value, &job->ctx->error) == RTE_OK;
}

static bool get_fact(const abroad *job, const char *kind, uint32_t rank, char *value)
{
    char key[RTE_PMI_KEY_MAX];
    snprintf(key, sizeof key, "rte-%s-%u", kind, rank);
    return rte_pmi_client_get(job->ctx->pmi, key, value, &job->ctx->error) == RTE_OK;
}

static bool share_facts(const abroad *job)
{
    return rte_pmi_client_barrier(job->ctx->pmi, &job->ctx->error) == RTE_OK;
}

/* Only rank 0 reads every host, which keeps the number of requests linear. */
static bool choose_leaders(const abroad *job, rte_strings *hosts, rte_table *leaders,
                           rte_pool *pool)
{
    char host[RTE_PMI_VALUE_MAX];
    for (uint32_t rank = 0; rank < job->size; rank++) {
        if (!get_fact(job, "host", rank, host))
            return false;
        rte_strings_add(hosts, pool, rte_pool_copy(pool, host, strlen(host)));
        char *leader = rte_table_get(leaders, host, strlen(host));
        if (!leader && (leader = rte_pool_format(pool, "%u", rank)))
            pool->failed |= !rte_table_set(leaders, host, strlen(host), leader);
        if (pool->failed)
            return !rte_fail_memory(&job->ctx->error);
        if (!put_fact(job, "leader", rank, leader))
            return false;
    }
    return true;
}

static bool lead_host(const abroad *job)
{
    rte_guest_card card;
    rte_ctx *ctx = job->ctx;
    return (ctx->guest = rte_guest_new(job->rank == 0, &card, &ctx->error)) &&
           put_fact(job, "door", job->rank, card.door) &&
           (job->rank == 0 || put_fact(job, "tree", job->rank, card.invitation));
}

static bool describe_ranks(const abroad *job, const rte_strings *hosts, const rte_table *leaders)
{
    char invitation[RTE_PMI_VALUE_MAX];
    for (uint32_t rank = 0; rank < hosts->count; rank++) {
        const char *host = hosts->items[rank];
        bool to_call =
            rank > 0 && strtoul(rte_table_get(leaders, host, strlen(host)), NULL, 10) == rank;
        if (to_call && !get_fact(job, "tree", rank, invitation))
            return false;
        if (!rte_guest_add_rank(job->ctx->guest, host, to_call ? invitation : NULL))
            return !rte_fail_memory(&job->ctx->error);
    }
    return true;
}

static rte_status join_abroad(const abroad *job)
{
    rte_ctx *ctx = job->ctx;
    struct utsname system;
    uname(&system);
    rte_pool pool = { 0 };
    rte_strings hosts = { 0 };
    rte_table leaders = { 0 };
    char text[RTE_PMI_VALUE_MAX] = "";
    bool ready = put_fact(job, "host", job->rank, system.nodename) && share_facts(job) &&
                 (job->rank != 0 || choose_leaders(job, &hosts, &leaders, &pool)) &&
                 share_facts(job) && get_fact(job, "leader", job->rank, text);
    uint32_t leader = (uint32_t)strtoul(text, NULL, 10);
    ready = ready && (leader != job->rank || lead_host(job)) && share_facts(job) &&
            describe_ranks(job, &hosts, &leaders) && get_fact(job, "door", leader, text) &&
            (!ctx->guest || rte_guest_start(ctx->guest, &ctx->error) == RTE_OK);
    rte_table_clear(&leaders, NULL);
    rte_pool_clear(&pool);
    return ready ? come_in(ctx, -1, text, job->rank) : ctx->error.status;
}

static rte_status join_first_time(rte_ctx *ctx)
{
    const char *door = getenv("RTE_FD");
    if (door)
        return join_under_rterun(ctx, door);
    abroad job = { .ctx = ctx };
    if (rte_pmi_client_open(&ctx->pmi, &job.rank, &job.size, &ctx->foreign_app, &ctx->error) !=
        RTE_OK)
        return ctx->error.status;
    return ctx->pmi ? join_abroad(&job) : join_alone(ctx);
}

/* The launcher's variables must stay, for MPI's sake. RTE_CLAIMED names the process that has taken
 * the rank that they describe, which tells its children that they have not. */
rte_status rte_join(rte_ctx *ctx)
{
    char us[16];
    snprintf(us, sizeof us, "%d", (int)getpid());
    const char *claimant = getenv("RTE_CLAIMED");
    if (claimant && strcmp(claimant, us) == 0)
        return rte_fail(&ctx->error, RTE_EINVAL, "this process has already called rte_init");
    rte_status status = claimant ? join_alone(ctx) : join_first_time(ctx);
    return status == RTE_OK && setenv("RTE_CLAIMED", us, 1) != 0 ? rte_fail_memory(&ctx->error)
                                                                 : status;
}
