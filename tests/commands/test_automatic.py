"""het solve with no method named, against LAPACK's gesv and against --method lu."""

import numpy as np
import scipy.stats
from node import NodeTest, OwnNodeTest
from numpy.testing import assert_allclose

RNG = np.random.default_rng(19)
ORDER = 500  # The factors are in f32 from 450.
EPSILON = 2.0**-53


def backward_error(a, x, b):
    """Componentwise, with a residual that has no rounding errors of its own to speak of."""
    residual = b - a.astype(np.longdouble) @ x
    return float((np.abs(residual) / (np.abs(a) @ np.abs(x) + np.abs(b))).max())


def definite(n):
    g = RNG.standard_normal((n, n))
    a = g @ g.T / n + np.eye(n)
    return (a + a.T) / 2


class AutomaticTest(NodeTest):
    command = "solve"

    def solve(self, a, sides=1):
        b = RNG.standard_normal((len(a), sides))
        np.save("a.npy", a)
        np.save("b.npy", b)
        ran = self.het("a.npy b.npy -o x.npy")
        lapacks = backward_error(a, np.linalg.solve(a, b), b)
        self.assertLess(backward_error(a, np.load("x.npy"), b), 10 * max(lapacks, EPSILON))
        return ran

    def test_it_says_what_it_chose(self):
        for a, chosen in [
            (RNG.standard_normal((ORDER, ORDER)), ("mixed", "f32")),
            (definite(ORDER), ("mixed-cholesky", "f32")),
            (definite(100), ("cholesky", "f64")),
            (RNG.standard_normal((100, 100)), ("lu", "f64")),
        ]:
            with self.subTest(chosen):
                ran = self.solve(a)
                self.assertEqual((ran["method"], ran["factor_precision"]), chosen)
                self.assertFalse(ran["fell_back"])
                self.assertLessEqual(ran["backward_error"], 8 * EPSILON)
                assert_allclose(ran["rcond"], self.het("a.npy --method lu")["rcond"], 0.05)
                flops = len(a) ** 3 * (1 if "cholesky" in chosen[0] else 2) / 3
                assert_allclose(ran["gflops"] * ran["factor_seconds"], flops / 1e9, 1e-3)

    def test_a_tile_or_a_graph_means_lu(self):
        for flags in ["--tile 128", "--dot graph.dot"]:
            self.assertEqual(self.het(f"random:{ORDER} {flags}")["method"], "lu")
        self.assertEqual(self.het(f"random:{ORDER} --tile 128 --method auto")["method"], "mixed")

    def test_every_condition_number_and_scale(self):
        u, v = scipy.stats.ortho_group.rvs(ORDER, 2, random_state=RNG)
        rows, columns = 10 ** RNG.uniform(-100, 100, (2, ORDER))
        for digits in [0, 3, 6, 9, 13, 17]:
            a = u * np.logspace(0, -digits, ORDER) @ v
            for name, scaled in [("plain", a), ("scaled", rows[:, None] * a * columns)]:
                with self.subTest(name, digits=digits):
                    if digits != 6:  # That is close to the limit of factors in f32.
                        self.assertEqual(self.solve(scaled)["fell_back"], digits > 6)
                    else:
                        self.solve(scaled)

    def test_singular_matrices_fare_as_with_lu(self):
        nearly = RNG.standard_normal((ORDER, ORDER - 1)) @ RNG.standard_normal((ORDER - 1, ORDER))
        exactly, semidefinite = RNG.standard_normal((ORDER, ORDER)), definite(ORDER)
        exactly[:, 70] = semidefinite[:, 9] = semidefinite[9] = 0
        for a, status, text in [
            (nearly, 0, "singular to working precision"),
            (exactly, 1, "column 71"),
            (semidefinite, 1, "column 10"),
        ]:
            np.save("a.npy", a)
            for flags in ["", "--method lu"]:
                with self.subTest(text, flags=flags):
                    ran = self.node.run(f"solve a.npy {flags}")
                    self.assertEqual(ran.returncode, status)
                    self.assertIn(text, ran.stderr)

    def test_many_right_hand_sides_are_not_refined(self):
        g = RNG.standard_normal((ORDER, ORDER))
        indefinite = g + g.T + np.diag(10 + np.zeros(ORDER))
        for a, method in [(g, "lu"), (definite(ORDER), "cholesky"), (indefinite, "lu")]:
            ran = self.solve(a, sides=40)
            self.assertEqual((ran["method"], ran["factor_precision"]), (method, "f64"))

    def test_an_asymmetry_as_small_as_rounding_still_counts(self):
        for n, sides in [(40, 1), (300, 1), (300, 40), (ORDER, 1)]:
            with self.subTest(n=n, sides=sides):
                a = np.eye(n) + np.triu(np.full((n, n), 5e-14), 1)
                self.assertEqual(self.solve(a, sides)["warnings"], [])

    def test_a_solution_near_overflow_is_refined(self):
        a = np.eye(ORDER) + RNG.standard_normal((ORDER, ORDER)) / 100
        signs = RNG.choice([-1.0, 1.0], ORDER)
        np.save("a.npy", a)
        np.save("b.npy", a @ signs * 3e307)
        self.assertEqual(self.het("a.npy b.npy -o x.npy")["warnings"], [])
        assert_allclose(np.load("x.npy") / 3e307, signs, 1e-13)

    def test_growth_that_defeats_lu_is_mended(self):
        a = np.eye(ORDER) - np.tri(ORDER, k=-1)
        a[:, -1] = 1
        self.solve(a)
        assert_allclose(a @ np.load("x.npy"), np.load("b.npy"), atol=1e-11)


class QuotaTest(OwnNodeTest):
    def test_a_matrix_with_no_room_for_a_copy_is_factored_in_place(self):
        self.start("memory = '180MiB'")  # The matrix takes 161 MiB.
        ran = self.node.het("solve random:4600 -o x.npy")
        self.assertEqual(ran["method"], "lu")
        assert_allclose(np.load("x.npy"), 1, atol=1e-8)
