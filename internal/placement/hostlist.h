/* hostlist.h - reads host lists and host files, in Hydra's dialect and Open MPI's at once.
 *
 * A name or user that comes out of here is safe to hand to a shell or to ssh.
 */
#ifndef RTE_HOSTLIST_H
#define RTE_HOSTLIST_H

#include "internal/protocol/spec.h"

/* Both calls append to a list that only they have built, with everything in `pool`. Neither reads
 * nor sets list->wraps. A text that names no host is an error. */

/* Appends the value of --host, such as "a,b:2,n[1-4]". A bare name is one slot. */
rte_status rte_hostlist_parse_option(rte_host_list *list, const char *text, rte_pool *pool,
                                     rte_error *error);
/* Appends the text of a host file. A bare name leaves its slots unstated. */
rte_status rte_hostlist_parse_file(rte_host_list *list, const char *file_name, const char *text,
                                   rte_pool *pool, rte_error *error);

/* Refuses a name, or a user unless that is NULL, that would not be safe in a command line. */
rte_status rte_hostlist_check(const char *name, const char *user, rte_error *error);

#endif
