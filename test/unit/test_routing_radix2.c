/* test_routing_radix2.c - test_routing.c on a deep radix tree, whatever tree the build has. */
#undef RTE_ROUTING_BINOMIAL
#undef RTE_RADIX
#define RTE_RADIX 2

#include "test/unit/test_routing.c" // NOLINT(bugprone-suspicious-include)
