"""numpy.linalg on the node: the same signatures, results and errors, and hetd's checks.

Every function also takes `job` and `on`. Small problems stay in NumPy, unless `on` is given.
"""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from hetd import _linalg_node as node
from hetd._arrays import Array
from hetd._errors import InputError
from hetd._factorization import Factorization, factor
from hetd._graph import Devices
from hetd._job import Job
from hetd._linalg_checks import (
    DType,
    LinAlgInputError,
    as_array,
    as_matrices,
    count_of_values,
    linalg_job,
    numpys_errors,
    real_type,
    require_finite,
    result_type,
    working_type,
)
from hetd._linalg_solve import solve_stack
from hetd._solvers import ConditionWarning
from hetd._staging import Stage, identity

__all__ = [
    "CROSSOVERS",
    "EighResult",
    "Factorization",
    "LinAlgError",
    "QRResult",
    "SVDResult",
    "SlogdetResult",
    "cholesky",
    "eigh",
    "eigvalsh",
    "factor",
    "inv",
    "lstsq",
    "matmul",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
]

# The order from which a matrix goes to the node, which is about where that draws level with NumPy on
# two cores. A program may change them.
CROSSOVERS: dict[str, float] = {
    "solve": 200,
    "inv": 250,
    "cholesky": 200,
    "slogdet": 300,
    "qr": 250,
    "lstsq": 200,
    "eigh": 500,
    "eigvalsh": 600,
    "svd": 300,
    "svdvals": 300,
    "matmul": 2000,
}


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def _is_small(function: str, a: Array, on: Devices) -> bool:
    """An oblong matrix counts as the square one that takes as much work."""
    m, n = a.shape[-2:]
    return a.size == 0 or (not on and m * n * min(m, n) < CROSSOVERS[function] ** 3)


def _for_each(
    compute: Callable[..., None],
    a: Array,
    results: Sequence[Array],
    job: Job | None,
    on: Devices,
) -> None:
    """Calls one of the node's functions for each matrix of the stack."""
    dtype = working_type(result_type(a.dtype))
    with linalg_job(job) as job:
        for index in np.ndindex(a.shape[:-2]):
            place: Any = (*index, ...)  # Gives a view even of a single number.
            with Stage(job, dtype, on) as stage:
                compute(stage, a[place], *(result[place] for result in results))


def _empty(a: Array, dtype: DType, *shape: int) -> Array:
    """A result of that shape for each matrix of the stack."""
    return np.empty((*a.shape[:-2], *shape), dtype)


def _like(given: object, result: Array) -> Array:
    """A subclass such as np.matrix gets results of its own kind."""
    if type(given) is np.ndarray or not hasattr(given, "__array_wrap__"):
        return result
    wrapped: Array = given.__array_wrap__(result)
    return wrapped


def _warn(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, ConditionWarning, stacklevel=3)


def solve(a: ArrayLike, b: ArrayLike, *, job: Job | None = None, on: Devices = ()) -> Array:
    """x with a x = b. As in NumPy 2, b is a vector only if it has one dimension."""
    matrices, sides = as_matrices("a", a, square=True), as_array("b", b)
    columns = sides[:, None] if sides.ndim == 1 else sides
    if columns.shape[-2:-1] != matrices.shape[-1:]:
        raise InputError(f"a and b cannot have the shapes {matrices.shape} and {sides.shape}")
    dtype = result_type(matrices.dtype, sides.dtype)
    x, notes = solve_stack(matrices, columns, dtype, _is_small("solve", matrices, on), job, on)
    _warn(notes)
    return _like(b, x[..., 0] if sides.ndim == 1 else x)


def inv(a: ArrayLike, *, job: Job | None = None, on: Devices = ()) -> Array:
    matrices = as_matrices("a", a, square=True)
    sides, dtype = identity(*matrices.shape[-2:]), result_type(matrices.dtype)
    x, notes = solve_stack(matrices, sides, dtype, _is_small("inv", matrices, on), job, on)
    _warn(notes)
    return _like(a, x)


