/* launch.c - the message that launches a job, with its spec, and then settings and an exit.
 *
 * A seed is "rterun" and a command line. It stands for that job's message, so that seeds follow the
 * format as it changes.
 */
#include "test/fuzz/fuzz.h"

#include "internal/daemon/job.h"

enum { DAEMONS = 8 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static rte_bytes message_of_seed(const char *line, rte_pool *pool)
{
    rte_options options;
    rte_placement placement;
    rte_cluster *cluster = new_cluster();
    assert(parse_command(&options, line, pool));
    assert(place(cluster, &options.spec, SMALL_HOST, &placement));
    for (uint32_t rank = 0; rank < placement.size; rank++)
        rte_cluster_enlist(cluster, placement.places[rank].host);
    rte_writer body = { 0 };
    rte_write_launch(&body, 1, "job", &options.spec, cluster, &placement);
    rte_write_settings(&body, &options.settings);
    rte_write_exit(&body, (rte_rank_exit){ .status = 3 });
    rte_bytes message = { rte_pool_copy(pool, body.data, body.size), body.size };
    rte_writer_clear(&body);
    rte_pool_clear(&placement.pool);
    rte_pool_clear(&options.pool);
    rte_cluster_free(cluster);
    return message;
}

static bool is_seed(const char *text, size_t size)
{
    return rte_starts_with(text, "rterun ") && strlen(text) == size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    (void)seed;
    rte_pool pool = { 0 };
    const char *text = rte_pool_copy(&pool, data, size);
    if (is_seed(text, size)) {
        rte_bytes message = message_of_seed(text + strlen("rterun "), &pool);
        size = RTE_MIN(message.size, room);
        memcpy(data, message.data, size);
    }
    rte_pool_clear(&pool);
    size = LLVMFuzzerMutate(data, size, room);
    if (size && *data == 'r') /* a mutant must not pass for a seed */
        *data = 0;
    return size;
}

static void check_job(const rte_job *job, rte_pool *pool)
{
    check_spec(&job->spec, pool);
    for (uint32_t rank = 0; rank < RTE_MIN(job->size, 1000); rank++) {
        assert(job->daemons[rank] < DAEMONS && job->apps[rank] < job->spec.app_count);
        const rte_seat *seat = rte_job_seat(job, rank);
        assert(!seat || !seat->env.count || seat->env.items[0]);
    }
}

void fuzz_one(rte_bytes input, char *text, rte_pool *pool)
{
    bool sound = is_seed(text, input.size);
    rte_reader body = rte_reading(sound ? message_of_seed(text + strlen("rterun "), pool) : input);
    rte_job job = { .daemon = &(rte_daemon){ .router.size = DAEMONS } };
    job.number = rte_read_u32(&body);
    rte_read_launch(&body, &job);
    if (!body.bad)
        check_job(&job, pool);
    rte_settings settings = rte_read_settings(&body, pool);
    rte_rank_exit exit = rte_read_exit(&body, &job);
    assert(body.bad ? !sound : settings.direct <= RTE_DIRECT_ALL && exit.rank < job.size);
    rte_pool_clear(&job.pool);
}
