"""Finite elements on a Gmsh file, as `het fem` has them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from numpy.typing import ArrayLike

from hetd import _native
from hetd._arrays import Array
from hetd._errors import InputError
from hetd._fem import ModelWarning, System, _coefficients, _reals, to_system
from hetd._graph import Devices
from hetd._job import Job, compute
from hetd._results import Path, Precision, Progress, Result, finish, parse, to_path, to_paths
from hetd._solvers import ConditionWarning

# By a group's name or number.
ByGroup = Mapping[str, Path | ArrayLike] | Mapping[int, Path | ArrayLike]


@dataclass(frozen=True, kw_only=True)
class FemResult(Result):
    """`u` has a value for each of `read_mesh(mesh).points`, and is None if nothing was solved.

    `system` is before boundary conditions. It is there if nothing was solved, or a file of it asked for.
    """

    u: Array | None = field(repr=False)
    system: System | None = field(repr=False)
    nodes: int
    cells: int
    volume: float
    entries: int
    method: str | None = None
    min: float | None = None
    max: float | None = None
    stabilised_cells: int | None = None
    iterations: int | None = None
    relative_residual: float | None = None
    error_estimate: float | None = None


def _table(given: Path | ArrayLike) -> bytes | Array:
    return to_path(given) if isinstance(given, str | os.PathLike) else _coefficients(given)


def _condition(group: object, given: Path | ArrayLike) -> bytes | float | Array:
    if isinstance(given, str | os.PathLike):
        return to_path(given)
    values = _reals(f"the value on {group}", given)
    if values.ndim > 1:
        raise InputError(
            f"the value on {group} is a number or a vector, not of shape {values.shape}"
        )
    return values if values.ndim == 1 else float(values)


def run_fem(
    mesh: Path,
    *,
    coefficients: Path | ArrayLike | None = None,
    materials: ByGroup | None = None,
    source: float | None = None,
    dirichlet: ByGroup | None = None,
    neumann: Mapping[str, float] | Mapping[int, float] | None = None,
    solve: bool = False,
    output: Path | None = None,
    wedges: Literal["lagrange", "classic", "gmsh"] = "lagrange",
    matrix: Path | None = None,
    rhs: Path | None = None,
    stabilisation: Literal["auto", "supg", "none"] = "auto",
    separate_bodies: bool = False,
    precision: Precision = "f64",
    method: Literal["cg", "bicgstab"] | None = None,
    preconditioner: Literal["auto", "amg", "jacobi", "none"] | None = None,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    job: Job | None = None,
    on: Devices = (),
    timeout: float | None = None,
    progress: Progress | None = None,
) -> FemResult:
    """As `het fem`. It solves if it has a condition, `output` or `solve`, and else only assembles.

    Where the command takes a .npy file, this also takes the array. Cells count in the file's order.
    """
    keywords = {
        **to_paths(mesh=mesh, output=output, matrix=matrix, rhs=rhs),
        "coefficients": None if coefficients is None else _table(coefficients),
        "materials": {str(group): _table(x) for group, x in (materials or {}).items()},
        "dirichlet": {str(group): _condition(group, x) for group, x in (dirichlet or {}).items()},
        "neumann": {str(group): _condition(group, x) for group, x in (neumann or {}).items()},
        "source": source,
        "solve": solve,
        "wedges": wedges,
        "stabilisation": stabilisation,
        "separate_bodies": separate_bodies,
        "precision": precision,
        "method": method,
        "preconditioner": preconditioner,
        "tolerance": tolerance,
        "max_iterations": max_iterations,
    }
    report, u, arrays = compute(_native.run_fem, keywords, job, on, timeout, progress)
    values = {**parse(report), "u": u, "system": None}
    if arrays is not None:
        values["system"] = to_system(arrays, values["volume"])
    return finish(FemResult, values, ModelWarning if u is None else ConditionWarning)
