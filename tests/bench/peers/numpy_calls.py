"""Dense linear algebra on NumPy's arrays, by one library, as a Timekeeper (see timekeeper.h).

Usage: numpy_calls.py hetd | numpy | openblas | PATH. The last two call LAPACK directly: in the
OpenBLAS of NumPy's wheel, or in the library at PATH.

A request is "CALL MATRIX N K", where CALL is a method of the side, MATRIX is a key of MATRICES, and
K is the number of largest values that are wanted, or 0 for all. Each side makes the same matrix. A
call's time includes whatever it must copy and allocate to leave its arguments as they were.
"""

import ctypes
import functools
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ROUNDOFF = 2.0**-53
SHORTEST_TURN = 0.1  # In seconds. Shorter calls are repeated.
COLUMN_MAJOR = 102

Array = np.ndarray


def mixed_up(a: Array, random: np.random.Generator) -> Array:
    """`a` times a dense orthogonal matrix: two rounds of random signs and a Hartley transform."""
    for _ in range(2):
        waves = np.fft.fft(a * random.choice([-1.0, 1.0], len(a)), norm="ortho")
        a = waves.real - waves.imag
    return a


def ill_conditioned(g: Array, random: np.random.Generator) -> Array:
    values = random.permutation(np.geomspace(1, 1e-13, len(g)))
    return mixed_up(mixed_up(np.diag(values), random).T.copy(), random)


# Each is made from a matrix of normal random numbers.
MATRICES: dict[str, Callable[[Array, np.random.Generator], Array]] = {
    "normal": lambda g, _: g,
    "symmetric": lambda g, _: g + g.T,
    "definite": lambda g, _: g @ g.T / len(g) + np.eye(len(g)),
    "dominant": lambda g, _: g + np.diag(np.abs(g).sum(axis=1) + 1),
    "ill-conditioned": ill_conditioned,
}


class NumPy:
    order = "C"
    linalg: Any = np.linalg

    def solve(self, a: Array, b: Array) -> Array:
        return np.linalg.solve(a, b)

    def eigvalsh(self, a: Array) -> Array:
        return self.linalg.eigvalsh(a)

    def svdvals(self, a: Array) -> Array:
        return self.linalg.svdvals(a)

    def eigh(self, a: Array, **part: int) -> tuple[Array, ...]:
        return self.linalg.eigh(a, **part)

    def svd(self, a: Array, **part: int) -> tuple[Array, ...]:
        return self.linalg.svd(a, full_matrices=False, **part)


class Hetd(NumPy):
    def __init__(self) -> None:
        import hetd.linalg

        self.hetd, self.linalg = hetd, hetd.linalg

    def solve(self, a: Array, b: Array) -> Array:
        return self.hetd.solve(a, b)

    def lu(self, a: Array, b: Array) -> Array:
        return self.hetd.solve(a, b, method="lu")


class Lapack:
    """Through LAPACKE. It is given Fortran's order, so that it never has to transpose."""

    order = "F"

    def __init__(self, path: str | Path, symbol: str, integer: type[np.integer]) -> None:
        os.environ["LAPACKE_NANCHECK"] = "0"
        self.library, self.symbol, self.integer = ctypes.CDLL(path), symbol, integer

    def call(self, name: str, *arguments: Array | bytes | float) -> None:
        integer = np.ctypeslib.as_ctypes_type(self.integer)
        types = {int: integer, float: ctypes.c_double, bytes: ctypes.c_char}
        routine = self.library[self.symbol.format(name)]
        values = [x.ctypes if isinstance(x, Array) else types[type(x)](x) for x in arguments]
        if info := routine(COLUMN_MAJOR, *values):
            sys.exit(f"{name} failed with {info}")

    def integers(self, count: int) -> Array:
        return np.empty(count, self.integer)

    def solve(self, a: Array, b: Array) -> Array:
        n, x = len(a), b.copy()
        self.call("dgesv", n, 1, a.copy("F"), n, self.integers(n), x, n)
        return x

    def dsgesv(self, a: Array, b: Array) -> Array:
        """It needs no copy, since it changes `a` only if its refinement fails."""
        n, x, steps = len(a), np.empty_like(b), self.integers(1)
        self.call("dsgesv", n, 1, a, n, self.integers(n), b, n, x, n, steps)
        if steps[0] < 0:
            sys.exit("dsgesv fell back, and has overwritten the matrix")
        return x

    def eigvalsh(self, a: Array) -> Array:
        n, values = len(a), np.empty(len(a))
        self.call("dsyevd", b"N", b"L", n, a.copy("F"), n, values)
        return values

    def svdvals(self, a: Array) -> Array:
        n, values, unused = len(a), np.empty(len(a)), np.empty(1)
        self.call("dgesdd", b"N", n, n, a.copy("F"), n, values, unused, 1, unused, 1)
        return values

    def eigh(self, a: Array, largest: int = 0) -> tuple[Array, ...]:
        n, values, copy = len(a), np.empty(len(a)), a.copy("F")
        if not largest:
            self.call("dsyevd", b"V", b"L", n, copy, n, values)
            return values, copy
        vectors, chosen = np.empty((n, largest), order="F"), (0.0, 0.0, n - largest + 1, n)
        results = (self.integers(1), values, vectors, n, self.integers(2 * n))
        self.call("dsyevr", b"V", b"I", b"L", n, copy, n, *chosen, 0.0, *results)
        return values[:largest], vectors

    def svd(self, a: Array, largest: int = 0) -> tuple[Array, ...]:
        n, k, values = len(a), largest or len(a), np.empty(len(a))
        u, vh = np.empty((n, k), order="F"), np.empty((k, n), order="F")
        if not largest:
            self.call("dgesdd", b"S", n, n, a.copy("F"), n, values, u, n, vh, n)
        else:
            results = (self.integers(1), values, u, n, vh, k, self.integers(12 * n))
            self.call("dgesvdx", b"V", b"V", b"I", n, n, a.copy("F"), n, 0.0, 0.0, 1, k, *results)
        return u, values[:k], vh


