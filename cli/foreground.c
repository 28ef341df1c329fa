/* foreground.c - runs one job as if its ranks were this process: stdio, signals and exit status. */
#include "cli/foreground.h"

#include "cli/console.h"
#include "cli/display.h"
#include "internal/launcher/tracer.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STDIN_READ_SIZE = 64 * 1024,
    /* How much longer than the grace time an interrupted job may go without any progress. */
    PATIENCE_MS = 1500,
    /* After a second Ctrl-C: time for the order to kill to leave. */
    LAST_CALL_MS = 100,
    PROGRESS_AFTER_MS = 1000,
    PROGRESS_EVERY_MS = 200
};

static const int caught_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP };

typedef struct foreground foreground;

typedef struct caught_signal {
    rte_watch watch;
    foreground *owner;
    int number;
} caught_signal;

struct foreground {
    const rte_options *options;
    rte_daemon *daemon;
    const rte_driver *driver;
    void *run; /* the driver's */
    bool running, gathering_trace;
    int exit_status;
    rte_console console;
    bool output_failed;

    rte_stdio input;
    rte_watch input_ready;
    bool input_opened;

    caught_signal signals[RTE_COUNT(caught_signals)];
    bool interrupted;
    rte_watch patience, time_limit, stopping, progress;
    int64_t stop_deadline;
    uint64_t written_before;
};

static void end_with(foreground *job, int exit_status, int signal)
{
    if (job->running)
        job->driver->end(job->run, exit_status, signal);
    if (job->exit_status == 0)
        job->exit_status = exit_status;
}

/* Output */

static void fail_on_output(foreground *job, uint32_t stream, int error)
{
    job->output_failed = true;
    rte_error why;
    rte_fail(&why, RTE_ESYSTEM, "cannot write to %s: %s",
             stream == RTE_STDOUT ? "stdout" : "stderr", strerror(error));
    if (error != EPIPE) /* a reader that has had enough is no news */
        rte_console_say(&job->console, why.text);
    end_with(job, error == EPIPE ? RTE_EXIT_SIGNAL + SIGPIPE : RTE_EXIT_RUNTIME, SIGTERM);
}

static void review_output(void *context)
{
    foreground *job = context;
    bool closed = !job->running && !job->gathering_trace;
    for (uint32_t stream = 0; stream < RTE_STREAMS; stream++) {
        rte_sink *sink = &job->console.screens[stream]->sink;
        /* stderr closes last, since it takes the news about stdout. */
        closed = closed && rte_sink_close(sink);
        if (sink->error && !job->output_failed)
            fail_on_output(job, stream, sink->error);
        if (job->running)
            job->driver->hold_output(job->run, stream, rte_sink_is_full(sink));
    }
    if (closed)
        rte_daemon_stop(job->daemon);
}

static void on_job_output(void *context, rte_name from, uint32_t stream, rte_bytes text)
{
    foreground *job = context;
    rte_daemon_check(job->daemon, rte_console_output(&job->console, from, stream, text));
    review_output(job);
}

/* Input */

static void forward_input(void *context)
{
    foreground *job = context;
    char bytes[STDIN_READ_SIZE];
    for (size_t room; job->running && (room = job->driver->input_room(job->run)) > 0;) {
        ssize_t size = rte_stdio_read(&job->input, bytes, RTE_MIN(room, sizeof bytes));
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
            rte_daemon_check(job->daemon, rte_watch_start(&job->input_ready));
            return;
        }
        if (size < 0 && errno != EBADF) { /* a closed stdin is just empty */
            rte_error why;
            rte_fail(&why, RTE_ESYSTEM, "cannot read stdin: %s", strerror(errno));
            rte_console_say(&job->console, why.text);
            end_with(job, RTE_EXIT_RUNTIME, SIGTERM);
        }
        job->driver->input(job->run, (rte_bytes){ bytes, (size_t)RTE_MAX(size, 0) });
    }
}

