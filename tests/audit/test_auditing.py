import os
import subprocess
import sys
import tracemalloc

import pytest

from lqc_guard import Guard
from lqc_guard.audit import audit
from lqc_guard.audit.jobs import AuditJob
from lqc_guard.audit.journal import open_journal
from lqc_guard.audit.logs.exchanges import exchanges_in
from lqc_guard.errors import InputError
from tests.audit.logs import BAD, EVIDENCE, QUESTION, chat, logged_verdict, read_lines, write_lines

NUMBERED = [{"question": f"Who runs ferry {number}?", "answer": f"Answer {number}."} for number in range(5)]
KILLED_AT_THE_THIRD = """
import os, sys
from lqc_guard import Guard
from lqc_guard.audit import audit
from lqc_guard.audit.journal import Journal

def put(journal, key, result, put=Journal.put):
    put(journal, key, result)
    if journal.count() >= 3:
        os._exit(9)

Journal.put = put
audit(*sys.argv[1:], guard=Guard(classifier=False, verifier=False))
"""


@pytest.fixture
def reviewed(monkeypatch):
    """The answers that have been reviewed. The one that `reviewed.stops_at` names interrupts the run instead."""

    class Reviewed(list):
        stops_at = None

    answers, review = Reviewed(), AuditJob.result

    def counted(job, guard, exchange):
        if exchange.answer == answers.stops_at:
            raise KeyboardInterrupt
        result = review(job, guard, exchange)
        answers.append(exchange.answer)
        return result

    monkeypatch.setattr(AuditJob, "result", counted)
    return answers


def modelless(**options):
    return Guard(classifier=False, verifier=False, **options)


def test_rows_hold_the_verdicts_of_review(guard, tmp_path):
    unknowable = "What will people eat for breakfast in the year 2900?"
    record = chat(EVIDENCE, unknowable, "Nobody knows.", QUESTION, BAD, id="c1", model="small", timestamp=1772442000)
    log, said = write_lines(tmp_path / "log.jsonl", ["{oops", record]), []
    summary = audit(log, tmp_path / "out.jsonl", guard=Guard(on_flagged="withhold"), notify=said.append)
    bad, first, second = read_lines(tmp_path / "out.jsonl")

    assert [(row["lqc_line"], row["lqc_turn"]) for row in (bad, first, second)] == [(1, None), (2, 1), (2, 2)]
    assert (bad["lqc_status"], said[0].split()[0]) == ("error", f"{log}:1:")
    assert (first["lqc_query_status"], first["lqc_query_kind"]) == ("flagged", "unanswerable")
    verdict = guard.review(record["messages"]).model_dump(mode="json")
    assert second == {
        "id": "c1",
        "model": "small",
        "timestamp": 1772442000,
        **{"lqc_file": str(log), "lqc_line": 2, "lqc_turn": 2, "lqc_question": QUESTION, "lqc_answer": BAD},
        **{"lqc_time": "2026-03-02T09:00:00+00:00", "lqc_model": "small", "lqc_tools": []},
        **{f"lqc_{name}": verdict["verification"][name] for name in ("score", "spans", "unchecked", "reason")},
        **{f"lqc_query_{name}": verdict["query"].get(name) for name in ("kind", "need", "score", "reason")},
        **{"lqc_status": "flagged", "lqc_query_status": "clear"},
    }
    assert summary.statuses == {"error": 1, first["lqc_status"]: 1, "flagged": 1}


def test_each_query_is_assessed_once(guard, tmp_path, monkeypatch):
    assessed, assess = [], guard.classifier.assess
    monkeypatch.setattr(guard.classifier, "assess", lambda query, *args: assessed.append(query) or assess(query, *args))
    audit(write_lines(tmp_path / "log.jsonl", NUMBERED[:1]), report=tmp_path / "r.html", guard=Guard(verifier=False))
    assert [query.text for query in assessed] == [NUMBERED[0]["question"]]


