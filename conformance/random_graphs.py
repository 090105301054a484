"""Optimizes seeded random graphs, and compares what TensorFlow computes before and after.

    python conformance/random_graphs.py build/release/graphrw --count 20000 --keep faults

A graph follows from its number and the rules' examples. Each batch shares a file, a target and a oneDNN setting.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import random_oracle
from random_causes import BAD_TYPE, grappler_fails, known_cause
from random_flow import MESSAGE, add_check, add_control_edge, wrap
from random_model import Graph
from random_ops import grow
from random_runner import Case, Runner, TensorFlow, difference
from random_seeds import Seed, load_seeds, plant

BATCH_SIZE = 40
SETTINGS = [("portable", False), ("portable", True), ("tensorflow", False), ("tensorflow", True), ("onednn", True)]
SETTINGS += [("opencv", False)]
SPECIAL_FEED = 1  # which of a graph's feeds has values that are not finite


def generate(number: int, seeds: list[Seed]) -> Graph:
    g = Graph(number)
    if g.chance(0.6):
        g.outputs = [value for _ in range(g.pick(1, 1, 1, 2)) for value in plant(g, g.pick(*seeds))]
        steps = g.pick(0, 0, 1, 2, 3)
    else:
        g.outputs = [g.input("f32", tuple(g.pick(1, 2, 2, 3, 4, 5) for _ in range(g.pick(1, 2, 2, 3, 4, 4, 4))))]
        steps = g.random.randint(2, 9)
    for _ in range(steps):
        if g.chance(0.12):
            g.outputs.append(g.pick(*(value for value in g.values() if value.port == 0)))
        g.outputs[-1] = grow(g, g.outputs[-1])
    if g.chance(0.2):
        g.outputs.append(g.pick(*(value for value in g.values() if value.port == 0)))
    for entry in g.inputs:
        rate = g.pick(0, 0, 0.3, 1)
        entry.hidden |= {axis for axis in range(len(entry.value.shape or ())) if g.chance(0.4 if axis == 0 else rate)}
        entry.hides_rank = g.chance(0.05)
    if g.chance(0.1):
        for node in g.nodes():
            node.device = g.pick("", "/device:CPU:0", "/device:CPU:0", "/device:CPU:1")
    for _ in range(g.pick(0, 0, 1, 2, 3, 5) if g.blocks else 0):
        g.pick(wrap, wrap, wrap, add_check, add_control_edge)(g)
    g.outputs = list(dict.fromkeys(g.outputs))
    return g


@dataclass
class Batch(Runner):
    counts: Counter[str]
    faults: list[str]
    keep: Path | None

    def options(self, graphs: list[Graph]) -> list[str]:
        inputs = ",".join(entry.value.node for g in graphs for entry in g.inputs)
        outputs = ",".join(str(value) for g in graphs for value in g.outputs)
        return ["--target", self.target, "--outputs", outputs, *(["--inputs", inputs] if inputs else [])]

    def is_declined(self, g: Graph) -> bool:
        (self.folder / "alone.grw").write_text(self.text([g]))
        problem = self.graphrw(
            "optimize", self.folder / "alone.grw", "-o", self.folder / "alone.pb", *self.options([g])
        )
        return "cannot be lowered" in (problem or "")

    def run(self, graphs: list[Graph]) -> None:
        if self.target == "opencv":
            taken = [g for g in graphs if not self.is_declined(g)]
            self.counts["graphs that the opencv target declines"] += len(graphs) - len(taken)
            graphs = taken
        if not graphs:
            return
        jobs = {g.prefix: (list(map(str, g.outputs)), g.feeds()) for g in graphs}
        results = self.tensorflow.call(random_oracle.run_apart, self.write(graphs), jobs)
        if results is None:
            self.counts["graphs in batches on which TensorFlow aborts"] += len(graphs)
            return
        cases = []
        for g, (_, feeds), expected in zip(graphs, jobs.values(), results, strict=True):
            is_usable = [not isinstance(result, str) or MESSAGE in result for result in expected]
            # Some of its lowerings assume finite values.
            is_usable[SPECIAL_FEED] &= self.target != "opencv"
            if any(not isinstance(result, str) for result in expected):
                cases.append(Case(g, [x if ok else None for x, ok in zip(feeds, is_usable, strict=True)], expected))
                self.counts["feeds compared"] += sum(is_usable)
        self.counts["graphs that TensorFlow refuses"] += len(graphs) - len(cases)
        self.counts["graphs compared"] += len(cases)
        self.check(cases)

    def check(self, cases: list[Case]) -> None:
        if not cases:
            return
        problem = self.optimize(cases) or self.compare(cases, grappler=False)
        if not problem and self.target != "opencv":
            problem = self.compare(cases, grappler=True)
        if problem and len(cases) == 1:
            self.report(cases[0], problem)
        elif problem:
            self.check(cases[: len(cases) // 2])
            self.check(cases[len(cases) // 2 :])

    def optimize(self, cases: list[Case]) -> str | None:
        options = self.options([case.graph for case in cases])
        original, once, twice = self.write([case.graph for case in cases]), self.optimized, self.folder / "twice.pb"
        problem = self.graphrw("optimize", original, "-o", once, *options)
        problem = problem or self.graphrw("optimize", once, "-o", twice, *options)
        return problem or (None if self.essence(once) == self.essence(twice) else "a second run changes it")

    def essence(self, model: Path) -> bytes | list[str]:
        """The opencv target takes its detours apart and builds them again, under other names."""
        if self.target != "opencv":
            return model.read_bytes()
        text = subprocess.run([self.binary, "print", model], capture_output=True, text=True, check=True).stdout
        return sorted(re.findall(r" = (\w+)\(", text))

    def compare(self, cases: list[Case], grappler: bool) -> str | None:
        """A default session, with Grappler, gets only the plain feed."""
        feeds = [case.feeds[:1] if grappler else case.feeds for case in cases]
        jobs = [(case.fetches, some) for case, some in zip(cases, feeds, strict=True)]
        failing = [[isinstance(result, str) for result in case.expected] for case in cases]
        results = self.tensorflow.call(random_oracle.run_together, self.optimized, jobs, failing, grappler)
        if results is None:
            return None if len(cases) == 1 and grappler and grappler_fails(self, cases[0]) else "TensorFlow aborts"
        messages = [actual for some in results for actual in some if isinstance(actual, str)]
        if len(cases) > 1 and any("does not load" in text or BAD_TYPE.search(text) for text in messages):
            return "it does not load"
        for case, some, actuals in zip(cases, feeds, results, strict=True):
            for turn, (feed, actual) in enumerate(zip(some, actuals, strict=True)):
                if feed is None or not (problem := difference(case.expected[turn], actual)):
                    continue
                if cause := known_cause(self, case, feed, case.expected[turn], actual, grappler):
                    self.counts[cause] += 1
                    continue
                self.report(case, f"feed {turn}{' in a default session' * grappler}: {problem}")
                case.feeds = [None] * len(case.feeds)
                break
        return None

    def report(self, case: Case, problem: str) -> None:
        setting = f"target {self.target}, oneDNN {'on' if self.onednn else 'off'}"
        line = re.sub(r"\s+", " ", f"graph {case.graph.seed} ({setting}): {problem}")
        self.faults.append(line)
        if keep := self.keep:
            keep.mkdir(exist_ok=True)
            text = f"# {line}\n{self.text([case.graph])}output {', '.join(case.fetches)}\n"
            (keep / f"{case.graph.seed}.grw").write_text(text)


def check_random_graphs(binary: Path, count: int, first: int = 0, keep: Path | None = None) -> list[str]:
    """Print the totals, and return the faults."""
    workers = {onednn: TensorFlow(onednn) for onednn in (False, True)}
    counts: Counter[str] = Counter()
    faults: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        seeds = load_seeds(binary, Path(folder))
        number = first
        while counts["graphs compared"] < count and number < first + 10 * count:
            index = number // BATCH_SIZE
            target, onednn = SETTINGS[index % len(SETTINGS)]
            producer = 27 if index % 7 == 6 else 2129
            batch = Batch(binary, Path(folder), workers, target, onednn, producer, counts, faults, keep)
            end = min((index + 1) * BATCH_SIZE, number + count)
            batch.run([generate(seed, seeds) for seed in range(number, end)])
            number = end
    for name, total in sorted(counts.items()):
        print(f"{total:>8} {name}")
    return faults + ["too few graphs could be compared"] * (counts["graphs compared"] < count)


def main(check: Callable[[Path, int, int, Path | None], list[str]], description: str) -> None:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--count", type=int, default=1000, help="how many graphs to compare")
    parser.add_argument("--first", type=int, default=0, help="the number of the first graph")
    parser.add_argument("--keep", type=Path, help="a folder for the graphs that show a fault")
    arguments = parser.parse_args()
    faults = check(arguments.binary, arguments.count, arguments.first, arguments.keep)
    print(*faults, f"{len(faults)} faults", sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main(check_random_graphs, __doc__)
