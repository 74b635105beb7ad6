"""Iterations give the right answer or a failure, whatever the rows' scales, offsets and contrast."""

import os
import warnings
from typing import Any
from unittest import mock

import meshes
import networks
import numpy as np
import scipy.io
import scipy.sparse
import scipy.sparse.linalg
from node import IS_EXHAUSTIVE, NodeTest
from numpy.testing import assert_allclose

import hetd

SEEDS = 100 if IS_EXHAUSTIVE else 10
METHODS = [hetd.cg, hetd.bicgstab]


def laplacian(*sizes: int) -> Any:
    """With its boundary held at 0."""
    total = scipy.sparse.csr_matrix((1, 1))
    for n in sizes:
        total = scipy.sparse.kronsum(total, scipy.sparse.diags([-1, 2, -1], [-1, 0, 1], (n, n)))
    return total.tocsr()


class StoppingTest(NodeTest):
    command = "solve"

    def setUp(self) -> None:
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, HETD_ADDRESS=self.node.address))
        self.job = self.enterContext(hetd.Job())
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("error", RuntimeWarning)

    def test_a_penalty_does_not_end_the_iteration(self) -> None:
        ends = np.r_[1.0, np.zeros(48), 1]
        for penalty, value in [(1e10, 1), (1e30, 0.1)]:
            a = laplacian(50) + scipy.sparse.diags(ends * (penalty - 1))
            for method in METHODS:
                assert_allclose(method(a, ends * penalty * value, job=self.job).x, value, 1e-6)
        a, b = laplacian(50) + scipy.sparse.diags(ends * (1e10 - 1)), ends * 1e10
        scipy.io.mmwrite("a.mtx", a, precision=17)
        np.save("b.npy", b)
        for method in ["cg", "bicgstab"]:
            for flags in ["", "--preconditioner none", "--precision f32"]:
                with self.subTest(method=method, flags=flags):
                    ran = self.het(f"a.mtx b.npy --method {method} {flags} -o x.npy")
                    # The error may be the tolerance times the condition number, which is 1,000.
                    assert_allclose(np.load("x.npy"), 1, 1e-3 if "f32" in flags else 1e-6)
                    self.assertEqual(ran["warnings"], [])

    def test_the_scales_of_rows_and_unknowns_do_not_matter(self) -> None:
        random = np.random.default_rng(1)
        a, x = laplacian(12, 12), random.uniform(1, 2, 144)
        scales = scipy.sparse.diags(10 ** random.uniform(-10, 10, 144))
        assert_allclose(hetd.bicgstab(scales @ a, scales @ a @ x, job=self.job).x, x, 1e-6)
        roots = scales.sqrt()
        solved = hetd.cg(roots @ a @ roots, roots @ a @ x, job=self.job)
        assert_allclose(roots @ solved.x, x, 1e-6)

    def test_a_tiny_diagonal_is_not_ill_conditioning(self) -> None:
        a = scipy.sparse.csr_matrix([[1e-17, 1], [1, 1]])
        assert_allclose(hetd.bicgstab(a, np.array([1.0, 2]), job=self.job).x, 1, 1e-7)

    def test_a_flux_must_lie_on_cells(self) -> None:
        points = np.r_[np.eye(4, 3), np.eye(3) + 2]
        given = {"fixed": np.r_[0, np.full(6, np.nan)], "fluxes": [([[4, 5, 6]], 1.0)]}
        with self.assertRaisesRegex(hetd.InputError, "node 4, which lies on no cell"):
            hetd.solve_fem(points, np.array([[0, 1, 2, 3]]), job=self.job, **given)

    def test_an_offset_does_not_cost_the_rise_its_digits(self) -> None:
        a, source = laplacian(15, 15, 15), np.full(15**3, 2.0**-8)
        rise = scipy.sparse.linalg.spsolve(a.tocsc(), source)
        for dtype, offset, limit in [(np.float64, 2.0**20, 1e-7), (np.float32, 300, 1e-3)]:
            b = source + a @ np.full(len(source), offset)
            for method in METHODS:
                x = method(a.astype(dtype), b.astype(dtype), job=self.job).x
                assert_allclose(x - offset, rise, 0, limit * rise.max())

    def test_a_tolerance_below_rounding_is_no_failure(self) -> None:
        ties, ground, inflow = networks.strip(np.repeat([1, 2.0**30, 2], 10), 3)
        solved = hetd.cg(networks.matrix(ties, ground), inflow, job=self.job)
        self.assertGreater(solved.relative_residual, 1e-8)
        assert_allclose(solved.x, networks.solve(ties, ground, inflow), 1e-7)

    def test_random_contrasts_give_the_answer_or_a_failure(self) -> None:
        for decades in [3, 6, 10, 14, 20]:
            for seed in {*range(SEEDS), 14}:  # That one's rounding ties a part to 0.
                random = np.random.default_rng([decades, seed])
                layers = 10 ** (decades * random.permutation([0, 1, *random.random(seed % 5)]))
                along = np.repeat(
                    layers * 10 ** random.uniform(-12, 0), random.integers(1, 9, len(layers))
                )
                ties, ground, inflow = networks.strip(along, 1 + seed % 3)
                exact = networks.solve(ties, ground, inflow)
                for method in METHODS:
                    with self.subTest(decades=decades, seed=seed, method=method.method):
                        self.check(method, networks.matrix(ties, ground), inflow, exact, decades)

    def check(self, method: Any, a: Any, b: Any, exact: Any, decades: int) -> None:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                solved = method(a, b, job=self.job)
            except hetd.ConvergenceError as error:
                self.assertGreater(decades, 10 if method is hetd.cg else 6, error)
                self.assertRegex(
                    str(error), "rounding" if method is hetd.cg else "iteration|rounding"
                )
                return
        error = np.abs(solved.x - exact).max() / exact.max()
        self.assertLess(error, max(3e-6, solved.error_estimate or 0))
        self.assertLess(error, 2e-3 if caught else 2e-5)

    def test_a_strong_part_that_is_held_is_solved_at_any_contrast(self) -> None:
        ties, ground, inflow = networks.strip(np.repeat([6e7, 1e-12], [2, 8]))
        for method in METHODS:
            x = method(networks.matrix(ties, ground), inflow, job=self.job).x
            assert_allclose(x, np.r_[1, np.linspace(1, 2, 9)[:-1]], 1e-7)

    def test_a_failure_carries_the_last_iterate(self) -> None:
        a, b = laplacian(100), np.ones(100)
        with self.assertRaisesRegex(hetd.ConvergenceError, "after 2 iterations") as caught:
            hetd.cg(a, b, max_iterations=2, job=self.job)
        error = caught.exception
        self.assertEqual(error.iterations, 2)
        assert_allclose(error.relative_residual, np.linalg.norm(b - a @ error.x) / 10)
        self.assertGreater(error.x.min(), 0)
        with self.assertRaisesRegex(hetd.ConvergenceError, "not symmetric"):
            hetd.cg(a + 3 * scipy.sparse.eye(100, k=1), b, job=self.job)
        with self.assertRaisesRegex(hetd.InputError, "100 rows, and b has 99"):
            hetd.cg(a, b[1:], job=self.job)
        with self.assertRaisesRegex(hetd.InputError, "100 rows, and x has 99"):
            hetd.cg(a, b, b[1:], job=self.job)
        single = (a + scipy.sparse.eye(100)).astype(np.float32)
        solved = hetd.cg(single, b.astype(np.float32), job=self.job)
        self.assertLess(solved.relative_residual, 1e-5)

    def test_pure_neumann_needs_a_b_that_sums_to_zero(self) -> None:
        a = laplacian(9, 9)
        a -= scipy.sparse.diags(a @ np.ones(81))
        b = np.cos(np.arange(81))
        with self.assertRaisesRegex(hetd.ConvergenceError, "singular.*sum to zero"):
            hetd.cg(a, b, job=self.job)
        scipy.io.mmwrite("a.mtx", a)
        np.save("b.npy", b)
        self.assert_fails(1, "a.mtx b.npy --method bicgstab", "singular", "incompatible")
        with self.assertWarnsRegex(hetd.ConditionWarning, "one of many"):
            assert_allclose(a @ hetd.cg(a, b - b.mean(), job=self.job).x, b - b.mean(), 0, 1e-7)

    def test_pure_neumann_is_seen_in_a_file_with_few_digits(self) -> None:
        random = np.random.default_rng(1)
        ties = -scipy.sparse.triu(laplacian(9, 9), 1)
        ties.data *= random.uniform(1, 3, ties.nnz)
        a = scipy.sparse.diags((ties + ties.T) @ np.ones(81)) - ties - ties.T
        x = random.random(81)
        np.save("good.npy", a @ x)
        np.save("bad.npy", a @ x + 0.01)
        for digits in [7, 10, 14]:
            with self.subTest(digits):
                scipy.io.mmwrite("a.mtx", a, precision=digits)
                self.assert_fails(1, "a.mtx bad.npy --method cg", "singular", "incompatible")
                ran = self.het("a.mtx good.npy --method cg --tolerance 1e-6 -o x.npy")
                self.assertIn("one of many", ran["warnings"][0])
                self.assertLess(np.ptp(np.load("x.npy") - x), 1e-4)

    def test_a_slight_reaction_of_both_signs_is_not_rounding(self) -> None:
        x = np.linspace(0, 1, 1000)
        a = laplacian(1000)
        a += scipy.sparse.diags(1e-6 * (1 + 3 * np.cos(2 * np.pi * x)) - a @ np.ones(1000))
        expected = scipy.sparse.linalg.spsolve(a.tocsc(), x)
        assert_allclose(hetd.cg(a, x, job=self.job).x, expected, 1e-6)

    def test_a_singular_matrix_is_not_solved_in_silence(self) -> None:
        a = scipy.sparse.csr_matrix([[1.0, 5, 7], [2, 10, -3], [5, 25, 1]])
        with self.assertRaisesRegex((hetd.ConditionWarning, hetd.ConvergenceError), "ill-cond"):
            hetd.bicgstab(a, a @ np.ones(3), job=self.job)

    def test_python_refuses_a_model_that_het_could_not_be_given(self) -> None:
        mesh = meshes.bar(10, [meshes.HEXAHEDRON])
        cells = np.array([nodes for _, nodes, _ in mesh.elements])
        fixed = np.where(mesh.points[:, 0] == 0, 0, np.nan)
        for text, given in [
            ("in order round it", {"fluxes": [([[10, 21, 32, 43]], 1.0)]}),
            ("no face of a cell", {"fluxes": [([[11, 22, 43, 33]], 1.0)]}),
            (r"not \(20, 10\)", {"coefficients": np.ones((20, 10))}),
            ("complex", {"coefficients": 1j * meshes.coefficients()}),
            ("nothing determines u", {"coefficients": np.zeros(20)}),
            ("masked", {"fixed": np.ma.masked_invalid(fixed)}),
        ]:
            with self.assertRaisesRegex(hetd.InputError, text):
                hetd.solve_fem(mesh.points, cells, **{"fixed": fixed, **given}, job=self.job)
        with self.assertRaisesRegex(hetd.InputError, "no cells"):
            hetd.solve_fem(mesh.points, fixed=fixed, job=self.job)

    def test_python_checks_and_solves_meshes_as_het_does(self) -> None:
        mesh = meshes.bar(10, [meshes.HEXAHEDRON])
        cells = np.array([nodes for _, nodes, _ in mesh.elements])
        x = mesh.points[:, 0]
        fixed = np.where(x % 1 == 0, x, np.nan)
        given = {
            "coefficients": meshes.coefficients(1e-3, [1, 0, 0]),
            "fixed": fixed,
            "job": self.job,
        }
        assert_allclose(hetd.solve_fem(mesh.points, cells, **given), x == 1, 0, 1e-6)
        with self.assertWarnsRegex(hetd.ModelWarning, "convection dominates in 10 cells"):
            hetd.assemble(mesh.points, cells, **given)
        system = hetd.assemble(mesh.points, cells, stabilise=True, **given)
        assert_allclose(hetd.bicgstab(system.matrix, system.rhs, job=self.job).x, x == 1, 0, 1e-6)
        inflow = [([[10, 21, 43, 32]], 3.0)]
        u = hetd.solve_fem(
            mesh.points, cells, fixed=np.where(x == 0, 0, np.nan), fluxes=inflow, job=self.job
        )
        assert_allclose(u, 3 * x, 0, 1e-8)

        points, both = np.r_[mesh.points, mesh.points + [1, 0, 0]], np.r_[cells, cells + len(x)]
        ends = np.where(points[:, 0] % 2 == 0, 1, np.nan)
        for call in [hetd.assemble, hetd.solve_fem]:
            with self.assertRaisesRegex(hetd.InputError, r"not glued.*near \(1, "):
                call(points, both, fixed=ends, job=self.job)
            call(points, both, fixed=ends, separate_bodies=True, job=self.job)
            with self.assertRaisesRegex(hetd.InputError, "needs a fixed value"):
                call(mesh.points, cells, fixed=x * np.nan, job=self.job)
