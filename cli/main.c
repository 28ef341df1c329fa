/* main.c - rte_main: becomes a daemon, or reads the command line and does what it asks. */
#include "cli/check.h"
#include "cli/console.h"
#include "cli/display.h"
#include "cli/foreground.h"
#include "cli/probe.h"
#include "cli/restart.h"
#include "cli/singleton.h"
#include "cli/standing.h"
#include "cli/status.h"
#include "internal/daemon/keeper.h"
#include "internal/daemon/lifeline.h"
#include "internal/daemon/login.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* On another host */

typedef struct termination {
    rte_daemon *daemon;
    rte_watch signal, deadline;
} termination;

static void on_termination_deadline(void *daemon)
{
    rte_daemon_fail(daemon, RTE_ELOST, "its daemon was ended by SIGTERM");
}

/* A scheduler or a shutdown ends everything on the host. The ranks still get their grace time. */
static void on_daemon_terminated(void *context)
{
    termination *ending = context;
    rte_daemon *daemon = ending->daemon;
    daemon->leaving = true;
    uint32_t grace_ms = 0;
    RTE_EACH(rte_job, job, &daemon->jobs)
        if (job->keeper && !job->done) {
            rte_job_fail(job, RTE_EXIT_SIGNAL + SIGTERM, RTE_CRASHED,
                         "the daemon on %s was told to end by SIGTERM",
                         rte_daemon_host(daemon, daemon->router.self));
            grace_ms = RTE_MAX(grace_ms, job->spec.grace_ms + RTE_AGENT_EXIT_MS);
        }
    rte_daemon_check(daemon, rte_watch_after(&ending->deadline, grace_ms));
}

/* Our stderr leads to the parent, which shows the last line when it finds us gone. */
static int serve_as_daemon(void)
{
    rte_error error;
    rte_daemon *daemon = rte_daemon_new(&error);
    if (daemon) {
        termination ending = { .daemon = daemon };
        rte_daemon_take_process(daemon);
        /* A scheduler's warning goes to every process of a step, but is meant for the ranks. */
        signal(SIGUSR1, SIG_IGN);
        signal(SIGUSR2, SIG_IGN);
        rte_watch_init(&ending.signal, daemon->base, SIGTERM, EV_SIGNAL | EV_PERSIST,
                       on_daemon_terminated, &ending);
        rte_watch_init(&ending.deadline, daemon->base, -1, 0, on_termination_deadline, daemon);
        rte_daemon_check(daemon, rte_watch_start(&ending.signal));
        rte_lifeline_to_parent(daemon, STDIN_FILENO, STDOUT_FILENO);
        rte_daemon_run(daemon);
        error = daemon->error;
        rte_watch_stop(&ending.signal);
        rte_watch_stop(&ending.deadline);
        rte_daemon_free(daemon);
    }
    if (error.status == RTE_OK)
        return 0;
    fprintf(stderr, "%s\n", error.text);
    return RTE_EXIT_RUNTIME;
}

static int verify_copy(const char *hash)
{
    int error = rte_login_verify(hash);
    if (error)
        fprintf(stderr, "it cannot be read back whole: %s\n", strerror(error));
    return error ? RTE_EXIT_RUNTIME : 0;
}

/* The launcher runs this same program for its own ends. Returns the exit status, or -1 if it is a
 * user who calls. */
static int serve_launcher(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], RTE_DAEMON_ARGUMENT) == 0) {
        rte_stdio_reserve();
        return serve_as_daemon();
    }
    if (argc == 2 && rte_starts_with(argv[1], RTE_VERIFY_ARGUMENT))
        return verify_copy(argv[1] + strlen(RTE_VERIFY_ARGUMENT));
#ifndef RTE_MINIMAL
    if (argc >= 2 && strcmp(argv[1], RTE_PROBE_ARGUMENT) == 0)
        return rte_probe_main(argv + 2);
#endif
    return -1;
}

/* For a user */

static rte_status print_answer(const char *text, rte_error *error)
{
    if (!text)
        return error->status ? error->status : rte_fail_memory(error);
    if (fputs(text, stdout) == EOF || fflush(stdout) != 0)
        return rte_fail(error, RTE_ESYSTEM, "cannot write to stdout: %s", strerror(errno));
    return RTE_OK;
}

