/* spec.h - a job as it was asked for: plain data that borrows its strings and arrays. */
#ifndef RTE_SPEC_H
#define RTE_SPEC_H

#include "internal/base/wire.h"

#define RTE_MAX_RANKS 4000000U
#define RTE_MAX_HOSTS 250000U

/* One mention of a host in a list or file. */
typedef struct rte_host_entry {
    const char *name;
    const char *user;   /* NULL: the agent's default */
    uint32_t slots;     /* RTE_NONE: not stated */
    uint32_t max_slots; /* RTE_NONE: no limit */
} rte_host_entry;

typedef struct rte_host_list {
    rte_host_entry *entries;
    size_t count;
    bool wraps; /* Hydra's meaning: entries are visited in turn, round and round */
} rte_host_list;

/* One program of a job. */
typedef struct rte_app {
    rte_strings argv;
    uint32_t count;        /* 0: one rank per slot */
    rte_host_list hosts;   /* empty: the job's */
    const char *directory; /* absolute */
    const char *path;      /* directories searched before PATH, or NULL */
    rte_strings env;       /* NAME=VALUE from the command line; later ones win */
    bool clean_env;        /* the job's inherited environment is left out */
} rte_app;

/* How ranks are placed, in the user's words. NULL or zero asks for the default. */
typedef struct rte_policy {
    const char *map_by, *rank_by, *bind_to;
    const char *rankfile_name, *rankfile_text;
    rte_strings device_files; /* name, text, name, text, ... */
    uint32_t ranks_per_pass;  /* -ppn */
    bool oversubscribe;
} rte_policy;

typedef enum rte_compression { RTE_UNCOMPRESSED, RTE_GZIP, RTE_ZSTD } rte_compression;

/* A job's command line as a manifest keeps it. Each string is a line of quoted words. */
typedef struct rte_job_command {
    bool has_host_list;
    rte_strings options;  /* for the whole job, one flag each */
    rte_strings programs; /* each with its own flags, but for its count and hosts */
} rte_job_command;

#define RTE_MAX_SEQUENCE (UINT32_MAX - 1)

/* How a job is to survive a failure. Directories are absolute, and on the launch host. */
typedef struct rte_recovery_spec {
    const char *directory; /* for its snapshots; NULL: it saves none */
    uint32_t keep;
    rte_compression compression;
    const char *signal; /* by name: the one that asks for a checkpoint, or NULL */
    rte_job_command command;
    const char *origin_directory;
    uint32_t origin; /* the snapshot there that it goes on from, or 0 */
    uint32_t max_restarts;
} rte_recovery_spec;

#define RTE_STDIN_ALL (RTE_NONE - 1)

typedef struct rte_spec {
    rte_app *apps;
    size_t app_count;
    rte_host_list hosts; /* empty: the hosts of earlier jobs, or else this host */
    rte_policy policy;
    rte_strings inherited_env;

    uint32_t stdin_rank; /* a rank, RTE_STDIN_ALL or RTE_NONE */
    bool merge_stderr;
    /* Absolute names of files that take stdout and stderr on the rank's host, or NULL. In them %r
     * is the rank, %h the host, %g the job's number, %p the daemon's and %% a percent sign.
     * Missing directories are made. */
    const char *output_files[2];
    uint32_t terminal_rows, terminal_columns; /* 0: stdout is not a terminal */

    rte_strings preload_files; /* absolute names on the launch host */
    bool preloads_programs;    /* each app's program is among them */
    bool works_in_preload;     /* the directory that they arrive in is every app's */

    uint32_t file_mask; /* the umask for ranks and their output files, if `has_file_mask` */
    bool has_file_mask;

    bool is_restart; /* its output files are added to */
    bool keep_going;
    uint32_t grace_ms;
    uint32_t timeout_ms; /* 0: none */
    rte_recovery_spec recovery;

    rte_name parent;          /* who spawned it; job 0 if nobody did */
    rte_bytes parent_keys;    /* the records of that job, if it spawned through rte.h */
    bool exits_follow_output; /* even those that are no failure, behind a stalled reader */
    rte_strings pmi_keys;     /* key, value, key, value, ...: in its PMI store from the start */
    bool external;            /* somebody else has started the ranks, which come to us */
} rte_spec;

typedef enum rte_direct { RTE_DIRECT_AUTO, RTE_DIRECT_NONE, RTE_DIRECT_ALL } rte_direct;

/* How much of what happens is recorded: each host's story, or each rank's calls too. */
typedef enum rte_tracing { RTE_TRACE_NOTHING, RTE_TRACE_HOSTS, RTE_TRACE_RANKS } rte_tracing;

/* What holds for all the daemons of one launcher. */
typedef struct rte_settings {
    rte_strings agent;           /* the words before HOST COMMAND; empty: ssh */
    const char *daemon_path;     /* on the other hosts; NULL: the same as this program's */
    const char *names_directory; /* --share-names, or NULL; only the launcher has it */
    const char *copy_name; /* what a host that lacks it keeps our copy under; NULL: none is sent */
    bool no_host_is_local; /* even this one is reached by the agent; only the launcher has it */
    uint32_t launch_retries; /* only the launcher has it */
    rte_direct direct;
    rte_tracing tracing;
    uint32_t host_timeout_ms; /* a host that is silent for this long is lost */
} rte_settings;

#define RTE_DEFAULT_GRACE_MS 1000U
#define RTE_DEFAULT_SNAPSHOTS_KEPT 2U
#define RTE_DEFAULT_HOST_TIMEOUT_MS 25000U

/* What is read borrows its strings from the reader's bytes. Check the reader and the pool. */
void rte_write_spec(rte_writer *writer, const rte_spec *spec);
rte_spec rte_read_spec(rte_reader *reader, rte_pool *pool);
void rte_write_settings(rte_writer *writer, const rte_settings *settings);
rte_settings rte_read_settings(rte_reader *reader, rte_pool *pool);
/* Makes a copy that borrows only from `pool`. Returns false when out of memory. */
bool rte_spec_copy(rte_spec *copy, const rte_spec *spec, rte_pool *pool);

/* The exit statuses that are not a rank's own. */
enum {
    RTE_EXIT_USAGE = 2,
    RTE_EXIT_TIMEOUT = 124,
    RTE_EXIT_RUNTIME = 125,
    RTE_EXIT_NOT_EXECUTABLE = 126,
    RTE_EXIT_NOT_FOUND = 127,
    RTE_EXIT_SIGNAL = 128 /* plus its number */
};

/* The exit status that stands for an error. */
int rte_exit_status_of(const rte_error *error);

#endif
