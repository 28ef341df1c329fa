/* test_coll.c - collectives on a simulated network.
 *
 *     test_coll                runs the tests
 *     test_coll DAEMONS...     checks trees of these sizes, and prints their costs as table rows
 */
#include "test/unit/simulation.h"

#include <inttypes.h>
#include <stdio.h>

/* Enough for three levels at radix 64. */
enum { DAEMONS = 100, SEEDS = 25 };

/* As long as a short key with its value. */
enum { WORD = 64 };

/* A gathering is one collective, seen from outside. A member that speaks says a word that nobody
 * else says, in any gathering, so the result can be checked against what went in. */

typedef enum manner { BARRIER, BROADCAST, ALLGATHER } manner;

typedef struct gathering gathering;

typedef struct member {
    gathering *of;
    rte_name name;
    uint32_t host;
    bool speaks;
    uint8_t word[WORD];
} member;

struct gathering {
    simulation *sim;
    manner manner;
    uint8_t names[16 * 12];
    rte_coll_key key;
    member *members;
    uint32_t member_count, entered;
    uint32_t *completions; /* by daemon */
    rte_bytes result;      /* as the first daemon to complete had it */
    gathering *next;       /* entered from the completion callback */
};

static gathering *new_gathering(simulation *sim, manner manner, uint64_t id)
{
    gathering *all = sim_alloc(sim, 1, sizeof *all);
    *all = (gathering){ .sim = sim,
                        .manner = manner,
                        .key = { id, { all->names, 0 } },
                        .completions = sim_alloc(sim, sim->size, sizeof *all->completions) };
    return all;
}

static void add_member(gathering *all, const sim_job *job, uint32_t rank)
{
    static uint32_t words_given;
    all->members =
        must(rte_pool_grow(&all->sim->pool, all->members, all->member_count, sizeof(member)));
    bool speaks = all->manner == ALLGATHER || (all->manner == BROADCAST && !all->member_count);
    member *one = &all->members[all->member_count++];
    *one = (member){
        .of = all, .name = { job->id, rank }, .host = job->hosts[rank], .speaks = speaks
    };
    for (size_t at = 0; at < WORD; at += 4)
        rte_store_u32(one->word + at, words_given);
    words_given++;
}

/* `rank` may be RTE_ANY_RANK. */
static gathering *invite(gathering *all, const sim_job *job, uint32_t rank)
{
    rte_writer name = { 0 };
    rte_write_name(&name, (rte_name){ job->id, rank });
    assert_true(all->key.members.size + name.size <= sizeof all->names);
    memcpy(all->names + all->key.members.size, name.data, name.size);
    all->key.members.size += name.size;
    rte_writer_clear(&name);
    for (uint32_t each = 0; each < job->size; each++)
        if (rank == each || rank == RTE_ANY_RANK)
            add_member(all, job, each);
    return all;
}

static gathering *whole_job(simulation *sim, manner manner, const sim_job *job)
{
    return invite(new_gathering(sim, manner, 1), job, RTE_ANY_RANK);
}

static int compare_words(const void *one, const void *other)
{
    return memcmp(one, other, WORD);
}

static void assert_each_word_is_there_once(const gathering *all)
{
    char *sorted = must(rte_pool_copy(&all->sim->pool, all->result.data, all->result.size));
    qsort(sorted, all->result.size / WORD, WORD, compare_words);
    rte_writer said = { 0 };
    for (const member *one = all->members; one < all->members + all->member_count; one++)
        rte_write_raw(&said, one->word, one->speaks ? sizeof one->word : 0);
    assert_same_bytes(((rte_bytes){ sorted, all->result.size }), rte_written(&said));
    rte_writer_clear(&said);
}

static void enter(member *one);

static void on_done(void *context, const rte_coll_key *key, rte_bytes result)
{
    gathering *all = context;
    uint32_t here = all->sim->running->router.self;
    assert_int_equal(all->entered, all->member_count);
    assert_int_equal(key->id, all->key.id);
    assert_same_bytes(key->members, all->key.members);
    if (!all->result.data) {
        all->result = (rte_bytes){ must(rte_pool_copy(&all->sim->pool, result.data, result.size)),
                                   result.size };
        assert_each_word_is_there_once(all);
    }
    assert_same_bytes(result, all->result);
    assert_int_equal(++all->completions[here], 1);
    for (uint32_t i = 0; all->next && i < all->next->member_count; i++)
        if (all->next->members[i].host == here)
            enter(&all->next->members[i]);
}

