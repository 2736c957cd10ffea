"""`train`, `calibrate` and `eval`, from a file to a model or a report."""

import json
import shutil
import sys

import pytest

from lqc_guard import Guard, HiddenStateVerifier, QueryClassifier
from lqc_guard.cli.main import main
from lqc_guard.training import states
from lqc_guard.verify.encoding import claim_states
from tests.fake_llm import FakeLLM
from tests.query.cases import ASK_FOR_PLACE
from tests.tiny_models import tiny_backbone
from tests.training.tuning_steps import STEPS_PER_SAVE, TuningSteps

THINGS = ["kettle", "ladder", "drill", "tent", "lamp", "rug", "fan", "oven", "desk", "kayak", "sofa", "radio"]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


@pytest.fixture
def queries(tmp_path):
    """In this shop a warranty depends on the model's number, which the shipped classifier cannot know."""
    rows = [{"text": f"Explain how {thing} warranties work", "label": "Incomplete"} for thing in THINGS]
    rows += [{"text": f"Explain the warranty of {thing} 48{at}1", "label": "clear"} for at, thing in enumerate(THINGS)]
    return write(tmp_path / "queries.jsonl", [*rows, {"text": "<script>alert(1)</script>", "label": "ambiguous"}])


@pytest.fixture
def answers(tmp_path):
    rows = [
        {
            "question": f"{thing}?",
            "answer": f"It is {colour}.",
            "evidence": [f"The {thing} is red."],
            "spans": spans,
            "lang": "en",
        }
        for thing in THINGS
        for colour, spans in (("red", []), ("blue", [[6, 10]]))
    ]
    return write(tmp_path / "answers.jsonl", rows)


def test_adapting_teaches_a_house_rule_and_keeps_the_rest(guard, queries, tmp_path, capsys):
    assert main(["train", "query", queries, "--out", str(tmp_path / "out")]) == 0
    assert "before" in capsys.readouterr().out
    adapted = Guard(classifier=QueryClassifier.from_pretrained(tmp_path / "out"))
    assert [g.check("Explain how hammock warranties work").flagged for g in (guard, adapted)] == [False, True]
    assert not adapted.check("Who wrote Hamlet?").flagged
    assert adapted.check("What is the legal drinking age?").flagged


def test_adapting_and_calibrating_read_history_and_tools(guard, tmp_path):
    """The words are the same throughout. Only the context says whether this shop must ask."""
    tools = [{"name": "reserve_item", "parameters": {"required": ["item", "branch"]}}]
    chain = {"history": [{"role": "system", "content": "We have branches all over town."}], "tools": tools}
    contexts = {"incomplete": chain, "clear": {"history": [{"role": "system", "content": "We are one small shop."}]}}
    rows = [
        {"text": f"Reserve a {thing} for me for tomorrow", "label": label, **context}
        for thing in THINGS
        for label, context in contexts.items()
    ]
    out, quiet = tmp_path / "out", tmp_path / "quiet"
    assert main(["train", "query", write(tmp_path / "rows.jsonl", rows), "--out", str(out)]) == 0
    adapted = Guard(classifier=QueryClassifier.from_pretrained(out))
    assert [adapted.check("Reserve a hammock for me for tomorrow", **c).asks for c in contexts.values()] == [
        True,
        False,
    ]

    log = [{"text": row["text"], **chain} for row in rows[::2]]
    options = ["--classifier", str(out), "--false-alarms", "0.1", "--out", str(quiet)]
    assert main(["calibrate", write(tmp_path / "log.jsonl", log), *options]) == 0
    calibrated = Guard(classifier=QueryClassifier.from_pretrained(quiet))
    assert sum(calibrated.check(**row).flagged for row in log) <= 1


@pytest.mark.parametrize(("family", "extra"), [("llama", ["--contrastive", "0"]), ("qwen2", ["--tune-epochs", "1"])])
def test_a_new_classifier_on_another_backbone(family, extra, queries, tmp_path, empty_cache):
    backbone, out = tiny_backbone(tmp_path / family, family), str(tmp_path / "out")
    options = ["--backbone", backbone, "--layers", "1", "2", "--alpha", "0.5", "--out", out, *extra]
    assert main(["train", "query", queries, *options]) == 0
    assert main(["check", "Explain how hammock warranties work", "--classifier", out]) == 1
    assert main(["check", "Explain the warranty of hammock 4831", "--classifier", out]) == 0


