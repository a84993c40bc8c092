#!/usr/bin/env bash
# Times one rank against two with twice the batch, each on one thread, in turn, and prints the medians.
# Usage: benchmarks/scaling.sh CONFIG [ROUNDS [OPTIONS...]]
set -euo pipefail
verso=${VERSO:-$(dirname "$0")/../build/verso}
config=$1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

option() { "$verso" train -c "$config" --dump-config | sed -n "s/^$1: //p"; }
sentences=$(option mini-batch)
words=$(option mini-batch-words)
median() { sort -n | awk '{ values[NR] = $1 } END { print (values[int((NR + 1) / 2)] + values[int(NR / 2) + 1]) / 2 }'; }

# The first span is left out, since it has the start-up costs.
speed() {
  mpirun --allow-run-as-root --bind-to core -n "$1" "$verso" train -c "$config" -m "$folder/model.npz" --no-reload --cpu-threads 1 \
    --mini-batch $((sentences * $1)) --mini-batch-words $((words * $1)) --after 20u --disp-freq 4u "${@:2}" 2>&1 |
    sed -n -E 's/.* ([0-9.]+) words\/s.*/\1/p' | tail -n +2 | median
}

for ((round = 0; round < ${2:-3}; ++round)); do
  for ranks in 1 2; do speed "$ranks" "${@:3}" >>"$folder/$ranks"; done
done
one=$(median <"$folder/1")
two=$(median <"$folder/2")
awk -v one="$one" -v two="$two" 'BEGIN { printf "one rank %.0f, two ranks %.0f target tokens/s: %.2fx\n", one, two, two / one }'
