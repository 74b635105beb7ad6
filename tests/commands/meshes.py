"""Meshes of the unit cube, and Gmsh's formats."""

import itertools
import struct
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

TETRAHEDRON, HEXAHEDRON, PRISM = 4, 5, 6
DIMENSION = {2: 2, 3: 2, 4: 3, 5: 3, 6: 3, 7: 3, 11: 3, 15: 0}
# A cube's corners by their bits: x, y, z.
SPLITS = {
    HEXAHEDRON: [[0, 1, 3, 2, 4, 5, 7, 6]],
    PRISM: [[0, 1, 2, 4, 5, 6], [3, 2, 1, 7, 6, 5]],
    TETRAHEDRON: [[0, 1, 3, 7], [0, 3, 2, 7], [0, 2, 6, 7], [0, 6, 4, 7], [0, 4, 5, 7]]
    + [[0, 5, 1, 7]],
}


@dataclass
class Mesh:
    points: np.ndarray
    elements: list  # Of Gmsh's type, the nodes from 0, and the physical groups.
    tags: np.ndarray
    names: dict = field(default_factory=dict)


def cube(n, kinds, jitter=0.2):
    """Columns along x take `kinds` in turn. Group 1 is the half at low x, and 2 the other."""
    grid = np.indices([n + 1] * 3).reshape(3, -1).T[:, ::-1].astype(float)
    is_free = (grid > 0) & (grid < n) & (grid != n / 2)
    points = (grid + is_free * np.random.default_rng(1).uniform(-jitter, jitter, grid.shape)) / n
    elements = []
    for z, y, x in itertools.product(range(n), repeat=3):
        kind = kinds[x % len(kinds)]
        for corners in SPLITS[kind]:
            nodes = [
                x + c % 2 + (n + 1) * (y + c // 2 % 2 + (n + 1) * (z + c // 4)) for c in corners
            ]
            elements.append((kind, nodes, [1 + 2 * x // n]))
    return Mesh(points, elements, np.arange(len(points)) + 1)


def bar(n, kinds, across=1, width=0.1):
    """From x = 0 to 1. Layer i along x is group i + 1."""
    grid = np.indices([across + 1, across + 1, n + 1]).reshape(3, -1).T[:, ::-1]
    elements = []
    for z, y, x in itertools.product(range(across), range(across), range(n)):
        kind = kinds[x % len(kinds)]
        for corners in SPLITS[kind]:
            nodes = [
                x + c % 2 + (n + 1) * (y + c // 2 % 2 + (across + 1) * (z + c // 4))
                for c in corners
            ]
            elements.append((kind, nodes, [x + 1]))
    points = grid * [1 / n, width / across, width / across]
    return Mesh(points, elements, np.arange(len(points)) + 1)


def joined(first, second):
    """Two meshes in one, with no node in common."""
    count = len(first.points)
    moved = [
        (kind, [node + count for node in nodes], groups) for kind, nodes, groups in second.elements
    ]
    points = np.r_[first.points, second.points]
    return Mesh(points, first.elements + moved, np.arange(len(points)) + 1)


def coefficients(diffusion=1.0, velocity=(0, 0, 0), reaction=0, source=0):
    c = np.zeros((5, 4))
    c[0], c[1:4, 1:], c[4, 0] = [reaction, *velocity], np.eye(3).dot(diffusion), source
    return c.ravel()


class Writer:
    def __init__(self, order, size):
        self.order, self.size, self.data = order, size, bytearray()

    def text(self, line):
        self.data += f"{line}\n".encode()

    def put(self, codes, *values):
        if self.order:
            self.data += struct.pack(self.order + codes.replace("N", self.size), *values)
        else:
            self.text(" ".join(map(str, values)))

    def end(self, section):
        self.text(("\n" if self.order else "") + f"$End{section}")


def gmsh(mesh, version="2.2", order="", size="Q", parametric=False):
    """`order` is struct's byte order for a binary file. Nodes are listed backwards."""
    out = Writer(order, size)
    out.text(f"$MeshFormat\n{version} {int(bool(order))} {struct.calcsize(size)}")
    if order:
        out.put("i", 1)
    out.end("MeshFormat")
    out.text(f"$PhysicalNames\n{len(mesh.names)}")
    for (dimension, tag), name in mesh.names.items():
        out.text(f'{dimension} {tag} "{name}"')
    out.text("$EndPhysicalNames")
    {"2.2": write_2, "4": write_4_0, "4.1": write_4}[version](out, mesh, parametric)
    out.end("Elements")
    return bytes(out.data)


def write_2(out, mesh, parametric):
    section = "ParametricNodes" if parametric else "Nodes"
    out.text(f"${section}\n{len(mesh.tags)}")
    for tag, point in zip(mesh.tags[::-1], mesh.points[::-1]):
        out.put("iddd" + "iidd" * parametric, tag, *point, *[2, 1, 0.5, 0.5] * parametric)
    out.end(section)
    listed = [(kind, nodes, one) for kind, nodes, groups in mesh.elements for one in groups or [0]]
    out.text(f"$Elements\n{len(listed)}")
    for tag, (kind, nodes, group) in enumerate(listed, 1):
        head = [kind, 1, 2, tag] if out.order else [tag, kind, 2]
        out.put("i" * (len(head) + 2 + len(nodes)), *head, group, 1, *mesh.tags[nodes])


def write_entities(out, mesh, numbers_of_a_point):
    """Each element is an entity of its own. Returns their dimensions."""
    out.text("$Entities")
    dimensions = [DIMENSION[kind] for kind, _, _ in mesh.elements]
    out.put("NNNN", *map(dimensions.count, range(4)))
    for at in np.argsort(dimensions):
        groups, box = mesh.elements[at][2], [0.0] * (6 if dimensions[at] else numbers_of_a_point)
        bounds = [0] * (dimensions[at] > 0)
        codes = "i" + "d" * len(box) + "N" + "i" * len(groups) + "N" * len(bounds)
        out.put(codes, at + 1, *box, len(groups), *groups, *bounds)
    out.end("Entities")
    return dimensions


def write_4_0(out, mesh, parametric):
    dimensions = write_entities(out, mesh, 6)
    out.text("$Nodes")
    out.put("NN", 1, len(mesh.tags))
    out.put("iiiN", 1, 2, int(parametric), len(mesh.tags))
    for tag, point in zip(mesh.tags[::-1], mesh.points[::-1]):
        out.put("iddd" + "dd" * parametric, tag, *point, *[0.5, 0.5] * parametric)
    out.end("Nodes")
    out.text("$Elements")
    out.put("NN", len(dimensions), len(dimensions))
    for tag, (kind, nodes, _) in enumerate(mesh.elements, 1):
        out.put("iiiN", tag, DIMENSION[kind], kind, 1)
        out.put("i" * (1 + len(nodes)), tag, *mesh.tags[nodes])


def write_4(out, mesh, parametric):
    dimensions = write_entities(out, mesh, 3)
    out.text("$Nodes")
    out.put("NNNN", 1, len(mesh.tags), mesh.tags.min(), mesh.tags.max())
    out.put("iiiN", 2, 1, int(parametric), len(mesh.tags))
    out.put("N" * len(mesh.tags), *mesh.tags[::-1])
    for point in mesh.points[::-1]:
        out.put("ddd" + "dd" * parametric, *point, *[0.5, 0.5] * parametric)
    out.end("Nodes")
    out.text("$Elements")
    out.put("NNNN", len(dimensions), len(dimensions), 1, len(dimensions))
    for tag, (kind, nodes, _) in enumerate(mesh.elements, 1):
        out.put("iiiN", DIMENSION[kind], tag, kind, 1)
        out.put("N" * (1 + len(nodes)), tag, *mesh.tags[nodes])


def save(path, mesh):
    Path(path).write_bytes(gmsh(mesh))
