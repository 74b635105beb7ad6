"""Jobs, and the runs that they submit."""

from __future__ import annotations

import math
import operator
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from hetd import _native
from hetd._buffer import Buffer
from hetd._errors import Error, choose
from hetd._graph import Devices, Graph, to_devices, to_number

JobClass = Literal["normal", "interactive", "background"]

# Python sees a signal only between calls.
_SECONDS_BETWEEN_SIGNALS = 0.1


@dataclass(frozen=True)
class Device:
    name: str
    backend: str
    model: str
    memory_bytes: int


@dataclass(frozen=True)
class Report:
    """Of a run that is done. `seconds` are in the executor."""

    results: dict[str, float | int]
    seconds: float
    tasks: int
    tasks_by_device: dict[str, int]
    bytes_copied: int


def _finish(run: _native.Run) -> Report:
    while not run.wait(_SECONDS_BETWEEN_SIGNALS):
        pass
    ran = run.report()
    results = {**ran.results, **ran.integer_results}
    return Report(results, ran.seconds, ran.tasks, ran.tasks_by_device, ran.bytes_copied)


# The future stays pending meanwhile, since one that is running cannot be cancelled.
def _settle(run: _native.Run, future: Future[Report]) -> None:
    try:
        report = _finish(run)
    except Error as error:
        if future.set_running_or_notify_cancel():
            future.set_exception(error)
    else:
        if future.set_running_or_notify_cancel():
            future.set_result(report)


class Job:
    """A tenancy on a node, which ends with its `with` block. Threads may share it.

    `address` is unix:PATH or HOST:PORT. The default is that of `het`.
    """

    def __init__(
        self, address: str = "", *, job_class: JobClass = "normal", name: str = ""
    ) -> None:
        number = choose(
            "a job's class", job_class, {"normal": 0, "interactive": 1, "background": 2}
        )
        self._job = _native.Job(address, number, name)
        self.id = self._job.id()
        self.devices = [Device(*fields) for fields in self._job.devices()]

    def __enter__(self) -> Job:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the job, with whatever it is running."""
        self._job.close()

    def zeros(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike = np.float64,
        order: Literal["C", "F"] = "C",
    ) -> Buffer:
        extents = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
        return Buffer(self._job, extents, dtype, order)

    def array(
        self, values: ArrayLike, dtype: DTypeLike | None = None, order: Literal["C", "F"] = "C"
    ) -> Buffer:
        """A buffer with a copy of the values."""
        given = np.asarray(values)
        buffer = self.zeros(given.shape, given.dtype if dtype is None else dtype, order)
        with buffer.overwrite() as array:
            np.copyto(array, given, casting="same_kind")
        return buffer

    def run(
        self,
        graph: Graph,
        parameters: Mapping[str, float] | None = None,
        *,
        on: Devices = (),
        timeout: float | None = None,
    ) -> Report:
        """Submits the graph and waits. Ctrl-C cancels the run."""
        run = self._start(graph, parameters, on, timeout)
        try:
            return _finish(run)
        except KeyboardInterrupt:
            run.cancel()
            raise

    def submit(
        self,
        graph: Graph,
        parameters: Mapping[str, float] | None = None,
        *,
        on: Devices = (),
        timeout: float | None = None,
    ) -> Future[Report]:
        """Returns at once. Runs take effect in order, and cancelling the future cancels its run."""
        run = self._start(graph, parameters, on, timeout)
        future: Future[Report] = Future()
        future.add_done_callback(lambda done: run.cancel() if done.cancelled() else None)
        threading.Thread(target=_settle, args=(run, future), name="hetd run").start()
        return future

    def _start(
        self,
        graph: Graph,
        parameters: Mapping[str, float] | None,
        on: Devices,
        timeout: float | None,
    ) -> _native.Run:
        values = {name: to_number(value) for name, value in (parameters or {}).items()}
        seconds = math.inf if timeout is None else timeout
        return _native.submit(self._job, graph._graph, to_devices(on), values, seconds)


def given_or_new(job: Job | None) -> AbstractContextManager[Job]:
    return Job() if job is None else nullcontext(job)
