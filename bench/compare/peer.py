"""What is measured inside TensorFlow, in a fresh process each time: `peer.py JOB ARGUMENT...` prints JSON."""

import json
import resource
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.grappler import tf_optimizer

Case = dict[str, Any]  # an entry of the zoo's manifest
NOT_OPS = {"Const", "Placeholder", "NoOp"}
TOLERANCE = 5e-4  # of the largest output; a correct fold moves the deepest models by 6e-5


def read(path: str) -> tf.GraphDef:
    return tf.GraphDef.FromString(Path(path).read_bytes())


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def run_grappler(graph: tf.GraphDef, case: Case, target: str, aggressive: bool) -> tf.GraphDef:
    """Every default pass; `portable` leaves out the two that emit ops which only TensorFlow has."""
    meta_graph = tf.MetaGraphDef()
    meta_graph.graph_def.CopyFrom(graph)
    meta_graph.collection_def["train_op"].node_list.value.extend(case["outputs"])
    for node in meta_graph.graph_def.node:
        node.device = "/device:CPU:0"  # the remapper fuses placed nodes only
    config = tf.ConfigProto()
    options = config.graph_options.rewrite_options
    options.min_graph_nodes = -1
    if aggressive:
        options.constant_folding = options.arithmetic_optimization = options.AGGRESSIVE
    if target == "portable":
        options.remapping = options.layout_optimizer = options.OFF
    return tf_optimizer.OptimizeGraph(config, meta_graph)


def grappler(case: Case, path: str, target: str, output: str) -> dict[str, float]:
    """Its time and memory from file to file, beyond those of importing TensorFlow, and the fewest ops that it leaves."""
    imported_mb, start = peak_mb(), time.perf_counter()
    Path(output).write_bytes(run_grappler(read(path), case, target, aggressive=False).SerializeToString())
    usage = {"seconds": time.perf_counter() - start, "mb": peak_mb() - imported_mb}
    best = run_grappler(read(path), case, target, aggressive=True)  # trusts declared shapes, as graphrw does
    bodies = [best.node, *(function.node_def for function in best.library.function)]
    return usage | {"ops": sum(node.op not in NOT_OPS for body in bodies for node in body)}


def sample(spec: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
    low, high = spec.get("range", [-1, 1])
    values = spec["value"] if "value" in spec else rng.uniform(low, high, spec["shape"])
    return np.asarray(values).astype(spec["dtype"])


def open_session(path: str, optimizes: bool) -> tf.Session:
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(read(path), name="")
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = not optimizes
    return tf.Session(graph=graph, config=config)


def latency(case: Case, original: str, optimized: str) -> list[float]:
    """Median seconds for each model in a default session, which runs Grappler on both. They take turns."""
    rng = np.random.default_rng(0)
    feeds = {f"{name}:0": sample(spec, rng) for name, spec in case["inputs"].items()}
    fetches = [f"{name}:0" for name in case["outputs"]]
    with open_session(original, optimizes=False) as reference:
        expected = reference.run(fetches, feeds)
    sessions = [open_session(path, optimizes=True) for path in (original, optimized)]
    sessions[0].run(fetches, feeds)
    for wanted, got in zip(expected, sessions[1].run(fetches, feeds), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=TOLERANCE * np.abs(wanted).max())

    samples: list[list[float]] = [[], []]
    deadline = time.perf_counter() + 3
    while time.perf_counter() < deadline or len(samples[0]) < 12:
        for session, times in zip(sessions, samples, strict=True):
            session.run(fetches, feeds)  # so that the timed call finds warm caches
            start = time.perf_counter()
            session.run(fetches, feeds)
            times.append(time.perf_counter() - start)
    return [median(times) for times in samples]


if __name__ == "__main__":
    job: Any = {"grappler": grappler, "latency": latency}[sys.argv[1]]
    print(json.dumps(job(json.loads(sys.argv[2]), *sys.argv[3:])))
