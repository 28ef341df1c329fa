#!/usr/bin/env bats
# How long a host may be silent: not for ever, but long enough for a busy one.
# variants: ssh

load helpers
load faults

@test "by default a cut link is noticed on both sides within 30 s" {
  start -n 2 idle
  await_ranks 2
  cut_link n2
  DEADLINE=30 eventually nothing_is_left
  finish 125
  assert_message "lost host n2"
}

@test "an overloaded host is not lost" {
  program <<<'announce; await_all_ranks; SECONDS=0; while ((SECONDS < 6)); do :; done'
  job 0 --host-timeout 3 -n 32 ./program
}
