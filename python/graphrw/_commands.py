"""The commands, as functions."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar, Unpack

import numpy as np

from graphrw import _native
from graphrw._errors import CouldNotCompare, Error, UsageError
from graphrw._results import Comparison, Report, Result
from graphrw._staging import Arrays, FilePath, Model, Stage

Names = str | Sequence[str]
Sizes = Sequence[int | None]
ResultType = TypeVar("ResultType", bound=Result)


class PartOptions(TypedDict, total=False):
    """These choose a part of a model."""

    inputs: Names
    outputs: Names
    shape: Sizes | Mapping[str, Sizes]
    set: Mapping[str, Any]
    signature: str
    tags: Names
    checkpoint: FilePath


class RuleOptions(PartOptions, total=False):
    target: FilePath
    rules: FilePath | Sequence[FilePath]


class ExplainOptions(RuleOptions, total=False):
    enable: Names
    disable: Names


class OptimizeOptions(ExplainOptions, total=False):
    clear_devices: bool
    strip_checks: bool
    expose_state: bool
    rename: Mapping[str, str]
    precision: Literal["float32", "bfloat16", "int8"]
    weights: Literal["float16", "int8"]
    max_error: float
    verify: bool
    seed: int
    tolerance: float
    report: FilePath


def optimize(
    model: Model,
    output: FilePath,
    *,
    samples: Arrays | None = None,
    input: Arrays | None = None,
    **options: Unpack[OptimizeOptions],
) -> Report:
    """Optimize `model`, and write it to `output`: a .pb, .pbtxt, .grw or .onnx file, or a folder for a SavedModel.

    `samples` are real inputs for `precision` and `weights`, with one in each row. `input` is for `verify`.
    """
    with Stage() as stage:
        arrays = {"samples": stage.arrays(samples), "input": stage.arrays(input)}
        return _execute(Report, ["optimize"], [stage.model(model)], {"output": output, **arrays, **options})


def inspect(model: Model, **options: Unpack[RuleOptions]) -> Result:
    """Tell a model's inputs, outputs, ops, weights and FLOPs, and with `target` what will not run there."""
    with Stage() as stage:
        return _execute(Result, ["inspect"], [stage.model(model)], options)


def run(
    model: Model, input: Arrays | None = None, *, random: bool = False, **options: Unpack[RuleOptions]
) -> dict[str, np.ndarray]:
    """Compute a model's outputs without TensorFlow. With `random`, the inputs that are not given are seeded."""
    with Stage() as stage:
        return _arrays(stage, model, {"input": stage.arrays(input), "random": random, **options})


def seeded_inputs(model: Model, input: Arrays | None) -> dict[str, np.ndarray]:
    with Stage() as stage:
        return _arrays(stage, model, {"input": stage.arrays(input), "random": True, "show_inputs": True})


def verify(
    expected: Model,
    actual: Model,
    input: Arrays | None = None,
    *,
    seed: int | None = None,
    tolerance: float | None = None,
    **options: Unpack[RuleOptions],
) -> Comparison:
    """Run both models on the same inputs. The result is true if they agree."""
    with Stage() as stage:
        trial = {"input": stage.arrays(input), "seed": seed, "tolerance": tolerance}
        return _execute(Comparison, ["verify"], [stage.model(expected), stage.model(actual)], trial | dict(options))


def match(pattern: str, model: Model, **options: Unpack[RuleOptions]) -> Result:
    """List where a pattern of the rule language occurs."""
    with Stage() as stage:
        return _execute(Result, ["match"], [pattern, stage.model(model)], options)


def explain(
    model: Model, *, rule: str | None = None, node: str | None = None, **options: Unpack[ExplainOptions]
) -> Result:
    """Tell where a rule fires and why it does not elsewhere, or what was done to a node."""
    with Stage() as stage:
        return _execute(Result, ["explain"], [stage.model(model)], {"rule": rule, "node": node, **options})


def check_rules(*files: FilePath, target: FilePath | None = None) -> Result:
    """Test rules on their examples and on variations of them."""
    return _execute(Result, ["rules", "check"], [os.fspath(file) for file in files], {"target": target})


def _arrays(stage: Stage, model: Model, options: Mapping[str, object]) -> dict[str, np.ndarray]:
    result = _execute(Result, ["run"], [stage.model(model)], {"output": stage.new_path("arrays"), **options})
    return {array["name"]: np.load(array["file"]) for array in result["outputs"]}


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(np.asarray(value).tolist())


def _words(name: str, value: Any) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if isinstance(value, bool):
        yield from [flag] * value
    elif isinstance(value, Mapping):
        yield from (f"{flag}={key}={_spelled(item)}" for key, item in value.items())
    elif name == "shape" and value is not None:
        yield f"{flag}={_spelled(value)}"
    elif isinstance(value, list | tuple):
        yield from (word for item in value for word in _words(name, item))
    elif value is not None:
        yield f"{flag}={os.fspath(value) if isinstance(value, os.PathLike) else value}"


def _execute(
    kind: type[ResultType], command: list[str], operands: list[str], options: Mapping[str, object]
) -> ResultType:
    flags = [word for name, value in options.items() for word in _words(name, value)]
    words = [os.fsencode(word) for word in [*command, "--json", *flags, *(["--", *operands] if operands else [])]]
    if any(b"\0" in word for word in words):
        raise UsageError("an argument holds a null character")
    status, data, text, messages = _native.execute(words)
    said = ("\n" + messages.decode(errors="replace")).split("\ngraphrw: ")[1:]
    if errors := [message.removeprefix("error: ").rstrip() for message in said if message.startswith("error: ")]:
        raise {2: UsageError, 3: CouldNotCompare}.get(status, Error)("\n".join(errors))
    notes = [message.removeprefix("note: ").rstrip() for message in said]
    return kind(json.loads(data or "{}"), text.decode(errors="replace"), notes)
