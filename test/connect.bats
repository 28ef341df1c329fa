#!/usr/bin/env bats
# Jobs of separate launchers that share names and connect.
# variants: local ssh

load helpers
load api

setup() {
  need_cluster
  common_setup
}

# Runs a command, on n3 if the variant has hosts.
away() {
  if ((${#HOSTS[@]})); then on n3 timeout --signal KILL "$DEADLINE" "$@"; else in_time "$@"; fi
}

# A second launcher, away, whose ranks are then on n2 and n4. It must succeed.
elsewhere() {
  run -0 --separate-stderr away "$RTERUN" \
    ${HOSTS:+--host n2,n4 --map-by node --oversubscribe} "$@"
}

# Runs a launcher in the background, with its output in the file $1.
also() {
  rterun "${@:2}" >"$1" 2>&1 3>&- &
}

@test "two jobs connect, know each other in full, exchange messages and disconnect" {
  start -n 2 scenario meets server 3
  elsewhere -n 3 scenario meets client 2
  assert_all_ok 3
  finish 0
  assert_all_ok 2
}

@test "so do programs that were started alone" {
  background scenario meets server 1
  run -0 --separate-stderr away scenario meets client 1
  assert_all_ok 1
  finish 0
}

@test "a merged group is introduced to a third job" {
  start -n 2 scenario merges_and_accepts server
  also second "${PLACEMENT[@]}" -n 3 scenario merges_and_accepts client
  second=$!
  elsewhere -n 2 scenario joins_the_merged 5
  assert_all_ok 2
  wait $second || fail "$(<second)"
  finish 0
}

@test "one port serves clients in turn, however they arrive" {
  start -n 1 scenario serves_three_clients
  also first -n 1 scenario is_served
  first=$!
  elsewhere -n 1 scenario is_served
  wait $first || fail "$(<first)"
  elsewhere -n 1 scenario is_served
  finish 0
}

@test "a port that was closed is stale" {
  start -n 1 scenario holds_ports
  elsewhere -n 2 scenario finds_the_port_stale closed
  touch go
  finish 0
}

@test "so is one whose launcher has ended" {
  touch go
  play 1 holds_ports
  elsewhere -n 2 scenario finds_the_port_stale open
}

@test "so is one whose launcher does not answer" {
  start -n 1 scenario holds_ports
  await_ranks 1
  kill -STOP "$LAUNCHER"
  elsewhere -n 2 scenario finds_the_port_stale open
  kill -CONT "$LAUNCHER"
  touch go
  finish 0
}

@test "connecting to a server that ends without accepting is an error" {
  start -n 1 scenario holds_ports
  also client -n 1 scenario is_never_accepted
  client=$!
  eventually test -e connecting
  touch go
  finish 0
  wait $client || fail "$(<client)"
}

@test "waiting for a connected process that dies is an error, and fails only its own job" {
  also client -n 1 scenario meets_and_idles
  start -n 2 scenario meets_and_mourns
  await_ranks 1
  kill -KILL "$(pid_of 0)"
  finish 0
  assert_all_ok 2
}

@test "so is waiting for one whose launcher dies" {
  also client -n 1 scenario meets_and_idles
  start -n 2 scenario meets_and_mourns
  await_ranks 1
  kill -KILL "$(daemon_of 0)"
  finish 0
  assert_all_ok 2
}

@test "a launcher may be suspended for long while data waits for it" {
  background "$RTERUN" -n 1 scenario meets_for_a_large_message server
  also client --host-timeout 0.3 -n 1 scenario meets_for_a_large_message client
  await_ranks 1
  kill -TSTP "$LAUNCHER"
  eventually is_stopped "$LAUNCHER"
  touch go
  sleep 1.5 # what is tested is that this time passes without harm
  kill -CONT "$LAUNCHER"
  finish 0
  wait $!
}

@test "launchers keep their names to themselves" {
  start -n 1 scenario holds_a_name
  await_ranks 1
  elsewhere -n 1 scenario finds_the_name_free
  touch go
  finish 0
}

@test "with --share-names they share them, until the owner ends" {
  start --share-names names -n 1 scenario holds_a_name
  await_ranks 1
  elsewhere --share-names names -n 1 scenario finds_the_name_taken
  touch go
  finish 0
  elsewhere --share-names names -n 1 scenario finds_the_name_free
}

@test "the shared names of a killed launcher are free again" {
  start --share-names names -n 1 scenario holds_a_name
  await_ranks 1
  kill -KILL "$LAUNCHER"
  finish 137
  elsewhere --share-names names -n 1 scenario finds_the_name_free
}
