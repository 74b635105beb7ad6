"""Jobs, and the runs that they submit."""

from __future__ import annotations

import math
import operator
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from hetd import _native
from hetd._arrays import Axes, as_numbers, axes_in_memory, copy_numbers
from hetd._buffer import WRITE, Buffer, Tile, type_code
from hetd._errors import Error, RefusedError, choose
from hetd._graph import Devices, Graph, Kernel, to_devices, to_number
from hetd._implicit_jobs import ImplicitJob, close_kept_jobs, shared_job
from hetd._journal import Journal
from hetd._results import Progress

T = TypeVar("T")
JobClass = Literal["normal", "interactive", "background"]
# A kernel's parameters: their names, types and accesses.
Signature = list[tuple[str, int, int]]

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


def _axes_for(order: str, count: int) -> Axes:
    return tuple(range(count))[:: choose("the order", order, {"C": 1, "F": -1})]


def _finish(run: _native.Run) -> Report:
    while not run.wait(_SECONDS_BETWEEN_SIGNALS):
        pass
    ran = run.report()
    for message in ran.warnings:
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    results = {**ran.results, **ran.integer_results}
    if passes := results.pop("loop.unmet_after", None):
        message = f"a loop ended after its {passes} passes without meeting its `until` condition"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return Report(results, ran.seconds, ran.tasks, ran.tasks_by_device, ran.bytes_copied)


# The future stays pending meanwhile, since one that is running cannot be cancelled.
def _settle(run: _native.Run, future: Future[Report]) -> None:
    try:
        report = _finish(run)
    except (Error, Warning) as error:  # A filter may have made the warning an error.
        if future.set_running_or_notify_cancel():
            future.set_exception(error)
    else:
        if future.set_running_or_notify_cancel():
            future.set_result(report)


class Job:
    """A tenancy on a node, which ends with its `with` block. Threads may share it.

    `address` is unix:PATH or HOST:PORT. The default is that of `het`. `policy` is as for --policy.
    """

    def __init__(
        self,
        address: str = "",
        *,
        job_class: JobClass = "normal",
        name: str = "",
        policy: str = "",
        journal: Journal | None = None,
    ) -> None:
        number = choose(
            "a job's class", job_class, {"normal": 0, "interactive": 1, "background": 2}
        )
        options = address, number, name, policy, journal._journal if journal else None
        try:
            self._job = _native.Job(*options)
        except RefusedError as error:
            # The jobs that threads keep may be what fills the quota.
            if error.code != "RESOURCE_EXHAUSTED" or not close_kept_jobs():
                raise
            self._job = _native.Job(*options)
        self._signatures: dict[str, dict[str, Signature]] = {}  # By source, and then by kernel.
        self.id = self._job.id()
        self.devices = [Device(*fields) for fields in self._job.devices()]

    def __enter__(self) -> Job:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        """The node's lists and metrics count the job as failed if the block has raised."""
        is_exit = isinstance(error, GeneratorExit) or (
            isinstance(error, SystemExit) and not error.code
        )
        self._job.close("" if error is None or is_exit else ascii(error))

    def close(self) -> None:
        """Ends the job, with whatever it is running."""
        self._job.close(None)

    def zeros(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike = np.float64,
        order: Literal["C", "F"] = "C",
    ) -> Buffer:
        extents = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
        return Buffer(self._job, extents, dtype, _axes_for(order, len(extents)))

    def array(
        self,
        values: ArrayLike,
        dtype: DTypeLike | None = None,
        order: Literal["C", "F", "K"] = "K",
    ) -> Buffer:
        """A buffer with a copy of the values. Order "K" keeps the order that they have in memory."""
        given = as_numbers("values", values)
        axes = axes_in_memory(given) if order == "K" else _axes_for(order, given.ndim)
        buffer = Buffer(self._job, given.shape, given.dtype if dtype is None else dtype, axes)
        with buffer._view(WRITE, may_escape=False) as array:
            copy_numbers(array, given)
        return buffer

    def handle(self) -> Tile:
        """An empty handle, for a task of `hetd.ops` that prepares an object in the executor.

        The object, such as a sparse matrix, is freed with the handle.
        """
        whole = self._job.create(type_code(np.int64), 1, 1, False, True)
        return Tile(self._job, whole, whole.tile(), (1,), np.dtype(np.int64), (0,))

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

    def _compile(self, kernel: Kernel) -> dict[str, Signature]:
        if (kernels := self._signatures.get(kernel._text)) is None:
            kernels = self._signatures[kernel._text] = _native.compile(self._job, kernel._source)
        return kernels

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


def _open_named(name: str) -> Job:
    return Job(name=name)


def given_or_implicit(
    job: Job | None, is_harmless: Callable[[BaseException], bool] | None = None
) -> AbstractContextManager[Job]:
    return ImplicitJob(_open_named, is_harmless) if job is None else nullcontext(job)


def given_or_shared(job: Job | None) -> Job:
    """For an object that outlives its call, and that must hold on to the result."""
    return shared_job(_open_named) if job is None else job


def given_or_new(job: Job | None) -> AbstractContextManager[Job]:
    """For a call that leaves something behind in its job, such as the modules that files name."""
    return Job() if job is None else nullcontext(job)


def compute(
    call: Callable[[_native.Job, Mapping[str, Any]], T],
    keywords: Mapping[str, Any],
    job: Job | None,
    on: Devices,
    timeout: float | None,
    progress: Progress | None = None,
    *,
    choose_job: Callable[[Job | None], AbstractContextManager[Job]] = given_or_implicit,
) -> T:
    """Calls one of the libraries."""
    control = {"on": to_devices(on), "timeout": timeout, "progress": progress}
    with choose_job(job) as job:
        return call(job._job, {**keywords, **control})
