"""Finds the columns that a command needs among those that a file has."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lqc_guard.errors import InputError

_OTHER_NAMES = {
    "text": ("query", "prompt", "question", "message", "input", "model_input"),
    "question": ("query", "prompt", "input", "user_input", "model_input"),
    "answer": ("response", "reply", "output", "completion", "model_output_text"),
    "evidence": ("context", "contexts", "retrieved_contexts", "passage", "passages", "documents"),
}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name


class Row(dict[str, Any]):
    """A record, with the columns that were asked for under the names that were asked for."""

    def __init__(self, as_written: Mapping[str, Any], found: Mapping[str, str]) -> None:
        super().__init__({**as_written, **{column: as_written[name] for column, name in found.items()}})
        self.as_written = as_written


@dataclass(frozen=True)
class Columns:
    required: Sequence[str]
    optional: Sequence[str]
    chosen: Mapping[str, str]
    """The file's name for a column, where the user gave it. Such a column is required."""

    def __post_init__(self) -> None:
        if unknown := set(self.chosen) - {*self.required, *self.optional}:
            known = ", ".join([*self.required, *self.optional])
            raise InputError(f"--column names {min(unknown)!r}, which this command does not read; it reads {known}.")

    def _candidates(self, column: str, names: Sequence[str]) -> list[str]:
        if column in self.chosen:
            if self.chosen[column] in names:
                return [self.chosen[column]]
            return [name for name in names if _plain(name) == _plain(self.chosen[column])]
        others = {*map(_plain, _OTHER_NAMES.get(column, ()))} - {*map(_plain, (*self.required, *self.optional))}
        return [n for n in names if _plain(n) == _plain(column)] or [n for n in names if _plain(n) in others]

    def missing(self, names: Sequence[str]) -> list[str]:
        return [column for column in (*self.required, *self.chosen) if not self._candidates(column, names)]

    def complaint(self, names: Sequence[str]) -> str:
        """What to say of names that lack a column."""
        column = self.missing(names)[0]
        return (
            f"There is no column {self.chosen.get(column, column)!r} among {names!s:.200}; "
            f"name the right one with --column {column}=NAME."
        )

    def among(self, given: Iterable[str]) -> dict[str, str]:
        """The file's name for each column that it has. Case, spaces and punctuation do not count."""
        names = list(given)
        if self.missing(names):
            raise InputError(self.complaint(names))
        found = {}
        for column in (*self.required, *self.optional):
            candidates = self._candidates(column, names)
            if len(candidates) > 1:
                raise InputError(
                    f"Each of the columns {candidates} could be the {column}; choose with --column {column}=NAME."
                )
            if candidates:
                found[column] = candidates[0]
        return found
