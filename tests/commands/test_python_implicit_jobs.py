"""The job that each Python thread keeps between the calls that are given none."""

import os
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
from node import IS_EXHAUSTIVE, KERNEL_CACHE, Node, OwnNodeTest, eventually

import hetd
from hetd import _implicit_jobs

ENDED = ("done", "failed", "cancelled")
ENDLESS = "KERNEL void k(INDEX i, INOUT(double) x) { for (;;) atomic_add(x, 1.0); }"
SOLVE = "import hetd; solve = lambda: hetd.solve([[2.0]], [4.0])\n"


def solve():
    np.testing.assert_array_equal(hetd.solve([[2.0]], [4.0]), [2])


def open_jobs(address=""):
    return [job for job in hetd.jobs(address=address).jobs if job.state not in ENDED]


def states():
    return [job.state for job in hetd.jobs().jobs]


class ImplicitJobTest(OwnNodeTest):
    def setUp(self):
        super().setUp()
        self.start("", "--cache", KERNEL_CACHE)
        self.enterContext(mock.patch.dict(os.environ, HETD_ADDRESS=self.node.address))
        self.addCleanup(_implicit_jobs.close_kept_jobs)
        self.set(LIFETIME_SECONDS=600, PROBE_SECONDS=60)  # However slow the machine is.

    def set(self, **constants):
        self.enterContext(mock.patch.multiple(_implicit_jobs, **constants))

    def kill_executor(self, job):
        os.kill(self.status(job.id)["executor_pid"], signal.SIGKILL)

    def script(self, text):
        command = [sys.executable, "-B", "-W", "ignore::DeprecationWarning", "-c", SOLVE + text]
        ran = subprocess.run(command, capture_output=True, text=True, timeout=300)
        self.assertEqual((ran.returncode, ran.stderr), (0, ""))
        return ran.stdout

    def test_calls_share_a_job_that_holds_nothing_between_them(self):
        solve()
        x = np.ones(10**7)
        twice = "KERNEL void k(INDEX i, INOUT(double) x) { x[i] *= 2; }"
        hetd.parallel_for(twice, len(x), x)
        self.assertEqual(x.sum(), 2 * len(x))
        (job,) = hetd.jobs().jobs
        self.assertEqual(job.name, "python MainThread")
        eventually(lambda: hetd.status(job.id).buffer_bytes <= 2**20)
        eventually(lambda: hetd.status(job.id).memory_bytes < x.nbytes / 2)
        eventually(lambda: hetd.jobs().busy_jobs == 0)

    def test_each_thread_has_its_own_which_ends_with_it(self):
        solve()
        count = 2000 if IS_EXHAUSTIVE else 10
        for _ in range(count):
            thread = threading.Thread(target=solve, name="é" * 99)
            thread.start()
            thread.join()
        eventually(lambda: len(open_jobs()) == 1 and threading.active_count() == 2)
        self.assertGreater(states().count("done"), 9)

    def test_a_process_keeps_only_so_many(self):
        self.set(MAX_KEPT_JOBS=2)
        for _ in range(4):
            self.enterContext(ThreadPoolExecutor(1)).submit(solve).result()
        self.assertEqual(len(open_jobs()), 2)

    def test_they_give_way_at_the_quota(self):
        self.node.configure("[users.default]\njobs = 1")
        solve()
        self.enterContext(ThreadPoolExecutor(1)).submit(solve).result()
        with hetd.Job(), self.assertRaisesRegex(hetd.RefusedError, "jobs"):
            solve()
        solve()

    def test_it_ends_at_its_age_but_not_within_a_call(self):
        self.set(LIFETIME_SECONDS=0.2)
        solve()
        eventually(lambda: states() == ["done"])
        self.set(LIFETIME_SECONDS=0)
        solve()
        eventually(lambda: states() == ["done", "done"])

    def test_a_job_that_has_died_between_calls_is_replaced(self):
        def restart(stop):
            stop()
            self.node.daemon.wait()
            self.node.launch()

        def kill(job):
            self.kill_executor(job)
            eventually(lambda: not open_jobs())

        for end in [
            lambda job: hetd.cancel(job.id),
            kill,
            lambda _: restart(self.node.daemon.kill),
            lambda _: restart(self.node.daemon.terminate),
        ]:
            solve()
            (job,) = open_jobs()
            end(job)
            solve()
            self.assertNotEqual(open_jobs()[0].id, job.id)

    def test_a_crash_fails_only_its_own_call(self):
        solve()
        (job,) = open_jobs()
        self.interrupt(hetd.ComputeError, lambda: self.kill_executor(job))
        solve()
        self.assertEqual(states()[0], "failed")

    def test_it_outlives_a_matrix_that_linalg_cannot_factor(self):
        for call in (hetd.linalg.cholesky, hetd.linalg.inv):
            self.assertRaises(np.linalg.LinAlgError, call, np.zeros((2, 2)), on="cpu")
        solve()
        self.assertEqual(states(), ["running"])

    def test_ctrl_c_stops_the_kernel(self):
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGINT, previous)
        self.interrupt(KeyboardInterrupt, lambda: os.kill(os.getpid(), signal.SIGINT))
        self.assertEqual(states(), ["failed"])
        solve()

    def interrupt(self, error, action):
        """Calls `action` from another thread, once an endless kernel is running."""

        def act():
            eventually(lambda: any(job.cpu_seconds > 0.5 for job in open_jobs()))
            action()

        with ThreadPoolExecutor(1) as pool, self.assertRaises(error):
            pool.submit(act)
            hetd.parallel_for(ENDLESS, 1, np.zeros(2))

    def test_a_call_within_a_call_has_a_job_of_its_own(self):
        solve()
        (job,) = open_jobs()
        with warnings.catch_warnings(action="always"):
            warnings.showwarning = lambda *_: solve()
            dot = "KERNEL double k(INDEX i, IN(double) x, IN(double) y) { return x[i] * y[i]; }"
            self.assertEqual(hetd.parallel_reduce(dot, 4, np.eye(2), np.eye(2).T), 2)
        self.assertEqual([kept.id for kept in open_jobs()], [job.id])
        self.assertIn("done", states())

    def test_it_follows_the_address(self):
        other = Node()
        self.addCleanup(other.close)
        self.addCleanup(_implicit_jobs.close_kept_jobs)
        solve()
        os.putenv("HETD_ADDRESS", "unix:s")
        for here, there in [(other, self.node), (self.node, other)]:
            os.chdir(here.folder)
            solve()
            self.assertEqual([len(open_jobs(node.address)) for node in (here, there)], [1, 0])

    def test_it_is_replaced_before_its_sources_reach_the_limit(self):
        self.set(MAX_SOURCES=2)
        for value in [0, 0, 0, 1, 2]:
            source = f"KERNEL int k(INDEX i) {{ return {value}; }}"
            self.assertEqual(hetd.parallel_reduce(source, 3), 3 * value)
        self.assertEqual((len(states()), len(open_jobs())), (2, 1))

    def test_the_interpreter_closes_them_at_its_exit(self):
        self.script("""
import atexit, threading
solved = threading.Event()
def linger():
    solve(), solved.set(), threading.Event().wait()
threading.Thread(target=linger, daemon=True).start()
solved.wait()
solve()
atexit.register(solve)
""")
        self.assertEqual(states(), ["done", "done"])

    def test_a_forked_child_leaves_its_parents_job_alone(self):
        printed = self.script("""
import os, sys
solve()
if os.fork() == 0:
    try:
        solve()
    except hetd.Error as error:
        print(error, flush=True)
    sys.exit()
assert os.wait()[1] == 0
solve()
""")
        self.assertIn("fork first", printed)
        self.assertEqual(states(), ["done"])
