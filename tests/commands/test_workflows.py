"""The examples in deploy/examples, each under its real tool."""

import os
import subprocess
import sys

import numpy as np
from distributed import Client, LocalCluster
from node import PROGRAMS, ROOT, Node, NodeTest
from PIL import Image
from remote import RemoteNode

EXAMPLES = ROOT / "deploy/examples"


class WorkflowTest(NodeTest):
    kind = RemoteNode
    command = ""

    def run_example(self, *command, **variables):
        path = f"{PROGRAMS}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
        variables = {**os.environ, "PATH": path, "HOME": os.getcwd(), **variables}
        ran = subprocess.run(command, env=variables, capture_output=True, text=True)
        self.assertEqual(ran.returncode, 0, ran.stdout + ran.stderr)
        return ran.stdout

    def test_snakemake_submits_over_tls(self):
        self.run_example(
            "snakemake",
            "--cores",
            "1",
            "--snakefile",
            EXAMPLES / "snakemake/Snakefile",
            HETD_ADDRESS=self.node.address,
        )
        np.testing.assert_allclose(
            np.load("u.npy")[::4], np.cos(np.linspace(0, np.pi, 51)), atol=1e-3
        )
        with Image.open("u.png") as picture:
            self.assertIn((0, 0, 255), [colour for _, colour in picture.getcolors()])
        jobs = [(job["name"], job["state"]) for job in self.het("jobs")["jobs"]]
        self.assertEqual(jobs, [("het submit fem", "done"), ("het submit solve", "done")])

    def test_dask_sweeps_over_two_daemons(self):
        nodes = [Node(), Node()]
        for node in nodes:
            self.addCleanup(node.close)
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
            Client(cluster) as client,
        ):
            for worker, node in zip(client.nthreads(), nodes):
                client.run(os.putenv, "HETD_ADDRESS", node.address, workers=[worker])
            table = self.run_example(
                sys.executable, EXAMPLES / "dask/sweep.py", cluster.scheduler_address
            )
        tau, speed, _ = np.loadtxt(table.splitlines()[1:], unpack=True)
        np.testing.assert_allclose(speed, 1e-6 * 32**2 / 12 / ((tau - 0.5) / 3), rtol=2e-3)
        counts = [len(node.het("jobs")["jobs"]) for node in nodes]
        self.assertEqual(sum(counts), 8)
        self.assertGreater(min(counts), 0)

    def test_mpi_ranks_share_one_daemon(self):
        node = Node()
        self.addCleanup(node.close)
        program = PROGRAMS.parent / "deploy/examples/mpi/shared_factors"
        said = self.run_example(
            "mpiexec.mpich", "-n", "3", program, HETD_ADDRESS=node.address, UCX_TLS="sm,self"
        )
        self.assertIn("3 ranks solved", said)
        self.assertEqual(
            sorted(job["name"] for job in node.het("jobs")["jobs"]), ["rank 0", "rank 1", "rank 2"]
        )
        self.assertEqual(node.het("names")["names"], [])
