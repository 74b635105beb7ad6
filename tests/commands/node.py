"""A daemon of this build in a temporary folder, and `het` run against it."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("HETD_PROGRAMS", ROOT / "build/bin"))

# As in tests/support/files.h.
KERNEL_CACHE = PROGRAMS.parent / "tests/kernel-cache"
IS_EXHAUSTIVE = "HETD_EXHAUSTIVE" in os.environ

ENDLESS = "lbm taylor-green --size 64,64 --steps 1000000000"
ONE, OTHER = 60001, 60002
as_root = unittest.skipUnless(os.geteuid() == 0, "only root can act as several users")


class Node:
    def __init__(self, devices="cpu", *more, config=None, launcher=()):
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)
        self.folder.chmod(0o755)
        socket = self.folder / "s"
        self.address = f"unix:{socket}"
        self.state = self.folder / "state"
        flags = ["--socket", socket, "--state", self.state, *more]
        if config is not None:
            self.config = self.folder / "hetd.toml"
            self.config.write_text(config)
            flags += ["--config", self.config]
        self.argv = [*launcher, PROGRAMS / "hetd", *flags, "--devices", devices]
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

    def configure(self, text, outcome="quotas reloaded"):
        """Has the daemon reload its file with this text, and waits until it logs `outcome`."""
        before = self.log().count(outcome)
        self.config.write_text(text)
        self.daemon.send_signal(signal.SIGHUP)
        eventually(lambda: self.log().count(outcome) > before)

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

    def admin_command(self, words):
        return [PROGRAMS / "hetd-admin", *words.split(), "--state", self.state]

    def admin(self, words, status=0):
        ran = subprocess.run(self.admin_command(words), capture_output=True, text=True)
        assert ran.returncode == status, ran.stdout + ran.stderr
        return ran.stdout + ran.stderr

    def metrics(self):
        """Each series' value, by its name and labels."""
        port = re.findall(r'"serving metrics".* port=(\d+)', self.log())[-1]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{port}/metrics", timeout=60) as page:
            lines = [line.rsplit(" ", 1) for line in page.read().decode().splitlines()]
        return {name: float(value) for name, value in lines if not name.startswith("#")}

    def mistake(self, name, amount, seconds=600, user=0, port=0):
        """Starts one of tests/soak/mistakes.cc."""
        words = (
            f"--mistake {name} --amount {amount} --seconds {seconds} --user {user} --port {port}"
        )
        command = [PROGRAMS / "hetd-soak", "--client-of", f"unix:{self.folder / 's'}"]
        pipe = subprocess.PIPE
        return subprocess.Popen([*command, *words.split()], stdout=pipe, stderr=pipe, text=True)

    def lbm(self, words):
        return self.het(f"lbm {words}")

    def fem(self, words):
        return self.het(f"fem {words}")


def eventually(condition):
    """Returns the condition's first true value."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < 300, "it never happened"
        # Most conditions run a program, which takes a core from what is waited for.
        time.sleep(min(0.02 + waited / 10, 0.25))
    return value


class NodeTest(unittest.TestCase):
    """Each test runs in a folder of its own."""

    kind = Node
    devices = "cpu"
    flags = ()
    command = "lbm"
    shares_cache = True  # With other suites, if OpenCL has kernels to compile.

    @classmethod
    def setUpClass(cls):
        cache = ["--cache", KERNEL_CACHE] if cls.shares_cache and "opencl" in cls.devices else []
        cls.node = cls.kind(cls.devices, *cls.flags, *cache)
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


class OwnNodeTest(NodeTest):
    """Each test starts the daemons that it needs."""

    command = ""

    @classmethod
    def setUpClass(cls):
        pass

    def setUp(self):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.enterContext(tempfile.TemporaryDirectory()))
        os.chmod(".", 0o777)

    def start(self, quotas="", *flags, disk=None, descriptors=None):
        """With `disk`, the state is on a file system of that size, which `self.node.state` shows."""
        launcher = [] if descriptors is None else ["prlimit", f"--nofile={descriptors}"]
        flags = ["--metrics", "127.0.0.1:0", *flags]
        self.node = Node("cpu", *flags, config=f"[users.default]\n{quotas}", launcher=launcher)
        self.addCleanup(self.node.close)
        if disk is not None:
            self.node.kill()
            self.mount(self.node, disk)
            self.node.launch()
        return self.node

    def mount(self, node, size):
        # The mount lasts as long as this process, and so outlives each daemon.
        script = f'mount -t tmpfs -o size={size} none "$0" && echo && exec cat'
        pipe = subprocess.PIPE
        command = ["unshare", "--mount", "sh", "-c", script, node.state]
        holder = self.enterContext(subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe))
        if not holder.stdout.readline():
            self.skipTest("no file system can be mounted")
        node.argv = ["nsenter", "--mount", "--target", str(holder.pid), *node.argv]
        node.state = Path(f"/proc/{holder.pid}/root") / node.state.relative_to("/")

    def keep(self, process):
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def hold(self, name, amount, **options):
        """Starts a client's own mistake. Returns its process, and how much it has got."""
        process = self.keep(self.node.mistake(name, amount, **options))
        line = process.stdout.readline()
        self.assertRegex(line, "^held", "" if line else process.stderr.read())
        return process, int(line.split()[1])

    def status(self, job, user=None):
        return self.node.het(f"status {job}", user)

    def submit(self, words, user=None):
        return self.node.het(f"submit {words}", user)["id"]
