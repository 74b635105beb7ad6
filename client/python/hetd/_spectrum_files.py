"""Eigenvalues and singular values from files or generators, as `het eig` and `het svd` find them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hetd import _native
from hetd._arrays import Array
from hetd._graph import Devices
from hetd._job import Job, compute
from hetd._results import Path, Precision, Progress, Result, finish, parse, to_path, to_paths
from hetd._solvers import ConditionWarning


@dataclass(frozen=True, kw_only=True)
class Spectrum(Result):
    """Vectors that were not asked for are None, and without any so are the two errors."""

    values: Array = field(repr=False)
    vectors: Array | None = field(default=None, repr=False)
    u: Array | None = field(default=None, repr=False)
    vh: Array | None = field(default=None, repr=False)
    n: int
    rows: int
    count: int
    precision: str
    residual: float | None = None
    orthogonality: float | None = None


def _asked_for(**vectors: Path | bool | None) -> dict[str, Any]:
    """The keywords for vectors, each of which may be a file, or True to do without one."""
    keywords: dict[str, Any] = {}
    for name, wish in vectors.items():
        if isinstance(wish, bool):
            keywords[f"wants_{name}"] = wish
        elif wish is not None:
            keywords[name] = to_path(wish)
    return keywords


def _decompose(
    keywords: Mapping[str, Any],
    job: Job | None,
    on: Devices,
    timeout: float | None,
    progress: Progress | None,
) -> dict[str, Any]:
    """The fields of a Spectrum."""
    report, values, columns, vh = compute(
        _native.decompose_file, keywords, job, on, timeout, progress
    )
    fields = parse(report)
    fields["values"] = values.astype(np.float32 if fields["precision"] == "f32" else np.float64)
    if columns is not None:
        fields["u" if keywords["is_svd"] else "vectors"] = columns.reshape(len(values), -1).T
    if vh is not None:
        fields["vh"] = vh.reshape(-1, len(values)).T
    return fields


def eig_file(
    a: Path,
    *,
    output: Path | None = None,
    vectors: Path | bool | None = None,
    largest: int | None = None,
    precision: Precision | None = None,
    tile: int | None = None,
    seed: int = 0,
    job: Job | None = None,
    on: Devices = (),
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Spectrum:
    """As `het eig`. `a` is a file or a generator, and `vectors=True` asks for them with no file."""
    keywords = {
        "is_svd": False,
        **to_paths(a=a, output=output),
        **_asked_for(vectors=vectors),
        "largest": largest,
        "precision": precision,
        "tile": tile,
        "seed": seed,
    }
    return finish(Spectrum, _decompose(keywords, job, on, timeout, progress), ConditionWarning)


def svd_file(
    a: Path,
    *,
    output: Path | None = None,
    u: Path | bool | None = None,
    vh: Path | bool | None = None,
    largest: int | None = None,
    precision: Precision | None = None,
    tile: int | None = None,
    seed: int = 0,
    job: Job | None = None,
    on: Devices = (),
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Spectrum:
    """As `het svd`. `a` is a file or a generator, and `u` and `vh` are each a file or True."""
    keywords = {
        "is_svd": True,
        **to_paths(a=a, output=output),
        **_asked_for(u=u, vh=vh),
        "largest": largest,
        "precision": precision,
        "tile": tile,
        "seed": seed,
    }
    return finish(Spectrum, _decompose(keywords, job, on, timeout, progress), ConditionWarning)