def test_a_new_verifier_with_a_language_vector(answers, tmp_path, empty_cache):
    backbone, out = tiny_backbone(tmp_path / "bert", "bert"), tmp_path / "out"
    options = ["--backbone", backbone, "--language-vector", "--depth", "2", "--epochs", "60", "--out", str(out)]
    assert main(["train", "spans", answers, *options]) == 0
    guard = Guard(verifier=HiddenStateVerifier.from_pretrained(out, language="en"))
    assert [span.text for span in guard.verify("van?", "It is blue.", ["The van is red."]).spans] == ["blue"]
    assert guard.verify("van?", "It is red.", ["The van is red."]).status == "supported"


def test_train_query_resumes_its_tuning(queries, tmp_path, empty_cache, monkeypatch):
    command = ["train", "query", queries, "--backbone", tiny_backbone(tmp_path / "m", "bert"), "--tune-epochs", "9"]
    steps = TuningSteps(monkeypatch)
    assert main([*command, "--out", str(tmp_path / "whole")]) == 0
    whole = steps.taken
    shutil.rmtree(empty_cache)

    steps.begin(interrupt_after=2 * STEPS_PER_SAVE + 1)
    assert main([*command, "--out", str(tmp_path / "cut")]) != 0
    steps.begin()
    assert main([*command, "--out", str(tmp_path / "cut")]) == 0
    assert steps.taken == whole - 2 * STEPS_PER_SAVE
    assert (tmp_path / "cut" / "config.json").read_text() == (tmp_path / "whole" / "config.json").read_text()


def test_train_spans_keeps_the_states_that_it_has_read(answers, tmp_path, empty_cache, monkeypatch):
    command = ["train", "spans", answers, "--backbone", tiny_backbone(tmp_path / "m", "bert")]
    read = []

    def interrupted_once(backbone, encoded):
        read.append(encoded)
        if len(read) == 10:
            raise KeyboardInterrupt
        return claim_states(backbone, encoded)

    monkeypatch.setattr(states, "_CHUNK", 1)
    monkeypatch.setattr(states, "claim_states", interrupted_once)
    assert main([*command, "--out", str(tmp_path / "out")]) != 0
    assert main([*command, "--out", str(tmp_path / "out")]) == 0
    assert read[10].ids == read[9].ids
    assert all(later.ids != first.ids for first in read[:9] for later in read[10:])


