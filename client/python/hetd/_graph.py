"""Graphs: tasks in program order."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from hetd import _native
from hetd._buffer import Tile
from hetd._errors import InputError, choose


@dataclass(frozen=True)
class Parameter:
    """A number that comes with each submission."""

    name: str


Scalar = complex | np.number[Any] | Parameter
Extents = int | Parameter | Sequence[int | Parameter]
Reduction = Literal["sum", "min", "max"]
Devices = str | Sequence[str]


def to_number(value: Scalar) -> complex | str:
    if type(value) is float or type(value) is int:  # The abstract classes below are slow to ask.
        return value
    if isinstance(value, Parameter):
        return value.name
    for kind, plain in ((numbers.Integral, int), (numbers.Real, float), (numbers.Complex, complex)):
        if isinstance(value, kind):
            number: complex = plain(value)
            return number
    raise InputError(f"expected a number, a tile or a Parameter, not {type(value).__name__}")


def to_extents(extents: Extents) -> list[complex | str]:
    if type(extents) is int:
        return [extents]
    return [to_number(n) for n in (extents if isinstance(extents, Sequence) else [extents])]


def to_reduction(reduce: Reduction) -> int:
    return choose("the reduction", reduce, {"sum": 1, "min": 2, "max": 3})


def to_devices(on: Devices) -> list[str]:
    return on.split(",") if isinstance(on, str) else list(on)


class Task:
    """A built-in operation with its arguments, as a function of `hetd.ops` returns it."""

    def __init__(
        self,
        kernel: str,
        tiles: Mapping[str, Tile | None],
        scalars: Mapping[str, Scalar],
        optional: Collection[str] = (),
    ) -> None:
        for name, tile in tiles.items():
            if not isinstance(tile, Tile) and not (tile is None and name in optional):
                raise InputError(f"{kernel}: {name} must be a tile, not {type(tile).__name__}")
        for name, scalar in scalars.items():
            if not isinstance(scalar, numbers.Complex | Parameter):
                raise InputError(f"{kernel}: {name} must be a number, not {type(scalar).__name__}")
        self.kernel, self.tiles, self.scalars = kernel, dict(tiles), dict(scalars)


class Kernel:
    """Source in the kernel dialect. `name` chooses among several kernels."""

    def __init__(self, source: str, name: str = "") -> None:
        self._text, self._source, self.name = source, _native.Source(source), name

    def __reduce__(self) -> tuple[type[Kernel], tuple[str, str]]:
        return Kernel, (self._text, self.name)


@functools.lru_cache(maxsize=256)
def kernel_of(source: str) -> Kernel:
    """Making a kernel digests its text, which takes longer than a small loop."""
    return Kernel(source)


class Graph:
    """Building one does no I/O. It can be submitted any number of times, and keeps its buffers."""

    def __init__(self) -> None:
        self._graph = _native.Graph()
        self._kept: set[object] = set()

    def _use(self, tile: Tile) -> _native.Tile:
        self._kept.add(tile._whole)
        return tile._part

    def add(self, kernel: Task | str, *arguments: Tile | Scalar, on: Devices = ()) -> None:
        """A task from `hetd.ops`, or an operation's name with its tiles and scalars in order."""
        tiles: list[_native.Tile | None]
        if isinstance(kernel, str):
            tiles = [self._use(x) for x in arguments if isinstance(x, Tile)]
            scalars = [to_number(x) for x in arguments if not isinstance(x, Tile)]
        elif arguments:
            raise InputError(f"the task {kernel.kernel} has its arguments already")
        else:
            tiles = [None if x is None else self._use(x) for x in kernel.tiles.values()]
            scalars = [to_number(x) for x in kernel.scalars.values()]
            kernel = kernel.kernel
        self._graph.add(_native.Task(kernel, tiles, scalars), to_devices(on))

    def parallel_for(
        self, kernel: Kernel | str, extents: Extents, *arguments: Tile | Scalar, on: Devices = ()
    ) -> None:
        self._loop(kernel, extents, arguments, None, "sum", on)

    def parallel_reduce(
        self,
        kernel: Kernel | str,
        extents: Extents,
        *arguments: Tile | Scalar,
        into: Tile | str,
        reduce: Reduction = "sum",
        on: Devices = (),
    ) -> None:
        """`into` is a tile of one element, or a name in `Report.results`."""
        result = self._use(into) if isinstance(into, Tile) else into
        self._loop(kernel, extents, arguments, result, reduce, on)

    def repeat(
        self,
        body: Graph,
        times: int,
        *,
        until: Tile | None = None,
        below: Scalar | None = None,
        above: Scalar | None = None,
    ) -> None:
        """Runs `body` in the executor, or until a pass leaves one element below or above a number."""
        limits = [to_number(limit) for limit in (below, above) if limit is not None]
        if len(limits) != (until is not None) or times < 0:
            raise InputError("repeat takes a count, and `until` with one of `below` and `above`")
        self._kept |= body._kept
        tile = None if until is None else self._use(until)
        self._graph.repeat(body._graph, times, tile, above is not None, limits[0] if limits else 0)

    def result(self, name: str, tile: Tile) -> None:
        """Returns the one element's value at this point, in `Report.results`."""
        self._graph.add_result(name, self._use(tile))

    def _loop(
        self,
        kernel: Kernel | str,
        extents: Extents,
        arguments: Sequence[Tile | Scalar],
        result: _native.Tile | str | None,
        reduce: Reduction,
        on: Devices,
    ) -> None:
        if isinstance(kernel, str):
            kernel = kernel_of(kernel)
        loop = _native.Loop(
            kernel._source,
            kernel.name,
            to_extents(extents),
            [self._use(x) if isinstance(x, Tile) else to_number(x) for x in arguments],
            result,
            to_reduction(reduce),
        )
        self._graph.add(loop, to_devices(on))
