#!/usr/bin/env bats
# Daemons that start daemons. Whole MPI jobs run over both trees in mpi.bats.
# variants: radix2 binomial

load helpers
load faults

# $1 is the verdict on a login from any host but the launch host.
admit_logins_only_from_head() {
  firewall "ip saddr != 10.77.0.250 tcp dport 22 $1" "${HOSTS[@]}"
}

# Writes an agent that notes who logs in where.
log_logins() {
  program agent <<<'echo "$(hostname)>$1" >>"$TEST_MARK/logins"; exec ssh "$@"'
}

@test "each daemon is started by its parent in the tree" {
  log_logins
  job 0 --launch-agent "$PWD/agent" -n 7 hostname
  assert_lines n{1..7}
  run cat logins
  case $VARIANT in
    radix2) assert_lines "head>"{n1,n2} "n1>"{n3,n5} "n2>"{n4,n6} "n3>n7" ;;
    *) assert_lines "head>"{n1,n2,n4} "n1>"{n3,n5} "n2>n6" "n3>n7" ;;
  esac
}

@test "keys reach every host, before and after the switch to direct links" {
  job 0 -n 10 exchange 100
  assert_repeats 10 ok
}

@test "keys reach all of 40 hosts" {
  run -0 rterun --launch-agent local-agent --host "h[1-40]" exchange 3
  assert_repeats 40 ok
}

@test "hosts with no rank still relay" {
  log_logins
  # To map seven ranks by core, seven hosts are asked for their hardware; one holds them all.
  login_runs "export HWLOC_SYNTHETIC='core:8 pu:1'"
  printf 'n%d\n' {1..7} >hosts
  program <<<'exchange 100 >/dev/null; hostname'
  run -0 rterun --launch-agent "$PWD/agent" --hostfile hosts --map-by core --bind-to none \
    -n 7 ./program : -n 1 --host n7 ./program
  assert_lines n1 n1 n1 n1 n1 n1 n1 n7
  grep -x "n3>n7" logins
}

@test "input and output pass through the deepest daemon intact" {
  head -c 8M /dev/urandom >data
  for direct in none all; do
    launch --direct "$direct" -n 7 --stdin 6 cat <data >copy
    cmp data copy
  done
}

@test "signals reach the deepest daemon, and its failures the launcher" {
  program <<<'if is_rank 6; then trap "exit 3" USR1; else trap "" USR1; fi; announce; await never'
  start -n 7 ./program
  await_ranks 7
  kill -USR1 "$LAUNCHER"
  finish 3
  assert_contains "$stderr" "rank 6 on n7"
}

@test "a host that nobody can log in to is named, however deep" {
  firewall "tcp dport 22 reject with tcp reset" n7
  job 125 -n 7 idle
  assert_message "on n7" "Connection refused"
}

@test "hosts that refuse each other's logins are started by the launcher" {
  admit_logins_only_from_head "reject with tcp reset"
  job 0 -n 10 exchange 100
  assert_repeats 10 ok
}

@test "hosts that ignore each other's logins are started by the launcher" {
  admit_logins_only_from_head drop
  job 0 --host-timeout 4 -n 7 exchange 3
  assert_repeats 7 ok
}

@test "a host that only the launcher can log in to still starts its own children" {
  firewall "ip saddr != 10.77.0.250 tcp dport 22 reject with tcp reset" n3
  job 0 -n 10 exchange 100
  assert_repeats 10 ok
}

@test "a killed launcher leaves nothing at any depth" {
  start -n 7 idle
  await_ranks 7
  kill -KILL "$LAUNCHER"
  eventually nothing_is_left
}
