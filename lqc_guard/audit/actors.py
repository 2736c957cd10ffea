"""Has a job's results worked out on Ray Data, by actors that each hold one loaded guard."""

import os
import pickle
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from math import ceil
from typing import Any

from lqc_guard.audit.cluster import connected
from lqc_guard.audit.jobs import Job, Result, failure
from lqc_guard.audit.runner import Run, Task
from lqc_guard.errors import GuardError, InputError
from lqc_guard.guard import Guard

_TURNS_PER_BLOCK = 4
"""What an actor takes at a time, and what is done again if it dies."""
_TURNS_PER_ACTOR = 2000
_BYTES_PER_ROUND = 256 << 20
"""These two bound a round, which is all of the logs that this process holds at once."""
_MOST_DEATHS = 3
"""Of workers, during one turn. Ray itself would give the turn out for ever."""
_FATAL = f"The Ray worker died in all {_MOST_DEATHS} tries at this turn, perhaps out of memory; shorten or remove it."


class Attempts:
    """An actor that outlives the reviewers, and counts each task's attempts since it was last finished."""

    def __init__(self) -> None:
        self._unfinished: Counter[bytes] = Counter()

    def begin(self, key: bytes) -> int:
        """The number of this attempt, from 1."""
        self._unfinished[key] += 1
        return self._unfinished[key]

    def finish(self, key: bytes) -> None:
        del self._unfinished[key]


class Reviewer:
    """One actor. `attempts` is the handle of the run's `Attempts`."""

    def __init__(self, job: Job, guard: Guard, attempts: Any) -> None:
        os.environ["LQC_GUARD_THREADS"] = "1"  # It has reserved one CPU.
        job.load(guard)
        self._job, self._guard, self._attempts = job, guard, attempts

    def __call__(self, block: Any) -> Any:
        import pyarrow

        tasks = map(pickle.loads, block["task"].to_pylist())
        return pyarrow.table({"result": [pickle.dumps((task.key, self._result(task))) for task in tasks]})

    def _result(self, task: Task) -> Result | None:
        """`None` for a task that is given up."""
        import ray

        if ray.get(self._attempts.begin.remote(task.key)) > _MOST_DEATHS:
            return None
        result = self._job.result(self._guard, task.exchange)
        self._attempts.finish.remote(task.key)  # Calls arrive in order, so the next `begin` waits for this one.
        return result


def fill_journal(run: Run, address: str, actors: int | None) -> None:
    """Put the result of every task into the run's journal, or else give the task up.

    Args:
        actors: By default the cluster's number of CPUs.
    """
    tasks = run.tasks()
    if not (first := next(tasks, None)):
        return
    tasks = chain([first], tasks)
    with connected(address, actors) as ray, run.progress.bar("Reviewed on Ray") as bar:
        actors = actors or max(1, int(ray.cluster_resources().get("CPU", 1)))
        attempts = ray.remote(Attempts).options(num_cpus=0, max_restarts=-1, max_task_retries=-1).remote()
        while items := _next_round(tasks, actors):
            try:
                for block in _reviewed(ray, run, items, actors, attempts):
                    _keep(run, block)
                    bar.update(len(block))
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise GuardError(f"Ray could not finish ({cause:.300}); run the command again to resume.") from error


def _next_round(tasks: Iterator[Task], actors: int) -> list[dict[str, bytes]]:
    """Each task once: two actors at the same one would count as an attempt that failed."""
    pickled, size = {}, 0
    for task in islice(tasks, _TURNS_PER_ACTOR * actors):
        pickled[task.key] = pickle.dumps(task)
        if (size := size + len(pickled[task.key])) > _BYTES_PER_ROUND:
            break
    return [{"task": task} for task in pickled.values()]


def _reviewed(ray: Any, run: Run, items: list[dict[str, bytes]], actors: int, attempts: Any) -> Any:
    """The blocks of results, as they are finished. Ray restarts an actor that dies, and gives its block out again."""
    blocks = ceil(len(items) / _TURNS_PER_BLOCK)
    tasks = ray.data.from_items(items, override_num_blocks=blocks)
    tasks.context.enable_progress_bars = tasks.context.print_on_execution_start = False
    results = tasks.map_batches(
        Reviewer,
        fn_constructor_args=(run.job, run.guard, attempts),
        compute=ray.data.ActorPoolStrategy(size=min(actors, blocks)),
        batch_size=None,
        batch_format="pyarrow",
        num_cpus=1,
    )
    return results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)


def _keep(run: Run, block: Any) -> None:
    for key, result in map(pickle.loads, block["result"].to_pylist()):
        if result is None:  # It stays out of the journal, so that a run which is resumed tries it again.
            run.given_up[key] = failure(InputError(_FATAL))
        else:
            run.journal.put(key, result)