def cholesky(
    a: ArrayLike, /, *, upper: bool = False, job: Job | None = None, on: Devices = ()
) -> Array:
    """L with a = L Lᴴ, from a's lower triangle; or U with a = Uᴴ U, from its `upper` one."""

    def oriented(stack: Array) -> Array:
        """Uᵀ is the L of aᵀ."""
        return stack.swapaxes(-2, -1) if upper else stack

    matrices = oriented(as_matrices("a", a, square=True))
    with numpys_errors("Matrix is not positive definite", "L", a=matrices):
        if _is_small("cholesky", matrices, on):
            require_finite("a", matrices, "L")
            return _like(a, np.ascontiguousarray(oriented(np.linalg.cholesky(matrices))))
        factors = np.zeros(matrices.shape, result_type(matrices.dtype))
        _for_each(node.cholesky, matrices, [oriented(factors)], job, on)
    return _like(a, factors)


def slogdet(a: ArrayLike, *, job: Job | None = None, on: Devices = ()) -> SlogdetResult:
    """The determinant's sign and the logarithm of its magnitude: 0 and −inf if a is singular."""
    matrices = as_matrices("a", a, square=True)
    require_finite("a", matrices)
    if _is_small("slogdet", matrices, on):
        return SlogdetResult(*np.linalg.slogdet(matrices))
    dtype = result_type(matrices.dtype)
    sign, logabsdet = _empty(matrices, dtype), _empty(matrices, real_type(dtype))
    _for_each(node.slogdet, matrices, [sign, logabsdet], job, on)
    return SlogdetResult(sign[()], logabsdet[()])


@overload
def qr(
    a: ArrayLike,
    mode: Literal["reduced", "complete"] = ...,
    *,
    job: Job | None = ...,
    on: Devices = ...,
) -> QRResult: ...
@overload
def qr(a: ArrayLike, mode: Literal["r"], *, job: Job | None = ..., on: Devices = ...) -> Array: ...
@overload
def qr(
    a: ArrayLike, mode: Literal["raw"], *, job: Job | None = ..., on: Devices = ...
) -> tuple[Array, Array]: ...
def qr(
    a: ArrayLike, mode: str = "reduced", *, job: Job | None = None, on: Devices = ()
) -> Array | tuple[Array, Array]:
    """Q and R; for the mode "r" only R; for "raw" LAPACK's reflectors, transposed, and tau."""
    if mode not in ("reduced", "complete", "r", "raw"):
        raise InputError(f"Unrecognized mode {mode!r}: it is reduced, complete, r or raw")
    matrices = as_matrices("a", a)
    require_finite("a", matrices)
    (m, n), dtype = matrices.shape[-2:], result_type(matrices.dtype)
    inner = m if mode == "complete" else min(m, n)
    if _is_small("qr", matrices, on):
        found: Any = np.linalg.qr(matrices, mode)  # type: ignore[call-overload]
        first, second = (found, found) if mode == "r" else found
    elif mode == "raw":
        first, second = _empty(matrices, dtype, n, m), _empty(matrices, dtype, inner)
        _for_each(node.raw_qr, matrices, [first, second], job, on)
    else:
        second = np.zeros((*matrices.shape[:-2], inner, n), dtype)
        first = second if mode == "r" else _empty(matrices, dtype, m, inner)
        _for_each(node.qr, matrices, [second] if mode == "r" else [second, first], job, on)
    if mode == "r":
        return _like(a, second)
    if mode == "raw":
        return _like(a, first), second
    return QRResult(_like(a, first), _like(a, second))


