#!/usr/bin/env bats
# What rte.h promises inside a job, whoever started it.
# variants: local ssh ssh+lifelines ssh+direct radix2 binomial ssh+self
# variants: ssh+hydra4 ssh+hydra5 ssh+slurm ssh+hydra5+tsan

load helpers
load api

# In the trees: a rank on every host, and the last on the deepest.
RANKS=$((${#HOSTS[@]} > 2 ? 7 : 4))

# Identity

@test "a rank knows its number, its host and its place there" {
  local expected=() period=$((${#HOSTS[@]} ? ${#HOSTS[@]} : 1)) ranks=$((RANKS + 1))
  for ((rank = 0; rank < ranks; rank++)); do
    here=$(((ranks - rank % period + period - 1) / period))
    expected+=(ok "rank $rank of $ranks, $((rank / period)) of $here on $(host_of $rank), program 0")
  done
  job 0 -n $ranks scenario introduces_itself
  assert_lines "${expected[@]}"
}

@test "a rank describes each peer as that peer describes itself" {
  play $RANKS describes_peers
}

@test "a launcher's first job is number 1, and has no parent" {
  play 2 is_a_first_job
}

@test "a fence tells each peer's architecture" {
  play $RANKS learns_architectures
}

@test "a large message can be received ahead of another" {
  play 2 a_large_message_overtakes_another
}

@test "a key of host scope is not seen before its fence has completed" {
  play 2 host_keys_wait_for_the_fence
}

@test "a process joins only once" {
  play 2 joins_only_once
}

@test "a program that a rank runs is a job of its own" {
  play_and_spawn 2 2 runs_a_program
}

@test "finalizing leaves no descriptor, request or child behind" {
  play $RANKS leaves_nothing_behind
}

# Keys

@test "keys of every type, with any bytes, reach every rank" {
  play $RANKS keys_of_every_type
}

@test "a key of host scope stays on its host" {
  play $((RANKS + 1)) host_keys_stay_on_their_host
}

@test "a key appears at the fence, and a missing one is an error" {
  play $RANKS keys_appear_at_the_fence
}

@test "each fence shows its own values, and keeps the earlier keys" {
  play $RANKS keys_over_many_fences
}

@test "a value of 16 MB reaches every rank" {
  play $RANKS a_large_value 16
}

# Collectives

@test "a barrier waits for the last rank" {
  play $RANKS a_barrier_waits_for_the_last
}

@test "any rank broadcasts, from nothing to megabytes" {
  play $RANKS broadcasts
}

@test "an allgather takes blocks of different sizes, and aligns them" {
  play $RANKS allgathers
}

@test "a list of ranks makes collectives in its own order, without the others" {
  play $((RANKS + 1)) collectives_of_groups
}

@test "groups may overlap" {
  play $RANKS overlapping_groups
}

@test "many collectives may be under way, in either form" {
  play $RANKS many_collectives_under_way
}

# Messages

@test "every rank sends to every rank, itself included" {
  play $RANKS messages_between_all
}

@test "messages of all sizes stay in order" {
  play $RANKS messages_stay_in_order
}

@test "warming a way keeps the order" {
  play $RANKS warming_keeps_the_order
}

@test "a receive takes the first message with its tag" {
  play $RANKS tags_select_messages
}

@test "a receive from anyone tells who sent the message" {
  play $RANKS messages_from_anyone
}

@test "receives are matched in the order that they were made" {
  play $RANKS receives_match_in_the_order_posted
}

@test "a message that is probed, or is too large, stays where it is" {
  play $RANKS a_message_stays_until_there_is_room
}

@test "messages of 64 MB cross" {
  play $RANKS huge_messages_cross
}

@test "a sender runs ahead of an idle receiver, and may leave" {
  play $RANKS a_sender_runs_ahead_and_leaves
}

# Waiting

@test "a receive that times out or is cancelled is withdrawn" {
  play $RANKS a_receive_times_out_and_is_withdrawn
}

@test "a send that times out lets go of its data, and still arrives" {
  play $RANKS a_send_times_out_and_goes_on
}

@test "a collective that times out or is cancelled completes for the others" {
  play $RANKS collectives_time_out_and_go_on
}

@test "so does a fence" {
  play $RANKS a_fence_times_out_and_goes_on
}

@test "the program's own signals disturb no call" {
  play $RANKS waits_through_signals
}

@test "a poll loop on the descriptor completes every kind of request" {
  play $RANKS a_poll_loop
}

@test "the descriptor is not readable when there is nothing to do" {
  play $RANKS the_descriptor_falls_quiet
}

@test "threads may take turns with a context" {
  play $RANKS threads_take_turns
}

# Names and spawning, as far as they do not depend on the launcher

@test "a name is found by all while it is published" {
  play $RANKS names_come_and_go
}

@test "every rank spawns, and meets its children" {
  play_and_spawn 2 6 parent_and_children_meet
}
