/* mpi.h - what particular MPI libraries need from a launcher, beyond PMI. */
#ifndef RTE_MPI_H
#define RTE_MPI_H

#include "internal/daemon/job.h"

/* Given PMI alone, Open MPI runs each rank as a job of one and says nothing. So it is told to load
 * a component of this name, and fails with the name in its message. */
#define RTE_OPEN_MPI_GUARD "rterun-cannot-run-Open-MPI-programs"
#define RTE_OPEN_MPI_ADVICE "Open MPI needs PMIx; use an rterun that was built with `make PMIX=1`"

/* How the name of the directory for a job's Open MPI files begins. */
#define RTE_OPEN_MPI_DIRECTORY "/rterun-pmix-"

/* Adds the variables that MPI libraries should have, or refuses the program. */
rte_status rte_mpi_prepare(rte_job *job, rte_program *program, rte_error *why);
/* Adds those for a program that is offered PMIx. Open MPI is to keep its files in `directory`. */
void rte_mpi_prepare_for_pmix(rte_job *job, rte_program *program, const char *directory);
/* Whether NAME=VALUE is one of those that must not reach another job. */
bool rte_mpi_set_variable(const char *variable);

/* Whether ranks here may spin without yielding while others wait for a CPU. */
bool rte_mpi_spins_in_a_crowd(const rte_job *job);

/* Does, while the ranks load, what they are about to wait for. */
void rte_mpi_after_start(rte_job *job);

/* This host's topology as hwloc's XML, so that ranks need not each find it; or NULL. It has I/O
 * devices once the launcher knows of another host. */
const char *rte_mpi_topology(rte_daemon *daemon);
/* A file that holds the same, or NULL. */
const char *rte_mpi_topology_file(rte_daemon *daemon);
void rte_mpi_free_topology(rte_daemon *daemon);

/* Have the keeper remove the shared memory that MPICH leaves behind when it is killed. The first is
 * for when the job first speaks PMI, and the second for each value that it puts. */
void rte_mpi_clean_job(rte_job *job);
void rte_mpi_clean_value(rte_job *job, const char *value);

#endif
