"""Linear elasticity against exact solutions, and bodies that are free to move."""

import os
from unittest import mock

import gmsh_models
import meshes
import numpy as np
import shapes
from meshes import HEXAHEDRON, PRISM, TETRAHEDRON
from node import NodeTest
from numpy.testing import assert_allclose, assert_array_equal

import hetd

MATERIAL = "--young 200 --poisson 0.25"  # Both of Lamé's parameters are 80.
SYMMETRY = "--fix x_low=x --fix y_low=y"


class ElasticityTest(NodeTest):
    command = "fem"

    def solve(self, flags: str, mesh: str = "m.msh") -> dict[str, np.ndarray]:
        self.ran = self.het(f"{mesh} {flags} -o u.vtu")
        self.reactions = {each["group"]: each["force"] for each in self.ran["reactions"]}
        return shapes.load_vtu("u.vtu")

    def test_the_patch_test(self) -> None:
        gradient = np.array([[1, 2, 3], [4, -5, 6], [7, 9, 8]])
        field = ",".join(f"{a}*x+{b}*y+{c}*z" for a, b, c in gradient)
        tensor = 80 * (np.trace(gradient) * np.eye(3) + gradient + gradient.T)
        stress = tensor[[0, 1, 2, 0, 1, 2], [0, 1, 2, 1, 2, 0]]
        principal = np.linalg.eigvalsh(tensor)
        von_mises = np.sqrt(((principal - np.roll(principal, 1)) ** 2).sum() / 2)
        solids = [meshes.cube(3, kinds) for kinds in [[TETRAHEDRON], [PRISM, HEXAHEDRON]]]
        for mesh in [*solids, gmsh_models.pyramids(2)]:
            meshes.save("m.msh", mesh)
            for order in [1, 2]:
                found = self.solve(f"{MATERIAL} --order {order} --displacement boundary={field}")
                assert_allclose(found["u"], found["points"] @ gradient.T, 0, 1e-7)
                assert_allclose(found["stress"], np.tile(stress, (len(found["u"]), 1)), 1e-6)
                assert_allclose(found["von_mises"], von_mises, 1e-6)

    def test_a_column_of_two_materials_under_a_load_and_its_weight(self) -> None:
        meshes.save("m.msh", meshes.cube(2, [TETRAHEDRON]))
        found = self.solve(
            "--young 100 --young 2=400 --poisson 0 --density 3 --density 2=5 --gravity=-2,0,0 "
            "--order 2 --fix x_low --traction x_high=7,0,0 --probe 0.75,0.3,0.6"
        )
        x = found["points"][:, 0]
        assert_allclose(found["stress"][:, 0], np.maximum(6 * x - 1, 10 * x - 3), 0, 1e-7)
        assert_allclose(self.ran["probes"][0]["u"], [0.25 / 100 + 0.8125 / 400, 0, 0], 0, 1e-10)
        assert_allclose(
            [self.ran["load"], self.reactions["x_low"]], [[-1, 0, 0], [1, 0, 0]], 0, 1e-7
        )
        assert_allclose(found["reaction"].sum(axis=0), [1, 0, 0], 0, 1e-7)

    def test_each_material_keeps_its_own_stress(self) -> None:
        meshes.save("m.msh", meshes.cube(2, [PRISM, HEXAHEDRON]))
        found = self.solve(
            "--young 1=0.1 --young 2=200 --poisson 0 --fix y_low --displacement y_high=0,1,0 "
            "--probe 0.49,0.4,0.6 --probe 0.51,0.4,0.6"
        )
        assert_allclose([each["von_mises"] for each in self.ran["probes"]], [0.1, 200], 1e-6)
        assert_allclose(found["von_mises"], np.where(found["points"][:, 0] < 0.5, 0.1, 200), 1e-6)

    def test_weight_without_a_support_is_refused(self) -> None:
        meshes.save("m.msh", meshes.cube(1, [HEXAHEDRON]))
        self.assert_fails(2, f"m.msh {MATERIAL} --density 1 --gravity 0,0,1", "free to slide")

    def test_multigrid_gets_the_rigid_body_modes(self) -> None:
        # Without the rotations, a slender beam takes several times as many iterations.
        gmsh_models.rectangle(60, 1, 480, 8)
        flags = f"{MATERIAL} --plane stress --fix x_low --traction x_high=0,1e-6 --tolerance 1e-6"
        found = self.solve(flags)
        self.assertEqual(self.ran["preconditioner"], "amg")
        self.assertLess(self.ran["iterations"], 30)
        assert_allclose(found["u"][:, 1].max(), 1e-6 * 60**3 / (3 * 200 / 12), 0.06)

    def test_a_pressure_pushes_whatever_the_order_of_the_nodes(self) -> None:
        mesh = meshes.cube(1, [HEXAHEDRON])
        for cell, face in [(1, [4, 5, 7, 6]), (1, [4, 6, 7, 5]), (-1, [4, 5, 7, 6])]:
            nodes = np.reshape([0, 1, 3, 2, 4, 5, 7, 6], (2, 4))[::cell].ravel()
            mesh.elements = [(HEXAHEDRON, nodes, [1]), (3, face, [5])]
            meshes.save("m.msh", mesh)
            found = self.solve(f"{MATERIAL} {SYMMETRY} --fix z_low=z --pressure 5=4")
            assert_allclose(found["u"], mesh.points * [0.005, 0.005, -0.02], 0, 1e-10)
            assert_allclose(self.reactions["z_low"], [0, 0, 4], 0, 1e-8)

    def test_a_thick_tube_has_lames_solution(self) -> None:
        flags = f"{MATERIAL} {SYMMETRY} --pressure boundary=3*(x^2+y^2<1.0001)"
        for figure in gmsh_models.PLANE:
            path, _ = gmsh_models.sector(figure, 8)[-1]
            for plane, axial in [("stress", 0), ("strain", 0.5)]:
                found = self.solve(f"{flags} --plane {plane} --probe 0,1.5", path)
                radius = np.linalg.norm(found["points"], axis=1, keepdims=True)
                hoop, radial = 1 + 4 / radius**2, 1 - 4 / radius**2
                strain = (hoop - 0.25 * (radial + axial)) / 200
                assert_allclose(found["u"], found["points"] * strain, 0, 1e-5)
                stress = self.ran["probes"][0]["stress"]
                assert_allclose(stress, [1 + 16 / 9, 1 - 16 / 9, axial, 0, 0, 0], 0, 0.03)
                assert_allclose(self.reactions["x_low"], [-3, 0, 0], 0, 1e-6)

    def test_a_slender_beam_bends_as_theory_has_it(self) -> None:
        meshes.save("m.msh", meshes.bar(20, [HEXAHEDRON], width=0.01))
        with mock.patch.dict(os.environ, {"HETD_ADDRESS": self.node.address}):
            result = hetd.run_fem(
                "m.msh",
                order=2,
                young=2e11,
                poisson=0,
                fix="x_low",
                traction={"x_high": (0, None, "-1e4")},
                probes=[(0.5, 0, 0.01)],
                output="u.npy",
            )
        inertia = 0.01**4 / 12
        assert_allclose(result.max_displacement, 1 / (3 * 2e11 * inertia), 2e-3)
        assert_allclose(result.probes[0].stress[0], 0.5 * 0.005 / inertia, 2e-3)
        assert_array_equal(result.u, np.load("u.npy"))
        self.assertEqual(result.stress.shape, (result.nodes, 6))
        self.assertEqual(result.max_von_mises, result.von_mises.max())

    def test_a_linkage_is_refused_and_an_arch_is_not(self) -> None:
        def save(hinges: list[tuple[float, float]]) -> None:
            """A triangle between each two, with the first and the last in group 7."""
            ends = np.array(hinges, float)
            tips = (ends[1:] + ends[:-1]) / 2 + 0.2 * np.diff(ends, axis=0) @ [[0, 1], [-1, 0]]
            points, n = np.pad([*ends, *tips], [(0, 0), (0, 1)]), len(ends)
            bars = [(2, [i, i + 1, n + i], [1]) for i in range(n - 1)]
            pins = [(15, [0], [7]), (15, [n - 1], [7])]
            meshes.save("m.msh", meshes.Mesh(points, bars + pins, np.arange(len(points)) + 1))

        flags = f"{MATERIAL} --plane stress --fix 7 --density 1 --gravity 0,-1"
        save([(0, 0), (0.3, 2), (2, 2.4), (3, 0)])
        self.assert_fails(2, f"m.msh {flags}", "as a linkage")
        save([(0, 0), (1, 2), (3, 0)])
        self.solve(flags)
        assert_allclose(self.reactions["7"], [0, self.ran["volume"], 0], 0, 1e-8)

    def test_a_free_motion_is_named(self) -> None:
        cube = meshes.cube(2, [HEXAHEDRON])
        cube.elements += [(15, [0], [7]), (15, [26], [8]), (15, [2], [9])]
        meshes.save("m.msh", cube)
        for flags, text in {
            "--pressure x_low=1": "the body is free to slide along x and y and z, so it needs",
            SYMMETRY: "free to slide along z",
            "--fix 7 --fix 9": "free to turn about the line along x through (0.5, 0, 0)",
            "--fix 7 --fix 8": "along (0.5774, 0.5774, 0.5774) through (0.5, 0.5, 0.5)",
            "--fix 7 --fix z_low=z": "free to turn about the line along z through (0, 0, 0.5)",
        }.items():
            with self.subTest(flags):
                self.assert_fails(2, f"m.msh {MATERIAL} {flags}", text, "Give --fix on")

        cube.elements = [cube.elements[0], cube.elements[3]]
        meshes.save("m.msh", cube)
        hinge = "the part with cell 2 is free to turn about the line along z through (0.5, 0.5, "
        self.assert_fails(2, f"m.msh {MATERIAL} --fix x_low --separate-bodies", hinge, "no face")
        apart = meshes.cube(1, [HEXAHEDRON])
        apart.points += 3
        meshes.save("m.msh", meshes.joined(meshes.cube(1, [HEXAHEDRON]), apart))
        self.assert_fails(2, f"m.msh {MATERIAL} --fix x_low", "part with cell 2 is free to slide")

    def test_mistakes(self) -> None:
        cube = meshes.cube(2, [HEXAHEDRON])
        cube.elements.append((3, [1, 4, 13, 10], [5]))
        meshes.save("m.msh", cube)
        for flags, text in {
            "--young 1": "8 of the 8 cells have no Poisson's ratio",
            "--young 1=1 --poisson 0": "4 of the 8 cells have no Young's modulus",
            "--young 0 --poisson 0": "--young: Young's modulus must be above 0",
            "--young 1 --poisson 0.5": "below 0.5",
            f"{MATERIAL} --gravity 0,0,1": "have no density",
            f"{MATERIAL} --plane stress": "this mesh is solid",
            f"{MATERIAL} --fix x_high=w": 'axes such as y or xz, not "w"',
            f"{MATERIAL} --traction x_high=1,2": "expected 3 components",
            f"{MATERIAL} --pressure 5=1": "nodes 2, 5, 14, 11 is not on the outside",
            f"{MATERIAL} --pressure x_high=t": "elasticity is static",
            f"{MATERIAL} --dirichlet x_high=0": "--dirichlet is not for elasticity",
            f"{MATERIAL} --precision f32": "is not for elasticity",
        }.items():
            with self.subTest(flags):
                self.assert_fails(2, f"m.msh --fix x_low {flags}", text)
        gmsh_models.rectangle(1, 1, 1, 1)
        self.assert_fails(2, f"m.msh {MATERIAL} --fix x_low", "give --plane stress")
