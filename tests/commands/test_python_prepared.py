"""What Python keeps on the node between calls, and the examples that are built on hetd.linalg."""

import gc
import os
import runpy
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import scipy.stats
from node import ROOT, NodeTest, OwnNodeTest, eventually
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose

import hetd
from hetd import _implicit_jobs, linalg

RANDOM = np.random.default_rng(1)
EXAMPLES = ROOT / "client/examples/python"


def random(*shape):
    return RANDOM.standard_normal(shape)


def laplacian(n):
    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (n, n))
    return scipy.sparse.kronsum(line, 1.3 * line).tocsr()


class PythonTest(NodeTest):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, HETD_ADDRESS=self.node.address))


class FactorizationTest(PythonTest):
    def test_each_method_solves_many_times(self):
        real, other = random(50, 50), random(50, 50)
        for a in (real, real + 1j * other):
            spd = a @ a.conj().T + np.eye(50)
            for matrix, method in [(a, "lu"), (spd, "cholesky"), (a[:, :20], "qr"), (a[:20], "qr")]:
                factors, m = linalg.factor(matrix, method=method), len(matrix)
                inverse = np.linalg.pinv(matrix)
                for b in (
                    random(m),
                    random(m, 4),
                    random(2, 3, m, 2),
                    1j * random(m),
                    random(m, 0),
                ):
                    with self.subTest(method, shape=matrix.shape, b=b.shape):
                        assert_allclose(factors.solve(b), inverse @ b, atol=1e-10)

    def test_it_tells_of_the_matrix(self):
        a = random(40, 40)
        spd = a @ a.T + np.eye(40)
        for matrix, method in [(a, "lu"), (a, "qr"), (spd, "cholesky")]:
            factors = linalg.factor(matrix, method=method)
            assert_allclose(factors.logabsdet(), np.linalg.slogdet(matrix)[1])
        assert_allclose(factors.rcond * np.linalg.cond(spd, 1), 2, atol=1.01)
        single = linalg.factor(a.astype("f4"))
        self.assertEqual([single.solve(np.ones(40, t)).dtype for t in ("f4", "f8")], ["f4", "f8"])

    def test_it_refuses_and_warns(self):
        for text, a, method in [
            ("^Singular matrix", [[1, 2], [2, 4]], "lu"),
            ("^Matrix is not positive definite", [[1, 2], [2, 1]], "cholesky"),
            ("a holds NaN", [[np.nan]], "qr"),
            ("must be square", np.ones((2, 3)), "lu"),
            ("one matrix", np.ones((2, 2, 2)), "lu"),
        ]:
            self.assertRaisesRegex(LinAlgError, text, linalg.factor, a, method=method)
        with self.assertRaisesRegex(hetd.InputError, "not symmetric"):
            linalg.factor([[2, 0], [1, 2]], method="cholesky")
        with self.assertWarns(hetd.ConditionWarning):
            factors = linalg.factor(np.diag([1, 1e-30]))
        with factors:
            self.assertRaisesRegex(LinAlgError, "b holds NaN", factors.solve, [1, np.nan])
            self.assertRaisesRegex(hetd.InputError, "2 rows", factors.solve, [1, 2, 3])
            with self.assertWarns(hetd.ConditionWarning):
                assert_allclose(factors.solve([1, 1]), [1, 1e30])
        self.assertRaisesRegex(hetd.InputError, "closed", factors.solve, [1, 1])
        with hetd.Job() as job:
            factors = linalg.factor(np.eye(2), job=job)
        self.assertRaisesRegex(hetd.Error, "job is closed", factors.solve, [1, 1])

    def test_threads_share_it(self):
        a, sides = random(80, 80), random(200, 80)
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(linalg.factor(a).solve, sides))
        assert_allclose(found @ a.T, sides, atol=1e-9)


