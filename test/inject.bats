#!/usr/bin/env bats
# Each allocation, and each call that makes a descriptor or a process, fails in turn. The result must
# be the right output or a clean error, with nothing leaked or left running. See test/inject/.
#
# Every STRIDE-th call is tried; `make inject` tries them all.

load helpers

sweep() {
  local stride=11
  if grep -q fsanitize "$BUILD/options"; then stride=61; fi
  stride=${STRIDE:-$stride}
  # Each workload begins at another call, since they all start alike.
  run -0 env -i TEST_MARK="$TEST_MARK" DEADLINE="$DEADLINE" PATH="$BUILD/inject:/usr/bin:/bin" \
    "$BUILD/inject/sweep" $((1 + BATS_TEST_NUMBER % stride)) "$stride" \
    "$ROOT/test/inject/workload" "$1" 3>&-
  [[ ! ${STRIDE-} ]] || echo "# $output" >&3
}

@test "a local job with input and tags" { sweep local; }
@test "a rank that leaves a process running, with output to a file" { sweep stray; }
@test "PMI on two hosts" { need_cluster; sweep pmi; }
@test "keys, collectives, messages, names and spawn" { sweep api; }
@test "keys, collectives and messages on two hosts" { need_cluster; sweep api-hosts; }
@test "a program alone, which spawns" { sweep alone; }
@test "a dry run with a host file and binding" { sweep placement; }
@test "binding on another host" { need_cluster; sweep binding; }
@test "preloading" { need_cluster; sweep preload; }
@test "a checkpoint and a restart" { sweep checkpoint; }
@test "a trace" { sweep trace; }
@test "standing daemons" { need_cluster; sweep standing; }
