"""The wheel, installed by pip and used with neither its environment on the PATH nor a daemon."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

from node import IS_EXHAUSTIVE, ONE, PROGRAMS, ROOT, as_root, eventually

# What the manylinux tag promises.
OF_THE_SYSTEM = r"/(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z))\.so[.\d]*$"

SOLVE = """
import numpy as np
import hetd

a = np.random.default_rng(1).standard_normal((1200, 1200))
x = hetd.solve(a, a.sum(axis=1))
print(abs(x - 1).max())
print(hetd.simulate(order=2000, node="4xv100").gflops)
"""

MODEL = """
import numpy as np

a = np.random.default_rng(1).standard_normal((300, 300))
print(abs(np.linalg.solve(a, a.sum(axis=1)) - 1).max())
"""

KERNEL = "KERNEL double sum(INDEX i) { return i; }"


def run(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def setUpModule():
    global TOOLS, WHEEL
    if "HETD_WHEEL_TOOLS" not in os.environ:
        raise unittest.SkipTest("HETD_WHEEL_TOOLS names no environment with auditwheel")
    TOOLS = Path(os.environ["HETD_WHEEL_TOOLS"], "bin")
    folder = unittest.enterModuleContext(tempfile.TemporaryDirectory())
    script = ROOT / "tools/make_wheel.py"
    run(TOOLS / "python", "-B", script, PROGRAMS.parent, folder, "--compression", "0")
    (WHEEL,) = Path(folder).iterdir()


class Installed:
    """What works wherever the wheel is. `home` is a folder here, which `launcher` knows as `seen`."""

    launcher = ()

    @classmethod
    def inside(cls, *command, check=True, **variables):
        variables = {
            "HOME": cls.seen,
            "XDG_RUNTIME_DIR": cls.seen,
            "PATH": "/usr/bin:/bin",
            "HETD_IDLE_EXIT": 600,
            **{key: value for key, value in os.environ.items() if key.startswith("OPENBLAS_")},
            **variables,
        }
        settings = [f"{key}={value}" for key, value in variables.items()]
        command = [*cls.launcher, "env", "-i", "-C", cls.seen, *settings, *command]
        return run(*command) if check else subprocess.run(command, capture_output=True, text=True)

    def program(self, name):
        return self.seen / "venv/bin" / name

    def het(self, words):
        return json.loads(self.inside(self.program("het"), "--json", *words.split()))

    def start_daemon(self, device):
        """Its socket has the device's name."""
        flags = f"--socket {device} --state state-{device} --devices {device} --detach"
        self.inside("sh", "-c", f'"$0" {flags} >log 2>&1', self.program("hetd"))

    def processes(self):
        """The wheel's own, by their ids, with their programs' names."""
        found, programs = {}, list(self.home.glob("venv/lib/*/site-packages/hetd/bin/*"))
        for link in Path("/proc").glob("[0-9]*/exe"):
            for program in programs:
                with contextlib.suppress(OSError):
                    if link.samefile(program):
                        found[int(link.parent.name)] = program.name
        return found

    def tearDown(self):
        """So that each test has to start the private daemon."""
        for pid, name in self.processes().items():
            if name == "hetd":
                os.kill(pid, signal.SIGTERM)
        eventually(lambda: not self.processes())

    def test_python_starts_its_daemon_and_solves(self):
        error, simulated_speed = self.inside(self.program("python"), "-c", SOLVE).split()
        self.assertLess(float(error), 1e-8)
        self.assertGreater(float(simulated_speed), 0)
        self.assertIn("hetd", self.processes().values())

    def test_het_solves_and_decomposes(self):
        self.assertLess(self.het("solve random:300 --on cpu -o x.npy")["residual"], 16)
        values = self.het("eig tridiagonal:3 --on cpu --vectors v.npy")["values"]
        for value, exact in zip(values, [4 - 2**0.5, 4, 4 + 2**0.5], strict=True):
            self.assertAlmostEqual(value, exact, 12)

    def test_an_unchanged_program_sends_its_calls(self):
        (self.home / "model.py").write_text(MODEL)
        command = [self.program("het"), "exec", "--", self.program("python"), "model.py"]
        error = self.inside(*command, HETD_BLAS_MIN_SIZE=0, HETD_BLAS_REPORT="calls.json")
        self.assertLess(float(error), 1e-8)
        self.assertGreater(json.loads((self.home / "calls.json").read_text())["offloaded"], 0)

    def test_a_daemon_of_its_own_stores_jobs(self):
        self.start_daemon("cpu")
        self.assertLess(
            self.het("--address unix:cpu submit --wait solve random:99")["residual"], 16
        )
        self.assertIn("Usage", self.inside(self.program("hetd-admin"), "--help"))


