"""Writes the papers' training and test sets as files that `lqc-guard eval` and `lqc-guard train` read."""

import json
from pathlib import Path

from recipes.sources import Sources
from recipes.written import Row

_PAPER_SUBTYPES = {
    "situatedqa_geo": ("dependent", "qa_only", "edited"),
    "situatedqa_temp": ("dependent", "edited"),
    "clamber": ("LA/",),
    "coconot": ("Incomplete requests/false presuppositions", "Indeterminate requests/universal unknowns"),
}


def _labelled(row: Row) -> Row:
    label = row.get("kind") or ("false_premise" if row["flawed"] else "clear")
    return {"text": row["text"], "label": label, "source": row["source"], "history": row.get("history", [])}


def write_sets(sources: Sources, folder: Path) -> None:
    suites = sources.suite("queries")
    sets = {
        "lqc-train": [
            row
            for source, subtypes in _PAPER_SUBTYPES.items()
            for row in sources.rows(f"queries/{source}")
            if row["subtype"].startswith(subtypes)
        ],
        "lqc-test": [_labelled(row) for row in suites if row["suite"] == "paper"],
        "ordinary": [_labelled(row) for row in suites if row["suite"] == "ordinary"],
        "mushroom-train": sources.rows("answers/mushroom"),
        "mushroom-test": sources.rows("answers/mushroom", "dev"),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in sets.items():
        if rows:
            (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
