/* test_coll_radix2.c - test_coll.c on a deep radix tree, whatever tree the build has. */
#undef RTE_ROUTING_BINOMIAL
#undef RTE_RADIX
#define RTE_RADIX 2

#include "test/unit/test_coll.c" // NOLINT(bugprone-suspicious-include)
