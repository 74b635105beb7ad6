"""hetd.linalg against numpy.linalg, with every problem on the node, and with every one in NumPy."""

import functools
import itertools
import os
import pickle
import tracemalloc
import warnings
from unittest import mock

import numpy as np
from node import NodeTest
from numpy.linalg import LinAlgError

import hetd
from hetd import _implicit_jobs, _staging, linalg

RANDOM = np.random.default_rng(1)
TYPES = ("f8", "f4", "c16", "c8")


def random(*shape, dtype="f8"):
    values = RANDOM.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * RANDOM.standard_normal(shape)
    return values.astype(dtype)


def adjoint(a):
    return a.swapaxes(-2, -1).conj()


def positive(*shape, dtype="f8"):
    a = random(*shape, dtype=dtype)
    return a @ adjoint(a) + np.eye(shape[-1], dtype=dtype)


def with_spectrum(m, n, values, dtype="f8"):
    u, v = (np.linalg.qr(random(k, len(values), dtype=dtype))[0] for k in (m, n))
    return u * values @ adjoint(v)


def layouts(a):
    """The same values in every way that NumPy can hold them."""
    yield a
    yield np.asfortranarray(a)
    yield np.repeat(a, 2, axis=-1)[..., ::2]
    yield a[..., ::-1, ::-1].copy()[..., ::-1, ::-1]
    yield a.astype(a.dtype.newbyteorder())
    yield np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape)


