#!/usr/bin/env bash
# Mistakes in the architecture get one line that names the cause, and nothing is written.
# tags: errors options
# shellcheck source=../common.sh
source "$(dirname "$0")/../common.sh"

before=$(checksums)

refused "$VERSO" train -m new.npz -t train.en train.de --enc-depth 6 --type amun
refused_run --transformer-heads 5
refused_run --transformer-preprocess a
refused_run --type bert

diff <(echo "$before") <(checksums)
