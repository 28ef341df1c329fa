/* manifest.h - the text that describes a snapshot. docs/checkpoints.md gives the format. */
#ifndef RTE_MANIFEST_H
#define RTE_MANIFEST_H

#include "internal/protocol/spec.h"

enum { RTE_SNAPSHOT_FORMAT = 1 };

/* Of a rank's state, before any compression. */
typedef struct rte_digest {
    uint64_t size, checksum;
} rte_digest;

typedef struct rte_saved_rank {
    const char *host; /* as in a host list */
    uint32_t program;
    rte_digest digest;
} rte_saved_rank;

typedef struct rte_manifest {
    uint32_t sequence;
    const char *time;
    uint64_t job;
    rte_compression compression;
    rte_job_command command;
    rte_saved_rank *ranks;
    uint32_t size;
} rte_manifest;

/* "none", or the program that does it; NULL past the last. */
const char *rte_compression_name(rte_compression compression);
bool rte_compression_parse(const char *name, rte_compression *compression);

void rte_manifest_write(rte_writer *text, const rte_manifest *manifest);
/* The result lives in `pool`. RTE_EPROTO: another format version. RTE_ELOST: it is damaged. */
rte_status rte_manifest_read(rte_bytes text, rte_pool *pool, rte_manifest *manifest,
                             rte_error *error);

#endif
