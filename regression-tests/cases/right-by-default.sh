#!/usr/bin/env bash
# What a user gets without asking: all of the input, all of the output, a model's own settings, and a fair baseline.
# tags: train decode validation
# shellcheck source=../common.sh
source "$(dirname "$0")/../common.sh"

tiny=(--task small --dim-emb 32 --enc-depth 1 --dec-depth 1 --transformer-dim-ffn 32 --transformer-dropout 0 --lr-warmup 10
  --learn-rate 0.01 --mini-batch 8 --precision float32 --cpu-threads 1 --seed 1 --sentencepiece-options=--num_threads=1)
use() { "$VERSO" decode --cpu-threads 1 --quiet "$@"; }
saved() { grep -E "^($2):" "$1" | paste -s -d ' '; }

echo "Targets come back as written, however long they are for their sources:"
printf '%s\n' 'One.' 'Two.' 'Café.' >in.txt
printf '%s\n' '你好，世界！' '5 m²…' 'a b c d e f g h i j' >wanted.txt
for _ in $(seq 8); do cat in.txt >>s; cat wanted.txt >>t; done
"$VERSO" train "${tiny[@]}" -t s t --valid-sets in.txt wanted.txt -m run/ --after 120u --word-penalty 0.5 2>&1 | steady |
  grep -E 'sample lines|BLEU|chrf :'
use -m run -i in.txt >out.txt
compare out.txt wanted.txt
printf 'Cafe\xcc\x81.\n' | use -m run

echo "A long line is translated sentence by sentence, unless it is to be cropped:"
saved run/model.npz.yml split-length
echo 'One. Two. One. Two. One.' | use -m run
echo 'One. Two. One. Two. One.' | use -m run --max-length 7 --split-length 0
echo 'One. Two. One. Two. One.' | use -m run --max-length 7 --n-best -b 2 | wc -l
echo 'One. Two. One. Two. One.' | use -m run --max-length 7 --max-length-crop | wc -l
scored() { "$VERSO" score -m run -t in.txt wanted.txt --word-scores --cpu-threads 1 --quiet "$@" | tail -n 1 | wc -w; }
echo "$(scored) $(scored --max-length 7) $(scored --max-length 7 --max-length-crop)"
seq 5000 | paste -s -d ' ' >huge.txt
refused "$VERSO" score -m run -t huge.txt huge.txt --cpu-threads 1

echo "An output that is cut off is reported:"
for _ in $(seq 12); do echo 'Café.'; done >many.txt
"$VERSO" decode -m run -i many.txt --max-length-factor 1 --cpu-threads 1 --quiet 2>&1 >/dev/null | steady | sed -n '1p;$p'

echo "The model alone carries its search:"
cp run/model.npz lone.npz
for vocabs in '' '-v run/vocab.spm run/vocab.spm'; do
  # shellcheck disable=SC2086
  use -m run/model.npz $vocabs -i in.txt --n-best >beside.txt
  use -m lone.npz -v run/vocab.spm run/vocab.spm -i in.txt --n-best --mini-batch 64 --maxi-batch 100 --maxi-batch-sort src >lone.txt
  echo "$(wc -l <lone.txt) lines; $(compare beside.txt lone.txt)"
done
use -m run -i in.txt --n-best --output-sampling full --seed 1 | wc -l

echo "A pretrained model gives its architecture, and stays the best until it is beaten:"
"$VERSO" train --pretrained-model run -t t s --valid-sets in.txt wanted.txt -m tuned/ --valid-metrics chrf --keep-best \
  --exponential-smoothing --learn-rate 0.05 --after 6u --cpu-threads 1 --seed 1 --quiet-translation 2>&1 | steady |
  sed -n -E 's/.*(Up\. [0-9]+) : chrf : [^ ]+ : (new best|stalled).*/\1 \2/p'
saved tuned/model.npz.yml 'type|dim-emb|transformer-heads|transformer-ffn-activation'
use -m tuned -i in.txt >out.txt
compare out.txt wanted.txt

echo "A language model's limit does not depend on its prompt:"
"$VERSO" train "${tiny[@]}" --type lm-transformer -t t --valid-sets wanted.txt -m lm/ --after 120u --quiet >/dev/null
saved lm/model.npz.yml 'max-length-factor'
echo a | use -m lm --force-decode
echo | use -m lm --force-decode | grep -c .

echo "Tied embeddings get one vocabulary:"
"$VERSO" train --task transformer-base --dim-emb 16 --transformer-dim-ffn 16 --enc-depth 1 --dec-depth 1 -t s t -m tied/ \
  --after 1u --cpu-threads 1 --quiet >/dev/null
ls s.* t.* tied/vocab.* 2>/dev/null || true

echo "Unknown tokens and skipped pairs are reported:"
sed 's/$/ unheard/' train.de >other.de
train -t train.en other.de --max-length 9 --after 1u | steady | grep -E 'sample lines|warn'
"$VERSO" train -c small.yml -m dry.npz -t train.en other.de --max-length 9 --dry-run --quiet | grep -E '%'
paste train.en other.de | train -m stream.npz --tsv -t stdin --shuffle none --after 1u | steady | grep 'sample lines'

echo "A resumed run keeps what it had, even where a config file stands in for its options:"
train -m old.npz --after 1u --norm-gradient marian --normalize 0 >/dev/null
train -m old.npz --after 2u >/dev/null
saved old.npz.yml 'norm-gradient|normalize'
saved model.npz.yml 'norm-gradient|normalize'

echo "Validation writes what its options ask for, and the cost after a change of text is the new text's:"
train -m beam.npz --after 1u --valid-sets dev.en dev.de --valid-metrics translation -b 2 --n-best --word-scores \
  --valid-translation-output beam.txt >/dev/null
grep -c '^[0-9]* ||| .* ||| WordScores=' beam.txt
head -n 1 train.en >one.en
head -n 1 train.de >one.de
train -m frozen.npz -l 0 --after 3u --disp-freq 2u >/dev/null
train -m frozen.npz -l 0 --after 6u --disp-freq 2u -t one.en one.de --no-restore-corpus | costs | awk '{ printf "%.4f\n", $2 }' | uniq | wc -l
