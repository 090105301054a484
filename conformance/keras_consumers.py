"""Wherever a random Keras SavedModel runs or converts, its optimized form must do so as well.

The consumers are both of TensorFlow's loaders, TFLite's converter, and tf2onnx if it is installed. ONNX
Runtime runs what graphrw itself writes as ONNX.
"""

import contextlib
import importlib.util
import io
import logging
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from command import output_of
from keras_models import export_random_model
from onnx_runtime import OnnxRuntime


@dataclass(frozen=True)
class Outcome:
    y: np.ndarray
    # The ops of the converted model, where the consumer is a converter.
    ops: Counter[str] = field(default_factory=Counter)


def in_session(path: Path, x: np.ndarray) -> Outcome:
    """As TensorFlow Serving loads it, without soft placement."""
    with tf1.Session(graph=tf.Graph(), config=tf1.ConfigProto()) as session:
        signature = tf1.saved_model.load(session, ["serve"], str(path)).signature_def["serving_default"]
        (output,) = signature.outputs.values()
        return Outcome(session.run(output.name, {signature.inputs["x"].name: x}))


def in_python(path: Path, x: np.ndarray) -> Outcome:
    model = tf.saved_model.load(str(path))
    (y,) = model.signatures["serving_default"](x=tf.constant(x)).values()
    return Outcome(y.numpy())


def in_tflite(path: Path, x: np.ndarray) -> Outcome:
    converted = tf.lite.TFLiteConverter.from_saved_model(str(path), ["serving_default"]).convert()
    plain_kernels = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = tf.lite.Interpreter(model_content=converted, experimental_op_resolver_type=plain_kernels)
    (y,) = interpreter.get_signature_runner()(x=x).values()
    return Outcome(y, Counter(op["op_name"] for op in interpreter._get_ops_details()))


def in_onnx(path: Path, x: np.ndarray) -> Outcome:
    import onnxruntime
    from tf2onnx import convert, tf_loader

    graph, inputs, outputs = tf_loader.from_saved_model(str(path), None, None, signatures=["serving_default"])
    model, _ = convert.from_graph_def(graph, input_names=inputs, output_names=outputs, opset=18)
    (y,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {inputs[0]: x})
    return Outcome(y, Counter(node.op_type for node in model.graph.node))


Consumer = Callable[[Path, np.ndarray], Outcome]
CONSUMERS: dict[Consumer, list[str]] = {
    in_session: ["portable", "tensorflow"],
    in_python: ["portable", "tensorflow"],
    in_tflite: ["portable"],
    **({in_onnx: ["portable"]} if importlib.util.find_spec("tf2onnx") else {}),
}


def attempt(consumer: Consumer, path: Path, x: np.ndarray) -> Outcome | str:
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return consumer(path, x)
    except Exception as error:  # noqa: BLE001 - a consumer refuses a model in many ways
        return " ".join(str(error).split())[:300]


def is_right(outcome: Outcome, y: np.ndarray) -> bool:
    return outcome.y.shape == y.shape and np.allclose(outcome.y, y, rtol=0, atol=2e-4 * np.abs(y).max())


def work(outcome: Outcome) -> int:
    """A reshape moves no data in TFLite."""
    return outcome.ops.total() - outcome.ops["RESHAPE"]


def complaint(consumer: Consumer, before: Outcome, after: Outcome | str, y: np.ndarray) -> str | None:
    if isinstance(after, str):
        return after
    if not is_right(after, y):
        return "it gives other values"
    # ONNX Runtime fuses ops again as it loads them, but it cannot make a recurrent op of a loop.
    is_worse = after.ops["Loop"] > before.ops["Loop"] if consumer is in_onnx else work(after) > work(before)
    return f"{dict(before.ops - after.ops)} become {dict(after.ops - before.ops)}" if is_worse else None


ONNX_RUNTIME = OnnxRuntime()


def onnx_complaint(binary: Path, original: Path, x: np.ndarray, y: np.ndarray) -> str | None:
    """Every layer that these models draw can be written as ONNX."""
    model = original.with_suffix(".onnx")
    done = subprocess.run([binary, "optimize", original, "-o", model], capture_output=True, text=True, check=False)
    (result,) = [done.stderr] if done.returncode else ONNX_RUNTIME.run(model, [], [{"x": x}])
    if isinstance(result, str):
        return " ".join(result.split())[:400]
    return None if is_right(Outcome(result[0]), y) else "it gives other values"


def check_model(binary: Path, seed: int, folder: Path) -> list[str]:
    original = folder / str(seed)
    exported = export_random_model(seed, original)
    for target in CONSUMERS[in_session]:
        output_of(binary, "optimize", original, "-o", f"{original}-{target}", "--target", target)
    y = in_python(original, exported.x).y
    faults = []
    if problem := onnx_complaint(binary, original, exported.x, y):
        faults.append(f"Keras model {seed} ({exported.summary}), written as ONNX: {problem}")
    for consumer, targets in CONSUMERS.items():
        before = attempt(consumer, original, exported.x)
        if isinstance(before, str) or not is_right(before, y):
            continue
        for target in targets:
            if problem := complaint(consumer, before, attempt(consumer, Path(f"{original}-{target}"), exported.x), y):
                faults.append(f"Keras model {seed} ({exported.summary}), {target}, {consumer.__name__}: {problem}")
    return faults


def check_keras_models(binary: Path, count: int, first: int) -> list[str]:
    """Another process does the work, because tf2onnx and the converter write a great deal to stderr."""
    command = [sys.executable, __file__, str(binary), *map(str, range(first, first + count))]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    faults = [line for line in done.stdout.splitlines() if line.startswith("Keras model")]
    if done.returncode != 0:
        faults.append(f"the test of Keras models ended with status {done.returncode}: {done.stderr[-500:]}")
    print(f"Keras models: {count} through {', '.join(c.__name__ for c in CONSUMERS)}; {len(faults)} faults")
    return faults


if __name__ == "__main__":
    logging.disable(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        for argument in sys.argv[2:]:
            for fault in check_model(Path(sys.argv[1]).resolve(), int(argument), Path(scratch)):
                print(fault, flush=True)
