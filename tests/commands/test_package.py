"""The Debian package, unpacked in a folder."""

import os
import shutil
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from node import PROGRAMS


def run(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


class PackageTest(unittest.TestCase):
    def test_it_starts_as_its_unit_would_and_solves(self):
        if shutil.which("dpkg-shlibdeps") is None:
            self.skipTest("dpkg-shlibdeps is missing (Debian: dpkg-dev)")
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        run("cpack", "--config", PROGRAMS.parent / "CPackConfig.cmake", "-B", folder)
        (package,) = folder.glob("hetd_*.deb")
        self.assertRegex(run("dpkg-deb", "--field", package, "Depends"), r"libgrpc\+\+")
        root = folder / "root"
        run("dpkg-deb", "--extract", package, root)
        unit = (root / "lib/systemd/system/hetd.service").read_text()
        self.assertIn("Type=notify", unit)
        self.assertIn("ExecStartPre=-+/usr/bin/nvidia-modprobe -u -c 0", unit)

        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind(str(folder / "notify"))
        manager.settimeout(300)
        flags = [
            "--config",
            root / "etc/hetd/hetd.toml",
            "--socket",
            "s",
            "--state",
            "state",
            "--devices",
            "cpu",
        ]
        variables = {**os.environ, "NOTIFY_SOCKET": str(folder / "notify")}
        with subprocess.Popen([root / "usr/bin/hetd", *flags], cwd=folder, env=variables) as daemon:
            try:
                self.assertEqual(manager.recv(99), b"READY=1")
                words = "--address unix:s submit --wait solve random:99".split()
                self.assertIn("residual", run(root / "usr/bin/het", *words, cwd=folder))
            finally:
                daemon.terminate()
            self.assertEqual((manager.recv(99), daemon.wait()), (b"STOPPING=1", 0))
