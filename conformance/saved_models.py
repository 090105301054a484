"""Optimizes each of saved_model_cases.py, and calls it through both of TensorFlow's loaders."""

import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from saved_model_cases import MODELS, checkpoint

Results = dict[tuple[str, int], Any]
CALLS = np.array([[0.4, -1.0], [-0.9, 2.0], [0.1, 0.3]], "float32")
FREEZES = {
    "counter",
    "control_flow",
    "reference_variables",
    "composite_outputs",
    "composite_outputs_in_text",
    "wished_devices",
    "compiled_functions",
    "narrow_types",
    "endpoints",
    "large_weights_in_a_session",
}
# A session's loader leaves the original's tables empty, so Python's loader is the oracle for both.
ONLY_PYTHON_RUNS = {"initializers_without_main_op", "anonymous_tables", "anonymous_tables_saved_again"}


def arrays(outputs: Any) -> list[np.ndarray]:
    return [np.asarray(part) for part in tf.nest.flatten(outputs, expand_composites=True) if part is not None]


def tensor_names(info: tf1.TensorInfo) -> list[str] | str:
    if info.HasField("coo_sparse"):
        return [name for _, name in info.coo_sparse.ListFields()]
    return [part.name for part in info.composite_tensor.components] or info.name


def call_in_session(path: Path) -> Results:
    """As TensorFlow Serving and the C API do."""
    with tf1.Session(graph=tf.Graph()) as session:
        signatures = tf1.saved_model.load(session, ["serve"], str(path)).signature_def
        return {
            (name, index): session.run(
                {key: tensor_names(info) for key, info in signature.outputs.items()},
                {signature.inputs["x"].name: x[None] if len(signature.inputs["x"].tensor_shape.dim) == 2 else x},
            )
            for index, x in enumerate(CALLS)
            for name, signature in sorted(signatures.items())
            if signature.inputs
        }


def call_in_python(path: Path) -> Results:
    model = tf.saved_model.load(str(path))
    has_endpoints = hasattr(model, "serve")
    results: Results = {
        (name, index): model.signatures[name](x=tf.constant(x[None] if has_endpoints else x))
        for index, x in enumerate(CALLS)
        for name in sorted(model.signatures)
    }
    if has_endpoints:
        results["endpoints", 0] = model(CALLS), model(CALLS, False), model.serve(CALLS), model.decoder.decode(CALLS)
    return results


def assert_same(expected: Results, actual: Results) -> None:
    tf.nest.assert_same_structure(expected, actual)
    for wanted, got in zip(arrays(expected), arrays(actual), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-6, strict=True)


def check(graphrw: Path, original: Path) -> None:
    def optimize(source: Path, output: Path) -> subprocess.CompletedProcess[str]:
        command = [str(graphrw), "optimize", str(source), "-o", str(output), "--target", "tensorflow"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    once, twice = original.with_name("once"), original.with_name("twice")
    for source, output in ((original, once), (once, twice)):
        done = optimize(source, output)
        assert done.returncode == 0, done.stderr
        for call in (call_in_session, call_in_python):
            oracle = call_in_python if original.name in ONLY_PYTHON_RUNS else call
            assert_same(oracle(original), call(output))

    done = optimize(original, original.with_name("frozen.pb"))
    assert (done.returncode == 0) == (original.name in FREEZES), done.stderr
    assert done.returncode == 0 or "name a folder" in done.stderr, done.stderr


def check_saved_models(binary: Path, folder: Path) -> list[str]:
    faults = []
    models = [model for model in MODELS if model is not checkpoint]
    for model in models:
        original = folder / model.__name__ / model.__name__
        original.parent.mkdir()
        model(original)
        try:
            check(binary, original)
        except (AssertionError, ValueError, tf.errors.OpError) as error:
            faults.append(f"SavedModel {model.__name__}: {error}")
    print(f"SavedModels: {len(models) - len(faults)} of {len(models)} right in both loaders")
    return faults
