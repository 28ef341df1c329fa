/* main.c - rte_main: becomes a daemon, or reads the command line and does what it asks. */
#include "cli/console.h"
#include "cli/display.h"
#include "cli/foreground.h"
#include "internal/lifeline.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Our stderr leads to the parent, which shows the last line when it finds us gone. */
static int serve_as_daemon(void)
{
    rte_error error;
    rte_daemon *daemon = rte_daemon_new(&error);
    if (daemon) {
        rte_daemon_take_process(daemon);
        rte_lifeline_to_parent(daemon, STDIN_FILENO, STDOUT_FILENO);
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
        error->status = rte_display_imagined(options, error);
    else
        return rte_run_in_foreground(options);
    return 0;
}

static bool is_called_as_daemon(int argc, char **argv)
{
    return argc == 2 && strcmp(argv[1], RTE_DAEMON_ARGUMENT) == 0;
}

/* `more` are further arguments for the last program, to be taken as they are. */
static int run_command_line(int argc, char **argv, char **more)
{
    rte_options options;
    rte_error error = { .status = RTE_OK };
    int exit_status = 0;
    if (rte_options_parse(&options, argc, argv, &error) == RTE_OK) {
        for (; more && *more; more++)
            rte_strings_add(&options.spec.apps[options.spec.app_count - 1].argv, &options.pool,
                            *more);
        if (options.pool.failed)
            rte_fail_memory(&error);
        else
            exit_status = act_on(&options, argv[0], &error);
    }
    rte_pool_clear(&options.pool);
    if (error.status == RTE_OK)
        return exit_status;
    rte_say(error.text);
    return rte_exit_status_of(&error);
}

int rte_main(int argc, char **argv)
{
    rte_stdio_reserve();
    return is_called_as_daemon(argc, argv) ? serve_as_daemon() : run_command_line(argc, argv, NULL);
}

static bool is_a_rank(void)
{
    return !getenv("RTE_CLAIMED") &&
           (getenv("RTE_FD") || getenv("PMI_RANK") || getenv("PMIX_RANK"));
}

void rte_main_self(int argc, char **argv)
{
    if (is_called_as_daemon(argc, argv))
        exit(rte_main(argc, argv));
    char *program = realpath("/proc/self/exe", NULL);
    int count = is_a_rank() ? 0 : rte_options_count_leading(argc, argv);
    if (count == 0) {
        if (program) /* jobs that it spawns can then have it as their daemon */
            setenv("RTE_RTERUN", program, 1);
        free(program);
        return;
    }
    rte_stdio_reserve();
    char **line = calloc((size_t)count + 3, sizeof *line);
    int exit_status = RTE_EXIT_RUNTIME;
    if (line) {
        memcpy(line, argv, ((size_t)count + 1) * sizeof *line);
        line[count + 1] = program ? program : argv[0];
        exit_status = run_command_line(count + 2, line, argv + count + 1);
    } else {
        rte_say("out of memory");
    }
    free(line);
    free(program);
    exit(exit_status);
}
