"""Each recipe from end to end, on tiny random backbones and a few rows."""

import re

import numpy as np
import pytest

from lqc_guard import Guard, HiddenStateVerifier, QueryClassifier
from lqc_guard.query.config import ClassifierConfig, SecondLookConfig
from lqc_guard.query.reading import Query
from lqc_guard.query.second_look import CUE_HEAD
from lqc_guard.runtime.model_folder import StoredModel
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.training.states import head_inputs
from lqc_guard.verify.config import VerifierConfig
from recipes import classifier, verifier, written
from recipes.answer_tables import answer_tables
from recipes.classifier_data import first_look_examples, second_look_examples
from recipes.command import main
from recipes.sources import Sources
from tests.tiny_models import tiny_backbone
from tests.training.tiny_data import write_public, write_written
from tests.training.tuning_steps import TuningSteps

SAMPLES = {"classifier": 48, "verifier": 28}
"""Enough for two steps of tuning, of which the first moves only a head; and for the thresholds."""
LAYERS = 5
"""The recipes tune from the fifth block up."""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    write_written(folder / "written")
    write_public(folder / "public")
    (folder / "empty").mkdir()
    return folder


@pytest.fixture(autouse=True)
def few_written_rows(folder, monkeypatch):
    written.is_quoted("")  # It remembers `held_out.txt` for other tests too, and so must read the whole file.
    monkeypatch.setattr(written, "WRITTEN", folder / "written")


@pytest.fixture(scope="module")
def untrained(folder):
    bert = BackboneSpec(name=tiny_backbone(folder / "bert", "bert"), layers=(3,))
    name = tiny_backbone(folder / "deberta", "deberta-v2", layers=LAYERS)
    deberta = BackboneSpec(name=name, layers=(LAYERS,), frozen_positions=True)
    part = StoredModel(VerifierConfig(backbone=deberta, hinted=True), {})
    return {
        "classifier": StoredModel(ClassifierConfig(backbone=bert, second=SecondLookConfig(backbone=deberta)), {}),
        "verifier": verifier.joined(part, part),
    }


def credited(card):
    return re.findall(r"^- (\w+): ", card.partition("The starting model")[0], re.MULTILINE)


def from_nothing(recipe, untrained, folder, work):
    """Without any public set."""
    name = recipe.__name__.removeprefix("recipes.")
    return recipe.build(Sources(folder / "empty", sample=SAMPLES[name]), work, untrained[name])


def go_on(recipe, first, folder, tmp_path, *options):
    """Train more through the command, now with public sets."""
    first.save(tmp_path / "first")
    options = ["--start", tmp_path / "first", "--work", tmp_path, "--sample", SAMPLES[recipe], *options]
    assert main([recipe, *map(str, [folder / "public", tmp_path / "second", *options])]) == 0
    return tmp_path / "second"


def assert_goes_on(first, second):
    assert first.tensors.keys() == second.tensors.keys()
    assert first.card.rstrip() in second.card
    ups = [name for name in first.tensors if name.endswith(".up")]
    assert all(first.tensors[name].any() and (first.tensors[name] != second.tensors[name]).any() for name in ups)
    before, after = (np.concatenate([model.tensors[name].ravel() for name in ups]) for model in (first, second))
    assert np.corrcoef(before, after)[0, 1] > 0.5


def test_the_classifier(untrained, folder, tmp_path, empty_cache, monkeypatch, caplog):
    first = from_nothing(classifier, untrained, folder, tmp_path)
    assert caplog.text.count("kuq.jsonl.gz is missing") == 1
    assert credited(first.card) == []
    assert "Measured on model-written queries" in first.card
    assert "| time.recall |" in first.card

    steps = TuningSteps(monkeypatch)
    again = from_nothing(classifier, untrained, folder, tmp_path)
    assert steps.taken == 0
    np.testing.assert_equal(again.tensors, first.tensors)

    second = QueryClassifier.from_pretrained(go_on("classifier", first, folder, tmp_path))
    assert_goes_on(first, second.model)
    assert credited(second.model.card) == ["clinc150", "kuq", "qrecc", "situatedqa_geo"]
    assert "Measured on the dev suites" in second.model.card
    assert Guard(classifier=second, sensitivity=1).check("Make it red.").checked

    # With other cues and the same second look, what was cached for the heads no longer holds.
    other = {name: -tensor if name.startswith(CUE_HEAD) else tensor for name, tensor in first.tensors.items()}
    query = Query("Make it red.", second_look_examples(Sources(folder / "empty"), 0)[-1].history, ())
    inputs = [head_inputs(QueryClassifier(StoredModel(first.config, own)), [query]) for own in (first.tensors, other)]
    assert (inputs[0] != inputs[1]).any()


