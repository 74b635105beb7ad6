"""Holds `het fem` against NAFEMS's benchmarks, exact solutions and scikit-fem's matrices."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import gmsh_models
import meshes
import numpy as np
import scipy.io
from validate_vessels import relative

Fem = Callable[[str], dict[str, Any]]
Rows = Iterator[tuple[str, float, float, float, float]]

STEEL = "--young 210e9 --poisson 0.3"


def nafems_t3(fem: Fem, quick: bool) -> Rows:
    cells, step = (10, 1) if quick else (40, 0.1)
    gmsh_models.rectangle(0.1, 0.01, cells, 1, "Recombine;")
    ran = fem(
        f"m.msh --order 2 --conductivity 35 --capacity 440.5*7200 --time 32 --time-step {step} "
        "--dirichlet x_low=0 --dirichlet x_high=100*sin(pi*t/40) --probe 0.08,0.005"
    )
    yield relative(f"NAFEMS T3, {ran['nodes']} nodes", ran["probes"][0]["u"], 36.60, 0.01)


def nafems_t4(fem: Fem, quick: bool) -> Rows:
    n = 3 if quick else 12
    gmsh_models.rectangle(0.6, 1, 3 * n, 5 * n)
    ran = fem(
        "m.msh --order 2 --conductivity 52 --dirichlet y_low=100 --robin x_high=750,0 "
        "--robin y_high=750,0 --probe 0.6,0.2"
    )
    yield relative(f"NAFEMS T4, {ran['nodes']} nodes", ran["probes"][0]["u"], 18.3, 0.01)


def elliptic_plate(n: int) -> str:
    """Its cells are smallest near (2, 0)."""
    return f"""{gmsh_models.quarter_ring((2, 1), (3.25, 2.75), n, 2 * n)}
        Transfinite Curve{{1, 3}} = {n + 1} Using Progression {8 ** (1 / n)};
        Transfinite Curve{{4}} = {2 * n + 1} Using Progression {4 ** (0.5 / n)};
        Recombine Surface{{1}};
    """


def nafems_le1(fem: Fem, quick: bool) -> Rows:
    gmsh_models.run(f"""{elliptic_plate(8 if quick else 24)}
        Physical Surface(1) = {{1}}; Physical Curve("outer") = {{2}};
        Mesh 2; SetOrder 2; Save "m.msh";
    """)
    ran = fem(
        f"m.msh {STEEL} --plane stress --fix x_low=x --fix y_low=y --pressure outer=-10e6 "
        "--probe 2,0"
    )
    stress = ran["probes"][0]["stress"][1] / 1e6
    yield relative(f"NAFEMS LE1, {ran['nodes']} nodes", stress, 92.7, 0.01)


def nafems_le10(fem: Fem, quick: bool) -> Rows:
    n = 6 if quick else 12
    # The layers are thinnest at the top and the bottom.
    heights = ",".join(map(str, 1 - np.linspace(1, 0, n // 2 + 2)[1:] ** 2))
    layers = f"Layers{{{{{','.join('1' * (n // 2 + 1))}}}, {{{heights}}}}}; Recombine;"
    gmsh_models.run(f"""{elliptic_plate(n)}
        up[] = Extrude {{0, 0, 0.3}} {{ Surface{{1}}; {layers} }};
        down[] = Extrude {{0, 0, -0.3}} {{ Surface{{1}}; {layers} }};
        Physical Volume(1) = {{up[1], down[1]}};
        Physical Surface("outer") = {{up[3], down[3]}}; Physical Curve("middle") = {{2}};
        Mesh 3; Mesh.SecondOrderIncomplete = 1; SetOrder 2; Save "m.msh";
    """)
    ran = fem(
        f"m.msh {STEEL} --fix x_low=x --fix y_low=y --fix outer=xy --fix middle=z "
        "--pressure z_high=1e6 --probe 2,0,0.3"
    )
    stress = ran["probes"][0]["stress"][1] / 1e6
    yield relative(f"NAFEMS LE10, {ran['nodes']} nodes", stress, -5.38, 0.01)


def convergence(fem: Fem, quick: bool) -> Rows:
    """Of the error at scattered points, since nodes converge faster than the field does."""
    exact = "sin(2*x+y)*exp(z/2)"
    random = np.random.default_rng(1)
    for figure in gmsh_models.FIGURES:
        points = random.uniform([0.75, 0.75, 0], [1.35, 1.35, 1], (500, 3))
        if figure != "pyramid":
            radius, angle = random.uniform([[1.01], [0]], [[1.97], [np.pi / 2]], (2, 500))
            points[:, :2] = np.c_[radius * np.cos(angle), radius * np.sin(angle)]
        is_plane = figure in gmsh_models.PLANE
        points[:, 2] *= not is_plane
        expected = np.sin(2 * points[:, 0] + points[:, 1]) * np.exp(points[:, 2] / 2)
        flags = f"--dirichlet boundary={exact} --source {5 if is_plane else 4.75}*{exact}"
        flags += "".join(f" --probe {x},{y},{z}" for x, y, z in points)
        errors: dict[tuple[str, int], list[float]] = {}
        for n in [4, 8] if quick else [8, 16]:
            for path, order in gmsh_models.sector(figure, n):
                found = [probe["u"] for probe in fem(f"{path} {flags}")["probes"]]
                errors.setdefault((path, order), []).append(np.linalg.norm(found - expected))
        for (path, order), (coarse, fine) in errors.items():
            rate = np.log2(coarse / fine)
            what = f"Order of convergence: {figure}, {path.removesuffix('.msh')}"
            yield what, rate, order + 1, abs(rate - order - 1), 0.25


def peer_matrices(fem: Fem, quick: bool) -> Rows:
    """Cells are distorted where both use one rule, and else sheared, so that both are exact."""
    try:
        import skfem
        from skfem.helpers import dot, grad, mul
        from skfem.models.elasticity import lame_parameters, linear_elasticity
    except ImportError:
        print("scikit-fem's matrices: skipped, since it is not installed", file=sys.stderr)
        return
    random = np.random.default_rng(2)
    c = random.random((5, 4))
    np.save("c.npy", c.ravel())

    @skfem.BilinearForm
    def scalar(u: Any, v: Any, _: Any) -> Any:
        d = len(grad(u))
        vector = np.ones_like(grad(u))
        along, across = c[0, 1 : d + 1, None, None] * vector, c[1 : d + 1, 0, None, None] * vector
        diffusion = c[1 : d + 1, 1 : d + 1, None, None] * vector
        mixed = dot(along, grad(u)) * v + dot(across, grad(v)) * u
        return c[0, 0] * u * v + mixed + dot(grad(v), mul(diffusion, grad(u)))

    ticks = np.linspace(0, 1, 4) ** 1.3
    for name, kind, gmsh_type, corners, elements in [
        ("triangle", skfem.MeshTri, 2, [0, 1, 2], ["TriP1", "TriP2"]),
        ("quadrangle", skfem.MeshQuad, 3, [0, 1, 2, 3], ["Quad1", "Quad2"]),
        ("tetrahedron", skfem.MeshTet, 4, [0, 1, 2, 3], ["TetP1", "TetP2"]),
        ("hexahedron", skfem.MeshHex, 5, [0, 1, 4, 2, 3, 5, 7, 6], ["Hex1", "Hex2"]),
    ]:
        d = 2 if name in gmsh_models.PLANE else 3
        for order, element_name in enumerate(elements, 1):
            grid = kind.init_tensor(*[ticks] * d)
            points = (np.eye(d) + 0.2 * random.random((d, d))) @ grid.p
            points += (order == 1) * 0.04 * random.random(points.shape)
            mesh = kind(points, grid.t)
            _save(points, gmsh_type, mesh.t[corners])
            element = getattr(skfem, f"Element{element_name}")()
            basis = skfem.Basis(mesh, element, intorder=2 if order == 1 else 5)
            ours = _nodes_at(fem, order, basis.doflocs)

            fem(f"m.msh --order {order} --coefficients c.npy --matrix k.mtx")
            yield _difference(f"{name} of order {order}", ours, scalar.assemble(basis))
            fem(f"m.msh --order {order} {STEEL} {'--plane strain' * (d == 2)} --matrix k.mtx")
            form = linear_elasticity(*lame_parameters(210e9, 0.3))
            theirs = form.assemble(basis.with_element(skfem.ElementVector(element)))
            unknowns = (d * ours[:, None] + np.arange(d)).ravel()
            yield _difference(f"elastic {name} of order {order}", unknowns, theirs)

    for name, linear, kind, gmsh_type in [
        ("triangle", skfem.MeshTri, skfem.MeshTri2, 9),
        ("quadrangle", skfem.MeshQuad, skfem.MeshQuad2, 10),
    ]:
        straight = kind.from_mesh(linear().refined(2))
        points = straight.doflocs + 0.01 * random.random(straight.doflocs.shape)
        basis = skfem.Basis(kind(points, straight.t), kind.elem(), intorder=4)
        _save(points, gmsh_type, basis.element_dofs)
        fem("m.msh --coefficients c.npy --matrix k.mtx")
        yield _difference(f"curved {name}", np.arange(basis.N), scalar.assemble(basis))

    # The cells that `--order 2` does not make, and the prism.
    cube, square = [
        kind.init_tensor(*[ticks] * d) for kind, d in [(skfem.MeshHex, 3), (skfem.MeshQuad, 2)]
    ]
    prisms = skfem.MeshTri.init_tensor(ticks, ticks) * skfem.MeshLine(ticks)
    for name, grid, element, gmsh_type, corners, edges in [
        ("prism", prisms, skfem.ElementWedge1(), 6, list(range(6)), ""),
        ("quadrangle of 8 nodes", square, skfem.ElementQuadS2(), 16, list(range(4)), "01 12 23 30"),
        (
            "hexahedron of 20 nodes",
            cube,
            skfem.ElementHexS2(),
            17,
            [0, 1, 4, 2, 3, 5, 7, 6],
            "01 03 04 12 15 23 26 37 45 47 56 67",
        ),
    ]:
        d = len(grid.p)
        mesh = type(grid)((np.eye(d) + 0.2 * random.random((d, d))) @ grid.p, grid.t)
        rule = _prism_rule() if grid is prisms else None
        basis = skfem.Basis(mesh, element, intorder=5, quadrature=rule)
        nodes = list(mesh.t[corners])
        for one, other in edges.split():
            middles = (mesh.p[:, nodes[int(one)]] + mesh.p[:, nodes[int(other)]]) / 2
            nodes.append(
                np.linalg.norm(middles[:, :, None] - basis.doflocs[:, None], axis=0).argmin(1)
            )
        _save(basis.doflocs, gmsh_type, np.array(nodes))
        fem("m.msh --coefficients c.npy --matrix k.mtx")
        yield _difference(name, np.arange(basis.N), scalar.assemble(basis))


def _prism_rule() -> tuple[np.ndarray, np.ndarray]:
    """scikit-fem 12's own gives half the volume."""
    from skfem.quadrature import get_quadrature_line, get_quadrature_tri

    (across, areas), (along, lengths) = get_quadrature_tri(5), get_quadrature_line(5)
    points = np.vstack([np.repeat(across, len(lengths), axis=1), np.tile(along, len(areas))])
    return points, np.outer(areas, lengths).ravel()


