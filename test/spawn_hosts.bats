#!/usr/bin/env bats
# Where spawned jobs run, what they cost the daemons, and the fate that they share.

load helpers
load api

setup() {
  need_cluster
  common_setup
}

# Sets output to a line of hosts for each job that the scenario spawned.
locate() {
  run -0 --separate-stderr "$@"
  output=$(grep -vx ok <<<"$output")
}

# Writes an agent that notes each login, and the command.
log_logins() {
  program agent <<<'echo "$*" >>"$TEST_MARK/logins"; exec ssh "$@"'
}

descriptors_of() { find "/proc/$1/fd" -mindepth 1 | wc -l; }
has_descriptors_at_most() { (($(descriptors_of "$1") <= $2)); }

# These processes are no larger after 1,000 spawns than after the first 100.
assert_flat_over_spawns() {
  local -A descriptors memory
  local pid growth
  eventually test -e warm
  for pid; do descriptors[$pid]=$(descriptors_of "$pid") memory[$pid]=$(resident_kb "$pid"); done
  touch resume
  DEADLINE=$((5 * DEADLINE)) eventually test -e "done"
  for pid; do
    eventually has_descriptors_at_most "$pid" "${descriptors[$pid]}"
    growth=$(($(resident_kb "$pid") - ${memory[$pid]}))
    ((growth < 2048)) || fail "$(ps -o args= -p "$pid") grew by $growth KB"
  done
  touch go
  finish 0
}

@test "placement goes on from where the last job stopped" {
  locate rterun --host n1:2,n2:2,n3:2 -n 1 scenario spawns_and_locates 2 "" "" 3 "" ""
  assert_equal "$output" $'n1 n2\nn2 n3 n3'
}

@test "a spawn chooses its hosts and its mapping, and by default takes a rank a slot" {
  locate rterun -n 1 scenario spawns_and_locates 4 n1:2,n2:2 node 0 n3:2,n4:1 ""
  assert_equal "$output" $'n1 n2 n1 n2\nn3 n3 n4'
}

@test "full hosts are oversubscribed, but never past max_slots" {
  echo "n1 slots=1 max_slots=3" >hosts
  locate rterun --hostfile hosts -n 1 scenario spawns_and_locates 3 "" "" 2 "" "" 1 "" ""
  assert_equal "$output" $'no slots\nn1 n1\nno slots'
}

@test "a host's daemon is reused, and a new host gets one" {
  log_logins
  locate rterun --launch-agent "$PWD/agent" --host n1 -n 1 \
    scenario spawns_and_locates 1 n1 "" 1 n2 "" 2 n2 ""
  assert_equal "$output" $'n1\nn2\nn2 n2'
  assert_equal "$(cut -d " " -f 1 logins | xargs)" "n1 n2"
}

@test "new hosts join the tree at any depth" {
  for tree in radix2 binomial; do
    RTERUN=$BUILD/$tree/rterun locate rterun --host n1 -n 1 \
      scenario spawns_and_locates 2 n2,n3 "" 4 "n[4-7]" ""
    assert_equal "$output" $'n2 n3\nn4 n5 n6 n7'
    rm go
  done
}

@test "a program that is its own launcher is the daemon on a new host" {
  run -0 in_time scenario spawns_a_script 'basename "$(readlink /proc/$PPID/exe)"' n1,n2
  assert_lines ok scenario scenario
}

@test "any other takes the daemon from RTE_RTERUN" {
  program daemon <<END
touch "$PWD/daemon.\$(hostname)"; exec "$RTERUN" "\$@"
END
  WITHOUT_MAIN_SELF=1 RTE_RTERUN=$PWD/daemon run -0 in_time scenario spawns_a_script hostname n1,n2
  assert_lines ok n1 n2
  [[ -e daemon.n1 && -e daemon.n2 ]]
}

@test "a child's failure ends its parent, and is the launcher's status" {
  job 3 -n 1 scenario spawns_a_script 'test $PMI_RANK = 1 && exit 3; exec sleep 600' n1,n2 idle
  assert_message "rank 1" n2
}

@test "a parent's failure ends its children" {
  job 3 -n 1 scenario spawns_a_script 'exec sleep 600' n1,n2 "exit 3"
  eventually nothing_is_left
}

@test "a signal to the launcher reaches the children" {
  program <<<'trap "echo caught; exit 0" TERM; announce; await never'
  start -n 1 scenario spawns_a_script "exec ./program" n1,n2
  await_ranks 2
  kill -TERM "$LAUNCHER"
  finish 143
  assert_equal "$(grep -c caught <<<"$output")" 2
}

@test "children end with a program that was started alone and is killed" {
  background scenario spawns_a_script "exec idle" head,n1
  await_ranks 2
  kill -KILL "$LAUNCHER"
  eventually nothing_is_left
}

@test "1,000 spawns in turn leave descriptors and memory flat" {
  expect_flat_memory
  # The one direct link would otherwise open at some point after the first count.
  start --direct all --host n1:2 -n 1 scenario a_thousand_spawns
  await_ranks 1
  assert_flat_over_spawns "$LAUNCHER" "$(daemon_of 0)" "$(pid_of 0)"
}
