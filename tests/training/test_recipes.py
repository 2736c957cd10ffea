"""The pieces of the recipes that need no public data."""

import random

import numpy as np
import pytest
import torch

from lqc_guard.results import Passage
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.model_folder import StoredModel
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.training.examples import AnswerExample
from lqc_guard.verify.config import VerifierConfig
from recipes.deberta import TunableDeberta
from recipes.exact_cases import table_twins
from recipes.scenes import scene_examples
from recipes.sources import CREDITS
from recipes.twins import conversation_rows, twins
from recipes.written import REPOSITORY, is_quoted
from tests.tiny_models import tiny_backbone


def test_the_tuned_backbone_is_the_one_that_is_served(tmp_path, empty_cache):
    folder = tiny_backbone(tmp_path / "model", "deberta-v2")
    spec = BackboneSpec(name=folder, layers=(3,), precision="float32", frozen_positions=True)
    ids, hints = torch.arange(5, 45)[None], torch.rand(1, 40, 3)
    with torch.no_grad(), torch.compiler.set_stance("force_eager"):
        model = TunableDeberta(spec, rank=2, first_block=1, hints=3)
        for parameter in model.parameters():
            parameter.normal_(std=0.2)
        tuned = model(ids, torch.arange(40)[None] < 30, hints)[0, :30].numpy()
    updates = StoredModel(VerifierConfig(backbone=spec), model.export()).updates

    def error(spec, hints):
        return np.abs(Backbone(spec, updates).states(ids[0, :30].tolist(), hints[0, :30].numpy()) - tuned).mean()

    assert error(spec, hints) < 0.05  # Tuning rounds to eight bits.
    assert error(spec, hints * 0) > 0.1
    assert error(spec.model_copy(update={"frozen_positions": False}), hints) > error(spec, hints)


def test_markup_gives_a_true_answer_and_a_false_one_for_each_slot():
    true, swapped, invented = twins(AnswerExample("", "It is ⟦red|blue⟧.⟦| It floats.⟧ ⟪Ice is cold.⟫ ⟬Enjoy!⟭", []))
    assert (true.answer, true.spans) == ("It is red. Ice is cold. Enjoy!", {})
    marked = {name: [true.answer[slice(*at)] for at, on in found.items() if on] for name, found in true.labels.items()}
    assert marked == {"outside": ["Ice is cold."], "claim_free": ["Enjoy!"]}
    for twin, text, contradicted in ((swapped, "blue", 1), (invented, "It floats.", 0)):
        ((at, label),) = twin.labels["contradicted"].items()
        assert (twin.answer[slice(*at)], label, twin.spans) == (text, contradicted, {at: 1})


def test_generated_comparisons_are_true():
    found = table_twins(Passage(text="boat,seats\nTern,4\nSkua,9\nAuk,6"), 99, random.Random(0))
    true = [twin.answer for twin in found if not twin.spans]
    assert "Altogether the seats comes to 19." in true
    assert not [answer for answer in true if "Auk" in answer and ("highest" in answer or "lowest" in answer)]


def test_whole_domains_are_held_out():
    train, dev = ({row["source"] for row in conversation_rows(split)} for split in ("train", "dev"))
    assert dev
    assert not train & dev


def test_whole_domains_of_scenes_are_held_out_and_twins_differ_in_context():
    train, dev = ({(e.text, *e.history): e for e in scene_examples(split)} for split in ("train", "dev"))
    seen, unseen = (
        {example.history[0] for example in rows.values() if example.tools and example.history} for rows in (train, dev)
    )
    assert len(seen & unseen) < len(unseen) / 10
    verdicts = {(example.family, example.text, example.flawed) for example in train.values()}
    assert sum((family, text, False) in verdicts for family, text, flawed in verdicts if flawed) > 1000


@pytest.mark.parametrize("text", ["whats the legal drinking age", "CANCEL MY ORDERS!", "the bug, fix", "Book a table"])
def test_near_copies_of_quoted_examples_are_kept_out_of_training(text):
    assert is_quoted(text)
    assert not is_quoted(f"Translate this for my aunt in Porto: {text}")


def test_the_manual_says_where_each_public_set_comes_from():
    manual = (REPOSITORY / "docs" / "training.md").read_text("utf-8")
    assert [name for name in CREDITS if f"`{name}`" not in manual] == []
