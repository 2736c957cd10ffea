"""Array types, and the arithmetic of the trained heads."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Tensors = Mapping[str, Floats]


def sigmoid(logits: Floats) -> Floats:
    probabilities: Floats = 0.5 + 0.5 * np.tanh(0.5 * logits)
    return probabilities


def logit(probabilities: Floats) -> Floats:
    inside = probabilities.clip(1e-6, 1 - 1e-6)
    logits: Floats = np.log(inside / (1 - inside))
    return logits


def shifted(probability: float, even_at: float) -> float:
    """The probability with its odds scaled so that `even_at` becomes one half."""
    own = probability * (1 - even_at)
    return own / (own + even_at * (1 - probability))


def dot_products(rows: Floats, others: Floats) -> Floats:
    """`rows @ others.T`, on this thread alone.

    `@` wakes the threads of NumPy's BLAS, which then spin on cores that the backbones and the host need.
    """
    products: Floats = np.vecdot(rows[..., None, :], others)
    return products


class Mlp:
    """Linear layers with ReLU between them, stored as `NAME.0.weight`, `NAME.0.bias` and so on."""

    def __init__(self, tensors: Tensors, name: str) -> None:
        self._layers: list[tuple[Floats, Floats]] = []
        while (layer := f"{name}.{len(self._layers)}") + ".weight" in tensors or not self._layers:
            # They are stored in half precision, which NumPy would widen again for every product.
            weight, bias = (tensors[f"{layer}.{part}"].astype(np.float32, copy=False) for part in ("weight", "bias"))
            self._layers.append((weight, bias))

    def hidden(self, x: Floats) -> Floats:
        """The last layer's input."""
        for weight, bias in self._layers[:-1]:
            x = np.maximum(dot_products(x, weight) + bias, 0)
        return x

    def __call__(self, x: Floats) -> Floats:
        """Logits for one row or a matrix of rows."""
        weight, bias = self._layers[-1]
        return dot_products(self.hidden(x), weight) + bias
