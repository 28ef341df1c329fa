/* store.c - one host's copy of a job's keys. */
#include "internal/pmi/store.h"

#include <stdlib.h>
#include <string.h>

bool rte_store_set(rte_store *store, const char *key, const char *value)
{
    char *old = rte_table_get(&store->values, key, strlen(key));
    char *copy = strdup(value);
    bool set = copy && rte_table_set(&store->values, key, strlen(key), copy);
    free(set ? old : copy);
    return set;
}

bool rte_store_put(rte_store *store, const char *key, const char *value)
{
    rte_write_string(&store->news, key);
    rte_write_string(&store->news, value);
    return !store->news.failed && rte_store_set(store, key, value);
}

bool rte_store_merge(rte_store *store, rte_bytes news)
{
    for (rte_reader reader = rte_reading(news); rte_reader_more(&reader);) {
        const char *key = rte_read_string(&reader);
        const char *value = rte_read_string(&reader);
        if (reader.bad || !rte_store_set(store, key, value))
            return false;
    }
    return true;
}

const char *rte_store_get(const rte_store *store, const char *key)
{
    return rte_table_get(&store->values, key, strlen(key));
}

void rte_store_clear(rte_store *store)
{
    rte_table_clear(&store->values, free);
    rte_writer_clear(&store->news);
}
