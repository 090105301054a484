"""Does all that shape inference claims hold when TensorFlow runs the op?"""

import re
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from command import output_of
from draw import Draw
from op_case import OpCase, add_constant, add_identity, add_placeholder, empty_graph

SHAPE = re.compile(r"\[([^]]*)\]")
SIZES = [(2, 3), (1, 1), (0, 2), (3, 0), (0, 0), (1, 4), (6, 1)]


def inferred_shapes(binary: Path, graph: tf.GraphDef, folder: Path) -> dict[str, list[str]]:
    """For each node, the shapes of its outputs, like "2*s1,4"."""
    (folder / "shapes.pb").write_bytes(graph.SerializeToString())
    text = output_of(binary, "print", "--shapes", folder / "shapes.pb")
    lines = (line for line in text.splitlines() if "  # " in line)
    return {line.split(" = ")[0]: SHAPE.findall(line.rpartition("  # ")[2]) for line in lines}


def holds(claim: str, shape: tuple[int, ...], symbols: dict[str, int]) -> bool:
    """A symbol that stands alone takes the size that it is first seen with."""
    dims = claim.split(",") if claim else []
    if claim == "*" or len(dims) != len(shape):
        return claim == "*"
    for dim, extent in zip(dims, shape, strict=True):
        if re.fullmatch(r"s\d+", dim):
            symbols.setdefault(dim, extent)
        if np.prod([symbols[part] if part[0] == "s" else int(part) for part in dim.split("*")]) != extent:
            return False
    return True


def check_single_ops(binary: Path, cases: list[OpCase], draw: Draw, folder: Path) -> list[str]:
    """Each operand is a constant, or an input whose shape is known in part."""
    cases = [case for case in cases if isinstance(case.expected, list)]
    graph = empty_graph()
    for index, case in enumerate(cases):
        names = [f"c{index}/{i}" for i in range(len(case.arrays))]
        for name, x in zip(names, case.arrays, strict=True):
            if draw.chance(0.8 if x.dtype in (np.int32, np.int64) and x.ndim <= 2 else 0.1):
                add_constant(graph, name, x)
            else:
                shape = None if draw.chance(0.1) else [None if draw.chance(0.4) else extent for extent in x.shape]
                add_identity(graph, name, add_placeholder(graph, f"{name}/fed", x.dtype, shape), x.dtype)
        case.add_node(graph, f"c{index}", names)
    claims = inferred_shapes(binary, graph, folder)
    faults, ranked = [], 0
    for index, case in enumerate(cases):
        symbols: dict[str, int] = {}
        given = [claims.get(f"c{index}/{i}", ["*"])[0] for i in range(len(case.arrays))]
        found = claims[f"c{index}"]
        pairs = [*zip(given, case.arrays, strict=True), *zip(found, case.expected, strict=False)]
        ranked += found[0] != "*"
        if not all(holds(claim, x.shape, symbols) for claim, x in pairs):
            faults.append(f"{case}: from {given} it infers {found}, not {[y.shape for y in case.expected]}")
    print(f"shape functions: {len(cases)} cases, of which {ranked} get a rank")
    return faults


