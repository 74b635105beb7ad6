"""Lattice-Boltzmann flow on D2Q9 or D3Q19, in lattice units."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from hetd import _native
from hetd._buffer import Array, type_code
from hetd._errors import InputError, choose
from hetd._graph import Graph
from hetd._job import Job, Report

_SIDES = {"x_low": 0, "x_high": 1, "y_low": 2, "y_high": 3, "z_low": 4, "z_high": 5}


class FlowWarning(RuntimeWarning):
    """The lattice's flow may be far from that of an incompressible fluid."""


@dataclass(frozen=True)
class Wall:
    velocity: Sequence[float] = ()


@dataclass(frozen=True)
class SlipWall:
    """A wall with no friction."""


@dataclass(frozen=True)
class Inlet:
    velocity: Sequence[float]


@dataclass(frozen=True)
class Outlet:
    density: float = 1


def _vector(components: Sequence[float], dimensions: int) -> list[float]:
    if len(components) not in (0, dimensions):
        raise InputError(f"expected {dimensions} components, not {len(components)}")
    return [*components, 0, 0, 0][:3]


def _warn(messages: Sequence[str]) -> None:
    for message in messages:
        warnings.warn(message, FlowWarning, stacklevel=3)


class Lattice:
    """`size` is (NX, NY[, NZ]), and arrays have the shape ([NZ,] NY, NX). It starts at rest.

    `sides` are named "x_low", "x_high", "y_low" and so on. Those left out are periodic.
    """

    def __init__(
        self,
        job: Job,
        size: Sequence[int],
        tau: float,
        *,
        sides: Mapping[str, Wall | SlipWall | Inlet | Outlet] | None = None,
        solid: ArrayLike | None = None,
        force: Sequence[float] = (),
        collision: Literal["bgk", "trt", "cumulant"] = "bgk",
        dtype: DTypeLike = np.float64,
    ) -> None:
        self._job, self.shape = job, tuple(size)[::-1]
        dimensions = len(self.shape)
        surfaces: list[tuple[int, list[float], float] | None] = [None] * len(_SIDES)
        for name, side in (sides or {}).items():
            place = choose("a side", name, _SIDES)
            if isinstance(side, Outlet):
                surfaces[place] = 2, [0, 0, 0], side.density
            elif isinstance(side, SlipWall):
                surfaces[place] = 3, [0, 0, 0], 1
            else:
                surfaces[place] = (
                    int(isinstance(side, Inlet)),
                    _vector(side.velocity, dimensions),
                    1,
                )
        if solid is not None and np.shape(solid) != self.shape:
            raise InputError(f"solid has the shape {np.shape(solid)}, and the lattice {self.shape}")
        if solid is not None and np.isnan(solid).any():
            raise InputError(f"solid is NaN in cell {np.argwhere(np.isnan(solid))[0].tolist()}")
        self._lattice = _native.Lattice(
            job._job,
            list(size),
            type_code(dtype),
            tau,
            choose("the collision", collision.lower(), {"bgk": 0, "trt": 1, "cumulant": 2}),
            _vector(force, dimensions),
            surfaces,
            np.asarray([] if solid is None else solid) != 0,
        )
        _warn(self._lattice.warnings())

    def initialise(self, velocity: Sequence[ArrayLike], density: ArrayLike = 1) -> None:
        """Sets each cell to an equilibrium. `velocity` has a number or an array for each axis."""
        if len(velocity) != len(self.shape):
            raise InputError(f"expected {len(self.shape)} components, not {len(velocity)}")
        fields = np.zeros((4, *(1, *self.shape)[-3:]))
        for field, values in zip(fields, [density, *velocity]):
            field[...] = values
        self._lattice.initialise(fields)

    def steps(self, count: int) -> Graph:
        """As a graph, to submit or to repeat in another."""
        graph = Graph()
        graph._graph.add(self._lattice.steps(count), [])
        graph._kept.add(self._lattice)
        return graph

    def step(self, count: int) -> Report:
        return self._job.run(self.steps(count))

    def fields(self) -> Array:
        """The density and then the velocity, with the shape (1 + D, [NZ,] NY, NX)."""
        fields, doubts = self._lattice.fields(self._job._job)
        _warn(doubts)
        return fields.reshape(-1, *self.shape)
