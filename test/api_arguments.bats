#!/usr/bin/env bats
# Packing, limits and bad arguments, which do not depend on where the ranks are.

load helpers
load api

@test "values are unpacked as they were packed, without a context" {
  run -0 --separate-stderr in_time scenario packs_values
  assert_all_ok 1
}

@test "so are arrays of each width" {
  run -0 --separate-stderr in_time scenario packs_arrays
  assert_all_ok 1
}

@test "a buffer that is cut short, or holds something else, is refused" {
  play 3 refuses_damaged_buffers
}

@test "unpacking old news of known processes changes nothing" {
  play 3 unpacking_keeps_what_is_known
}

@test "a value may have the stated size" {
  play 2 a_large_value 64
}

@test "a key may have the stated length, and a bad key or value is refused" {
  play 2 limits_of_keys
}

@test "the same goes for a name" {
  play 1 limits_of_names
}

@test "a bad group or root is refused, and harms no later collective" {
  play 3 bad_collectives
}

@test "a broadcast does not overrun a member that expects less" {
  play 3 a_broadcast_of_the_wrong_size
}

@test "a bad tag, buffer or receiver is refused, and harms no later message" {
  play 2 bad_messages
}

@test "a port that is nonsense fails for the whole group" {
  play 3 connects_to_nonsense
}