static int act_on(rte_options *options, const char *program, rte_error *error)
{
    switch (options->action) {
    case RTE_ACTION_HELP:
        print_answer(rte_options_help(&options->pool, program), error);
        return 0;
    case RTE_ACTION_VERSION:
        print_answer(rte_pool_format(&options->pool, "rterun %s\n", rte_build_name()), error);
        return 0;
#ifndef RTE_MINIMAL
    case RTE_ACTION_CHECK:
        return rte_check(options, error);
    case RTE_ACTION_SERVE:
        rte_serve(options, error);
        return 0;
    case RTE_ACTION_STOP:
        rte_stop_serving(options->name, error);
        return 0;
    case RTE_ACTION_STATUS:
        print_answer(rte_ask_status(options, error), error);
        return 0;
    case RTE_ACTION_SNAPSHOTS:
        print_answer(rte_snapshot_table(options->snapshots, &options->pool, error), error);
        return 0;
    case RTE_ACTION_ATTACH:
        return rte_run_in_foreground(options, &rte_attach_driver);
#endif
    default:
        if (options->topology)
            error->status = rte_display_imagined(options, error);
        else if (options->restart && options->action == RTE_ACTION_DRY_RUN && !options->json &&
                 !options->display_map && !options->report_bindings && !options->display_tree)
            print_answer(options->app_text, error);
        else
            return rte_run_in_foreground(options, &rte_local_driver);
        return 0;
    }
}

/* `self` is as for rte_options_parse_self(), or NULL. */
static int run_command_line(int argc, char **argv, char **self)
{
    rte_options options;
    rte_error error = { .status = RTE_OK };
    rte_status status = rte_options_parse_self(&options, argc, argv, self, &error);
    for (size_t i = 0; i < options.warnings.count; i++)
        rte_say(options.warnings.items[i]);
    int exit_status = status == RTE_OK ? act_on(&options, argv[0], &error) : 0;
    rte_pool_clear(&options.pool);
    if (error.status == RTE_OK)
        return exit_status;
    rte_say(error.text);
    return rte_exit_status_of(&error);
}

/* An MPICH program that was started alone has run us, so that it can spawn. */
static int adopt_singleton(int socket, char *name)
{
    rte_options options;
    rte_error error;
    pid_t rank = getppid();
    int exit_status = RTE_EXIT_RUNTIME;
    if (rte_options_parse(&options, 6, (char *[]){ name, "-n", "1", "--stdin", "none", name },
                          &error) == RTE_OK) {
        options.spec.external = true;
        options.spec.policy.oversubscribe = true;
        options.singleton = socket;
        exit_status = rte_run_in_foreground(&options, &rte_local_driver);
    } else {
        rte_say(error.text);
    }
    rte_pool_clear(&options.pool);
    if (exit_status != 0 && getppid() == rank) /* it shares the fate of its children */
        kill(rank, SIGTERM);
    return exit_status;
}

int rte_main(int argc, char **argv)
{
    int exit_status = serve_launcher(argc, argv);
    if (exit_status >= 0)
        return exit_status;
    rte_stdio_reserve();
    rte_error error;
    int singleton = rte_singleton_connect(argc, argv, &error);
    if (singleton >= 0)
        return adopt_singleton(singleton, argv[0]);
    if (error.status == RTE_OK)
        return run_command_line(argc, argv, NULL);
    rte_say(error.text);
    return RTE_EXIT_RUNTIME;
}

static bool is_a_rank(void)
{
    return !getenv("RTE_CLAIMED") &&
           (getenv("RTE_FD") || getenv("PMI_RANK") || getenv("PMIX_RANK"));
}

void rte_main_self(int argc, char **argv)
{
    int exit_status = serve_launcher(argc, argv);
    if (exit_status >= 0)
        exit(exit_status);
    char *program = realpath("/proc/self/exe", NULL);
    int count = is_a_rank() ? 0 : rte_options_count_leading(argc, argv);
    if (count == 0) {
        if (program) /* jobs that it spawns can then have it as their daemon */
            setenv("RTE_RTERUN", program, 1);
        free(program);
        return;
    }
    rte_stdio_reserve();
    char **self = calloc((size_t)(argc - count) + 1, sizeof *self);
    exit_status = RTE_EXIT_RUNTIME;
    if (self) {
        memcpy(self, argv + count, (size_t)(argc - count) * sizeof *self);
        self[0] = program ? program : argv[0];
        exit_status = run_command_line(count + 1, argv, self);
    } else {
        rte_say("out of memory");
    }
    free(self);
    free(program);
    exit(exit_status);
}
