/* test_coll_radix8.c - test_coll.c on a tree of radix 8, whatever tree the build has. */
#undef RTE_ROUTING_BINOMIAL
#undef RTE_RADIX
#define RTE_RADIX 8

#include "test/unit/test_coll.c" // NOLINT(bugprone-suspicious-include)