static void on_job_wants_input(void *context)
{
    foreground *job = context;
    if (!job->input_opened) {
        job->input_opened = true;
        if (!rte_stdio_open(&job->input, STDIN_FILENO)) {
            rte_daemon_fail(job->daemon, RTE_ESYSTEM, "cannot read stdin: %s", strerror(errno));
            return;
        }
        rte_watch_init(&job->input_ready, job->daemon->base, job->input.fd, EV_READ, forward_input,
                       job);
    }
    if (!rte_watch_is_started(&job->input_ready))
        forward_input(job);
}

/* Endings. Once the user wants the job gone, a stalled reader or frozen host must not keep us. */

static uint64_t bytes_written(const foreground *job)
{
    return job->console.own[RTE_STDOUT].sink.written + job->console.own[RTE_STDERR].sink.written;
}

static void wait_for_progress(foreground *job)
{
    job->written_before = bytes_written(job);
    rte_daemon_check(job->daemon,
                     rte_watch_after(&job->patience, job->options->spec.grace_ms + PATIENCE_MS));
}

static void on_patience_spent(void *context)
{
    foreground *job = context;
    if (bytes_written(job) > job->written_before) {
        wait_for_progress(job);
        return;
    }
    end_with(job, RTE_EXIT_TIMEOUT, SIGKILL); /* a signal has set the status already */
    rte_daemon_stop(job->daemon);
}

static void on_time_limit(void *context)
{
    wait_for_progress(context);
}

static void interrupt_job(foreground *job, int signal)
{
    /* Other signals often come twice, once to us and once to our process group. */
    if (job->interrupted && signal == SIGINT) {
        end_with(job, RTE_EXIT_SIGNAL + signal, SIGKILL);
        job->written_before = UINT64_MAX;
        rte_daemon_check(job->daemon, rte_watch_after(&job->patience, LAST_CALL_MS));
    } else if (!job->interrupted) {
        end_with(job, RTE_EXIT_SIGNAL + signal, signal);
        wait_for_progress(job);
    }
    job->interrupted = true;
}

/* The daemons must have heard before we fall silent, and stdin may be queued in front of that. */
static void stop_once_heard(void *context)
{
    foreground *job = context;
    if (!job->driver->flush(job->run) && rte_now_ms() < job->stop_deadline) {
        rte_daemon_check(job->daemon, rte_watch_after(&job->stopping, 1));
        return;
    }
    raise(SIGSTOP);
    job->driver->pause(job->run, false);
    if (job->running)
        job->driver->signal(job->run, SIGCONT);
}

static void suspend_job(foreground *job)
{
    if (job->running)
        job->driver->signal(job->run, SIGSTOP);
    job->driver->pause(job->run, true);
    job->stop_deadline = rte_now_ms() + PATIENCE_MS;
    rte_watch_init(&job->stopping, job->daemon->base, -1, 0, stop_once_heard, job);
    stop_once_heard(job);
}

static void on_caught_signal(void *context)
{
    const caught_signal *caught = context;
    foreground *job = caught->owner;
    if (caught->number == SIGTSTP)
        suspend_job(job);
    else if (caught->number == SIGINT || caught->number == SIGTERM || caught->number == SIGHUP)
        interrupt_job(job, caught->number);
    else if (job->running && caught->number == SIGQUIT)
        job->driver->explain(job->run);
    else if (job->running)
        job->driver->signal(job->run, caught->number);
}

static bool catch_signals(foreground *job)
{
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < RTE_COUNT(caught_signals); i++) {
        int number = caught_signals[i];
        struct sigaction inherited;
        if (number == SIGHUP && sigaction(number, NULL, &inherited) == 0 &&
            inherited.sa_handler == SIG_IGN)
            continue; /* nohup */
        job->signals[i] = (caught_signal){ .owner = job, .number = number };
        rte_watch_init(&job->signals[i].watch, job->daemon->base, number, EV_SIGNAL | EV_PERSIST,
                       on_caught_signal, &job->signals[i]);
        if (!rte_watch_start(&job->signals[i].watch))
            return false;
        sigaddset(&caught, number);
    }
    return pthread_sigmask(SIG_UNBLOCK, &caught, NULL) == 0;
}

static void on_job_report(void *context, int exit_status, const char *text)
{
    foreground *job = context;
    rte_console_say(&job->console, text);
    if (job->exit_status == 0)
        job->exit_status = exit_status;
}

