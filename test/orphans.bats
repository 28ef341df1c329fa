#!/usr/bin/env bats
# Nothing outlives a job, however it ends.
# variants: local ssh

load helpers

# Each rank is a wrapper script with a child, and a grandchild that has left its session and lost
# its parent. All ignore the polite signals.
start_families() {
  program <<'END'
trap "" TERM HUP INT PIPE
setsid --fork sh -c 'touch "detached.$PMI_RANK"; exec sleep 600' </dev/null &>/dev/null
await "detached.$PMI_RANK"
sleep 600 &
announce
wait
END
  background "$@" "$RTERUN" "${PLACEMENT[@]}" -n 4 ./program
  await_ranks 4
}

@test "nothing is left by the time that a failed job returns" {
  start_families
  processes_like "^sleep 600"
  kill -KILL "$(pid_of 1)"
  finish 137
  refute processes_like "^sleep 600"
}

@test "nothing outlives an interrupted job" {
  start_families
  kill -INT "$LAUNCHER"
  finish 130
  eventually nothing_is_left
}

@test "nothing outlives a killed launcher" {
  start_families
  kill -KILL "$LAUNCHER"
  eventually nothing_is_left
}

@test "nothing outlives a launcher that is killed with its whole process group" {
  start_families setsid
  kill -KILL -- "-$LAUNCHER"
  eventually nothing_is_left
}

@test "nothing outlives a launcher that is killed in the middle of a launch" {
  start -n 400 idle
  await_ranks 1
  kill -KILL "$LAUNCHER"
  eventually nothing_is_left
}

@test "nothing outlives a killed daemon" {
  start_families
  kill -KILL "$(daemon_of 1)"
  eventually nothing_is_left
}

@test "nothing outlives a killed keeper, and the job fails" {
  start_families
  kill -KILL "$(keeper_of 1)"
  finish 125
  assert_message "$(host_of 1)"
  eventually nothing_is_left
}

@test "nothing outlives a rank that keeps forking" {
  program <<<'trap "" TERM; announce; for _ in {1..500}; do setsid --fork sleep 600; done; idle'
  start --grace 0 -n 2 ./program
  await_ranks 2
  kill -TERM "$LAUNCHER"
  finish 143
  eventually nothing_is_left
}

@test "nothing outlives a job inside a killed job" {
  start -n 1 "$RTERUN" -n 2 idle
  await_ranks 2
  kill -KILL "$LAUNCHER"
  eventually nothing_is_left
}

@test "a background child that holds stdout does not hold up the end" {
  job 0 -n 2 sh -c 'sleep 600 & echo finished'
  assert_repeats 2 finished
}

@test "nor does one that keeps writing to it" {
  launch -n 2 sh -c 'yes & sleep 0.1' >/dev/null
}