static void enter(member *one)
{
    gathering *all = one->of;
    sim_daemon *host = all->sim->running = &all->sim->daemons[one->host];
    if (!rte_route_census(&host->router, one->name, &(rte_census){ 0 }))
        return; /* its job has been ended */
    all->entered++;
    rte_bytes data = { one->word, one->speaks ? sizeof one->word : 0 };
    assert_int_equal(rte_coll_enter(&host->coll, &all->key, data, on_done, all), RTE_OK);
}

static void on_member_ready(sim_daemon *at, const sim_event *event)
{
    (void)at;
    enter(event->subject);
}

/* Has each member enter at a time of its own. */
static gathering *begin(gathering *all)
{
    for (member *one = all->members; one < all->members + all->member_count; one++)
        sim_schedule(all->sim, (sim_event){ .happen = on_member_ready,
                                            .subject = one,
                                            .at = one->host,
                                            .time = sim_soon(all->sim) });
    return all;
}

static uint32_t hosts_done(const gathering *all)
{
    uint32_t count = 0;
    for (uint32_t id = 0; id < all->sim->size; id++)
        count += all->completions[id];
    return count;
}

/* on_done() has checked each result. What is left is that all who should have one do. */
static void assert_complete(const gathering *all)
{
    for (const member *one = all->members; one < all->members + all->member_count; one++)
        assert_int_equal(all->completions[one->host], 1);
}

static void carry_out(gathering *all)
{
    sim_run(begin(all)->sim);
    assert_complete(all);
}

static const sim_job *launch_everywhere(simulation *sim, uint32_t ranks_per_host)
{
    uint32_t size = sim->size * ranks_per_host, *hosts = sim_alloc(sim, size, sizeof *hosts);
    for (uint32_t rank = 0; rank < size; rank++)
        hosts[rank] = rank / ranks_per_host;
    return sim_launch(sim, hosts, size);
}

/* Plays a scenario on a new tree for each seed. */
static void play(void **state)
{
    void (*const *scenario)(simulation *) = *state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        simulation *sim = sim_new(DAEMONS, seed);
        (*scenario)(sim);
        sim_end(sim);
    }
}

/* Results */

static void test_all_three_collectives_work_in_trees_of_every_size(void **state)
{
    (void)state;
    for (uint32_t size = 1; size <= DAEMONS; size++) {
        simulation *sim = sim_new(size, size);
        const sim_job *job = sim_launch(sim, NULL, 1 + draw(&sim->seed, 3 * size));
        for (manner manner = BARRIER; manner <= ALLGATHER; manner++)
            carry_out(whole_job(sim, manner, job));
        sim_end(sim);
    }
}

static void a_barrier_waits_for_its_last_member(simulation *sim)
{
    gathering *all = whole_job(sim, BARRIER, sim_launch(sim, NULL, 50));
    for (uint32_t i = 1; i < all->member_count; i++)
        enter(&all->members[i]);
    sim_run(sim);
    assert_int_equal(hosts_done(all), 0);
    enter(&all->members[0]);
    sim_run(sim);
    assert_complete(all);
}

static void a_contribution_that_comes_early_is_kept(simulation *sim)
{
    gathering *all = whole_job(sim, ALLGATHER, launch_everywhere(sim, 1));
    for (uint32_t rank = DAEMONS; rank-- > 0; sim_run(sim)) /* children before their parents */
        enter(&all->members[rank]);
    assert_complete(all);
}

/* Traffic */

static void a_link_carries_one_message_each_way_however_many_ranks(simulation *sim)
{
    carry_out(whole_job(sim, ALLGATHER, launch_everywhere(sim, 4)));
    assert_int_equal(sim_take_costs(sim).messages, 2 * (DAEMONS - 1));
}

static void hosts_with_no_rank_relay(simulation *sim)
{
    uint32_t hosts[] = { 0, DAEMONS - 1 }, links = 0;
    for (uint32_t at = DAEMONS - 1; at != 0; at = rte_tree_parent(at))
        links++;
    gathering *all = whole_job(sim, ALLGATHER, sim_launch(sim, hosts, 2));
    carry_out(all);
    assert_int_equal(hosts_done(all), 2);
    sim_costs costs = sim_take_costs(sim);
    assert_int_equal(costs.messages, 2 * links);
    assert_int_equal(costs.depth, 2 * links);
}

