"""Vessels: their units, their openings and their inflow. validate.py checks Poiseuille's law."""

from pathlib import Path

import numpy as np
import shapes
import womersley
from node import NodeTest
from numpy.testing import assert_allclose

VESSEL = "--vessel v.stl --units mm"


class VesselTest(NodeTest):
    def vessel(self, triangles, flags="--steps 0"):
        shapes.save_stl("v.stl", triangles)
        return self.lbm(f"{VESSEL} {flags}")

    def sides(self, triangles, flags=""):
        ran = self.vessel(triangles, f"--steps 0 {flags}")
        return [(opening["side"], opening["role"]) for opening in ran["openings"]]

    def test_it_says_what_it_will_do_first(self):
        shapes.save_stl("v.stl", shapes.pipe(2, 20))
        said = self.node.run(f"lbm {VESSEL} --flow-rate 1e-6 --steps 0").stderr
        for text in [
            "tau 0.5",
            "Mach 0.0",
            "Reynolds 96",
            "MiB",
            "inlet on z_low",
            "outlet on z_h",
        ]:
            self.assertIn(text, said)

    def test_millimetres_and_metres_give_one_lattice(self):
        flags = "--steps 0 --flow-rate 2e-6 --viscosity 4e-3 --density 1000"
        for scale, more in [(1, "--units MM"), (1e-3, ""), (0.1, "--units cm")]:
            shapes.save_stl("v.stl", scale * (shapes.pipe(2, 20) + [5, 6, 7]))
            ran = self.lbm(f"--vessel v.stl {flags} {more}")
            assert_allclose(ran["reynolds"], 4 * 2e-6 * 1000 / (np.pi * 4e-3 * 4e-3), 0.01)
            assert_allclose(ran["openings"][0]["centre"], [5e-3, 6e-3, 7e-3], 0, 1e-4)

    def test_units_are_guessed_only_where_one_fits_and_then_stated(self):
        for diameter in [0.06, 0.4, 4.9]:
            shapes.save_stl("v.stl", diameter * shapes.pipe(0.5, 10))
            self.assert_fails(2, "--vessel v.stl", "v.stl", "--units")
        flags = "--vessel v.stl --resolution 6 --re 10 --steps 0"
        for diameter, units, warnings in [(0.04, "m", 0), (6, "mm", 0), (400, "mm", 1)]:
            shapes.save_stl("v.stl", diameter * shapes.pipe(0.5, 10))
            self.assertIn(f"taken to be {units},", self.node.run(f"lbm {flags}").stderr)
            ran = self.lbm(flags)
            self.assertEqual((ran["units"], ran["units_guessed"]), (units, True))
            self.assertEqual(len(ran["warnings"]), warnings)

    def test_walls_that_touch_the_box_are_no_openings(self):
        through = [("z_low", "inlet"), ("z_high", "outlet")]
        z = np.linspace(0, 30, 61)
        for name, triangles in {
            "open ends": shapes.pipe(2, 20, capped=False),
            "square": shapes.pipe(2, 20, sides=4, turn=np.pi / 4),
            "hexagon": shapes.pipe(2, 20, sides=6),
            "aneurysm": shapes.revolve(2 + 3 * np.exp(-((z - 15) ** 2) / 20), z),
        }.items():
            for resolution in [9, 14, 24, 37]:
                with self.subTest(name, resolution=resolution):
                    self.assertEqual(self.sides(triangles, f"--resolution {resolution}"), through)

    def test_the_inlet_is_the_largest_opening_or_the_one_named(self):
        cone = shapes.revolve([1.5, 2], [0, 20])
        self.assertEqual(self.sides(cone), [("z_low", "outlet"), ("z_high", "inlet")])
        self.assertEqual(self.sides(cone, "--inlet 1"), [("z_low", "inlet"), ("z_high", "outlet")])
        self.assert_fails(2, f"{VESSEL} --inlet 3", "2 openings")

    def test_what_enters_a_bend_or_a_branch_leaves_it(self):
        branch = shapes.pipe(1.5, 8)[..., [2, 0, 1]] + [0, 0, 8]
        for triangles, sides in [
            (shapes.elbow(2, 8), ["x_low", "y_low"]),
            (np.r_[shapes.pipe(2, 16), branch], ["x_high", "z_low", "z_high"]),
        ]:
            ran = self.vessel(triangles, "--flow-rate 2e-7 --resolution 14 --precision f32")
            self.assertTrue(ran["steady"])
            self.assertEqual([opening["side"] for opening in ran["openings"]], sides)
            inflows = sorted(opening["inflow"] for opening in ran["openings"])
            assert_allclose([inflows[-1], -sum(inflows[:-1])], 2e-7, 0.02)
            self.assertLess(inflows[-2], -1e-8)

    def test_a_narrowing_shortens_the_step(self):
        z = np.linspace(0, 16, 33)
        ran = self.vessel(shapes.revolve(2 - np.exp(-((z - 6) ** 2) / 4), z), "--re 40 --steps 0")
        assert_allclose(ran["velocity"], 0.08 / 4, 0.1)

    def test_a_step_too_long_for_the_length_is_warned_of(self):
        ran = self.vessel(shapes.pipe(2, 100), "--resolution 6 --re 5 --tau 0.8 --steps 0")
        self.assertIn("density falls", ran["warnings"][0])

    def test_cells_too_coarse_for_the_friction_are_warned_of(self):
        shapes.save_stl("v.stl", shapes.pipe(2, 20))
        for flags, count in [("--re 500", 0), ("--re 1000", 1), ("--re 1000 --resolution 50", 0)]:
            warnings = self.lbm(f"--vessel v.stl --units mm {flags} --steps 0")["warnings"]
            self.assertEqual(sum("pressure drop" in text for text in warnings), count, flags)

    def test_a_viscosity_in_centipoise_is_warned_of(self):
        ran = self.vessel(shapes.pipe(2, 20), "--viscosity 3.5 --re 10 --steps 0")
        self.assertIn("Pa s", ran["warnings"][0])

    def test_a_steady_state_stays_steady_as_the_start_of_another_run(self):
        first = self.vessel(shapes.pipe(2, 12), "--re 30 --save-state s.npy")
        self.vessel(shapes.pipe(2, 12), "--re 30 --init s.npy --steps 200 --series s.csv")
        series = np.genfromtxt("s.csv", delimiter=",", names=True)[1:]
        assert_allclose(series["inflow_1"], first["openings"][0]["inflow"], 1e-3)
        assert_allclose(series["pressure_1"], first["openings"][0]["pressure"], 0.01)

    def test_a_full_box_has_no_jet_at_the_rim_of_an_oblique_outlet(self):
        shapes.save_stl("v.stl", shapes.along((1, 2, 3), shapes.pipe(2, 16)))
        for storage in ("box", "fluid"):
            flags = f"--resolution 9 --re 20 --storage {storage} -o {storage}.npy"
            self.lbm(f"--vessel v.stl --units mm {flags}")
        box, fluid = np.load("box.npy")[1:], np.load("fluid.npy")[1:]
        assert_allclose(box, fluid, 0, 0.05 * fluid.max())

    def test_a_box_cuts_a_vessel(self):
        cos, sin = np.cos(0.5), np.sin(0.5)
        tilted = shapes.pipe(2, 20) @ [[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]]
        sides = self.sides(tilted, "--box=-9,-9,2,99,9,15")
        self.assertEqual(sides, [("z_low", "inlet"), ("z_high", "outlet")])

    def test_pieces_that_do_not_join_are_refused(self):
        shapes.save_stl("v.stl", np.r_[shapes.pipe(2, 9), shapes.pipe(2, 9) + [0, 0, 11]])
        self.assert_fails(2, VESSEL, "no inlet reaches opening 4", "in pieces", ", 11]")

    def test_a_wall_thinner_than_a_cell_keeps_two_channels_apart(self):
        left, right = shapes.brick([0, 0, 0], [2, 2, 9]), shapes.brick([2.03, 0, 0], [4, 2, 9])
        ran = self.vessel(np.r_[left, right], "--size 16,8,36 --box=0,0,1,4,2,8 --re 5 -o f.npy")
        self.assertEqual(len(ran["openings"]), 4)
        inflows = sorted(opening["inflow"] for opening in ran["openings"])
        assert_allclose(inflows, [-inflows[3], 0, 0, inflows[3]], 0, 1e-3 * inflows[3])

    def test_a_sheet_in_the_fluid_is_a_wall_and_a_joint_is_none(self):
        self.vessel(np.r_[shapes.pipe(2, 9), shapes.pipe(2, 9, sides=50) + [0, 0, 9]])
        sheet = np.array([[-3, -3, 9.1], [9, -3, 9.1], [-3, 9, 9.1]])
        shapes.save_stl("v.stl", np.r_[shapes.pipe(2, 18), [sheet]])
        self.assert_fails(2, VESSEL, "does not reach an outlet")


