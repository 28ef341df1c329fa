/* shared_names.h - names that separate launchers share through a directory (--share-names).
 *
 * With a NULL directory nothing is shared: a claim succeeds, and nothing is found.
 */
#ifndef RTE_SHARED_NAMES_H
#define RTE_SHARED_NAMES_H

#include "internal/base/base.h"

/* Bytes in a published value, with the NUL. PMI allows more than rte.h. */
enum { RTE_MAX_NAME_VALUE = 1025 };

/* A zeroed one holds nothing. */
typedef struct rte_shared_name {
    char *file;
    int fd;
} rte_shared_name;

/* RTE_EEXIST: another launcher holds the name. */
rte_status rte_shared_name_claim(rte_shared_name *shared, const char *directory, const char *name,
                                 const char *value, rte_error *error);
void rte_shared_name_withdraw(rte_shared_name *shared);
bool rte_shared_name_read(const char *directory, const char *name, char value[RTE_MAX_NAME_VALUE]);

#endif