class HereTest(Installed, unittest.TestCase):
    """On this machine, with Debian's NumPy."""

    @classmethod
    def setUpClass(cls):
        cls.home = cls.seen = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        venv = cls.home / "venv"
        run(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", venv)
        pip = [TOOLS / "pip", "--python", venv / "bin/python"]
        cls.inside(*pip, "install", "--no-index", "--no-compile", WHEEL)

    def test_it_loads_no_library_of_the_system_but_those_that_its_tag_promises(self):
        self.start_daemon("cpu")
        self.het("--address unix:cpu solve random:99")
        eventually(lambda: "hetd-executor" in self.processes().values())

        def libraries():
            maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in self.processes())
            return "libopenblas" in maps and re.findall(r" (/\S*\.so[.\d]*)$", maps, re.MULTILINE)

        loaded = set(eventually(libraries))
        package = next(self.home.glob("venv/lib/*/site-packages/hetd"))
        binaries = [*package.glob("bin/*"), *package.glob("lib/*"), *package.glob("*.so")]
        loaded.update(re.findall(r"=> (\S+)", self.inside("ldd", *binaries)))
        for path in loaded:
            if not path.startswith(str(self.home)):
                self.assertRegex(path, OF_THE_SYSTEM)

    def test_each_library_has_its_licence(self):
        with zipfile.ZipFile(WHEEL) as wheel:
            names = wheel.namelist()
            (index,) = (name for name in names if name.endswith("licenses/README"))
            table = wheel.read(index).decode().partition("LIBRARIES\n")[2]
        listed = set()
        for package, _, *libraries in map(str.split, table.splitlines()):
            self.assertIn(index.replace("README", f"{package}/copyright"), names)
            listed.update(libraries)
        for name in names:
            if name.startswith("hetd.libs/lib"):
                self.assertIn(re.sub(r"-[0-9a-f]{8}\.", ".", Path(name).name), listed)
        self.assertRegex(" ".join(listed), "libopenblas")

    def test_a_command_passes_on_its_environment_signals_and_status(self):
        script = "grep SigIgn /proc/self/status; echo ${LC_CTYPE-unset}; exit 7"
        ran = self.inside(self.program("het"), "exec", "--", "sh", "-c", script, check=False)
        plain = self.inside("sh", "-c", script, check=False)
        self.assertEqual((ran.returncode, ran.stdout), (7, plain.stdout))

    def test_kernels_compile_for_the_cpu_and_for_the_machines_opencl(self):
        (self.home / "sum.k").write_text(KERNEL)
        for device in ["cpu", "opencl"]:
            self.start_daemon(device)
            words = f"--address unix:{device} kernel sum.k sum --range 100 --reduce sum"
            self.assertEqual(self.het(words)["result"], 4950)


@as_root
@unittest.skipUnless(IS_EXHAUSTIVE, "it installs a system")
@unittest.skipUnless(shutil.which("mmdebstrap"), "mmdebstrap is missing")
class BareSystemTest(Installed, unittest.TestCase):
    """As a user of a new Debian that has only Python, with pip's NumPy."""

    @classmethod
    def setUpClass(cls):
        cls.root = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "root")
        cls.root.parent.chmod(0o755)
        run("mmdebstrap", "--variant=apt", "--include=python3-venv", "bookworm", cls.root)
        cls.seen = Path("/home/user")
        cls.home = cls.root / "home/user"
        run(TOOLS / "pip", "download", "--dest", cls.home / "wheels", WHEEL)
        os.chown(cls.home, ONE, ONE)
        # The mounts are the command's own, so removing the root never reaches through them.
        mounts = 'for d in dev proc sys; do mount --rbind /$d "$0/$d"; done'
        script = f'{mounts} && exec chroot --userspec={ONE}:{ONE} "$0" "$@"'
        cls.launcher = ["unshare", "--mount", "sh", "-e", "-c", script, cls.root]
        cls.inside("python3", "-m", "venv", "venv")
        cls.inside("venv/bin/pip", "install", "--no-index", "--find-links", "wheels", "hetd")

    def test_the_system_has_nothing_that_a_build_needs(self):
        packages = self.inside("dpkg-query", "--show", "--showformat=${Package}\n")
        self.assertNotRegex(packages, r"-dev\n|blas|lapack|fortran|hwloc|grpc|protobuf|g\+\+")

    def test_only_a_users_kernel_needs_a_compiler(self):
        (self.home / "sum.k").write_text(KERNEL)
        words = "kernel sum.k sum --range 100 --reduce sum".split()
        ran = self.inside(self.program("het"), *words, check=False)
        self.assertIn("no C++ compiler named c++ (Debian: g++)", ran.stderr)
        self.assertIn("no C++ compiler", " ".join(self.het("doctor")["warnings"]))

        shutil.copy(ROOT / "docs/examples/bar.msh", self.home)
        self.assertAlmostEqual(self.het("fem bar.msh --dirichlet hot=3")["max"], 3)
        self.assertLess(self.het("solve hpccg:9,9,9 --method cg")["relative_residual"], 1e-8)
        self.assertEqual(self.het("lbm cavity --size 32,32 --steps 20 -o u.png")["steps"], 20)

    def test_the_tag_is_true(self):
        (tag,) = re.findall(r"manylinux\w+", WHEEL.name)
        shown = " ".join(run(TOOLS / "auditwheel", "show", WHEEL).split())
        self.assertIn(f'consistent with the following platform tag: "{tag}"', shown)
