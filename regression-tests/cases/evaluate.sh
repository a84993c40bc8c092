#!/usr/bin/env bash
# Scores of files and of models, and the test between two systems.
# tags: decode
# shellcheck source=../common.sh
source "$(dirname "$0")/../common.sh"

evaluate() { "$VERSO" evaluate "$@" | sed -E 's/verso-[0-9.]+/verso-N/g'; }

echo "Files:"
sed -E '1~2s/ [^ ]+//' train.de >worse.de
sed -E '1~4s/ [^ ]+//' train.de >better.de
evaluate -t train.de -i worse.de better.de worse.de
evaluate -t train.en train.de -i stdin --tokenize char --format json <worse.de | python3 -c '
import json, sys
result = json.load(sys.stdin)
print(result["system"], round(result["bleu"]["score"], 2), result["bleu"]["signature"], result["exact"]["score"])'

echo "As people save them:"
{ printf '\xef\xbb\xbf' && sed 's/$/\r/' train.de | head -c -2; } | gzip >saved.gz
evaluate -t train.de -i saved.gz | sed -n 2,4p

echo "A model scores as its translations do:"
train --after 60u --beam-size 2 >/dev/null
decode -i test.en -o test.out --log-level off
evaluate -t test.en test.de -m model.npz -i test.out --cpu-threads 1 2>/dev/null | grep -c '+0.00, p = 1.000'

echo "Mistakes:"
refused "$VERSO" evaluate -t test.de
refused "$VERSO" evaluate -i test.out
refused "$VERSO" evaluate -t test.de -m model.npz
refused "$VERSO" evaluate -t train.de -i test.out
refused "$VERSO" evaluate -t test.en test.en test.de -m model.npz
