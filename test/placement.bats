#!/usr/bin/env bats
# Where ranks run: on imagined hardware, and for real with the binding read back from the ranks.

load helpers

SMALL="pack:1 core:4 pu:1"
LARGE="pack:2 numa:1 l3:1 core:4 pu:2"

# Maps a job onto the topology $1, and sets output to words such as n1 or, if bound, n1/0-3.
imagine() {
  run -0 --separate-stderr rterun --dry-run --json --topology "$@" true
  output=$(jq -r '.host + (if .pus then "/" + .pus else "" end)' <<<"$output" | xargs)
}

# The same, for a job that must be refused with nothing on stdout.
refused() {
  run ! --separate-stderr rterun --dry-run --json --topology "$@" true
  assert_equal "$output" ""
}

# Runs a job, and sets output to words such as n1/0-1, with the CPUs that the kernel gave each rank.
observe() {
  # shellcheck disable=SC2016
  run -0 --separate-stderr "$@" \
    sh -c 'echo "$RTE_RANK $(uname -n)/$(sed -n "s/^Cpus_allowed_list:\s*//p" /proc/$$/status)"'
  output=$(sort -n <<<"$output" | cut -d' ' -f2 | xargs)
}

# Sets A and B to two of our CPUs that are on different cores, in hwloc's order.
need_two_cores() {
  need_command hwloc-calc
  local calc=(hwloc-calc --restrict "$(hwloc-bind --get)")
  (($("${calc[@]}" --number-of core all) >= 2)) || skip "needs two cores"
  A=$("${calc[@]}" --physical-output --intersect pu core:0.pu:0)
  B=$("${calc[@]}" --physical-output --intersect pu core:1.pu:0)
}

# An agent that notes each host in the file logins, and runs its command here.
noting_agent() {
  printf '%s\n' '#!/bin/sh' "echo \"\$1\" >>'$PWD/logins'" 'exec sh -c "$2"' >agent
  chmod +x agent
}

setup() {
  common_setup
  need_command jq
}

