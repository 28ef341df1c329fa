#!/usr/bin/env bats
# Hosts that lack rterun, are slow to answer, or are only pretended.

load helpers
load faults
load unlike_hosts

CACHE=$LOGIN_HOME/.cache/rte

kept_copies() { find "$CACHE" -type f; }

assert_one_good_copy() {
  assert_equal "$(kept_copies | wc -l)" 1
  cmp "$RTERUN" "$(kept_copies)"
}

give_hosts_their_own_homes() { login_runs "HOME=$OWN"; }

# Sending rterun

@test "a host that has this rterun costs one login, and keeps nothing" {
  count_logins
  job 0 --host n1,n2 hostname
  assert_equal "$(logins)" "n1 n2"
  refute test -e "$CACHE"
}

@test "a host without rterun is sent it, at the cost of one more login the first time" {
  hide_rterun
  give_hosts_their_own_homes
  on n2 cp "$BUILD/rterun" "$RTERUN"
  count_logins
  job 0 --host n1,n2,n3 exchange 1
  assert_repeats 3 ok
  assert_equal "$stderr" ""
  assert_equal "$(logins)" "n1 n1 n2 n3 n3"
  job 0 --host n1,n2,n3 exchange 1
  assert_equal "$(logins)" "n1 n2 n3"
}

@test "the copy is whole and private, whatever the umask" {
  hide_rterun
  login_runs "umask 0"
  job 0 --host n1 true
  assert_one_good_copy
  assert_equal "$(stat -c %a "$CACHE" "$(kept_copies)")" $'700\n700'
}

@test "a host that was sent rterun sends it on to those below it" {
  RTERUN=$BUILD/radix2/rterun
  hide_rterun
  give_hosts_their_own_homes
  job 0 --host 'n[1-7]' sh -c 'echo "${SSH_CONNECTION%% *}"'
  assert_lines 10.77.0.{250,250,1,1,2,2,3}
}

@test "a host with another build at that path is sent this one" {
  hide_rterun
  on n1 cp "$BUILD/binomial/rterun" "$RTERUN"
  job 0 --host n1 exchange 1
  assert_one_good_copy
  on n1 cmp "$BUILD/binomial/rterun" "$RTERUN"
  count_logins
  job 0 --host n1 exchange 1
  assert_equal "$(logins)" n1
}

@test "so is a host with another version there" {
  version=$(rterun --version | grep -om1 '[0-9]*\.[0-9]*\.[0-9]*')
  sed "s/${version//./\\.}/${version//[0-9]/9}/g" "$RTERUN" >other
  chmod +x other
  hide_rterun
  on n1 mv other "$RTERUN"
  job 0 --host n1 exchange 1
  assert_one_good_copy
}

@test "two builds keep their copies side by side" {
  count_logins
  for expected in "n1 n1" n1; do
    for tree in "$BUILD" "$BUILD/binomial"; do
      cp -p "$tree/rterun" "$OWN/rterun"
      RTERUN=$OWN/rterun job 0 --host n1 true
      assert_equal "$(logins)" "$expected"
    done
  done
}

@test "launches that race for one home directory all succeed, and leave one good copy" {
  hide_rterun
  for _ in 1 2 3; do
    rterun --host 'n[1-7]' true 3>&- &
    racers+=($!)
  done
  for racer in "${racers[@]}"; do wait "$racer"; done
  assert_one_good_copy
}

@test "a copy that is damaged on the way is neither run nor kept" {
  hide_rterun
  program agent <<<'stdbuf -o0 tr Q R | ssh "$@"'
  job 125 --host-timeout 10 --launch-agent "$PWD/agent" --host n1 touch ran
  assert_message "on n1"
  refute test -e ran
  assert_equal "$(kept_copies)" ""
}

@test "a kept copy that has been cut short is replaced" {
  hide_rterun
  job 0 --host n1 true
  for size in 20000 0; do
    truncate --size $size "$(kept_copies)"
    job 0 --host n1 true
    assert_one_good_copy
  done
}

@test "what a login shell prints does not disturb the sending" {
  hide_rterun
  login_runs 'echo Welcome; seq 20000; echo "a warning" >&2; printf "no newline"'
  job 0 --host n1 hostname
  assert_lines n1
}

