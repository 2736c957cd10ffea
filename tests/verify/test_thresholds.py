"""How far each lean lowers a claim's threshold."""

import numpy as np
import pytest

from lqc_guard import Passage
from lqc_guard.runtime.arrays import logit
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.verify.claims import read_claims
from lqc_guard.verify.config import VerifierConfig
from lqc_guard.verify.context import Context
from lqc_guard.verify.span_head import Judgement
from lqc_guard.verify.thresholds import claim_threshold

FEE = "The order total was $120.00. A $6.95 fee is deducted from refunds."


def lowered(answer, *, contradicted=0.5, **leans):
    """In logits, from a threshold of one half."""
    config = VerifierConfig(backbone=BackboneSpec(name="unused", layers=(1,)), threshold=0.5, **leans)
    context = Context("What do I get back?", [Passage(text=FEE)])
    (case,) = context.cases(read_claims(answer).claims, config.evidence_bytes)
    judgement = Judgement(wrong=0.5, claim_free=0, outside=0, contradicted=contradicted, tokens=np.zeros(1))
    return -logit(np.array([claim_threshold(config, context, case, judgement)]))[0]


def test_a_model_without_leans_keeps_its_threshold():
    assert lowered("You get $114.05 back.") == pytest.approx(0)


@pytest.mark.parametrize(("contradicted", "expected"), [(0.01, 2), (0.999, 0)])
def test_it_is_lower_for_an_unsupported_claim_than_for_a_contradicted_one(contradicted, expected):
    found = lowered("Refunds take a week.", contradicted=contradicted, unsupported_lean=2)
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("lean", ["near_miss_lean", "missing_number_lean"])
def test_it_is_lower_for_a_wrong_result_but_not_for_a_right_one(lean):
    assert 1 < lowered("You get $114.05 back.", **{lean: 2}) < 2.001
    assert lowered("You get $113.05 back.", **{lean: 2}) == pytest.approx(0)
    assert lowered("The fee is $6.95.", **{lean: 2}) == pytest.approx(0)
