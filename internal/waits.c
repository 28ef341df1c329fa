/* waits.c - groups the ranks that wait alike, finds whom they wait for, and looks for a cycle. */
#include "internal/waits.h"

#ifndef RTE_MINIMAL

#include <stdlib.h>

enum { MOST_GROUPS_SHOWN = 10, MOST_RUNS_SHOWN = 8, MOST_DESCRIBED = 3, LONGEST_CYCLE_SHOWN = 16 };

typedef struct waiter {
    rte_wait_note wait;
    uint32_t rank;
} waiter;

/* Ranks that wait in the same call for the same thing, in rising order. */
typedef struct wait_group {
    const waiter *first;
    uint32_t count;
} wait_group;

typedef struct wait_graph {
    const rte_job *job;
    const rte_sighting *ranks;
    wait_group *groups;
    uint32_t group_count;
    uint32_t *awaited; /* by rank: one that it waits for and that itself waits, or RTE_NONE */
    uint32_t *numbers; /* room for a list of ranks */
    uint32_t *walk_of; /* by rank, while a cycle is sought */
    rte_writer line;
} wait_graph;

/* The graph */

static bool is_in_job(const wait_graph *graph, rte_name name)
{
    return name.job == graph->job->id && name.rank < graph->job->size;
}

/* In a collective over a list all wait for its first member, and only that knows who is missing. */
static rte_wait_note true_wait(const wait_graph *graph, uint32_t rank)
{
    rte_wait_note wait = graph->ranks[rank].wait;
    bool is_message = wait.activity == RTE_IN_SEND || wait.activity == RTE_IN_RECEIVE;
    if (is_message || !is_in_job(graph, wait.peer))
        return wait;
    const rte_wait_note *first = &graph->ranks[wait.peer.rank].wait;
    bool is_same_call = first->activity == wait.activity && first->series == wait.series &&
                        first->number == wait.number && first->peer.rank != rank;
    return is_same_call ? *first : wait;
}

