/* link.c - frames messages and moves them over descriptors.
 *
 * A frame is a 16-byte header and up to FRAME_BODY_LIMIT bytes of one message:
 *
 *     u32 size | u8 type | u8 lane | u8 more frames follow | u8 zero | u32 source | u32 destination
 */
#include "internal/protocol/link.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FRAME_HEADER_SIZE = 16,
    FRAME_BODY_LIMIT = 128 * 1024,
    /* From this size on a frame is worth a system call of its own, to save copying it. */
    FRAME_WORTH_A_WRITE = 8 * 1024,
    SMALL_READ = 4096
};

struct rte_link {
    struct event_base *base;
    rte_link_owner owner;
    int in, out; /* -1 until given */
    bool out_is_pipe, widened;
    uint64_t written;
    rte_watch readable, writable, fds_landed;

    struct evbuffer *queues[RTE_LANES]; /* whole frames */
    struct evbuffer *outgoing;          /* what must go next, since some of it may have gone */
    rte_writer incoming;                /* the start of a frame */
    rte_writer unfinished[RTE_LANES];   /* the first frames of a message */

    bool allows_fds, fds_held_up;
    rte_writer fds_out, fds_in; /* of ints */

    unsigned silence;
    int error;
    bool reported, delivering, freed;
};

/* Sending */

static void break_later(rte_link *link, int error)
{
    link->error = link->error ? link->error : error;
    rte_watch_soon(&link->writable);
}

static int pop_fd(rte_writer *fds)
{
    int fd = -1;
    if (fds->size) {
        memcpy(&fd, fds->data, sizeof fd);
        rte_writer_drop(fds, sizeof fd);
    }
    return fd;
}

static ssize_t send_with_fds(rte_link *link, struct iovec *pieces, size_t count)
{
    size_t waiting = link->fds_out.size / sizeof(int),
           batch = RTE_MIN(waiting, (size_t)RTE_MAX_PASSED_FDS);
    /* So that no message overtakes the next batch. */
    struct iovec one_byte = { pieces->iov_base, 1 };
    ssize_t sent =
        rte_send_pieces(link->out, waiting > batch ? &one_byte : pieces,
                        waiting > batch ? 1 : count, (const void *)link->fds_out.data, batch);
    for (; sent > 0 && batch > 0; batch--)
        close(pop_fd(&link->fds_out));
    return sent;
}

/* Returns the number of bytes that went. */
static size_t write_pieces(rte_link *link, struct iovec *pieces, size_t count)
{
    ssize_t written = -1;
    if (!link->out_is_pipe) {
        written = send_with_fds(link, pieces, count);
        link->out_is_pipe = written < 0 && errno == ENOTSOCK;
    }
    if (link->out_is_pipe && !link->widened && link->written > FRAME_BODY_LIMIT) {
        link->widened = true;
        rte_widen_pipe(link->out);
    }
    if (link->out_is_pipe)
        written = writev(link->out, pieces, (int)count);
    link->fds_held_up = written < 0 && errno == ETOOMANYREFS;
    if (written < 0 && errno != EAGAIN && errno != EINTR && !link->fds_held_up)
        break_later(link, errno);
    link->written += (uint64_t)RTE_MAX(written, 0);
    return (size_t)RTE_MAX(written, 0);
}

/* Commits frames to the wire, the most urgent first, until there are enough for one write. */
static void choose_frames(rte_link *link)
{
    for (int lane = 0; lane < RTE_LANES; lane++) {
        uint8_t size[4];
        while (evbuffer_get_length(link->outgoing) < FRAME_BODY_LIMIT &&
               evbuffer_copyout(link->queues[lane], size, sizeof size) > 0) {
            size_t frame = FRAME_HEADER_SIZE + rte_load_u32(size);
            size_t expected = evbuffer_get_length(link->outgoing) + frame;
            /* Its result also counts bytes that it has dropped for want of memory. */
            evbuffer_remove_buffer(link->queues[lane], link->outgoing, frame);
            if (evbuffer_get_length(link->outgoing) != expected) {
                break_later(link, ENOMEM);
                return;
            }
        }
    }
}