def test_a_folder_is_read_through_its_links_and_past_what_is_no_file(tmp_path):
    logs, elsewhere = tmp_path / "logs", tmp_path / "elsewhere"
    for folder in (logs, elsewhere):
        folder.mkdir()
        write_lines(folder / "log.jsonl", NUMBERED[:1])
    (logs / "may").symlink_to(elsewhere)
    (logs / "broken.jsonl").symlink_to("nowhere")
    os.mkfifo(logs / "pipe.jsonl")
    summary = audit(logs, guard=modelless())
    assert summary.statuses == {"unverified": 2}
    assert sorted(notice.split()[0] for notice in summary.notices) == [f"{logs}/broken.jsonl", f"{logs}/pipe.jsonl"]


def test_logged_verdicts_are_not_reviewed_again(reviewed, tmp_path):
    query = {"flagged": True, "kind": "incomplete", "need": "place", "score": 0.9}
    records = [logged_verdict("supported", query=query, **chat(EVIDENCE, QUESTION, BAD)), logged_verdict()]
    records[1]["lqc_guard"]["verification"] = None
    audit(write_lines(tmp_path / "log.jsonl", records), tmp_path / "out.jsonl")
    rows = read_lines(tmp_path / "out.jsonl")
    assert [(row["lqc_status"], row["lqc_query_need"]) for row in rows] == [
        ("supported", "place"),
        ("unverified", None),
    ]
    assert reviewed == []


def test_an_interrupted_run_resumes_though_the_log_has_changed(reviewed, tmp_path):
    log, out = write_lines(tmp_path / "log.jsonl", NUMBERED[1:]), tmp_path / "out.jsonl"
    reviewed.stops_at = NUMBERED[-1]["answer"]
    with pytest.raises(KeyboardInterrupt):
        audit(log, out, guard=modelless())
    assert (len(reviewed), out.exists()) == (3, False)

    reviewed.stops_at = None
    audit(write_lines(log, NUMBERED), out, guard=modelless())
    answers = [row["answer"] for row in NUMBERED]
    assert sorted(reviewed) == [row["lqc_answer"] for row in read_lines(out)] == answers
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.jsonl", "out.jsonl"]


def test_a_killed_run_resumes_in_another_process(reviewed, tmp_path):
    log, out, said = write_lines(tmp_path / "log.jsonl", NUMBERED), tmp_path / "out.jsonl", []
    assert subprocess.run([sys.executable, "-c", KILLED_AT_THE_THIRD, log, out], timeout=120).returncode == 9
    audit(log, out, guard=modelless(), notify=said.append)
    assert len(reviewed) <= 2
    assert said == [f"Resuming. Verdicts kept from the earlier run: {5 - len(reviewed)}."]
    assert len(read_lines(out)) == 5
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.jsonl", "out.jsonl"]


def test_verdicts_are_kept_only_for_the_same_settings(guard, tmp_path):
    def key(guard):
        with open_journal(None, AuditJob(), guard) as journal:
            return journal.key(exchange)

    [exchange] = exchanges_in(NUMBERED[0], {})
    moved = guard.classifier.with_thresholds({"incomplete": 0.9})
    guards = [Guard(), Guard(strictness=0.6), Guard(sensitivity=0.6), Guard(classifier=guard.classifier)]
    assert len({*map(key, guards), key(Guard(classifier=moved)), key(modelless())}) == 6
    assert key(Guard()) == key(Guard(on_flagged="redact"))


def test_two_runs_cannot_write_one_output(tmp_path):
    log, out = write_lines(tmp_path / "log.jsonl", NUMBERED), tmp_path / "out.jsonl"
    with open_journal(out, AuditJob(), modelless()), pytest.raises(InputError, match="Another run"):
        audit(log, out, guard=modelless())


def test_memory_is_flat_at_ten_times_the_rows(tmp_path, monkeypatch):
    def peak(rows):
        records = [{"question": "Why?", "answer": f"{number} {'word ' * 400}"} for number in range(rows)]
        log = write_lines(tmp_path / "log.jsonl", records)
        tracemalloc.start()
        try:
            assert audit(log, tmp_path / "out.csv", guard=modelless()).statuses.total() == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    monkeypatch.setenv("LQC_GUARD_THREADS", "1")  # A chunk grows with the threads.
    peak(1)  # The imports are not counted.
    assert peak(500) - peak(50) < 450 * 2000 / 4  # The answers of the 450 further rows have 2,000 characters each.
