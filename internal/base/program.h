/* program.h - finds a program on this host, and sees what kind it is. */
#ifndef RTE_PROGRAM_H
#define RTE_PROGRAM_H

#include "internal/base/base.h"

/* The value of PATH, or if that is NULL its usual default. */
const char *rte_path_or_default(const char *path);
/* Looks for `name` as a shell in `directory` would, in the colon-separated `search` list unless the
 * name has a slash. Returns the file, in `pool`, or NULL with errno set. */
const char *rte_program_find(const char *name, const char *search, const char *directory,
                             rte_pool *pool);

typedef enum rte_program_kind {
    RTE_PROGRAM_OTHER,
    RTE_PROGRAM_BARE_SCRIPT, /* text with no #! line, which is for /bin/sh */
    RTE_PROGRAM_MPICH,
    RTE_PROGRAM_OPEN_MPI
} rte_program_kind;

/* An MPI library is seen only where the file itself is linked to it. */
rte_program_kind rte_program_inspect(const char *file);

#endif
