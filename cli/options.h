/* options.h - turns a command line, in either mpiexec dialect, into a job. Prints nothing. */
#ifndef RTE_OPTIONS_H
#define RTE_OPTIONS_H

#include "internal/protocol/spec.h"

typedef enum rte_action {
    RTE_ACTION_RUN,
    RTE_ACTION_DRY_RUN,
    RTE_ACTION_CHECK,
    RTE_ACTION_SERVE,
    RTE_ACTION_ATTACH,
    RTE_ACTION_STOP,
    RTE_ACTION_STATUS,
    RTE_ACTION_SNAPSHOTS,
    RTE_ACTION_HELP,
    RTE_ACTION_VERSION
} rte_action;

typedef enum rte_tag_style {
    RTE_TAG_NONE,
    RTE_TAG_RANK,  /* -l:           [0] text */
    RTE_TAG_STREAM /* --tag-output: [1,0]<stdout>:text */
} rte_tag_style;

typedef struct rte_options {
    rte_action action;
    rte_spec spec; /* complete but for inherited_env and the terminal's size */
    rte_settings settings;
    rte_tag_style tags;
    bool timestamps;
    bool display_map, report_bindings, display_tree, json;
    const char *topology; /* --topology, or NULL */
    const char *name;     /* of standing daemons, or NULL */
    uint32_t emulated_hosts;
    const char *restart;   /* DIR[:SEQ], or NULL */
    const char *app_text;  /* the app file that it stands for */
    const char *snapshots; /* the directory to list */
    const char *trace_file;
    bool verbose;
    rte_strings warnings; /* to be shown, whatever the result */
    int singleton;        /* the PMI socket of an MPICH program that was started alone, or -1 */
    rte_pool pool;        /* owns what argv does not */
} rte_options;

/* Reads argv, the files that it names and MPIEXEC_TIMEOUT. Whatever the result, the caller clears
 * options->pool. */
rte_status rte_options_parse(rte_options *options, int argc, char **argv, rte_error *error);
/* The same for a program that launches itself: `argv` has only the words that are ours, and `self`
 * the program and its arguments, up to a NULL. Those are left out where no program is wanted. */
rte_status rte_options_parse_self(rte_options *options, int argc, char **argv, char **self,
                                  rte_error *error);

/* For a program that launches itself: how many of the words after its name are ours, with a "--"
 * that ends them. --help and --version are the program's own, and so is a leading --verbose. */
int rte_options_count_leading(int argc, char **argv);

/* Returns the text of --help, in `pool`, or NULL when out of memory. */
const char *rte_options_help(rte_pool *pool, const char *program);

#endif
