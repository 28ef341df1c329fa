#!/usr/bin/env bats
# Jobs that a program starts, watches and stops.
# variants: alone ssh+alone ssh

load helpers
load api

# The jobs go to n1 and n2, if the variant has hosts.
owner() { play 1 "$1" ${HOSTS:+n1:2,n2:2}; }

@test "a job's lines and then its exits reach the callbacks, on the caller's thread" {
  owner watches_a_job
}

@test "a job's failure is only reported, and spares the owner's other job" {
  owner survives_a_failed_job
}

@test "a signal reaches every rank" {
  owner signals_a_job
}

@test "a job that ignores SIGTERM is killed" {
  owner stops_a_stubborn_job
}

@test "a job is killed when its owner leaves" {
  owner leaves_a_job_running
  eventually nothing_is_left
}

@test "output that nobody watches is dropped" {
  owner does_not_watch_a_job
}

@test "a job that cannot start is an error, and the next one starts" {
  owner bad_jobs
}
