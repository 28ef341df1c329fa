/* checksum.c - XXH64, from its specification. */
#include "internal/base/checksum.h"

#ifndef RTE_MINIMAL

#include <endian.h>
#include <string.h>

#define PRIME_1 UINT64_C(0x9E3779B185EBCA87)
#define PRIME_2 UINT64_C(0xC2B2AE3D27D4EB4F)
#define PRIME_3 UINT64_C(0x165667B19E3779F9)
#define PRIME_4 UINT64_C(0x85EBCA77C2B2AE63)
#define PRIME_5 UINT64_C(0x27D4EB2F165667C5)

enum { STRIPE_SIZE = 32 };

static uint64_t rotated(uint64_t value, unsigned bits)
{
    return value << bits | value >> (64 - bits);
}

static uint64_t little_endian(const uint8_t *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, at, size);
    return le64toh(value);
}

static uint64_t mixed(uint64_t lane, uint64_t input)
{
    return rotated(lane + input * PRIME_2, 31) * PRIME_1;
}

static void add_stripes(uint64_t lanes[4], const uint8_t *at, size_t count)
{
    uint64_t a = lanes[0], b = lanes[1], c = lanes[2], d = lanes[3];
    for (; count > 0; count--, at += STRIPE_SIZE) {
        a = mixed(a, little_endian(at, 8));
        b = mixed(b, little_endian(at + 8, 8));
        c = mixed(c, little_endian(at + 16, 8));
        d = mixed(d, little_endian(at + 24, 8));
    }
    memcpy(lanes, (uint64_t[]){ a, b, c, d }, 4 * sizeof *lanes);
}

void rte_checksum_add(rte_checksum *sum, rte_bytes bytes)
{
    if (sum->size == 0)
        memcpy(sum->lanes, (uint64_t[]){ PRIME_1 + PRIME_2, PRIME_2, 0, -PRIME_1 },
               sizeof sum->lanes);
    const uint8_t *at = bytes.data;
    for (size_t left = bytes.size, taken; left > 0; at += taken, left -= taken) {
        size_t held = (size_t)(sum->size % STRIPE_SIZE), whole = held ? 0 : left / STRIPE_SIZE;
        taken = whole ? whole * STRIPE_SIZE : RTE_MIN(left, STRIPE_SIZE - held);
        if (!whole)
            memcpy(sum->stripe + held, at, taken);
        add_stripes(sum->lanes, whole ? at : sum->stripe, (held + taken) / STRIPE_SIZE);
        sum->size += taken;
    }
}

static uint64_t merged_lanes(const uint64_t lanes[4])
{
    uint64_t value =
        rotated(lanes[0], 1) + rotated(lanes[1], 7) + rotated(lanes[2], 12) + rotated(lanes[3], 18);
    for (int i = 0; i < 4; i++)
        value = (value ^ mixed(0, lanes[i])) * PRIME_1 + PRIME_4;
    return value;
}

uint64_t rte_checksum_value(const rte_checksum *sum)
{
    uint64_t value = (sum->size < STRIPE_SIZE ? PRIME_5 : merged_lanes(sum->lanes)) + sum->size;
    const uint8_t *at = sum->stripe, *end = at + sum->size % STRIPE_SIZE;
    for (; end - at >= 8; at += 8)
        value = rotated(value ^ mixed(0, little_endian(at, 8)), 27) * PRIME_1 + PRIME_4;
    for (; end - at >= 4; at += 4)
        value = rotated(value ^ little_endian(at, 4) * PRIME_1, 23) * PRIME_2 + PRIME_3;
    for (; at < end; at++)
        value = rotated(value ^ *at * PRIME_5, 11) * PRIME_1;
    value = (value ^ value >> 33) * PRIME_2;
    value = (value ^ value >> 29) * PRIME_3;
    return value ^ value >> 32;
}

uint64_t rte_checksum_of(rte_bytes bytes)
{
    rte_checksum sum = { 0 };
    rte_checksum_add(&sum, bytes);
    return rte_checksum_value(&sum);
}

#endif
