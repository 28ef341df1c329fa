/* collectives.c - barrier, broadcast and allgather. */
#include "test/api/scenario.h"

enum { MAX_RANKS = 16 };

static void broadcast(const rte_group *group, rte_name root, size_t size)
{
    void *data = new_pattern(size, is_me(root) ? root.rank : 99);
    OK(rte_broadcast(rte, group, root, data, size, NULL));
    CHECK(has_pattern(data, size, root.rank));
    free(data);
}

/* Each member gives `unit` bytes times its rank. */
static void allgather(const rte_group *group, const rte_name *order, size_t count, size_t unit)
{
    void *data = new_pattern(unit * my_rank, my_rank);
    rte_block *blocks;
    OK(rte_allgather(rte, group, data, unit * my_rank, &blocks, NULL));
    free(data);
    for (size_t i = 0; i < count; i++) {
        CHECK(same_name(blocks[i].from, order[i]));
        CHECK_EQ(blocks[i].size, unit * order[i].rank);
        CHECK_EQ((uintptr_t)blocks[i].data % _Alignof(max_align_t), 0);
        CHECK(has_pattern(blocks[i].data, blocks[i].size, order[i].rank));
    }
    free(blocks);
}

static void allgather_in_job(const rte_group *group, size_t unit)
{
    rte_name order[MAX_RANKS];
    uint32_t count = job_size;
    CHECK(count <= MAX_RANKS);
    for (uint32_t rank = 0; rank < count; rank++)
        order[rank] = sibling(rank);
    allgather(group, order, count, unit);
}

SCENARIO(a_barrier_waits_for_the_last)
{
    if (is_me(last_rank())) {
        for (uint32_t rank = 0; rank < job_size - 1; rank++)
            receive_number(sibling(rank));
        OK(rte_barrier(rte, NULL, NULL));
        return;
    }
    rte_request *barrier;
    OK(rte_barrier(rte, NULL, &barrier));
    RETURNS(RTE_EAGAIN, rte_wait(rte, barrier, A_MOMENT));
    send_number(last_rank(), 0);
    OK(rte_wait(rte, barrier, RTE_FOREVER));
}

SCENARIO(broadcasts)
{
    for (uint32_t root = 0; root < job_size; root++) {
        broadcast(NULL, sibling(root), 0);
        broadcast(NULL, sibling(root), 1);
        broadcast(NULL, sibling(root), 100 * KB + 1);
    }
    broadcast(NULL, last_rank(), 8 * MB);
}

SCENARIO(allgathers)
{
    rte_name everyone = sibling(RTE_ANY_RANK);
    allgather_in_job(NULL, 0);
    allgather_in_job(NULL, 3);
    allgather_in_job(&(rte_group){ &everyone, 1 }, 3);
    allgather_in_job(NULL, 300 * KB + 1);
}

/* The odd and the even ranks, each from the highest down, make different numbers of calls. */
SCENARIO(collectives_of_groups)
{
    rte_name members[MAX_RANKS];
    rte_group half = { members, 0 };
    for (uint32_t rank = job_size; rank-- > 0;)
        if (rank % 2 == my_rank % 2)
            members[half.count++] = sibling(rank);
    CHECK(half.count > 0);
    for (size_t round = 0; round < 5 + 20 * (my_rank % 2); round++) {
        OK(rte_barrier(rte, &half, NULL));
        broadcast(&half, members[round % half.count], 1000);
        allgather(&half, members, half.count, 10);
    }

    rte_name me = myself();
    allgather(&(rte_group){ &me, 1 }, &me, 1, 10);
}

/* Each rank is in two pairs, and all begin with the one on their right. */
SCENARIO(overlapping_groups)
{
    rte_name right[] = { myself(), sibling((my_rank + 1) % job_size) };
    rte_name left[] = { sibling((my_rank + job_size - 1) % job_size), myself() };
    rte_request *first;
    OK(rte_barrier(rte, &(rte_group){ right, 2 }, &first));
    OK(rte_barrier(rte, &(rte_group){ left, 2 }, NULL));
    OK(rte_wait(rte, first, RTE_FOREVER));
}

SCENARIO(many_collectives_under_way)
{
    enum { AT_ONCE = 20 };
    uint32_t numbers[AT_ONCE];
    rte_request *broadcasts[AT_ONCE], *barriers[AT_ONCE];
    for (uint32_t i = 0; i < AT_ONCE; i++) {
        rte_name root = sibling(i % job_size);
        numbers[i] = is_me(root) ? i : UINT32_MAX;
        OK(rte_broadcast(rte, NULL, root, &numbers[i], sizeof *numbers, &broadcasts[i]));
        OK(rte_barrier(rte, NULL, my_rank % 2 ? &barriers[i] : NULL));
    }
    for (uint32_t i = AT_ONCE; i-- > 0;) {
        if (my_rank % 2)
            OK(rte_wait(rte, barriers[i], RTE_FOREVER));
        OK(rte_wait(rte, broadcasts[i], RTE_FOREVER));
        CHECK_EQ(numbers[i], i);
    }
}

SCENARIO(bad_collectives)
{
    rte_name other = sibling((my_rank + 1) % job_size);
    rte_name twice[] = { myself(), myself() };
    rte_name stranger[] = { myself(), sibling(job_size) };
    char byte = 0;
    RETURNS(RTE_EINVAL, rte_barrier(rte, &(rte_group){ twice, 2 }, NULL));
    RETURNS(RTE_EINVAL, rte_barrier(rte, &(rte_group){ twice, 0 }, NULL));
    RETURNS(RTE_EINVAL, rte_barrier(rte, &(rte_group){ &other, 1 }, NULL));
    CHECK(rte_barrier(rte, &(rte_group){ stranger, 2 }, NULL) != RTE_OK);
    RETURNS(RTE_EINVAL, rte_broadcast(rte, &(rte_group){ twice, 1 }, other, &byte, 1, NULL));
    RETURNS(RTE_EINVAL, rte_broadcast(rte, NULL, sibling(0), &byte, RTE_MAX_COLLECTIVE + 1, NULL));
    broadcast(NULL, sibling(0), 10);
}

SCENARIO(a_broadcast_of_the_wrong_size)
{
    char data[16] = "";
    if (my_rank == 0)
        memset(data, 'x', sizeof data);
    rte_status status = rte_broadcast(rte, NULL, sibling(0), data, my_rank ? 8 : 16, NULL);
    CHECK(my_rank == 0 || (status != RTE_OK && data[8] == 0));
}