class SparseSolverTest(PythonTest):
    def test_it_chooses_a_method_that_holds(self):
        a = laplacian(12)
        unit, b = scipy.sparse.identity(144), random(144)
        for matrix, method in [
            (a, "cg"),
            (scipy.sparse.coo_array(a.astype(int)), "cg"),
            (a + scipy.sparse.eye(144, k=1) / 2, "bicgstab"),
            (-a, "bicgstab"),
            (a - 0.2 * unit, "bicgstab"),  # Indefinite, though its diagonal is positive.
        ]:
            solver = hetd.SparseSolver(matrix, tolerance=1e-11)
            assert_allclose(solver.solve(b).x, np.linalg.solve(matrix.toarray(), b), atol=1e-8)
            self.assertEqual(solver.method, method)
        hollow = scipy.sparse.csr_array([[0.0, 1], [2, 1]])
        assert_allclose(hetd.SparseSolver(hollow) @ [1, 3], [1, 1])

    def test_right_hand_sides_of_every_kind(self):
        a = laplacian(10)
        dense, solver = a.toarray(), hetd.SparseSolver(a, tolerance=1e-12)
        a.data[:] = 0  # The solver has a copy.
        for b in (
            random(100),
            random(100, 3),
            random(3, 100).T,
            random(100) + 1j,
            np.ones(100, int),
        ):
            solved = solver.solve(b)
            assert_allclose(solved.x, np.linalg.solve(dense, b), atol=1e-9)
            self.assertLess(solved.relative_residual, 1e-12)
            self.assertGreater(solved.iterations, 5)
            self.assertLess(solver.solve(b, solved.x).iterations, 2)
        self.assertEqual(solver.solve(np.ones((100, 0))).x.shape, (100, 0))
        self.assertFalse(solver.solve(np.zeros(100)).x.any())
        single = hetd.SparseSolver(laplacian(10), dtype="f4") @ b
        self.assertEqual(single.dtype, "f4")
        assert_allclose(single, solved.x, rtol=1e-4)

    def test_it_is_an_operator_for_scipy(self):
        a, b = laplacian(15), random(225)
        solver = hetd.SparseSolver(a, tolerance=1e-12)
        self.assertIsInstance(solver, scipy.sparse.linalg.LinearOperator)
        lowest = scipy.sparse.linalg.eigsh(a, 4, sigma=0, OPinv=solver)[0]
        assert_allclose(np.sort(lowest), np.linalg.eigvalsh(a.toarray())[:4], rtol=1e-9)

        near, steps = a + scipy.sparse.diags(RANDOM.random(225) / 100), []
        x, failed = scipy.sparse.linalg.cg(near, b, M=solver, atol=0, callback=steps.append)
        self.assertEqual((failed, len(steps) < 6), (0, True))
        assert_allclose(near @ x, b, atol=1e-3)
        for operator in (solver.T, solver.H):
            assert_allclose(a @ (operator @ b), b, atol=1e-9)
        skewed = hetd.SparseSolver(a + scipy.sparse.eye(225, k=1))
        self.assertRaisesRegex(NotImplementedError, "not symmetric", skewed.rmatvec, b)

    def test_a_failure_does_no_harm_to_the_next_solve(self):
        a, b = laplacian(20), random(400)
        with hetd.SparseSolver(a, max_iterations=3) as solver:
            with self.assertRaises(hetd.ConvergenceError) as raised:
                solver @ b
            self.assertEqual((raised.exception.iterations, raised.exception.x.shape), (3, b.shape))
            self.assertRaisesRegex(hetd.Error, "NaN|finite", solver.solve, b * np.nan)
            self.assertRaisesRegex(hetd.InputError, "400 rows", solver.solve, b[1:])
            self.assertEqual(solver.solve(a @ b, b).iterations, 0)
        self.assertRaisesRegex(hetd.InputError, "closed", solver.solve, b)
        for text, matrix in [("square", a[1:]), ("complex", a * 1j), ("sparse", np.eye(2))]:
            self.assertRaisesRegex(hetd.InputError, text, hetd.SparseSolver, matrix, dtype="f8")

    def test_ctrl_c_stops_a_solve(self):
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGINT, previous)
        a, b = laplacian(60), random(3600)
        other = hetd.SparseSolver(a)
        endless = hetd.SparseSolver(laplacian(300), tolerance=0, max_iterations=10**12)
        with self.assertRaises(KeyboardInterrupt):
            threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
            while True:
                endless.solve(np.ones(90_000))
        assert_allclose(a @ (other @ b), b, atol=1e-6)

    def test_importing_hetd_does_not_import_scipy(self):
        script = "import hetd, sys; sys.exit('scipy' in sys.modules)"
        subprocess.run([sys.executable, "-B", "-c", script], check=True)


