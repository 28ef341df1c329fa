# shellcheck shell=bash
# A real Slurm on the cluster. Load this after helpers.

SLURM_STATE=/run/slurm-test

# Makes n1 .. n$1 the nodes of a Slurm, with $2 CPUs each. The rest are lines for slurm.conf.
# Each node has two GPUs. Where it cannot be done, the tests must skip by themselves.
start_slurm() {
  has_cluster && command -v slurmctld >/dev/null || return 0
  local state=$SLURM_STATE node
  export SLURM_CONF=$state/slurm.conf
  mkdir -p $state/state /run/munge
  cat - <(printf '%s\n' "${@:3}") >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
StateSaveLocation=$state/state
SlurmdSpoolDir=$state/spool-%n
SlurmctldPidFile=$state/head.pid
SlurmdPidFile=$state/%n.pid
SlurmctldLogFile=$state/head.log
SlurmdLogFile=$state/%n.log
GresTypes=gpu
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
NodeName=n[1-$1] CPUs=$2 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
END
  echo 'Name=gpu File=/dev/null,/dev/zero' >$state/gres.conf
  install -m 600 <(head -c 128 /dev/urandom) $state/key
  {
    munged --force --key-file=$state/key --pid-file=$state/munged.pid \
      --log-file=$state/munged.log --seed-file=$state/seed
    slurmctld
    for node in $(seq -f n%g "$1"); do
      mkdir "$state/spool-$node"
      on "$node" slurmd
    done
  } 3>&-
  eventually slurm_is_idle
}

slurm_is_idle() { [[ $(sinfo --noheader --format %T) == idle ]]; }

stop_slurm() {
  [[ ! -d $SLURM_STATE ]] || cat $SLURM_STATE/*.pid | xargs kill -KILL
}
