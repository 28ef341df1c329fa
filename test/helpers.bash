# shellcheck shell=bash
# What every .bats file stands on. Start a file with `load helpers`.
#
# Each test runs in an empty directory of its own, with the rterun under test and the programs of
# test/programs on PATH, and fails if it leaves a process behind.
#
# test/run runs a file once for each word on its "# variants:" line, if it has one:
#   local             `launch` and `start` put the ranks on this host
#   ssh               they deal the ranks to n1 and n2 in turn
#   direct            the same, with --direct all
#   radix2, binomial  rterun is the build with that tree

bats_require_minimum_version 1.5.0

ROOT=$(realpath "${BASH_SOURCE[0]%/*}/..")
BUILD=$(cd "$ROOT" && realpath -m "${BUILD:-build}")
VARIANT=${VARIANT:-local}
DEADLINE=60 # seconds; only a test that fails waits this long

RTERUN=$BUILD/rterun
PLACEMENT=()
case $VARIANT in
  ssh) PLACEMENT=(--host "n1,n2" --map-by node --oversubscribe) ;;
  direct) PLACEMENT=(--host "n1,n2" --map-by node --oversubscribe --direct all) ;;
  radix2 | binomial) RTERUN=$BUILD/$VARIANT/rterun ;;
esac
export PATH=${RTERUN%/*}:$BUILD/programs:$ROOT/test/programs:$PATH

# A file with a setup or teardown of its own calls these from them.
common_setup() {
  ((${#PLACEMENT[@]} == 0)) || need_cluster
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

need_cluster() {
  [[ -d /run/testcluster ]] || skip "needs root, sshd and iproute2, and to be run by test/run"
}

need_command() {
  command -v "$1" >/dev/null || skip "needs $1"
}

# Running jobs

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

# The host on which `launch` and `start` put rank $1.
host_of() {
  if ((${#PLACEMENT[@]})); then echo "n$(($1 % 2 + 1))"; else uname -n; fi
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

# Waits until $1 ranks have announced themselves, as test/programs/idle does.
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

nothing_is_left() { [[ ! $(test_processes) ]]; }

# The field named $2 in the kernel's status of process $1.
status_field() { awk -v name="$2:" '$1 == name { print $2 }' "/proc/$1/status" 2>/dev/null; }

pid_of() { cat "pid.$1"; }
keeper_of() { status_field "$(pid_of "$1")" PPid; }
daemon_of() { status_field "$(keeper_of "$1")" PPid; }

is_gone() { [[ $(status_field "$1" State) == @(|Z) ]]; }
is_stopped() { [[ $(status_field "$1" State) == T ]]; }
is_running() { [[ $(status_field "$1" State) == [RSD] ]]; }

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

# stderr is one message of rterun's, a line or two long, that contains each argument.
assert_message() {
  assert_contains "$stderr" "$@" || return
  [[ $stderr == "rterun: "* && $(wc -l <<<"$stderr") -le 2 && ! $(uniq -d <<<"$stderr") ]] ||
    fail "expected one short message, but got:" "$stderr"
}
