#!/usr/bin/env bash
# What the start of a run finds in a spoilt corpus, and what clean-data does about it.
# tags: train data
# shellcheck source=../common.sh
source "$(dirname "$0")/../common.sh"

found() { steady | grep -E 'Pairs |Repeats|From about|order|Every target|Skipped'; }

# Every tenth target is a copy, every tenth belongs to another line, and a few lines are swapped, cut or repeated.
tac train.de | paste train.en train.de - | awk -F '\t' -v OFS='\t' '
  NR % 10 == 1 { $2 = $1 }
  NR % 10 == 2 { $2 = $3 }
  NR == 33 || NR == 34 { swap = $1; $1 = $2; $2 = swap }
  NR == 45 { $2 = "" }
  NR == 56 { print $1, $2 }
  { print $1, $2 }' >spoilt.tsv
head -n 2 dev.en | paste - <(head -n 2 dev.de) >>spoilt.tsv
spoilt=(--tsv -t spoilt.tsv --valid-sets dev.en dev.de)

echo "Any run reports:"
train "${spoilt[@]}" -m kept.npz --after 1e | found
echo "With clean-data, pairs are left out and counted, also across a resume:"
train "${spoilt[@]}" --clean-data --after 1e | found | tee whole.log
train "${spoilt[@]}" --clean-data -m resumed.npz --after 7u >/dev/null
train "${spoilt[@]}" --clean-data -m resumed.npz --after 1e | found >resumed.log
grep Skipped whole.log >skipped.log
compare skipped.log resumed.log
compare model.npz resumed.npz
echo "So does a dry run:"
"$VERSO" train -c small.yml "${spoilt[@]}" -m dry.npz --dry-run --quiet | grep -A 1 '^Found'

echo "Slipped files:"
{ sed 400d train.de && echo; } >late.de
{ sed 5d train.de && echo; } >early.de
train -t train.en late.de -m late.npz --after 1u --clean-data | found | grep -v Repeats
refused_run -t train.en early.de --clean-data

echo "Files in the wrong order, or given twice:"
refused_run --valid-sets dev.de dev.en --clean-data
train -t train.en train.en -m twice.npz --after 1u | found | grep -v Repeats
refused_run --tsv -t stdin --shuffle none --clean-data <spoilt.tsv
