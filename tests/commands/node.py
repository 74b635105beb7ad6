"""A daemon of this build in a temporary folder, and `het` run against it."""

import json
import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("HETD_PROGRAMS", ROOT / "build/bin"))


class Node:
    def __init__(self, devices="cpu", *more):
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)
        socket = self.folder / "s"
        self.address = f"unix:{socket}"
        flags = ["--socket", socket, "--state", self.folder / "state", *more]
        self._daemon = subprocess.Popen(
            [PROGRAMS / "hetd", *flags, "--devices", devices], stderr=subprocess.DEVNULL
        )
        while self.run("devices").returncode != 0:
            assert self._daemon.poll() is None, "the daemon did not start"
            time.sleep(0.02)

    def close(self):
        self._daemon.terminate()
        self._daemon.wait()
        self._folder.cleanup()

    def command(self, words):
        return [PROGRAMS / "het", "--address", self.address, *words.split()]

    def run(self, words):
        return subprocess.run(self.command(words), capture_output=True, text=True)

    def het(self, words):
        ran = self.run(f"{words} --json")
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout)

    def lbm(self, words):
        return self.het(f"lbm {words}")


class NodeTest(unittest.TestCase):
    """Each test runs in a folder of its own."""

    devices = "cpu"
    flags = ()
    command = "lbm"

    @classmethod
    def setUpClass(cls):
        cls.node = Node(cls.devices, *cls.flags)
        cls.addClassCleanup(cls.node.close)
        cls.lbm = cls.node.lbm

    def setUp(self):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(tempfile.mkdtemp(dir=self.node.folder))

    def het(self, words):
        return self.node.het(f"{self.command} {words}")

    def public(self, name):
        path = ROOT.parent / "shared/data" / name
        if not path.exists():
            self.skipTest(f"{path} is missing")
        return path

    def assert_fails(self, status, words, *texts):
        before = sorted(os.listdir())
        ran = self.node.run(f"{self.command} {words} --json")
        self.assertEqual(ran.returncode, status, ran.stderr)
        for text in texts:
            self.assertIn(text, json.loads(ran.stdout)["error"]["message"])
        self.assertEqual(sorted(os.listdir()), before)
