/* socket_pingpong.c - pingpong.h over one blocking TCP socket, inside test/testcluster.
 *
 *   socket_pingpong ADDRESS BYTES TRIPS
 *
 * Rank 0 listens at ADDRESS, which must be its host's.
 */
#include "test/bench/pingpong.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum { PORT = 7000 };

static int stream;

static void send_bytes(const char *data, size_t size)
{
    if (send(stream, data, size, 0) != (ssize_t)size)
        err(1, "send");
}

static void receive_bytes(char *data, size_t size)
{
    for (ssize_t got; size > 0; data += got, size -= (size_t)got)
        if ((got = recv(stream, data, size, 0)) <= 0)
            err(1, "recv");
}

/* An accepted socket inherits the options. */
static int new_socket(void)
{
    int on = 1, fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0)
        err(1, "socket");
    return fd;
}

static int accept_at(const struct sockaddr_in *address)
{
    int listener = new_socket(), fd;
    if (bind(listener, (const struct sockaddr *)address, sizeof *address) != 0 ||
        listen(listener, 1) != 0)
        err(1, "cannot listen");
    if ((fd = accept(listener, NULL, NULL)) < 0)
        err(1, "accept");
    close(listener);
    return fd;
}

static int connect_to(const struct sockaddr_in *address)
{
    for (;; usleep(1000)) {
        int fd = new_socket();
        if (connect(fd, (const struct sockaddr *)address, sizeof *address) == 0)
            return fd;
        close(fd);
    }
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(PORT) };
    if (argc != 4 || inet_pton(AF_INET, argv[1], &address.sin_addr) != 1)
        errx(2, "usage: socket_pingpong ADDRESS BYTES TRIPS");
    long rank = number_from(getenv("PMI_RANK"));
    stream = rank == 0 ? accept_at(&address) : connect_to(&address);
    ping_pong(rank, argc - 1, argv + 1);
    return 0;
}
