# shellcheck shell=bash disable=SC2034,SC2154 # shares its variables with `measure`
# How each launcher and each floor runs a row's job. Each command_* sets the array `command` from
# the row's settings, and may change those for the one run.

declare -A PEER_PATHS=(
  [hydra4]=mpiexec.mpich
  [hydra5]=${MPICH5:-/opt/mpich5}/bin/mpiexec
  [openmpi4]=mpirun.openmpi
  [openmpi5]=${OPENMPI5:-/opt/ompi5}/bin/mpirun
)

# n1:4,n2:4 and so on.
host_list() {
  echo "${shares:-$(seq -s , -f "n%.0f:$((ranks / hosts))" "$hosts")}"
}

add_rterun_hosts() {
  ((hosts == 0)) || command+=(--host "$(host_list)")
  ((hosts == 0)) || [[ $agent == ssh ]] || command+=(-launcher-exec "$agent")
}

command_rterun() {
  local words
  read -ra words <<<"$options"
  command=("$rterun" -n "$ranks" ${tags:+-l} "${words[@]}")
  if [[ $standing ]]; then command+=(--attach); else add_rterun_hosts; fi
  command+=("${program[@]}")
}

serve_rterun() {
  command=("$BUILD/rterun" --serve)
  add_rterun_hosts
}

# Peers

# $2 is the MPI library that goes with the launcher $1.
hydra() {
  local first=${theirs:-${program[0]}}
  command=("$1" -n "$ranks" ${tags:+-l})
  ((hosts == 0)) || command+=(-hosts "$(host_list)" -launcher ssh -launcher-exec "$(type -P "$agent")")
  command+=("${first/"{mpi}"/$2}" "${program[@]:1}")
}

# Like the others, it is asked to bind nothing.
open_mpi() {
  command=("$1" -n "$ranks" ${tags:+--tag-output} --allow-run-as-root --oversubscribe --bind-to none)
  ((hosts == 0)) || command+=(--host "$(host_list)" --mca plm_rsh_agent "$agent")
  command+=("${program[@]}")
}

command_hydra4() { hydra "${PEER_PATHS[hydra4]}" mpich4; }
command_hydra5() { hydra "${PEER_PATHS[hydra5]}" mpich5; }
command_openmpi4() { open_mpi "${PEER_PATHS[openmpi4]}"; }

command_openmpi5() {
  if [[ $standing ]]; then
    command=("${PEER_PATHS[openmpi5]%/*}/prun" --dvm-uri "file:$scratch/prte" --allow-run-as-root
      -n "$ranks" --bind-to none "${program[@]}")
  else
    open_mpi "${PEER_PATHS[openmpi5]}"
  fi
}

# Replaces the one that runs already, if any. With --daemonize it could return before it is ready.
serve_openmpi5() {
  local prte=("${PEER_PATHS[openmpi5]%/*}/prte" --allow-run-as-root --report-uri "$scratch/prte"
    --prtemca prte_tmpdir_base "$scratch" --host "$(host_list)" --prtemca plm_ssh_agent "$agent")
  [[ ! -e $scratch/prte.pid ]] || kill -KILL "$(<"$scratch/prte.pid")" || true
  rm -f "$scratch"/prte{,.log}
  command=(bash -c "${prte[*]@Q} &>$scratch/prte.log & echo \$! >$scratch/prte.pid
    until grep -qs 'DVM ready' $scratch/prte.log; do sleep 0.05; done")
}

# Floors

command_floor() { "floor_$floor"; }

# The same processes from a bare vfork loop, through the same agent.
floor_bare() {
  command=("$bin/floor" $((hosts ? ranks / hosts : ranks)) "${program[@]}")
  ((hosts == 0)) || command=("$bin/floor" "$hosts" "$(type -P "$agent")" {} "exec ${command[*]@Q}")
}

# Each host's shell is told all the shares, as variables, and picks its own.
floor_uneven() {
  command=("$bin/floor" "$hosts" "$agent" {} "$(tr :, '= ' <<<"$shares"); exec ${bin@Q}/floor \$((" {}
    ")) ${program[*]@Q}")
}

floor_copies() {
  command=(env -C "$scratch" "$bin/floor" "$copies" {} ok)
}

# The ranks are local and save the bytes without a checkpoint. rterun only starts them.
floor_write() { save_plainly write; }
floor_fetch() { save_plainly fetch; }

save_plainly() {
  local program=("${program[@]:0:2}" "$1" "$disk")
  hosts=0 options='' command_rterun
}

# For output that does not pass through the agent.
floor_logins_then_ranks() {
  local logins=("$bin/floor" "$hosts" "$(type -P "$agent")" {} true)
  hosts=0 floor_bare
  command=(sh -c "${logins[*]@Q} && exec ${command[*]@Q}")
}

# The input goes to each host's /tmp and is removed, as a preloaded file is. There is no sftp server.
floor_scp() {
  command=("$bin/floor" "$hosts" /bin/sh -c
    'copy=$(mktemp -p /tmp) && scp -O "$1" "$0:$copy" && rm "$copy"' {} "$stdin")
}

# Rank 0 listens on the first host. rterun only starts the two.
floor_socket() {
  local address=127.0.0.1
  ((hosts == 0)) || read -r address _ < <(getent hosts n1)
  local program=("$bin/socket_pingpong" "$address" "${program[@]:1}")
  command_rterun
}

floor_rterun_without_options() {
  options='' command_rterun
}

floor_fifth_of_ranks() {
  lines=$((lines / 5))
  ranks=$((ranks / 5)) command_rterun
}

floor_tenth() {
  bytes=$((bytes / 10))
  ranks=$((ranks / 10)) hosts=$((hosts / 10)) command_rterun
}
