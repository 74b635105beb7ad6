"""A daemon of this build in a temporary folder, and `het` run against it."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("HETD_PROGRAMS", ROOT / "build/bin"))


class Node:
    def __init__(self, devices="cpu", *more, config=None):
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)
        self.folder.chmod(0o755)
        socket = self.folder / "s"
        self.address = f"unix:{socket}"
        flags = ["--socket", socket, "--state", self.folder / "state", *more]
        if config is not None:
            self.config = self.folder / "hetd.toml"
            self.config.write_text(config)
            flags += ["--config", self.config]
        self.argv = [PROGRAMS / "hetd", *flags, "--devices", devices]
        self.launch()

    def launch(self):
        with open(self.folder / "log", "a") as log:
            self.daemon = subprocess.Popen(self.argv, stderr=log)
        probe = [PROGRAMS / "het", "--address", f"unix:{self.folder / 's'}", "devices"]
        while subprocess.run(probe, capture_output=True).returncode != 0:
            assert self.daemon.poll() is None, self.log()
            time.sleep(0.02)

    def kill(self):
        self.daemon.kill()
        self.daemon.wait()

    def close(self):
        self.daemon.terminate()
        self.daemon.wait()
        self._folder.cleanup()

    def log(self):
        return (self.folder / "log").read_text()

    def command(self, words):
        return [PROGRAMS / "het", "--address", self.address, *words.split()]

    def start(self, words, user=None):
        command = self.command(words)
        if user is not None:
            # The build may lie in a folder that is closed to others.
            if not (self.folder / "het").exists():
                shutil.copy(command[0], self.folder)
            command[0] = self.folder / "het"
        pipe = subprocess.PIPE
        return subprocess.Popen(command, user=user, stdout=pipe, stderr=pipe, text=True)

    def run(self, words, user=None):
        client = self.start(words, user)
        output = client.communicate()
        return subprocess.CompletedProcess(client.args, client.returncode, *output)

    def het(self, words, user=None):
        ran = self.run(f"{words} --json", user)
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout)

    def lbm(self, words):
        return self.het(f"lbm {words}")


def eventually(condition):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + 300
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class NodeTest(unittest.TestCase):
    """Each test runs in a folder of its own."""

    kind = Node
    devices = "cpu"
    flags = ()
    command = "lbm"

    @classmethod
    def setUpClass(cls):
        cls.node = cls.kind(cls.devices, *cls.flags)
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
