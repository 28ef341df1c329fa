/* tally.h - what the sweep shares with every process of one run.
 *
 * TEST_INJECT names a directory. The file "tally" there holds this structure, and any file in
 * "found" describes something that went wrong.
 */
#ifndef TALLY_H
#define TALLY_H

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct tally {
    atomic_uint calls;
    unsigned doomed; /* the call that fails, counted from 1 */
    char function[32], program[256];
    uintptr_t stack[10];
    unsigned depth;
} tally;

static inline bool is_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGILL ||
           signal == SIGFPE;
}

#endif