class Cases:
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, HETD_ADDRESS=self.node.address))
        everywhere = dict.fromkeys(linalg.CROSSOVERS, self.crossover)
        self.enterContext(mock.patch.dict(linalg.CROSSOVERS, everywhere))
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("error", RuntimeWarning)

    def assert_same(self, found, expected, slack=1):
        """In kind, shape and type, and in value to within rounding beside the largest element."""
        if isinstance(expected, tuple):
            self.assertIsInstance(found, tuple)
            self.assertEqual(len(found), len(expected))
            for pair in zip(found, expected):
                self.assert_same(*pair, slack)
            return
        self.assertIs(type(found), type(expected))
        self.assertEqual((found.shape, found.dtype), (expected.shape, expected.dtype))
        tolerance = slack * (2e-6 if found.dtype.char in "fF" else 1e-11)
        size = np.abs(np.asarray(expected)[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * size)

    def compare(self, name, *arrays, **keywords):
        before = [np.copy(array) for array in arrays]
        found = getattr(linalg, name)(*arrays, **keywords)
        self.assert_same(found, getattr(np.linalg, name)(*arrays, **keywords))
        for array, copy in zip(arrays, before):
            np.testing.assert_array_equal(array, copy)
        return found

    def assert_orthonormal(self, q):
        unit = np.broadcast_to(
            np.eye(q.shape[-1], dtype=q.dtype), (*q.shape[:-2], *q.shape[-1:] * 2)
        )
        self.assert_same(adjoint(q) @ q, unit.copy(), slack=4)

    def test_every_type_and_layout(self):
        for dtype in TYPES:
            a, b = positive(37, 37, dtype=dtype), random(37, 3, dtype=dtype)
            general = random(37, 37, dtype=dtype)
            for k, (spd, matrix, sides) in enumerate(zip(*map(layouts, (a, general, b)))):
                with self.subTest(dtype=dtype, layout=k):
                    self.assertTrue(self.compare("solve", matrix, sides).flags.c_contiguous)
                    self.compare("solve", spd, sides[:, 0])
                    self.compare("lstsq", matrix[:, :20], sides, rcond=None)
                    for name in ("inv", "slogdet", "qr"):
                        self.compare(name, matrix)
                    for name in ("cholesky", "eigvalsh"):
                        self.compare(name, spd)
                    self.assert_same(linalg.svdvals(matrix), np.linalg.svd(matrix)[1])
                    self.assert_same(linalg.matmul(matrix, sides), matrix @ sides)

    def test_types_combine_as_in_numpy(self):
        a, b = np.array([[4, 1], [1, 3]]), np.array([1, 1])
        for first, second in itertools.product(["i1", "u8", "f4", "c8", "f8"], ["?", "f4", "c16"]):
            with self.subTest(first=first, second=second):
                self.compare("solve", a.astype(first), b.astype(second))
                self.compare("lstsq", a.astype(first), b.astype(second), rcond=None)
                self.assert_same(
                    linalg.matmul(a.astype(first), a.astype(second)),
                    a.astype(first) @ a.astype(second),
                )
        for name in ("inv", "cholesky", "qr", "slogdet", "eigvalsh"):
            self.compare(name, a.tolist())
        for dtype in ("f2", "g", "O", "U"):
            self.assertRaises(TypeError, linalg.inv, a.astype(dtype))

    def test_single_precision_is_computed_in_double(self):
        a = with_spectrum(60, 60, np.logspace(0, -6, 60)).astype("f4")
        self.compare("solve", a, random(60, dtype="f4"))

    def test_a_subclass_gets_its_own_kind(self):
        with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
            a = np.asmatrix(positive(5, 5))
            for name in ("inv", "cholesky", "qr"):
                self.compare(name, a)
            self.compare("solve", a, a)
            self.assertIsInstance(linalg.svd(a).U, np.matrix)

    def test_stacks_broadcast(self):
        for of_a, of_b in [
            ((3,), (3,)),
            ((), (2, 3)),
            ((2, 3), ()),
            ((2, 1), (3,)),
            ((1, 3), (2, 1)),
            ((6,), ()),
        ]:
            with self.subTest(a=of_a, b=of_b):
                a, b = random(*of_a, 6, 6), random(*of_b, 6, 6, dtype="c16")
                # NumPy 1 takes a b with one axis fewer than a for a stack of vectors.
                self.assert_same(linalg.solve(a, b), np.linalg.solve(*np.broadcast_arrays(a, b)))
                self.assert_same(linalg.matmul(a, b), a @ b)
        a, b = positive(2, 3, 6, 6), random(6)
        self.assert_same(linalg.solve(a, b), np.linalg.solve(a, b[None, None, :, None])[..., 0])
        for name in ("inv", "cholesky", "qr", "slogdet", "eigvalsh"):
            self.compare(name, a)

    def test_empty_arrays(self):
        for shape in [(0, 0), (0, 3, 3), (2, 0, 0)]:
            a = np.ones(shape, "f4")
            for name in ("inv", "cholesky", "qr", "slogdet", "eigh", "eigvalsh", "svd"):
                self.compare(name, a)
            self.compare("solve", a, np.ones((*shape[:-1], 2)))
        self.compare("solve", np.eye(3), np.ones((3, 0)))
        for m, n, count in [(0, 3, 1), (3, 0, 2), (4, 2, 0)]:
            a = random(m, n)
            self.compare("lstsq", a, random(m, count), rcond=None)
            self.assert_same(linalg.matmul(a, np.ones((n, count))), a @ np.ones((n, count)))
        self.compare("qr", np.ones((3, 0)), mode="complete")

    def test_results_have_numpys_names(self):
        a = positive(3, 3)
        for result, names in [
            (linalg.qr(a), ("Q", "R")),
            (linalg.slogdet(a), ("sign", "logabsdet")),
            (linalg.eigh(a), ("eigenvalues", "eigenvectors")),
            (linalg.svd(a), ("U", "S", "Vh")),
        ]:
            self.assertEqual(result._fields, names)

    def test_matrices_that_take_several_tiles_and_threads(self):
        a = random(1001, 1001)
        self.assert_same(linalg.solve(a.T, a[0]), np.linalg.solve(a.T, a[0]), slack=10)
        self.compare("cholesky", a[:900, :900] + 100 * np.eye(900))
        self.compare("qr", a[:700, :600], mode="complete")

    def test_only_one_triangle_is_read(self):
        for dtype in ("f8", "c16", "i4"):
            a = positive(70, 70, dtype=dtype)
            lower, junk = np.linalg.cholesky(a), 7 if dtype == "i4" else np.nan
            for half in layouts(np.where(np.tri(70, dtype=bool), a, junk)):
                self.assert_same(linalg.cholesky(half), lower)
                self.assert_same(linalg.cholesky(adjoint(half), upper=True), adjoint(lower))
                self.assert_same(linalg.eigvalsh(half), np.linalg.eigvalsh(a))
                self.assert_same(linalg.eigvalsh(adjoint(half), "u"), np.linalg.eigvalsh(a))

    def test_qr_in_every_mode(self):
        shapes = [(9, 5), (5, 9), (1, 4), (4, 1), (2, 6, 4)]
        modes = ["reduced", "complete", "r", "raw"]
        for shape, mode, dtype in itertools.product(shapes, modes, ["f8", "c8"]):
            with self.subTest(shape=shape, mode=mode, dtype=dtype):
                self.compare("qr", random(*shape, dtype=dtype), mode=mode)

    def test_slogdet_of_singular_and_extreme_matrices(self):
        for a in [np.zeros((3, 3)), [[1, 2], [2, 4j + 4 - 4j]], np.eye(4)[[1, 0, 2, 3]] * 1e300]:
            self.compare("slogdet", a)

    def test_lstsq_at_any_rank(self):
        shapes = [(40, 25), (25, 40), (30, 30)]
        for (m, n), rank, dtype in itertools.product(shapes, [25, 11, 1, 0], ["f8", "c16"]):
            with self.subTest(m=m, n=n, rank=rank, dtype=dtype):
                a = random(m, rank, dtype=dtype) @ random(rank, n, dtype=dtype)
                for b in (random(m), random(m, 3, dtype=dtype)):
                    self.assertEqual(self.compare("lstsq", a, b, rcond=None)[2], rank)

    def test_lstsq_cuts_off_at_rcond(self):
        a, b = with_spectrum(30, 6, [1, 0.3, 1e-2, 1e-3, 3e-4, 1e-4]), random(30)
        for rcond, rank in [(0.5, 1), (5e-3, 3), (1e-5, 6), (0, 6), (-1, 6), (2, 6)]:
            self.assertEqual(self.compare("lstsq", a, b, rcond=rcond)[2], rank)
        for scale in (1e-200, 1e200):
            self.compare("lstsq", a * scale, b, rcond=5e-3)

    def test_eigh_and_its_largest(self):
        for dtype, largest, uplo in itertools.product(TYPES, [None, 1, 7, 45], "LU"):
            with self.subTest(dtype=dtype, largest=largest, uplo=uplo):
                half = random(2, 45, 45, dtype=dtype)
                a = half + adjoint(half)
                expected = np.linalg.eigvalsh(a)[..., -(largest or 45) :]
                values, vectors = linalg.eigh(a, uplo, largest=largest)
                self.assert_same(values, expected)
                self.assert_same(linalg.eigvalsh(a, uplo, largest=largest), expected)
                self.assert_same(a @ vectors, vectors * values[:, None], slack=4)
                self.assert_orthonormal(vectors)

    def test_svd_and_its_largest(self):
        shapes = [(40, 23), (23, 40), (2, 9, 9), (5, 1)]
        choices = [{}, {"full_matrices": False}, {"largest": 1}, {"largest": 5}]
        for dtype, shape, keywords in itertools.product(TYPES, shapes, choices):
            count = keywords.get("largest", min(shape[-2:]))
            if count > shape[-1]:
                continue
            with self.subTest(dtype=dtype, shape=shape, **keywords):
                a = random(*shape, dtype=dtype)
                u, s, vh = linalg.svd(a, **keywords)
                self.assert_same(s, np.linalg.svd(a, compute_uv=False)[..., :count])
                self.assert_same(linalg.svd(a, compute_uv=False, **keywords), s)
                self.assertEqual(
                    (u.shape[-1], vh.shape[-2]), (count,) * 2 if keywords else shape[-2:]
                )
                scaled = u[..., :count] * s[..., None, :]
                self.assert_same(a @ adjoint(vh[..., :count, :]), scaled, slack=4)
                self.assert_orthonormal(u)
                self.assert_orthonormal(adjoint(vh))

    def test_svd_of_a_hermitian_matrix(self):
        for dtype in TYPES:
            half = random(2, 12, 12, dtype=dtype)
            a = half + adjoint(half)
            u, s, vh = linalg.svd(a, hermitian=True)
            self.assert_same(s, np.linalg.svd(a)[1])
            self.assert_same(u * s[:, None] @ vh, a, slack=4)
            self.assert_same(linalg.svd(a, compute_uv=False, hermitian=True, largest=3), s[:, :3])

    def test_matmul_of_vectors_and_of_a_matrix_with_itself(self):
        for dtype in TYPES:
            a, x = random(30, 20, dtype=dtype), random(20, dtype=dtype)
            for first, second in [(a, x), (x, a.T), (x, x), (a, a.T), (a.T, a), (a, a[::-1].T)]:
                self.assert_same(linalg.matmul(first, second), first @ second)
        product = linalg.matmul(a, a.T)
        np.testing.assert_array_equal(product, product.T)
        with np.errstate(invalid="ignore"):
            self.assertTrue(np.isnan(linalg.matmul([[np.nan, 1]], [[1.0], [2]])).all())
        self.assert_same(linalg.matmul([[3.0, 1]], [[1.0], [2]]), np.array([[5.0]]))

    def test_errors_are_numpys_and_hetds(self):
        singular, indefinite, oblong = [[1.0, 2], [2, 4]], [[1.0, 2], [2, 1]], np.ones((2, 3))
        for kind, text, name, *arguments in [
            (hetd.ComputeError, "^Singular matrix", "solve", singular, [1, 1]),
            (hetd.ComputeError, "^Singular matrix", "inv", [np.eye(2), singular]),
            (hetd.ComputeError, "not finite", "solve", np.eye(2) * 1e-200, [1e200, 1]),
            (hetd.ComputeError, "^Matrix is not positive definite", "cholesky", indefinite),
            (hetd.InputError, "Incompatible dimensions", "lstsq", oblong, np.ones(3)),
            (hetd.InputError, "must be two-dimensional", "lstsq", [oblong], np.ones(2)),
            (hetd.InputError, "at least two-dimensional", "svd", np.ones(3)),
            (hetd.InputError, "at least two-dimensional", "qr", 1.0),
            (hetd.InputError, "masked", "inv", np.ma.masked_equal(singular, 4)),
            *(
                (hetd.InputError, "must be square", name, oblong)
                for name in ("inv", "cholesky", "slogdet", "eigh", "eigvalsh")
            ),
        ]:
            with self.subTest(name, text=text), self.assertRaisesRegex(LinAlgError, text) as raised:
                getattr(linalg, name)(*arguments)
            self.assertIsInstance(pickle.loads(pickle.dumps(raised.exception)), kind)
        a = np.eye(3)
        for text, call in [
            ("shapes", lambda: linalg.solve(a, np.ones(2))),
            ("shapes", lambda: linalg.solve(a, 1.0)),
            ("broadcast", lambda: linalg.solve([a, a], [a, a, a])),
            ("mismatch", lambda: linalg.matmul(a, oblong)),
            ("Unrecognized mode", lambda: linalg.qr(a, "thin")),
            ("UPLO", lambda: linalg.eigh(a, "X")),
            ("from 1 to 3, and is 4", lambda: linalg.eigh(a, largest=4)),
            ("from 1 to 2, and is 0", lambda: linalg.svdvals(oblong, largest=0)),
            ("nowhere", lambda: linalg.inv(a, on="nowhere")),
        ]:
            with self.subTest(text), self.assertRaisesRegex(ValueError, text) as raised:
                call()
            self.assertNotIsInstance(raised.exception, LinAlgError)

    def test_nan_and_infinity_are_refused(self):
        unary = ["inv", "cholesky", "qr", "slogdet", "eigh", "eigvalsh", "svd", "svdvals"]
        with hetd.Job() as job:
            for value, place in [(np.nan, (2, 0)), (np.inf, (2, 2)), (-np.inf, (2, 1))]:
                good, bad = np.eye(3), np.eye(3)
                bad[place] = value
                cases = [(name, "a", [bad]) for name in unary]
                for name in ("solve", "lstsq"):
                    cases += [(name, "a", [bad, good]), (name, "b", [good, bad])]
                for name, culprit, arrays in cases:
                    call = functools.partial(getattr(linalg, name), job=job)
                    with self.subTest(name, value=value):
                        self.assertRaisesRegex(LinAlgError, f"^{culprit} holds NaN", call, *arrays)
                        call(*[good] * len(arrays))

    def test_warnings_are_those_of_the_node(self):
        def said(call, *arrays):
            with warnings.catch_warnings(record=True, action="always") as caught:
                call(*arrays)
            for warning in caught:
                self.assertEqual(
                    (warning.category, warning.filename), (hetd.ConditionWarning, __file__)
                )
            return [str(warning.message) for warning in caught]

        growing = np.eye(70) - np.tri(70, k=-1)
        growing[:, -1] = 1
        matrices = [with_spectrum(30, 30, np.logspace(0, -k, 30)) for k in (3, 9, 13, 17)]
        matrices += [np.diag([1, 1e-30]), np.eye(2) * 1e-200, np.eye(2) * 1e200, growing]
        for k, a in enumerate(matrices):
            with self.subTest(k):
                b = random(len(a))
                self.assertEqual(said(linalg.solve, a, b), said(hetd.solve, a, b))
                self.assertEqual(any("precision" in m for m in said(linalg.inv, a)), k in (3, 4))
        with warnings.catch_warnings(action="ignore"):
            np.testing.assert_allclose(growing @ linalg.solve(growing, b), b, atol=1e-11)

        stack = np.tile(np.eye(2), (3, 4, 1, 1))
        stack[1, 2, 1, 1] = stack[2, 0, 1, 1] = 1e-30
        (message,) = said(linalg.solve, stack, np.ones((5, 1, 1, 2, 1)))
        self.assertRegex(message, r"^for a\[1, 2\] and 1 more, the matrix is singular to working")


class OnTheNodeTest(Cases, NodeTest):
    crossover = 0

    def setUp(self):
        """What a buffer held before must make no difference."""

        def spoilt(stage, *shape, **keywords):
            tile = empty(stage, *shape, **keywords)
            with tile.overwrite() as array:
                array[...] = -1 if array.dtype.kind == "i" else np.nan
            return tile

        super().setUp()
        empty = _staging.Stage.empty
        self.enterContext(mock.patch.object(_staging.Stage, "empty", spoilt))

    def test_a_wide_solve_reads_only_the_top_of_its_buffer(self):
        a, b = RANDOM.integers(-9, 9, (5, 12)), random(5)
        self.assert_same(hetd.solve(a, b, method="qr"), np.linalg.pinv(a) @ b)

    def test_numpy_makes_no_copy_of_an_input(self):
        a, b = positive(400, 400), random(400)
        for matrix in (a, a.T, a.astype("f4"), a.astype("i4")):
            for call, results in [
                (lambda m: linalg.solve(m, b), 0),
                (lambda m: hetd.solve(m, b), 0),
                (linalg.slogdet, 0),
                (linalg.svdvals, 0),
                (linalg.inv, 1),
                (linalg.qr, 2),
            ]:
                call(matrix)
                tracemalloc.start()
                call(matrix)
                peak = tracemalloc.get_traced_memory()[1]
                tracemalloc.stop()
                self.assertLess(peak, (results + 0.3) * a.nbytes)


class InNumPyTest(Cases, NodeTest):
    crossover = np.inf

    def test_only_on_or_a_doubt_needs_a_daemon(self):
        self.addCleanup(_implicit_jobs.close_kept_jobs)
        os.environ["HETD_ADDRESS"] = f"unix:{os.getcwd()}/none"
        for n, dtype in itertools.product([1, 2, 3, 10, 100], TYPES):
            self.compare("solve", random(20, n, n, dtype=dtype), random(20, n, 1, dtype=dtype))
        self.assertRaises(hetd.RefusedError, linalg.inv, np.eye(2), on="cpu")
        self.assertRaises(hetd.RefusedError, linalg.inv, np.diag([1, 1e-30]))
