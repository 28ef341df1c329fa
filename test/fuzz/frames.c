/* frames.c - bytes that arrive on a link. However they are cut, the same messages come of them, and
 * those come through another link unchanged. */
#include "test/fuzz/fuzz.h"

#include "internal/protocol/link.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct receiver {
    rte_writer lanes[RTE_LANES]; /* all that came in each */
    rte_link *onward;            /* or NULL */
    bool broken;
} receiver;

static void on_message(void *context, const rte_message *message)
{
    receiver *self = context;
    assert(!self->broken && message->lane < RTE_LANES);
    rte_writer *lane = &self->lanes[message->lane];
    rte_write_u32(lane, message->type);
    rte_write_u32(lane, message->source);
    rte_write_u32(lane, message->destination);
    rte_write_blob(lane, message->head);
    if (self->onward)
        rte_link_send(self->onward, message);
}

static void on_broken(void *context, int error)
{
    receiver *self = context;
    assert(!self->broken && error == EPROTO);
    self->broken = true;
}

static rte_link *open_link(struct event_base *base, receiver *self, int ends[2])
{
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    rte_link *link = rte_link_new(base, (rte_link_owner){ on_message, on_broken, self });
    rte_link_read_from(link, ends[0]);
    return link;
}

void fuzz_one(rte_bytes input, char *text, rte_pool *pool)
{
    (void)pool;
    enum { WHOLE, CUT, RESENT, WAYS };
    struct event_base *base = event_base_new();
    receiver got[WAYS] = { 0 };
    rte_link *links[WAYS];
    int ends[WAYS][2];
    for (int way = 0; way < WAYS; way++)
        links[way] = open_link(base, &got[way], ends[way]);
    got[WHOLE].onward = links[RESENT];
    rte_link_write_to(links[RESENT], ends[RESENT][1]);

    assert(write(ends[WHOLE][1], text, input.size) == (ssize_t)input.size);
    for (size_t done = 0, size = 1; done < input.size; done += size) {
        size = RTE_MIN(2 * size + 1, input.size - done);
        assert(write(ends[CUT][1], text + done, size) == (ssize_t)size);
        event_base_loop(base, EVLOOP_NONBLOCK);
    }

    assert(got[CUT].broken == got[WHOLE].broken && !got[RESENT].broken);
    for (int way = WAYS - 1; way >= 0; way--) {
        for (int lane = 0; lane < RTE_LANES; lane++) {
            assert(same_bytes(rte_written(&got[way].lanes[lane]),
                              rte_written(&got[WHOLE].lanes[lane])));
            rte_writer_clear(&got[way].lanes[lane]);
        }
        rte_link_free(links[way]);
        close(ends[way][0]);
        close(ends[way][1]);
    }
    event_base_free(base);
}