def open_side(name: str) -> NumPy | Lapack:
    if name == "openblas":
        (path,) = Path(np.__file__).parents[1].glob("numpy.libs/libscipy_openblas64_*.so")
        return Lapack(path, "scipy_LAPACKE_{}64_", np.int64)
    if name in ("hetd", "numpy"):
        return Hetd() if name == "hetd" else NumPy()
    return Lapack(name, "LAPACKE_{}", np.int32)


@functools.lru_cache(maxsize=1)
def problem(matrix: str, n: int, order: str) -> tuple[Array, Array]:
    random = np.random.default_rng(1)
    a = MATRICES[matrix](random.standard_normal((n, n)), random)
    return np.asarray(a, order=order), random.standard_normal(n)


def errors_of(call: str, a: Array, b: Array, result: Any) -> list[float]:
    """Each should be a modest multiple of n ε. None takes more than a few passes over a."""
    norm, size = np.linalg.norm, np.linalg.norm(a)
    if call in ("solve", "lu", "dsgesv"):
        scale = norm(a, np.inf) * norm(result, np.inf) + norm(b, np.inf)
        return [norm(a @ result - b, np.inf) / scale]
    if call == "eigvalsh":
        return [abs(norm(result) / size - 1), abs(result.sum() - a.trace()) / size]
    if call == "svdvals":
        return [abs(norm(result) / size - 1)]
    if call == "eigh":
        values, left, right = result[0], result[1], result[1]
    else:
        values, left, right = result[1], result[0], result[2].T
    x = np.sign(b[: len(values)])
    errors = [norm(a @ (right @ x) - left @ (values * x)) / size]
    errors += [norm(q.T @ (q @ x) - x) for q in (left, right)]
    # The spectrum of either random matrix ends near this edge, and its largest 1% lie close to it.
    edge = 2 * size / np.sqrt(len(a))
    return errors if len(values) == len(a) or values.min() > 0.8 * edge else [np.inf]


def await_idle_threads() -> None:
    """A library's threads spin for a while after a call, and would slow the side that is next."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return
    sys.exit("the library's threads do not go to sleep")


def answer(side: NumPy | Lapack, request: str) -> float:
    call, matrix, n, largest = request.split()
    a, b = problem(matrix, int(n), side.order)
    arguments = (a, b) if call in ("solve", "lu", "dsgesv") else (a,)
    part = {"largest": int(largest)} if int(largest) else {}
    function = functools.partial(getattr(side, call), *arguments, **part)
    await_idle_threads()
    calls, seconds, start = 0, 0.0, time.perf_counter()
    while seconds < SHORTEST_TURN:
        result = function()
        calls, seconds = calls + 1, time.perf_counter() - start
    error = np.max(errors_of(call, a, b, result)) / (len(a) * ROUNDOFF)
    if not error < 30:
        sys.exit(f"{request}: the error is {error:.3g} n ε")
    # The hook in any_maker.cc is no part of MKL's interface, so a new version may ignore it.
    if "libmkl_def." in Path("/proc/self/maps").read_text():
        sys.exit("MKL took its generic kernels, which is no fair race")
    await_idle_threads()
    return seconds / calls


def main() -> None:
    side = open_side(sys.argv[1])
    while request := os.read(0, 64).decode():
        os.write(0, str(answer(side, request)).encode())


if __name__ == "__main__":
    main()
