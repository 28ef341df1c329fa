/* waits.c - groups the ranks that wait alike, finds whom they wait for, and looks for a cycle. */
#include "internal/launcher/waits.h"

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

    /* While a cycle is sought */
    enum { GROUP_UNSEEN, GROUP_ON_PATH, GROUP_ON_NO_CYCLE } mark;
    uint32_t awaited; /* the rank to which the path goes on */
    struct wait_group *came_from;
} wait_group;

typedef struct wait_graph {
    const rte_job *job;
    const rte_sighting *ranks;
    wait_group *groups;
    uint32_t group_count;
    wait_group **group_of; /* by rank; NULL if it does not wait */
    uint32_t *numbers;     /* room for a list of ranks */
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
    for (uint32_t group = 0; group < graph->group_count; group++)
        for (uint32_t i = 0; i < graph->groups[group].count; i++)
            graph->group_of[graph->groups[group].first[i].rank] = &graph->groups[group];
}

/* A rank's own note can be ahead of its daemon, which may not have read the call yet. */
static bool has_entered(const rte_sighting *seen, const rte_wait_note *collective)
{
    bool says_so = seen->wait.activity && seen->wait.series == collective->series &&
                   seen->wait.number - collective->number <= INT32_MAX; /* counts wrap */
    return says_so ||
           (seen->answered && seen->entered[collective->series] - collective->number <= INT32_MAX);
}

/* The first rank of this job, from `rank` on, that a wait is for; or RTE_NONE. */
static uint32_t next_awaited(const wait_graph *graph, const rte_wait_note *wait, uint32_t rank)
{
    if (wait->series == RTE_NO_SERIES)
        return is_in_job(graph, wait->peer) && wait->peer.rank >= rank ? wait->peer.rank : RTE_NONE;
    while (rank < graph->job->size && has_entered(&graph->ranks[rank], wait))
        rank++;
    return rank < graph->job->size ? rank : RTE_NONE;
}

/* Puts them all in graph->numbers, and returns how many. */
static uint32_t list_awaited(wait_graph *graph, const rte_wait_note *wait)
{
    uint32_t count = 0;
    for (uint32_t rank = 0; (rank = next_awaited(graph, wait, rank)) != RTE_NONE; rank++)
        graph->numbers[count++] = rank;
    return count;
}

/* Searches depth first, since any one of those missing from a collective may lead back to it.
 * Returns a rank on a cycle, or RTE_NONE. */
static uint32_t find_cycle_from(const wait_graph *graph, wait_group *group)
{
    while (group && group->mark != GROUP_ON_NO_CYCLE) {
        group->awaited = next_awaited(graph, &group->first->wait,
                                      group->mark == GROUP_UNSEEN ? 0 : group->awaited + 1);
        if (group->awaited == RTE_NONE) {
            group->mark = GROUP_ON_NO_CYCLE;
            group = group->came_from;
            continue;
        }
        group->mark = GROUP_ON_PATH;
        wait_group *next = graph->group_of[group->awaited];
        if (next && next->mark == GROUP_ON_PATH)
            return group->awaited;
        if (next && next->mark == GROUP_UNSEEN) {
            next->came_from = group;
            group = next;
        }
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

static void word_cycle(wait_graph *graph, uint32_t member)
{
    uint32_t start = member;
    for (uint32_t rank = member; (rank = graph->group_of[rank]->awaited) != member;)
        start = RTE_MIN(start, rank);
    rte_write_format(&graph->line,
                     "a cycle of waits, and so a deadlock unless a message is on its way: rank %u",
                     start);
    uint32_t length = 1;
    for (uint32_t rank = start; (rank = graph->group_of[rank]->awaited) != start;)
        if (++length <= LONGEST_CYCLE_SHOWN)
            rte_write_format(&graph->line, " -> rank %u", rank);
    if (length > LONGEST_CYCLE_SHOWN)
        rte_write_format(&graph->line, " -> %u more", length - LONGEST_CYCLE_SHOWN);
    rte_write_format(&graph->line, " -> rank %u", start);
}

/* Returns whether there are any. */
static bool word_unanswered(wait_graph *graph)
{
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < graph->job->size; rank++)
        if (!graph->ranks[rank].answered)
            graph->numbers[count++] = rank;
    if (count == 0)
        return false;
    rte_write_format(&graph->line, "nothing is known of ");
    word_ranks(graph, count);
    rte_write_format(&graph->line, ": %s does not answer",
                     rte_job_host(graph->job, graph->numbers[0]));
    return true;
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
                         .group_of = rte_pool_alloc(&pool, job->size, sizeof(wait_group *)),
                         .numbers = rte_pool_alloc(&pool, job->size, sizeof(uint32_t)) };
    uint32_t cycle = RTE_NONE, unshown = 0;
    if (!pool.failed)
        find_groups(&graph, waiters);
    for (uint32_t i = 0; i < graph.group_count && cycle == RTE_NONE; i++)
        cycle = find_cycle_from(&graph, &graph.groups[i]);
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
    /* Or it would seem that nobody waits. */
    bool is_unknown = !pool.failed && graph.group_count == 0 && word_unanswered(&graph);
    if (is_unknown)
        say_line(&graph, say, context);
    rte_writer_clear(&graph.line);
    rte_pool_clear(&pool);
    return graph.group_count > 0 || is_unknown;
}

#endif
