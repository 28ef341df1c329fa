/* lifeline.c - the links to a daemon's parent and children, from the hello to the loss. */
#include "internal/daemon/lifeline.h"

#include "internal/daemon/direct.h"
#include "internal/daemon/login.h"
#include "internal/daemon/trace.h"
#include "internal/daemon/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

struct rte_lifeline {
    rte_node node;
    rte_daemon *daemon;
    uint32_t peer;
    bool is_parent;
    rte_login *login; /* until the child has greeted us */
    int64_t login_began_us;
    rte_link *link; /* NULL once broken */
    int broken_by;  /* an errno value, or 0 for end of file */
    rte_agent agent;
    rte_watch errors, exit_deadline;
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
    rte_watch_stop(&lifeline->errors);
    rte_watch_stop(&lifeline->exit_deadline);
    rte_login_free(lifeline->login);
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
    rte_tree_report_down(lifeline->daemon, lifeline->peer, !lifeline->login, cause);
    rte_lifeline_cut(lifeline);
}

static void explain_break(void *context)
{
    rte_lifeline *lifeline = context;
    const char *words = rte_agent_last_line(&lifeline->agent);
    if (lifeline->broken_by == EPROTO)
        words = "something other than its daemon wrote to the connection";
    give_up_on(lifeline, *words ? words : "its daemon died or the connection closed");
}

static void hang_up(rte_lifeline *lifeline)
{
    rte_link_free(lifeline->link);
    lifeline->link = NULL;
    rte_close(&lifeline->agent.input);
}

static void on_lifeline_broken(void *context, int error)
{
    rte_lifeline *lifeline = context;
    hang_up(lifeline);
    lifeline->broken_by = error;
    /* Over TCP, a parent that hangs up with a word of ours unread does so with a reset. */
    if (lifeline->is_parent && (error == 0 || error == ECONNRESET))
        rte_daemon_stop(lifeline->daemon);
    else if (lifeline->is_parent)
        give_up_on(lifeline, strerror(error));
    /* The agent's stderr may yet bring the reason. */
    else if (!rte_watch_is_started(&lifeline->errors) ||
             !rte_watch_after(&lifeline->exit_deadline, RTE_AGENT_EXIT_MS))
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
    if (rte_link_beat(daemon, lifeline->link, lifeline->peer))
        return;
    rte_error why;
    rte_fail(&why, RTE_ETIMEDOUT, "no answer for %g s (see --host-timeout)",
             daemon->settings.host_timeout_ms / 1000.0);
    give_up_on(lifeline, why.text);
}

static void on_beat(void *context)
{
    rte_daemon *daemon = context;
    RTE_EACH(rte_lifeline, lifeline, &daemon->lifelines)
        if (lifeline->link && !lifeline->login)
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

static void on_logged_in(void *context, rte_agent agent, const char *failure)
{
    rte_lifeline *lifeline = context;
    rte_daemon *daemon = lifeline->daemon;
    rte_trace_host(daemon, lifeline->peer, "login", lifeline->login_began_us, "%s",
                   failure ? failure : "done");
    if (failure) {
        give_up_on(lifeline, failure);
        return;
    }
    rte_login_free(lifeline->login);
    lifeline->login = NULL;
    lifeline->agent = agent;
    /* What was said during a login that worked explains nothing that happens later. */
    rte_agent_listen(&lifeline->agent);
    lifeline->agent.last_words[0] = '\0';
    rte_watch_init(&lifeline->errors, daemon->base, agent.errors, EV_READ | EV_PERSIST,
                   on_agent_errors, lifeline);
    rte_watch_init(&lifeline->exit_deadline, daemon->base, -1, 0, explain_break, lifeline);
    rte_daemon_check(daemon, agent.errors < 0 || rte_watch_start(&lifeline->errors));
    rte_link_read_from(lifeline->link, agent.output);
    rte_link_write_to(lifeline->link, agent.input);
    start_heartbeats(daemon);
    rte_writer body = rte_body_of(lifeline->peer);
    rte_daemon_send(daemon, 0, RTE_MSG_DAEMON_UP, &body);
}

void rte_lifeline_to_child(rte_daemon *daemon, uint32_t child, rte_bytes hello)
{
    rte_lifeline *lifeline = new_lifeline(daemon, child);
    if (!lifeline)
        return;
    daemon->members[child].lifeline = lifeline;
    /* A daemon calls itself 0 until its hello says otherwise. */
    rte_link_send(lifeline->link, &(rte_message){ .type = RTE_MSG_HELLO, .head = hello });
    rte_trace_host(daemon, child, "logging in", RTE_INSTANT, "from %s",
                   rte_daemon_host(daemon, daemon->router.self));
    lifeline->login_began_us = rte_now_us();
    lifeline->login = rte_login_start(daemon, child, on_logged_in, lifeline);
    rte_daemon_check(daemon, lifeline->login);
}

/* There are no heartbeats until the hello, since the launcher may be stopped meanwhile. */
void rte_lifeline_to_parent(rte_daemon *daemon, int in, int out)
{
    rte_lifeline *lifeline = new_lifeline(daemon, RTE_NONE);
    if (!lifeline)
        return;
    lifeline->is_parent = true;
    int error = rte_login_greet(out);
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
        if (lifeline->link && !lifeline->login) {
            rte_link_flush(lifeline->link);
            flushed = flushed && !rte_link_backlog(lifeline->link);
        }
    return flushed;
}

bool rte_lifelines_own_process(const rte_daemon *daemon, pid_t pid)
{
    RTE_EACH(rte_lifeline, lifeline, &daemon->lifelines)
        if (pid == (lifeline->login ? rte_login_pid(lifeline->login) : lifeline->agent.pid))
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
    int64_t deadline = rte_now_ms() + RTE_AGENT_EXIT_MS;
    RTE_EACH(rte_lifeline, lifeline, &daemon->lifelines) {
        struct pollfd errors = { .fd = lifeline->agent.errors, .events = POLLIN };
        for (int64_t left; errors.fd >= 0 && (left = deadline - rte_now_ms()) > 0;)
            if (poll(&errors, 1, (int)left) > 0 && !rte_agent_listen(&lifeline->agent))
                break;
        rte_lifeline_cut(lifeline);
    }
}
