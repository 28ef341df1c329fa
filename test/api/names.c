/* names.c - publish, look up and unpublish. */
#include "test/api/scenario.h"

enum { LONG_ENOUGH = 600 * 1000 };

static void check_name(const char *name, int milliseconds, const char *expected)
{
    char value[RTE_MAX_PORT];
    OK(rte_lookup(rte, name, milliseconds, value));
    CHECK_TEXT(value, expected);
}

static rte_status look_up(const char *name, int milliseconds)
{
    char value[RTE_MAX_PORT];
    return rte_lookup(rte, name, milliseconds, value);
}

SCENARIO(names_come_and_go)
{
    const char *name = "a name; with=signs", *value = "a value; with=signs\n";
    RETURNS(RTE_ENOTFOUND, look_up(name, 0));
    RETURNS(RTE_ENOTFOUND, look_up(name, A_MOMENT));
    OK(rte_barrier(rte, NULL, NULL));
    if (is_me(last_rank()))
        OK(rte_publish(rte, name, value));
    check_name(name, LONG_ENOUGH, value);
    OK(rte_barrier(rte, NULL, NULL));
    if (is_me(last_rank()))
        OK(rte_unpublish(rte, name));
    OK(rte_barrier(rte, NULL, NULL));
    RETURNS(RTE_ENOTFOUND, look_up(name, 0));
}

SCENARIO(a_name_has_one_owner)
{
    rte_status status = rte_publish(rte, "prize", my_rank ? "other" : "first");
    bool won = status == RTE_OK;
    rte_block *blocks;
    uint32_t winners = 0;
    OK(rte_allgather(rte, NULL, "x", won, &blocks, NULL));
    for (uint32_t rank = 0; rank < job_size; rank++)
        winners += blocks[rank].size > 0;
    CHECK_EQ(winners, 1);
    CHECK(won || status == RTE_EEXIST);

    RETURNS(RTE_EEXIST, rte_publish(rte, "prize", "again"));
    if (!won)
        RETURNS(RTE_ENOTFOUND, rte_unpublish(rte, "prize"));
    RETURNS(RTE_ENOTFOUND, rte_unpublish(rte, "never published"));
    check_name("prize", 0, blocks[0].size ? "first" : "other");
    free(blocks);
    OK(rte_barrier(rte, NULL, NULL));
}

SCENARIO(a_name_goes_with_its_owner)
{
    if (is_spawned()) {
        check_name("parent", 0, "here");
        OK(rte_publish(rte, "child", "there"));
        receive_number(rte_parent(rte));
        return;
    }
    OK(rte_publish(rte, "parent", "here"));
    rte_name child = { spawn_scenario(command[1], 1), 0 };
    check_name("child", RTE_FOREVER, "there");
    send_number(child, 0);
    RETURNS(RTE_ELOST, rte_receive(rte, child, 0, NULL, 0, NULL, NULL));
    RETURNS(RTE_ENOTFOUND, look_up("child", 0));
    OK(rte_publish(rte, "child", "free again"));
}

SCENARIO(limits_of_names)
{
    char name[RTE_MAX_KEY + 2] = "", value[RTE_MAX_PORT + 1] = "";
    memset(name, 'n', RTE_MAX_KEY + 1);
    memset(value, 'v', RTE_MAX_PORT);
    RETURNS(RTE_EINVAL, rte_publish(rte, name, "value"));
    RETURNS(RTE_EINVAL, rte_publish(rte, "name", value));
    RETURNS(RTE_EINVAL, rte_publish(rte, "name", NULL));
    RETURNS(RTE_EINVAL, look_up(NULL, 0));
    OK(rte_publish(rte, name + 1, value + 1));
    check_name(name + 1, 0, value + 1);
}

/* ---- Two launchers ---- */

SCENARIO(holds_a_name)
{
    OK(rte_publish(rte, "service", "held"));
    announce();
    await_file("go");
}

SCENARIO(finds_the_name_taken)
{
    check_name("service", 0, "held");
    RETURNS(RTE_EEXIST, rte_publish(rte, "service", "mine"));
    RETURNS(RTE_ENOTFOUND, rte_unpublish(rte, "service"));
}

SCENARIO(finds_the_name_free)
{
    RETURNS(RTE_ENOTFOUND, look_up("service", 0));
    OK(rte_publish(rte, "service", "mine"));
}
