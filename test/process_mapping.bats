#!/usr/bin/env bats
# PMI_process_mapping, from which MPICH learns which ranks share a host.

load helpers

# Sets output to the server's answer for a job placed by these options.
ask_mapping() {
  program <<'END'
pmi_init
if is_rank 0; then pmi_show "cmd=get kvsname=$KVS key=PMI_process_mapping"; fi
pmi_finalize
END
  job 0 --launch-agent local-agent "$@" ./program
}

# The mapping is plain triples, which are all that MPICH 4 can read, and gives the ranks these hosts.
assert_hosts() {
  local mapping=${output#* value=} hosts=() first count each host i
  [[ $mapping =~ ^\(vector(,\([0-9]+,[1-9][0-9]*,[1-9][0-9]*\))+\)$ ]]
  while ((${#hosts[@]} < $#)); do
    while IFS=, read -r first count each; do
      for ((host = first; host < first + count; host++)); do
        for ((i = 0; i < each; i++)); do hosts+=("$host"); done
      done
    done < <(grep -oE '[0-9]+,[0-9]+,[0-9]+' <<<"$mapping")
  done
  assert_equal "${hosts[*]:0:$#}" "$*"
}

@test "ranks on one host" {
  ask_mapping -n 3
  assert_hosts 0 0 0
}

@test "ranks in blocks" {
  ask_mapping --host a:2,b:2,c:1,d:3
  assert_hosts 0 0 1 1 2 3 3 3
}

@test "ranks dealt in turn" {
  ask_mapping --host a:3,b:3,c:3 --map-by node -n 8
  assert_hosts 0 1 2 0 1 2 0 1
}

@test "hosts are numbered as they first appear, the launch host too" {
  ask_mapping -hosts b:1,localhost:2,a:1,b:2 -n 6
  assert_hosts 0 1 1 2 0 0
}

@test "a mapping too long for MPICH 4 is not found, rather than cut or empty" {
  for i in {1..80}; do echo "h$i slots=$((i % 2 + 1))"; done >hosts
  ask_mapping --hostfile hosts
  [[ $output =~ ^cmd=get_result\ rc=-?[1-9] ]]
}
