"""Writes a backbone's tokenizer in the form that `tokenizer.load_tokenizer` reads."""

import base64
import json
import shutil
import struct
from pathlib import Path
from typing import Any

from lqc_guard.runtime.spec import PIECES_FILE, SPECIALS_FILE, TOKENIZER_FILE
from lqc_guard.runtime.tokenizer import HubTokenizer

Json = dict[str, Any]

# Field numbers from sentencepiece_model.proto. The model is encoded here, because the module that is generated from
# that file insists on the newest protobuf, which LangGraph's server refuses.
_MODEL_PIECES, _MODEL_NORMALIZER = 1, 3
_PIECE_TEXT, _PIECE_SCORE, _PIECE_TYPE = 1, 2, 3
_NORMALIZER_CHARACTER_MAP = 2
_NORMAL_PIECE, _UNKNOWN_PIECE, _CONTROL_PIECE = 1, 2, 3

# Protobuf's wire format. A varint holds seven bits in each byte, whose eighth says that another follows.
_VARINT, _LENGTH_DELIMITED, _FIXED_32 = 0, 2, 5
_WIRE_TYPE_BITS = 3
_VARINT_BITS, _MORE_FOLLOWS = 7, 0x80

_CHARACTER_MAP = "Precompiled"
_SENTENCEPIECE_STEPS = {_CHARACTER_MAP, "Replace", "Strip"}
"""The normalising steps, as `tokenizers` names them, that SentencePiece does by itself."""


def convert_tokenizer(source: Path, target: Path) -> None:
    """A vocabulary that began in SentencePiece goes back to it, with the same ids. Any other is copied."""
    described = json.loads((source / TOKENIZER_FILE).read_bytes())
    if _began_in_sentencepiece(described):
        (target / PIECES_FILE).write_bytes(_sentencepiece_model(described))
        (target / SPECIALS_FILE).write_text(json.dumps(_special_tokens(HubTokenizer(source))))
    else:
        shutil.copyfile(source / TOKENIZER_FILE, target / TOKENIZER_FILE)


def _normalising_steps(described: Json) -> dict[str, Json]:
    """By their type. A normaliser is one step, or a sequence of them."""
    normalizer = described["normalizer"] or {}
    return {step.get("type"): step for step in normalizer.get("normalizers", [normalizer])}


def _began_in_sentencepiece(described: Json) -> bool:
    model, steps = described["model"], _normalising_steps(described)
    is_plain_unigram = "unk_id" in model and not model.get("byte_fallback")
    return is_plain_unigram and _CHARACTER_MAP in steps and steps.keys() <= _SENTENCEPIECE_STEPS


def _sentencepiece_model(described: Json) -> bytes:
    model = described["model"]
    types = {token["id"]: _CONTROL_PIECE for token in described["added_tokens"] if token["special"]}
    types[model["unk_id"]] = _UNKNOWN_PIECE
    pieces = (_piece(text, score, types.get(id_, _NORMAL_PIECE)) for id_, (text, score) in enumerate(model["vocab"]))
    character_map = base64.b64decode(_normalising_steps(described)[_CHARACTER_MAP]["precompiled_charsmap"])
    normalizer = _bytes_field(_NORMALIZER_CHARACTER_MAP, character_map)
    return b"".join(pieces) + _bytes_field(_MODEL_NORMALIZER, normalizer)


def _piece(text: str, score: float, piece_type: int) -> bytes:
    fields = _bytes_field(_PIECE_TEXT, text.encode())
    fields += _tag(_PIECE_SCORE, _FIXED_32) + struct.pack("<f", score)
    fields += _tag(_PIECE_TYPE, _VARINT) + _varint(piece_type)
    return _bytes_field(_MODEL_PIECES, fields)


def _special_tokens(tokenizer: HubTokenizer) -> tuple[list[int], list[int], list[int]]:
    """Those that stand before, between and after a pair of texts."""
    sample = tokenizer.pair("a", "b")
    around: tuple[list[int], list[int], list[int]] = [], [], []
    texts_begun = 0
    for id_, part in zip(sample.ids, sample.parts):
        if part is None:
            around[texts_begun].append(id_)
        else:
            texts_begun = part + 1
    return around


def _bytes_field(number: int, content: bytes) -> bytes:
    return _tag(number, _LENGTH_DELIMITED) + _varint(len(content)) + content


def _tag(number: int, wire_type: int) -> bytes:
    return _varint((number << _WIRE_TYPE_BITS) | wire_type)


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= _MORE_FOLLOWS:
        encoded.append(_MORE_FOLLOWS | (value % _MORE_FOLLOWS))
        value >>= _VARINT_BITS
    encoded.append(value)
    return bytes(encoded)
