#!/usr/bin/env bats
# Jobs inside an allocation of a real Slurm, and under PBS's node file.
# variants: ssh radix2

load helpers
load slurm
NEEDED+=(slurmctld)

# Slurm hands out single CPUs, and confines each step to those it was given.
setup_file() {
  start_slurm 4 2 SelectType=select/cons_tres SelectTypeParameters=CR_CPU \
    TaskPlugin=task/affinity SchedulerParameters=batch_sched_delay=0,sched_interval=1
}

teardown_file() { stop_slurm; }

setup() {
  common_setup
  mkdir bin
  program bin/ssh <<<'echo "ssh is forbidden here" >&2; exit 255'
  PATH=$PWD/bin:$PATH
}

teardown() {
  [[ ${TEST_MARK-} ]] || return 0
  [[ $BATS_TEST_COMPLETED ]] || scancel --me
  eventually slurm_is_idle
  common_teardown
}

allow_ssh() { rm bin/ssh; }

# Runs a command under salloc, with the options in $1. It must succeed.
allocated() {
  # shellcheck disable=SC2086 # $1 is several words
  run -0 --separate-stderr timeout --signal KILL "$DEADLINE" salloc --quiet $1 "${@:2}"
}

# Submits the commands $2 by sbatch, with the options in $1, and sets JOB.
submit() {
  # shellcheck disable=SC2086 # $1 is several words
  JOB=$(sbatch --parsable --output out --error err $1 --wrap "$2")
}

job_is() { [[ $(squeue --noheader --states all --jobs "$JOB" --format %T) == "$1" ]]; }

# The same, and waits for it to succeed. Sets output and stderr.
batch() {
  submit "$@"
  eventually slurm_has_no_jobs
  output=$(<out) stderr=$(<err)
  job_is COMPLETED || fail "$stderr"
}

slurm_has_no_jobs() { [[ ! $(squeue --noheader) ]]; }

show_cpus() { program <<<'echo "$(uname -n) $(nproc)"'; }

need_two_cpus() { (($(nproc) >= 2)) || skip "needs two CPUs"; }

# Hosts and slots

@test "under salloc the hosts and slots are the allocation's, and ssh is not needed" {
  allocated "-N 4 -n 7" rterun -l hostname
  assert_lines "["{0,1}"] n1" "["{2,3}"] n2" "["{4,5}"] n3" "[6] n4"
  assert_equal "$stderr" ""
}

@test "so they are under sbatch, where rterun itself is on the first node" {
  batch "-N 4 -n 7" "rterun -l hostname"
  assert_lines "["{0,1}"] n1" "["{2,3}"] n2" "["{4,5}"] n3" "[6] n4"
  assert_equal "$stderr" ""
}

@test "a node list may have gaps" {
  allocated "--nodelist n1,n3,n4 --ntasks-per-node 1" rterun hostname
  assert_lines n1 n3 n4
}

@test "more ranks than the allocation has tasks are refused, unless --oversubscribe" {
  allocated "-N 2 -n 3" sh -c 'rterun -n 4 true; echo $?; rterun -n 4 --oversubscribe echo ran'
  assert_lines 2 ran ran ran ran
  assert_message 4 3 --oversubscribe
}

@test "hosts that the user names come first, and are still reached by srun" {
  allocated "-N 3" rterun --host n3:3 hostname
  assert_lines n3 n3 n3
}

@test "a host outside the allocation is named" {
  allocated "--nodelist n1" sh -c 'rterun --host n1,n4 idle; echo $?'
  assert_lines 125
  assert_message "on n4"
}

@test "--launch-agent takes the place of srun" {
  allow_ssh
  allocated "-N 2 -n 2" rterun --launch-agent ssh sh -c 'echo "$(uname -n) ${SSH_CONNECTION:+ssh}"'
  assert_lines "n1 ssh" "n2 ssh"
}

@test "counts that do not fit the node list are refused by name" {
  for counts in 2 "2(x3)" "2(x" two,2; do
    SLURM_JOB_ID=1 SLURM_JOB_NODELIST="n[1-2]" SLURM_TASKS_PER_NODE=$counts \
      run -2 --separate-stderr rterun true
    assert_message SLURM_TASKS_PER_NODE
  done
}

