/* timeline.h - shows a job's events: in the file of --trace, and in words for --verbose. */
#ifndef RTE_TIMELINE_H
#define RTE_TIMELINE_H

#include "cli/options.h"
#include "internal/launcher/launcher.h"

typedef struct rte_timeline rte_timeline;

#ifndef RTE_MINIMAL

/* Sets *timeline if the options ask for one. The words are reported to `owner`, which is copied. */
rte_status rte_timeline_start(rte_timeline **timeline, rte_daemon *daemon,
                              const rte_options *options, const rte_owner *owner, rte_error *error);
/* Accepts NULL. If the file is not whole, the daemon has failed. */
void rte_timeline_close(rte_timeline *timeline);

#else

#define rte_timeline_start(timeline, daemon, options, owner, error) RTE_OK
#define rte_timeline_close(timeline) ((void)0)

#endif

#endif
