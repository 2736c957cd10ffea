"""The recipe of the model that picks calculations, at a tiny size."""

import random

import pytest

from lqc_guard.verify.values.intent import Intent
from lqc_guard.verify.values.surroundings import Surroundings
from recipes.intent import fitted, sums


def conversation(first, second):
    evidence = f"A kayak costs ${first}. A paddle costs ${second}."
    return {
        "suite": "rag",
        "lang": "en",
        "messages": [{"role": "system", "content": evidence}, {"role": "user", "content": "How much for both?"}],
        "answer": f"Together they cost ⟦${first + second}|${first + second + 10}⟧.",
    }


def test_a_false_twin_meant_what_the_true_answer_did():
    true, false, *_ = sums(conversation(410, 73), random.Random(0))
    assert (true.is_wrong, false.is_wrong) == (False, True)
    for one in (true, false):
        assert [made.text for made, meant in zip(one.options.calculations, one.meant) if meant] == ["$410 + $73"]


def test_the_trained_model_is_the_one_that_is_served(tmp_path):
    rng = random.Random(0)
    rows = [conversation(rng.randrange(300, 900), rng.randrange(40, 99)) for _ in range(60)]
    found = [one for row in rows for one in sums(row, rng)]
    model = fitted(found)
    model.save(tmp_path / "intent.safetensors")
    served = Intent(tmp_path / "intent.safetensors")
    for one in found[:2]:
        places = ({cue.split()[1] for cue in one.cues if cue.startswith(place)} for place in Surroundings._fields)
        reckoning = served.reckon(one.options, Surroundings(*places))
        assert reckoning.meant.operation == "{} + {}"
        assert (reckoning.wrong > 0.5) == one.is_wrong
        meant = model(one).exp()[one.meant].sum().item()
        assert reckoning.certainty == pytest.approx(meant, abs=0.02)
