/* test_pmi2.c - PMI-2's framing, and the spawn requests of both versions as clients send them. */
#include "internal/pmi/pmi_spawn.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

static size_t length_of(const char *input)
{
    return rte_pmi_message_length(RTE_PMI_2, (rte_bytes){ input, strlen(input) });
}

static void test_a_length_may_be_padded_on_either_side(void **state)
{
    (void)state;
    assert_int_equal(length_of("38    cmd=fullinit;pmirank=0;threaded=FALSE;13    cmd"), 44);
    assert_int_equal(length_of("    23cmd=fullinit;pmirank=0;"), 29);
}

static void test_half_a_message_is_none_yet(void **state)
{
    (void)state;
    assert_int_equal(length_of("23"), 0);
    assert_int_equal(length_of("    23cmd=fullinit;pmirank=0"), 0);
}

static void test_a_header_that_is_no_length_is_an_empty_message(void **state)
{
    (void)state;
    assert_int_equal(length_of("cmd=get_maxes\n"), 6);
    assert_int_equal(length_of("-7    cmd=x;"), 6);
}

static void test_values_keep_spaces_and_lose_their_doubling(void **state)
{
    (void)state;
    char text[] = "49    cmd=kvs-put;value= a=b;;c=d;;;jobid=;key=;;;;raw;k";
    rte_pmi_line line;
    rte_pmi_split_message(RTE_PMI_2, text, &line);
    assert_int_equal(line.count, 4);
    assert_string_equal(rte_pmi_field(&line, "cmd"), "kvs-put");
    assert_string_equal(rte_pmi_field(&line, "value"), " a=b;c=d;");
    assert_string_equal(rte_pmi_field(&line, "jobid"), "");
    assert_string_equal(rte_pmi_field(&line, "key"), ";;raw;k");
}

static void assert_joined(rte_pmi_version version, const rte_pmi_line *line, const char *expected)
{
    char message[RTE_PMI_MESSAGE_MAX];
    assert_int_equal(rte_pmi_join(version, line, message), strlen(expected));
    assert_memory_equal(message, expected, strlen(expected));
}

static void test_no_value_can_break_the_framing(void **state)
{
    (void)state;
    const rte_pmi_line *line = RTE_PMI_LINE({ "cmd", "x" }, { "no", NULL }, { "value", "a;\nb" });
    assert_joined(RTE_PMI_1, line, "cmd=x value=a; b\n");
    assert_joined(RTE_PMI_2, line, "18    cmd=x;value=a;;\nb;");
}

static void test_the_longest_value_fits_but_not_just_any(void **state)
{
    (void)state;
    char value[RTE_PMI_MESSAGE_MAX] = "", message[RTE_PMI_MESSAGE_MAX];
    memset(value, ';', RTE_PMI_VALUE_MAX);
    assert_int_equal(rte_pmi_join(RTE_PMI_2, RTE_PMI_LINE({ "v", value }), message), 6 + 3 + 2048);
    memset(value, ';', sizeof value - 1);
    assert_int_equal(rte_pmi_join(RTE_PMI_2, RTE_PMI_LINE({ "v", value }), message), 0);
}

static void describe_spec(FILE *out, const rte_spec *spec)
{
    for (size_t i = 0; i < spec->pmi_keys.count; i++)
        fprintf(out, "%s%c", spec->pmi_keys.items[i], i % 2 ? ' ' : '=');
    for (const rte_app *app = spec->apps; app < spec->apps + spec->app_count; app++) {
        fprintf(out, "%ux", app->count);
        for (size_t i = 0; i < app->argv.count; i++)
            fprintf(out, "[%s]", app->argv.items[i]);
        for (size_t i = 0; i < app->hosts.count; i++)
            fprintf(out, "@%s", app->hosts.entries[i].name);
        fprintf(out, "(%s,%s)", app->directory, app->path ? app->path : "");
    }
}

