"""Bad input gets its cause, and leaves no file."""

from pathlib import Path

import numpy as np
import shapes
from node import NodeTest
from PIL import Image


class RefusalTest(NodeTest):
    def test_flags(self):
        for flags, text in {
            "cavity --tau 0.5": "above 1/2",
            "--size 8,8 --tau -1 --steps 1": "above 1/2",
            "cavity --re 1e300": "above 1/2",
            "cavity --re 1 --tau 1 --velocity 0.1": "at most two",
            "cavity --size 8": "2 to 3 whole numbers",
            "cavity --size 8,0": "from 1 up",
            "cavity --force 1,2,3": "one component for each",
            "cavity --flow-rate 1": "need --vessel",
            "cavity --fit 1": ".stl",
            "cavity --forces f.csv": "needs a solid",
            "cavity -o f.txt": ".vti, .vtp, .png or .npy",
            "cavity -o no/f.vti": "folder",
            "cavity --solid m.jpg": ".npy, .png or .stl",
            "cavity --solid m.npy": "m.npy",
            "pipe": "cavity or channel",
            "--size 8,8 --re 4 --steps 1": "need a preset",
            "--size 8,8": "how long",
            "": "name a preset",
        }.items():
            with self.subTest(flags):
                self.assert_fails(2, f"{flags} -o out.vti", text)

    def test_a_lattice_larger_than_memory(self):
        self.assert_fails(2, "cylinder --size 100000,100000,100000", "needs", "bytes", "memory")
        shapes.save_stl("p.stl", shapes.pipe(2, 20))
        self.assert_fails(
            2, "--vessel p.stl --units mm --resolution 1e5", "p.stl", "needs", "memory"
        )

    def test_an_unstable_lattice(self):
        flags = "cavity --size 24,24 --velocity 0.5 --tau 0.5001 --steps 100000 -o f.npy"
        flags += " --collision bgk"
        self.assert_fails(1, flags, "unstable at step", "tau = 0.5001", "Mach number 0.866")

    def test_an_inlet_that_reaches_no_outlet(self):
        mask = np.zeros((10, 30), bool)
        mask[:, 12] = True
        np.save("m.npy", mask)
        self.assert_fails(2, "cylinder --solid m.npy", "not reach", "290 fluid and 10 solid")

    def test_states_and_masks(self):
        state = np.full((9, 4, 5), 0.1)
        np.save("good.npy", state)
        np.save("rank.npy", state[:8])
        np.save("complex.npy", state + 0j)
        np.save("wide.npy", np.zeros((4, 6)))
        np.save("full.npy", np.ones((4, 5)))
        state[2, 3, 1] = np.inf
        np.save("inf.npy", np.asfortranarray(state))
        Image.new("L", (5, 4)).save("cut.png")
        Path("cut.png").write_bytes(Path("cut.png").read_bytes()[:45])
        for flags, texts in {
            "--init rank.npy": ["rank.npy", "(8, 4, 5)"],
            "--init complex.npy": ["complex.npy", "are complex"],
            "--init inf.npy": ["inf.npy", "cell [2, 3, 1]"],
            "--init good.npy --solid wide.npy": ["wide.npy", "6 x 4", "5 x 4"],
            "--solid full.npy": ["0 fluid and 20 solid"],
            "--solid cut.png": ["cut.png", "PNG"],
        }.items():
            with self.subTest(flags):
                self.assert_fails(2, f"{flags} --steps 1", *texts)

    def test_surfaces(self):
        pipe = shapes.pipe(2, 5, sides=4)
        text, broken = shapes.ascii_stl(pipe), pipe.copy()
        broken[2, 1, 1] = np.nan
        for content, cause in [
            (b"", "no triangles"),
            (shapes.binary_stl(pipe)[:-60], "declares 16 triangles, and holds 14"),
            (shapes.binary_stl(pipe) + bytes(50), "more than the 16"),
            (shapes.binary_stl(broken), "triangle 3"),
            (shapes.ascii_stl(broken).encode(), "line 19"),
            (text.replace(".", ",").encode(), "line 4"),
            (text[: text.index("endsolid")].encode(), "truncated"),
            (text.encode("utf-16"), "UTF-16"),
            (shapes.binary_stl(pipe - 100), "--fit"),
            (shapes.binary_stl(pipe * 1e30), "2^32 cells"),
        ]:
            with self.subTest(cause):
                Path("s.stl").write_bytes(content)
                self.assert_fails(2, "cavity --size 8,8,8 --solid s.stl", "s.stl", cause)

    def test_case_files_that_would_exhaust_the_parser(self):
        key = "a." * 200_000 + "a"
        for content, cause in [
            (f"{key} = 1", "line 1: a dotted key"),
            (f"\n[{key}]", "line 2: a dotted key"),
            (f"x = {{ {key} = 1 }}", "dotted key"),
            ("'#' . " * 50_000 + "a = 1", "dotted key"),
            (f'x = """\n"#\\""""" \n{key} = 1', "line 3: a dotted key"),
            ("x = " + "[" * 200_000, "line 1"),
            ("".join(f"a{i}.b=1\n" for i in range(300_000)), "100000 tables"),
        ]:
            with self.subTest(content[:20]):
                Path("c.toml").write_text(content)
                self.assert_fails(2, "cavity --case c.toml", "c.toml", cause)

    def test_case_files(self):
        for content, cause in {
            "tua = 1": 'line 1: the key "tua"',
            "\ntau = 0.4": "line 2: tau",
            "tau = ": "line 1",
            "size = [[8], 8]": "size",
            '[sides]\nx_low = "inlet"': "line 2: an inlet",
            '[sides]\nx_low = "periodic"': "c.toml: only one side in x",
            '[sides]\nz_low = "wall"': "no z",
            "[inflow]\nwaveform = [1, 2]": "needs a period",
            "[inflow]\nramp = 5": "needs an inlet",
            "[[obstacle]]\nradius = 1": "needs a centre",
            "[[obstacle]]\nradius = 1\ncentre = [-9, 0]": "covers no cell",
        }.items():
            with self.subTest(content):
                Path("c.toml").write_text(content)
                self.assert_fails(2, "cavity --case c.toml", cause)