# srun as the agent

@test "any bytes pass through srun, both ways" {
  head -c 3M /dev/urandom >sent
  allocated "-N 4" sh -c 'rterun --host n4,n1,n2,n3 cat <sent >received'
  cmp sent received
}

@test "ranks exchange keys, with and without direct links" {
  for direct in none auto all; do
    allocated "-N 4 -n 8" rterun --direct $direct exchange 30
    assert_repeats 8 ok
  done
}

@test "direct links open, also for a user who came to the login node by ssh" {
  allocated "-N 4" env -u SSH_CONNECTION rterun --check
  allocated "-N 4" env SSH_CONNECTION="10.77.0.7 40000 10.77.0.250 22" rterun --check
  assert_equal "$(grep -c "direct link ok" <<<"$output")" 4
  allocated "-N 4" env SSH_CONNECTION="127.0.0.1 40000 127.0.0.1 22" rterun --check
  assert_equal "$(grep -c "direct link ok" <<<"$output")" 4
}

@test "an MPICH program runs as one world" {
  need_command mpi-mpich4
  run -0 rterun -n 4 mpi-mpich4 hello
  expected=("${lines[@]}")
  batch "-N 2 -n 4" "rterun mpi-mpich4 hello"
  assert_lines "${expected[@]}"
}

@test "jobs run side by side in one allocation" {
  program <<<'touch "$1.$PMI_RANK"; await {a,b}.{0,1}; echo "$1"'
  allocated "-N 2 -n 2" sh -c 'rterun ./program a & rterun ./program b && wait $!'
  assert_lines a a b b
}

@test "a rank's failure is reported once, with no word from srun" {
  program <<<'if is_rank 3; then exit 7; fi; idle'
  allocated "-N 4 -n 4" sh -c 'rterun ./program; echo $?'
  assert_lines 7
  assert_message "rank 3 on n4"
}

@test "no step outlasts rterun" {
  allocated "-N 4" sh -c 'rterun true && until [ ! "$(squeue --noheader --steps)" ]; do :; done'
}

@test "the user's own defaults for srun do not disturb the launch" {
  need_two_cpus
  for setting in SLURM_LABELIO=1 SLURM_EXPORT_ENV=NONE SLURM_STDOUTMODE=/dev/null \
    SLURM_STDINMODE=none SLURM_MPI_TYPE=pmi2 SRUN_CPUS_PER_TASK=1 SLURM_EXCLUSIVE=1 \
    SLURM_EXACT=1 SLURM_HINT=nomultithread SLURM_CPU_BIND=map_cpu:0 SLURM_DEBUG=1; do
    echo "with $setting"
    allocated "-N 4 --ntasks-per-node 2" env $setting rterun --host-timeout 10 nproc
    assert_repeats 8 2
  done
}

@test "standing daemons serve an allocation" {
  allocated "-N 2 -n 2" sh -c 'rterun --serve && rterun --attach hostname && rterun --stop'
  assert_lines n1 n2
}

# CPUs

@test "ranks can use every CPU that was allocated on their node" {
  need_two_cpus
  show_cpus
  allocated "-N 4 -n 8" rterun -N 1 ./program
  assert_lines n{1..4}" 2"
  batch "-N 4 -n 4 -c 2" "rterun ./program"
  assert_lines n{1..4}" 2"
}

@test "ranks can use no other CPU" {
  need_two_cpus
  show_cpus
  allocated "-N 4 -n 5" rterun -N 1 ./program
  assert_lines "n1 2" n{2..4}" 1"
  batch "-N 4 -n 5" "rterun -N 1 ./program"
  assert_lines "n1 2" n{2..4}" 1"
}

@test "that holds where salloc is typed on one of the nodes" {
  need_two_cpus
  show_cpus
  run -0 on n1 timeout "$DEADLINE" salloc --quiet --nodelist n1,n2 -n 2 rterun ./program
  assert_lines "n1 1" "n2 1"
}