void rte_link_flush(rte_link *link)
{
    while (link->out >= 0 && !link->error && rte_link_backlog(link)) {
        choose_frames(link);
        if (link->error)
            return;
        struct iovec pieces[32];
        size_t count = (size_t)evbuffer_peek(link->outgoing, -1, NULL, pieces, RTE_COUNT(pieces));
        size_t written = write_pieces(link, pieces, RTE_MIN(count, RTE_COUNT(pieces)));
        evbuffer_drain(link->outgoing, written);
        if (evbuffer_get_length(link->outgoing)) {
            if (link->fds_held_up ? !rte_watch_after(&link->fds_landed, RTE_FDS_LAND_MS)
                                  : !rte_watch_start(&link->writable))
                break_later(link, ENOMEM);
            return;
        }
        if (!link->error && !rte_link_backlog(link))
            rte_watch_stop(&link->writable);
    }
}

static struct iovec cut_piece(rte_bytes *from, size_t limit)
{
    struct iovec piece = { (void *)from->data, RTE_MIN(from->size, limit) };
    if (piece.iov_len)
        *from = (rte_bytes){ (const char *)from->data + piece.iov_len, from->size - piece.iov_len };
    return piece;
}

/* Takes the next frame off a message, and returns the size of its body. */
static size_t cut_frame(rte_message *rest, uint8_t header[FRAME_HEADER_SIZE],
                        struct iovec pieces[3])
{
    pieces[0] = (struct iovec){ header, FRAME_HEADER_SIZE };
    pieces[1] = cut_piece(&rest->head, FRAME_BODY_LIMIT);
    pieces[2] = cut_piece(&rest->data, FRAME_BODY_LIMIT - pieces[1].iov_len);
    size_t size = pieces[1].iov_len + pieces[2].iov_len;
    rte_store_u32(header, (uint32_t)size);
    header[4] = rest->type;
    header[5] = rest->lane;
    header[6] = rest->head.size || rest->data.size;
    header[7] = 0;
    rte_store_u32(header + 8, rest->source);
    rte_store_u32(header + 12, rest->destination);
    return size;
}

bool rte_link_send_once(int socket, const rte_message *message)
{
    rte_message rest = *message;
    uint8_t header[FRAME_HEADER_SIZE];
    struct iovec pieces[3];
    size_t size = FRAME_HEADER_SIZE + cut_frame(&rest, header, pieces);
    return rte_send_pieces(socket, pieces, RTE_COUNT(pieces), NULL, 0) == (ssize_t)size;
}

static void send_frame(rte_link *link, rte_message *rest)
{
    uint8_t header[FRAME_HEADER_SIZE];
    struct iovec pieces[3];
    size_t size = cut_frame(rest, header, pieces), gone = 0;
    if (size >= FRAME_WORTH_A_WRITE && link->out >= 0 && !rte_link_backlog(link))
        gone = write_pieces(link, pieces, RTE_COUNT(pieces));
    struct evbuffer *queue = gone ? link->outgoing : link->queues[rest->lane];
    for (size_t i = 0; i < RTE_COUNT(pieces); i++) {
        size_t skipped = RTE_MIN(gone, pieces[i].iov_len), left = pieces[i].iov_len - skipped;
        gone -= skipped;
        if (left && evbuffer_add(queue, (char *)pieces[i].iov_base + skipped, left) != 0)
            break_later(link, ENOMEM);
    }
}

void rte_link_send(rte_link *link, const rte_message *message)
{
    rte_message rest = *message;
    if (rest.head.size + rest.data.size > RTE_MAX_MESSAGE)
        break_later(link, EMSGSIZE);
    for (bool more = true; more && !link->error; more = rest.head.size || rest.data.size)
        send_frame(link, &rest);
    /* Small messages wait for the end of this turn of the loop, and go in one write. */
    if (rte_link_backlog(link) && !rte_watch_is_started(&link->writable))
        rte_watch_soon(&link->writable);
}

