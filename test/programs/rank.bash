# shellcheck shell=bash
# What the scripts that tests run as ranks can use. The first command that fails ends the rank.
set -eu

is_rank() { ((PMI_RANK == $1)); }

# Tells the test, and the other ranks, that this rank has come so far.
announce() { echo $$ >"pid.$PMI_RANK"; }

idle() {
  announce
  exec sleep 600
}

# Waits until each of the files exists.
await() {
  local file
  for file; do
    until [[ -e $file ]]; do sleep 0.02 || true; done
  done
}

await_all_ranks() {
  local rank
  for ((rank = 0; rank < PMI_SIZE; rank++)); do await "pid.$rank"; done
}

# A PMI-1 client. It reads its replies a byte at a time.

pmi_send() { printf '%s\n' "$1" >&"$PMI_FD"; }

# Sends a request and leaves the answer in REPLY.
pmi() {
  pmi_send "$1"
  read -r -u "$PMI_FD"
}

pmi_show() { pmi "$1" && echo "$REPLY"; }

pmi_must() {
  pmi "$1"
  [[ "$REPLY " == *" rc=0 "* ]] || { echo "'$1' was answered by '$REPLY'" >&2 && exit 99; }
}

pmi_init() {
  pmi_must "cmd=init pmi_version=1 pmi_subversion=1"
  pmi_must "cmd=get_my_kvsname"
  KVS=${REPLY##*kvsname=}
}

pmi_put() { pmi_must "cmd=put kvsname=$KVS key=$1 value=$2"; }
pmi_barrier() { pmi_must "cmd=barrier_in"; }
pmi_finalize() { pmi_must "cmd=finalize"; }

# Leaves the value in VALUE.
pmi_get() {
  pmi_must "cmd=get kvsname=$KVS key=$1"
  VALUE=${REPLY#* value=}
}

# $1 rounds in which every rank puts a new key and, after a barrier, checks those of all.
pmi_exchange() {
  local rank end=$((ROUND + $1))
  for (( ; ROUND < end; ROUND++)); do
    pmi_put "key-$ROUND-$PMI_RANK" "value-$ROUND-$PMI_RANK"
    pmi_barrier
    for ((rank = 0; rank < PMI_SIZE; rank++)); do
      pmi_get "key-$ROUND-$rank"
      [[ $VALUE == "value-$ROUND-$rank" ]]
    done
  done
}
ROUND=0
