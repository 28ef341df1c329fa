/* test_wire.c - the bytes that values become, and what a reader makes of bytes that are wrong. */
#include "test/unit/check.h"

/* One of everything, spelled out. */
static const char sample[] = "\x01\x02\x03\xfe"                 /* a u32 */
                             "\xf1\x02\x03\x04\x85\x06\x07\x08" /* a u64 */
                             "\0\0\0\3a\0b"                     /* a blob */
                             "\0\0\0\3hi\0"                     /* a string */
                             "\0\0\0\0"                         /* no string */
                             "\0\0\0\2\0\0\0\1\0\0\0\0\2x\0"    /* a list of "" and "x" */
                             "\0\0\0\7\0\0\0\1\0\0\0\5";        /* rank 5 of job 1 of family 7 */

typedef struct values {
    uint32_t u32;
    uint64_t u64;
    rte_bytes blob;
    const char *string, *no_string;
    rte_strings list;
    rte_name name;
} values;

static values read_values(rte_reader *reader, rte_pool *pool)
{
    values read = { .u32 = rte_read_u32(reader) };
    read.u64 = rte_read_u64(reader);
    read.blob = rte_read_blob(reader);
    read.string = rte_read_string(reader);
    read.no_string = rte_read_optional_string(reader);
    read.list = rte_read_strings(reader, pool);
    read.name = rte_read_name(reader);
    return read;
}

static void test_values_are_written_big_endian_with_lengths_in_front(void **state)
{
    (void)state;
    rte_writer writer = { 0 };
    rte_write_u32(&writer, 0x010203fe);
    rte_write_u64(&writer, 0xf102030485060708);
    rte_write_blob(&writer, BYTES("a\0b"));
    rte_write_string(&writer, "hi");
    rte_write_string(&writer, NULL);
    rte_write_strings(&writer, &(rte_strings){ (const char *[]){ "", "x" }, 2 });
    rte_write_name(&writer, (rte_name){ 0x700000001, 5 });
    assert_same_bytes(rte_written(&writer), BYTES(sample));
    rte_writer_clear(&writer);
}

static void test_the_same_bytes_are_read_as_the_same_values(void **state)
{
    (void)state;
    rte_pool pool = { 0 };
    rte_reader reader = rte_reading(BYTES(sample));
    values read = read_values(&reader, &pool);
    assert_false(reader.bad || rte_reader_more(&reader));
    assert_int_equal(read.u32, 0x010203fe);
    assert_int_equal(read.u64, 0xf102030485060708);
    assert_same_bytes(read.blob, BYTES("a\0b"));
    assert_string_equal(read.string, "hi");
    assert_null(read.no_string);
    assert_int_equal(read.list.count, 2);
    assert_string_equal(read.list.items[0], "");
    assert_string_equal(read.list.items[1], "x");
    assert_null(read.list.items[2]);
    assert_int_equal(read.name.job, 0x700000001);
    assert_int_equal(read.name.rank, 5);
    rte_pool_clear(&pool);
}

static void test_bytes_that_are_cut_anywhere_are_bad(void **state)
{
    (void)state;
    rte_pool pool = { 0 };
    for (size_t size = 0; size < BYTES(sample).size; size++) {
        rte_reader reader = rte_reading((rte_bytes){ sample, size });
        assert_int_equal(read_values(&reader, &pool).name.rank, 0);
        assert_true(reader.bad);
    }
    rte_pool_clear(&pool);
}

static void test_damaged_bytes_never_lead_a_reader_outside_them(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < 20000; trial++) {
        char damaged[sizeof sample - 1];
        memcpy(damaged, sample, sizeof damaged);
        damaged[draw(&seed, sizeof damaged)] = (char)(draw(&seed, 256) >> draw(&seed, 8));
        rte_pool pool = { 0 };
        rte_reader reader = rte_reading((rte_bytes){ damaged, sizeof damaged });
        values read = read_values(&reader, &pool);
        assert_in_range(reader.left, 0, sizeof damaged);
        assert_ptr_equal(reader.at + reader.left, damaged + sizeof damaged);
        assert_in_range(read.blob.size + strlen(read.string) + 4 * read.list.count, 0,
                        sizeof damaged);
        rte_pool_clear(&pool);
    }
}

