#!/usr/bin/env bash
# Every family scores in int8 nearly as in float32, and the profile lists its kernels.
# tags: decode score
# shellcheck source=../common.sh
source "$(dirname "$0")/../common.sh"

for options in "--type transformer" "--transformer-decoder-autoreg rnn --dec-cell ssru" "--type s2s --dim-rnn 40"; do
  read -r -a family <<<"$options"
  train --no-reload --after 20u "${family[@]}" >/dev/null
  for type in float32 int8; do score -t dev.en dev.de -n --precision "$type" | awk '{ print NR, $1 }' >"$type.scores"; done
  echo "$options: $(agree float32.scores int8.scores 0.03), $(compare float32.scores int8.scores)"
  decode -i dev.en --precision int8 -b 2 | wc -l
done
refused_run --precision int8

kernels() { sed -n -E 's/.*\[profile\] ([a-z, ]*[a-z]) +([0-9]+) .*/\1: \2/p' | sort; }
train --no-reload --after 2u --profile --enc-depth 1 --dec-depth 1 | kernels | grep -E 'attention|update|output'