def lstsq(
    a: ArrayLike,
    b: ArrayLike,
    rcond: float | None = None,
    *,
    job: Job | None = None,
    on: Devices = (),
) -> tuple[Array, Array, np.int32, Array]:
    """The shortest x that minimises ‖a x − b‖₂, that minimum squared, and a's rank and spectrum.

    Singular values up to `rcond` times the largest count as zero. By default it is ε max(m, n).
    """
    matrix, sides = as_array("a", a), as_array("b", b)
    columns = sides[:, None] if sides.ndim == 1 else sides
    for array in (matrix, columns):
        if array.ndim != 2:
            raise LinAlgInputError(
                f"{array.ndim}-dimensional array given. Array must be two-dimensional"
            )
    if len(matrix) != len(columns):
        raise LinAlgInputError(f"Incompatible dimensions: {matrix.shape} and {sides.shape}")
    require_finite("a", matrix)
    require_finite("b", sides)
    (m, n), count = matrix.shape, columns.shape[1]
    with numpys_errors("SVD did not converge in Linear Least Squares"):
        if count == 0 or _is_small("lstsq", matrix, on):
            x, residuals, rank, s = np.linalg.lstsq(matrix, sides, rcond)
            return _like(b, x), _like(b, residuals), rank, s
        cutoff = 2.0**-52 * max(m, n) if rcond is None else float(rcond)
        cutoff = cutoff if 0 < cutoff < 1 else 2.0**-53  # As LAPACK has it.
        dtype = result_type(matrix.dtype, sides.dtype)
        x, ranks = np.empty((n, *sides.shape[1:]), dtype), np.empty((), np.int32)
        residuals, s = np.empty(count, real_type(dtype)), np.empty(min(m, n), real_type(dtype))
        with linalg_job(job) as job, Stage(job, working_type(dtype), on) as stage:
            node.lstsq(stage, matrix, columns, x, residuals, s, ranks, cutoff)
    return _like(b, x), _like(b, residuals[: count if m > n == ranks else 0]), np.int32(ranks), s


def _eigh(
    a: ArrayLike, uplo: str, has_vectors: bool, largest: int | None, job: Job | None, on: Devices
) -> list[Array]:
    """The values, and then the vectors if they are wanted."""
    if uplo.upper() not in ("L", "U"):
        raise InputError("UPLO argument must be 'L' or 'U'")
    triangle: Literal["L", "U"] = "L" if uplo.upper() == "L" else "U"
    matrices = as_matrices("a", a, square=True)
    n, dtype = matrices.shape[-1], result_type(matrices.dtype)
    count = count_of_values(largest, n)
    with numpys_errors("Eigenvalues did not converge", triangle, a=matrices):
        if _is_small("eigh" if has_vectors else "eigvalsh", matrices, on):
            require_finite("a", matrices, triangle)
            if has_vectors:
                results = list(np.linalg.eigh(matrices, triangle))
            else:
                results = [np.linalg.eigvalsh(matrices, triangle)]
            return [np.ascontiguousarray(result[..., n - count :]) for result in results]
        results = [_empty(matrices, real_type(dtype), count)]
        if has_vectors:
            results.append(_empty(matrices, dtype, n, count))
        _for_each(functools.partial(node.eigh, upper=triangle == "U"), matrices, results, job, on)
    return results


def eigh(
    a: ArrayLike,
    UPLO: str = "L",
    *,
    largest: int | None = None,
    job: Job | None = None,
    on: Devices = (),
) -> EighResult:
    """The eigenvalues of a Hermitian matrix, ascending, and its eigenvectors as columns.

    Only the triangle `UPLO` is read. With `largest`, the result has only the last so many.
    """
    values, vectors = _eigh(a, UPLO, True, largest, job, on)
    return EighResult(values, _like(a, vectors))


def eigvalsh(
    a: ArrayLike,
    UPLO: str = "L",
    *,
    largest: int | None = None,
    job: Job | None = None,
    on: Devices = (),
) -> Array:
    """As `eigh`, without the vectors."""
    return _eigh(a, UPLO, False, largest, job, on)[0]


def _hermitian_svd(
    a: ArrayLike, has_vectors: bool, largest: int | None, job: Job | None, on: Devices
) -> Array | SVDResult:
    """a = U |w| (U sign(w))ᴴ. The largest |w| may lie at either end of the spectrum."""
    values, *vectors = _eigh(a, "L", has_vectors, None, job, on)
    order = np.argsort(abs(values))[..., ::-1][..., : count_of_values(largest, values.shape[-1])]
    values = np.take_along_axis(values, order, -1)
    if not has_vectors:
        return abs(values)
    u = np.take_along_axis(vectors[0], order[..., None, :], -1)
    vh = (u * np.copysign(1, values)[..., None, :]).swapaxes(-2, -1).conj()
    return SVDResult(_like(a, u), abs(values), _like(a, vh))


