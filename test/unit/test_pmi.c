/* test_pmi.c - the text of PMI-1: requests as MPICH sends them, and mappings as it reads them. */
#include "internal/pmi/pmi.h"
#include "test/unit/check.h"

#include <stdio.h>
#include <stdlib.h>

/* Requests */

static void assert_ends_where_it_does(rte_bytes request)
{
    for (size_t size = 0; size < request.size; size++)
        assert_int_equal(rte_pmi_request_length((rte_bytes){ request.data, size }), 0);
    rte_writer input = { 0 };
    for (int copies = 0; copies < 2; copies++) {
        rte_write_raw(&input, request.data, request.size);
        assert_int_equal(rte_pmi_request_length(rte_written(&input)), request.size);
    }
    rte_writer_clear(&input);
}

static void test_a_request_ends_at_its_newline(void **state)
{
    (void)state;
    assert_ends_where_it_does(BYTES("cmd=barrier_in\n"));
    assert_ends_where_it_does(BYTES("cmd=put key=k value=mcmd=\0\n"));
    assert_ends_where_it_does(BYTES("\n"));
}

static void test_a_spawn_request_ends_at_a_line_that_is_just_endcmd(void **state)
{
    (void)state;
    assert_ends_where_it_does(BYTES("mcmd=spawn\nnprocs=1\nexecname=a\nargcnt=2\n"
                                    "arg1=endcmd\narg2=two\nendcmd lines\nendcmd\n"));
}

/* The fields as <key|value>. Holds until the next call. */
static const char *fields_of(const char *request)
{
    static char fields[500];
    char text[200], *end = fields;
    snprintf(text, sizeof text, "%s", request);
    rte_pmi_line line;
    rte_pmi_split(text, &line);
    *end = '\0';
    for (size_t i = 0; i < line.count; i++)
        end += sprintf(end, "<%s|%s>", line.fields[i].key, line.fields[i].value);
    return fields;
}

static void test_fields_are_split_at_spaces_and_at_their_first_equals_sign(void **state)
{
    (void)state;
    assert_string_equal(fields_of("cmd=init pmi_version=1 pmi_subversion=1"),
                        "<cmd|init><pmi_version|1><pmi_subversion|1>");
    assert_string_equal(fields_of("cmd=put kvsname=J key=a=b-seg-1/9 value=segments=9"),
                        "<cmd|put><kvsname|J><key|a=b-seg-1/9><value|segments=9>");
    assert_string_equal(fields_of("  cmd=get   kvsname= key=k  "), "<cmd|get><kvsname|><key|k>");
}

static void test_a_word_with_no_equals_sign_goes_on_with_the_field_before(void **state)
{
    (void)state;
    assert_string_equal(fields_of("cmd=publish_name service=a b  c port=p"),
                        "<cmd|publish_name><service|a b  c><port|p>");
}

static void test_a_value_or_port_runs_to_the_end_of_the_line(void **state)
{
    (void)state;
    assert_string_equal(fields_of("key=k value= a key=b\\ "), "<key|k><value| a key=b\\ >");
    assert_string_equal(fields_of("port=tag#0$ x=y"), "<port|tag#0$ x=y>");
}

static void test_garbage_has_no_fields_and_fields_past_the_sixteenth_are_dropped(void **state)
{
    (void)state;
    assert_string_equal(fields_of(""), "");
    assert_string_equal(fields_of("GET / HTTP/1.1"), "");
    assert_string_equal(fields_of("a= b= c= d= e= f= g= h= i= j= k= l= m= n= o= p= q= r="),
                        "<a|><b|><c|><d|><e|><f|><g|><h|><i|><j|><k|><l|><m|><n|><o|><p|>");
}

static void test_a_field_is_found_by_its_whole_key(void **state)
{
    (void)state;
    char text[] = "cmd=get keys=wrong key=right";
    rte_pmi_line line;
    rte_pmi_split(text, &line);
    assert_string_equal(rte_pmi_field(&line, "key"), "right");
    assert_null(rte_pmi_field(&line, "ke"));
}

