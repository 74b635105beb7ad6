"""The drop-in library under Debian's NumPy and SciPy, which it must leave unmodified."""

import json
import os
import subprocess
import sys
from pathlib import Path

from drop_in import LIBRARY, PRELUDE, DropInTest
from node import Node


class DebianTest(DropInTest):
    def test_numpy_and_scipy_get_what_their_own_library_gives(self):
        self.survey()

    def test_only_large_calls_leave(self):
        script = "solve(99); solve(100); rng.random((500, 30)) @ rng.random((30, 500))"
        self.assertEqual(self.python(script, HETD_BLAS_MIN_SIZE="100"), (1, 2))
        self.assertEqual(self.python("solve()", HETD_BLAS_MIN_SIZE="big"), (0, 1))
        self.assertIn("HETD_BLAS_MIN_SIZE is not a whole number", self.stderr)

    def test_by_default_a_product_leaves_only_for_more_cores_than_its_library_has(self):
        cores = sum(device["workers"] for device in self.node.het("devices")["devices"])
        if cores < 2 or len(os.sched_getaffinity(0)) < cores:
            self.skipTest("the library cannot have both fewer threads than the node and as many")
        script = "a = np.ones((1500, 1500), 'f'); a @ (a + 1); a[1:] @ a[:, 1:]"
        for threads, counts in [(1, (1, 1)), (cores, (0, 2))]:
            variables = {"HETD_BLAS_MIN_SIZE": "", "OPENBLAS_NUM_THREADS": str(threads)}
            self.assertEqual(self.python(script, **variables), counts)
            # Without het exec, it is the relay that knows the node.
            variables |= {"LD_PRELOAD": str(LIBRARY), "HETD_ADDRESS": self.node.address}
            self.assertEqual(self.python(script, launcher=[], **variables), counts)

    def test_numpy_s_solve_needs_no_factors(self):
        self.check_numpy_s_solve()

    def test_eigenvalues_and_singular_values(self):
        self.check_spectra()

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

    def test_the_library_alone_starts_no_daemon(self):
        variables = {
            "XDG_RUNTIME_DIR": os.getcwd(),
            "LD_PRELOAD": LIBRARY,
            "HETD_BLAS_MIN_SIZE": "0",
            "HETD_BLAS_REPORT": "r",
        }
        Path("script.py").write_text(PRELUDE + "solve()")
        # The shell ends last, and makes no call.
        command = ["bash", "-c", f"{sys.executable} script.py; exit 7"]
        self.assertEqual(subprocess.run(command, env=variables).returncode, 7)
        self.assertEqual(
            json.loads(Path("r").read_text()), {"offloaded": 0, "local": 1, "trivial": 0}
        )
        self.assertEqual(os.listdir("hetd"), [])

    def test_it_brings_no_library_and_no_symbol_that_could_clash(self):
        def listed(*command):
            return subprocess.check_output([*command, LIBRARY], text=True).splitlines()

        for line in listed("objdump", "-p"):
            if "NEEDED" in line:
                self.assertRegex(line, r" (libc|libm|ld-linux.*)\.so")
        symbols = [line.split()[-1] for line in listed("nm", "-D", "--defined-only")]
        symbols.remove("dlclose")
        self.assertEqual(len(symbols), 5 * (2 * 18 + 4 * 10))
        for symbol in symbols:
            self.assertRegex(symbol, r"^(scipy_)?(cblas_)?[sdcz][a-z]{4,5}_?(64_?)?$")
