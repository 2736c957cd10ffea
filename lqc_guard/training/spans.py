"""Trains a span head on the hidden states that are served."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Literal

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveInt
from pydantic.dataclasses import dataclass
from torch import Tensor

from lqc_guard.inputs import passages
from lqc_guard.results import Verification
from lqc_guard.runtime.arrays import Floats, Tensors
from lqc_guard.training.examples import AnswerExample
from lqc_guard.training.heads import DEVICE, Head, masked_cross_entropy, optimise, shuffled_batches, stored_widths
from lqc_guard.training.states import ReadAnswer
from lqc_guard.verify.hidden_state import conclude
from lqc_guard.verify.span_head import PARTS, SENTENCE_OUTPUTS, Batch, Counts, SpanHead, span_logits

_SAMPLE_ANSWERS = 400


@dataclass(frozen=True)
class SpanTraining:
    """How a span head is fitted. `depth` counts the hidden layers of the MLP that tags tokens."""

    hidden: int = 128
    depth: NonNegativeInt = 1
    dropout: float = 0.15
    epochs: PositiveInt = 4
    batch: int = 24
    rate: float = 1e-3
    seed: int = 0


class TorchOperations:
    def join(self, *columns: Tensor) -> Tensor:
        return torch.cat([column.to(DEVICE).float() for column in columns], dim=1)

    def pool(self, rows: Tensor, counts: Counts, how: Literal["max", "mean"]) -> Tensor:
        return torch.segment_reduce(rows, how, lengths=torch.from_numpy(counts).to(DEVICE))


def _targets(example: AnswerExample, answer: ReadAnswer) -> tuple[Tensor, Tensor]:
    """Labels for the tokens, and `SENTENCE_OUTPUTS` for the sentences. NaN is unknown."""
    tokens, sentences = [], []
    for sentence in answer.sentences:
        labels = example.targets(sentence.token_ranges)
        wrong = max(labels) > 0.5
        # An unmarked sentence beside others may be mere chat; a marked one, or a whole answer, makes a claim.
        claims = wrong or len(answer.sentences) == 1 or (not example.evidence and len(labels) > 20)
        claim_free = 1.0 if example.claim_free else 0.0 if claims else np.nan
        tokens += [np.nan] * len(labels) if example.off_topic else labels
        off_topic = np.nan if example.claim_free else float(example.off_topic)
        sentences.append([np.nan if example.off_topic else float(wrong), claim_free, off_topic])
    return torch.tensor(tokens)[:, None], torch.tensor(sentences)


def span_parts(sample: Batch, settings: SpanTraining, start: Tensors | None, name: str) -> dict[str, Head]:
    hidden, half = settings.hidden, settings.hidden // 2
    widths = {
        "token": [hidden],
        "summary": [half],
        "sentence": [half],
        "tag": [*[half] * settings.depth, 1],
        "judge": [half, len(SENTENCE_OUTPUTS)],
    }
    if start:
        widths = {part: stored_widths(start, f"{name}.{part}") for part in PARTS}
    token, context = widths["token"][-1] + sample.features.shape[1], 3 * widths["sentence"][-1]
    parts = {
        "token": Head(TorchOperations().join(sample.tokens, sample.features), widths["token"], settings.dropout),
        "summary": Head(sample.summaries, widths["summary"], 2 * settings.dropout),
        "sentence": Head(2 * token + widths["summary"][-1], widths["sentence"]),
        "tag": Head(3 * token + context, widths["tag"]),
        "judge": Head(context, widths["judge"]),
    }
    if start:
        for part, head in parts.items():
            head.start_from(start, f"{name}.{part}")
    return parts


def fit_span_head(
    name: str,
    examples: Sequence[AnswerExample],
    answers: Sequence[ReadAnswer],
    settings: SpanTraining,
    start: Tensors | None = None,
) -> dict[str, Floats]:
    """Fit the head called `name`, from nothing or from the one in `start`."""
    torch.manual_seed(settings.seed)
    rows = [(a.readings, *_targets(e, a), e.weight) for e, a in zip(examples, answers) if a.sentences]
    sample = Batch.of([rows[row][0] for row in torch.randperm(len(rows))[:_SAMPLE_ANSWERS]], torch.from_numpy)
    parts = span_parts(sample, settings, start, name)

    def loss(batch: Tensor) -> Tensor:
        readings, token_targets, sentence_targets, weights = zip(*(rows[row] for row in batch))
        logits = span_logits(parts, TorchOperations(), Batch.of(readings, torch.from_numpy))
        total = torch.zeros((), device=DEVICE)
        for found, targets, share in zip(logits, (token_targets, sentence_targets), (2.0, 1.0)):
            # A long answer counts for more than a short one, but not in proportion.
            spread = torch.cat([torch.full((len(t),), w * len(t) ** -0.5) for t, w in zip(targets, weights)])
            total = total + share * masked_cross_entropy(found, torch.cat(targets), spread / spread.mean())
        return total

    parameters = [tensor for head in parts.values() for tensor in head.parameters()]
    optimise(parameters, shuffled_batches(len(rows), settings.batch, settings.epochs), loss, settings.rate, "Training")
    return {key: tensor for part, head in parts.items() for key, tensor in head.export(f"{name}.{part}").items()}


def verdicts(
    tensors: Tensors, threshold: float, examples: Sequence[AnswerExample], answers: Sequence[ReadAnswer]
) -> list[Verification]:
    """What the served heads make of answers that are already read."""
    head = cache(partial(SpanHead, tensors))
    return [
        conclude(
            example.answer,
            answer.sentences,
            head("sighted" if example.evidence else "blind")(answer.readings),
            passages(example.evidence),
            threshold,
        )
        for example, answer in zip(examples, answers)
    ]
