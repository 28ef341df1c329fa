/* dispatch.c - the table of messages: each one's lane, who may send it, and who handles it. */
#include "internal/daemon/ask.h"
#include "internal/daemon/daemon.h"
#include "internal/daemon/direct.h"
#include "internal/daemon/job.h"
#include "internal/daemon/lifeline.h"
#include "internal/daemon/pmix_host.h"
#include "internal/daemon/preload.h"
#include "internal/daemon/service.h"
#include "internal/daemon/sighting.h"
#include "internal/daemon/trace.h"
#include "internal/daemon/tree.h"
#include "internal/iof.h"

enum {
    FROM_LAUNCHER = 1,
    TO_LAUNCHER = 2,
    ABOUT_A_JOB = 4,
    AFTER_A_JOB = 8, /* waits for a job in the same way, but is not dropped with it */
    COMMAND = FROM_LAUNCHER | ABOUT_A_JOB,
    REPORT = TO_LAUNCHER | ABOUT_A_JOB
};

static void on_heartbeat(rte_delivery *delivery)
{
    (void)delivery; /* the link has noted that something came */
}

static void pass_to_launcher(rte_delivery *delivery)
{
    delivery->daemon->launcher_hooks->handlers[delivery->type](delivery);
}

static void on_collective(rte_delivery *delivery)
{
    rte_status status =
        rte_coll_receive(&delivery->daemon->coll, delivery->source, rte_read_rest(&delivery->body));
    rte_daemon_check(delivery->daemon, status != RTE_ENOMEM);
    delivery->body.bad = status == RTE_EPROTO;
}

/* Whatever starts or signals a process is in the control lane, which never leaves the lifelines.
 * Reports on ranks are in the lane of their output, so that they arrive behind it. */
