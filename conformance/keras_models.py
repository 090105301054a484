"""Seeded random models of Keras layers, exported as the users of Keras 2 and of Keras 3 export them."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras

Tensor = Any
ACTIVATIONS = ["relu", "relu6", "elu", "selu", "tanh", "sigmoid", "softplus", "softsign", "swish", "gelu", "mish"]


class Blocks:
    """Each method applies a few layers with random settings, and leaves the rank as it is."""

    def __init__(self, library: Any, rng: random.Random) -> None:
        self.library, self.layers, self.rng = library, library.layers, rng

    def width(self) -> int:
        return self.rng.choice([2, 4, 6, 8])

    def coin(self) -> bool:
        return self.rng.random() < 0.5

    def spatial(self, name: str, x: Tensor) -> Any:
        return getattr(self.layers, f"{name}{len(x.shape) - 2}D")

    def activation(self, x: Tensor) -> Tensor:
        layers: list[Callable[[Tensor], Tensor]] = [
            self.layers.Activation(getattr(tf.nn, name, name)) if name == "relu6" else self.layers.Activation(name)
            for name in ACTIVATIONS
        ]
        layers += [
            self.layers.PReLU(shared_axes=list(range(1, len(x.shape) - 1)) or None),
            self.layers.LeakyReLU(0.2),
            self.layers.Softmax(),
            self.layers.Activation(lambda y: self.library.activations.gelu(y, approximate=True)),
            self.layers.Activation(lambda y: y * tf.nn.relu6(y + 3.0) * (1.0 / 6.0)),
        ]
        return self.rng.choice(layers)(x)

    def normalization(self, x: Tensor) -> Tensor:
        layers = self.layers
        choices = [layers.BatchNormalization()] * 3 + [
            layers.LayerNormalization(),
            layers.GroupNormalization(1),
            layers.UnitNormalization(),
            layers.Rescaling(0.25, -0.5),
            layers.Dropout(0.3),
        ]
        return self.rng.choice(choices)(x)

    def dense(self, x: Tensor) -> Tensor:
        return self.activation(self.layers.Dense(self.width(), use_bias=self.coin())(x))

    def residual(self, x: Tensor) -> Tensor:
        return self.layers.Add()([x, self.normalization(self.layers.Dense(x.shape[-1])(x))])

    def convolution(self, x: Tensor) -> Tensor:
        options = self.rng.choice([{}, {"strides": 2}, {"dilation_rate": 2}, {"groups": 2}])
        if "groups" in options and x.shape[-1] % 2:
            options = {}
        padding = "same"
        if self.coin():
            x, padding = self.spatial("ZeroPadding", x)(2 if "dilation_rate" in options else 1)(x), "valid"
        layer = self.spatial("Conv", x)(self.width(), 3, padding=padding, use_bias=self.coin(), **options)
        return self.activation(self.normalization(layer(x)))

    def branches(self, x: Tensor) -> Tensor:
        parts = [self.spatial("Conv", x)(self.width(), 1, activation="relu")(x) for _ in range(3)]
        return self.layers.Concatenate()(parts)

    def pool(self, x: Tensor) -> Tensor:
        return self.spatial(self.rng.choice(["MaxPooling", "AveragePooling"]), x)(2, padding="same")(x)

    def depthwise(self, x: Tensor) -> Tensor:
        options = {"padding": "same", **self.rng.choice([{}, {"strides": 2}, {"dilation_rate": 2}])}
        separable = self.spatial("SeparableConv", x)(self.width(), 3, **options)
        return self.normalization((separable if self.coin() else self.spatial("DepthwiseConv", x)(3, **options))(x))

    def enlargement(self, x: Tensor) -> Tensor:
        transposed = self.layers.Conv2DTranspose(self.width(), 3, 2, padding="same")
        resized = self.layers.UpSampling2D(interpolation=self.rng.choice(["nearest", "bilinear"]))
        return self.normalization((transposed if self.coin() else resized)(x))

    def excitation(self, x: Tensor) -> Tensor:
        pooled = self.layers.GlobalAveragePooling2D(keepdims=True)(x)
        return self.layers.Multiply()([x, self.layers.Conv2D(x.shape[-1], 1, activation="hard_sigmoid")(pooled)])

    def recurrence(self, x: Tensor) -> Tensor:
        kind = self.rng.choice([self.layers.LSTM, self.layers.GRU, self.layers.SimpleRNN])
        layer = kind(self.width(), return_sequences=True, go_backwards=self.rng.random() < 0.2)
        return (self.layers.Bidirectional(layer) if self.rng.random() < 0.3 else layer)(x)

    def attention(self, x: Tensor) -> Tensor:
        return self.layers.MultiHeadAttention(2, self.width())(x, x)

    def for_rank(self, rank: int) -> list[Callable[[Tensor], Tensor]]:
        common: list[Callable[[Tensor], Tensor]] = [self.dense, self.residual, self.normalization]
        windows: list[Callable[[Tensor], Tensor]] = [self.convolution, self.convolution, self.pool, self.branches]
        return {
            2: common,
            3: [*common, *windows, self.depthwise, self.recurrence, self.recurrence, self.attention],
            4: [*common, *windows, self.depthwise, self.enlargement, self.excitation],
            5: windows,
        }[rank]

    def head(self, x: Tensor) -> Tensor:
        if len(x.shape) > 2:
            x = (self.layers.Flatten() if self.coin() else self.spatial("GlobalAveragePooling", x)())(x)
        return self.layers.Dense(3, self.rng.choice([None, "softmax"]))(x)


@dataclass(frozen=True)
class Exported:
    summary: str
    x: np.ndarray


def export_random_model(seed: int, path: Path) -> Exported:
    """Write a SavedModel with the one input `x`, and return a value for it."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    library = rng.choice([keras, tf_keras])
    library.utils.set_random_seed(seed)
    blocks = Blocks(library, rng)
    shape = rng.choice([(6,), (7, 4), (7, 4), (7, 4), (8, 8, 3), (8, 8, 4), (8, 8, 4), (4, 4, 4, 2)])
    x = y = library.Input(shape, batch_size=rng.choice([None, 1]), name="x")
    for _ in range(rng.randint(1, 3)):
        y = rng.choice(blocks.for_rank(len(y.shape)))(y)
    model = library.Model(x, blocks.head(y) if blocks.coin() else y)
    # As after training: no bias is zero, no scale is one, and every variance is positive.
    model.set_weights([w + numbers.uniform(0.05, 0.3, w.shape) for w in model.get_weights()])
    if library is keras:
        model.export(str(path), verbose=False)
    else:
        model.save(str(path))
    names = " ".join(type(layer).__name__ for layer in model.layers[1:])
    return Exported(f"{library.__name__}: {names}", numbers.uniform(-1, 1, (1, *shape)).astype("float32"))
