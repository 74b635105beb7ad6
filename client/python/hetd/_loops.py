"""Users' own kernels, in calls that return when they have run."""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np

from hetd import _native
from hetd._arrays import Array, check_arguments, warn_of_orders
from hetd._buffer import READ, TYPES, Tile, type_code
from hetd._errors import InputError
from hetd._graph import (
    Devices,
    Extents,
    Kernel,
    Reduction,
    Scalar,
    kernel_of,
    to_devices,
    to_extents,
    to_number,
    to_reduction,
)
from hetd._job import Job, Signature, given_or_implicit

Argument = Tile | Array | Scalar

_NO_REDUCTION = 0


def _signature(job: Job, kernel: Kernel, given: int) -> Signature:
    kernels = job._compile(kernel)
    name = kernel.name or (next(iter(kernels)) if len(kernels) == 1 else "")
    if (signature := kernels.get(name)) is None:
        raise InputError(f"choose one of the kernels {', '.join(kernels)}")
    if given != len(signature):
        names = ", ".join(parameter for parameter, _, _ in signature)
        raise InputError(f"{name} takes ({names}), and was given {given} arguments")
    return signature


def _plain_operands(arguments: Sequence[Argument]) -> list[_native.Tile | complex | str] | None:
    """None unless all are vectors in buffers, floats or ints, which need no copy and no check."""
    operands: list[_native.Tile | complex | str] = []
    for x in arguments:
        if isinstance(x, Tile) and len(x.shape) == 1:
            operands.append(x._part)
        elif type(x) is float or type(x) is int:
            operands.append(x)
        else:
            return None
    return operands


def _copy_in(
    job: Job, signature: Signature, arguments: Sequence[Argument]
) -> tuple[list[Tile | Scalar], list[tuple[Tile, Array]]]:
    """The arguments with buffers for arrays, and those buffers and arrays that will be written."""
    arrays: dict[str, Array] = {}
    for given, (parameter, code, _) in zip(arguments, signature):
        if isinstance(given, np.ndarray):
            if type_code(given.real.dtype) != code:
                wanted = list(TYPES)[code - 1]
                raise InputError(f"{parameter} is of {wanted}, and its array of {given.dtype}")
            arrays[parameter] = given
        elif not isinstance(given, Tile):
            to_number(given)
    written = [key for key, _, access in signature if key in arrays and access != READ]
    check_arguments(arrays, written)

    # One that is only written goes too, since the kernel may leave some of it as it is.
    buffers = {parameter: job.array(array) for parameter, array in arrays.items()}
    placed = [
        buffers[parameter] if isinstance(given, np.ndarray) else given
        for given, (parameter, _, _) in zip(arguments, signature)
    ]
    return placed, [(buffers[parameter], arrays[parameter]) for parameter in written]


def _run(
    job: Job,
    kernel: Kernel | str,
    extents: Extents,
    arguments: Sequence[Argument],
    reduction: int,
    on: Devices,
) -> float | int:
    if isinstance(kernel, str):
        kernel = kernel_of(kernel)
    signature = _signature(job, kernel, len(arguments))
    written: Sequence[tuple[Tile, Array]] = ()
    if (operands := _plain_operands(arguments)) is None:
        placed, written = _copy_in(job, signature, arguments)
        named = zip(placed, signature)
        warn_of_orders({key: (x.shape, x._axes) for x, (key, _, _) in named if isinstance(x, Tile)})
        operands = [x._part if isinstance(x, Tile) else to_number(x) for x in placed]
    value, messages = _native.run_loop(
        job._job,
        kernel._source,
        kernel.name,
        to_extents(extents),
        operands,
        reduction,
        to_devices(on),
    )
    for message in messages:
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    for buffer, array in written:
        with buffer._view(READ, may_escape=False) as values:
            array[...] = values.reshape(array.shape)
    return value


def _implicit_job(arguments: Sequence[Argument]) -> AbstractContextManager[Job]:
    if any(isinstance(x, Tile) for x in arguments):
        raise InputError("with buffers, give their job as `job`")
    return given_or_implicit(None)


def parallel_for(
    kernel: Kernel | str,
    extents: Extents,
    *arguments: Argument,
    job: Job | None = None,
    on: Devices = (),
) -> None:
    """The first extent runs fastest. A NumPy array is copied, and seen in its order in memory."""
    if job is not None:
        _run(job, kernel, extents, arguments, _NO_REDUCTION, on)
        return
    with _implicit_job(arguments) as job:
        _run(job, kernel, extents, arguments, _NO_REDUCTION, on)


def parallel_reduce(
    kernel: Kernel | str,
    extents: Extents,
    *arguments: Argument,
    reduce: Reduction = "sum",
    job: Job | None = None,
    on: Devices = (),
) -> float | int:
    """As `parallel_for`, and combines what the iterations return."""
    if job is not None:
        return _run(job, kernel, extents, arguments, to_reduction(reduce), on)
    with _implicit_job(arguments) as job:
        return _run(job, kernel, extents, arguments, to_reduction(reduce), on)
