/* agent.c - ssh without the handshake or the encryption, for the hosts of test/testcluster.
 *
 *   agent [-FLAG]... HOST WORD...
 *
 * Takes the host's name and network, and has a shell run the words, as sshd would.
 */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SSH_FAILURE = 255 };

static void enter_namespace(const char *pid, const char *kind)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%s/ns/%s", pid, kind);
    int namespace = open(path, O_RDONLY | O_CLOEXEC);
    if (namespace < 0 || setns(namespace, 0) != 0)
        err(SSH_FAILURE, "%s", path);
}

static void enter_host(const char *host)
{
    char path[128], sshd[16];
    snprintf(path, sizeof path, "/run/testcluster/%s.pid", host);
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, "%15s", sshd) != 1)
        errx(SSH_FAILURE, "%s is no host of this cluster", host);
    fclose(file);
    enter_namespace(sshd, "net");
    enter_namespace(sshd, "uts");
}

static char *joined(char **words)
{
    char *line = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&line, &size);
    for (; out && *words; words++)
        fprintf(out, "%s ", *words);
    if (!out || fclose(out) != 0)
        err(SSH_FAILURE, "cannot join the words");
    return line;
}

int main(int argc, char **argv)
{
    int host = 1;
    while (host < argc && argv[host][0] == '-')
        host++;
    if (host + 1 >= argc)
        errx(SSH_FAILURE, "usage: agent [-FLAG]... HOST WORD...");
    enter_host(argv[host]);
    execl("/bin/sh", "sh", "-c", joined(argv + host + 1), (char *)NULL);
    err(SSH_FAILURE, "/bin/sh");
}
