/* iof.h - the stdio of a job's ranks on this host. Ranks are given by their local index. */
#ifndef RTE_IOF_H
#define RTE_IOF_H

#include "internal/daemon/job.h"

enum { RTE_STDOUT, RTE_STDERR, RTE_STREAMS };

typedef struct rte_iof rte_iof;

/* How many bytes of each stream one host may have on their way. */
uint32_t rte_iof_window(const rte_job *job);
/* Who reads stdin on this host: a local index, RTE_STDIN_ALL or RTE_NONE. */
uint32_t rte_iof_stdin_index(const rte_job *job);

rte_iof *rte_iof_new(rte_job *job);
void rte_iof_free(rte_iof *iof);

/* Takes our ends of a rank's stdin, stdout and stderr; each may be -1. */
void rte_iof_attach(rte_iof *iof, uint32_t local, const int fds[3]);
void rte_iof_close_input(rte_iof *iof, uint32_t local);

/* Sends all that a rank has written so far, and returns true; or returns false if the credit runs
 * out, in which case rte_job_report() is called when there is more. `urgent` ignores the credit. */
bool rte_iof_drain(rte_iof *iof, uint32_t local, bool urgent);
/* The same for all ranks, whose streams it then closes. */
bool rte_iof_finish(rte_iof *iof);
/* Sends `text` at once, as if the rank had just written it to stderr. */
void rte_iof_say(rte_iof *iof, uint32_t local, rte_bytes text);

/* To be called once every rank has exited, when only what they left behind still writes. */
void rte_iof_start_lingering(rte_iof *iof);
/* Whether we have made those writers wait since the last call, for no more than a filter could have
 * had on its way. */
bool rte_iof_has_held_back(rte_iof *iof);

void rte_on_output_credit(rte_delivery *delivery);
void rte_on_input(rte_delivery *delivery);

#endif
