"""The Python package's solvers, finite elements and lattices, against SciPy and exact solutions."""

import os
import warnings
from unittest import mock

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg
from node import NodeTest

import hetd

RANDOM = np.random.default_rng(1)


class NumericsTest(NodeTest):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, HETD_ADDRESS=self.node.address))

    def test_solve_agrees_with_numpy(self):
        a, b = RANDOM.uniform(-1, 1, (150, 150)), RANDOM.uniform(-1, 1, (150, 3))
        spd = a @ a.T + np.eye(150)
        for matrix, sides, method in [
            (a, b, "lu"),
            (a.T, b[:, 0], "lu"),
            (a + 1j * a.T, b, "lu"),
            (spd, b, "cholesky"),
            (a, b, "mixed"),
            (a[:, :40], b, "qr"),
            (a[:40], b[:40], "qr"),
            ([[2, 0], [1, 1]], [2, 3], "lu"),
        ]:
            before = np.copy(matrix)
            expected = np.linalg.lstsq(matrix, sides, rcond=None)[0]
            np.testing.assert_allclose(
                hetd.solve(matrix, sides, method=method), expected, atol=1e-8
            )
            np.testing.assert_array_equal(matrix, before)
        self.assertEqual(hetd.solve(spd.astype("f4"), b.astype("f4")).dtype, np.float32)

    def test_solve_works_in_buffers(self):
        a = RANDOM.uniform(-1, 1, (99, 99))
        with hetd.Job() as job:
            b = job.array(a.sum(axis=1))
            hetd.solve(job.array(a, order="F"), b, job=job)
            np.testing.assert_allclose(b.numpy(), 1)

    def test_the_default_method_leaves_factors_only_in_buffers(self):
        a, b = RANDOM.uniform(-1, 1, (300, 300)), RANDOM.random(300)
        for matrix in (a, a.T, (100 * a).astype(int)):
            x = hetd.solve(matrix, b)
            np.testing.assert_array_equal(x, hetd.solve(matrix, b, method="auto"))
            self.assertLess(max(abs(matrix @ x - b) / (abs(matrix) @ abs(x) + b)), 1e-14)
        with hetd.Job() as job:
            buffer = job.array(a)
            hetd.solve(buffer, b, job=job)
            np.testing.assert_allclose(buffer.numpy(), scipy.linalg.lu_factor(a)[0], atol=1e-9)

    def test_solve_reports_what_is_wrong(self):
        with self.assertRaisesRegex(hetd.ComputeError, "zero pivot in column 2"):
            hetd.solve([[1, 2], [2, 4]], [1, 1])
        with self.assertRaisesRegex(hetd.InputError, "2 rows, and b has 3"):
            hetd.solve(np.eye(2), np.ones(3))
        with self.assertWarns(hetd.ConditionWarning):
            hetd.solve(np.diag([1, 1e-30]), [1, 1])

    def test_a_sparse_matrix_is_named_as_the_cause(self):
        with self.assertRaisesRegex(hetd.InputError, r"a is a sparse matrix.*hetd\.cg"):
            hetd.solve(scipy.sparse.eye(3, format="csr"), np.ones(3))

    def test_solve_refuses_and_warns_as_het_does(self):
        def growing(n):
            """Wilkinson's matrix, whose last column doubles with each step of elimination."""
            a = np.eye(n) - np.tri(n, k=-1)
            a[:, -1] = 1
            return a

        def tiny_pivot(n):
            a = np.eye(n)
            a[-2:, -2:] = [[1e-17, 1], [1, 1]]
            return a

        large = np.diag(np.logspace(20, -20, 700))
        large[650, 600] = 1e-20
        for a, method, text in [
            (np.array([[4.0, 3], [1, 5]]), "cholesky", "not symmetric: (2, 1)"),
            (np.array([[4, 1j], [1j, 5]]), "cholesky", "not Hermitian: (2, 1)"),
            (large, "cholesky", "not symmetric: (651, 601)"),
            (np.array([[4, 1], [1 + 1e-15, 5]]), "cholesky", None),
            (tiny_pivot(2), "lu-nopivot", "the residual is"),
            (tiny_pivot(2100), "lu-nopivot", "the residual is"),
            (tiny_pivot(300), "lu", None),
            (growing(70), "lu", "again by QR"),
            (growing(200), "lu", "again by QR"),
            (growing(200), "qr", None),
        ]:
            with self.subTest(n=len(a), method=method):
                b = RANDOM.random(len(a))
                np.save("a.npy", a)
                np.save("b.npy", b)
                by_het = self.node.run(f"solve a.npy b.npy --method {method} -o x.npy")
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always")
                    try:
                        x, status, said = hetd.solve(a, b, method=method), 0, ""
                    except hetd.InputError as error:
                        status, said = 2, str(error)
                said += "".join(str(warning.message) for warning in caught)
                self.assertEqual(status, by_het.returncode)
                if text is None:
                    self.assertEqual(said + by_het.stderr, "")
                else:
                    self.assertIn(text, said)
                    self.assertIn(text, by_het.stderr)
                if text in (None, "again by QR"):
                    np.testing.assert_allclose(a @ x, b, atol=1e-11)
                    np.testing.assert_allclose(a @ np.load("x.npy"), b, atol=1e-11)

    def test_iterations_take_every_sparse_format(self):
        a = scipy.sparse.diags([-1, 2.5, -1], [-1, 0, 1], (500, 500))
        b = RANDOM.random(500)
        expected = scipy.sparse.linalg.spsolve(a.tocsc(), b)
        for matrix in [a, a.tocsr(), a.tocoo(), a.tolil(), scipy.sparse.csc_array(a)]:
            solved = hetd.cg(matrix, b, tolerance=1e-12)
            self.assertTrue(solved.converged)
            np.testing.assert_allclose(solved.x, expected, rtol=1e-9)
        self.assertEqual(hetd.cg(a, b, expected).iterations, 0)
        skewed = a + scipy.sparse.eye(500, k=2) / 4
        np.testing.assert_allclose(skewed @ hetd.bicgstab(skewed, b).x, b, atol=1e-6)
        np.testing.assert_allclose(1j * skewed @ hetd.gmres(1j * skewed, b).x, b, atol=1e-6)

    def test_poisson_in_a_bar_is_exact_at_the_nodes(self):
        square = [(0, 0), (0.1, 0), (0.1, 0.1), (0, 0.1)]
        points = np.array([(x, y, z) for z in np.linspace(0, 1, 21) for x, y in square])
        cells = 4 * np.arange(20)[:, None] + np.arange(8)
        z = points[:, 2]
        coefficients = np.append(np.diag([0, 1, 1, 1]), [2, 0, 0, 0])
        system = hetd.assemble(
            points, cells, coefficients=coefficients, fixed=np.where(z % 1 == 0, 0, np.nan)
        )
        self.assertAlmostEqual(system.volume, 0.01)
        np.testing.assert_allclose(
            hetd.cg(system.matrix, system.rhs, tolerance=1e-12).x, z * (1 - z), atol=1e-9
        )
        with self.assertRaisesRegex(hetd.InputError, "not among the 84"):
            hetd.assemble(points, cells + 2**32)

    def test_a_shear_wave_decays_at_the_viscous_rate(self):
        wave = 0.01 * np.sin(2 * np.pi * np.arange(64) / 64)
        decay = np.exp(-0.1 * (2 * np.pi / 64) ** 2 * 500)
        with hetd.Job() as job:
            for size, velocity in [
                ((8, 64), [wave[:, None], 0]),
                ((8, 4, 64), [wave[:, None, None], 0, 0]),
            ]:
                lattice = hetd.Lattice(job, size, 0.8)
                lattice.initialise(velocity)
                lattice.step(500)
                fields = lattice.fields()
                self.assertEqual(fields.shape, (1 + len(size), *size[::-1]))
                np.testing.assert_allclose(
                    fields[1], np.broadcast_to(decay * velocity[0], size[::-1]), atol=2e-5
                )

    def test_a_small_force_survives_single_steps_in_f32(self):
        walls = {"y_low": hetd.Wall(), "y_high": hetd.Wall()}
        with hetd.Job() as job:
            lattice = hetd.Lattice(
                job, (4, 12), 1, sides=walls, force=(1e-8, 0), collision="TRT", dtype=np.float32
            )
            for _ in range(800):
                lattice.step(1)
            np.testing.assert_allclose(lattice.fields()[1].mean() / 6e-8, 12 + 1 / 24, 1e-3)

    def test_a_lattice_refuses_and_warns_as_het_does(self):
        with hetd.Job() as job:
            with self.assertWarnsRegex(hetd.FlowWarning, "Mach number reaches 0.52"):
                hetd.Lattice(
                    job, (4, 4), 1, sides={"y_low": hetd.Wall(), "y_high": hetd.Wall((0.3, 0))}
                )
            with self.assertRaisesRegex(hetd.InputError, r"NaN in cell \[0, 1\]"):
                hetd.Lattice(job, (2, 1), 1, solid=[[0, np.nan]])
            lattice = hetd.Lattice(job, (2, 1), 1, solid=[[0, 1]])
            with self.assertRaisesRegex(hetd.InputError, "must be finite"):
                lattice.initialise([[np.nan, 0], 0])
            lattice.initialise([[0.3, np.nan], 0])
            with self.assertWarnsRegex(hetd.FlowWarning, "Mach number reaches 0.52"):
                lattice.fields()

    def test_a_moving_wall_drags_the_fluid_above_a_solid(self):
        solid = np.zeros((12, 8), bool)
        solid[:2] = True
        with hetd.Job() as job:
            sides = {"y_low": hetd.Wall(), "y_high": hetd.Wall((0.05, 0))}
            lattice = hetd.Lattice(job, (8, 12), 1, sides=sides, solid=solid)
            job.submit(lattice.steps(4000)).result()
            np.testing.assert_allclose(
                lattice.fields()[1, 2:, 3], 0.005 * (np.arange(10) + 0.5), atol=1e-7
            )
