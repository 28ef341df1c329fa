#!/usr/bin/env bats
# --check: a line for each host, and under it each problem with its fix.

load helpers
load faults
load unlike_hosts

# Runs a check that must exit with status $1, and say all that it has to say on stdout.
check() {
  job "$1" --check "${@:2}"
  assert_equal "$stderr" ""
}

# The line of host $1, and those under it.
report_on() { awk -v host="$1" '/^[^ ]/ { wanted = $1 == host } wanted' <<<"$output"; }

assert_healthy() {
  [[ $(report_on "$1") == "$1 "*"login ok"* && $(report_on "$1" | wc -l) == 1 ]] ||
    fail "expected one good line for $1 in:" "$output"
}

# Host $1 has a fix, and its report contains each of the other arguments.
assert_problem() { assert_contains "$(report_on "$1")" "fix: " "${@:2}"; }

# Gives each of the hosts a copy of the program $1, as $OWN/program.
install_on() {
  local host
  for host in "${@:2}"; do on "$host" cp "$1" "$OWN/program"; done
}

@test "a healthy host gets one line, which tells everything that was checked" {
  check 0 --host head,n1,n2 hostname
  assert_equal "$(cut -d' ' -f1 <<<"$output" | xargs)" "head n1 n2"
  assert_contains "$(report_on n2)" "login ok" "$(uname -m)" " $(rterun echo | wc -l) core" \
    "directory ok" "program identical" "libraries found" "direct link ok"
}

@test "the program is optional, and is never run" {
  check 0 --host n1
  assert_healthy n1
  refute grep program <<<"$output"
  program <<<'touch ran'
  check 0 --host n1 ./program
  refute test -e ran
}

@test "with no host list this host is checked" {
  check 0 --launch-agent false hostname
  assert_healthy localhost
}

@test "a host is listed once, however often it is named" {
  printf '%s\n' n1 "n2 slots=4" n1 >hosts
  check 0 --hostfile hosts
  assert_equal "${#lines[@]}" 2
}

@test "the cores are each host's own" {
  (($(rterun echo | wc -l) > 1)) || skip "needs two cores"
  login_runs '[[ $(uname -n) != n2 ]] || taskset -cp 0 $$'
  check 0 --host n1,n2
  assert_contains "$(report_on n1)" " cores,"
  assert_contains "$(report_on n2)" " 1 core,"
}

@test "each login that fails has its own fix, and the other hosts are still checked" {
  ssh_config n3 "UserKnownHostsFile /dev/null"
  firewall "tcp dport 22 reject with tcp reset" n4
  check 1 --host nowhere,n1,stranger@n2,n3,n4,n5 hostname
  assert_problem nowhere "Could not resolve" /etc/hosts
  assert_problem n2 "Permission denied" "ssh-copy-id stranger@n2"
  assert_problem n3 "Host key" "ssh n3"
  assert_problem n4 "Connection refused"
  assert_healthy n1
  assert_healthy n5
}

@test "a host that never answers is given up" {
  freeze n2
  check 1 --host-timeout 3 --host n1,n2
  assert_problem n2 "no answer"
  assert_healthy n1
}

@test "a host is not blamed for the failure of the one above it in the tree" {
  RTERUN=$BUILD/radix2/rterun check 1 --host 'nowhere,n[2-7]'
  assert_problem nowhere
  for host in n{2..7}; do assert_healthy "$host"; done
}

@test "a bare host is healthy, unless it has another architecture" {
  hide_rterun
  login_runs "HOME=$OWN"
  pretend_architecture n2 sparc64
  check 1 --host n1,n2
  assert_healthy n1
  assert_problem n2 sparc64 --remote-rterun
}

@test "a missing directory is a problem, whether ours or that of --wdir" {
  for host in head n1; do on "$host" mkdir "$OWN/work"; done
  check 1 --host n1,n2 --wdir "$OWN/work" hostname
  assert_problem n2 "directory MISSING" "$OWN/work"
  assert_healthy n1
  cd "$OWN/work"
  check 1 --host n1,n2
  assert_problem n2 "directory MISSING" "$OWN/work" --wdir
}

@test "a program that is missing, cannot be run or differs is a problem" {
  install_on "$(command -v sleep)" head n1 n3 n4
  on n3 chmod -x "$OWN/program"
  on n4 sh -c "echo >>$OWN/program"
  check 1 --host 'n[1-4]' "$OWN/program"
  assert_healthy n1
  assert_problem n2 "program MISSING" "No such file or directory" --preload-binary
  assert_problem n3 "Permission denied"
  assert_problem n4 "program DIFFERS" --preload-binary
}

@test "a program that only the hosts have is merely present" {
  install_on "$(command -v sleep)" n1
  check 0 --host n1 "$OWN/program"
  assert_contains "$output" "program present"
}

@test "the program is looked for as a launch would look for it" {
  mkdir bin
  program bin/solver <<<true
  check 1 --host n1 solver
  check 0 --host n1 --path bin solver
  PATH=$PWD/bin:$PATH check 0 --host n1 solver
}

@test "a missing library is named, and is looked for with the job's variables" {
  cp "$(command -v bash)" shell
  rename_library shell libtinfo libnever
  check 1 --host head,n1 ./shell
  assert_healthy head
  assert_problem n1 "libraries MISSING" libnever.so
  cp "$OWN/libnever".* .
  check 0 --host n1 -x LD_LIBRARY_PATH="$PWD" ./shell
}

@test "a second program is refused, not passed over" {
  job 2 --check --host n1 hostname : ./absent
  assert_message "one program"
}

@test "what will be preloaded need not be there" {
  mkdir "$OWN/work"
  cd "$OWN/work"
  cp "$(command -v sleep)" nap
  check 0 --host n1 --preload-binary ./nap
}

@test "a blocked direct link is a problem, unless --direct none" {
  admit_only_ssh drop n2
  admit_only_ssh reject n3
  check 1 --host n1,n2,n3
  assert_healthy n1
  assert_problem n2 "direct link BLOCKED" "--direct none"
  assert_problem n3 "direct link BLOCKED"
  check 0 --direct none --host n1,n2,n3
}

@test "pretend hosts can be checked" {
  check 0 --emulate 2
  assert_healthy host1
  assert_healthy host2
}
