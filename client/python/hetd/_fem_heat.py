"""Heat conduction on arrays: films, flows and time steps."""

import operator
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hetd import _native
from hetd._buffer import Array
from hetd._errors import InputError
from hetd._fem import UNIT_DIFFUSION, coefficient_table, given_fluxes
from hetd._fem_mesh import MeshArrays, fixed_values, reals, spread
from hetd._job import Job, given_or_implicit, given_or_shared
from hetd._solvers import ConditionWarning

OverTime = ArrayLike | Callable[[float], ArrayLike]


@dataclass(frozen=True)
class Film:
    """A block of faces or edges, through which transfer * (ambient - u) flows in.

    Each value is a number, one for each face, or a function of an array with a row for each place.
    The ambient's function takes the time as well, which is 0 in a steady problem.
    """

    faces: ArrayLike
    transfer: ArrayLike | Callable[[Array], ArrayLike]
    ambient: ArrayLike | Callable[[Array, float], ArrayLike]


@dataclass(frozen=True)
class HeatSolution:
    """Flows are rates. `inflows` has the total of each of the fluxes, and then of each film."""

    u: Array
    flux: Array
    reactions: Array
    inflows: Array
    source: float
    absorbed: float
    stored: float
    iterations: int


class _SampledFilm:
    """A film's values at the quadrature points of its faces."""

    def __init__(self, mesh: MeshArrays, film: Film) -> None:
        self._film = film
        self._faces = mesh.faces(film.faces)
        self._places = mesh.quadrature_points(self._faces)

    def _sample(
        self, name: str, given: ArrayLike | Callable[..., ArrayLike], *time: float
    ) -> Array:
        points, faces = len(self._places), len(self._faces)
        if callable(given):
            return spread(name, given(self._places, *time), (points,))
        return np.repeat(spread(name, given, (faces,)), points // max(faces, 1))

    def ambients(self, time: float) -> Array:
        return self._sample("a film's ambient", self._film.ambient, time)

    def surface(self, time: float) -> tuple[Array, float, Array, Array]:
        transfers = self._sample("a film's transfer", self._film.transfer)
        return self._faces, 0, transfers, self.ambients(time)


def _conductivities(mesh: MeshArrays, given: ArrayLike) -> Array:
    """A row for all cells or for each, with a value for x, y and z."""
    k = reals("conductivity", given)
    axes = (2, 3) if mesh.is_plane else (3,)
    if k.ndim < 2:
        is_by_axis = k.size in axes and k.size != mesh.cells
        k = k.reshape((1, -1) if is_by_axis else (-1, 1))
    if k.ndim > 2 or len(k) not in (1, mesh.cells) or k.shape[1] not in (1, *axes):
        raise InputError(
            f"conductivity must be one number, one for each of the {mesh.cells} cells, one for "
            f"each axis, or a row of those for each cell, and has the shape {np.shape(given)}"
        )
    if not (k > 0).all():
        raise InputError("a conductivity must be above 0")
    return k[:, np.arange(3) % k.shape[1]]


def _table(
    mesh: MeshArrays,
    coefficients: ArrayLike,
    conductivity: ArrayLike | None,
    source: ArrayLike,
    capacity: ArrayLike = 1,
) -> tuple[Array, Array]:
    """The coefficients and the capacities, with a row for all cells or one for each."""
    table = coefficient_table(coefficients)
    if table.size % 20 != 0:
        raise InputError(f"coefficients come in sets of 20, and there are {table.size}")
    table = table.reshape(-1, 20)
    k = _conductivities(mesh, 1 if conductivity is None else conductivity)
    sources = np.atleast_1d(reals("source", source))
    capacities = np.atleast_1d(reals("capacity", capacity))
    rows = mesh.rows_for_cells(table, k, sources, capacities)
    table = spread("coefficients", table, (rows, 20))
    if conductivity is not None:
        table.reshape(rows, 5, 4)[:, 1:4, 1:] = np.where(np.eye(3), k[:, None, :], 0)
    table[:, 16] += spread("source", sources, (rows,))
    return table, spread("capacity", capacities, (rows,))


def _result(solution: _native.FemSolution, flux: Array, iterations: int) -> HeatSolution:
    for note in solution.warnings():
        warnings.warn(note, ConditionWarning, stacklevel=3)
    arrays = solution.u(), flux, solution.reactions(), solution.inflows()
    return HeatSolution(*arrays, *solution.totals(), iterations)


def solve_heat(
    points: ArrayLike,
    *cells: ArrayLike,
    conductivity: ArrayLike | None = None,
    source: ArrayLike = 0,
    coefficients: ArrayLike = UNIT_DIFFUSION,
    fixed: ArrayLike = np.nan,
    fluxes: Sequence[tuple[ArrayLike, float]] = (),
    films: Sequence[Film] = (),
    loads: ArrayLike = 0,
    stabilise: bool = True,
    separate_bodies: bool = False,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    job: Job | None = None,
) -> HeatSolution:
    """Solves as `solve_fem` does, with films, and returns the flux and the flows as well as u.

    `conductivity` replaces the diffusion of `coefficients`, and `source` adds to theirs. Each is one
    number, or one for each cell, and a conductivity may also be by axis. `loads` is what flows in at
    each point.
    """
    mesh = MeshArrays(points, cells)
    table, _ = _table(mesh, coefficients, conductivity, source)
    held = spread("fixed", fixed_values(fixed), (mesh.nodes,))
    added = spread("loads", loads, (mesh.nodes,))
    surfaces = given_fluxes(mesh, fluxes) + [_SampledFilm(mesh, film).surface(0) for film in films]
    settings = stabilise, tolerance, max_iterations
    with given_or_implicit(job) as job:
        prepared = mesh.prepare(job, separate_bodies)
        solution = prepared.solve(table, held, surfaces, added, settings)
        flux = mesh.vectors(prepared.flux(table, solution))
    return _result(solution, flux, solution.iterations())


class TimeStepper:
    """The problem of `solve_heat` over time, from `initial` at `time`. Use it from one thread.

    `fixed` and `loads` may be functions of the time, but the same points must stay fixed.
    """

    def __init__(
        self,
        points: ArrayLike,
        *cells: ArrayLike,
        time_step: float,
        initial: ArrayLike = 0,
        time: float = 0,
        capacity: ArrayLike = 1,
        conductivity: ArrayLike | None = None,
        source: ArrayLike = 0,
        coefficients: ArrayLike = UNIT_DIFFUSION,
        fixed: OverTime = np.nan,
        fluxes: Sequence[tuple[ArrayLike, float]] = (),
        films: Sequence[Film] = (),
        loads: OverTime = 0,
        stabilise: bool = True,
        separate_bodies: bool = False,
        tolerance: float | None = None,
        max_iterations: int | None = None,
        job: Job | None = None,
    ) -> None:
        mesh = self._mesh = MeshArrays(points, cells)
        self._table, capacities = _table(mesh, coefficients, conductivity, source, capacity)
        self._u = spread("initial", initial, (mesh.nodes,))
        self._start, self._time_step, self._steps = time, time_step, 0
        sampled = [_SampledFilm(mesh, film) for film in films]
        surfaces = given_fluxes(mesh, fluxes)
        changing = {
            len(surfaces) + i: sampled[i] for i, film in enumerate(films) if callable(film.ambient)
        }
        surfaces += [film.surface(time) for film in sampled]

        def in_time(
            name: str, given: OverTime, check: Callable[[ArrayLike], ArrayLike] = lambda x: x
        ) -> Callable[[float], Array]:
            if callable(given):
                return lambda now: spread(name, check(given(now)), (mesh.nodes,))
            values = spread(name, check(given), (mesh.nodes,))
            return lambda now: values

        held, added = in_time("fixed", fixed, fixed_values), in_time("loads", loads)
        has_conditions = callable(fixed) or callable(loads) or added(time).any()
        self._job = given_or_shared(job)
        self._prepared = mesh.prepare(self._job, separate_bodies)
        self._stepper = _native.TimeStepper(
            self._prepared,
            self._table,
            capacities,
            held(time),
            surfaces,
            (lambda now: (held(now), added(now))) if has_conditions else None,
            (lambda now, i: changing[i].ambients(now) if i in changing else None)
            if changing
            else None,
            time_step,
            (stabilise, tolerance, max_iterations),
        )

    @property
    def time(self) -> float:
        """That of the last step that was taken."""
        return self._start + self._steps * self._time_step

    def step(self, count: int = 1) -> HeatSolution:
        """Takes so many steps. The result is the last one's, with the iterations of all."""
        if operator.index(count) < 1:
            raise InputError(f"the count of steps must be at least 1, and is {count}")
        iterations = 0
        for _ in range(count):
            solution = self._stepper.step(self._u, self.time)
            self._u, self._steps = solution.u(), self._steps + 1
            iterations += solution.iterations()
        flux = self._mesh.vectors(self._prepared.flux(self._table, solution))
        return _result(solution, flux, iterations)
