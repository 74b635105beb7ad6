"""het solve by Cholesky, QR and mixed precision, and on complex systems."""

import numpy as np
import scipy.io
import scipy.linalg
import scipy.sparse
from node import NodeTest
from numpy.testing import assert_allclose, assert_array_equal

RNG = np.random.default_rng(3)


def complex_random(*shape):
    return RNG.standard_normal(shape) + 1j * RNG.standard_normal(shape)


class MethodsTest(NodeTest):
    command = "solve"

    def solve_public(self, name, flags=""):
        path = self.public(f"matrices/{name}.mtx")
        ran = self.het(f"{path} {flags} -o x.npy")
        a, x = scipy.io.mmread(path).toarray(), np.load("x.npy")
        b = a.sum(axis=1)
        size = np.linalg.norm(a, np.inf) * np.abs(x).max() + np.abs(b).max()
        self.assertLess(np.abs(a @ x - b).max() / (np.finfo(x.dtype).epsneg * len(a) * size), 16)
        self.assertLess(ran["residual"], 16)
        return ran

    def test_the_complex_public_matrix(self):
        for flags in ["", "--method qr", "--method mixed"]:
            self.assertEqual(self.solve_public("young1c", flags)["type"], "cf64")
        self.assertEqual(self.solve_public("young1c", "--precision f32")["type"], "cf32")

    def test_cholesky_on_the_public_matrices(self):
        self.solve_public("bcsstk13", "--method cholesky")
        path = self.public("matrices/jagmesh7.mtx")
        _, column = scipy.linalg.lapack.dpotrf(scipy.io.mmread(path).toarray())
        words = f"{path} --method cholesky -o y.npy"
        self.assert_fails(1, words, "not positive definite", f"column {column} ", "--method lu")

    def test_the_mixed_solve(self):
        for name in ["bcsstk13", "west0479"]:
            self.assertEqual(self.solve_public(name, "--method mixed")["precision"], "f64")
        ran = self.het("random:500 --method mixed")
        self.assertFalse(ran["fell_back"])
        self.assertIn(ran["refinements"], range(1, 5))
        assert_allclose(ran["rcond"], self.het("random:500")["rcond"], 0.05)
        np.save("hilbert.npy", scipy.linalg.hilbert(10))
        ran = self.het("hilbert.npy --method mixed")
        self.assertTrue(ran["fell_back"])
        self.assertLess(ran["residual"], 16)
        self.assert_fails(2, "random:5 --method mixed --precision f32", "refines to f64")

    def test_the_mixed_solve_tells_a_singular_matrix(self):
        np.save("a.npy", RNG.standard_normal((60, 59)) @ RNG.standard_normal((59, 60)))
        self.assertLess(self.het("a.npy --method mixed")["rcond"], 1e-15)

    def test_least_squares_and_shortest_solutions(self):
        for rows, cols in [(90, 40), (40, 90)]:
            for a in [RNG.standard_normal((rows, cols)), complex_random(rows, cols)]:
                b = RNG.standard_normal((rows, 2))
                np.save("a.npy", a)
                np.save("b.npy", b)
                ran = self.het("a.npy b.npy --method qr --tile 16 -o x.npy")
                x = np.linalg.lstsq(a, b, rcond=None)[0]
                assert_allclose(np.load("x.npy"), x, atol=1e-12)
                self.assertEqual((ran["rows"], ran["n"]), (rows, cols))
                self.assertLess(ran["residual"], 16)
                misfit = np.linalg.norm(a @ x - b, axis=0).max()
                assert_allclose(ran["residual_norm"], misfit, atol=1e-11)
                self.assert_fails(2, "a.npy b.npy", "must be square", "--method qr")
        np.save("a.npy", np.eye(5, 3) * [1, 0, 1])
        self.assert_fails(1, "a.npy --method qr", "full rank")

    def test_kept_factors_of_each_kind(self):
        a, b = complex_random(50, 30), complex_random(50)
        for method, matrix, right in [
            ("qr", a, b),
            ("qr", a.T, b[:30]),
            ("cholesky", a.conj().T @ a, b[:30]),
        ]:
            np.save("a.npy", matrix)
            np.save("b.npy", right)
            self.node.het(f"factor a.npy f --method {method}")
            self.assertEqual(self.het("kept:f b.npy -o x.npy")["method"], method)
            expected = np.linalg.lstsq(matrix, right, rcond=None)[0]
            assert_allclose(np.load("x.npy"), expected, atol=1e-11)
            self.node.het("forget f")

    def test_complex_files_as_numpy_and_scipy_save_them(self):
        a, b = complex_random(6, 6), complex_random(6, 2).astype(np.complex64)
        np.save("b.npy", b.astype(">c8"))
        for matrix in [a, a + a.T, a - a.T, a + a.conj().T, a.real]:
            # SciPy 1.10 gives a complex skew array a diagonal, which the format does not have.
            symmetry = "general" if matrix[0, 0] == 0 else None
            scipy.io.mmwrite("array.mtx", matrix, precision=17, symmetry=symmetry)
            scipy.io.mmwrite("entries.mtx", scipy.sparse.coo_matrix(matrix), precision=17)
            np.save("c.npy", matrix)
            np.save("f.npy", np.asfortranarray(matrix).astype(matrix.dtype.newbyteorder(">")))
            self.het("c.npy b.npy -o x.npy")
            assert_allclose(np.load("x.npy"), np.linalg.solve(matrix, b), 1e-10)
            for name in ["array.mtx", "entries.mtx", "f.npy"]:
                self.het(f"{name} b.npy -o x.mtx")
                assert_array_equal(scipy.io.mmread("x.mtx"), np.load("x.npy"))

    def test_what_a_method_cannot_take_is_refused(self):
        self.assert_fails(2, "dominant:9 --method cholesky", "not symmetric: (2, 1)")
        a = complex_random(4, 4)
        np.save("a.npy", a + a.T + 9 * np.eye(4))
        self.assert_fails(2, "a.npy --method cholesky", "not Hermitian")
        self.assert_fails(1, "a.npy --method cg", "not Hermitian", "gmres or lu")
        a[2, 1] = 1 + 1e50j
        np.save("a.npy", a)
        self.assert_fails(2, "a.npy --precision f32", "cell [2, 1]", "1e+50 overflows f32")
