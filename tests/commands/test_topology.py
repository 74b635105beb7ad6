"""A real daemon on a made-up processor of 64 cores in four NUMA nodes."""

import os
from pathlib import Path
from unittest import mock

import numpy as np
from node import NodeTest, eventually
from numpy.testing import assert_allclose

PROCESSOR = "package:2 numa:2 l3:2 core:8 pu:2"


class TopologyTest(NodeTest):
    command = "solve"

    @classmethod
    def setUpClass(cls):
        with mock.patch.dict(os.environ, HWLOC_SYNTHETIC=PROCESSOR):
            super().setUpClass()

    def test_every_core_is_listed(self):
        (cpu,) = self.node.het("devices")["devices"]
        self.assertEqual((cpu["model"], cpu["workers"]), ("made-up CPU", 64))

    def test_a_matrix_with_stripes_on_every_node_is_solved(self):
        n = 1100
        a, b = np.random.default_rng(1).random((n, n)), np.arange(n, dtype=float)
        np.save("a.npy", a)
        np.save("b.npy", b)
        self.het("a.npy b.npy -o x.npy --tile 64")
        assert_allclose(np.load("x.npy"), np.linalg.solve(a, b), 0, 1e-4)

    def test_a_job_with_little_to_share_starts_few_threads(self):
        client = self.node.start("lbm cavity --size 16,16 --steps 1000000000")
        self.addCleanup(client.communicate)
        self.addCleanup(client.kill)

        def workers():
            jobs = [job for job in self.node.het("jobs")["jobs"] if job["state"] == "running"]
            threads = [Path(f"/proc/{job['executor_pid']}/task") for job in jobs]
            names = [name.read_text() for each in threads for name in each.glob("*/comm")]
            return [name for name in names if name.startswith("cpu0/")]

        self.assertLess(len(eventually(workers)), 32)
