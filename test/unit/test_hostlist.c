/* test_hostlist.c - host lists and files in both dialects, as people type and save them. */
#include "internal/base/text.h"
#include "internal/placement/hostlist.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include <cmocka.h>

typedef enum source { OPTION, HOST_FILE } source;

/* The entries as words like user@name:slots/max_slots, or else the message. Holds until the next
 * call. */
static const char *parsed(source from, const char *text)
{
    static char words[2000];
    rte_pool pool = { 0 };
    rte_host_list list = { 0 };
    rte_error error;
    rte_status status = from == OPTION ? rte_hostlist_parse_option(&list, text, &pool, &error)
                                       : rte_hostlist_parse_file(&list, "f", text, &pool, &error);
    FILE *out = fmemopen(words, sizeof words, "w");
    if (status != RTE_OK)
        fprintf(out, "refused: %s", error.text);
    for (size_t i = 0; status == RTE_OK && i < list.count; i++) {
        const rte_host_entry *entry = &list.entries[i];
        fprintf(out, "%s%s%s%s", i ? " " : "", entry->user ? entry->user : "",
                entry->user ? "@" : "", entry->name);
        if (entry->slots != RTE_NONE)
            fprintf(out, ":%u", entry->slots);
        if (entry->max_slots != RTE_NONE)
            fprintf(out, "/%u", entry->max_slots);
    }
    fclose(out);
    rte_pool_clear(&pool);
    return words;
}

static void assert_refused(source from, const char *text, const char *cause)
{
    const char *result = parsed(from, text);
    if (!rte_starts_with(result, "refused: ") || !strstr(result, cause))
        fail_msg("\"%s\" gave \"%s\", not a refusal with \"%s\"", text, result, cause);
}

static void test_a_bare_name_is_one_slot_only_in_an_option(void **state)
{
    (void)state;
    assert_string_equal(parsed(OPTION, "a, me@b : 2,c:*,a,"), "a:1 me@b:2 c a:1");
    assert_string_equal(parsed(HOST_FILE, "a\nme@b:2\na"), "a me@b:2 a");
}

static void test_both_dialects_mix_in_one_file(void **state)
{
    (void)state;
    assert_string_equal(parsed(HOST_FILE, "a:2 user=me\n"
                                          "b slots=2 max_slots=4 username=you\n"
                                          "c max-slots=3\n"
                                          "d cpu=0\n"),
                        "me@a:2 you@b:2/4 c:3/3 d:0");
}

static void test_a_file_may_be_saved_in_any_way(void **state)
{
    (void)state;
    assert_string_equal(parsed(HOST_FILE, "\xEF\xBB\xBF# rack 1\r\n\r\n\tN1\tSLOTS = 4 # new\r\n"
                                          "n2 : 3#old\rn3  "),
                        "N1:4 n2:3 n3");
}

static void test_ranges_keep_their_zeros_and_multiply(void **state)
{
    (void)state;
    assert_string_equal(parsed(OPTION, "n[08-10,20]:2,m"), "n08:2 n09:2 n10:2 n20:2 m:1");
    assert_string_equal(parsed(HOST_FILE, "r[1-2]n[9, 10].lab"),
                        "r1n9.lab r1n10.lab r2n9.lab r2n10.lab");
    assert_refused(OPTION, "n[3-1]", "a range is");
    assert_refused(OPTION, "n[a-c]", "a range is");
    assert_refused(OPTION, "n[1-3", "not a host name");
}

static void test_ipv6_needs_brackets_only_for_a_count(void **state)
{
    (void)state;
    assert_string_equal(parsed(HOST_FILE, "fd00::1\nme@[fd00::2]:3\nfe80::1%eth0 slots=2"),
                        "fd00::1 me@fd00::2:3 fe80::1%eth0:2");
    assert_refused(HOST_FILE, "n1:2:3", "not a host name");
}

static void test_an_error_gives_the_line_its_text_and_the_form(void **state)
{
    (void)state;
    assert_refused(HOST_FILE, "a\r\n\r\nb slots=two\r\n", "f:3: \"b slots=two\": \"two\" is not");
    assert_refused(HOST_FILE, "a 4", "a line is [USER@]HOST[:N]");
    assert_refused(HOST_FILE, "a\xC2\xA0slots=4", "no-break space");
    assert_refused(HOST_FILE, "a,4", "not a host name");
    assert_refused(HOST_FILE, "a:2 slots=4", "twice");
    assert_refused(HOST_FILE, "a:-1", "not a count");
    assert_refused(HOST_FILE, "a binding=rr", "binding= is not supported");
    assert_refused(HOST_FILE, "a slots=4 max_slots=2", "less than");
    assert_refused(HOST_FILE, "# nothing\n", "names no host");
    assert_refused(OPTION, " , ", "names no host");
}

