"""Text to token ids, with each token's place in the text."""

import json
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

import sentencepiece
import tokenizers

from lqc_guard.runtime.spec import PIECES_FILE, SPECIALS_FILE, TOKENIZER_FILE
from lqc_guard.text import Range

_SHARED_VOCABULARIES = 4


class Tokens(NamedTuple):
    ids: list[int]
    offsets: list[Range]
    parts: list[int | None]
    """Which text of a pair each token comes from: 0, 1, or `None` for a special token."""


class Tokenizer(Protocol):
    """A user's "</s>" is encoded as text, and nothing is truncated or padded."""

    def ids(self, text: str) -> list[int]: ...
    def pair(self, first: str, second: str) -> Tokens: ...


class HubTokenizer:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True

    def ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def pair(self, first: str, second: str) -> Tokens:
        encoding = self._tokenizer.encode(first, second)
        return Tokens(encoding.ids, encoding.offsets, encoding.sequence_ids)


@lru_cache(_SHARED_VOCABULARIES)
def _processor(model: bytes) -> sentencepiece.SentencePieceProcessor:
    """Backbones with the same vocabulary share one copy of it."""
    return sentencepiece.SentencePieceProcessor(model_proto=model)


class PieceTokenizer:
    """For unigram vocabularies: `tokenizers` needs 280 MB for one of 250,000 pieces, and SentencePiece a sixth."""

    def __init__(self, folder: Path) -> None:
        self._pieces = _processor((folder / PIECES_FILE).read_bytes())
        self._specials: list[list[int]] = json.loads((folder / SPECIALS_FILE).read_bytes())

    def ids(self, text: str) -> list[int]:
        return [*self._specials[0], *self._pieces.encode(text), *self._specials[2]]

    def pair(self, first: str, second: str) -> Tokens:
        tokens: list[tuple[int, Range, int | None]] = [(special, (0, 0), None) for special in self._specials[0]]
        for part, text in enumerate((first, second)):
            found = self._pieces.encode(text, return_type="offset_mapping")
            tokens += [(id_, offsets, part) for id_, offsets in zip(found["ids"], found["offsets"])]
            tokens += [(special, (0, 0), None) for special in self._specials[part + 1]]
        return Tokens([token[0] for token in tokens], [token[1] for token in tokens], [token[2] for token in tokens])


def load_tokenizer(folder: Path) -> Tokenizer:
    return PieceTokenizer(folder) if (folder / PIECES_FILE).exists() else HubTokenizer(folder)
