/* pmi.h - the text of the PMI-1 protocol. Touches no socket or clock. */
#ifndef RTE_PMI_H
#define RTE_PMI_H

#include "internal/wire.h"

/* The limits that we announce, each with its NUL. They are those of Hydra and Slurm. */
enum { RTE_PMI_NAME_MAX = 256, RTE_PMI_KEY_MAX = 64, RTE_PMI_VALUE_MAX = 1024 };

/* Returns the length of the first whole request in `input`, or 0 if there is none yet. */
size_t rte_pmi_request_length(rte_bytes input);

typedef struct rte_pmi_line {
    struct {
        const char *key, *value;
    } fields[16];
    size_t count;
} rte_pmi_line;

/* Splits one line, which has no newline, in place. Nothing is quoted in PMI-1, so a word with no
 * `=` goes on with the field before it, and `value` and `port` run to the end of the line. */
void rte_pmi_split(char *text, rte_pmi_line *line);
/* NULL if the field is absent. */
const char *rte_pmi_field(const rte_pmi_line *line, const char *key);

/* MPICH 4 crashes on a longer mapping. */
enum { RTE_PMI_MAPPING_MAX = 674 };

/* Words PMI_process_mapping from each rank's host. Returns false if it does not fit, or when out
 * of memory. */
bool rte_pmi_mapping(const uint32_t *hosts, uint32_t size, char text[RTE_PMI_MAPPING_MAX]);

#endif
