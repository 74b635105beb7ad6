"""A sparse matrix that is prepared once, for many right-hand sides."""

from __future__ import annotations

import dataclasses
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse.linalg import LinearOperator

from hetd import _native
from hetd._arrays import Array, as_numbers
from hetd._buffer import Tile
from hetd._errors import InputError, choose
from hetd._graph import Devices, to_devices
from hetd._job import Job, given_or_shared
from hetd._solvers import (
    METHODS,
    ConvergenceError,
    Iterated,
    IterativeMethod,
    Preconditioner,
    _common_type,
    as_csr,
    iterate,
    pack,
    solver_options,
)
from hetd._staging import Stage, write


def _is_hermitian(a: Any, diagonal: Array, dtype: np.dtype[Any]) -> bool:
    """To within rounding, by the rule of the dense Cholesky factorisation."""
    difference, scale = (a - a.conj(copy=False).T).tocoo(), np.sqrt(abs(diagonal))
    allowed = 128 * np.finfo(dtype).eps * scale[difference.row] * scale[difference.col]
    return bool((abs(difference.data) <= allowed).all())


@dataclasses.dataclass
class _Prepared:
    job: Job
    matrix: _native.SparseMatrix
    solver: _native.IterativeSolver


class SparseSolver(LinearOperator):  # type: ignore[misc]
    """Solves with a square, sparse matrix, which stays on the node. Threads may share it.

    As a SciPy LinearOperator it is the inverse of `a`, so `solver @ b` is `solver.solve(b).x`.
    """

    def __init__(
        self,
        a: Any,
        *,
        method: Literal["auto"] | IterativeMethod = "auto",
        preconditioner: Preconditioner = "auto",
        tolerance: float | None = None,
        max_iterations: int | None = None,
        block_size: int | None = None,
        near_null_space: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
        job: Job | None = None,
        on: Devices = (),
    ) -> None:
        choose("the method", method, {"auto": None, **METHODS})
        rows = as_csr(a)
        if len(rows.shape) != 2 or rows.shape[0] != rows.shape[1]:
            raise InputError(f"a must be square, and has the shape {rows.shape}")
        self._options = solver_options(
            rows.shape[0], preconditioner, tolerance, max_iterations, block_size, near_null_space
        )
        own_type = _common_type(rows.dtype)
        working = own_type if dtype is None else _common_type(np.dtype(dtype))
        if own_type.kind == "c" and working.kind != "c":
            raise InputError(f"a is complex, and dtype is {working}")
        super().__init__(working, rows.shape)
        job = given_or_shared(job)
        matrix = pack(job, rows, working)

        diagonal = rows.diagonal()
        self._is_hermitian = method == "cg" or _is_hermitian(
            rows.astype(own_type, copy=False), diagonal.astype(own_type), own_type
        )
        self._may_switch = method == "auto"
        if method == "auto":
            method = "cg" if self._is_hermitian and (diagonal.real > 0).all() else "bicgstab"
        self.method = method
        self._on = to_devices(on)
        solver = _native.IterativeSolver(job._job, matrix, METHODS[method], *self._options)
        self._prepared: _Prepared | None = _Prepared(job, matrix, solver)

    def __enter__(self) -> SparseSolver:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the matrix on the node now, as dropping the object would."""
        self._prepared = None

    def solve(self, b: ArrayLike, x0: ArrayLike | None = None) -> Iterated:
        """Iterates from `x0`, or from zero. b is a vector, or has a right-hand side in each column.

        For several, each of the result's figures is that of the worst.
        """
        if (prepared := self._prepared) is None:
            raise InputError("the solver is closed")
        sides = as_numbers("b", b)
        if sides.ndim not in (1, 2) or len(sides) != self.shape[0]:
            raise InputError(f"a has {self.shape[0]} rows, and b has the shape {sides.shape}")
        first = np.broadcast_to(0.0, sides.shape) if x0 is None else as_numbers("x0", x0)
        if first.shape != sides.shape:
            raise InputError(f"b has the shape {sides.shape}, and x0 has {first.shape}")
        is_complex = "c" in (sides.dtype.kind, first.dtype.kind)
        x = np.empty(sides.shape, np.result_type(self.dtype, np.complex64 if is_complex else "f4"))
        outcomes: list[Iterated] = []
        with Stage(prepared.job, self.dtype) as stage:
            right, iterate_tile = stage.empty(len(x)), stage.empty(len(x))
            parts = (
                (np.asarray,) if self.dtype.kind == "c" else (np.real, np.imag)[: 1 + is_complex]
            )
            for part in parts:
                columns = (part(y).reshape(len(x), -1).T for y in (sides, first, x) if x.size)
                for given, start, found in zip(*columns):
                    write(right, given)
                    outcomes.append(self._iterate(prepared, right, iterate_tile, start, found))
        estimates = [one.error_estimate for one in outcomes if one.error_estimate is not None]
        return Iterated(
            x,
            True,
            max((one.iterations for one in outcomes), default=0),
            max((one.relative_residual for one in outcomes), default=0.0),
            max(estimates, default=None),
            outcomes[-1].preconditioner if outcomes else None,
            outcomes[-1].fallback if outcomes else None,
        )

    def _iterate(
        self, prepared: _Prepared, b: Tile, x: Tile, start: Array, found: Array
    ) -> Iterated:
        solver = prepared.solver
        write(x, start)
        try:
            return iterate(prepared.job, solver, b, x, found, self._on, stacklevel=4)
        except ConvergenceError as error:
            # Only CG itself can tell that a symmetric matrix is not positive definite.
            if not self._may_switch or "positive definite" not in str(error):
                raise
        arguments = prepared.job._job, prepared.matrix, METHODS["bicgstab"], *self._options
        prepared.solver, self.method = _native.IterativeSolver(*arguments), "bicgstab"
        write(x, start)
        return iterate(prepared.job, prepared.solver, b, x, found, self._on, stacklevel=4)

    def _matvec(self, x: Array) -> Array:
        return self.solve(x).x

    def _matmat(self, x: Array) -> Array:
        return self.solve(x).x

    def _adjoint(self) -> SparseSolver:
        if not self._is_hermitian:
            raise NotImplementedError(
                "a is not symmetric or Hermitian, so make another SparseSolver of a.conj().T"
            )
        return self

    def _rmatvec(self, x: Array) -> Array:
        return self._adjoint().solve(x).x
