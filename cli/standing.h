/* standing.h - daemons that stay up between jobs: --serve, --attach and --stop. */
#ifndef RTE_STANDING_H
#define RTE_STANDING_H

#include "cli/driver.h"

typedef enum rte_standing_message {
    RTE_STANDING_RUN,   /* build, spec */
    RTE_STANDING_ORDER, /* of owner.h */
    RTE_STANDING_EVENT, /* of owner.h */
    RTE_STANDING_STOP   /* answered by end of file; the same in every version */
} rte_standing_message;

/* Each returns a non-blocking socket, or -1 with `error`. `name` may be NULL. */
int rte_standing_listen(const char *name, rte_error *error);
int rte_standing_connect(const char *name, rte_error *error);

/* Returns once the daemons are up, leaving them behind. */
rte_status rte_serve(const rte_options *options, rte_error *error);
/* Returns once they are gone. */
rte_status rte_stop_serving(const char *name, rte_error *error);

extern const rte_driver rte_attach_driver;

#endif
