/* store.h - one host's copy of a job's keys. */
#ifndef RTE_STORE_H
#define RTE_STORE_H

#include "internal/base/table.h"
#include "internal/base/wire.h"

/* A zeroed store is empty. */
typedef struct rte_store {
    rte_table values;
    rte_writer news; /* the puts that other hosts have not had yet */
} rte_store;

/* All return false when out of memory, or for news that is malformed. */

/* Sets a key on this host alone. */
bool rte_store_set(rte_store *store, const char *key, const char *value);
/* Sets a key here and adds it to the news, which a fence carries away. */
bool rte_store_put(rte_store *store, const char *key, const char *value);
/* Takes in the news of all hosts. Of two puts of one key, the later wins. */
bool rte_store_merge(rte_store *store, rte_bytes news);

/* NULL if the key is absent. The value holds until the key is set again. */
const char *rte_store_get(const rte_store *store, const char *key);
void rte_store_clear(rte_store *store);

#endif