bool rte_link_say(rte_link *link, unsigned type, rte_writer *head, rte_bytes data)
{
    rte_writer empty = { 0 };
    head = head ? head : &empty;
    bool written = !head->failed;
    if (written && link)
        rte_link_send(
            link, &(rte_message){ .type = (uint8_t)type, .head = rte_written(head), .data = data });
    rte_writer_clear(head);
    return written;
}

static bool push_fd(rte_writer *fds, int fd)
{
    if (fd >= 0)
        rte_write_raw(fds, &fd, sizeof fd);
    if (fds->failed)
        rte_close(&fd);
    return fd >= 0;
}

void rte_link_attach_fd(rte_link *link, int fd)
{
    if (!push_fd(&link->fds_out, fcntl(fd, F_DUPFD_CLOEXEC, 0)))
        break_later(link, errno);
}

size_t rte_link_backlog(const rte_link *link)
{
    /* What could not even be queued has not gone either. */
    size_t size = evbuffer_get_length(link->outgoing) + (link->error == ENOMEM);
    for (int lane = 0; lane < RTE_LANES; lane++)
        size += evbuffer_get_length(link->queues[lane]);
    return size;
}

/* Receiving */

static void report_break(rte_link *link, int error)
{
    link->error = EPIPE;
    rte_watch_stop(&link->readable);
    rte_watch_stop(&link->writable);
    if (link->reported)
        return;
    link->reported = true;
    link->owner.broken(link->owner.context, error);
}

/* Returns 0 or an errno value. */
static int take_frame(rte_link *link, const uint8_t *header, rte_bytes body)
{
    rte_message message = { .type = header[4],
                            .lane = header[5],
                            .source = rte_load_u32(header + 8),
                            .destination = rte_load_u32(header + 12),
                            .head = body };
    bool more = header[6];
    rte_writer *unfinished = &link->unfinished[message.lane];
    if (more || unfinished->size) {
        if (unfinished->size + body.size > RTE_MAX_MESSAGE)
            return EMSGSIZE;
        rte_write_raw(unfinished, body.data, body.size);
        if (unfinished->failed)
            return ENOMEM;
        message.head = rte_written(unfinished);
    }
    if (!more) {
        link->owner.receive(link->owner.context, &message);
        rte_writer_clear(unfinished);
    }
    return 0;
}

static int take_frames(rte_link *link)
{
    size_t used = 0;
    int error = 0;
    while (!error && !link->freed && link->incoming.size - used >= FRAME_HEADER_SIZE) {
        const uint8_t *header = link->incoming.data + used;
        size_t size = rte_load_u32(header);
        if (size > FRAME_BODY_LIMIT || header[5] >= RTE_LANES || header[6] > 1 || header[7] != 0)
            return EPROTO;
        if (FRAME_HEADER_SIZE + size > link->incoming.size - used)
            break;
        error = take_frame(link, header, (rte_bytes){ header + FRAME_HEADER_SIZE, size });
        used += FRAME_HEADER_SIZE + size;
    }
    rte_writer_drop(&link->incoming, used);
    return error;
}

/* A quiet link keeps a small buffer. Once a frame has begun, we read to its end and the next header
 * at least, and in a run of large frames no further, so that little is left over to move. */
static size_t size_to_read(const rte_writer *incoming)
{
    if (incoming->size < FRAME_HEADER_SIZE)
        return SMALL_READ;
    return FRAME_HEADER_SIZE + rte_load_u32(incoming->data) - incoming->size + SMALL_READ;
}

static ssize_t read_link(rte_link *link, void *room, size_t size)
{
    if (!link->allows_fds)
        return read(link->in, room, size);
    int fds[RTE_MAX_PASSED_FDS];
    size_t count;
    ssize_t received = rte_receive_fds(link->in, room, size, 0, fds, &count);
    for (size_t i = 0; i < count; i++)
        if (!push_fd(&link->fds_in, fds[i]))
            received = -1;
    return received;
}

