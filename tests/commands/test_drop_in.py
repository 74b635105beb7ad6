"""The drop-in library under Debian's NumPy and SciPy, which it must leave unmodified."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from node import PROGRAMS, Node, NodeTest

LIBRARY = next(PROGRAMS.parent.glob("lib*/**/libhetd-blas.so"))

PRELUDE = """
import os, signal
import numpy as np
import scipy.linalg as la
from numpy.testing import assert_allclose
rng = np.random.default_rng(1)

def solve(n=60):
    a, b = rng.random((n, n)) + n * np.eye(n), rng.random(n)
    assert_allclose((a * np.linalg.solve(a, b)).sum(axis=1), b, atol=1e-11)
"""

# It prints its results, which must be those of the program's own library.
SURVEY = """
import pickle, sys
results = []
for dtype in "fdFD":
    a = (rng.random((70, 50)) + (1j * rng.random((70, 50)) if dtype in "FD" else 0)).astype(dtype)
    square, b = a[:50] + 4 * np.eye(50, dtype=dtype), a[:50, :3]
    gram = a.conj().T @ a + np.eye(50, dtype=dtype)
    getrf, potrf, gesv, posv, gels = la.get_lapack_funcs(["getrf", "potrf", "gesv", "posv", "gels"], [a])
    singular, indefinite, with_nan = square.copy(), gram.copy(), square.copy()
    singular[:, 17] = 0
    indefinite[20, 20] = -1
    with_nan[40, 30] = np.nan
    results += [
        a @ a.T, a @ square, gram, np.linalg.solve(square, b), np.linalg.inv(square),
        np.linalg.cholesky(gram), *la.qr(a), *la.lu(a), *la.lu_factor(square),
        la.lu_solve(la.lu_factor(square), b, trans=2), la.cho_solve(la.cho_factor(gram), b),
        la.solve(gram, b, assume_a="pos"), la.solve_triangular(square, b, trans="T"),
        *gels(a, a[:, :2] ** 2), *gels(a.T, a[:, :2] ** 2), *gels(0 * a, a[:, :2]),
        *getrf(singular), *gesv(singular, b), *posv(indefinite, b)[1:], potrf(indefinite)[1],
        *getrf(with_nan)[1:], np.isnan(np.linalg.solve(with_nan, b)),
    ]
