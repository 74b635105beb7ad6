"""Poisson's equation from a Gmsh file to a .vtu, with scikit-fem and PyAMG.

make MESH EDGE ORDER   Writes a jittered cube of 6 EDGE^3 tetrahedra, in Gmsh's default format.
                       They and their nodes are numbered "in rows" or "at random".
solve MESH OUT         Prints the seconds from opening the one file to closing the other.
compare OUT OTHER      Prints the largest difference between two solutions, over the largest u.
"""

import contextlib
import io
import itertools
import sys
import time

import meshio
import numpy as np
import pyamg
import skfem
from skfem.models import laplace, unit_load


def make(path, edge, order):
    n = int(edge) + 1
    grid = np.indices((n, n, n)).reshape(3, -1).T
    is_inner = ((grid > 0) & (grid < n - 1)).all(axis=1, keepdims=True)
    jitter = np.random.default_rng(1).uniform(-0.15, 0.15, grid.shape)
    points = (grid + is_inner * jitter) / (n - 1)
    corners = np.flatnonzero((grid < n - 1).all(axis=1))
    walks = [np.cumsum([0, *steps]) for steps in itertools.permutations([1, n, n * n])]
    cells = (corners[:, None, None] + np.array(walks)).reshape(-1, 4)
    if order == "at random":
        random = np.random.default_rng(2)
        numbers = random.permutation(len(points))
        points, cells = points[np.argsort(numbers)], random.permutation(numbers[cells])
    with open(path, "w") as out:
        out.write("$MeshFormat\n4.1 0 8\n$EndMeshFormat\n")
        out.write("$Entities\n0 0 0 1\n1 0 0 0 1 1 1 0 0\n$EndEntities\n")
        out.write(f"$Nodes\n1 {n**3} 1 {n**3}\n3 1 0 {n**3}\n")
        np.savetxt(out, np.arange(1, n**3 + 1), "%d")
        np.savetxt(out, points, "%.16g")
        out.write(f"$EndNodes\n$Elements\n1 {len(cells)} 1 {len(cells)}\n3 1 4 {len(cells)}\n")
        np.savetxt(out, np.column_stack([np.arange(1, len(cells) + 1), cells + 1]), "%d")
        out.write("$EndElements\n")
    return len(cells)


def solve(path, output):
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        file = meshio.read(path, file_format="gmsh")
    cells = file.cells_dict["tetra"]
    mesh = skfem.MeshTet(np.ascontiguousarray(file.points.T), np.ascontiguousarray(cells.T))
    # One point integrates these exactly, and the boundary is cheaper to find by its coordinates.
    basis = skfem.Basis(
        mesh, skfem.ElementTetP1(), quadrature=(np.full((3, 1), 0.25), np.array([1 / 6]))
    )
    held = np.flatnonzero(((file.points == 0) | (file.points == 1)).any(axis=1))
    matrix, rhs, u, free = skfem.condense(
        laplace.assemble(basis), unit_load.assemble(basis), D=held
    )
    u[free] = pyamg.smoothed_aggregation_solver(matrix).solve(rhs, tol=1e-8, accel="cg")
    meshio.Mesh(file.points, [("tetra", cells)], {"u": u}).write(output, compression=None)
    return time.perf_counter() - start


def compare(one, other):
    u, v = (meshio.read(path).point_data["u"].ravel() for path in (one, other))
    return np.abs(u - v).max() / np.abs(v).max()


if __name__ == "__main__":
    print({"make": make, "solve": solve, "compare": compare}[sys.argv[1]](*sys.argv[2:]))
