/* base.h - what every module stands on: errors, pooled memory and lists of strings. */
#ifndef RTE_BASE_H
#define RTE_BASE_H

#include "rte.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* No such rank, host or index. */
#define RTE_NONE UINT32_MAX

#define RTE_COUNT(array) (sizeof(array) / sizeof *(array))
#define RTE_MIN(a, b) ((a) < (b) ? (a) : (b))
#define RTE_MAX(a, b) ((a) > (b) ? (a) : (b))
#define RTE_PRINTF(string, first) __attribute__((format(printf, string, first), nonnull(string)))

/* A cause, worded where it is known and printed by the program. A second line may give advice. */
typedef struct rte_error {
    rte_status status;
    char text[1024];
} rte_error;

/* Fills `error` and returns `status`. The arguments may include error->text itself. */
rte_status rte_fail(rte_error *error, rte_status status, const char *format, ...) RTE_PRINTF(3, 4);
rte_status rte_fail_memory(rte_error *error);

/* In a function whose last named parameter is `format`: words that and the rest into `error`. */
#define RTE_WORD_ARGUMENTS(error, format)                                                          \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf((error)->text, sizeof(error)->text, format, arguments);                          \
        va_end(arguments);                                                                         \
    } while (0)

/* Memory that is freed all at once; a zeroed pool is empty. A failed allocation returns NULL and
 * sets `failed` for good, so a caller may build a whole structure and check once. */
typedef struct rte_pool {
    struct rte_pool_block *blocks;
    bool failed;
} rte_pool;

/* Returns `count` zeroed elements. */
void *rte_pool_alloc(rte_pool *pool, size_t count, size_t size);
/* Copies `size` bytes and adds a NUL. */
char *rte_pool_copy(rte_pool *pool, const void *bytes, size_t size);
char *rte_pool_format(rte_pool *pool, const char *format, ...) RTE_PRINTF(2, 3);
/* Returns `array`, moved if need be, with a zeroed element at index `count`. The array must have
 * been built by this call alone, one element at a time from NULL. */
void *rte_pool_grow(rte_pool *pool, void *array, size_t count, size_t size);
void rte_pool_clear(rte_pool *pool);

/* A list of borrowed strings, in a pool; a zeroed list is empty. Unless it is empty, a NULL follows
 * the last item, as exec wants. */
typedef struct rte_strings {
    const char **items;
    size_t count;
} rte_strings;

/* Appends `item`. NULL stands for an allocation that has already failed, and is not appended. */
void rte_strings_add(rte_strings *list, rte_pool *pool, const char *item);
void rte_strings_append(rte_strings *list, rte_pool *pool, const rte_strings *more);

bool rte_starts_with(const char *text, const char *prefix);

/* Reads all of `text` as a decimal number of at most `max`, with no sign or space. */
bool rte_parse_u32(const char *text, uint32_t max, uint32_t *value);

/* Writes two digits for each byte, and a NUL. */
void rte_hex(char *text, const uint8_t *bytes, size_t size);

/* The two halves of a job id. */
#define RTE_JOB_ID(family, number) ((uint64_t)(family) << 32 | (number))
#define RTE_FAMILY_OF(job) ((uint32_t)((job) >> 32))
#define RTE_NUMBER_OF(job) ((uint32_t)(job))

/* In a pattern: a process of any job. */
#define RTE_ANY_JOB UINT64_MAX

bool rte_same_name(rte_name one, rte_name other);
/* Whether `pattern` is this name, or has RTE_ANY_JOB. */
bool rte_name_matches(rte_name pattern, rte_name name);

/* What follows the last slash. */
const char *rte_base_name(const char *path);

#endif
