"""What `audit`, `check` and `verify` do with one answer, and what they write about it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, ClassVar

from pydantic import TypeAdapter, ValidationError

from lqc_guard import inputs, limits
from lqc_guard.audit.files.columns import Columns
from lqc_guard.audit.files.writing import PREFIX
from lqc_guard.audit.logs.exchanges import Exchange
from lqc_guard.audit.logs.reader import LOG_MARKS, Entry
from lqc_guard.errors import InputError
from lqc_guard.guard import Guard
from lqc_guard.results import METADATA_KEY, Passage, Verdict, Verification
from lqc_guard.turn import Draft, written

Result = dict[str, Any]
"""JSON. It has at least a `status` and a `reason`."""

ERROR = "error"
_VERIFICATION_FIELDS = ("status", "score", "spans", "unchecked", "reason")
_QUERY_FIELDS = ("status", "kind", "need", "score", "reason")
_NOT_VERIFIED: Result = {"status": "unverified", "spans": [], "unchecked": [], "reason": "No verifier read the answer."}
_TIMES = TypeAdapter(datetime)
_EARLIEST_YEAR = 2000
"""A number that is not a Unix time, such as 20260102 or a spreadsheet's count of days, would fall in 1970."""


def failure(error: InputError) -> Result:
    return {"status": ERROR, "reason": str(error)}


def query_status(decision: Mapping[str, Any]) -> str:
    if decision["flagged"]:
        return "flagged"
    return "clear" if decision["checked"] else "unchecked"


def utc_time(logged: Any) -> str | None:
    """From ISO 8601 or a Unix time. A date such as 01/02/2026 has two readings, and gives `None`."""
    try:
        time = _TIMES.validate_python(logged.strip() if isinstance(logged, str) else logged)
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValidationError, OverflowError):
        return None
    return time.isoformat() if time.year >= _EARLIEST_YEAR else None


class Job(ABC):
    """Its `repr` shows all that its results depend on, and it is pickled for a cluster."""

    required: ClassVar[Sequence[str]] = ("answer",)
    optional: ClassVar[Sequence[str]]
    statuses: ClassVar[Sequence[str]] = ("supported", "flagged", "unverified")
    fields: ClassVar[Sequence[str]]
    """Those of the result that are added to each row."""

    def columns(self, chosen: Mapping[str, str]) -> Columns:
        return Columns(self.required, self.optional, chosen, instead=LOG_MARKS)

    def result(self, guard: Guard, exchange: Exchange) -> Result:
        try:
            return self._judge(guard, exchange)
        except InputError as error:
            return failure(error)

    def known_result(self, exchange: Exchange) -> Result | None:
        """One that needs no model."""
        return None

    def load(self, guard: Guard) -> None:
        """Before a result that needs a model. A review never raises, so a missing model would go unnoticed."""
        guard.load()

    def row(self, entry: Entry, result: Result, names_file: bool) -> dict[str, Any] | None:
        """`None` leaves the row out."""
        added: dict[str, Any] = {"file": entry.file} if names_file else {}
        added |= {"line": entry.line, **self._about(entry.exchange)}
        added |= {name: result.get(name) for name in self.fields}
        return {**entry.columns, **{f"{PREFIX}{name}": value for name, value in added.items()}}

    def _about(self, exchange: Exchange | InputError) -> dict[str, Any]:
        """A table's own columns already say what was asked and answered."""
        return {} if isinstance(exchange, InputError) or exchange.is_tabular else _said(exchange)

    @abstractmethod
    def _judge(self, guard: Guard, exchange: Exchange) -> Result: ...


def _said(exchange: Exchange) -> dict[str, Any]:
    return {"turn": exchange.turn, "question": exchange.conversation.question, "answer": exchange.answer}


def _answer_of(exchange: Exchange) -> str:
    answer = inputs.checked_text(exchange.answer, "answer", limits.ANSWER)
    if exchange.is_tabular and not answer.strip():  # It is most often a cell that got lost.
        raise InputError("The answer is empty; fill it in, or remove the row.")
    return answer


def _review(guard: Guard, exchange: Exchange, evidence: Sequence[Passage]) -> Verdict:
    return written.review(guard.policy, exchange.conversation, Draft(_answer_of(exchange)), evidence)


