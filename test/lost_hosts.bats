#!/usr/bin/env bats
# Hosts that go away during a job, and hosts that only seem to.
# variants: ssh ssh+direct radix2

load helpers
load faults

# Starts four idle ranks. VICTIM is the host of the last, a leaf of the tree.
start_idle() {
  start "$@" -n 4 idle
  await_ranks 4
  VICTIM=$(host_of 3)
}

@test "a cut link ends the job on both sides" {
  start_idle --host-timeout 4
  cut_link "$VICTIM"
  finish 125
  assert_message "lost host $VICTIM"
  eventually nothing_is_left
}

@test "a frozen host ends the job, and cleans up when it wakes" {
  start_idle --host-timeout 4
  freeze "$VICTIM"
  finish 125
  assert_message "lost host $VICTIM"
  eventually is_gone "$(pid_of 0)"
  thaw
  eventually nothing_is_left
}

@test "a second Ctrl-C ends the job without waiting for a frozen host" {
  start_idle --host-timeout 600 --grace 600
  freeze "$VICTIM"
  kill -INT "$LAUNCHER"
  eventually is_gone "$(pid_of 0)"
  kill -INT "$LAUNCHER"
  finish 130
}

@test "a killed daemon is a lost host, and so is one that relays for others" {
  for rank in 3 0; do
    rm -f pid.*
    start_idle
    kill -KILL "$(daemon_of "$rank")"
    finish 125
    assert_message "lost host $(host_of "$rank")"
    eventually nothing_is_left
  done
}

@test "a login that is closed under its daemon is a lost host" {
  start_idle --host-timeout 600
  kill -KILL "$(processes_like "^ssh .* $VICTIM ")"
  finish 125
  assert_message "lost host $VICTIM"
}

@test "an outage shorter than the limit is survived" {
  program <<<'pmi_init; announce; await go; touch "went.$PMI_RANK"; pmi_exchange 1; pmi_finalize'
  start -n 4 ./program
  await_ranks 4
  cut_link n2
  touch go
  eventually test -e went.1
  open_firewalls
  finish 0
}

@test "a barrier may wait far longer than a host may be silent" {
  program <<<'pmi_init; if is_rank 0; then sleep 7; fi; pmi_barrier; pmi_finalize'
  job 0 --host-timeout 3 -n 4 ./program
}
