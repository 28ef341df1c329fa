/* keys.h - the keys of rte.h, in memory that one process writes and others read without asking. */
#ifndef RTE_KEYS_H
#define RTE_KEYS_H

#include "internal/base/wire.h"

/* No user's key is empty. This one says where a process is, as an rte_whereabouts. */
#define RTE_WHEREABOUTS_KEY ""

typedef struct rte_record {
    rte_name owner;
    rte_scope scope;
    const char *key;
    rte_bytes value;
} rte_record;

void rte_write_record(rte_writer *writer, const rte_record *record);
rte_record rte_read_record(rte_reader *reader);

typedef struct rte_whereabouts {
    rte_peer peer; /* but for its nearness */
    uint32_t core, numa, package;
} rte_whereabouts;

void rte_write_whereabouts_record(rte_writer *writer, const rte_whereabouts *whereabouts);
rte_whereabouts rte_whereabouts_of(const rte_record *record);

/* A zeroed set is empty. A writer that runs out of room moves to a new mapping, and readers of the
 * old one keep what they had. */
typedef struct rte_keys {
    uint8_t *base;
    size_t size, used;
    bool shared;         /* set at first, if others are to map it */
    int fd;              /* what they map, while there is a `base` */
    uint32_t generation; /* counts the mappings */
    rte_writer retired;  /* old mappings that values may still point into */
} rte_keys;

/* Of two records for one key the later wins. Returns false for lack of memory or a bad record. */
bool rte_keys_add(rte_keys *keys, rte_bytes records);
/* Keeps only the records whose owner `keep` accepts. */
bool rte_keys_filter(rte_keys *keys, bool (*keep)(void *context, rte_name owner), void *context);
/* For a reader: moves to the writer's mapping. Takes `fd`. */
bool rte_keys_map(rte_keys *keys, int fd);

bool rte_keys_find(const rte_keys *keys, rte_name owner, const char *key, rte_record *record);
/* Visits the newest record of each key. */
void rte_keys_each(const rte_keys *keys, void (*visit)(void *context, const rte_record *record),
                   void *context);

void rte_keys_drop_retired(rte_keys *keys);
void rte_keys_clear(rte_keys *keys);

#endif
