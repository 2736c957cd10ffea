"""A query's vector: template, hidden states, hybrid pooling. Training and serving share it."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from lqc_guard.query.reading import canonical
from lqc_guard.results import Kind
from lqc_guard.runtime.arrays import Floats
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.model_folder import ModelConfig
from lqc_guard.runtime.spec import MAX_TOKENS
from lqc_guard.runtime.tokenizer import Tokenizer


class ClassifierConfig(ModelConfig):
    model_type: ClassVar[str] = "query classifier"

    template: str = Field(default="{query}", pattern=r"\{query\}")
    alpha: float = Field(default=0.25, ge=0, le=1)
    """The last token's share of the pooled vector; the rest is the mean of all tokens."""
    thresholds: dict[Kind, float] = Field(default_factory=dict)
    """The probability from which each kind is flagged. A kind without one never is."""


def query_ids(tokenizer: Tokenizer, template: str, text: str) -> list[int]:
    ids = tokenizer.ids(template.replace("{query}", canonical(text))) or [0]  # A model cannot read nothing.
    return ids if len(ids) <= MAX_TOKENS else ids[:1] + ids[1 - MAX_TOKENS :]


def pooling_parts(backbone: Backbone, template: str, text: str) -> Floats:
    """The mean of the tokens' states, stacked on the last token's."""
    states = backbone.states(query_ids(backbone.tokenizer, template, text))
    return np.stack([states.mean(axis=0), states[-1]])


def hybrid(parts: Floats, alpha: float) -> Floats:
    return (1 - alpha) * parts[..., 0, :] + alpha * parts[..., 1, :]


def pair_features(query: Floats, piece: Floats, recent: bool) -> Floats:
    """What the context head reads about one piece of context."""
    return np.concatenate([query, piece, query * piece, np.array([recent], np.float32)])
