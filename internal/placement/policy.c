/* policy.c - what the words of --map-by, --rank-by and --bind-to mean. Letter case is free. */
#include "internal/placement/policy.h"

#include "internal/base/text.h"

#include <string.h>
#include <strings.h>

#define POLICY_OBJECTS "hwthread, core, l1cache, l2cache, l3cache, numa, package"

static bool says(const char *word, const char *meaning)
{
    return word && strcasecmp(word, meaning) == 0;
}

/* Open MPI 4 puts commas between modifiers. */
static char *next_policy_word(char **rest)
{
    return rte_text_field(rest, ":,");
}

static bool read_level(const char *word, rte_level *level)
{
    static const char *const synonyms[RTE_LEVEL_COUNT] = {
        "machine", "socket", "numanode", "l3", "l2", "l1", "core", "thread",
    };
    for (rte_level each = 0; each < RTE_LEVEL_COUNT; each++)
        if (says(word, rte_level_name(each)) || says(word, synonyms[each])) {
            *level = each;
            return true;
        }
    return false;
}

static bool read_positive(const char *word, uint32_t max, uint32_t *number)
{
    return word && rte_parse_u32(word, max, number) && *number > 0;
}

static bool read_map_method(rte_rules *rules, char **rest)
{
    const char *word = next_policy_word(rest);
    if (says(word, "ppr")) {
        rules->dealing = RTE_DEAL_PATTERN;
        return read_positive(next_policy_word(rest), RTE_MAX_RANKS, &rules->per_object) &&
               read_level(next_policy_word(rest), &rules->map_level);
    }
    if (says(word, "seq"))
        rules->dealing = RTE_DEAL_SEQ;
    else if (says(word, "rankfile"))
        rules->dealing = RTE_DEAL_RANKFILE;
    else if (read_level(word, &rules->map_level))
        rules->dealing = rules->map_level == RTE_LEVEL_HOST ? RTE_DEAL_ROTATE : RTE_DEAL_FILL;
    else
        return says(word, "slot") || says(word, "");
    return true;
}

static bool read_pe(rte_rules *rules, const char *word)
{
    uint32_t earlier = rules->pe;
    if (!read_positive(word, RTE_MAX_THREADS, &rules->pe))
        return false;
    if (earlier && earlier != rules->pe)
        rules->rival_pe = earlier;
    return true;
}

static bool read_map_modifier(rte_rules *rules, char *word)
{
    const char *key = rte_text_field(&word, "=");
    if (word)
        return says(key, "pe") && read_pe(rules, rte_text_trim(word));
    if (says(key, "span") && rules->dealing <= RTE_DEAL_ROTATE)
        rules->dealing = RTE_DEAL_ROTATE;
    else if (says(key, "oversubscribe") && rules->oversubscribe != RTE_FORBIDDEN)
        rules->oversubscribe = RTE_ALLOWED;
    else if (says(key, "nooversubscribe"))
        rules->oversubscribe = RTE_FORBIDDEN;
    else if (says(key, "nolocal"))
        rules->no_local = true;
    else if (says(key, "hwtcpus"))
        rules->slot_level = RTE_LEVEL_THREAD;
    else
        return says(key, "corecpus");
    return true;
}

static bool read_map_by(rte_rules *rules, char *rest)
{
    bool known = read_map_method(rules, &rest);
    while (known && rest)
        known = read_map_modifier(rules, next_policy_word(&rest));
    if (rules->map_level == RTE_LEVEL_THREAD)
        rules->slot_level = RTE_LEVEL_THREAD;
    rules->cpu_level = rules->slot_level;
    return known;
}

static bool read_bind_to(rte_rules *rules, char *rest)
{
    const char *word = next_policy_word(&rest);
    rules->binds = !says(word, "none");
    if (rules->binds && !read_level(word, &rules->bind_level))
        return false;
    if (rules->bind_level == RTE_LEVEL_THREAD)
        rules->cpu_level = RTE_LEVEL_THREAD;
    while ((word = next_policy_word(&rest))) {
        if (says(word, "overload-allowed") || says(word, "overload"))
            rules->overload = RTE_ALLOWED;
        else if (says(word, "no-overload"))
            rules->overload = RTE_FORBIDDEN;
        else if (!says(word, "if-supported") && /* Hydra writes PE=2 as core:2. */
                 (rules->pe || rules->bind_level < RTE_LEVEL_CORE ||
                  !read_positive(word, RTE_MAX_THREADS, &rules->pe)))
            return false;
    }
    return true;
}

/* Binding that was not asked for by name does not stop a job that has the slots. */
static void imply_binding(rte_rules *rules)
{
    bool to_cpus = rules->pe || rules->dealing == RTE_DEAL_RANKFILE;
    rules->binds = to_cpus || rules->map_level != RTE_LEVEL_HOST;
    rules->bind_level = to_cpus ? rules->cpu_level : rules->map_level;
    rules->overload = to_cpus ? RTE_UNSAID : RTE_ALLOWED;
}

