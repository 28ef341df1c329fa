/* pmi.h - the text of the PMI-1 and PMI-2 protocols. Touches no socket or clock. */
#ifndef RTE_PMI_H
#define RTE_PMI_H

#include "internal/base/wire.h"

/* The limits that we announce, each with its NUL. They are those of Hydra and Slurm. */
enum { RTE_PMI_NAME_MAX = 256, RTE_PMI_KEY_MAX = 64, RTE_PMI_VALUE_MAX = 1024 };

/* Holds any message but a spawn request. */
enum { RTE_PMI_MESSAGE_MAX = 4096 };

typedef enum rte_pmi_version { RTE_PMI_1, RTE_PMI_2 } rte_pmi_version;

/* Returns the length of the first whole PMI-1 request in `input`, or 0 if there is none yet. */
size_t rte_pmi_request_length(rte_bytes input);
/* The same for any message. Its text is all but its last byte, which only ends the last field. */
size_t rte_pmi_message_length(rte_pmi_version version, rte_bytes input);

typedef struct rte_pmi_pair {
    const char *key, *value;
} rte_pmi_pair;

/* Cuts the next field off *rest, in place, or returns false if there is none. Fields are separated
 * by spaces in PMI-1, by newlines in its spawn request, and by semicolons in PMI-2. Little or
 * nothing is quoted, so a piece with no `=` goes on with the field before it, and among spaces
 * `value` and `port` run to the end. */
bool rte_pmi_next(char **rest, char separator, rte_pmi_pair *field);

/* A request or a reply. */
typedef struct rte_pmi_line {
    rte_pmi_pair fields[16];
    size_t count;
} rte_pmi_line;

/* Points to a line of the given pairs, which lasts to the end of the block. */
#define RTE_PMI_LINE(...)                                                                          \
    (&(rte_pmi_line){ { __VA_ARGS__ }, RTE_COUNT(((rte_pmi_pair[]){ __VA_ARGS__ })) })

/* Splits the text of a PMI-1 line, in place. */
void rte_pmi_split(char *text, rte_pmi_line *line);
/* The same for either version. */
void rte_pmi_split_message(rte_pmi_version version, char *text, rte_pmi_line *line);
/* NULL if the field is absent. */
const char *rte_pmi_field(const rte_pmi_line *line, const char *key);
bool rte_pmi_field_is(const rte_pmi_line *line, const char *key, const char *value);

/* Makes a message of the fields whose value is not NULL. Returns its length, or 0 if it is too
 * long. PMI-1 cannot carry a newline, which becomes a space. */
size_t rte_pmi_join(rte_pmi_version version, const rte_pmi_line *line,
                    char message[RTE_PMI_MESSAGE_MAX]);

/* What PMI calls a job. MPICH names files after it, so it includes the family, which is random. */
void rte_pmi_name_job(uint64_t job, char name[RTE_PMI_NAME_MAX]);

/* MPICH 4 crashes on a longer mapping. */
enum { RTE_PMI_MAPPING_MAX = 674 };

/* Words PMI_process_mapping from each rank's host. Returns false if it does not fit, or when out
 * of memory. */
bool rte_pmi_mapping(const uint32_t *hosts, uint32_t size, char text[RTE_PMI_MAPPING_MAX]);

#endif
