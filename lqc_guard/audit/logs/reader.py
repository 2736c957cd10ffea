"""Reads files of any kind of log, and gives each answer with its place."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

from lqc_guard.audit.files.cells import first_at, may_be_nested
from lqc_guard.audit.files.columns import Columns, by_plain_name
from lqc_guard.audit.files.reading import Format, read_records
from lqc_guard.audit.logs.batches import CUSTOM_ID, BatchLine, batch_line
from lqc_guard.audit.logs.exchanges import Exchange, exchanges_in
from lqc_guard.audit.logs.messages import deepeval_passages
from lqc_guard.audit.logs.traces import Step, steps_in
from lqc_guard.audit.logs.transcripts import RESPONSE_MARKS
from lqc_guard.audit.logs.waiting import Located, Waiting
from lqc_guard.errors import InputError
from lqc_guard.results import METADATA_KEY

LOG_MARKS = ("messages", "user_input", CUSTOM_ID, METADATA_KEY, "run_type", "data_type", *RESPONSE_MARKS)
"""A file with one of these columns may be a log, though it lacks those of a table."""

_CONVERSATION_COLUMNS = {"text", "question", "answer", "messages"}
_PROMPT_FIELDS = ("system", "instructions")
_ROW_FAULTS = (ValueError, TypeError, AttributeError, RecursionError)
"""Besides `InputError`, what a field of an unforeseen type raises. One such row must not end a long run."""


class Entry(NamedTuple):
    """What becomes one row of the output."""

    file: str
    line: int | None
    """`None` for a fault of the whole file."""
    columns: Mapping[str, Any]
    """The user's own, to be kept."""
    exchange: Exchange | InputError
    id: Any = None
    """The cell of that column, for a command that reads one."""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass
