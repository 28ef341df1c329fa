/* check.h - cmocka, with seeded chance and comparisons of bytes. */
#ifndef RTE_TEST_CHECK_H
#define RTE_TEST_CHECK_H

#include "internal/base/wire.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* The bytes of a string literal, without its last NUL. */
#define BYTES(literal) ((rte_bytes){ literal, sizeof(literal) - 1 })

/* A number below `limit`. A seed gives the same series on every machine. */
static inline uint32_t draw(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*seed >> 32) * limit >> 32);
}

static inline bool same_bytes(rte_bytes one, rte_bytes other)
{
    return one.size == other.size && (!one.size || memcmp(one.data, other.data, one.size) == 0);
}

#define assert_same_bytes(one, other) assert_true(same_bytes(one, other))

/* Ends the test if memory has run out. */
static inline void *must(void *allocated)
{
    assert_non_null(allocated);
    if (!allocated)
        __builtin_unreachable(); /* cmocka does not declare that a failure never returns */
    return allocated;
}

#endif