@dataclass(frozen=True)
class CheckJob(Job):
    required = ("text",)
    optional = ("history", "messages", "tools")
    statuses = ("clear", "flagged", "unchecked")
    fields = _QUERY_FIELDS

    def load(self, guard: Guard) -> None:
        """A check loads only the classifier, and raises if it cannot."""

    def _judge(self, guard: Guard, exchange: Exchange) -> Result:
        decision = guard.policy.queries.decide(exchange.conversation).model_dump(mode="json")
        return {name: decision.get(name) for name in self.fields} | {"status": query_status(decision)}


@dataclass(frozen=True)
class VerifyJob(Job):
    shared_evidence: Sequence[Passage] = ()

    optional = ("question", "evidence", "messages")
    fields: ClassVar[Sequence[str]] = _VERIFICATION_FIELDS

    def load(self, guard: Guard) -> None:
        """A table needs no classifier. A chat's answer that no verifier could read is unverified, and says why."""

    def _judge(self, guard: Guard, exchange: Exchange) -> Result:
        evidence = inputs.passages([*exchange.evidence, *self.shared_evidence])
        verification: Verification | None
        if exchange.is_tabular:
            verification = guard.verify(exchange.conversation.question, _answer_of(exchange), evidence)
        else:
            verification = _review(guard, exchange, evidence).verification
        return verification.model_dump(mode="json", include=set(self.fields)) if verification else _NOT_VERIFIED


@dataclass(frozen=True)
class MushroomJob(VerifyJob):
    """Writes the submission format of Mu-SHROOM, SemEval-2025's task on hallucinated spans."""

    required = ("answer", "id")
    fields = (*_VERIFICATION_FIELDS, "scores")

    def columns(self, chosen: Mapping[str, str]) -> Columns:
        return Columns(self.required, ("question", "evidence"), chosen)

    def known_result(self, exchange: Exchange) -> Result | None:
        """A submission needs every id, so an empty answer is no fault."""
        return None if (exchange.answer or "").strip() else _NOT_VERIFIED | {"scores": []}

    def row(self, entry: Entry, result: Result, names_file: bool) -> dict[str, Any] | None:
        """The task asks for a best guess, so claims that could not be checked are labelled too."""
        if result["status"] == ERROR:
            return None
        hard = sorted([span["start"], span["end"]] for span in (*result["spans"], *result["unchecked"]))
        return {"id": entry.id, "hard_labels": hard, "soft_labels": _soft_labels(result["scores"])}


def _soft_labels(scores: Sequence[float]) -> list[dict[str, float]]:
    """Each run of characters with one probability, unless that is zero."""
    labels, start = [], 0
    for probability, run in groupby(scores):
        end = start + len(list(run))
        if probability:
            labels.append({"start": start, "end": end, "prob": probability})
        start = end
    return labels


@dataclass(frozen=True)
class AuditJob(Job):
    optional = ("question", "evidence", "messages", "history", "system", "tools", "model", "time", METADATA_KEY)
    fields = (*_VERIFICATION_FIELDS, *(f"query_{name}" for name in _QUERY_FIELDS))

    def columns(self, chosen: Mapping[str, str]) -> Columns:
        return replace(super().columns(chosen), takes_text=False)

    def known_result(self, exchange: Exchange) -> Result | None:
        return self._flattened(exchange.verdict) if exchange.verdict else None

    def row(self, entry: Entry, result: Result, names_file: bool) -> dict[str, Any] | None:
        return super().row(entry, result, names_file=True)

    def _about(self, exchange: Exchange | InputError) -> dict[str, Any]:
        if isinstance(exchange, InputError):
            return dict.fromkeys(("turn", "question", "answer", "time", "model", "tools"))
        return {**_said(exchange), "time": utc_time(exchange.time), "model": exchange.model, "tools": exchange.called}

    def _judge(self, guard: Guard, exchange: Exchange) -> Result:
        return self._flattened(_review(guard, exchange, exchange.evidence).model_dump(mode="json"))

    @staticmethod
    def _flattened(verdict: Mapping[str, Any]) -> Result:
        verification = verdict["verification"] or _NOT_VERIFIED
        query = verdict["query"] | {"status": query_status(verdict["query"])}
        result = {name: verification.get(name) for name in _VERIFICATION_FIELDS}
        return result | {f"query_{name}": query.get(name) for name in (*_QUERY_FIELDS, "scores")}
