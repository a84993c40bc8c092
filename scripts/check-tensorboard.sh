#!/usr/bin/env bash
# Has TensorBoard read the event files of a run that was killed and resumed, and compares them with its JSON Lines.
# Not part of CI. PYTHON may name an interpreter that has TensorBoard; otherwise it is installed in a temporary folder.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
export VERSO=${VERSO:-$root/build/verso}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

if [[ -z ${PYTHON:-} ]]; then
  python3 -m venv venv
  venv/bin/pip install --quiet tensorboard
  PYTHON=venv/bin/python
fi

# shellcheck source=../regression-tests/common.sh
source "$root/regression-tests/common.sh"
run=(-m run/model.npz --tensorboard --disp-freq 5u --save-freq 50u --valid-sets dev.en dev.de --valid-freq 20u
  --valid-metrics perplexity chrf --beam-size 1 --early-stopping 0)
"$VERSO" train -c small.yml "${run[@]}" 2>killed.log &
until grep -q -s 'Up. 80 ' killed.log || ! kill -0 $!; do sleep 0.01; done
kill -KILL $!
wait $! 2>/dev/null || true
train "${run[@]}" --after 300u | grep -F 'Restoring the corpus'

"$PYTHON" - <<'END'
import json, math
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

events = EventAccumulator("run/model.npz.tensorboard").Reload()
history = [json.loads(line) for line in open("run/model.npz.metrics.jsonl")]
assert len(events.Tags()["scalars"]) == 6, events.Tags()
for tag in events.Tags()["scalars"]:
    kind, name = tag.split("/")
    period = 5 if kind == "train" else 20
    scalars = events.Scalars(tag)
    assert [scalar.step for scalar in scalars] == list(range(period, 301, period)), tag
    values = [one[name] for one in history if one["kind"] == kind]
    assert all(math.isclose(a.value, b, rel_tol=1e-5) for a, b in zip(scalars, values, strict=True)), tag
    print(f"{tag}: {len(scalars)} points agree")
END
