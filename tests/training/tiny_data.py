"""A few rows of `data/`, and made-up rows in the formats of the public sets and the dev suites."""

import gzip
import json

from recipes.written import WRITTEN, rows_by_file, split_of

_LINES, _TWINS = 24, 4
_CONVERSATIONS = {("train", True): 4, ("train", False): 4, ("dev", True): 28, ("dev", False): 15}
"""By split, and by whether they are in English. The thresholds' false-alarm rates need so many held-out ones."""


def _write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = "".join(f"{line}\n" for line in lines).encode()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def _shortest(rows, count):
    return sorted(map(json.dumps, rows), key=len)[:count]


def write_written(folder):
    for path in WRITTEN.rglob("*.txt"):
        _write(folder / path.relative_to(WRITTEN), path.read_text("utf-8").splitlines()[:_LINES])
    for name in ("twins", "conversations/short"):
        for stem, rows in rows_by_file(name).items():
            _write(folder / name / f"{stem}.jsonl", _shortest(rows, _TWINS))
    apps = rows_by_file("scenes")["commerce"]
    chosen = [next(app for app in apps if split_of(app["domain"]) == split) for split in ("train", "dev")]
    _write(folder / "scenes" / "commerce.jsonl", map(json.dumps, chosen))
    rows = [row for rows in rows_by_file("conversations").values() for row in rows if row["suite"] != "chat"]
    lines = []
    for (split, english), count in _CONVERSATIONS.items():
        own = (row for row in rows if split_of(row["source"]) == split and (row["lang"] == "en") == english)
        lines += _shortest(own, count)
    _write(folder / "conversations" / "few.jsonl", lines)


def _query(text, label="clear", **more):
    return {"text": text, "label": label, "split": "train", **more}


def _answer(answer, spans, lang="en", **more):
    evidence = ["The ferry leaves Oban at 9 and carries 40 cars."]
    return {"question": "And the ferry?", "answer": answer, "evidence": evidence, "spans": spans, "lang": lang, **more}


def _passage(number, answer, lang):
    context = "Ada built the mill. Ben sold it."
    found = {"answers": [answer], "answer_starts": [context.index(answer)]}
    return {"id": number, "lang": lang, "question": "Who was it?", "context": context, **found}


def _conversation(suite, kind, answer):
    said = [("system", "The ferry leaves Oban at 9 and carries 40 cars."), ("user", "How many cars fit on the ferry?")]
    messages = [{"role": role, "content": content} for role, content in said]
    return {"suite": suite, "kind": kind, "lang": "en", "messages": messages, "answer": answer}


_HISTORY = [{"role": "user", "content": "Tell me about Oban."}, {"role": "assistant", "content": "It is a port."}]
_RIGHT, _WRONG = _answer("It carries 40 cars.", []), _answer("It carries 75 cars.", [[11, 13]])
_SOFT = _WRONG | {"soft_labels": [{"start": 11, "end": 13, "prob": 0.9}]}
PUBLIC = {
    "queries/situatedqa_geo": [
        _query("when do ferries stop running", "incomplete", subtype="dependent"),
        _query("when do ferries stop running in oban", subtype="edited"),
    ],
    "queries/kuq": [_query("What will my ferry be called in 2090?", "unanswerable", subtype="future unknown")],
    "queries/clinc150": [_query("set a timer for the ferry", "ordinary")],
    "queries/qrecc": [
        _query("Is it old?", subtype="needs_rewrite", rewrite="Is Oban old?", history=_HISTORY, source="qrecc")
    ],
    "queries/sgd": [_query("Two tickets, please.", history=_HISTORY)],
    "queries/dolly": [_query("Describe a ferry.", "ordinary", split="dev")],
    "answers/mushroom": [_SOFT, _SOFT | {"lang": "de"}],
    "answers/mushroom_model_labelled": [_WRONG | {"evidence": []}],
    "answers/ragtruth": [_RIGHT, _WRONG],
    "answers/faithjudge": [_RIGHT, _WRONG | {"spans": [[0, 19]], "quoted_spans": [[11, 13]]}],
    "answers/mfava": [_RIGHT | {"lang": "de"}],
    "passages/xquad": [_passage(0, "Ada", "en"), _passage(0, "Ada", "de"), _passage(1, "Ben", "de")],
}
SUITES = {
    "queries": [
        {"suite": "ordinary", "source": "ifeval", "flawed": False, "text": "Who wrote Hamlet?"},
        {"suite": "ordinary", "source": "dolly", "flawed": False, "text": "Why is the sky blue?"},
        {"suite": "paper", "source": "geo", "flawed": True, "text": "What is the legal drinking age?"},
        {"suite": "paper", "source": "geo", "flawed": False, "text": "What is the legal drinking age in Peru?"},
        {"suite": "tasks", "source": "shop", "flawed": True, "text": "Make it red.", "need": "referent"},
        {"suite": "tasks", "source": "shop", "flawed": False, "text": "Make my logo red.", "need": "referent"},
    ],
    "conversations": [
        _conversation("rag", "number", "It carries ⟦40|75⟧ cars."),
        _conversation("chat", "none", "You are welcome!"),
    ],
    "answers": [
        *(row | {"suite": "ragtruth", "source": "qa"} for row in (_RIGHT, _WRONG)),
        _SOFT | {"suite": "mushroom", "source": "en"},
    ],
}


def write_public(folder):
    for name, rows in PUBLIC.items():
        _write(folder / f"{name}.jsonl.gz", map(json.dumps, rows))
    for name, rows in SUITES.items():
        _write(folder / "suites" / f"{name}.jsonl", map(json.dumps, rows))
