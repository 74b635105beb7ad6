"""Vessels: their units, their openings and their inflow. validate.py checks Poiseuille's law."""

from pathlib import Path

import numpy as np
import shapes
from node import NodeTest
from numpy.testing import assert_allclose


class VesselTest(NodeTest):
    def vessel(self, triangles, flags="--steps 0"):
        shapes.save_stl("v.stl", triangles)
        return self.lbm(f"--vessel v.stl {flags}")

    def sides(self, triangles, flags=""):
        ran = self.vessel(triangles, f"--steps 0 {flags}")
        return [(opening["side"], opening["role"]) for opening in ran["openings"]]

    def test_it_says_what_it_will_do_first(self):
        shapes.save_stl("v.stl", shapes.pipe(2, 20))
        said = self.node.run("lbm --vessel v.stl --flow-rate 1e-6 --steps 0").stderr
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
        for scale, more in [(1, ""), (1e-3, ""), (0.1, "--units cm")]:
            ran = self.vessel(scale * (shapes.pipe(2, 20) + [5, 6, 7]), f"{flags} {more}")
            assert_allclose(ran["reynolds"], 4 * 2e-6 * 1000 / (np.pi * 4e-3 * 4e-3), 0.01)
            assert_allclose(ran["openings"][0]["centre"], [5e-3, 6e-3, 7e-3], 0, 1e-4)
        shapes.save_stl("v.stl", shapes.pipe(0.05, 1))
        self.assert_fails(2, "--vessel v.stl", "v.stl", "--units")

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
        self.assert_fails(2, "--vessel v.stl --inlet 3", "2 openings")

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

    def test_a_box_cuts_ends_that_are_oblique(self):
        cos, sin = np.cos(0.5), np.sin(0.5)
        tilted = shapes.pipe(2, 20) @ [[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]]
        shapes.save_stl("v.stl", tilted)
        self.assert_fails(2, "--vessel v.stl", "no opening", "fluid and", "--box")
        sides = self.sides(tilted, "--box=-9,-9,2,99,9,15")
        self.assertEqual(sides, [("z_low", "inlet"), ("z_high", "outlet")])

    def test_an_open_end_inside_the_box_is_warned_of(self):
        stub = shapes.pipe(1, 4, capped=False)[..., [2, 0, 1]] + [0, 0, 8]
        ran = self.vessel(np.r_[shapes.revolve([2, 2, 6], [0, 12, 40]), stub])
        (warning,) = ran["warnings"]
        self.assertIn("hole at (4, ", warning)

    def test_pieces_that_do_not_join_are_refused(self):
        shapes.save_stl("v.stl", np.r_[shapes.pipe(2, 9), shapes.pipe(2, 9) + [0, 0, 11]])
        self.assert_fails(2, "--vessel v.stl", "does not reach an outlet", "fluid and", "solid")

    def test_a_pulse_has_its_period_in_seconds(self):
        Path("c.toml").write_text("flow_rate = 2e-7\n[inflow]\nperiod = 0.8\nwaveform = [0.5, 2]")
        flags = "--case c.toml --resolution 10"
        step = self.vessel(shapes.pipe(2, 10), f"{flags} --steps 0")["time_step"]
        for seconds, factor in [(1.2, 2), (1.4, 1.25)]:
            ran = self.lbm(f"--vessel v.stl {flags} --steps {round(seconds / step)}")
            assert_allclose(ran["openings"][0]["inflow"], factor * 2e-7, 0.01)