/* The spec that the messages ask for, in short, or "refused". Holds until the next call. */
static const char *spawned(rte_pmi_version version, const char *const *messages)
{
    static char words[500];
    rte_writer request = { 0 };
    for (; *messages; messages++) {
        assert_true(rte_pmi_is_spawn(version, *messages));
        assert_int_equal(rte_pmi_gather_spawn(version, *messages, &request), !messages[1]);
    }
    rte_spec spec = { 0 };
    rte_pool pool = { 0 };
    rte_error error;
    FILE *out = fmemopen(words, sizeof words, "w");
    if (rte_pmi_read_spawn(version, (char *)request.data, &spec, &pool, &error) == RTE_OK)
        describe_spec(out, &spec);
    else
        fputs("refused", out);
    fclose(out);
    rte_pool_clear(&pool);
    rte_writer_clear(&request);
    return words;
}

#define SPAWNED(version, ...) spawned(version, (const char *[]){ __VA_ARGS__, NULL })

static void test_the_blocks_of_a_spawn_make_one_job(void **state)
{
    (void)state;
    assert_string_equal(
        SPAWNED(RTE_PMI_1,
                "mcmd=spawn\nnprocs=1\nexecname=a\ntotspawns=2\nspawnssofar=1\nargcnt=3\n"
                "arg1=a b=c \narg2=\narg3=two\nlines\npreput_num=1\npreput_key_0=PORT\n"
                "preput_val_0=tag#0$\ninfo_num=2\ninfo_key_0=colour\ninfo_val_0=red\n"
                "info_key_1=wdir\ninfo_val_1=/\nendcmd",
                "mcmd=spawn\nnprocs=20\nexecname=b\ntotspawns=2\nspawnssofar=2\nargcnt=0\n"
                "info_num=1\ninfo_key_0=hosts\ninfo_val_0=n1,n2\nendcmd"),
        "PORT=tag#0$ 1x[a][a b=c ][][two\nlines](/,)20x[b]@n1@n2(,)");
}

static void test_a_pmi2_spawn_is_read_in_order(void **state)
{
    (void)state;
    assert_string_equal(
        SPAWNED(RTE_PMI_2, "182   cmd=spawn;ncmds=2;preputcount=1;ppkey0=k;ppval0=v;subcmd=a;"
                           "maxprocs=2;argc=1;argv0=x;;y;infokeycount=1;infokey0=path;infoval0=/p;"
                           "subcmd=b;maxprocs=1;argc=1;argv0=z;infokeycount=0"),
        "k=v 2x[a][x;y](,/p)1x[b][z](,)");
}

static void test_a_spawn_that_makes_no_sense_is_refused(void **state)
{
    (void)state;
    const char *const blocks[] = {
        "mcmd=spawn\nendcmd",
        "mcmd=spawn\nnprocs=1\nendcmd",
        "mcmd=spawn\nnprocs=0\nexecname=a\nendcmd",
        "mcmd=spawn\nnprocs=-1\nexecname=a\nendcmd",
        "mcmd=spawn\nnprocs=99999999999\nexecname=a\nendcmd",
        "mcmd=spawn\nnprocs=1\nexecname=a\npreput_key_0=k\nendcmd",
        "mcmd=spawn\nnprocs=1\nexecname=a\ninfo_key_0=host\ninfo_val_0=-oops\nendcmd",
    };
    for (size_t i = 0; i < RTE_COUNT(blocks); i++)
        assert_string_equal(SPAWNED(RTE_PMI_1, blocks[i]), "refused");
    assert_string_equal(SPAWNED(RTE_PMI_2, "29    cmd=spawn;argv0=x;maxprocs=1"), "refused");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_length_may_be_padded_on_either_side),
        cmocka_unit_test(test_half_a_message_is_none_yet),
        cmocka_unit_test(test_a_header_that_is_no_length_is_an_empty_message),
        cmocka_unit_test(test_values_keep_spaces_and_lose_their_doubling),
        cmocka_unit_test(test_no_value_can_break_the_framing),
        cmocka_unit_test(test_the_longest_value_fits_but_not_just_any),
        cmocka_unit_test(test_the_blocks_of_a_spawn_make_one_job),
        cmocka_unit_test(test_a_pmi2_spawn_is_read_in_order),
        cmocka_unit_test(test_a_spawn_that_makes_no_sense_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
