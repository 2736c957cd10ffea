"""Guesses which tools a request calls for, by how close their words are to its own."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from lqc_guard.conversation import Tool
from lqc_guard.query.encoder import word_vectors
from lqc_guard.runtime.arrays import Floats, dot_products
from lqc_guard.runtime.backbone import Backbone

_CHOSEN = 2
_TOOL_CHARACTERS = 240
_REMEMBERED_TEXTS = 256
_PARAMETER_BONUS, _COUNTED_PARAMETERS = 0.1, 2
"""The guess matters only for a tool with parameters to miss."""
_SHORTEST_VECTOR = 1e-6
_NAME_BREAK = re.compile(r"[_.-]+|(?<=[a-z])(?=[A-Z])")


def _spaced(name: str) -> str:
    return _NAME_BREAK.sub(" ", name).lower()


def signature(tool: Tool) -> str:
    return f"{_spaced(tool.name)} ({', '.join(map(_spaced, tool.required))})"


class ToolChoice:
    def __init__(self, words: Backbone) -> None:
        self._words = words
        self._remembered = lru_cache(_REMEMBERED_TEXTS)(self._unit_vectors)

    def __call__(self, request: str, tools: Sequence[Tool]) -> list[Tool]:
        """The likeliest few, best first."""
        if not tools:
            return []
        asked = self._unit_vectors(request)

        def overlap(text: str) -> float:
            """How close each of its words is to some word of the request, on average."""
            closest = dot_products(self._remembered(text[:_TOOL_CHARACTERS]), asked).max(axis=1)
            return float((closest.clip(0) ** 2).mean())

        def fit(tool: Tool) -> float:
            everything = " ".join([*map(_spaced, (tool.name, *tool.required)), tool.description])
            bonus = _PARAMETER_BONUS * min(len(tool.required), _COUNTED_PARAMETERS)
            return overlap(_spaced(tool.name)) + overlap(everything) + bonus

        return sorted(tools, key=fit, reverse=True)[:_CHOSEN]

    def _unit_vectors(self, text: str) -> Floats:
        vectors = word_vectors(self._words, text.lower())
        unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(_SHORTEST_VECTOR)
        return unit
