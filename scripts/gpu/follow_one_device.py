#!/usr/bin/env python3
"""Trains a small Transformer on several GPUs under each exchange, and fails unless it follows the curve of GPU 0 alone.

Dropout and clipping are on. All runs draw the same weights, batches and masks, so only rounding separates them.
"""

import argparse
import tempfile
from pathlib import Path

import follow_cpu

EXCHANGES = ("sharded", "allreduce", "parameter-server")
HEAD_WIDTH = 8
UPDATES = 15
# In nats for each word. cuBLASLt sums in an order that depends on the token count, and 16-bit results magnify that.
TOLERANCES = {"float32": 1e-4, "float16": 5e-3, "bfloat16": 5e-3}


def curve(verso: Path, folder: Path, options: str) -> list[float]:
    return follow_cpu.costs(follow_cpu.train(verso, folder, "model", HEAD_WIDTH, f"--no-reload {options}", UPDATES))


def largest_gap(got: list[float], expected: list[float]) -> float:
    if len(got) != len(expected) or not expected[-1] < 0.97 * expected[0]:
        raise SystemExit(f"these curves cannot be compared: {got} and {expected}")
    gaps = [abs(cost - other) for cost, other in zip(got, expected, strict=True)]
    return max(gaps) if sum(gaps) >= 0 else float("inf")  # max would pass over a NaN.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verso", type=Path)
    parser.add_argument("precision", choices=TOLERANCES)
    parser.add_argument("jobs", nargs="+", help="what follows --devices, such as '0 1' or '0 0 --no-nccl'")
    parser.add_argument("--tolerance", type=float)
    options = parser.parse_args()
    tolerance = options.tolerance or TOLERANCES[options.precision]

    gaps = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        follow_cpu.prepare(folder)
        alone = curve(options.verso, folder, f"--precision {options.precision} --devices 0")
        for job in options.jobs:
            for exchange in EXCHANGES:
                words = f"--precision {options.precision} --gradient-exchange {exchange} --devices {job}"
                gaps[words] = largest_gap(curve(options.verso, folder, words), alone)

    if strays := [f"{words} by {gap:.1e}" for words, gap in gaps.items() if gap > tolerance]:
        raise SystemExit(f"these leave the curve of one device: {'; '.join(strays)}")
    print(f"cost {alone[0]:.2f} to {alone[-1]:.2f}, within {max(gaps.values()):.1e} in {len(gaps)} runs")


if __name__ == "__main__":
    main()
