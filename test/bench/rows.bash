# shellcheck shell=bash disable=SC2154 # `run` sets bin
# The rows of the benchmark: row TITLE [SETTING=VALUE]... -- PROGRAM [ARG]...
# `measure` explains the settings, and judge.awk the targets.

# Launch

row "4 x /bin/true" ranks=4 runs=41 target=2x -- /bin/true
row "64 x /bin/true" ranks=64 runs=21 target="floor + 15%" -- /bin/true
row "1,000 x /bin/true" ranks=1000 deadline=30 target=2x -- /bin/true
row "32 hosts x 4, no handshake" hosts=32 ranks=128 target="floor + 15%" -- /bin/true
row "8 hosts x 4, ssh" hosts=8 ranks=32 agent=ssh target="not behind" -- /bin/true
row "8 standing hosts x 4 (Hydra: ssh; Open MPI 5: prun)" hosts=8 ranks=32 agent=ssh standing=yes \
  peers="hydra4 hydra5 openmpi5" floor= deadline=5 says=ok target="10x Hydra, and 2x prun" \
  -- /bin/echo ok
row "Resident MB, 4 local ranks" ranks=4 runs=3 meter=memory floor= target=half --

# Wire-up. Open MPI's launchers do not serve PMI-1.

pmi=(peers="hydra4 hydra5" floor= says=ok target=2x)
row "PMI-1 exchange, 256 ranks" ranks=256 "${pmi[@]}" -- "$bin/pmi_client" exchange 200
row "PMI-1 exchange, 256 ranks on 32 hosts" hosts=32 ranks=256 "${pmi[@]}" \
  -- "$bin/pmi_client" exchange 200
row "PMI-1 2,000 barriers, 16 ranks" ranks=16 "${pmi[@]}" -- "$bin/pmi_client" barriers 2000
row "PMI-1 500 barriers, 16 ranks on 8 hosts" hosts=8 ranks=16 "${pmi[@]}" \
  -- "$bin/pmi_client" barriers 500
if [[ -x $bin/hello-mpich4 ]]; then
  row "MPICH 4 hello, 4 ranks" ranks=4 "${pmi[@]}" -- "$bin/hello-mpich4" 4
fi
if [[ -x $BUILD/pmix/rterun && -x $bin/hello-openmpi4 ]]; then
  row "Open MPI 4 hello, 4 ranks (PMIX=1)" ranks=4 rterun="$BUILD/pmix/rterun" peers=openmpi4 floor= \
    says=ok target=2x -- "$bin/hello-openmpi4" 4
fi

# rte.h, beside the same work through Hydra's PMI-1

api=("${pmi[@]}" theirs="$bin/pmi_client")
row "rte.h exchange, 256 ranks" ranks=256 "${api[@]}" target=5x -- "$bin/rte_client" exchange 200
row "rte.h exchange, 256 ranks on 32 hosts" hosts=32 ranks=256 "${api[@]}" target=5x \
  -- "$bin/rte_client" exchange 200
row "rte.h 2,000 barriers, 16 ranks" ranks=16 "${api[@]}" target=4x \
  -- "$bin/rte_client" barriers 2000

# Spawn and names: the runtime's share, without an MPI library's start-up

for client in PMI-1:pmi_client rte.h:rte_client; do
  row "${client%:*} 100 spawns of /bin/true" "${api[@]}" peers=hydra5 \
    -- "$bin/${client#*:}" spawns 100
  row "${client%:*} 2,000 x publish, look up and unpublish" "${api[@]}" peers=hydra5 \
    -- "$bin/${client#*:}" names 2000
done

# Messages. The peers are MPICH under its Hydra, kept to TCP; the floor is a bare socket. Twice the
# floor's time is half of its bandwidth.

messages() {
  local where=(hosts=0 "one host" hosts=2 "two hosts") i
  for i in 0 2; do
    UCX_TLS=tcp,self UCX_MEM_EVENTS=no MPIR_CVAR_NOLOCAL=1 \
      row "Round trip of $1, ${where[i + 1]}, in µs" "${where[i]}" ranks=2 runs=5 meter=report \
      peers="hydra4 hydra5" theirs="$bin/mpi_pingpong-{mpi}" floor=socket deadline=30 target="$4" \
      -- "$bin/rte_pingpong" "$2" "$3"
  done
}
messages "8 B" 8 4000 "floor x 3"
messages "4 KB" $((4 << 10)) 4000 "floor x 3"
messages "64 KB" $((64 << 10)) 1000 "floor x 3"
messages "1 MB" $((1 << 20)) 200 "floor x 2"
messages "64 MB" $((64 << 20)) 4 "floor x 2"

