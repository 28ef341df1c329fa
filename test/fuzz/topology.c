/* topology.c - a line for --map-by, one for --bind-to, and a host's description of its hardware. */
#include "test/fuzz/fuzz.h"

#include "internal/placement/topology.h"

void fuzz_one(rte_bytes input, char *text, rte_pool *pool)
{
    (void)input;
    rte_spec spec = { .apps = &(rte_app){ .count = 3 }, .app_count = 1 };
    spec.policy.map_by = cut_line(&text);
    spec.policy.bind_to = cut_line(&text);
    spec.policy.rankfile_name = "file";
    spec.policy.rankfile_text = "rank 0=a slot=*\nrank 1=a slot=0:1\nrank 2=a slot=1:*";
    const char *topology = cut_line(&text);
    rte_hardware hardware;
    rte_error error = { 0 };
    if (!succeeded(rte_hardware_parse(&hardware, topology, pool, &error), &error))
        return;
    if (hardware.nics_probed)
        spec.policy.device_files = (rte_strings){ (const char *[]){ "file", "[default]" }, 2 };
    check_placing(&spec, topology);
}
