"""The package as a user has it: installed, outside the checkout, with NumPy alone."""

import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import graphrw
import numpy as np
import pytest

MODEL = Path(__file__).parents[2] / "examples/classifier.grw"
IMAGES = np.random.default_rng(0).uniform(-1, 1, [8, 32, 32, 3]).astype(np.float32)
ENDLESS = b"""
function more(x: f32) { Less(Sum(x, [0, 1]), 1e30) }
function step(x: f32) { Tanh(MatMul(x, x)) }
y = While(const f32[600,600]) {cond = more, body = step}
"""


def test_optimize_writes_what_the_command_does(tmp_path):
    report = graphrw.optimize(MODEL, tmp_path / "a.pb", target="onednn", shape={"image": [1, 32, 32, 3]}, verify=True)
    command = [Path(sys.executable).with_name("graphrw"), "optimize", MODEL, "-o", tmp_path / "b.pb"]
    subprocess.run([*command, "--target", "onednn", "--shape", "1,32,32,3"], check=True)
    assert (tmp_path / "a.pb").read_bytes() == (tmp_path / "b.pb").read_bytes()
    assert report.after["ops"] < report["before"]["ops"]
    assert report.verification["same"]
    assert "Rules that fired" in str(report)


def test_run_takes_and_gives_arrays(tmp_path):
    graphrw.optimize(MODEL.read_bytes(), tmp_path / "small.pb")
    (before,) = graphrw.run(MODEL, {"image": IMAGES}).values()
    np.testing.assert_allclose(graphrw.run(tmp_path / "small.pb", IMAGES)["probabilities"], before, atol=1e-5)
    assert graphrw.run(b"y = StringLength(string[])", b"a\0\0")["y"] == 3


def test_samples_lower_the_precision(tmp_path):
    report = graphrw.optimize(MODEL, tmp_path / "model.onnx", weights="int8", samples=IMAGES)
    assert report.target == "onnx"
    assert 0 < report.precision["errors"]["probabilities"] <= 0.05


def test_queries(tmp_path):
    assert graphrw.inspect(MODEL).inputs[0]["name"] == "image"
    assert graphrw.match("Softmax(x)", MODEL).matches[0]["node"] == "probabilities"
    assert graphrw.explain(MODEL, rule="scale-into-weights").firings
    (rules := tmp_path / "wrong.rules").write_text("rule drop-relu6 Relu6(x) => x\n example Neg(Relu6(f32[9]))")
    assert not graphrw.check_rules(rules).rules[0]["passed"]
    graphrw.optimize(MODEL, tmp_path / "wrong.pb", rules=[rules])
    assert graphrw.verify(MODEL, MODEL)
    assert not graphrw.verify(MODEL, tmp_path / "wrong.pb")


def test_errors_have_the_commands_messages(tmp_path):
    with pytest.raises(graphrw.Error, match="did you mean 'logits'"):
        graphrw.optimize(MODEL, tmp_path / "a.pb", outputs=["logit"])
    with pytest.raises(graphrw.UsageError, match="did you mean '--target'"):
        graphrw.optimize(MODEL, tmp_path / "a.pb", taget="onnx")
    with pytest.raises(graphrw.CouldNotCompare):
        graphrw.optimize(b"y = Neg(f32[0])", tmp_path / "a.pb", verify=True)
    with pytest.raises(TypeError, match="not int"):
        graphrw.inspect(3)
    assert not list(tmp_path.iterdir())


def test_names_stay_text_in_a_notebook(tmp_path):
    report = graphrw.optimize(b'%"<script>" = Neg(f32[2])', tmp_path / "a.pb")
    assert "&lt;script&gt;" in report._repr_html_()
    assert "<script>" not in report._repr_html_()


def test_ctrl_c_stops_it_while_other_threads_run():
    def interrupt():
        time.sleep(0.3)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        graphrw.run(ENDLESS)
