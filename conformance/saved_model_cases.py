"""Small models whose state takes each form that freezing must follow.

`saved_model_cases.py FOLDER [NAME...]` exports them, as it did those in tests/formats/data.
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
    session: tf1.Session,
    path: Path,
    signatures: Mapping[str, tuple[Tensors, Tensors]],
    as_text: bool = False,
    **options: Any,
) -> None:
    builder = tf1.saved_model.Builder(str(path))
    definitions = {
        name: tf1.saved_model.predict_signature_def(inputs, outputs) for name, (inputs, outputs) in signatures.items()
    }
    builder.add_meta_graph_and_variables(session, ["serve"], definitions, **options)
    builder.save(as_text)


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


def composite_outputs(path: Path, as_text: bool = False) -> None:
    with tf.Graph().as_default(), tf1.Session() as session:
        x = tf1.placeholder(tf.float32, [2])
        w = tf1.Variable([1.0, 0.0])
        session.run(w.initializer)
        outputs = {
            "sparse": tf.sparse.from_dense(x * w),
            "ragged": tf.RaggedTensor.from_row_lengths(x + w, [0, 2]),
        }
        save_session(session, path, {"serving_default": ({"x": x}, outputs)}, as_text)


def composite_outputs_in_text(path: Path) -> None:
    composite_outputs(path, as_text=True)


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


def initializers_without_main_op(path: Path) -> None:
    """Python's loader fills the table and the local variable, and a session's user does so by hand."""
    with tf.Graph().as_default(), tf1.Session() as session:
        x = tf1.placeholder(tf.float32, [2])
        first = tf1.Variable(7, collections=["local_variables"], use_resource=True)
        with tf.control_dependencies([first.initializer]):
            values = tf.stack([first.read_value(), 2])
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["up", "down"], values), 0)
        calls = tf1.Variable(tf.zeros([2]), collections=["local_variables"], use_resource=True)
        y = tf.cast(table.lookup(tf.where(x > 0, "up", "down")), tf.float32) + calls.assign_add(x)
        save_session(session, path, {"serving_default": ({"x": x}, {"y": y})})


def anonymous_tables(path: Path) -> None:
    """Only Python's loader can run the original, which makes each table once."""
    module, tables = tf.Module(), tf.lookup.experimental
    filler = tf.lookup.KeyValueTensorInitializer(["up", "down"], [1.0, 2.0])
    module.tables = [
        tf.lookup.StaticHashTable(filler, 0.0, experimental_is_anonymous=True),
        tables.MutableHashTable(tf.string, tf.float32, 0.0, experimental_is_anonymous=True),
        tables.DenseHashTable(tf.string, tf.float32, 0.0, "", "-", 8, experimental_is_anonymous=True),
    ]
    for factor, table in enumerate(module.tables[1:], 1):
        table.insert(["up", "down"], [10.0**factor, 2 * 10.0**factor])

    def serve(x: tf.Tensor) -> Tensors:
        return {"y": sum(table.lookup(tf.where(x > 0, "up", "down")) for table in module.tables)}

    save(module, path, serving_default=serve)


def anonymous_tables_saved_again(path: Path) -> None:
    """The graph then makes each table in a function."""
    anonymous_tables(first := path.with_name("first"))
    loaded = tf.saved_model.load(str(first))
    tf.saved_model.save(loaded, str(path), loaded.signatures)


