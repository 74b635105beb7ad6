"""Waveforms, outlets, and a vessel's results over time. validate.py checks their physics finely."""

from pathlib import Path

import numpy as np
import shapes
import womersley
from node import NodeTest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

VESSEL = "--vessel v.stl --units mm --precision f32"
TIMES = np.arange(40) * 0.02
FLOWS = 1e-7 * (0.6 + np.sin(2 * np.pi * TIMES / 0.8))


def table(heading, times=TIMES, flows=FLOWS, separator=","):
    return heading + "".join(f"{t:.9g}{separator}{q:.9g}\n" for t, q in zip(times, flows))


class WaveformTest(NodeTest):
    def setUp(self):
        super().setUp()
        shapes.save_stl("v.stl", shapes.pipe(1, 4))
        self.flags = f"{VESSEL} --resolution 6 --waveform q.csv"

    def inflows(self, text, more=""):
        Path("q.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        ran = self.lbm(f"{self.flags} --time 1.6 --series s.csv {more}")
        series = np.genfromtxt("s.csv", delimiter=",", names=True)
        assert_allclose(ran["period"], 0.8, 1e-6)
        return np.interp(0.8 + TIMES, series["time"], series["inflow_1"])

    def test_a_table_gives_its_flow_however_it_was_saved(self):
        uneven = np.r_[0:0.4:0.01, 0.4:0.801:0.02]
        for name, text in {
            "plain": table("time,flow\n"),
            "no heading": table("", separator=" "),
            "closed": table("t,q\n", np.r_[TIMES, 0.8], np.r_[FLOWS, FLOWS[0]]),
            "units": table("Time (ms),Flow (mL/s)\n", 1e3 * TIMES, 1e6 * FLOWS),
            "NumPy": table("# time [s] flow [L/min]\n", TIMES, 6e4 * FLOWS, " "),
            "snake": table("t_s,q_cm3_per_s\n", TIMES, 1e6 * FLOWS),
            "Excel": table("Zeit;Fluss (m³/s)\n", separator=";")
            .replace(".", ",")
            .replace("\n", "\r\n")
            .encode("utf-8-sig"),
            "swapped": table("Flow (mL/s),Time (ms)\n", 1e6 * FLOWS, 1e3 * TIMES),
            "among others": table("time,pressure (mm/Hg),flow\n", separator=",90,"),
            "later": table("", TIMES + 2.6, np.roll(FLOWS, -10)),
            "uneven": table("", uneven, np.interp(uneven, TIMES, FLOWS, period=0.8)),
        }.items():
            with self.subTest(name):
                assert_allclose(self.inflows(text), FLOWS, 0, 2e-9)

    def test_a_beat_that_rests_at_both_ends_has_its_period_with_or_without_a_last_row(self):
        for rows in (80, 81):
            times = 0.01 * np.arange(rows)
            for middle in (0.2, 0.4):
                beat = 1e-7 * np.exp(-(((times - middle) / 0.08) ** 2))
                Path("q.csv").write_text(table("", times, beat))
                assert_allclose(self.lbm(f"{self.flags} --steps 0")["period"], 0.8, 1e-6)

    def test_a_flow_rate_scales_a_shape(self):
        assert_allclose(
            self.inflows(table("", flows=-7e7 * FLOWS), "--flow-rate 6e-8"), FLOWS, 0, 2e-9
        )

    def test_a_series_may_not_replace_the_waveform(self):
        Path("q.csv").write_text(table(""))
        self.assert_fails(2, f"{self.flags} --series ./q.csv", "q.csv", "overwritten")
        self.assertEqual(Path("q.csv").read_text(), table(""))

    def test_means_say_what_they_cover(self):
        Path("q.csv").write_text(table(""))
        for more, text in [("", "over the last period"), ("--average 0.3", "as a mean over time")]:
            self.assertIn(text, self.node.run(f"lbm {self.flags} --time 1 {more}").stdout)

    def test_a_table_that_is_in_doubt_is_refused(self):
        for text, cause in {
            table("", flows=1e6 * FLOWS): "flow (mL/s)",
            table("", 1e3 * TIMES): "time (ms)",
            table("", flows=-FLOWS): "negative",
            table("", TIMES[::-1]): "must rise",
            table("time,speed (cm/s)\n"): "no unit of flow",
            "0,1e-7,3\n0.5,1e-7,4\n": "two columns",
            table("time,flow 1,flow 2\n", separator=",0,"): "just one",
            table("t,p,q\n", np.arange(70_000) * 1e-5, np.full(70_000, 1e-7), ",0,"): "66666 rows",
            "0,0\n0.5,0\n": "every flow is 0",
            "0,1e-7\n0.5,nan\n": "row 2",
            "0,1e-7\n0.5,x\n": "line 2",
        }.items():
            Path("q.csv").write_text(text)
            self.assert_fails(2, self.flags, "q.csv", cause)


class OutletTest(NodeTest):
    devices = "cpu,opencl"

    def setUp(self):
        super().setUp()
        shapes.save_stl("v.stl", shapes.fork(1, 3, [(0, 0, -1), (1, 0, 1), (-1, 0.2, 1)]))
        Path("q.csv").write_text(table("time,flow\n"))
        self.flags = f"{VESSEL} --resolution 7"

    def test_one_windkessel_is_periodic_from_its_second_beat(self):
        shapes.save_stl("v.stl", shapes.pipe(1, 4))
        proximal, compliance, distal = 1e10, 1e-11, 2e11
        load = f"--windkessel 2={proximal},{compliance},{distal} --pressure 2=1000"
        ran = self.lbm(
            f"{self.flags} --waveform q.csv {load} --time 1.6 --series s.csv --probe 0,0,3.7 --on cpu"
        )
        series = np.genfromtxt("s.csv", delimiter=",", names=True)
        last = series[series["time"] > 0.8]
        turn = 2j * np.pi / 0.8
        impedance = proximal + distal / (1 + turn * distal * compliance)
        mean = 1000 + 6e-8 * (proximal + distal)
        exact = mean + (1e-7 * impedance * np.exp(turn * last["time"])).imag
        assert_allclose([last["pressure_2"], last["probe_1_pressure"]], [exact, exact], 0.005)
        assert_allclose(ran["openings"][1]["pressure"], mean, 0.005)

    def test_a_restart_changes_no_result(self):
        loads = "--windkessel 2=1e10,1e-11,2e11 --resistance 3=1e11 --probe 0,0,-1"
        flags = f"{self.flags} --waveform q.csv {loads} --on cpu --time"
        self.lbm(f"{flags} 1 --series first.csv --checkpoint c")
        resumed = self.lbm(f"{flags} 2 --series a.csv -o a.vtp -o a.npy --restart c")
        whole = self.lbm(f"{flags} 2 --series b.csv -o b.vtp -o b.npy")
        for key in ["openings", "mean_wall_shear_stress", "probes", "warnings"]:
            self.assertEqual(resumed[key], whole[key])
        for kind in ["csv", "vtp", "npy"]:
            self.assertEqual(Path(f"a.{kind}").read_bytes(), Path(f"b.{kind}").read_bytes())
        self.assert_fails(2, f"{flags} 2 --restart c".replace("3=1e11", "3=2e11"), "another case")
        short = self.lbm(f"{flags} 1.2 --restart c -o a.vtp")
        (warning,) = set(short["warnings"]) - set(whole["warnings"])
        self.assertRegex(warning, r"a period that ended 0\.(19|2)\d* s before")

    def test_an_oblique_outlet_that_hardly_flows_stays_stable(self):
        shapes.save_stl("y.stl", shapes.fork(1, 6, [(0, 0, -1), (1, 0, 1), (-1, 0, 1)]))
        flags = "--resolution 16 --resistance 2=1e11 --re 300 --precision f32 --steps 16000"
        ran = self.lbm(f"--vessel y.stl --units mm {flags}")
        closed = ran["openings"][1]
        assert_allclose(-1e11 * closed["inflow"], closed["pressure"], 0.01)
        self.assertLess(ran["peak_mach"], 0.2)

    def test_an_arterial_pressure_drives_resistances_side_by_side(self):
        loads = "--pressure 1=13332 --resistance 2=1e11 --resistance 3=1e11"
        ran = self.lbm(f"{self.flags} {loads}")
        inlet = ran["openings"][0]
        assert_allclose(inlet["inflow"], 2 * 13332 / 1e11, 0.01)
        reynolds = 4 * inlet["inflow"] * 1060 / (np.pi * inlet["diameter"] * 0.0035)
        assert_allclose(ran["reynolds"], reynolds, 0.05)
        shapes.save_stl("p.stl", shapes.pipe(2, 12))
        flags = "--vessel p.stl --units mm --precision f32 --pressure 1=13332"
        ran = self.lbm(f"{flags} --resistance 2=1e10 --steps 6000")
        assert_allclose(ran["openings"][0]["inflow"], 1.3332e-6, 0.01)
        self.assert_fails(2, flags, "would drive", "--resistance")

    def test_devices_and_storages_agree(self):
        loads = "--pressure 1=13000 --resistance 2=1e11 --resistance 3=2e11"
        flags = f"{self.flags} {loads} --rheology carreau-yasuda --collision cumulant --steps 301"
        self.lbm(f"{flags} --on cpu -o cpu.npy")
        expected = np.load("cpu.npy")
        ran = self.lbm(f"{flags} --slabs 3 --policy first-free -o both.npy")
        self.assertEqual(len(ran["tasks_by_device"]), 2)
        assert_allclose(np.load("both.npy"), expected, 0, 1e-6)
        ran = self.lbm(f"{flags} --on cpu --storage box -o box.npy")
        self.assertEqual(ran["storage"], "box")
        assert_allclose(np.load("box.npy")[1:], expected[1:], 0, 0.05 * abs(expected[1:]).max())

    def test_a_flow_that_runs_backwards_or_from_an_outlet_stays_stable(self):
        Path("c.toml").write_text("[inflow]\nwaveform = [-1]")
        ran = self.lbm(f"{self.flags} --case c.toml --re 2000 --steps 4000 --on cpu")
        self.assertLess(ran["openings"][0]["inflow"], 0)
        ran = self.lbm(f"{self.flags} --re 20 --pressure 2=50 --on cpu")
        self.assertTrue(ran["steady"])
        self.assertGreater(ran["openings"][1]["inflow"], ran["openings"][0]["inflow"])
        assert_allclose([one["pressure"] for one in ran["openings"][1:]], [50, 0], 0, 0.05)

    def test_a_case_that_cannot_work_is_refused_before_it_runs(self):
        for flags, cause in {
            "--resistance 4=1e9": "there are 3 openings",
            "--resistance 1=1e9": "opening 1 is an inlet",
            "--resistance 2=-1": "from 0 up",
            "--resistance 1e9": "an opening's number",
            "--resistance 2=1e9 --resistance 2=2e9": "opening 2 is given twice",
            "--windkessel 2=1,2": "RP,C,RD",
            "--windkessel 2=1,2,3 --resistance 2=1": "either a resistance or a Windkessel",
            "--pressure 1=10 --flow-rate 1e-7": "no flow rate",
            "--pressure 1=0": "nothing flows",
            "--flow-rate 80": "Reynolds number of 1",
            "--velocity 0.9": "cells in a step",
            "--probe 5,5,5": "not in the fluid",
            "--probe 0,0": "3 coordinates",
            "--carreau-yasuda 0.001,0.0035,8,0.6,0.2": "ETA0 >= ETAINF",
            "--time 1 --steps 5": "no --steps",
        }.items():
            with self.subTest(flags):
                self.assert_fails(2, f"{self.flags} {flags}", cause)
        for flags in ["-o w.vtp", "--picture osi -o w.png", "--resistance 2=1", "--waveform q.csv"]:
            self.assert_fails(2, f"cavity {flags}", "--vessel")

    def test_a_case_file_has_the_options_and_a_flag_overrides_it(self):
        Path("c.toml").write_text(
            "probe = [[0, 0, -1], [0, 0, 0]]\nresistance = { 2 = 1e9 }\npressure = ['3=50']\n"
            "rheology = 'Carreau-Yasuda'\n[windkessel]\n3 = [1e8, 1e-10, 2e9]"
        )
        flags = "--probe 0,0,-1 --probe 0,0,0 --resistance 2=1e9 --pressure 3=20"
        flags += " --windkessel 3=1e8,1e-10,2e9 --rheology carreau-yasuda"
        ours, theirs = (
            self.lbm(f"{self.flags} --steps 50 --on cpu {more}")
            for more in ["--case c.toml --pressure 3=20", flags]
        )
        self.assertEqual([ours["openings"], ours["probes"]], [theirs["openings"], theirs["probes"]])


class WallTest(NodeTest):
    def test_the_means_on_the_walls_own_triangles_are_womersleys(self):
        triangles = shapes.along((1, 2, 3), shapes.revolve(np.full(7, 1.0), np.arange(7), sides=48))
        shapes.save_stl("v.stl", triangles)
        Path("q.csv").write_text(table("time,flow\n"))
        ran = self.lbm(f"{VESSEL} --resolution 14 --waveform q.csv --time 1.3 -o w.vtp")
        wall, values = shapes.load_vtp("w.vtp")
        assert_allclose(1e3 * wall, np.float32(triangles[:-96]), 0, 1e-9)

        _, stresses = womersley.over_period(
            1e-3, 0.8, np.interp(np.arange(800) / 1000, TIMES, FLOWS, period=0.8)
        )
        middle = abs(1e3 * wall.mean(axis=1) @ [1, 2, 3] / 14**0.5 - 3) < 1
        means = values["time_averaged_wall_shear_stress"][middle]
        assert_allclose(means.mean(), abs(stresses).mean(), 0.04)
        assert_allclose(means, abs(stresses).mean(), 0.08)  # Single cells scatter.
        index = (1 - stresses.mean() / abs(stresses).mean()) / 2
        assert_allclose(values["oscillatory_shear_index"][middle], index, 0, 0.01)
        assert_allclose(ran["mean_wall_shear_stress"], abs(stresses).mean(), 0.05)
        now = values["wall_shear_stress"][middle].mean(axis=0)
        assert_allclose(
            now, stresses[500] * np.array([1, 2, 3]) / 14**0.5, 0, 0.05 * stresses.max()
        )

    def test_the_pressure_is_even_round_the_rim_of_an_oblique_inlet(self):
        shapes.save_stl("v.stl", shapes.along((1, 2, 3), shapes.pipe(1, 12)))
        ran = self.lbm(f"{VESSEL} --resolution 12 --re 20 --inlet 1 -o w.vtp")
        root, values = shapes.load_vtk("w.vtp")
        pressures = values(root.find(".//PointData/DataArray[@Name='pressure']")).ravel()
        is_at_inlet = values(root.find(".//Points/DataArray")) @ [1, 2, 3] < 0.01
        self.assertGreater(is_at_inlet.sum(), 10)
        # They are taken 2.5 cells into the 70 of the pipe.
        assert_allclose(pressures[is_at_inlet], 0.96 * ran["openings"][0]["pressure"], 0.03)

    def test_a_figure_has_a_scale_and_shows_every_branch(self):
        shapes.save_stl("v.stl", shapes.fork(1, 6, [(0, 0, -1), (1, 0.3, 1), (-1, -0.3, 1)]))
        pictures = []
        for name in ["speed", "pressure", "wall-shear-stress"]:
            self.lbm(f"{VESSEL} --resolution 8 --re 20 --picture {name} -o f.png")
            pictures.append(np.array(Image.open("f.png"), int))
        self.assertGreater(pictures[0].shape[1], 900)
        shown = [np.ptp(picture[56:-170, 105:-49], axis=2) > 20 for picture in pictures]
        # Three pipes of 2 x 6 mm, less what they share, in a plot of 9.7 x 10.9 mm.
        assert_allclose([part.mean() for part in shown], 0.32, 0.1)
        for picture in pictures:
            bar = picture[-82, 105:-49]
            bar = bar[np.ptp(bar, axis=1) > 20].sum(axis=1)
            self.assertGreater(len(bar), 500)
            assert_array_equal(np.diff(bar) >= -1, True)
