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
  seq -s , -f "n%.0f:$((ranks / hosts))" "$hosts"
}

command_rterun() {
  local words
  read -ra words <<<"$options"
  command=("$BUILD/rterun" -n "$ranks" ${tags:+-l} "${words[@]}")
  ((hosts == 0)) || command+=(--host "$(host_list)")
  ((hosts == 0)) || [[ $agent == ssh ]] || command+=(-launcher-exec "$agent")
  command+=("${program[@]}")
}

# Peers

hydra() {
  command=("$1" -n "$ranks" ${tags:+-l})
  ((hosts == 0)) || command+=(-hosts "$(host_list)" -launcher ssh -launcher-exec "$(type -P "$agent")")
  command+=("${program[@]}")
}

# Like the others, it is asked to bind nothing.
open_mpi() {
  command=("$1" -n "$ranks" ${tags:+--tag-output} --allow-run-as-root --oversubscribe --bind-to none)
  ((hosts == 0)) || command+=(--host "$(host_list)" --mca plm_rsh_agent "$agent")
  command+=("${program[@]}")
}

command_hydra4() { hydra "${PEER_PATHS[hydra4]}"; }
command_hydra5() { hydra "${PEER_PATHS[hydra5]}"; }
command_openmpi4() { open_mpi "${PEER_PATHS[openmpi4]}"; }
command_openmpi5() { open_mpi "${PEER_PATHS[openmpi5]}"; }

# Floors

command_floor() { "floor_$floor"; }

# The same processes from a bare vfork loop, through the same agent.
floor_bare() {
  command=("$bin/floor" $((hosts ? ranks / hosts : ranks)) "${program[@]}")
  ((hosts == 0)) || command=("$bin/floor" "$hosts" "$(type -P "$agent")" {} "exec ${command[*]@Q}")
}

# For output that does not pass through the agent.
floor_logins_then_ranks() {
  local logins=("$bin/floor" "$hosts" "$(type -P "$agent")" {} true)
  hosts=0 floor_bare
  command=(sh -c "${logins[*]@Q} && exec ${command[*]@Q}")
}

floor_rterun_without_options() {
  options='' command_rterun
}

floor_fifth_of_ranks() {
  lines=$((lines / 5))
  ranks=$((ranks / 5)) command_rterun
}
