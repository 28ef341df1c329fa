#!/usr/bin/env bats
# Daemons that stay up between jobs: --serve, --attach and --stop.
# variants: ssh radix2

load helpers
load faults
load unlike_hosts

teardown() {
  [[ ${TEST_MARK-} ]] || return 0
  local name
  for name in "" red blue; do rterun --stop ${name:+--name "$name"} 2>/dev/null || true; done
  restore_hosts
}

# In the radix-2 tree n1 and n2 are the launcher's children, and n3 and n4 are n1's.
serve() { rterun --serve --host head:2,n1:2,n2:2,n3:2,n4:2 "$@"; }

# Runs a job that must exit with status $1, and sets output and stderr.
attach() { run "-$1" --separate-stderr rterun --attach "${@:2}"; }

# Starts a job from a new directory called $1, and stays there.
begin() {
  mkdir -p "$TEST_MARK/$1"
  cd "$TEST_MARK/$1" || return
  background "$RTERUN" --attach "${@:2}"
  echo "$LAUNCHER" >client
}

# Goes back to a job, so that LAUNCHER, `finish` and `pid_of` mean that one.
turn_to() {
  cd "$TEST_MARK/$1" || return
  LAUNCHER=$(<client)
}

# Starts a job called $1, with a rank on each of the hosts $2 that waits to be released.
hold() {
  program "$TEST_MARK/$1-rank" <<<'pmi_init; announce; await go; pmi_exchange 2; pmi_finalize'
  begin "$1" --host "$2" "$TEST_MARK/$1-rank"
  await_ranks "$(tr , '\n' <<<"$2" | wc -l)"
}

# That job must still be able to finish.
release() {
  turn_to "$1"
  touch go
  finish 0
}

daemon_on() {
  rterun --attach --host "$1" sh -c 'exec awk "/^PPid/ { print \$2 }" /proc/$PPID/status'
}

runs_on() { [[ $(rterun --attach --host "$1" hostname) == "$1" ]]; }

as_nobody() { env --chdir / setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; }

descriptors_of() { find "/proc/$1/fd" -mindepth 1 | wc -l; }
has_descriptors() { (($(descriptors_of "$1") <= $2)); }

# Starting and stopping

@test "the logins are over when --serve returns, and no job needs another" {
  count_logins
  run -0 serve
  assert_equal "$(logins)" "n1 n2 n3 n4"
  for _ in 1 2 3; do
    attach 0 hostname
    assert_lines head head n1 n1 n2 n2 n3 n3 n4 n4
  done
  assert_equal "$(logins)" ""
}

@test "with no host list this host alone stands" {
  rterun --serve --launch-agent false
  attach 0 -n 9 hostname
  assert_repeats 9 head
}

@test "--serve fails as a launch does, and leaves nothing" {
  run -125 --separate-stderr rterun --serve --host n1,nowhere
  assert_message "on nowhere" "Could not resolve hostname"
  eventually nothing_is_left
}

@test "Ctrl-C ends a --serve that is waiting for a host" {
  program agent <<<'touch "$TEST_MARK/called"; exec sleep 600'
  background "$RTERUN" --serve --host-timeout 600 --launch-agent "$PWD/agent" --host n1
  eventually test -e called
  kill -INT "$LAUNCHER"
  finish 130
  eventually nothing_is_left
}

@test "the daemons keep none of the caller's descriptors" {
  mkfifo pipe
  serve >pipe 2>&1 7>&1 &
  timeout "$DEADLINE" cat pipe
  wait $!
  runs_on n1
}

@test "the daemons outlive the terminal that started them" {
  need_command script
  timeout "$DEADLINE" script -qec "rterun --serve --host n1" /dev/null
  runs_on n1
}

@test "the daemons are gone when --stop returns, and have left no file" {
  mkdir tmp
  export TMPDIR=$PWD/tmp HOME=$PWD/tmp XDG_RUNTIME_DIR=$PWD/tmp
  serve
  daemons=$(for host in head n1 n2 n3 n4; do daemon_on $host; done)
  run -0 rterun --stop
  for daemon in $daemons; do is_gone "$daemon"; done
  assert_equal "$output" ""
  assert_equal "$(ls -A tmp)" ""
}

