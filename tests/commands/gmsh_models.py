"""Models that Gmsh meshes, so that the order of the nodes is its own."""

import itertools
import subprocess
from pathlib import Path

import meshes
import numpy as np

FIGURES = ["triangle", "quadrangle", "tetrahedron", "prism", "hexahedron", "pyramid"]
PLANE = FIGURES[:2]


def run(script: str) -> None:
    Path("model.geo").write_text(script + "\n")
    ran = subprocess.run(["gmsh", "-v", "2", "model.geo", "-"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def save_orders(script: str, figure: str) -> list[tuple[str, int]]:
    """Meshes it with each kind of cell of that figure. Returns the files, with their orders."""
    run(script + 'Save "linear.msh"; SetOrder 2; Save "complete.msh";')
    if figure in ("triangle", "tetrahedron"):
        return [("linear.msh", 1), ("complete.msh", 2)]
    run(script + 'Mesh.SecondOrderIncomplete = 1; SetOrder 2; Save "edges.msh";')
    return [("linear.msh", 1), ("edges.msh", 2), ("complete.msh", 2)]


def quarter_ring(inner: tuple[float, float], outer: tuple[float, float], n: int, m: int) -> str:
    """Between two ellipses of these semi-axes, with n cells across and m round."""
    return f"""
        Point(1) = {{0, 0, 0}};
        Point(2) = {{{inner[0]}, 0, 0}}; Point(3) = {{{outer[0]}, 0, 0}};
        Point(4) = {{0, {outer[1]}, 0}}; Point(5) = {{0, {inner[1]}, 0}};
        Line(1) = {{2, 3}}; Ellipse(2) = {{3, 1, 3, 4}};
        Line(3) = {{5, 4}}; Ellipse(4) = {{2, 1, 2, 5}};
        Curve Loop(1) = {{1, 2, -3, -4}}; Plane Surface(1) = {{1}};
        Transfinite Curve{{1, 3}} = {n + 1}; Transfinite Curve{{2, 4}} = {m + 1};
        Transfinite Surface{{1}};
    """


def sector(figure: str, n: int) -> list[tuple[str, int]]:
    """Radii from 1 to 2 in the first quadrant, and z up to 1. Pyramids fill a cube in that."""
    if figure == "pyramid":
        cube = pyramids(n)
        cube.points = cube.points * [0.6, 0.6, 1] + [0.75, 0.75, 0]
        meshes.save("pyramids.msh", cube)
        return save_orders('Merge "pyramids.msh";', figure)
    script = quarter_ring((1, 1), (2, 2), n, 2 * n)
    if figure in ("quadrangle", "hexahedron"):
        script += "Recombine Surface{1};"
    if figure in PLANE:
        return save_orders(script + "Physical Surface(1) = {1}; Mesh 2;", figure)
    recombine = "" if figure == "tetrahedron" else "Recombine;"
    script += f"Extrude {{0, 0, 1}} {{ Surface{{1}}; Layers{{{n}}}; {recombine} }}"
    return save_orders(script + "Physical Volume(1) = {1}; Mesh 3;", figure)


def pyramids(n: int) -> meshes.Mesh:
    """The unit cube, with six pyramids in each of n³ distorted hexahedra."""
    cube = meshes.cube(n, [meshes.HEXAHEDRON], jitter=0.1)
    faces = [[0, 1, 2, 3], [7, 6, 5, 4], [4, 5, 1, 0], [5, 6, 2, 1], [6, 7, 3, 2], [7, 4, 0, 3]]
    cells = np.array([nodes for _, nodes, _ in cube.elements])
    points = np.r_[cube.points, cube.points[cells].mean(axis=1)]
    elements = [
        (7, [*cells[i, face], len(cube.points) + i], [1])
        for i, face in itertools.product(range(len(cells)), faces)
    ]
    return meshes.Mesh(points, elements, np.arange(len(points)) + 1)


def rectangle(width: float, height: float, nx: int, ny: int, more: str = "") -> None:
    """Saves m.msh, of triangles unless `more` recombines them."""
    run(f"""
        Point(1) = {{0, 0, 0}};
        Extrude {{{width}, 0, 0}} {{ Point{{1}}; Layers{{{nx}}}; }}
        Extrude {{0, {height}, 0}} {{ Curve{{1}}; Layers{{{ny}}}; {more} }}
        Mesh 2; Save "m.msh";
    """)
