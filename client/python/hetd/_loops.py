"""Users' own kernels, in calls that return when they have run."""

from collections.abc import Sequence

import numpy as np

from hetd import _native
from hetd._arrays import Array, check_arguments, warn_of_orders
from hetd._buffer import READ, TYPES, Tile, type_code
from hetd._errors import InputError
from hetd._graph import Devices, Extents, Graph, Kernel, Reduction, Scalar, to_number
from hetd._job import Job, Report, given_or_new

Argument = Tile | Array | Scalar


def _run(
    kernel: Kernel | str,
    extents: Extents,
    arguments: Sequence[Argument],
    reduce: Reduction | None,
    job: Job | None,
    on: Devices,
) -> Report:
    if isinstance(kernel, str):
        kernel = Kernel(kernel)
    if job is None and any(isinstance(x, Tile) for x in arguments):
        raise InputError("with buffers, give their job as `job`")
    with given_or_new(job) as job:
        kernels = _native.compile(job._job, kernel._source)
        name = kernel.name or (next(iter(kernels)) if len(kernels) == 1 else "")
        if name not in kernels:
            raise InputError(f"choose one of the kernels {', '.join(kernels)}")
        if len(arguments) != len(kernels[name]):
            names = ", ".join(parameter for parameter, _, _ in kernels[name])
            raise InputError(f"{name} takes ({names}), and was given {len(arguments)} arguments")

        arrays: dict[str, Array] = {}
        for given, (parameter, code, _) in zip(arguments, kernels[name]):
            if isinstance(given, np.ndarray):
                if type_code(given.real.dtype) != code:
                    wanted = list(TYPES)[code - 1]
                    raise InputError(f"{parameter} is of {wanted}, and its array of {given.dtype}")
                arrays[parameter] = given
            elif not isinstance(given, Tile):
                to_number(given)
        written = [key for key, _, access in kernels[name] if key in arrays and access != READ]
        check_arguments(arrays, written)

        # One that is only written goes too, since the kernel may leave some of it as it is.
        buffers = {parameter: job.array(array) for parameter, array in arrays.items()}
        placed = [
            buffers[parameter] if isinstance(given, np.ndarray) else given
            for given, (parameter, _, _) in zip(arguments, kernels[name])
        ]
        named = zip(placed, kernels[name])
        warn_of_orders({key: (x.shape, x._axes) for x, (key, _, _) in named if isinstance(x, Tile)})
        graph = Graph()
        graph._loop(
            kernel, extents, placed, None if reduce is None else "result", reduce or "sum", ()
        )
        report = job.run(graph, on=on)
        for parameter in written:
            with buffers[parameter]._view(READ, may_escape=False) as values:
                arrays[parameter][...] = values.reshape(arrays[parameter].shape)
        return report


def parallel_for(
    kernel: Kernel | str,
    extents: Extents,
    *arguments: Argument,
    job: Job | None = None,
    on: Devices = (),
) -> None:
    """The first extent runs fastest. A NumPy array is copied, and seen in its order in memory."""
    _run(kernel, extents, arguments, None, job, on)


def parallel_reduce(
    kernel: Kernel | str,
    extents: Extents,
    *arguments: Argument,
    reduce: Reduction = "sum",
    job: Job | None = None,
    on: Devices = (),
) -> float | int:
    """As `parallel_for`, and combines what the iterations return."""
    return _run(kernel, extents, arguments, reduce, job, on).results["result"]
