"""Chooses what the second look reads of a query's context.

It works on word embeddings alone, so that a long system prompt costs no pass through a backbone.
"""

import threading
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from lqc_guard.conversation import Tool
from lqc_guard.query.config import SecondLookConfig
from lqc_guard.query.encoder import word_vectors
from lqc_guard.query.reading import Query, Utterance
from lqc_guard.query.tool_choice import ToolChoice, signature
from lqc_guard.runtime.arrays import Floats, Mlp, sigmoid
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.terms import beginning
from lqc_guard.text import sentences, without_middle, word_list

CUES = ("place", "setting")
"""What a sentence can give a request that shares no word with it: where the user is, or a default or open item."""

_PIECE_CHARACTERS = 100
_SCANNED_CHARACTERS = 12_000
"""Of one message, half from each end."""
_SCANNED_MESSAGES = 100
"""Of the user's earlier ones, and of the system's, likewise."""
_REMEMBERED_PIECES = 8000
_SHORTEST_TERM = 4
_SIGNATURE_BYTES = 80
_PLACE, _NAMES_A_PLACE_FROM = CUES.index("place"), 0.5

# A sentence's relevance is the probability of its likeliest cue, plus these.
_OPENING_BONUS = 0.5
"""A system prompt opens by saying what the assistant is for."""
_RECENT_BONUS = 0.45
"""For the exchange before the last."""
_RESULT_BONUS = 0.25
"""For the last tool's result."""
_TERM_BONUS, _COUNTED_TERMS = 0.2, 3
"""For each term that it shares with the request, up to so many."""
_LEAST_RELEVANCE = 0.3

_WHOLE_MESSAGE = -1
"""The `order` of a quote that stands for all of its message, and so comes before any sentence of it."""


class Excerpt(NamedTuple):
    text: str
    cues: Floats
    """For each of `CUES`, its highest probability anywhere in the context."""
    tools: Sequence[Tool]
    """The likeliest ones to serve the request."""


class _Piece(NamedTuple):
    text: str
    terms: frozenset[str]
    cues: Floats


class _Quote(NamedTuple):
    """Text for the excerpt. Quotes sort as they stand in the conversation."""

    at: int
    """Its message's position in the history."""
    order: int
    """Its own position in that message."""
    text: str


class _Candidate(NamedTuple):
    quote: _Quote
    piece: _Piece
    bonus: float
    """For where it stands."""

    def relevance(self, request: frozenset[str]) -> float:
        shared = min(len(self.piece.terms & request), _COUNTED_TERMS)
        return float(self.piece.cues.max()) + _TERM_BONUS * shared + self.bonus


def abridged(text: str, most_bytes: int) -> str:
    """On one line, and without its middle if it is too long."""
    text = " ".join(_scanned(text).split())
    if (size := len(text.encode())) <= most_bytes:
        return text
    most_characters = len(text) * most_bytes // size
    return without_middle(text, max(2, most_characters))  # At least one from each end.


def _scanned(text: str) -> str:
    return without_middle(text, _SCANNED_CHARACTERS)


def _positions(history: Sequence[Utterance], role: str) -> list[int]:
    return [at for at, utterance in enumerate(history) if utterance.role == role]


def _terms(text: str) -> frozenset[str]:
    """Short English words say too little. The second look was trained on beginnings, and not on the full `stem`."""
    words = word_list(text.lower())
    return frozenset(beginning(word) for word in words if len(word) >= _SHORTEST_TERM or not word.isascii())


def _scanned_messages(history: Sequence[Utterance]) -> dict[int, float]:
    """The position of each message whose sentences may be chosen, and their bonus."""
    system, said, replies = (_positions(history, role) for role in ("system", "user", "assistant"))
    half = _SCANNED_MESSAGES // 2
    bonuses = dict.fromkeys(system[:half] + system[-half:] + said[:half] + said[-half:], 0.0)
    bonuses |= dict.fromkeys(said[-2:-1] + replies[-2:-1], _RECENT_BONUS)
    return bonuses | dict.fromkeys(_positions(history, "tool")[-1:], _RESULT_BONUS)


def _highest_cues(candidates: Sequence[_Candidate], history: Sequence[Utterance]) -> Floats:
    """What the assistant wrote settles nothing."""
    cues = np.zeros(len(CUES), np.float32)
    for candidate in candidates:
        if history[candidate.quote.at].role != "assistant":
            cues = np.maximum(cues, candidate.piece.cues)
    return cues


