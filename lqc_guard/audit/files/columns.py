"""Finds the columns that a command needs among those that a file has."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from lqc_guard.audit.files.cells import at_path
from lqc_guard.errors import InputError

_OTHER_NAMES = {
    "text": ("query", "prompt", "question", "message", "input", "model_input"),
    "question": ("query", "prompt", "input", "user_input", "model_input"),
    "answer": ("response", "reply", "output", "completion", "model_output_text"),
    "evidence": ("context", "contexts", "retrieved_contexts", "passage", "passages", "documents"),
}
"""A file with two of these for one column is ambiguous."""
_LAST_RESORTS = {
    "text": ("user_input", "inputs", "request", "request_body"),
    "question": ("inputs", "request", "request_body"),
    "answer": ("actual_output", "outputs", "response_body"),
    "evidence": ("retrieval_context",),
    "messages": ("conversations", "conversation", "turns"),
    "system": ("system_prompt",),
    "model": ("model_name", "provided_model_name"),
    "time": ("timestamp", "start_time", "created_at", "created", "date"),
}
"""Of these, the first that a file has is taken."""
_REMEMBERED_NAMES, _REMEMBERED_HEADERS = 4096, 8


@lru_cache(_REMEMBERED_NAMES)
def plain(name: str) -> str:
    """Case, spaces and punctuation do not count in a column's name."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def by_plain_name(record: Mapping[str, Any]) -> dict[str, Any]:
    return {plain(name): value for name, value in record.items()}


@lru_cache(_REMEMBERED_HEADERS)
def _plain_names(names: tuple[str, ...]) -> list[str]:
    """A header is searched many times for each row, and a wide one has more names than `plain` remembers."""
    return [plain(name) for name in names]


@dataclass(frozen=True)
class Columns:
    required: Sequence[str]
    optional: Sequence[str] = ()
    chosen: Mapping[str, str] = field(default_factory=dict)
    """The file's name or dotted path for a column, where the user gave it. Such a column is required."""
    instead: Sequence[str] = ()
    """A file that has one of these columns need not have the required ones."""
    takes_text: bool = True
    """Whether a file may be plain text, if only one column is required."""

    def __post_init__(self) -> None:
        if unknown := set(self.chosen) - {*self.required, *self.optional}:
            known = ", ".join([*self.required, *self.optional])
            raise InputError(f"--column names {min(unknown)!r}, which this command does not read; it reads {known}.")

    @property
    def of_plain_text(self) -> str | None:
        """The column that a line of plain text fills."""
        return self.required[0] if self.takes_text and len(self.required) == 1 else None

    def _candidates(self, column: str, names: Collection[str]) -> list[str]:
        if column in self.chosen:
            name = self.chosen[column]
            if name in names:
                return [name]
            tiers = [{plain(name)}, {plain(name.partition(".")[0])}]
        else:
            own = {*map(plain, (*self.required, *self.optional))}
            others = {*map(plain, _OTHER_NAMES.get(column, ()))} - own
            tiers = [{plain(column)}, others, *({plain(name)} for name in _LAST_RESORTS.get(column, ()))]
        plain_names = _plain_names(tuple(names))
        for tier in tiers:
            if not tier.isdisjoint(plain_names):
                return [name for name, plain_name in zip(names, plain_names) if plain_name in tier]
        return []

    def missing(self, names: Collection[str]) -> list[str]:
        is_excused = any(self._candidates(column, names) for column in self.instead)
        needed = self.chosen if is_excused else (*self.required, *self.chosen)
        return [column for column in needed if not self._candidates(column, names)]

    def complaint(self, names: Collection[str]) -> str:
        """What to say of names that lack a column."""
        column = (self.missing(names) or self.required)[0]
        return (
            f"There is no column {self.chosen.get(column, column)!r} among {list(names)!s:.200}; "
            f"name the right one with --column {column}=NAME."
        )

    def among(self, names: Collection[str], null: Collection[str] = ()) -> dict[str, str]:
        """The file's name for each column that it has. A name that is `null` gives way to one that is not."""
        if self.missing(names):
            raise InputError(self.complaint(names))
        found = {}
        for column in (*self.required, *self.optional):
            candidates = self._candidates(column, names)
            candidates = [name for name in candidates if name not in null] or candidates[:1]
            if len(candidates) > 1:
                raise InputError(
                    f"Each of the columns {candidates} could be the {column}; choose with --column {column}=NAME."
                )
            if candidates:
                found[column] = candidates[0]
        return found

    def of(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """The record's cells, under the names that were asked for."""
        found = self.among(record, null=[name for name, value in record.items() if value is None])
        return {column: self._cell(column, name, record[name]) for column, name in found.items()}

    def _cell(self, column: str, name: str, value: Any) -> Any:
        chosen = self.chosen.get(column, name)
        if plain(chosen) == plain(name):
            return value
        try:
            return at_path(value, chosen.partition(".")[2])
        except LookupError:
            raise InputError(f"The row has nothing at {chosen!r}, which --column names as the {column}.") from None
