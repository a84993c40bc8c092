#!/usr/bin/env python3
"""Trains a tiny model on a generated corpus that is larger than the shuffle's memory, and resumes it in mid-epoch.

Prints the peak memory and the time to the first update. The corpus and its cache take about 100 bytes of disk a pair.
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

WORDS = [f"w{number}" for number in range(2000)]
PAIRS_AT_A_TIME = 100_000
MODEL = (
    "--type transformer --dim-emb 16 --transformer-dim-ffn 16 --transformer-heads 1 --cpu-threads 1 --seed 1 "
    "--vocabs words.txt words.txt --disp-freq 1u --overwrite"
)


def write_side(path: Path, pairs: int, seed: int) -> None:
    """Each line is a phrase from a pool and a word that changes as the pool is used again."""
    generator = random.Random(seed)
    pool = [" ".join(generator.choices(WORDS, k=generator.randint(3, 8))) for _ in range(PAIRS_AT_A_TIME)]
    with path.open("w") as file:
        for start in range(0, pairs, PAIRS_AT_A_TIME):
            ending = f" {generator.choice(WORDS)}\n"
            file.write(ending.join(pool[: pairs - start]) + ending)


def train(title: str, command: list[str], folder: Path) -> None:
    started = time.monotonic()
    first_update = None
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert process.stderr is not None
    line = ""
    for line in process.stderr:
        if first_update is None and ": Cost " in line:
            first_update = time.monotonic() - started
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0 or first_update is None:
        raise SystemExit(f"{title} failed: {line}")
    print(f"{title}: first update after {first_update:.1f} s, peak memory {usage.ru_maxrss / 1024:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--pairs", type=int, default=20_000_000)
    parser.add_argument("--compress", choices=["gzip", "zstd"])
    parser.add_argument("--folder", help="where the temporary folder is made")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        folder = Path(name)
        (folder / "words.txt").write_text("\n".join(["</s>", "<unk>", *WORDS]) + "\n")
        sides = ["source", "target"]
        for seed, side in enumerate(sides):
            write_side(folder / side, args.pairs, seed)
        print(f"{args.pairs:,} pairs in {sum((folder / side).stat().st_size for side in sides) >> 20:,} MB", flush=True)
        if args.compress:
            subprocess.run([args.compress, "-1", "-q", *sides], cwd=folder, check=True)
            sides = [side + (".gz" if args.compress == "gzip" else ".zst") for side in sides]

        command = [str(args.binary.absolute()), "train", *MODEL.split(), "--train-sets", *sides]
        train("First run", [*command, "--after", "150u"], folder)
        train("Resume", [*command, "--after", "151u"], folder)
        train("Resume, sorting a million pairs", [*command, "--after", "152u", "--maxi-batch", "15625"], folder)


if __name__ == "__main__":
    main()
