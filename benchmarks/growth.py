#!/usr/bin/env python3
"""Shows the memory over a long run, and the cost of ten times the corpus, line length and vocabulary."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GENERATOR = Path(__file__).resolve().parent.parent / "scripts/gpu/synthetic_corpus.py"
MODEL = """--type transformer --dim-emb 32 --transformer-dim-ffn 64 --transformer-heads 2 --tied-embeddings-all
    --max-length 2000 --transformer-dropout 0.1 --exponential-smoothing --cpu-threads 1 --seed 1 --overwrite --no-reload
    -t train.src train.trg -v vocab.txt vocab.txt"""


def generate(folder: Path, sentences: int, words: int, length: int) -> None:
    subprocess.run([sys.executable, "-B", GENERATOR, folder, *map(str, (sentences, words, length))], check=True)
    for side in ("src", "trg"):
        lines = (folder / f"train.{side}").read_text().splitlines(keepends=True)
        (folder / f"dev.{side}").write_text("".join(lines[:100]))


def cost(folder: Path, *words: str) -> str:
    start = time.perf_counter()
    process = subprocess.Popen([*words, "--quiet"], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"verso {words[1]} failed")
    return f"{time.perf_counter() - start:.2f} s, {usage.ru_maxrss // 1024} MB"


def long_run(verso: str, folder: Path) -> None:
    generate(folder, 5000, 500, 10)
    options = """--mini-batch 8 --after 20000u --disp-freq 2000u --valid-sets dev.src dev.trg --valid-freq 500u
        --valid-metrics ce-mean-words bleu --beam-size 2 --keep-best --early-stopping 0 --save-freq 500u"""
    with subprocess.Popen(
        [verso, "train", *f"{MODEL} {options}".split()], cwd=folder, stderr=subprocess.PIPE, text=True
    ) as run:
        assert run.stderr is not None
        sizes = []
        for line in run.stderr:
            if " : Cost " in line:
                pages = int(Path(f"/proc/{run.pid}/statm").read_text().split()[1])
                sizes.append(f"{pages * os.sysconf('SC_PAGESIZE') / 2**20:.1f}")
    if run.returncode != 0:
        raise SystemExit("the long run failed")
    print("Resident MB at every 2,000th of 20,000 updates:", *sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verso", type=os.path.abspath)
    verso = parser.parse_args().verso
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        long_run(verso, folder)
        print("| Pairs | Words | Length | An epoch | Scoring them | Decoding 100 |\n|---|---|---|---|---|---|")
        for sizes in ((3000, 4000, 20), (30000, 4000, 20), (3000, 40000, 20), (3000, 4000, 200)):
            generate(folder, *sizes)
            common = ("-v", "vocab.txt", "vocab.txt", "--cpu-threads", "1")
            costs = (
                cost(folder, verso, "train", *MODEL.split(), "--after", "1e"),
                cost(folder, verso, "score", "-m", "model.npz", *common, "-t", "train.src", "train.trg"),
                cost(folder, verso, "decode", "-m", "model.npz", *common, "-i", "dev.src", "-b", "2"),
            )
            print("|", " | ".join([*(f"{size:,}" for size in sizes), *costs]), "|", flush=True)


if __name__ == "__main__":
    main()