class MemoryTest(OwnNodeTest):
    def use(self, quotas=""):
        self.start(quotas)
        self.enterContext(mock.patch.dict(os.environ, HETD_ADDRESS=self.node.address))
        self.addCleanup(_implicit_jobs.close_kept_jobs)

    def test_objects_share_a_job_that_ends_with_the_last(self):
        def running():
            return [job.name for job in hetd.jobs().jobs if job.state == "running"]

        self.use()
        for _ in range(3):
            linalg.factor(np.eye(2))
        factors, solver = linalg.factor(2 * np.eye(4)), hetd.SparseSolver(laplacian(2))
        self.assertEqual(len(hetd.jobs().jobs), 1)
        self.assertRaises(hetd.ComputeError, hetd.solve, [[0.0]], [1.0])
        _implicit_jobs.close_kept_jobs()
        assert_allclose(factors.solve(np.ones(4)), 0.5)
        del factors
        self.assertEqual(running(), ["python objects"])
        del solver
        gc.collect()
        self.assertEqual(running(), [])
        self.assertEqual(hetd.jobs(name="python objects").jobs[0].state, "done")

    def test_a_calls_buffers_are_used_again_and_then_go_back(self):
        self.use()
        a = np.asfortranarray(random(1000, 1000))
        with hetd.Job() as job:
            for _ in range(3):
                assert_allclose(a @ hetd.solve(a, a[0], job=job), a[0], atol=1e-8)
            held = hetd.status(job.id).buffer_bytes
            self.assertLess(held, 2 * a.nbytes)
            eventually(lambda: hetd.status(job.id).buffer_bytes < a.nbytes)

    def test_idle_buffers_give_way_to_the_programs_own(self):
        self.use('job_memory = "256MiB"')
        a = np.eye(1600)
        with hetd.Job() as job:
            assert_allclose(linalg.slogdet(a, job=job, on="cpu"), [1, 0])
            self.assertEqual(job.zeros(250 << 17).shape, (250 << 17,))

    def test_a_forked_child_leaves_them_alone(self):
        self.use()
        script = """
import hetd, os, sys
job = hetd.Job()
factors = hetd.linalg.factor([[2.0]])
solve = lambda: hetd.solve([[2.0]], [4.0], job=job) + factors.solve([4.0])
solve()
if os.fork() == 0:
    try:
        solve()
    except hetd.Error:
        del job, factors
        sys.exit()
    sys.exit(1)
assert os.wait()[1] == 0 and solve() == 4
"""
        command = [sys.executable, "-B", "-W", "ignore::DeprecationWarning", "-c", script]
        ran = subprocess.run(command, capture_output=True, text=True, timeout=300)
        self.assertEqual((ran.returncode, ran.stderr), (0, ""))


class ExamplesTest(PythonTest):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(linalg.CROSSOVERS, dict.fromkeys(linalg.CROSSOVERS, 0)))
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("error", RuntimeWarning)

    def printed(self, name, *arguments):
        command = [sys.executable, "-B", EXAMPLES / name, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def test_the_gaussian_process(self):
        x, points, y = RANDOM.random((300, 3)), RANDOM.random((40, 3)), random(300)
        example = runpy.run_path(str(EXAMPLES / "gaussian_process.py"))
        model = example["GaussianProcess"](x, y, 0.4, 0.05)
        mean, deviation = model.predict(points)

        both = np.vstack([x, points])
        joint = np.exp(-((both[:, None] - both) ** 2).sum(axis=-1) / (2 * 0.4**2))
        k, cross = joint[:300, :300] + 0.05 * np.eye(300), joint[300:, :300]
        weights = cross @ np.linalg.inv(k)
        assert_allclose(mean, weights @ y, atol=1e-9)
        assert_allclose(deviation**2, np.diag(joint[300:, 300:] - weights @ cross.T), atol=1e-9)
        assert_allclose(model.log_likelihood, scipy.stats.multivariate_normal.logpdf(y, cov=k))
        self.assertRegex(
            self.printed("gaussian_process.py", "800"), r"scale 0.3,.*\nrms error 0.0[12]"
        )

    def test_the_principal_components(self):
        samples = random(200, 30) @ random(30, 30) + 5
        pca = runpy.run_path(str(EXAMPLES / "pca.py"))["fit"](samples, 4)
        variances, axes = np.linalg.eigh(np.cov(samples.T))
        assert_allclose(pca.variances, variances[:-5:-1])
        assert_allclose(pca.total_variance, variances.sum())
        assert_allclose(abs(pca.components @ axes[:, :-5:-1]), np.eye(4), atol=1e-9)
        scores = pca.transform(samples)
        assert_allclose(np.cov(scores.T), np.diag(pca.variances), atol=1e-9)
        lost = np.sum((pca.inverse_transform(scores) - samples) ** 2) / 199
        assert_allclose(lost, variances[:-4].sum())
        self.assertRegex(self.printed("pca.py", "900", "600"), r"0.000\n.*from 0.5 to 0.[01]")