@test "a home directory may have spaces and quotes in its name" {
  hide_rterun
  mkdir "it's my home"
  login_runs 'HOME=$(echo "$TEST_MARK"/it*)'
  job 0 --host n1 hostname
  cmp "$RTERUN" it*/.cache/rte/*
}

@test "a home directory that cannot be written is named" {
  hide_rterun
  login_runs HOME=/proc
  job 125 --host n1 true
  assert_message "on n1" /proc/.cache
}

@test "another architecture is named, with the way out" {
  hide_rterun
  pretend_architecture n2 sparc64
  job 125 --host n1,n2 idle
  assert_message n2 sparc64 "$(uname -m)" --remote-rterun
}

@test "a missing shared library is named, with the way out, every time" {
  need_command "$BUILD/api/scenario" # its own launcher, and unlike rterun never static
  RTERUN=$BUILD/api/scenario
  hide_rterun
  rename_library "$RTERUN" libhwloc libnever
  for _ in 1 2; do
    job 125 --host n1 anything
    assert_message n1 libnever.so install
  done
}

@test "--remote-rterun names one that is there already" {
  hide_rterun
  on n1 cp "$BUILD/rterun" "$OWN/their rterun"
  job 0 --remote-rterun "$OWN/their rterun" --host head,n1 hostname
  assert_lines head n1
  refute test -e "$CACHE"
}

@test "with --remote-rterun nothing is sent, even if that is missing or another build" {
  job 125 --remote-rterun "$OWN/absent" --host n1 true
  assert_message "on n1" "$OWN/absent"
  job 125 --remote-rterun "$BUILD/binomial/rterun" --host n1 true
  assert_message n1
  refute test -e "$CACHE"
}

# Slow hosts

# An agent whose logins to n2 wait for the file go.
hold_up_n2() { program agent <<<'[[ $1 != n2 ]] || await "$TEST_MARK/go"; exec ssh "$@"'; }

@test "on a terminal a slow launch shows who is awaited, on one line that is then erased" {
  hold_up_n2
  start_on_terminal "rterun --launch-agent $PWD/agent --host n1,n2,n3 echo started"
  eventually shows '2 of 3.*n2'
  touch go
  finish 0
  assert_equal "$(final_screen)" $'started\nstarted\nstarted'
}

@test "a message takes the place of the progress line" {
  program agent <<<'await "$TEST_MARK/go"; echo "no luck" >&2; exit 255'
  start_on_terminal "rterun --launch-agent $PWD/agent --host n2 true"
  eventually shows n2
  touch go
  finish 125
  stderr=$(final_screen)
  assert_message "no luck"
}

@test "no progress is shown in a file, nor for a job that is merely long" {
  program agent <<<'sleep 2; exec ssh "$@"'
  job 0 --launch-agent "$PWD/agent" --host n1 true
  assert_equal "$stderr" ""
  start_on_terminal "rterun -n 1 sleep 2"
  finish 0
  assert_equal "$output" ""
}

@test "--launch-retries waits for a host that is still booting" {
  firewall "tcp dport 22 reject with tcp reset" n2
  program agent <<<'ssh "$@" || { touch "$TEST_MARK/refused"; exit 255; }'
  start --launch-retries 60 --launch-agent "$PWD/agent" --host n1,n2 hostname
  eventually test -e refused
  open_firewalls
  finish 0
  assert_lines n1 n2
  assert_equal "$stderr" ""
}

@test "--launch-retries N tries N more times, and then gives the last reason" {
  program agent <<<'cd "$TEST_MARK"; echo >>tries; echo "try $(wc -l <tries)." >&2; exit 255'
  job 125 --launch-agent "$PWD/agent" --host n1 true
  assert_message "on n1" "try 1."
  rm tries
  job 125 --launch-retries 2 --launch-agent "$PWD/agent" --host n1 true
  assert_message "on n1" "try 3."
}

@test "a login that hangs is tried again too" {
  program agent <<<'mkdir "$TEST_MARK/tried" && exec sleep 600; exec local-agent "$@"'
  job 0 --launch-retries 1 --host-timeout 3 --launch-agent "$PWD/agent" --host n1 echo started
  assert_lines started
}

@test "Ctrl-C ends the retries" {
  program agent <<<'touch "$TEST_MARK/tried"; exit 255'
  start --launch-retries 600 --launch-agent "$PWD/agent" --host n1 true
  eventually test -e tried
  kill -INT "$LAUNCHER"
  finish 130
}

# Pretend hosts

@test "--emulate gives each pretend host a daemon of its own" {
  program <<<'echo "$RTE_HOST" >"host.$PMI_RANK"; idle'
  start --emulate 3 -N 1 ./program
  await_ranks 3
  assert_equal "$(cat host.*)" "$(printf '%s\n' host{1..3})"
  assert_equal "$(for rank in 0 1 2; do daemon_of $rank; done | sort -u | wc -l)" 3
  kill -KILL "$(daemon_of 2)"
  finish 125
  assert_message "lost host host3"
}

@test "each pretend host has as many slots as this one" {
  cores=$(rterun echo | wc -l)
  job 0 --emulate 2 printenv RTE_HOST
  assert_equal "$(sort <<<"$output" | uniq -c | xargs)" "$cores host1 $cores host2"
}

@test "--emulate needs neither ssh, nor root, nor a network" {
  need_command setpriv
  hide_rterun
  cd /
  run -0 unshare --net setpriv --reuid 65534 --regid 65534 --clear-groups env PATH=/nowhere \
    "$RTERUN" --emulate 3 -N 1 "$(command -v printenv)" RTE_HOST
  assert_lines host{1..3}
}

@test "pretend hosts form a real tree" {
  RTERUN=$BUILD/radix2/rterun
  job 0 --emulate 9 -N 1 --display-tree exchange 30
  assert_contains "$output$stderr" host{1..9}
  assert_equal "$(grep -cx ok <<<"$output")" 9
}

@test "an MPICH program runs on pretend hosts" {
  need_command mpi-mpich4
  job 0 --emulate 3 -N 1 mpi-mpich4 hello
  assert_lines "rank "{0..2}" of 3, sum 3"
}

@test "RTE_HOST names real hosts too" {
  RTE_HOST=stale job 0 --host head,n1 printenv RTE_HOST
  assert_lines head n1
}

@test "a host of another architecture runs its own rterun, even if it sees our copy" {
  hide_rterun
  job 0 --host n1 true
  for copy in "$LOGIN_HOME"/.cache/rte/*; do printf '\177ELF of another kind' >"$copy"; done
  pretend_architecture n2 sparc64
  on n2 cp "$BUILD/rterun" "$RTERUN"
  job 0 --host n2 hostname
  assert_equal "$output" n2
}