/* The process mapping */

enum { MOST_RANKS = 400, LONGEST_FOR_MPICH_4 = 673 };

/* Skips `literal`, which must come next. */
static void expect(const char **at, const char *literal)
{
    assert_true(rte_starts_with(*at, literal));
    *at += strlen(literal);
}

static uint32_t number_after(const char **at, const char *literal)
{
    expect(at, literal);
    assert_in_range(**at, '0', '9');
    char *end;
    uint32_t number = (uint32_t)strtoul(*at, &end, 10);
    *at = end;
    return number;
}

/* Reads (vector,(n,c,p),...): c hosts from n on each get the next p ranks, and the list repeats.
 * It repeats from the first triple whose n is 0, so we require that of the very first. */
static void decode(const char *text, uint32_t *nodes, uint32_t size)
{
    assert_true(rte_starts_with(text, "(vector,(0,"));
    for (uint32_t rank = 0; rank < size;) {
        const char *at = text + strlen("(vector");
        while (strcmp(at, ")") != 0) {
            uint32_t first = number_after(&at, ",("), count = number_after(&at, ",");
            uint32_t each = number_after(&at, ",");
            expect(&at, ")");
            assert_true(count > 0 && each > 0);
            for (uint32_t i = 0; i < count * each && rank < size; i++)
                nodes[rank++] = first + i / each;
        }
    }
}

/* Ranks must share a node exactly if they share a host, and nodes count up as they appear. */
static void assert_describes(const char *text, const uint32_t *hosts, uint32_t size)
{
    uint32_t nodes[MOST_RANKS], nodes_seen = 0;
    assert_in_range(strlen(text), 1, LONGEST_FOR_MPICH_4);
    decode(text, nodes, size);
    for (uint32_t rank = 0; rank < size; rank++) {
        uint32_t first_there = 0;
        while (hosts[first_there] != hosts[rank])
            first_there++;
        assert_int_equal(nodes[rank], first_there == rank ? nodes_seen++ : nodes[first_there]);
    }
}

/* `layout` has a digit for each rank: its host. */
static const char *mapping_of(const char *layout)
{
    static char text[RTE_PMI_MAPPING_MAX];
    uint32_t hosts[MOST_RANKS], size = 0;
    for (; layout[size]; size++)
        hosts[size] = (uint32_t)(layout[size] - '0');
    assert_true(rte_pmi_mapping(hosts, size, text));
    assert_describes(text, hosts, size);
    return text;
}

static void test_common_layouts_are_worded_as_hydra_words_them(void **state)
{
    (void)state;
    assert_string_equal(mapping_of("0"), "(vector,(0,1,1))");
    assert_string_equal(mapping_of("0000"), "(vector,(0,1,4))");
    assert_string_equal(mapping_of("0011"), "(vector,(0,2,2))");
    assert_string_equal(mapping_of("0001"), "(vector,(0,1,3),(1,1,1))");
}

static void test_hosts_are_numbered_as_they_first_appear(void **state)
{
    (void)state;
    assert_string_equal(mapping_of("77330"), "(vector,(0,2,2),(2,1,1))");
}

static void test_a_layout_that_repeats_is_worded_once(void **state)
{
    (void)state;
    assert_string_equal(mapping_of("01010"), "(vector,(0,2,1))");
    assert_string_equal(mapping_of("0001000100"), "(vector,(0,1,3),(1,1,1))");
    assert_string_equal(mapping_of("01011"), "(vector,(0,2,1),(0,1,1),(1,1,2))");
}

