"""Users' own kernels, in calls that return when they have run."""

from collections.abc import Sequence

import numpy as np

from hetd import _native
from hetd._buffer import READ, TYPES, Array, Tile, type_code
from hetd._errors import InputError
from hetd._graph import Devices, Extents, Graph, Kernel, Reduction, Scalar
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

        placed: list[Tile | Scalar] = []
        results: list[tuple[Array, Tile]] = []
        for given, (parameter, code, access) in zip(arguments, kernels[name]):
            if not isinstance(given, np.ndarray):
                placed.append(given)
                continue
            if type_code(given.real.dtype) != code:
                wanted = list(TYPES)[code - 1]
                raise InputError(f"{parameter} is of {wanted}, and its array of {given.dtype}")
            if access != READ and not given.flags.writeable:
                raise InputError(f"{parameter} is written, and its array is read-only")
            buffer = job.array(given)
            placed.append(buffer)
            if access != READ:
                results.append((given, buffer))

        graph = Graph()
        graph._loop(
            kernel, extents, placed, None if reduce is None else "result", reduce or "sum", ()
        )
        report = job.run(graph, on=on)
        for array, tile in results:
            with tile.read() as values:
                array[...] = values.reshape(array.shape)
        return report


def parallel_for(
    kernel: Kernel | str,
    extents: Extents,
    *arguments: Argument,
    job: Job | None = None,
    on: Devices = (),
) -> None:
    """The first extent runs fastest. A NumPy array is copied in and out, and seen in C order."""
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