def wished_devices(path: Path) -> None:
    """The machine has none of these, and a session lowers the loop into the graph that holds it."""
    module = tf.Module()
    module.w = tf.Variable([0.5, 2.0])

    def step(i: tf.Tensor, y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.device("/device:GPU:1"):
            return i + 1, tf.tanh(y * module.w)

    def serve(x: tf.Tensor) -> Tensors:
        with tf.device("/device:CPU:3"):
            count = tf.cast(tf.abs(x[0]) * 3, tf.int32) + 1
        with tf.device("/device:GPU:0"):
            return {"y": tf.while_loop(lambda i, y: i < count, step, (0, tf.function(tf.exp)(x)))[1]}

    save(module, path, serving_default=serve)


def compiled_functions(path: Path) -> None:
    """Only XLA clamps the index and has the kernel for rank 6, and it lacks the fused ops."""
    module = tf.Module()
    module.w = tf.Variable([[0.5, 2.0], [-1.0, 0.25]])
    dense = tf.function(lambda x: tf.nn.relu(tf.nn.bias_add(x @ module.w, [0.1, 0.2])))

    @tf.function(jit_compile=True)
    def clamped(x: tf.Tensor) -> tf.Tensor:
        rows = tf.gather(module.w, [tf.cast(x[1] * 3, tf.int32)])
        return tf.while_loop(lambda y: tf.reduce_sum(y) < 0, lambda y: [dense(y)], [dense(rows)])[0]

    @tf.function(jit_compile=True)
    def wide(x: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.tile(x, [4]), [2, 1, 2, 1, 2, 1]) * np.arange(8.0, dtype="float32").reshape(
            1, 2, 1, 2, 1, 2
        )

    save(module, path, serving_default=lambda x: {"clamped": clamped(x), "wide": wide(x)})


def narrow_types(path: Path) -> None:
    module, types = tf.Module(), tf.dtypes.experimental
    module.floats = [tf.Variable(tf.cast([0.5, -3.0], t)) for t in (types.float8_e4m3fn, types.float8_e5m2)]
    module.integers = [tf.Variable(tf.cast([2, 7], t)) for t in (types.int4, types.uint4)]

    def serve(x: tf.Tensor) -> Tensors:
        whole = sum(tf.cast(v, tf.int32) for v in module.integers)
        return {"y": x * tf.cast(whole, tf.float32) + sum(tf.cast(v, tf.float32) for v in module.floats)}

    save(module, path, serving_default=serve)


def endpoints(path: Path) -> None:
    """Functions that only Python's loader offers. `decode` has a variable to itself, and `train` writes one."""
    module = tf.Module()
    module.weights, module.decoder = tf.Variable([[1.0, 2.0], [3.0, 4.0]]), tf.Module()
    module.decoder.weights = tf.Variable([[0.5], [2.0]])
    rows = tf.TensorSpec([None, 2], tf.float32, "x")

    def apply(x: tf.Tensor, training: bool = False) -> Tensors:
        y = tf.tanh(tf.reshape(x, [-1, 2]) @ module.weights)
        return {"y": tf.nn.dropout(y, 0.5) if training else y}

    module.__call__ = tf.function(apply)
    for training in (False, True):
        module.__call__.get_concrete_function(rows, training)
    module.serve = tf.function(lambda x: [apply(x)["y"]], input_signature=[rows])
    module.decoder.decode = tf.function(lambda x: (x @ module.decoder.weights, None), input_signature=[rows])
    module.train = tf.function(lambda x: module.weights.assign_sub(x[:2]), input_signature=[rows])
    signatures = {name: tf.function(apply).get_concrete_function(rows) for name in ("serving_default", "same")}
    tf.saved_model.save(module, str(path), signatures)


def large_weights(path: Path) -> None:
    """They go into variables/, from a loop too. The last is also written."""
    module = tf.Module()
    module.all = [tf.Variable(tf.random.stateless_normal([600, 600], [i, 0]) / 30) for i in range(3)]

    def serve(x: tf.Tensor) -> Tensors:
        rows = tf.tile(x[None], [1, 300]) @ module.all[0]
        (rows,) = tf.while_loop(lambda _: True, lambda y: (y @ module.all[1],), (rows,), maximum_iterations=2)
        return {"y": tf.round(rows[0, :2] * 8) + module.all[2].assign_add(tf.fill([600, 600], x[0]))[0, :2]}

    save(module, path, serving_default=serve)


def large_weights_in_a_session(path: Path) -> None:
    with tf1.Session(graph=tf.Graph()) as session:
        x = tf1.placeholder(tf.float32, [2])
        table = tf1.Variable(np.arange(600_000, dtype="float32").reshape(-1, 2), use_resource=False)
        y = tf.gather(table, tf.cast(tf.abs(x) * 1000, tf.int32))
        session.run(table.initializer)
        save_session(session, path, {"serving_default": ({"x": x}, {"y": y})})


MODELS: list[Callable[[Path], None]] = [
    counter,
    vocabulary,
    checkpoint,
    control_flow,
    written_in_loop,
    restored_table,
    composite_outputs,
    composite_outputs_in_text,
    reference_variables,
    initializer_reads_restored,
    initializers_without_main_op,
    anonymous_tables,
    anonymous_tables_saved_again,
    wished_devices,
    compiled_functions,
    narrow_types,
    endpoints,
    large_weights,
    large_weights_in_a_session,
]

if __name__ == "__main__":
    for model in MODELS:
        if model.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            model(Path(sys.argv[1]) / model.__name__)
