"""Flows in a box: states, masks, solids and case files."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import shapes
from node import NodeTest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

PAIRS = {
    2: [(1, 0), (0, 1), (1, 1), (1, -1)],
    3: [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1), (0, 1, 1)]
    + [(1, -1, 0), (1, 0, -1), (0, 1, -1)],
}
WEIGHTS = {2: [4 / 9, 1 / 9, 1 / 36], 3: [1 / 3, 1 / 18, 1 / 36]}


def directions(dimensions):
    moving = [sign * np.array(pair) for pair in PAIRS[dimensions] for sign in (1, -1)]
    c = np.array([[0] * dimensions, *moving])
    return c, np.array(WEIGHTS[dimensions])[abs(c).sum(axis=1)].reshape(-1, *[1] * dimensions)


def step(f, solid, tau):
    c, w = directions(solid.ndim)
    axes = range(solid.ndim)[::-1]
    g = np.empty_like(f)
    for k, shift in enumerate(c):
        back = f[np.flatnonzero((c == -shift).all(axis=1))[0]]
        g[k] = np.where(np.roll(solid, shift, axes), back, np.roll(f[k], shift, axes))
    rho = g.sum(axis=0)
    u = np.tensordot(c.T, g, 1) / rho
    cu = np.tensordot(c, u, 1)
    return g + (w * rho * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * (u * u).sum(axis=0)) - g) / tau


class StateTest(NodeTest):
    devices = "cpu,opencl"

    def test_a_flow_on_a_device_does_not_wait_for_a_drained_cpu(self):
        self.node.het("drain cpu0")
        self.addCleanup(self.node.het, "resume cpu0")
        self.assertEqual(self.lbm("cavity --size 16,16 --steps 2 --on opencl")["steps"], 2)

    def test_agrees_with_numpy(self):
        random = np.random.default_rng(1)
        for shape, steps, stored in [((19, 23), 7, ">f8"), ((17, 5, 11), 4, "<f8")]:
            c, w = directions(len(shape))
            solid = random.random(shape) < 0.2
            f = w * random.uniform(0.9, 1.1, (len(c), *shape))
            order = "F" if len(shape) == 3 else "C"
            np.save("in.npy", np.where(solid, np.nan, f).astype(stored, order))
            np.save("mask.npy", (-3 * solid).astype("i2", order))
            for _ in range(steps):
                f = step(f, solid, 0.7)
            fields = np.stack([f.sum(axis=0), *np.tensordot(c.T, f, 1) / f.sum(axis=0)])
            for on, slabs in [("cpu", 1), ("cpu", 3), ("opencl", 2), ("cpu,opencl", 4)]:
                with self.subTest(shape=shape, on=on):
                    ran = self.lbm(
                        f"--init in.npy --solid mask.npy --tau 0.7 --steps {steps} --on {on} "
                        f"--slabs {slabs} --save-state out.npy -o fields.npy --policy first-free"
                    )
                    self.assertEqual(ran["steps"], steps)
                    self.assertEqual(len(ran["tasks_by_device"]), len(on.split(",")))
                    for name, expected in [("out.npy", f), ("fields.npy", fields)]:
                        assert_allclose(np.load(name)[:, ~solid], expected[:, ~solid], 0, 1e-12)


class SolidTest(NodeTest):
    def solid(self, flags):
        self.lbm(f"{flags} --steps 0 -o f.vti")
        return shapes.load_vti("f.vti")["solid"][..., 0] == 1

    def test_a_solid_may_come_in_an_archive_of_any_name(self):
        mask = np.zeros((6, 8), bool)
        mask[2:4, 3] = True
        np.savez_compressed("m.npz", mask)
        Image.fromarray(~mask[::-1]).save("m.png")
        Path("m.png.gz").write_bytes(gzip.compress(Path("m.png").read_bytes()))
        shapes.save_stl("part.stl", shapes.brick([3, 2, -1], [4, 4, 1]))
        with zipfile.ZipFile("download.zip", "w") as archive:
            archive.write("part.stl")
        for name in ["m.npz", "m.png.gz", "download.zip"]:
            assert_array_equal(self.solid(f"--size 8,6 --solid {name}")[0], mask)

    def test_a_picture_is_dark_where_solid_with_y_upward(self):
        dark = np.random.default_rng(2).random((6, 9)) < 0.4
        grey = Image.fromarray(np.where(dark, 90, 170).astype("u1"))
        ink = Image.new("RGBA", grey.size)
        ink.putalpha(Image.fromarray(255 * dark.astype("u1")))
        deep = Image.fromarray(np.where(dark, 23000, 43000).astype("u2"))
        plain = Image.fromarray(~dark)
        for picture in [grey, grey.convert("RGB"), grey.convert("P"), ink, deep, plain]:
            with self.subTest(picture.mode):
                picture.save("m.PNG")
                assert_array_equal(self.solid("--solid m.PNG")[0], dark[::-1])
        assert_array_equal(self.solid("--solid m.PNG --size 9,6,2"), [dark[::-1]] * 2)

    def test_a_surface_is_solid_inside_however_it_was_saved(self):
        ball = shapes.sphere(5.2, [8.5, 7.5, 6.5])  # Lines of cells pass through its vertices.
        z, y, x = np.indices((13, 15, 17))
        inside = (x - 8) ** 2 + (y - 7) ** 2 + (z - 6) ** 2 < 5.2**2
        flipped = ball.copy()
        flipped[::3] = flipped[::3, ::-1]
        text = shapes.ascii_stl(ball)
        forms = {
            "binary": shapes.binary_stl(ball, b"solid, as some programs begin"),
            "ascii": text.encode(),
            "windows": text.upper().replace("\n", "\r\n").strip().encode("utf-8-sig"),
            "two solids": (shapes.ascii_stl(ball[:99]) + shapes.ascii_stl(ball[99:])).encode(),
            "flipped": shapes.binary_stl(flipped),
            "holes": shapes.binary_stl(np.delete(ball, np.s_[::50], axis=0)),
            "overlap": shapes.binary_stl(np.r_[ball, shapes.sphere(2, [8, 8, 8])]),
        }
        for form, content in forms.items():
            with self.subTest(form):
                Path("b.stl").write_bytes(content)
                assert_array_equal(self.solid("--solid b.stl --size 17,15,13"), inside)
        assert_array_equal(self.solid("--solid b.stl --size 17,15")[0], inside[6])
        shapes.save_stl("far.stl", 1e-3 * ball - 1)
        assert_array_equal(self.solid("--solid far.stl --size 17,15,13 --fit 0.8"), inside)

    def test_an_array_of_spheres_has_hasimotos_drag(self):
        """The walls lie between cells, so a staircase would miss by several percent."""
        size, radius, force = 24, 4.3, 1e-6
        shapes.save_stl("b.stl", shapes.sphere(radius, [12, 12, 12]))
        Path("b.toml").write_text(f"[[obstacle]]\ncentre = [12, 12, 12]\nradius = {radius}")
        part = 4 / 3 * np.pi * (radius / size) ** 3
        hindrance = 1 / (1 - 1.7601 * part ** (1 / 3) + part - 1.5593 * part**2)
        for solid in ["--solid b.stl", "--case b.toml"]:
            ran = self.lbm(
                f"{solid} --size 24,24,24 --force {force},0,0 --tau 0.8 --steady 1e-4 -o f.npy"
            )
            assert_allclose(ran["force"], [force * ran["fluid_cells"], 0, 0], 2e-3, 1e-5)
            stokes = 6 * np.pi * 0.1 * radius * np.load("f.npy")[1].mean()
            assert_allclose(force * size**3 / stokes, hindrance, 0.02)


class ThinWallTest(NodeTest):
    def test_a_fin_between_centres_drags_as_one_that_covers_them(self):
        """In a periodic row of fins, one that has moved half a cell is in the same flow."""
        speeds = []
        for middle in [20.5, 20]:
            shapes.save_stl("f.stl", shapes.brick([middle - 0.15, 10, -1], [middle + 0.15, 30, 1]))
            flags = "--size 40,40 --force 1e-6,0 --tau 0.8 --steady 1e-4 -o f.npy"
            ran = self.lbm(f"--solid f.stl {flags}")
            assert_allclose(ran["force"][0], 1e-6 * ran["fluid_cells"], 1e-3)
            speeds.append(np.load("f.npy")[1].mean())
        assert_allclose(speeds[1], speeds[0], 0.05)

    def test_a_fin_sets_the_length_of_an_obstacle(self):
        shapes.save_stl("f.stl", shapes.brick([19.85, 10, -1], [20.15, 20, 1]))
        ran = self.lbm("cylinder --size 60,30 --solid f.stl --re 10 --steps 0")
        assert_allclose(ran["tau"], 0.5 + 3 * 0.05 * 10 / 10)

    def test_a_released_checkpoint_goes_on_without_the_fin_that_it_lacked(self):
        body, fin = (
            shapes.brick([8.3, 6.3, -1], [11.7, 9.7, 1]),  # No link crosses its corners.
            shapes.brick([9.85, 12.2, -1], [10.15, 17, 1]),
        )
        shapes.save_stl("f.stl", np.r_[body, fin])
        shapes.save_stl("body.stl", body)
        with open("c", "wb") as file:
            np.save(file, directions(2)[1] * np.ones((20, 30)))
            file.write(b"hetd-checkpoint 1 0 ")
            file.write(b"ec536fae8a4534286cf80d5668a3eb9859ad952fc61f30ef8aac537ce814af39\n")
            file.write(b"step,fx,fy,fz\nend\n")
        flags = "cylinder --size 30,20 --restart c --steps 50"
        ran = self.lbm(f"{flags} --re 5 --solid f.stl -o f.npy")
        self.assertIn("no walls thinner than a cell", "".join(ran["warnings"]))
        self.lbm(f"{flags} --re 5 --solid body.stl -o body.npy")
        assert_array_equal(np.load("f.npy"), np.load("body.npy"))
        self.assert_fails(2, f"{flags} --re 6 --solid f.stl", "another case")

    def test_a_plate_or_a_sheet_is_a_channels_wall_where_it_lies(self):
        for low, high in [(3.7, 4), (4.2, 4.2), (4.5, 4.5)]:
            plate = shapes.brick([-1, low, -1], [5, high, 5])
            if low == high:
                plate = plate[[0, 4]]
            shapes.save_stl("p.stl", plate)
            for size in ["4,20", "4,20,3"]:
                with self.subTest(low=low, size=size):
                    force = "1e-6,0,0"[: len(size) + 2]
                    flags = f"--size {size} --force {force} --tau 0.9 --steps 4000"
                    self.lbm(f"--solid p.stl {flags} -o f.npy")
                    u = np.load("f.npy")[1].reshape(-1, 20, 4)[0, 5:, 1]
                    y = np.arange(5, 20) + 0.5
                    exact = 1e-6 * (y - high) * (low + 20 - y) / (2 * 0.4 / 3)
                    assert_allclose(u, exact, 0, 0.01 * exact.max())

    def test_nothing_passes_an_oblique_sheet(self):
        for low, high in [(8.3, 14.9), (8, 20)]:  # The second runs through centres.
            sheet = np.array([[low, 0, -1], [high, 12, -1], [high, 12, 1], [low, 0, 1]])
            shapes.save_stl("s.stl", sheet[[[0, 1, 2], [0, 2, 3]]])
            self.assert_fails(2, "cylinder --size 30,12 --solid s.stl", "does not reach")
            Path("c.toml").write_text('[sides]\nx_low = "wall"\nx_high = "wall"')
            _, weights = directions(2)
            y, x = np.indices((12, 30)) + 0.5
            is_left = x < low + (high - low) * y / 12
            np.save("in.npy", weights * np.where(is_left, 1.1, 1))
            flags = "--case c.toml --force 0,0 --tau 0.8 --init in.npy --steps 200 -o f.npy"
            self.lbm(f"channel --solid s.stl {flags}")
            assert_allclose(np.load("f.npy")[0], np.where(is_left, 1.1, 1), 1e-12)

    def test_nothing_passes_a_line_of_single_cells(self):
        y, x = np.indices((40, 48))
        k, j, i = np.indices((30, 30, 30))
        for name, level in [
            ("diagonal", x - y - 4),
            ("shallow", y - np.round(0.3 * x + 9)),
            ("stairs", np.round((y - 0.9 * x + 1) / np.hypot(1, 0.9))),
            ("ring", np.round(np.hypot(x - 20.3, y - 19.6)) - 14),
            ("sheet", i + j + k - 44),
        ]:
            with self.subTest(name):
                sides = [
                    f'{a}_{end} = "wall"' for a in "xyz"[: level.ndim] for end in ("low", "high")
                ]
                Path("c.toml").write_text("\n".join(["[sides]", *sides]))
                density = np.where(level < 0, 1.1, 1)
                np.save("in.npy", directions(level.ndim)[1] * density)
                np.save("wall.npy", level == 0)
                self.lbm("--case c.toml --solid wall.npy --init in.npy --steps 50 -o f.npy")
                assert_allclose(np.load("f.npy")[0][level != 0], density[level != 0], 1e-12)

    def test_a_line_is_closed_through_periodic_sides(self):
        y, x = np.indices((24, 24))
        level = (x - y) % 24
        density = np.where(level < 12, 1.1, 1)
        np.save("in.npy", directions(2)[1] * density)
        np.save("wall.npy", level % 12 == 0)
        self.lbm("--solid wall.npy --init in.npy --steps 50 -o f.npy")
        assert_allclose(np.load("f.npy")[0][level % 12 != 0], density[level % 12 != 0], 1e-12)

    def test_a_curved_sheet_is_not_filled(self):
        turns = 16.2 + 12.1j + 7 * np.exp(1j * np.linspace(0.5, 1.5, 13) * np.pi)
        low, high = ([(p.real, p.imag, z) for p in turns] for z in (-3, 3))
        strip = [[low[i], low[i + 1], high[i + 1]] for i in range(12)]
        strip += [[low[i], high[i + 1], high[i]] for i in range(12)]
        shapes.save_stl("s.stl", np.array(strip))
        ran = self.lbm("cylinder --size 48,24 --tau 0.8 --steps 600 --solid s.stl -o f.npy")
        self.assertEqual((ran["fluid_cells"], ran["warnings"]), (48 * 24, []))
        # The fluid just behind it stands still.
        self.assertLess(abs(np.load("f.npy")[1, 12, 10]), 0.002)

    def test_a_part_that_no_link_meets_is_named(self):
        wire = shapes.brick([3.6, 3.1, 0], [3.7, 3.2, 8])
        shapes.save_stl("w.stl", np.r_[wire, shapes.sphere(2, [9, 4, 4])])
        (warning,) = self.lbm("--size 12,8,8 --solid w.stl --steps 0")["warnings"]
        self.assertIn("(3.65, 3.15, 4)", warning)


class SinglePrecisionTest(NodeTest):
    devices = "cpu,opencl"

    def test_a_small_force_gives_a_slits_permeability(self):
        for on, force in [("cpu", 1e-8), ("cpu", 1e-14), ("opencl", 1e-8)]:
            flags = f"--force {force},0 --tau 1 --precision f32 --collision trt --on {on}"
            ran = self.lbm(f"channel --size 4,12 {flags} -o f.npy --save-state s.npy")
            self.assertTrue(ran["steady"])
            # The centres of 12 cells sample a parabola whose mean is H²/12.
            assert_allclose(np.load("f.npy")[1].mean() / 6 / force, 12 + 1 / 24, 1e-4)
            state = np.load("s.npy")
            self.assertEqual(state.dtype, "f4")
            assert_allclose(state, np.broadcast_to(directions(2)[1], state.shape), 1e-5)

    def test_a_small_drop_in_pressure_drives_the_flow_of_f64(self):
        Path("c.toml").write_text("""
            [sides]
            x_low = { kind = "outlet", density = 1.0000001 }
            x_high = "outlet"
            y_low = "wall"
            y_high = "wall"
            [[obstacle]]
            centre = [10, 6]
            radius = 2.3
        """)
        flags = "--case c.toml --size 20,12 --steps 2000 --precision"
        single, double = (self.lbm(f"{flags} {kind}")["force"][0] for kind in ["f32", "f64"])
        assert_allclose(single, double, 1e-3)


class CaseFileTest(NodeTest):
    def test_a_creeping_flow_does_not_slip(self):
        for re in [1, 0.01]:
            ran = self.lbm(f"channel --size 2,32 --re {re} -o f.npy")
            self.assertEqual(ran["warnings"], [])
            assert_allclose(
                [ran["reynolds"], np.load("f.npy")[1].max()], [re, ran["velocity"]], 2e-3
            )
        # Stokes flow returns at 0.208 of the lid's speed.
        ran = self.lbm("cavity --size 48,48 --re 1 -o f.npy")
        assert_allclose(np.load("f.npy")[1, :, 24].min(), -0.208 * ran["velocity"], 0.04)
        ran = self.lbm("channel --size 2,32 --re 1 --velocity 0.05")
        self.assertIn("slips along walls, by about 18%", ran["warnings"][0])

    def test_a_released_checkpoint_of_a_creeping_flow_keeps_its_speed(self):
        with open("c", "wb") as file:
            np.save(file, directions(2)[1] * np.ones((32, 2)))
            file.write(b"hetd-checkpoint 1 0 ")
            file.write(b"8efb999133fe071605dd912a49ba011fc790511342f6c9d9a72b198c37fa6795")
            file.write(b"\nstep,fx,fy,fz\nend\n")
        ran = self.lbm("channel --re 1 --restart c --steps 2")
        self.assertEqual(ran["velocity"], 0.05)
        self.assertIn("earlier version", "".join(ran["warnings"]))

    def test_choices_may_have_any_letter_case(self):
        text = 'preset = "Channel"\ncollision = "TRT"\n[sides]\ny_low = { kind = "Wall" }\n'
        Path("upper.toml").write_text(text)
        Path("lower.toml").write_text(text.lower())
        flags = "--steps 9 --precision F32 --on CPU --policy First-Free --class Normal"
        self.lbm(f"--case upper.toml {flags} -o upper.npy")
        self.lbm(f"--case lower.toml {flags.lower()} -o lower.npy")
        self.assertEqual(Path("upper.npy").read_bytes(), Path("lower.npy").read_bytes())

    def test_dots_outside_keys_are_not_limited(self):
        dots = "." * 99
        waveform = ", ".join(["1.5"] * 50_000)
        Path("c.toml").write_text(f"# it's {dots}\n[inflow]\nperiod = 9e9\nwaveform = [{waveform}]")
        self.assertEqual(self.lbm("cylinder --size 44,20 --case c.toml --steps 2")["steps"], 2)

    def test_a_moving_wall_shears_and_flags_win(self):
        Path("c.toml").write_text(
            "size = [3, 10]\ntau = 0.9\nsteps = 5\n"
            '[sides]\ny_low = "wall"\ny_high = { velocity = [0.04, 0] }\n'
        )
        self.assertEqual(self.lbm("--steps 4000 --case c.toml -o f.npy")["tau"], 0.9)
        assert_allclose(np.load("f.npy")[1, :, 1], 0.004 * (np.arange(10) + 0.5), 1e-9)

    def test_curved_walls_conserve_mass(self):
        Path("c.toml").write_text("[[obstacle]]\ncentre = [20.3, 24.2]\nradius = 4.4")
        self.assertTrue(self.lbm("cavity --size 32,32 --case c.toml -o f.npy")["steady"])
        assert_allclose(np.load("f.npy")[0].mean(), 1, 1e-12)

    def test_a_pulsatile_inlet_follows_its_waveform(self):
        Path("c.toml").write_text("""
            size = [12, 10]
            [sides]
            x_low = { kind = "inlet", velocity = [0.001, 0], profile = "parabolic" }
            x_high = { kind = "outlet", density = 1.01 }
            y_low = "wall"
            y_high = "wall"
            [inflow]
            waveform = [1, 3, 2, 0]
            period = 40_000
        """)
        for steps, factor in [(10_000, 3), (15_000, 2.5), (45_000, 2)]:
            self.lbm(f"--case c.toml --steps {steps} -o f.npy")
            density, u, _ = np.load("f.npy")
            assert_allclose((density * u)[:, 4].mean(), 0.001 * factor, 0.01)
            assert_allclose(density[:, -1].mean(), 1.01, 1e-3)

    def test_a_mask_takes_the_cylinders_place(self):
        mask = np.zeros((30, 90), bool)
        mask[11:19, 20:28] = True
        np.save("m.npy", mask)
        ran = self.lbm("cylinder --solid m.npy --re 8 --steps 4000 --forces f.csv")
        assert_allclose(ran["tau"], 0.5 + 3 * 0.05 * 8 / 8)
        assert_allclose(ran["drag"], ran["force"][0] / (0.5 * 0.05**2 * 8))
        self.assertGreater(ran["drag"], 1)
        self.assertLess(abs(ran["lift"]), 1e-9)
        self.assertNotIn("strouhal", ran)
        rows = np.loadtxt("f.csv", delimiter=",", skiprows=1)
        assert_array_equal(rows[-1], [ran["steps"], *ran["force"], 0])

    def test_the_presets_have_three_dimensions_too(self):
        for preset in ["channel", "cylinder", "taylor-green"]:
            self.lbm(f"{preset} --size 40,20 --re 5 --steps 51 -o 2.npy")
            self.lbm(f"{preset} --size 40,20,3 --re 5 --steps 51 -o 3.npy")
            assert_allclose(np.load("3.npy")[:3, 1], np.load("2.npy"), 0, 1e-6)
        self.lbm("cavity --size 9,9,9 --re 5 --steps 50 --precision f32 -o f.npy")
        u = np.load("f.npy")[1]
        self.assertEqual(u.dtype, "f4")
        self.assertGreater(u[4, -1, 4], 1.1 * u[0, -1, 4])