static const struct message_kind {
    void (*handle)(rte_delivery *delivery);
    rte_lane lane;
    unsigned traits;
} message_kinds[RTE_MSG_COUNT] = {
    [RTE_MSG_HELLO] = { rte_on_hello, RTE_LANE_CONTROL, 0 },
    [RTE_MSG_HEARTBEAT] = { on_heartbeat, RTE_LANE_CONTROL, 0 },

    [RTE_MSG_GROW] = { rte_on_grow, RTE_LANE_CONTROL, FROM_LAUNCHER },
    [RTE_MSG_DAEMON_UP] = { pass_to_launcher, RTE_LANE_CONTROL, TO_LAUNCHER },
    [RTE_MSG_DAEMON_DOWN] = { pass_to_launcher, RTE_LANE_CONTROL, TO_LAUNCHER },
    [RTE_MSG_ADOPT] = { rte_on_adopt, RTE_LANE_CONTROL, FROM_LAUNCHER },
    [RTE_MSG_LOSE] = { rte_on_lose, RTE_LANE_CONTROL, FROM_LAUNCHER },
    [RTE_MSG_PAUSE] = { rte_on_pause, RTE_LANE_CONTROL, FROM_LAUNCHER },
    [RTE_MSG_DESCRIBE] = { rte_on_describe, RTE_LANE_CONTROL, FROM_LAUNCHER },
    [RTE_MSG_TOPOLOGY] = { pass_to_launcher, RTE_LANE_CONTROL, TO_LAUNCHER },

    [RTE_MSG_DIRECT_ASK] = { rte_on_direct_ask, RTE_LANE_CONTROL, 0 },
    [RTE_MSG_DIRECT_OFFER] = { rte_on_direct_offer, RTE_LANE_CONTROL, 0 },
    [RTE_MSG_DIRECT_DECLINE] = { rte_on_direct_decline, RTE_LANE_CONTROL, 0 },
    [RTE_MSG_DIRECT_SWITCH] = { rte_on_direct_switch, RTE_LANE_DATA, 0 },

    [RTE_MSG_LAUNCH] = { rte_on_launch, RTE_LANE_CONTROL, FROM_LAUNCHER },
    [RTE_MSG_SIGNAL] = { rte_on_signal, RTE_LANE_CONTROL, COMMAND },
    [RTE_MSG_STARTED] = { pass_to_launcher, RTE_LANE_STDIO, REPORT },
    [RTE_MSG_FAILED] = { pass_to_launcher, RTE_LANE_STDIO, REPORT },
    [RTE_MSG_EXITED] = { pass_to_launcher, RTE_LANE_STDIO, REPORT },
    [RTE_MSG_DONE] = { pass_to_launcher, RTE_LANE_STDIO, REPORT },
    [RTE_MSG_GONE] = { rte_on_gone, RTE_LANE_CONTROL, COMMAND },
    [RTE_MSG_FORGET] = { rte_on_forget, RTE_LANE_CONTROL, COMMAND },
    [RTE_MSG_COLLECTIVE] = { on_collective, RTE_LANE_DATA, ABOUT_A_JOB },

    [RTE_MSG_POST] = { rte_on_post, RTE_LANE_DATA, AFTER_A_JOB },
    [RTE_MSG_QUESTION] = { pass_to_launcher, RTE_LANE_CONTROL, REPORT },
    [RTE_MSG_ANSWER] = { rte_on_answer, RTE_LANE_CONTROL, COMMAND },
    [RTE_MSG_BULK_QUESTION] = { pass_to_launcher, RTE_LANE_STDIO, REPORT },
    [RTE_MSG_BULK_ANSWER] = { rte_on_answer, RTE_LANE_STDIO, COMMAND },
    [RTE_MSG_CHILD_KEYS] = { rte_on_child_keys, RTE_LANE_STDIO, REPORT },
    [RTE_MSG_INTRODUCE] = { rte_on_introduce, RTE_LANE_CONTROL, COMMAND },
    [RTE_MSG_RECHECK] = { rte_on_recheck, RTE_LANE_CONTROL, FROM_LAUNCHER },

#ifndef RTE_MINIMAL
    [RTE_MSG_FILE_PIECE] = { rte_on_file_piece, RTE_LANE_STDIO, COMMAND },
    [RTE_MSG_FILE_TAKEN] = { rte_on_file_taken, RTE_LANE_CONTROL, REPORT },

    [RTE_MSG_SURVEY] = { rte_on_survey, RTE_LANE_CONTROL, COMMAND },
    [RTE_MSG_SIGHTINGS] = { pass_to_launcher, RTE_LANE_CONTROL, REPORT },
    [RTE_MSG_TRACE_POLL] = { rte_on_trace_poll, RTE_LANE_CONTROL, FROM_LAUNCHER },
    [RTE_MSG_TRACE] = { pass_to_launcher, RTE_LANE_CONTROL, TO_LAUNCHER },
#endif

    [RTE_MSG_OUTPUT] = { pass_to_launcher, RTE_LANE_STDIO, REPORT },
    [RTE_MSG_OUTPUT_CREDIT] = { rte_on_output_credit, RTE_LANE_STDIO, COMMAND },
    [RTE_MSG_INPUT] = { rte_on_input, RTE_LANE_STDIO, COMMAND },
    [RTE_MSG_INPUT_TAKEN] = { pass_to_launcher, RTE_LANE_STDIO, REPORT },

    [RTE_MSG_PMIX_FETCH] = { rte_pmix_on_fetch, RTE_LANE_DATA, AFTER_A_JOB },
    [RTE_MSG_PMIX_DATA] = { rte_pmix_on_data, RTE_LANE_DATA, 0 },
};

rte_lane rte_lane_of(rte_message_type type)
{
    return type < RTE_MSG_COUNT ? message_kinds[type].lane : RTE_LANE_CONTROL;
}

static bool is_expected(const rte_daemon *daemon, const rte_message *message)
{
    if (message->type >= RTE_MSG_COUNT || !message_kinds[message->type].handle)
        return false;
    if (daemon->router.size == 0 && !daemon->launcher)
        return message->type == RTE_MSG_HELLO;
    unsigned traits = message_kinds[message->type].traits;
    if (traits & FROM_LAUNCHER)
        return message->source == 0;
    return message->source < daemon->router.size && (!(traits & TO_LAUNCHER) || daemon->launcher);
}

bool rte_dispatch(rte_daemon *daemon, const rte_message *message)
{
    rte_delivery delivery = { daemon, message->type, message->source, NULL,
                              rte_reading(message->head) };
    bool expected = is_expected(daemon, message);
    if (expected && message_kinds[message->type].traits & ABOUT_A_JOB) {
        uint32_t number = rte_read_u32(&delivery.body);
        delivery.job = rte_job_find(daemon, number);
        if (!delivery.job)
            return number <= daemon->newest_job;
    }
    if (expected && message_kinds[message->type].traits & AFTER_A_JOB &&
        rte_read_u32(&delivery.body) > daemon->newest_job)
        return false;
    if (expected)
        message_kinds[message->type].handle(&delivery);
    if (!expected || delivery.body.bad)
        rte_daemon_fail(daemon, RTE_EPROTO, "%s sent a message of type %u that makes no sense here",
                        rte_daemon_host(daemon, message->source), message->type);
    return true;
}
