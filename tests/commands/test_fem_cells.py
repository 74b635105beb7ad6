"""het fem on plane cells, pyramids and cells of the second order."""

import itertools

import gmsh_models
import meshes
import numpy as np
import scipy.io
import shapes
from meshes import HEXAHEDRON, PRISM, TETRAHEDRON, coefficients
from node import IS_EXHAUSTIVE, NodeTest
from numpy.testing import assert_allclose

TRIANGLE, QUADRANGLE = 2, 3
QUADRATIC = "x^2+2*x*y-3*y^2+y*z+2*z^2"
# For some of VTK's types, the corners that each further node lies amid, from its documentation.
VTK_MIDDLES = {
    22: "01 12 20",
    28: "01 12 23 30 0123",
    24: "01 12 20 03 13 23",
    73: "01 12 20 34 45 53 03 14 25 0143 1254 2035",
    29: "01 12 23 30 45 56 67 74 04 15 26 37 0374 1265 0154 3267 0123 4567 01234567",
}


def square(n: int, kinds: list[int]) -> meshes.Mesh:
    """The bottom of `meshes.cube`. Every other cell runs clockwise."""
    cube = meshes.cube(n, [{TRIANGLE: PRISM, QUADRANGLE: HEXAHEDRON}[kind] for kind in kinds])
    bottom = [cell for cell in cube.elements if min(cell[1]) < (n + 1) ** 2]
    cube.elements = []
    for i, (kind, nodes, groups) in enumerate(bottom):
        corners = sorted(nodes, key=lambda node: node >= (n + 1) ** 2)[: len(nodes) // 2]
        plane = TRIANGLE if kind == PRISM else QUADRANGLE
        cube.elements.append((plane, corners[:: 1 if i % 2 else -1], groups))
    return cube


def linear_meshes(n: int) -> list[meshes.Mesh]:
    solids = [meshes.cube(n, kinds) for kinds in [[TETRAHEDRON], [PRISM, HEXAHEDRON]]]
    return [square(n, [TRIANGLE, QUADRANGLE]), *solids, gmsh_models.pyramids(n)]


class CellsTest(NodeTest):
    command = "fem"
    devices = "cpu,opencl"

    def solve(self, flags: str, mesh: str = "m.msh") -> dict[str, np.ndarray]:
        self.ran = self.het(f"{mesh} {flags} --on cpu -o u.vtu")
        return shapes.load_vtu("u.vtu")

    def test_a_raised_mesh_holds_a_quadratic_field(self) -> None:
        for mesh in linear_meshes(3):
            meshes.save("m.msh", mesh)
            source = 4 * (mesh.elements[0][0] in (TRIANGLE, QUADRANGLE))
            found = self.solve(f"--order 2 --dirichlet boundary={QUADRATIC} --source {source}")
            x, y, z = found["points"].T
            assert_allclose(found["u"], x**2 + 2 * x * y - 3 * y**2 + y * z + 2 * z**2, 0, 1e-8)
            assert_allclose(found["flux"][:, 0], -2 * x - 2 * y, 0, 1e-6)
            assert_allclose(self.ran["volume"], 1)
            self.assertEqual(len(np.unique(found["points"].round(9), axis=0)), self.ran["nodes"])

    def test_the_public_meshes_pass_the_patch_test_at_either_order(self) -> None:
        names = [
            "mixedtriquad",
            "quadratic_tri",
            "quadratic_quad",
            "quadratic_sphere_tet",
            "pyr_tet",
        ]
        for name, order in itertools.product(names, [1, 2]):
            flags = f"--order {order} --dirichlet boundary=x+2*y"
            found = self.solve(flags, self.public(f"meshes/{name}.msh"))
            assert_allclose(found["u"], found["points"] @ [1, 2, 0], 0, 1e-8)

    def test_a_vtu_has_the_nodes_in_vtks_order(self) -> None:
        seen = set()
        # A pyramid becomes two tetrahedra, whose edges are straight only if its base is a square.
        for mesh in [*linear_meshes(2)[:-1], gmsh_models.pyramids(1)]:
            meshes.save("m.msh", mesh)
            found = self.solve("--order 2 --dirichlet x_low=0")
            cells = np.split(found["connectivity"], found["offsets"][:-1])
            for kind, nodes in zip(found["types"], cells):
                seen.add(kind)
                points, middles = found["points"][nodes], VTK_MIDDLES[kind].split()
                expected = [points[list(map(int, corners))].mean(axis=0) for corners in middles]
                assert_allclose(points[-len(middles) :], expected, 0, 1e-14)
                up = [0, 0, 1] if kind in (22, 28) else points[4 if kind == 29 else 3] - points[0]
                self.assertGreater(np.cross(points[1] - points[0], points[2] - points[0]) @ up, 0)
        self.assertEqual(seen, set(VTK_MIDDLES))

    def test_curved_cells_take_fluxes_and_can_be_lowered(self) -> None:
        for figure in ["quadrangle", "tetrahedron", "prism"]:
            for path, _ in gmsh_models.sector(figure, 2)[1:]:
                self.solve("--robin boundary=1,0 --neumann boundary=1", path)
                rim = 2 + 3 * np.pi / 2 + (figure != "quadrangle") * 3 * np.pi / 2
                flows = [boundary["inflow"] for boundary in self.ran["boundaries"]]
                assert_allclose([*flows, self.ran["volume"]], [rim, -rim, 0.75 * np.pi], 1e-4)
                flags = "--dirichlet x_low=0 --source 1"
                lowered = self.solve(f"--order 1 {flags}", path)
                linear = self.solve(flags, "linear.msh")
                assert_allclose(np.sort(lowered["u"]), np.sort(linear["u"]), 0, 1e-8)

    def test_every_device_gives_the_same_matrix(self) -> None:
        np.save("c.npy", np.random.default_rng(1).random(20))
        for figure in gmsh_models.FIGURES if IS_EXHAUSTIVE else ["triangle"]:
            for path, _ in gmsh_models.sector(figure, 2):
                found = []
                for flags in ["--on cpu", "--on opencl", "--on cpu --precision f32"]:
                    self.het(f"{path} --coefficients c.npy {flags} --matrix k.mtx --rhs f.npy")
                    found.append(np.c_[scipy.io.mmread("k.mtx").toarray(), np.load("f.npy")])
                assert_allclose(found[1], found[0], 0, 1e-13)
                assert_allclose(found[2], found[0], 0, 1e-4)

    def test_convection_does_not_overshoot(self) -> None:
        # A plane mesh ignores all that concerns z.
        np.save("c.npy", coefficients(np.diag([1e-3, 1e-3, 1e-3]), velocity=(1, 0, 0)))
        np.save("plane.npy", coefficients(np.diag([1e-3, 1e-3, 0]), velocity=(1, 0, 50)))
        for (i, mesh), order in itertools.product(enumerate(linear_meshes(5)), [1, 2]):
            meshes.save("m.msh", mesh)
            flags = f"--coefficients {'c' if i else 'plane'}.npy --order {order}"
            found = self.solve(f"{flags} --dirichlet x_low=0 --dirichlet x_high=1")
            self.assertEqual(self.ran["stabilised_cells"], self.ran["cells"])
            assert_allclose(found["u"], found["points"][:, 0] > 1 - 1e-9, 0, 0.05)

    def test_mistakes_in_plane_meshes(self) -> None:
        whole = square(2, [QUADRANGLE])
        beside, tilted, crossed, folded = (square(2, [QUADRANGLE]) for _ in range(4))
        beside.points += [1, 0.25, 0]
        tilted.points[:, 2] = tilted.points[:, 0]
        crossed.elements[0] = (QUADRANGLE, [0, 1, 3, 4], [1])
        folded.elements.append((TRIANGLE, [0, 1, 4], [1]))
        for mesh, flags, text in [
            (meshes.joined(whole, beside), "", "touch or overlap near (1, "),
            (tilted, "", "from z = 0 to 1. If it is a solid"),
            (crossed, "", "cell 1 is tangled or flat"),
            (folded, "", "lie on the same side"),
            (whole, "--neumann z_low=1", "no face of the mesh lies on the side z_low"),
            (whole, "--neumann 1=1", "no curve group"),
            (whole, "--order 3", "the order is 1 or 2"),
        ]:
            with self.subTest(text):
                meshes.save("m.msh", mesh)
                self.assert_fails(2, f"m.msh --dirichlet x_low=0 {flags} --on cpu", text)

    def test_a_face_of_a_solid_is_no_plane_mesh(self) -> None:
        gmsh_models.run(
            gmsh_models.quarter_ring((1, 1), (2, 2), 2, 2)
            + 'Extrude {0, 0, 1} { Surface{1}; } Physical Surface(1) = {1}; Mesh 2; Save "m.msh";'
        )
        self.assert_fails(2, "m.msh", "the model has volumes, but the file has no cells of them")

    def test_a_quadrangle_may_meet_two_triangles_only_at_the_first_order(self) -> None:
        meshes.save("m.msh", meshes.bar(2, [HEXAHEDRON, TETRAHEDRON]))
        self.solve("--dirichlet x_low=0 --dirichlet x_high=1")
        self.assert_fails(2, "m.msh --dirichlet x_low=0 --order 2 --on cpu", "is not glued")

    def test_a_collapsed_cell_is_not_raised(self) -> None:
        mesh = square(1, [QUADRANGLE])
        mesh.elements = [(QUADRANGLE, [0, 1, 3, 3], [1])]
        meshes.save("m.msh", mesh)
        assert_allclose(self.het("m.msh --on cpu")["volume"], 0.5)
        self.assert_fails(2, "m.msh --order 2", "cell 1 lists a node twice")

    def test_each_tuning_of_the_tabulated_kernel_is_right(self) -> None:
        trials = self.node.het("tune --on cpu --budget 500 --only 34")["trials"]
        self.assertEqual({trial["kernel"] for trial in trials}, {"integrate 6-node triangle f64"})
        self.assertEqual(sorted(t["verdict"] for t in trials), ["chosen", "right", "right"])
