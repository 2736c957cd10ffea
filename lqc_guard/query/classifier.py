"""The Lightweight Query Checkpoint, served."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from lqc_guard.conversation import Tool
from lqc_guard.query.config import ClassifierConfig
from lqc_guard.query.encoder import hybrid, pooling_parts, tokens_alone
from lqc_guard.query.guidance import ASKING_KINDS
from lqc_guard.query.migration import PiecewiseContext, from_format_1
from lqc_guard.query.reading import Query, focused, last_question, request_candidates
from lqc_guard.query.second_look import SECOND_HEAD, Finding, SecondLook, finding
from lqc_guard.results import KINDS, Kind, Need
from lqc_guard.runtime.arrays import Floats, Mlp, Tensors, logit, sigmoid
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.model_folder import SHIPPED, Folder, StoredModel, load_model
from lqc_guard.text import Range

DEFAULT_SENSITIVITY = 0.5
_SENSITIVITY_LOGITS = 6.0
"""How far the thresholds move from the lowest sensitivity to the highest."""
_SCORE_DIGITS = 5
_REMEMBERED_TEXTS = 1024
_ASKS = np.array([kind in ASKING_KINDS for kind in KINDS])
_REPLY_FROM = 0.25  # Taking a new topic for a reply only skips a check; the reverse asks twice.


def raised_kinds(scores: Floats, thresholds: Floats) -> NDArray[np.str_]:
    """The kind flagged for each row of scores, or "". Of several, one that asks wins: without it there is no answer."""
    is_raised = scores >= thresholds
    rank = np.where(is_raised, scores + _ASKS, -np.inf)
    return np.where(is_raised.any(axis=-1), np.array(KINDS)[rank.argmax(axis=-1)], "")


def _by_kind(limits: Mapping[Kind, float]) -> Floats:
    """In the order of `KINDS`. No score reaches that of a kind which is left out."""
    return np.array([limits.get(kind, np.inf) for kind in KINDS], np.float32)


def _optional_head(tensors: Tensors, name: str) -> Mlp | None:
    return Mlp(tensors, name) if f"{name}.0.weight" in tensors else None


class Assessment(NamedTuple):
    kind: Kind | None
    scores: dict[Kind, float]
    like_a_reply: bool
    """Whether the text reads as a reply to a question, and not as a request of its own."""
    need: Need | None
    tools: Sequence[Tool]
    """The likeliest ones to serve the request, if the context was read."""


class QueryClassifier:
    """Scores a query for each kind of flaw. A quick look at its request clears most; the rest are read in context.

    Example:
        Guard(classifier=QueryClassifier.from_pretrained("my-model"))
    """

    def __init__(self, model: StoredModel[ClassifierConfig]) -> None:
        config = model.config
        self.backbone = Backbone(config.backbone, model.updates)
        self.second = config.second and SecondLook(config.second, config.alpha, model.tensors, self.backbone)
        self._take_heads(model)
        self._remembered_vector = lru_cache(_REMEMBERED_TEXTS)(self.vector)

    def _take_heads(self, model: StoredModel[ClassifierConfig]) -> None:
        self.model, tensors = model, model.tensors
        self._kinds = Mlp(tensors, "kinds")
        # A model that was trained on bare queries has none of these.
        self._reply = _optional_head(tensors, "reply")
        self._request = _optional_head(tensors, "request")
        self._verdict = _optional_head(tensors, SECOND_HEAD)
        self._context = _optional_head(tensors, "context")  # Format 1 has it in place of the second look.
        self._gates = _by_kind(model.config.second.gates if model.config.second else {})

    def __reduce__(self) -> tuple[type[Self], tuple[StoredModel[ClassifierConfig]]]:
        """The sessions and remembered vectors stay behind."""
        return type(self), (self.model,)

    @classmethod
    def from_pretrained(cls, folder: Folder | None = None) -> Self:
        """The model in `folder`, or the shipped one."""
        folder = SHIPPED / "classifier" if folder is None else folder
        return cls(load_model(folder, ClassifierConfig, {1: from_format_1}))

    def save_pretrained(self, folder: Folder) -> None:
        self.model.save(folder)

    def load(self) -> Self:
        """Open the second look now. Otherwise the first query that needs it waits about a second."""
        if self.second:
            self.second.backbone.load()
        return self

    def with_heads(self, model: StoredModel[ClassifierConfig]) -> Self:
        """A classifier that shares this one's backbones, for a model that differs only in its heads and thresholds."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other._take_heads(model)
        return other

    def with_thresholds(self, thresholds: Mapping[Kind, float], card: str | None = None) -> Self:
        """The same model, sharing its memory, with other thresholds."""
        config = self.model.config.model_copy(update={"thresholds": dict(thresholds)})
        return self.with_heads(StoredModel(config, self.model.tensors, card or self.model.card))

    def thresholds(self, sensitivity: float = DEFAULT_SENSITIVITY) -> Floats:
        """One per kind, in the order of `KINDS`."""
        stored = self.model.config.thresholds
        base = np.array(list(stored.values()), np.float32)
        moved = sigmoid(logit(base) + (DEFAULT_SENSITIVITY - sensitivity) * _SENSITIVITY_LOGITS)
        return _by_kind(dict(zip(stored, moved.tolist())))

    def gates(self, thresholds: Floats) -> Floats:
        """The first look's scores from which the second is taken. No flag is raised without it."""
        return np.minimum(self._gates, thresholds)

    def vector(self, text: str) -> Floats:
        config = self.model.config
        tokens = tokens_alone(self.backbone.tokenizer, config.template, text)
        return hybrid(pooling_parts(self.backbone, tokens), config.alpha)

    def request(self, prompt: str, *, earlier: bool = False) -> tuple[Range, Floats]:
        """Where the prompt's request stands, and its vector."""
        vector_of = self._remembered_vector if earlier else self.vector
        candidates = request_candidates(prompt) if self._request else [last_question(prompt)]
        if not self._request or len(candidates) == 1:
            return candidates[0], vector_of(prompt[slice(*candidates[0])])
        tried: list[tuple[float, Range, Floats]] = []
        for at in candidates:
            vector = vector_of(prompt[slice(*at)])
            log_odds = float(self._request(vector)[0])
            if log_odds > 0:
                return at, vector
            tried.append((log_odds, at, vector))
        _, likeliest, vector = max(tried, key=lambda found: found[0])
        return likeliest, vector

    def assess(self, query: Query, sensitivity: float = DEFAULT_SENSITIVITY, *, earlier: bool = False) -> Assessment:
        """`earlier` marks a past turn, which later turns will meet again."""
        request, vector = self.request(query.text, earlier=earlier)
        thresholds = self.thresholds(sensitivity)
        found = Finding(sigmoid(self._kinds(vector)))
        if self.second and self._verdict and (found.scores >= self.gates(thresholds)).any():
            features, tools = self.second.read(focused(query, request), vector, earlier=earlier)
            found = finding(self._verdict(features), tools)
        elif self._context:
            rest = query.text[: request[0]] + query.text[request[1] :]
            context = PiecewiseContext(self._context, self._remembered_vector)
            found = Finding(context.lowered(found.scores, thresholds, vector, rest, query.history))
        kind = cast("Kind | None", raised_kinds(found.scores, thresholds).item() or None)
        needs: dict[Kind | None, Need | None] = {"incomplete": found.need, "ambiguous": "reading"}
        return Assessment(
            kind=kind,
            scores={name: round(score, _SCORE_DIGITS) for name, score in zip(KINDS, found.scores.tolist())},
            like_a_reply=self._is_like_a_reply(vector),
            need=needs.get(kind),
            tools=found.tools,
        )

    def _is_like_a_reply(self, vector: Floats) -> bool:
        """A model that cannot tell leaves it to the messages before."""
        return not self._reply or bool(sigmoid(self._reply(vector))[0] > _REPLY_FROM)