static void test_a_million_ranks_by_slot_or_by_node_take_one_triple(void **state)
{
    (void)state;
    enum { HOSTS = 10000, EACH = 100 };
    static uint32_t by_slot[HOSTS * EACH], by_node[HOSTS * EACH];
    for (uint32_t rank = 0; rank < HOSTS * EACH; rank++) {
        by_slot[rank] = rank / EACH;
        by_node[rank] = rank % HOSTS;
    }
    char text[RTE_PMI_MAPPING_MAX];
    assert_true(rte_pmi_mapping(by_slot, HOSTS * EACH, text));
    assert_string_equal(text, "(vector,(0,10000,100))");
    assert_true(rte_pmi_mapping(by_node, HOSTS * EACH, text));
    assert_string_equal(text, "(vector,(0,10000,1))");
}

static void test_every_small_layout_decodes_to_itself(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < 20000; trial++) {
        uint32_t hosts[60], size = 1 + draw(&seed, RTE_COUNT(hosts));
        uint32_t host_count = 1 + draw(&seed, 8), period = 1 + draw(&seed, size);
        for (uint32_t rank = 0; rank < size; rank++)
            hosts[rank] = rank < period ? draw(&seed, host_count) : hosts[rank - period];
        if (draw(&seed, 2)) /* it only nearly repeats */
            hosts[draw(&seed, size)] = host_count;
        char text[RTE_PMI_MAPPING_MAX];
        assert_true(rte_pmi_mapping(hosts, size, text));
        assert_describes(text, hosts, size);
    }
}

/* 75 hosts, of which no two neighbours have as many ranks, so that each takes a triple. With
 * "(vector" and ")" that is 8 + 10 * 8 + 65 * 9 = 673 characters, while the last has under 10. */
static uint32_t lay_out_unevenly(uint32_t *hosts, uint32_t ranks_on_the_last)
{
    uint32_t size = 0;
    for (uint32_t host = 0; host < 75; host++)
        for (uint32_t left = host < 74 ? 1 + host % 2 : ranks_on_the_last; left > 0; left--)
            hosts[size++] = host;
    return size;
}

static void test_673_characters_fit_and_674_do_not(void **state)
{
    (void)state;
    char text[RTE_PMI_MAPPING_MAX];
    uint32_t hosts[MOST_RANKS], size = lay_out_unevenly(hosts, 9);
    assert_true(rte_pmi_mapping(hosts, size, text));
    assert_int_equal(strlen(text), LONGEST_FOR_MPICH_4);
    assert_describes(text, hosts, size);
    assert_false(rte_pmi_mapping(hosts, lay_out_unevenly(hosts, 10), text));
}

static void test_a_layout_that_is_far_too_long_is_refused(void **state)
{
    (void)state;
    char text[RTE_PMI_MAPPING_MAX];
    uint32_t hosts[MOST_RANKS];
    for (uint32_t rank = 0; rank < MOST_RANKS; rank++)
        hosts[rank] = rank * 2 / 3; /* two ranks, one rank, two ranks, ... */
    assert_false(rte_pmi_mapping(hosts, MOST_RANKS, text));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_request_ends_at_its_newline),
        cmocka_unit_test(test_a_spawn_request_ends_at_a_line_that_is_just_endcmd),
        cmocka_unit_test(test_fields_are_split_at_spaces_and_at_their_first_equals_sign),
        cmocka_unit_test(test_a_word_with_no_equals_sign_goes_on_with_the_field_before),
        cmocka_unit_test(test_a_value_or_port_runs_to_the_end_of_the_line),
        cmocka_unit_test(test_garbage_has_no_fields_and_fields_past_the_sixteenth_are_dropped),
        cmocka_unit_test(test_a_field_is_found_by_its_whole_key),
        cmocka_unit_test(test_common_layouts_are_worded_as_hydra_words_them),
        cmocka_unit_test(test_hosts_are_numbered_as_they_first_appear),
        cmocka_unit_test(test_a_layout_that_repeats_is_worded_once),
        cmocka_unit_test(test_a_million_ranks_by_slot_or_by_node_take_one_triple),
        cmocka_unit_test(test_every_small_layout_decodes_to_itself),
        cmocka_unit_test(test_673_characters_fit_and_674_do_not),
        cmocka_unit_test(test_a_layout_that_is_far_too_long_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
