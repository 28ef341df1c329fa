/* connect.c - groups that meet through a port. The port passes between them in a file. */
#include "test/api/scenario.h"

/* The leader of the group opens a port and writes it to `file`. The caller frees the result. */
static rte_group *accept_through(const char *file, const rte_group *group, bool is_leader)
{
    char port[RTE_MAX_PORT] = "";
    rte_group *remote;
    if (is_leader) {
        OK(rte_open_port(rte, port));
        write_file(file, port);
    }
    OK(rte_accept(rte, group, port, &remote));
    return remote;
}

static rte_status connect_through(const char *file, rte_group **remote)
{
    char port[RTE_MAX_PORT] = "";
    if (my_rank == 0)
        read_file(file, port, sizeof port);
    return rte_connect(rte, NULL, port, remote);
}

/* Plays the part "server" or "client". */
static rte_group *meet_as(const char *part)
{
    rte_group *remote;
    share_card();
    if (strcmp(part, "server") == 0)
        return accept_through("port", NULL, my_rank == 0);
    OK(connect_through("port", &remote));
    return remote;
}

/* Everyone here knows everyone there in full, and exchanges a message with each. */
static void check_acquainted(const rte_group *remote)
{
    const char *here = rte_self(rte)->host;
    for (size_t i = 0; i < remote->count; i++) {
        check_card(remote->members[i]);
        OK(rte_send(rte, remote->members[i], 0, here, strlen(here) + 1, NULL));
    }
    for (size_t i = 0; i < remote->count; i++) {
        char there[256];
        OK(rte_receive(rte, remote->members[i], 0, there, sizeof there, NULL, NULL));
        rte_peer peer = describe(remote->members[i]);
        CHECK_TEXT(peer.host, there);
        CHECK_TEXT(peer.architecture, rte_self(rte)->architecture);
        CHECK_EQ(peer.nearness, strcmp(here, there) ? 0 : RTE_SAME_HOST);
    }
}

static void disconnect(rte_group *remote)
{
    OK(rte_disconnect(rte, remote));
    for (size_t i = 0; i < remote->count; i++) {
        rte_peer peer;
        rte_value value;
        RETURNS(RTE_ENOROUTE, rte_describe(rte, remote->members[i], &peer));
        RETURNS(RTE_ENOROUTE, rte_get(rte, remote->members[i], "card", &value));
    }
    free(remote);
}

/* Its arguments are its part and the size of the other job. */
SCENARIO(meets)
{
    rte_group *remote = meet_as(arguments[0]);
    CHECK_EQ(remote->count, strtoul(arguments[1], NULL, 10));
    for (size_t i = 0; i < remote->count; i++)
        CHECK_EQ(remote->members[i].rank, i);
    check_acquainted(remote);
    if (my_rank == 0 && strcmp(arguments[0], "server") == 0)
        send_pattern(remote->members[0], 8 * MB, 1);
    else if (my_rank == 0)
        expect_pattern(remote->members[0], 8 * MB, 1);
    disconnect(remote);
}

SCENARIO(spawns_server_and_client)
{
    uint64_t job;
    OK(rte_spawn(rte, JOB_OF(.argv = WORDS(command[0], "meets", "server", "3"), .count = 2), &job));
    OK(rte_spawn(rte, JOB_OF(.argv = WORDS(command[0], "meets", "client", "2"), .count = 3), &job));
}

/* ---- Three jobs ---- */

/* The two jobs that have met, the server's first, accept a third as one group. */
SCENARIO(merges_and_accepts)
{
    bool is_server = strcmp(arguments[0], "server") == 0;
    rte_group *remote = meet_as(arguments[0]);
    rte_name jobs[2];
    jobs[!is_server] = sibling(RTE_ANY_RANK);
    jobs[is_server] = (rte_name){ remote->members[0].job, RTE_ANY_RANK };
    rte_group merged = { jobs, 2 };
    OK(rte_barrier(rte, &merged, NULL));

    rte_group *third = accept_through("merged port", &merged, is_server && my_rank == 0);
    check_acquainted(third);
    rte_name all[] = { jobs[0], jobs[1], { third->members[0].job, RTE_ANY_RANK } };
    OK(rte_barrier(rte, &(rte_group){ all, 3 }, NULL));
    disconnect(third);
    disconnect(remote);
}

