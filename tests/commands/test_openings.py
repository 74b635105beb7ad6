"""A vessel's ends at any angle: those that are found, those in doubt, and a case file's own."""

from pathlib import Path

import numpy as np
import shapes
from node import NodeTest
from numpy.testing import assert_allclose

VESSEL = "--vessel v.stl --units mm --resolution 12"
WAY = np.array([1, 2, 3]) / 14**0.5


def rounded_pipe(radius, length, fillet):
    """Its upper end is flat, with a rounded edge."""
    angle = np.linspace(0, np.pi / 2, 13)
    radii = np.r_[radius, radius - fillet + fillet * np.cos(angle)]
    return shapes.revolve(radii, np.r_[0, length - fillet + fillet * np.sin(angle)], sides=48)


class OpeningTest(NodeTest):
    def openings(self, triangles, flags="", case=""):
        shapes.save_stl("v.stl", triangles)
        Path("c.toml").write_text(case)
        ran = self.lbm(f"{VESSEL} --case c.toml --steps 0 {flags}")
        self.warnings = ran["warnings"]
        return ran["openings"]

    def assert_ends(self, openings, centres, normals, diameter=4, tolerance=0.02):
        assert_allclose(
            [1e3 * np.array(one["centre"]) for one in openings], centres, 0, 5 * tolerance
        )
        assert_allclose([one["normal"] for one in openings], normals, 0, tolerance)
        assert_allclose([1e3 * one["diameter"] for one in openings], diameter, tolerance)

    def test_the_ends_of_an_oblique_pipe_are_found_however_it_was_saved(self):
        capped = shapes.pipe(2, 12)
        flipped = capped.copy()
        flipped[::3] = flipped[::3, ::-1]
        loose_caps = shapes.pipe(2, 12, sides=40)[80:]
        for name, triangles in {
            "capped": capped,
            "open": shapes.pipe(2, 12, capped=False),
            "inside out": capped[:, ::-1],
            "flipped": flipped,
            "caps with their own vertices": np.r_[shapes.pipe(2, 12, capped=False), loose_caps],
            "loose caps first": np.r_[
                shapes.pipe(2, 12, turn=0.01)[192:], shapes.pipe(2, 12, capped=False)
            ],
            "two pieces": np.r_[shapes.pipe(2, 7), shapes.pipe(2, 7, sides=50) + [0, 0, 5]],
        }.items():
            with self.subTest(name):
                found = self.openings(shapes.along(WAY, triangles))
                self.assert_ends(found, [0 * WAY, 12 * WAY], [WAY, -WAY])
                self.assertEqual([one["role"] for one in found], ["inlet", "outlet"])

    def test_a_slight_tilt_keeps_the_openings_and_their_order(self):
        for degrees in [0.2, 1, 2, 5, 10]:
            way = np.array([np.sin(np.radians(degrees)), 0, np.cos(np.radians(degrees))])
            for resolution in [12, 40]:
                with self.subTest(degrees=degrees, resolution=resolution):
                    shapes.save_stl("v.stl", shapes.along(way, shapes.pipe(2, 12)))
                    ran = self.lbm(f"--vessel v.stl --units mm --resolution {resolution} --steps 0")
                    self.assert_ends(ran["openings"], [0 * way, 12 * way], [way, -way], 4, 0.04)

    def test_the_flat_walls_of_an_oblique_duct_are_no_ends(self):
        for sides in [3, 4, 6, 8]:
            found = self.openings(shapes.along(WAY, shapes.pipe(2, 12, sides=sides)))
            area = sides * 2 * np.sin(2 * np.pi / sides)
            self.assert_ends(found, [0 * WAY, 12 * WAY], [WAY, -WAY], (4 * area / np.pi) ** 0.5)

    def test_a_slanted_cut_is_an_end_and_a_step_or_a_dome_is_none(self):
        slanted = shapes.pipe(2, 12)
        slanted[..., 2] += (slanted[..., 2] > 6) * 1.4 * slanted[..., 0]
        self.assertEqual(len(self.openings(slanted)), 2)
        for triangles in [
            shapes.revolve([1, 1, 2, 2], [0, 5, 5, 12]),
            np.r_[shapes.pipe(1, 6), shapes.pipe(2, 7) + [0, 0, 5]],
            np.r_[shapes.pipe(2, 12), shapes.sphere(2.5, [3, 0, 6])],
        ]:
            self.assertEqual(len(self.openings(shapes.along(WAY, triangles))), 2)

    def test_a_capped_oblique_branch_carries_its_share(self):
        shapes.save_stl("v.stl", shapes.fork(1, 5, [(0, 0, -1), (1, 0.4, 1), (-1, -0.4, 1)]))
        ran = self.lbm(f"{VESSEL} --flow-rate 1e-7 --precision f32")
        assert_allclose([one["inflow"] for one in ran["openings"]], [1e-7, -5e-8, -5e-8], 1e-3)

    def test_public_vessels_have_all_their_openings(self):
        for name, count in [("bifurcation", 3), ("SixBranch", 6), ("aorta3d", 3)]:
            ran = self.lbm(f"--vessel {self.public(f'vessels/{name}.stl')} --units mm --steps 0")
            self.assertEqual((len(ran["openings"]), ran["warnings"]), (count, []))

    def test_a_rounded_end_is_in_doubt_until_the_case_file_decides(self):
        branch = shapes.along((1, 0, 1), rounded_pipe(1.5, 8, 0.5)) + [0, 0, 5]
        triangles = np.r_[shapes.pipe(2, 14), branch]
        shapes.save_stl("v.stl", triangles)
        self.assert_fails(2, VESSEL, "at (5.6", "10.66)", "no sharp rim", "[[opening]]")
        at = "[[opening]]\ncentre = [5.66, 0, 10.66]\n"
        self.assertEqual(len(self.openings(triangles, case=f'{at}role = "wall"')), 2)
        *_, added = self.openings(triangles, case=f'{at}role = "outlet"')
        assert_allclose(added["diameter"], 3e-3, 0.01)
        assert_allclose(added["normal"], [-(0.5**0.5), 0, -(0.5**0.5)], 0, 0.02)

    def test_a_large_hole_in_the_wall_is_in_doubt_and_a_small_one_is_closed(self):
        tube = shapes.revolve(np.full(49, 2), np.linspace(0, 12, 49), sides=48)
        distances = np.linalg.norm(tube.mean(axis=1) - [2, 0, 6], axis=1)
        shapes.save_stl("v.stl", tube[distances > 1.2])
        self.assert_fails(2, VESSEL, "the hole at (1.8", "may be an end or a flaw")
        case = "[[opening]]\ncentre = [2, 0, 6]"
        self.assertEqual(len(self.openings(tube[distances > 1.2], case=case)), 3)
        self.assertEqual(len(self.openings(tube[distances > 0.3])), 2)

    def test_an_end_that_the_cells_or_the_box_cannot_hold_is_named(self):
        twig = shapes.along((1, 0, 1), shapes.pipe(0.2, 5, sides=16)) + [0, 0, 4]
        shapes.save_stl("v.stl", np.r_[shapes.pipe(2, 12), twig])
        self.assert_fails(2, VESSEL, "at (3.54, 0, 7.54)", "--resolution")
        shapes.save_stl("v.stl", shapes.along((1, 0, 1), shapes.pipe(2, 12)))
        self.assert_fails(2, f"{VESSEL} --box=-9,-9,0,99,9,99", "at (0, 0, 0)", "outside --box")

    def test_a_case_file_cuts_a_vessel_whichever_way_its_normals_point(self):
        capsule = np.r_[shapes.pipe(2, 16), shapes.sphere(2.02, 0), shapes.sphere(2.02, [0, 0, 16])]
        shapes.save_stl("v.stl", shapes.along(WAY, capsule))
        self.assert_fails(2, VESSEL, "no opening", "[[opening]]")
        for sign in [1, -1]:
            Path("c.toml").write_text(
                f"[[opening]]\ncentre = {(3 * WAY + [0.3, 0, -0.1]).tolist()}\nnormal = [{sign}, {2 * sign}, {3 * sign}]\npressure = 5\n"
                f'[[opening]]\ncentre = {(13 * WAY).tolist()}\nnormal = [1, 2, 3]\nrole = "inlet"'
            )
            ran = self.lbm(f"{VESSEL} --case c.toml --flow-rate 1e-7 --precision f32")
            self.assert_ends(ran["openings"], [3 * WAY, 13 * WAY], [WAY, -WAY])
            outlet, inlet = ran["openings"]
            assert_allclose(
                [inlet["inflow"], outlet["inflow"], outlet["pressure"]], [1e-7, -1e-7, 5], 1e-3
            )
            assert_allclose(
                inlet["pressure"] - 5, 8 * 3.5e-3 * 1e-7 * 0.01 / (np.pi * 2e-3**4), 0.04
            )

    def test_an_inflow_follows_the_normal_that_is_given(self):
        case = "[[opening]]\ncentre = [0, 0, 0]\nnormal = [-1, 0, -2]"
        inlet, _ = self.openings(shapes.pipe(2, 12), case=case)
        assert_allclose(inlet["normal"], np.array([1, 0, 2]) / 5**0.5)
        ran = self.lbm(f"{VESSEL} --case c.toml --re 30 --probe 0,0,0.2 --precision f32")
        ux, _, uz = ran["probes"][0]["velocity"]
        assert_allclose(ux / uz, 0.45, 0.15)

    def test_two_inlets_share_the_flow_by_their_areas(self):
        triangles = np.r_[
            shapes.pipe(2, 12), shapes.along((1, 0, -1), shapes.pipe(1, 6)) + [0, 0, 7]
        ]
        case = "".join(
            f'[[opening]]\ncentre = {at}\nrole = "inlet"\n' for at in [[0, 0, 0], [4.24, 0, 2.76]]
        )
        self.openings(triangles, case=case)
        ran = self.lbm(f"{VESSEL} --case c.toml --flow-rate 1e-7 --precision f32")
        assert_allclose([one["inflow"] for one in ran["openings"]], [8e-8, -1e-7, 2e-8], 0.03)

    def test_an_opening_that_cannot_be_is_refused(self):
        shapes.save_stl("v.stl", shapes.pipe(2, 12))
        for text, cause in {
            "centre = [9, 9, 9]\nnormal = [0, 0, 1]": "neither in the fluid nor at an end",
            "centre = [0, 0, 6]": "needs a normal",
            'centre = [0, 0, 6]\nrole = "wall"': "no end there to close",
            "centre = [0, 0, 0]\nnormal = [1, 0, 0]": "more than 60 degrees",
            "centre = [0, 0, 0]\nnormal = [0, 0, 0]": "a normal that is not 0",
            "centre = [0, 0, 0]\n[[opening]]\ncentre = [0, 0.1, 0]": "given twice",
            'centre = [0, 0, 12]\nrole = "wall"': "only one opening",
            "normal = [0, 0, 1]": "needs a centre",
        }.items():
            Path("c.toml").write_text(f"[[opening]]\n{text}")
            self.assert_fails(2, f"{VESSEL} --case c.toml", cause)

    def test_a_thin_vessel_across_a_vast_box_pays_only_for_its_fluid(self):
        shapes.save_stl("v.stl", shapes.along((1, 1, 1), shapes.pipe(1, 500, sides=24)))
        flags = "--vessel v.stl --units mm --resolution 8 --precision f32 --probe 1,1,1 --re 10"
        first = self.lbm(f"{flags} --steps 40 --checkpoint c.npy")
        self.assertGreater(np.prod(first["size"]), 1e9)
        self.assertLess(first["memory_bytes"], 100 * first["fluid_cells"])
        self.assertEqual(np.load("c.npy").shape, (19, first["fluid_cells"]))
        resumed, whole = (
            self.lbm(f"{flags} --steps 80 {more}") for more in ["--restart c.npy", ""]
        )
        self.assertEqual(resumed["probes"], whole["probes"])
        self.assertGreater(whole["probes"][0]["pressure"], 0)
