/* test_checksum.c - XXH64, against the answers of libxxhash 0.8.1. */
#include "internal/base/checksum.h"
#include "test/unit/check.h"

#ifndef RTE_MINIMAL

static uint8_t input[100000];

/* For the first `size` bytes of the input. */
static const struct {
    size_t size;
    uint64_t sum;
} known[] = {
    { 0, 0xef46db3751d8e999U },      { 1, 0x1f25c8d0bc1f4bb6U },   { 3, 0x03925f881277ed8aU },
    { 4, 0xbb199537cf42fa2dU },      { 5, 0x083c1ebce070e3e9U },   { 7, 0xf9caf6561dc2f2ccU },
    { 8, 0xf1fa9f9c6f9769c9U },      { 9, 0xfe158eb847bf85f7U },   { 12, 0x956c5449e13eaf4aU },
    { 15, 0x1be5de88c93ff6e8U },     { 16, 0xa1023978b0bbaafdU },  { 31, 0x436d179990a0fb64U },
    { 32, 0x6d1e72f33986e393U },     { 33, 0xd889e97e6221c858U },  { 36, 0x8be887a6acf97177U },
    { 40, 0x7c666f83f314828cU },     { 63, 0x78cf8f86a0ec328eU },  { 64, 0xb4acc4f65289fdc5U },
    { 65, 0x1358e0efc1f6718aU },     { 127, 0xa5f1eb3da8934f5cU }, { 1000, 0xbceb53e0fc45f2dbU },
    { 100000, 0xee3c564cc3b17713U },
};

static int fill_input(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < sizeof input; i++)
        input[i] = (uint8_t)((i * i + 7 * i + 3) % 251);
    return 0;
}

static void test_the_sums_are_those_of_xxh64(void **state)
{
    (void)state;
    for (size_t i = 0; i < RTE_COUNT(known); i++)
        assert_int_equal(rte_checksum_of((rte_bytes){ input, known[i].size }), known[i].sum);
}

static void test_any_split_gives_the_same_sum(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t i = 0; i < RTE_COUNT(known); i++)
        for (uint32_t longest = 1; longest < 150; longest++) {
            rte_checksum sum = { 0 };
            for (size_t done = 0, size; done < known[i].size; done += size) {
                size = draw(&seed, longest + 1); /* which may be 0 */
                size = RTE_MIN(size, known[i].size - done);
                rte_checksum_add(&sum, (rte_bytes){ input + done, size });
            }
            assert_int_equal(rte_checksum_value(&sum), known[i].sum);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_sums_are_those_of_xxh64),
        cmocka_unit_test(test_any_split_gives_the_same_sum),
    };
    return cmocka_run_group_tests(tests, fill_input, NULL);
}

#else

int main(void)
{
    return 0;
}

#endif
