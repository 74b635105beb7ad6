"""NumPy arrays on their way into buffers: what they hold, and how they lie in memory."""

import itertools
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hetd._errors import InputError

Array = NDArray[Any]
Axes = tuple[int, ...]

_NUMBERS = "biufc"  # As kinds of dtype.


def as_numbers(name: str, values: ArrayLike) -> Array:
    """np.asarray, without what that would get wrong in silence."""
    if type(values) is np.ndarray and values.dtype.kind in _NUMBERS:
        return values
    if hasattr(values, "tocsr"):
        raise InputError(
            f"{name} is a sparse matrix, where a dense one is needed: pass {name}.toarray(), or "
            "solve a sparse system with hetd.cg or hetd.bicgstab"
        )
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        raise InputError(f"{name} has masked elements: fill them first")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} is not an array: {error}") from None
    if array.dtype.kind not in _NUMBERS:
        raise InputError(f"the elements of {name} are not numbers, but of the type {array.dtype}")
    return array


def copy_numbers(to: Array, values: Array) -> None:
    """They may round. One that would wrap, overflow or lose a part is refused."""
    if not np.can_cast(values.dtype, to.dtype, "same_kind"):
        raise InputError(f"{values.dtype} cannot become {to.dtype} without loss")
    with np.errstate(over="ignore"):
        np.copyto(to, values, casting="same_kind")
    if np.can_cast(values.dtype, to.dtype, "safe"):
        return
    if to.dtype.kind == "i":
        limits = np.iinfo(to.dtype)
        lost = [x for x in (values.min(), values.max()) if not limits.min <= int(x) <= limits.max]
    else:
        lost = list(values[np.isfinite(values) & ~np.isfinite(to.reshape(values.shape))][:1])
    if lost:
        raise InputError(f"the value {lost[0]} overflows {to.dtype}")


def axes_in_memory(array: Array) -> Axes:
    """From the slowest to the fastest. An array that repeats its elements counts as in C order."""
    axes = range(array.ndim)
    repeats = any(step == 0 and size > 1 for step, size in zip(array.strides, array.shape))
    if array.flags.c_contiguous or repeats:
        return tuple(axes)
    return tuple(sorted(axes, key=lambda axis: -abs(array.strides[axis])))


def check_arguments(arrays: Mapping[str, Array], written: Collection[str]) -> None:
    """A kernel's arrays, by its parameters' names. Each is copied, which would hide an overlap."""
    for name in written:
        array = arrays[name]
        if not array.flags.writeable:
            raise InputError(f"{name} is written, and its array is read-only")
        if any(step == 0 and size > 1 for step, size in zip(array.strides, array.shape)):
            raise InputError(f"{name} is written, and its elements overlap each other")
    for (name, array), (other_name, other) in itertools.combinations(arrays.items(), 2):
        if (name in written or other_name in written) and np.shares_memory(array, other):
            raise InputError(
                f"{name} and {other_name} overlap, and an array that is written may overlap no "
                "other argument"
            )


def warn_of_orders(layouts: Mapping[str, tuple[tuple[int, ...], Axes]]) -> None:
    """The shapes of a kernel's arrays, and their axes in memory, by its parameters' names."""
    first_of: dict[tuple[int, ...], tuple[str, list[int]]] = {}
    for name, (shape, axes) in layouts.items():
        order = [axis for axis in axes if shape[axis] > 1]
        first, its_order = first_of.setdefault(shape, (name, order))
        if order != its_order:
            message = (
                f"{first} and {name} have one shape and different orders in memory, so one index "
                "means different elements of them"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=4)
