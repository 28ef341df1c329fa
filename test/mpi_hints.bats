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
