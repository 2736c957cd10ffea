"""Trains the query classifier's heads on the hidden states that are served."""

from collections.abc import Sequence

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass
from torch import Tensor

from lqc_guard.query.encoder import ClassifierConfig, hybrid, pair_features
from lqc_guard.query.reading import context_pieces, split_prompt
from lqc_guard.results import KINDS
from lqc_guard.runtime.arrays import Floats, Mlp, Tensors, logit
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.training.examples import ContextExample, QueryExample
from lqc_guard.training.heads import (
    DEVICE,
    Head,
    contrastive_loss,
    label_matrix,
    masked_cross_entropy,
    optimise,
    shuffled_batches,
    stored_widths,
)
from lqc_guard.training.states import query_states

_FEWEST_STEPS = 150
REHEARSAL = "rehearsal"
_REHEARSAL_ROWS = 3000
_REHEARSAL_WEIGHT = 10.0


@dataclass(frozen=True)
class QueryTraining:
    """How a head is fitted. A `contrastive` weight of 1 is the paper's loss, and 0 is cross-entropy alone."""

    hidden: int = 256
    contrastive: NonNegativeFloat = 1.0
    temperature: PositiveFloat = 0.1
    dropout: float = 0.2
    epochs: PositiveInt = 8
    batch: int = 128
    rate: float = 1e-3
    seed: int = 0

    def batches(self, count: int) -> list[Tensor]:
        """Small data sets get more epochs, so that there are always steps enough to learn in."""
        return shuffled_batches(count, self.batch, max(self.epochs, _FEWEST_STEPS // -(-count // self.batch)))


def query_vectors(backbone: Backbone, config: ClassifierConfig, texts: Sequence[str]) -> Floats:
    questions = [split_prompt(text)[0] for text in texts]
    return hybrid(query_states(backbone, config.template, questions), config.alpha)


def fit_head(
    name: str, vectors: Floats, examples: Sequence[QueryExample], outputs: Sequence[str], settings: QueryTraining
) -> dict[str, Floats]:
    """An MLP with one output per label, under masked cross-entropy plus the contrastive loss on its hidden layer."""
    torch.manual_seed(settings.seed)
    x, targets = torch.from_numpy(vectors), label_matrix((example.labels for example in examples), outputs)
    weights, flawed = torch.tensor([example.weight for example in examples]), (targets > 0.5).any(1)
    head = Head(x, [settings.hidden, len(outputs)], settings.dropout)

    def loss(rows: Tensor) -> Tensor:
        latent = head.latent(x[rows])
        entropy = masked_cross_entropy(head.logits(latent), targets[rows], weights[rows])
        return entropy + settings.contrastive * contrastive_loss(latent, flawed[rows], settings.temperature)

    optimise(head.parameters(), settings.batches(len(x)), loss, settings.rate, "Training")
    return head.export(name)


def adapt_kinds(
    start: Tensors, thresholds: Floats, vectors: Floats, examples: Sequence[QueryExample], settings: QueryTraining
) -> dict[str, Floats]:
    """Move only the last layer, while holding its outputs on the model's rehearsal vectors where they were."""
    torch.manual_seed(settings.seed)
    last = f"kinds.{len(stored_widths(start, 'kinds')) - 1}"
    lower = {name: tensor for name, tensor in start.items() if not name.startswith(last)}
    vectors = np.concatenate([vectors, start[REHEARSAL]])
    latent = torch.from_numpy(np.maximum(Mlp(lower, "kinds")(vectors), 0)).to(DEVICE)
    latent /= (scale := float(latent.norm(dim=1).mean()))
    # Measured from the thresholds, so that the boundary which is learnt is the one at which flags are raised.
    before = torch.from_numpy(Mlp(start, "kinds")(vectors) - logit(thresholds)).to(DEVICE)
    targets, new = label_matrix((example.labels for example in examples), KINDS), len(examples)
    change = torch.zeros(len(KINDS), latent.shape[1], device=DEVICE, requires_grad=True)

    def loss(rows: Tensor) -> Tensor:
        logits = before + latent @ change.T
        kept = masked_cross_entropy(logits[new:], before[new:].sigmoid())
        return masked_cross_entropy(logits[rows], targets[rows]) + _REHEARSAL_WEIGHT * kept

    optimise([change], settings.batches(new), loss, 1.0, "Adapting", decay=0.01)
    return {f"{last}.weight": start[f"{last}.weight"] + change.detach().cpu().numpy() / scale}


def rehearsal(vectors: Floats) -> dict[str, Floats]:
    """Training vectors to store with a model. Without them, 100 examples can make it flag most ordinary prompts."""
    return {REHEARSAL: np.random.default_rng(0).permutation(vectors)[:_REHEARSAL_ROWS].astype(np.float16)}


def fit_context(
    backbone: Backbone, config: ClassifierConfig, examples: Sequence[ContextExample], settings: QueryTraining
) -> dict[str, Floats]:
    """Labels concern a whole history, so the loss falls on its best piece: the one that decides when serving."""
    torch.manual_seed(settings.seed)
    bags = [(example, context_pieces(split_prompt(example.text)[1], example.history)) for example in examples]
    bags = [(example, pieces) for example, pieces in bags if pieces]
    queries = query_vectors(backbone, config, [example.text for example, _ in bags])
    texts = list({piece.text: None for _, pieces in bags for piece in pieces})
    vector_of = dict(zip(texts, query_vectors(backbone, config, texts)))
    targets = label_matrix((example.settled for example, _ in bags), KINDS)

    def pairs(rows: Sequence[int]) -> Tensor:
        features = [pair_features(queries[row], vector_of[p.text], p.recent) for row in rows for p in bags[row][1]]
        return torch.from_numpy(np.stack(features))

    head = Head(pairs(torch.randperm(len(bags))[:1000].tolist()), [128, len(KINDS)], settings.dropout)

    def loss(rows: Tensor) -> Tensor:
        lengths = torch.tensor([len(bags[row][1]) for row in rows], device=DEVICE)
        best = torch.segment_reduce(head(pairs(rows.tolist())), "max", lengths=lengths)
        return masked_cross_entropy(best, targets[rows])

    optimise(head.parameters(), settings.batches(len(bags)), loss, settings.rate, "Training on context")
    return head.export("context")


def calibrated(tensors: Tensors, vectors: Floats, examples: Sequence[QueryExample]) -> dict[str, Floats]:
    """Platt scaling of each kind on held-out examples, folded into the last layer."""
    logits = torch.from_numpy(Mlp(tensors, "kinds")(vectors)).to(DEVICE)
    targets = label_matrix((example.labels for example in examples), KINDS)
    slope, shift = (torch.full((len(KINDS),), value, device=DEVICE, requires_grad=True) for value in (1.0, 0.0))
    everything = [torch.arange(len(logits))] * 400
    optimise(
        [slope, shift], everything, lambda _: masked_cross_entropy(logits * slope + shift, targets), 0.03, "", decay=0
    )
    a, b = (tensor.detach().cpu().numpy() for tensor in (slope, shift))
    last = f"kinds.{len(stored_widths(tensors, 'kinds')) - 1}"
    return {f"{last}.weight": tensors[f"{last}.weight"] * a[:, None], f"{last}.bias": tensors[f"{last}.bias"] * a + b}