static bool read_rank_by(rte_rules *rules, char *rest)
{
    const char *word = next_policy_word(&rest);
    rules->rank_level = rules->map_level;
    if (says(word, "slot")) {
        rules->rank_level = RTE_LEVEL_HOST;
        word = "fill";
    } else if (read_level(word, &rules->rank_level)) {
        rules->ranking = rules->rank_level == RTE_LEVEL_HOST ? RTE_RANK_SPAN : RTE_RANK_CYCLE;
        word = next_policy_word(&rest);
    }
    if (word)
        rules->ranking = says(word, "span") ? RTE_RANK_SPAN : RTE_RANK_FILL;
    return !rest && (!word || says(word, "span") || says(word, "fill"));
}

static rte_status check_rules(const rte_rules *rules, const rte_policy *policy, rte_error *error)
{
    bool by_file = rules->dealing == RTE_DEAL_RANKFILE;
    bool binds_cpus = rules->binds && rules->bind_level == rules->cpu_level;
    const char *cpu = rte_level_name(rules->cpu_level);
    if (rules->rival_pe)
        return rte_fail(error, RTE_EINVAL,
                        "PE=%u contradicts PE=%u; give one PE or --cpus-per-proc", rules->pe,
                        rules->rival_pe);
    if (rules->ranks_per_pass && rules->dealing > RTE_DEAL_ROTATE)
        return rte_fail(error, RTE_EINVAL, "-ppn contradicts mapping by %.100s: drop one",
                        policy->map_by);
    if (by_file && !policy->rankfile_text)
        return rte_fail(error, RTE_EINVAL, "name the rankfile: --map-by rankfile:file=FILE");
    if (by_file && (rules->pe || rules->no_local || policy->rank_by))
        return rte_fail(error, RTE_EINVAL,
                        "a rankfile places and numbers every rank: drop PE, NOLOCAL and --rank-by");
    if (by_file && rules->binds && !binds_cpus)
        return rte_fail(error, RTE_EINVAL, "a rankfile binds each rank itself: drop --bind-to %s",
                        policy->bind_to);
    if (rules->pe && !binds_cpus)
        return rte_fail(error, RTE_EINVAL,
                        "PE=%u binds each rank to %u %ss, which --bind-to %s contradicts: drop it",
                        rules->pe, rules->pe, cpu, policy->bind_to);
    return RTE_OK;
}

/* Forgets a mapping object that can make no difference, and so needs no topology. */
static void drop_idle_level(rte_rules *rules)
{
    bool unseen =
        !rules->binds && rules->dealing == RTE_DEAL_FILL && rules->ranking != RTE_RANK_SPAN;
    bool too_small =
        rules->pe > 1 && rules->map_level == rules->cpu_level && rules->dealing != RTE_DEAL_PATTERN;
    if (unseen || too_small)
        rules->map_level = RTE_LEVEL_HOST;
}

static char *copy_policy(rte_pool *pool, const char *text)
{
    return text ? rte_pool_copy(pool, text, strlen(text)) : NULL;
}

rte_status rte_rules_parse(rte_rules *rules, const rte_policy *policy, rte_pool *pool,
                           rte_error *error)
{
    *rules = (rte_rules){ .ranks_per_pass = policy->ranks_per_pass,
                          .slot_level = RTE_LEVEL_CORE,
                          .cpu_level = RTE_LEVEL_CORE,
                          .oversubscribe = policy->oversubscribe ? RTE_ALLOWED : RTE_UNSAID,
                          .nics = policy->device_files.count > 0 };
    char *map_by = copy_policy(pool, policy->map_by);
    char *bind_to = copy_policy(pool, policy->bind_to);
    char *rank_by = copy_policy(pool, policy->rank_by);
    if (pool->failed)
        return rte_fail_memory(error);

    if (map_by && !read_map_by(rules, map_by))
        return rte_fail(error, RTE_EINVAL,
                        "cannot map by \"%.100s\"\n--map-by takes slot, node, " POLICY_OBJECTS
                        ", ppr:N:OBJECT, seq or rankfile:file=FILE, and then :PE=N, :SPAN, "
                        ":OVERSUBSCRIBE, :NOOVERSUBSCRIBE, :NOLOCAL or :HWTCPUS",
                        policy->map_by);
    if (!bind_to)
        imply_binding(rules);
    else if (!read_bind_to(rules, bind_to))
        return rte_fail(error, RTE_EINVAL,
                        "cannot bind to \"%.100s\"\n--bind-to takes none, " POLICY_OBJECTS
                        ", core:N or hwthread:N, and then :overload-allowed or :no-overload",
                        policy->bind_to);
    if (rank_by && !read_rank_by(rules, rank_by))
        return rte_fail(error, RTE_EINVAL,
                        "cannot rank by \"%.100s\"\n--rank-by takes slot, node, fill, span, "
                        "or one of " POLICY_OBJECTS " and then :span or :fill",
                        policy->rank_by);
    drop_idle_level(rules);
    return check_rules(rules, policy, error);
}
