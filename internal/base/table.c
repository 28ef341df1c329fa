/* table.c - a hash table with chained buckets. */
#include "internal/base/table.h"

#include <stdlib.h>
#include <string.h>

typedef struct rte_table_entry {
    struct rte_table_entry *next;
    void *value;
    size_t size;
    char key[];
} table_entry;

uint32_t rte_hash(const void *bytes, size_t size)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 16777619U;
    return hash;
}

uint64_t rte_hash64(const void *bytes, size_t size)
{
    uint64_t hash = UINT64_C(14695981039346656037);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(1099511628211);
    return hash;
}

/* Returns the pointer that leads to the key's entry, or the NULL that ends its bucket. */
static table_entry **find_entry(const rte_table *table, const void *key, size_t size)
{
    table_entry **at = &table->buckets[rte_hash(key, size) % table->bucket_count];
    while (*at && ((*at)->size != size || memcmp((*at)->key, key, size) != 0))
        at = &(*at)->next;
    return at;
}

static bool add_buckets(rte_table *table)
{
    rte_table larger = { .bucket_count = 2 * table->bucket_count + 31, .count = table->count };
    larger.buckets = calloc(larger.bucket_count, sizeof(table_entry *));
    if (!larger.buckets)
        return false;
    for (size_t i = 0; i < table->bucket_count; i++)
        for (table_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            entry->next = NULL;
            *find_entry(&larger, entry->key, entry->size) = entry;
        }
    free(table->buckets);
    *table = larger;
    return true;
}

void *rte_table_get(const rte_table *table, const void *key, size_t size)
{
    const table_entry *entry = table->count ? *find_entry(table, key, size) : NULL;
    return entry ? entry->value : NULL;
}

bool rte_table_set(rte_table *table, const void *key, size_t size, void *value)
{
    if (table->count == table->bucket_count && !add_buckets(table))
        return false;
    table_entry **at = find_entry(table, key, size);
    if (!*at) {
        *at = malloc(sizeof **at + size);
        if (!*at) {
            if (table->count == 0) /* its owner need not know that it has buckets */
                rte_table_clear(table, NULL);
            return false;
        }
        (*at)->next = NULL;
        (*at)->size = size;
        memcpy((*at)->key, key, size);
        table->count++;
    }
    (*at)->value = value;
    return true;
}

void *rte_table_remove(rte_table *table, const void *key, size_t size)
{
    table_entry **at = table->count ? find_entry(table, key, size) : NULL;
    if (!at || !*at)
        return NULL;
    table_entry *entry = *at;
    void *value = entry->value;
    *at = entry->next;
    free(entry);
    table->count--;
    return value;
}

void rte_table_clear(rte_table *table, void (*release)(void *))
{
    for (size_t i = 0; i < table->bucket_count; i++)
        for (table_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            if (release)
                release(entry->value);
            free(entry);
        }
    free(table->buckets);
    *table = (rte_table){ 0 };
}
