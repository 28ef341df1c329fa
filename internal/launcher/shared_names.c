/* shared_names.c - names that separate launchers share through a directory.
 *
 * A name is a private file that holds the name and the value. It counts only while its launcher has
 * it locked, so one that a killed launcher left behind is as good as gone. The first byte's lock is
 * the claim, and the second's says that the text is whole.
 */
#include "internal/launcher/shared_names.h"

#ifdef RTE_MINIMAL

rte_status rte_shared_name_claim(rte_shared_name *shared, const char *directory, const char *name,
                                 const char *value, rte_error *error)
{
    (void)shared, (void)directory, (void)name, (void)value, (void)error;
    return RTE_OK;
}

void rte_shared_name_withdraw(rte_shared_name *shared)
{
    (void)shared;
}

bool rte_shared_name_read(const char *directory, const char *name, char value[RTE_MAX_NAME_VALUE])
{
    (void)directory, (void)name, (void)value;
    return false;
}

#else

#include "internal/base/system.h"
#include "internal/base/table.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CLAIM_BYTE, WHOLE_BYTE };

/* The name is the user's text, so only its hash goes into a file name. */
static char *file_of_name(const char *directory, const char *name)
{
    char *file;
    uint64_t hash = rte_hash64(name, strlen(name));
    return asprintf(&file, "%s/name-%016" PRIx64, directory, hash) < 0 ? NULL : file;
}

static struct flock lock_on(off_t byte)
{
    return (struct flock){ .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1 };
}

static bool take_lock(int fd, off_t byte)
{
    struct flock lock = lock_on(byte);
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

/* Returns the file, locked, or -1 with errno set. */
static int claim_file(const char *file)
{
    for (;;) {
        int fd = open(file, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        struct stat status;
        bool claimed = fd >= 0 && take_lock(fd, CLAIM_BYTE) && fstat(fd, &status) == 0;
        if (claimed && status.st_uid == geteuid() && status.st_nlink > 0)
            return fd;
        int error = claimed ? EPERM : errno;
        rte_close(&fd);
        errno = error;
        if (!claimed || status.st_nlink > 0) /* else its owner withdrew it just now */
            return -1;
    }
}

rte_status rte_shared_name_claim(rte_shared_name *shared, const char *directory, const char *name,
                                 const char *value, rte_error *error)
{
    if (!directory)
        return RTE_OK;
    mkdir(directory, 0700);
    char *file = file_of_name(directory, name);
    int fd = file ? claim_file(file) : -1;
    if (fd >= 0)
        *shared = (rte_shared_name){ file, fd };
    if (fd >= 0 && ftruncate(fd, 0) == 0 && dprintf(fd, "%s%c%s", name, '\0', value) > 0 &&
        take_lock(fd, WHOLE_BYTE))
        return RTE_OK;
    if (errno == EAGAIN)
        rte_fail(error, RTE_EEXIST, "another launcher has published \"%s\"", name);
    else
        rte_fail(error, RTE_ESYSTEM, "cannot share a name in %s: %s", directory, strerror(errno));
    if (fd < 0)
        free(file);
    return error->status;
}

void rte_shared_name_withdraw(rte_shared_name *shared)
{
    if (!shared->file)
        return;
    unlink(shared->file);
    close(shared->fd);
    free(shared->file);
}

bool rte_shared_name_read(const char *directory, const char *name, char value[RTE_MAX_NAME_VALUE])
{
    char *file = directory ? file_of_name(directory, name) : NULL;
    int fd = file ? open(file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
    free(file);
    struct flock lock = lock_on(WHOLE_BYTE);
    struct stat status;
    char text[RTE_MAX_KEY + 1 + RTE_MAX_NAME_VALUE] = "";
    bool found = fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
                 fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
                 read(fd, text, sizeof text - 1) > 0 && strcmp(text, name) == 0;
    rte_close(&fd);
    if (found)
        snprintf(value, RTE_MAX_NAME_VALUE, "%.*s", RTE_MAX_NAME_VALUE - 1,
                 text + strlen(name) + 1);
    return found;
}

#endif
