"""Policies, pinning, traces and the stored model, on the CPU and an OpenCL device that is small."""

import json
import os
import xml.etree.ElementTree as ET
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
from node import Node, NodeTest
from numpy.testing import assert_allclose
from test_simulate import OTHERS

N = 512


class SchedulingTest(NodeTest):
    devices = "cpu,opencl"
    flags = ("--memory-mode", "opencl=copy", "--device-memory", f"opencl0={N * N * 8 // 4}")
    command = "solve"

    def setUp(self):
        super().setUp()
        self.a = np.random.default_rng(1).random((N, N))
        np.save("a.npy", self.a)
        np.save("b.npy", np.arange(N, dtype=float))

    def start_with_no_model(self, *flags):
        """The class's daemon shares its cache, and so its cost model, with other suites."""
        self.node = Node(*flags)
        self.addCleanup(self.node.close)

    def solve(self, flags):
        ran = self.het(f"a.npy b.npy -o x.npy {flags}")
        assert_allclose(np.load("x.npy"), np.linalg.solve(self.a, np.arange(N)), 0, 1e-5)
        return ran

    def test_a_device_with_room_for_a_quarter_of_the_matrix(self):
        ran = self.solve("--on opencl")
        self.assertEqual(list(ran["tasks_by_device"]), ["opencl0"])
        self.assertGreater(ran["bytes_copied"], 3 * self.a.nbytes)
        self.assertLess(self.het(f"dominant:{N} --method lu-nopivot --on opencl")["residual"], 16)
        self.assert_fails(3, "a.npy --on opencl --tile 256", "need", "opencl0", "512.00 KiB")

    def test_the_cpu_factors_what_a_device_has_written(self):
        a = np.random.default_rng(2).random((600, 600))
        s = a @ a.T + 600 * np.eye(600)
        scales = np.where(np.arange(600) < 96, 2.0, 1.0)
        np.save("s.npy", s * scales)
        buffers = {"s": {"shape": [600, 600]}}
        steps = [
            {"kernel": "scale", "tiles": ["s[:, :96]"], "scalars": [0.5], "on": ["opencl"]},
            {"kernel": "tiled_cholesky", "tiles": ["s"], "scalars": [64], "on": ["cpu"]},
            {"kernel": "scale", "tiles": ["s[:, :96]"], "scalars": [2], "on": ["opencl"]},
        ]
        Path("g.json").write_text(json.dumps({"buffers": buffers, "steps": steps}))
        self.node.het("run g.json --in s=s.npy --out s=t.npy")
        assert_allclose(np.tril(np.load("t.npy")), np.linalg.cholesky(s) * scales, 0, 1e-10)

    def test_every_policy_gives_the_solution(self):
        for policy in OTHERS:
            ran = self.solve(f"--policy {policy} --tile 32")
            if policy in ["round-robin", "random", "block-cyclic"]:
                self.assertEqual(len(ran["tasks_by_device"]), 2, policy)
        self.assert_fails(2, "a.npy --policy dmda --trace t.json", "dmda", *OTHERS)

    def test_the_default_leaves_out_a_driver_on_the_same_cores_and_says_so(self):
        self.start_with_no_model(self.devices, *self.flags)
        for words in [
            "solve a.npy --method lu",
            "solve hpccg:30,30,30 --method cg",
            "lbm cavity --steps 20",
        ]:
            ran = self.node.het(f"{words} --explain")
            self.assertEqual(list(ran["tasks_by_device"]), ["cpu0"])
            self.assertEqual(ran["bytes_copied"], 0)
            self.assertIn("same cores", " ".join(ran["explanation"]))
        ran = self.solve("--explain")
        self.assertEqual(ran["seconds_by_device"]["opencl0"]["busy"], 0)
        self.assertIn(f"LU of order {N}: tile {ran['tile']} on cpu0", " ".join(ran["explanation"]))

    def test_a_step_can_be_pinned(self):
        def graph(*places):
            steps = [{"kernel": "fill", "tiles": ["x"], "scalars": [1], "on": on} for on in places]
            buffers = {"x": {"shape": [4]}}
            Path("g.json").write_text(json.dumps({"buffers": buffers, "steps": steps}))

        graph(["opencl"], ["cpu0"], ["opencl0"])
        self.assertEqual(self.node.het("run g.json")["tasks_by_device"], {"cpu0": 1, "opencl0": 2})
        self.command = "run"
        self.assert_fails(2, "g.json --on cpu", "step 0", "pinned")
        graph(["cuda3"])
        self.assert_fails(2, "g.json", "cuda3", "cpu0 opencl0")

    def test_the_trace_has_every_task_and_byte(self):
        ran = self.solve("--policy round-robin --tile 32 --trace t.json --timeline t.svg")
        events = json.loads(Path("t.json").read_text())["traceEvents"]
        rows = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
        spans = defaultdict(list)
        for event in events:
            if event["ph"] == "X":
                spans[rows[event["tid"]]].append(event)
        for device, count in ran["tasks_by_device"].items():
            own = [e for row in spans if row.startswith(f"{device}/") for e in spans[row]]
            self.assertEqual(sum(e["cat"] == "task" for e in own), count)
        copies = spans["host to opencl0"] + spans["opencl0 to host"]
        self.assertEqual(sum(e["args"]["bytes"] for e in copies), ran["bytes_copied"])
        for row in spans.values():
            for a, b in pairwise(row):
                self.assertLessEqual(a["ts"] + a["dur"], b["ts"] + 2e-3)

        labels = {text.text for text in ET.parse("t.svg").findall("{*}text")}
        self.assertLessEqual({*rows.values(), "lu_update", "getrf_panel"}, labels)
        for times in ran["seconds_by_device"].values():
            self.assertGreater(times["busy"], 0)
            self.assertLessEqual(sum(times.values()), ran["seconds"])
        self.assert_fails(2, "a.npy --trace missing/t.json", "missing")

    def test_a_damaged_model_is_set_aside_with_a_warning(self):
        self.start_with_no_model()
        self.solve("")
        model = self.node.folder / f"state/cache/{os.getuid()}/cost-model"
        model.write_text("hetd-model 1\nnonsense")
        self.assertIn("set aside", self.solve("")["warnings"][0])
        self.assertEqual(model.with_suffix(".damaged").read_text(), "hetd-model 1\nnonsense")
        self.assertEqual(self.solve("")["warnings"], [])
