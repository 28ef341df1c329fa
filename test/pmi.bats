#!/usr/bin/env bats
# The PMI-1 server, spoken to directly.
# variants: local ssh

load helpers

# Runs one rank that makes the request $1 after init, and sets output to the reply.
ask() {
  program <<<"pmi_init; pmi_show \"$1\"; pmi_finalize"
  job 0 -n 1 ./program
}

# The output is the reply $1, with a status other than 0.
assert_refusal() {
  [[ "$output " =~ ^cmd=$1\ (.*\ )?rc=-?[1-9][0-9]*\  ]] || fail "not a refusal: $output"
}

@test "every reply begins with cmd and carries rc=0" {
  program <<'END'
pmi_show "cmd=init pmi_version=1 pmi_subversion=1"
pmi_show "cmd=get_maxes"
pmi_show "cmd=get_appnum"
pmi_show "cmd=get_universe_size"
pmi_show "cmd=get_my_kvsname"
kvsname=${REPLY##*=}
pmi_show "cmd=put kvsname=$kvsname key=k value=v"
pmi_show "cmd=barrier_in"
pmi_show "cmd=get kvsname=$kvsname key=k"
pmi_show "cmd=finalize"
END
  job 0 -n 1 ./program
  assert_contains "${lines[0]} " " pmi_version=1 " " pmi_subversion=1 "
  assert_contains "${lines[1]}" kvsname_max= keylen_max= vallen_max=
  assert_equal "$(cut -d' ' -f1,2 <<<"$output")" "$(printf 'cmd=%s rc=0\n' response_to_init maxes \
    appnum universe_size my_kvsname put_result barrier_out get_result finalize_ack)"
}

@test "what is put before a barrier can be read everywhere after it, round after round" {
  job 0 -n 6 exchange 50
  assert_repeats 6 ok
}

@test "64 ranks read each other's keys" {
  job 0 -n 64 exchange 1
  assert_repeats 64 ok
}

@test "nobody leaves a barrier before everybody has entered it" {
  program <<'END'
pmi_init
if is_rank 3; then await pid.0 pid.1 pid.2; sleep 0.2; fi
announce
pmi_barrier
test -e pid.3
pmi_finalize
END
  job 0 -n 4 ./program
}

@test "a missing key is refused at once" {
  ask 'cmd=get kvsname=$KVS key=absent'
  assert_refusal get_result
}

@test "keys and values keep their punctuation, and a value its = signs" {
  program <<'END'
pmi_init
if is_rank 0; then pmi_put "-key-seg-1/9[0]" "segments=9=[4]a,b;c"; fi
pmi_barrier
pmi_get "-key-seg-1/9[0]"
echo "$VALUE"
pmi_finalize
END
  job 0 -n 2 ./program
  assert_repeats 2 "segments=9=[4]a,b;c"
}

@test "the longest key and value that get_maxes allows are kept whole" {
  program <<'END'
pmi_init
pmi cmd=get_maxes
[[ $REPLY =~ keylen_max=([0-9]+) ]] && printf -v key '%0*d' $((BASH_REMATCH[1] - 1)) 0
[[ $REPLY =~ vallen_max=([0-9]+) ]] && printf -v value '%0*d' $((BASH_REMATCH[1] - 1)) 0
if is_rank 0; then pmi_put "$key" "$value"; fi
pmi_barrier
pmi_get "$key"
[[ $VALUE == "$value" ]]
pmi_finalize
END
  job 0 -n 2 ./program
}

@test "a second put of a key replaces the first" {
  program <<'END'
pmi_init
for value in first second; do
  if is_rank 0; then pmi_put key "$value"; fi
  pmi_barrier
  pmi_get key
  echo "$VALUE"
  pmi_barrier
done
pmi_finalize
END
  job 0 -n 2 ./program
  assert_lines first first second second
}

@test "a fence carries megabytes of keys" {
  program <<'END'
pmi_init
printf -v padding '%0600d' 0
for i in {1..2000}; do pmi_put "$PMI_RANK-$i" "$padding$i"; done
pmi_barrier
for i in 1 1000 2000; do pmi_get "$((1 - PMI_RANK))-$i"; echo "${VALUE#"$padding"}"; done
pmi_finalize
END
  job 0 -n 2 ./program
  assert_lines 1 1 1000 1000 2000 2000
}

@test "fields may come in any order, and unknown ones are ignored" {
  program <<'END'
pmi_init
pmi_must "cmd=put colour=red key=k kvsname=$KVS value=v"
pmi_barrier
pmi_show "cmd=get key=k colour=red kvsname=$KVS"
pmi_finalize
END
  job 0 -n 1 ./program
  assert_contains "$output" " value=v"
}

@test "a request may come in pieces, or several in one piece" {
  program <<'END'
pmi_init
for piece in cm d=get_ap pnum; do printf %s "$piece" >&"$PMI_FD"; sleep 0.05; done
pmi_show ""
printf '%s\n' cmd=get_maxes cmd=finalize | cat >&"$PMI_FD"
for _ in 1 2; do read -r -u "$PMI_FD" && echo "$REPLY"; done
END
  job 0 -n 1 ./program
  assert_equal "$(cut -d' ' -f1 <<<"$output")" "$(printf 'cmd=%s\n' appnum maxes finalize_ack)"
}

@test "all ranks of a job share a kvsname" {
  program <<<'pmi_init; echo "$KVS"; pmi_finalize'
  job 0 -n 4 ./program
  assert_repeats 4 "${lines[0]}"
}

@test "launchers with the same process id choose different kvsnames" {
  need_cluster
  program <<<'pmi_init; echo "$KVS"; pmi_finalize'
  for _ in 1 2 3; do
    unshare --pid --fork --mount-proc "$RTERUN" "${PLACEMENT[@]}" -n 1 ./program
  done >names
  assert_equal "$(sort -u names | wc -l)" 3
}

@test "the universe size is unknown, or else leaves room to spawn" {
  ask cmd=get_universe_size
  [[ $output =~ \ size=(-?[0-9]+) ]]
  ((BASH_REMATCH[1] == -1 || BASH_REMATCH[1] > 1))
}

@test "spawn gets one reply, an error, after its last block" {
  program <<'END'
block() {
  printf '%s\n' mcmd=spawn nprocs=1 execname=./absent totspawns=2 "spawnssofar=$1" argcnt=2 \
    "arg1=a b=c" $'arg2=two\nlines' preput_num=0 info_num=0 endcmd
}
pmi_init
pmi_show "$(block 1; block 2)"
pmi_finalize
[[ $REPLY == cmd=finalize_ack* ]]
END
  job 0 -n 1 ./program
  assert_refusal spawn_result
}

@test "names that nobody has published are refused" {
  ask "cmd=lookup_name service=absent"
  assert_refusal lookup_result
  ask "cmd=unpublish_name service=absent"
  assert_refusal unpublish_result
}

@test "abort gets no reply and ends every rank, its sender too, with its code" {
  program <<'END'
pmi_init
pmi_barrier
if is_rank 1; then pmi_show "cmd=abort exitcode=7 message=abort" || true; fi
idle
END
  job 7 -n 4 ./program
  assert_equal "$output" ""
  assert_message "rank 1 on $(host_of 1)" MPI_Abort 7
}

@test "a rank can abort while it waits in a barrier" {
  program <<'END'
pmi_init
if is_rank 1; then pmi_send "cmd=barrier_in" && pmi_send "cmd=abort exitcode=7"; fi
idle
END
  job 7 -n 2 ./program
}

@test "an abort whose code is a multiple of 256 is not taken for success" {
  program <<<'pmi_init; pmi_send "cmd=abort exitcode=256"; idle'
  run --separate-stderr launch -n 1 ./program
  ((status != 0))
  assert_message "rank 0" 256
}

# Rank 1 sends what the command $1 prints, and stays. The others must still be served.
assert_harms_only_its_sender() {
  program <<END
if is_rank 1; then
  ($1) >&"\$PMI_FD" 2>/dev/null &
  announce
  await served.0 served.2 served.3
  kill \$! 2>/dev/null || true
  exit 0
fi
await pid.1
pmi_init
for i in {1..500}; do pmi_put "key-\$PMI_RANK-\$i" value; done
pmi_finalize
touch "served.\$PMI_RANK"
END
  run --separate-stderr launch --keep-going -n 4 ./program
  ls served.0 served.2 served.3
  ((status == 0)) || assert_message "rank 1 on $(host_of 1)"
}

@test "garbage harms only its sender" {
  assert_harms_only_its_sender "exec head -c 1M /dev/urandom"
}

@test "malformed requests harm only their sender" {
  assert_harms_only_its_sender \
    "printf '%s\n' cmd=put 'cmd=get key' cmd= = '' 'cmd=put key= value=' cmd=unheard_of endcmd"
}

@test "an endless line harms only its sender" {
  assert_harms_only_its_sender "exec tr '\0' x </dev/zero"
}

@test "an endless spawn request harms only its sender" {
  assert_harms_only_its_sender "echo mcmd=spawn; exec yes arg1=x"
}

@test "half a request harms only its sender" {
  assert_harms_only_its_sender "printf cmd=ini"
}

@test "a client that never reads its replies harms only itself" {
  assert_harms_only_its_sender "exec yes cmd=get_maxes"
}
