/* lifeline.c - the links to a daemon's parent and children, from greeting to loss. */
#include "internal/lifeline.h"

#include "internal/agent.h"
#include "internal/direct.h"
#include "internal/handshake.h"
#include "internal/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long an agent has to finish once its lifeline has closed. */
enum { AGENT_EXIT_MS = 500 };

struct rte_lifeline {
    rte_node node;
    rte_daemon *daemon;
    uint32_t peer;
    bool is_parent, greeted;
    rte_link *link; /* NULL once broken */
    int broken_by;  /* an errno value, or 0 for end of file */

    rte_agent agent;
    rte_handshake *call; /* in place of the agent, for a daemon that already runs */
    rte_watch greeting, errors, exit_deadline;
    char heard[sizeof RTE_GREETING + 32]; /* the last line so far, while it could be the greeting */
    size_t heard_size;
};

void rte_lifeline_cut(rte_lifeline *lifeline)
{
    if (!lifeline)
        return;
    rte_daemon *daemon = lifeline->daemon;
    if (lifeline->peer < daemon->router.size &&
        daemon->members[lifeline->peer].lifeline == lifeline)
        daemon->members[lifeline->peer].lifeline = NULL;
    rte_list_remove(&daemon->lifelines, lifeline);
    rte_link_free(lifeline->link);
    rte_watch_stop(&lifeline->greeting);
    rte_watch_stop(&lifeline->errors);
    rte_watch_stop(&lifeline->exit_deadline);
    rte_handshake_free(lifeline->call);
    rte_agent_end(&lifeline->agent);
    free(lifeline);
}

/* Losing one */

static void give_up_on(rte_lifeline *lifeline, const char *cause)
{
    if (lifeline->is_parent) {
        rte_daemon_fail(lifeline->daemon, RTE_ELOST, "lost the parent daemon: %s", cause);
        return;
    }
    rte_tree_report_down(lifeline->daemon, lifeline->peer, lifeline->greeted, cause);
    rte_lifeline_cut(lifeline);
}

static void explain_break(void *context)
{
    rte_lifeline *lifeline = context;
    rte_watch_stop(&lifeline->errors);
    int status = rte_agent_end(&lifeline->agent);
    const char *words = rte_agent_last_line(&lifeline->agent);
    rte_error why;
    if (lifeline->broken_by == EPROTO)
        rte_fail(&why, RTE_EPROTO, "something other than its daemon wrote to the connection");
    else if (*words)
        rte_fail(&why, RTE_ELOST, "%s", words);
    else if (lifeline->greeted)
        rte_fail(&why, RTE_ELOST, "its daemon died or the connection closed");
    else if (WIFEXITED(status))
        rte_fail(&why, RTE_ELOST, "the launch agent exited with status %d", WEXITSTATUS(status));
    else
        rte_fail(&why, RTE_ELOST, "the launch agent closed the connection");
    give_up_on(lifeline, why.text);
}

static void hang_up(rte_lifeline *lifeline)
{
    rte_link_free(lifeline->link);
    lifeline->link = NULL;
    rte_watch_stop(&lifeline->greeting);
    rte_close(&lifeline->agent.input);
}

static void on_lifeline_broken(void *context, int error)
{
    rte_lifeline *lifeline = context;
    hang_up(lifeline);
    lifeline->broken_by = error;
    if (lifeline->is_parent && error == 0)
        rte_daemon_stop(lifeline->daemon);
    else if (lifeline->is_parent)
        give_up_on(lifeline, strerror(error));
    /* The agent's stderr may yet bring the reason. */
    else if (!rte_watch_is_started(&lifeline->errors) ||
             !rte_watch_after(&lifeline->exit_deadline, AGENT_EXIT_MS))
        explain_break(lifeline);
}

static void on_agent_errors(void *context)
{
    rte_lifeline *lifeline = context;
    if (rte_agent_listen(&lifeline->agent))
        return;
    rte_watch_stop(&lifeline->errors);
    if (!lifeline->link)
        explain_break(lifeline);
}

/* Heartbeats */

static uint32_t beat_ms(const rte_daemon *daemon)
{
    return RTE_MAX(daemon->settings.host_timeout_ms / RTE_BEATS_TO_TIME_OUT, 1U);
}

bool rte_link_beat(rte_daemon *daemon, rte_link *link, uint32_t peer)
{
    if (rte_link_backlog(link) == 0)
        rte_link_send(link, &(rte_message){ .type = RTE_MSG_HEARTBEAT,
                                            .source = daemon->router.self,
                                            .destination = peer });
    return (peer == 0 && daemon->launcher_paused) ||
           rte_link_count_silence(link) < RTE_BEATS_TO_TIME_OUT;
}

