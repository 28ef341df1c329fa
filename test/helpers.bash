# shellcheck shell=bash disable=SC2034 # the tests use these
# What every .bats file stands on. Start a file with `load helpers`.
#
# Each test runs in an empty directory of its own, with the rterun under test and the programs of
# test/programs on PATH, and fails if it leaves a process behind.
#
# test/run runs a file once for each word on its "# variants:" line, if it has one. A word is one of
# these traits, or several joined by +:
#   local             `launch` and `start` put the ranks on this host
#   ssh               they deal the ranks to n1 and n2 in turn
#   direct            they add --direct all
#   radix2, binomial  they deal the ranks to n1 .. n7, and rterun is the build with that tree
#   mpich4, ...       MPI_PROGRAM is test/programs/mpi.c as built with that library

bats_require_minimum_version 1.5.0

ROOT=$(realpath "${BASH_SOURCE[0]%/*}/..")
BUILD=$(cd "$ROOT" && realpath -m "${BUILD:-build}")
DEADLINE=${DEADLINE:-60} # seconds; only a test that fails waits this long

RTERUN=$BUILD/rterun
HOSTS=()
PLACEMENT=()
NEEDED=() # commands without which every test of the file is skipped
for trait in ${VARIANT//+/ }; do
  case $trait in
    ssh) HOSTS=(n1 n2) ;;
    direct) PLACEMENT+=(--direct all) ;;
    radix2 | binomial) HOSTS=(n{1..7}) RTERUN=$BUILD/$trait/rterun ;;
    *mpi*) MPI_PROGRAM=mpi-$trait NEEDED+=("mpi-$trait") ;;
  esac
