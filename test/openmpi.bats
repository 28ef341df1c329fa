#!/usr/bin/env bats
# Open MPI does not speak PMI-1. Left to itself, each rank would run as a job of one.
# variants: openmpi4 openmpi5 ssh+openmpi4 ssh+openmpi5

load helpers

assert_fails_clearly() {
  run --separate-stderr launch -n 2 "$@" hello
  ((status != 0))
  refute grep "of 1" <<<"$output"
  assert_contains "$(sed -n '/^rterun: /,$p' <<<"$stderr")" "Open MPI" "make PMIX=1"
}

@test "an Open MPI program fails, and rterun says why" {
  assert_fails_clearly "$MPI_PROGRAM"
}

@test "so does one behind a script" {
  program <<<'"$@"; exit'
  assert_fails_clearly ./program "$MPI_PROGRAM"
}
