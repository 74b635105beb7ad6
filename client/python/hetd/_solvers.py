"""Linear systems: dense ones by factorisation, and sparse ones by iteration."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from hetd import _native
from hetd._arrays import as_numbers
from hetd._buffer import WRITE, Array, Tile, type_code
from hetd._errors import ComputeError, InputError
from hetd._graph import Devices, to_devices
from hetd._job import Job, given_or_implicit

Method = Literal["lu", "lu-nopivot", "cholesky", "qr", "mixed"]


class ConditionWarning(RuntimeWarning):
    """Rounding limits the solution's digits: an ill-conditioned matrix, or a large residual."""


def _common_type(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    return np.result_type(*(t if t.kind in "fc" else np.float64 for t in dtypes), np.float32)


def _fill(tile: Tile, values: object) -> None:
    with tile._view(WRITE, may_escape=False) as array:
        array[...] = values


def solve(
    a: ArrayLike | Tile,
    b: ArrayLike | Tile,
    *,
    method: Method = "lu",
    job: Job | None = None,
    on: Devices = (),
) -> Array:
    """Returns x with a x = b, or by "qr" the least-squares solution.

    Arrays are copied, and left as they were. A buffer is used in place: `a` becomes its factors,
    and `b` becomes x.
    """
    if job is None and (isinstance(a, Tile) or isinstance(b, Tile)):
        raise InputError("with buffers, give their job as `job`")
    matrix = a if isinstance(a, Tile) else as_numbers("a", a)
    sides = b if isinstance(b, Tile) else as_numbers("b", b)
    if len(matrix.shape) != 2 or len(sides.shape) not in (1, 2):
        raise InputError(f"a and b cannot have the shapes {matrix.shape} and {sides.shape}")
    rows, cols = matrix.shape
    dtype = _common_type(matrix.dtype, sides.dtype)
    if not isinstance(sides, Tile) and len(sides) != rows:
        raise InputError(f"a has {rows} rows, and b has {len(sides)}")
    with given_or_implicit(job) as job:
        left = matrix if isinstance(matrix, Tile) else job.array(matrix, dtype)
        if isinstance(sides, Tile):
            right = sides
        else:
            # The solution of a wide system is longer than its right-hand side.
            right = job.zeros((max(rows, cols), *sides.shape[1:]), dtype, "F")
            _fill(right[:rows], sides)

        def restore() -> None:
            _fill(left, matrix)
            _fill(right, sides)

        has_arrays = left is not matrix and right is not sides
        arguments = left._part, right._part, method, to_devices(on)
        for message in _native.solve(job._job, *arguments, restore if has_arrays else None):
            warnings.warn(message, ConditionWarning, stacklevel=2)
        return right[:cols].numpy()


@dataclass(frozen=True)
class Iterated:
    """The residual is computed afresh from `x`. `converged` is true, since anything else raises.

    For a matrix of high or unknown contrast, `error_estimate` is about the most that `x` can be off,
    relative to its largest element.
    """

    x: Array
    converged: bool
    iterations: int
    relative_residual: float
    error_estimate: float | None = None


class ConvergenceError(ComputeError):
    """The iterations found no answer. `x` is the last iterate."""

    def __init__(self, message: str, x: Array, iterations: int, relative_residual: float) -> None:
        super().__init__(message, "FAILED_PRECONDITION")
        self.x, self.iterations, self.relative_residual = x, iterations, relative_residual

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.x, self.iterations, self.relative_residual)


@dataclass(frozen=True)
class _Iteration:
    is_cg: bool

    def __call__(
        self,
        a: Any,
        b: ArrayLike,
        x0: ArrayLike | None = None,
        *,
        tolerance: float | None = None,
        max_iterations: int | None = None,
        jacobi: bool = True,
        job: Job | None = None,
    ) -> Iterated:
        """`a` is any of SciPy's sparse matrices. `tolerance` is 1e-8 by default, or 1e-5 in f32.

        It bounds ‖b − a x‖₂ / ‖b‖₂, and a residual that does not depend on the rows' scales.
        """
        if not hasattr(a, "tocsr"):
            raise InputError(f"expected one of SciPy's sparse matrices, not {type(a).__name__}")
        rows, sides = a.tocsr(), np.asarray(b)
        dtype = _common_type(rows.dtype, sides.dtype)
        if dtype.kind == "c":
            raise InputError("the system is complex, and the iterative methods are for real ones")
        for name, vector in [("b", sides), ("x0", sides if x0 is None else np.asarray(x0))]:
            if vector.ndim not in (1, 2) or vector.size == 0:
                raise InputError(f"{name} must be a vector, and has the shape {vector.shape}")
        with given_or_implicit(job) as job:
            matrix = _native.SparseMatrix(
                job._job, type_code(dtype), rows.shape[1], rows.indptr, rows.indices, rows.data
            )
            x = job.zeros(sides.shape, dtype) if x0 is None else job.array(x0, dtype)
            right = job.array(sides, dtype)
            failure, (iterations, residual, error, notes) = _native.iterate(
                job._job,
                matrix,
                right._part,
                x._part,
                self.is_cg,
                jacobi,
                tolerance,
                max_iterations,
            )
            if failure:
                raise ConvergenceError(failure, x.numpy(), iterations, residual)
            for note in notes:
                warnings.warn(note, ConditionWarning, stacklevel=2)
            return Iterated(x.numpy(), True, iterations, residual, error)


cg = _Iteration(is_cg=True)
bicgstab = _Iteration(is_cg=False)
