#!/usr/bin/env bash
# Mistakes in the model that a run starts from get one line that names the cause, and nothing is written.
# tags: errors options
# shellcheck source=../common.sh
source "$(dirname "$0")/../common.sh"

train --after 1u >/dev/null
before=$(checksums)

refused_run --pretrained-model model.npz --dim-emb 16

diff <(echo "$before") <(checksums)
