"""Runs the code of the tutorial, which needs TensorFlow, Keras and ONNX Runtime."""

import re
from pathlib import Path

import graphrw
import numpy as np
import tensorflow as tf

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def test_the_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        exec(block, names)  # noqa: S102 - the text is the project's own
    assert names["served"].agree
    assert names["quantized"].agree
    assert names["report"].precision["work"]["i8"] > 0.5


def test_a_function_and_a_graph_are_models():
    scale = tf.Variable([2.0, 3.0])
    function = tf.function(lambda x: {"y": x * scale}).get_concrete_function(tf.TensorSpec([2], name="x"))
    np.testing.assert_equal(graphrw.run(function, np.ones(2, np.float32))["y"], [2, 3])
    with tf.Graph().as_default() as graph:
        tf.negative([1, 2], name="y")
    np.testing.assert_equal(graphrw.run(graph.as_graph_def())["y"], [-1, -2])
