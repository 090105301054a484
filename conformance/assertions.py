"""Does an assertion still fail in a default session, wherever the graph waits for it?

Each expression is one that Grappler rewrites. The assertion is put before each of its ops in turn.
"""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from command import output_of

Step = Callable[[Any], Any]
MATRIX = np.arange(1, 5, dtype="float32").reshape(2, 2)
EXPRESSIONS: list[list[Step]] = [
    [lambda x: tf.pow(x, 0.5), tf.tanh],
    [lambda x: tf.pow(x, -1.0), tf.tanh],
    [lambda x: x + 1.0, tf.log, tf.tanh],
    [tf.exp, lambda x: x - 1.0, tf.tanh],
    [tf.sqrt, lambda x: MATRIX / x, tf.tanh],
    [tf.sqrt, lambda x: tf.reduce_max(x, 1), tf.tanh],
    [lambda x: x * x, tf.tanh],
    [lambda x: x * 0.0, tf.tanh],
    [lambda x: x / MATRIX, tf.tanh],
    [lambda x: x + MATRIX, lambda x: x + 2 * MATRIX, tf.tanh],
    [lambda x: tf.add_n([x, x, x]), tf.tanh],
    [lambda x: x * MATRIX + x * tf.exp(x), tf.tanh],
    [lambda x: tf.cast(x, tf.float16), tf.transpose, lambda x: tf.cast(x, tf.float32)],
    [lambda x: tf.cast(x, tf.float64), tf.transpose, lambda x: tf.cast(x, tf.float32)],
    [lambda x: tf.bitcast(x, tf.int32), lambda x: tf.bitcast(x, tf.float32), tf.tanh],
    [tf.transpose, lambda x: x @ x, tf.tanh],
    [lambda x: x > MATRIX, tf.logical_not, lambda x: tf.cast(x, tf.float32)],
    [lambda x: tf.concat([tf.exp(x), tf.exp(x + 1)], 0), tf.tanh],
    [lambda x: tf.stack([x, -x]), lambda x: x[1:2], tf.tanh],
    [lambda x: tf.tile(x, [1, 1]), lambda x: tf.reshape(x, tf.shape(x)), tf.tanh],
    [lambda x: x @ MATRIX, lambda x: tf.nn.bias_add(x, MATRIX[0]), tf.nn.relu, tf.tanh],
    [tf.sin, tf.cos, tf.tanh, tf.exp],
]


def graphs() -> Iterator[tuple[str, Any]]:
    for (index, steps), in_branch in itertools.product(enumerate(EXPRESSIONS), [False, True]):
        for place in range(len(steps)):
            with tf.Graph().as_default() as graph:
                y, ok = tf.placeholder(tf.float32, [None, 2], "x"), tf.placeholder(tf.bool, [], "ok")
                # tf.Assert wraps the op in a branch.
                check = tf.Assert(ok, [y]) if in_branch else tf.raw_ops.Assert(condition=ok, data=[y])
                for step in steps[:place]:
                    y = step(y)
                with tf.control_dependencies([check]):
                    y = tf.identity(y)
                for step in steps[place:]:
                    y = step(y)
                tf.identity(y, "y")
            yield f"expression {index}, before op {place}", graph.as_graph_def()


def raises(graph_def: Any) -> bool:
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.min_graph_nodes = -1
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        tf.import_graph_def(graph_def, name="")
        try:
            session.run("y:0", {"x:0": MATRIX, "ok:0": False})
        except tf.errors.InvalidArgumentError as error:
            return "assertion failed" in error.message
    return False


def check_assertions(binary: Path, folder: Path) -> list[str]:
    faults, count, path = [], 0, folder / "checked.pb"
    for name, graph_def in graphs():
        count += 1
        path.write_bytes(graph_def.SerializeToString())
        output_of(binary, "optimize", path, "-o", path, "--outputs", "y")
        if not raises(tf.GraphDef.FromString(path.read_bytes())):
            faults.append(f"{name}: a default session skips the assertion")
    print(f"Assertions: {count - len(faults)} of {count} still fail in a default session")
    return faults
