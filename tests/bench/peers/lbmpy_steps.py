"""lbmpy's steps on a periodic lattice with BGK, as a Timekeeper (see timekeeper.h).

Usage: lbmpy_steps.py DIMENSIONS EDGE STEPS, for D2Q9 in f64 or D3Q19 in f32, with an even STEPS.
A request is the name of an in-place streaming pattern. Only the kernels are timed: lbmpy copies
its periodic ghost layers with NumPy on one thread, which a simulation in C++ would do faster.
"""

import os
import sys
import time

import numpy as np
import pystencils as ps
from lbmpy import LBMConfig, LBMOptimisation, LBStencil, Method, Stencil
from lbmpy.advanced_streaming import LBMPeriodicityHandling
from lbmpy.advanced_streaming.utility import AccessPdfValues, get_timesteps
from lbmpy.creationfunctions import create_lb_update_rule
from pystencils.jit.cpu import CpuJit, GccInfo

TAU = 0.6
WINDOW = 12  # The edge of the part that is checked.


def reference_step(f: np.ndarray, directions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The textbook's step, pull and then collide. The direction is the last axis of `f`."""
    axes = tuple(range(f.ndim - 1))
    g = np.stack([np.roll(f[..., k], c, axes) for k, c in enumerate(directions)], axis=-1)
    density = g.sum(axis=-1, keepdims=True)
    u = g @ directions / density
    cu, uu = u @ directions.T, (u * u).sum(axis=-1, keepdims=True)
    return g + (weights * density * (1 + 3 * cu + 4.5 * cu * cu - 1.5 * uu) - g) / TAU


class Lattice:
    """Random populations, stored as differences from rest. Every pattern can step them."""

    def __init__(self, dimensions: int, edge: int) -> None:
        self.edge = edge
        self.stencil = LBStencil(Stencil.D3Q19 if dimensions == 3 else Stencil.D2Q9)
        self.type = np.float32 if dimensions == 3 else np.float64
        self.directions = np.array(self.stencil.stencil_entries)
        by_length = (1 / 3, 1 / 18, 1 / 36) if dimensions == 3 else (4 / 9, 1 / 9, 1 / 36)
        self.weights = np.array(by_length)[np.abs(self.directions).sum(axis=1)]
        self.random = np.random.default_rng(1)
        self.data = ps.create_data_handling((edge,) * dimensions, periodicity=True)
        self.field = self.data.add_array(
            "f", self.stencil.Q, self.type, layout="fzyx", alignment=64
        )
        self.f = self.data.cpu_arrays["f"]
        for values in self.f.T:
            values[...] = (self.random.random(values.shape, self.type) - 0.5) * 0.004


class Stepper:
    """lbmpy's kernels for one streaming pattern, vectorised and in OpenMP."""

    def __init__(self, lattice: Lattice, pattern: str) -> None:
        self.lattice, self.pattern = lattice, pattern
        self.timesteps = get_timesteps(pattern)
        self.exchange = LBMPeriodicityHandling(lattice.stencil, lattice.data, "f", pattern)

        config = ps.CreateKernelConfig(target=ps.Target.CurrentCPU, default_dtype=lattice.type)
        config.ghost_layers = 1  # Or a step that reads no neighbour would update those too.
        # Otherwise the compiler finds the headers of the system's NumPy first.
        config.jit = CpuJit(GccInfo(extra_cxxflags=[f"-I{np.get_include()}"]))
        config.cpu.openmp.enable = True
        config.cpu.vectorize.enable = True
        config.cpu.vectorize.assume_inner_stride_one = True
        optimisation = LBMOptimisation(symbolic_field=lattice.field, cse_global=True)
        self.kernels = []
        for timestep in self.timesteps:
            method = LBMConfig(
                stencil=lattice.stencil,
                method=Method.SRT,
                relaxation_rate=1 / TAU,
                compressible=True,
                continuous_equilibrium=False,
                streaming_pattern=pattern,
                timestep=timestep,
            )
            rule = create_lb_update_rule(
                lbm_config=method, lbm_optimisation=optimisation, config=config
            )
            self.kernels.append(ps.create_kernel(rule, config).compile())

    def step(self, count: int) -> float:
        """Returns the seconds that the kernels took."""
        seconds, timestep = 0.0, self.timesteps[-1]
        for _ in range(count):
            self.exchange(timestep)
            timestep = timestep.next()
            start = time.perf_counter()
            self.lattice.data.run_kernel(self.kernels[timestep.idx])
            seconds += time.perf_counter() - start
        return seconds

    def window(self) -> tuple[np.ndarray, ...]:
        """The indices of the populations round the corner where the periodic sides meet."""
        lattice, dimensions = self.lattice, self.lattice.stencil.D
        line = np.arange(-WINDOW // 2, WINDOW // 2) % lattice.edge + 1
        places = AccessPdfValues(lattice.stencil, self.pattern, self.timesteps[-1], "out").accs
        offsets = np.array([place.offsets for place in places], dtype=int)
        cells = np.ix_(*[line] * dimensions)
        indices = [cells[axis][..., None] + offsets[:, axis] for axis in range(dimensions)]
        return (*indices, np.array([place.index[0] for place in places], dtype=int))

    def check(self) -> None:
        """Stirs the window, and holds two more steps there against the reference."""
        lattice, window = self.lattice, self.window()
        f, weights = lattice.f, lattice.weights
        f[window] = weights * lattice.random.uniform(-0.1, 0.1, f[window].shape)
        expected = f[window] + weights
        for _ in range(2):
            expected = reference_step(expected, lattice.directions, weights)
        self.step(2)
        errors = np.abs(f[window] + weights - expected)
        worst = errors[(slice(2, -2),) * lattice.stencil.D].max()
        if not worst < (1e-12 if lattice.type is np.float64 else 1e-6):
            sys.exit(f"lbmpy's {self.pattern} differs from the reference by {worst}")


def main() -> None:
    dimensions, edge, steps = map(int, sys.argv[1:])
    lattice = Lattice(dimensions, edge)
    steppers: dict[str, Stepper] = {}
    while pattern := os.read(0, 64).decode():
        if pattern not in steppers:
            steppers[pattern] = Stepper(lattice, pattern)
        time.sleep(0.15)
        seconds = steppers[pattern].step(steps)
        steppers[pattern].check()
        os.write(0, str(seconds).encode())


if __name__ == "__main__":
    main()
