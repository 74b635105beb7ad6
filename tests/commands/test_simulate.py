"""het simulate. Its clock is virtual, so its times are the same on every machine."""

import json
import xml.etree.ElementTree as ET
from itertools import pairwise
from pathlib import Path

from node import ROOT, NodeTest

GPUS = {"4xv100": 4, "8xmi250x": 8, "4xa100-4xmi100": 8, "8xh100": 8}
OTHERS = "first-free shortest-queue round-robin random locality profile block-cyclic".split()
V100 = (ROOT / "server/simulator/nodes/4xv100.toml").read_text()


class SimulateTest(NodeTest):
    command = "simulate"

    def write(self, text, encoding="utf-8"):
        Path("node.toml").write_text(text, encoding, newline="")

    def test_many_cores_factor_at_seventy_percent_of_their_peak(self):
        for cores, n in [(16, 8000), (64, 24000), (128, 48000)]:
            self.write(
                f"[cpu]\ncores = {cores}\nf64_tflops = {cores / 20}\nmemory_gb_per_s = {4 * cores}"
            )
            for method in ["lu", "cholesky"]:
                ran = self.het(f"node.toml -n {n} --method {method}")
                self.assertGreaterEqual(ran["tile"], 128, (cores, method))
                self.assertGreaterEqual(ran["gflops"] / ran["peak_gflops"], 0.7, (cores, method))

    def test_qr_outgrows_its_scratch_many_times(self):
        self.write("[cpu]\ncores = 128\nf64_tflops = 6.4\nmemory_gb_per_s = 512")
        ran = self.het("node.toml -n 48000 --method qr --tile 192")
        self.assertGreater(ran["seconds"], ran["lower_bound"]["seconds"])

    def test_slow_forks_and_slow_columns_cost_time(self):
        node = "[cpu]\ncores = 16\nf64_tflops = 0.8\nmemory_gb_per_s = 64\n"
        seconds = []
        for more in ["", "fork_us = 50", "column_us = 50"]:
            self.write(node + more)
            seconds.append(self.het("node.toml -n 4000 --tile 128")["seconds"])
        self.assertGreater(min(seconds[1:]), 1.2 * seconds[0])
        self.assertGreater(seconds[2], 4000 * 50e-6)

    def test_a_further_gpu_never_costs_more_than_two_percent(self):
        for node, gpus in GPUS.items():
            for n in [16384, 32768, 65536]:
                times = [self.het(f"{node} -n {n} --gpus {g}")["seconds"] for g in range(gpus + 1)]
                self.assertLess(max(b / a for a, b in pairwise(times)), 1.02, (node, n, times))

    def test_no_policy_beats_the_default_or_the_bound(self):
        for node in GPUS:
            usual = self.het(f"{node} -n 32768")
            gpus = ",".join(usual["devices"][1:])
            self.assertGreater(usual["seconds"], usual["lower_bound"]["seconds"])
            for policy in OTHERS:
                other = self.het(f"{node} -n 32768 --on {gpus} --policy {policy}")
                self.assertGreater(other["seconds"], usual["seconds"], (node, policy))

    def test_copying_for_every_task_moves_five_times_as_much(self):
        lu = "8xh100 -n 32768 --method lu-nopivot --tile 1024 --on cuda"
        always = self.het(f"{lu} --policy shortest-queue --copy-always")
        solves, products = 32 * 31, 31 * 32 * 63 // 6
        self.assertEqual(always["tasks"], 32 + solves + products)
        self.assertEqual(always["bytes_copied"], (2 * 32 + 3 * solves + 4 * products) << 23)
        self.assertLess(5 * self.het(lu)["bytes_copied"], always["bytes_copied"])

    def test_outliers_cost_little(self):
        for node in GPUS:
            clean, noisy = (self.het(f"{node} -n 65536 --outliers {p}") for p in [0, 1])
            self.assertLess(noisy["seconds"], 1.05 * clean["seconds"])

    def test_a_small_problem_stays_on_the_cpu(self):
        self.assertEqual(list(self.het("8xh100 -n 256")["tasks_by_device"]), ["cpu0"])

    def test_a_matrix_larger_than_the_gpus(self):
        self.write(V100.replace("memory_gib = 32", "memory_gib = 0.5"))
        for method in ["lu", "lu-nopivot", "gemm"]:
            roomy = self.het(f"4xv100 -n 20000 --method {method} --gpus 2")
            tight = self.het(f"node.toml -n 20000 --method {method} --gpus 2")
            self.assertGreater(tight["bytes_copied"], roomy["bytes_copied"])
        self.assert_fails(2, "node.toml --on cuda --tile 8192", "need", "smaller tiles")

    def test_every_output_says_that_it_is_simulated(self):
        self.write(V100.replace("half of a DGX-1", r"<b>&\"\u0007"))
        ran = self.node.run("simulate node.toml --trace t.json --timeline t.svg")
        self.assertIn("SIMULATED", ran.stdout)
        self.assertNotIn("\a", ran.stdout)
        self.assertIs(self.het("4xv100")["simulated"], True)
        self.assertIn("simulated", json.loads(Path("t.json").read_text())["otherData"]["title"])
        self.assertRegex(ET.parse("t.svg").find("{*}title").text, "simulated.*<b>&")

    def test_this_node_as_measured(self):
        self.node.het("solve random:1500")
        here = self.het("here -n 1500")
        self.assertEqual(here["devices"], ["cpu0"])
        self.assertEqual(here["tile"], self.node.het("solve random:1500")["tile"])

    def test_a_description_as_windows_saves_it(self):
        self.write(V100.replace("\n", "\r\n"), "utf-8-sig")
        self.assertEqual(self.het("node.toml"), self.het("4xv100"))

    def test_mistakes_list_what_is_valid(self):
        self.assert_fails(2, "4xp100", "4xv100", "8xh100", "here")
        self.assert_fails(2, "4xv100 --policy dmda", "earliest-finish", "block-cyclic")
        self.assert_fails(2, "4xv100 --on hip", "cpu0 cuda0 cuda1")
        self.assert_fails(2, "4xv100 --gpus 5", "only 4")
        self.assert_fails(2, "4xv100 -n 500001", "500000")
        self.assert_fails(2, "4xv100 -n 100000 --tile 1", "tasks")
        self.assert_fails(2, "missing.toml", "missing.toml")
        for old, new, *texts in [
            ("cores = 40", "cpus = 40", "line 5", "cores, f64_tflops"),
            ("cores = 40", "", "cores is missing"),
            ("cores = 40", "cores = 1.5", "whole number"),
            ("= 7.8", "= -7.8", "f64_tflops must be a number"),
            ("= 7.8", "= nan", "f64_tflops must be a number"),
            ("= 7.8", "= 7,8", "line 14"),
            ('backend = "cuda"', 'backend = "metal"', "cuda, hip"),
            ('"cuda3"', '"cuda4"', "cuda4", "cuda0 cuda1 cuda2 cuda3"),
            ('["cuda"]', '["cpu"]', "must be GPUs"),
            ("[[gpu]]", "[gpu]", "[[gpu]]"),
            (V100, "", "[cpu] is missing"),
            ("cores = 40", "a." * 99 + "a = 1", "line 5", "dotted key"),
        ]:
            self.write(V100.replace(old, new))
            self.assert_fails(2, "node.toml", "node.toml", *texts)
