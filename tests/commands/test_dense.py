"""The dense algorithms against NumPy and SciPy, in every type and layout, on each kind of device."""

import itertools
import json
from pathlib import Path

import numpy as np
import scipy.linalg
from node import IS_EXHAUSTIVE, NodeTest
from numpy.testing import assert_array_equal

TYPES = {"f32": np.float32, "f64": np.float64, "cf32": np.complex64, "cf64": np.complex128}
NAMES = {np.dtype(dtype): name for name, dtype in {**TYPES, "i32": np.int32}.items()}


def adjoint(a):
    return a.conj().T


def part(a, upper):
    return np.triu(a) if upper else np.tril(a)


def amid_nan(a, upper):
    """One triangle of a, with what must not be read in the other."""
    return np.where(part(np.ones(a.shape), upper) > 0, a, np.nan).astype(a.dtype)


class DenseTest(NodeTest):
    options = "--on cpu"
    # Orders and tiles: one that the leaves take, a ragged one, and one whose panels are packed.
    sizes = ((5, 0), (75, 16), (650, 96))
    layouts = (False, True)
    # OpenCL compiles each kernel anew for each type, so its suites have all four only on request.
    usual_types = tuple(TYPES)

    def cases(self, types=TYPES):
        self.rng = np.random.default_rng(8)
        types = [name for name in types if IS_EXHAUSTIVE or name in self.usual_types]
        self.assertTrue(types)
        for name, by_rows, size in itertools.product(types, self.layouts, self.sizes):
            self.dtype, self.by_rows = TYPES[name], by_rows
            self.real = np.finfo(self.dtype).dtype
            self.case = f"{name}, by rows {by_rows}, size and tile {size}"
            yield size

    def random(self, *shape):
        real, imaginary = self.rng.uniform(-1, 1, (2, *shape))
        is_complex = self.dtype != self.real
        return (real + 1j * imaginary if is_complex else real).astype(self.dtype)

    def definite(self, n):
        a = self.random(n, n)
        return (a + adjoint(a) + 3 * n**0.5 * np.eye(n) + 2 * np.eye(n)).astype(self.dtype)

    def graph(self, steps, **arrays):
        """Runs steps of (kernel, tiles, scalars...), and returns the arrays as they end."""
        buffers = {}
        for name, array in arrays.items():
            np.save(f"{name}.npy", array)
            buffers[name] = {"type": NAMES[array.dtype], "row_major": self.by_rows}
        steps = [{"kernel": k, "tiles": t.split(), "scalars": s} for k, t, *s in steps]
        Path("g.json").write_text(json.dumps({"buffers": buffers, "steps": steps}))
        files = " ".join(f"--in {name}={name}.npy --out {name}={name}_.npy" for name in arrays)
        self.report = self.node.het(f"run g.json {files} {self.options}")
        return [np.load(f"{name}_.npy") for name in arrays]

    def assert_near(self, actual, expected, roundings, scale=None):
        scale = np.abs(expected).max() if scale is None else scale
        error = np.abs(actual - expected).max()
        self.assertLessEqual(error, roundings * np.finfo(self.real).eps * scale, self.case)

    def assert_solves(self, a, x, b):
        self.assert_near(a @ x, b, 8 * len(a), np.linalg.norm(a, np.inf) * np.abs(x).max())

    def assert_estimates(self, rcond, a):
        ratio = rcond[0] * np.linalg.cond(a.astype(complex), 1).real
        self.assertTrue(0.9 < ratio < 5, f"{self.case}: {ratio}")

    def test_level_1(self):
        for n, _ in self.cases():
            x, y = self.random(n * n), self.random(n * n)
            size, index = np.zeros(2, self.real), np.zeros(1, np.int32)
            huge = x * self.real.type(np.finfo(self.real).max / (4 * n))
            steps = [
                ("tiled_dot", "x.H.T y dot"),
                ("tiled_norm2", "huge size[0]"),
                ("tiled_asum", "x size[1]"),
                ("tiled_argmax", "x index"),
                ("tiled_scale", "x", 2),
                ("tiled_swap", "x y"),
                ("tiled_rotate", "x y", 0.6, 0.8),
                ("tiled_axpy", "x y", 3),
                ("tiled_fill", "huge", 7),
            ]
            u, v, filled, dot, size, index = self.graph(
                steps, x=x, y=y, huge=huge, dot=self.random(1), size=size, index=index
            )
            parts = np.abs(x.real) + np.abs(x.imag)
            self.assert_near(dot, np.vdot(x.astype(complex), y), 4, n * n)
            length = np.linalg.norm(x.astype(complex)) * (np.finfo(self.real).max / (4 * n))
            self.assert_near(size[0], length, 4 * n)
            self.assert_near(size[1], parts.sum(dtype=float), 4 * n)
            self.assertEqual(index[0], parts.argmax())
            self.assert_near(u, 0.6 * y + 1.6 * x, 4)
            self.assert_near(v, 3 * u + 1.2 * x - 0.8 * y, 4)
            assert_array_equal(filled, 7)

    def test_products(self):
        for n, tile in self.cases():
            a, b, c = self.random(n, n + 3), self.random(n - 2, n + 3), self.random(n, n - 2)
            x, s = self.random(n), self.random(n, n)
            steps = [
                ("tiled_gemm", "a b.H c", 2, -1, tile),
                ("tiled_gemm", "a.T x y", 1, 0, tile),
                ("tiled_gemmt", "a a.T lower", 2, 3, False, False, tile),
                ("tiled_gemmt", "a a.H upper", 2, 3, True, True, tile),
            ]
            y = np.full(n + 3, np.nan, self.dtype)
            product, y, lower, upper, *_ = self.graph(
                steps, c=c, y=y, lower=s, upper=s, a=a, b=b, x=x
            )
            self.assert_near(product, 2 * a @ adjoint(b) - c, n)
            self.assert_near(y, a.T @ x, n)
            self.assert_near(lower, np.tril(2 * a @ a.T + 3 * s) + np.triu(s, 1), n)
            hermitian = np.triu(2 * a @ adjoint(a) + 3 * s) + np.tril(s, -1)
            np.fill_diagonal(hermitian, hermitian.diagonal().real)
            self.assert_near(upper, hermitian, n)
            assert_array_equal(upper.diagonal().imag, 0)

    def test_triangles(self):
        for n, tile in self.cases():
            for upper, unit in [(False, True), (True, False)]:
                stored = self.definite(n) / self.real.type(2 * n**0.5)
                t, b = part(stored, upper), self.random(n, n // 2)
                if unit:
                    np.fill_diagonal(t, 1)
                steps = [
                    ("tiled_trsm", "t x", upper, unit, tile, 2),
                    ("tiled_trmm", "t.H y", not upper, unit, tile),
                    ("tiled_triangle_rcond", "t rcond", upper, unit, tile),
                ]
                x, y, rcond, _ = self.graph(
                    steps, x=b, y=b, rcond=np.zeros(1, self.real), t=amid_nan(stored, upper)
                )
                self.assert_solves(t, x, 2 * b)
                self.assert_near(y, adjoint(t) @ b, n)
                self.assert_estimates(rcond, t)

    def test_lu(self):
        for n, tile in self.cases():
            a, b, one = self.random(n, n), self.random(n, 3), np.zeros(1, self.real)
            steps = [
                ("tiled_norm1", "a norm", tile),
                ("tiled_lu", "a p", tile),
                ("tiled_lu_solve", "a p x", tile),
                ("tiled_lu_solve", "a p y", tile, True),
                ("tiled_lu_solve", "a.H.T p z", tile, True),
                ("tiled_lu_rcond", "a norm rcond", tile),
            ]
            x, y, z, rcond, *_ = self.graph(
                steps, x=b, y=b, z=b, rcond=one, norm=one, a=a, p=np.zeros(n, np.int32)
            )
            for matrix, solution in [(a, x), (a.T, y), (adjoint(a), z)]:
                self.assert_solves(matrix, solution, b)
            self.assert_estimates(rcond, a)

    def test_lu_of_any_shape_has_lapacks_pivots(self):
        for n, tile in self.cases(["f64", "cf64"]):
            for a in [self.random(n + 40, n), self.random(n, n + 40)]:
                lu, p = self.graph([("tiled_lu", "a p", tile)], a=a, p=np.zeros(n, np.int32))
                factors, pivots, _ = scipy.linalg.get_lapack_funcs("getrf", [a])(a)
                assert_array_equal(p, pivots + 1)
                self.assert_near(lu, factors, 100 * n)

    def test_cholesky(self):
        for n, tile in self.cases():
            a, b = self.definite(n), self.random(n, 3)
            steps = [
                ("tiled_cholesky", "l", tile),
                ("tiled_cholesky_solve", "l x", tile),
                ("tiled_cholesky_rcond", "l norm rcond", tile),
            ]
            norm = np.array([np.linalg.norm(a, 1)], self.real)
            factor, x, rcond, _ = self.graph(
                steps, l=amid_nan(a, False), x=b, rcond=norm, norm=norm
            )
            self.assert_near(np.tril(factor), np.linalg.cholesky(a), n)
            self.assertTrue(np.isnan(factor[np.triu_indices(n, 1)]).all())
            self.assert_solves(a, x, b)
            self.assert_estimates(rcond, a)

    def test_qr(self):
        for n, tile in self.cases():
            a, b = self.random(2 * n, n), self.random(2 * n, 3)
            steps = [
                ("tiled_qr", "a tau", tile),
                ("tiled_qr_solve", "a tau x", tile),
                ("tiled_qr_solve", "a tau y", tile, True),
                ("tiled_qr_apply", "a tau q", tile),
                ("tiled_qr", "wide wide_tau", tile),
            ]
            tau, eye = self.random(n), np.eye(2 * n, n, dtype=self.dtype)
            qr, tau, x, y, q, wide, _ = self.graph(
                steps, a=a, tau=tau, x=b, y=b, q=eye, wide=a.T.copy(), wide_tau=tau
            )
            (factors, scalars), _ = scipy.linalg.qr(a, mode="raw")
            self.assert_near(qr, factors, 10 * n)
            self.assert_near(tau, scalars, 10 * n)
            self.assert_near(q @ np.triu(qr[:n]), a, 2 * n)
            self.assert_near(x[:n], scipy.linalg.lstsq(a, b, lapack_driver="gelsy")[0], 20 * n)
            shortest = scipy.linalg.lstsq(adjoint(a), b[:n], lapack_driver="gelsy")[0]
            self.assert_near(y, shortest, 20 * n)
            r = np.triu(wide)
            self.assert_near(adjoint(r) @ r, a.conj() @ a.T, 2 * n)

    def test_the_mixed_solve_refines_or_falls_back(self):
        for n, tile in self.cases(["f64", "cf64"]):
            a, b = self.random(n, n), self.random(n, 2)
            blurred = a.copy()
            blurred[:, -1] = a[:, 0] + 1e-11 * a[:, -1]
            low = np.zeros((n, n), np.float32 if self.dtype == self.real else np.complex64)
            for matrix, falls_back in [(a, 0), (blurred, 1), (a * 1e60, 1)]:
                steps = [("tiled_mixed_solve", "a low p x", tile)]
                x, after, *_ = self.graph(steps, x=b, a=matrix, low=low, p=np.zeros(n, np.int32))
                self.assert_solves(matrix, x, b)
                self.assertEqual(np.array_equal(after, matrix), not falls_back, self.case)

    def test_batches(self):
        count, n = 37, 11
        for size, _ in self.cases():
            if size != self.sizes[0][0]:
                continue
            spd = [self.definite(n) for _ in range(count)]
            spd[5][3, 3] = -1
            a, b = self.random(n, n * count), self.random(n, 2 * count)
            a[:, 7 * n + 2] = 0
            tall, c = self.random(2 * n, n * count), self.random(2 * n, 2 * count)
            info, p = np.zeros((1, count), np.int32), np.zeros((n, count), np.int32)
            steps = [
                ("batch_gemm", "tall x product", count, 2, 0),
                ("batch_lu", "a p singular", count),
                ("batch_lu_solve", "a p x", count),
                ("batch_cholesky", "l indefinite", count),
                ("batch_cholesky_solve", "l y", count),
                ("batch_qr", "tall tau", count),
                ("batch_qr_solve", "tall tau z", count),
            ]
            inputs = {
                "a": a,
                "p": p,
                "l": np.hstack(spd),
                "tall": tall,
                "tau": self.random(n, count),
            }
            singular, indefinite, *solved = self.graph(
                steps, singular=info, indefinite=info, product=c, x=b, y=b, z=c, **inputs
            )
            assert_array_equal(singular[0], 3 * (np.arange(count) == 7))
            assert_array_equal(indefinite[0], 4 * (np.arange(count) == 5))
            each = [np.hsplit(array, count) for array in [a, b, tall, c, *solved[:4]]]
            for i, (square, right, high, long, product, x, y, z) in enumerate(zip(*each)):
                self.assert_near(product, 2 * high @ right, n)
                self.assert_near(z[:n], scipy.linalg.lstsq(high, long)[0], 20 * n)
                if i not in (5, 7):
                    self.assert_solves(square, x, right)
                    self.assert_solves(spd[i], y, right)


class OnOpenClTest(DenseTest):
    """The portable kernels, on a device with copies of its own."""

    devices = "cpu,opencl"
    flags = ("--memory-mode", "opencl=copy")
    options = "--on opencl"
    sizes = ((5, 0), (75, 48))
    usual_types = ("cf64",)


class OnBothTest(OnOpenClTest):
    options = "--policy round-robin"
    sizes = ((75, 16),)
    layouts = (False,)
    usual_types = ("f64",)
