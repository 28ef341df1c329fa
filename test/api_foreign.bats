#!/usr/bin/env bats
# What is particular to rte.h under other launchers. The rest is in api.bats.
# variants: ssh+hydra4 ssh+hydra5 ssh+slurm

load helpers
load api

@test "the library leaves signals alone, also in the ranks that hold a daemon" {
  play 4 leaves_signals_alone
}

@test "a program that is not its own launcher needs no daemon program" {
  WITHOUT_MAIN_SELF=1 PATH=$BUILD/api:/usr/bin:/bin play 4 messages_between_all
}

@test "rte_abort ends the whole job" {
  run --separate-stderr launch -n 4 scenario the_last_rank_aborts
  ((status != 0 && status != 8))
  has_trait slurm || assert_equal "$status" 7
  refute grep returned <<<"$output"
  eventually nothing_is_left
}

@test "waiting for a rank that finishes is an error" {
  for call in receive barrier; do
    play 4 the_last_rank_goes finishes $call
    rm pid.*
  done
}

@test "what a rank sent before it finished can still be received" {
  play 4 last_words_are_delivered
}

@test "without a PMI socket, a rank never poses as a job of one" {
  if has_trait slurm; then
    run -0 in_time srun --nodes 2 --ntasks 2 scenario is_refused
    assert_equal "$(grep -c -e --mpi=pmi2 <<<"$output")" 2
  else
    run in_time "$HYDRA" -pmi-port -hosts n1,n2 -n 2 scenario introduces_itself </dev/null
    refute grep "rank 0 of 1" <<<"$output"
    [[ $output == *"rank 1 of 2"* || $output == *PMI_PORT* ]]
  fi
}