@test "every placement recorded from Open MPI and Hydra is matched" {
  need_cluster # the cases call the launch host "head"
  local case args expected checked=0
  while read -r case; do
    jq -j '.hostfile // ""' <<<"$case" >hosts
    jq -j '.rankfile // ""' <<<"$case" >rankfile
    mapfile -t args < <(jq -r '.topology,
      (if .hostfile then (if .dialect then "-f" else "--hostfile" end), "hosts" else empty end),
      .args[]' <<<"$case")
    echo "case $((++checked)): ${args[*]}"
    if expected=$(jq -ec '.ranks // empty' <<<"$case"); then
      run -0 --separate-stderr rterun --dry-run --json --topology "${args[@]}"
      assert_equal "$(jq -sc 'map({host, pus})' <<<"$output")" "$expected"
    else
      run ! --separate-stderr rterun --dry-run --json --topology "${args[@]}"
      assert_equal "$output" ""
      assert_message
    fi
  done <"$ROOT/test/placement.jsonl"
  assert_equal "$checked" 66
}

@test "mapping by node is a strict rotation that skips full hosts" {
  imagine "$SMALL" --host a:1,b:4,c:2 --map-by node -n 7
  assert_equal "$output" "a b c b c b b"
  imagine "$SMALL" --host a:1,b:4,c:2 --map-by node --oversubscribe -n 10
  assert_equal "$output" "a b c b c b b a b c"
}

@test "oversubscribing is even and stops at max_slots" {
  imagine "$SMALL" --host a:2,b:2 --map-by core --bind-to none --oversubscribe -n 6
  assert_equal "$output" "a a a b b b"
  printf 'a slots=2 max_slots=3\nb slots=2 max_slots=4\n' >hosts
  imagine "$SMALL" --hostfile hosts --oversubscribe -n 7
  assert_equal "$output" "a a a b b b b"
  refused "$SMALL" --hostfile hosts --oversubscribe -n 8
  assert_message "8 ranks" "7 slots" max_slots
  imagine "$SMALL" -f hosts -n 7
  assert_equal "$output" "a a b b a b b"
}

@test "a refusal gives both counts and the flag" {
  refused "$SMALL" --host a:2,b:3 -n 6
  assert_message "6 ranks" "5 slots" --oversubscribe
  refused "$SMALL" --host a:6 --bind-to core -n 6
  assert_message "cores on a" "has 4" "6 ranks" core:overload-allowed
  refused "$SMALL" -hosts a,b --map-by slot:NOOVERSUBSCRIBE -n 3
  assert_message "3 ranks" "2 slots" NOOVERSUBSCRIBE
  refused "$SMALL" --host a --map-by l3cache
  assert_message "a has no l3cache"
  refused "$SMALL" --host a --bind-to sockets
  assert_message sockets package
}

@test "mapping by an object binds to it, and alternates" {
  imagine "$LARGE" --host a:4 --map-by socket
  assert_equal "$output" "a/0-7 a/8-15 a/0-7 a/8-15"
  imagine "$LARGE" --host a:4 --bind-to package
  assert_equal "$output" "a/0-7 a/8-15 a/0-7 a/8-15"
  imagine "$LARGE" --host a:5 --map-by core --bind-to package
  assert_equal "$output" "a/0-7 a/0-7 a/0-7 a/0-7 a/8-15"
  imagine "pack:2 numa:2 core:2 pu:1" --host a:4 --map-by package --bind-to numa
  assert_equal "$output" "a/0-1 a/4-5 a/2-3 a/6-7"
}

@test "Open MPI 4's ranking by an object works" {
  imagine "$LARGE" --host a:4 --map-by socket:PE=2 --rank-by core
  assert_equal "$output" "a/0-3 a/4-7 a/8-11 a/12-15"
  imagine "$LARGE" --host a:8 --map-by core --rank-by socket -n 6
  assert_equal "$output" "a/0-1 a/8-9 a/2-3 a/10-11 a/4-5 a/6-7"
}

@test "with PE a host is full when its cores are" {
  printf 'a\nb\n' >hosts
  imagine "$LARGE" --hostfile hosts --map-by slot:PE=3
  assert_equal "$output" "a/0-5 a/6-11 b/0-5 b/6-11"
  imagine "$LARGE" --hostfile hosts --map-by package:PE=3 -n 3
  assert_equal "$output" "a/0-5 a/8-13 b/0-5"
  imagine "$LARGE" --hostfile hosts --map-by core:PE=4 -n 3
  assert_equal "$output" "a/0-7 a/8-15 b/0-7"
}

@test "Hydra's binding wraps round, and core:2 is two cores" {
  imagine "$SMALL" -hosts a -bind-to core:2 -n 3
  assert_equal "$output" "a/0-1 a/2-3 a/0-1"
}

@test "hardware threads count as slots when asked" {
  echo a >hosts
  imagine "core:2 pu:2" --hostfile hosts --map-by slot:HWTCPUS
  assert_equal "$output" "a a a a"
  imagine "core:2 pu:2" --hostfile hosts --bind-to hwthread
  assert_equal "$output" "a/0 a/1"
}

@test "each program's own list brings its own slots" {
  imagine "$SMALL" -H a -n 1 true : -H a,b -n 2
  assert_equal "$output" "a a b"
  printf 'a slots=4\nb slots=4\n' >hosts
  imagine "$SMALL" --hostfile hosts --host b:1,a:2
  assert_equal "$output" "b a a"
}

@test "a rankfile takes relative hosts, lists and whole packages" {
  printf 'rank 1 = +n0 slot = 1:*\r\nRANK 0=+n1 slot=1,3 # two cores\r\nrank 2=a slot=0:3;1:0' >ranks
  imagine "$LARGE" --host a,b --rankfile ranks
  assert_equal "$output" "b/2-3,6-7 a/8-15 a/6-9"
  echo 'rank 0=c slot=2' >ranks
  imagine "$LARGE" --rankfile ranks
  assert_equal "$output" "c/4-5"
}

@test "a bad rankfile is refused with its line" {
  printf 'rank 0=a slot=0\nrank 1=a slot=0:4\n' >ranks
  refused "$LARGE" --rankfile ranks
  assert_message 'ranks:2: "rank 1=a slot=0:4"' "cores 0-3"
  printf 'rank 0=a slot=0\nrank 0=a slot=1\n' >ranks
  refused "$LARGE" --rankfile ranks
  assert_message ranks:2 "line 1"
  printf 'rank 0=a slot=0\nrank 2=a slot=1\n' >ranks
  refused "$LARGE" --rankfile ranks
  assert_message "no line for rank 1"
  echo 'rank 0=a;b slot=0' >ranks
  refused "$LARGE" --rankfile ranks
  assert_message ranks:1 "not a host name"
}

@test "input past a limit is refused" {
  refused "$SMALL" --host 'n[1-999999999]'
  assert_message 250000
  refused "$SMALL" --host 'n[1-2000]:4000000'
  assert_message 4000000
  refused "pack:1000 core:1000 pu:1000"
  assert_message 16384
  refused no-such.xml
  assert_message no-such.xml "No such file"
}

@test "a million ranks are mapped and bound" {
  rterun --dry-run --json --topology "pack:2 core:32 pu:2" --host 'n[1-15625]:64' --bind-to core \
    true >map
  assert_equal "$(wc -l <map)" 1000000
  assert_equal "$(tail -n 1 map)" '{"rank":999999,"app":0,"host":"n15625","pus":"126-127"}'
}

@test "a dry run prints a table and starts no rank" {
  run -0 rterun --dry-run --host localhost:2 -n 1 touch started : -n 1 true
  assert_equal "$output" "   RANK  HOST       PUS      PROGRAM
      0  localhost  unbound  touch
      1  localhost  unbound  true"
  [[ ! -e started ]]
}

@test "the map and the bindings are drawn" {
  run -0 rterun --dry-run --topology "pack:2 core:2 pu:2" --host a:2,b:1 --map-by package \
    --bind-to core --display-map --report-bindings true
  assert_equal "$output" "a: ranks 0-1
  package 0  [0 0] [. .]
  package 1  [1 1] [. .]
b: rank 2
  package 0  [2 2] [. .]
  package 1  [. .] [. .]
rank 0 on a: [BB/..][../..] CPUs 0-1
rank 1 on a: [../..][BB/..] CPUs 4-5
rank 2 on b: [BB/..][../..] CPUs 0-1"
}

@test "the tree is drawn" {
  RTERUN=$BUILD/radix2/rterun
  need_command "$RTERUN"
  run -0 rterun --dry-run --topology "$SMALL" -hosts 'a[1-5]' -n 6 --display-tree true
  assert_contains "$output" "(daemon 0): no ranks
|-- a1 (daemon 1): ranks 0,5
|   |-- a3 (daemon 3): rank 2
|   \`-- a5 (daemon 5): rank 4
\`-- a2 (daemon 2): rank 1
    \`-- a4 (daemon 4): rank 3"
}

@test "a placement that cannot be written is a failure" {
  run -125 --separate-stderr bash -c "rterun --dry-run -n 2 true >/dev/full"
  assert_message "No space left"
}

@test "binding is real, and stays within our own mask" {
  need_two_cores
  local here
  here=$(uname -n)
  observe taskset -c "$A,$B" rterun --bind-to core
  assert_equal "$output" "$here/$A $here/$B"
  observe taskset -c "$B" rterun --bind-to core
  assert_equal "$output" "$here/$B"
  observe taskset -c "$B" rterun -n 2
  assert_equal "$output" "$here/$B $here/$B"
}

@test "--report-bindings leaves stdout to the job" {
  need_two_cores
  run -0 --separate-stderr taskset -c "$B" rterun --bind-to core --report-bindings echo hello
  assert_equal "$output" hello
  assert_equal "$stderr" "rank 0 on $(uname -n): [B] CPUs $B"
}

@test "each host's own CPU mask decides its slots and bindings" {
  need_cluster
  need_two_cores
  printf '%s\n' '#!/bin/sh' "case \$1 in n1) cpus=$B ;; *) cpus=$A,$B ;; esac" \
    'exec ssh "$1" "taskset -pc $cpus \$\$ >/dev/null; $2"' >agent
  chmod +x agent
  printf 'n1\nn2\n' >hosts
  observe rterun --launch-agent "$PWD/agent" --hostfile hosts --bind-to core
  assert_equal "$output" "n1/$B n2/$A n2/$B"
}

@test "PE sets OpenMP's variables unless the user has" {
  need_two_cores
  unset OMP_NUM_THREADS OMP_PLACES
  run -0 rterun -n 1 --map-by slot:PE=2 printenv OMP_NUM_THREADS OMP_PLACES
  assert_equal "$output" $'2\ncores'
  OMP_NUM_THREADS=7 run -0 rterun -n 1 --map-by slot:PE=2 -x OMP_PLACES=sockets \
    printenv OMP_NUM_THREADS OMP_PLACES
  assert_equal "$output" $'7\nsockets'
}

@test "a long host file costs logins only where they are needed" {
  need_two_cores
  noting_agent
  echo 'far[1-1000]' >hosts
  run -0 rterun --launch-agent "$PWD/agent" --hostfile hosts -n 2 true
  assert_equal "$(<logins)" far1
  rm logins
  run -0 rterun --launch-agent "$PWD/agent" --host 'far[1-1000]:2' -n 2 true
  assert_equal "$(<logins)" far1
}

@test "a hostile host name never reaches the agent" {
  noting_agent
  local name
  # shellcheck disable=SC2016
  for name in -oProxyCommand=x 'a;b' '$(a)' '-l@a'; do
    echo "$name" >hosts
    run -2 --separate-stderr rterun --launch-agent "$PWD/agent" --hostfile hosts true
    assert_message hosts:1 "$name"
  done
  [[ ! -e logins ]]
}

@test "a program with a count carries on where the pattern stopped" {
  imagine "$SMALL" -N 2 --host a:2,b:2 -n 2 true : -n 2
  assert_equal "$output" "a a b b"
  imagine "$SMALL" -N 2 --host a:4,b:4 -n 1 true : -n 3 true : -n 1
  assert_equal "$output" "a a b b a"
  imagine "$LARGE" --map-by ppr:1:package --host a:4 -n 1 true : -n 1
  assert_equal "$output" "a/0-7 a/8-15"
  refused "$SMALL" -N 2 --host a:4,b:4 -n 3 true : -n 2
  assert_message "5 ranks" "only 4"
}

@test "a sequence file replaces the host list, wherever that stands" {
  printf 'b\na\nb\n' >sequence
  printf 'a slots=4\nb slots=4\n' >hosts
  imagine "$SMALL" --host a:4,b:4 --map-by seq:file=sequence
  assert_equal "$output" "b a b"
  imagine "$SMALL" --map-by seq:file=sequence --hostfile hosts --host a
  assert_equal "$output" "b a b"
}

@test "the hosts of an app file's first line serve the later lines" {
  printf 'a slots=2\nb slots=2\n' >hosts
  printf '%s\n' '-n 1 --hostfile hosts true' '-n 2 true' >apps
  run -0 rterun --dry-run --json --topology "$SMALL" --app apps
  assert_equal "$(jq -r .host <<<"$output" | xargs)" "a a b"
}

@test "Open MPI's parameters for placement act as their flags" {
  printf 'a slots=1\nb slots=1\n' >hosts
  imagine "$SMALL" --mca orte_default_hostfile hosts --mca rmaps_base_mapping_policy node \
    --mca hwloc_base_binding_policy core --mca rmaps_base_oversubscribe 1 -n 4
  assert_equal "$output" "a/0 b/0 a/1 b/1"
  refused "$SMALL" --hostfile hosts --mca rmaps_base_oversubscribe false -n 4
  assert_message "2 slots"
  refused "$SMALL" --mca rmaps_base_oversubscribe maybe
  assert_message maybe
}

@test "placements that contradict each other are refused" {
  printf 'rank 0=a slot=0\nrank 1=a slot=1\n' >ranks
  local other
  for other in -N=2 --map-by=ppr:1:core --map-by=seq --rankfile=ranks; do
    refused "$SMALL" --host a:4 -ppn 2 "$other"
    assert_message "-ppn contradicts"
  done
  refused "$SMALL" --cpus-per-proc 1 --map-by slot:PE=2
  assert_message PE=1 PE=2
  imagine "$SMALL" --host a:1 --cpus-per-proc 2 --map-by slot:PE=2
  refused "$SMALL" --host a:1 --rankfile ranks --nooversubscribe
  assert_message ranks:2 NOOVERSUBSCRIBE
  imagine "$SMALL" --rankfile ranks --nooversubscribe
}

@test "Hydra's lists use every host's cores before they share any" {
  imagine "$SMALL" -hosts a:4,b:4 --map-by slot:PE=2 -n 4
  assert_equal "$output" "a/0-1 a/2-3 b/0-1 b/2-3"
  imagine "$SMALL" -hosts a:2,b:1 --map-by slot:PE=2 -n 4
  assert_equal "$output" "a/0-1 a/2-3 b/0-1 b/2-3"
  imagine "$SMALL" -hosts a,a,a,b --map-by slot:PE=2 -n 4
  assert_equal "$output" "a/0-1 a/2-3 b/0-1 b/2-3"
  imagine "$SMALL" -hosts a:4,b:4 --map-by slot:PE=4 -n 4
  assert_equal "$output" "a/0-3 b/0-3 a/0-3 b/0-3"
}

@test "a program's list adds slots to a bare host line" {
  echo a >hosts
  imagine "$SMALL" --hostfile hosts --host a:6 -n 6
  assert_equal "$output" "a a a a a a"
  imagine "$SMALL" --hostfile hosts --host a:1 -n 4
  refused "$SMALL" --hostfile hosts --host a:6 -n 7
  assert_message "6 slots"
}

@test "a refusal names the limit that was reached" {
  refused "$SMALL" --host a:4 --map-by slot:PE=8 -n 1
  assert_message PE=8 "a has 4"
  echo 'a slots=2 max_slots=2' >hosts
  refused "$SMALL" --hostfile hosts -n 3
  assert_message "max_slots allows no more"
  refused "$SMALL" --hostfile hosts -N 3
  assert_message "max_slots allows no more"
}
