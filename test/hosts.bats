#!/usr/bin/env bats
# Reaching hosts: agents, logins, firewalls and names, and what is said when a host cannot be used.

load helpers
load faults

@test "ranks fill the slots of each host in turn" {
  run -0 rterun -n 5 --host n1:2,head:1,n2:4 -l hostname
  assert_lines "[0] n1" "[1] n1" "[2] head" "[3] n2" "[4] n2"
}

@test "more ranks than slots are refused, unless --oversubscribe" {
  job 2 -n 5 --host n1:1,n2:2 hostname
  assert_message 5 3 --oversubscribe
  job 0 -n 5 --host n1:1,n2:2 --oversubscribe hostname
  assert_lines n1 n1 n2 n2 n2
}

@test "a local job needs no network and no agent" {
  run -0 unshare --net "$RTERUN" --launch-agent false -n 2 exchange 1
  assert_repeats 2 ok
}

@test "the launch host needs no agent under any of its names and addresses" {
  for name in head localhost 127.0.0.1 10.77.0.250; do
    job 0 --launch-agent false --host "$name" hostname
    assert_equal "$output" head
  done
}

@test "--launch-agent CMD is called as CMD HOST COMMAND, once for each host" {
  program agent <<<'echo "$# $1 $2" >>"$TEST_MARK/calls"; exec ssh "$2" "$3"'
  job 0 --launch-agent "$PWD/agent word" --host n1:2,n2:2 hostname
  assert_lines n1 n1 n2 n2
  run cat calls
  assert_lines "3 word n1" "3 word n2"
}

@test "hosts are logged in to all at once" {
  program agent <<<'cd "$TEST_MARK"; touch "$1"; await n1 n2 n3; exec ssh "$@"'
  job 0 --launch-agent "$PWD/agent" --host n1,n2,n3 hostname
  assert_lines n1 n2 n3
}

@test "dotted host names stay whole" {
  ssh_config node.east.test "HostName n1"
  ssh_config node.west.test "HostName n2"
  job 0 --host node.east.test,node.west.test,10.77.0.3,10.77.0.4 -l hostname
  assert_lines "[0] n1" "[1] n2" "[2] n3" "[3] n4"
  job 1 --host node.west.test false
  assert_message "rank 0 on node.west.test "
}

@test "variables that describe the launch host or login stay behind, unless -x sends them" {
  program <<<'echo "$HOME $USER ${DISPLAY-none} ${XDG_RUNTIME_DIR-none} ${SSH_AUTH_SOCK-none}"'
  export HOME=$PWD USER=me DISPLAY=:9 XDG_RUNTIME_DIR=$PWD SSH_AUTH_SOCK=$PWD/agent
  job 0 --host n1 ./program
  assert_equal "$output" "$LOGIN_HOME root none none none"
  job 0 --host n1 -x DISPLAY -x HOME ./program
  assert_equal "$output" "$PWD root :9 none none"
}

@test "the environment appears in no argument list" {
  PASSWORD=open-sesame start --host n1 idle
  await_ranks 1
  ps -eww -o args >commands
  grep -q -- --rte-daemon commands
  refute grep open-sesame commands
  kill "$LAUNCHER"
  finish 143
}

@test "a job runs behind firewalls that admit only ssh" {
  admit_only_ssh drop
  job 0 --host head:2,n1:2,n2:2 exchange 2
  assert_repeats 6 ok
}

@test "a job runs from a host whose name nobody can resolve" {
  run -0 unshare --uts sh -c 'hostname nowhere && exec "$@"' sh \
    "$RTERUN" --host nowhere,n1,n2 exchange 100
  assert_repeats 3 ok
}

@test "what a login shell prints is skipped" {
  login_runs 'echo Welcome; seq 20000; echo "a warning" >&2; printf "\0\1\377 no newline"'
  job 0 --host n1,n2 hostname
  assert_lines n1 n2
}

