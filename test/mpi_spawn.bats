#!/usr/bin/env bats
# Unmodified MPICH programs that spawn, publish names and connect.
# variants: local ssh

load helpers

# MPICH 5 can spawn and connect only over this transport, and MPICH 4 not at all.
export MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp
MPI=dynamic-mpich5

setup() {
  need_command $MPI
  common_setup
}

@test "parents and children exchange messages" {
  job 0 -n 2 $MPI spawn 3 $MPI say
  assert_lines "spawned, together "{5,5} "rank "{0..2}" of program 0 says"
  assert_equal "$stderr" ""
}

@test "a child's arguments arrive as they were given" {
  job 0 -n 1 $MPI spawn 1 $MPI say "a b=c" "" 'x;y\z' " padded "
  assert_lines "spawned, together 2" 'rank 0 of program 0 says [a b=c] [] [x;y\z] [ padded ]'
}

@test "several programs are spawned as one job" {
  job 0 -n 1 $MPI spawn-multiple $MPI
  assert_lines "spawned, together 4" "rank 0 of program 0 says [first]" \
    "rank "{1,2}" of program 1 says [second]"
}

@test "a spawned job spawns in its turn" {
  job 0 -n 1 $MPI spawn 2 $MPI spawn 2 $MPI say grandchild
  assert_lines "spawned, together "{3,4,4} "rank "{0,1}" of program 0 says [grandchild]"
}

@test "several ranks spawn at once" {
  job 0 -n 3 $MPI spawn-each 1 $MPI say
  assert_lines "spawned, together "{2,2,2} "rank "{0,0,0}" of program 0 says"
}

@test "wdir and path say where a child runs and is found" {
  mkdir inner tools
  ln -s "$(command -v $MPI)" tools/child
  job 0 -n 1 $MPI spawn 1 wdir=inner path="$PWD/tools" child where
  assert_contains "$output" "spawned, together 2" " in $PWD/inner"
}

@test "a spawn succeeds when every slot is taken" {
  run -0 rterun --host "$(host_of 0):1" -n 1 $MPI spawn 2 $MPI where
  assert_lines "spawned, together 3" "on $(host_of 0) in $PWD"{,}
}

@test "a spawn past max_slots is an error to its caller" {
  echo "$(host_of 0) slots=1 max_slots=2" >hosts
  run -0 rterun --hostfile hosts -n 1 $MPI spawn 2 $MPI where
  assert_equal "$output" "the spawn failed"
}

@test "children go to the hosts that are named, new ones too" {
  need_cluster
  job 0 -n 1 $MPI spawn 1 host=n3 $MPI spawn 4 hosts=n1,n4 $MPI where
  assert_lines "spawned, together "{2,5} "on "{n1,n4,n1,n4}" in $PWD"
}

@test "a missing program, directory or host is an error to the caller, whose job goes on" {
  need_cluster
  for words in ./absent "wdir=absent $MPI where" "host=absent $MPI where" "host=a;b $MPI where"; do
    echo "spawning $words"
    # shellcheck disable=SC2086
    job 0 -n 1 $MPI spawn 2 $words
    assert_equal "$output" "the spawn failed"
  done
}

@test "a child's abort ends its parent too, with its code" {
  program <<<'"$@"; idle'
  job 7 -n 1 ./program $MPI spawn 2 $MPI abort
  assert_contains "$stderr" "called MPI_Abort with code 7"
}

@test "a program that was started alone spawns through the mpiexec in its PATH" {
  mkdir bin
  ln -s "$RTERUN" bin/mpiexec
  PATH=$PWD/bin:$PATH run -0 timeout --signal KILL "$DEADLINE" $MPI spawn 2 $MPI say
  assert_lines "spawned, together 3" "rank "{0,1}" of program 0 says"
}

@test "a name has one owner, with MPICH 4 and 5" {
  need_command dynamic-mpich4
  unset MPIR_CVAR_CH4_NETMOD
  for mpi in dynamic-mpich4 dynamic-mpich5; do
    job 0 -n 2 $mpi names "my service"
    assert_lines "published: yes" "published again: no" "unpublished by another: no" \
      "found: yes" 'tag#0$port#1$' "unpublished: yes" "still found: no"
  done
}

@test "a client finds and joins a server of another launcher that shares its names" {
  mkdir names
  start --share-names names -n 2 $MPI serve ocean
  eventually test -e ocean
  job 0 --share-names names -n 3 $MPI visit ocean
  assert_repeats 3 "connected, together 5"
  finish 0
  assert_repeats 2 "accepted, together 5"
}

@test "the memory kinds that were asked for are a key" {
  program <<<'pmi_init; pmi_get PMI_mpi_memory_alloc_kinds; echo "$VALUE"; pmi_finalize'
  job 0 --memory-alloc-kinds mpi,system -n 2 ./program
  assert_repeats 2 mpi,system
}
