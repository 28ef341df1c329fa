/* singleton.h - answers the call of an MPICH program that was started alone and now needs a
 * launcher. It runs `mpiexec -pmi_args PORT default_interface default_key PID`, and listens. */
#ifndef RTE_SINGLETON_H
#define RTE_SINGLETON_H

#include "internal/base/base.h"

/* Returns a socket on which that program is about to begin PMI, which the caller owns. Otherwise
 * returns -1, with the status RTE_OK if the arguments are no such call. */
int rte_singleton_connect(int argc, char **argv, rte_error *error);

#endif