@test "two allocations on one node keep to their own CPUs" {
  need_two_cpus
  program <<<'grep Cpus_allowed_list /proc/self/status'
  program script <<<'rterun ./program; salloc --quiet --nodelist n1 -n 1 rterun ./program'
  allocated "--nodelist n1 -n 1" ./script
  assert_equal "$(sort -u <<<"$output" | wc -l)" 2
}

show_gpus() { program <<<'echo "$(uname -n) $CUDA_VISIBLE_DEVICES"'; }

@test "ranks see all the GPUs of their node, however those were asked for" {
  show_gpus
  for request in --gpus-per-node=2 --gpus-per-task=1 --gpus=4; do
    allocated "-N 2 --ntasks-per-node=2 $request" rterun ./program
    assert_lines "n"{1,1,2,2}" 0,1"
  done
}

@test "they do not see the GPUs that the job has on the batch host" {
  show_gpus
  submit "-w n1 -n 1 --gres gpu:1" "sleep 600"
  local other=$JOB
  eventually job_is RUNNING
  submit "-w n1,n2 -N 2 -n 2 --gres gpu:1 --output gpus" "rterun ./program"
  eventually job_is COMPLETED
  scancel "$other"
  output=$(<gpus)
  assert_lines "n1 1" "n2 0"
}

# Endings

@test "a scheduler's warning reaches the ranks, and does not end their daemons" {
  program <<<'trap "touch warned.$PMI_RANK" USR1; announce; await go'
  background salloc --quiet -N 2 -n 2 rterun ./program
  await_ranks 2
  scancel --me --signal USR1
  eventually test -e warned.0 -a -e warned.1
  touch go
  finish 0
}

start_batch_job() {
  program <<<'trap "touch warned.$PMI_RANK; exit" TERM; setsid sleep 600 & announce; await never'
  submit "-N 4 -n 4" "exec rterun --grace 30 ./program"
  await_ranks 4
}

@test "scancel ends a batch job, with a warning for every rank" {
  start_batch_job
  scancel "$JOB"
  eventually job_is CANCELLED
  eventually nothing_is_left
  assert_equal "$(echo warned.*)" "$(echo warned.{0..3})"
}

# Slurm looks at the clock every 30 s.
@test "so does the time limit" {
  start_batch_job
  scontrol update JobId="$JOB" EndTime=now+1
  eventually job_is TIMEOUT
  eventually nothing_is_left
  assert_equal "$(echo warned.*)" "$(echo warned.{0..3})"
}

@test "scancel under salloc ends the ranks, and rterun fails" {
  background salloc --quiet -N 4 -n 4 sh -c 'trap "" HUP TERM; rterun idle; echo $? >status'
  await_ranks 4
  scancel --me
  eventually test -s status
  refute grep -x 0 status
  eventually nothing_is_left
}

@test "a killed rterun leaves neither ranks nor steps" {
  program script <<<'"$1" idle & echo $! >launcher; await go'
  background salloc --quiet -N 4 -n 4 ./script "$RTERUN"
  await_ranks 4
  kill -KILL "$(<launcher)"
  for rank in 0 1 2 3; do eventually is_gone "$(pid_of $rank)"; done
  eventually refute processes_like "^srun " 2>/dev/null
  touch go
  finish 0
}

# PBS

@test "each line of PBS_NODEFILE is one slot" {
  allow_ssh
  printf '%s\n' n1 n1 n1 n2 >nodes
  export PBS_NODEFILE=$PWD/nodes
  run -0 rterun -l hostname
  assert_lines "["{0..2}"] n1" "[3] n2"
  run -2 --separate-stderr rterun -n 5 hostname
  assert_message 5 4 --oversubscribe
}

@test "hosts that the user names come before PBS_NODEFILE" {
  echo n1 >nodes
  PBS_NODEFILE=$PWD/nodes run -0 rterun --host head hostname
  assert_lines head
}

@test "a PBS_NODEFILE that cannot be read is named" {
  PBS_NODEFILE=$PWD/absent run -2 --separate-stderr rterun hostname
  assert_message "$PWD/absent" "No such file or directory"
}