class PulseTest(NodeTest):
    """A heartbeat. validate.py checks single harmonics at the usual resolution."""

    phase = np.arange(24) * 2 * np.pi / 24
    waveform = 1 + 0.7 * np.sin(phase) - 0.3 * np.cos(2 * phase) - 0.1 * np.sin(3 * phase)

    def setUp(self):
        super().setUp()
        inflow = f"[inflow]\nperiod = 0.8\nwaveform = {self.waveform.round(3).tolist()}"
        Path("c.toml").write_text(f"flow_rate = 3e-7\n{inflow}")

    def test_a_long_pipe_does_not_resonate(self):
        shapes.save_stl("v.stl", shapes.pipe(2, 40))
        flags = f"{VESSEL} --case c.toml --resolution 11 --precision f32"
        step = self.lbm(f"{flags} --steps 0")["time_step"]
        every = round(0.8 / step / 40)
        ran = self.lbm(f"{flags} --steps {60 * every} --every {every} -o f.npy")

        times = np.arange(960) * 0.8 / 960
        flows = 3e-7 * np.interp(times, self.phase * 0.4 / np.pi, self.waveform, period=0.8)
        gradients, stresses = womersley.over_period(2e-3, 0.8, flows)
        cell, steps = ran["cell_size"], every * np.arange(21, 61)
        density, *_, u = np.stack([np.load(f"f_{at:08d}.npy") for at in steps], 1).astype(float)
        for layer in [3, -4]:
            carried = (density * u)[:, layer].sum(axis=(1, 2)) * cell**3 / step
            assert_allclose(carried, np.interp(steps * step, times, flows, period=0.8), 0, 2e-8)
        axis = density[:, :, 5, 5] / 3 * womersley.DENSITY * (cell / step) ** 2
        ours = (axis[:, 3] - axis[:, -4]) / (axis.shape[1] - 7) / cell
        assert_allclose(
            [ours.min(), ours.max()], np.percentile(gradients, [0, 100]), 0, 0.05 * gradients.max()
        )

        assert_allclose([opening["inflow"] for opening in ran["openings"]], [3e-7, -3e-7], 0.01)
        assert_allclose(ran["mean_wall_shear_stress"], abs(stresses).mean(), 0.05)

    def test_the_means_are_those_of_one_run_after_a_restart(self):
        shapes.save_stl("v.stl", shapes.pipe(2, 8))
        flags = f"{VESSEL} --case c.toml --resolution 8 --precision f32"
        period = round(0.8 / self.lbm(f"{flags} --steps 0")["time_step"])
        part = self.lbm(f"{flags} --steps {period // 2}")
        self.assertIn("% of a period", part["warnings"][-1])
        self.lbm(f"{flags} --steps {period + 1} --checkpoint c")
        ours, whole = (
            self.lbm(f"{flags} --steps {3 * period // 2} {more}") for more in ["--restart c", ""]
        )
        for key in ["openings", "mean_wall_shear_stress", "warnings"]:
            self.assertEqual(ours[key], whole[key])

    def test_a_winding_vessel_gets_the_step_of_its_length(self):
        steps = []
        for triangles in [shapes.elbow(2, 40), shapes.pipe(2, 20 * np.pi)]:
            shapes.save_stl("v.stl", triangles)
            steps.append(self.lbm(f"{VESSEL} --case c.toml --resolution 8 --steps 0")["time_step"])
        assert_allclose(steps[0], steps[1], 0.15)

    def test_a_released_checkpoint_restarts_with_its_tau(self):
        shapes.save_stl("v.stl", shapes.pipe(2, 100))
        flags = f"{VESSEL} --case c.toml --resolution 6 --precision f32 --restart c --steps 40"
        weights = np.repeat([1 / 3, 1 / 18, 1 / 36], [1, 6, 12]).reshape(-1, 1, 1, 1)
        state = np.float32(weights * np.linspace(1, 1.01, 154).reshape(-1, 1, 1) * np.ones((6, 6)))
        with open("c", "wb") as file:
            np.save(file, state)
            file.write(b"hetd-checkpoint 1 40 ")
            file.write(b"596f6efe58369c0f1557386a3894653aabaeded6e4d5dff3e5c1b2c9d68f7162\n")
            file.write(b"step,fx,fy,fz\nend\n")
        self.assert_fails(2, flags, "time step has changed", "--tau 0.5051860006855001")
        ran = self.lbm(f"{flags} --tau 0.5051860006855001 --save-state s.npy -o f.vti")
        self.assertIn("sound crosses the vessel only", "".join(ran["warnings"]))
        fluid = shapes.load_vti("f.vti")["solid"][..., 0] == 0
        assert_allclose(np.load("s.npy")[:, fluid], state[:, fluid], 0, 0)
