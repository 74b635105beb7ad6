"""A link between two network namespaces of the test's own goes silent, and comes back."""

import json
import os
import subprocess
import tempfile
import time
import unittest

import numpy as np
from node import PROGRAMS, eventually
from remote import RemoteNode

HOST = "192.0.2.1"


def run(words):
    return subprocess.run(words.split(), check=True, capture_output=True, text=True).stdout


class CutLinkTest(unittest.TestCase):
    def setUp(self):
        self.near, self.far = (f"hetd-{side}-{os.getpid()}" for side in ("near", "far"))
        for name in (self.near, self.far):
            try:
                run(f"ip netns add {name}")
            except (OSError, subprocess.CalledProcessError) as error:
                self.skipTest(f"no network namespace can be made: {error}")
            self.addCleanup(run, f"ip netns delete {name}")
        run(f"ip link add wire netns {self.near} type veth peer wire netns {self.far}")
        for name, address in ((self.far, HOST), (self.near, "192.0.2.2")):
            run(f"ip -n {name} address add {address}/24 dev wire")
            run(f"ip -n {name} link set wire up")
        self.node = RemoteNode(host=HOST, launcher=["ip", "netns", "exec", self.far])
        self.addCleanup(self.node.close)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(tempfile.mkdtemp(dir=self.node.folder))

    def start(self, words):
        command = ["ip", "netns", "exec", self.near, *self.node.command(f"{words} --json")]
        client = subprocess.Popen(command, stdout=subprocess.PIPE)
        self.addCleanup(client.kill)
        return client

    def on_node(self, words):
        return json.loads(run(f"{PROGRAMS}/het {words} --json --address unix:{self.node.folder}/s"))

    def test_uploads_and_waits_end_right_and_compute_once(self):
        a = np.random.default_rng(1).uniform(-1, 1, (2000, 2000))
        np.save("a.npy", a)
        # With no device in service, runs wait.
        self.on_node("drain cpu0")
        clients = [
            self.start(f"{prefix} solve random:50 -o {i}.npy")
            for i, prefix in enumerate(["", "submit --wait"])
        ]
        eventually(lambda: len(self.on_node("jobs")["jobs"]) == 2)
        run(f"tc -n {self.near} qdisc add dev wire root tbf rate 8mbit burst 64kb latency 100ms")
        clients.append(self.start("submit --wait solve a.npy -o 2.npy"))
        clients.append(self.start("solve a.npy -o 3.npy"))
        eventually(
            lambda: any(p.stat().st_size > 1 << 20 for p in self.node.folder.rglob("*.part"))
        )
        eventually(
            lambda: any(job["memory_bytes"] > a.nbytes for job in self.on_node("jobs")["jobs"])
        )

        run(f"ip -n {self.far} link set wire down")
        self.on_node("resume cpu0")
        # Long enough for the clients to give their connections up.
        time.sleep(30)
        self.assertEqual([client.poll() for client in clients], [None] * 4)
        run(f"tc -n {self.near} qdisc delete dev wire root")
        run(f"ip -n {self.far} link set wire up")

        reports = [json.loads(client.communicate()[0]) for client in clients]
        for i, report in enumerate(reports):
            self.assertLess(report.get("residual", 99), 16, report)
            np.testing.assert_allclose(np.load(f"{i}.npy"), 1, atol=1e-7)
        self.assertEqual(self.node.log().count("job opened"), 4)