def _written(quotes: Sequence[_Quote], history: Sequence[Utterance], tools: Sequence[Tool]) -> str:
    """The quotes in order, each message's under its role, and then the tools."""
    parts = []
    for at, own in groupby(sorted(quotes), key=lambda quote: quote.at):
        parts += [f"{history[at].role}:", *(quote.text for quote in own)]
    if tools:
        parts += ["functions:", *(abridged(signature(tool), _SIGNATURE_BYTES) for tool in tools)]
    return " ".join(parts)


class Excerpts:
    """Makes a query's excerpt: the last exchange, the sentences elsewhere that bear on it, and its likeliest tools."""

    def __init__(self, config: SecondLookConfig, words: Backbone, cues: Mlp) -> None:
        self._config, self._words, self._cues = config, words, cues
        remembered = LRUCache[object, list[_Piece]](_REMEMBERED_PIECES, getsizeof=lambda pieces: len(pieces) + 1)
        self._pieces = cached(remembered, lock=threading.Lock())(self._read_pieces)
        self._likeliest_tools = ToolChoice(words)

    def __call__(self, query: Query) -> Excerpt:
        tools = self._likeliest_tools(query.text, query.tools)
        history = self._with_placed_tools(query.history, tools)
        recent, candidates = self._recent(history), list(self._candidates(history))
        unquoted = [one for one in candidates if one.quote.text not in recent.get(one.quote.at, "")]
        quotes = self._most_relevant(unquoted, _terms(query.text))
        quotes += [_Quote(at, _WHOLE_MESSAGE, text) for at, text in recent.items()]
        return Excerpt(_written(quotes, history, tools), _highest_cues(candidates, history), tools)

    def _with_placed_tools(self, history: Sequence[Utterance], tools: Sequence[Tool]) -> list[Utterance]:
        """A description that names a place settles as much as the system prompt would, and goes after that."""
        pieces = (piece for tool in tools for piece in self._pieces(_scanned(tool.description)))
        placed = [Utterance("system", piece.text) for piece in pieces if piece.cues[_PLACE] > _NAMES_A_PLACE_FROM]
        at = 1 if history and history[0].role == "system" else 0
        return [*history[:at], *placed, *history[at:]]

    def _recent(self, history: Sequence[Utterance]) -> dict[int, str]:
        """The last exchange, and whatever the user has added since, by position."""
        replied = max(_positions(history, "assistant"), default=-1)
        said = _positions(history, "user")
        asked = [at for at in said if at < replied]
        added = [at for at in said if at > replied]
        found = {at: abridged(history[at].text, self._config.message_bytes) for at in asked[-1:] + added[-1:]}
        if replied >= 0:
            found[replied] = abridged(history[replied].text, self._config.reply_bytes)
        return found

    def _candidates(self, history: Sequence[Utterance]) -> Iterator[_Candidate]:
        system_prompt = min(_positions(history, "system"), default=None)
        for at, bonus in _scanned_messages(history).items():
            text = _scanned(history[at].text)
            if history[at].role == "tool":  # The marks of JSON would take most of the tokens.
                text = " ".join(word_list(text))
            for order, piece in enumerate(self._pieces(text)):
                is_opening = at == system_prompt and order == 0
                yield _Candidate(_Quote(at, order, piece.text), piece, _OPENING_BONUS if is_opening else bonus)

    def _read_pieces(self, text: str) -> list[_Piece]:
        pieces = []
        for start, end in sentences(text, _PIECE_CHARACTERS):
            sentence = " ".join(text[start:end].split())
            logits = self._cues(word_vectors(self._words, sentence))
            pieces.append(_Piece(sentence, _terms(sentence), sigmoid(logits.max(axis=0))))
        return pieces

    def _most_relevant(self, candidates: Sequence[_Candidate], request: frozenset[str]) -> list[_Quote]:
        """As many as the budget allows, and the best in any case. Of equally relevant ones, the later wins."""
        ranked = sorted(((one.relevance(request), one.quote) for one in candidates), reverse=True)
        chosen: dict[str, _Quote] = {}
        bytes_left = self._config.background_bytes
        for relevance, quote in ranked:
            if relevance < _LEAST_RELEVANCE:
                break
            size = len(quote.text.encode())
            if quote.text not in chosen and (size <= bytes_left or not chosen):
                chosen[quote.text] = quote
                bytes_left -= size
        return list(chosen.values())