@overload
def svd(
    a: ArrayLike,
    full_matrices: bool = ...,
    compute_uv: Literal[True] = ...,
    hermitian: bool = ...,
    *,
    largest: int | None = ...,
    job: Job | None = ...,
    on: Devices = ...,
) -> SVDResult: ...
@overload
def svd(
    a: ArrayLike,
    full_matrices: bool = ...,
    compute_uv: bool = ...,
    hermitian: bool = ...,
    *,
    largest: int | None = ...,
    job: Job | None = ...,
    on: Devices = ...,
) -> Array | SVDResult: ...
def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    largest: int | None = None,
    job: Job | None = None,
    on: Devices = (),
) -> Array | SVDResult:
    """U, S and Vh with a = U diag(S) Vh, where S descends.

    With `largest`, the result has only the first so many, whatever `full_matrices` says.
    """
    if hermitian:
        return _hermitian_svd(a, compute_uv, largest, job, on)
    if not compute_uv:
        return svdvals(a, largest=largest, job=job, on=on)
    matrices = as_matrices("a", a)
    (m, n), dtype = matrices.shape[-2:], result_type(matrices.dtype)
    count = count_of_values(largest, min(m, n))
    is_full = bool(full_matrices) and largest is None
    cols, rows = (m, n) if is_full else (count, count)
    with numpys_errors("SVD did not converge", a=matrices):
        if _is_small("svd", matrices, on):
            require_finite("a", matrices)
            u, s, vh = np.linalg.svd(matrices, is_full)
            u, s, vh = map(np.ascontiguousarray, (u[..., :cols], s[..., :count], vh[..., :rows, :]))
        else:
            u, vh = _empty(matrices, dtype, m, cols), _empty(matrices, dtype, rows, n)
            s = _empty(matrices, real_type(dtype), count)
            _for_each(node.svd, matrices, [u, s, vh], job, on)
    return SVDResult(_like(a, u), s, _like(a, vh))


def svdvals(
    x: ArrayLike, /, *, largest: int | None = None, job: Job | None = None, on: Devices = ()
) -> Array:
    """As `svd`, without the vectors."""
    matrices = as_matrices("a", x)
    count = count_of_values(largest, min(matrices.shape[-2:]))
    with numpys_errors("SVD did not converge", a=matrices):
        if _is_small("svdvals", matrices, on):
            require_finite("a", matrices)
            return np.ascontiguousarray(np.linalg.svd(matrices, compute_uv=False)[..., :count])
        values = _empty(matrices, real_type(result_type(matrices.dtype)), count)
        _for_each(node.svdvals, matrices, [values], job, on)
    return values


def matmul(x1: ArrayLike, x2: ArrayLike, /, *, job: Job | None = None, on: Devices = ()) -> Array:
    """x1 @ x2, in their own precision. Integers, vectors and subclasses are left to NumPy."""
    a, b = np.asanyarray(x1), np.asanyarray(x2)
    is_plain = all(type(y) is np.ndarray and y.ndim >= 2 and y.size > 0 for y in (a, b))
    if (
        not is_plain
        or a.shape[-1] != b.shape[-2]
        or (not on and min(*a.shape[-2:], b.shape[-1]) < CROSSOVERS["matmul"])
        or (dtype := np.result_type(a, b)).char not in "fdFD"
    ):
        product: Array = np.matmul(a, b)
        return product
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    c = np.empty((*stack, a.shape[-2], b.shape[-1]), dtype)
    with linalg_job(job) as job, Stage(job, dtype, on) as stage:
        if not stack and a.__array_interface__ == b.T.__array_interface__:
            node.gram(stage, a, c)
        else:
            a, b = (np.broadcast_to(y, stack + y.shape[-2:]) for y in (a, b))
            node.matmul(stage, a, b, c)
    return c
