"""Finite elements for scalar convection, diffusion and reaction."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hetd import _native
from hetd._arrays import as_numbers
from hetd._buffer import Array
from hetd._errors import InputError
from hetd._job import Job, given_or_implicit
from hetd._solvers import ConditionWarning

_UNIT_DIFFUSION = np.append(np.diag([0.0, 1, 1, 1]), np.zeros(4))
# The numbers of nodes that cells can have.
_PLANE_SIZES = (3, 4, 6, 8, 9)
_SOLID_SIZES = (4, 5, 6, 8, 10, 13, 14, 15, 18, 20, 27)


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


def _reals(name: str, values: ArrayLike) -> Array:
    array = as_numbers(name, values)
    if array.dtype.kind == "c":
        raise InputError(f"{name} must be real, and not complex")
    return array


def _coefficients(coefficients: ArrayLike) -> Array:
    table = _reals("coefficients", coefficients)
    if table.ndim > 1 and table.shape[-1:] != (20,) and table.shape[-2:] != (5, 4):
        raise InputError(f"coefficients have the shape (20,) or (cells, 20), and not {table.shape}")
    return table


def _indices(rows: ArrayLike, points: int, what: str, sizes: Sequence[int]) -> Array:
    block = np.asarray(rows)
    if block.ndim != 2 or block.shape[1] not in sizes or block.dtype.kind not in "iu":
        raise InputError(f"{what}s are integers, with {' or '.join(map(str, sizes))} in each row")
    if block.size > 0 and (block.min() < 0 or block.max() >= points):
        raise InputError(f"a {what} names a point that is not among the {points}")
    return block


def _mesh(points: ArrayLike, cells: Sequence[ArrayLike]) -> tuple[Array, list[tuple[int, Array]]]:
    """The points in space, and each block with its CellType."""
    places = _reals("points", points)
    if places.ndim != 2 or places.shape[1] not in (2, 3):
        raise InputError(f"points have the shape (N, 3) or (N, 2), and not {places.shape}")
    is_plane = places.shape[1] == 2
    sizes = _PLANE_SIZES if is_plane else _SOLID_SIZES
    blocks = [_indices(block, len(places), "cell", sizes) for block in cells]
    if is_plane:
        places = np.pad(places, [(0, 0), (0, 1)])
    return places, [(block.shape[1] + 100 * is_plane, block) for block in blocks]


def assemble(
    points: ArrayLike,
    *cells: ArrayLike,
    coefficients: ArrayLike = _UNIT_DIFFUSION,
    fixed: ArrayLike | None = None,
    stabilise: bool | None = None,
    separate_bodies: bool = False,
    job: Job | None = None,
) -> System:
    """Each of `cells` is a block of one kind, with its nodes in Gmsh's order, from 0.

    If `points` has two columns, the cells are triangles or quadrangles.
    `coefficients` has 20 for all cells, or 20 for each. u is held at `fixed` wherever that is not NaN.
    `stabilise` adds SUPG where convection dominates. Left unsaid, such cells give a warning.
    """
    places, blocks = _mesh(points, cells)
    table = _coefficients(coefficients)
    held = None if fixed is None else _reals("fixed", fixed)
    with given_or_implicit(job) as job:
        arrays, volume, unglued, convective = _native.assemble(
            job._job, places, blocks, table, held, bool(stabilise), separate_bodies
        )
    if unglued:
        warnings.warn(f"the mesh is not glued: {unglued}", ModelWarning, stacklevel=2)
    if convective and stabilise is None:
        message = f"convection dominates in {convective} cells, so the solution will oscillate"
        warnings.warn(f"{message}; use solve_fem, or stabilise=True", ModelWarning, stacklevel=2)
    return to_system(arrays, volume)


def solve_fem(
    points: ArrayLike,
    *cells: ArrayLike,
    coefficients: ArrayLike = _UNIT_DIFFUSION,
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
    places, blocks = _mesh(points, cells)
    count = len(places)
    faces = [(_indices(block, count, "face", (2, *_PLANE_SIZES)), flux) for block, flux in fluxes]
    held = np.full(count, np.nan) if fixed is None else _reals("fixed", fixed)
    table = _coefficients(coefficients)
    options = stabilise, separate_bodies, tolerance, max_iterations
    with given_or_implicit(job) as job:
        u, (*_, notes) = _native.solve_fem(job._job, places, blocks, table, held, faces, *options)
    for note in notes:
        warnings.warn(note, ConditionWarning, stacklevel=2)
    return u
