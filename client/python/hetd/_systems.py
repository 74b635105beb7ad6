"""Linear systems from files or generators, as `het solve` and `het factor` take them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from hetd import _native
from hetd._arrays import Array
from hetd._errors import InputError
from hetd._graph import Devices
from hetd._job import Job, compute
from hetd._node import Name
from hetd._results import Path, Precision, Progress, Result, finish, from_json, parse, to_paths
from hetd._solvers import ConditionWarning, IterativeMethod, Method, Preconditioner


@dataclass(frozen=True, kw_only=True)
class Solution(Result):
    """A field is None if the method has no such figure."""

    x: Array = field(repr=False)
    n: int
    method: str
    precision: str
    rcond: float | None = None
    residual: float | None = None
    residual_norm: float | None = None
    factor_seconds: float | None = None
    gflops: float | None = None
    tile: int | None = None
    factor_precision: str | None = None
    backward_error: float | None = None
    refinements: int | None = None
    fell_back: bool | None = None
    entries: int | None = None
    iterations: int | None = None
    relative_residual: float | None = None
    error_estimate: float | None = None
    preconditioner: str | None = None
    levels: int | None = None
    fallback: str | None = None


@dataclass(frozen=True, kw_only=True)
class Factored(Result):
    kept: Name
    n: int
    method: str
    precision: str
    rcond: float | None
    factor_seconds: float
    gflops: float | None
    tile: int


def solve_files(
    a: Path,
    b: Path | None = None,
    *,
    output: Path | None = None,
    method: Method | IterativeMethod | None = None,
    precision: Precision | None = None,
    tile: int | None = None,
    seed: int = 0,
    dot: Path | None = None,
    preconditioner: Preconditioner | None = None,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    block_size: int | None = None,
    near_null_space: Path | None = None,
    job: Job | None = None,
    on: Devices = (),
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Solution:
    """As `het solve`. `a` is a file, a generator such as "random:1000", or "kept:NAME".

    Without `b`, the right-hand side is A's row sums. Without a `method` it is "auto", or "lu" if
    `tile` or `dot` is given.
    """
    keywords = {
        **to_paths(a=a, b=b, output=output, dot=dot, near_null_space=near_null_space),
        "method": method or "",
        "precision": precision,
        "tile": tile,
        "seed": seed,
        "preconditioner": preconditioner,
        "tolerance": tolerance,
        "max_iterations": max_iterations,
        "block_size": block_size,
    }
    report, x, rank = compute(_native.solve_files, keywords, job, on, timeout, progress)
    values = parse(report)
    values["x"] = x.reshape((values["n"], -1)[:rank], order="F")
    return finish(Solution, values, ConditionWarning)


def factor_file(
    a: Path,
    name: str,
    *,
    method: Literal["lu", "lu-nopivot", "cholesky", "qr"] = "lu",
    lifetime: float | None = None,
    readers: str | Sequence[str] = (),
    public: bool = False,
    precision: Precision | None = None,
    tile: int | None = None,
    seed: int = 0,
    dot: Path | None = None,
    job: Job | None = None,
    on: Devices = (),
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Factored:
    """As `het factor`: keeps the factors for `lifetime` seconds, for `solve_files("kept:NAME", b)`."""
    if not name:
        raise InputError("the name is empty")
    if isinstance(readers, str):
        readers = [reader for reader in readers.split(",") if reader]
    keywords = {
        **to_paths(a=a, dot=dot),
        "name": name,
        "method": method,
        "lifetime": lifetime,
        "readers": readers,
        "public": public,
        "precision": precision,
        "tile": tile,
        "seed": seed,
    }
    values = parse(compute(_native.solve_files, keywords, job, on, timeout, progress)[0])
    values["kept"] = from_json(Name, values["kept"])
    return finish(Factored, values, ConditionWarning)
