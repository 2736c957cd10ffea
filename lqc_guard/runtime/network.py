"""The parts that the supported transformers are built from."""

from dataclasses import dataclass

import numpy as np

from lqc_guard.errors import ModelError
from lqc_guard.runtime.arrays import Floats
from lqc_guard.runtime.checkpoint import Checkpoint
from lqc_guard.runtime.onnx_builder import GraphBuilder
from lqc_guard.runtime.spec import HINTS, MAX_TOKENS, ROWS, WORDS

_TOKEN_AXIS = 1


@dataclass
class Network:
    """A graph of `depth` blocks, being written from a checkpoint's tensors. States are [1, tokens, width]."""

    graph: GraphBuilder
    weights: Checkpoint
    depth: int

    def __post_init__(self) -> None:
        self.config = self.weights.config
        self.heads: int = self.config["num_attention_heads"]
        self.words = self.graph.input(WORDS, np.float32, [1, "tokens", self.config["hidden_size"]])
        self._rows = self.graph.input(ROWS, np.int64, ["rows"])
        self.length = self.graph.op("Shape", self.words, start=_TOKEN_AXIS, end=_TOKEN_AXIS + 1)

    def require(self, **expected: object) -> None:
        """Refuse a variant of the architecture that this graph would misread."""
        for key, value in expected.items():
            if (found := self.config.get(key, value)) != value:
                raise ModelError(f"This backbone has {key}={found!r} and only {value!r} is supported; choose another.")

    def _rows_read(self, x: str) -> str:
        return self.graph.op("Gather", x, self._rows, axis=_TOKEN_AXIS)

    def still_needed(self, x: str, block: int) -> str:
        """After the top block's attention no token affects another, so only the rows that are read go on."""
        return self._rows_read(x) if block == self.depth - 1 else x

    def output(self, state: str, layer: int) -> str:
        """The rows that are read of a layer's state."""
        left_the_top_block = 0 < layer == self.depth
        return state if left_the_top_block else self._rows_read(state)

    def linear(self, x: str, name: str) -> str:
        return self.graph.linear(x, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"))

    def linears(self, x: str, names: list[str]) -> list[str]:
        """Several layers over one input, as one product."""
        weights = [self.weights[f"{name}.weight"] for name in names]
        biases = [bias for name in names if (bias := self.weights.get(f"{name}.bias")) is not None]
        joined = self.graph.linear(x, np.concatenate(weights), np.concatenate(biases) if biases else None)
        return self.graph.split(joined, [len(weight) for weight in weights])

    def first_rows(self, table: Floats) -> str:
        """As many rows of `table` as the sequence has tokens."""
        return self.graph.slice(self.graph.constant(table[:MAX_TOKENS]), self.graph.integers(0), self.length, axis=0)

    def layer_norm(self, x: str, name: str) -> str:
        gain, bias = (self.graph.constant(self.weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        return self.graph.op("LayerNormalization", x, gain, bias, epsilon=self.config["layer_norm_eps"])

    def rms_norm(self, x: str, name: str) -> str:
        gain = self.graph.constant(self.weights[f"{name}.weight"])
        return self.graph.op("RMSNormalization", x, gain, epsilon=self.config["rms_norm_eps"])

    def with_hints(self, x: str, block: int) -> str:
        """The block's input, plus what our updates make of the caller's features for each token, if they have any."""
        if (weight := self.weights.hints(block)) is None:
            return x
        hints = self.graph.input(HINTS, np.float32, [1, "tokens", len(weight)])
        return self.graph.op("Add", x, self.graph.op("MatMul", hints, self.graph.constant(weight)))

    def encoder_block(self, x: str, attended: str, block: int) -> str:
        """Everything after the attention itself, which BERT and DeBERTa share."""
        op, layer = self.graph.op, f"encoder.layer.{block}"
        x, attended = self.still_needed(x, block), self.still_needed(attended, block)
        x = op("Add", self.linear(attended, f"{layer}.attention.output.dense"), x)
        x = self.layer_norm(x, f"{layer}.attention.output.LayerNorm")
        inner = op("Gelu", self.linear(x, f"{layer}.intermediate.dense"))
        return self.layer_norm(op("Add", self.linear(inner, f"{layer}.output.dense"), x), f"{layer}.output.LayerNorm")