static int compare_waits(const rte_wait_note *a, const rte_wait_note *b)
{
    uint64_t keys[][2] = { { a->activity, b->activity },
                           { a->series, b->series },
                           { a->peer.job, b->peer.job },
                           { a->peer.rank, b->peer.rank },
                           { a->number, b->number } };
    for (size_t i = 0; i < RTE_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static int compare_waiters(const void *one, const void *other)
{
    const waiter *a = one, *b = other;
    int order = compare_waits(&a->wait, &b->wait);
    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

static int compare_groups(const void *one, const void *other)
{
    uint32_t a = ((const wait_group *)one)->first->rank,
             b = ((const wait_group *)other)->first->rank;
    return (a > b) - (a < b);
}

static void find_groups(wait_graph *graph, waiter *waiters)
{
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < graph->job->size; rank++)
        if (graph->ranks[rank].wait.activity)
            waiters[count++] = (waiter){ true_wait(graph, rank), rank };
    qsort(waiters, count, sizeof *waiters, compare_waiters);
    for (uint32_t i = 0; i < count; i++) {
        if (i == 0 || compare_waits(&waiters[i - 1].wait, &waiters[i].wait) != 0)
            graph->groups[graph->group_count++].first = &waiters[i];
        graph->groups[graph->group_count - 1].count++;
    }
    qsort(graph->groups, graph->group_count, sizeof *graph->groups, compare_groups);
}

/* Puts in graph->numbers the ranks of this job that a wait is for, and returns how many. */
static uint32_t list_awaited(wait_graph *graph, const rte_wait_note *wait)
{
    if (wait->series == RTE_SERIES) {
        graph->numbers[0] = wait->peer.rank;
        return is_in_job(graph, wait->peer);
    }
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < graph->job->size; rank++)
        if (!graph->ranks[rank].answered ||
            graph->ranks[rank].entered[wait->series] - wait->number > INT32_MAX) /* counts wrap */
            graph->numbers[count++] = rank;
    return count;
}

static void link_groups(wait_graph *graph)
{
    for (uint32_t rank = 0; rank < graph->job->size; rank++)
        graph->awaited[rank] = RTE_NONE;
    for (const wait_group *group = graph->groups; group < graph->groups + graph->group_count;
         group++) {
        uint32_t awaited = RTE_NONE;
        for (uint32_t i = list_awaited(graph, &group->first->wait); i-- > 0;)
            awaited = graph->ranks[graph->numbers[i]].wait.activity ? graph->numbers[i] : awaited;
        for (uint32_t i = 0; i < group->count; i++)
            graph->awaited[group->first[i].rank] = awaited;
    }
}

/* Returns a rank on a cycle, or RTE_NONE. */
static uint32_t find_cycle(wait_graph *graph)
{
    for (uint32_t start = 0; start < graph->job->size; start++) {
        uint32_t rank = start, walk = start + 1;
        for (; rank != RTE_NONE && !graph->walk_of[rank]; rank = graph->awaited[rank])
            graph->walk_of[rank] = walk;
        if (rank != RTE_NONE && graph->walk_of[rank] == walk)
            return rank;
    }
    return RTE_NONE;
}

/* The words */

/* As in "ranks 0-4, 6-7". */
static void word_ranks(wait_graph *graph, uint32_t count)
{
    const uint32_t *ranks = graph->numbers;
    rte_write_format(&graph->line, "rank%s", count > 1 ? "s" : "");
    uint32_t first = 0;
    for (uint32_t runs = 0, last = 0; first < count && runs < MOST_RUNS_SHOWN;
         runs++, first = ++last) {
        while (last + 1 < count && ranks[last + 1] == ranks[last] + 1)
            last++;
        rte_write_format(&graph->line, last > first ? "%s %u-%u" : "%s %u", runs ? "," : "",
                         ranks[first], ranks[last]);
    }
    if (first < count)
        rte_write_format(&graph->line, " and %u more", count - first);
}

static void word_sighting(wait_graph *graph, uint32_t rank)
{
    const rte_sighting *seen = &graph->ranks[rank];
    rte_write_format(&graph->line, "rank %u (%s, ", rank, rte_job_host(graph->job, rank));
    if (seen->pid)
        rte_write_format(&graph->line, "pid %d, ", (int)seen->pid);
    rte_write_format(&graph->line, "%s)", rte_sighting_state(seen));
}

static void word_awaited(wait_graph *graph, const rte_wait_note *wait)
{
    rte_writer *line = &graph->line;
    uint32_t count = list_awaited(graph, wait);
    if (count > MOST_DESCRIBED) {
        rte_write_format(line, " for ");
        word_ranks(graph, count);
        rte_write_format(line, ", such as ");
        word_sighting(graph, graph->numbers[0]);
    }
    for (uint32_t i = 0; count <= MOST_DESCRIBED && i < count; i++) {
        rte_write_format(line, "%s", i == 0 ? " for " : i + 1 < count ? ", " : " and ");
        word_sighting(graph, graph->numbers[i]);
    }
    if (count == 0 && wait->peer.job)
        rte_write_format(line, " for rank %u of job %u", wait->peer.rank,
                         RTE_NUMBER_OF(wait->peer.job));
    else if (count == 0 && wait->activity == RTE_IN_RECEIVE)
        rte_write_format(line, " for any rank");
}

static void word_group(wait_graph *graph, const wait_group *group)
{
    const rte_wait_note *wait = &group->first->wait;
    for (uint32_t i = 0; i < group->count; i++)
        graph->numbers[i] = group->first[i].rank;
    word_ranks(graph, group->count);
    if (graph->job->spec.parent.job)
        rte_write_format(&graph->line, " of job %u", graph->job->number);
    const char *place = wait->activity == RTE_IN_JOB         ? "for a"
                        : wait->activity == RTE_IN_ALLGATHER ? "in an"
                                                             : "in a";
    rte_write_format(&graph->line, " wait%s %s %s", group->count > 1 ? "" : "s", place,
                     rte_activity_name(wait->activity));
    word_awaited(graph, wait);
    if ((wait->activity == RTE_IN_SEND || wait->activity == RTE_IN_RECEIVE) &&
        wait->number != RTE_ANY_TAG)
        rte_write_format(&graph->line, ", tag %u", wait->number);
}

static void word_cycle(wait_graph *graph, uint32_t start)
{
    rte_write_format(&graph->line,
                     "a cycle of waits, and so a deadlock unless a message is on its way: rank %u",
                     start);
    uint32_t length = 1;
    for (uint32_t rank = graph->awaited[start]; rank != start; rank = graph->awaited[rank])
        if (++length <= LONGEST_CYCLE_SHOWN)
            rte_write_format(&graph->line, " -> rank %u", rank);
    if (length > LONGEST_CYCLE_SHOWN)
        rte_write_format(&graph->line, " -> %u more", length - LONGEST_CYCLE_SHOWN);
    rte_write_format(&graph->line, " -> rank %u", start);
}

static void say_line(wait_graph *graph, void (*say)(void *, const char *), void *context)
{
    if (!graph->line.failed)
        say(context, (const char *)graph->line.data);
    graph->line.size = 0;
}

bool rte_describe_waits(const rte_job *job, const rte_sighting *by_rank,
                        void (*say)(void *context, const char *line), void *context)
{
    rte_pool pool = { 0 };
    waiter *waiters = rte_pool_alloc(&pool, job->size, sizeof *waiters);
    wait_graph graph = { .job = job,
                         .ranks = by_rank,
                         .groups = rte_pool_alloc(&pool, job->size, sizeof(wait_group)),
                         .awaited = rte_pool_alloc(&pool, job->size, sizeof(uint32_t)),
                         .numbers = rte_pool_alloc(&pool, job->size, sizeof(uint32_t)),
                         .walk_of = rte_pool_alloc(&pool, job->size, sizeof(uint32_t)) };
    uint32_t cycle = RTE_NONE, unshown = 0;
    if (!pool.failed) {
        find_groups(&graph, waiters);
        link_groups(&graph);
        cycle = find_cycle(&graph);
    }
    for (uint32_t i = 0; i < graph.group_count; i++) {
        if (i < MOST_GROUPS_SHOWN) {
            word_group(&graph, &graph.groups[i]);
            say_line(&graph, say, context);
        } else {
            unshown += graph.groups[i].count;
        }
    }
    if (unshown) {
        rte_write_format(&graph.line, "and %u more wait", unshown);
        say_line(&graph, say, context);
    }
    if (cycle != RTE_NONE) {
        word_cycle(&graph, cycle);
        say_line(&graph, say, context);
    }
    rte_writer_clear(&graph.line);
    rte_pool_clear(&pool);
    return graph.group_count > 0;
}

#endif