static void on_trace_gathered(void *context)
{
    foreground *job = context;
    job->gathering_trace = false;
    review_output(job);
}

static void on_job_ended(void *context, int exit_status)
{
    foreground *job = context;
    job->running = false;
    rte_console_progress(&job->console, NULL);
    job->exit_status = exit_status ? exit_status : job->exit_status;
    job->gathering_trace = rte_tracer_finish(job->daemon->tracer, on_trace_gathered, job);
    review_output(job);
}

/* Starting */

static rte_status on_job_placed(void *context, const rte_cluster *cluster,
                                const rte_placement *placement, rte_error *error)
{
    const foreground *job = context;
    if (rte_display(job->options, cluster, placement, error) != RTE_OK)
        return error->status;
    return job->options->action == RTE_ACTION_DRY_RUN ? RTE_EAGAIN : RTE_OK;
}

static void describe_terminal(rte_spec *spec)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
        return;
    spec->terminal_rows = size.ws_row ? size.ws_row : 24;
    spec->terminal_columns = size.ws_col ? size.ws_col : 80;
}

static void show_progress(void *context)
{
    foreground *job = context;
    char text[256];
    bool waiting = job->running && job->driver->describe_wait(job->run, text, sizeof text);
    rte_console_progress(&job->console, waiting ? text : NULL);
    if (waiting)
        rte_daemon_check(job->daemon, rte_watch_after(&job->progress, PROGRESS_EVERY_MS));
}

static bool start_timers(foreground *job)
{
    struct event_base *base = job->daemon->base;
    uint32_t timeout_ms = job->options->spec.timeout_ms;
    rte_watch_init(&job->patience, base, -1, 0, on_patience_spent, job);
    rte_watch_init(&job->time_limit, base, -1, 0, on_time_limit, job);
    rte_watch_init(&job->progress, base, -1, 0, show_progress, job);
    return (!timeout_ms || rte_watch_after(&job->time_limit, timeout_ms)) &&
           (!job->driver->describe_wait || !isatty(STDERR_FILENO) ||
            rte_watch_after(&job->progress, PROGRESS_AFTER_MS));
}

static void run_job(foreground *job, rte_options *options)
{
    rte_daemon *daemon = job->daemon;
    options->spec.inherited_env = daemon->environment;
    options->spec.file_mask = umask(S_IRWXG | S_IRWXO);
    options->spec.has_file_mask = true;
    umask(options->spec.file_mask);
    describe_terminal(&options->spec);
    rte_owner owner = { .context = job,
                        .placed = on_job_placed,
                        .placed_wants_topologies = rte_display_wants_topologies(options),
                        .output = on_job_output,
                        .wants_input = on_job_wants_input,
                        .report = on_job_report,
                        .ended = on_job_ended };
    if (!rte_daemon_check(daemon, catch_signals(job) && start_timers(job)) ||
        !(job->run = job->driver->start(daemon, options, &owner, &daemon->error)))
        return;
    job->running = true;
    rte_daemon_run(daemon);
    rte_console_progress(&job->console, NULL);
    job->driver->release(job->run);
}

int rte_run_in_foreground(rte_options *options, const rte_driver *driver)
{
    rte_error error;
    foreground job = {
        .options = options, .driver = driver, .daemon = rte_daemon_new(&error), .input.fd = -1
    };
    if (job.daemon) {
        rte_daemon_take_process(job.daemon);
        rte_console_init(&job.console, job.daemon->base, options, review_output, &job);
        run_job(&job, options);
        error = job.daemon->error;

        rte_watches_stop((rte_watch *[]){ &job.patience, &job.time_limit, &job.stopping,
                                          &job.progress, &job.input_ready, NULL });
        for (size_t i = 0; i < RTE_COUNT(job.signals); i++)
            rte_watch_stop(&job.signals[i].watch);
        rte_close(&job.input.fd);
        rte_console_clear(&job.console);
        rte_daemon_free(job.daemon);
    }
    if (error.status == RTE_OK)
        return job.exit_status;
    rte_say(error.text);
    return job.exit_status ? job.exit_status : rte_exit_status_of(&error);
}
