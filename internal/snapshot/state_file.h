/* state_file.h - one rank's file in a snapshot, through its compressor if it has one.
 *
 * Every call blocks. A rank uses it where the snapshot's directory is shared, and else the
 * archivist does. RTE_ELOST says that a file which is being read is damaged.
 */
#ifndef RTE_STATE_FILE_H
#define RTE_STATE_FILE_H

#include "internal/base/checksum.h"
#include "internal/snapshot/manifest.h"

#include <sys/types.h>

#define RTE_STATE_FILE_PREFIX "rank-"

enum { RTE_STATE_NAME_MAX = 32 };

typedef struct rte_state_file {
    char name[RTE_STATE_NAME_MAX];
    rte_compression compression;
    bool writing;
    int file;
    int socket;   /* to the compressor, or -1 */
    pid_t filter; /* the compressor, or 0 */
    rte_checksum sum;
    uint64_t flushed;
    rte_error failure; /* the first; after it, reading and writing do nothing */
} rte_state_file;

void rte_state_name(char name[RTE_STATE_NAME_MAX], uint32_t rank, rte_compression compression);
/* Whether this process could read the file. */
bool rte_state_is_there(const char *snapshot, uint32_t rank, rte_compression compression);

/* Whether or not it fails, the file must be closed. */
void rte_state_open(rte_state_file *state, const char *snapshot, uint32_t rank,
                    rte_compression compression, bool writing);
void rte_state_write(rte_state_file *state, rte_bytes bytes);
/* Returns less than `size` only at the end, or on failure. */
size_t rte_state_read(rte_state_file *state, void *data, size_t size);

/* For a file that was written: syncs it and fills in `digest`. For one that was read: reads the
 * rest, and compares it all with `digest`. Returns the status of state->failure. */
rte_status rte_state_close(rte_state_file *state, rte_digest *digest);
/* Closes a file that is no longer wanted. */
void rte_state_abandon(rte_state_file *state);

#endif
