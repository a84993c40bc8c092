#!/usr/bin/env bash
# Approximate gradients follow the exact curve, repeat and resume to the bit, and leave float32 alone unless asked.
# tags: train
# shellcheck source=../common.sh
source "$(dirname "$0")/../common.sh"

echo "after: 20u" >>small.yml
# Smaller vocabularies are not sampled.
run() { train -m "$1.npz" --dim-vocabs 2100 2100 --label-smoothing 0.1 "${@:2}" | costs >>"$1"; }
run float32
run exact --approximate none
compare float32 exact

run sampled --approximate softmax
echo "$(agree exact sampled 0.04), $(compare exact sampled)"
run resumed --approximate softmax --after 9u
run resumed --approximate softmax
compare sampled resumed
run passes --approximate softmax --cpu-threads 2 --gradient-checkpointing
agree sampled passes 0.002

run default --precision '[]'
run both --precision '[]' --approximate softmax int8
echo "$(agree exact default 0.04), $(compare default both)"
run recurrent-exact --type s2s --dim-rnn 40 --precision '[]' --approximate none
run recurrent --type s2s --dim-rnn 40 --precision '[]' --approximate int8
agree recurrent-exact recurrent 0.01

refused_run --approximate none int8
refused_run --approximate fast
