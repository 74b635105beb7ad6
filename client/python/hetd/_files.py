"""Matrix files, meshes and surfaces, read as `het` reads them. None of this needs a daemon."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hetd import _native
from hetd._arrays import Array, as_numbers, copy_numbers
from hetd._buffer import TYPES
from hetd._errors import InputError
from hetd._results import Path, to_path


def read_matrix(path: Path) -> Any:
    """Reads a .mtx, .npy, sparse .npz or CSV file, packed or not.

    A sparse file gives a scipy.sparse.csr_array of float64 or complex128, whose values must be
    finite. A dense one gives a NumPy array: of int64 for integers, and of one dimension for a vector.
    """
    rows, cols, rank, values = _native.read_matrix(to_path(path))
    if not isinstance(values, tuple):
        return values.reshape((rows, cols)[:rank])
    from scipy.sparse import csr_array  # It is slow to import.

    return csr_array(values, shape=(rows, cols))


def write_matrix(path: Path, values: ArrayLike) -> None:
    """Writes a dense matrix or a vector as .mtx or .npy, whole or not at all."""
    given = as_numbers("values", values)
    if given.ndim > 2:
        raise InputError(f"a matrix has at most 2 dimensions, and not the shape {given.shape}")
    widest = {"f": "float64", "c": "complex128"}.get(given.dtype.kind, "int64")
    array = np.empty(given.shape, given.dtype.name if given.dtype.name in TYPES else widest)
    if given.size > 0:
        copy_numbers(array, given)
    rows, cols = (*array.shape, 1, 1)[:2]
    code = TYPES[array.dtype.name]
    _native.write_matrix(to_path(path), array.reshape(-1), code, rows, cols, array.ndim)


@dataclass(frozen=True, eq=False)
class MeshPart:
    """`elements` has a block for each kind of element, with a row of points' indices for each."""

    elements: tuple[Array, ...]

    @property
    def nodes(self) -> Array:
        """The indices of its points, ascending."""
        every: Array = np.concatenate([np.empty(0, np.int32), *map(np.ravel, self.elements)])
        return np.unique(every)


def _part(blocks: list[tuple[int, Array]]) -> MeshPart:
    return MeshPart(tuple(nodes.reshape(-1, each) for each, nodes in blocks))


@dataclass(frozen=True, eq=False)
class Group:
    """A physical group. `cells` are indices among the mesh's, counted block after block."""

    name: str
    number: int
    dimension: int
    cells: Array = field(repr=False)
    _mesh: _native.Mesh = field(repr=False)
    _index: int = field(repr=False)

    @property
    def elements(self) -> tuple[Array, ...]:
        """As in a MeshPart. It raises InputError if one of them lies on no cell."""
        return _part(self._mesh.group(self._index)).elements

    @property
    def nodes(self) -> Array:
        return MeshPart(self.elements).nodes


@dataclass(frozen=True, eq=False)
class Mesh:
    """`hetd.solve_fem(mesh.points, *mesh.cells)` takes it as it is.

    `points` has the nodes that cells use, without z if the mesh is plane, and `tags` their
    ascending numbers in the file. `cells` has a block for each kind of cell, by their numbers of
    nodes. Counted block after block, cell i is number `cell_order[i]` in the file.

    A group's key is its name, or its number as text if it has no name. Where two would have one
    key, both have their dimension added, as in "1 (2D)".
    """

    points: Array
    cells: tuple[Array, ...]
    groups: dict[str, Group]
    tags: Array = field(repr=False)
    cell_order: Array = field(repr=False)
    _mesh: _native.Mesh = field(repr=False)

    def select(self, name: str | int) -> MeshPart:
        """What `--dirichlet` means by a group's name or number, `boundary`, or x_low to z_high."""
        return _part(self._mesh.select(str(name)))


def _by_key(groups: list[Group]) -> dict[str, Group]:
    alike: dict[str, list[Group]] = {}
    for group in groups:
        alike.setdefault(group.name or str(group.number), []).append(group)
    keyed: dict[str, Group] = {}
    for name, members in alike.items():
        for group in members:
            key = name if len(members) == 1 else f"{name} ({group.dimension}D)"
            keyed[f"{key} {group.number}" if key in keyed else key] = group
    return keyed


def read_mesh(path: Path, *, order: int | None = None) -> Mesh:
    """Reads a Gmsh file of version 2.2, 4.0 or 4.1, ASCII or binary, packed or not.

    `order` raises or lowers its cells, as `het fem --order` does.
    """
    if order not in (None, 1, 2):
        raise InputError(f"the order is 1 or 2, and not {order!r}")
    mesh = _native.Mesh(to_path(path), order)
    blocks = mesh.cells()
    groups = [
        Group(name.decode(errors="replace"), number, dimension, cells, mesh, index)
        for index, (name, number, dimension, cells) in enumerate(mesh.groups())
    ]
    return Mesh(
        np.ascontiguousarray(mesh.points().reshape(-1, 3)[:, : mesh.dimension()]),
        tuple(nodes.reshape(-1, each) for each, nodes, _ in blocks),
        _by_key(groups),
        mesh.tags(),
        np.concatenate([places for _, _, places in blocks]),
        mesh,
    )


def read_stl(path: Path) -> Array:
    """Reads an STL surface, ASCII or binary, packed or not, as [triangle, corner, axis]."""
    return _native.read_stl(to_path(path)).reshape(-1, 3, 3)