done
deal_to_hosts() {
  PLACEMENT+=(--host "$(IFS=, && echo "${HOSTS[*]}")" --map-by node --oversubscribe)
}
((${#HOSTS[@]} == 0)) || deal_to_hosts

export UCX_MEM_EVENTS=no # or MPICH 5 spends 0.4 s before main
export PATH=${RTERUN%/*}:$BUILD/programs:$ROOT/test/programs:$PATH

# A file with a setup or teardown of its own calls these from them.
common_setup() {
  ((${#HOSTS[@]} == 0)) || need_cluster
  local command
  for command in "${NEEDED[@]}"; do need_command "$command"; done
  cd "$BATS_TEST_TMPDIR" || return
  export TEST_MARK=$BATS_TEST_TMPDIR
}

common_teardown() {
  [[ ${TEST_MARK-} ]] || return 0
  [[ $BATS_TEST_COMPLETED ]] && eventually nothing_is_left && return
  local pids
  mapfile -t pids < <(test_processes)
  if ((${#pids[@]})); then
    echo "still running:"
    ps -o pid,ppid,stat,args -p "${pids[*]}"
    kill -KILL "${pids[@]}"
  fi
  [[ ! -s $TEST_MARK/err ]] || head -c 2000 "$TEST_MARK/err"
  [[ ! $BATS_TEST_COMPLETED ]]
}

setup() { common_setup; }
teardown() { common_teardown; }

# What a test needs

has_cluster() { [[ -d /run/testcluster ]]; }

# These work in a test or its setup, but not in setup_file.
need_cluster() {
  has_cluster || skip "needs root, sshd and iproute2, and to be run by test/run"
}

# AddressSanitizer hoards what is freed, which would look like growth.
expect_flat_memory() { export ASAN_OPTIONS+=:quarantine_size_mb=0:thread_local_quarantine_size_kb=0; }

# For a test that makes no sense on one host: it takes n1 and n2 if its variant has none.
use_hosts() {
  need_cluster
  ((${#HOSTS[@]})) || { HOSTS=(n1 n2) && deal_to_hosts; }
}

need_command() {
  command -v "$1" >/dev/null || skip "needs $1"
}

# Running jobs

# Saves stdin as a bash script, ./program or else $1, that may use test/programs/rank.bash.
program() {
  { printf '#!/usr/bin/env bash\nsource %q\n' "$ROOT/test/programs/rank.bash" && cat; } \
    >"${1:-program}"
  chmod +x "${1:-program}"
}

# rterun, with a deadline.
rterun() {
  timeout --foreground --signal KILL "$DEADLINE" "$RTERUN" "$@"
}

# rterun, with the ranks where the variant wants them.
launch() {
  rterun "${PLACEMENT[@]}" "$@"
}

# Runs a command in the background with its output in the files out and err, and sets LAUNCHER.
background() {
  env --default-signal "$@" <&0 >out 2>err 3>&- &
  LAUNCHER=$!
}

start() {
  background "$RTERUN" "${PLACEMENT[@]}" "$@"
}

# Waits for LAUNCHER, which must exit with status $1. Sets output and stderr as `run` does.
finish() {
  local status=0
  eventually is_gone "$LAUNCHER"
  wait "$LAUNCHER" || status=$?
  [[ ! -f out ]] || output=$(<out)
  [[ ! -f err ]] || stderr=$(<err)
  assert_equal "status $status" "status $1"
}

# Runs a job that must exit with status $1, and sets output and stderr.
job() {
  run "-$1" --separate-stderr launch "${@:2}"
}

# The host on which `launch` and `start` put rank $1.
host_of() {
  if ((${#HOSTS[@]})); then echo "${HOSTS[$1 % ${#HOSTS[@]}]}"; else uname -n; fi
}

# Runs a command on a host of the cluster, without ssh.
on() {
  local sshd=1
  [[ $1 == head ]] || sshd=$(<"/run/testcluster/$1.pid")
  nsenter --target "$sshd" --net --uts --mount --wd="$PWD" "${@:2}"
}

# Waiting for events

# Repeats a command until it succeeds.
eventually() {
  local end=$((SECONDS + DEADLINE))
  until "$@"; do
    ((SECONDS < end)) || { fail "never came true: $*"; return; }
    sleep 0.02
  done
}

# Waits until $1 ranks have announced themselves, as `idle` does.
await_ranks() {
  local rank
  for ((rank = 0; rank < $1; rank++)); do eventually test -s "pid.$rank"; done
}

# Processes

# Lists every process that this test has started, on any host.
test_processes() {
  local mark=$TEST_MARK
  (unset TEST_MARK && exec grep -slzxF "TEST_MARK=$mark" /proc/[0-9]*/environ) |
    (unset TEST_MARK && exec cut -d/ -f3)
}

# Lists those whose command line matches the pattern $1.
processes_like() {
  pgrep --full -- "$1" | grep -xFf <(test_processes)
}

nothing_is_left() { [[ ! $(test_processes) ]]; }

# The field named $2 in the kernel's status of process $1.
status_field() { awk -v name="$2:" '$1 == name { print $2 }' "/proc/$1/status" 2>/dev/null; }

pid_of() { cat "pid.$1"; }
keeper_of() { status_field "$(pid_of "$1")" PPid; }
daemon_of() { status_field "$(keeper_of "$1")" PPid; }

is_gone() { [[ $(status_field "$1" State) == @(|Z) ]]; }
is_stopped() { [[ $(status_field "$1" State) == T ]]; }
is_running() { [[ $(status_field "$1" State) == [RSD] ]]; }

bytes_written_by() { awk '$1 == "wchar:" { print $2 }' "/proc/$1/io"; }

# Process $1 has written a good deal, and now makes no headway.
has_stalled() {
  local before
  before=$(bytes_written_by "$1")
  sleep 0.3
  ((before > 10000 && before == $(bytes_written_by "$1")))
}

# Descriptor $2 of process $1 lacks O_NONBLOCK.
is_blocking() {
  local flags
  flags=$(awk '$1 == "flags:" { print $2 }' "/proc/$1/fdinfo/$2") && ((!(flags & 04000)))
}

# Assertions

fail() {
  printf '%s\n' "$@" >&2
  return 1
}

# Unlike `! COMMAND`, this fails a test.
refute() {
  if "$@"; then fail "should have failed: $*"; fi
}

assert_equal() {
  [[ $1 == "$2" ]] || fail "expected:" "$2" "but got:" "$1"
}

# $1 contains each of the other arguments.
assert_contains() {
  local part
  for part in "${@:2}"; do
    [[ $1 == *"$part"* ]] || { fail "expected to find: $part" "in:" "$1"; return; }
  done
}

# The output consists of these lines, in any order.
assert_lines() {
  assert_equal "$(sort <<<"$output")" "$(printf '%s\n' "$@" | sort)"
}

# The output is the line $2, $1 times.
assert_repeats() {
  assert_equal "$output" "$(yes "$2" | head -n "$1")"
}

# stderr is one message of rterun's, a line or two long, that contains each argument.
assert_message() {
  assert_contains "$stderr" "$@" || return
  [[ $stderr == "rterun: "* && $(wc -l <<<"$stderr") -le 2 && ! $(uniq -d <<<"$stderr") ]] ||
    fail "expected one short message, but got:" "$stderr"
}
