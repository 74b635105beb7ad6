"""Heat in an engineer's words: materials, films, expressions, time, totals, probes and files."""

import os
from pathlib import Path
from typing import Any
from unittest import mock
from xml.etree import ElementTree

import meshes
import numpy as np
import shapes
from meshes import HEXAHEDRON, PRISM, TETRAHEDRON, coefficients
from node import NodeTest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import hetd


def inflows(ran: dict[str, Any]) -> dict[str, float]:
    return {boundary["group"]: boundary["inflow"] for boundary in ran["boundaries"]}


class HeatTest(NodeTest):
    command = "fem"

    def setUp(self) -> None:
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, {"HETD_ADDRESS": self.node.address}))
        self.mesh = meshes.cube(4, [PRISM, HEXAHEDRON])
        self.mesh.names = {(3, 1): "copper", (3, 2): "steel"}
        meshes.save("m.msh", self.mesh)
        self.x, self.y, self.z = self.mesh.points.T

    def solve(self, flags: str) -> np.ndarray:
        self.ran = self.het(f"m.msh {flags} -o u.npy")
        return np.load("u.npy")

    def test_each_material_keeps_its_own_flux(self) -> None:
        self.solve(
            "--conductivity copper=400 --conductivity steel=0.04 --dirichlet y_low=1 "
            "--dirichlet y_high=0 --probe 0.49,0.4,0.6 --probe 0.51,0.4,0.6"
        )
        assert_allclose([each["flux"][1] for each in self.ran["probes"]], [400, 0.04], 1e-5)

    def test_time_steps_share_a_set_up_so_multigrid_pays_sooner(self) -> None:
        meshes.save("fine.msh", meshes.cube(12, [HEXAHEDRON]))
        words = "fine.msh --dirichlet x_low=0 --source 1"
        self.assertEqual(self.het(words)["preconditioner"], "jacobi")
        self.assertEqual(self.het(f"{words} --time 4 --time-step 1")["preconditioner"], "amg")

    def test_a_flag_keeps_the_place_of_the_entry_that_it_replaces(self) -> None:
        Path("c.toml").write_text('dirichlet = ["boundary=0", "x_low=100"]')
        u = self.solve("--case c.toml --dirichlet boundary=20")
        assert_array_equal([u[self.x == 0], u[self.x == 1] + 80], 100)

    def test_a_series_replaces_no_input(self) -> None:
        np.save("u_00000002.npy", self.x)
        self.assert_fails(2, "m.msh --time 1 --probe 0,0,0 --series m.msh", ".csv")
        self.assert_fails(
            2, "m.msh --time 1 --initial u_00000002.npy --every 2 -o u.npy", "would replace it"
        )

    def test_a_failed_run_lists_the_frames_that_it_wrote(self) -> None:
        self.het("m.msh --time 8 --time-step 2 -o u.pvd")
        ran = self.node.run("fem m.msh --time 4 --time-step 1 --dirichlet x_low=sqrt(2-t) -o u.pvd")
        self.assertEqual(ran.returncode, 2)
        frames = ElementTree.parse("u.pvd").iter("DataSet")
        self.assertEqual([float(frame.attrib["timestep"]) for frame in frames], [0, 1, 2])

    def test_an_impossible_temperature_draws_a_warning(self) -> None:
        words = "fem m.msh --initial 20 --dirichlet x_low=100 --time 3 --time-step"
        self.assertIn("stays between 20 and 100", self.node.run(f"{words} 3").stderr)
        self.assertNotIn("stays between", self.node.run(f"{words} 0.1").stderr)
        for flags, bounds in {
            "--robin x_low=1e3,100-t*(y<0)": "between 20 and 100",
            "--dirichlet x_low=100 --source=-1e-3": "below 100",
        }.items():
            self.assertIn(
                bounds,
                self.het(f"m.msh --initial 20 --time 3 --time-step 3 {flags}")["warnings"][0],
            )

    def test_only_the_last_step_is_held_to_the_possible_range(self) -> None:
        words = "m.msh --initial 20 --dirichlet x_low=100 --time-step 1e-3 --time"
        self.assertEqual(len(self.het(f"{words} 5e-3")["warnings"]), 1)
        self.assertEqual(self.het(f"{words} 0.2")["warnings"], [])

    def test_an_overshoot_is_judged_by_the_range_of_the_whole_run(self) -> None:
        # Long steps flip the sign of what is left of the pulse.
        for end in [20, 21]:
            self.solve(f"--source t<3?1:0 --robin boundary=100,0 --time-step 1 --time {end}")
            self.assertEqual(self.ran["warnings"], [])

    def test_a_body_at_rest_takes_no_iterations(self) -> None:
        for flags, exact in {
            "--dirichlet x_low=0 --initial 100": 0,
            "--robin boundary=10,25 --initial 80": 25,
            "--initial 0.1+x": 0.6,
            "--dirichlet x_low=20 --dirichlet x_high=100": 20 + 80 * self.x,
        }.items():
            with self.subTest(flags):
                self.solve(f"{flags} --time-step 1 --time 100")
                settled = self.ran
                u = self.solve(f"{flags} --time-step 1 --time 1000")
                assert_allclose(u, exact, 1e-9, 1e-18)
                for key in ["iterations", "preconditioner"]:
                    self.assertEqual(self.ran[key], settled[key])

    def test_a_tiny_flux_has_a_magnitude(self) -> None:
        self.solve("--dirichlet x_low=0 --dirichlet x_high=1e-180")
        assert_allclose(self.ran["max_flux"], 1e-180, 1e-6)

    def test_a_film_that_varies_keeps_the_third_order(self) -> None:
        exact, film = "exp(x)*cos(y)", "(1+8*y^2+z)"
        flags = (
            f"--order 2 --dirichlet x_low={exact} --dirichlet y_high={exact} "
            f"--robin x_high={film},{exact}*(1+1/{film})"
        )
        for kinds in [[TETRAHEDRON], [PRISM, HEXAHEDRON]]:
            errors = []
            for cells in [6, 12]:
                meshes.save("m.msh", meshes.cube(cells, kinds, jitter=0))
                ran = self.het(f"m.msh {flags} -o u.vtu")
                found = shapes.load_vtu("u.vtu")
                x, y, _ = found["points"].T
                errors.append(np.std(found["u"].ravel() - np.exp(x) * np.cos(y)))
            self.assertGreater(np.log2(errors[0] / errors[1]), 2.85)
            assert_allclose(inflows(ran)["x_high"], np.e * np.sin(1), 1e-3)

    def test_a_wall_of_two_layers_between_two_films(self) -> None:
        flow = 80 / (1 / 10 + 0.5 / 4 + 0.5 / 2 + 1 / 25)
        exact = 100 - flow * (1 / 10 + np.maximum(self.x / 4, self.x / 2 - 1 / 8))
        for materials in [
            "--conductivity copper=4 --conductivity 2",
            "--conductivity 4,1,1 --conductivity steel=2,7,9",
        ]:
            u = self.solve(
                f"{materials} --robin x_low=10,100 --robin x_high=25,20 --probe .3,.2,.9"
            )
            assert_allclose(u, exact, 1e-9)
            assert_allclose(list(inflows(self.ran).values()), [flow, -flow], 1e-8)
            (probe,) = self.ran["probes"]
            assert_allclose(probe["u"], 100 - flow * (0.1 + 0.3 / 4), 1e-9)
            assert_allclose(probe["flux"], [flow, 0, 0], 0, 1e-6)
            self.assertLess(abs(self.ran["imbalance"]), 1e-6)

    def test_a_weak_film_sets_the_level(self) -> None:
        for flags in ["", "--precision f32"]:
            u = self.solve(f"--conductivity 400 --robin boundary=1e-9,300 --source 6e-9 {flags}")
            assert_allclose(u, 301, 1e-7)

    def test_every_kind_of_value_may_be_an_expression(self) -> None:
        u = self.solve(
            "--dirichlet x_low=1+2*y --neumann x_high=3*(y>=0) --neumann y_low=-2*cos(0*x) "
            "--robin y_high=max(4,z),3.5+3*x"
        )
        assert_allclose(u, 1 + 3 * self.x + 2 * self.y, 1e-8)
        assert_allclose(list(inflows(self.ran).values()), [-3, 3, -2, 2], 1e-8)

        self.solve("--robin x_low=2*y,0 --source steel=8*x --source x**2 --source copper=2^2-1")
        assert_allclose([self.ran["source"], -inflows(self.ran)["x_low"]], 3 + 1 / 3 + 1.5, 1e-3)
        for text, value in {"1.5-100": -98.5, "1D+02": 100, "-2^2": -4, "ln(exp(2))": 2}.items():
            assert_allclose(self.solve(f"--dirichlet boundary={text}"), value)

    def test_the_totals_balance_with_convection_and_reaction(self) -> None:
        np.save("c.npy", coefficients(velocity=(2, 0, 0), reaction=3, source=1))
        flags = "--coefficients c.npy --dirichlet x_low=0 --dirichlet x_high=1 --source 1+3*x"
        assert_allclose(self.solve(f"{flags} --rhs f.npy"), self.x, 0, 1e-9)
        assert_allclose([self.ran["source"], self.ran["absorbed"], np.load("f.npy").sum()], 3.5)
        assert_allclose(list(inflows(self.ran).values()), [-1, 1], 1e-8)

    def test_upwinding_tests_a_source_and_the_capacity_too(self) -> None:
        np.save("c.npy", coefficients(1e-4, velocity=(2, 0, 0)))
        flags = "--coefficients c.npy --dirichlet x_low=0 --dirichlet y_low=0"
        u = self.solve(f"{flags} --source 2*y --order 2")
        self.assertEqual(self.ran["stabilised_cells"], self.ran["cells"])
        assert_allclose(u[: len(self.x)], self.x * self.y, 0, 2e-3)
        u = self.solve(
            "--coefficients c.npy --dirichlet x_low=0 --source 3*x+2*t --time 2 --capacity 3"
        )
        assert_allclose(u, 2 * self.x, 0, 1e-3)

    def test_time_steps_converge_at_the_second_order(self) -> None:
        # The cells hold the field exactly, so the error is the steps' alone.
        flags = (
            "--capacity 3 --initial 1+x --dirichlet x_low=exp(t) --robin x_high=2,2.5*exp(t) "
            "--source 3*(1+x)*exp(t) --time 1"
        )
        errors = []
        for steps in [10, 20]:
            u = self.solve(f"{flags} --time-step {1 / steps}")
            self.assertEqual(self.ran["steps"], steps)
            errors.append(abs(u - (1 + self.x) * np.e).max())
            self.assertLess(abs(self.ran["imbalance"]), 1e-7)
        assert_allclose(np.log2(errors[0] / errors[1]), 2, 0, 0.1)
        assert_allclose([self.ran["stored"], self.ran["source"]], 4.5 * np.e, 2e-3)

    def test_one_long_step_damps_a_jump(self) -> None:
        u = self.solve("--initial 100 --dirichlet x_low=0 --time 1e6 --time-step 1e9")
        self.assertEqual(self.ran["steps"], 1)
        self.assertLess(abs(u).max(), 1e-3)

    def test_heat_is_kept_and_a_run_goes_on_from_its_file(self) -> None:
        flags = "--capacity 1 --capacity steel=3 --conductivity 1e-3 --conductivity copper=1e9"
        flags += " --neumann x_low=4*(t<=2) --initial 300"
        assert_allclose(self.solve(f"{flags} --time 1 --conductivity 1e9"), 302, 1e-9)
        whole = self.solve(f"{flags} --time 2 --time-step 0.25")
        np.save("half.npy", self.solve(f"{flags} --time 1 --time-step 0.3"))
        self.assertEqual(self.ran["steps"], 4)
        flags = flags.replace("300", "half.npy")
        assert_allclose(self.solve(f"{flags} --time 1 --time-step 0.25"), whole, 1e-10)

    def test_a_series_has_its_frames(self) -> None:
        flags = "m.msh --source 2 --time 1 --time-step 0.2"
        self.het(f"{flags} -o all.pvd")
        self.het(f"{flags} -o u.vtu -o u.npy --every 2 --probe 0,0,0 --series s.csv")
        for path, times in [("all.pvd", np.linspace(0, 1, 6)), ("u.pvd", [0, 0.4, 0.8, 1])]:
            frames = list(ElementTree.parse(path).iter("DataSet"))
            assert_allclose([float(frame.attrib["timestep"]) for frame in frames], times)
            for frame, time in zip(frames, times):
                assert_allclose(shapes.load_vtu(frame.attrib["file"])["u"], 2 * time, 1e-8)
        assert_allclose(np.load("u_00000002.npy"), 0.8, 1e-8)
        table = np.genfromtxt("s.csv", delimiter=",", names=True)
        assert_allclose([table["time"], table["u_1"] / 2], [np.linspace(0, 1, 6)] * 2, 1e-8)

    def test_a_picture_runs_from_dark_to_light(self) -> None:
        for kinds, order in [([TETRAHEDRON], 1), ([PRISM, HEXAHEDRON], 2)]:
            meshes.save("m.msh", meshes.cube(2, kinds))
            self.het(f"m.msh --dirichlet boundary=z --order {order} -o u.png")
            grey = np.array(Image.open("u.png").convert("L"))
            column = grey[:, grey.shape[1] * 2 // 5]
            self.assertGreater(column[len(column) // 4], column[len(column) * 5 // 8] + 60)
            self.assertLess(column[len(column) // 4], 250)

    def test_flags_a_case_file_and_python_agree(self) -> None:
        Path("case.toml").write_text(
            'order = 2\ntime = 1\ntime-step = 0.5\ninitial = "x"\ncapacity = 2\n'
            'conductivity = [3, "steel=5"]\nprobe = [[0, 0, 0]]\nseparate_bodies = false\n'
            '[dirichlet]\ny_low = 7\nx_low = "t"\n[robin]\nx_high = [4, "max(y, 1)"]\n'
            "[neumann]\nz_low = 100\n"
        )
        expected = self.solve(
            "--order 2 --time 2 --time-step 0.5 --initial x --capacity 2 --conductivity 3 "
            "--conductivity steel=5 --dirichlet y_low=7 --dirichlet x_low=t "
            "--robin x_high=4,max(y,1) --neumann z_low=1"
        )
        assert_array_equal(self.solve("--case case.toml --time 2 --neumann z_low=1"), expected)
        self.assertEqual(self.ran["probes"][0]["u"], 2)
        assert_array_equal(
            hetd.run_fem("m.msh", case="case.toml", time=2, neumann={"z_low": 1}).u, expected
        )

        notes = []
        result = hetd.run_fem(
            "m.msh",
            order=2,
            time=2,
            time_step=0.5,
            initial="x",
            capacity=2,
            conductivity={None: 3, "steel": 5},
            dirichlet={"y_low": 7, "x_low": "t"},
            robin={"x_high": (4, "max(y, 1)")},
            neumann={"z_low": 1},
            probes=np.zeros((1, 3)),
            output=["a.npy", Path("a.vtu")],
            progress=lambda *told: notes.append(told),
        )
        assert_array_equal([result.u, np.load("a.npy")], [expected] * 2)
        assert_array_equal(result.flux, shapes.load_vtu("a.vtu")["flux"])
        self.assertEqual(result.boundaries, self.ran["boundaries"])
        self.assertEqual(result.probes[0].u, 2)
        self.assertEqual(notes[-1], (1, "step 4 of 4, t = 2"))
        self.assertEqual(len(hetd.read_mesh("m.msh", order=2).points), result.nodes)

    def test_plane_arrays_in_python(self) -> None:
        points = [[0, 0], [1, 0], [1, 1], [0, 1], [2, 0], [2, 1]]
        u = hetd.solve_fem(
            points,
            [[0, 1, 2, 3]],
            [[1, 4, 5], [1, 2, 5]],
            fixed=[0, np.nan, np.nan, 0, np.nan, np.nan],
            fluxes=[([[4, 5]], 3)],
        )
        assert_allclose(u, [0, 3, 3, 0, 6, 6], 1e-9)
        mesh = hetd.read_mesh(self.public("meshes/quadratic_tri.msh"))
        assert_allclose(hetd.assemble(mesh.points, *mesh.cells).volume, 0.7853890707, 1e-9)
        with self.assertRaisesRegex(hetd.InputError, "6-node triangles has no faces of 2 nodes"):
            hetd.solve_fem(mesh.points, *mesh.cells, fluxes=[(mesh.cells[0][:1, :2], 1)])

    def test_a_long_run_can_be_stopped(self) -> None:
        self.assert_fails(1, "m.msh --time 1e8 --time-step 1 --timeout 0.2 -o u.npy", "timed out")

    def test_mistakes(self) -> None:
        Path("typo.toml").write_text("order = 1\nconductivty = 3\n")
        Path("file.toml").write_text('[dirichlet]\nx_low = "u.npy"\n')
        for flags, text in {
            "--conductivity copper=1": 'have no conductivity, such as cell 4, in group 2 "steel"',
            "--conductivity 0": "--conductivity: expected a number above 0",
            "--conductivity 1,2": "expected 1 or 3 numbers",
            "--conductivity 1+x": 'expected a number, not "1+x"',
            "--conductivity tin=1": 'no volume group "tin"',
            "--capacity copper=1 --time 1": "have no capacity",
            "--robin x_high=5": "the two values H,AMBIENT",
            "--robin x_high=-5,0": "H cannot be negative",
            "--robin x_high=t,0 --time 1": "but only AMBIENT may",
            "--source sin(t)": "there is no --time",
            "--source 1,5": "several values",
            "--source sin(x": '"sin(x": Missing parenthesis',
            "--source q*2": '"q"',
            "--source 1/0": "expected a finite number",
            "--dirichlet x_low=1/x": '"1/x" is not finite at (0, ',
            "--dirichlet x_low=sqrt(1-t) --time 2 --time-step 1": "when t = 1.58579",
            "--time-step 1": "--time-step needs --time",
            "--time 1 --time-step 1e-12": "over 1e9 steps",
            "--time 1 --precision f32": "f64",
            "--time 1 --series s.csv": "needs a --probe",
            "-o u.pvd": "a .pvd output needs --time",
            "--probe 0.5,0.5": "needs 3 finite coordinates",
            "--probe 0.5,0.5,1.1": "(0.5, 0.5, 1.1) lies outside the mesh",
            "--fix x_low": "needs --young",
            "--case typo.toml": 'typo.toml: line 2: the key "conductivty" is not among',
            "--case file.toml": "names no other file",
        }.items():
            with self.subTest(flags):
                self.assert_fails(2, f"m.msh --dirichlet y_low=0 {flags}", text)
        self.assert_fails(2, "m.msh --robin x_low=0,20", "Give --dirichlet or --robin")
        self.assertIn("no --capacity", self.het("m.msh --conductivity 2 --time 1")["warnings"][0])
