/* meeting.h - where one rterun finds another of the same user on this host.
 *
 * It is an abstract Unix socket, which goes when its process does, so there is never anything to
 * clear away. Anyone can reach such a socket, or take its name, so both ends check the other's uid.
 */
#ifndef RTE_MEETING_H
#define RTE_MEETING_H

#include "internal/base/base.h"

/* Each returns a non-blocking socket, or -1 with errno set. EACCES: another user has the name. */
int rte_meeting_listen(const char *purpose, const char *name);
int rte_meeting_connect(const char *purpose, const char *name);

bool rte_is_our_user(int socket);

/* Adds the names that are being listened on for a purpose. Returns false with errno set. */
bool rte_meetings_list(const char *purpose, rte_pool *pool, rte_strings *names);

#endif