class LogReader:
    """Gives entries in the order of the files. Batch lines, and traces without a model call, follow at the end.

    Args:
        needs_answers: Whether a conversation without an answer is a bad row.
    """

    files: Sequence[str]
    columns: Columns
    format: Format | None = None
    encoding: str | None = None
    needs_answers: bool = True

    def __iter__(self) -> Iterator[Entry]:
        self.passed_over = 0
        """Records that hold no answer, and are not meant to: tool calls, and a trace's other steps."""
        self.without_request = 0
        self.empty_files: list[str] = []
        with closing(Waiting()) as waiting:
            for file in self.files:
                yield from self._file_entries(file, waiting)
            yield from self._batch_entries(waiting)
            for located in waiting.traces_without_model_calls():
                yield from self._entries(located)

    @property
    def notices(self) -> list[str]:
        """On the reading that has just ended."""
        counted = {
            "Records without an answer, such as tool calls and a trace's inner steps": self.passed_over,
            "Batch responses whose request is in none of the files, so that it was no evidence": self.without_request,
        }
        empty = [f"{file} has no rows." for file in self.empty_files]
        return empty + [f"{what}: {count:,}." for what, count in counted.items() if count]

    def _file_entries(self, file: str, waiting: Waiting) -> Iterator[Entry]:
        line = None
        try:
            for line, record in read_records(file, self.columns, self.format, self.encoding):
                if isinstance(record, InputError):
                    yield Entry(file, line, {}, record)
                else:
                    yield from self._record_entries(Located(file, line, record, {}), waiting)
            if line is None:
                self.empty_files.append(file)
        except (InputError, OSError) as error:
            if line is None and len(self.files) == 1:
                raise
            cause = error if isinstance(error, InputError) else InputError(f"It cannot be read: {error}.")
            yield Entry(file, line and line + 1, {}, cause)

    def _record_entries(self, located: Located, waiting: Waiting) -> Iterator[Entry]:
        record = located.record
        is_read_as_table = bool(self.columns.chosen.keys() & _CONVERSATION_COLUMNS)
        try:
            if not is_read_as_table and (steps := list(steps_in(record))):
                yield from self._trace_entries(located, steps, waiting)
            elif not is_read_as_table and (line := batch_line(record)):
                yield from self._batch_line_entries(located, line, waiting)
            else:
                yield from self._entries(located._replace(row=self._table_row(record)))
        except _ROW_FAULTS as error:
            yield Entry(located.file, located.line, record, _as_input_error(error))

    def _table_row(self, record: dict[str, Any]) -> dict[str, Any]:
        row = self.columns.of(record)
        if not row.keys() & {*_CONVERSATION_COLUMNS, METADATA_KEY} and not first_at(record, *RESPONSE_MARKS):
            raise InputError(self.columns.complaint(record))
        fields = by_plain_name(record)
        if "actualoutput" in fields and "answer" in row:  # DeepEval, whose `context` is what should have been found.
            row["tools_called"] = fields.get("toolscalled")
            if "evidence" not in self.columns.chosen:
                row["evidence"] = deepeval_passages(first_at(fields, "retrievalcontext") or row.get("evidence"))
        return row

    def _trace_entries(self, located: Located, steps: Sequence[Step], waiting: Waiting) -> Iterator[Entry]:
        """A model call has the whole prompt. A trace's own input and output would repeat its answer with less."""
        for step in steps:
            at_step = located._replace(row={**step.row, **self._chosen_cells(located.record)})
            if step.part == "model call":
                waiting.note_model_call(step.trace)
                yield from self._entries(at_step)
            elif step.part == "whole trace":
                waiting.add("trace", step.trace, at_step._replace(record=_without_bulk(located.record)))
            else:
                self.passed_over += 1

    def _batch_line_entries(self, located: Located, line: BatchLine, waiting: Waiting) -> Iterator[Entry]:
        row = {"question": line.request, "answer": line.response, **self._chosen_cells(located.record)}
        located = located._replace(record=_without_bulk(located.record), row=row)
        if line.request and line.response:
            yield from self._entries(located)
        else:
            waiting.add("request" if line.request else "response", line.custom_id, located)

    def _chosen_cells(self, record: Mapping[str, Any]) -> dict[str, Any]:
        chosen = self.columns.chosen
        return Columns(list(chosen), chosen=chosen).of(record)

    def _batch_entries(self, waiting: Waiting) -> Iterator[Entry]:
        for response in waiting.responses():
            try:
                request = waiting.request_for(str(response.record[CUSTOM_ID]), response)
            except InputError as error:
                yield Entry(response.file, response.line, response.record, error)
                continue
            self.without_request += request is None
            asked = {"question": request.row["question"]} if request else {}
            yield from self._entries(response._replace(row=response.row | asked))
        for request in waiting.unanswered_requests():
            yield from self._entries(request)

    def _entries(self, located: Located) -> Iterator[Entry]:
        file, line, record, row = located
        light = _without_bulk(record)
        try:
            for exchange in self._wanted(exchanges_in(row, record)):
                yield Entry(file, line, record if exchange.is_tabular else light, exchange, row.get("id"))
        except _ROW_FAULTS as error:
            yield Entry(file, line, record, _as_input_error(error))

    def _wanted(self, exchanges: Iterator[Exchange]) -> Iterator[Exchange]:
        has_any = has_wanted = False
        for exchange in exchanges:
            has_any = True
            if exchange.answer is not None or exchange.verdict or not self.needs_answers:
                has_wanted = True
                yield exchange
        if has_any and not has_wanted:
            raise InputError("There is no answer to review; add the assistant's message, or the batch's output file.")
        self.passed_over += not has_any


def _as_input_error(error: Exception) -> InputError:
    if isinstance(error, InputError):
        return error
    return InputError(f"A field of the row has a type that its format does not allow ({error!r:.120}).")


def _is_bulk(name: str, cell: Any) -> bool:
    if name == CUSTOM_ID:  # It ties a response to its request, and users may write it as JSON.
        return False
    return name in _PROMPT_FIELDS or may_be_nested(cell)


def _without_bulk(record: Mapping[str, Any]) -> dict[str, Any]:
    """A conversation has many rows, and is not repeated in each."""
    return {name: cell for name, cell in record.items() if not _is_bulk(name, cell)}
