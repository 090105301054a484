"""Freezes published architectures into GraphDefs: `zoo.py FOLDER [GLOB...]`.

The graphs are what Keras 3, Keras 2 and Hugging Face really emit. Weights are
seeded, with batch-norm statistics fitted to the data so that a wrong fold
anywhere in the network moves the output.
"""

import json
import sys
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

Inputs = dict[str, dict[str, Any]]
Model = tuple[Callable[..., tf.Tensor], Inputs]


def perturb(model: Any) -> None:
    """Replace the all-zero and all-one initial vectors, which would hide wrong folds."""
    for weight in model.trainable_weights:
        value = np.asarray(weight.numpy())
        if value.size and np.ptp(value) == 0:
            weight.assign((value + np.random.uniform(-0.2, 0.2, value.shape)).astype(value.dtype))


def keras_model(model: Any, high: float = 1.0) -> Model:
    shape = [extent or 224 for extent in model.input_shape[1:]]
    perturb(model)
    norms = [layer for layer in model._flatten_layers() if hasattr(layer, "moving_mean")]
    for layer in norms:
        layer.momentum = 0.0
    if norms:
        model(np.random.uniform(0, high, [4, *shape]).astype("float32"), training=True)
    inputs = {"x": {"dtype": "float32", "shape": [1, *shape], "range": [0, high]}}
    return lambda x: model(x, training=False), inputs


def application(library: Any, name: str, high: float = 1.0) -> Model:
    build = getattr(library.applications, name)
    return keras_model(build(weights=None, classifier_activation=None), high)


def transformer(name: str, image: list[int] | None = None, **config: Any) -> Model:
    import transformers

    model = getattr(transformers, f"TF{name}Model")(getattr(transformers, f"{name}Config")(**config))
    if image:
        inputs: Inputs = {"pixel_values": {"dtype": "float32", "shape": [1, *image]}}
    else:
        inputs = {
            "input_ids": {"dtype": "int32", "shape": [1, 64], "range": [0, 1000]},
            "attention_mask": {"dtype": "int32", "shape": [1, 64], "value": [[1] * 50 + [0] * 14]},
        }
    model({key: tf.ones(spec["shape"], spec["dtype"]) for key, spec in inputs.items()})
    perturb(model)
    return lambda *args: model(dict(zip(inputs, args)), training=False)[0], inputs


def atrous_segmenter() -> Model:
    layers = tf_keras.layers

    def finish(x: Any) -> Any:
        return layers.ReLU()(layers.BatchNormalization()(x))

    image = layers.Input([129, 129, 3])
    x = finish(layers.Conv2D(32, 3, strides=2, padding="same")(image))
    for rate in (2, 4):
        x = finish(layers.SeparableConv2D(64, 3, dilation_rate=rate, padding="same")(x))
    pyramid = [finish(layers.Conv2D(32, 3, dilation_rate=r, padding="same")(x)) for r in (1, 6, 12, 18)]
    return keras_model(tf_keras.Model(image, layers.Conv2D(21, 1)(layers.Concatenate()(pyramid))))


def temporal_convnet() -> Model:
    layers = keras.layers
    series = layers.Input([512, 8])
    x = layers.Conv1D(32, 1)(series)
    for rate in (1, 2, 4, 8, 16, 32):
        y = layers.Conv1D(32, 3, dilation_rate=rate, padding="causal")(x)
        x = x + layers.Dropout(0.1)(layers.ReLU()(layers.BatchNormalization()(y)))
    return keras_model(keras.Model(series, layers.Dense(4)(x)))


def recurrent() -> Model:
    layers = keras.layers
    series = layers.Input([40, 16])
    x = layers.Bidirectional(layers.LSTM(64, return_sequences=True))(series)
    return keras_model(keras.Model(series, layers.Dense(10)(layers.GRU(32)(x))))


ZOO: dict[str, Callable[[], Model]] = {
    "keras3_resnet50": lambda: application(keras, "ResNet50"),
    "keras3_mobilenet_v2": lambda: application(keras, "MobileNetV2"),
    "keras3_efficientnet_b0": lambda: application(keras, "EfficientNetB0", 255),
    "keras3_convnext_tiny": lambda: application(keras, "ConvNeXtTiny", 255),
    "keras3_tcn": temporal_convnet,
    "keras3_lstm_gru": recurrent,
    "keras2_inception_v3": lambda: application(tf_keras, "InceptionV3"),
    "keras2_mobilenet_v3": lambda: application(tf_keras, "MobileNetV3Small", 255),
    "keras2_nasnet_mobile": lambda: application(tf_keras, "NASNetMobile"),
    "keras2_atrous": atrous_segmenter,
    "hf_bert_base": lambda: transformer("Bert"),
    "hf_gpt2_4layer": lambda: transformer("GPT2", n_layer=4, vocab_size=8192),
    "hf_swin_tiny": lambda: transformer("Swin", [3, 224, 224]),
}


def freeze(name: str, model: Model, folder: Path) -> dict[str, Any]:
    """Write the model with an unknown batch size, as exported models have, and describe it."""
    call, inputs = model
    specs = [tf.TensorSpec([None, *s["shape"][1:]], s["dtype"], key) for key, s in inputs.items()]
    traced = tf.function(call).get_concrete_function(*specs)
    frozen = convert_variables_to_constants_v2(traced, lower_control_flow=False)
    (folder / f"{name}.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    return {
        "name": name,
        "inputs": {tensor.op.name: spec for tensor, spec in zip(frozen.inputs, inputs.values())},
        "outputs": [tensor.op.name for tensor in frozen.outputs],
    }


def build(folder: Path, globs: list[str]) -> None:
    """Add the models that the folder lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    manifest = folder / "manifest.json"
    cases = {case["name"]: case for case in json.loads(manifest.read_text())} if manifest.exists() else {}
    for name, make in ZOO.items():
        if name not in cases and any(fnmatch(name, glob) for glob in globs):
            print("freezing", name, flush=True)
            keras.utils.set_random_seed(0)  # NumPy's too
            tf_keras.utils.set_random_seed(0)
            cases[name] = freeze(name, make(), folder)
            manifest.write_text(json.dumps(list(cases.values()), indent=1))


if __name__ == "__main__":
    build(Path(sys.argv[1]), sys.argv[2:] or ["*"])
