"""Classifiers of format 1: how their folders open, and how their context head reads a conversation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lqc_guard.query.reading import Utterance
from lqc_guard.runtime.arrays import Floats, Mlp, Tensors, sigmoid
from lqc_guard.text import chunks, sentences

_PIECE_CHARACTERS = 200
_PIECES_PER_SOURCE = 24
_PIECES_OF_LAST_MESSAGE, _PIECES_OF_LAST_REPLY = 4, 2
_SETTLED_FROM = 0.5


def from_format_1(fields: dict[str, Any], tensors: Tensors) -> tuple[dict[str, Any], Tensors]:
    """The examples that adapting rehearses are now stored as the head's hidden layer."""
    tensors = dict(tensors)
    vectors = tensors.pop("rehearsal").astype(np.float32)
    return fields, tensors | {"kinds.rehearsal": Mlp(tensors, "kinds").hidden(vectors)}


def _pieces(texts: Sequence[str], most: int) -> list[str]:
    """Runs of sentences from both ends of the texts, last first."""
    pieces: list[str] = []
    for text in texts:
        # The head was trained on sentences that stand one character apart.
        lines = "\n".join(text[start:end] for start, end in sentences(text, _PIECE_CHARACTERS))
        pieces += [lines[start:end].replace("\n", " ") for start, end in chunks(lines, _PIECE_CHARACTERS)]
    if len(pieces) > most:
        pieces = pieces[: most // 2] + pieces[-most // 2 :]
    return pieces[::-1]


def _said_by(role: str, history: Sequence[Utterance]) -> list[str]:
    return [utterance.text for utterance in history if utterance.role == role]


def _context(rest_of_prompt: str, history: Sequence[Utterance]) -> dict[str, bool]:
    """Each piece, likeliest to settle the question first, and whether it is recent."""
    system, user, assistant = (_said_by(role, history) for role in ("system", "user", "assistant"))
    sources = [
        ([rest_of_prompt], _PIECES_PER_SOURCE, True),
        (user[-1:], _PIECES_OF_LAST_MESSAGE, True),
        (assistant[-1:], _PIECES_OF_LAST_REPLY, True),
        (system, _PIECES_PER_SOURCE, False),
        (user, 2 * _PIECES_PER_SOURCE, False),
    ]
    found: dict[str, bool] = {}
    for texts, most, recent in sources:
        for piece in _pieces(texts, most):
            found.setdefault(piece, recent)
    return found


class PiecewiseContext:
    """Asks of one piece of context after another whether it settles a flag."""

    def __init__(self, head: Mlp, vector_of: Callable[[str], Floats]) -> None:
        self._head, self._vector_of = head, vector_of

    def lowered(
        self, alone: Floats, thresholds: Floats, query: Floats, rest_of_prompt: str, history: Sequence[Utterance]
    ) -> Floats:
        scores = alone
        if (scores < thresholds).all():
            return scores
        for text, recent in _context(rest_of_prompt, history).items():
            piece = self._vector_of(text)
            features = np.concatenate([query, piece, query * piece, np.array([recent], np.float32)])
            settled = sigmoid(self._head(features))
            scores = np.where(settled > _SETTLED_FROM, np.minimum(scores, alone * (1 - settled)), scores)
            if (scores < thresholds).all():
                break
        return scores
