#!/usr/bin/env bats
# Command lines in both dialects, run for real. unit/test_options.c has the fine points.
# shellcheck disable=SC2016,SC2154 # the ranks expand their own variables; `run` sets stderr

load helpers

# Every option that --help lists, one a line.
options_in_help() {
  rterun --help | sed -nE 's/^  (-[^ ,]+(, -[^ ,]+)*).*/\1/p' | tr -d , | tr ' ' '\n' |
    sed -E 's/=[A-Z]+$//'
}

# Each option in --help is a word of the text $1.
assert_all_options_in() {
  local options option
  mapfile -t options < <(options_in_help)
  assert_contains " ${options[*]} " " -n " " --output=file " " -info "
  for option in "${options[@]}"; do
    grep -qE -- "(^|[^-[:alnum:]])$option([^-[:alnum:]]|$)" <<<"$1" || fail "missing: $option"
  done
}

@test "--help and --version print on stdout and succeed" {
  run -0 --separate-stderr rterun --help
  assert_contains "$output" "Usage: rterun " "--map-by"
  assert_equal "$stderr" ""
  run -0 --separate-stderr rterun --version
  assert_contains "$output" "$(sed -n 's/^#define RTE_VERSION "\(.*\)"/\1/p' "$ROOT/rte.h")"
}

@test "the man page has every option of --help" {
  assert_all_options_in "$(sed -e 's/\\f[BIR]//g' -e 's/\\-/-/g' "$ROOT/docs/rterun.1")"
}

@test "the manual has every option of --help" {
  assert_all_options_in "$(<"$ROOT/docs/command-line.md")"
}

@test "a usage error is one message and status 2, and nothing runs" {
  run -2 --separate-stderr rterun --oversubcribe touch ran
  assert_message "--oversubcribe" "did you mean --oversubscribe?"
  run -2 --separate-stderr rterun -soft 1:2 touch ran
  assert_message "-soft is not supported"
  run -2 --separate-stderr rterun -n touch ran
  assert_message "-n" '"touch"'
  run -2 --separate-stderr rterun --hostfile absent touch ran
  assert_message "absent" "No such file"
  run -2 --separate-stderr rterun
  assert_message "no program"
  assert_equal "$output" ""
  [[ ! -e ran ]]
}

@test "an Open MPI line works" {
  need_cluster
  printf 'n1 slots=2\nn2 slots=2\n' >hosts
  run -0 rterun --allow-run-as-root --hostfile hosts -N 1 -x A=1 --mca btl self,tcp --bind-to none \
    sh -c 'echo "$OMPI_COMM_WORLD_RANK $(uname -n) $A $OMPI_MCA_btl"'
  assert_lines "0 n1 1 self,tcp" "1 n2 1 self,tcp"
}

@test "a Hydra line works" {
  need_cluster
  printf 'n1\nn2\n' >hosts
  run -0 rterun -launcher ssh -f hosts -ppn 2 -np 5 -genv A 1 -l sh -c 'echo "$(uname -n) $A"'
  assert_lines "[0] n1 1" "[1] n1 1" "[2] n2 1" "[3] n2 1" "[4] n1 1"
}

@test "each program has its own count, hosts, directory and variables" {
  need_cluster
  mkdir sub
  local report='echo "$RTE_RANK/$RTE_SIZE $(uname -n) $(pwd) $ALL ${OWN-unset}"'
  run -0 rterun -n 1 --host n2 -x ALL=a -env OWN b sh -c "$report" : \
    -n 2 --host n1:2 -wdir sub sh -c "$report"
  assert_lines "0/3 n2 $PWD a b" "1/3 n1 $PWD/sub a unset" "2/3 n1 $PWD/sub a unset"
}

@test "an app file saved on Windows works under both names" {
  printf '\xef\xbb\xbf# job\r\n-n 1 echo "a  b"\r\n\r\n-np 2 -x V=c printenv V # two\r\n' >apps
  for option in --app -configfile; do
    run -0 rterun -l "$option" apps
    assert_lines "[0] a  b" "[1] c" "[2] c"
  done
}

@test "a mistake in an app file is reported with its line" {
  printf -- '-n 1 true\n-n 1 echo "unclosed\n' >apps
  run -2 --separate-stderr rterun --app apps
  assert_message "apps:2" "never closed"
}

@test "-genvlist passes on only what it names" {
  export KEPT=1 DROPPED=1
  run -0 rterun -n 1 -genvlist KEPT /bin/sh -c 'echo "$KEPT ${DROPPED-unset} $PMI_RANK"'
  assert_lines "1 unset 0"
}

