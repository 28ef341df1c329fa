/* test_json.c - any bytes become a valid JSON string. */
#include "cli/json.h"
#include "test/unit/check.h"

#ifndef RTE_MINIMAL

#define REPLACED "\\ufffd"

static void assert_json(const char *text, const char *expected)
{
    rte_writer json = { 0 }, quoted = { 0 };
    rte_write_json_string(&json, text);
    rte_write_raw(&json, "", 1);
    rte_write_format(&quoted, "\"%s\"", expected);
    assert_string_equal((const char *)json.data, (const char *)quoted.data);
    rte_writer_clear(&json);
    rte_writer_clear(&quoted);
}

static void test_quotes_backslashes_and_control_characters_are_escaped(void **state)
{
    (void)state;
    assert_json("", "");
    assert_json("a b/%s'~", "a b/%s'~");
    assert_json("\"\\", "\\u0022\\u005c");
    assert_json("\x01\n\x1f ", "\\u0001\\u000a\\u001f ");
}

static void test_the_first_and_last_character_of_each_range_are_kept(void **state)
{
    (void)state;
    const char *edges[] = { "\x7f",         "\xc2\x80",         "\xdf\xbf",
                            "\xe0\xa0\x80", "\xed\x9f\xbf",     "\xee\x80\x80",
                            "\xef\xbf\xbf", "\xf0\x90\x80\x80", "\xf4\x8f\xbf\xbf" };
    for (size_t i = 0; i < RTE_COUNT(edges); i++)
        assert_json(edges[i], edges[i]);
}

static void test_each_byte_of_what_is_not_utf8_is_replaced(void **state)
{
    (void)state;
    assert_json("\x80\xff", REPLACED REPLACED);
    assert_json("\xc1\xbf", REPLACED REPLACED); /* these three are overlong */
    assert_json("\xe0\x9f\xbf", REPLACED REPLACED REPLACED);
    assert_json("\xf0\x8f\xbf\xbf", REPLACED REPLACED REPLACED REPLACED);
    assert_json("\xed\xa0\x80", REPLACED REPLACED REPLACED);              /* a surrogate */
    assert_json("\xf4\x90\x80\x80", REPLACED REPLACED REPLACED REPLACED); /* past U+10FFFF */
    assert_json("\xf5\x80\x80\x80", REPLACED REPLACED REPLACED REPLACED);
}

static void test_a_character_that_is_cut_short_swallows_nothing(void **state)
{
    (void)state;
    assert_json("\xf0\x9f\x98", REPLACED REPLACED REPLACED);
    assert_json("\xe2\"", REPLACED "\\u0022");
    assert_json("\xe2\xc3\xa9", REPLACED "\xc3\xa9");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_quotes_backslashes_and_control_characters_are_escaped),
        cmocka_unit_test(test_the_first_and_last_character_of_each_range_are_kept),
        cmocka_unit_test(test_each_byte_of_what_is_not_utf8_is_replaced),
        cmocka_unit_test(test_a_character_that_is_cut_short_swallows_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
    return 0;
}

#endif
