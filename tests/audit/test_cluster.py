"""Real Ray clusters, each in a network namespace of its own."""

import json
from pathlib import Path

import pytest

from lqc_guard import Guard
from lqc_guard.audit import audit
from lqc_guard.errors import InputError
from tests.audit import namespace
from tests.audit.logs import BAD, EVIDENCE, FLAWED, QUESTION, chat, logged_verdict, read_lines, write_lines
from tests.audit.on_ray import FATAL_ANSWER, FatalRetriever

PATIENCE = 600
RECORDS = [
    chat(EVIDENCE, FLAWED, "Which country?", QUESTION, BAD),
    "{oops",
    logged_verdict(),
    *(chat(EVIDENCE, f"Hello, I am guest {number}.", "Welcome!") for number in range(5)),
    chat(EVIDENCE, QUESTION, EVIDENCE),
    {"question": "Who wrote Hamlet?", "answer": "Shakespeare wrote Hamlet."},  # The retriever is asked about this one.
]


@pytest.fixture
def on_ray(tmp_path):
    if namespace.is_refused():
        pytest.skip("this system refuses to make a network namespace")
    return lambda scenario: namespace.run_module("tests.audit.on_ray", scenario, tmp_path, timeout=PATIENCE)


def test_rays_rows_are_those_of_one_process_though_a_worker_is_killed(on_ray, guard, tmp_path):
    guard.load()  # The cache is filled while there is a network.
    log = write_lines(tmp_path / "log.jsonl", RECORDS)
    short = write_lines(tmp_path / "short.jsonl", [chat(EVIDENCE, QUESTION, BAD)])
    on_ray("one death")
    facts = json.loads((tmp_path / "facts.json").read_text())
    victim = json.loads((tmp_path / "victim").read_text())
    assert victim["pid"] != facts["driver"]
    assert victim["home"] == str(Path.home())

    audit(log, tmp_path / "here.jsonl", guard=Guard(retriever=FatalRetriever(tmp_path / "victim")))
    rows = read_lines(tmp_path / "killed.jsonl")
    assert rows == read_lines(tmp_path / "here.jsonl")
    assert {row["lqc_status"] for row in rows} == {"supported", "flagged", "unverified", "error"}
    audit(short, tmp_path / "here.jsonl")
    assert read_lines(tmp_path / "joined.jsonl") == read_lines(tmp_path / "here.jsonl")
    assert facts["attempts"] == 0
    assert set(facts["listening"]) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def test_a_row_that_kills_every_worker_is_an_error_and_its_neighbours_are_reviewed(on_ray, tmp_path):
    answers = ["One.", FATAL_ANSWER, "Three.", "Four.", "Five.", "Six."]
    write_lines(tmp_path / "log.jsonl", [{"question": QUESTION, "answer": answer} for answer in answers])
    on_ray("fatal row")
    rows = read_lines(tmp_path / "out.jsonl")
    assert [row["lqc_status"] for row in rows] == ["supported", "error", *["supported"] * 4]
    assert "Ray worker" in rows[1]["lqc_reason"]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [({"ray": "ray://127.0.0.1:1"}, "--ray auto"), ({"ray": True, "actors": 0}, "1 or more"), ({"ray": True}, "twice")],
)
def test_what_ray_cannot_do_is_refused_before_it_starts(options, remedy):
    with pytest.raises(InputError, match=remedy):
        audit("-", **options)