def test_the_verifier(untrained, folder, tmp_path, empty_cache):
    first = from_nothing(verifier, untrained, folder, tmp_path)
    assert credited(first.card) == []
    assert first.config.threshold != 0.5 != first.config.english.threshold

    second = HiddenStateVerifier.from_pretrained(go_on("verifier", first, folder, tmp_path, "--licensed-only"))
    assert_goes_on(first, second.model)
    assert credited(second.model.card) == ["mushroom", "ragtruth", "xquad"]
    assert Guard(verifier=second).verify("Colour?", "The van is red.", ["The van is red."]).score is not None

    # Without the suites, the tables still have the held-out domains.
    printed = "\n".join(answer_tables(Guard(classifier=False), second, Sources(folder / "empty", sample=1)))
    assert [cells[0] for cells in table_rows(printed).values()] == ["Answers", "2", "2"]
    assert "### Benchmarks\n\nIts suites are missing." in printed


def test_every_public_set_of_answers_gives_examples(folder):
    sources = Sources(folder / "public")
    found = {
        example.source for part in (verifier.ENGLISH, verifier.MULTILINGUAL) for example in part.examples(sources, 0)
    }
    assert found >= {"mushroom", "mushroom_model_labelled", "ragtruth", "faithjudge", "mfava", "xquad"}


def test_written_queries_set_the_thresholds_only_when_the_suites_are_missing(folder):
    held_out = {row["text"] for row in written.written_suites()}
    without, with_suites = (
        {example.text for example in first_look_examples(Sources(folder / name), 0)} for name in ("empty", "public")
    )
    assert not held_out & without
    assert held_out & with_suites


def table_rows(text):
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("| "))
    return {name: cells for name, *cells in rows}


def test_the_quality_tables_of_the_shipped_models(folder, monkeypatch, capsys):
    monkeypatch.setattr("recipes.answer_tables.held_out_pairs", lambda english: [])
    assert main(["quality", str(folder / "public"), "--sample", "2"]) == 0
    printed = capsys.readouterr().out
    rows = table_rows(printed)
    assert printed.count("### ") == 8
    assert "missing" not in printed
    assert rows["The LQC paper's mix"] == ["0.000", "1.000", "1.000"]
    assert rows["a source left out of training (ifeval)"] == ["0.000", "", ""]
    assert rows["Documents"] == rows["All three"] == ["2", "0.00", "1.00", "1.00", "0.00"]
    assert rows["Chat that rests on no evidence"] == ["1", "0.00", "1.00", "", ""]
    assert rows["Another number"] == ["1", "1.00"]
    assert rows["RAGTruth"][:4] == ["2", "0.00", "1.00", "1.00"]
    assert rows["Marking everything"] == [f"{2 / 19:.3f}", ""]


def test_bad_input_is_named_before_any_training(folder, tmp_path, capsys):
    def error(*arguments):
        assert main([str(argument) for argument in arguments]) == 2
        return capsys.readouterr().err

    assert "is not a folder" in error("verifier", tmp_path / "typo", tmp_path / "out")
    assert "no config.json" in error("verifier", folder / "empty", tmp_path / "out", "--start", tmp_path)
    (tmp_path / "config.json").write_text("{}")
    assert "would be overwritten" in error("classifier", folder / "empty", tmp_path)
    (tmp_path / "suites").mkdir()
    (tmp_path / "suites" / "queries.jsonl").write_text("{")
    assert "queries.jsonl cannot be read" in error("papers", tmp_path, tmp_path / "out")
