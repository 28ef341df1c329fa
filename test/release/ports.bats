#!/usr/bin/env bats
# The builds for musl and for other architectures. `make test-release` makes them first.

load ../helpers
load ../builds

setup() {
  common_setup
  need_cluster

  # port PORT PROGRAM [ARG]... runs a program of that port.
  program port <<'END'
declare -A emulators=([arm64]=qemu-aarch64 [armhf]=qemu-arm [s390x]=qemu-s390x)
exec ${emulators[$1]-} "$TEST_BUILD/$1/$2" "${@:3}"
END
  # A launch agent that gives each host a daemon of another port.
  program agent <<'END'
declare -A ports=([n1]=s390x [n2]=armhf [n3]=arm64)
exec ssh "$1" "$PWD/port" "${ports[$1]}" rterun --rte-daemon
END
  export TEST_BUILD=$BUILD
}

# Runs mixed.c from a launcher of the port $1, with a rank for each HOST:PORT that follows.
mixed_job() {
  local rank apps=()
  for rank in "${@:2}"; do apps+=(: -n 1 --host "${rank%:*}" ./port "${rank#*:}" mixed); done
  RTERUN=./port run -0 rterun "$1" rterun --launch-agent "$PWD/agent" --oversubscribe "${apps[@]:1}"
}

@test "the musl rterun is static and under 600 KB" {
  is_static "$BUILD/musl/rterun"
  (($(stat --format %s "$BUILD/musl/rterun") < 600000))
}

@test "the musl rterun binds ranks on other hosts" {
  RTERUN=$BUILD/musl/rterun run -0 rterun --host n1,n2 --bind-to hwthread sh -c 'echo $(hostname) $(nproc)'
  assert_lines "n1 1" "n2 1"
}

@test "one job spans hosts of both word sizes and byte orders" {
  mixed_job musl head:musl n1:s390x n1:s390x n2:armhf n2:armhf n3:arm64
  assert_lines "head 64 little" "n1 64 big" "n1 64 big" "n2 32 little" "n2 32 little" "n3 64 little"
}

@test "ranks may differ from their own daemon and from each other" {
  mixed_job s390x head:armhf head:musl n1:armhf n1:s390x n2:s390x n2:arm64
  assert_lines "head 32 little" "head 64 little" "n1 32 little" "n1 64 big" "n2 64 big" "n2 64 little"
}
