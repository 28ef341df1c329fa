/* event_loop.c - starts a job of its own and watches it from a poll() loop.
 *
 *   event_loop PROGRAM [ARG]...
 */
#include "rte.h"

#include <err.h>
#include <poll.h>
#include <stdio.h>

/* `text` is one line or several. */
static void show_output(void *file, rte_name from, int stream, const char *text, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        if (at == 0 || text[at - 1] == '\n')
            fprintf(file, "rank %u wrote to %d: ", from.rank, stream);
        putc(text[at], file);
    }
}

static void show_exit(void *file, rte_name rank, int exit_status)
{
    fprintf(file, "rank %u exited with %d\n", rank.rank, exit_status);
}

static rte_status run_until_done(rte_ctx *rte, rte_request *request)
{
    struct pollfd watched[] = { { .fd = rte_descriptor(rte), .events = POLLIN } /* and yours */ };
    rte_status status;
    while ((status = rte_wait(rte, request, 0)) == RTE_EAGAIN)
        if (poll(watched, 1, -1) > 0 && rte_progress(rte) != RTE_OK)
            errx(1, "%s", rte_last_error(rte));
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: event_loop PROGRAM [ARG]...");
    rte_ctx *rte;
    if (rte_init(&rte) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));

    rte_app_spec app = { .argv = (const char *const *)argv + 1, .count = 2 };
    rte_job_spec spec = { .apps = &app, .app_count = 1 };
    rte_job_watcher watcher = { .context = stdout, .output = show_output, .exited = show_exit };
    uint64_t job;
    int exit_status;
    rte_request *ended;
    if (rte_job_start(rte, &spec, &watcher, &job, &exit_status, &ended) != RTE_OK ||
        run_until_done(rte, ended) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    return rte_finalize(rte) == RTE_OK ? exit_status : 1;
}
