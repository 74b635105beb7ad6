"""Partial differential equations on grids, as SciPy's matrices, for multigrid to solve."""

import functools
import itertools

import numpy as np
import scipy.sparse


def diffusion(conductivity, held=True, weights=(1, 1, 1)):
    """Five or seven points, on cells with these conductivities. `weights` are those of the axes.

    Unless it is `held` at 0 all round, the boundary is insulated and the matrix singular.
    """
    shape = conductivity.shape
    diagonal, bands, offsets = np.zeros(shape), [], []
    for axis, weight in zip(range(len(shape)), weights):
        k, total = np.moveaxis(conductivity, axis, 0), np.moveaxis(diagonal, axis, 0)
        ties = np.zeros(k.shape)
        ties[:-1] = weight * 2 * k[:-1] * k[1:] / (k[:-1] + k[1:])
        total += ties + np.roll(ties, 1, 0)
        if held:
            total[[0, -1]] += weight * k[[0, -1]]
        stride = int(np.prod(shape[axis + 1 :]))
        bands += 2 * [-np.moveaxis(ties, 0, axis).ravel()[:-stride]]
        offsets += [stride, -stride]
    a = scipy.sparse.diags([diagonal.ravel(), *bands], [0, *offsets], format="csr")
    a.eliminate_zeros()
    return a


def poisson(*shape, **options):
    return diffusion(np.ones(shape), **options)


def blocks(edge, contrast=1e4, count=10):
    """A cube of count³ blocks, whose conductivities are log-uniform from 1 to `contrast`."""
    k = contrast ** np.random.default_rng(1).random((count,) * 3)
    at = np.arange(edge) * count // edge
    return diffusion(k[np.ix_(at, at, at)])


def hexahedra(edge, flatness):
    """Trilinear cells that are `flatness` times as wide as they are high, held all round."""
    stiffness = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (edge, edge))
    mass = scipy.sparse.diags([1 / 6, 4 / 6, 1 / 6], [-1, 0, 1], (edge, edge))
    across = scipy.sparse.kron(stiffness, mass) + scipy.sparse.kron(mass, stiffness)
    along = scipy.sparse.kron(scipy.sparse.kron(mass, mass), flatness**2 * stiffness)
    return (scipy.sparse.kron(across, mass) + along).tocsr()


def convection(edge, peclet):
    """Diffusion on a square, and an upwinded flow across it with this cell Péclet number."""
    upwind = scipy.sparse.diags([1.0, -1.0], [0, -1], (edge, edge))
    return (poisson(edge, edge) + peclet * scipy.sparse.kronsum(upwind, 0.5 * upwind)).tocsr()


def _cube_stiffness(dimensions, poisson_ratio):
    lame = poisson_ratio / ((1 + poisson_ratio) * (1 - 2 * poisson_ratio))
    shear = 1 / (2 + 2 * poisson_ratio)
    # The integrals along one axis of two shape functions, by whether each is differentiated.
    mixed = np.array([[-0.5, -0.5], [0.5, 0.5]])
    line = [[np.array([[2, 1], [1, 2]]) / 6, mixed.T], [mixed, np.array([[1.0, -1], [-1, 1]])]]
    axes = range(dimensions)
    slopes = np.array(
        [
            [functools.reduce(np.kron, [line[k == i][k == j] for k in axes]) for j in axes]
            for i in axes
        ]
    )
    whole = lame * slopes + shear * slopes.swapaxes(0, 1)
    whole += shear * np.multiply.outer(np.eye(dimensions), np.trace(slopes))
    return whole.transpose(2, 3, 0, 1)


def elasticity(*shape, held=True, poisson_ratio=0.3):
    """Unit squares or cubes between a grid of nodes, clamped one cell before the first if `held`.

    Returns the stiffness matrix and the nodes' points.
    """
    d, nodes = len(shape), np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    stiffness = _cube_stiffness(d, poisson_ratio)
    stencil = np.zeros((*shape, *(3,) * d, d, d))
    corners = list(itertools.product([0, 1], repeat=d))
    for (i, own), (j, other) in itertools.product(enumerate(corners), repeat=2):
        where = [slice(1, None) if side else slice(None, -1) for side in own]
        if held and own[0]:
            where[0] = slice(None)
        stencil[(*where, *(1 + np.subtract(other, own)))] += stiffness[i, j]
    padded = np.pad(nodes, 1, constant_values=-1)
    columns = np.lib.stride_tricks.sliding_window_view(padded, (3,) * d).reshape(nodes.size, -1)
    inside = columns >= 0
    starts = np.r_[0, np.cumsum(inside.sum(1))].astype(np.int32)
    values = stencil.reshape(nodes.size, -1, d, d)[inside]
    a = scipy.sparse.bsr_matrix((values, columns[inside], starts), shape=2 * (d * nodes.size,))
    return a.tocsr(), np.indices(shape).reshape(d, -1).T.astype(float)
