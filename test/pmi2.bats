#!/usr/bin/env bats
# The PMI-2 server, with Slurm's client library and spoken to directly.
# variants: local ssh

load helpers

# Makes our own client speak PMI-2.
AS_UNDER_SLURM=(env -u MPI_LOCALRANKID SLURM_STEP_ID=0 PMI_JOBID=1.0)

setup() {
  need_command libpmi2-client
  common_setup
}

# Saves stdin as ./program, which begins PMI-2 and may call `pmi2 BODY` to print a reply's body.
pmi2_program() {
  cat >preamble <<'END'
pmi2() {
  printf '%6d%s' "${#1}" "$1" >&"$PMI_FD"
  read -r -N 6 -u "$PMI_FD" && read -r -N $((REPLY)) -u "$PMI_FD" && echo "$REPLY"
}
pmi_must "cmd=init pmi_version=2 pmi_subversion=0"
END
  cat preamble - | program
}

@test "ranks learn their place and their program's number" {
  job 0 -n 1 libpmi2-client hello : -n 2 libpmi2-client hello
  assert_lines "rank 0 of 3 runs program 0" "rank "{1,2}" of 3 runs program 1"
  assert_equal "$stderr" ""
}

@test "values keep their spaces, = and ; across a fence, and a missing key is absent" {
  job 0 -n 4 libpmi2-client keys
  assert_lines "key-"{"0: a b=c;d=0;","1: a b=c;d=1;","2: a b=c;d=2;","3: a b=c;d=3;"} \
    "other: absent"{,,,}
}

@test "ranks that speak PMI-1 and PMI-2 share keys and barriers" {
  program <<<'pmi_init; pmi_put key-1 old; pmi_barrier; pmi_get key-0; echo "$VALUE"; pmi_finalize'
  job 0 -n 1 libpmi2-client keys : -n 1 ./program
  assert_lines "key-1: old" "other: absent" "a b=c;d=0;"
}

@test "job attributes give the mapping and the universe" {
  run -0 rterun --host "$(host_of 0):3" -n 1 libpmi2-client job PMI_process_mapping universeSize x
  assert_lines "PMI_process_mapping: (vector,(0,1,1))" "universeSize: 3" "x: absent"
}

@test "a node attribute can be waited for, and stays on its host" {
  local expected=() period=$((${#HOSTS[@]} ? ${#HOSTS[@]} : 1))
  for rank in {0..5}; do expected+=("$rank is with $((rank % period))"); done
  job 0 -n 6 libpmi2-client node
  assert_lines "${expected[@]}"
}

@test "a name is found until it is unpublished" {
  job 0 -n 2 libpmi2-client names
  assert_lines "found my;port"{,} "then gone"{,}
}

@test "a spawn starts one job of several programs, with their arguments, keys and directories" {
  job 0 -n 1 libpmi2-client spawn pwd
  assert_lines spawned "rank 0 of 3 runs program 0, spawned" "a b;c=d" "k: v" / /
}

@test "a spawned job is told the name of its parent" {
  pmi2_program <<'END'
if (($#)); then
  pmi2 "cmd=fullinit;pmirank=0;" >child.init
  pmi2 "cmd=job-getid;" >child.id
else
  pmi2 "cmd=job-getid;" >parent.id
  pmi2 "cmd=spawn;ncmds=1;preputcount=0;subcmd=./program;maxprocs=1;argc=1;argv0=child;" >parent.spawn
fi
pmi2 "cmd=finalize;"
END
  job 0 -n 1 ./program
  assert_contains "$(<child.init)" ";spawner-$(cut -d';' -f3 parent.id);"
  assert_equal "$(<parent.spawn)" "cmd=spawn-response;rc=0;$(cut -d';' -f3 child.id);"
}

@test "a failed spawn is an error that gives its cause" {
  pmi2_program <<'END'
pmi2 "cmd=spawn;ncmds=1;preputcount=0;subcmd=./absent;maxprocs=1;argc=0;"
pmi2 "cmd=finalize;"
END
  job 0 -n 1 ./program
  assert_contains "${lines[0]}" "cmd=spawn-response;rc=1;errmsg=" ./absent
}

@test "an abort ends the job and shows its words" {
  job 1 -n 3 libpmi2-client abort
  assert_contains "$stderr" "rterun: rank 1 on $(host_of 1) called PMI2_Abort(\"no fuel\")"
}

@test "Slurm's ring is refused cleanly" {
  job 0 -n 2 libpmi2-client ring
  assert_repeats 2 refused
}

@test "a reply names the thread that asked" {
  pmi2_program <<<'pmi2 "cmd=kvs-fence;thrid=0x7f12;"; pmi2 "cmd=finalize;"'
  job 0 -n 1 ./program
  assert_lines "cmd=kvs-fence-response;thrid=0x7f12;rc=0;" "cmd=finalize-response;rc=0;"
}

@test "malformed requests are refused, and the next is served" {
  pmi2_program <<'END'
for body in "" ";" "cmd=kvs-put;" "cmd=name-publish;name=a;" "cmd=spawn;maxprocs=1;"; do
  pmi2 "$body"
done
pmi2 "cmd=finalize;"
END
  job 0 -n 1 ./program
  assert_equal "$(cut -d';' -f2 <<<"$output" | xargs)" "rc=1 rc=1 rc=1 rc=1 rc=1 rc=0"
}

@test "a rank that leaves without finalizing fails the job" {
  pmi2_program <<<'pmi2 "cmd=fullinit;pmirank=0;"'
  job 1 -n 1 ./program
  assert_message "without finalizing"
}

@test "a wrapper may run a PMI-1 program after a PMI-2 one" {
  program <<<"${AS_UNDER_SLURM[*]} own-client; own-client"
  job 0 -n 1 ./program
  assert_repeats 2 "rank 0 of 1 runs program 0"
}

@test "our own client is served in either version" {
  for mode in keys short-names; do
    job 0 -n 3 own-client $mode
    assert_lines "rank "{0..2}" of 3 runs program 0"
    job 0 -n 3 "${AS_UNDER_SLURM[@]}" own-client $mode
    assert_lines "rank "{0..2}" of 3 runs program 0"
  done
}

@test "a wait for a node attribute ends when nobody is left to put it" {
  pmi2_program <<'END'
pmi2 "cmd=info-getnodeattr;key=never;wait=TRUE;"
pmi2 "cmd=finalize;"
END
  run -0 rterun -n 1 true : -n 1 ./program
  assert_contains "$output" found=FALSE
}

@test "a program that dies in PMI-2 can be followed by another" {
  pmi2_program <<<'exit 1'
  program wrapper <<<'./program || { pmi_init; pmi_finalize; }'
  job 0 -n 1 ./wrapper
}
