/* waits.c - ranks that wait for ever, to be looked at, and ranks that are busy, to be traced. */
#include "test/api/scenario.h"

#include <time.h>
#include <unistd.h>

enum { TAG = 7, MOST_LISTED = 8 };

static bool is_call(const char *call, const char *name)
{
    return strncmp(call, name, strlen(name)) == 0;
}

static rte_name named_by(const char *rank)
{
    if (strcmp(rank, "parent") == 0)
        return rte_parent(rte);
    return sibling(strcmp(rank, "any") == 0 ? RTE_ANY_RANK : (uint32_t)strtoul(rank, NULL, 10));
}

/* A collective's operand is its members, a digit each; without one it takes in the job. */
static void make_call(const char *call)
{
    const char *operand = strchr(call, ':') ? strchr(call, ':') + 1 : "";
    rte_name members[MOST_LISTED];
    rte_group list = { members, 0 };
    for (; list.count < MOST_LISTED && operand[list.count]; list.count++)
        members[list.count] = sibling((uint32_t)(operand[list.count] - '0'));
    const rte_group *group = list.count ? &list : NULL;
    static char data[4 * RTE_SEND_WINDOW];
    rte_block *blocks = NULL;

    if (is_call(call, "barrier"))
        OK(rte_barrier(rte, group, NULL));
    else if (is_call(call, "fence"))
        OK(rte_fence(rte, NULL));
    else if (is_call(call, "broadcast"))
        OK(rte_broadcast(rte, group, myself(), data, 1, NULL));
    else if (is_call(call, "allgather"))
        OK(rte_allgather(rte, group, data, 1, &blocks, NULL));
    else if (is_call(call, "send"))
        OK(rte_send(rte, named_by(operand), TAG, data, sizeof data, NULL));
    else if (is_call(call, "receive"))
        OK(rte_receive(rte, named_by(operand), TAG, data, sizeof data, NULL, NULL));
    else if (is_call(call, "lookup"))
        OK(rte_lookup(rte, "unpublished", RTE_FOREVER, data));
    else if (is_call(call, "spawn"))
        spawn_scenario("awaits_its_parent", 2);
    else
        CHECK_TEXT(call, "idle");
    free(blocks);
}

/* Rank N makes the call that argument N names, such as barrier:012 or receive:any, and then sleeps.
 * The collectives before it must not be mistaken for that one. */
SCENARIO(calls)
{
    OK(rte_fence(rte, NULL));
    OK(rte_barrier(rte, NULL, NULL));
    announce();
    make_call(arguments[my_rank]);
    pause();
}

SCENARIO(awaits_its_parent)
{
    make_call("receive:parent");
}

/* Uses a third of a second of CPU and 64 MB, and then spins. */
SCENARIO(uses_cpu_and_memory)
{
    void *memory = new_pattern(64 * MB, 0);
    while (clock() < CLOCKS_PER_SEC / 3)
        continue;
    announce();
    while (has_pattern(memory, 64 * MB, 0))
        continue;
}

/* Messages go round a ring in requests that overlap, between fences, until the file "go" exists. */
SCENARIO(rings_until_told)
{
    for (bool told = false; !told;) {
        char sent[100] = "", received[100];
        rte_request *sending, *receiving;
        OK(rte_fence(rte, NULL));
        OK(rte_receive(rte, sibling((my_rank + job_size - 1) % job_size), TAG, received,
                       sizeof received, NULL, &receiving));
        OK(rte_send(rte, sibling((my_rank + 1) % job_size), TAG, sent, sizeof sent, &sending));
        OK(rte_wait(rte, sending, RTE_FOREVER));
        OK(rte_wait(rte, receiving, RTE_FOREVER));
        told = file_exists("go");
        OK(rte_broadcast(rte, NULL, sibling(0), &told, sizeof told, NULL));
        usleep(10000); /* keeps the trace small */
    }
}