class SizeProgram:
    """Random arithmetic on the shape of an input of shape [?, ?, 6], which then shapes tensors."""

    def __init__(self, draw: Draw, x: tf.Tensor) -> None:
        self.draw, self.tensors = draw, [x]
        self.sizes = [*tf.unstack(tf.shape(x), 3), tf.size(x)]

    def size(self) -> tf.Tensor:
        return self.draw.pick(self.sizes) if self.draw.chance(0.7) else tf.constant(self.draw.integer(-1, 3))

    def extend(self) -> None:
        draw, x = self.draw, self.draw.pick(self.tensors)
        a, b = self.size(), self.size()
        arithmetic = [tf.add, tf.subtract, tf.multiply, tf.floordiv, tf.floormod, tf.maximum, tf.minimum]
        if draw.chance(0.4):
            self.sizes.append(draw.pick(arithmetic)(a, b))
        elif draw.chance(0.2):
            self.sizes.append(tf.cast(draw.pick([tf.less, tf.less_equal, tf.equal, tf.not_equal])(a, b), tf.int32))
        else:
            builders = [
                lambda: tf.reshape(x, [a, -1]),
                lambda: tf.reshape(x, [a, b, -1]),
                lambda: tf.reshape(x, [-1, a, 2]),
                lambda: tf.reshape(x, tf.concat([[tf.reduce_prod(tf.shape(x)[:-1])], tf.shape(x)[-1:]], 0)),
                lambda: tf.fill([a, b], 1.0),
                lambda: tf.cast(tf.range(a, b), tf.float32),
                lambda: tf.concat([x, x], draw.pick([0, -1])),
                lambda: x[:a],
                lambda: x + draw.pick(self.tensors),
                lambda: tf.tile(tf.reshape(x, [-1]), [a]),
                lambda: tf.pad(tf.reshape(x, [-1]), [[a, b]]),
                lambda: tf.slice(tf.reshape(x, [-1]), [a], [b]),
            ]
            self.tensors.append(draw.pick(builders)())
            self.sizes.append(tf.shape(self.tensors[-1])[draw.pick([0, -1])])


def run_each(graph: tf.GraphDef, outputs: list[list[str]]) -> list[list[list[int] | None]]:
    """For each group of outputs and each size of the input, their values, or None for an error."""
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        tf.import_graph_def(graph, name="")

        def run(names: list[str], size: tuple[int, int]) -> list[int] | None:
            try:
                return [int(value) for value in session.run(names, {"x:0": np.ones([*size, 6], np.float32)})]
            except tf.errors.InvalidArgumentError:
                return None

        return [[run(names, size) for size in SIZES] for names in outputs]


def check_programs(binary: Path, count: int, draw: Draw, folder: Path) -> list[str]:
    """The optimizer folds what inference proves, so a false claim changes a result."""
    outputs: list[list[str]] = []
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, None, 6], name="x")
        while len(outputs) < count:
            program = SizeProgram(draw, x)
            try:
                for _ in range(draw.integer(1, 4)):
                    program.extend()
            except ValueError:  # TensorFlow's own inference refuses it
                continue
            # Whether two sizes are equal is folded where inference gives them one form.
            last = program.sizes[-1]
            results = [last, *(tf.cast(tf.equal(last, size), tf.int32) for size in program.sizes[:-1])]
            outputs.append([tf.identity(result).name for result in results])
    original = tf.graph_util.extract_sub_graph(graph.as_graph_def(), [name[:-2] for names in outputs for name in names])
    # A program that fails at every size has no result to compare.
    accepted = [pair for pair in zip(outputs, run_each(original, outputs), strict=True) if any(pair[1])]
    outputs = [names for names, _ in accepted]
    (folder / "sizes.pb").write_bytes(original.SerializeToString())
    fetched = ",".join(name for names in outputs for name in names)
    output_of(binary, "optimize", folder / "sizes.pb", "-o", folder / "small.pb", "--outputs", fetched)
    optimized = tf.GraphDef.FromString((folder / "small.pb").read_bytes())
    faults = []
    for (names, wanted), found in zip(accepted, run_each(optimized, outputs), strict=True):
        for size, expected, actual in zip(SIZES, wanted, found, strict=True):
            if expected is not None and actual != expected:
                nodes = tf.graph_util.extract_sub_graph(original, [names[0][:-2]]).node
                ops = " ".join(node.op for node in nodes if node.op != "Const")
                faults.append(f"sizes: {names[0]} ({ops}) at {size} gives {actual}, not {expected}")
    return faults


def check_shape_functions(binary: Path, cases: list[OpCase], seed: int, programs: int, folder: Path) -> list[str]:
    """Print a summary, and return the faults."""
    tf.logging.set_verbosity(tf.logging.ERROR)
    draw = Draw(seed)
    faults = check_single_ops(binary, cases, draw, folder)
    for _ in range(0, programs, 50):  # a session is slow to prune a larger graph
        faults += check_programs(binary, 50, draw, folder)
    print(f"arithmetic on sizes: {programs} programs, each at {len(SIZES)} sizes")
    return faults
