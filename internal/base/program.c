/* program.c - finds a program on this host, and sees what kind it is. */
#include "internal/base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns 0, or what exec would fail with. */
static int why_not_executable(const char *file)
{
    struct stat status;
    if (stat(file, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return access(file, X_OK) == 0 ? 0 : errno;
}

const char *rte_path_or_default(const char *path)
{
    return path ? path : "/usr/local/bin:/usr/bin:/bin";
}

const char *rte_program_find(const char *name, const char *search, const char *directory,
                             rte_pool *pool)
{
    bool searching = !strchr(name, '/');
    int error = ENOENT;
    for (const char *entry = searching ? search : "";; entry++) {
        int length = (int)strcspn(entry, ":");
        bool absolute = (length ? entry : name)[0] == '/';
        char file[PATH_MAX];
        size_t size = (size_t)snprintf(file, sizeof file, "%s%s%.*s%s%s", absolute ? "" : directory,
                                       absolute ? "" : "/", length, entry, length ? "/" : "", name);
        int why = size < sizeof file ? why_not_executable(file) : ENAMETOOLONG;
        if (why == 0)
            return rte_pool_copy(pool, file, size);
        /* A directory on the way that we may not enter does not mean that the program is in it. */
        if (!searching || (why == EACCES && access(file, F_OK) == 0))
            error = why;
        entry += length;
        if (!*entry)
            break;
    }
    errno = error;
    return NULL;
}

/* The libraries that an ELF file needs */

typedef struct elf_file {
    ElfW(Phdr) segments[32];
    size_t segment_count;
} elf_file;

/* Returns the number of whole items read. */
static size_t read_items(int fd, uint64_t offset, void *items, size_t count, size_t size)
{
    ssize_t got = pread(fd, items, count * size, (off_t)offset);
    return got < 0 ? 0 : (size_t)got / size;
}

static uint64_t offset_of_address(const elf_file *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->segment_count; i++) {
        const ElfW(Phdr) *segment = &elf->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return address - segment->p_vaddr + segment->p_offset;
    }
    return 0;
}

static rte_program_kind kind_of_library(const char *name)
{
    if (rte_starts_with(name, "libmpich") || strcmp(name, "libmpi.so.12") == 0)
        return RTE_PROGRAM_MPICH;
    return strcmp(name, "libmpi.so.40") == 0 ? RTE_PROGRAM_OPEN_MPI : RTE_PROGRAM_OTHER;
}

static rte_program_kind kind_of_elf(int fd, const ElfW(Ehdr) * header)
{
    if (header->e_phentsize != sizeof(ElfW(Phdr)))
        return RTE_PROGRAM_OTHER; /* for another word size or byte order */
    elf_file elf;
    elf.segment_count =
        read_items(fd, header->e_phoff, elf.segments,
                   RTE_MIN((size_t)header->e_phnum, RTE_COUNT(elf.segments)), sizeof *elf.segments);
    ElfW(Dyn) entries[128];
    size_t count = 0;
    for (size_t i = 0; i < elf.segment_count; i++)
        if (elf.segments[i].p_type == PT_DYNAMIC)
            count = read_items(fd, elf.segments[i].p_offset, entries, RTE_COUNT(entries),
                               sizeof *entries);
    uint64_t names = 0;
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++)
        if (entries[i].d_tag == DT_STRTAB)
            names = offset_of_address(&elf, entries[i].d_un.d_ptr);

    rte_program_kind kind = RTE_PROGRAM_OTHER;
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL && kind == RTE_PROGRAM_OTHER; i++) {
        char name[32] = "";
        if (entries[i].d_tag == DT_NEEDED &&
            read_items(fd, names + entries[i].d_un.d_val, name, sizeof name - 1, 1))
            kind = kind_of_library(name);
    }
    return kind;
}

rte_program_kind rte_program_inspect(const char *file)
{
    int fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return RTE_PROGRAM_OTHER;
    ElfW(Ehdr) header = { 0 };
    size_t size = read_items(fd, 0, &header, sizeof header, 1);
    rte_program_kind kind = RTE_PROGRAM_OTHER;
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) == 0)
        kind = kind_of_elf(fd, &header);
    else if (memcmp(header.e_ident, "#!", 2) != 0 && !memchr(&header, '\0', size))
        kind = RTE_PROGRAM_BARE_SCRIPT;
    close(fd);
    return kind;
}