@test "--stop ends the jobs that are running, and their clients say so" {
  serve
  hold a head,n3
  rterun --stop
  is_gone "$(pid_of 0)"
  is_gone "$(pid_of 1)"
  finish 143
  assert_message stopped
}

@test "--attach and --stop say when there are no daemons" {
  attach 125 true
  assert_message --serve
  run -125 --separate-stderr rterun --stop --name red
  assert_message red
}

@test "a second --serve of one name is refused, and harms nothing" {
  serve
  run -125 --separate-stderr serve
  assert_message already --stop
  runs_on n3
}

@test "of several --serve at once, exactly one succeeds" {
  for _ in 1 2 3 4; do
    { rterun --serve --host n1 && echo won; } >>winners 2>/dev/null &
    racers+=($!)
  done
  wait "${racers[@]}" || true
  assert_equal "$(<winners)" won
  runs_on n1
}

@test "--name tells sets of daemons apart" {
  rterun --serve --name red --host n1
  rterun --serve --name blue --host n2
  attach 0 --name red hostname
  assert_lines n1
  attach 125 hostname
  rterun --stop --name red
  attach 125 --name red hostname
  attach 0 --name blue hostname
  assert_lines n2
}

@test "a launcher that was killed takes its daemons and jobs along, and frees its name" {
  serve
  hold a head,n3
  kill -KILL "$(daemon_of 0)"
  finish 125
  assert_message
  eventually nothing_is_left
  attach 125 true
  serve
  runs_on n3
}

@test "another user can neither attach nor stop, and may serve under the same name" {
  need_command setpriv
  hide_rterun
  rterun --serve
  run -125 as_nobody "$RTERUN" --attach -n 1 id -u
  run -125 as_nobody "$RTERUN" --stop
  as_nobody "$RTERUN" --serve
  assert_equal "$(as_nobody "$RTERUN" --attach -n 1 id -u)" 65534
  as_nobody "$RTERUN" --stop
  attach 0 -n 1 id -u
  assert_lines 0
}

@test "the kernel says who the user is: root of a user namespace is a stranger" {
  need_command setpriv
  as_nobody unshare --map-root-user true || skip "needs user namespaces"
  hide_rterun
  rterun --serve
  run -125 as_nobody unshare --map-root-user "$RTERUN" --attach -n 1 id -u
  run -125 as_nobody unshare --map-root-user "$RTERUN" --stop
  rterun --stop
  as_nobody unshare --map-root-user "$RTERUN" --serve
  attach 125 -n 1 true
  as_nobody unshare --map-root-user "$RTERUN" --stop
}

# An attached job is like a fresh one

@test "ranks have the caller's stdin, stdout and stderr" {
  serve
  program <<<'echo "out $(cksum)"; echo err >&2'
  attach 0 --host n3,head -l ./program < <(seq 300000)
  assert_lines "[0] out $(seq 300000 | cksum)" "[1] out $(cksum </dev/null)"
  assert_equal "$(sort <<<"$stderr")" $'[0] err\n[1] err'
}

@test "ranks see a terminal if the caller has one" {
  need_command script
  serve
  timeout "$DEADLINE" script -qec "rterun --attach --host head,n3 test -t 1" /dev/null
  attach 1 --host n3 test -t 1
}

@test "ranks have the caller's variables, not those of --serve or of an earlier job" {
  COLOUR=red SHAPE=round serve
  program <<<'echo "${COLOUR-none} ${SHAPE-none}"'
  COLOUR=blue attach 0 --host head,n3 ./program
  assert_repeats 2 "blue none"
  attach 0 --host head,n3 ./program
  assert_repeats 2 "none none"
}

@test "ranks have the caller's directory and PATH, though those of --serve are gone" {
  mkdir old new
  (cd old && serve)
  rmdir old
  cd new
  mkdir bin
  program bin/where <<<'pwd -P'
  PATH=$PWD/bin:$PATH attach 0 --host head,n3 where
  assert_repeats 2 "$(pwd -P)"
}

@test "ranks on the launch host have the caller's login variables too" {
  DISPLAY=:1 SSH_AUTH_SOCK=old serve
  DISPLAY=:2 attach 0 --host head,n3 sh -c 'echo "$RTE_HOST ${DISPLAY-none} ${SSH_AUTH_SOCK-none}"'
  assert_lines "head :2 ${SSH_AUTH_SOCK-none}" "n3 none none"
}

