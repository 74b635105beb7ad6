"""Multigrid, GMRES and complex systems, against SciPy's direct solver."""

import warnings

import grids
import numpy as np
import scipy.io
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg
from node import OwnNodeTest
from numpy.testing import assert_allclose, assert_array_equal
from test_python_prepared import PythonTest

import hetd

RANDOM = np.random.default_rng(1)


def identity(a):
    return scipy.sparse.identity(a.shape[0])


def load(a):
    return 1 + RANDOM.random(a.shape[0])


def inclusions(edge, contrast, **options):
    is_inside = np.random.default_rng(1).random((edge // 5,) * 2) < 0.3
    return grids.diffusion(np.kron(np.where(is_inside, contrast, 1), np.ones((5, 5))), **options)


class SolverTest(PythonTest):
    command = "solve"

    def check(self, solve, a, b=None, error=1e-6, **options):
        b = load(a) if b is None else b
        solved, exact = solve(a, b, **options), scipy.sparse.linalg.spsolve(a.tocsc(), b)
        assert_allclose(solved.x, exact, 0, error * abs(exact).max())
        return solved

    def assert_multigrid(self, solved, most):
        self.assertEqual((solved.preconditioner, solved.fallback), ("amg", None))
        self.assertLessEqual(solved.iterations, most)

    def assert_fell_back(self, solved, why, to="jacobi"):
        self.assertEqual(solved.preconditioner, to)
        self.assertIn(why, solved.fallback)


class MultigridTest(SolverTest):
    def test_the_iterations_hardly_grow_with_the_grid(self):
        for shape in [(75, 75), (400, 400), (52, 52, 52), (100_000,)]:
            a = grids.poisson(*shape)
            exact = RANDOM.random(a.shape[0]) + np.linspace(0, 1, a.shape[0])
            solved = hetd.cg(a, a @ exact, tolerance=1e-10)
            self.assert_multigrid(solved, 18)
            assert_allclose(solved.x, exact, 0, 1e-6)

    def test_contrast_anisotropy_penalties_and_any_numbering(self):
        plain, order = grids.poisson(80, 80), RANDOM.permutation(6400)
        penalties = scipy.sparse.diags(1e20 * (RANDOM.random(6400) < 0.01))
        for name, a in {
            "blocks": grids.blocks(18, 1e4, 6),
            "high contrast": grids.blocks(18, 1e8, 6),
            "thin cells": grids.poisson(80, 80, weights=(1, 1e-4)),
            "flat cells": grids.hexahedra(18, 50),
            "penalties": plain + penalties,
            "shuffled": plain[order][:, order],
            "tiny": 1e-200 * plain,
            "huge": 1e200 * plain,
            "two parts": scipy.sparse.block_diag([plain, 1e12 * plain, np.eye(3)]),
        }.items():
            with self.subTest(name):
                self.assert_multigrid(self.check(hetd.cg, a, preconditioner="amg"), 30)

    def test_small_matrices_when_it_is_asked_for(self):
        for a in [
            grids.poisson(2),
            grids.poisson(257),
            scipy.sparse.identity(1),
            identity(grids.poisson(300)),
        ]:
            for solve in (hetd.cg, hetd.bicgstab, hetd.gmres):
                self.assert_multigrid(self.check(solve, a, preconditioner="amg"), 10)

    def test_rigid_body_modes_are_what_a_slender_body_needs(self):
        for shape in [(200, 13), (70, 5, 5)]:
            a, points = grids.elasticity(*shape)
            modes = hetd.rigid_body_modes(points + 1000)
            solved = self.check(hetd.cg, a, near_null_space=modes)
            self.assert_multigrid(solved, 22)
            found, scalar = (self.check(hetd.cg, a, block_size=size) for size in (None, 1))
            self.assertLess(2 * solved.iterations, found.iterations)
            self.assertLess(found.iterations, scalar.iterations)

    def test_fixed_components_keep_their_rows(self):
        a, points = grids.elasticity(13, 13, 13, held=False)
        free = scipy.sparse.diags(1.0 * (points.ravel() > 0))  # Three planes of symmetry.
        a = free @ a @ free + identity(a) - free
        modes = hetd.rigid_body_modes(points)
        self.assert_multigrid(self.check(hetd.cg, a, block_size=3, near_null_space=modes), 18)

    def test_a_given_vector_makes_up_for_scaled_unknowns(self):
        scales = RANDOM.choice([-1, 1], 6400) * 10 ** RANDOM.uniform(-1, 1, 6400)
        a = scipy.sparse.diags(scales) @ grids.poisson(80, 80) @ scipy.sparse.diags(scales)
        self.assert_multigrid(self.check(hetd.cg, a, near_null_space=1 / scales), 18)

    def test_a_given_vector_may_have_any_scale(self):
        a = grids.poisson(80, 80)
        for vector, most in [
            (np.full(6400, 1e-150), 14),
            (np.full(6400, -1e90), 14),
            (np.exp(-np.arange(6400) / 20), 80),
        ]:
            self.assert_multigrid(self.check(hetd.cg, a, near_null_space=vector), most)

    def test_vectors_too_many_for_a_narrow_stencil_leave_the_first(self):
        vectors = np.c_[np.ones(24**3), np.indices((24,) * 3).reshape(3, -1).T]
        a, exact = grids.poisson(24, 24, 24), RANDOM.random(24**3)
        solved = hetd.cg(a, a @ exact, near_null_space=vectors, block_size=1)
        self.assert_multigrid(solved, 14)
        assert_allclose(solved.x, exact, 0, 1e-6)

    def test_convection_and_a_negative_laplacian(self):
        for a, most in [
            (grids.convection(80, 0.05), 16),
            (grids.convection(80, 20), 50),
            (-grids.poisson(80, 80), 14),
        ]:
            for solve in (hetd.bicgstab, hetd.gmres):
                self.assert_multigrid(self.check(solve, a), most)

    def test_compatible_singular_systems(self):
        line, (body, points) = (
            grids.poisson(2, held=False),
            grids.elasticity(13, 13, 13, held=False),
        )
        plate = grids.diffusion(1 + RANDOM.random((90, 90)), held=False)
        for a, options in [
            (plate, {}),
            (scipy.sparse.block_diag([plate, line, 3 * plate]), {}),
            (body, {"near_null_space": hetd.rigid_body_modes(points)}),
        ]:
            b = a @ np.cumsum(RANDOM.standard_normal(a.shape[0]))
            for solve in (hetd.cg, hetd.bicgstab, hetd.gmres):
                with self.assertWarnsRegex(hetd.ConditionWarning, "singular"):
                    solved = solve(a, b, **options)
                self.assert_multigrid(solved, 25)
                self.assertLess(np.linalg.norm(b - a @ solved.x), 1.01e-8 * np.linalg.norm(b))
        # An imbalance within the tolerance must not make x drift, nor rounding stop the solve.
        b = np.linspace(-1, 1, 8100)
        exact = scipy.sparse.linalg.spsolve(plate[1:, 1:].tocsc(), b[1:])
        for side, options in [
            (b + 2e-9, {}),
            (b + 2e-9, {"preconditioner": "jacobi"}),
            (b, {"tolerance": 1e-14}),
        ]:
            with self.assertWarns(hetd.ConditionWarning):
                x = hetd.cg(plate, side, **options).x
            assert_allclose(x[1:] - x[0], exact, 0, 1e-4)
            self.assertLess(abs(x).max(), 10 * abs(exact).max())
        with self.assertRaisesRegex(hetd.ComputeError, "b is incompatible"):
            hetd.cg(plate, load(plate))

    def test_a_singular_system_of_high_contrast(self):
        a, b = inclusions(100, 1e6, held=False), np.zeros(10_000)
        b[0], b[-1] = 1, -1
        with self.assertWarnsRegex(Warning, "singular"):
            x = hetd.cg(a, b).x
        exact = scipy.sparse.linalg.spsolve(a[1:, 1:].tocsc(), b[1:])
        assert_allclose(x[1:] - x[0], exact, 0, 1e-5)

    def check_singular(self, solve, a, dtype, error, **options):
        b = np.linspace(-1, 1, a.shape[0])
        exact = scipy.sparse.linalg.spsolve(a[1:, 1:].tocsc(), b[1:])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", hetd.ConditionWarning)
            x = solve(a.astype(dtype), b.astype(dtype), **options).x
        assert_allclose(x[1:] - x[0], exact, 0, error * abs(exact).max())

    def test_singular_systems_in_f32(self):
        plate = grids.diffusion(1 + np.random.default_rng(1).random((100, 100)), held=False)
        for a in (plate, inclusions(100, 100, held=False)):
            for solve, preconditioner in [
                (hetd.cg, "amg"),
                (hetd.cg, "jacobi"),
                (hetd.bicgstab, "amg"),
                (hetd.gmres, "amg"),
            ]:
                self.check_singular(solve, a, "f4", 5e-3, preconditioner=preconditioner)
        # Its entries may also have only the digits of f32.
        for name in ("amg", "jacobi"):
            rounded = plate.astype("f4").astype("f8")
            self.check_singular(hetd.cg, rounded, "f8", 5e-3, preconditioner=name)
        with self.assertRaisesRegex(hetd.ConvergenceError, "too ill-conditioned for f32"):
            self.check_singular(hetd.cg, inclusions(100, 1e5, held=False), "f4", 0)

    def test_a_singular_system_can_take_any_number_of_iterations(self):
        a = grids.diffusion(1 + np.random.default_rng(1).random((40, 40)), held=False)
        for solve in (hetd.cg, hetd.bicgstab, hetd.gmres):
            for dtype, error in [("f8", 1e-10), ("f4", 1e-3)]:
                for name, count in [("amg", 200), ("jacobi", 2000)]:
                    options = {"preconditioner": name, "tolerance": 0, "max_iterations": count}
                    self.check_singular(solve, a, dtype, error, **options)

    def test_bicgstab_needs_multigrid_for_a_high_contrast(self):
        a, exact = inclusions(100, 1e7), np.random.default_rng(1).standard_normal(10_000)
        solved = hetd.bicgstab(a, a @ exact)
        self.assert_multigrid(solved, 40)
        assert_allclose(solved.x, exact, 0, 1e-4)
        with self.assertRaisesRegex(
            hetd.ConvergenceError, r"no progress in .* of \d{4,5} steps.* contrast .* try cg"
        ):
            hetd.bicgstab(a, np.ones(10_000), preconditioner="jacobi")

    def test_an_even_diagonal_does_not_hide_a_contrast(self):
        a = inclusions(80, 1e6)
        scales = scipy.sparse.diags(a.diagonal() ** -0.5)
        a = (scales @ a @ scales).tocsr()
        assert_allclose(hetd.cg(a, a @ np.ones(6400)).x, 1, 1e-5)

    def test_gmres_does_not_take_a_small_residual_for_an_answer(self):
        a, b = inclusions(30, 1e11), np.zeros(900)
        b[:30], b[-30:] = a.diagonal()[:30] / 2, 1
        with self.assertRaisesRegex(hetd.ConvergenceError, "held in place only by"):
            hetd.gmres(a, b)

    def test_a_bad_start_does_not_cost_a_solver_its_multigrid(self):
        a = grids.poisson(80, 80)
        solver, b = hetd.SparseSolver(a), load(a)
        with self.assertRaisesRegex(hetd.ConvergenceError, "not finite"):
            solver.solve(b, x0=np.full(6400, np.nan))
        self.assert_multigrid(solver.solve(b), 18)

    def test_a_random_network_gets_no_hierarchy(self):
        links = scipy.sparse.coo_matrix(
            (np.ones(140_000), RANDOM.integers(20_000, size=(2, 140_000))), (20_000,) * 2
        )
        a = (scipy.sparse.csgraph.laplacian(links + links.T) + 1e-4 * identity(links)).tocsr()
        exact = RANDOM.random(20_000)
        solved = hetd.cg(a, a @ exact)
        self.assert_fell_back(solved, "no smaller system")
        assert_allclose(solved.x, exact, 0, 1e-5)
        assert_allclose(hetd.cg(a, a @ exact, preconditioner="amg").x, exact, 0, 1e-5)

    def test_a_sparse_network_gets_one_only_if_it_is_nearly_a_tree_or_uneven(self):
        random, n = np.random.default_rng(1), 20_000
        tree = [np.arange(1, n), (random.random(n - 1) * np.arange(1, n)).astype(int)]
        for extra, spread, expected in [(n // 2, 1, "jacobi"), (0, 1, "amg"), (n // 5, 1e6, "amg")]:
            ends = np.c_[np.array(tree), random.integers(n, size=(2, extra))]
            links = scipy.sparse.coo_matrix((spread ** random.random(n - 1 + extra), ends), (n, n))
            a = (scipy.sparse.csgraph.laplacian(links + links.T) + 1e-4 * identity(links)).tocsr()
            self.assertEqual(hetd.cg(a, load(a)).preconditioner, expected)

    def test_a_wide_stencil_or_a_dense_row_is_not_taken_for_a_network(self):
        band = scipy.sparse.diags([1.0] * 5, range(-2, 3), (16, 16))
        box = scipy.sparse.kron(scipy.sparse.kron(band, band), band)
        wide = scipy.sparse.csgraph.laplacian(box)
        # A floating conductor touches a sixth of the nodes, among them the middle row's neighbour.
        plain, touched = grids.poisson(81, 81), np.arange(2, 6561, 6)
        ends = touched, np.full_like(touched, 6561)
        hub = scipy.sparse.coo_matrix((np.full(len(touched), 1e-3), ends), (6562, 6562))
        tied = scipy.sparse.block_diag([plain, [[0]]]) + scipy.sparse.csgraph.laplacian(hub + hub.T)
        for a in (wide + 1e-3 * identity(wide), tied):
            self.assert_multigrid(self.check(hetd.cg, a.tocsr()), 20)

    def test_auto_weighs_how_firmly_the_rows_are_held_and_not_how_near(self):
        self.assert_multigrid(self.check(hetd.cg, grids.poisson(300, 30)), 14)
        self.assert_multigrid(self.check(hetd.cg, grids.poisson(55, 55)), 14)
        self.assert_fell_back(self.check(hetd.cg, grids.poisson(18, 18, 18)), "too small")

    def test_a_solver_keeps_its_hierarchy_and_repeats_bit_for_bit(self):
        a = grids.poisson(80, 80)
        b = RANDOM.random((6400, 3))
        solver = hetd.SparseSolver(a)
        solved = solver.solve(b)
        self.assert_multigrid(solved, 14)
        assert_allclose(a @ solved.x, b, 0, 1e-6)
        assert_array_equal(hetd.cg(a, b[:, 2]).x, solved.x[:, 2])
        self.assertEqual(solver.solve(b, solved.x).iterations, 0)

    def test_any_number_of_iterations_can_be_taken(self):
        for solve in (hetd.cg, hetd.bicgstab, hetd.gmres):
            solved = self.check(
                solve, grids.poisson(75, 75), error=1e-12, tolerance=0, max_iterations=100
            )
            self.assertEqual((solved.preconditioner, solved.iterations), ("amg", 100))

    def test_auto_says_why_it_does_without(self):
        plain = grids.poisson(75, 75)
        self.assert_fell_back(self.check(hetd.cg, grids.poisson(30, 30)), "too small")
        self.assert_fell_back(self.check(hetd.cg, grids.poisson(600, 10)), "too small")
        self.assert_fell_back(self.check(hetd.cg, plain + identity(plain)), "diagonal dominates")
        shifted = plain - 0.005 * identity(plain)
        self.assert_fell_back(self.check(hetd.bicgstab, shifted), "indefinite")
        swap = scipy.sparse.csr_matrix([[0.0, 1], [2, 0]])
        self.assert_fell_back(self.check(hetd.gmres, swap), "has a zero", to="none")
        # Each unknown leans on a few others at random, so coarse levels would be dense.
        links = scipy.sparse.csr_matrix((np.ones(20_000), RANDOM.integers(0, 6000, (2, 20_000))))
        network = scipy.sparse.csgraph.laplacian(links + links.T) + 0.01 * identity(links)
        solved = hetd.cg(network, network @ np.arange(6000.0))
        self.assert_fell_back(solved, "no smaller system")
        assert_allclose(solved.x, np.arange(6000), 0, 1e-3)
        self.assertEqual(hetd.cg(plain, load(plain), jacobi=False).preconditioner, "none")

    def test_auto_starts_again_if_multigrid_fails(self):
        # Central differences with strong convection, on which the smoother diverges.
        central = scipy.sparse.diags([-1.0, 1.0], [-1, 1], (75, 75))
        a = grids.poisson(75, 75) + 8 * scipy.sparse.kronsum(central, 0.3 * central)
        solver = hetd.SparseSolver(a, method="gmres")
        first, second = (self.check(lambda _, b: solver.solve(b), a, np.ones(5625)) for _ in "12")
        self.assert_fell_back(first, "did not converge")
        self.assertLess(second.iterations, first.iterations)
        with self.assertRaisesRegex(
            hetd.ConvergenceError, "multigrid does not suit.*not symmetric"
        ):
            hetd.gmres(a, np.ones(5625), preconditioner="amg")

    def test_failures_name_their_cause(self):
        a = grids.poisson(75, 75)
        b, modes = load(a), np.ones((5625, 13))
        for options, text in [
            ({"block_size": 2}, "divide the matrix's 5625 rows"),
            ({"block_size": -1}, "from 1 to 12"),
            ({"block_size": 2**32 + 1}, "from 1 to 12"),
            ({"near_null_space": modes}, "at most 12 vectors"),
            ({"near_null_space": modes[1:, 0]}, "5625 rows"),
            ({"near_null_space": modes[:, :2] * [1, np.nan]}, "vector 2 .* NaN"),
            ({"near_null_space": 0 * b}, "vector 1 .* is zero"),
            ({"near_null_space": 1j * b}, "must be real"),
            ({"preconditioner": "ilu"}, "auto, amg, jacobi, none"),
        ]:
            with self.assertRaisesRegex(hetd.InputError, text):
                hetd.cg(a, b, **options)
        with self.assertRaisesRegex(hetd.InputError, "2 or 3 coordinates"):
            hetd.rigid_body_modes(np.ones((5, 4)))
        for preconditioner in ("amg", "auto"):
            with self.assertRaisesRegex(hetd.ComputeError, "not positive definite"):
                hetd.cg(a - 0.05 * identity(a), b, preconditioner=preconditioner)
        with self.assertRaisesRegex(hetd.ComputeError, "multigrid fails.* zero in column 1"):
            hetd.gmres(a - 4 * identity(a), b, preconditioner="amg")
        with self.assertRaisesRegex(hetd.ConvergenceError, "after 3 iterations") as caught:
            hetd.cg(a, b, max_iterations=3)
        self.assertLess(np.linalg.norm(b - a @ caught.exception.x), 0.5 * np.linalg.norm(b))

    def test_het_solve(self):
        ran = self.het("poisson:100,60,1 --method cg -o x.npy")
        self.assertEqual((ran["preconditioner"], ran["levels"], ran["entries"]), ("amg", 3, 29_680))
        assert_allclose(np.load("x.npy"), 1, 1e-7)
        self.assertIn("too small", self.het("poisson:5,5,5 --method gmres")["fallback"])
        a, points = grids.elasticity(60, 5)
        scipy.sparse.save_npz("a.npz", a)
        np.save("modes.npy", hetd.rigid_body_modes(points))
        flags = "--method cg --preconditioner amg --block-size 2 --near-null-space modes.npy"
        self.assertLess(self.het(f"a.npz {flags} -o x.npy")["iterations"], 20)
        assert_allclose(np.load("x.npy"), 1, 1e-5)
        solved = hetd.solve_files(
            "a.npz", method="cg", preconditioner="amg", near_null_space="modes.npy"
        )
        self.assertLess(solved.iterations, 20)
        self.assert_fails(2, f"poisson:4,4,4 {flags}", "modes.npy", "64 rows", "600 x 3")
        self.assert_fails(2, "spd:3 --block-size 3", "need --method cg")


class GmresTest(SolverTest):
    def test_its_residuals_are_the_least_in_the_krylov_space(self):
        a = grids.convection(12, 2)
        self.check_iterates(a, load(a))
        self.check_iterates(a + 0.5j * scipy.sparse.tril(a, -1), load(a) + 1j * load(a) ** 3)

    def check_iterates(self, a, b):
        x = np.zeros(144)
        for done, count in [(0, 7), (0, 30), (30, 11)]:
            r = b - a @ x if done else b
            basis = (r / np.linalg.norm(r))[:, None]
            for _ in range(count - 1):
                basis = np.linalg.qr(np.c_[basis, a @ basis[:, -1]])[0]
            x = (x if done else 0) + basis @ np.linalg.lstsq(a @ basis, r, rcond=None)[0]
            solved = hetd.gmres(
                a, b, preconditioner="none", tolerance=0, max_iterations=done + count
            )
            assert_allclose(solved.x, x, 1e-9)

    def test_badly_scaled_rows_and_f32(self):
        a = grids.convection(20, 1)
        self.check(
            hetd.gmres, scipy.sparse.diags(10 ** RANDOM.uniform(-6, 6, 400)) @ a, np.ones(400)
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", hetd.ConditionWarning)
            self.check(hetd.gmres, a.astype("f4"), np.ones(400, "f4"), error=1e-4)

    def test_stagnation_and_singularity_are_named(self):
        shift = scipy.sparse.diags([1.0, 1.0], [-1, 49], (50, 50))
        with self.assertRaisesRegex(hetd.ConvergenceError, "stagnated.*diagonal has a zero"):
            hetd.gmres(shift, np.eye(50)[0])
        with self.assertRaisesRegex(hetd.ConvergenceError, "singular"):
            hetd.gmres(scipy.sparse.diags([1.0, 0.0]), [0.0, 1.0])


class ComplexTest(SolverTest):
    def side(self, a):
        return load(a) + 1j * RANDOM.standard_normal(a.shape[0])

    def test_each_method_on_its_kind_of_matrix(self):
        plain = grids.poisson(20, 20)
        turn = scipy.sparse.diags(np.exp(1j * RANDOM.uniform(0, 7, 400)))
        hermitian = turn @ plain @ turn.conj()
        self.check(hetd.cg, hermitian, self.side(plain))
        self.check(hetd.cg, plain, self.side(plain))
        for a in (plain + 0.3j * identity(plain), 1j * plain, turn @ grids.convection(20, 1)):
            for solve in (hetd.bicgstab, hetd.gmres):
                b = self.side(a)
                solved = self.check(solve, a, b)
                residual = np.linalg.norm(b - a @ solved.x) / np.linalg.norm(b)
                assert_allclose(solved.relative_residual, residual, 1e-3, 1e-14)
        with self.assertRaisesRegex(hetd.ConvergenceError, "not Hermitian") as caught:
            hetd.cg(plain + 2j * identity(plain), self.side(plain))
        self.assertTrue(caught.exception.x.any())

        solver, b = hetd.SparseSolver(hermitian.astype("c8")), RANDOM.random((400, 2))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", hetd.ConditionWarning)
            x = solver @ b
        self.assertEqual((solver.method, x.dtype), ("cg", np.complex64))
        assert_allclose(hermitian @ x, b, 0, 1e-3)

    def test_multigrid_solves_eddy_currents(self):
        plain = grids.poisson(80, 80)
        a = plain + 0.003j * identity(plain)
        self.assert_multigrid(self.check(hetd.gmres, a, self.side(a)), 20)

    def test_het_solve_on_a_public_matrix(self):
        path = self.public("matrices/young1c.mtx")
        for method in ["bicgstab", "gmres"]:
            self.assertEqual(self.het(f"{path} --method {method} -o x.npy")["precision"], "cf64")
            assert_allclose(np.load("x.npy"), 1, 1e-6)

    def test_a_complex_side_for_a_generator(self):
        np.save("b.npy", [5 + 5j, 6 + 6j, 5 + 5j])
        self.het("tridiagonal:3 b.npy --method cg -o x.npy")
        assert_allclose(np.load("x.npy"), 1 + 1j, 1e-7)

    def test_bad_entries_are_named_as_they_were_given(self):
        a = scipy.sparse.csr_matrix([[1, 1j], [0, complex(1, np.inf)]])
        with self.assertRaisesRegex(hetd.InputError, "entry 2, in row 1: the value inf"):
            hetd.gmres(a, [1, 1])
        with self.assertRaisesRegex(hetd.ComputeError, "zero in column 2"):
            hetd.gmres(scipy.sparse.diags([1j, 0]), [1, 1], preconditioner="jacobi")


class QuotaTest(OwnNodeTest):
    def test_auto_does_without_a_hierarchy_that_does_not_fit(self):
        self.start('memory = "150MiB"')
        words = "solve poisson:80,80,80 --method cg"
        self.assertIn("memory", self.het(f"{words} -o x.npy")["fallback"])
        assert_allclose(np.load("x.npy"), 1, 1e-6)
        ran = self.node.run(f"{words} --preconditioner amg")
        self.assertNotEqual(ran.returncode, 0)
        self.assertIn("memory", ran.stderr)
