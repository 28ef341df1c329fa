/* stir.h - makes the kernel switch sooner between ranks that spin and never yield.
 *
 * MPICH 4 spins through a dozen barriers in MPI_Init. With more ranks than CPUs each one lasts
 * until a timer tick takes the CPU from a spinner. But the kernel also chooses anew whenever a
 * thread wakes.
 */
#ifndef RTE_STIR_H
#define RTE_STIR_H

/* Wakes a thread on each of our CPUs a few times a tick, for the next second. It is only a help, so
 * it cannot fail. */
void rte_stir_cpus(void);

#endif
