# shellcheck shell=bash disable=SC2034 # the tests use these
# Puts the rterun that was built with PMIX=1 under test. Load this after helpers.

RTERUN=$BUILD/pmix/rterun
PATH=${RTERUN%/*}:$PATH
DYNAMIC=dynamic-${MPI_PROGRAM#mpi-}
FEATURES=features-${MPI_PROGRAM#mpi-}

setup() {
  [[ -x $RTERUN ]] || skip "needs libpmix"
  need_cluster # which has a /dev/shm and a network of its own
  common_setup
}
