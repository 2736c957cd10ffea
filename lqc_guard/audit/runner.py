"""Runs a job over logs: in order, a chunk at a time, past bad rows, and without repeating what a journal holds."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from lqc_guard.audit.files.writing import write_rows
from lqc_guard.audit.jobs import ERROR, Job, Result, failure
from lqc_guard.audit.journal import Journal
from lqc_guard.audit.logs.exchanges import Exchange
from lqc_guard.audit.logs.reader import Entry, LogReader
from lqc_guard.audit.progress import Progress
from lqc_guard.errors import InputError
from lqc_guard.guard import Guard
from lqc_guard.runtime.threads import parallel_map, thread_count

_ROWS_PER_THREAD = 16
"""In one chunk. Threads idle at its end, and progress moves by it."""


class Task(NamedTuple):
    """An exchange that has no result yet, and its key in the journal."""

    key: bytes
    exchange: Exchange


@dataclass
class Summary:
    """What a run found."""

    statuses: Counter[str] = field(default_factory=Counter)
    """The rows of each `lqc_status`."""
    notices: list[str] = field(default_factory=list)
    """What was left out, or could not be used."""


@dataclass
class Run:
    """One pass of a job over logs. `observe` is shown each entry, with its result."""

    job: Job
    guard: Guard
    logs: LogReader
    journal: Journal
    progress: Progress
    observe: Callable[[Entry, Result], None] | None = None
    statuses: Counter[str] = field(default_factory=Counter)
    given_up: dict[bytes, Result] = field(default_factory=dict)
    """The failure of each task that a cluster could not do, by its key. It would end this process too."""

    def tasks(self) -> Iterator[Task]:
        """For a cluster. `write` then reads the logs again, and finds the results in the journal."""
        for entry in self.logs:
            if isinstance(found := self._result_or_task(entry), Task):
                yield found

    def write(self, output: Path | TextIO | None) -> None:
        rows = self._rows()
        if output is None:
            deque(rows, maxlen=0)
        else:
            write_rows(output, rows)

    def _rows(self) -> Iterator[dict[str, Any]]:
        with self.progress.bar("Done") as bar:
            for entry, result in self._results():
                self.statuses[result["status"]] += 1
                if result["status"] == ERROR:
                    self.progress.say(f"{entry.place}: {result['reason']}")
                if self.observe:
                    self.observe(entry, result)
                if row := self.job.row(entry, result, names_file=len(self.logs.files) > 1):
                    yield row
                bar.update()
        if self.statuses.total() == self.statuses[ERROR]:
            source = self.logs.files[0] if len(self.logs.files) == 1 else "The input"
            raise InputError(f"{source} has no usable rows, so nothing was checked.")

    def _results(self) -> Iterator[tuple[Entry, Result]]:
        entries = iter(self.logs)
        while chunk := list(islice(entries, _ROWS_PER_THREAD * thread_count())):
            found = [self._result_or_task(entry) for entry in chunk]
            tasks = {task.key: task for task in found if isinstance(task, Task)}  # A repeated one is judged once.
            if tasks:
                self.job.load(self.guard)
            judged = dict(zip(tasks, parallel_map(self._judge, list(tasks.values()), "waiting")))
            for entry, outcome in zip(chunk, found):
                yield entry, judged[outcome.key] if isinstance(outcome, Task) else outcome

    def _result_or_task(self, entry: Entry) -> Result | Task:
        if isinstance(exchange := entry.exchange, InputError):
            return failure(exchange)
        if known := self.job.known_result(exchange):
            return known
        key = self.journal.key(exchange)
        return self.journal.get(key) or self.given_up.get(key) or Task(key, exchange)

    def _judge(self, task: Task) -> Result:
        result = self.job.result(self.guard, task.exchange)
        self.journal.put(task.key, result)
        return result
