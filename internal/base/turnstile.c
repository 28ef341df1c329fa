/* turnstile.c - lets only a few of many talkative clients talk at a time. */
#include "internal/base/turnstile.h"

enum {
    FREE_REQUESTS = 12,  /* a client with no more to say than this never waits */
    LONGEST_TURN = 1024, /* requests; one that polls without end must not keep the others out */
    TURNS_PER_CPU = 4,
    TURN_CHECK_MS = 2
};

static void move_turn(rte_turn *turn, rte_list *place)
{
    rte_turnstile *turnstile = turn->turnstile;
    if (turn->place)
        rte_list_remove(turn->place, turn);
    turnstile->room += turn->place == &turnstile->inside;
    turnstile->room -= place == &turnstile->inside;
    turn->place = place;
    turn->spoke = true;
    if (place)
        rte_list_append(place, turn);
}

static void let_next_in(rte_turnstile *turnstile)
{
    for (rte_turn *next; turnstile->room && (next = turnstile->queue.first);) {
        move_turn(next, &turnstile->inside);
        rte_watch_soon(next->resume);
    }
}

void rte_turn_end(rte_turn *turn)
{
    turn->streak = 0;
    if (!turn->place)
        return;
    move_turn(turn, NULL);
    let_next_in(turn->turnstile);
}

/* A client does not say when it has finished. */
static void dismiss_the_silent(void *context)
{
    rte_turnstile *turnstile = context;
    RTE_EACH(rte_turn, turn, &turnstile->inside) {
        if (!turn->spoke)
            move_turn(turn, NULL);
        turn->spoke = false;
    }
    let_next_in(turnstile);
    if (turnstile->queue.first && !rte_watch_after(&turnstile->check, TURN_CHECK_MS))
        rte_watch_soon(&turnstile->check);
}

bool rte_turn_take(rte_turn *turn)
{
    rte_turnstile *turnstile = turn->turnstile;
    turn->spoke = true;
    if (++turn->streak > LONGEST_TURN)
        rte_turn_end(turn);
    if (!turn->place && turn->streak > FREE_REQUESTS) {
        bool must_wait = !turnstile->room && (rte_watch_is_started(&turnstile->check) ||
                                              rte_watch_after(&turnstile->check, TURN_CHECK_MS));
        if (must_wait || turnstile->room)
            move_turn(turn, must_wait ? &turnstile->queue : &turnstile->inside);
    }
    return turn->place != &turnstile->queue;
}

void rte_turnstile_init(rte_turnstile *turnstile, struct event_base *base)
{
    *turnstile = (rte_turnstile){ .room = TURNS_PER_CPU * rte_cpu_count() };
    rte_watch_init(&turnstile->check, base, -1, 0, dismiss_the_silent, turnstile);
}

void rte_turnstile_clear(rte_turnstile *turnstile)
{
    rte_watch_stop(&turnstile->check);
}
