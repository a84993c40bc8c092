#!/usr/bin/env python3
"""Times Verso and its peers in turn, and prints the tables of docs/performance.md.

Run it with a Python that has torch, ctranslate2, sentencepiece, sacrebleu and PyYAML, on a machine that has
libtcmalloc-minimal4 and is doing nothing else. Each corpus is SOURCE TARGET VOCABULARY.spm, plain or gzipped.
"""

import argparse
import gzip
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy
import sacrebleu

HERE = Path(__file__).resolve().parent
CORES = str(len(os.sched_getaffinity(0)))
Options = dict[str, object]

RECIPE: Options = {
    "type": "transformer",
    "tied-embeddings-all": True,
    "transformer-ffn-activation": "relu",
    "transformer-dropout": 0.1,
    "label-smoothing": 0.1,
    "learn-rate": 0.0001,
    "clip-norm": 1,
    "max-length": 100,
    "maxi-batch": 100,
    "seed": 1,
}
PRE_NORM_GELU: Options = {
    "transformer-preprocess": "n",
    "transformer-postprocess": "da",
    "transformer-postprocess-top": "n",
    "transformer-ffn-activation": "gelu",
}
EXACT = ("--approximate", "none")
AVX2 = {"VERSO_CPU_ISA": "avx2", "ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
AVX2["MKL_ENABLE_INSTRUCTIONS"] = "AVX2"


def shape(encoder: int, decoder: int, width: int, inner: int, heads: int, batch: int) -> Options:
    names = ("enc-depth", "dec-depth", "dim-emb", "transformer-dim-ffn", "transformer-heads", "mini-batch")
    return dict(zip(names, (encoder, decoder, width, inner, heads, batch), strict=True))


@dataclass
class Workload:
    corpus: str
    options: Options
    updates: int  # How many are timed, after a quarter as many that are not.
    environment: dict[str, str] = field(default_factory=dict)


WORKLOADS = {
    "tiny": Workload("captions", shape(4, 4, 128, 256, 4, 128), 40),
    "student": Workload("news", shape(6, 2, 256, 1536, 8, 64), 12),
    "base": Workload("news", shape(6, 6, 512, 2048, 8, 64), 8),
    "odd widths": Workload("captions", shape(3, 3, 200, 700, 5, 100), 20),
    "12 sentences": Workload("news", shape(6, 2, 256, 1536, 8, 12), 32),
    "500 tokens": Workload("paragraphs", shape(4, 4, 256, 1024, 4, 4) | {"max-length": 800}, 8),
    "pre-norm, gelu": Workload("captions", shape(4, 4, 256, 1024, 4, 128) | PRE_NORM_GELU, 12),
    "tiny, float32, AVX2": Workload("captions", shape(4, 4, 128, 256, 4, 128), 16, AVX2),
}


@dataclass
class Run:
    output: str
    seconds: float
    megabytes: int


def run(*words: object, environment: dict[str, str] | None = None) -> Run:
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, words)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=os.environ | (environment or {})
    )
    assert process.stdout is not None
    output = process.stdout.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{words[0]} {words[1]} failed: {output[-500:]}")
    return Run(output, time.perf_counter() - start, usage.ru_maxrss // 1024)


def read_lines(path: Path) -> list[str]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return data.decode().rstrip("\n").split("\n")


def write_lines(path: Path, lines: list[str]) -> Path:
    path.write_text("".join(line + "\n" for line in lines))
    return path


class Benchmark:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder
        self.corpora: dict[str, list[Path]] = {"captions": options.captions, "news": options.news}
        sides = []
        for side in (0, 1):
            lines = read_lines(options.news[side])
            joined = [" ".join(lines[first : first + 17]) for first in range(0, len(lines), 17)]
            sides.append(write_lines(folder / f"paragraphs.{side}", joined))
        self.corpora["paragraphs"] = [*sides, options.news[2]]

    def in_turn(self, measure: Callable[[], list[float]]) -> list[float]:
        """The median of each figure. Ratios are among them, since only one round's figures belong together."""
        rounds = [measure() for _ in range(self.options.rounds)]
        return [statistics.median(figures) for figures in zip(*rounds, strict=True)]

    def config(self, workload: Workload) -> Path:
        *sides, vocabulary = map(str, self.corpora[workload.corpus])
        path = self.folder / "config.yml"
        path.write_text(json.dumps(RECIPE | workload.options | {"train-sets": sides, "vocabs": [vocabulary] * 2}))
        return path

    def train(self, workload: Workload, updates: int, *more: str) -> Run:
        common = f"--cpu-threads {CORES} --no-reload --overwrite --after {updates}u".split()
        words = ("train", "-c", self.config(workload), "-m", self.folder / "model.npz", *common, *more)
        return run(self.options.verso, *words, environment=workload.environment)

    def training_speed(self, workload: Workload, *more: str) -> tuple[float, int]:
        period = workload.updates // 4
        done = self.train(workload, 9 * period, "--disp-freq", f"{period}u", *more)
        spans = re.findall(r" \* ([\d,]+) @ .* ([\d.]+) words/s", done.output)[1:]
        tokens = [int(count.replace(",", "")) for count, _ in spans]
        seconds = sum(count / float(rate) for count, (_, rate) in zip(tokens, spans, strict=True))
        return sum(tokens) / seconds, done.megabytes

    def training_round(self, workload: Workload) -> list[float]:
        speed, memory = self.training_speed(workload, *(["--precision", "float32"] if workload.environment else []))
        exact = speed if workload.environment else self.training_speed(workload, *EXACT)[0]
        words = [HERE / "torch_peer.py", self.config(workload), "--device", "cpu", "--updates", workload.updates]
        words += ["--float32"] if workload.environment else []
        peer = run(
            sys.executable, *words, environment=workload.environment | {"LD_PRELOAD": "libtcmalloc_minimal.so.4"}
        )
        peer_speed = float(peer.output.split()[-2])
        return [speed, peer_speed, speed / peer_speed, exact / peer_speed, memory, peer.megabytes]

    def training(self) -> Iterator[str]:
        yield "| Workload | Target tokens/s | PyTorch | Ratio | Exact | Peak memory | PyTorch |\n|" + "---|" * 7
        for name in self.options.workloads:
            figures = self.in_turn(lambda: self.training_round(WORKLOADS[name]))  # noqa: B023
            yield "| {} | {:,.0f} | {:,.0f} | {:.2f} | {:.2f} | {:,.0f} MB | {:,.0f} MB |".format(name, *figures)

    def decoding_round(self, model: Path, vocabulary: Path, text: Path, factor: int, *case: object) -> list[float]:
        precision, beam, batch = case
        search = f"--precision {precision} -b {beam} -n 1 --max-length-factor {factor} --mini-batch {batch} --quiet"
        if batch != 1:
            search += " --maxi-batch 100 --maxi-batch-sort src"
        files = ("-m", model, "-v", vocabulary, vocabulary, "-i", text, "-o", self.folder / "ours")
        ours = run(self.options.verso, "decode", *files, "--cpu-threads", CORES, *search.split()).seconds
        paths = (model, vocabulary, self.folder / f"{model.name}.{precision}", text, self.folder / "theirs")
        search = f"--precision {precision} --beam {beam} --batch {batch} --length-factor {factor}"
        peer = (sys.executable, HERE / "ctranslate2_peer.py", *paths, *search.split(), "--threads")
        # On lone sentences, the peer is sometimes much quicker with one thread.
        theirs = min(float(run(*peer, threads).output.split()[-2]) for threads in {CORES, CORES if batch != 1 else "1"})
        return [ours, theirs, theirs / ours]

    def endless_base_model(self) -> Path:
        """Random weights that never choose </s>, so that both programs run to the same length limit."""
        self.train(WORKLOADS["base"], 1)
        arrays = dict(numpy.load(self.folder / "model.npz"))
        arrays["decoder_ff_logit_out_b"][0, 0] = -1000
        numpy.savez(self.folder / "base.npz", **arrays)
        return self.folder / "base.npz"

    def decoding(self) -> Iterator[str]:
        yield "| Model | Type | Beam | Batch | Seconds | CTranslate2 | Ratio | BLEU | CTranslate2 |\n|" + "---|" * 9
        sources, references = map(read_lines, self.options.test)
        base = self.endless_base_model()
        for name, precision, beam, batch in product(self.options.models, ("float32", "int8"), (1, 4), (32, 1)):
            if name == "trained":
                lines = sources[:100] if batch == 1 else sources
                model, vocabulary, factor = self.options.model, self.corpora["captions"][2], 3
            else:
                lines = read_lines(self.options.news[0])[: 8 if batch == 1 else 256 // beam]
                model, vocabulary, factor = base, self.corpora["news"][2], 1
            case = (model, vocabulary, write_lines(self.folder / "input", lines), factor, precision, beam, batch)
            figures = self.in_turn(lambda: self.decoding_round(*case))  # noqa: B023
            row = "| {} | {} | {} | {} | {:.2f} | {:.2f} | {:.2f} |".format(name, precision, beam, batch, *figures)
            for output in ("ours", "theirs"):
                texts = read_lines(self.folder / output)
                row += f" {sacrebleu.corpus_bleu(texts, [references]).score:.2f} |" if lines is sources else " |"
            yield row

    def scoring_round(self, workload: Workload, precision: str) -> list[float]:
        training, _ = self.training_speed(workload, "--precision", precision)
        exact = training
        if precision != "float32":
            exact, _ = self.training_speed(workload, "--precision", precision, *EXACT)
        *sides, vocabulary = self.corpora[workload.corpus]
        count = 4 * workload.updates * int(str(workload.options["mini-batch"]))
        texts = [write_lines(self.folder / f"scored.{i}", read_lines(side)[:count]) for i, side in enumerate(sides)]
        files = ("-m", self.folder / "model.npz", "-v", vocabulary, vocabulary, "-t", *texts)
        more = f"--precision {precision} --cpu-threads {CORES} --word-scores --quiet".split()
        done = run(self.options.verso, "score", *files, *more)
        scoring = sum(len(line.split("=")[1].split()) for line in done.output.splitlines()) / done.seconds
        return [scoring, training, scoring / training, scoring / exact]

    def scoring(self) -> Iterator[str]:
        yield "| Workload | Type | Target tokens/s | In training | Ratio | Exact |\n|" + "---|" * 6
        for name, precision in product(("tiny", "student"), ("bfloat16", "float32")):
            figures = self.in_turn(lambda: self.scoring_round(WORKLOADS[name], precision))  # noqa: B023
            yield "| {} | {} | {:,.0f} | {:,.0f} | {:.2f} | {:.2f} |".format(name, precision, *figures)


def main() -> None:
    def existing(text: str) -> Path:
        return Path(text).resolve(strict=True)

    tables = ["training", "decoding", "scoring"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verso", type=existing, default=HERE.parent / "build/verso")
    parser.add_argument("--captions", type=existing, nargs=3, required=True, help="Multi30k, with 8,000 pieces")
    parser.add_argument("--news", type=existing, nargs=3, required=True, help="longer sentences, with 32,000 pieces")
    parser.add_argument("--model", type=existing, required=True, help="a post-norm model, trained on the captions")
    parser.add_argument("--test", type=existing, nargs=2, required=True, help="sources and references for it")
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--models", nargs="+", choices=["trained", "base"], default=["trained", "base"])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(options, Path(folder))
        for table in options.tables:
            for row in getattr(benchmark, table)():
                print(row, flush=True)
            print()


if __name__ == "__main__":
    main()
