#!/usr/bin/env bash
# Two files and no settings: the plan, its saved options, a resume, other kinds of model, and a time budget.
# tags: train decode validation
# shellcheck source=../common.sh
source "$(dirname "$0")/../common.sh"

# A limit in updates keeps the speed of this machine out of the plan.
auto() { "$VERSO" train --cpu-threads 1 --seed 1 --precision float32 "$@" 2>&1 >/dev/null | steady; }
plan() { sed -n -E 's/, in roughly [^:]*//; s/^\[plan\] //p'; }
saved() { grep -E "^($2):" "$1" | paste -s -d ' '; }

echo "A run that names no model gets a plan, and holds pairs out:"
auto -t train.en train.de -m run/ --after 40u >run.log
plan <run.log
grep 'Skipped' run.log | sort -u
saved run/model.npz.yml 'type|valid-held-out|clean-data'
"$VERSO" decode -m run -i test.en --quiet --log-level off | wc -l

echo "A resume, by the same command or by the folder, makes no new plan and ends in the same bytes:"
auto -c run/model.npz.yml -m parts/model.npz --after 13u >/dev/null
cp -r parts copy
auto -t train.en train.de -m parts/ --task auto --after 40u | plan | wc -l
auto -m copy --after 40u >/dev/null
compare run/model.npz parts/model.npz
compare run/model.npz copy/model.npz

echo "Any option wins over the plan:"
auto -t train.en train.de --valid-sets dev.en dev.de -m own/ --after 2u --dim-emb 40 -l 0.002 --consistency-weight 2 \
  --vocabs vocab.yml vocab.yml | plan | grep -E '^(Vocab|Model|Regul|Rate)'

echo "One file makes a language model, three make two sources, and single words get characters:"
auto -t train.de -m lm/ --after 2u | plan | grep -E '^(Model|Valid)'
auto -t train.en train.en train.de -m multi/ --after 2u | plan | grep '^Model'
tr ' ' '\n' <train.de | sort -u >words
sed -E 's/[a-z]/& /g' words >letters
auto -t words letters -m spelling/ --after 2u | plan | grep -E '^(Vocab|Valid)'

echo "Marian's name, a config or an option of recurrent models keep Marian's default:"
ln -s "$VERSO" marian
typed() { "$@" -t train.en train.de --dump-config expand | grep -c '^task:' || true; }
echo "$(typed "$VERSO" train) $(typed ./marian) $(typed "$VERSO" train -c small.yml) $(typed "$VERSO" train --dim-rnn 8)"

"$VERSO" train -t train.en train.de --dump-config expand >dumped.yml
auto -c dumped.yml -m dumped/ --after 40u >/dev/null
compare run/model.npz dumped/model.npz

echo "A time budget ends any run on a rate of 0, and a finished run stays finished:"
train --time-budget 1s --lr-report >budget.log
grep -F '[training] The time' budget.log | steady
grep 'Cost' budget.log | tail -n 1 | sed -E 's/.*L\.r\. //'
train --time-budget 1s | costs | wc -l

echo "Mistakes:"
paste train.en train.de >pairs.txt
refused "$VERSO" train -t pairs.txt -m new/
refused "$VERSO" train --task auto --tsv -t stdin --shuffle none -m new/ <pairs.txt
refused "$VERSO" train --task auto small -t train.en train.de -m new/
refused "$VERSO" train -t train.en train.de -m new/ --time-budget 10
refused "$VERSO" train -t train.en train.de -m new/ --max-length 2
