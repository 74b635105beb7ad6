"""Matrices on their way from NumPy to the node and back, in buffers that calls reuse."""

import functools
import math
from typing import Any

import numpy as np

from hetd import _native
from hetd._arrays import Array
from hetd._buffer import READ, READ_WRITE, WRITE, Tile, type_code
from hetd._graph import Devices, Graph, Task
from hetd._job import Job

# The part of a matrix to copy. A triangle includes the diagonal.
ALL, LOWER, UPPER = 0, 1, 2

cached_type_code = functools.lru_cache(type_code)


def columns_of(array: Array) -> int:
    """All axes after the first count as columns."""
    return math.prod(array.shape[1:])


def is_by_rows(matrix: Array) -> bool:
    return matrix.ndim == 2 and abs(matrix.strides[1]) < abs(matrix.strides[0])


def identity(rows: int, cols: int) -> Array:
    """A read-only np.eye whose columns overlap, so that it takes next to no memory."""
    line = np.zeros(rows + cols + 1)
    line[cols] = 1
    steps = line.itemsize, -line.itemsize
    return np.lib.stride_tricks.as_strided(line[cols:], (rows, cols), steps, writeable=False)


def _copy(to: Array, values: Array, part: int) -> None:
    if to.ndim <= 2 and _native.copy_matrix(to, values, part):
        return
    if part == ALL:
        np.copyto(to, values)
    elif part == LOWER:
        np.copyto(to, values, where=np.tri(len(to), to.shape[1], dtype=np.bool_))
    else:
        _copy(to.T, values.T, LOWER)


def write(tile: Tile, values: Array, part: int = ALL, *, keeps_rest: bool = False) -> None:
    """Unless it keeps them, the elements outside `part` may become anything."""
    with tile._view(READ_WRITE if keeps_rest else WRITE, may_escape=False) as array:
        _copy(array.reshape(values.shape), values, part)


def read(tile: Tile, into: Array, part: int = ALL) -> Array:
    """Sets that part of `into`, and returns it."""
    with tile._view(READ, may_escape=False) as array:
        _copy(into, array.reshape(into.shape), part)
    return into


class Stage:
    """One call's buffers, which go back to the job's workspace when its `with` block ends."""

    def __init__(self, job: Job, dtype: np.dtype[Any], on: Devices = ()) -> None:
        self.job, self.dtype, self._on = job, dtype, on
        self._borrowed: list[_native.Buffer] = []

    def __enter__(self) -> "Stage":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        # After a failure, tasks may still be using them. The last goes first, so that a call like
        # this one gets each for the same purpose.
        while self._borrowed:
            buffer = self._borrowed.pop()
            if error is None:
                self.job._job.give_back(buffer)

    def empty(
        self, rows: int, cols: int = 1, *, dtype: np.dtype[Any] | None = None, by_rows: bool = False
    ) -> Tile:
        """A matrix that holds anything."""
        if by_rows:
            return self.empty(cols, rows, dtype=dtype).T
        dtype = self.dtype if dtype is None else dtype
        whole = self.job._job.borrow(cached_type_code(dtype), rows, cols)
        self._borrowed.append(whole)
        return Tile(self.job._job, whole, whole.tile(), (rows, cols), dtype, (1, 0))

    def copy_of(self, values: Array, part: int = ALL, *, by_rows: bool = False) -> Tile:
        tile = self.empty(len(values), columns_of(values), by_rows=by_rows)
        write(tile, values, part)
        return tile

    def run(self, *tasks: Task) -> None:
        graph = Graph()
        for task in tasks:
            graph.add(task)
        self.job.run(graph, on=self._on)
