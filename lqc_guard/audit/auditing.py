"""The entry points: from the names of logs to rows, a report and a summary."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TextIO

from lqc_guard.audit import cluster
from lqc_guard.audit.actors import fill_journal
from lqc_guard.audit.files.finding import find_files
from lqc_guard.audit.files.reading import Format
from lqc_guard.audit.files.writing import ROW_FORMATS, check_target
from lqc_guard.audit.jobs import AuditJob, Job
from lqc_guard.audit.journal import open_journal
from lqc_guard.audit.logs.reader import LogReader
from lqc_guard.audit.progress import Progress
from lqc_guard.audit.report.findings import Findings
from lqc_guard.audit.report.page import write_page
from lqc_guard.audit.runner import Run, Summary
from lqc_guard.errors import InputError
from lqc_guard.guard import Guard

FileName = str | os.PathLike[str]

_log = logging.getLogger("lqc_guard")
_PAGE_FORMATS = (".html", ".htm")


def audit(
    logs: FileName | Iterable[FileName],
    output: FileName | TextIO | None = None,
    *,
    report: FileName | None = None,
    guard: Guard | None = None,
    columns: Mapping[str, str] | None = None,
    format: Format | None = None,
    encoding: str | None = None,
    ray: bool | str = False,
    actors: int | None = None,
    progress: bool = False,
    notify: Callable[[str], None] = _log.warning,
) -> Summary:
    """Review every answer in saved logs. After an interruption, the same call resumes.

    Example:
        audit("logs/", "audited.jsonl", report="report.html").statuses["flagged"]

    Args:
        logs: Files, folders or patterns.
        output: A .jsonl, .csv or .tsv file, or an open one for JSON Lines. It gets a row for each answer.
        report: An .html file.
        columns: The logs' own name or dotted path for a column, such as `{"answer": "result.text"}`.
        format: By default told by each file's name and beginning.
        encoding: By default UTF-8, UTF-16 or UTF-32.
        ray: `True` to start a Ray cluster on this machine, or the address of one.
        actors: How many guards run on Ray; by default one for each CPU.
        progress: Show it on standard error.
        notify: Is told of each bad row and skipped file.
    """
    address = cluster.LOCAL if ray is True else ray
    return run_job(
        AuditJob(),
        guard or Guard(),
        logs,
        output,
        report=report,
        names=columns,
        format=format,
        encoding=encoding,
        ray_address=address or None,
        actors=actors,
        progress=progress,
        notify=notify,
    )


def run_job(
    job: Job,
    guard: Guard,
    logs: FileName | Iterable[FileName],
    output: FileName | TextIO | None,
    *,
    report: FileName | None = None,
    names: Mapping[str, str] | None = None,
    format: Format | None = None,
    encoding: str | None = None,
    ray_address: str | None = None,
    actors: int | None = None,
    progress: bool,
    notify: Callable[[str], None],
) -> Summary:
    """As `audit`, for any job."""
    summary = Summary()
    files = find_files([logs] if isinstance(logs, str | os.PathLike) else logs, summary.notices.append)
    rows = Path(output) if isinstance(output, str | os.PathLike) else output
    page = None if report is None else Path(report)
    cluster.check_options(ray_address, actors)
    _check_files(files, rows, page, is_read_twice=bool(ray_address))

    shown = Progress(progress, notify)
    for skipped in summary.notices:
        notify(skipped)
    reader = LogReader(files, job.columns(names or {}), format, encoding, needs_answers="answer" in job.required)
    findings = Findings(guard) if page else None
    with open_journal(rows if isinstance(rows, Path) else page, job, guard) as journal:
        if kept := journal.count():
            notify(f"Resuming. Verdicts kept from the earlier run: {kept:,}.")
        run = Run(job, guard, reader, journal, shown, findings.add if findings else None, summary.statuses)
        if ray_address:
            fill_journal(run, ray_address, actors)
        run.write(rows)
        for notice in reader.notices + (findings.notices if findings else []):
            summary.notices.append(notice)
            notify(notice)
        if page and findings:
            write_page(page, findings, files, summary.notices)
    return summary


def _check_files(files: list[str], rows: Path | TextIO | None, page: Path | None, is_read_twice: bool) -> None:
    if not files:
        raise InputError("No logs are named; pass a file, a folder or a pattern.")
    if isinstance(rows, Path):
        check_target(rows, "--output", ROW_FORMATS, files)
    if page:
        check_target(page, "--report", _PAGE_FORMATS, files)
    if is_read_twice and not all(Path(file).is_file() for file in files):
        raise InputError("With --ray the logs are read twice; save them to a file, and name that.")
