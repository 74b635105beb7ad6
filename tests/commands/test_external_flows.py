"""Bodies in a stream: slip walls, SI units, and the choice of the collision."""

from pathlib import Path

import numpy as np
import shapes
from node import NodeTest
from numpy.testing import assert_allclose
from test_box import directions


class StreamTest(NodeTest):
    def test_a_uniform_stream_passes_slip_walls_unchanged(self):
        Path("c.toml").write_text(
            'size = [9, 6, 5]\n[sides]\ny_low = "slip"\ny_high = "slip"\nz_low = "slip"\n'
            'z_high = "slip"\nx_low = { kind = "inlet", velocity = [0.02, 0, 0] }\nx_high = "outlet"'
        )
        self.lbm("--case c.toml --steps 3001 -o f.npy")
        assert_allclose(np.load("f.npy").reshape(4, -1).T, [[1, 0.02, 0, 0]] * 270, 0, 1e-6)

    def test_si_units_scale_the_same_lattice(self):
        flags = "tunnel --size 96,64 --steps 600 --series s.csv --forces f.csv -o f.vti"
        plain = self.lbm(f"{flags} --re 20 --probe 50,30")
        air = "--speed 0.3 --length 1e-3 --density 1.2 --viscosity 1.8e-5"
        ran = self.lbm(f"{flags} {air} --probe 6.25e-3,3.75e-3")
        assert_allclose(
            [ran["reynolds"], ran["cell_size"], ran["drag"]], [20, 1e-3 / 8, plain["drag"]]
        )
        assert_allclose(ran["force"][0], ran["drag"] * 1.2 / 2 * 0.3**2 * 1e-3)
        assert_allclose(np.loadtxt("f.csv", delimiter=",", skiprows=1)[-1, 1], ran["force"][0])
        assert_allclose(
            ran["probes"][0]["velocity"], np.array(plain["probes"][0]["velocity"]) * 6, 1e-6
        )
        assert_allclose(np.loadtxt("s.csv", delimiter=",", skiprows=1)[-1, 0], 600 * 1e-3 / 8 / 6)
        assert_allclose(shapes.load_vti("f.vti")["spacing"], 1e-3 / 8)

    def test_a_body_keeps_its_own_coordinates(self):
        shapes.save_stl("b.stl", shapes.brick([100, 20, -5], [110, 30, 5]))
        water = "--speed 0.01 --density 1000 --viscosity 1e-3"
        ran = self.lbm(
            f"tunnel --size 120,40 --solid b.stl --units mm {water} --time 0.01 -o f.vti"
        )
        assert_allclose([ran["reynolds"], ran["cell_size"], ran["steps"]], [100, 1e-3, 2])
        image = shapes.load_vti("f.vti")
        cells = np.argwhere(image["solid"][0, ..., 0])[:, ::-1]
        assert_allclose(image["origin"][:2] + 1e-3 * cells.mean(axis=0), [0.105, 0.025])

    def test_si_units_that_are_given_in_part_are_refused(self):
        for flags, cause in {
            "--speed 1": "--length",
            "--speed 1 --length 1": "--density",
            "--speed 1 --length 1 --density 1": "--viscosity or --re",
            "--speed 1 --units mm --density 1 --re 5": "--solid",
            "--viscosity 1e-3": "--speed",
            "--time 1": "SI units",
        }.items():
            self.assert_fails(2, f"tunnel {flags}", cause)


class CollisionTest(NodeTest):
    def test_auto_leaves_bgk_until_the_cells_are_too_coarse_and_says_so(self):
        for re, collision in [(100, "bgk"), (1000, "cumulant")]:
            said = self.node.run(f"lbm cylinder --re {re} --steps 0").stderr
            self.assertEqual("subgrid model, since" in said, collision == "cumulant")
            self.assertEqual(self.lbm(f"cylinder --re {re} --steps 0")["collision"], collision)

    def test_a_fast_state_gets_the_cumulant_collision_and_keeps_it_in_a_restart(self):
        c, w = directions(2)
        u = 0.05 * np.sin(np.arange(16) * np.pi / 8)[:, None] * np.ones(16)
        np.save("in.npy", w * (1 + 3 * c[:, 0, None, None] * u))
        self.assertEqual(self.lbm("--init in.npy --tau 0.6 --steps 0")["collision"], "bgk")
        ran = self.lbm("--init in.npy --tau 0.501 --steps 0 --checkpoint c -o f.npy")
        assert_allclose(np.load("f.npy")[1], u, 0, 1e-15)
        self.assertEqual(
            [ran["collision"], self.lbm("--restart c --tau 0.501 --steps 2")["collision"]],
            ["cumulant"] * 2,
        )

    def test_a_checkpoint_of_bgk_goes_on_with_it(self):
        flags = "cylinder --size 44,20 --re 1000 --steps"
        self.lbm(f"{flags} 10 --collision bgk --checkpoint c")
        self.assertEqual(self.lbm(f"{flags} 20 --restart c")["collision"], "bgk")

    def test_an_instability_names_its_place_and_the_remedy(self):
        flags = (
            "cylinder --size 110,20 --re 5000 --collision bgk --speed 1 --length 0.01 --density 1"
        )
        self.assert_fails(
            1, flags, "went unstable at step", "cell (", ") mm,", "--collision cumulant"
        )

    def test_a_mask_that_is_mostly_solid_stores_only_its_fluid(self):
        y, x = np.indices((60, 40))
        np.save("m.npy", abs(x - 20 - 8 * np.sin(y * np.pi / 30)) > 5)
        flags = "--solid m.npy --force 0,1e-5 --steps 51"
        self.assertEqual(self.lbm(f"{flags} -o fluid.npy")["storage"], "fluid")
        self.lbm(f"{flags} --storage box -o box.npy")
        assert_allclose(np.load("fluid.npy"), np.load("box.npy"), 0, 1e-15)
