"""Times multigrid, with its set-up, against Jacobi's preconditioner, hypre's BoomerAMG and PyAMG.

    ./dev build
    PYTHON tests/bench/multigrid.py [CASE...] [--against SIDE...] [--rounds R] [--scale S]

PYTHON has SciPy, and PyAMG if that is to race. hypre needs Debian's libhypre-dev. Each side goes from
CSR arrays in memory to a solution whose relative residual of 1e-8 is then checked, for b = 1. A turn
is the better of two solves in a row if it takes under three seconds. The sides take turns, and a
line gives the median of the rounds' ratios. Each peer first tries its settings on an eighth of the
unknowns. `growth` has ten times the unknowns, and `public` the matrices of ../shared/data.
"""

import argparse
import contextlib
import functools
import importlib
import itertools
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "tests/commands"), str(ROOT / "build/python")]
grids, hetd, node = map(importlib.import_module, ["grids", "hetd", "node"])

# The seconds and the iterations of a solve that has been checked.
Side = Callable[[], tuple[float, int]]


@dataclass
class Problem:
    a: Any
    modes: Any = None

    @functools.cached_property
    def b(self) -> Any:
        return np.ones(self.a.shape[0])

    def check(self, x: Any) -> None:
        residual = np.linalg.norm(self.b - self.a @ x) / np.linalg.norm(self.b)
        assert residual < 1.1e-8, f"the residual is {residual}"

    def timed(self, solve: Callable[[], tuple[Any, int]]) -> tuple[float, int]:
        times: list[float] = []
        while len(times) < 2 and sum(times) < 3:
            start = time.perf_counter()
            x, iterations = solve()
            times.append(time.perf_counter() - start)
            self.check(x)
            time.sleep(0.2)  # NumPy's threads spin after the check, and would take a core.
        return min(times), iterations


def cube(unknowns: float) -> int:
    return round(float(unknowns ** (1 / 3)))


def elastic(scale: float) -> Problem:
    a, points = grids.elasticity(*3 * [cube(scale * 5e5 / 3)])
    return Problem(a, hetd.rigid_body_modes(points))


PROBLEMS: dict[str, Callable[[float], Problem]] = {
    "poisson-3d": lambda scale: Problem(grids.poisson(*3 * [cube(scale * 1e6)])),
    "blocks": lambda scale: Problem(grids.blocks(cube(scale * 1e6))),
    "poisson-2d": lambda scale: Problem(grids.poisson(*2 * [round((scale * 1e6) ** 0.5)])),
    "elasticity": elastic,
}


def in_hetd(problem: Problem, preconditioner: str = "auto") -> Side:
    def solve() -> tuple[Any, int]:
        options = {"preconditioner": preconditioner, "near_null_space": problem.modes}
        solved = hetd.cg(problem.a, problem.b, **options)
        return solved.x, solved.iterations

    return lambda: problem.timed(solve)


def in_pyamg(problem: Problem, setting: tuple[Any, ...]) -> Side:
    pyamg, (method, sweeps) = importlib.import_module("pyamg"), setting
    is_elastic = problem.modes is not None
    a = problem.a.tobsr((3, 3)) if is_elastic else problem.a
    smoother = "block_gauss_seidel" if is_elastic else "gauss_seidel"
    options: dict[str, Any] = {
        name: (smoother, {"sweep": sweep})
        for name, sweep in zip(["presmoother", "postsmoother"], sweeps, strict=True)
    }
    if method != "ruge_stuben":
        weighting = "local" if method == "gershgorin" else "diagonal"
        options.update(B=problem.modes, improve_candidates=None)
        options.update(smooth=("jacobi", {"weighting": weighting}))
    build = (
        pyamg.ruge_stuben_solver if method == "ruge_stuben" else pyamg.smoothed_aggregation_solver
    )

    def solve() -> tuple[Any, int]:
        residuals: list[float] = []
        solver = build(a.copy(), max_coarse=100, **options)
        x = solver.solve(problem.b, tol=1e-8, maxiter=500, accel="cg", residuals=residuals)
        return x, len(residuals) - 1

    return lambda: problem.timed(solve)


def in_hypre(problem: Problem, setting: tuple[Any, ...]) -> Side:
    cores = len(os.sched_getaffinity(0))
    launcher = f"mpirun --allow-run-as-root --oversubscribe --mca btl self,vader -np {cores}"
    a, is_elastic = problem.a, problem.modes is not None
    arrays = {"starts": a.indptr, "columns": a.indices, "values": a.data, "b": problem.b}
    for name, array in (arrays | ({"modes": problem.modes.T} if is_elastic else {})).items():
        array.tofile(name)
    words = [*launcher.split(), "./boomeramg", ".", *map(str, [3 if is_elastic else 1, *setting])]

    def turn() -> tuple[float, int]:
        np.zeros_like(problem.b).tofile("x")
        seconds, iterations = subprocess.check_output(words, text=True).split()
        problem.check(np.fromfile("x"))
        return float(seconds), int(iterations)

    return turn


def settings_of(peer: str, is_elastic: bool) -> list[tuple[Any, ...]]:
    if peer == "pyamg":
        methods = ["aggregation", "gershgorin", "ruge_stuben"][: 3 - is_elastic]
        return list(itertools.product(methods, [("forward", "backward"), 2 * ("symmetric",)]))
    plain = itertools.product([0.25, 0.5], [0, 1], [0, 16], [0])
    return [*plain, *([(0.25, 0, 0, 1), (0.5, 0, 0, 1)] if is_elastic else [])]


