/* manager.c - spawns workers, which are this program again, and deals them numbers to square.
 *
 *   manager [HOSTS]
 */
#include "rte.h"

#include <err.h>
#include <stdio.h>

enum { WORKERS = 3, TASKS = 100 };
enum { TASK_TAG, STOP_TAG, RESULT_TAG };

static void send_number(rte_ctx *rte, rte_name to, uint32_t tag, uint64_t number)
{
    if (rte_send(rte, to, tag, &number, sizeof number, NULL) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
}

static uint64_t receive_number(rte_ctx *rte, rte_name from, rte_envelope *envelope)
{
    uint64_t number;
    if (rte_receive(rte, from, RTE_ANY_TAG, &number, sizeof number, envelope, NULL) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    return number;
}

/* Each result asks for the next task, so a worker begins with an empty one. */
static void work(rte_ctx *rte, rte_name manager)
{
    rte_envelope envelope;
    uint64_t task = 0;
    do {
        send_number(rte, manager, RESULT_TAG, task * task);
        task = receive_number(rte, manager, &envelope);
    } while (envelope.tag == TASK_TAG);
}

static void manage(rte_ctx *rte, const char *program, const char *hosts)
{
    const char *argv[] = { program, NULL };
    rte_app_spec workers = { .argv = argv, .count = WORKERS, .hosts = hosts };
    uint64_t job;
    if (rte_spawn(rte, &(rte_job_spec){ .apps = &workers, .app_count = 1 }, &job) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));

    uint64_t sum = 0;
    for (uint64_t task = 1; task <= TASKS + WORKERS; task++) {
        rte_envelope envelope;
        sum += receive_number(rte, (rte_name){ job, RTE_ANY_RANK }, &envelope);
        send_number(rte, envelope.from, task <= TASKS ? TASK_TAG : STOP_TAG, task);
    }
    printf("the first %d squares add up to %llu\n", TASKS, (unsigned long long)sum);
}

int main(int argc, char **argv)
{
    rte_ctx *rte;
    if (rte_init(&rte) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    if (rte_parent(rte).job)
        work(rte, rte_parent(rte));
    else
        manage(rte, argv[0], argc > 1 ? argv[1] : NULL);
    return rte_finalize(rte) != RTE_OK;
}
