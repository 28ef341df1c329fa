/* attach.c - the driver of --attach: a standing launcher runs the job, and we own it from here. */
#include "cli/standing.h"

#ifndef RTE_MINIMAL

#include "internal/launcher/owner.h"

typedef struct attached_run {
    rte_daemon *daemon;
    rte_owner owner;
    int socket;
    rte_link *link;
    bool input_ended;
    size_t input_room, untold[RTE_STREAMS]; /* output that we have had, and not said so */
} attached_run;

static void send_to_launcher(attached_run *run, rte_standing_message type, rte_writer *body)
{
    rte_daemon_check(run->daemon, rte_link_say(run->link, type, body, (rte_bytes){ 0 }));
}

/* What we say */

static void signal_attached(void *state, int signal)
{
    rte_writer order = { 0 };
    rte_order_signal(&order, signal);
    send_to_launcher(state, RTE_STANDING_ORDER, &order);
}

static void end_attached(void *state, int exit_status, int signal)
{
    rte_writer order = { 0 };
    rte_order_end(&order, exit_status, signal);
    send_to_launcher(state, RTE_STANDING_ORDER, &order);
}

static void explain_attached(void *state)
{
    rte_writer order = { 0 };
    rte_order_explain(&order);
    send_to_launcher(state, RTE_STANDING_ORDER, &order);
}

static void hold_attached_output(void *state, uint32_t stream, bool held)
{
    attached_run *run = state;
    if (held || run->untold[stream] < RTE_OWNER_WINDOW / 4)
        return;
    rte_writer order = { 0 };
    rte_order_taken(&order, stream, run->untold[stream]);
    run->untold[stream] = 0;
    send_to_launcher(run, RTE_STANDING_ORDER, &order);
}

static size_t attached_input_room(const void *state)
{
    return ((const attached_run *)state)->input_room;
}

static void give_attached_input(void *state, rte_bytes bytes)
{
    attached_run *run = state;
    run->input_room = bytes.size ? run->input_room - bytes.size : 0;
    run->input_ended = bytes.size == 0;
    rte_writer order = { 0 };
    rte_order_input(&order, bytes);
    send_to_launcher(run, RTE_STANDING_ORDER, &order);
}

static void pause_attached(void *state, bool paused)
{
    (void)state, (void)paused; /* nobody expects heartbeats from us */
}

static bool flush_attached(void *state)
{
    attached_run *run = state;
    if (run->link)
        rte_link_flush(run->link);
    return !run->link || !rte_link_backlog(run->link);
}

/* What we hear */

static void pass_on_output(void *context, rte_name from, uint32_t stream, rte_bytes text)
{
    attached_run *run = context;
    run->untold[stream] += text.size;
    run->owner.output(run->owner.context, from, stream, text);
}

static void pass_on_input_room(void *context)
{
    attached_run *run = context;
    if (run->input_ended)
        run->input_room = 0;
    run->owner.wants_input(run->owner.context);
}

static void pass_on_report(void *context, int exit_status, const char *text)
{
    const attached_run *run = context;
    run->owner.report(run->owner.context, exit_status, text);
}

static void pass_on_end(void *context, int exit_status)
{
    attached_run *run = context;
    rte_link_free(run->link);
    run->link = NULL;
    run->owner.ended(run->owner.context, exit_status);
}

static void on_launcher_gone(void *context, int error)
{
    (void)error;
    pass_on_report(context, RTE_EXIT_RUNTIME, "the standing daemons are gone");
    pass_on_end(context, RTE_EXIT_RUNTIME);
}

static void on_launcher_event(void *context, const rte_message *message)
{
    attached_run *run = context;
    rte_reader event = rte_reading(message->head);
    rte_owner relay = { .context = run,
                        .output = pass_on_output,
                        .wants_input = pass_on_input_room,
                        .report = pass_on_report,
                        .ended = pass_on_end };
    if (!rte_replay_event(&event, &relay, &run->input_room))
        on_launcher_gone(run, 0);
}

static void release_attached(void *state)
{
    attached_run *run = state;
    rte_link_free(run->link);
    rte_close(&run->socket);
}

static void *start_attached(rte_daemon *daemon, const rte_options *options, const rte_owner *owner,
                            rte_error *error)
{
    int socket = rte_standing_connect(options->name, error);
    if (socket < 0)
        return NULL;
    attached_run *run = rte_pool_alloc(&daemon->pool, 1, sizeof *run);
    rte_link_owner listener = { on_launcher_event, on_launcher_gone, run };
    rte_link *link = run ? rte_link_open(daemon->base, socket, listener) : NULL;
    if (!link) {
        rte_close(&socket);
        rte_fail_memory(error);
        return NULL;
    }
    *run = (attached_run){ .daemon = daemon, .owner = *owner, .socket = socket, .link = link };
    rte_writer request = { 0 };
    rte_write_string(&request, rte_build_name());
    rte_write_spec(&request, &options->spec);
    send_to_launcher(run, RTE_STANDING_RUN, &request);
    return run;
}

const rte_driver rte_attach_driver = { .start = start_attached,
                                       .release = release_attached,
                                       .signal = signal_attached,
                                       .end = end_attached,
                                       .explain = explain_attached,
                                       .hold_output = hold_attached_output,
                                       .input_room = attached_input_room,
                                       .input = give_attached_input,
                                       .pause = pause_attached,
                                       .flush = flush_attached };

#endif
