"""The span head: MLPs over tokens, whose verdicts also see their sentence and the whole answer.

It is written over a few operations that NumPy and torch both have, so that training and serving run this one function.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from lqc_guard.runtime.arrays import Floats, Mlp, Tensors, sigmoid
from lqc_guard.verify.reader import SUMMARY_ROWS

PARTS = ("token", "summary", "sentence", "tag", "judge")
SENTENCE_OUTPUTS = ("wrong", "claim_free", "off_topic")
Counts = NDArray[np.int64]


class Reading(NamedTuple):
    """One sentence's input: its `sentence_states`, and its tokens' further features."""

    states: Floats
    features: Floats


@dataclass(frozen=True)
class Batch:
    tokens: Any
    features: Any
    summaries: Any
    tokens_per_sentence: Counts
    sentences_per_answer: Counts

    @classmethod
    def of(cls, answers: Sequence[Sequence[Reading]], array: Callable[[Floats], Any] = np.asarray) -> "Batch":
        readings = [reading for answer in answers for reading in answer]
        return cls(
            array(np.concatenate([reading.states[SUMMARY_ROWS:] for reading in readings])),
            array(np.concatenate([reading.features for reading in readings])),
            array(np.stack([reading.states[:SUMMARY_ROWS].ravel() for reading in readings])),
            np.array([len(reading.features) for reading in readings]),
            np.array([len(answer) for answer in answers]),
        )


class Operations(Protocol):
    def join(self, *columns: Any) -> Any: ...
    def pool(self, rows: Any, counts: Counts, how: Literal["max", "mean"]) -> Any: ...


def span_logits(parts: Mapping[str, Callable[[Any], Any]], ops: Operations, batch: Batch) -> tuple[Any, Any]:
    """A column of logits for the tokens, and a row of `SENTENCE_OUTPUTS` for each sentence."""
    lengths, sizes = batch.tokens_per_sentence, batch.sentences_per_answer
    sentence_of, answer_of = (np.repeat(np.arange(len(counts)), counts) for counts in (lengths, sizes))
    token = ops.join(parts["token"](ops.join(batch.tokens, batch.features)).clip(0), batch.features)
    summary = parts["summary"](batch.summaries).clip(0)
    pooled = ops.join(ops.pool(token, lengths, "max"), ops.pool(token, lengths, "mean"), summary)
    sentence = parts["sentence"](pooled).clip(0)
    answer = ops.join(ops.pool(sentence, sizes, "mean"), sentence[sizes.cumsum() - sizes])
    context = ops.join(sentence, answer[answer_of])
    row, ends = np.arange(len(sentence_of)), lengths.cumsum()
    before, after = np.maximum(row - 1, (ends - lengths)[sentence_of]), np.minimum(row + 1, ends[sentence_of] - 1)
    return parts["tag"](ops.join(token, token[before], token[after], context[sentence_of])), parts["judge"](context)


class Judgement(NamedTuple):
    """Probabilities: `tokens` has an array for each sentence, and the others a value."""

    tokens: list[Floats]
    wrong: Floats
    claim_free: Floats
    off_topic: Floats


class SpanHead:
    """The served head."""

    def __init__(self, tensors: Tensors, name: str) -> None:
        self._parts = {part: Mlp(tensors, f"{name}.{part}") for part in PARTS}

    def join(self, *columns: Floats) -> Floats:
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def pool(self, rows: Floats, counts: Counts, how: Literal["max", "mean"]) -> Floats:
        starts = counts.cumsum() - counts
        pooled = np.maximum.reduceat(rows, starts) if how == "max" else np.add.reduceat(rows, starts) / counts[:, None]
        return pooled.astype(np.float32)

    def __call__(self, answer: Sequence[Reading]) -> Judgement:
        if not answer:
            return Judgement([], *np.zeros((len(SENTENCE_OUTPUTS), 0), np.float32))
        batch = Batch.of([answer])
        tokens, sentences = map(sigmoid, span_logits(self._parts, self, batch))
        return Judgement(np.split(tokens[:, 0], batch.tokens_per_sentence.cumsum()[:-1]), *sentences.T)
