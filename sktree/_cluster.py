"""Where jobs run when the recording is a Dask array: on Dask's active scheduler."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from ._arrays import Array, is_dask, optional, slices
from ._recording import Recording
from ._workers import Job, Workers, single_threaded_blas

_BATCH = 256  # jobs submitted at a time, which bounds what the client receives


def workers_for(recording: Recording, n_jobs: int | None, verbose: int = 0) -> Workers:
    """Return the workers that can reach the recording's values."""
    if is_dask(recording.values):
        return Cluster(n_jobs, verbose)
    n_rows, n_columns = recording.values.shape
    small = n_rows * n_columns * max(n_columns, 64) < 2**23  # threads would only get in the way
    return Workers(1 if small else n_jobs, verbose)


class Cluster(Workers):
    """Workers that send each job to the data. Dask redoes the jobs of a lost worker."""

    def run(self, jobs: Sequence[Job], label: str) -> Iterator[Any]:
        """Yield the result of each job."""
        if not _reads_data(jobs):
            return super().run(jobs, label)
        return self.totals([[job] for job in jobs], label)

    def totals(
        self,
        groups: Sequence[Sequence[Job]],
        label: str,
        finish: Callable[[Any], Any] = lambda total: total,
    ) -> Iterator[Any]:
        """Yield, for each group of jobs, `finish` of the sum of their results."""
        if not any(map(_reads_data, groups)):
            return super().totals(groups, label, finish)
        dask = optional("dask", "dask")

        def total(group: Sequence[Job]) -> Any:
            terms = [_lazy(dask, job) for job in group]
            while len(terms) > 1:
                terms = [dask.delayed(_add)(*terms[few]) for few in slices(len(terms), 4)]
            return dask.delayed(finish)(terms[0])

        batches = slices(len(groups), _BATCH // max(map(len, groups), default=1))
        results = (r for batch in batches for r in dask.compute(*map(total, groups[batch])))
        return self._shown(results, len(groups), label)


def _reads_data(jobs: Sequence[Any]) -> bool:
    """Tell whether jobs read the recording, which is then their first argument."""
    return len(jobs) > 0 and isinstance(jobs[0].args[0], Recording)


def _lazy(dask: Any, job: Any) -> Any:
    first, *rest = job.args
    own = first.extract()
    values = own.values.rechunk(-1).to_delayed(optimize_graph=False).item()
    function = partial(job.func, **job.keywords)
    return dask.delayed(partial(_call, function, replace(own, values=None), rest))(values)


def _call(function: Callable[..., Any], view: Recording, rest: list[Any], values: Array) -> Any:
    with single_threaded_blas():
        return function(replace(view, values=values), *rest)


def _add(*terms: Any) -> Any:
    return reduce(operator.add, terms)
