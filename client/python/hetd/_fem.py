"""Finite elements for scalar convection, diffusion and reaction."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hetd._buffer import Array
from hetd._errors import InputError
from hetd._fem_mesh import MeshArrays, fixed_values, reals
from hetd._job import Job, given_or_implicit
from hetd._solvers import ConditionWarning

UNIT_DIFFUSION = np.append(np.diag([0.0, 1, 1, 1]), np.zeros(4))


class ModelWarning(RuntimeWarning):
    """Solving the assembled system as it stands would give a misleading field."""


@dataclass(frozen=True)
class System:
    """matrix @ u = rhs, with a row for each point. The matrix is a scipy.sparse.csr_array."""

    matrix: Any
    rhs: Array
    volume: float


def to_system(arrays: tuple[Array, ...], volume: float) -> System:
    from scipy.sparse import csr_array  # It is slow to import.

    rhs = arrays[3]
    return System(csr_array(arrays[:3], shape=(len(rhs), len(rhs))), rhs, volume)


def coefficient_table(coefficients: ArrayLike) -> Array:
    table = reals("coefficients", coefficients)
    if table.ndim > 1 and table.shape[-1:] != (20,) and table.shape[-2:] != (5, 4):
        raise InputError(f"coefficients have the shape (20,) or (cells, 20), and not {table.shape}")
    return table


def given_fluxes(
    mesh: MeshArrays, fluxes: Sequence[tuple[ArrayLike, float]]
) -> list[tuple[Array, float, Array, Array]]:
    """As surfaces that have no film."""
    return [(mesh.faces(faces), flux, np.empty(0), np.empty(0)) for faces, flux in fluxes]


def assemble(
    points: ArrayLike,
    *cells: ArrayLike,
    coefficients: ArrayLike = UNIT_DIFFUSION,
    fixed: ArrayLike | None = None,
    stabilise: bool | None = None,
    separate_bodies: bool = False,
    job: Job | None = None,
) -> System:
    """Each of `cells` is a block of one kind, with its nodes in Gmsh's order, from 0.

    If `points` has two columns, or one z throughout, the cells are triangles or quadrangles.
    `coefficients` has 20 for all cells, or 20 for each. u is held at `fixed` wherever that is not NaN.
    `stabilise` adds SUPG where convection dominates. Left unsaid, such cells give a warning.
    """
    mesh = MeshArrays(points, cells)
    table = coefficient_table(coefficients)
    held = None if fixed is None else fixed_values(fixed)
    with given_or_implicit(job) as job:
        prepared = mesh.prepare(job, separate_bodies)
        arrays, volume, unglued, convective = prepared.assemble(table, held, bool(stabilise))
    if unglued:
        warnings.warn(f"the mesh is not glued: {unglued}", ModelWarning, stacklevel=2)
    if convective and stabilise is None:
        message = f"convection dominates in {convective} cells, so the solution will oscillate"
        warnings.warn(f"{message}; use solve_fem, or stabilise=True", ModelWarning, stacklevel=2)
    return to_system(arrays, volume)


def solve_fem(
    points: ArrayLike,
    *cells: ArrayLike,
    coefficients: ArrayLike = UNIT_DIFFUSION,
    fixed: ArrayLike | None = None,
    fluxes: Sequence[tuple[ArrayLike, float]] = (),
    stabilise: bool = True,
    separate_bodies: bool = False,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    job: Job | None = None,
) -> Array:
    """Returns u at each point, as `het fem` finds it. The mesh is as for `assemble`.

    Each of `fluxes` is a block of the cells' faces or edges, and the flux inward through them.
    """
    mesh = MeshArrays(points, cells)
    surfaces = given_fluxes(mesh, fluxes)
    held = np.full(mesh.nodes, np.nan) if fixed is None else fixed_values(fixed)
    table = coefficient_table(coefficients)
    settings = stabilise, tolerance, max_iterations
    with given_or_implicit(job) as job:
        prepared = mesh.prepare(job, separate_bodies)
        solution = prepared.solve(table, held, surfaces, np.empty(0), settings)
    for note in solution.warnings():
        warnings.warn(note, ConditionWarning, stacklevel=2)
    return solution.u()
