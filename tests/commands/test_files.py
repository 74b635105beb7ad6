"""Outputs, series, checkpoints and progress."""

import os
import pty
import subprocess
import time
import xml.etree.ElementTree as xml
from pathlib import Path

import numpy as np
import shapes
from node import NodeTest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

WAKE = "cylinder --size 88,41 --re 20"
ENDLESS = "--steps 1000000000000"


def colours_of_cells(path, nx, ny):
    """The colours at the cells' centres in a figure, by y and x."""
    plot = np.array(Image.open(path), float)[56:-168, 104:-48][::-1]
    rows = (np.arange(ny) + 0.5) * plot.shape[0] / ny
    columns = (np.arange(nx) + 0.5) * plot.shape[1] / nx
    return plot[np.ix_(rows.astype(int), columns.astype(int))]


class FilesTest(NodeTest):
    def test_the_formats_show_one_flow(self):
        self.lbm(f"{WAKE} --steps 1500 -o f.npy -o f.vti -o f.png")
        density, u, v = np.load("f.npy")
        image = shapes.load_vti("f.vti")
        assert_array_equal(image["velocity"][0], np.stack([u, v, 0 * u], axis=2))
        assert_allclose(image["pressure"][0, ..., 0], (density - 1) / 3)
        assert_array_equal(image["origin"], 0.5)
        fluid = image["solid"][0, ..., 0] == 0
        pixels = colours_of_cells("f.png", 88, 41)
        self.assertGreater(np.corrcoef(pixels[fluid, 1], np.hypot(u, v)[fluid])[0, 1], 0.99)
        assert_array_equal(pixels[~fluid], 110)

    def test_vorticity_is_red_anticlockwise(self):
        self.lbm("channel --size 40,16 --picture vorticity -o f.png")
        red, _, blue = colours_of_cells("f.png", 40, 16)[:, 20].T
        assert_array_equal(red > blue, np.arange(16) >= 8)

    def test_a_restart_changes_no_bit_and_goes_on_with_the_series(self):
        self.lbm(f"{WAKE} --steps 700 --save-state whole.npy --forces whole.csv")
        flags = f"{WAKE} --checkpoint c --every 200 -o a&b.vti"
        self.lbm(f"{flags} --steps 333 --save-state part.npy")
        assert_array_equal(np.load("c"), np.load("part.npy"))
        ran = self.lbm(f"{flags} --steps 700 --restart c --save-state s.npy --forces s.csv")
        self.assertEqual(ran["steps"], 700)
        assert_array_equal(np.load("s.npy"), np.load("whole.npy"))
        self.assertEqual(Path("s.csv").read_text(), Path("whole.csv").read_text())

        frames = xml.parse("a&b.pvd").iter("DataSet")
        frames = {float(frame.get("timestep")): frame.get("file") for frame in frames}
        self.assertEqual(list(frames), [200, 400, 600])
        self.lbm(f"{WAKE} --steps 400 -o f.vti")
        self.assertEqual(Path(frames[400]).read_bytes(), Path("f.vti").read_bytes())

    def test_a_checkpoint_of_version_1_opens(self):
        with open("c", "wb") as file:
            np.save(file, np.full((9, 4, 4), 1 / 9))
            file.write(b"hetd-checkpoint 1 40 ")
            file.write(b"5340fc4b4ee1be9984bb1e6844a2319f85d67e200fa97aee2a6db84e2a5e4265\n")
            file.write(b"step,fx,fy,fz\n20,1.5,0,0\nend\n")
        self.assertEqual(self.lbm("cavity --re 1 --restart c --steps 42")["steps"], 42)

    def test_a_restart_in_f32_keeps_the_digits_that_a_state_lacks(self):
        flags = "channel --size 4,12 --force 1e-9,0 --tau 1 --precision f32"
        self.lbm(f"{flags} --steps 101 -o whole.npy")
        self.lbm(f"{flags} --steps 33 --checkpoint c --save-state s.npy")
        assert_array_equal(np.load("c"), np.load("s.npy"))
        self.lbm(f"{flags} --steps 101 --restart c -o parts.npy")
        assert_array_equal(np.load("parts.npy"), np.load("whole.npy"))
        Path("cut").write_bytes(Path("c").read_bytes()[:-9])
        self.assert_fails(2, f"{flags} --restart cut", "truncated")

    def test_only_a_whole_checkpoint_of_the_same_case_restarts(self):
        self.lbm(f"{WAKE} --steps 50 --checkpoint c --save-state s.npy")
        self.assert_fails(2, f"{WAKE} --restart s.npy", "s.npy", "no checkpoint", "--init")
        self.assert_fails(2, f"{WAKE} --restart c --steps 49", "at step 50")
        self.assert_fails(2, "cylinder --re 21 --restart c", "another case")
        self.assert_fails(2, "cylinder --size 90,41 --restart c", "88 x 41", "90 x 41")
        self.assertEqual(self.lbm("cylinder --re 21 --init c --steps 3")["steps"], 3)
        Path("cut").write_bytes(Path("c").read_bytes()[:-9])
        self.assert_fails(2, f"{WAKE} --restart cut", "cut", "truncated")

    def test_a_timeout_leaves_a_checkpoint_and_nothing_else(self):
        self.assert_fails(1, f"{WAKE} {ENDLESS} --timeout 0.2 -o f.vti", "timed out")
        ran = self.node.run(f"lbm {WAKE} {ENDLESS} --timeout 0.2 -o f.vti --checkpoint c")
        self.assertEqual((ran.returncode, os.listdir()), (1, ["c"]))

    def test_a_killed_run_showed_its_progress_and_can_restart(self):
        ours, theirs = pty.openpty()
        command = self.node.command(f"lbm cavity {ENDLESS} --checkpoint c --checkpoint-every 0.1")
        with subprocess.Popen(command, stderr=theirs) as process:
            os.close(theirs)
            shown = b""
            while b" left" not in shown:
                shown += os.read(ours, 1000)
            while not os.path.exists("c"):
                time.sleep(0.01)
            process.kill()
        os.close(ours)
        self.assertRegex(shown.decode(), r"(?s)tau 0.884.*step \d+, \d+ MLUP/s, \w+ left")
        step = int(Path("c").read_bytes().split(b"hetd-checkpoint")[1].split()[1])
        self.lbm(f"cavity --restart c --steps {step + 1} -o a.npy")
        self.lbm(f"cavity --steps {step + 1} -o b.npy")
        assert_array_equal(np.load("a.npy"), np.load("b.npy"))

    def test_a_flow_that_is_not_yet_steady_says_so(self):
        ran = self.lbm("cavity --size 32,32 --steady 1e-9 --steps 1000")
        self.assertEqual((ran["steady"], ran["steps"]), (False, 1000))
        self.assertIn("not steady", ran["warnings"][0])
