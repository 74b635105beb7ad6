"""Linear elasticity on arrays."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from hetd._buffer import Array
from hetd._errors import InputError
from hetd._fem_mesh import MeshArrays, fixed_values, reals, spread
from hetd._job import Job, given_or_implicit
from hetd._solvers import ConditionWarning


@dataclass(frozen=True)
class ElasticSolution:
    """The arrays have a row for each point. A stress is xx, yy, zz, xy, yz and zx."""

    u: Array
    stress: Array
    von_mises: Array
    reactions: Array
    iterations: int


def _materials(
    mesh: MeshArrays, young: ArrayLike, poisson: ArrayLike, body_force: ArrayLike
) -> Array:
    moduli, ratios = np.atleast_1d(reals("young", young)), np.atleast_1d(reals("poisson", poisson))
    forces = np.atleast_2d(reals("body_force", body_force))
    rows = mesh.rows_for_cells(moduli, ratios, forces)
    forces = mesh.in_space(spread("body_force", forces, (rows, mesh.dimension)))
    return np.column_stack(
        [spread("young", moduli, (rows,)), spread("poisson", ratios, (rows,)), forces]
    )


def solve_elasticity(
    points: ArrayLike,
    *cells: ArrayLike,
    young: ArrayLike,
    poisson: ArrayLike,
    fixed: ArrayLike,
    loads: ArrayLike = 0,
    body_force: ArrayLike = 0,
    plane: Literal["stress", "strain"] | None = None,
    separate_bodies: bool = False,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    job: Job | None = None,
) -> ElasticSolution:
    """Returns displacements, stresses and the supports' forces. The mesh is as for `assemble`.

    `fixed` has a displacement or NaN, and `loads` a force, in the shape of `points`. The materials'
    values, and the force on a unit of volume, are for all cells or for each.
    """
    mesh = MeshArrays(points, cells)
    if mesh.dimension == 3 and mesh.is_plane:
        raise InputError("the points all have one z, so the mesh is plane: pass points[:, :2]")
    if mesh.dimension == 3 and plane is not None:
        raise InputError("plane is only for points that have two coordinates")
    if mesh.dimension == 2 and plane not in ("stress", "strain"):
        raise InputError(f'a plane mesh needs plane="stress" or plane="strain", and not {plane!r}')
    materials, shape = _materials(mesh, young, poisson, body_force), (mesh.nodes, mesh.dimension)
    held = mesh.in_space(spread("fixed", fixed_values(fixed), shape), np.nan)
    forces = mesh.in_space(spread("loads", loads, shape))
    with given_or_implicit(job) as job:
        prepared = mesh.prepare(job, separate_bodies)
        u, stress, von_mises, reactions, iterations, notes = prepared.solve_elasticity(
            materials, held, forces, plane == "stress", (False, tolerance, max_iterations)
        )
    for note in notes:
        warnings.warn(note, ConditionWarning, stacklevel=2)
    return ElasticSolution(
        mesh.vectors(u), stress.reshape(-1, 6), von_mises, mesh.vectors(reactions), iterations
    )
