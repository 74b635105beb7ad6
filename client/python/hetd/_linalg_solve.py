"""hetd.linalg's solves of stacks of systems, in NumPy or on the node.

The node alone decides on a warning, a refusal or a second attempt. NumPy's solution of a small
system is taken only if it is far from deserving any of those, and the node solves it otherwise.
"""

import functools
from collections.abc import Iterable

import numpy as np

from hetd._arrays import Array
from hetd._graph import Devices
from hetd._job import Job
from hetd._linalg_checks import DType, linalg_job, numpys_errors, require_finite, working_type
from hetd._solvers import solve_arrays

# For a normally distributed p, cond₁(a) ≤ n ‖a‖ ‖a⁻¹ p‖ / |g|, where g is a normal number. The node
# warns above 9e15, which passes this limit only if two such g are both below 1e-4.
_PROBES = 2
_MAX_CONDITION = 1e12
# Of ‖a x − p‖ / (‖a‖ ‖x‖). It keeps the scaled residual below 16, where the node would act.
_MAX_BACKWARD_ERROR = 2.0**-49


@functools.lru_cache(maxsize=64)
def _probes(n: int) -> Array:
    return np.random.default_rng(1).standard_normal((n, _PROBES))


def _squared_norms(stack: Array) -> Array:
    """Frobenius's, by the one reduction of NumPy's that is quick on many small matrices."""
    if stack.dtype.kind == "c":
        return _squared_norms(stack.real) + _squared_norms(stack.imag)
    squares: Array = np.einsum("...ij,...ij", stack, stack)
    return squares


def _solve_in_numpy(a: Array, b: Array, x: Array) -> Array:
    """Sets x, and tells for each system whether that can be trusted."""
    n, count = x.shape[-2:]
    matrices = a.astype(working_type(x.dtype), copy=False)
    sides = np.empty((*x.shape[:-1], count + _PROBES), matrices.dtype)
    sides[..., :count], sides[..., count:] = b, _probes(n)
    # NumPy 1 would take sides with one axis fewer for vectors, but they never have fewer.
    solved = np.linalg.solve(matrices, sides)
    x[...], trials = solved[..., :count], solved[..., count:]
    # NaN, overflow and underflow all fail a comparison.
    with np.errstate(all="ignore"):
        size = _squared_norms(matrices) * _squared_norms(trials)
        error = _squared_norms(matrices @ trials - _probes(n))
        is_sound = (size < (_MAX_CONDITION / n) ** 2) & (error < _MAX_BACKWARD_ERROR**2 * size)
    if not (finite := np.isfinite(solved)).all():
        is_sound &= finite.all(axis=(-2, -1))
    return np.asarray(is_sound)


def solve_stack(
    a: Array, b: Array, dtype: DType, is_small: bool, job: Job | None, on: Devices
) -> tuple[Array, list[str]]:
    """The solutions for two stacks of matrices that broadcast, and the warnings."""
    stack = () if a.ndim == b.ndim == 2 else np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    x = np.empty((*stack, *b.shape[-2:]), dtype)
    if x.size == 0:
        return x, []
    with numpys_errors("Singular matrix", a=a, b=b):
        is_sound = _solve_in_numpy(a, b, x) if is_small else None
        if is_sound is not None and is_sound.all():
            return x, []
        # Along these axes one matrix serves all the right-hand sides, and it is factored once.
        matrices = a[(None,) * (x.ndim - a.ndim)]
        shared = tuple(k for k, size in enumerate(stack) if matrices.shape[k] != size)
        indices: Iterable[Iterable[int]] = np.ndindex(matrices.shape[:-2])
        if is_sound is not None:
            require_finite("a", a)  # That needs no daemon.
            require_finite("b", b)
            indices = np.argwhere(~is_sound.all(axis=shared, keepdims=True)).tolist()
        sides = np.broadcast_to(b, x.shape) if stack else b
        notes: dict[tuple[int, ...], list[str]] = {}
        with linalg_job(job) as job:
            for index in map(tuple, indices):
                part = tuple(slice(None) if k in shared else i for k, i in enumerate(index))
                given, wanted = (
                    np.moveaxis(y[part], -2, 0) if shared else y[part] for y in (sides, x)
                )
                arrays = matrices[index], given, wanted
                if said := solve_arrays(job, *arrays, working_type(dtype), "auto", on):
                    notes[index[x.ndim - a.ndim :]] = said
    return x, _summary(notes)


def _summary(notes: dict[tuple[int, ...], list[str]]) -> list[str]:
    """The warnings of the first matrix that has any, which speak for the rest."""
    index, first = next(iter(notes.items()), ((), []))
    others = f" and {len(notes) - 1} more" if len(notes) > 1 else ""
    return [f"for a{list(index)}{others}, {note}" if index else note for note in first]
