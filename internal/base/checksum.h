/* checksum.h - XXH64 with a seed of 0, which keeps up with a disk and which xxhsum can check. */
#ifndef RTE_CHECKSUM_H
#define RTE_CHECKSUM_H

#include "internal/base/wire.h"

/* A zeroed sum has taken no bytes. */
typedef struct rte_checksum {
    uint64_t size;
    uint64_t lanes[4];
    uint8_t stripe[32]; /* the last bytes, until they fill it */
} rte_checksum;

void rte_checksum_add(rte_checksum *sum, rte_bytes bytes);
uint64_t rte_checksum_value(const rte_checksum *sum);
uint64_t rte_checksum_of(rte_bytes bytes);

#endif