static void test_nothing_that_a_shell_or_ssh_would_act_on_gets_through(void **state)
{
    (void)state;
    const char *names[] = { "-oFoo", "a;b",  "$(a)", "`a`",  "a|b",      "a b",
                            "'a'",   "a\nb", "-l@a", "$u@a", "::1%$(a)", "@a" };
    for (size_t i = 0; i < RTE_COUNT(names); i++)
        assert_refused(OPTION, names[i], " name (");
    assert_refused(HOST_FILE, "a user=-x", "not a user name");
}

static void test_limits_are_exact(void **state)
{
    (void)state;
    assert_true(rte_starts_with(parsed(OPTION, "n[1-250000]"), "n1:1 n2:1"));
    assert_refused(OPTION, "n[0-250000]", "250000 hosts");
    assert_refused(OPTION, "r[1-1000]n[1-1000]", "250000 hosts");
    assert_refused(OPTION, "a:4000001", "0 to 4000000");
}

static void test_a_single_number_in_brackets_is_plain_text(void **state)
{
    (void)state;
    assert_string_equal(parsed(OPTION, "[7]a[ 007 ][1-2]b[3-3][4,5][06]"),
                        "7a0071b3406:1 7a0071b3506:1 7a0072b3406:1 7a0072b3506:1");
}

static void test_a_name_has_at_most_255_bytes_however_it_is_made(void **state)
{
    (void)state;
    char text[400];
    snprintf(text, sizeof text, "n[%0254d-2]", 1);
    assert_int_equal(strlen(parsed(HOST_FILE, text)), 255 + 1 + 255);
    snprintf(text, sizeof text, "n[%0255d-2]", 1);
    assert_refused(HOST_FILE, text, "not a host name");
    snprintf(text, sizeof text, "[1-2]%0300d[1-2]", 1);
    assert_refused(HOST_FILE, text, "not a host name");
    snprintf(text, sizeof text, "::1%%%0252d", 1);
    assert_refused(HOST_FILE, text, "not a host name");
}

static long peak_kilobytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void test_a_long_spelling_is_not_paid_for_with_each_name(void **state)
{
    (void)state;
    static char text[50000];
    long before = peak_kilobytes();
    snprintf(text, sizeof text, "n[1-10000][1-%040000d]", 2);
    assert_true(rte_starts_with(parsed(HOST_FILE, text), "n11 n12 n21 "));
    char *end = stpcpy(text, "n[1-10000]");
    for (int i = 0; i < 200; i++)
        end = stpcpy(end, "[1]");
    assert_true(rte_starts_with(parsed(HOST_FILE, text), "n111111"));
    assert_in_range(peak_kilobytes() - before, 0, 100 * 1024);
}

static void test_a_file_that_is_not_text_is_refused(void **state)
{
    (void)state;
    rte_pool pool = { 0 };
    rte_error error;
    const char *text;
    assert_int_equal(rte_text_load("/dev/zero", &pool, &text, &error), RTE_EINVAL);
    assert_non_null(strstr(error.text, "UTF-8"));
    assert_int_equal(rte_text_load("/", &pool, &text, &error), RTE_EINVAL);
    assert_string_equal(error.text, "cannot read /: Is a directory");
    rte_pool_clear(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_bare_name_is_one_slot_only_in_an_option),
        cmocka_unit_test(test_both_dialects_mix_in_one_file),
        cmocka_unit_test(test_a_file_may_be_saved_in_any_way),
        cmocka_unit_test(test_ranges_keep_their_zeros_and_multiply),
        cmocka_unit_test(test_ipv6_needs_brackets_only_for_a_count),
        cmocka_unit_test(test_an_error_gives_the_line_its_text_and_the_form),
        cmocka_unit_test(test_nothing_that_a_shell_or_ssh_would_act_on_gets_through),
        cmocka_unit_test(test_limits_are_exact),
        cmocka_unit_test(test_a_single_number_in_brackets_is_plain_text),
        cmocka_unit_test(test_a_name_has_at_most_255_bytes_however_it_is_made),
        cmocka_unit_test(test_a_long_spelling_is_not_paid_for_with_each_name),
        cmocka_unit_test(test_a_file_that_is_not_text_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
