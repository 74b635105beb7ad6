"""Graphs and kernels that lie in files with their arrays, as `het run` and `het kernel` have them."""

import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from hetd import _native
from hetd._errors import InputError
from hetd._graph import Devices, Reduction
from hetd._job import Job, compute, given_or_new
from hetd._results import Path, Progress, Result, finish, parse, to_path, to_paths


@dataclass(frozen=True, kw_only=True)
class GraphResult(Result):
    """What a kernel's iterations return is combined in `results["result"]`."""

    results: dict[str, float | int]


def _text(name: str, value: Path | float) -> bytes:
    if isinstance(value, str | os.PathLike):
        return to_path(value)
    if not isinstance(value, numbers.Real):
        raise InputError(f"{name}: expected a number or a file's name, not {type(value).__name__}")
    return repr(int(value) if isinstance(value, numbers.Integral) else float(value)).encode()


def _each(values: Mapping[str, Path | float] | None) -> dict[str, bytes]:
    return {name: _text(name, value) for name, value in (values or {}).items()}


def run_graph_file(
    path: Path,
    *,
    inputs: Mapping[str, Path] | None = None,
    outputs: Mapping[str, Path] | None = None,
    parameters: Mapping[str, float] | None = None,
    dot: Path | None = None,
    job: Job | None = None,
    on: Devices = (),
    timeout: float | None = None,
    progress: Progress | None = None,
) -> GraphResult:
    """As `het run`, with matrix files by the names of buffers for its --in and --out."""
    keywords = {
        **to_paths(path=path, dot=dot),
        "inputs": _each(inputs),
        "outputs": _each(outputs),
        "parameters": _each(parameters),
    }
    report, reals, integers = compute(
        _native.run_graph_file, keywords, job, on, timeout, progress, choose_job=given_or_new
    )
    return finish(GraphResult, {**parse(report), "results": {**reals, **integers}}, RuntimeWarning)


def run_kernel_file(
    path: Path,
    name: str,
    extents: int | Sequence[int],
    arguments: Mapping[str, Path | float] | None = None,
    *,
    reduce: Reduction | None = None,
    save: Mapping[str, Path] | None = None,
    by_tile: Mapping[str, int] | None = None,
    variants: Mapping[Literal["cuda", "hip", "opencl"], Path] | None = None,
    group_size: Sequence[int] = (),
    job: Job | None = None,
    on: Devices = (),
    timeout: float | None = None,
) -> GraphResult:
    """As `het kernel`. An argument is a number, a .npy file or "zeros:N". `by_tile` has halos."""
    keywords = {
        "path": to_path(path),
        "name": name,
        "range": extents if isinstance(extents, Sequence) else [extents],
        "arguments": _each(arguments),
        "reduce": reduce,
        "save": _each(save),
        "by_tile": dict(by_tile or {}),
        "variants": {language: to_path(file) for language, file in (variants or {}).items()},
        "group_size": group_size,
    }
    report, reals, integers = compute(
        _native.run_kernel_file, keywords, job, on, timeout, choose_job=given_or_new
    )
    return finish(GraphResult, {**parse(report), "results": {**reals, **integers}}, RuntimeWarning)
