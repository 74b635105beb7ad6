"""hetd.linalg on the node. Each function takes one matrix, and sets the arrays that follow it."""

import numpy as np

from hetd import ops
from hetd._arrays import Array
from hetd._buffer import READ, Tile
from hetd._staging import LOWER, UPPER, Stage, identity, is_by_rows, read, write

_REAL = np.dtype(np.float64)
_INDEX = np.dtype(np.int32)


def cholesky(stage: Stage, a: Array, factor: Array) -> None:
    """`factor` has its zeros already."""
    tile = stage.copy_of(a, LOWER)
    stage.run(ops.tiled_cholesky(tile))
    read(tile, factor, LOWER)


def slogdet(stage: Stage, a: Array, sign: Array, logabsdet: Array) -> None:
    # The transpose has the same determinant.
    lu = stage.copy_of(a.T if is_by_rows(a) else a)
    pivots = stage.empty(len(a), dtype=_INDEX)
    stage.run(ops.tiled_lu(lu, pivots, ignores_bad_pivots=True))
    with lu._view(READ, may_escape=False) as factors:
        diagonal = factors.diagonal().copy()
    if not diagonal.all():
        sign[...], logabsdet[...] = 0, -np.inf
        return
    exchanges = np.count_nonzero(pivots.numpy()[:, 0] != np.arange(1, len(a) + 1))
    sizes = abs(diagonal)
    sign[...] = (-1) ** exchanges * np.prod(diagonal / sizes)
    logabsdet[...] = np.log(sizes).sum()


def _reflectors(stage: Stage, a: Array) -> tuple[Tile, Tile]:
    factors, tau = stage.copy_of(a), stage.empty(min(a.shape))
    stage.run(ops.tiled_qr(factors, tau))
    return factors, tau


def raw_qr(stage: Stage, a: Array, h: Array, tau: Array) -> None:
    factors, scales = _reflectors(stage, a)
    read(factors, h.T)
    read(scales, tau)


