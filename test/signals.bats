#!/usr/bin/env bats
# Signals sent to rterun. Those typed at a terminal are in terminal.bats.
# variants: local ssh

load helpers

# Starts two ranks that note each signal in a file, and carry on until the file "over" exists.
start_noting() {
  program <<'END'
for signal in INT TERM HUP USR1 USR2; do trap "echo $signal >>got.$PMI_RANK" "$signal"; done
announce
await over
END
  touch got.0 got.1
  start "$@" -n 2 ./program
  await_ranks 2
}

have_noted() { [[ $(<got.0) == "$1" && $(<got.1) == "$1" ]]; }

assert_reaches_ranks_and_ends_job() {
  start_noting --grace 600
  kill "-$1" "$LAUNCHER"
  eventually have_noted "$1"
  touch over
  finish "$2"
}

@test "SIGINT reaches the ranks and ends the job" {
  assert_reaches_ranks_and_ends_job INT 130
}

@test "SIGTERM reaches the ranks and ends the job" {
  assert_reaches_ranks_and_ends_job TERM 143
}

@test "SIGHUP reaches the ranks and ends the job" {
  assert_reaches_ranks_and_ends_job HUP 129
}

@test "ranks that outlast the grace period are killed" {
  start_noting
  kill -TERM "$LAUNCHER"
  finish 143
}

@test "a second SIGINT kills at once" {
  start_noting --grace 600
  kill -INT "$LAUNCHER"
  eventually have_noted INT
  kill -INT "$LAUNCHER"
  finish 130
}

@test "SIGUSR1 and SIGUSR2 are forwarded, and the job goes on" {
  start_noting
  kill -USR1 "$LAUNCHER"
  eventually have_noted USR1
  kill -USR2 "$LAUNCHER"
  eventually have_noted $'USR1\nUSR2'
  touch over
  finish 0
}

@test "a signal reaches the program behind a wrapper script" {
  program inner <<<'trap "touch reached; exit" TERM; announce; await never'
  program <<<'./inner; exit'
  start --grace 600 -n 1 ./program
  await_ranks 1
  kill -TERM "$LAUNCHER"
  finish 143
  test -e reached
}

@test "a signal in the middle of a launch leaves nothing" {
  start -n 400 idle
  await_ranks 1
  kill -TERM "$LAUNCHER"
  finish 143
}

@test "Ctrl-Z gets past a flood of stdin" {
  program <<<'announce; exec cat >/dev/null'
  start --host-timeout 1 -n 1 ./program </dev/zero
  await_ranks 1
  kill -TSTP "$LAUNCHER"
  eventually is_stopped "$LAUNCHER"
  eventually is_stopped "$(pid_of 0)"
  sleep 2 # longer than a host may be silent
  kill -CONT "$LAUNCHER"
  eventually is_running "$(pid_of 0)"
  kill -TERM "$LAUNCHER"
  finish 143
}

@test "SIGTERM reaches a program that its wrapper has put in another process group" {
  program inner <<<'trap "touch terminated; exit" TERM; announce; sleep 600 & wait'
  program <<<'timeout 600 ./inner; true'
  start --grace 30 -n 1 ./program
  await_ranks 1
  kill -TERM "$LAUNCHER"
  eventually test -e terminated
  finish 143
}
