#!/usr/bin/env bats
# What an MPI library is told so that it starts quickly and shares the processors.
# variants: local ssh

load helpers

@test "PMI_hwloc_xmlfile names a topology that the rank can read" {
  program <<'END'
pmi_init
pmi_get PMI_hwloc_xmlfile
grep -q "<topology" "$VALUE"
grep -q 'type="PU"' "$VALUE"
pmi_finalize
END
  job 0 -n 2 ./program
}

@test "that topology has I/O devices once there is another host to use them for" {
  need_cluster
  compgen -G '/sys/block/*/device' >/dev/null || skip "needs a disk for hwloc to find"
  program <<<'pmi_init; pmi_get PMI_hwloc_xmlfile; grep -cE "PCIDev|OSDev" "$VALUE" || :; pmi_finalize'
  run -0 rterun -n 1 ./program
  assert_equal "$output" 0
  for hosts in head,n1 n1; do
    run -0 rterun --host $hosts -n 1 ./program
    ((output > 0))
  done
}

@test "MPICH 4, which does not ask, is handed the topology through hwloc" {
  need_command mpi-mpich4
  start -n 2 mpi-mpich4 hang
  eventually grep -q hanging out
  rank=$(processes_like ^mpi-mpich4 | tail -1)
  grep -q 'type="PU"' "$(tr '\0' '\n' <"/proc/$rank/environ" | sed -n 's/^HWLOC_XMLFILE=//p')"
  kill "$LAUNCHER"
  finish 143
}

@test "libraries are told to yield on an oversubscribed host only, unless the user has said" {
  program <<<'echo "${MPIR_CVAR_POLLS_BEFORE_YIELD-unset} ${OMPI_MCA_mpi_yield_when_idle-unset}"'
  crowd=$((4 * $(nproc)))
  job 0 -n 1 ./program
  assert_equal "$output" "unset unset"
  job 0 -n "$crowd" ./program
  assert_repeats "$crowd" "1 1"
  MPIR_CVAR_POLLS_BEFORE_YIELD=9 job 0 -n "$crowd" ./program
  assert_repeats "$crowd" "9 1"
}

@test "MPICH 5 is told to sleep between polls on an oversubscribed host only" {
  program <<<'printenv | grep -c ^MPIR_CVAR_CH4_PROGRESS_THROTTLE || :'
  crowd=$((4 * $(nproc)))
  job 0 -n 1 ./program
  assert_equal "$output" 0
  job 0 -n "$crowd" ./program
  assert_repeats "$crowd" 2
}
