from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Array = NDArray[Any]
_Number = complex | str

class Tile:
    def block(self, row: int, col: int, rows: int, cols: int, /) -> Tile: ...
    def transposed(self) -> Tile: ...
    def conjugated(self) -> Tile: ...

class View:
    def array(self, dtype: np.dtype[Any], /) -> _Array: ...
    def close(self) -> None: ...

class Buffer:
    def tile(self) -> Tile: ...
    def open(self, job: Job, tile: Tile, access: int, may_escape: bool, /) -> View: ...

class Job:
    def __init__(self, address: str, job_class: int, name: str, /) -> None: ...
    def close(self, failure: str | None) -> None: ...
    def id(self) -> str: ...
    def devices(self) -> list[tuple[str, str, str, int]]: ...
    def create(self, type: int, rows: int, cols: int, by_rows: bool, /) -> Buffer: ...

class Source:
    def __init__(self, text: str, /) -> None: ...

class Task:
    def __init__(
        self, kernel: str, tiles: Sequence[Tile | None], scalars: list[_Number], /
    ) -> None: ...

class Loop:
    def __init__(
        self,
        source: Source,
        name: str,
        extents: list[_Number],
        arguments: list[Tile | _Number],
        result: Tile | str | None,
        reduction: int,
        /,
    ) -> None: ...

class Graph:
    def add(self, step: Task | Loop, on: list[str], /) -> None: ...
    def repeat(
        self, body: Graph, times: int, tile: Tile | None, is_above: bool, threshold: _Number, /
    ) -> None: ...
    def add_result(self, name: str, tile: Tile, /) -> None: ...

class RunReport:
    seconds: float
    tasks: int
    tasks_by_device: dict[str, int]
    bytes_copied: int
    results: dict[str, float]
    integer_results: dict[str, int]

class Run:
    def wait(self, seconds: float, /) -> bool: ...
    def cancel(self) -> None: ...
    def report(self) -> RunReport: ...

class SparseMatrix:
    def __init__(
        self, job: Job, type: int, cols: int, starts: _Array, columns: _Array, values: _Array, /
    ) -> None: ...

class Lattice:
    def __init__(
        self,
        job: Job,
        size: list[int],
        type: int,
        tau: float,
        is_trt: bool,
        force: list[float],
        sides: Sequence[tuple[int, list[float], float] | None],
        solid: _Array,
        /,
    ) -> None: ...
    def warnings(self) -> list[str]: ...
    def steps(self, count: int, /) -> Task: ...
    def initialise(self, fields: _Array, /) -> None: ...
    def fields(self, job: Job, /) -> tuple[_Array, list[str]]: ...

def compile(job: Job, source: Source, /) -> dict[str, list[tuple[str, int, int]]]: ...
def submit(
    job: Job, graph: Graph, on: list[str], parameters: Mapping[str, _Number], seconds: float, /
) -> Run: ...
def solve(
    job: Job, a: Tile, b: Tile, method: str, on: list[str], restore: Callable[[], None] | None, /
) -> list[str]: ...
def iterate(
    job: Job,
    a: SparseMatrix,
    b: Tile,
    x: Tile,
    is_cg: bool,
    jacobi: bool,
    tolerance: float | None,
    most_iterations: int | None,
    /,
) -> tuple[str, tuple[int, float, float | None, list[str]]]: ...
def assemble(
    job: Job,
    points: _Array,
    blocks: list[_Array],
    coefficients: ArrayLike,
    fixed: ArrayLike | None,
    stabilise: bool,
    separate_bodies: bool,
    /,
) -> tuple[_Array, _Array, _Array, _Array, float, str, int]: ...
def solve_fem(
    job: Job,
    points: _Array,
    blocks: list[_Array],
    coefficients: ArrayLike,
    fixed: ArrayLike,
    fluxes: list[tuple[_Array, float]],
    stabilise: bool,
    separate_bodies: bool,
    tolerance: float | None,
    most_iterations: int | None,
    /,
) -> tuple[_Array, tuple[int, float, float | None, list[str]]]: ...
