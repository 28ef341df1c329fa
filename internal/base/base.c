/* base.c - errors, pooled memory and lists of strings. */
#include "internal/base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { POOL_BLOCK_SIZE = 4000 };

struct rte_pool_block {
    struct rte_pool_block *next;
    size_t used, size;
    max_align_t bytes[];
};

rte_status rte_fail(rte_error *error, rte_status status, const char *format, ...)
{
    rte_error worded = { .status = status };
    RTE_WORD_ARGUMENTS(&worded, format);
    *error = worded;
    return status;
}

rte_status rte_fail_memory(rte_error *error)
{
    return rte_fail(error, RTE_ENOMEM, "out of memory");
}

void *rte_pool_alloc(rte_pool *pool, size_t count, size_t size)
{
    if (size && count > SIZE_MAX / 2 / size) {
        pool->failed = true;
        return NULL;
    }
    size_t alignment = _Alignof(max_align_t);
    size_t wanted = (count * size + alignment - 1) / alignment * alignment;
    struct rte_pool_block *block = pool->blocks;
    if (!block || wanted > block->size - block->used) {
        size_t room = RTE_MAX(wanted, (size_t)POOL_BLOCK_SIZE);
        block = calloc(1, sizeof *block + room);
        if (!block) {
            pool->failed = true;
            return NULL;
        }
        block->size = room;
        block->next = pool->blocks;
        pool->blocks = block;
    }
    block->used += wanted;
    return (char *)block->bytes + block->used - wanted;
}

char *rte_pool_copy(rte_pool *pool, const void *bytes, size_t size)
{
    char *copy = rte_pool_alloc(pool, size + 1, 1);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *rte_pool_format(rte_pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = rte_pool_alloc(pool, size, 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, size, format, arguments);
        va_end(arguments);
    }
    return text;
}

void *rte_pool_grow(rte_pool *pool, void *array, size_t count, size_t size)
{
    /* Room doubles at each power of two, with one spare element to end the array. */
    if (count & (count - 1))
        return array;
    void *larger = rte_pool_alloc(pool, 2 * count + 2, size);
    return larger && count ? memcpy(larger, array, count * size) : larger;
}

void rte_pool_clear(rte_pool *pool)
{
    while (pool->blocks) {
        struct rte_pool_block *block = pool->blocks;
        pool->blocks = block->next;
        free(block);
    }
    pool->failed = false;
}

void rte_strings_add(rte_strings *list, rte_pool *pool, const char *item)
{
    const char **items = item ? rte_pool_grow(pool, list->items, list->count, sizeof item) : NULL;
    if (!items)
        return;
    items[list->count++] = item;
    list->items = items;
}

void rte_strings_append(rte_strings *list, rte_pool *pool, const rte_strings *more)
{
    for (size_t i = 0; i < more->count; i++)
        rte_strings_add(list, pool, more->items[i]);
}

bool rte_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool rte_parse_u32(const char *text, uint32_t max, uint32_t *value)
{
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || number > max)
        return false;
    *value = (uint32_t)number;
    return true;
}

void rte_hex(char *text, const uint8_t *bytes, size_t size)
{
    *text = '\0';
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
}

bool rte_same_name(rte_name one, rte_name other)
{
    return one.job == other.job && one.rank == other.rank;
}

bool rte_name_matches(rte_name pattern, rte_name name)
{
    return pattern.job == RTE_ANY_JOB || rte_same_name(pattern, name);
}

const char *rte_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