@test "a command or a tunnel in ssh's configuration is left to the user's own logins" {
  ssh_config 'n*' $'RemoteCommand tmux\nLocalForward 40000 localhost:22\nExitOnForwardFailure yes'
  job 0 --host n1,n2 hostname
  assert_lines n1 n2
}

@test "rterun runs from a path with spaces and quotes" {
  local directory="it's a \"\$path\"; (really)"
  mkdir "$directory"
  cp "$RTERUN" "$directory"
  RTERUN=$PWD/$directory/rterun job 0 --host n1,n2 hostname
  assert_lines n1 n2
}

@test "a low soft limit on open files is raised for the daemons and restored for the ranks" {
  program <<<'pmi_init; pmi_barrier; pmi_finalize; ulimit -Sn'
  login_runs "ulimit -Sn 64"
  run -0 prlimit --nofile=64: "$RTERUN" --host head:80,n1:80 ./program
  assert_repeats 160 64
}

@test "a hard limit on open files that is too low is a named error" {
  run --separate-stderr -125 prlimit --nofile=64:64 "$RTERUN" -n 80 idle
  assert_message "on head" "Too many open files"
}

@test "an unknown host is named, in the words of ssh" {
  job 125 --host n1,nowhere,n2 idle
  assert_message "on nowhere" "Could not resolve hostname"
}

@test "a refused login is named" {
  job 125 --host n1,stranger@n2 idle
  assert_message n2 "Permission denied"
}

@test "a refused connection is named" {
  firewall "tcp dport 22 reject with tcp reset" n2
  job 125 --host n1,n2 idle
  assert_message "on n2" "Connection refused"
}

@test "ssh does not stop to ask about an unknown host key, even on a terminal" {
  ssh_config n2 "UserKnownHostsFile /dev/null"
  run -125 timeout "$DEADLINE" script -qec "rterun --host-timeout 600 --host n1,n2 idle" /dev/null
  assert_contains "$output" "on n2" "Host key verification failed"
}

@test "a host that never answers the login is given up" {
  freeze n2
  job 125 --host-timeout 3 --host head,n2 idle
  assert_message "on n2"
}

@test "a job that has failed does not wait for a login that hangs" {
  freeze n2
  job 3 --host-timeout 600 --host head,n2 sh -c 'exit 3'
}

@test "an agent that never answers is given up and ended, with its children" {
  program agent <<<'trap "" TERM HUP; sleep 600'
  job 125 --host-timeout 1 --launch-agent "$PWD/agent" --host head,n2 idle
  assert_message "on n2"
}

@test "Ctrl-C ends a launch that is waiting for an agent" {
  program agent <<<'touch "$TEST_MARK/called"; exec sleep 600'
  start --host-timeout 600 --launch-agent "$PWD/agent" --host n1 idle
  eventually test -e called
  kill -INT "$LAUNCHER"
  finish 130
}

@test "an agent that does not exist is named" {
  job 125 --launch-agent no-such-agent --host n1 true
  assert_message "on n1" no-such-agent
}

@test "an agent that exits 0 without starting a daemon is a failure" {
  job 125 --launch-agent echo --host n1 true
  assert_message "on n1"
}

@test "an rterun that --remote-rterun names, and one host lacks, is named" {
  for host in head n1; do on "$host" cp "$RTERUN" /run/local/rterun; done
  job 125 --remote-rterun /run/local/rterun --host n1,n2 idle
  assert_message "on n2" /run/local/rterun "No such file or directory"
}

@test "a program missing on one host is named" {
  on n1 cp "$(command -v sleep)" /run/local/nap
  job 127 --host n1:2,n2:2 /run/local/nap 600
  assert_message "on n2" /run/local/nap "No such file or directory"
}

@test "a directory missing on one host is named" {
  for host in head n1; do on "$host" mkdir /run/local/work; done
  cd /run/local/work
  job 125 --host n1:2,n2:2 sleep 600
  assert_message "on n2" /run/local/work "No such file or directory"
}