@test "a host that was not served joins when a job names it, and stays" {
  serve
  count_logins
  runs_on n5
  runs_on n5
  assert_equal "$(logins)" n5
}

@test "output files are written from the caller's directory" {
  serve
  mkdir elsewhere
  cd elsewhere
  attach 0 --host head,n3 --output-filename logs hostname
  assert_equal "$(cat logs/rank.{0,1}/stdout)" $'head\nn3'
}

@test "status and message are those of a fresh launch" {
  serve
  for command in "exit 0" "exit 7" 'kill -SEGV $$'; do
    run --separate-stderr rterun --host n3 sh -c "$command"
    expected=$stderr
    attach "$status" --host n3 sh -c "$command"
    assert_equal "$stderr" "$expected"
  done
  attach 127 --host n3 ./absent
  assert_message ./absent "on n3"
  attach 124 --timeout 0.2 --host n3 idle
}

@test "the caller's signals reach the ranks" {
  serve
  program <<<'trap "touch got.$PMI_RANK" USR1; announce; await never'
  begin a --host head,n3 "$PWD/program"
  await_ranks 2
  kill -USR1 "$LAUNCHER"
  eventually test -e got.0 -a -e got.1
  kill -INT "$LAUNCHER"
  finish 130
  is_gone "$(pid_of 1)"
}

@test "Ctrl-Z stops the caller's job and no other" {
  serve
  hold a head,n3
  set -m
  hold b head,n3
  set +m
  kill -TSTP "$LAUNCHER"
  eventually is_stopped "$(pid_of 1)"
  eventually is_stopped "$LAUNCHER"
  release a
  turn_to b
  kill -CONT "$LAUNCHER"
  release b
}

@test "a reader that goes away ends the job with status 141" {
  serve
  rterun --attach --host head,n3 yes | head -n 1
  assert_equal "${PIPESTATUS[0]}" 141
  runs_on n3
}

@test "several programs, mapping and binding work as in a fresh launch" {
  serve
  program <<<'echo "$1 $(uname -n) $(grep Cpus_allowed_list /proc/self/status)"'
  job=(--map-by node --bind-to core -l -n 2 ./program first : -n 4 ./program second)
  run -0 rterun --host head:2,n1:2,n2:2,n3:2,n4:2 "${job[@]}"
  expected=("${lines[@]}")
  attach 0 "${job[@]}"
  assert_lines "${expected[@]}"
}

@test "an MPICH program runs, again and again" {
  need_command mpi-mpich4
  serve
  run -0 rterun --host head,n1,n3 mpi-mpich4 hello
  expected=("${lines[@]}")
  for _ in 1 2; do
    attach 0 --host head,n1,n3 mpi-mpich4 hello
    assert_lines "${expected[@]}"
  done
}

@test "what a job spawns writes to the same caller, and is waited for" {
  need_command "$BUILD/api/scenario"
  serve
  attach 0 -n 1 "$BUILD/api/scenario" spawns_a_script 'sleep 0.2; echo out $PMI_RANK' ""
  assert_lines ok "out 0" "out 1"
}

@test "--dry-run and the displays are refused" {
  serve
  for option in --dry-run --display-map --display-tree --report-bindings; do
    attach 2 $option touch ran
    assert_message
  done
  refute test -e ran
}

# Jobs side by side

@test "jobs share the slots, and give them back" {
  serve
  begin a -n 5 idle
  await_ranks 5
  attach 0 -n 3 hostname
  assert_lines n2 n3 n3
  attach 2 -n 6 hostname
  assert_message --oversubscribe
  attach 0 -n 6 --oversubscribe true
  kill "$LAUNCHER"
  finish 143
  attach 0 -n 10 true
}

@test "jobs share names, and a name goes with its job" {
  serve
  program owner <<<'pmi_init; pmi_must "cmd=publish_name service=door port=p7"; idle'
  program seeker <<<'pmi_init; pmi_show "cmd=lookup_name service=door"; pmi_finalize'
  begin a --host n3 "$PWD/owner"
  await_ranks 1
  attach 0 --host n2 ../seeker
  assert_contains "$output" port=p7
  kill "$LAUNCHER"
  finish 143
  attach 0 --host n2 ../seeker
  refute grep port=p7 <<<"$output"
}

