#!/usr/bin/env bats
# Ranks that fail: the status, the message and the fate of the others.
# variants: local ssh

load helpers

# Writes a program in which rank 1 runs $1 once the others idle.
rank_1_does() {
  program <<<"is_rank 1 || idle; announce; await_all_ranks; $1"
}

@test "a rank's failure ends the job with its status and one message" {
  rank_1_does "exit 3"
  job 3 -n 4 ./program
  assert_message "rank 1 on $(host_of 1)" "status 3"
}

@test "a rank's death by a signal is 128 plus its number, and the signal is named" {
  rank_1_does 'ulimit -c 0; kill -SEGV $$'
  job 139 -n 4 ./program
  assert_message "rank 1 on $(host_of 1)" SIGSEGV
}

@test "many failures at once get one message" {
  job 5 -n 32 sh -c "exit 5"
  assert_message "status 5"
}

@test "the first failure decides, not those that follow from it" {
  program <<'END'
trap "exit 5" TERM
announce
if is_rank 1; then await_all_ranks; exit 3; fi
await never 2>/dev/null
END
  job 3 -n 4 ./program
  assert_message "rank 1 on $(host_of 1)"
}

@test "ranks that ignore SIGTERM are killed after the grace period" {
  program <<<'trap "" TERM; is_rank 1 || idle; announce; await_all_ranks; exit 3'
  job 3 -n 4 ./program
}

@test "--grace gives ranks longer to tidy up" {
  program <<'END'
trap "sleep 2; touch tidied; exit" TERM
announce
if is_rank 1; then await_all_ranks; exit 3; fi
await never
END
  job 3 --grace 600 -n 2 ./program
  test -e tidied
}

@test "a stopped rank does not hold up the end" {
  rank_1_does 'kill -STOP "$(<pid.0)"; exit 3'
  job 3 -n 2 ./program
}

@test "a rank that ends early and well does not end the others" {
  program <<<'if is_rank 0; then await pid.1; sleep 1.5; echo last; fi; announce'
  job 0 -n 2 ./program
  assert_equal "$output" last
}

@test "a rank that closes its descriptors has not ended" {
  program <<<'exec <&- >&- 2>&- {PMI_FD}>&-; sleep 0.3; exit 3'
  job 3 -n 1 ./program
}

@test "a rank that began PMI and leaves without finalizing fails the job" {
  rank_1_does pmi_init
  job 1 -n 4 ./program
  assert_message "rank 1 on $(host_of 1)" "without finalizing"
}

@test "its own status counts, although its PMI socket closed first" {
  rank_1_does 'pmi_init; exec {PMI_FD}>&-; sleep 0.3; exit 3'
  job 3 -n 2 ./program
  assert_message "rank 1 on $(host_of 1)" "status 3"
}

@test "its own status counts every time" {
  program <<<'pmi_init; if is_rank 1; then exit 3; fi; pmi cmd=barrier_in || idle'
  for _ in {1..20}; do job 3 -n 4 ./program; done
}

@test "an abort counts every time, although its sender exits straight after it" {
  program <<<'pmi_init; is_rank 1 || idle; pmi_send "cmd=abort exitcode=7"; exit 1'
  for _ in {1..20}; do job 7 -n 2 ./program; done
}

@test "a failure after finalizing still fails the job" {
  rank_1_does "pmi_init; pmi_finalize; exit 3"
  job 3 -n 2 ./program
}

@test "a rank that leaves while others wait in a barrier fails the job" {
  program <<'END'
if is_rank 1; then await pid.0 pid.2; exit; fi
pmi_init; pmi_send cmd=barrier_in; idle
END
  job 1 -n 3 ./program
  assert_message "rank 1 on $(host_of 1)"
}

@test "so does one that left before they entered it" {
  program <<<'pmi_init; announce; if is_rank 1; then pmi_finalize; exit; fi; await go; pmi_barrier'
  start -n 3 ./program
  await_ranks 3
  eventually is_gone "$(pid_of 1)"
  touch go
  finish 1
  assert_message "rank 1 on $(host_of 1)"
}

@test "--keep-going lets the others finish, and reports the first failure" {
  program <<<'announce; if is_rank 1; then exit 3; fi; await go; echo finished; is_rank 0 || exit 5'
  start --keep-going -n 3 ./program
  eventually grep -q "rank 1 on $(host_of 1)" err
  sleep 1.5 # longer than the grace period
  touch go
  finish 3
  assert_repeats 2 finished
}

@test "--keep-going does not leave ranks waiting in a barrier for a dead one" {
  program <<<'pmi_init; if is_rank 1; then exit 3; fi; pmi_barrier'
  job 3 --keep-going -n 3 ./program
}

@test "--timeout ends a job with status 124" {
  job 124 --timeout 1 -n 2 idle
  assert_message time
}

@test "--timeout leaves a job alone that ends in time" {
  job 0 --timeout 600 -n 2 true
}

@test "a rank's own status 124 is not taken for a time-out" {
  program <<<'if is_rank 0; then exit 124; fi; sleep 2; echo finished'
  job 124 --keep-going --grace 0 --timeout 100 -n 2 ./program
  assert_equal "$output" finished
}
