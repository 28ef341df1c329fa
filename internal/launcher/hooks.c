/* hooks.c - where a daemon finds the launcher that stands on it. */
#include "internal/launcher/gateway.h"
#include "internal/launcher/launcher_state.h"
#include "internal/launcher/survey.h"
#include "internal/launcher/tracer.h"

static bool knows_other_hosts(const rte_launcher *launcher)
{
    return rte_cluster_size(launcher->cluster) > 1;
}

static const rte_launcher_hooks launcher_hooks = {
    .handlers = {
        [RTE_MSG_DAEMON_UP] = rte_on_daemon_up,
        [RTE_MSG_DAEMON_DOWN] = rte_on_daemon_down,
        [RTE_MSG_TOPOLOGY] = rte_on_topology,
        [RTE_MSG_STARTED] = rte_on_started,
        [RTE_MSG_FAILED] = rte_on_failed,
        [RTE_MSG_EXITED] = rte_on_exited,
        [RTE_MSG_DONE] = rte_on_done,
        [RTE_MSG_QUESTION] = rte_on_question,
        [RTE_MSG_BULK_QUESTION] = rte_on_question,
        [RTE_MSG_OUTPUT] = rte_on_output,
        [RTE_MSG_INPUT_TAKEN] = rte_on_input_taken,
#ifndef RTE_MINIMAL
        [RTE_MSG_SIGHTINGS] = rte_on_sightings,
        [RTE_MSG_TRACE] = rte_on_trace,
#endif
    },
    .post_abroad = rte_gateway_post,
    .knows_other_hosts = knows_other_hosts,
};

const rte_launcher_hooks *rte_hooks_of_launcher(void)
{
    return &launcher_hooks;
}
