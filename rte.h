/* rte.h - the runtime under a parallel job. */
#ifndef RTE_H
#define RTE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RTE_VERSION "0.1.0"

/* What a call returns. Anything but RTE_OK comes with a text that names the cause. */
typedef enum rte_status {
    RTE_OK,
    RTE_EAGAIN,    /* not ready yet */
    RTE_EINVAL,    /* a bad argument, option or file */
    RTE_ENOMEM,    /* out of memory */
    RTE_ESYSTEM,   /* a system call failed */
    RTE_ENOSLOTS,  /* the hosts cannot hold the job */
    RTE_ENOROUTE,  /* no such process, job or family */
    RTE_ENOTFOUND, /* no such key or name */
    RTE_EEXIST,    /* the name is taken */
    RTE_ETIMEDOUT, /* the time-out passed */
    RTE_ELOST,     /* a peer, a host or the daemon is gone */
    RTE_EPROTO     /* the other side speaks something else */
} rte_status;

/* A process. The high half of a job id is its family, of which each launcher has its own; the low
 * half counts that launcher's jobs from 1. */
typedef struct rte_name {
    uint64_t job;
    uint32_t rank;
} rte_name;

/* In place of a rank: every rank of the job. */
#define RTE_ANY_RANK UINT32_MAX

/* The whole of rterun: reads the command line, runs the job and returns its exit status. */
int rte_main(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif
