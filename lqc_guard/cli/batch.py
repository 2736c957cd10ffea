"""Runs `check` or `verify` over a whole file: in order, a chunk at a time, and past bad rows."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Generic, TypeVar

from lqc_guard.cli import table_output
from lqc_guard.cli.columns import Row
from lqc_guard.cli.exit_codes import Exit, gravest
from lqc_guard.cli.table_output import Record
from lqc_guard.cli.tables import Rows, add_table_options, read_rows, table_options
from lqc_guard.cli.terminal import tell
from lqc_guard.errors import InputError

Result = TypeVar("Result")

_PREFIX = "lqc_"
_SEPARATORS = {".csv": ",", ".tsv": "\t"}


@dataclass(frozen=True)
class Job(Generic[Result]):
    """What one command does with a file."""

    columns: Sequence[str]
    optional: Sequence[str]
    arguments: Callable[[Row], tuple[Any, ...]]
    """One row's arguments. It raises `InputError` for a row that `judge` would refuse."""
    judge: Callable[..., list[Result]]
    """The guard's batch method."""
    chunk: int
    exit_code: Callable[[Result], Exit]
    statuses: dict[Exit, str]
    fields: Sequence[str]
    """The result's fields that are added to each row."""
    record: Callable[[Row, Result], Record] | None = None
    """Makes the whole output row instead, in which case bad rows are left out."""


def add_file_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("whole files")
    group.add_argument("--file", metavar="FILE", help="CSV, JSON Lines or plain text; - reads standard input")
    group.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help=".csv, .tsv or .jsonl (default: JSON Lines, printed)"
    )
    add_table_options(group)
    return group


def refuse_file_options(args: argparse.Namespace, *more: str) -> None:
    if given := [name for name in ("output", "format", "column", *more) if getattr(args, name)]:
        raise InputError(f"--{given[0]} applies to a whole file; name one with --file, or leave it out.")


def run_file(args: argparse.Namespace, job: Job[Any]) -> Exit:
    separator = _SEPARATORS.get(args.output.suffix.lower()) if args.output else None
    if args.output and not separator and args.output.suffix.lower() not in (".jsonl", ".ndjson"):
        raise InputError(f"The format of {args.output} is not clear from its name; end it in .csv, .tsv or .jsonl.")
    if separator and job.record:
        raise InputError(f"This format is JSON Lines; give --output a name such as {args.output.stem}.jsonl.")
    counts: Counter[Exit] = Counter()
    rows = read_rows(args.file, job.columns, job.optional, **table_options(args))
    # Excel reads a CSV file as UTF-8 only if it has a byte-order mark.
    with table_output.open_output(args.output, args.file, "utf-8-sig" if separator else "utf-8") as file:
        records = _records(args, job, rows, counts)
        if separator:
            added = [f"{_PREFIX}{name}" for name in ("line", "status", *job.fields)]
            table_output.write_csv(file, records, added, separator)
        else:
            table_output.write_json_lines(file, records)
        if counts.total() == counts[Exit.ERROR]:
            raise InputError(f"{args.file} has no usable rows, so nothing was checked.")
    names = {**job.statuses, Exit.ERROR: "with errors"}
    tally = ", ".join(f"{counts[code]:,} {name}" for code, name in names.items() if counts[code])
    tell(f"{counts.total():,} {'row' if counts.total() == 1 else 'rows'}: {tally}.")
    return gravest(counts)


def _records(args: argparse.Namespace, job: Job[Any], rows: Rows, counts: Counter[Exit]) -> Iterator[Record]:
    for line, row, result in _with_progress(_judged(job, rows), printing=args.output is None):
        if isinstance(result, InputError):
            counts[Exit.ERROR] += 1
            tell(f"{args.file}:{line}: {result}")
            added: Record = {"status": "error", "reason": str(result)}
        else:
            counts[code := job.exit_code(result)] += 1
            added = {"status": job.statuses[code], **result.model_dump(mode="json", include=set(job.fields))}
        if not job.record:
            added = {"line": line, **dict.fromkeys(("status", *job.fields)), **added}
            yield {**(row.as_written if row else {}), **{f"{_PREFIX}{name}": value for name, value in added.items()}}
        elif row and not isinstance(result, InputError):
            yield job.record(row, result)


def _judged(job: Job[Result], rows: Rows) -> Iterator[tuple[int, Row | None, Result | InputError]]:
    while chunk := list(islice(rows, job.chunk)):
        calls = [_arguments(job, row) for _, row in chunk]
        usable = [call for call in calls if not isinstance(call, InputError)]
        results = iter(job.judge(*zip(*usable)) if usable else ())
        for (line, row), call in zip(chunk, calls):
            yield line, row if isinstance(row, Row) else None, call if isinstance(call, InputError) else next(results)


def _arguments(job: Job[Any], row: Row | InputError) -> tuple[Any, ...] | InputError:
    try:
        return row if isinstance(row, InputError) else job.arguments(row)
    except InputError as error:
        return error


def _with_progress(items: Iterable[Result], *, printing: bool) -> Iterator[Result]:
    """Rows that are printed to the terminal show progress by themselves."""
    if not sys.stderr.isatty() or (printing and sys.stdout.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = BarColumn(), "{task.completed:,.0f} rows", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=None)
        for item in items:
            yield item
            progress.advance(task)
