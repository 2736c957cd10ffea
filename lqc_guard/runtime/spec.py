"""What identifies a backbone's hidden states."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, SerializerFunctionWrapHandler, model_serializer

MAX_TOKENS = 320
"""The longest sequence that a backbone reads at once."""

WORDS = "words"
"""The graph's input of each token's embedding."""
ROWS = "rows"
"""Its input of the positions whose states are wanted."""
HINTS = "hints"
"""Its input of features for each token, and the name of the update that projects them."""


class BackboneSpec(BaseModel):
    """A pretrained transformer and the layers read from it. Layer 0 precedes the first block."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    """A model hub id, or a folder."""
    revision: str | None = None
    layers: tuple[NonNegativeInt, ...] = Field(min_length=1)
    precision: Literal["int8", "float32"] = "int8"
    frozen_positions: bool = False
    """Whether DeBERTa's distances are projected by the weights without our updates."""

    @model_serializer(mode="wrap")
    def _without_unused(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A spec names its cache entry and is part of every model's format, so a field that is off changes neither."""
        return {name: value for name, value in serialize(self).items() if value is not False}


GRAPH_FILE = "graph.onnx"
WORDS_FILE = "words.npy"
TOKENIZER_FILE = "tokenizer.json"
PIECES_FILE = "pieces.model"
SPECIALS_FILE = "specials.json"