static void a_collective_climbs_no_higher_than_it_must(simulation *sim)
{
    uint32_t leaf = DAEMONS - 1;
    carry_out(whole_job(sim, ALLGATHER, sim_launch(sim, (uint32_t[]){ leaf, leaf }, 2)));
    assert_int_equal(sim_take_costs(sim).messages, 0);
    carry_out(
        whole_job(sim, ALLGATHER, sim_launch(sim, (uint32_t[]){ leaf, rte_tree_parent(leaf) }, 2)));
    assert_int_equal(sim_take_costs(sim).messages, 2);
}

/* Members */

static void a_list_of_ranks_does_not_wait_for_the_rest_of_its_job(simulation *sim)
{
    const sim_job *job = sim_launch(sim, NULL, 200);
    gathering *some = new_gathering(sim, ALLGATHER, 1);
    for (uint32_t rank = draw(&sim->seed, 20); rank < job->size; rank += 20)
        invite(some, job, rank);
    carry_out(some);
}

static void several_jobs_can_take_part_whole_or_in_part(simulation *sim)
{
    gathering *all = whole_job(sim, ALLGATHER, sim_launch(sim, NULL, 30));
    invite(all, sim_launch(sim, NULL, 5), RTE_ANY_RANK);
    carry_out(invite(all, sim_launch(sim, NULL, 9), 8));
}

static void a_daemon_need_not_know_a_job_that_began_before_it(simulation *sim)
{
    gathering *all = whole_job(sim, ALLGATHER, sim_launch_early(sim, NULL, 6, 3));
    /* The last daemon has every member that it knows of, and must still wait for the others. */
    carry_out(invite(all, sim_launch(sim, (uint32_t[]){ DAEMONS - 1 }, 1), RTE_ANY_RANK));
}

/* Several at once, and one after another */

static void collectives_that_differ_in_id_or_members_stay_apart(simulation *sim)
{
    const sim_job *jobs[] = { sim_launch(sim, NULL, 40), sim_launch(sim, NULL, 40) };
    enum { AT_ONCE = 8 };
    gathering *all[AT_ONCE];
    for (uint64_t i = 0; i < AT_ONCE; i++)
        all[i] =
            begin(invite(new_gathering(sim, ALLGATHER, i / 2 << 31), jobs[i % 2], RTE_ANY_RANK));
    sim_run(sim);
    for (size_t i = 0; i < AT_ONCE; i++)
        assert_complete(all[i]);
}

static void a_callback_can_enter_the_next_collective_under_the_same_key(simulation *sim)
{
    static const uint32_t sizes[] = { 60, 1 }; /* a job of one completes inside the call */
    for (size_t i = 0; i < RTE_COUNT(sizes); i++) {
        const sim_job *job = sim_launch(sim, NULL, sizes[i]);
        gathering *first = whole_job(sim, ALLGATHER, job), *last = first;
        for (int step = 0; step < 6; step++)
            last = last->next = whole_job(sim, (manner)(step % 3), job);
        sim_run(begin(first)->sim);
        for (const gathering *step = first; step; step = step->next)
            assert_complete(step);
    }
}

/* Routes */

/* Each daemon writes to the rank whose number is `shift` after its own. */
static sim_letter *post_letters(simulation *sim, const sim_job *job, uint32_t shift)
{
    sim_letter *letters = sim_alloc(sim, sim->size, sizeof *letters);
    for (uint32_t from = 0; from < sim->size; from++)
        sim_post(sim, from, (rte_name){ job->id, (from + shift) % job->size }, &letters[from]);
    return letters;
}

static void assert_delivered(const simulation *sim, const sim_job *job, const sim_letter *letters)
{
    for (uint32_t from = 0; from < sim->size; from++)
        if (!sim->daemons[from].lost)
            assert_int_equal(letters[from].delivered_at, job->hosts[letters[from].to.rank]);
}

/* With a rank on each daemon: every route in a tree of up to DAEMONS, and in a larger one five
 * routes from and to each daemon. */
static void assert_letters_arrive(simulation *sim, const sim_job *job)
{
    bool all = sim->size <= DAEMONS;
    for (uint32_t round = 0; round < (all ? sim->size : 5); round++) {
        uint32_t shift = all ? round : draw(&sim->seed, job->size);
        const sim_letter *letters = post_letters(sim, job, shift);
        sim_run(sim);
        assert_delivered(sim, job, letters);
    }
}

static void every_route_arrives(simulation *sim)
{
    assert_letters_arrive(sim, launch_everywhere(sim, 1));
}

