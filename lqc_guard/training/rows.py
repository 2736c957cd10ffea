"""Examples from the rows of users' files."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from lqc_guard import inputs, limits
from lqc_guard.conversation import Conversation
from lqc_guard.errors import InputError
from lqc_guard.query.reading import utterances
from lqc_guard.results import KINDS
from lqc_guard.training.examples import AnswerExample, QueryExample

CLEAR_LABELS = ("clear", "ordinary")
_SPANS = TypeAdapter(list[tuple[int, int, float]])


def _decoded(value: Any) -> Any:
    """A CSV cell holds a list as JSON."""
    if isinstance(value, str) and value.strip():
        return json.loads(value)
    return value or []


def query_example(row: Mapping[str, Any]) -> QueryExample:
    text = inputs.checked_text(row.get("text"), "query", limits.QUERY)
    label = "_".join(str(row.get("label")).lower().replace("-", " ").split())
    if label not in (*KINDS, *CLEAR_LABELS):
        raise InputError(f"The label {row.get('label')!r:.40} is unknown; use one of: clear, {', '.join(KINDS)}.")
    try:
        said = Conversation.read(_decoded(row.get("history")), _decoded(row.get("tools")))
    except json.JSONDecodeError as error:
        raise InputError("The history or the tools are not JSON; write lists of messages and of schemas.") from error
    labels: dict[str, float] = {kind: float(kind == label) for kind in KINDS}
    return QueryExample(text, labels, str(row.get("source") or ""), history=utterances(said.messages), tools=said.tools)


def answer_example(row: Mapping[str, Any]) -> AnswerExample:
    """Soft labels, where there are any, take the place of `spans`."""
    question = inputs.checked_text(row.get("question") or "", "question", limits.QUERY)
    answer = inputs.checked_text(row.get("answer"), "answer", limits.ANSWER)
    try:
        soft = [(label["start"], label["end"], label["prob"]) for label in _decoded(row.get("soft_labels"))]
        labelled = _SPANS.validate_python(soft or [(*pair, 1) for pair in _decoded(row.get("spans"))])
    except (ValidationError, ValueError, TypeError, KeyError) as error:
        raise InputError("The spans cannot be read; write them as [[start, end], ...].") from error
    if outside := [(start, end) for start, end, _ in labelled if not 0 <= start <= end <= len(answer)]:
        raise InputError(f"The span {outside[0]} is not within the answer's {len(answer)} characters; correct it.")
    evidence = inputs.passages(row.get("evidence"))
    spans = {(start, end): probability for start, end, probability in labelled}
    source, lang = (str(row.get(name) or "") for name in ("source", "lang"))
    return AnswerExample(question, answer, evidence, spans, source, lang.lower())
