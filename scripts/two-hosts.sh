#!/usr/bin/env bash
# Trains across two network namespaces, which are joined only by TCP over a veth pair, and compares the costs with those
# of one process. It needs root and iproute2.
VERSO=${VERSO:-$(realpath "$(dirname "$0")/../build/verso")}
common=$(realpath "$(dirname "$0")/../regression-tests/common.sh")
folder=$(mktemp -d)
hosts=("verso-a-$$" "verso-b-$$")
trap 'ip netns delete "${hosts[0]}"; ip netns delete "${hosts[1]}"; rm -rf "$folder"' EXIT
cd "$folder" || exit
# shellcheck source=../regression-tests/common.sh
source "$common"

for host in "${hosts[@]}"; do ip netns add "$host"; done
ip link add wire netns "${hosts[0]}" type veth peer name wire netns "${hosts[1]}"
for i in 0 1; do
  ip -n "${hosts[i]}" address add "10.77.0.$((i + 1))/24" dev wire
  for device in lo wire; do ip -n "${hosts[i]}" link set dev "$device" up; done
done

# In place of ssh. The second host gets a name of its own, or MPI would take both for one machine.
cat >remote <<SCRIPT
#!/bin/sh
shift
exec ip netns exec ${hosts[1]} unshare --uts sh -c "hostname second; \$*"
SCRIPT
chmod +x remote

run=(--transformer-dropout 0.1 --clip-norm 1 --after 40u --no-reload)
train "${run[@]}" | costs >alone
for exchange in sharded allreduce parameter-server; do
  ip netns exec "${hosts[0]}" mpirun --allow-run-as-root --host 10.77.0.1,10.77.0.2 --bind-to none \
    --mca plm_rsh_agent "$PWD/remote" --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include wire \
    "$VERSO" train -c small.yml "${run[@]}" --gradient-exchange "$exchange" 2>&1 | costs >"$exchange.costs"
  agree alone "$exchange.costs" 1e-4 | tee -a results
done
echo "$(ip netns exec "${hosts[1]}" cat /sys/class/net/wire/statistics/rx_bytes) bytes reached the second host."
! grep -q disagree results