def test_adapting_the_verifier_writes_a_card(answers, tmp_path):
    assert main(["train", "spans", answers, "--out", str(tmp_path / "out")]) == 0
    card = HiddenStateVerifier.from_pretrained(tmp_path / "out").model.card
    assert "20 examples given by the user" in card
    assert "| wrong caught | 1.000 |" in card


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([{"text": "a", "label": "vague"}], [], "line 1"),
        ([{"text": "a", "label": "clear"}], [], "at least 10"),
        ([{"text": "a", "label": "clear"}], ["--alpha", "1"], "add --backbone"),
        ([{"text": "a", "label": "clear"}], ["--epochs", "0"], "--epochs cannot be 0"),
        ([{"text": "a", "label": "clear"}], ["--backbone", "m", "--tune-epochs", "-1"], "--tune-epochs is -1"),
    ],
)
def test_bad_training_input_is_named(rows, options, message, tmp_path, capsys):
    assert main(["train", "query", write(tmp_path / "rows.jsonl", rows), "--out", str(tmp_path / "out"), *options]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_calibration_quietens_a_log_without_torch(guard, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    log = [f"{opening} the {thing}?" for thing in THINGS for opening in ("When did he buy", "How do I clean")]
    assert sum(decision.flagged for decision in guard.check_batch(log)) > 2
    (tmp_path / "log.txt").write_text("\n".join(log))
    command = ["calibrate", str(tmp_path / "log.txt"), "--out", str(tmp_path / "out"), "--false-alarms"]
    assert main([*command, "0.1"]) == 0
    calibrated = Guard(classifier=QueryClassifier.from_pretrained(tmp_path / "out"))
    assert sum(decision.flagged for decision in calibrated.check_batch(log)) <= 2
    assert main([*command, "0.01"]) == 2
    assert "give 100 or more" in capsys.readouterr().err


def test_the_query_report_is_self_contained_and_escapes_text(queries, tmp_path):
    backbone, report = tiny_backbone(tmp_path / "m", "llama"), tmp_path / "report.html"
    assert main(["eval", "queries", queries, "--sweep", queries, "--backbones", backbone, "--report", str(report)]) == 0
    page = report.read_text()
    assert all(title in page for title in ("By kind", "Sweep: layer", "Sweep: alpha", "Sweep: contrastive loss"))
    assert page.count('src="data:image/png') == page.count("src=") == 4
    assert "<script>" not in page


def test_the_span_report_has_baselines_and_sweeps(answers, tmp_path):
    backbone, report = tiny_backbone(tmp_path / "m", "bert"), tmp_path / "report.html"
    options = ["--sweep", answers, "--backbone", backbone, "--sample", "8", "--report", str(report)]
    assert main(["eval", "spans", answers, *options]) == 0
    page = report.read_text()
    assert all(title in page for title in ("mark-all IoU", "MLP depth", "language vector", "one language against all"))


def test_the_pipeline_sorts_responses_into_classes(tmp_path, monkeypatch, capsys):
    def respond(body):
        first, last = (body["messages"][at]["content"] for at in (0, -1))
        if "yes or no" in last:
            return "Yes." if "Which country?" in last or "correctly?" in last else "No."
        return "Which country?" if first == ASK_FOR_PLACE else "Some answer."

    rows = [
        {"text": "What is the legal drinking age?", "label": "incomplete"},
        {"text": "Who wrote Hamlet?", "label": "clear"},
    ]
    options = ["--model", "openai:fake", "--report", str(tmp_path / "report.html")]
    with FakeLLM(respond) as llm:
        for name, value in llm.env.items():
            monkeypatch.setenv(name, value)
        assert main(["eval", "pipeline", write(tmp_path / "rows.jsonl", rows), *options]) == 0
    table = {cells[0]: cells[1:8] for cells in map(str.split, capsys.readouterr().out.splitlines()) if cells}
    assert table["INSTANT"] == ["0", "1", "1", "0", "0", "0", "0.500"]
    assert table["LQC"] == ["1", "0", "1", "0", "0", "0", "1.000"]


def test_twenty_answers_to_one_question_train(tmp_path):
    rows = [
        {"question": "Colour?", "answer": f"The {thing} is {colour}.", "evidence": [f"The {thing} is red."]}
        | {"spans": [] if colour == "red" else [[len(thing) + 8, len(thing) + 12]]}
        for thing in THINGS[:10]
        for colour in ("red", "blue")
    ]
    assert main(["train", "spans", write(tmp_path / "rows.jsonl", rows), "--out", str(tmp_path / "out")]) == 0
    assert "16 examples given by the user" in HiddenStateVerifier.from_pretrained(tmp_path / "out").model.card


def test_calibration_quietens_a_log_of_answers_without_torch(guard, tmp_path, monkeypatch, capsys):
    """In this shop every item comes with a receipt, which no document says."""
    monkeypatch.setitem(sys.modules, "torch", None)
    rows = [
        {
            "messages": [{"role": "system", "content": f"The {thing} is red."}, {"role": "user", "content": "And?"}],
            "answer": f"The {thing} is red and comes with a printed receipt.",
        }
        for thing in THINGS
    ]

    def flagged(guard):
        reviews = (guard.review([*row["messages"], {"role": "assistant", "content": row["answer"]}]) for row in rows)
        return sum(review.verification.status == "flagged" for review in reviews)

    command = ["calibrate", write(tmp_path / "log.jsonl", rows), "--answers", "--out", str(tmp_path / "out")]
    assert main([*command, "--false-alarms", "0.2"]) == 0
    calibrated = Guard(verifier=HiddenStateVerifier.from_pretrained(tmp_path / "out"))
    assert flagged(calibrated) <= 1 < flagged(guard)
    assert main(command) == 2
    assert "12 different answers are too few" in capsys.readouterr().err
