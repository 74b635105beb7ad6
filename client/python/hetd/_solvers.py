"""Linear systems: dense ones by factorisation, and sparse ones by iteration."""

import functools
import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from hetd import _native
from hetd._arrays import as_numbers
from hetd._buffer import Array, Tile, type_code
from hetd._errors import ComputeError, InputError, choose
from hetd._graph import Devices, to_devices
from hetd._job import Job, given_or_implicit
from hetd._staging import Stage, cached_type_code, columns_of, read, write

Method = Literal["auto", "lu", "lu-nopivot", "cholesky", "qr", "mixed"]
IterativeMethod = Literal["cg", "bicgstab", "gmres"]
Preconditioner = Literal["auto", "amg", "jacobi", "none"]

# With their numbers in the SDK.
METHODS = {"cg": 0, "bicgstab": 1, "gmres": 2}
_PRECONDITIONERS = {"auto": 3, "amg": 2, "jacobi": 1, "none": 0}


class ConditionWarning(RuntimeWarning):
    """Rounding limits the solution's digits: an ill-conditioned matrix, or a large residual."""


@functools.lru_cache
def _common_type(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    return np.result_type(*(t if t.kind in "fc" else np.float64 for t in dtypes), np.float32)


def solve_arrays(
    job: Job, a: Array, b: Array, x: Array, dtype: np.dtype[Any], method: str, on: Devices
) -> list[str]:
    """Sets x, computing in `dtype`, and returns the warnings. b and x may have any further axes."""
    devices, code = to_devices(on), cached_type_code(dtype)
    if b.ndim <= 2:
        if (notes := _native.solve_arrays(job._job, a, b, x, code, method, devices)) is not None:
            return notes
    with Stage(job, dtype) as stage:
        left, right = stage.empty(*a.shape), stage.empty(max(a.shape), columns_of(b))

        def fill() -> None:
            write(left, a)
            write(right[: len(b)], b)

        fill()
        notes = _native.solve(job._job, left._part, right._part, method, devices, fill)
        read(right[: len(x)], x)
    return notes


def _solve_in_place(
    job: Job, a: Array | Tile, b: Array | Tile, dtype: np.dtype[Any], method: str, on: Devices
) -> tuple[Array, list[str]]:
    left = a if isinstance(a, Tile) else job.array(a, dtype)
    if isinstance(b, Tile):
        right = b
    else:
        # The solution of a wide system is longer than its right-hand side.
        right = job.zeros((max(a.shape), *b.shape[1:]), dtype, "F")
        write(right[: len(b)], b)
    notes = _native.solve(job._job, left._part, right._part, method, to_devices(on), None)
    return right[: a.shape[1]].numpy(), notes


def solve(
    a: ArrayLike | Tile,
    b: ArrayLike | Tile,
    *,
    method: Method | None = None,
    job: Job | None = None,
    on: Devices = (),
) -> Array:
    """Returns x with a x = b, or by "qr" the least-squares solution.

    Arrays are copied and left as they were, and their default method is "auto". A buffer is used in
    place, by default with "lu": `a` becomes its factors, and `b` becomes x.
    """
    matrix = a if isinstance(a, Tile) else as_numbers("a", a)
    sides = b if isinstance(b, Tile) else as_numbers("b", b)
    if len(matrix.shape) != 2 or len(sides.shape) not in (1, 2) or 0 in matrix.shape + sides.shape:
        raise InputError(f"a and b cannot have the shapes {matrix.shape} and {sides.shape}")
    rows, cols = matrix.shape
    dtype = _common_type(matrix.dtype, sides.dtype)
    if not isinstance(sides, Tile) and len(sides) != rows:
        raise InputError(f"a has {rows} rows, and b has {len(sides)}")
    if isinstance(matrix, Tile) or isinstance(sides, Tile):
        if job is None:
            raise InputError("with buffers, give their job as `job`")
        x, notes = _solve_in_place(job, matrix, sides, dtype, method or "lu", on)
    else:
        x = np.empty((cols, *sides.shape[1:]), dtype)
        with given_or_implicit(job) as job:
            notes = solve_arrays(job, matrix, sides, x, dtype, method or "auto", on)
    for message in notes:
        warnings.warn(message, ConditionWarning, stacklevel=2)
    return x


@dataclass(frozen=True)
class Iterated:
    """The residual is computed afresh from `x`. `converged` is true, since anything else raises.

    For a matrix of high or unknown contrast, `error_estimate` is about the most that `x` can be off,
    relative to its largest element. `preconditioner` is the one that was used, and `fallback` says
    why "auto" did without multigrid, if it did.
    """

    x: Array
    converged: bool
    iterations: int
    relative_residual: float
    error_estimate: float | None = None
    preconditioner: str | None = None
    fallback: str | None = None


class ConvergenceError(ComputeError):
    """The iterations found no answer. `x` is the last iterate."""

    def __init__(self, message: str, x: Array, iterations: int, relative_residual: float) -> None:
        super().__init__(message, "FAILED_PRECONDITION")
        self.x, self.iterations, self.relative_residual = x, iterations, relative_residual

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.x, self.iterations, self.relative_residual)


