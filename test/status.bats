#!/usr/bin/env bats
# --status: the list of jobs, and one job's ranks.
# variants: local ssh

load helpers
load inspecting

teardown() {
  [[ ! ${STANDING-} ]] || rterun --stop --name "$STANDING"
  common_teardown
}

host_count() { echo $((${#HOSTS[@]} ? ${#HOSTS[@]} : 1)); }

# The text of --status, without its padding and the figures that change.
table() {
  rterun --status "$@" | sed -E 's/ +/ /g; s/^ //; s/[0-9]+:[0-9]{2}:[0-9]{2}/TIME/
    s/[0-9.]+ s [0-9.]+ MB/USAGE/'
}

usage_of() { rterun --status "$LAUNCHER" | awk -v rank="$1" '$1 == rank { print $6, $7, $8, $9 }'; }
rows_of() { table | grep -E "^($1)[ .]"; }

as_nobody() { env --chdir / setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; }

@test "with no job it says so, and succeeds" {
  need_cluster # elsewhere the jobs of other tests can be seen
  run -0 rterun --status
  assert_equal "$output" "no job of yours is running from this host"
  run -0 rterun --status --json
  assert_equal "$output" "[]"
}

@test "a job that is not there, or is no job, is an error" {
  for form in "" --json; do
    run ! --separate-stderr rterun --status $$ $form
    assert_message "no job $$ of yours"
    assert_equal "$output" ""
  done
  for label in solver 0 1.x 1.2.3 "1 2"; do
    # shellcheck disable=SC2086 # the last is two words
    run -2 --separate-stderr rterun --status $label
    assert_message "--status takes one job"
  done
}

@test "several jobs get a row each, which goes with the job" {
  mkdir first second
  cd first
  start -n 2 idle "two words"
  await_ranks 2
  local first=$LAUNCHER
  cd ../second
  background "$RTERUN" -n 1 idle : -n 2 idle
  await_ranks 3
  eventually_prints "$first 2 $(host_count) TIME idle 'two words'" rows_of "$first"
  eventually_prints "$LAUNCHER 3 1 TIME idle : ..." rows_of "$LAUNCHER"
  assert_equal "$(table | head -n 1)" "JOB RANKS HOSTS ELAPSED COMMAND"
  end_job
  refute rows_of "$LAUNCHER"
  LAUNCHER=$first
  end_job
}

@test "a job's table has each rank's host, pid, state and call" {
  start -n 3 scenario calls barrier idle receive:1
  await_ranks 3
  eventually_prints "JOB RANKS HOSTS ELAPSED COMMAND
$LAUNCHER 3 $(host_count) TIME scenario calls barrier idle receive:1

RANK HOST PID BINDING STATE CPU MEMORY WAITS IN
0 $(host_of 0) $(pid_of 0) none sleeping USAGE barrier
1 $(host_of 1) $(pid_of 1) none sleeping USAGE -
2 $(host_of 2) $(pid_of 2) none sleeping USAGE receive

rank 0 waits in a barrier for $(sleeper 1) and $(sleeper 2)
rank 2 waits in a receive for $(sleeper 1), tag 7" table "$LAUNCHER"
  eventually_prints "[0,\"$(host_of 0)\",$(pid_of 0),null,\"barrier\"]
[1,\"$(host_of 1)\",$(pid_of 1),null,null]
[2,\"$(host_of 2)\",$(pid_of 2),null,\"receive\"]" \
    ask '.[].ranks[] | [.rank, .host, .pid, .binding, .waits_in]'
  eventually_prints "[\"$LAUNCHER\",$LAUNCHER,\"running\",3,$(host_count),true]" \
    ask '.[] | [.job, .pid, .state, .size, .hosts, .elapsed_ms > 0]'
  end_job
}

@test "the only job needs no name" {
  need_cluster
  start -n 1 idle
  await_ranks 1
  shows_ranks() { table | grep -x "0 $(host_of 0) $(pid_of 0) none sleeping USAGE -"; }
  eventually shows_ranks
  end_job
}

@test "the binding is the kernel's" {
  start -n 1 --bind-to hwthread idle
  await_ranks 1
  local cpus
  cpus=$(status_field "$(pid_of 0)" Cpus_allowed_list)
  eventually_prints "$cpus" ask '.[].ranks[].binding'
  assert_equal "$(table "$LAUNCHER" | awk '$1 == 0 { print $4 }')" "$cpus"
  end_job
}

@test "ranks that sleep, are stopped and have exited" {
  program <<<'announce; is_rank 2 || idle'
  start -n 3 ./program
  await_ranks 3
  kill -STOP "$(pid_of 1)"
  eventually_prints '[["sleeping",true],["stopped",true],["exited",false]]' \
    ask '[.[].ranks[] | [.state, .memory_kb != null]]'
  shows_exit() { table "$LAUNCHER" | grep -x "2 $(host_of 2) $(pid_of 2) none exited - - -"; }
  eventually shows_exit
  end_job
}

@test "CPU and memory are each rank's own" {
  start -n 1 idle : -n 1 scenario uses_cpu_and_memory
  await_ranks 2
  eventually_prints '[true,true,true,true,"running"]' ask '.[].ranks |
    [.[1].cpu_ms >= 300, .[1].memory_kb >= 65536, .[0].cpu_ms < .[1].cpu_ms,
     .[0].memory_kb < 65536, .[1].state]'
  kill -STOP "$(pid_of 1)"
  eventually is_stopped "$(pid_of 1)"
  local usage
  usage=$(awk -v tick="$(getconf CLK_TCK)" -v page="$(getconf PAGESIZE)" \
    '{ printf "%.2f s %.1f MB", ($14 + $15) / tick, $24 * page / 2^20 }' "/proc/$(pid_of 1)/stat")
  eventually_prints "$usage" usage_of 1
  end_job
}

@test "any bytes in the command leave the JSON valid, and the row one line" {
  start -n 1 idle $'"],\\' $'a\nb\t' "" '%s%n[' é $'\xff\xc3'
  await_ranks 1
  eventually_prints '["idle","\"],\\","a\nb\t","","%s%n[","\u00e9","\ufffd\ufffd"]' \
    ask -a '.[].command'
  rterun --status "$LAUNCHER" --json | iconv -f UTF-8 -t UTF-8 >/dev/null
  assert_contains "$(rterun --status "$LAUNCHER" | sed -n 2p)" 'a\nb' '%s%n['
  end_job
}

@test "a spawned job has a number of its own" {
  start -n 1 scenario calls spawn
  await_ranks 1
  eventually_prints "$LAUNCHER.1 1 calls
$LAUNCHER.2 2 awaits_its_parent" ask '.[] | "\(.job) \(.size) \(.command[1])"'
  second() { rterun --status "$LAUNCHER.2" --json | jq -r '.[].waits[]'; }
  eventually_prints "ranks 0-1 of job 2 wait in a receive for rank 0 of job 1, tag 7" second
  run ! --separate-stderr rterun --status "$LAUNCHER.3"
  assert_message "no job $LAUNCHER.3"
  end_job
}

@test "a job on standing daemons is listed under their launcher, and they alone are not" {
  rterun --serve --name "status-$$" --host "$(uname -n):2${HOSTS:+,n1}"
  STANDING=status-$$
  background "$RTERUN" --attach --name "$STANDING" idle
  await_ranks 2
  local client=$LAUNCHER server
  server=$(daemon_of 0)
  LAUNCHER=$server
  eventually_prints "[$(pid_of 0),$(pid_of 1)]" ask '[.[].ranks[:2][].pid]'
  LAUNCHER=$client
  end_job
  eventually refute rows_of "$server"
}

@test "a stopped launcher is listed as that, and answers again when it goes on" {
  start -n 1 --host-timeout 600 idle
  await_ranks 1
  kill -STOP "$LAUNCHER"
  eventually is_stopped "$LAUNCHER"
  assert_equal "$(table "$LAUNCHER" | tail -n 1)" "$LAUNCHER - - - (stopped)"
  assert_equal "$(ask '.[] | [.state, .ranks]')" '["stopped",[]]'
  kill -CONT "$LAUNCHER"
  eventually_prints "$(pid_of 0)" ask '.[].ranks[].pid'
  end_job
}

@test "a frozen host does not hide the others" {
  use_hosts
  start -n 2 --host-timeout 600 idle
  await_ranks 2
  kill -STOP "$(daemon_of 1)"
  eventually_prints "[[\"sleeping\",$(pid_of 0)],[\"no answer\",null]]" \
    ask '[.[].ranks[] | [.state, .pid]]'
  assert_contains "$(table "$LAUNCHER")" "1 n2 - none no answer - - -"
  kill -CONT "$(daemon_of 1)"
  eventually_prints '["sleeping","sleeping"]' ask '[.[].ranks[].state]'
  end_job
}

@test "a launch that is still logging in is listed" {
  program agent <<<'[[ $1 == a ]] || await "$TEST_MARK/go"; exec local-agent "$@"'
  local slow=(--launch-agent "$PWD/agent" --host "a,b" --host-timeout 600)
  background "$RTERUN" "${slow[@]}" idle
  eventually_prints '["sleeping","starting"]' ask '[.[].ranks[].state]'
  end_job

  # To be bound, its ranks cannot even be placed yet.
  background "$RTERUN" "${slow[@]}" --bind-to hwthread idle
  eventually_prints "1 of 2 hosts are up; waiting for b" ask '.[].state'
  touch go
  eventually_prints '["sleeping","sleeping"]' ask '[.[].ranks[].state]'
  end_job
}

@test "another user sees nothing, not even as root of a user namespace" {
  need_cluster
  need_command setpriv
  cp "$RTERUN" /run/local/rterun
  start -n 1 idle
  await_ranks 1
  eventually_prints "$(pid_of 0)" ask '.[].ranks[].pid'
  run -0 as_nobody /run/local/rterun --status --json
  assert_equal "$output" "[]"
  # There it looks for root's sockets, and only the kernel's word keeps it out.
  if as_nobody unshare --map-root-user true; then
    run -0 as_nobody unshare --map-root-user /run/local/rterun --status --json
    assert_equal "$output" "[]"
  fi
  end_job
}

@test "asking does not disturb a job, up to its end" {
  start -n 3 scenario rings_until_told
  eventually_prints 3 ask '.[].size'
  for _ in {1..10}; do ask . >/dev/null; done
  touch go
  has_ended() { ! rterun --status "$LAUNCHER" &>/dev/null; }
  eventually has_ended
  finish 0
  assert_equal "$stderr" ""
  assert_repeats 3 ok
}
