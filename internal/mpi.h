/* mpi.h - what particular MPI libraries need from a launcher, beyond PMI. */
#ifndef RTE_MPI_H
#define RTE_MPI_H

#include "internal/job.h"

/* Given PMI alone, Open MPI runs each rank as a job of one and says nothing. So it is told to load
 * a component of this name, and fails with the name in its message. */
#define RTE_OPEN_MPI_GUARD "rterun-cannot-run-Open-MPI-programs"
#define RTE_OPEN_MPI_ADVICE                                                                        \
    "Open MPI needs PMIx, which this rterun lacks; build the program with MPICH, or use mpirun"

/* Adds the variables that MPI libraries should have, or refuses the program. */
rte_status rte_mpi_prepare(rte_job *job, rte_program *program, rte_error *why);
/* Whether NAME=VALUE is one of those that must not reach another job. */
bool rte_mpi_set_variable(const char *variable);

/* Does, while the ranks load, what they are about to wait for. */
void rte_mpi_after_start(rte_job *job);

/* A file from which ranks can load this host's topology instead of each finding it, or NULL. */
const char *rte_mpi_topology_file(rte_daemon *daemon);
void rte_mpi_free_topology(rte_daemon *daemon);

/* Have the keeper remove the shared memory that MPICH leaves behind when it is killed. The first is
 * for when the job first speaks PMI, and the second for each value that it puts. */
void rte_mpi_clean_job(rte_job *job);
void rte_mpi_clean_value(rte_job *job, const char *value);

#endif
