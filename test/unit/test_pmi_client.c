/* test_pmi_client.c - the PMI client, against a launcher whose replies are written beforehand. */
#include "internal/pmi/pmi_client.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct fixture {
    int launcher; /* its end of the socket, on which each write is read by itself */
    rte_pmi_client *client;
    uint32_t rank, size, app;
    rte_error error;
    char value[RTE_PMI_VALUE_MAX];
} fixture;

/* Opens the client in an environment that has only these variables. */
static rte_status open_with(fixture *f, char **variables)
{
    char **old = environ;
    environ = variables;
    rte_status status = rte_pmi_client_open(&f->client, &f->rank, &f->size, &f->app, &f->error);
    environ = old;
    return status;
}

#define OPEN_WITH(f, ...) open_with(f, (char *[]){ __VA_ARGS__, NULL })

static void will_reply(const fixture *f, const char *text)
{
    assert_int_equal(write(f->launcher, text, strlen(text)), strlen(text));
}

static int join_job(void **state)
{
    int ends[2];
    char variable[32];
    fixture *f = *state = test_calloc(1, sizeof *f);
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    f->launcher = ends[0];
    will_reply(f, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n");
    will_reply(f, "cmd=appnum appnum=3\n");
    will_reply(f, "cmd=my_kvsname kvsname=J\n");
    snprintf(variable, sizeof variable, "PMI_FD=%d", ends[1]);
    return OPEN_WITH(f, variable, "PMI_RANK=4", "PMI_SIZE=5", "PMIX_RANK=0") != RTE_OK;
}

static int leave_job(void **state)
{
    fixture *f = *state;
    rte_pmi_client_close(f->client, false);
    close(f->launcher);
    test_free(f);
    return 0;
}

static void test_without_a_launcher_we_are_rank_0_of_1(void **state)
{
    (void)state;
    fixture f = { .rank = 9 };
    assert_int_equal(OPEN_WITH(&f, "SLURM_PROCID=0", "SLURM_NTASKS=4", "PMIX_MCA_gds=hash"),
                     RTE_OK);
    assert_null(f.client);
    assert_int_equal(f.rank, 0);
    assert_int_equal(f.size, 1);
    rte_pmi_client_close(f.client, true);
}

static void test_a_launcher_that_we_cannot_speak_to_is_named(void **state)
{
    (void)state;
    char *const cases[][2] = {
        { "PMIX_NAMESPACE=x", "PMIx" },
        { "OMPI_COMM_WORLD_SIZE=2", "PMIx" },
        { "SLURM_STEP_NUM_TASKS=2", "--mpi=pmi2" },
        { "PMI_PORT=head:1", "PMI_PORT" },
        { "PMI_SIZE=2", "no PMI_FD" },
        { "PMI_FD=999", "not an open socket" },
        { "PMI_FD=three", "not an open socket" },
    };
    for (size_t i = 0; i < RTE_COUNT(cases); i++) {
        fixture f = { 0 };
        assert_int_equal(OPEN_WITH(&f, cases[i][0]), RTE_EPROTO);
        assert_null(f.client);
        assert_non_null(strstr(f.error.text, cases[i][1]));
    }
}

static void test_our_place_comes_from_variables_and_replies(void **state)
{
    const fixture *f = *state;
    assert_int_equal(f->rank, 4);
    assert_int_equal(f->size, 5);
    assert_int_equal(f->app, 3);
}

static void test_a_reply_may_come_in_pieces_and_go_on_after_its_value(void **state)
{
    fixture *f = *state;
    will_reply(f, "cmd=get_result rc=0 val");
    will_reply(f, "ue=a%20b%zz found=TRUE\n");
    assert_int_equal(rte_pmi_client_get(f->client, "k", f->value, &f->error), RTE_OK);
    assert_string_equal(f->value, "a b%zz");
}

static void test_a_refusal_counts_for_more_than_its_value(void **state)
{
    fixture *f = *state;
    will_reply(f, "cmd=get_result rc=-1 msg=key_not_found value=unknown\n");
    will_reply(f, "cmd=lookup_result info=fail\n");
    assert_int_equal(rte_pmi_client_get(f->client, "k", f->value, &f->error), RTE_ENOTFOUND);
    assert_int_equal(rte_pmi_client_lookup(f->client, "n", f->value, &f->error), RTE_ENOTFOUND);
}

static void test_a_refused_name_is_called_taken_only_if_it_is(void **state)
{
    fixture *f = *state;
    for (int taken = 0; taken < 2; taken++) {
        will_reply(f, "cmd=lookup_result rc=1\n");
        will_reply(f, "cmd=publish_result rc=1\n");
        will_reply(f, taken ? "cmd=lookup_result rc=0 port=p\n" : "cmd=lookup_result rc=1\n");
        assert_int_equal(rte_pmi_client_publish(f->client, "n", "v", &f->error),
                         taken ? RTE_EEXIST : RTE_EPROTO);
    }
}

static void test_what_is_too_long_is_refused_and_never_cut(void **state)
{
    fixture *f = *state;
    char text[400];
    snprintf(text, sizeof text, "%399s", "");
    assert_int_equal(rte_pmi_client_put(f->client, "k", text, &f->error), RTE_EINVAL);
    assert_int_equal(rte_pmi_client_put(f->client, text + 370, "v", &f->error), RTE_EINVAL);
    snprintf(text, sizeof text, "cmd=lookup_result rc=0 port=%0*d\n", RTE_MAX_PORT, 0);
    will_reply(f, text);
    assert_int_equal(rte_pmi_client_lookup(f->client, "n", f->value, &f->error), RTE_EPROTO);
}

static void test_a_reply_that_is_not_pmi_is_an_error(void **state)
{
    fixture *f = *state;
    will_reply(f, "hello\n");
    assert_int_equal(rte_pmi_client_barrier(f->client, &f->error), RTE_EPROTO);
}

static void test_a_launcher_that_has_gone_is_an_error(void **state)
{
    fixture *f = *state;
    shutdown(f->launcher, SHUT_WR);
    assert_int_equal(rte_pmi_client_barrier(f->client, &f->error), RTE_ELOST);
    shutdown(f->launcher, SHUT_RD);
    assert_int_equal(rte_pmi_client_put(f->client, "k", "v", &f->error), RTE_ELOST);
}

#define IN_A_JOB(test) cmocka_unit_test_setup_teardown(test, join_job, leave_job)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_without_a_launcher_we_are_rank_0_of_1),
        cmocka_unit_test(test_a_launcher_that_we_cannot_speak_to_is_named),
        IN_A_JOB(test_our_place_comes_from_variables_and_replies),
        IN_A_JOB(test_a_reply_may_come_in_pieces_and_go_on_after_its_value),
        IN_A_JOB(test_a_refusal_counts_for_more_than_its_value),
        IN_A_JOB(test_a_refused_name_is_called_taken_only_if_it_is),
        IN_A_JOB(test_what_is_too_long_is_refused_and_never_cut),
        IN_A_JOB(test_a_reply_that_is_not_pmi_is_an_error),
        IN_A_JOB(test_a_launcher_that_has_gone_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
