#!/usr/bin/env bats
# --max-restarts: what starts a job again, what does not, and what the new ranks get.
# variants: local ssh

load helpers
load api
load checkpoint

assert_no_restart() { [[ $stderr != *restart* ]] || fail "it spoke of a restart:" "$stderr"; }

has_taken_its_signals() { [[ $(status_field "$1" ShdPnd) == +(0) ]]; }

@test "after a rank's crash the job goes on from its newest snapshot, and says so" {
  start_holding 3 --oversubscribe --checkpoint-dir saved --max-restarts 2 scenario saves 3
  kill -KILL "$(pid_of 1)"
  finish 0
  assert_lines "from round "{0,3} ok ok ok
  assert_message "rank 1 on $(host_of 1)" "restarting from snapshot 3 (restart 1 of 2)"
  assert_snapshots saved 5 6
}

@test "a restart passes over a damaged snapshot" {
  start_holding 2 --checkpoint-dir saved --max-restarts 1 scenario saves 2
  flip_byte saved/snapshot-2/rank-1 500
  kill -KILL "$(pid_of 0)"
  finish 0
  assert_lines "from round "{0,1} ok ok
  assert_contains "$stderr" "snapshot 2 in $PWD/saved is damaged: rank-1" "from snapshot 1 ("
}

@test "after a non-zero exit a job with no snapshot starts from the beginning" {
  program <<<'if is_rank 1 && [[ ! -e failed ]]; then touch failed && exit 3; fi'
  for directory in "" saved; do
    rm -f failed
    job 0 -n 2 --max-restarts 1 ${directory:+--checkpoint-dir "$directory"} ./program
    assert_message "rank 1 on $(host_of 1)" "restarting from the beginning (restart 1 of 1)"
  done
}

@test "when the restarts are used up, the last failure is the job's" {
  program <<<'is_rank 1 || idle; echo >>tries; exit $((10 + $(wc -l <tries)))'
  job 13 -n 2 --max-restarts 2 ./program
  assert_contains "$stderr" "restart 1 of 2" "restart 2 of 2" "giving up after 2 restarts"
}

@test "stdin is given again, and output files are added to" {
  seq 400000 >input
  program <<'END'
is_rank 0 || exit 0
if [[ ! -e failed ]]; then head -n 2 && touch failed && exit 1; fi
cksum
END
  job 0 -n 2 --max-restarts 1 --output-filename logs ./program <input
  assert_equal "$(<logs/rank.0/stdout)" "$(seq 2 && cksum <input)"
}

@test "a job that has read too much stdin to keep is not restarted" {
  job 4 -n 1 --max-restarts 1 sh -c 'cat >/dev/null; exit 4' < <(head -c 65M /dev/zero)
  assert_contains "$stderr" "cannot restart: the job's stdin was over 64 MB"
}

@test "Ctrl-C and SIGTERM do not restart" {
  for pair in INT:130 TERM:143; do
    rm -f pid.*
    start -n 2 --max-restarts 3 idle
    await_ranks 2
    kill "-${pair%:*}" "$LAUNCHER"
    finish "${pair#*:}"
    assert_no_restart
  done
}

@test "Ctrl-C while a failed job is being ended stops its restart" {
  program <<'END'
is_rank 0 || { await pid.0 && exit 3; }
trap 'touch told' TERM
announce
await go
END
  start -n 2 --max-restarts 3 --grace 600 ./program
  eventually test -e told
  kill -INT "$LAUNCHER"
  eventually has_taken_its_signals "$LAUNCHER"
  touch go
  finish 3
  assert_no_restart
}

@test "rte_abort, a time-out and a missing program do not restart" {
  job 7 -n 2 --max-restarts 3 scenario the_last_rank_aborts
  assert_no_restart
  job 124 -n 2 --max-restarts 3 --timeout 0.1 idle
  assert_no_restart
  job 127 -n 2 --max-restarts 3 no-such-program
  assert_no_restart
}

@test "nor does an abort whose rank then dies by a signal" {
  program <<<'trap "" TERM; pmi_init; pmi_send "cmd=abort exitcode=7"; kill -KILL $$'
  for _ in {1..10}; do
    job 7 -n 1 --max-restarts 3 ./program
    assert_no_restart
  done
}

@test "what calls off a restart is named" {
  program <<<'trap "" TERM; announce; is_rank 0 || await go; await pid.1; exit 3'
  start -n 2 --max-restarts 3 --checkpoint-dir saved --grace 600 ./program
  eventually grep -q "status 3" err
  kill -KILL "$(archivist)"
  eventually grep -q "not restarting: the process that keeps the snapshots has died" err
  touch go
  finish 3
}

@test "MPI_Abort does not restart" {
  need_command mpi-mpich4
  job 7 -n 2 --max-restarts 3 mpi-mpich4 abort
  assert_no_restart
}

# Kills a rank, a daemon or the launcher of the running job, if there still is one.
kill_one_of() {
  local victims
  case $1 in
    rank) mapfile -t victims < <(processes_like '^heat ') ;;
    daemon) mapfile -t victims < <(processes_like '^[^ ]*rterun --rte-daemon') ;;
    launcher) victims=("$LAUNCHER") ;;
  esac
  ((${#victims[@]} == 0)) || kill -KILL "${victims[RANDOM % ${#victims[@]}]}" 2>/dev/null || true
}

newest_snapshot() { printf '%s\n' saved/snapshot-* | sed 's/.*-//; s/\*/0/' | sort -n | tail -n 1; }
has_reached() { (($(newest_snapshot) >= $1)) || is_gone "$LAUNCHER"; }

@test "heat ends with the same line, whatever is killed and whenever" {
  expected=$(rterun -n 4 --oversubscribe heat --steps 400)
  assert_contains "$expected" checksum
  # The launch host has a rank, so that one host is always left.
  where=(--oversubscribe --host "head,n1,n2")
  ((${#HOSTS[@]})) || where=(--oversubscribe --host "$(uname -n),a,b" --launch-agent local-agent)
  background "$RTERUN" "${where[@]}" -n 4 --checkpoint-dir saved --max-restarts 20 \
    heat --steps 400 --checkpoint-every 4 --pause-ms 2
  RANDOM=1
  for victim in rank launcher daemon rank launcher rank daemon launcher; do
    eventually has_reached $(($(newest_snapshot) + 1 + RANDOM % 3))
    kill_one_of $victim
    [[ $victim == launcher ]] || continue
    wait "$LAUNCHER" || assert_equal $? 137
    eventually nothing_is_left
    refute grep damaged err
    background "$RTERUN" --restart saved
  done
  finish 0
  assert_contains "$output" "resumed at step"
  assert_equal "${output##*$'\n'}" "$expected"
}
