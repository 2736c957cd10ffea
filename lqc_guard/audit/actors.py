"""Has a job's results worked out on Ray Data, by actors that each hold one loaded guard."""

import os
import pickle
from collections.abc import Iterator
from itertools import chain, islice
from math import ceil
from typing import Any

from lqc_guard.audit.cluster import connected
from lqc_guard.audit.jobs import Job, Result, failure
from lqc_guard.audit.runner import Run, Task
from lqc_guard.errors import GuardError, InputError
from lqc_guard.guard import Guard

PickledTasks = dict[bytes, bytes]
"""By their keys in the journal."""

_TURNS_PER_BLOCK = 4
"""What an actor takes at a time, and what is done again if it dies."""
_TURNS_PER_ACTOR = 2000
_BYTES_PER_ROUND = 256 << 20
"""These two bound a round, which is all of the logs that this process holds at once."""
_RETRIES = 2
"""Of a block whose actor dies. By default Ray would try for ever."""
_MOST_LOST_BLOCKS = 100
"""In one pass. Past that, the fault is taken to be the cluster's, and not that of some turns."""
_FATAL = "Every Ray worker that tried this turn died or failed, perhaps for lack of memory; shorten or remove it."


class Reviewer:
    """One actor."""

    def __init__(self, job: Job, guard: Guard) -> None:
        os.environ["LQC_GUARD_THREADS"] = "1"  # It has reserved one CPU.
        job.load(guard)
        self._job, self._guard = job, guard

    def __call__(self, block: Any) -> Any:
        import pyarrow

        tasks = map(pickle.loads, block["task"].to_pylist())
        results = [pickle.dumps((key, self._job.result(self._guard, exchange))) for key, exchange in tasks]
        return pyarrow.table({"result": results})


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
        while waiting := _next_round(tasks, actors):
            for key, result in _results(ray, run, waiting, actors):
                run.journal.put(key, result)
                bar.update()
            # They are kept out of the journal, so that a run which is resumed tries them again.
            run.given_up |= dict.fromkeys(waiting, failure(InputError(_FATAL)))


def _next_round(tasks: Iterator[Task], actors: int) -> PickledTasks:
    pickled, size = {}, 0
    for task in islice(tasks, _TURNS_PER_ACTOR * actors):
        pickled[task.key] = pickle.dumps(task)
        if (size := size + len(pickled[task.key])) > _BYTES_PER_ROUND:
            break
    return pickled


def _results(ray: Any, run: Run, waiting: PickledTasks, actors: int) -> Iterator[tuple[bytes, Result]]:
    """Each key with its result, as it comes and is taken out of `waiting`.

    A turn that kills its actor takes others with it, so a second pass tries what is left one turn at a time.
    """
    for is_one_at_a_time in (False, True):
        if not waiting:
            return
        try:
            for block in _reviewed(ray, run, waiting, actors, is_one_at_a_time):
                for key, result in map(pickle.loads, block["result"].to_pylist()):
                    waiting.pop(key, None)
                    yield key, result
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise GuardError(f"Ray could not finish ({cause:.300}); run the command again to resume.") from error


def _reviewed(ray: Any, run: Run, waiting: PickledTasks, actors: int, is_one_at_a_time: bool) -> Any:
    """The blocks of results, as they are finished. Ray restarts an actor that dies, and gives its block out again."""
    blocks = len(waiting) if is_one_at_a_time else ceil(len(waiting) / _TURNS_PER_BLOCK)
    tasks = ray.data.from_items([{"task": task} for task in waiting.values()], override_num_blocks=blocks)
    tasks.context.enable_progress_bars = tasks.context.print_on_execution_start = False
    tasks.context.max_errored_blocks = _MOST_LOST_BLOCKS
    in_flight = 1 if is_one_at_a_time else None  # By default an actor also holds the block that it is to do next.
    results = tasks.map_batches(
        Reviewer,
        fn_constructor_args=(run.job, run.guard),
        compute=ray.data.ActorPoolStrategy(size=min(actors, blocks), max_tasks_in_flight_per_actor=in_flight),
        batch_size=None,
        batch_format="pyarrow",
        num_cpus=1,
        max_task_retries=_RETRIES,
    )
    return results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
