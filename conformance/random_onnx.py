"""Writes seeded random graphs as ONNX, and compares ONNX Runtime's results with TensorFlow's on the original.

GRAPHRW_ONNX_ENV=... python conformance/random_onnx.py build/release/graphrw --count 10000 --keep faults
"""

import re
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import random_oracle
from onnx_runtime import OnnxRuntime
from random_causes import known_cause
from random_graphs import SPECIAL_FEED, Batch, generate, main
from random_model import Graph
from random_runner import Case, TensorFlow, difference
from random_seeds import load_seeds

BATCH_SIZE = 40


def is_ordinary(arrays: list[np.ndarray]) -> bool:
    """ONNX leaves open what most ops make of NaN, and ONNX Runtime refuses many empty tensors."""
    return all(x.size > 0 and (x.dtype.kind != "f" or np.isfinite(x).all()) for x in arrays)


@dataclass
class OnnxBatch(Batch):
    runtime: OnnxRuntime

    def run(self, graphs: list[Graph]) -> None:
        jobs = {g.prefix: (list(map(str, g.outputs)), g.feeds()) for g in graphs}
        results = self.tensorflow.call(random_oracle.run_apart, self.write(graphs), jobs) or []
        for g, (_, feeds), expected in zip(graphs, jobs.values(), results, strict=False):
            usable = [
                feed if turn != SPECIAL_FEED and not isinstance(y, str) and is_ordinary([*feed.values(), *y]) else None
                for turn, (feed, y) in enumerate(zip(feeds, expected, strict=True))
            ]
            if any(feed is not None for feed in usable):
                self.check_alone(Case(g, usable, expected))

    def check_alone(self, case: Case) -> None:
        source, model = self.folder / "alone.grw", self.folder / "alone.onnx"
        source.write_text(self.text([case.graph]))
        if problem := self.graphrw("optimize", source, "-o", model, *self.options([case.graph])):
            if re.search("cannot be lowered|ONNX Runtime (cannot|lacks)", problem):
                self.counts["graphs that the target declines"] += 1
            else:
                self.report(case, problem)
            return
        self.counts["graphs compared"] += 1
        pairs = [(feed, y) for feed, y in zip(case.feeds, case.expected, strict=True) if feed is not None]
        feeds = [{name.removesuffix(":0"): np.asarray(x) for name, x in feed.items()} for feed, _ in pairs]
        results = self.runtime.run(model, [name.removesuffix(":0") for name in case.fetches], feeds)
        for (feed, expected), actual in zip(pairs, results, strict=True):
            if not (problem := difference(expected, actual)):
                continue
            inner = self.run_original(case, [str(v) for v in case.graph.values() if v.port == 0], [feed])[0]
            plain = self.run_original(case, case.fetches, [feed], onednn=False)[0]
            if "does not load" not in problem and not isinstance(inner, str) and not is_ordinary(inner):
                self.counts["differences behind an empty tensor, a NaN or an infinity"] += 1
            elif not isinstance(plain, str) and difference(expected, plain):
                self.counts["differences where switching oneDNN changes the original too"] += 1
            elif "is not equal to kernel channels * group" in problem and "?]" in str(case.graph):
                self.counts["errors where a convolution of unknown depth turns out to be grouped"] += 1
            elif not isinstance(actual, str) and (cause := known_cause(self, case, feed, expected, actual, False)):
                self.counts[cause] += 1
            else:
                self.report(case, problem)
            return


def check_onnx_graphs(binary: Path, count: int, first: int = 0, keep: Path | None = None) -> list[str]:
    """Print the totals, and return the faults."""
    counts: Counter[str] = Counter()
    faults: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        seeds = load_seeds(binary, Path(folder))
        workers = {onednn: TensorFlow(onednn) for onednn in (False, True)}
        batch = OnnxBatch(binary, Path(folder), workers, "onnx", True, 2129, counts, faults, keep, OnnxRuntime())
        for number in range(first, first + 10 * count, BATCH_SIZE):
            if counts["graphs compared"] < count:
                batch.run([generate(seed, seeds) for seed in range(number, number + BATCH_SIZE)])
    for name, total in sorted(counts.items()):
        print(f"{total:>8} {name}")
    return faults + ["too few graphs could be compared"] * (counts["graphs compared"] < count)


if __name__ == "__main__":
    main(check_onnx_graphs, __doc__)
