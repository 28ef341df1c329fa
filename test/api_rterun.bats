#!/usr/bin/env bats
# rte.h under rterun: what only it tells a rank, what its daemons are spared, and failures.
# variants: local ssh ssh+lifelines radix2

load helpers
load api

# The others wait in each kind of call while the last rank does $1, and the job exits with $2.
outlast_the_last_rank() {
  local call
  for call in receive probe send fence barrier broadcast pair; do
    job "$2" --keep-going -n 7 scenario the_last_rank_goes "$1" $call
    assert_repeats $(($2 ? 6 : 7)) ok
    rm pid.*
  done
}

@test "the programs of one job know their numbers" {
  job 0 -n 1 scenario introduces_itself : -n 2 scenario introduces_itself
  output=$(sed -n 's/ of .*,//p' <<<"$output")
  assert_lines "rank 0 program 0" "rank "{1,2}" program 1"
}

@test "a wrapper script passes the identity on" {
  program <<<'"$@"; exit'
  job 0 -n 3 ./program scenario describes_peers
  assert_all_ok 3
}

@test "rte.h works inside an MPI program, joining before MPI or after it" {
  for mpi in mpich4 mpich5; do
    need_command beside-$mpi
    for order in before after; do
      # MPICH leaks, and version 5 copies from beyond the end of an address.
      ASAN_OPTIONS+=:detect_leaks=0:replace_intrin=0 job 0 -n 3 beside-$mpi $order
      assert_lines "rank "{"0 of 3, next 1","1 of 3, next 2","2 of 3, next 0"}", sum 3"
    done
  done
}

@test "keys are read while the daemons are stopped" {
  start -n 3 scenario reads_keys_on_cue
  await_ranks 3
  daemons=("$LAUNCHER" "$(daemon_of 0)" "$(daemon_of 1)" "$(daemon_of 2)")
  kill -STOP "${daemons[@]}"
  touch go
  for rank in 0 1 2; do eventually test -e read.$rank; done
  kill -CONT "${daemons[@]}"
  finish 0
}

@test "a sender waits for its receiver, and memory stays flat everywhere" {
  expect_flat_memory
  start -n 4 scenario a_flood
  await_ranks 4
  for pid in "$LAUNCHER" "$(daemon_of 0)" "$(daemon_of 3)"; do
    peak=$(resident_kb "$pid" VmHWM)
    ((peak < 64 << 10)) || fail "process $pid grew to $peak KB under 128 MB of messages"
  done
  touch go
  finish 0
}

@test "a sender also waits for a receiver that is listening for another tag" {
  expect_flat_memory
  touch go
  play 4 a_flood_past_a_listener
}

@test "the kernel's limit on descriptors in flight holds nobody up for good" {
  local unprivileged=()
  ((EUID != 0)) || unprivileged=(setpriv --bounding-set "-sys_resource,-sys_admin")
  ulimit -Sn 200
  run -0 --separate-stderr in_time "${unprivileged[@]}" "$RTERUN" -n 40 scenario all_pairs_get_busy
  assert_all_ok 40
}

@test "a rank that has finalized fails a fence without having to exit" {
  play 2 the_last_rank_finalizes_and_stays
}

@test "a reset of the socket between two live ranks is an error to both" {
  need_cluster
  run -0 --separate-stderr rterun --host n1,n2 scenario the_socket_between_two_ranks_is_reset </dev/null
  assert_all_ok 2
}

@test "rte_abort ends the job with its status, and does not return" {
  job 7 -n 3 scenario the_last_rank_aborts
  assert_equal "$output" ""
  assert_message "rank 2 on $(host_of 2)" 7
}

@test "a rank that exits without finalizing fails the job" {
  job 1 -n 3 scenario the_last_rank_forgets_to_finalize
  assert_message "rank 2 on $(host_of 2)" rte_finalize
}

@test "waiting for a rank that dies is an error, and the others carry on" {
  outlast_the_last_rank dies 137
}

@test "so is waiting for a rank that finishes" {
  outlast_the_last_rank finishes 0
}

@test "what a rank sent before it finished can still be received" {
  play 7 last_words_are_delivered
}

@test "when the daemon dies, a waiting call returns and later ones fail" {
  # On the launch host: elsewhere the kernel would continue the stopped keeper with the daemon's end.
  background "$RTERUN" -n 1 scenario loses_its_daemon
  await_ranks 1
  keeper=$(keeper_of 0)
  kill -STOP "$keeper" # or it would end the rank first
  kill -KILL "$(daemon_of 0)"
  eventually test -s verdict
  kill -CONT "$keeper"
}

@test "of ranks that publish one name at once, one owns it" {
  play 7 a_name_has_one_owner
}