static void beat_on_lifeline(rte_lifeline *lifeline)
{
    rte_daemon *daemon = lifeline->daemon;
    /* A login that hangs gets less time where the launcher can still try in our place. */
    unsigned patience = daemon->launcher ? RTE_BEATS_TO_TIME_OUT : RTE_BEATS_TO_TIME_OUT / 3;
    if (lifeline->greeted ? rte_link_beat(daemon, lifeline->link, lifeline->peer)
                          : rte_link_count_silence(lifeline->link) + 1 < patience)
        return;
    const char *words = rte_agent_last_line(&lifeline->agent);
    rte_error why;
    rte_fail(&why, RTE_ETIMEDOUT, "no answer for %g s (see --host-timeout)%s%s",
             daemon->settings.host_timeout_ms / 1000.0, *words ? ": " : "", words);
    give_up_on(lifeline, why.text);
}

static void on_beat(void *context)
{
    rte_daemon *daemon = context;
    RTE_EACH(rte_lifeline, lifeline, &daemon->lifelines)
        if (lifeline->link)
            beat_on_lifeline(lifeline);
    rte_direct_beat(daemon);
    rte_daemon_check(daemon, rte_watch_after(&daemon->heartbeat, beat_ms(daemon)));
}

static void start_heartbeats(rte_daemon *daemon)
{
    if (rte_watch_is_started(&daemon->heartbeat))
        return;
    rte_watch_init(&daemon->heartbeat, daemon->base, -1, 0, on_beat, daemon);
    rte_daemon_check(daemon, rte_watch_after(&daemon->heartbeat, beat_ms(daemon)));
}

void rte_on_pause(rte_delivery *delivery)
{
    delivery->daemon->launcher_paused = rte_read_u32(&delivery->body);
}

/* Making one */

static void on_lifeline_message(void *context, const rte_message *message)
{
    rte_lifeline *lifeline = context;
    rte_daemon_route(lifeline->daemon, message);
}

static rte_lifeline *new_lifeline(rte_daemon *daemon, uint32_t peer)
{
    rte_lifeline *lifeline = malloc(sizeof *lifeline);
    rte_link_owner owner = { on_lifeline_message, on_lifeline_broken, lifeline };
    rte_link *link = lifeline ? rte_link_new(daemon->base, owner) : NULL;
    if (!link) {
        free(lifeline);
        rte_daemon_check(daemon, false);
        return NULL;
    }
    *lifeline =
        (rte_lifeline){ .daemon = daemon, .peer = peer, .link = link, .agent = RTE_NO_AGENT };
    rte_list_append(&daemon->lifelines, lifeline);
    return lifeline;
}

static void accept_greeting(rte_lifeline *lifeline, const char *protocol)
{
    if (strcmp(protocol, RTE_PROTOCOL) != 0) {
        rte_error why;
        rte_fail(&why, RTE_EPROTO,
                 "its %s speaks protocol %s, and ours " RTE_PROTOCOL "\n"
                 "install the same build on every host",
                 lifeline->daemon->settings.daemon_path, protocol);
        give_up_on(lifeline, why.text);
        return;
    }
    lifeline->greeted = true;
    /* What was said during a login that worked explains nothing that happens later. */
    rte_agent_listen(&lifeline->agent);
    lifeline->agent.last_words[0] = '\0';
    rte_watch_stop(&lifeline->greeting);
    rte_link_read_from(lifeline->link, lifeline->agent.output);
    rte_link_write_to(lifeline->link, lifeline->agent.input);
    rte_writer body = rte_body_of(lifeline->peer);
    rte_daemon_send(lifeline->daemon, 0, RTE_MSG_DAEMON_UP, &body);
}

/* The child says no more until it has our hello, so we cannot read too far. */
static void on_greeting_bytes(void *context)
{
    rte_lifeline *lifeline = context;
    char bytes[4096];
    ssize_t size = read(lifeline->agent.output, bytes, sizeof bytes);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        on_lifeline_broken(lifeline, 0);
    for (ssize_t i = 0; i < size; i++) {
        if (bytes[i] == '\n') {
            lifeline->heard[lifeline->heard_size] = '\0';
            lifeline->heard_size = 0;
            if (rte_starts_with(lifeline->heard, RTE_GREETING)) {
                accept_greeting(lifeline, lifeline->heard + strlen(RTE_GREETING));
                return;
            }
        }
        if (lifeline->heard_size + 1 < sizeof lifeline->heard)
            lifeline->heard[lifeline->heard_size++] = bytes[i];
    }
}

static void await_greeting(rte_lifeline *lifeline)
{
    rte_daemon *daemon = lifeline->daemon;
    const rte_agent *agent = &lifeline->agent;
    rte_watch_init(&lifeline->greeting, daemon->base, agent->output, EV_READ | EV_PERSIST,
                   on_greeting_bytes, lifeline);
    rte_watch_init(&lifeline->errors, daemon->base, agent->errors, EV_READ | EV_PERSIST,
                   on_agent_errors, lifeline);
    rte_watch_init(&lifeline->exit_deadline, daemon->base, -1, 0, explain_break, lifeline);
    rte_daemon_check(daemon, rte_watch_start(&lifeline->greeting) &&
                                 (agent->errors < 0 || rte_watch_start(&lifeline->errors)));
}

