"""Writes a backbone's tokenizer in the form that `tokenizer.load_tokenizer` reads."""

import base64
import json
import shutil
import struct
from pathlib import Path

from lqc_guard.runtime.spec import PIECES_FILE, SPECIALS_FILE, TOKENIZER_FILE
from lqc_guard.runtime.tokenizer import HubTokenizer

# From sentencepiece_model.proto. Its generated module insists on the newest protobuf, which LangGraph's server refuses.
_NORMAL, _UNKNOWN, _CONTROL = 1, 2, 3
_SCORE_TAG, _TYPE_TAG = 0x15, 0x18


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field."""
    header, size = [number << 3 | 2], len(content)
    while size > 0x7F:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size]) + content


def convert_tokenizer(source: Path, target: Path) -> None:
    """A vocabulary that began in SentencePiece goes back to it, with the same ids. Any other is copied."""
    described = json.loads((source / TOKENIZER_FILE).read_bytes())
    model, normalizer = described["model"], described["normalizer"] or {}
    steps = {step.get("type"): step for step in normalizer.get("normalizers", [normalizer])}
    plain = set(steps) <= {"Precompiled", "Replace", "Strip"} and not model.get("byte_fallback")
    if "unk_id" not in model or "Precompiled" not in steps or not plain:
        shutil.copyfile(source / TOKENIZER_FILE, target / TOKENIZER_FILE)
        return
    special = {token["id"] for token in described["added_tokens"] if token["special"]}
    fields = []
    for id_, (piece, score) in enumerate(model["vocab"]):
        kind = _UNKNOWN if id_ == model["unk_id"] else _CONTROL if id_ in special else _NORMAL
        fields.append(_field(1, _field(1, piece.encode()) + struct.pack("<BfBB", _SCORE_TAG, score, _TYPE_TAG, kind)))
    fields.append(_field(3, _field(2, base64.b64decode(steps["Precompiled"]["precompiled_charsmap"]))))
    (target / PIECES_FILE).write_bytes(b"".join(fields))
    around: list[list[int]] = [[], [], []]  # the special tokens before, between and after a pair
    sample, place = HubTokenizer(source).pair("a", "b"), 0
    for id_, part in zip(sample.ids, sample.parts):
        if part is None:
            around[place].append(id_)
        else:
            place = part + 1
    (target / SPECIALS_FILE).write_text(json.dumps(around))