PEERS = {"hypre": in_hypre, "pyamg": in_pyamg}


def fastest_setting(peer: str, small: Problem) -> tuple[Any, ...]:
    times = {}
    for setting in settings_of(peer, small.modes is not None):
        with contextlib.suppress(AssertionError):  # It did not converge.
            times[setting] = PEERS[peer](small, setting)()[0]
    return min(times, key=times.__getitem__)


def in_turn(sides: dict[str, Side], rounds: int) -> dict[str, list[tuple[float, int]]]:
    turns: dict[str, list[tuple[float, int]]] = {name: [] for name in sides}
    for turn in range(rounds):
        for name in list(sides)[:: -1 if turn % 2 else 1]:
            turns[name].append(sides[name]())
    return turns


def report(turns: dict[str, list[tuple[float, int]]], words: str) -> None:
    """Compares each side with the first."""
    ours = next(iter(turns.values()))
    for name, theirs in turns.items():
        line = f"  {name:50}{statistics.median(one[0] for one in theirs):9.4f} s"
        line += f"{theirs[0][1]:6} iterations"
        if theirs is not ours:
            ratios = [other[0] / own[0] for own, other in zip(ours, theirs, strict=True)]
            line += f"   {words} {statistics.median(ratios):.2f}"
            line += f" ({min(ratios):.2f} to {max(ratios):.2f})"
        print(line, flush=True)


def race(name: str, options: argparse.Namespace) -> None:
    peers = [side for side in options.against if side in PEERS]
    settings = {peer: fastest_setting(peer, PROBLEMS[name](options.scale / 8)) for peer in peers}
    problem = PROBLEMS[name](options.scale)
    print(f"{name}, {problem.a.shape[0]} unknowns")
    sides = {"hetd": in_hetd(problem)}
    if "jacobi" in options.against:
        sides["hetd with Jacobi"] = in_hetd(problem, "jacobi")
    sides |= {f"{peer} {best}": PEERS[peer](problem, best) for peer, best in settings.items()}
    report(in_turn(sides, options.rounds), "hetd's speed over it")


def peak_bytes(daemon: Any, problem: Problem) -> int:
    """Of a new executor, with the buffers that it maps."""
    with hetd.Job() as job:
        hetd.cg(problem.a, problem.b, job=job)
        executor = re.findall(r'"job opened".* executor=(\d+)', daemon.log())[-1]
        status = Path(f"/proc/{executor}/status").read_text()
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def growth(daemon: Any, options: argparse.Namespace) -> None:
    problems = [PROBLEMS["poisson-3d"](factor * options.scale) for factor in (1, 10)]
    small, large = (peak_bytes(daemon, problem) for problem in problems)
    print(
        f"poisson-3d, from {small / 1e6:.0f} MB to {large / 1e6:.0f} MB: {large / small:.2f} times"
    )
    sides = {f"{problem.a.shape[0]} unknowns": in_hetd(problem) for problem in problems}
    report(in_turn(sides, options.rounds), "times as long")


def public(options: argparse.Namespace) -> None:
    def turn(solve: Any, a: Any, preconditioner: str) -> tuple[float, int]:
        b, start = a @ np.ones(a.shape[0]), time.perf_counter()
        solved = solve(a, b, preconditioner=preconditioner)
        seconds = time.perf_counter() - start
        assert np.linalg.norm(b - a @ solved.x) <= 1.1e-8 * np.linalg.norm(b)
        return seconds, solved.iterations

    for path in sorted((ROOT.parent / "shared/data/matrices").glob("*.mtx")):
        a = scipy.sparse.csr_matrix(scipy.io.mmread(path))
        for solve in (hetd.cg, hetd.bicgstab, hetd.gmres):
            sides: dict[str, Side] = {
                name: functools.partial(turn, solve, a, name) for name in ("jacobi", "auto")
            }
            try:
                sides["jacobi"]()
            except hetd.Error:
                continue
            print(f"{path.name} by {solve.method}")
            report(in_turn(sides, options.rounds), "times as long")


def find_peers(wanted: list[str]) -> list[str]:
    """Those that are installed. It builds hypre's program in the current folder."""
    absent = []
    if not (shutil.which("mpicxx") and Path("/usr/include/hypre").exists()):
        absent.append("hypre")
    elif "hypre" in wanted:
        flags = "-std=c++20 -O2 -I/usr/include/hypre -lHYPRE -o boomeramg"
        subprocess.check_call(["mpicxx", ROOT / "tests/bench/peers/boomeramg.cc", *flags.split()])
    try:
        importlib.import_module("pyamg")
    except ImportError:
        absent.append("pyamg")
    for peer in set(absent) & set(wanted):
        print(f"{peer} is left out: it is not installed")
    return [side for side in wanted if side not in absent]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    cases, sides = [*PROBLEMS, "growth", "public"], ["jacobi", *PEERS]
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(cases)}")
    parser.add_argument("--against", nargs="*", choices=sides, default=sides)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="a factor for the unknowns")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"there is no case {unknown.pop()}")
    warnings.simplefilter("ignore", hetd.ConditionWarning)
    with contextlib.closing(node.Node()) as daemon, contextlib.chdir(daemon.folder):
        os.environ["HETD_ADDRESS"] = daemon.address
        options.against = find_peers(options.against)
        for name in options.cases or cases:
            if name == "growth":
                growth(daemon, options)
            elif name == "public":
                public(options)
            else:
                race(name, options)


if __name__ == "__main__":
    main()