# Output and input

print=(ranks=4 deadline=30 bytes=200000000 -- "$bin/printer" 625000)
row "Output, 200 MB" "${print[@]}"
row "Output, 200 MB from 4 hosts, no handshake" hosts=4 "${print[@]}"
row "Output, 200 MB with tags" tags=yes floor= target=10x deadline=30 \
  ranks=4 lines=2500000 bytes=210000000 -- "$bin/printer" 625000
row "Output, 200 MB from 4 hosts, ssh" hosts=4 agent=ssh target="floor + 15%" "${print[@]}"
row "Output, 200 MB from 4 hosts, ssh, --direct all (floor: logins, then ranks alone)" \
  hosts=4 agent=ssh options="--direct all" floor=logins_then_ranks target="floor + 15%" "${print[@]}"
row "Input, 100 MB to a remote rank, ssh" hosts=1 ranks=1 agent=ssh input=100000000 says=ok \
  target="2x Open MPI 4, or floor + 15%" -- "$bin/reader" 100000000
row "Preload 100 MB to 8 hosts, ssh (floor: 8 scp at once)" hosts=8 ranks=8 agent=ssh runs=5 \
  input=100000000 options="--stdin none --preload-files /run/bench/input" deadline=60 \
  peers= floor=scp target="floor x 1" -- /bin/true

# Placement

row "Map, bind and print 1,000,000 ranks (floor: a fifth of them)" ranks=1000000 lines=1000000 \
  runs=5 peers= floor=fifth_of_ranks target="2 s, and linear" \
  -- --dry-run --json --topology "package:2 core:32 pu:1" --host "n[1-15625]:64" --bind-to core true
row "Bind 2 x /bin/true to cores (floor: unbound)" ranks=2 runs=101 options="--bind-to core" \
  peers= floor=rterun_without_options target="floor + 1.5 ms" -- /bin/true

# Checkpoints and traces

save=(ranks=4 runs=3 meter=checkpoint options="--checkpoint-dir /run/local" peers= deadline=60
  target="70% of the floor's speed" -- "$bin/rte_saver" 256000000 checkpoint)
row "Checkpoint 4 x 256 MB (floor: write and fsync)" floor=write "${save[@]}"
row "Checkpoint 4 x 256 MB from 4 hosts, ssh (floor: ssh into files, and fsync)" hosts=4 agent=ssh \
  floor=fetch "${save[@]}"
row "Restart 4 hosts x 2 after a kill, ssh" hosts=4 ranks=8 agent=ssh runs=5 meter=restart \
  options="--max-restarts 1" peers= floor= target="100 ms" --
row "4 x /bin/true with --trace (floor: without)" ranks=4 runs=41 options="--trace /run/bench/trace" \
  check="grep -q exit /run/bench/trace && rm /run/bench/trace" peers= floor=rterun_without_options \
  target="floor + 15%" -- /bin/true

# Across the width, on inputs that nothing was tuned to

wide=(peers="hydra4 hydra5" runs=3)
keys=("${wide[@]}" floor= says=ok)
if [[ -x $bin/pmi2_client ]]; then # Hydra 5 fails with this client
  row "PMI-2 exchange, 96 ranks" ranks=96 "${keys[@]}" peers=hydra4 -- "$bin/pmi2_client" exchange 130
  row "PMI-2 exchange, 96 ranks on 6 hosts" hosts=6 ranks=96 "${keys[@]}" peers=hydra4 \
    -- "$bin/pmi2_client" exchange 130
fi
if [[ -x $BUILD/pmix/rterun && -x $bin/hello-openmpi5 ]]; then
  row "Open MPI 5 hello, 6 ranks (PMIX=1)" ranks=6 rterun="$BUILD/pmix/rterun" "${keys[@]}" \
    peers=openmpi5 -- "$bin/hello-openmpi5" 6
fi