static void a_link_keeps_its_order_but_others_overtake_it(simulation *sim)
{
    rte_name root = { sim_launch(sim, (uint32_t[]){ 0 }, 1)->id, 0 };
    sim_letter first[DAEMONS], second[DAEMONS];
    for (uint32_t from = 0; from < DAEMONS; from++) {
        sim_post(sim, from, root, &first[from]);
        sim_post(sim, from, root, &second[from]);
    }
    sim_run(sim);
    uint32_t overtaken = 0;
    for (uint32_t from = 1; from < DAEMONS; from++) {
        assert_true(first[from].delivered_when <= second[from].delivered_when);
        overtaken += first[from].delivered_when < first[from - 1].delivered_when;
    }
    assert_true(overtaken > 0);
}

/* Changes to the tree */

static uint32_t draw_any_but_the_root(simulation *sim)
{
    return 1 + draw(&sim->seed, sim->size - 1);
}

static void routes_and_collectives_follow_adoptions(simulation *sim)
{
    for (int adoptions = 0; adoptions < 20; adoptions++)
        sim_adopt(sim, draw_any_but_the_root(sim));
    const sim_job *job = sim_launch(sim, NULL, 150);
    assert_letters_arrive(sim, job);
    carry_out(whole_job(sim, ALLGATHER, job));
}

/* Wherever a loss strikes, on_done() sees no wrong result and sim_end() finds nothing left open. */
static void a_loss_ends_cleanly_and_spares_other_jobs(simulation *sim)
{
    const sim_job *doomed = launch_everywhere(sim, 1);
    begin(whole_job(sim, ALLGATHER, doomed));
    enum { SMALL_JOBS = 4 };
    gathering *small[SMALL_JOBS];
    const sim_job *jobs[SMALL_JOBS];
    for (size_t i = 0; i < SMALL_JOBS; i++) {
        jobs[i] = sim_launch(sim, NULL, 4);
        small[i] = begin(whole_job(sim, ALLGATHER, jobs[i]));
    }
    post_letters(sim, doomed, draw(&sim->seed, sim->size));
    const sim_letter *letters = post_letters(sim, jobs[0], 0);
    for (int losses = 0; losses < 2; losses++)
        sim_lose(sim, draw_any_but_the_root(sim), sim_soon(sim) + draw(&sim->seed, 1000));
    sim_run(sim);
    assert_true(sim_has_lost_a_rank(sim, doomed));
    for (size_t i = 0; i < SMALL_JOBS; i++)
        if (!sim_has_lost_a_rank(sim, jobs[i]))
            assert_complete(small[i]);
    if (!sim_has_lost_a_rank(sim, jobs[0]))
        assert_delivered(sim, jobs[0], letters);
}

static void the_daemons_that_are_left_can_run_a_new_job(simulation *sim)
{
    begin(whole_job(sim, BARRIER, sim_launch(sim, NULL, 300)));
    for (uint32_t losses = 0; losses <= sim->size / 1000; losses++)
        sim_lose(sim, draw_any_but_the_root(sim), sim_soon(sim));
    sim_run(sim);
    uint32_t size = 0, *hosts = sim_alloc(sim, sim->size, sizeof *hosts);
    for (uint32_t id = 0; id < sim->size; id++)
        if (!sim->daemons[id].lost)
            hosts[size++] = id;
    const sim_job *job = sim_launch(sim, hosts, size);
    const sim_letter *letters = post_letters(sim, job, draw(&sim->seed, size));
    carry_out(whole_job(sim, BROADCAST, job));
    assert_delivered(sim, job, letters);
}

static void nobody_leaves_a_barrier_that_a_lost_rank_never_entered(simulation *sim)
{
    gathering *all = whole_job(sim, BARRIER, launch_everywhere(sim, 1));
    sim_lose(sim, draw_any_but_the_root(sim), sim->now);
    sim_run(begin(all)->sim);
    assert_int_equal(hosts_done(all), 0);
}

/* Bad input */

static void test_a_key_must_be_whole_and_have_a_member_here(void **state)
{
    (void)state;
    simulation *sim = sim_new(2, 1);
    gathering *all = whole_job(sim, BARRIER, sim_launch(sim, (uint32_t[]){ 0 }, 1));
    rte_coll *root = &sim->daemons[0].coll, *child = &sim->daemons[1].coll;
    assert_int_equal(rte_coll_enter(child, &all->key, BYTES(""), on_done, all), RTE_EINVAL);
    while (all->key.members.size-- > 0)
        assert_int_equal(rte_coll_enter(root, &all->key, BYTES(""), on_done, all), RTE_EINVAL);
    sim_end(sim);
}

