"""het fem against exact solutions, and het tune."""

import meshes
import numpy as np
import scipy.io
import shapes
from meshes import HEXAHEDRON, PRISM, TETRAHEDRON, coefficients
from node import NodeTest
from numpy.testing import assert_allclose, assert_array_equal

MIXES = [[TETRAHEDRON], [PRISM], [HEXAHEDRON], [PRISM, HEXAHEDRON]]


class FemTest(NodeTest):
    command = "fem"
    devices = "cpu,opencl"

    def matrix(self, flags):
        self.het(f"m.msh {flags} --matrix k.mtx --rhs f.npy")
        return scipy.io.mmread("k.mtx").toarray(), np.load("f.npy")

    def test_the_matrix_has_its_identities_on_every_device(self):
        mesh = meshes.cube(4, [PRISM, HEXAHEDRON])
        meshes.save("m.msh", mesh)
        np.save("mass.npy", coefficients(0, reaction=1, source=1))
        np.save("drift.npy", coefficients(0, velocity=[0, 2, 0]))
        mass, f = self.matrix("--coefficients mass.npy --on cpu")
        assert_allclose([mass.sum(), f.sum()], 1)
        assert_allclose(self.matrix("--on cpu")[0].sum(axis=1), 0, atol=1e-14)
        drift, _ = self.matrix("--coefficients drift.npy --on cpu")
        assert_allclose(drift @ mesh.points[:, 1], 2 * f, atol=1e-15)
        assert_allclose(self.matrix("--coefficients drift.npy --on opencl")[0], drift, atol=1e-16)
        single, _ = self.matrix("--coefficients drift.npy --precision f32 --on cpu")
        assert_allclose(single, drift, atol=1e-7)

    def test_a_solve_that_was_cut_short_warns(self):
        meshes.save("m.msh", meshes.cube(6, [HEXAHEDRON]))
        ran = self.het(
            "m.msh --dirichlet x_low=0 --source 1 --tolerance 0 --max-iterations 2 --on cpu"
        )
        self.assertIn("relative residual", " ".join(ran["warnings"]))

    def test_the_patch_test(self):
        np.save("c.npy", coefficients(np.array([[2, 1, 0], [1, 3, 1], [0, 1, 4]])))
        for kinds in MIXES:
            mesh = meshes.cube(4, kinds)
            meshes.save("m.msh", mesh)
            np.save("linear.npy", 1 + mesh.points @ [2, -3, 4])
            flags = "--coefficients c.npy --dirichlet boundary=linear.npy --on cpu"
            self.assertEqual(self.het(f"m.msh {flags} -o u.npy")["method"], "cg")
            assert_allclose(np.load("u.npy"), np.load("linear.npy"), 0, 1e-8)

    def test_convection_converges_at_second_order(self):
        velocity = np.array([3, -2, 1])

        def exact(p):
            return np.sin(np.pi * p).prod(axis=1)

        def source(p):
            drift = np.pi / np.tan(np.pi * p) @ velocity
            return (3 * np.pi**2 + 2 + drift) * exact(p)

        for kinds in MIXES:
            errors = []
            for n in [8, 16]:
                mesh = meshes.cube(n, kinds, jitter=0.1)
                meshes.save("m.msh", mesh)
                table = np.tile(coefficients(1, velocity, 2), (len(mesh.elements), 1))
                centres = [mesh.points[nodes].mean(axis=0) for _, nodes, _ in mesh.elements]
                table[:, 16] = source(np.array(centres))
                np.save("c.npy", np.asfortranarray(table))
                ran = self.het(
                    "m.msh --coefficients c.npy --dirichlet boundary=0 --on cpu -o u.npy"
                )
                self.assertEqual(ran["method"], "bicgstab")
                errors.append(np.linalg.norm(np.load("u.npy") - exact(mesh.points)) / n**1.5)
            assert_allclose(np.log2(errors[0] / errors[1]), 2.05, 0, 0.2)

    def test_a_flux_crosses_two_materials(self):
        np.save("four.npy", coefficients(4))
        np.save("one.npy", coefficients(1))
        for kinds in MIXES:
            mesh = meshes.cube(2, kinds)
            mesh.names = {(3, 2): "copper", (2, 2): "cold"}
            left = [[0, 3, 12, 9], [3, 6, 15, 12], [9, 12, 21, 18], [12, 15, 24, 21]]
            mesh.elements += [(3, nodes, [2]) for nodes in left]
            meshes.save("m.msh", mesh)
            x = mesh.points[:, 0]
            for cold, copper in [("cold", "copper"), ("2", "2")]:
                flags = f"--dirichlet {cold}=10 --neumann x_high=8 --material {copper}=four.npy"
                self.het(f"m.msh {flags} --material 1=one.npy --on cpu -o u.npy --rhs f.npy")
                assert_allclose(np.load("u.npy"), 10 + np.minimum(8 * x, 3 + 2 * x), 1e-9)
                assert_array_equal(np.load("f.npy"), 0)

    def test_vtu_has_the_cells_in_the_files_order(self):
        mesh = meshes.cube(2, [PRISM, HEXAHEDRON])
        meshes.save("m.msh", mesh)
        flags = "m.msh --dirichlet boundary=0 --source 1 --on cpu"
        self.het(f"{flags} -o u.npy")
        self.het(f"{flags} -o u.vtu")
        root, found = shapes.load_vtk("u.vtu")[0], shapes.load_vtu("u.vtu")
        assert_array_equal(found["u"], np.load("u.npy"))
        self.assertGreater(found["u"][13], 0)
        assert_array_equal(found["points"], mesh.points)
        assert_array_equal(found["types"][:3], [73, 73, 12])
        assert_array_equal(found["offsets"][:3], [6, 12, 20])
        assert_array_equal(found["connectivity"][:6], [0, 1, 3, 9, 10, 12])
        assert_array_equal(found["group"][:3], [1, 1, 2])
        # meshio can confuse the arrays in any other order.
        offsets = [int(array.get("offset")) for array in root.iter("DataArray")]
        self.assertEqual(offsets, sorted(offsets, reverse=True))
        for wedges, nodes in {
            "classic": [0, 3, 1, 9, 12, 10],
            "gmsh": [0, 1, 3, 9, 10, 12],
        }.items():
            self.het(f"{flags} --wedges {wedges} -o u.vtu")
            found = shapes.load_vtu("u.vtu")
            self.assertEqual([found["types"][0], *found["connectivity"][:6]], [13, *nodes])

    def test_a_part_that_nothing_holds_is_named(self):
        mesh = meshes.cube(3, [HEXAHEDRON])
        mesh.elements = [cell for i, cell in enumerate(mesh.elements) if i % 3 != 1]
        meshes.save("m.msh", mesh)
        self.assert_fails(2, "m.msh --dirichlet x_low=1 -o u.npy", "part with cell 2 ")
        self.assertEqual(self.het("m.msh --dirichlet x_low=1 --dirichlet x_high=2")["cells"], 18)

    def test_f32_warns_where_rounding_stops_it(self):
        meshes.save("m.msh", meshes.cube(24, [HEXAHEDRON]))
        flags = "m.msh --dirichlet x_low=0 --source 1 --precision f32 --on cpu"
        ran = self.het(flags)
        assert_allclose(ran["max"], 0.5, 1e-3)
        self.assertIn("rounding in f32", ran["warnings"][0])
        self.assert_fails(1, f"{flags} --tolerance 1e-8", "raise the tolerance")

    def test_mistakes(self):
        meshes.save("m.msh", meshes.cube(4, [HEXAHEDRON]))
        np.save("short.npy", np.ones((63, 20)))
        np.save("nan.npy", coefficients(source=np.nan))
        for flags, texts in {
            "-o u.vtu": ["--dirichlet", "1 (volume), 2 (volume)"],
            "--dirichlet top=1": ['no physical group "top"', "2 (volume)"],
            "--dirichlet 1=hot": ['"hot"'],
            "--dirichlet 1=0 --neumann 2=1": ["no surface group"],
            "--coefficients short.npy": ["short.npy", "(63, 20)", "(20,) or (64, 20)"],
            "--coefficients nan.npy": ["nan.npy", "cell [16]"],
            "--matrix k.txt": [".mtx"],
        }.items():
            with self.subTest(flags):
                self.assert_fails(2, f"m.msh {flags}", *texts)
        flags = "--dirichlet x_low=0 --source 1 --max-iterations 2 -o u.vtu --matrix k.mtx"
        self.assert_fails(1, f"m.msh {flags} --on cpu", "no convergence", "after 2 iterations")


class TuningTest(NodeTest):
    devices = "cpu,opencl"
    shares_cache = False  # What it chooses is kept there.

    def test_every_variant_is_right_and_one_is_stored(self):
        for device, variants in [("cpu0", 4), ("opencl0", 8)]:
            trials = self.node.het(f"tune --on {device} --budget 500 --only 5")["trials"]
            verdicts = sorted(trial["verdict"] for trial in trials)
            self.assertEqual(verdicts, ["chosen"] + ["right"] * (variants - 1))
            (chosen,) = [trial["variant"] for trial in trials if trial["verdict"] == "chosen"]
            stored = self.node.state.glob("**/programs/*")
            self.assertIn(chosen.encode(), [entry.read_bytes()[64:] for entry in stored])
