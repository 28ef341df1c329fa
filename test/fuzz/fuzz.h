/* fuzz.h - what the fuzz targets share. A target defines fuzz_one(), and fails by assert(). */
#ifndef RTE_TEST_FUZZ_H
#define RTE_TEST_FUZZ_H

#include "cli/options.h"
#include "internal/map.h"

#undef NDEBUG
#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* `text` is a copy of `input` with a NUL after it. It is in `pool`, which is cleared afterwards. */
void fuzz_one(rte_bytes input, char *text, rte_pool *pool);

/* Whether a call succeeded. If not, `error`, which was zeroed, must say why. */
bool succeeded(rte_status status, const rte_error *error);
bool same_bytes(rte_bytes one, rte_bytes other);
/* Cuts the first line off *text, which is left empty after the last. */
char *cut_line(char **text);

/* What rte_text_load() finds under any name. If NULL, there is no such file. */
extern const char *every_file;

/* Parses the words of `line` in an environment of our own. The caller clears options->pool. */
bool parse_command(rte_options *options, const char *line, rte_pool *pool);
/* Parses them, sends the job over the wire and, if it is small, places it. */
void check_command(const char *line, rte_pool *pool);
void check_hosts(const rte_host_list *hosts);
void check_spec(const rte_spec *spec, rte_pool *pool);

/* Two packages of two cores of two threads, with a NIC beside each. */
#define SMALL_HOST                                                                                 \
    "8 0 4 1 5 2 6 3 7 1 0 2 0 4 2 0 4 2 0 4 0 0 4 0 2 4 6 8 0 1 2 3 4 5 6 7 "                     \
    "2 mlx5_0 5555 4115 0 4 eth0 1 2 4 8"

/* The launch host is "head". */
rte_cluster *new_cluster(void);
/* Places a job on hosts of this topology. The caller clears placement->pool. */
bool place(rte_cluster *cluster, const rte_spec *spec, const char *topology,
           rte_placement *placement);
/* The same on a new cluster, which must be idle again once the ranks have ended. */
void check_placing(const rte_spec *spec, const char *topology);

#endif