def qr(stage: Stage, a: Array, r: Array, q: Array | None = None) -> None:
    """`r` has its zeros already."""
    factors, tau = _reflectors(stage, a)
    count = min(a.shape)
    read(factors[:count], r[:count], UPPER)
    if q is None:
        return
    # Q = H₁ H₂ … I, from the right. The reflectors from j on leave the rows and columns before j
    # alone, which saves up to a third of the work.
    basis = stage.copy_of(identity(*q.shape))
    width = 256 * (count // 2048 + 1)
    stage.run(
        *(
            ops.tiled_qr_apply(
                factors[j:, j : min(j + width, count)], tau[j : j + width], basis[j:, j:]
            )
            for j in reversed(range(0, count, width))
        )
    )
    read(basis, q)


def eigh(
    stage: Stage, a: Array, values: Array, vectors: Array | None = None, *, upper: bool
) -> None:
    matrix = stage.copy_of(a, UPPER if upper else LOWER, by_rows=is_by_rows(a))
    w = stage.empty(len(values), dtype=_REAL)
    v = None if vectors is None else stage.empty(*vectors.shape)
    stage.run(ops.tiled_eigh(matrix, w, vectors=v, upper=upper))
    read(w, values)
    if v is not None and vectors is not None:
        read(v, vectors)


def _singular_values(stage: Stage, a: Tile, values: Array) -> Array:
    s = stage.empty(len(values), dtype=_REAL)
    stage.run(ops.tiled_svd(a, s))
    return read(s, values)


def _singular_vectors(
    stage: Stage, a: Tile, values: Array, cols_of_u: int, rows_of_vh: int
) -> tuple[Tile, Tile]:
    s = stage.empty(len(values), dtype=_REAL)
    u, vh = stage.empty(a.shape[0], cols_of_u), stage.empty(rows_of_vh, a.shape[1], by_rows=True)
    stage.run(ops.tiled_svd(a, s, u=u, vh=vh))
    read(s, values)
    return u, vh


def svdvals(stage: Stage, a: Array, values: Array) -> None:
    _singular_values(stage, stage.copy_of(a, by_rows=is_by_rows(a)), values)


def svd(stage: Stage, a: Array, u: Array, values: Array, vh: Array) -> None:
    matrix = stage.copy_of(a, by_rows=is_by_rows(a))
    left, right = _singular_vectors(stage, matrix, values, u.shape[1], len(vh))
    read(left, u)
    read(right, vh)


def _apply_pseudoinverse(stage: Stage, t: Tile, rank: int, c: Tile) -> None:
    """c = V Σ⁻¹ Uᴴ c, with only the `rank` largest singular values of t."""
    if rank == 0:
        stage.run(ops.tiled_fill(c, 0))
        return
    values = np.empty(rank)
    u, vh = _singular_vectors(stage, t, values, rank, rank)
    parts = stage.empty(rank, c.shape[1])
    stage.run(ops.tiled_gemm(1, u.H, c, 0, parts))
    write(parts, parts.numpy() / values[:, None])
    stage.run(ops.tiled_gemm(1, vh.H, parts, 0, c))


def lstsq(
    stage: Stage,
    a: Array,
    b: Array,
    x: Array,
    residuals: Array,
    s: Array,
    rank: Array,
    rcond: float,
) -> None:
    """QR leaves a triangle T with the singular values of a. If it is regular, it needs no vectors.

    Tall:  a = Q T,   x = T⁺ Qᴴ b.
    Wide:  a = T Qᵀ,  x = conj(Q) T⁺ b.
    """
    (m, n), count = a.shape, min(a.shape)
    is_wide = m < n
    factors, tau = _reflectors(stage, a.T if is_wide else a)
    sides, triangle = stage.empty(max(m, n), b.shape[1]), stage.empty(count, count)
    write(sides[:m], b)
    stage.run(
        ops.tiled_fill(triangle, 0),
        ops.tiled_fill(sides[m:], 0)
        if is_wide
        else ops.tiled_qr_apply(factors, tau, sides, adjoint=True),
    )
    with factors[:count]._view(READ, may_escape=False) as top:
        write(triangle, top, UPPER, keeps_rest=True)
    t = triangle.T if is_wide else triangle

    values = _singular_values(stage, t, np.empty(count))
    s[...], rank[...] = values, np.count_nonzero(values > rcond * values[0])
    if rank == count:
        stage.run(ops.tiled_trsm(t, sides[:count], upper=not is_wide))
    else:
        _apply_pseudoinverse(stage, t, int(rank), sides[:count])

    if is_wide:
        stage.run(ops.tiled_qr_apply(factors.H.T, tau.H.T, sides))
    elif m > n:
        with sides[n:]._view(READ, may_escape=False) as rest:
            parts = (rest.real, rest.imag) if rest.dtype.kind == "c" else (rest,)
            residuals[...] = sum(np.einsum("ij,ij->j", part, part) for part in parts)
    read(sides[:n], x)


def matmul(stage: Stage, a: Array, b: Array, c: Array) -> None:
    """All three are stacks of one shape. A matrix that broadcasting repeats is copied once."""
    first = (0,) * (c.ndim - 2)
    tiles = [stage.empty(*x.shape[-2:], by_rows=is_by_rows(x[first])) for x in (a, b, c)]
    held = [0, 0]  # The addresses of what the first two hold.
    for index in np.ndindex(c.shape[:-2]):
        for k, matrix in enumerate((a[index], b[index])):
            if held[k] != matrix.ctypes.data:
                held[k] = matrix.ctypes.data
                write(tiles[k], matrix)
        stage.run(ops.tiled_gemm(1, tiles[0], tiles[1], 0, tiles[2]))
        read(tiles[2], c[index])


def gram(stage: Stage, a: Array, c: Array) -> None:
    """c = a aᵀ, in half the work, and exactly symmetric."""
    factor, product = stage.copy_of(a, by_rows=is_by_rows(a)), stage.empty(*c.shape)
    stage.run(ops.tiled_gemmt(1, factor, factor.T, 0, product))
    read(product, c, LOWER)
    read(product, c.T, LOWER)