void rte_link_allow_fds(rte_link *link)
{
    link->allows_fds = true;
}

int rte_link_take_fd(rte_link *link)
{
    return pop_fd(&link->fds_in);
}

static void on_link_readable(void *context)
{
    rte_link *link = context;
    int error = 0;
    bool ended = false, drained = false;
    link->delivering = true;
    /* A few reads a turn: enough to spare the loop, too few to starve other links. */
    for (int reads = 0; reads < 8 && !drained && !error && !link->freed; reads++) {
        size_t wanted = size_to_read(&link->incoming);
        uint8_t *room = rte_writer_reserve(&link->incoming, wanted);
        ssize_t size = room ? read_link(link, room, wanted) : -1;
        drained = size < (ssize_t)wanted;
        ended = size == 0;
        if (size > 0) {
            link->silence = 0;
            link->incoming.size += (size_t)size;
            error = take_frames(link);
        } else if (size < 0 && errno != EAGAIN && errno != EINTR) {
            error = errno;
        }
    }
    link->delivering = false;
    if (link->freed)
        rte_link_free(link);
    else if (ended || error)
        report_break(link, error);
}

static void on_link_writable(void *context)
{
    rte_link *link = context;
    rte_link_flush(link);
    /* A peer that has hung up may have said why, so the reading side gets to report that. */
    bool hung_up = link->error == EPIPE || link->error == ECONNRESET;
    if (link->error && !(hung_up && rte_watch_is_started(&link->readable)))
        report_break(link, link->error);
}

unsigned rte_link_count_silence(rte_link *link)
{
    return link->silence++;
}

/* Life cycle */

rte_link *rte_link_new(struct event_base *base, rte_link_owner owner)
{
    rte_link *link = malloc(sizeof *link);
    if (!link)
        return NULL;
    *link = (rte_link){ .base = base, .owner = owner, .in = -1, .out = -1 };
    rte_watch_init(&link->readable, base, -1, 0, on_link_readable, link);
    rte_watch_init(&link->writable, base, -1, 0, on_link_writable, link);
    rte_watch_init(&link->fds_landed, base, -1, 0, on_link_writable, link);
    bool made = (link->outgoing = evbuffer_new());
    for (int lane = 0; lane < RTE_LANES; lane++)
        made = made && (link->queues[lane] = evbuffer_new());
    if (made)
        return link;
    rte_link_free(link);
    return NULL;
}

void rte_link_read_from(rte_link *link, int fd)
{
    link->in = fd;
    rte_watch_init(&link->readable, link->base, fd, EV_READ | EV_PERSIST, on_link_readable, link);
    if (!rte_watch_start(&link->readable))
        break_later(link, ENOMEM);
}

void rte_link_write_to(rte_link *link, int fd)
{
    link->out = fd;
    rte_watch_init(&link->writable, link->base, fd, EV_WRITE, on_link_writable, link);
    rte_watch_soon(&link->writable);
}

rte_link *rte_link_open(struct event_base *base, int socket, rte_link_owner owner)
{
    rte_link *link = rte_link_new(base, owner);
    if (link) {
        rte_link_read_from(link, socket);
        rte_link_write_to(link, socket);
    }
    return link;
}

void rte_link_free(rte_link *link)
{
    if (!link)
        return;
    rte_watch_stop(&link->readable);
    rte_watch_stop(&link->writable);
    rte_watch_stop(&link->fds_landed);
    link->freed = true;
    if (link->delivering)
        return;
    for (int lane = 0; lane < RTE_LANES; lane++) {
        if (link->queues[lane])
            evbuffer_free(link->queues[lane]);
        rte_writer_clear(&link->unfinished[lane]);
    }
    if (link->outgoing)
        evbuffer_free(link->outgoing);
    rte_writer_clear(&link->incoming);
    for (int fd; (fd = pop_fd(link->fds_in.size ? &link->fds_in : &link->fds_out)) >= 0;)
        close(fd);
    rte_writer_clear(&link->fds_in);
    rte_writer_clear(&link->fds_out);
    free(link);
}