/* The socket stands in for an agent's stdin and stdout. */
static void on_child_reached(void *context, int socket)
{
    rte_lifeline *lifeline = context;
    lifeline->agent.input = socket;
    lifeline->agent.output = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (lifeline->agent.output >= 0)
        await_greeting(lifeline);
    else
        give_up_on(lifeline, "it cannot be reached by TCP");
}

static void call_child(rte_lifeline *lifeline, const char *text)
{
    rte_daemon *daemon = lifeline->daemon;
    rte_invitation invitation;
    if (rte_invitation_parse(text, &invitation))
        lifeline->call =
            rte_handshake_call(daemon->base, &invitation, daemon->settings.host_timeout_ms,
                               on_child_reached, lifeline);
    if (!lifeline->call)
        on_child_reached(lifeline, -1);
}

void rte_lifeline_to_child(rte_daemon *daemon, uint32_t child, rte_bytes hello)
{
    rte_lifeline *lifeline = new_lifeline(daemon, child);
    if (!lifeline)
        return;
    rte_member *member = &daemon->members[child];
    member->lifeline = lifeline;
    /* A daemon calls itself 0 until its hello says otherwise. */
    rte_link_send(lifeline->link, &(rte_message){ .type = RTE_MSG_HELLO, .head = hello });
    start_heartbeats(daemon);
    rte_error error;
    if (member->invitation)
        call_child(lifeline, member->invitation);
    else if (rte_agent_start(&lifeline->agent, daemon, member, &error) == RTE_OK)
        await_greeting(lifeline);
    else
        give_up_on(lifeline, error.text);
}

/* There are no heartbeats until the hello, since the launcher may be stopped meanwhile. */
void rte_lifeline_to_parent(rte_daemon *daemon, int in, int out)
{
    static const char greeting[] = RTE_GREETING RTE_PROTOCOL "\n";
    rte_lifeline *lifeline = new_lifeline(daemon, RTE_NONE);
    if (!lifeline)
        return;
    lifeline->is_parent = lifeline->greeted = true;
    int error = rte_write_all(out, (rte_bytes){ greeting, strlen(greeting) });
    if (error) {
        give_up_on(lifeline, strerror(error));
        return;
    }
    fcntl(in, F_SETFL, O_NONBLOCK);
    fcntl(out, F_SETFL, O_NONBLOCK);
    rte_link_read_from(lifeline->link, in);
    rte_link_write_to(lifeline->link, out);
}

void rte_lifeline_name_parent(rte_daemon *daemon)
{
    rte_lifeline *lifeline = daemon->lifelines.first;
    lifeline->peer = rte_route_parent(&daemon->router, daemon->router.self);
    daemon->members[lifeline->peer].lifeline = lifeline;
    start_heartbeats(daemon);
}

/* Using them */

void rte_lifeline_send(rte_lifeline *lifeline, const rte_message *message)
{
    if (lifeline && lifeline->link)
        rte_link_send(lifeline->link, message);
}

void rte_lifelines_send_down(rte_daemon *daemon, const rte_message *message)
{
    RTE_EACH(rte_lifeline, lifeline, &daemon->lifelines)
        if (!lifeline->is_parent)
            rte_lifeline_send(lifeline, message);
}

bool rte_lifelines_flush(rte_daemon *daemon)
{
    bool flushed = true;
    RTE_EACH(rte_lifeline, lifeline, &daemon->lifelines)
        if (lifeline->link && lifeline->greeted) {
            rte_link_flush(lifeline->link);
            flushed = flushed && !rte_link_backlog(lifeline->link);
        }
    return flushed;
}

bool rte_lifelines_own_process(const rte_daemon *daemon, pid_t pid)
{
    RTE_EACH(rte_lifeline, lifeline, &daemon->lifelines)
        if (lifeline->agent.pid == pid)
            return true;
    return false;
}

void rte_lifelines_hang_up(rte_daemon *daemon)
{
    rte_watch_stop(&daemon->heartbeat);
    RTE_EACH(rte_lifeline, lifeline, &daemon->lifelines)
        hang_up(lifeline);
}

void rte_lifelines_free(rte_daemon *daemon)
{
    int64_t deadline = rte_now_ms() + AGENT_EXIT_MS;
    RTE_EACH(rte_lifeline, lifeline, &daemon->lifelines) {
        struct pollfd errors = { .fd = lifeline->agent.errors, .events = POLLIN };
        for (int64_t left;
             lifeline->greeted && errors.fd >= 0 && (left = deadline - rte_now_ms()) > 0;)
            if (poll(&errors, 1, (int)left) > 0 && !rte_agent_listen(&lifeline->agent))
                break;
        rte_lifeline_cut(lifeline);
    }
}
