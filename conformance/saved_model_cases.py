"""Small models whose state takes each form that freezing must follow.

`saved_model_cases.py FOLDER [NAME...]` exports them, as it did those in tests/io/data.
"""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

Tensors = dict[str, tf.Tensor]
VECTOR = tf.TensorSpec([2], tf.float32, "x")


def save(module: tf.Module, path: Path, **functions: Callable[[tf.Tensor], Tensors]) -> None:
    signatures = {name: tf.function(function).get_concrete_function(VECTOR) for name, function in functions.items()}
    tf.saved_model.save(module, str(path), signatures)


def save_session(
    session: tf1.Session, path: Path, signatures: Mapping[str, tuple[Tensors, Tensors]], **options: Any
) -> None:
    builder = tf1.saved_model.Builder(str(path))
    definitions = {
        name: tf1.saved_model.predict_signature_def(inputs, outputs) for name, (inputs, outputs) in signatures.items()
    }
    builder.add_meta_graph_and_variables(session, ["serve"], definitions, **options)
    builder.save()


def counter(path: Path) -> None:
    """One signature writes `total`, and the other only reads it."""
    module = tf.Module()
    module.total, module.scale = tf.Variable([1.0, 2.0], name="total"), tf.Variable(3.0)
    save(
        module,
        path,
        serving_default=lambda x: {"y": x * module.scale + module.total},
        add=lambda x: {"y": module.total.assign_add(x * module.scale) + 0},
    )


def vocabulary(path: Path) -> None:
    """A table that is filled from an asset."""
    words = path.parent / "words.txt"
    words.write_text("red\ngreen\nblue\n")
    module = tf.Module()
    column = tf.lookup.TextFileIndex
    module.table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(words), tf.string, column.WHOLE_LINE, tf.int64, column.LINE_NUMBER),
        -1,
    )
    save(
        module,
        path,
        serving_default=lambda x: {"id": module.table.lookup(tf.where(x > 0, "blue", "mauve"))},
        twice=lambda x: {"y": 2 * x},
    )
    words.unlink()


def counting(shape: list[int], dtype: tf.DType, partition_info: Any) -> tf.Tensor:
    """Fills a part of a variable, so that the whole counts up from zero."""
    whole = tf.reshape(tf.range(np.prod(partition_info.full_shape), dtype=dtype), partition_info.full_shape)
    return tf.slice(whole, partition_info.var_offset, shape)


def checkpoint(path: Path) -> None:
    """Two shards, with partitioned, string, boolean and empty variables."""
    path.mkdir()
    config = tf1.ConfigProto(device_count={"CPU": 2})
    with tf.Graph().as_default(), tf1.Session(config=config) as session:
        parts = {"rows": (0, [200, 2]), "columns": (1, [2, 6])}
        for name, (axis, shape) in parts.items():
            variable = tf1.get_variable(
                name,
                shape,
                initializer=counting,
                partitioner=tf1.fixed_size_partitioner(3, axis),
                use_resource=False,
            )
            tf.identity(variable, name=f"all_{name}")
        with tf.device("/cpu:1"):
            tf.identity(tf1.Variable(["a", "", "b" * 200], name="words"), name="all_words")
        tf1.Variable([True, False], name="flags")
        tf1.Variable(tf.zeros([0, 3]), name="empty")
        session.run(tf1.global_variables_initializer())
        saver = tf1.train.Saver(sharded=True)
        saver.save(session, str(path / "model"), write_state=False)