/* Its argument is the size of the merged group. */
SCENARIO(joins_the_merged)
{
    rte_group *merged;
    share_card();
    OK(connect_through("merged port", &merged));
    CHECK_EQ(merged->count, strtoul(arguments[0], NULL, 10));
    check_acquainted(merged);
    rte_name all[] = { { merged->members[0].job, RTE_ANY_RANK },
                       { merged->members[merged->count - 1].job, RTE_ANY_RANK },
                       sibling(RTE_ANY_RANK) };
    OK(rte_barrier(rte, &(rte_group){ all, 3 }, NULL));
    disconnect(merged);
}

/* ---- Ports ---- */

SCENARIO(serves_three_clients)
{
    char port[RTE_MAX_PORT];
    OK(rte_open_port(rte, port));
    write_file("port", port);
    for (int served = 0; served < 3; served++) {
        rte_group *client;
        OK(rte_accept(rte, NULL, port, &client));
        send_number(client->members[0], 7);
        disconnect(client);
    }
}

SCENARIO(is_served)
{
    rte_group *server;
    OK(connect_through("port", &server));
    CHECK_EQ(receive_number(server->members[0]), 7);
    disconnect(server);
}

/* Leaves one port open and closes another, and waits. */
SCENARIO(holds_ports)
{
    char open[RTE_MAX_PORT], closed[RTE_MAX_PORT];
    rte_group *nobody;
    OK(rte_open_port(rte, open));
    OK(rte_open_port(rte, closed));
    CHECK(strcmp(open, closed) != 0);
    OK(rte_close_port(rte, closed));
    CHECK(rte_close_port(rte, closed) != RTE_OK);
    CHECK(rte_accept(rte, NULL, closed, &nobody) != RTE_OK);
    rte_set_timeout(rte, A_MOMENT);
    RETURNS(RTE_ETIMEDOUT, rte_accept(rte, NULL, open, &nobody));
    rte_set_timeout(rte, RTE_FOREVER);
    write_file("open", open);
    write_file("closed", closed);
    announce();
    await_file("go");
}

/* Its argument is the file that holds the port. */
SCENARIO(finds_the_port_stale)
{
    rte_group *remote;
    RETURNS(RTE_ENOROUTE, connect_through(arguments[0], &remote));
    CHECK(*rte_last_error(rte));
    OK(rte_barrier(rte, NULL, NULL));
}

SCENARIO(connects_to_nonsense)
{
    rte_group *remote;
    rte_status status = rte_connect(rte, NULL, "not a port", &remote);
    CHECK(status == RTE_EINVAL || status == RTE_ENOROUTE);
    OK(rte_barrier(rte, NULL, NULL));
}

/* Says when it is about to wait for a server that never accepts. */
SCENARIO(is_never_accepted)
{
    rte_group *remote;
    rte_set_timeout(rte, A_MOMENT);
    RETURNS(RTE_ETIMEDOUT, connect_through("open", &remote));
    rte_set_timeout(rte, RTE_FOREVER);
    write_file("connecting", "");
    rte_status status = connect_through("open", &remote);
    CHECK(status == RTE_ELOST || status == RTE_ENOROUTE);
}

/* ---- A peer that dies ---- */

SCENARIO(meets_and_idles)
{
    free(meet_as("client"));
    announce();
    await_file("never");
}

SCENARIO(meets_and_mourns)
{
    rte_group *remote = meet_as("server");
    rte_name pair[] = { myself(), remote->members[0] };
    RETURNS(RTE_ELOST, rte_receive(rte, remote->members[0], 0, NULL, 0, NULL, NULL));
    RETURNS(RTE_ELOST, rte_barrier(rte, &(rte_group){ pair, 2 }, NULL));
    OK(rte_barrier(rte, NULL, NULL));
    free(remote);
}

/* The argument is its part. The client sends once the test has said so. */
SCENARIO(meets_for_a_large_message)
{
    rte_group *remote = meet_as(arguments[0]);
    if (strcmp(arguments[0], "server") == 0) {
        announce();
        expect_pattern(remote->members[0], 4 * MB, 1);
    } else {
        await_file("go");
        send_pattern(remote->members[0], 4 * MB, 1);
    }
    free(remote);
}
