/* recovery.c - flags: checkpoints and restarts, and seeing inside a job. */
#include "cli/flags/values.h"

#include "internal/snapshot/manifest.h"

#include <strings.h>

#ifndef RTE_MINIMAL
static rte_status take_checkpoint_directory(rte_draft *draft, const char *value)
{
    const char *directory = rte_draft_absolute(draft, value);
    return directory ? rte_take_text(draft, directory) : draft->error->status;
}

static rte_status take_compression(rte_draft *draft, const char *value)
{
    return rte_compression_parse(value, &draft->options->spec.recovery.compression)
               ? RTE_OK
               : rte_flag_fail_expected(draft, "gzip, zstd or none", value);
}

static rte_status take_checkpoint_signal(rte_draft *draft, const char *value)
{
    const char *name = value + (strncasecmp(value, "SIG", 3) == 0 ? 3 : 0);
    if (strcasecmp(name, "USR1") != 0 && strcasecmp(name, "USR2") != 0)
        return rte_flag_fail_expected(draft, "USR1 or USR2", value);
    draft->options->spec.recovery.signal = name[3] == '1' ? "SIGUSR1" : "SIGUSR2";
    return RTE_OK;
}

static rte_status take_snapshots(rte_draft *draft, const char *value)
{
    return rte_take_action(draft, "--snapshots") ? draft->error->status
                                                 : rte_take_text(draft, value);
}
#endif

/* clang-format off */
static const rte_flag recovery_flags[] = {
#ifndef RTE_MINIMAL
    { .help = "Checkpoints" },
    { "--checkpoint-dir", "DIR", "keep the job's snapshots in DIR, on this host",
      .take = take_checkpoint_directory, FLAG_FIELD(spec.recovery.directory) },
    { "--checkpoint-keep", "N", "keep the last N of them (default: 2)",
      .take = rte_take_number, "at least 1", FLAG_FIELD(spec.recovery.keep) },
    { "--checkpoint-compress", "gzip|zstd|none", "compress them with that program",
      .take = take_compression },
    { "--checkpoint-signal", "USR1|USR2", "let that signal ask the ranks for a checkpoint",
      .take = take_checkpoint_signal },
    { "--max-restarts", "N", "start again after a failure, up to N times",
      .take = rte_take_number, FLAG_FIELD(spec.recovery.max_restarts) },
    { "--restart", "DIR[:SEQ]", "go on from DIR's newest snapshot, or from SEQ",
      FLAG_TEXT(restart) },
    { "--snapshots", "DIR", "list and check the snapshots in DIR",
      .take = take_snapshots, FLAG_FIELD(snapshots) },

    { .help = "Seeing inside" },
    { "--status", "", "list your running jobs, or the ranks of one named",
      .take = rte_take_action, "--status" },
    { "--trace", "FILE", "write a timeline that Perfetto opens", FLAG_TEXT(trace_file) },
    { "--verbose, -v", "", "tell of logins, starts and exits",
      FLAG_SWITCH(verbose) },
#else
    { "--checkpoint-dir, --checkpoint-keep, --checkpoint-compress, --checkpoint-signal, "
      "--max-restarts, --restart, --snapshots, --status, --trace, --verbose, -v", "",
      "this build leaves it out (RTE_MINIMAL)", FLAG_REFUSED },
#endif
    { .more = rte_other_flags }
};
/* clang-format on */

const rte_flag *rte_recovery_flags(void)
{
    return recovery_flags;
}