def as_csr(a: Any) -> Any:
    if not hasattr(a, "tocsr"):
        raise InputError(f"expected one of SciPy's sparse matrices, not {type(a).__name__}")
    return a.tocsr()


def rigid_body_modes(points: ArrayLike) -> Array:
    """The `near_null_space` of an elastic body whose nodes are the rows of `points`, in 2-D or 3-D.

    The matrix must have the displacements of each node in turn.
    """
    places = _real_array("points", points)
    if places.ndim != 2:
        raise InputError(f"points must have a row for each node, and has the shape {places.shape}")
    return _native.rigid_body_modes(places, places.shape[1]).reshape(-1, places.size).T


def _real_array(name: str, given: ArrayLike) -> Array:
    if (values := as_numbers(name, given)).dtype.kind == "c":
        raise InputError(f"{name} must be real")
    return values


def solver_options(
    rows: int,
    preconditioner: Preconditioner,
    tolerance: float | None,
    max_iterations: int | None,
    block_size: int | None,
    near_null_space: ArrayLike | None,
) -> tuple[int, float | None, int | None, int, Array]:
    """What follows the method in a native solver's arguments."""
    modes: Array = np.empty((rows, 0))
    if near_null_space is not None:
        modes = _real_array("near_null_space", near_null_space)
    if modes.ndim not in (1, 2) or len(modes) != rows:
        raise InputError(f"a has {rows} rows, and near_null_space has the shape {modes.shape}")
    code = choose("the preconditioner", preconditioner, _PRECONDITIONERS)
    return code, tolerance, max_iterations, block_size or 0, modes.T


def pack(job: Job, csr: Any, dtype: np.dtype[Any]) -> _native.SparseMatrix:
    arrays = csr.indptr, csr.indices, csr.data
    return _native.SparseMatrix(job._job, type_code(dtype), csr.shape[1], *arrays)


def iterate(
    job: Job,
    solver: _native.IterativeSolver,
    b: Tile,
    x: Tile,
    into: Array,
    on: Devices,
    stacklevel: int,
) -> Iterated:
    """Improves x, and copies it to `into`. `stacklevel` is that of the warnings."""
    failure, summary, used, fallback = solver.solve(job._job, b._part, x._part, to_devices(on))
    iterations, residual, error, notes = summary
    read(x, into)
    if failure:
        raise ConvergenceError(failure, into, iterations, residual)
    for note in notes:
        warnings.warn(note, ConditionWarning, stacklevel=stacklevel)
    name = next(name for name, code in _PRECONDITIONERS.items() if code == used)
    return Iterated(into, True, iterations, residual, error, name, fallback or None)


@dataclass(frozen=True)
class _Iteration:
    method: IterativeMethod

    def __call__(
        self,
        a: Any,
        b: ArrayLike,
        x0: ArrayLike | None = None,
        *,
        tolerance: float | None = None,
        max_iterations: int | None = None,
        preconditioner: Preconditioner = "auto",
        block_size: int | None = None,
        near_null_space: ArrayLike | None = None,
        jacobi: bool = True,
        job: Job | None = None,
    ) -> Iterated:
        """`a` is any of SciPy's sparse matrices. `tolerance` is 1e-8 by default, or 1e-5 in f32.

        It bounds ‖b − a x‖₂ / ‖b‖₂, and a residual that does not depend on the rows' scales.
        `block_size` and `near_null_space` are for multigrid. `jacobi=False` turns "auto" into "none".
        """
        rows, sides = as_csr(a), np.asarray(b)
        dtype = _common_type(rows.dtype, sides.dtype)
        for name, vector in [("b", sides), ("x0", sides if x0 is None else np.asarray(x0))]:
            if vector.ndim not in (1, 2) or vector.size == 0:
                raise InputError(f"{name} must be a vector, and has the shape {vector.shape}")
        if preconditioner == "auto" and not jacobi:
            preconditioner = "none"
        options = solver_options(
            rows.shape[0], preconditioner, tolerance, max_iterations, block_size, near_null_space
        )
        with given_or_implicit(job) as job:
            matrix = pack(job, rows, dtype)
            x = job.zeros(sides.shape, dtype) if x0 is None else job.array(x0, dtype)
            right = job.array(sides, dtype)
            solver = _native.IterativeSolver(job._job, matrix, METHODS[self.method], *options)
            return iterate(job, solver, right, x, np.empty(x.shape, dtype), (), stacklevel=3)


cg = _Iteration("cg")
bicgstab = _Iteration("bicgstab")
gmres = _Iteration("gmres")
