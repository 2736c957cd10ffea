"""Everything that a verifier's weights depend on."""

from typing import ClassVar, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, field_validator

from lqc_guard.runtime.model_folder import ModelConfig, StoredModel
from lqc_guard.verify.context import Case
from lqc_guard.verify.features import FEATURES

ENGLISH_PREFIX = "english."


class VerifierConfig(ModelConfig):
    model_type: ClassVar[str] = "span verifier"
    format_version: ClassVar[int] = 2

    features: tuple[str, ...] = FEATURES
    """The head's inputs for each token, beside its hidden states."""
    languages: tuple[str, ...] = ()
    """The slots of the one-hot language vector; none means no vector."""
    evidence_bytes: PositiveInt = 600
    """The most evidence that a claim is read with."""
    annotated: bool = True
    """Whether the backbone reads labels in brackets, calculations, and the words that lead to a claim."""
    hinted: bool = False
    """Whether the backbone takes the features too, part of the way up."""
    topic_by_answer: bool = False
    """Whether `outside` says that the evidence is on another topic than the answer, and not just the claim."""
    threshold: float = Field(default=0.5, gt=0, lt=1)
    """The probability of being wrong from which a claim is flagged."""
    doubtful_from: float = Field(default=0.15, gt=0, lt=1)
    """The score from which a claim that is not flagged is left unchecked. The threshold has a score of one half."""
    outside_from: float = Field(default=0.25, gt=0, lt=1)
    """The probability of coming from outside the evidence from which a claim is left unchecked."""
    unsupported_lean: NonNegativeFloat = 0
    """How many logits lower the threshold is for a claim that the evidence is silent on."""
    near_miss_lean: NonNegativeFloat = 0
    """The same for a claim with a value that just misses a calculation."""
    missing_number_lean: NonNegativeFloat = 0
    """The same for a number that nothing accounts for, in proportion to the chance that it is wrong."""
    english: Self | None = None
    """A second model, for English claims with English evidence. Its tensors' names begin with `ENGLISH_PREFIX`."""

    @field_validator("features")
    @classmethod
    def _known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := set(names) - set(FEATURES):
            raise ValueError(f"this release has no feature {min(unknown)!r}")
        return names


def part_for(config: VerifierConfig, case: Case) -> str:
    """The prefix of the model that judges this claim."""
    return ENGLISH_PREFIX if config.english and case.is_english else ""


def parts(model: StoredModel[VerifierConfig]) -> dict[str, StoredModel[VerifierConfig]]:
    """The model for any language and, if there is one, that for English, by their tensors' prefix."""
    general = {name: tensor for name, tensor in model.tensors.items() if not name.startswith(ENGLISH_PREFIX)}
    found = {"": StoredModel(model.config, general)}
    if model.config.english:
        own = {name.removeprefix(ENGLISH_PREFIX): t for name, t in model.tensors.items() if name not in general}
        found[ENGLISH_PREFIX] = StoredModel(model.config.english, own)
    return found
