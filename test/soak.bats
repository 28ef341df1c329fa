#!/usr/bin/env bats
# A short run of `make soak`.

load helpers

@test "jobs with random faults do not hang, leave a process or succeed falsely" {
  need_cluster
  need_command nft
  run -0 "$ROOT/test/soak/run" "$BUILD" 40 1 3>&-
  assert_contains "$output" "40 jobs in" " succeeded " " failed "
}
