#!/usr/bin/env bash
# Kills one run at random instants, 200 times unless a number is given, and checks that it ends with the models of a run
# that was left alone. It saves and validates so often that most kills land in a save.
VERSO=${VERSO:-$(realpath "$(dirname "$0")/../build/verso")}
common=$(realpath "$(dirname "$0")/../regression-tests/common.sh")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder" || exit
# shellcheck source=../regression-tests/common.sh
source "$common"

run=("$VERSO" train -c small.yml -v vocab.spm vocab.spm --dim-vocabs 200 200 --sentencepiece-alphas 0.2 0.2
  --transformer-dropout 0.1 --exponential-smoothing --save-freq 1u --valid-sets dev.en dev.de --valid-freq 3u --keep-best
  --early-stopping 0 --quiet)
"${run[@]}" -m straight.npz --after 3u
for ((kills = 0; kills < ${1:-200}; ++kills)); do
  code=0
  timeout --foreground --signal KILL "0.$(printf %03d $((RANDOM % 200 + 1)))" "${run[@]}" || code=$?
  ((code == 137)) || { echo "A resume ended with $code" && exit 1; }
done 2> >(grep -v Killed >&2)

updates=$((($(sed -n 's/^batches: //p' model.npz.progress.yml) / 3 + 2) * 3))
"${run[@]}" --after "${updates}u"
"${run[@]}" -m straight.npz --after "${updates}u"
cmp straight.npz model.npz
cmp straight.npz.best-cross-entropy.npz model.npz.best-cross-entropy.npz
echo "After $kills kills in $updates updates, the model and the best model are those of an undisturbed run."