def control_flow(path: Path) -> None:
    """Variables that are read in a loop, in branches and in nested calls."""
    module = tf.Module()
    module.w, module.b = tf.Variable([0.5, 2.0]), tf.Variable([1.0, -1.0])
    module.rows = tf.Variable(np.arange(12, dtype="float32").reshape(2, 3, 2))
    inner = tf.function(lambda x: x * module.w)

    def serve(x: tf.Tensor) -> Tensors:
        count = tf.cast(tf.abs(x[0]) * 3, tf.int32) + 1
        _, looped = tf.while_loop(
            lambda i, y: i < count + tf.cast(module.b[0], tf.int32),
            lambda i, y: (i + 1, inner(y) + module.b),
            (0, x),
        )
        branches = [lambda: x + module.w, lambda: x - module.b, lambda: inner(x)]
        index = count % 2
        return {
            "loop": looped,
            "branch": tf.cond(x[1] > 0, branches[0], branches[1]),
            "case": tf.switch_case(count % 3, branches),
            "gather": tf.gather(module.rows, [index]),
            "batch gather": tf.gather(module.rows, [[index], [2]], batch_dims=1),
            "gather_nd": module.rows.gather_nd([[index, 1]]),
            "shape": tf.raw_ops.VariableShape(input=module.rows.handle),
            "ready": tf.raw_ops.VarIsInitializedOp(resource=module.w.handle),
            "x": x,
        }

    save(module, path, serving_default=serve)


def written_in_loop(path: Path) -> None:
    module = tf.Module()
    module.total, module.step = tf.Variable([0.0, 1.0]), tf.Variable([2.0, 3.0])

    def serve(x: tf.Tensor) -> Tensors:
        for _ in tf.range(3):
            module.total.assign_add(x * module.step)
        return {"y": module.total + 0}

    save(module, path, serving_default=serve)


def restored_table(path: Path) -> None:
    """A table whose contents are in the checkpoint."""
    module = tf.Module()
    module.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, -1.0)
    module.table.insert(["up", "down"], [10.0, 20.0])
    save(
        module,
        path,
        serving_default=lambda x: {"y": module.table.lookup(tf.where(x > 0, "up", "down"))},
    )


def composite_outputs(path: Path) -> None:
    with tf.Graph().as_default(), tf1.Session() as session:
        x = tf1.placeholder(tf.float32, [2])
        w = tf1.Variable([1.0, 0.0])
        session.run(w.initializer)
        outputs = {
            "sparse": tf.sparse.from_dense(x * w),
            "ragged": tf.RaggedTensor.from_row_lengths(x + w, [0, 2]),
        }
        save_session(session, path, {"serving_default": ({"x": x}, outputs)})


def reference_variables(path: Path) -> None:
    """TensorFlow 1's loops and branches, and a signature that feeds what another computes."""
    tf1.disable_control_flow_v2()
    with tf.Graph().as_default(), tf1.Session() as session:
        x = tf1.placeholder(tf.float32, [2], "y")
        w = tf1.Variable([0.5, 2.0], use_resource=False, name="x")
        rows = tf1.Variable([[1.0, 2.0], [3.0, 4.0]], use_resource=True)
        middle = x + 1
        _, looped = tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, y * w + tf.gather(rows, i)), (0, middle))
        y = tf.cond(looped[0] > 6, lambda: looped * w, lambda: looped + tf.gather(rows, 1))
        session.run(tf1.global_variables_initializer())
        signatures = {"serving_default": ({"x": x}, {"y": y}), "rest": ({"x": middle}, {"y": y})}
        save_session(session, path, signatures)
    tf1.enable_control_flow_v2()


def initializer_reads_restored(path: Path) -> None:
    """The initializer copies a variable that calls go on to write."""
    with tf.Graph().as_default(), tf1.Session() as session:
        x = tf1.placeholder(tf.float32, [2])
        total = tf1.Variable([1.0, 2.0], use_resource=True)
        start = tf1.Variable([0.0, 0.0], collections=["local_variables"], use_resource=True)
        y = total.assign_add(x) + 10 * start
        session.run(total.initializer)
        signatures = {"serving_default": ({"x": x}, {"y": y})}
        save_session(session, path, signatures, main_op=tf.group(start.assign(total)))


MODELS: list[Callable[[Path], None]] = [
    counter,
    vocabulary,
    checkpoint,
    control_flow,
    written_in_loop,
    restored_table,
    composite_outputs,
    reference_variables,
    initializer_reads_restored,
]

if __name__ == "__main__":
    for model in MODELS:
        if model.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            model(Path(sys.argv[1]) / model.__name__)
