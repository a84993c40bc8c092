#!/usr/bin/env bash
# Mistakes in the settings of a run get one line that names the cause, and nothing is written.
# tags: errors options
# shellcheck source=../common.sh
source "$(dirname "$0")/../common.sh"

before=$(checksums)

refused_run --optimizer-params 1.5
refused_run --valid-sets dev.en dev.de --valid-metrics bleu --valid-translation-output dev.de
refused train -m train.en/new.npz
refused train -m new/folder/new.npz -t missing.en train.de
refused train -m new.pt --after 1u

diff <(echo "$before") <(checksums)
