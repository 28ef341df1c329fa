/* serve.c - a launcher in the background, which runs the jobs of those who attach to it. */
#include "cli/standing.h"

#ifndef RTE_MINIMAL

#include "cli/meeting.h"
#include "cli/probe.h"
#include "cli/status.h"
#include "internal/base/process.h"
#include "internal/launcher/owner.h"
#include "internal/protocol/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { VERDICT_FD = 3 };

typedef struct standing_server {
    const rte_options *options;
    rte_daemon *daemon;
    int listener, verdict; /* the socket to the command that waits for us */
    rte_listener callers;
    rte_desk *desk;
    rte_watch terminated, abandoned;
    rte_list attachments;
    bool stopping;
    rte_error failure;
} standing_server;

typedef struct attachment {
    rte_node node;
    standing_server *server;
    int socket;
    rte_link *link;
    rte_proxy proxy;
} attachment;

/* Those who attach */

static void free_attachment(attachment *client)
{
    rte_list_remove(&client->server->attachments, client);
    if (client->link)
        rte_link_flush(client->link);
    rte_link_free(client->link);
    rte_close(&client->socket);
    free(client);
}

static void stop_if_idle(standing_server *server)
{
    RTE_EACH(attachment, client, &server->attachments)
        if (client->proxy.run)
            return;
    if (server->stopping)
        rte_daemon_stop(server->daemon);
}

static void on_attachment_gone(void *context, int error)
{
    (void)error;
    attachment *client = context;
    rte_link_free(client->link);
    client->link = NULL;
    rte_proxy_abandon(&client->proxy);
    if (!client->proxy.run)
        free_attachment(client);
}

static void send_to_attachment(void *context, rte_writer *head, rte_bytes data, bool last)
{
    attachment *client = context;
    standing_server *server = client->server;
    rte_daemon_check(server->daemon, rte_link_say(client->link, RTE_STANDING_EVENT, head, data));
    if (last && !client->link)
        free_attachment(client);
    if (last)
        stop_if_idle(server);
}

static void run_for(attachment *client, rte_reader *request)
{
    standing_server *server = client->server;
    rte_pool pool = { 0 };
    bool same_build = strcmp(rte_read_string(request), rte_build_name()) == 0;
    rte_spec spec = rte_read_spec(request, &pool);
    rte_owner owner = rte_proxy_owner(&client->proxy);
    /* Naming the hosts makes it begin at the first, as a fresh launch would. */
    if (spec.hosts.count == 0)
        spec.hosts = server->options->spec.hosts;
    if (same_build && !server->stopping && !request->bad && !pool.failed)
        client->proxy.run = rte_run_start(server->daemon->launcher, &spec, &owner);
    rte_pool_clear(&pool);
    if (client->proxy.run)
        return;
    owner.report(owner.context, RTE_EXIT_RUNTIME,
                 same_build ? "the standing daemons cannot take another job"
                            : "the standing daemons are another version of rterun; --stop them");
    owner.ended(owner.context, RTE_EXIT_RUNTIME);
}

static void begin_stopping(void *context)
{
    standing_server *server = context;
    server->stopping = true;
    RTE_EACH(attachment, client, &server->attachments)
        if (client->proxy.run) {
            rte_run_fail(client->proxy.run, RTE_EXIT_SIGNAL + SIGTERM, RTE_FATAL,
                         "the standing daemons were stopped");
            rte_proxy_drop_output(&client->proxy); /* a stalled reader must not keep us */
        }
    stop_if_idle(server);
}

static void on_attachment_message(void *context, const rte_message *message)
{
    attachment *client = context;
    rte_reader body = rte_reading(message->head);
    if (message->type == RTE_STANDING_RUN && !client->proxy.run)
        run_for(client, &body);
    else if (message->type == RTE_STANDING_ORDER)
        rte_proxy_obey(&client->proxy, &body);
    else if (message->type == RTE_STANDING_STOP)
        begin_stopping(client->server);
    else
        on_attachment_gone(client, EPROTO);
}

static void on_standing_caller(void *context, int socket)
{
    standing_server *server = context;
    attachment *client = socket >= 0 && rte_is_our_user(socket) ? malloc(sizeof *client) : NULL;
    if (!client) {
        rte_close(&socket);
        return;
    }
    *client = (attachment){ .server = server,
                            .socket = socket,
                            .proxy = { .send = send_to_attachment, .context = client } };
    rte_list_append(&server->attachments, client);
    client->link =
        rte_link_open(server->daemon->base, socket,
                      (rte_link_owner){ on_attachment_message, on_attachment_gone, client });
    if (!client->link)
        free_attachment(client);
}

/* Coming up. A job that does nothing, once on each host, starts the daemons and proves them. */

