"""Buffers, their tiles, and NumPy arrays over them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hetd import _native
from hetd._arrays import Array as Array
from hetd._arrays import Axes
from hetd._errors import InputError, choose

# As hetd.v1 numbers them.
TYPES = {"float32": 1, "float64": 2, "int32": 3, "int64": 4, "complex64": 5, "complex128": 6}
READ, WRITE, READ_WRITE = 1, 2, 3


def type_code(dtype: DTypeLike) -> int:
    return choose("an element's type", np.dtype(dtype).name, TYPES)


def _extent(part: slice, size: int) -> tuple[int, int]:
    if not isinstance(part, slice) or part.step not in (None, 1):
        raise InputError("a tile is cut by slices without a step, as in a[2:4, :]")
    first, end, _ = part.indices(size)
    if end <= first:
        raise InputError(f"{first}:{end} is empty, and a tile cannot be")
    return first, end - first


class Tile:
    """A rectangle of a buffer, which it keeps alive: `a[2:4, :]`, `x[:10]` or `a.T`."""

    def __init__(
        self,
        job: _native.Job,
        whole: _native.Buffer,
        part: _native.Tile,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        axes: Axes,
    ) -> None:
        self._job, self._whole, self._part = job, whole, part
        self.shape, self.dtype = shape, dtype
        self._axes = axes  # In memory, slowest first.

    def _plane(self) -> tuple[int, int]:
        if len(self.shape) > 2:
            raise InputError("a buffer of more than two dimensions has no tiles")
        return self.shape[0], self.shape[1] if len(self.shape) == 2 else 1

    def __getitem__(self, index: slice | tuple[slice, slice]) -> Tile:
        down, across = index if isinstance(index, tuple) else (index, slice(None))
        (row, rows), (col, cols) = map(_extent, (down, across), self._plane())
        part = self._part.block(row, col, rows, cols)
        return Tile(
            self._job, self._whole, part, (rows, cols)[: len(self.shape)], self.dtype, self._axes
        )

    @property
    def T(self) -> Tile:
        """The transpose. Nothing moves."""
        shape, axes = self._plane()[::-1], self._axes[::-1] if len(self.shape) == 2 else (0, 1)
        return Tile(self._job, self._whole, self._part.transposed(), shape, self.dtype, axes)

    @property
    def H(self) -> Tile:
        """The conjugate transpose, for a built-in kernel to read."""
        tile = self.T
        tile._part = tile._part.conjugated()
        return tile

    def read(self) -> AbstractContextManager[Array]:
        """Waits for the tasks that write it. The array is the shared pages, if the job is local."""
        return self._view(READ)

    def write(self) -> AbstractContextManager[Array]:
        """For reading and writing. Waits for the tasks that read it too."""
        return self._view(READ_WRITE)

    def overwrite(self) -> AbstractContextManager[Array]:
        """Like `write`, for a caller who will set every element: nothing is fetched."""
        return self._view(WRITE)

    def numpy(self) -> Array:
        """A copy of the elements."""
        with self._view(READ, may_escape=False) as array:
            return array.copy(order="K")

    @contextmanager
    def _view(self, access: int, may_escape: bool = True) -> Iterator[Array]:
        view = self._whole.open(self._job, self._part, access, may_escape)
        try:
            # It owns the view, so one that escapes the block stays mapped.
            plane = view.array(self.dtype)
            if access == READ:
                plane.flags.writeable = False
            # A buffer of more than two dimensions is flat in hetd.
            axes = self._axes if len(self.shape) > 2 else range(len(self.shape))
            array = plane.reshape([self.shape[axis] for axis in axes]).transpose(np.argsort(axes))
            try:
                yield array
            finally:
                plane.flags.writeable = array.flags.writeable = False
        finally:
            view.close()


class Buffer(Tile):
    """Made by `Job.zeros` or `Job.array`, and freed with its last tile, graph and array."""

    def __init__(
        self, job: _native.Job, shape: tuple[int, ...], dtype: DTypeLike, axes: Axes
    ) -> None:
        if min(shape, default=1) < 1:
            raise InputError(f"a buffer cannot have the shape {shape}")
        rows, cols = shape if len(shape) == 2 else (math.prod(shape), 1)
        whole = job.create(type_code(dtype), rows, cols, axes == (0, 1) and cols > 1, False)
        native = np.dtype(np.dtype(dtype).name)
        super().__init__(job, whole, whole.tile(), shape or (1,), native, axes or (0,))
