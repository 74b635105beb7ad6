"""het fem on models with offsets, contrast and convection, and on models that are not whole."""

from pathlib import Path
from typing import Any

import meshes
import networks
import numpy as np
import scipy.io
import shapes
from meshes import HEXAHEDRON, PRISM, TETRAHEDRON, coefficients
from node import IS_EXHAUSTIVE, NodeTest
from numpy.testing import assert_allclose, assert_array_equal

SEEDS = 100 if IS_EXHAUSTIVE else 6
KINDS = [TETRAHEDRON, PRISM, HEXAHEDRON]
ENDS = "--dirichlet x_low=1 --dirichlet x_high=2"


class FemModelTest(NodeTest):
    command = "fem"

    def solve(self, mesh: meshes.Mesh, table: Any, flags: str) -> Any:
        meshes.save("m.msh", mesh)
        np.save("c.npy", table)
        self.ran = self.het(f"m.msh --coefficients c.npy {flags} -o u.npy")
        return np.load("u.npy")

    def check_layers(
        self, layers: Any, kind: int, across: int, flags: str = "", limit: float = 1e-8
    ) -> None:
        mesh = meshes.bar(len(layers), [kind], across)
        table = [coefficients(layers[groups[0] - 1]) for _, _, groups in mesh.elements]
        resistance = np.r_[0, np.cumsum(1 / np.array(layers))]
        exact = 1 + np.tile(resistance / resistance[-1], (across + 1) ** 2)
        assert_allclose(self.solve(mesh, table, f"{ENDS} {flags}"), exact, 0, limit)

    def test_layers_in_series(self) -> None:
        for layers in [
            [6e7] * 2 + [1e-12] * 8,
            np.repeat([1, 1e6, 1], 4),
            np.repeat([1e-12, 6e7, 1e-12], 4),
            [1, 1, 1e-15, 1, 1, 2e-15, 1],
        ]:
            with self.subTest(layers=layers):
                self.check_layers(layers, HEXAHEDRON, 2)
                self.assertEqual(self.ran["warnings"], [])
                self.check_layers(layers, TETRAHEDRON, 1, "--precision f32", 1e-4)

    def test_random_layers(self) -> None:
        for seed in range(SEEDS):
            random = np.random.default_rng(seed)
            with self.subTest(seed):
                layers = 10 ** random.uniform(-10, 10, random.integers(3, 40))
                self.check_layers(layers, KINDS[seed % 3], 1 + seed % 2)

    def test_random_cells(self) -> None:
        mesh = meshes.cube(5, [TETRAHEDRON], jitter=0)
        x = mesh.points[:, 0]
        is_free = x % 1 != 0
        for seed in range(SEEDS):
            random = np.random.default_rng(seed)
            # Strong cells that are rare form islands.
            powers = random.random(len(mesh.elements)) ** (1 + seed % 3 * 10)
            conductivities = 10 ** (20 * powers - 10)
            # Such a tetrahedron ties only the three edges that run along the axes.
            ties = np.zeros((len(x), len(x)))
            for (_, nodes, _), k in zip(mesh.elements, conductivities):
                path = sorted(nodes)
                ties[path[:-1], path[1:]] += k
            ties = (ties + ties.T)[is_free]
            held = ties[:, ~is_free]
            exact = networks.solve(ties[:, is_free], held.sum(axis=1), held @ (1 + x[~is_free]))
            with self.subTest(seed):
                u = self.solve(mesh, [coefficients(k) for k in conductivities], ENDS)
                assert_allclose(u[is_free], exact, 0, 1e-7)

    def test_a_weak_reaction_sets_the_level(self) -> None:
        u = self.solve(meshes.cube(3, [PRISM]), coefficients(1, reaction=1e-18, source=7e-18), "")
        assert_allclose(u, 7, 1e-8)

    def test_a_boundarys_value_is_only_added(self) -> None:
        mesh = meshes.cube(12, [HEXAHEDRON])
        rise = self.solve(mesh, coefficients(source=1), "--dirichlet boundary=0")
        for flags, offset, limit in [("--precision f32", 300, 1e-4), ("", 1e7, 1e-7)]:
            u = self.solve(mesh, coefficients(source=1), f"--dirichlet boundary={offset} {flags}")
            assert_allclose(u - offset, rise, 0, limit * rise.max())

    def test_convection_does_not_overshoot(self) -> None:
        for kind in KINDS:
            for mesh in [meshes.bar(20, [kind]), meshes.cube(10, [kind])]:
                x = mesh.points[:, 0]
                with self.subTest(kind=kind, nodes=len(x)):
                    u = self.solve(mesh, coefficients(1e-3, [1, 0, 0]), ENDS)
                    self.assertEqual(self.ran["stabilised_cells"], len(mesh.elements))
                    assert_allclose(u[x < 0.7], 1, 0, 0.02)
                    assert_allclose(u, 1.5, 0, 0.51)
                    # With a source the solution is x, up to a layer at the outlet.
                    table = coefficients(1e-3, [1, 0, 0], source=1)
                    u = self.solve(mesh, table, "--dirichlet x_low=0 --dirichlet x_high=0")
                    assert_allclose(u[x < 0.7], x[x < 0.7], 0, 0.05)
                    self.assertLess((u - x).max(), 0.08)

    def test_a_slight_source_or_flux_does_not_let_it_overshoot(self) -> None:
        mesh = meshes.cube(12, [HEXAHEDRON], jitter=0)
        centres = np.array([mesh.points[nodes].mean(axis=0) for _, nodes, _ in mesh.elements])
        is_water = np.abs(centres[:, 1:] - 0.5).max(axis=1, keepdims=True) < 0.25
        mesh.points *= [0.2, 0.02, 0.02]
        table = np.where(is_water, coefficients(0.6, [4e5, 0, 0]), coefficients(400))
        held = "--dirichlet x_low=300 --dirichlet y_low=350"
        unforced = self.solve(mesh, table, held)
        assert_allclose(unforced, 325, 0, 25.5)
        for more in ["--neumann y_high=-1e-9", "--source=-1e-9", "--source=1e-9"]:
            assert_allclose(self.solve(mesh, table, f"{held} {more}"), unforced, 0, 1e-4)

    def test_a_source_does_not_overshoot_along_walls(self) -> None:
        walls = "--dirichlet x_low=0 --dirichlet y_low=0 --dirichlet y_high=0"
        for kind in KINDS:
            mesh = meshes.cube(8, [kind])
            x, y, _ = mesh.points.T
            u = self.solve(mesh, coefficients(1e-6, [1, 0, 0], source=1), walls)
            assert_allclose(u, np.where(y % 1 == 0, 0, x), 0, 0.03)

    def test_cells_in_a_ducts_edges_do_not_let_the_walls_value_in(self) -> None:
        mesh = meshes.cube(6, [TETRAHEDRON])
        walls = " ".join(f"--dirichlet {side}=1" for side in ["y_low", "y_high", "z_low", "z_high"])
        u = self.solve(mesh, coefficients(1e-6, [1, 0, 0]), f"{walls} --dirichlet x_low=0")
        assert_allclose(u[(mesh.points[:, 1:] % 1 != 0).all(axis=1)], 0, 0, 1e-3)

    def test_a_reactions_layer_does_not_overshoot_within_the_bounds(self) -> None:
        mesh, table = meshes.cube(6, [TETRAHEDRON]), coefficients(1e-6, reaction=1, source=300)
        u = self.solve(mesh, table, "--dirichlet x_low=400 --dirichlet x_high=200")
        assert_allclose(u[mesh.points[:, 0] % 1 != 0], 300, 0, 0.1)

    def test_a_flow_needs_a_value_where_it_enters(self) -> None:
        self.solve(
            meshes.bar(20, [HEXAHEDRON]), coefficients(1e-3, [1, 0, 0]), "--dirichlet x_high=1"
        )
        assert_allclose(np.load("u.npy"), 1)
        flags = "m.msh --coefficients c.npy --dirichlet x_high=1 --source 1"
        self.assert_fails(2, flags, "only where the flow leaves")

    def test_layers_are_right_on_flat_cells(self) -> None:
        # BiCGStab takes 5,000 to 50,000 iterations on these tetrahedra, as the rounding falls.
        common = "--dirichlet x_high=1 --max-iterations 500000"
        for kind in KINDS:
            mesh = meshes.bar(20, [kind], across=3, width=1)
            mesh.points[:, 2] *= 1e-3
            x = mesh.points[:, 0]
            for table, flags, rate in [
                (coefficients(1, reaction=1e4), "", 100),
                (coefficients(0.005, [1, 0, 0]), "--dirichlet x_low=0", 200),
            ]:
                with self.subTest(kind=kind, rate=rate):
                    u = self.solve(mesh, table, f"{common} {flags}")
                    assert_allclose(u, np.exp(rate * (x - 1)), 0, 0.1)
                    assert_allclose(u[x < 0.8], 0, 0, 0.01)

    def test_a_flow_takes_on_the_value_of_a_sheet_or_a_slab_that_it_passes(self) -> None:
        mesh = meshes.bar(10, [HEXAHEDRON])
        x = mesh.points[:, 0]
        sheet = (3, [5, 16, 38, 27], [77])
        for group, elements, first in [(77, [*mesh.elements, sheet], 0.5), (5, mesh.elements, 0.4)]:
            held = meshes.Mesh(mesh.points, elements, mesh.tags)
            flags = f"--dirichlet x_low=0 --dirichlet {group}=1"
            u = self.solve(held, coefficients(1e-4, [1, 0, 0]), flags)
            assert_allclose(u, x > first - 0.01, 0, 1e-6)

    def test_a_smooth_field_keeps_the_second_order_under_convection(self) -> None:
        velocity, diffusion, errors = np.array([1, 0.5, 0]), 1e-3, []
        wave = np.array([2, -1, 1.5])
        for n in [6, 12]:
            mesh = meshes.cube(n, [HEXAHEDRON], jitter=0)
            phases = [mesh.points[nodes].mean(axis=0) @ wave for _, nodes, _ in mesh.elements]
            sources = velocity @ wave * np.cos(phases) + diffusion * (wave @ wave) * np.sin(phases)
            exact = np.sin(mesh.points @ wave)
            np.save("exact.npy", exact)
            table = [coefficients(diffusion, velocity, source=source) for source in sources]
            errors.append(
                abs(self.solve(mesh, table, "--dirichlet boundary=exact.npy") - exact).max()
            )
        self.assertLess(errors[1], min(errors[0] / 3, 0.01))

    def test_a_thin_plate_takes_few_iterations(self) -> None:
        mesh = meshes.cube(12, [HEXAHEDRON], jitter=0)
        mesh.points[:, 2] *= 1e-2
        assert_allclose(self.solve(mesh, coefficients(), ENDS), 1 + mesh.points[:, 0], 0, 1e-8)
        self.assertLess(self.ran["iterations"], 1200)

    def test_flat_cells_do_not_overshoot_below_a_peclet_number_of_one(self) -> None:
        u = self.solve(meshes.bar(200, [TETRAHEDRON], width=1), coefficients(0.01, [1, 0, 0]), ENDS)
        self.assertEqual(self.ran["stabilised_cells"], 0)
        assert_allclose(u, 1.5, 0, 0.51)

    def test_a_strong_reaction_does_not_undershoot(self) -> None:
        mesh, table = meshes.cube(6, [TETRAHEDRON]), coefficients(1e-6, reaction=1)
        u = self.solve(mesh, table, "--dirichlet x_low=1")
        assert_allclose(u, mesh.points[:, 0] == 0, 0, 0.02)
        self.assertLess(
            self.solve(mesh, table, "--dirichlet x_low=1 --stabilisation none").min(), -0.2
        )

    def test_stabilising_keeps_a_linear_field_and_the_written_matrix(self) -> None:
        velocity, slope = np.array([3, -2, 1]), np.array([2, -3, 4])
        table = coefficients(1e-3, velocity, source=velocity @ slope)
        for kind in KINDS:
            mesh = meshes.cube(5, [kind])
            np.save("linear.npy", mesh.points @ slope)
            u = self.solve(mesh, table, "--dirichlet boundary=linear.npy --matrix k.mtx")
            assert_allclose(u, mesh.points @ slope, 0, 1e-8)
        for flags, is_same in [("--stabilisation none", True), ("--stabilisation supg", False)]:
            self.het(f"m.msh --coefficients c.npy --matrix other.mtx {flags}")
            self.assertEqual(Path("k.mtx").read_text() == Path("other.mtx").read_text(), is_same)
        # Streamline diffusion only adds to x'Kx.
        added = (scipy.io.mmread("other.mtx") - scipy.io.mmread("k.mtx")).toarray()
        assert_allclose(added, added.T, 0, 1e-14)
        self.assertGreater(np.linalg.eigvalsh(added).min(), -1e-14)

    def test_cells_in_either_orientation(self) -> None:
        mirrors = {
            TETRAHEDRON: [0, 1, 3, 2],
            PRISM: [0, 2, 1, 3, 5, 4],
            HEXAHEDRON: [1, 0, 3, 2, 5, 4, 7, 6],
        }
        table, flags = coefficients(1, [1, 2, 3], 1, 1), "--dirichlet x_low=0 --neumann y_high=1"
        for kind, order in mirrors.items():
            mesh = meshes.cube(3, [kind])
            expected = self.solve(mesh, table, flags)
            for _, nodes, _ in mesh.elements[::2]:
                nodes[:] = [nodes[i] for i in order]
            assert_allclose(self.solve(mesh, table, flags), expected, 0, 1e-9)
            assert_allclose(self.ran["volume"], 1)
            self.het(f"m.msh {flags} -o u.vtu")
            corners = mesh.points[shapes.load_vtu("u.vtu")["connectivity"].reshape(-1, len(order))]
            edges = corners[:, [1, 3, 4] if kind == HEXAHEDRON else [1, 2, 3]] - corners[:, :1]
            self.assertGreater(np.linalg.det(edges).min(), 0)

    def test_a_node_pushed_through_its_neighbours_is_refused(self) -> None:
        mesh = meshes.cube(4, [TETRAHEDRON])
        mesh.points[62] += [0.37, 0.02, 0.01]
        meshes.save("m.msh", mesh)
        self.assert_fails(2, f"m.msh {ENDS}", "tangled", "same side")

    def test_every_cell_needs_a_material(self) -> None:
        mesh = meshes.cube(2, [HEXAHEDRON])
        mesh.names = {(3, 2): "copper", (3, 5): "air"}
        meshes.save("m.msh", mesh)
        np.save("k.npy", coefficients(3))
        self.assert_fails(2, f"m.msh {ENDS} --material 1=k.npy", "4 of the 8 cells", '"copper"')
        self.assert_fails(2, f"m.msh {ENDS} --material air=k.npy", '"air"', "is empty", "SaveAll")
        self.het(f"m.msh {ENDS} --material 1=k.npy --coefficients k.npy")
        mesh.elements[7][2].clear()
        meshes.save("m.msh", mesh)
        both = "--material 1=k.npy --material 2=k.npy"
        self.assert_fails(2, f"m.msh {ENDS} {both}", "cell 8, in no physical group")

    def test_a_volume_that_gmsh_left_out_is_the_cause(self) -> None:
        mesh = meshes.bar(2, [HEXAHEDRON])
        mesh.elements[1] = (3, [2, 5, 11, 8], [7])
        meshes.save("m.msh", mesh)
        self.assert_fails(2, "m.msh --dirichlet 7=0", "a volume is missing", "physical group")

    def test_a_volume_that_only_the_entities_list_is_refused(self) -> None:
        def save(names_of_the_interface: str) -> None:
            box = "0 0 0 1 1 1"
            Path("m.msh").write_text(
                "$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$Entities\n0 0 1 2\n"
                f"7 {box} {names_of_the_interface} 0\n1 {box} 1 1 1 7\n2 {box} 0 1 -7\n"
                "$EndEntities\n$Nodes\n1 4 1 4\n3 1 0 4\n1\n2\n3\n4\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n"
                "$EndNodes\n$Elements\n1 1 1 1\n3 1 4 1\n1 1 2 3 4\n$EndElements\n"
            )

        save("0")
        self.assert_fails(2, "m.msh --dirichlet x_low=1", "volume 2", "void", "physical group")
        self.het("m.msh --dirichlet x_low=1 --separate-bodies")
        save("1 3")
        self.assertEqual(self.het("m.msh --dirichlet x_low=1")["max"], 1)

    def test_solids_that_touch_or_overlap_must_share_nodes(self) -> None:
        for kind, size, shift in [(HEXAHEDRON, 2, 1), (TETRAHEDRON, 3, 1), (PRISM, 3, 0.9)]:
            other = meshes.cube(size, [kind])
            other.points += [shift, 0, 0]
            mesh = meshes.joined(meshes.cube(2, [HEXAHEDRON]), other)
            meshes.save("m.msh", mesh)
            self.assert_fails(2, f"m.msh {ENDS}", "not glued", "near (", "--separate-bodies")
            self.assertIn("not glued", self.het("m.msh --matrix k.mtx")["warnings"][0])
            u = self.solve(mesh, coefficients(), f"{ENDS} --separate-bodies")
            assert_array_equal(u.round(8), 1 + (np.arange(len(u)) >= 27))
            mesh.points[27:, 0] += 1.01 - shift
            self.solve(mesh, coefficients(), ENDS)

    def test_solids_that_touch_away_from_their_faces_centres_must_share_nodes(self) -> None:
        def tube(radii: list[float], n: int) -> meshes.Mesh:
            turns = np.exp(2j * np.pi * np.arange(n) / n)
            points = [(p.real, p.imag, z) for z in [0, 0.3] for r in radii for p in r * turns]
            quads = [[j, n + j, n + (j + 1) % n, (j + 1) % n] for j in range(n)]
            cells = [(HEXAHEDRON, quad + [2 * n + i for i in quad], [1]) for quad in quads]
            return meshes.Mesh(np.array(points), cells, np.arange(4 * n) + 1)

        block, lapped = (meshes.cube(4, [HEXAHEDRON], jitter=0) for _ in range(2))
        lapped.points += [1, 0.9, 0]
        for pair in [(block, lapped), (tube([0.8, 1], 16), tube([1, 1.2], 48))]:
            meshes.save("m.msh", meshes.joined(*pair))
            self.assert_fails(2, "m.msh --dirichlet z_low=0", "not glued")

    def test_one_file_of_a_split_mesh_is_refused(self) -> None:
        text = meshes.gmsh(meshes.bar(2, [HEXAHEDRON]))
        first = text.replace(b"1 5 2 1 1 ", b"1 5 4 1 1 1 2 ")
        Path("m.msh").write_bytes(first.replace(b"2 5 2 2 1 ", b"2 5 5 2 1 2 2 -1 "))
        self.assert_fails(2, f"m.msh {ENDS}", "split mesh", "partition 2")
        self.het(f"m.msh {ENDS} --separate-bodies")
        Path("m.msh").write_bytes(first.replace(b"2 5 2 2 1 ", b"2 5 4 2 1 1 1 "))
        self.assertEqual(self.het(f"m.msh {ENDS}")["max"], 2)
