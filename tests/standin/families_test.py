#!/usr/bin/env python3
"""Trains each family of models on GPU 0 in every precision, and compares its costs with the CPU's in float32.

The environment variable VERSO names the program, and scripts/gpu must be on PYTHONPATH.
"""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from follow_cpu import COST_TOLERANCES, costs
from synthetic_corpus import write_corpus

TRANSFORMER = "--type transformer --transformer-heads 2 --transformer-dim-ffn 24 --transformer-dropout 0.1"
FAMILIES = {
    "ssru": f"{TRANSFORMER} --transformer-decoder-autoreg rnn --dec-cell ssru",
    "average": f"{TRANSFORMER} --transformer-decoder-autoreg average-attention --transformer-dim-aan 24",
    "gru": "--type s2s --dim-rnn 24 --layer-normalization --dropout-rnn 0.1",
    "lstm": "--type s2s --dim-rnn 16 --enc-cell lstm --dec-cell lstm --dec-depth 2 --skip",
}


class Families(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        write_corpus(self.folder, sentences=200, vocabulary_size=19, mean_length=4)

    def train(self, options: str) -> list[float]:
        command = f"""train --model model.npz --no-reload --overwrite --train-sets train.src train.trg
            --vocabs vocab.txt vocab.txt --dim-emb 16 --tied-embeddings-all --cost-type ce-mean-words --learn-rate 0.01
            --mini-batch 12 --maxi-batch 4 --after 12u --disp-freq 3u --seed 1 {options}"""
        words = [os.environ["VERSO"], *command.split()]
        run = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, 0, run.stderr)
        return costs(run.stderr)

    def test_costs_follow_the_cpu(self) -> None:
        for family, options in FAMILIES.items():
            expected = self.train(f"{options} --cpu-threads 1 --precision float32")
            self.assertLess(expected[-1], 0.93 * expected[0], family)
            for precision, tolerance in COST_TOLERANCES.items():
                with self.subTest(family=family, precision=precision):
                    got = self.train(f"{options} --devices 0 --precision {precision}")
                    for cost, on_cpu in zip(got, expected, strict=True):
                        self.assertAlmostEqual(cost, on_cpu, delta=tolerance * on_cpu)


if __name__ == "__main__":
    unittest.main()