static void test_after_a_bad_read_all_is_empty(void **state)
{
    (void)state;
    rte_reader reader = rte_reading(BYTES("\xff\xff\xff\xff\0\0\0\2x\0"));
    assert_int_equal(rte_read_blob(&reader).size, 0);
    assert_false(rte_reader_more(&reader));
    assert_string_equal(rte_read_string(&reader), "");
    assert_int_equal(rte_read_u32(&reader), 0);
    assert_int_equal(rte_read_rest(&reader).size, 0);
    assert_true(reader.bad);
}

static void test_a_string_must_be_there_and_end_at_its_first_nul(void **state)
{
    (void)state;
    const rte_bytes wrong[] = { BYTES("\0\0\0\0"), BYTES("\0\0\0\2hi"), BYTES("\0\0\0\4a\0b\0") };
    for (size_t i = 0; i < RTE_COUNT(wrong); i++) {
        rte_reader reader = rte_reading(wrong[i]);
        assert_string_equal(rte_read_string(&reader), "");
        assert_true(reader.bad);
    }
}

static void test_an_index_must_be_below_its_limit(void **state)
{
    (void)state;
    rte_reader reader = rte_reading(BYTES("\0\0\0\4\0\0\0\5"));
    assert_int_equal(rte_read_index(&reader, 5), 4);
    assert_false(reader.bad);
    assert_int_equal(rte_read_index(&reader, 5), 0);
    assert_true(reader.bad);
}

static void test_a_count_must_leave_four_bytes_for_each_item(void **state)
{
    (void)state;
    rte_reader enough = rte_reading(BYTES("\0\0\0\2....----"));
    assert_int_equal(rte_read_count(&enough), 2);
    rte_reader too_few = rte_reading(BYTES("\0\0\0\2....---"));
    assert_int_equal(rte_read_count(&too_few), 0);
    assert_true(too_few.bad);
}

static void test_a_lasting_reader_outlives_the_bytes(void **state)
{
    (void)state;
    char bytes[] = "\0\0\0\3hi";
    rte_pool pool = { 0 };
    rte_reader reader = rte_reading((rte_bytes){ bytes, sizeof bytes });
    rte_reader lasting = rte_read_lasting(&reader, &pool);
    memset(bytes, '?', sizeof bytes);
    assert_string_equal(rte_read_string(&lasting), "hi");

    rte_read_u32(&reader); /* past the end */
    assert_true(rte_read_lasting(&reader, &pool).bad);
    rte_pool_clear(&pool);
}

static void test_a_writer_is_a_queue_of_bytes(void **state)
{
    (void)state;
    uint64_t seed = 2;
    static uint8_t stream[200000];
    for (size_t i = 0; i < sizeof stream; i++)
        stream[i] = (uint8_t)draw(&seed, 256);
    rte_writer writer = { 0 };
    for (uint32_t start = 0, end = 0; end + 1000 < sizeof stream;) {
        uint32_t added = draw(&seed, 1000), dropped = draw(&seed, end - start + 1) / 8;
        rte_write_raw(&writer, stream + end, added);
        rte_writer_drop(&writer, dropped);
        start += dropped;
        end += added;
        assert_same_bytes(rte_written(&writer), ((rte_bytes){ stream + start, end - start }));
    }
    rte_writer_clear(&writer);
}

static void test_a_writer_that_has_failed_takes_no_more_until_it_is_cleared(void **state)
{
    (void)state;
    rte_writer writer = { 0 };
    rte_write_raw(&writer, "ab", 2);
    assert_null(rte_writer_reserve(&writer, SIZE_MAX - 1));
    rte_write_u32(&writer, 1);
    assert_true(writer.failed);
    assert_same_bytes(rte_written(&writer), BYTES("ab"));
    rte_writer_clear(&writer);
    assert_false(writer.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_values_are_written_big_endian_with_lengths_in_front),
        cmocka_unit_test(test_the_same_bytes_are_read_as_the_same_values),
        cmocka_unit_test(test_bytes_that_are_cut_anywhere_are_bad),
        cmocka_unit_test(test_damaged_bytes_never_lead_a_reader_outside_them),
        cmocka_unit_test(test_after_a_bad_read_all_is_empty),
        cmocka_unit_test(test_a_string_must_be_there_and_end_at_its_first_nul),
        cmocka_unit_test(test_an_index_must_be_below_its_limit),
        cmocka_unit_test(test_a_count_must_leave_four_bytes_for_each_item),
        cmocka_unit_test(test_a_lasting_reader_outlives_the_bytes),
        cmocka_unit_test(test_a_writer_is_a_queue_of_bytes),
        cmocka_unit_test(test_a_writer_that_has_failed_takes_no_more_until_it_is_cleared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
