"""Measures Grappler in a fresh process: `peer.py CASE MODEL TARGET OUTPUT` prints JSON."""

import json
import resource
import sys
import time
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.grappler import tf_optimizer

Case = dict[str, Any]  # an entry of the zoo's manifest
NOT_OPS = {"Const", "Placeholder", "NoOp"}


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


if __name__ == "__main__":
    print(json.dumps(grappler(json.loads(sys.argv[1]), *sys.argv[2:])))
