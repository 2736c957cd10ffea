"""The classifier's second look: a model that reads a request together with its context."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np

from lqc_guard.conversation import Tool
from lqc_guard.query.config import SECOND_OUTPUTS, SECOND_PREFIX, SecondLookConfig
from lqc_guard.query.encoder import QueryTokens, hybrid, pooling_parts, tokens_in_context
from lqc_guard.query.excerpt import Excerpt, Excerpts
from lqc_guard.query.reading import Query
from lqc_guard.results import KINDS, Need
from lqc_guard.runtime.arrays import Floats, Mlp, Tensors, sigmoid
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.model_folder import updates_in

SECOND_HEAD = f"{SECOND_PREFIX}verdict"
CUE_HEAD = f"{SECOND_PREFIX}cues"
_REMEMBERED_READINGS = 256


class Finding(NamedTuple):
    scores: Floats
    """One probability for each of `KINDS`."""
    need: Need | None = None
    """What the query lacks, if it is incomplete."""
    tools: Sequence[Tool] = ()


def head_input(first: Floats, second: Floats, excerpt: Excerpt) -> Floats:
    """The first look's vector and the cues are multilingual, and speak for what the second look cannot read."""
    return np.concatenate([first, second, excerpt.cues])


class SecondLook:
    def __init__(self, config: SecondLookConfig, alpha: float, tensors: Tensors, first: Backbone) -> None:
        self.backbone = Backbone(config.backbone, updates_in(tensors, SECOND_PREFIX), on_demand=True)
        self._alpha = alpha
        self.excerpts = Excerpts(config, first, Mlp(tensors, CUE_HEAD))
        self._remembered_vector = lru_cache(_REMEMBERED_READINGS)(self._vector)

    def _vector(self, tokens: QueryTokens) -> Floats:
        return hybrid(pooling_parts(self.backbone, tokens), self._alpha)

    def read(self, query: Query, first_vector: Floats, *, earlier: bool = False) -> tuple[Floats, Sequence[Tool]]:
        """The head's input, and the likeliest tools. `earlier` marks a past turn, which later turns will meet again."""
        excerpt = self.excerpts(query)
        tokens = tokens_in_context(self.backbone.tokenizer, excerpt.text, query.text)
        vector = (self._remembered_vector if earlier else self._vector)(tokens)
        return head_input(first_vector, vector, excerpt), excerpt.tools


def finding(logits: Floats, tools: Sequence[Tool]) -> Finding:
    """From the head's outputs, which are `SECOND_OUTPUTS`: the kinds, and then the needs."""
    of_kinds, of_needs = np.split(logits, [len(KINDS)])
    needs = SECOND_OUTPUTS[len(KINDS) :]
    return Finding(sigmoid(of_kinds), cast(Need, needs[of_needs.argmax()]), tools)
