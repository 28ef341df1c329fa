/* stir.c - makes the kernel switch sooner between ranks that spin and never yield. */
#include "internal/daemon/stir.h"

#include "internal/base/system.h"

#include <sched.h>
#include <unistd.h>

enum { STIR_EVERY_US = 700, STIR_FOR_MS = 1000, MOST_STIRRED_CPUS = 16 };

static void *stir_one_cpu(void *context)
{
    (void)context;
    for (int64_t end = rte_now_ms() + STIR_FOR_MS; rte_now_ms() < end;)
        usleep(STIR_EVERY_US);
    return NULL;
}

void rte_stir_cpus(void)
{
    cpu_set_t ours, one;
    if (sched_getaffinity(0, sizeof ours, &ours) != 0 || CPU_COUNT(&ours) > MOST_STIRRED_CPUS)
        return;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        pthread_t thread;
        if (!CPU_ISSET(cpu, &ours) || rte_thread_start(&thread, stir_one_cpu, NULL) != 0)
            continue;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        pthread_setaffinity_np(thread, sizeof one, &one);
        pthread_detach(thread);
    }
}
