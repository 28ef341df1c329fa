/* probe.h - what a host finds out about itself for --check. */
#ifndef RTE_PROBE_H
#define RTE_PROBE_H

#include "internal/protocol/spec.h"

/* A probe is a rank that runs the daemon's own program, which every host with a daemon has. */
#define RTE_PROBE_ARGUMENT "--rte-probe"

typedef struct rte_findings {
    const char *architecture;
    uint32_t cores;
    const char *directory_fault, *program_fault; /* NULL if there is none */
    uint64_t program_hash;
    const char *missing_libraries; /* "" if none is; NULL if there is no ldd to tell */
} rte_findings;

/* The app that probes a host for `subject`, whose argv may be empty; or with NULL does nothing. */
rte_app rte_probe_app(const rte_app *subject, rte_pool *pool);
/* The probe's main, given the words after RTE_PROBE_ARGUMENT. It prints for rte_read_findings. */
int rte_probe_main(char **words);
rte_findings rte_read_findings(rte_reader *reader);

/* The hash that the subject's program has on this host. Returns false if it is not here. */
bool rte_probe_program(const rte_app *subject, uint64_t *hash);

#endif
