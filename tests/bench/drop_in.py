"""Times unmodified NumPy and SciPy calls with and without `het exec`.

    ./dev build hetd het hetd-blas
    PYTHON tests/bench/drop_in.py [CASE...] [--sizes N...] [--types d D f F] [--rounds R]

PYTHON has the NumPy and SciPy to compare with. The two sides are processes that take turns on the
same random data, and each checks its result. A line gives the median of the rounds' ratios, which
is above 1 if hetd is faster, and whether the call was sent.

--send-all sets HETD_BLAS_MIN_SIZE=0, to find the sizes in client/blas/thresholds.cc. --first starts
new processes for each round, so that the call pays for opening the job and for its memory. --busy
precedes each call with a local product, which leaves the library's threads spinning.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg as la

PROGRAMS = Path(os.environ.get("HETD_PROGRAMS", Path(__file__).resolve().parents[2] / "build/bin"))

Array = np.ndarray[Any, Any]
# A call, and a function that gives two arrays that agree if the call's result is right.
Case = tuple[Callable[[], Any], Callable[[Any], tuple[Any, Any]]]


class Cases:
    """Each public method prepares a case. Checks multiply only by vectors, which stays local."""

    def __init__(self, n: int, dtype: str) -> None:
        self._n, self._dtype = n, np.dtype(dtype)
        self._rng = np.random.default_rng(n)
        self._v = self._random(n)

    def _random(self, *shape: int) -> Array:
        parts = 2 if self._dtype.kind == "c" else 1
        numbers = self._rng.random((*shape[:-1], parts * shape[-1]), self._dtype.char.lower())
        numbers -= 0.5
        return numbers.view(self._dtype)

    def _square(self) -> Array:
        return self._random(self._n, self._n)

    def _definite(self) -> Array:
        a = self._square()
        a += a.conj().T
        a[np.diag_indices(self._n)] += 3 * self._n**0.5
        return a

    def _solves(self, a: Array, b: Array) -> Callable[[Array], tuple[Any, Any]]:
        v = self._v[: b.shape[1]]
        return lambda x: (a @ (x @ v), b @ v)

    def matmul(self) -> Case:
        a, b, v = self._square(), self._square(), self._v
        return lambda: a @ b, lambda c: (c @ v, a @ (b @ v))

    def gram(self) -> Case:
        a, v = self._random(2 * self._n, self._n), self._v
        return lambda: a.T @ a, lambda c: (c @ v, a.T @ (a @ v))

    def solve(self) -> Case:
        a, b = self._square(), self._v
        return lambda: np.linalg.solve(a, b), lambda x: (a @ x, b)

    def solve_definite(self) -> Case:
        a, b = self._definite(), self._v
        return lambda: np.linalg.solve(a, b), lambda x: (a @ x, b)

    def solve_several(self) -> Case:
        a, b = self._square(), self._random(self._n, max(4, self._n // 256))
        return lambda: np.linalg.solve(a, b), self._solves(a, b)

    def solve_many(self) -> Case:
        a, b = self._square(), self._square()
        return lambda: np.linalg.solve(a, b), self._solves(a, b)

    def inv(self) -> Case:
        a, v = self._square(), self._v
        return lambda: np.linalg.inv(a), lambda x: (a @ (x @ v), v)

    def cholesky(self) -> Case:
        a, v = self._definite(), self._v
        return lambda: np.linalg.cholesky(a), lambda c: (c @ (v.conj() @ c).conj(), a @ v)

    def qr(self) -> Case:
        a, v = self._square(), self._v
        return lambda: np.linalg.qr(a), lambda qr: (qr[0] @ (qr[1] @ v), a @ v)

    def qr_tall(self) -> Case:
        a, v = self._random(8 * self._n, self._n), self._v
        norm = np.linalg.norm
        return lambda: np.linalg.qr(a, "r"), lambda r: (norm(r @ v), norm(a @ v))

    def lstsq(self) -> Case:
        a, v = self._random(2 * self._n, self._n), self._v
        b = a @ v
        return lambda: np.linalg.lstsq(a, b, rcond=None), lambda x: (x[0], v)

    def eigvalsh(self) -> Case:
        a, norm = self._definite(), np.linalg.norm
        return lambda: np.linalg.eigvalsh(a), lambda w: (norm(w), norm(a))

    def eigh(self) -> Case:
        a, v = self._definite(), self._v
        return lambda: np.linalg.eigh(a), lambda e: (a @ (e[1] @ v), e[1] @ (e[0] * v))

    def svdvals(self) -> Case:
        a, norm = self._square(), np.linalg.norm
        return lambda: np.linalg.svd(a, compute_uv=False), lambda s: (norm(s), norm(a))

    def _svd(self, a: Array) -> Case:
        v = self._random(a.shape[1])
        return lambda: np.linalg.svd(a, False), lambda d: (d[0] @ (d[1] * (d[2] @ v)), a @ v)

    def svd(self) -> Case:
        return self._svd(self._square())

    def svd_tall(self) -> Case:
        return self._svd(self._random(8 * self._n, self._n))

    def svd_wide(self) -> Case:
        return self._svd(self._random(self._n, 8 * self._n))

    def scipy_solve(self) -> Case:
        a, b = self._square(), self._v
        return lambda: la.solve(a, b), lambda x: (a @ x, b)

    def lu_factor(self) -> Case:
        a, b = self._square(), self._v
        return lambda: la.lu_factor(a), lambda lu: (a @ la.lu_solve(lu, b), b)

    def lu_solve(self) -> Case:
        a, b = self._square(), self._square()
        lu = la.lu_factor(a)
        return lambda: la.lu_solve(lu, b), self._solves(a, b)

    def cho_factor(self) -> Case:
        a, b = self._definite(), self._v
        return lambda: la.cho_factor(a), lambda c: (a @ la.cho_solve(c, b), b)

    def cho_solve(self) -> Case:
        a, b = self._definite(), self._square()
        c = la.cho_factor(a)
        return lambda: la.cho_solve(c, b), self._solves(a, b)

    def solve_triangular(self) -> Case:
        a, b = np.triu(self._definite()), self._square()
        return lambda: la.solve_triangular(a, b), self._solves(a, b)

    def scipy_eigh(self) -> Case:
        a, v = self._definite(), self._v
        return lambda: la.eigh(a, driver="evd"), lambda e: (a @ (e[1] @ v), e[1] @ (e[0] * v))

    def scipy_svd(self) -> Case:
        a, v = self._square(), self._v
        return lambda: la.svd(a), lambda d: (d[0] @ (d[1] * (d[2] @ v)), a @ v)


CASES = [name for name in vars(Cases) if not name.startswith("_")]
QUICK = 200  # Up to this order, a call is timed in a loop, and costs too much to count.


def serve(name: str, n: int, dtype: str, is_busy: bool) -> None:
    """Prints the seconds of a call for each line that it reads."""
    call, sides = getattr(Cases(n, dtype), name)()
    small = np.ones((400, 400))
    print(flush=True)
    for _ in sys.stdin:
        if is_busy:
            small @ (small + 1)
        start, calls = time.perf_counter(), 0
        while calls == 0 or (n <= QUICK and time.perf_counter() - start < 0.02):
            result, calls = call(), calls + 1
        seconds = (time.perf_counter() - start) / calls
        found, wanted = sides(result)
        error = np.linalg.norm(found - wanted) / np.linalg.norm(wanted)
        assert error < (0.3 if dtype in "fF" else 1e-8), f"{name} is wrong by {error}"
        del result
        time.sleep(0.15)  # Until its threads sleep.
        print(seconds, flush=True)


@contextlib.contextmanager
def side(command: list[str], variables: dict[str, str]) -> Iterator[Callable[[], float]]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=os.environ | variables, stdin=pipe, stdout=pipe) as process:
        requests, answers = process.stdin, process.stdout
        assert requests is not None and answers is not None
        answers.readline()

        def ask() -> float:
            os.write(requests.fileno(), b"\n")
            return float(answers.readline())

        yield ask


def compare(options: argparse.Namespace, folder: str, name: str, n: int, dtype: str) -> str:
    plain = [sys.executable, __file__, "--serve", name, "--sizes", str(n), "--types", dtype]
    plain += ["--busy"] * options.busy
    through = [str(PROGRAMS / "het"), "exec", "--", *plain]
    report = Path(folder, "report.json")
    variables = {"HETD_BLAS_MIN_SIZE": "0"} if options.send_all else {}
    if n > QUICK:
        variables["HETD_BLAS_REPORT"] = str(report)
    pairs = []
    for start in range(options.rounds if options.first else 1):
        with side(through, variables) as ours, side(plain, {}) as theirs:
            if options.first:
                time.sleep(0.15)
            else:
                ours(), theirs()
            for turn in range(1 if options.first else options.rounds):
                is_ours_first = (start + turn) % 2 == 0
                pairs.append((ours(), theirs()) if is_ours_first else (theirs(), ours())[::-1])
    ratios = [theirs / ours for ours, theirs in pairs]
    is_sent = json.loads(report.read_text())["offloaded"] > 0 if n > QUICK else options.send_all
    with_hetd, without = (1e3 * statistics.median(times) for times in zip(*pairs, strict=True))
    return (
        f"{name:17}{dtype:>4}{n:7}{without:12.4f}{with_hetd:12.4f}{statistics.median(ratios):8.2f}"
        f"  ({min(ratios):.2f} to {max(ratios):.2f})  {'sent' if is_sent else 'local'}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--sizes", nargs="+", type=int, default=[4, 100, 1000, 2000, 3000])
    parser.add_argument("--types", nargs="+", choices="dDfF", default=["d"])
    parser.add_argument("--rounds", type=int, default=7)
    for flag in ["--send-all", "--first", "--busy"]:
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve, options.sizes[0], options.types[0], options.busy)
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}")
    # These would give the peer older kernels.
    for variable in ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"]:
        os.environ.pop(variable, None)
    with tempfile.TemporaryDirectory() as folder:
        # Without HETD_ADDRESS, `het exec` starts a daemon of this build there.
        os.environ.update(XDG_RUNTIME_DIR=folder, HETD_IDLE_EXIT="10")
        print(f"{'case':17}type  order   alone, ms    hetd, ms   speed")
        for name in options.cases or CASES:
            for dtype in options.types:
                for n in options.sizes:
                    print(compare(options, folder, name, n, dtype), flush=True)


if __name__ == "__main__":
    main()
