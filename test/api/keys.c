/* keys.c - put, fence and get. */
#include "test/api/scenario.h"

static rte_value get(uint32_t rank, const char *key, rte_type type)
{
    rte_value value;
    OK(rte_get(rte, sibling(rank), key, &value));
    CHECK_EQ(value.type, type);
    return value;
}

SCENARIO(keys_of_every_type)
{
    char text[] = "a b=c;\n\\ \xff";
    unsigned char *bytes = new_pattern(1000, my_rank);
    OK(rte_put(rte, RTE_SCOPE_JOB, "int", rte_int_value(INT64_MIN + my_rank)));
    OK(rte_put(rte, RTE_SCOPE_JOB, "uint", rte_uint_value(UINT64_MAX - my_rank)));
    OK(rte_put(rte, RTE_SCOPE_JOB, "double", rte_double_value(my_rank - 0.125)));
    OK(rte_put(rte, RTE_SCOPE_JOB, text, rte_string_value(text)));
    OK(rte_put(rte, RTE_SCOPE_JOB, "bytes", rte_bytes_value(bytes, 1000)));
    OK(rte_put(rte, RTE_SCOPE_JOB, "no text", rte_string_value("")));
    OK(rte_put(rte, RTE_SCOPE_JOB, "no bytes", rte_bytes_value(NULL, 0)));
    explicit_bzero(bytes, 1000); /* they were copied */
    free(bytes);
    OK(rte_fence(rte, NULL));

    for (uint32_t rank = 0; rank < job_size; rank++) {
        CHECK_EQ(get(rank, "int", RTE_INT).as.integer, INT64_MIN + rank);
        CHECK_EQ(get(rank, "uint", RTE_UINT).as.natural, UINT64_MAX - rank);
        CHECK(get(rank, "double", RTE_DOUBLE).as.real == rank - 0.125);
        CHECK_TEXT(get(rank, text, RTE_STRING).as.string, text);
        CHECK_EQ(get(rank, text, RTE_STRING).size, strlen(text));
        CHECK_EQ(get(rank, "bytes", RTE_BYTES).size, 1000);
        CHECK(has_pattern(get(rank, "bytes", RTE_BYTES).as.bytes, 1000, rank));
        CHECK_TEXT(get(rank, "no text", RTE_STRING).as.string, "");
        CHECK_EQ(get(rank, "no bytes", RTE_BYTES).size, 0);
    }
}

SCENARIO(host_keys_stay_on_their_host)
{
    OK(rte_put(rte, RTE_SCOPE_HOST, "segment", rte_uint_value(my_rank)));
    OK(rte_fence(rte, NULL));
    for (uint32_t rank = 0; rank < job_size; rank++) {
        rte_value value;
        if (strcmp(describe(sibling(rank)).host, rte_self(rte)->host) == 0)
            CHECK_EQ(get(rank, "segment", RTE_UINT).as.natural, rank);
        else
            RETURNS(RTE_ENOTFOUND, rte_get(rte, sibling(rank), "segment", &value));
    }
}

SCENARIO(keys_appear_at_the_fence)
{
    rte_value value;
    OK(rte_put(rte, RTE_SCOPE_JOB, "key", rte_int_value(1)));
    OK(rte_barrier(rte, NULL, NULL));
    if (my_rank != 0)
        RETURNS(RTE_ENOTFOUND, rte_get(rte, sibling(0), "key", &value));
    OK(rte_fence(rte, NULL));
    CHECK_EQ(get(0, "key", RTE_INT).as.integer, 1);

    RETURNS(RTE_ENOTFOUND, rte_get(rte, sibling(0), "missing", &value));
    CHECK(strstr(rte_last_error(rte), "missing"));
    RETURNS(RTE_ENOROUTE, rte_get(rte, sibling(job_size), "key", &value));
}

