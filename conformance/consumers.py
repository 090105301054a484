"""Do other consumers take graphrw's portable output wherever they take the original?

    consumers.py tensorflow-1 BINARY MANIFEST   under TensorFlow 1.14: does it load, and agree?
    consumers.py tflite BINARY MANIFEST         under TensorFlow 2: does TFLite's converter take it?

MANIFEST is a JSON list of models, each with a `name`, a `path`, a `format`, `inputs` and `outputs`.
TensorFlow 1.14 needs Python 3.7, so this file stands alone.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from google.protobuf import text_format

Model = Any  # An entry of the manifest.


def read_graph(path: Path) -> Any:
    if path.suffix == ".pbtxt":
        return text_format.Parse(path.read_text(), tf.GraphDef())
    return tf.GraphDef.FromString(path.read_bytes())


def tensor_name(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def sample(spec: Any, random: Any) -> Any:
    dtype = tf.as_dtype(spec["dtype"])
    if "value" in spec:
        return np.broadcast_to(np.array(spec["value"], dtype=object), spec["shape"]).astype(dtype.as_numpy_dtype)
    low, high = spec.get("range", [0, 10] if dtype.is_integer else [-1, 1])
    return np.asarray(random.uniform(low, high, spec["shape"])).astype(dtype.as_numpy_dtype)


def run_in_tensorflow(path: Path, model: Model) -> list[Any]:
    """The outputs; none for a model that loads and does not run."""
    random = np.random.RandomState(0)
    feeds = {tensor_name(name): sample(spec, random) for name, spec in model["inputs"].items()}
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(read_graph(path), name="")
        try:
            return list(session.run([tensor_name(name) for name in model["outputs"]], feeds))
        except tf.errors.OpError:
            return []


def convert_to_tflite(path: Path, model: Model) -> list[Any]:
    shapes = {name: spec["shape"] for name, spec in model["inputs"].items()}
    tf.lite.TFLiteConverter.from_frozen_graph(str(path), list(shapes), model["outputs"], shapes).convert()
    return []


def agree(expected: Any, actual: Any, tolerance: float) -> bool:
    expected, actual = np.asarray(expected), np.asarray(actual)
    if expected.dtype.kind != "f" or expected.shape != actual.shape:
        return bool(np.array_equal(expected, actual))
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return bool(np.allclose(expected, actual, rtol=0, atol=tolerance * scale, equal_nan=True))


def verdict(consume: Any, binary: Path, original: Path, model: Model) -> str:
    try:
        expected = consume(original, model)
    except Exception:  # noqa: BLE001 - a consumer refuses a graph in many ways
        return "original refused"
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.pb")
        command = [str(binary), "optimize", str(original), "-o", str(output), "--outputs", ",".join(model["outputs"])]
        inputs = [name for name, spec in model["inputs"].items() if not spec.get("undeclared")]
        subprocess.run(command + (["--inputs", ",".join(inputs)] if inputs else []), check=True, capture_output=True)
        try:
            actual = consume(output, model)
        except Exception as error:  # noqa: BLE001
            return "FAULT " + " ".join(str(error).split())[:300]
    tolerance = model.get("tolerance", 1e-4)
    if len(actual) < len(expected) or not all(agree(e, actual[i], tolerance) for i, e in enumerate(expected)):
        return "FAULT it does not give the same outputs"
    return "taken"


def main() -> int:
    consumers = {"tensorflow-1": run_in_tensorflow, "tflite": convert_to_tflite}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("consumer", choices=consumers)
    parser.add_argument("binary", type=Path)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    arguments = parser.parse_args()
    verdicts = []
    for model in json.loads(arguments.manifest.read_text()):
        if model["format"] in ("graphdef", "pbtxt") and model["name"] in (arguments.only or [model["name"]]):
            original = arguments.manifest.parent / model["path"]
            verdicts.append(verdict(consumers[arguments.consumer], arguments.binary.resolve(), original, model))
            print(f"{model['name']:<44}{verdicts[-1]}", flush=True)
    faults = sum(text.startswith("FAULT") for text in verdicts)
    print(f"{verdicts.count('taken')} taken, {faults} faults, of {len(verdicts)}")
    return 1 if faults or "taken" not in verdicts else 0


if __name__ == "__main__":
    sys.exit(main())
