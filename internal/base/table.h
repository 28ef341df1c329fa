/* table.h - a hash table from byte strings to pointers. */
#ifndef RTE_TABLE_H
#define RTE_TABLE_H

#include "internal/base/base.h"

/* A zeroed table is empty. Keys are copied; values are borrowed and never NULL. */
typedef struct rte_table {
    struct rte_table_entry **buckets;
    size_t bucket_count, count;
} rte_table;

/* Returns NULL if the key is absent. */
void *rte_table_get(const rte_table *table, const void *key, size_t size);
/* Adds or replaces. Returns false when out of memory. */
bool rte_table_set(rte_table *table, const void *key, size_t size, void *value);
/* Returns the value that was removed, or NULL. */
void *rte_table_remove(rte_table *table, const void *key, size_t size);
/* Empties the table, passing each value to `release` unless that is NULL. */
void rte_table_clear(rte_table *table, void (*release)(void *));

/* FNV-1a. */
uint32_t rte_hash(const void *bytes, size_t size);
uint64_t rte_hash64(const void *bytes, size_t size);

#endif
