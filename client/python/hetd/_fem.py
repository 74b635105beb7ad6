"""Finite elements for scalar convection, diffusion and reaction."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hetd import _native
from hetd._buffer import Array
from hetd._errors import InputError
from hetd._job import Job, given_or_new

_UNIT_DIFFUSION = np.append(np.diag([0.0, 1, 1, 1]), np.zeros(4))


@dataclass(frozen=True)
class System:
    """matrix @ u = rhs, with a row for each point. The matrix is a scipy.sparse.csr_array."""

    matrix: Any
    rhs: Array
    volume: float


def _checked(cells: ArrayLike, points: int) -> Array:
    block = np.asarray(cells)
    if block.ndim != 2 or block.shape[1] not in (4, 6, 8) or block.dtype.kind not in "iu":
        raise InputError("cells are integers, with 4, 6 or 8 in each row")
    if block.size > 0 and (block.min() < 0 or block.max() >= points):
        raise InputError(f"a cell names a point that is not among the {points}")
    return block


def assemble(
    points: ArrayLike,
    *cells: ArrayLike,
    coefficients: ArrayLike = _UNIT_DIFFUSION,
    fixed: ArrayLike | None = None,
    job: Job | None = None,
) -> System:
    """Each of `cells` is a block of tetrahedra, prisms or hexahedra, in Gmsh's order, from 0.

    `coefficients` has 20 for all cells, or 20 for each. u is held at `fixed` wherever that is not NaN.
    """
    from scipy.sparse import csr_array  # It is slow to import.

    places = np.asarray(points)
    if places.ndim != 2 or places.shape[1] != 3:
        raise InputError(f"points have the shape (N, 3), and not {places.shape}")
    count = len(places)
    blocks = [_checked(block, count) for block in cells]
    with given_or_new(job) as job:
        values, columns, starts, rhs, volume = _native.assemble(
            job._job, places, blocks, coefficients, fixed
        )
    return System(csr_array((values, columns, starts), shape=(count, count)), rhs, volume)
