/* tracer.h - brings the events of every host to the launcher, on one clock. */
#ifndef RTE_TRACER_H
#define RTE_TRACER_H

#include "internal/daemon/trace.h"

typedef struct rte_tracer rte_tracer;

#ifndef RTE_MINIMAL

/* Gets each event with its times on the launcher's clock. Other hosts' come a little late. */
typedef void rte_event_sink(void *context, const rte_event *event);

/* Sets daemon->tracer, or returns false when out of memory. */
bool rte_tracer_start(rte_daemon *daemon, rte_event_sink *sink, void *context);
/* These accept NULL. */
void rte_tracer_add_daemon(rte_tracer *tracer, uint32_t id);
void rte_tracer_free(rte_tracer *tracer);
/* Returns whether there is a trace. If so it calls `done`, from the event loop, once all hosts have
 * sent what they have now or have had time to. */
bool rte_tracer_finish(rte_tracer *tracer, void (*done)(void *context), void *context);

void rte_on_trace(rte_delivery *delivery);

#else

#define rte_tracer_add_daemon(tracer, id) ((void)0)
#define rte_tracer_finish(tracer, done, context) ((void)(done), false)

#endif

#endif