@test "a program is looked for in --path, then PATH, then the working directory" {
  mkdir first second
  for place in first second .; do
    printf '#!/bin/sh\necho %s\n' "$place" >"$place/which-one"
    chmod +x "$place/which-one"
  done
  run -0 rterun -n 1 which-one
  assert_lines .
  PATH=$PWD/second:$PATH run -0 rterun -n 1 which-one
  assert_lines second
  PATH=$PWD/second:$PATH run -0 rterun -n 1 --path "/absent:$PWD/first" which-one
  assert_lines first
}

@test "the agent is run with its own words first, however it is named" {
  need_cluster
  printf '#!/bin/sh\necho "$1" >>"%s/calls"\nshift\nexec ssh "$@"\n' "$PWD" >"my agent"
  chmod +x "my agent"
  run -0 rterun --launch-agent "'$PWD/my agent' 'a b'" --host n1 uname -n
  assert_lines n1
  run -0 rterun -launcher-exec "$PWD/my agent" --mca plm_rsh_args c --host n2 uname -n
  assert_lines n2
  assert_equal "$(<calls)" $'a b\nc'
}

@test "MPIEXEC_TIMEOUT ends the job" {
  MPIEXEC_TIMEOUT=0.1 run -124 rterun -n 1 sleep 1000
}

@test "a percent sign in --output-filename is just text" {
  run -0 rterun -n 2 --output-filename '5%r' printenv RTE_RANK
  assert_equal "$(<'5%r/rank.1/stdout')" 1
}

@test "it works under the names mpiexec and mpirun, across hosts" {
  need_cluster
  for name in mpiexec mpirun; do
    ln -s "$RTERUN" "$name"
    RTERUN=./$name run -0 rterun -n 2 -host head,n1 uname -n
    assert_lines head n1
    RTERUN=./$name run -0 rterun --help
    assert_contains "$output" "Usage: $name "
  done
}

@test "it serves as CMake's MPIEXEC_EXECUTABLE" {
  need_command cmake
  need_command mpicc.mpich
  cat >CMakeLists.txt <<'CMAKE'
cmake_minimum_required(VERSION 3.10)
project(sum C)
find_package(MPI REQUIRED)
add_executable(sum sum.c)
target_link_libraries(sum MPI::MPI_C)
enable_testing()
foreach(ranks 3 2)
  add_test(NAME ranks${ranks} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
           ${MPIEXEC_PREFLAGS} $<TARGET_FILE:sum> ${MPIEXEC_POSTFLAGS})
endforeach()
CMAKE
  cat >sum.c <<'C'
#include <mpi.h>
int main(void)
{
    int one = 1, sum;
    MPI_Init(0, 0);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return sum != 3;
}
C
  cmake -B out -DMPI_C_COMPILER=mpicc.mpich -DMPIEXEC_EXECUTABLE="$RTERUN"
  cmake --build out
  run ! ctest --test-dir out --timeout "$DEADLINE" --verbose
  assert_contains "$output" "Test command: $RTERUN"
  [[ $output =~ ranks3\ \.+\ +Passed && $output =~ ranks2\ \.+\*+Failed ]]
}

@test "a missing operand does not swallow the next flag" {
  run -2 --separate-stderr rterun --wdir --oversubscribe -n 1 true
  assert_message "--wdir must be followed by DIR"
  run -2 --separate-stderr rterun -x -n 2 true
  assert_message "-x must be followed by"
  run -2 --separate-stderr rterun --mca btl -n 2 true
  assert_message "--mca must be followed by"
  run -0 rterun -n 1 --mca plm_rsh_args -q -genv A=-n -genv B -O2 printenv A B
  assert_equal "$output" $'-n\n-O2'
}

@test "ranks get the variables that programs expect of mpirun and mpiexec" {
  local report='echo "$OMPI_NUM_APP_CTX $OMPI_UNIVERSE_SIZE $GFORTRAN_UNBUFFERED_PRECONNECTED"'
  unset GFORTRAN_UNBUFFERED_PRECONNECTED
  run -0 rterun --host localhost:5 -n 1 sh -c "$report" : -n 1 true
  assert_equal "$output" "2 5 y"
  GFORTRAN_UNBUFFERED_PRECONNECTED=n PMIX_INSTALL_PREFIX=/opt/pmix \
    run -0 rterun -n 1 printenv GFORTRAN_UNBUFFERED_PRECONNECTED PMIX_INSTALL_PREFIX
  assert_equal "$output" $'n\n/opt/pmix'
}