static void test_a_message_that_is_cut_short_or_comes_twice_is_refused(void **state)
{
    (void)state;
    simulation *sim = sim_new(2, 1);
    gathering *all = whole_job(sim, BARRIER, sim_launch(sim, (uint32_t[]){ 1, 1, 0 }, 3));
    enter(&all->members[0]);
    enter(&all->members[1]);
    sim_run(sim);
    rte_coll *root = &sim->daemons[0].coll;
    for (rte_bytes part = { sim->last_message.data, 0 }; part.size <= sim->last_message.size;
         part.size++)
        assert_int_equal(rte_coll_receive(root, 1, part), RTE_EPROTO);
    assert_int_equal(hosts_done(all), 0);
    rte_coll_abandon(root, RTE_ANY_JOB);
    rte_coll_abandon(&sim->daemons[1].coll, RTE_ANY_JOB);
    sim_end(sim);
}

/* Costs */

static void print_costs(gathering *all, const char *work)
{
    carry_out(all);
    sim_costs costs = sim_take_costs(all->sim);
    uint32_t depth = costs.depth / 2; /* the longest chain goes up the tree and down again */
    printf("| %s | %s | %u | %u | %" PRIu64 " | %" PRIu64 " | %" PRIu64 " | %" PRIu64 " |\n", work,
           RTE_TREE_NAME, all->sim->size, depth, costs.messages, costs.bytes, costs.most_messages,
           costs.most_bytes);
}

/* One rank a host. Bytes are those of coll.c, without a link's framing. */
static void measure(void **state)
{
    static void (*const scenarios[])(simulation *) = {
        routes_and_collectives_follow_adoptions,
        collectives_that_differ_in_id_or_members_stay_apart,
        a_loss_ends_cleanly_and_spares_other_jobs,
        the_daemons_that_are_left_can_run_a_new_job,
    };
    for (char **word = *state; *word; word++) {
        uint32_t size = 0;
        if (!rte_parse_u32(*word, 1000000, &size) || size < 2)
            fail_msg("\"%s\" is not a number of daemons from 2 to 1000000", *word);
        simulation *sim = sim_new(size, 1);
        const sim_job *job = launch_everywhere(sim, 1);
        print_costs(whole_job(sim, BARRIER, job), "Barrier");
        print_costs(whole_job(sim, ALLGATHER, job), "Key exchange");
        assert_letters_arrive(sim, job);
        sim_end(sim);
        for (size_t i = 0; i < RTE_COUNT(scenarios); i++) {
            sim = sim_new(size, 2 + i);
            scenarios[i](sim);
            sim_end(sim);
        }
    }
}

#define SCENARIO(function)                                                                         \
    {                                                                                              \
#function, play, NULL, NULL, &(void (*)(simulation *))                                     \
        {                                                                                          \
            function                                                                               \
        }                                                                                          \
    }

int main(int argc, char **argv)
{
    const struct CMUnitTest measurement[] = { cmocka_unit_test_prestate(measure, argv + 1) };
    if (argc > 1)
        return cmocka_run_group_tests(measurement, NULL, NULL);

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_all_three_collectives_work_in_trees_of_every_size),
        SCENARIO(a_barrier_waits_for_its_last_member),
        SCENARIO(a_contribution_that_comes_early_is_kept),
        SCENARIO(a_link_carries_one_message_each_way_however_many_ranks),
        SCENARIO(hosts_with_no_rank_relay),
        SCENARIO(a_collective_climbs_no_higher_than_it_must),
        SCENARIO(a_list_of_ranks_does_not_wait_for_the_rest_of_its_job),
        SCENARIO(several_jobs_can_take_part_whole_or_in_part),
        SCENARIO(a_daemon_need_not_know_a_job_that_began_before_it),
        SCENARIO(collectives_that_differ_in_id_or_members_stay_apart),
        SCENARIO(a_callback_can_enter_the_next_collective_under_the_same_key),
        SCENARIO(every_route_arrives),
        SCENARIO(a_link_keeps_its_order_but_others_overtake_it),
        SCENARIO(routes_and_collectives_follow_adoptions),
        SCENARIO(a_loss_ends_cleanly_and_spares_other_jobs),
        SCENARIO(the_daemons_that_are_left_can_run_a_new_job),
        SCENARIO(nobody_leaves_a_barrier_that_a_lost_rank_never_entered),
        cmocka_unit_test(test_a_key_must_be_whole_and_have_a_member_here),
        cmocka_unit_test(test_a_message_that_is_cut_short_or_comes_twice_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