def _save(points: np.ndarray, gmsh_type: int, cells: np.ndarray) -> None:
    """As m.msh. Both arrays have a column for each."""
    padded = np.pad(points.T, [(0, 0), (0, 3 - len(points))])
    elements = [(gmsh_type, list(nodes), [1]) for nodes in cells.T]
    meshes.save("m.msh", meshes.Mesh(padded, elements, np.arange(len(padded)) + 1))


def _nodes_at(fem: Fem, order: int, places: np.ndarray) -> np.ndarray:
    """The numbers of m.msh's nodes at these places, which are columns."""
    coordinates = []
    for axis in "xyz"[: len(places)]:
        fem(f"m.msh --order {order} --dirichlet 1={axis} -o u.npy")
        coordinates.append(np.load("u.npy"))
    return np.linalg.norm(places[:, :, None] - np.array(coordinates)[:, None], axis=0).argmin(1)


def _difference(what: str, rows: np.ndarray, theirs: Any) -> tuple[str, float, float, float, float]:
    ours, largest = scipy.io.mmread("k.mtx").tocsr()[rows][:, rows], abs(theirs).max()
    error = abs(ours - theirs).max() / largest
    return f"scikit-fem's matrix: {what}", abs(ours).max(), largest, error, 1e-13


CASES = [nafems_t3, nafems_t4, nafems_le1, nafems_le10, convergence, peer_matrices]
