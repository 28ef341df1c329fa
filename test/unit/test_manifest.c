/* test_manifest.c - the text of a snapshot's manifest, and the quoted words in it. */
#include "cli/words.h"
#include "internal/base/checksum.h"
#include "internal/snapshot/manifest.h"
#include "test/unit/check.h"

#ifndef RTE_MINIMAL

#include <inttypes.h>

#define HEAD                                                                                       \
    "rte-snapshot 1\nsequence 7\ntime 2027-01-02T03:04:05Z\njob 00000abc00000001\n"                \
    "compression zstd\nhost-list yes\n"
#define COMMAND "option -l\noption --bind-to core\nprogram -- a 'b c'\nprogram -- d\n"
#define RANKS "rank 0 me@n1 0 0 00000000000000ff\nrank 1 fd00::1 1 5000000000 fedcba9876543210\n"

static rte_pool pool;
static rte_manifest manifest;
static rte_error error;

static int clear_pool(void **state)
{
    (void)state;
    rte_pool_clear(&pool);
    return 0;
}

static rte_bytes sealed(const char *lines)
{
    uint64_t sum = rte_checksum_of((rte_bytes){ lines, strlen(lines) });
    const char *text = must(rte_pool_format(&pool, "%schecksum %016" PRIx64 "\n", lines, sum));
    return (rte_bytes){ text, strlen(text) };
}

static rte_status read_text(rte_bytes text)
{
    return rte_manifest_read(text, &pool, &manifest, &error);
}

static void test_every_field_is_read_and_written_back_the_same(void **state)
{
    (void)state;
    rte_bytes text = sealed(HEAD COMMAND RANKS);
    assert_int_equal(read_text(text), RTE_OK);
    assert_int_equal(manifest.sequence, 7);
    assert_string_equal(manifest.time, "2027-01-02T03:04:05Z");
    assert_int_equal(manifest.job, 0xabc00000001);
    assert_int_equal(manifest.compression, RTE_ZSTD);
    assert_true(manifest.command.has_host_list);
    assert_string_equal(manifest.command.options.items[1], "--bind-to core");
    assert_string_equal(manifest.command.programs.items[0], "-- a 'b c'");
    assert_int_equal(manifest.size, 2);
    assert_string_equal(manifest.ranks[1].host, "fd00::1");
    assert_int_equal(manifest.ranks[1].program, 1);
    assert_int_equal(manifest.ranks[1].digest.size, 5000000000);
    assert_int_equal(manifest.ranks[1].digest.checksum, 0xfedcba9876543210);

    rte_writer again = { 0 };
    rte_manifest_write(&again, &manifest);
    assert_same_bytes(rte_written(&again), text);
    rte_writer_clear(&again);
}

static void test_no_changed_bit_and_no_cut_goes_unnoticed(void **state)
{
    (void)state;
    rte_bytes text = sealed(HEAD COMMAND RANKS);
    uint8_t *copy = must(rte_pool_copy(&pool, text.data, text.size));
    for (size_t at = 0; at < text.size; at++) {
        assert_int_equal(read_text((rte_bytes){ copy, at }), RTE_ELOST);
        for (int bit = 0; bit < 8; bit++) {
            copy[at] ^= (uint8_t)(1 << bit);
            rte_status status = read_text((rte_bytes){ copy, text.size });
            assert_true(status == RTE_ELOST ||
                        (status == RTE_EPROTO && at == strlen("rte-snapshot ")));
            copy[at] ^= (uint8_t)(1 << bit);
        }
    }
}

static void test_another_version_is_refused_whatever_follows(void **state)
{
    (void)state;
    assert_int_equal(read_text(BYTES("rte-snapshot 2\nanything")), RTE_EPROTO);
    assert_non_null(strstr(error.text, "version 2"));
}

static void test_nonsense_is_refused_despite_a_right_checksum(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",
        HEAD COMMAND,
        HEAD RANKS,
        COMMAND RANKS,
        HEAD COMMAND RANKS "more\n",
        HEAD COMMAND RANKS RANKS,
        HEAD COMMAND "rank 1 n1 0 0 0\n",
        HEAD COMMAND "rank 0 n1 2 0 0\n",
        HEAD COMMAND "rank 0 n1 0 0\n",
        HEAD COMMAND "rank 0 n1 0 0 0 0\n",
        HEAD COMMAND "rank 0 n1 0 x 0\n",
        HEAD "program -- a\noption -l\nrank 0 n1 0 0 0\n",
    };
    assert_int_equal(read_text(sealed(HEAD COMMAND "rank 0 n1 0 0 0\n")), RTE_OK);
    for (size_t i = 0; i < RTE_COUNT(texts); i++) {
        assert_int_equal(read_text(sealed(texts[i])), RTE_ELOST);
        assert_string_equal(error.text, "its manifest makes no sense");
    }
}

static void test_any_words_make_one_line_that_splits_into_them(void **state)
{
    (void)state;
    static const char letters[] = "anr $'\"\\\n\r\t#:-\xff";
    uint64_t seed = 1;
    for (int turn = 0; turn < 5000; turn++) {
        rte_strings words = { 0 }, split = { 0 };
        while (words.count < 3) {
            char *word = must(rte_pool_alloc(&pool, 6, 1));
            for (uint32_t size = draw(&seed, 6); size > 0; size--)
                word[size - 1] = letters[draw(&seed, sizeof letters - 1)];
            rte_strings_add(&words, &pool, word);
        }
        rte_writer text = { 0 };
        rte_words_join(&text, &words);
        const char *line = must(rte_pool_adopt(&pool, &text));
        assert_null(strpbrk(line, "\n\r"));
        assert_int_equal(rte_words_split(&split, line, &pool, &error), RTE_OK);
        assert_int_equal(split.count, words.count);
        for (size_t i = 0; i < words.count; i++)
            assert_string_equal(split.items[i], words.items[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_field_is_read_and_written_back_the_same),
        cmocka_unit_test(test_no_changed_bit_and_no_cut_goes_unnoticed),
        cmocka_unit_test(test_another_version_is_refused_whatever_follows),
        cmocka_unit_test(test_nonsense_is_refused_despite_a_right_checksum),
        cmocka_unit_test(test_any_words_make_one_line_that_splits_into_them),
    };
    return cmocka_run_group_tests(tests, NULL, clear_pool);
}

#else

int main(void)
{
    return 0;
}

#endif
