"""A dense matrix's factors, which stay on the node for any number of solves."""

from __future__ import annotations

import warnings
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from hetd import _native
from hetd._arrays import Array
from hetd._buffer import READ, Tile
from hetd._errors import InputError, choose
from hetd._graph import Devices, to_devices
from hetd._job import Job, given_or_shared
from hetd._linalg_checks import (
    LinAlgInputError,
    as_array,
    as_matrices,
    numpys_errors,
    result_type,
    working_type,
)
from hetd._solvers import ConditionWarning
from hetd._staging import Stage, columns_of, read, write

Method = Literal["lu", "cholesky", "qr"]

_FAILURES = {
    "lu": "Singular matrix",
    "cholesky": "Matrix is not positive definite",
    "qr": "Singular matrix",
}


class Factorization:
    """Made by `hetd.linalg.factor`. Threads may share it.

    `rcond` estimates 1 / cond₁(a), or for "qr" that of R.
    """

    def __init__(self, a: ArrayLike, method: Method, job: Job | None, on: Devices) -> None:
        failure = choose("the method", method, _FAILURES)
        matrix = as_matrices("a", a, square=method != "qr")
        if matrix.ndim != 2 or matrix.size == 0:
            raise LinAlgInputError(
                f"a must be one matrix, not empty, and its shape is {matrix.shape}"
            )
        self.shape, self.dtype, self.method = matrix.shape, result_type(matrix.dtype), method
        self._on = to_devices(on)
        job = given_or_shared(job)
        # The stage never ends, so that its buffer is this object's.
        tile = Stage(job, working_type(self.dtype)).copy_of(matrix)
        with numpys_errors(failure, a=matrix):
            factors = _native.Factors(job._job, tile._whole, method, self._on)
        self._held: tuple[Job, _native.Factors, Tile] | None = job, factors, tile
        self.rcond, self._warnings = factors.rcond(), factors.warnings()

    def __enter__(self) -> Factorization:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the factors now, as dropping the object would."""
        self._held = None

    def _parts(self) -> tuple[Job, _native.Factors, Tile]:
        if (held := self._held) is None:
            raise InputError("the factorisation is closed")
        return held

    def logabsdet(self) -> float:
        """log |det a|, from the factors' diagonal."""
        if self.shape[0] != self.shape[1]:
            raise LinAlgInputError(f"a matrix of the shape {self.shape} has no determinant")
        with self._parts()[2]._view(READ, may_escape=False) as factors:
            total = float(np.log(abs(factors.diagonal())).sum())
        return 2 * total if self.method == "cholesky" else total

    def solve(self, b: ArrayLike) -> Array:
        """x with a x = b, or for "qr" the least-squares or the shortest solution.

        As for `hetd.linalg.solve`, b is a vector, a matrix or a stack of matrices.
        """
        (job, factors, _), (m, n), sides = self._parts(), self.shape, as_array("b", b)
        axis = max(sides.ndim - 2, 0)
        if sides.shape[axis : axis + 1] != (m,):
            raise InputError(f"a has {m} rows, and b has the shape {sides.shape}")
        shape = *sides.shape[:axis], n, *sides.shape[axis + 1 :]
        x = np.empty(shape, result_type(self.dtype, sides.dtype))
        if x.size == 0:
            return x
        given, wanted = (np.moveaxis(y, axis, 0) if axis else y for y in (sides, x))
        parts = [(given, wanted)]
        if x.dtype.kind != self.dtype.kind:
            parts = [(given.real, wanted.real), (given.imag, wanted.imag)]
        with (
            numpys_errors("Singular matrix", b=sides),
            Stage(job, working_type(self.dtype)) as stage,
        ):
            tile = stage.empty(max(m, n), columns_of(given))
            for source, target in parts:
                write(tile[:m], source)
                factors.solve(tile._part, self._on)
                read(tile[:n], target)
        for message in self._warnings:
            warnings.warn(message, ConditionWarning, stacklevel=2)
        return x


def factor(
    a: ArrayLike, *, method: Method = "lu", job: Job | None = None, on: Devices = ()
) -> Factorization:
    """Factors a copy of `a`. "cholesky" reads all of it, and "qr" takes any shape."""
    made = Factorization(a, method, job, on)
    for message in made._warnings:
        warnings.warn(message, ConditionWarning, stacklevel=2)
    return made
