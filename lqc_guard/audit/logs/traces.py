"""The runs that LangSmith exports, and the observations and traces of Langfuse."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from lqc_guard.audit.files.cells import first_at, parsed
from lqc_guard.audit.files.columns import by_plain_name
from lqc_guard.audit.logs.transcripts import Row

Part = Literal["model call", "whole trace", "other"]

_MODEL_RUNS = ("llm", "chat_model")
_GENERATION = "GENERATION"
_OBSERVATIONS = ("SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL")
_LANGFUSE_TRACE_FIELDS = {"bookmarked", "htmlpath", "observations"}


class Step(NamedTuple):
    part: Part
    trace: str
    row: Row


def steps_in(record: Mapping[str, Any]) -> Iterator[Step]:
    """The record itself and the steps nested in it; nothing if it is not from a trace."""
    fields = by_plain_name(record)  # Langfuse writes names in camelCase or snake_case, by the kind of export.
    if step := _langsmith_run(fields) or _langfuse_record(fields):
        yield step
        children = parsed(first_at(fields, "childruns", "observations"))
        for child in children if isinstance(children, list) else ():
            if isinstance(child, dict):
                yield from (inner._replace(trace=step.trace) for inner in steps_in(child))


def _langsmith_run(fields: dict[str, Any]) -> Step | None:
    if not fields.keys() >= {"runtype", "inputs"}:
        return None
    row = {
        "question": _decoded(fields["inputs"]),
        "answer": _decoded(fields.get("outputs")),
        "tools": first_at(fields, "extra.invocation_params.tools"),
        "model": first_at(fields, "extra.metadata.ls_model_name", "extra.invocation_params.model"),
        "time": fields.get("starttime"),
    }
    failure = first_at(fields, "error")
    part = _part(fields["runtype"] in _MODEL_RUNS, parent=first_at(fields, "parentrunid"))
    return Step(part, str(first_at(fields, "traceid", "id")), _unless_failed(row, failure))


def _langfuse_record(fields: dict[str, Any]) -> Step | None:
    row = {
        "question": _decoded(fields.get("input")),
        "answer": _decoded(fields.get("output")),
        "model": first_at(fields, "model", "providedmodelname"),
        "time": first_at(fields, "starttime", "timestamp"),
    }
    if fields.keys() >= {"traceid", "input"} and fields.get("type") in (_GENERATION, *_OBSERVATIONS):
        failure = first_at(fields, "statusmessage") if fields.get("level") == "ERROR" else None
        part = _part(fields["type"] == _GENERATION, parent=first_at(fields, "parentobservationid"))
        return Step(part, str(fields["traceid"]), _unless_failed(row, failure))
    if fields.keys() >= {"traceid", "datatype", "value"}:  # A score, which is exported beside the observations.
        return Step("other", str(fields["traceid"]), {})
    if fields.keys() >= {"id", "timestamp", "input"} and fields.keys() & _LANGFUSE_TRACE_FIELDS:
        return Step("whole trace", str(fields["id"]), row)
    return None


def _part(is_model_call: bool, parent: Any) -> Part:
    if is_model_call:
        return "model call"
    return "other" if parent else "whole trace"


def _unless_failed(row: Row, failure: Any) -> Row:
    return {**row, "answer": {"error": failure}} if failure else row


def _decoded(cell: Any) -> Any:
    """Exports write an input or output as JSON, even one that is a string."""
    if isinstance(cell, str) and cell.startswith('"'):
        with suppress(ValueError):
            cell = json.loads(cell)
    return parsed(cell)