static void give_verdict(standing_server *server)
{
    rte_watch_stop(&server->abandoned);
    if (server->verdict >= 0)
        rte_write_all(server->verdict, (rte_bytes){ &server->failure, sizeof server->failure });
    rte_close(&server->verdict);
}

static void on_trial_failed(void *context, int exit_status, const char *text)
{
    rte_fail(&((standing_server *)context)->failure,
             exit_status == RTE_EXIT_USAGE ? RTE_EINVAL : RTE_ELOST, "%s", text);
}

static void on_trial_ended(void *context, int exit_status)
{
    standing_server *server = context;
    if (exit_status != 0) {
        rte_daemon_stop(server->daemon);
        return;
    }
    rte_launcher_keep_hosts(server->daemon->launcher);
    give_verdict(server);
    server->desk = rte_desk_open(server->daemon);
    rte_daemon_check(server->daemon,
                     rte_listener_start(&server->callers, server->daemon->base, server->listener,
                                        on_standing_caller, server));
}

static void on_verdict_unwanted(void *context)
{
    rte_daemon_stop(context);
}

static void stand(standing_server *server)
{
    rte_daemon *daemon = server->daemon;
    rte_daemon_take_process(daemon);
    if (!rte_launcher_new(daemon, &server->options->settings, &daemon->error))
        return;
    rte_app app = rte_probe_app(NULL, &daemon->pool);
    rte_spec trial = { .apps = &app,
                       .app_count = 1,
                       .hosts = server->options->spec.hosts,
                       .policy.map_by = "ppr:1:node",
                       .inherited_env = daemon->environment,
                       .stdin_rank = RTE_NONE,
                       .output_files = { "/dev/null", "/dev/null" } };
    rte_owner owner = { .context = server, .report = on_trial_failed, .ended = on_trial_ended };
    rte_watch_init(&server->terminated, daemon->base, SIGTERM, EV_SIGNAL, begin_stopping, server);
    /* If the command that waits for us is interrupted, nobody wants us. */
    rte_watch_init(&server->abandoned, daemon->base, server->verdict, EV_READ, on_verdict_unwanted,
                   daemon);
    rte_daemon_check(daemon, !daemon->pool.failed && rte_watch_start(&server->terminated) &&
                                 rte_watch_start(&server->abandoned) &&
                                 rte_run_start(daemon->launcher, &trial, &owner));
    rte_daemon_run(daemon);
}

/* Leaves the terminal and every descriptor of the caller's, or it could hold up a pipeline. */
static bool go_to_background(int verdict)
{
    int moved = fcntl(verdict, F_DUPFD, VERDICT_FD + 1), nowhere = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nowhere, fd);
    bool kept = dup3(moved, VERDICT_FD, O_CLOEXEC) >= 0;
    rte_close_from(VERDICT_FD + 1);
    return kept && nowhere >= 0 && setsid() >= 0;
}

static _Noreturn void serve_in_background(const rte_options *options, int verdict)
{
    if (!go_to_background(verdict))
        _exit(RTE_EXIT_RUNTIME);
    standing_server server = { .options = options, .verdict = VERDICT_FD };
    server.listener = rte_standing_listen(options->name, &server.failure);
    server.daemon = server.listener >= 0 ? rte_daemon_new(&server.failure) : NULL;
    if (server.daemon) {
        stand(&server);
        if (server.daemon->error.status != RTE_OK)
            server.failure = server.daemon->error;
        rte_watches_stop((rte_watch *[]){ &server.terminated, &server.abandoned, NULL });
        rte_listener_stop(&server.callers);
        rte_desk_close(server.desk);
        /* The sockets stay open until we exit, which is how --stop knows that all is over. */
        RTE_EACH(attachment, client, &server.attachments) {
            client->socket = -1;
            free_attachment(client);
        }
        rte_close(&server.listener);
        rte_launcher_free(server.daemon->launcher);
        rte_daemon_free(server.daemon);
    }
    if (server.failure.status != RTE_OK)
        give_verdict(&server);
    _exit(server.failure.status == RTE_OK ? 0 : RTE_EXIT_RUNTIME);
}

rte_status rte_serve(const rte_options *options, rte_error *error)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return rte_fail(error, RTE_ESYSTEM, "cannot open a socket: %s", strerror(errno));
    pid_t pid = fork();
    if (pid == 0)
        serve_in_background(options, pair[1]);
    if (pid < 0)
        rte_fail(error, RTE_ESYSTEM, "cannot fork: %s", strerror(errno));
    close(pair[1]);
    if (pid > 0 && read(pair[0], error, sizeof *error) != sizeof *error)
        rte_fail(error, RTE_ELOST, "the standing launcher died while it was starting");
    close(pair[0]);
    return error->status;
}

#endif
