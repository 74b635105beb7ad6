"""Networks of conductances, and their exact solutions at any contrast."""

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

Array = NDArray[np.float64]


def solve(ties: Array, ground: Array, inflow: Array) -> Array:
    """Grassmann, Taksar and Heyman's elimination, which never subtracts one tie from another."""
    ties, ground, inflow = ties.copy(), ground.copy(), inflow.copy()
    count = len(ground)
    totals, x = np.zeros(count), np.zeros(count)
    for k in range(count):
        rest = slice(k + 1, None)
        totals[k] = ties[k, rest].sum() + ground[k]
        shares = ties[rest, k] / totals[k]
        ties[rest, rest] += np.outer(shares, ties[k, rest])
        ground[rest] += shares * ground[k]
        inflow[rest] += shares * inflow[k]
    for k in reversed(range(count)):
        x[k] = (inflow[k] + ties[k, k + 1 :] @ x[k + 1 :]) / totals[k]
    return x


def matrix(ties: Array, ground: Array) -> scipy.sparse.csr_matrix:
    return scipy.sparse.csr_matrix(np.diag(ties.sum(axis=1) + ground) - ties)


def strip(along: Array, width: int = 1) -> tuple[Array, Array, Array]:
    """Layers of the given conductances in series, between ends at 1 and 2: ties, ground, inflow."""
    count = len(along) - 1
    chain, side = np.diag(along[1:-1], 1), np.eye(width, k=1)
    ties = np.kron(chain, np.eye(width)) + np.kron(np.diag(along[1:] + along[:-1]) / 2, side)
    low, high = along[0] * np.eye(count)[0], along[-1] * np.eye(count)[-1]
    return ties + ties.T, np.repeat(low + high, width), np.repeat(low + 2 * high, width)