uneven=(hosts=7 ranks=101 "shares=n1:1,n2:53,n3:2,n4:17,n5:1,n6:22,n7:5")
row "101 x /bin/true on 7 uneven hosts" "${uneven[@]}" "${wide[@]}" runs=5 floor=uneven -- /bin/true
row "PMI-1 exchange, 101 ranks on 7 uneven hosts" "${uneven[@]}" "${keys[@]}" \
  -- "$bin/pmi_client" exchange 70

row "PMI-1 exchange of 45 KB each, 18 ranks on 3 hosts" hosts=3 ranks=18 "${keys[@]}" \
  -- "$bin/pmi_client" exchange 45000
row "rte.h exchange of 700 KB each, 6 ranks on 3 hosts" hosts=3 ranks=6 "${keys[@]}" \
  theirs="$bin/pmi_client" -- "$bin/rte_client" exchange 700000

# Between two ranks, an allgather moves the bytes of a round trip.
allgathers() {
  UCX_TLS=tcp,self UCX_MEM_EVENTS=no MPIR_CVAR_NOLOCAL=1 \
    row "Allgather of $1, in µs" "${wide[@]}" meter=report theirs="$bin/mpi_allgather-{mpi}" \
    "${@:4}" -- "$bin/rte_allgather" "$2" "$3"
}
allgathers "3 MB each, 2 local ranks" 3000000 20 ranks=2 floor=socket
allgathers "3 MB each, 2 hosts" 3000000 20 hosts=2 ranks=2 floor=socket
allgathers "300 KB each, 3 hosts x 2" 300000 10 hosts=3 ranks=6 floor= peers=hydra5 # MPICH 4 hangs

bulk=(variables=1000 ranks=12 runs=5 bytes=$((12 * 3003)) -- /usr/bin/printenv BULK_{1,500,1000})
row "1 MB of environment, 12 ranks" "${bulk[@]}"
row "1 MB of environment, 3 hosts x 4, ssh" hosts=3 agent=ssh "${wide[@]}" floor= "${bulk[@]}"

bytewise=(ranks=3 runs=3 bytes=222000 -- "$bin/printer" 2000 37 1)
row "Output, 222,000 writes of one byte" "${bytewise[@]}"
row "Output, 222,000 writes of one byte from 3 hosts" hosts=3 "${wide[@]}" "${bytewise[@]}"
# Open MPI 5 passes the deadline.
long=(ranks=3 runs=3 bytes=105000000 -- "$bin/printer" 7 5000000 65536)
row "Output, 21 lines of 5 MB" peers="hydra4 hydra5 openmpi4" "${long[@]}"
row "Output, 21 lines of 5 MB from 3 hosts" hosts=3 "${wide[@]}" "${long[@]}"

row "30 jobs of 3 ranks in a row" jobs=30 ranks=3 "${wide[@]}" says=ok -- /bin/echo ok

programs=(/run/bench/n1 ok)
for i in {2..200}; do programs+=(: -n 1 "/run/bench/n$i" ok); done
row "200 different programs" copies=200 "${wide[@]}" runs=5 floor=copies bytes=600 -- "${programs[@]}"

deep=(rterun="$BUILD/radix2/rterun" hosts=32 ranks=96)
row "32 hosts x 3 (RADIX=2)" "${deep[@]}" "${wide[@]}" -- /bin/true
row "PMI-1 exchange, 32 hosts x 3 (RADIX=2)" "${deep[@]}" "${keys[@]}" -- "$bin/pmi_client" exchange 70

shared=(rterun="$BUILD/shared/rterun")
row "5 x /bin/true (LINKAGE=shared)" "${shared[@]}" ranks=5 -- /bin/true
row "12 hosts x 3 (LINKAGE=shared)" "${shared[@]}" hosts=12 ranks=36 "${wide[@]}" runs=5 -- /bin/true

# Scale. In these key exchanges a rank reads one key, since to read all is 100 times the work.

at_scale() {
  row "$1 (floor: a tenth)" runs=3 peak=yes peers= floor=tenth deadline=60 target=linear "${@:2}"
}
at_scale "5,000 x /bin/true" ranks=5000 -- /bin/true
at_scale "5,000 ranks exchange keys" ranks=5000 says=ok -- "$bin/pmi_client" neighbours 200
at_scale "240 hosts x 2" hosts=240 ranks=480 -- /bin/true
at_scale "240 hosts x 2 exchange keys" hosts=240 ranks=480 says=ok -- "$bin/pmi_client" neighbours 200
