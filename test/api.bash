# shellcheck shell=bash
# What the tests of rte.h share. Load this after helpers. `scenario` is the program in test/api.
#
# It adds these traits, which say what `launch` uses:
#   lifelines       rterun --direct none
#   self            the program itself, with rterun's options
#   hydra4, hydra5  that Hydra, on n1 and n2 if joined with ssh
#   slurm           srun --mpi=pmi2, joined with ssh
#   alone           nothing: the job is one process, and `launch` takes only -n 1
#   tsan            whatever else is asked, with `scenario` built with ThreadSanitizer

load slurm

has_trait() { [[ +$VARIANT+ == *+$1+* ]]; }

PATH=$BUILD/api:$PATH
! has_trait tsan || PATH=$BUILD/tsan/api:$PATH
! has_trait lifelines || PLACEMENT+=(--direct none)

HYDRA=mpiexec.mpich
! has_trait hydra5 || HYDRA=${MPICH5:-/opt/mpich5}/bin/mpiexec

! has_trait 'hydra?' || NEEDED+=("$HYDRA")
! has_trait tsan || NEEDED+=("$BUILD/tsan/api/scenario")
! has_trait slurm || NEEDED+=(slurmctld)

setup_file() { ! has_trait slurm || start_slurm 2 4; }
teardown_file() { stop_slurm; }

in_time() { timeout --foreground --signal KILL "$DEADLINE" "$@"; }

# As in helpers.bash. Under the other launchers the arguments are -n COUNT PROGRAM [ARG]...
launch() {
  if has_trait 'hydra?'; then
    in_time "$HYDRA" ${HOSTS:+-hosts n1,n2} "$@" </dev/null
  elif has_trait slurm; then
    in_time srun --quiet --mpi=pmi2 --nodes 2 --distribution cyclic --kill-on-bad-exit "$@"
  elif has_trait self; then
    in_time "$3" "${PLACEMENT[@]}" "$1" "$2" "${@:4}"
  elif has_trait alone; then
    assert_equal "$1 $2" "-n 1" && in_time "${@:3}"
  else
    rterun "${PLACEMENT[@]}" "$@"
  fi
}

# The last run printed "ok" for each of $1 processes, and nothing else on either stream.
assert_all_ok() {
  assert_equal "$stderr" ""
  assert_repeats "$1" ok
}

# $1 ranks play a scenario, and all pass.
play() {
  job 0 -n "$1" scenario "${@:2}"
  assert_all_ok "$1"
}

# The same for $1 ranks that spawn $2 more in all.
play_and_spawn() {
  job 0 -n "$1" scenario "${@:3}"
  assert_all_ok $(($1 + $2))
}

# The kB that process $1 has resident, now or (with VmHWM) at its peak.
resident_kb() { status_field "$1" "${2:-VmRSS}"; }