@test "jobs that start at once each get their own output" {
  serve
  for name in {1..12}; do
    begin "$name" -n 5 --map-by node --oversubscribe sh -c "exchange 2 >/dev/null && echo $name"
  done
  for name in {1..12}; do
    turn_to "$name"
    finish 0
    assert_repeats 5 "$name"
  done
}

@test "a job that fails touches no other" {
  serve
  hold a head,n3
  hold b head,n3
  kill -KILL "$(pid_of 1)"
  finish 137
  release a
  assert_equal "$stderr" ""
}

@test "a stalled reader holds up no other job, and loses nothing" {
  serve
  program <<<'announce; exec head -c 30M <(yes)'
  mkdir a
  mkfifo a/out
  begin a --host head,n3 "$PWD/program"
  exec 5<out
  await_ranks 2
  eventually has_stalled "$(pid_of 1)"
  assert_equal "$(rterun --attach --host head,n3 ../program | wc -c)" $((60 << 20))
  assert_equal "$(wc -c <&5)" $((60 << 20))
  finish 0
}

@test "a client that is frozen holds up neither another job nor --stop" {
  serve
  program <<<'announce; exec yes'
  mkdir a
  ln -s /dev/null a/out
  begin a --host head,n3 "$PWD/program"
  await_ranks 2
  kill -STOP "$LAUNCHER"
  runs_on n3
  rterun --stop
  kill -CONT "$LAUNCHER"
  finish 125
}

@test "a killed client takes its own job along, and no other" {
  serve
  hold a head,n3
  hold b head,n3
  kill -KILL "$LAUNCHER"
  eventually is_gone "$(pid_of 0)"
  eventually is_gone "$(pid_of 1)"
  release a
}

# Lost hosts

@test "a lost host fails only the jobs on it, and is left out of later ones" {
  serve
  hold a head,n1,n3
  hold b n1,n2
  kill -KILL "$(daemon_of 1)"
  finish 125
  assert_message "lost host n2"
  release a
  attach 0 hostname
  assert_lines head head n1 n1 n3 n3 n4 n4
}

@test "a host that falls silent while no job runs is given up" {
  serve --host-timeout 3
  login=$(processes_like "^ssh .* n2 ")
  cut_link n2
  eventually is_gone "$login"
  attach 0 hostname
  assert_lines head head n1 n1 n3 n3 n4 n4
}

@test "the hosts below a lost one lose their jobs, and come back as the launcher's children" {
  RTERUN=$BUILD/radix2/rterun
  serve
  hold aside head,n2
  hold below n3
  kill -KILL "$(daemon_on n1)"
  finish 125
  assert_message "lost host n1"
  eventually runs_on n3
  eventually runs_on n4
  assert_equal "$(status_field "$(processes_like "^ssh .* n3 ")" PPid)" "$(daemon_on head)"
  release aside
  attach 0 exchange 100
  assert_repeats 8 ok
}

# Wear

@test "descriptors and memory stay flat over hundreds of jobs, good and bad" {
  expect_flat_memory
  serve
  rounds() {
    for _ in $(seq "$1"); do
      rterun --attach --host head,n3 echo hello >/dev/null
      refute rterun --attach --host head,n3 false
      refute rterun --attach --host head,n3 ./absent
      refute rterun --attach -n 99 true
    done 2>/dev/null
  }
  rounds 25
  local -A descriptors memory
  for host in head n1 n3; do
    pid=$(daemon_on $host)
    descriptors[$pid]=$(descriptors_of "$pid")
    memory[$pid]=$(status_field "$pid" RssAnon)
  done
  rounds 100
  for pid in "${!memory[@]}"; do
    eventually has_descriptors "$pid" "${descriptors[$pid]}"
    growth_kb=$(($(status_field "$pid" RssAnon) - ${memory[$pid]}))
    ((growth_kb < 512)) || fail "process $pid grew by $growth_kb KB"
  done
}

@test "ranks on the launch host have the caller's umask" {
  umask 022
  serve
  umask 077
  attach 0 --host head sh -c umask
  assert_equal "$output" 0077
}

@test "a job that needs a lost host is told which" {
  serve
  hold doomed n4
  kill -KILL "$(daemon_of 0)"
  finish 125
  attach 2 --host n4 true
  assert_message n4 lost
}
