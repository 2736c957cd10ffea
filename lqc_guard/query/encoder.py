"""A query's vector: template, hidden states, hybrid pooling. Training and serving share it."""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from lqc_guard.query.reading import canonical
from lqc_guard.runtime.arrays import Floats
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.spec import MAX_TOKENS
from lqc_guard.runtime.tokenizer import Tokenizer

Array = TypeVar("Array", bound=Any)
"""Of NumPy or of torch."""


class QueryTokens(NamedTuple):
    ids: tuple[int, ...]
    pooled_from: int = 0
    """The tokens before this one are context, which is read but not pooled."""


def _fitted(ids: list[int], pooled: int) -> QueryTokens:
    """What is too long loses its start, but for the opening special token. The last `pooled` tokens are pooled."""
    if len(ids) > MAX_TOKENS:
        ids = ids[:1] + ids[1 - MAX_TOKENS :]
    return QueryTokens(tuple(ids), max(0, len(ids) - pooled))


def tokens_alone(tokenizer: Tokenizer, template: str, text: str) -> QueryTokens:
    ids = tokenizer.ids(template.replace("{query}", canonical(text))) or [0]  # A model cannot read nothing.
    return _fitted(ids, len(ids))


def tokens_in_context(tokenizer: Tokenizer, context: str, text: str) -> QueryTokens:
    tokens = tokenizer.pair(context, canonical(text))
    own_tokens = tokens.parts.count(1)
    return _fitted(tokens.ids, own_tokens + 1)  # The closing special token is pooled too.


def pooling_parts(backbone: Backbone, tokens: QueryTokens) -> Floats:
    """The mean of the request's states, stacked on the last token's."""
    states = backbone.states(tokens.ids, rows=range(tokens.pooled_from, len(tokens.ids)))
    return np.stack([states.mean(axis=0), states[-1]])


def hybrid(parts: Array, alpha: float) -> Array:
    pooled: Array = (1 - alpha) * parts[..., 0, :] + alpha * parts[..., 1, :]
    return pooled


def word_vectors(backbone: Backbone, text: str) -> Floats:
    """The embedding of each token but the special ones at the ends. A text with no others gives those."""
    ids = backbone.tokenizer.ids(text)
    return backbone.embeddings(ids[1:-1] or ids)
