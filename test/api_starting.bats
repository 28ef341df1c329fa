#!/usr/bin/env bats
# One program, started in each way.

load helpers
load api

alone() { run "-$1" --separate-stderr in_time "${@:2}"; }

@test "alone, a program is a job of one" {
  alone 0 scenario introduces_itself
  assert_lines "rank 0 of 1, 0 of 1 on $(uname -n), program 0" ok
}

@test "a job of one has keys, collectives, messages, names and time-outs" {
  for name in is_a_first_job keys_of_every_type keys_over_many_fences broadcasts allgathers \
    messages_between_all huge_messages_cross names_come_and_go a_poll_loop \
    a_receive_times_out_and_is_withdrawn leaves_nothing_behind leaves_signals_alone; do
    WITHOUT_MAIN_SELF=1 alone 0 scenario $name
    assert_all_ok 1
  done
}

@test "a job of one is free of data races, also when it starts others" {
  need_command "$BUILD/tsan/api/scenario"
  for name in threads_take_turns watches_a_job parent_and_children_meet; do
    alone 0 "$BUILD/tsan/api/scenario" $name
    assert_equal "$stderr" ""
  done
}

@test "alone, rte_abort returns" {
  alone 8 scenario the_last_rank_aborts
  assert_equal "$output" "rte_abort returned"
}

@test "alone, rte_finalize tells of a child that failed" {
  alone 0 scenario outlives_a_failed_child
  assert_all_ok 1
}

@test "under rterun too, the library leaves signals alone" {
  play 2 leaves_signals_alone
}

@test "a program that launches itself keeps the arguments after the launch options" {
  alone 0 scenario -n 2 -- prints_arguments -n "a b" "" :
  assert_lines "<"{-n,"a b",,:}">" ok "<"{-n,"a b",,:}">" ok
}

@test "without a launch option first, all the arguments are the program's" {
  alone 0 scenario prints_arguments -n 2
  assert_lines "<-n>" "<2>" ok
  alone 2 scenario --colour red
  assert_contains "$stderr" "no such scenario: --colour"
}

@test "a rank does not launch itself again" {
  job 2 -n 1 scenario -n 2 is_alone
  assert_contains "$stderr" "no such scenario: -n"
}

@test "a program that launches itself exits as rterun would" {
  alone 7 scenario -n 2 the_last_rank_aborts
  alone 2 scenario -n many is_alone
  assert_contains "$stderr" many
}

@test "a program that launches itself needs nothing else on the other hosts" {
  need_cluster
  cp "$BUILD/api/scenario" app
  alone 0 env PATH=/usr/bin:/bin ./app -n 4 --host n1:2,n2:2 messages_between_all
  assert_all_ok 4
}

@test "under Open MPI's mpirun, rte_init fails and says why" {
  for mpirun in mpirun.openmpi "${OPENMPI5:-/opt/ompi5}/bin/mpirun"; do
    need_command "$mpirun"
    need_cluster
    alone 0 "$mpirun" --allow-run-as-root --oversubscribe -n 2 scenario is_refused
    assert_equal "$(grep -c "Open MPI\|PMIx" <<<"$output")" 2
  done
}

@test "ranks that are bound know how near each other they are" {
  taskset -c 0 true && taskset -c 1 true || skip "needs CPUs 0 and 1"
  while IFS=, read -r machine shared; do
    HWLOC_SYNTHETIC=$machine \
      job 0 --map-by hwthread --bind-to hwthread -n 2 scenario prints_nearness </dev/null
    assert_lines "1: $shared" ok ok
  done <<'END'
package:1 numa:1 core:1 pu:2,host package numa core
package:1 numa:1 core:2 pu:1,host package numa
package:1 numa:2 core:1 pu:1,host package
package:2 numa:1 core:1 pu:1,host
END
}

@test "a rank reads the parameters of its network device" {
  cat >machine.xml <<'END'
<?xml version="1.0" encoding="UTF-8"?>
<topology version="2.0">
<object type="Machine" cpuset="0x1" complete_cpuset="0x1" allowed_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" allowed_nodeset="0x1">
<object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
<object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
<object type="PCIDev" pci_busid="0000:01:00.0" pci_type="0200 [8086:1521] [8086:0000] 01">
<object type="OSDev" name="eth7" osdev_type="2"/>
</object>
</object>
</topology>
END
  printf '[card]\nvendor_id = 0x8086\nvendor_part_id = 0x1521\nmtu = 2048\n' >cards.ini
  HWLOC_XMLFILE=$PWD/machine.xml job 0 --device-params cards.ini -n 1 scenario prints_nic
  assert_lines "eth7 2048" ok
}

@test "rte.h serves C++" {
  need_command c++
  "$BUILD/examples/mpicc" -x c++ -std=c++11 -Wall -Wextra -pedantic -Werror \
    -o program "$ROOT/test/api/cplusplus.cpp" -lstdc++
  job 0 -n 2 ./program
  assert_repeats 2 C++
}
