/* driver.h - who runs the job that is in the foreground: a launcher in this process, or another. */
#ifndef RTE_DRIVER_H
#define RTE_DRIVER_H

#include "cli/options.h"
#include "internal/launcher/launcher.h"

/* Each takes the driver's own state, which `start` returns. */
typedef struct rte_driver {
    /* Uses the event loop of `daemon`, which is in no tree. NULL with `error` on failure. */
    void *(*start)(rte_daemon *daemon, const rte_options *options, const rte_owner *owner,
                   rte_error *error);
    void (*release)(void *state);

    /* As the rte_run calls, until the owner has heard that the run has ended. */
    void (*signal)(void *state, int signal);
    void (*end)(void *state, int exit_status, int signal);
    void (*explain)(void *state);
    void (*hold_output)(void *state, uint32_t stream, bool held);
    size_t (*input_room)(const void *state);
    void (*input)(void *state, rte_bytes bytes);

    /* Says that this process is about to be stopped, or has been continued. */
    void (*pause)(void *state, bool paused);
    /* Returns whether all that has been said so far has left this process. */
    bool (*flush)(void *state);
    /* Optional: words what the launch is still waiting for, or returns false. */
    bool (*describe_wait)(const void *state, char *text, size_t size);
} rte_driver;

extern const rte_driver rte_local_driver;

#endif
