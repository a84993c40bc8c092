#!/usr/bin/env bash
# Trains each family of models briefly on generated text, and prints its target tokens per second.
# For s2s it also prints GFLOP/s, at six operations for each use of a weight.
#
#   benchmarks/families.sh build/verso [FAMILY...] [-- more options for verso train]
#
# UPDATES sets how many updates are timed. The first four come before those, and are not.
set -euo pipefail

readonly words=32000 width=512 state=1024
student="--type transformer --enc-depth 6 --dec-depth 2 --dim-emb 256 --transformer-dim-ffn 1536 --transformer-heads 8
  --transformer-ffn-activation relu --transformer-dropout 0.1 --tied-embeddings-all"
recurrent="--dim-emb $width --dim-rnn $state --layer-normalization --tied-embeddings-all"
names=(transformer ssru average-attention multi-transformer lm-transformer s2s s2s-lstm multi-s2s lm amun)
declare -A options=(
  [transformer]="$student"
  [ssru]="$student --transformer-decoder-autoreg rnn --dec-cell ssru"
  [average-attention]="$student --transformer-decoder-autoreg average-attention --transformer-dim-aan 1536"
  [multi-transformer]="${student/transformer/multi-transformer}"
  [lm-transformer]="${student/transformer/lm-transformer}"
  [s2s]="--type s2s $recurrent"
  [s2s-lstm]="--type s2s $recurrent --enc-cell lstm --dec-cell lstm"
  [multi-s2s]="--type multi-s2s $recurrent"
  [lm]="--type lm $recurrent"
  [amun]="--type amun --dim-emb $width --dim-rnn $state"
)

[[ $# -gt 0 ]] || { echo "usage: $0 VERSO [FAMILY...] [-- OPTION...]; the families are ${names[*]}" >&2 && exit 2; }
verso=$(realpath "$1")
shift
chosen=()
while [[ $# -gt 0 && $1 != -- ]]; do
  [[ -v options[$1] ]] || { echo "$1 is not one of ${names[*]}" >&2 && exit 2; }
  chosen+=("$1")
  shift
done
[[ $# -eq 0 ]] || shift
[[ ${#chosen[@]} -gt 0 ]] || chosen=("${names[@]}")

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
python3 -B "$(dirname "$0")/../scripts/gpu/synthetic_corpus.py" "$folder" 6400 "$words" 28
cd "$folder"

# The weights that one source token and one target token go through in s2s, with cells of $1 blocks. The generated
# sources and targets are equally long on average.
weights_used() {
  local cell=$(($1 * state)) context=$((2 * state))
  local encoder=$((2 * (width + state) * cell + context * context))
  local decoder=$(((width + state + context + state) * cell + state * context))
  echo $((encoder + decoder + (width + state + context + words) * width))
}

for name in "${chosen[@]}"; do
  case $name in
    lm*) streams=(train.trg) ;;
    multi-*) streams=(train.src train.src train.trg) ;;
    *) streams=(train.src train.trg) ;;
  esac
  case $name in
    s2s) weights=$(weights_used 3) ;;
    s2s-lstm) weights=$(weights_used 4) ;;
    *) weights=0 ;;
  esac
  read -r -d '' -a family <<<"${options[$name]}" || true
  "$verso" train --model model.npz --no-reload --overwrite --train-sets "${streams[@]}" \
    --vocabs "${streams[@]/*/vocab.txt}" "${family[@]}" --max-length 100 --mini-batch 64 --maxi-batch 100 \
    --label-smoothing 0.1 --seed 1 --disp-freq 1u --after "$((4 + ${UPDATES:-12}))u" "$@" >/dev/null 2>train.log ||
    { tail -n 1 train.log >&2 && exit 1; }
  # Each progress line gives the tokens of its update, and their rate.
  sed -n -E 's/,//g; s/.* Up\. ([0-9]+) .* @ ([0-9]+) .* ([0-9.]+) words\/s.*/\1 \2 \3/p' train.log |
    awk -v name="$name" -v weights="$weights" '
      $1 > 4 { tokens += $2; seconds += $2 / $3 }
      END {
        printf "%-18s %7.0f target tokens/s", name, tokens / seconds
        if (weights) printf " %7.1f GFLOP/s", 6 * weights * tokens / seconds / 1e9
        print ""
      }'
done
