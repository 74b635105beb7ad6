"""Checks the arrays that describe a mesh and the values on it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hetd import _native
from hetd._arrays import as_numbers
from hetd._buffer import Array
from hetd._errors import InputError
from hetd._job import Job

# The numbers of nodes that cells can have.
_PLANE_SIZES = (3, 4, 6, 8, 9)
_SOLID_SIZES = (4, 5, 6, 8, 10, 13, 14, 15, 18, 20, 27)


def reals(name: str, values: ArrayLike) -> Array:
    array = as_numbers(name, values)
    if array.dtype.kind == "c":
        raise InputError(f"{name} must be real, and not complex")
    return array


def fixed_values(values: ArrayLike) -> Array:
    array = reals("fixed", values)
    if array.dtype.kind == "b":
        raise InputError(
            "fixed must have a value where u is held and NaN elsewhere, and not booleans: pass "
            "np.where(mask, value, np.nan)"
        )
    return array


def spread(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    """A copy with that shape, which `values` must broadcast to."""
    array = reals(name, values)
    try:
        return np.broadcast_to(array, shape).astype(np.float64, order="C")
    except ValueError:
        raise InputError(f"{name} must fit the shape {shape}, and has {array.shape}") from None


def _indices(rows: ArrayLike, points: int, what: str, sizes: Sequence[int]) -> Array:
    block = np.asarray(rows)
    if block.ndim != 2 or block.shape[1] not in sizes or block.dtype.kind not in "iu":
        raise InputError(f"{what}s are integers, with {' or '.join(map(str, sizes))} in each row")
    if block.size > 0 and (block.min() < 0 or block.max() >= points):
        raise InputError(f"a {what} names a point that is not among the {points}")
    return block


def _is_level(places: Array) -> bool:
    """Whether points in space all have one z, to within rounding. No solid has such points."""
    if len(places) == 0:
        return False
    low, high = float(places[:, 2].min()), float(places[:, 2].max())
    return high - low <= 1e-15 * max(abs(low), abs(high))


class MeshArrays:
    """The points in space, and each block of cells with its CellType."""

    def __init__(self, points: ArrayLike, cells: Sequence[ArrayLike]) -> None:
        places = reals("points", points)
        if places.ndim != 2 or places.shape[1] not in (2, 3):
            raise InputError(f"points have the shape (N, 3) or (N, 2), and not {places.shape}")
        self.nodes: int = len(places)
        self.dimension: int = places.shape[1]
        self.is_plane: bool = self.dimension == 2 or _is_level(places)
        if not self.is_plane and any(np.shape(block)[1:] in [(3,), (9,)] for block in cells):
            raise InputError(
                "triangles and quadrangles need points that all have one z. Leave out the faces "
                "of a solid mesh, or pass points[:, :2] for a plane one"
            )
        sizes = _PLANE_SIZES if self.is_plane else _SOLID_SIZES
        blocks = [_indices(block, self.nodes, "cell", sizes) for block in cells]
        self.cells = sum(map(len, blocks))
        self._points = self.in_space(places)
        self._blocks = [(block.shape[1] + 100 * self.is_plane, block) for block in blocks]

    def in_space(self, vectors: Array, z: float = 0) -> Array:
        """Gives the rows of a plane mesh's vectors a third part."""
        if self.dimension == 3:
            return vectors
        return np.column_stack([vectors, np.full(len(vectors), z)])

    def vectors(self, flat: Array) -> Array:
        """From three parts for each, to a row with one for each of the mesh's axes."""
        return flat.reshape(-1, 3)[:, : self.dimension]

    def faces(self, rows: ArrayLike) -> Array:
        return _indices(rows, self.nodes, "face", (2, *_PLANE_SIZES))

    def quadrature_points(self, faces: Array) -> Array:
        return self.vectors(_native.quadrature_points(self._points, self._blocks, faces))

    def rows_for_cells(self, *columns: Array) -> int:
        """1 if each has one row for all cells. Otherwise, the cells need one each."""
        return 1 if all(len(column) == 1 for column in columns) else self.cells

    def prepare(self, job: Job, separate_bodies: bool) -> _native.PreparedMesh:
        return _native.PreparedMesh(job._job, self._points, self._blocks, separate_bodies)
