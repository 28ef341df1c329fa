/* main.c - rte_main: becomes a daemon, or reads the command line and does what it asks. */
#include "cli/console.h"
#include "cli/display.h"
#include "cli/foreground.h"
#include "internal/lifeline.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Our stderr leads to the parent, which shows the last line when it finds us gone. */
static int serve_as_daemon(void)
{
    rte_error error;
    rte_daemon *daemon = rte_daemon_new(&error);
    if (daemon) {
        rte_daemon_take_process(daemon);
        rte_lifeline_to_parent(daemon);
        rte_daemon_run(daemon);
        error = daemon->error;
        rte_daemon_free(daemon);
    }
    if (error.status == RTE_OK)
        return 0;
    fprintf(stderr, "%s\n", error.text);
    return RTE_EXIT_RUNTIME;
}

static rte_status print_answer(const char *text, rte_error *error)
{
    if (!text)
        return rte_fail_memory(error);
    if (fputs(text, stdout) == EOF || fflush(stdout) != 0)
        return rte_fail(error, RTE_ESYSTEM, "cannot write to stdout: %s", strerror(errno));
    return RTE_OK;
}

static int act_on(rte_options *options, const char *program, rte_error *error)
{
    if (options->action == RTE_ACTION_HELP)
        print_answer(rte_options_help(&options->pool, program), error);
    else if (options->action == RTE_ACTION_VERSION)
        print_answer(
            rte_pool_format(&options->pool, "rterun " RTE_VERSION " (%s tree)\n", rte_tree_name()),
            error);
    else if (options->action == RTE_ACTION_DRY_RUN && options->topology)
        rte_display_imagined(options, error);
    else
        return rte_run_in_foreground(options);
    return 0;
}

int rte_main(int argc, char **argv)
{
    rte_stdio_reserve();
    if (argc == 2 && strcmp(argv[1], RTE_DAEMON_ARGUMENT) == 0)
        return serve_as_daemon();

    rte_options options;
    rte_error error = { RTE_OK };
    int exit_status = 0;
    if (rte_options_parse(&options, argc, argv, &error) == RTE_OK)
        exit_status = act_on(&options, argv[0], &error);
    rte_pool_clear(&options.pool);
    if (error.status == RTE_OK)
        return exit_status;
    rte_say(error.text);
    return rte_exit_status_of(&error);
}