/* A rank that runs ahead into the next round must not change what a slower one reads. */
SCENARIO(keys_over_many_fences)
{
    OK(rte_put(rte, RTE_SCOPE_JOB, "first", rte_string_value("kept")));
    for (uint32_t round = 0; round < 200; round++) {
        char key[32];
        snprintf(key, sizeof key, "key %u", round);
        OK(rte_put(rte, RTE_SCOPE_JOB, key, rte_uint_value(my_rank)));
        OK(rte_put(rte, RTE_SCOPE_JOB, "round", rte_string_value("replaced at once")));
        OK(rte_put(rte, RTE_SCOPE_JOB, "round", rte_uint_value(round)));
        OK(rte_fence(rte, NULL));
        for (uint32_t rank = 0; rank < job_size; rank++) {
            CHECK_EQ(get(rank, key, RTE_UINT).as.natural, rank);
            CHECK_EQ(get(rank, "round", RTE_UINT).as.natural, round);
            CHECK_TEXT(get(rank, "first", RTE_STRING).as.string, "kept");
        }
    }
}

/* Its argument is the size in MB. */
SCENARIO(a_large_value)
{
    size_t size = strtoul(arguments[0], NULL, 10) * MB;
    if (is_me(last_rank())) {
        void *bytes = new_pattern(size, 1);
        OK(rte_put(rte, RTE_SCOPE_JOB, "large", rte_bytes_value(bytes, size)));
        free(bytes);
    }
    OK(rte_fence(rte, NULL));
    rte_value value = get(job_size - 1, "large", RTE_BYTES);
    CHECK_EQ(value.size, size);
    OK(rte_barrier(rte, NULL, NULL)); /* only a put or a fence may move the bytes */
    CHECK(has_pattern(value.as.bytes, size, 1));
}

SCENARIO(limits_of_keys)
{
    char key[RTE_MAX_KEY + 2] = "";
    memset(key, 'k', RTE_MAX_KEY + 1);
    const char *longest = key + 1;
    RETURNS(RTE_EINVAL, rte_put(rte, RTE_SCOPE_JOB, key, rte_int_value(1)));
    RETURNS(RTE_EINVAL, rte_put(rte, RTE_SCOPE_JOB, NULL, rte_int_value(1)));
    RETURNS(RTE_EINVAL, rte_put(rte, (rte_scope)7, "key", rte_int_value(1)));
    RETURNS(RTE_EINVAL, rte_put(rte, RTE_SCOPE_JOB, "key", (rte_value){ 0 }));
    RETURNS(RTE_EINVAL, rte_put(rte, RTE_SCOPE_JOB, "key", rte_string_value(NULL)));
    RETURNS(RTE_EINVAL, rte_put(rte, RTE_SCOPE_JOB, "key", rte_bytes_value(NULL, 1)));
    RETURNS(RTE_EINVAL,
            rte_put(rte, RTE_SCOPE_JOB, "key", rte_bytes_value(key, RTE_MAX_VALUE + 1)));
    OK(rte_put(rte, RTE_SCOPE_JOB, longest, rte_int_value(2)));
    OK(rte_fence(rte, NULL));
    CHECK_EQ(get(0, longest, RTE_INT).as.integer, 2);
}

/* The test stops the daemons before it says go. */
SCENARIO(reads_keys_on_cue)
{
    share_card();
    announce();
    await_file("go");
    for (uint32_t rank = 0; rank < job_size; rank++)
        check_card(sibling(rank));
    char name[32];
    snprintf(name, sizeof name, "read.%u", my_rank);
    write_file(name, "");
}

SCENARIO(host_keys_wait_for_the_fence)
{
    rte_request *fence;
    rte_value value;
    OK(rte_put(rte, RTE_SCOPE_HOST, "early", rte_int_value(1)));
    if (rte_self(rte)->name.rank == 0) {
        OK(rte_fence(rte, &fence));
        send_number(sibling(1), 0);
        OK(rte_wait(rte, fence, RTE_FOREVER));
    } else {
        receive_number(sibling(0));
        RETURNS(RTE_ENOTFOUND, rte_get(rte, sibling(0), "early", &value));
        OK(rte_fence(rte, NULL));
    }
}