pickle.dump(results, open(sys.argv[1], "wb"))
"""


class DropInTest(NodeTest):
    def python(self, script, *arguments, node=None, **variables):
        """Runs it by het exec, and returns the counts of calls."""
        Path("script.py").write_text(PRELUDE + textwrap.dedent(script))
        variables = {"HETD_BLAS_MIN_SIZE": "0", "HETD_BLAS_REPORT": "report.json", **variables}
        command = [*(node or self.node).command("exec --"), sys.executable, "script.py", *arguments]
        ran = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        self.assertEqual(ran.returncode, 0, ran.stderr)
        self.stderr = ran.stderr
        report = json.loads(Path("report.json").read_text())
        return report["offloaded"], report["local"]

    def test_numpy_and_scipy_get_what_their_own_library_gives(self):
        offloaded, local = self.python(SURVEY, "ours")
        self.assertGreaterEqual(offloaded, 4 * 20)
        self.assertEqual(local, 12)  # In each type, ?gels of a zero matrix and two LUs with a NaN.
        subprocess.run([sys.executable, "script.py", "theirs"], check=True)
        self.python("""
            import pickle
            both = [pickle.load(open(name, "rb")) for name in ["ours", "theirs"]]
            for index, (ours, theirs) in enumerate(zip(*both, strict=True)):
                ours, theirs = np.asarray(ours) + 0, np.asarray(theirs) + 0
                eps = np.finfo(ours.dtype).eps if ours.dtype.kind in "fc" else 0
                assert_allclose(ours, theirs, 0, 5000 * eps * np.abs(theirs).max(), err_msg=index)
        """)

    def test_only_large_calls_leave(self):
        script = "solve(99); solve(100); rng.random((500, 30)) @ rng.random((30, 500))"
        self.assertEqual(self.python(script, HETD_BLAS_MIN_SIZE="100"), (1, 2))
        self.assertEqual(self.python("solve()", HETD_BLAS_MIN_SIZE="big"), (0, 1))
        self.assertIn("HETD_BLAS_MIN_SIZE is not a whole number", self.stderr)

    def test_many_threads(self):
        script = """
            from concurrent.futures import ThreadPoolExecutor
            list(ThreadPoolExecutor(8).map(solve, range(20, 320, 2)))
        """
        self.assertEqual(self.python(script), (150, 0))

    def test_a_forked_child_stays_local_and_leaves_its_parent_alone(self):
        script = """
            import sys
            solve()
            if os.fork() == 0:
                solve()
                sys.exit()
            assert os.wait()[1] == 0
            solve()
            try:
                os.wait()
            except ChildProcessError:
                sys.exit()
            sys.exit("the relay is the program's child")
        """
        self.assertEqual(self.python(script), (2, 0))
        self.python(script, HETD_BLAS_REPORT="%p.each")
        reports = [json.loads(path.read_text()) for path in Path().glob("*.each")]
        self.assertEqual(sorted((r["offloaded"], r["local"]) for r in reports), [(0, 1), (2, 0)])

    def test_a_program_may_close_descriptors_that_it_does_not_know(self):
        script = """
            solve()
            os.closerange(3, 100)
            files = [open(f"{i}.txt", "w") for i in range(20)]
            solve()
            assert all(os.fstat(file.fileno()).st_size == 0 for file in files)
        """
        self.assertEqual(self.python(script), (2, 0))

    def test_a_call_is_redone_locally_when_the_daemon_dies_in_it(self):
        node = Node()
        self.addCleanup(node.close)
        # The executor is stopped, so the call cannot end before the daemon does.
        script = f"""
            import json, subprocess
            solve(400)
            jobs = subprocess.run({[str(word) for word in node.command("jobs --json")]}, capture_output=True)
            (job,) = json.loads(jobs.stdout)["jobs"]
            assert job["name"].startswith("BLAS of python")
            os.kill(job["executor_pid"], signal.SIGSTOP)
            subprocess.Popen("sleep 0.5; kill -KILL {node.daemon.pid}", shell=True)
            solve(400)
        """
        self.assertEqual(self.python(script, node=node), (1, 1))

    def test_a_call_past_a_quota_stays_local(self):
        node = Node(config='[users.default]\nmemory = "16MiB"\n')
        self.addCleanup(node.close)
        self.assertEqual(self.python("solve(); solve(1600); solve()", node=node), (2, 1))

    def test_with_no_daemon_none_is_started(self):
        variables = {
            "XDG_RUNTIME_DIR": os.getcwd(),
            "HETD_BLAS_MIN_SIZE": "0",
            "HETD_BLAS_REPORT": "r",
        }
        Path("script.py").write_text(PRELUDE + "solve()")
        # The shell ends last, and makes no call.
        command = [
            PROGRAMS / "het",
            "exec",
            "--",
            "bash",
            "-c",
            f"{sys.executable} script.py; exit 7",
        ]
        ran = subprocess.run(command, env=variables, capture_output=True, text=True)
        self.assertEqual(ran.returncode, 7)
        self.assertIn("no private daemon is running", ran.stderr)
        self.assertEqual(
            json.loads(Path("r").read_text()), {"offloaded": 0, "local": 1, "trivial": 0}
        )
        self.assertEqual(os.listdir("hetd"), [])

    def test_arguments_reach_the_program_as_they_are(self):
        words = ["", "--json", "[a,b]", "a b", "--", "-x", "solve"]
        ran = subprocess.run(
            [*self.node.command("exec -- printf %s|"), *words], capture_output=True
        )
        self.assertEqual(ran.stdout.decode(), "|".join(words) + "|")
        self.assertEqual(self.node.run("exec -- no-such-program").returncode, 2)

    def test_it_brings_no_library_and_no_symbol_that_could_clash(self):
        def listed(*command):
            return subprocess.check_output([*command, LIBRARY], text=True).splitlines()

        for line in listed("objdump", "-p"):
            if "NEEDED" in line:
                self.assertRegex(line, r" (libc|libm|ld-linux.*)\.so")
        symbols = [line.split()[-1] for line in listed("nm", "-D", "--defined-only")]
        self.assertEqual(len(symbols), 2 * 18 + 4 * 8)
        for symbol in symbols:
            self.assertRegex(symbol, r"^(cblas_[sdcz][a-z]{4}|[sdcz][a-z]{4,5}_)$")
