#!/usr/bin/env bats
# Unmodified Open MPI programs that spawn, publish names and connect.
# variants: openmpi4 openmpi5 ssh+openmpi4 ssh+openmpi5

load helpers
load pmix/hosting

@test "parents and children exchange messages, and arguments arrive as they were given" {
  job 0 -n 2 "$DYNAMIC" spawn 2 "$DYNAMIC" say "a b=c" 'x;y\z'
  assert_lines "spawned, together "{4,4} "rank "{0,1}' of program 0 says [a b=c] [x;y\z]'
  assert_equal "$stderr" ""
}

@test "several programs are spawned as one job" {
  job 0 -n 1 "$DYNAMIC" spawn-multiple "$DYNAMIC"
  assert_lines "spawned, together 4" "rank 0 of program 0 says [first]" \
    "rank "{1,2}" of program 1 says [second]"
}

@test "several ranks spawn at once" {
  job 0 -n 2 "$DYNAMIC" spawn-each 1 "$DYNAMIC" say
  assert_lines "spawned, together "{2,2} "rank "{0,0}" of program 0 says"
}

@test "wdir and hostfile say where a child runs" {
  mkdir inner
  echo n3 >hosts
  job 0 -n 1 "$DYNAMIC" spawn 1 wdir="$PWD/inner" hostfile="$PWD/hosts" "$DYNAMIC" where
  assert_lines "spawned, together 2" "on n3 in $PWD/inner"
}

@test "add-host, map_by and bind_to place the children" {
  program <<<'echo "$(uname -n) has $(nproc)"; exec "$@"'
  job 0 -n 1 "$DYNAMIC" spawn 2 add-host=n3:2,n4:2 map_by=node bind_to=hwthread ./program \
    "$DYNAMIC" say
  assert_equal "$(grep has <<<"$output" | sort)" "$(printf '%s has 1\n' n3 n4)"
}

@test "children and grandchildren go to the hosts that are named, new ones too" {
  job 0 -n 1 "$DYNAMIC" spawn 1 host=n3 "$DYNAMIC" spawn 2 host=n1,n4 "$DYNAMIC" where
  assert_lines "spawned, together "{2,3} "on "{n1,n4}" in $PWD"
}

@test "the children of different parents talk to each other" {
  job 0 -n 2 "$FEATURES" siblings
  assert_repeats 4 "4 in the family"
}

@test "a missing program is an error to the caller, and rterun says why" {
  job 0 -n 1 "$DYNAMIC" spawn 2 ./absent
  assert_equal "$output" "the spawn failed"
  assert_contains "$stderr" "rterun: a spawn failed" "./absent: No such file"
}

@test "a child's abort ends its parent too, with its code" {
  program <<<'"$@"; idle'
  job 7 -n 1 ./program "$DYNAMIC" spawn 2 "$DYNAMIC" abort
  assert_contains "$stderr" "called MPI_Abort with code 7"
}

@test "a name has one owner" {
  job 0 -n 2 "$DYNAMIC" names "my service"
  assert_lines "published: yes" "published again: no" "unpublished by another: no" \
    "found: yes" 'tag#0$port#1$' "unpublished: yes" "still found: no"
}

@test "a port takes one connection after another" {
  job 0 -n 2 "$FEATURES" reconnect
  assert_lines "round "{0,0,1,1}", together 2"
}
