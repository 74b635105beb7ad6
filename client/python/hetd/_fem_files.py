"""Finite elements on a Gmsh file, as `het fem` has them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import ArrayLike

from hetd import _native
from hetd._arrays import Array
from hetd._errors import InputError
from hetd._fem import ModelWarning, System, coefficient_table, to_system
from hetd._fem_mesh import reals
from hetd._graph import Devices
from hetd._job import Job, compute
from hetd._results import Path, Precision, Progress, Result, finish, parse, to_path, to_paths
from hetd._solvers import ConditionWarning

# A number, an expression, a .npy file or an array; or several numbers and expressions.
Value = Path | ArrayLike | Sequence[float | str | None]
# By a group's name or number. Where the group may be left out, None stands for that.
ByGroup = Mapping[Any, Value]


@dataclass(frozen=True, kw_only=True)
class FemProbe:
    """The solution at a point. In elasticity, `u` has x, y and z."""

    place: list[float]
    u: Any
    flux: list[float] | None = None
    stress: list[float] | None = None
    von_mises: float | None = None


@dataclass(frozen=True, kw_only=True)
class FemResult(Result):
    """The fields have a value or a row for each of `read_mesh(mesh, order=order).points`.

    What the problem does not have is None. `system` is before boundary conditions. It is there if
    nothing was solved, or a file of it asked for.
    """

    u: Array | None = field(default=None, repr=False)
    flux: Array | None = field(default=None, repr=False)
    stress: Array | None = field(default=None, repr=False)
    von_mises: Array | None = field(default=None, repr=False)
    system: System | None = field(default=None, repr=False)
    nodes: int
    cells: int
    dimension: int
    order: int
    volume: float
    entries: int
    method: str | None = None
    min: float | None = None
    max: float | None = None
    stabilised_cells: int | None = None
    time: float | None = None
    steps: int | None = None
    max_flux: float | None = None
    boundaries: list[dict[str, Any]] | None = None
    source: float | None = None
    absorbed: float | None = None
    stored: float | None = None
    max_displacement: float | None = None
    max_von_mises: float | None = None
    load: list[float] | None = None
    reactions: list[dict[str, Any]] | None = None
    imbalance: float | None = None
    probes: list[FemProbe] = field(default_factory=list)
    iterations: int | None = None
    relative_residual: float | None = None
    error_estimate: float | None = None
    preconditioner: str | None = None
    levels: int | None = None
    fallback: str | None = None


def _table(given: Path | ArrayLike) -> bytes | Array:
    return to_path(given) if isinstance(given, str | os.PathLike) else coefficient_table(given)


def _value(name: str, given: Any) -> bytes | float | Array:
    if isinstance(given, str | os.PathLike):
        return os.fsencode(given)
    if isinstance(given, list | tuple) and any(x is None or isinstance(x, str) for x in given):
        return ",".join("" if part is None else str(part) for part in given).encode()
    values = reals(name, given)
    if values.ndim > 1:
        raise InputError(f"{name} is a number or a vector, not of shape {values.shape}")
    return values if values.ndim == 1 else float(values)


def _by_group(name: str, given: ByGroup | Value | None) -> dict[str, bytes | float | Array]:
    if not isinstance(given, Mapping):
        return {} if given is None else {"": _value(name, given)}
    return {
        "" if group is None else str(group): _value(f"the value on {group}", value)
        for group, value in given.items()
    }


def _supports(fix: Mapping[Any, str] | Sequence[str | int] | str | int) -> Mapping[Any, str]:
    if isinstance(fix, Mapping):
        return fix
    return dict.fromkeys([fix] if isinstance(fix, str | int) else fix, "")


def run_fem(
    mesh: Path,
    *,
    case: Path | None = None,
    order: Literal[1, 2] | None = None,
    coefficients: Path | ArrayLike | None = None,
    materials: Mapping[Any, Path | ArrayLike] | None = None,
    conductivity: ByGroup | Value | None = None,
    capacity: ByGroup | float | None = None,
    source: ByGroup | float | str | None = None,
    dirichlet: ByGroup | None = None,
    neumann: ByGroup | None = None,
    robin: ByGroup | None = None,
    time: float | None = None,
    time_step: float | None = None,
    initial: Value | None = None,
    young: ByGroup | float | None = None,
    poisson: ByGroup | float | None = None,
    density: ByGroup | float | None = None,
    plane: Literal["stress", "strain"] | None = None,
    fix: Mapping[Any, str] | Sequence[str | int] | str | int = (),
    displacement: ByGroup | None = None,
    pressure: ByGroup | None = None,
    traction: ByGroup | None = None,
    gravity: Sequence[float] | None = None,
    probes: Sequence[Sequence[float]] | Array = (),
    solve: bool = False,
    output: Path | Sequence[Path] | None = None,
    every: int | None = None,
    series: Path | None = None,
    picture: Literal["u", "flux", "von-mises"] | None = None,
    wedges: Literal["lagrange", "classic", "gmsh"] | None = None,
    matrix: Path | None = None,
    rhs: Path | None = None,
    stabilisation: Literal["auto", "supg", "none"] | None = None,
    separate_bodies: bool = False,
    precision: Precision | None = None,
    method: Literal["cg", "bicgstab", "gmres"] | None = None,
    preconditioner: Literal["auto", "amg", "jacobi", "none"] | None = None,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    job: Job | None = None,
    on: Devices = (),
    timeout: float | None = None,
    progress: Progress | None = None,
) -> FemResult:
    """As `het fem`. It solves given a condition, a probe, `time`, `output` or `solve`.

    Where the command takes a .npy file, this also takes the array. Cells count in the file's order.
    """
    by_group = {
        "conductivity": conductivity,
        "capacity": capacity,
        "source": source,
        "dirichlet": dirichlet,
        "neumann": neumann,
        "robin": robin,
        "young": young,
        "poisson": poisson,
        "density": density,
        "fix": _supports(fix),
        "displacement": displacement,
        "pressure": pressure,
        "traction": traction,
    }
    outputs = output if isinstance(output, list | tuple) else [] if output is None else [output]
    keywords = {
        **to_paths(mesh=mesh, case=case, series=series, matrix=matrix, rhs=rhs),
        **{name: _by_group(name, given) for name, given in by_group.items()},
        "output": [to_path(path) for path in outputs],
        "coefficients": None if coefficients is None else _table(coefficients),
        "materials": {str(group): _table(x) for group, x in (materials or {}).items()},
        "initial": None if initial is None else _value("initial", initial),
        "order": order,
        "time": time,
        "time_step": time_step,
        "plane": plane,
        "gravity": gravity,
        "probes": probes,
        "every": every,
        "picture": picture,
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
    report, fields, arrays = compute(_native.run_fem, keywords, job, on, timeout, progress)
    values = parse(report)
    nodes = values["nodes"]
    for name, array in fields.items():
        values[name] = array if len(array) == nodes else array.reshape(nodes, -1)
    values["probes"] = [FemProbe(**each) for each in values.get("probes", [])]
    if arrays is not None:
        values["system"] = to_system(arrays, values["volume"])
    return finish(FemResult, values, ConditionWarning if fields else ModelWarning)
