"""Tells a difference that comes of rounding, or of a fault in TensorFlow itself, from one of graphrw's."""

import re

import numpy as np
import random_oracle
from random_flow import MESSAGE
from random_model import Graph
from random_oracle import Feed, Result
from random_runner import Case, Runner, difference

# How TensorFlow refuses a whole file for one op on a type that it does not take.
BAD_TYPE = re.compile(
    r"(?:No OpKernel was registered|not in the list of allowed values).*?\{\{node (?:\S*/)?(\w+)", re.DOTALL
)
HUGE = 1e5  # rounding a value this large is an error of many tolerances


def is_ill_typed(g: Graph, message: str) -> bool:
    """Does the message refuse a node that the original has too, with the same op?"""
    refused = BAD_TYPE.search(message)
    original = refused and re.search(rf"\b{refused[1]} = (\w+)\(", str(g))
    return bool(original and re.search(rf"(Op '|Op<name=){original[1]}\b", message))


def grappler_fails(runner: Runner, case: Case) -> bool:
    actual = runner.run_original(case, case.fetches, [case.feeds[0] or {}], grappler=True)[0]
    return difference(case.expected[0], actual) is not None


def is_right_without_onednn(runner: Runner, case: Case, feed: Feed, expected: Result) -> bool:
    """Only for empty tensors. Inlining hands a function's ops to oneDNN, which never had them."""
    if all(x.size for x in [*feed.values(), *([] if isinstance(expected, str) else expected)]):
        return False
    arguments = runner.optimized, [(case.fetches, [feed])], [[False]], False
    results = runner.workers[False].call(random_oracle.run_together, *arguments)
    return results is not None and difference(expected, results[0][0]) is None


def is_as_without_lowering(runner: Runner, case: Case, feed: Feed, actual: Result) -> bool:
    """A lowered branch or loop does not wait for an argument that no function reads, and any other does."""
    text = str(case.graph).replace("_lower_using_switch_merge = true", "_lower_using_switch_merge = false")
    results = runner.tensorflow.call(
        random_oracle.run_apart, runner.write([text]), {case.graph.prefix: (case.fetches, [feed])}
    )
    return results is not None and all(isinstance(x, str) and MESSAGE in x for x in (actual, results[0][0]))


def amplifies_rounding(runner: Runner, case: Case, feed: Feed, expected: Result) -> bool:
    numbers = np.random.default_rng(0)

    def nudge(x: np.ndarray) -> np.ndarray:
        return np.asarray(x * (1 + numbers.uniform(-1e-6, 1e-6, x.shape)), x.dtype) if x.dtype.kind == "f" else x

    nudged = [{name: nudge(x) for name, x in feed.items()} for _ in range(8)]
    return any(difference(expected, result) for result in runner.run_original(case, case.fetches, nudged))


def largest_value(runner: Runner, case: Case, feed: Feed) -> float:
    """Among the floats of the original's main graph; infinite where one is NaN."""
    names = [str(value) for value in case.graph.values() if value.port == 0]
    inner = runner.run_original(case, names + case.fetches, [feed])[0]
    floats = [] if isinstance(inner, str) else [x.astype(float) for x in inner if x.dtype.kind == "f"]
    return max((np.abs(np.where(np.isnan(x), np.inf, x)).max(initial=0) for x in floats), default=0)


def known_cause(runner: Runner, case: Case, feed: Feed, expected: Result, actual: Result, grappler: bool) -> str | None:
    """The kind under which a difference is counted rather than reported, if it is of a known one."""
    if grappler and grappler_fails(runner, case):
        return "differences where a default session gets the original wrong too"
    if difference(expected, runner.run_original(case, case.fetches, [feed], onednn=not runner.onednn)[0]):
        return "differences where switching oneDNN changes the original too"
    if runner.onednn and not grappler and is_right_without_onednn(runner, case, feed, expected):
        return "differences on empty tensors, whose shapes oneDNN's kernels get wrong"
    if isinstance(actual, str) and is_ill_typed(case.graph, actual):
        return "ops of the original on types that they do not take, in a call that it does not reach"
    if isinstance(actual, str) and is_as_without_lowering(runner, case, feed, actual):
        return "checks that the original skips only where a session lowers a branch or a loop"
    if isinstance(expected, str) or isinstance(actual, str):
        return None
    if amplifies_rounding(runner, case, feed, expected):
        return "differences where rounding the inputs changes the original as much"
    largest = largest_value(runner, case, feed)
    is_fused = runner.target not in ("portable", "onnx") and b"_Fused" in runner.optimized.read_bytes()
    if is_fused and np.isinf(largest):
        return "differences where a fused kernel meets a value that is not finite"
    # Inner values of functions cannot be fetched, and a batch norm without an epsilon may divide by zero there.
    is_huge = largest > HUGE or ("epsilon = 0.0," in str(case.graph) and any(np.isnan(x).any() for x in actual))
    if grappler and is_huge and all(a.shape == b.shape for a, b in zip(expected, actual, strict=True)):
        return "differences where a default session regroups sums of huge or infinite values"
    only_empty_differ = all(
        a.size == b.size == 0 or not difference([a], [b]) for a, b in zip(expected, actual, strict=True)
    )
    if only_empty_differ and (grappler or runner.target == "onednn"):
        return "differences in the shapes that a default session or oneDNN gives to empty outputs"
    return None
