#!/usr/bin/env bats
# rte_spawn, from a job of rterun's and from a program that was started alone.
# variants: local ssh radix2 alone

load helpers
load api

PARENTS=3
! has_trait alone || PARENTS=1

@test "parents and children know each other's places and keys, with all parents spawning at once" {
  play_and_spawn $PARENTS $((3 * PARENTS)) parent_and_children_meet
}

@test "ranks that did not spawn know the children too, and the two jobs form a group" {
  play_and_spawn $PARENTS 3 two_jobs_form_a_group
}

@test "a spawned job spawns in its turn" {
  play_and_spawn 1 3 four_generations
}

@test "a packed list introduces one child job to another, first short and then in full" {
  play_and_spawn 1 4 introduces_its_children
}

@test "getting a child's key waits until it has fenced or ended" {
  play 1 a_child_that_never_fences_has_no_keys
}

@test "each program of a job has its own directory, path and variables" {
  mkdir -p home/sub bin
  ln -s "$BUILD/api/scenario" bin/hidden
  cd home
  SHAPE=round job 0 -n 1 scenario spawns_two_programs "$BATS_TEST_TMPDIR/bin"
  assert_lines "rank 0, program 0: red round in home" "rank "{1,2}", program 1: - round in sub" \
    ok ok ok ok
}

@test "children write where the parent does, and may outlive it" {
  job 0 -n 1 scenario spawns_a_script 'sleep 0.2; echo out $PMI_RANK; echo err >&2' ""
  assert_lines ok "out 0" "out 1"
  assert_equal "$stderr" $'err\nerr'
}

@test "a spawn that fails is an error with a cause, leaves nothing running, and harms no later one" {
  play_and_spawn 1 1 failed_spawns
}

@test "a host that cannot be reached fails only the spawn" {
  need_cluster
  job 0 -n 1 scenario spawns_on_a_missing_host
  assert_repeats 2 ok
}

@test "names are shared with children, and go with their owner" {
  play_and_spawn 1 1 a_name_goes_with_its_owner
}

@test "two children connect through a port" {
  play_and_spawn 1 5 spawns_server_and_client
}
