#!/usr/bin/env bats
# Network devices: Open MPI's parameter file, and each rank's nearest NIC on real machines.

load helpers

# The XML files of tests/hwloc/xml in hwloc's sources.
TOPOLOGIES=${TOPOLOGIES:-$ROOT/../shared/cases/topologies}
OPEN_MPI_PARAMS=/usr/share/openmpi/mca-btl-openib-device-params.ini

setup() {
  common_setup
  need_command jq
  printf '[default]\nvendor_id = 0\nvendor_part_id = 0\nmtu = 1024\n' >default.ini
}

need_topology() {
  [[ -f $TOPOLOGIES/$1.xml ]] || skip "needs hwloc's $1.xml in \$TOPOLOGIES"
}

# Maps a job onto the machine $1, and sets output to its ranks' NICs as JSON and names to their names.
nics() {
  need_topology "$1"
  run -0 --separate-stderr rterun --dry-run --json --topology "$TOPOLOGIES/$1.xml" "${@:2}" true
  names=$(jq -r .nic.name <<<"$output" | xargs)
  output=$(jq -c .nic <<<"$output")
}

# A file with the text $1 is refused, with a message that contains the other arguments.
bad_file() {
  printf '%b' "$1" >bad.ini
  run -2 --separate-stderr rterun --dry-run --topology "core:2 pu:1" --device-params bad.ini true
  assert_message "${@:2}"
}

@test "Open MPI's own file gives a card its section, and the others the default" {
  [[ -f $OPEN_MPI_PARAMS ]] || skip "needs openmpi-common"
  nics 32em64t-2n8c2t-pci-normalio --device-params $OPEN_MPI_PARAMS -n 3
  assert_equal "$output" '{"name":"eth0","mtu":1024,"use_eager_rdma":0,"max_inline_data":128}
{"name":"eth1","mtu":1024,"use_eager_rdma":0,"max_inline_data":128}
{"name":"mlx5_0","mtu":4096,"use_eager_rdma":1,"max_inline_data":256}'
  nics 24em64t-2n6c2t-pci --device-params $OPEN_MPI_PARAMS --map-by core -n 3
  assert_contains "$output" '{"name":"mlx4_0","mtu":2048,"use_eager_rdma":1,"max_inline_data":128}'
}

@test "equally near cards are shared evenly, each under one name" {
  nics 24em64t-2n6c2t-pci --device-params default.ini --map-by package -n 6
  assert_equal "$names" "eth0 eth1 mlx4_0 eth0 eth1 mlx4_0"
  nics 16intel64-manyVFs --device-params default.ini --map-by ppr:5:package
  assert_equal "$names" "eth0 eth1 usnic_0 usnic_1 eth0 usnic_2 eth7 usnic_2 eth7 usnic_2"
}

@test "a card serves all the packages that it is near" {
  nics 96em64t-4n4d3ca2co-pci --device-params default.ini --map-by package -n 10
  assert_equal "$names" "eth0 eth1 eth0 eth1 eth2 eth3 eth2 eth3 eth4 eth5"
}

@test "unbound ranks share all the cards" {
  nics 16intel64-manyVFs --device-params default.ini -n 7
  assert_equal "$names" "eth0 eth1 usnic_0 usnic_1 usnic_2 eth7 eth0"
}

@test "an ignored card is passed over for a farther one, or for none" {
  printf '[slow]\nvendor_id = 0x8086\nvendor_part_id = 0x1521\nignore_device = 1\n' >slow.ini
  nics 32em64t-2n8c2t-pci-normalio --device-params slow.ini --map-by package -n 2
  assert_equal "$names" "mlx5_0 mlx5_0"
  printf '[vic]\nvendor_id = 0x1137\nvendor_part_id = 0x43\nignore_device = 1\n' >vic.ini
  nics 16intel64-manyVFs --device-params vic.ini --map-by package -n 2
  assert_equal "$names" "eth0 eth1" # the second package has no other cards
  printf '[default]\nignore_device = 1\n' >none.ini
  nics 32em64t-2n8c2t-pci-normalio --device-params none.ini -n 1
  assert_equal "$output" null
}

@test "a later section overrides only the keys that it sets" {
  printf '%s\n' '[a]' 'vendor_id = 0x2c9, 0x15b3' 'vendor_part_id = 1,04115' 'mtu = 512' \
    'receive_queues = P,128:S,65536' >first.ini
  printf '\xef\xbb\xbf[b]\r\nMAX_INLINE_DATA=-1\r\n\tmtu = 0x800 # bytes\r\n%s\r\n%s' \
    vendor_id=5555 vendor_part_id=0x1013 >second.ini
  nics 32em64t-2n8c2t-pci-normalio --device-params first.ini --device-params second.ini -n 3
  assert_equal "$(tail -n 1 <<<"$output")" \
    '{"name":"mlx5_0","mtu":2048,"max_inline_data":-1,"receive_queues":"P,128:S,65536"}'
}

@test "a bad file is refused with its line" {
  bad_file '# cards\n[a]\nmtu = 1024\n[b]\n' 'bad.ini:2: "[a]"' "no vendor_id"
  bad_file '[a]\nvendor_id = 1\n' bad.ini:1 "no vendor_part_id"
  bad_file '[a]\nvendor_id = 15b3\n' bad.ini:2 0x15b3
  bad_file '[default]\n\nmtu = 1500\n' 'bad.ini:3: "mtu = 1500"' 4096
  bad_file '[default]\nmut = 1024\n' bad.ini:2 "unknown key"
  bad_file '[default]\nuse_eager_rdma = maybe\n' bad.ini:2 "0 or 1"
  bad_file '' "bad.ini has no [SECTION]"
  bad_file 'mtu = 1024\n' bad.ini:1 "[SECTION]"
}

@test "a rank finds its card in its environment, and only when asked for" {
  need_topology 32em64t-2n8c2t-pci-normalio
  export HWLOC_XMLFILE=$TOPOLOGIES/32em64t-2n8c2t-pci-normalio.xml
  run -0 rterun --device-params default.ini -n 3 sh -c 'echo "$RTE_RANK $RTE_NIC $RTE_NIC_MTU"'
  assert_lines "0 eth0 1024" "1 eth1 1024" "2 mlx5_0 1024"
  run -1 rterun -n 1 printenv RTE_NIC
}

@test "this machine's own cards can be probed" {
  run -0 --separate-stderr rterun --dry-run --json --device-params default.ini -n 1 true
  assert_equal "$(jq 'has("nic")' <<<"$output")" true
  assert_equal "$stderr" ""
}

@test "a rank that spans NUMA nodes gets a card on one of them" {
  nics 96em64t-4n4d3ca2co-pci --device-params default.ini --host a:99 --map-by slot:PE=24
  local beside
  read -ra beside <<<"$names"
  nics 96em64t-4n4d3ca2co-pci --device-params default.ini --host a:99 --map-by slot:PE=48
  assert_equal "$names" "${beside[0]} ${beside[2]}"
}
