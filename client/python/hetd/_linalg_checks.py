"""What hetd.linalg takes, and how it fails. Its errors are both hetd's and NumPy's."""

import operator
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from hetd._arrays import Array, as_numbers
from hetd._errors import ComputeError, Error, InputError
from hetd._job import Job, given_or_implicit

DType = np.dtype[Any]

_FLOATS = {code: np.dtype(code) for code in "fdFD"}


class LinAlgInputError(InputError, LinAlgError):
    """An array has the wrong shape, or holds NaN or infinity."""


class LinAlgComputeError(ComputeError, LinAlgError):
    """The matrix is singular or not positive definite, or an iteration has not converged."""


def as_array(name: str, values: ArrayLike) -> Array:
    try:
        array = as_numbers(name, values)
    except InputError as error:
        kind = TypeError if "not numbers" in str(error) else LinAlgInputError
        raise kind(str(error)) from None
    if array.dtype.char in "egG":
        raise TypeError(f"array type {array.dtype.name} is unsupported in linalg")
    return array


def as_matrices(name: str, values: ArrayLike, *, square: bool = False) -> Array:
    array = as_array(name, values)
    if array.ndim < 2:
        raise LinAlgInputError(
            f"{array.ndim}-dimensional array given. Array must be at least two-dimensional"
        )
    if square and array.shape[-2] != array.shape[-1]:
        raise LinAlgInputError(
            f"Last 2 dimensions of the array must be square, and its shape is {array.shape}"
        )
    return array


def result_type(*dtypes: DType) -> DType:
    codes = {dtype.char for dtype in dtypes}
    if codes.isdisjoint("FD"):
        return _FLOATS["f" if codes == {"f"} else "d"]
    return _FLOATS["F" if codes.issubset("fF") else "D"]


def working_type(result: DType) -> DType:
    """NumPy computes in double precision, whatever it returns."""
    return _FLOATS["D" if result.kind == "c" else "d"]


def real_type(result: DType) -> DType:
    return _FLOATS[result.char.lower()]


def count_of_values(largest: int | None, available: int) -> int:
    if largest is None:
        return available
    if not 1 <= operator.index(largest) <= available:
        raise InputError(f"largest must be from 1 to {available}, and is {largest}")
    return operator.index(largest)


def require_finite(name: str, array: Array, triangle: str = "") -> None:
    """`triangle` is "L" or "U" if only that one is read."""
    if (finite := np.isfinite(array)).all():
        return
    if not triangle or (np.tril if triangle == "L" else np.triu)(~finite).any():
        raise LinAlgInputError(f"{name} holds NaN or infinity") from None


def _is_fault_of_matrix(error: BaseException) -> bool:
    causes = "pivot|NaN|not finite|full rank|converge"
    return isinstance(error, InputError | ComputeError) and bool(re.search(causes, str(error)))


def linalg_job(job: Job | None) -> AbstractContextManager[Job]:
    """An implicit job outlives a LinAlgError, since programs test matrices by catching those."""
    return given_or_implicit(job, _is_fault_of_matrix)


@contextmanager
def numpys_errors(words: str, triangle: str = "", **inputs: Array) -> Iterator[None]:
    """Turns a failure that is the matrix's fault into a LinAlgError that has NumPy's words.

    Only then does it look for NaN and infinity, which make any factorisation on the node fail.
    """
    try:
        yield
    except (LinAlgInputError, LinAlgComputeError):
        raise
    except (Error, LinAlgError) as error:
        is_numpys = not isinstance(error, Error)
        if not is_numpys and not _is_fault_of_matrix(error):
            raise
        for name, array in inputs.items():
            require_finite(name, array, triangle)
        if isinstance(error, InputError):
            raise LinAlgInputError(str(error)) from None
        cause = str(error).removeprefix("the matrix is not positive definite: ")
        message = words if is_numpys else f"{words}: {cause}"
        raise LinAlgComputeError(message, "FAILED_PRECONDITION") from None
