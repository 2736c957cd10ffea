"""Trains a span head on the hidden states that are served."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Literal

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveInt
from pydantic.dataclasses import dataclass
from torch import Tensor, nn

from lqc_guard.results import Verification
from lqc_guard.runtime.arrays import Floats, Tensors
from lqc_guard.runtime.model_folder import StoredModel
from lqc_guard.training.examples import LIKELY, AnswerExample
from lqc_guard.training.heads import DEVICE, Head, masked_cross_entropy, stored_widths
from lqc_guard.training.lessons import Lesson
from lqc_guard.training.optimising import optimise, shuffled_batches
from lqc_guard.verify.config import VerifierConfig
from lqc_guard.verify.hidden_state import HiddenStateVerifier
from lqc_guard.verify.span_head import CLAIM_OUTPUTS, PARTS, Batch, Counts, Reading, span_logits

_SAMPLE_CLAIMS = 1000
_OUTPUT_WEIGHTS = {"wrong": 1.0, "claim_free": 0.3, "outside": 0.5, "contradicted": 0.2}
_TOKEN_WEIGHT, _TWIN_WEIGHT = 0.4, 0.6
_LIKELIEST_WEIGHT = 0.5
"""Within the tokens' loss."""
_WRONG = CLAIM_OUTPUTS.index("wrong")


@dataclass(frozen=True)
class SpanTraining:
    """How a span head is fitted. `depth` counts the hidden layers of the MLP that tags tokens."""

    hidden: int = 128
    depth: NonNegativeInt = 1
    dropout: float = 0.15
    epochs: PositiveInt = 4
    batch: int = 32
    rate: float = 1e-3
    seed: int = 0


class TorchOperations:
    def join(self, *columns: Tensor) -> Tensor:
        return torch.cat([column.to(DEVICE).float() for column in columns], dim=1)

    def pool(self, rows: Tensor, counts: Counts, how: Literal["max", "mean"]) -> Tensor:
        return torch.segment_reduce(rows, how, lengths=torch.from_numpy(counts).to(DEVICE))


def torch_batch(readings: Sequence[Reading]) -> Batch:
    return Batch.of(readings, lambda arrays: torch.cat([torch.as_tensor(array) for array in arrays]))


def span_parts(sample: Batch, settings: SpanTraining, start: Tensors | None = None, name: str = "") -> dict[str, Head]:
    """A new head, or the one called `name` in `start`."""
    hidden, half = settings.hidden, settings.hidden // 2
    widths = {
        "token": [hidden],
        "summary": [half],
        "claim": [half],
        "tag": [*[half] * settings.depth, 1],
        "judge": [half, len(CLAIM_OUTPUTS)],
    }
    if start:
        widths = {part: stored_widths(start, f"{name}.{part}") for part in PARTS}
    token, claim = widths["token"][-1] + sample.features.shape[1], widths["claim"][-1]
    # The claim's part reads its tokens' maximum and mean. The tagger reads a token and its two neighbours.
    parts = {
        "token": Head(TorchOperations().join(sample.tokens, sample.features), widths["token"], settings.dropout),
        "summary": Head(sample.summaries, widths["summary"], 2 * settings.dropout),
        "claim": Head(2 * token + widths["summary"][-1], widths["claim"]),
        "tag": Head(3 * token + claim, widths["tag"]),
        "judge": Head(claim, widths["judge"]),
    }
    if start:
        for part, head in parts.items():
            head.start_from(start, f"{name}.{part}")
    else:
        parts["tag"].start_untaught()
        parts["judge"].start_untaught()
    return parts


def _twin_loss(logits: Tensor, wrong: Tensor, lessons: Sequence[Lesson]) -> Tensor:
    """A false claim must outscore its true twin, which only the words that differ can bring about."""
    families = torch.tensor([lesson.family for lesson in lessons])
    pairs = (families[:, None] == families[None]) & (wrong[:, None] > wrong[None])
    return (nn.functional.softplus(logits[None] - logits[:, None]) * pairs.to(DEVICE)).sum() / len(lessons)


def _token_loss(logits: Tensor, batch: Batch, weights: Tensor, lessons: Sequence[Lesson]) -> Tensor:
    # A long claim counts for more than a short one, but not in proportion.
    lengths = torch.from_numpy(batch.lengths)
    token_weights = (weights * lengths**-0.5).repeat_interleave(lengths) * lengths.sum() / len(lessons)
    targets = torch.from_numpy(np.concatenate([lesson.token_targets for lesson in lessons]))
    each_token = masked_cross_entropy(logits, targets[:, None], token_weights)
    # An error is a few words among many, so the likeliest word must also say whether there is one.
    likeliest = TorchOperations().pool(logits, batch.lengths, "max")
    holds_error = torch.tensor([[float(lesson.token_targets.max() > LIKELY)] for lesson in lessons])
    return each_token + _LIKELIEST_WEIGHT * masked_cross_entropy(likeliest, holds_error, weights)


def span_loss(parts: Mapping[str, Head], batch: Batch, lessons: Sequence[Lesson]) -> Tensor:
    token_logits, claim_logits = span_logits(parts, TorchOperations(), batch)
    weights = torch.tensor([lesson.weight for lesson in lessons])
    targets = torch.from_numpy(np.stack([lesson.claim_targets for lesson in lessons]))
    loss = _TOKEN_WEIGHT * _token_loss(token_logits, batch, weights, lessons)
    loss = loss + _TWIN_WEIGHT * _twin_loss(claim_logits[:, _WRONG], targets[:, _WRONG], lessons)
    for at, name in enumerate(CLAIM_OUTPUTS):
        loss = loss + _OUTPUT_WEIGHTS[name] * masked_cross_entropy(claim_logits[:, [at]], targets[:, [at]], weights)
    return loss


def exported(name: str, parts: Mapping[str, Head]) -> dict[str, Floats]:
    return {key: tensor for part, head in parts.items() for key, tensor in head.export(f"{name}.{part}").items()}


def fit_span_head(
    name: str,
    lessons: Sequence[Lesson],
    readings: Sequence[Reading],
    settings: SpanTraining,
    start: Tensors | None = None,
) -> dict[str, Floats]:
    """Fit the head called `name`, from nothing or from the one in `start`."""
    torch.manual_seed(settings.seed)
    sample = torch_batch([readings[row] for row in torch.randperm(len(readings))[:_SAMPLE_CLAIMS]])
    parts = span_parts(sample, settings, start, name)

    def loss(rows: Tensor) -> Tensor:
        return span_loss(parts, torch_batch([readings[row] for row in rows]), [lessons[row] for row in rows])

    parameters = [tensor for head in parts.values() for tensor in head.parameters()]
    batches = shuffled_batches(len(lessons), settings.batch, settings.epochs)
    optimise(parameters, batches, loss, settings.rate, "Training")
    return exported(name, parts)


def verdicts(model: StoredModel[VerifierConfig], examples: Sequence[AnswerExample]) -> list[Verification]:
    """What the served model makes of the examples, each with its own language if the model takes one."""
    verifier = cache(lambda language: HiddenStateVerifier(model, language=language))
    languages = [example.lang if example.lang in model.config.languages else None for example in examples]
    return [verifier(code).verify(e.question, e.answer, e.evidence) for code, e in zip(languages, examples)]
