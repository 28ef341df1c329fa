/* trace.h - records what happens on this host, for --trace and --verbose. */
#ifndef RTE_TRACE_H
#define RTE_TRACE_H

#include "internal/daemon/job.h"

typedef struct rte_event {
    const char *name;
    uint32_t host;      /* the daemon that it is about */
    uint32_t job, rank; /* the job's number; RTE_NONE as the rank for part of the host's story */
    int64_t start_us, end_us;
    const char *detail;
} rte_event;

/* As a start: the event has no length. */
enum { RTE_INSTANT = 0 };

#ifndef RTE_MINIMAL

/* Each does nothing unless the settings ask for it. */

void rte_trace(rte_daemon *daemon, const rte_event *event);
/* The same for an event that ends now, with its detail. */
void rte_trace_now(rte_daemon *daemon, rte_event event, const char *format, ...) RTE_PRINTF(3, 4);
/* The job's ranks here have come out of their fence or PMI barrier with this number, from 1. */
void rte_trace_fence(rte_job *job, uint32_t number);
/* Takes the body of RTE_CALL_TRACE. */
void rte_trace_call(rte_job *job, uint32_t rank, rte_reader *body);

#define rte_trace_event(daemon, host, job, rank, name, start_us, ...)                              \
    ((daemon)->settings.tracing                                                                    \
         ? rte_trace_now(daemon, (rte_event){ name, host, job, rank, start_us, 0, NULL },          \
                         __VA_ARGS__)                                                              \
         : (void)0)

void rte_on_trace_poll(rte_delivery *delivery);

#else

#define rte_trace(...) ((void)0)
#define rte_trace_fence(job, number) ((void)(number))
#define rte_trace_call(job, rank, body) ((void)0)
#define rte_trace_event(daemon, host, job, rank, name, ...) ((void)(rank), (void)(name))

#endif

/* After the name come the start, and the detail as for printf. */
#define rte_trace_host(daemon, host, ...) rte_trace_event(daemon, host, 0, RTE_NONE, __VA_ARGS__)
#define rte_trace_here(daemon, ...) rte_trace_host(daemon, (daemon)->router.self, __VA_ARGS__)
#define rte_trace_rank(job, rank, ...)                                                             \
    rte_trace_event((job)->daemon, (job)->daemon->router.self, (job)->number, rank, __VA_ARGS__)

#endif
