"""`het eig` and `het svd`, and their Python counterparts, against NumPy."""

import gzip
import itertools
import os
from pathlib import Path
from unittest import mock

import numpy as np
import scipy.io
import scipy.sparse
from node import IS_EXHAUSTIVE, NodeTest
from numpy.testing import assert_allclose, assert_array_equal
from remote import RemoteNode

import hetd

RANDOM = np.random.default_rng(1)
TYPES = {"f32": np.float32, "f64": np.float64, "cf32": np.complex64, "cf64": np.complex128}


def random(rows, cols, is_complex=False):
    a = RANDOM.standard_normal((rows, cols))
    return a + 1j * RANDOM.standard_normal(a.shape) if is_complex else a


def hermitian(n, is_complex=False):
    a = random(n, n, is_complex)
    return a + a.conj().T


class AgainstNumPy(NodeTest):
    command = ""

    def assert_small(self, difference, a, result, scale=None):
        """As LAPACK's tests measure it."""
        roundoff = np.finfo(TYPES[result["type"]]).eps / 2
        scale = np.linalg.norm(a, 1) if scale is None else scale
        self.assertLessEqual(np.linalg.norm(difference, 1), 50 * max(a.shape) * roundoff * scale)

    def assert_values(self, a, result, expected):
        values = np.load("w.npy")
        self.assertEqual(values.dtype, TYPES[result["precision"]])
        self.assertEqual(values.shape, expected.shape)
        self.assert_small([abs(values - expected).max()], a, result)
        assert_array_equal(result["values"], values)
        self.assertEqual(
            [result[key] for key in ("rows", "n", "count", "min", "max", "warnings")],
            [*a.shape, len(values), values.min(), values.max(), []],
        )
        return values

    def assert_orthonormal(self, q, a, result):
        self.assertEqual(q.dtype, TYPES[result["type"]])
        self.assert_small(q.conj().T @ q - np.eye(q.shape[1]), a, result, scale=1)
        self.assertLess(max(result["residual"], result["orthogonality"]), 30)

    def check_eig(self, words, a, largest=None):
        more = f"--largest {largest}" if largest else ""
        result = self.het(f"eig {words} -o w.npy --vectors v.npy {more}")
        values = self.assert_values(a, result, np.linalg.eigvalsh(a)[-(largest or len(a)) :])
        vectors = np.load("v.npy")
        self.assert_orthonormal(vectors, a, result)
        self.assert_small(a @ vectors - vectors * values, a, result)
        return result

    def check_svd(self, words, a, largest=None):
        more = f"--largest {largest}" if largest else ""
        result = self.het(f"svd {words} -o w.npy --u u.npy --vh vh.npy {more}")
        values = self.assert_values(a, result, np.linalg.svd(a, compute_uv=False)[:largest])
        u, v = np.load("u.npy"), np.load("vh.npy").conj().T
        self.assert_orthonormal(u, a, result)
        self.assert_orthonormal(v, a, result)
        self.assert_small(a @ v - u * values, a, result)
        return result


class SpectraTest(AgainstNumPy):
    def test_eigenvectors_in_each_type(self):
        for kind, (n, largest) in itertools.product(TYPES, [(1, None), (97, None), (130, 5)]):
            with self.subTest(kind=kind, n=n):
                a = hermitian(n, kind.startswith("c"))
                np.save("a.npy", a)
                result = self.check_eig(f"a.npy --precision {kind[-3:]} --tile 32", a, largest)
                self.assertEqual(result["type"], kind)

    def test_singular_vectors_in_each_type_and_shape(self):
        shapes = [(1, 1, None), (7, 1, None), (97, 60, None), (45, 131, None), (90, 70, 4)]
        for kind, (m, n, largest) in itertools.product(TYPES, shapes):
            with self.subTest(kind=kind, m=m, n=n):
                a = random(m, n, kind.startswith("c"))
                np.save("a.npy", a)
                result = self.check_svd(f"a.npy --precision {kind[-3:]}", a, largest)
                self.assertEqual(result["type"], kind)

    def test_only_what_is_asked_for_is_computed_and_checked(self):
        a = random(40, 30)
        np.save("a.npy", a)
        result = self.het("svd a.npy -o w.npy")
        values = self.assert_values(a, result, np.linalg.svd(a, compute_uv=False))
        self.assertNotIn("residual", result)
        for side, b in [("u", a.T), ("vh", a)]:
            result = self.het(f"svd a.npy --{side} q.mtx")
            q = scipy.io.mmread("q.mtx") if side == "u" else scipy.io.mmread("q.mtx").T
            self.assert_orthonormal(q, a, result)
            assert_allclose(np.linalg.norm(b @ q, axis=0), values, 1e-12)

    def test_the_largest_eigenvalues_are_the_most_positive(self):
        np.save("a.npy", np.diag([-9.0, 2, 0, 1]))
        assert_allclose(self.het("eig a.npy --largest 2")["values"], [1, 2])
        assert_allclose(self.het("svd a.npy --largest 2")["values"], [9, 2])

    def test_the_text_lists_few_values_whole_and_many_in_part(self):
        np.save("a.npy", np.diag(np.arange(1.0, 21)))
        self.assertIn("values    1 2 3 ... 18 19 20\n", self.node.run("eig a.npy").stdout)
        text = self.node.run("svd a.npy --largest 2 --u u.npy").stdout
        self.assertRegex(text, "the largest 2 of 20 singular values\nvalues +20 19\nvectors +res")

    def test_every_format_gives_the_same(self):
        a = np.array([[0, 3, 0], [3, 0, -1], [0, -1, 2]])
        np.save("a.npy", a)
        np.savetxt("a.csv", a, delimiter=",")
        scipy.io.mmwrite("a.mtx", scipy.sparse.coo_matrix(a), symmetry="symmetric")
        scipy.sparse.save_npz("a.npz", scipy.sparse.csr_matrix(a))
        Path("a.mtx.gz").write_bytes(gzip.compress(Path("a.mtx").read_bytes()))
        for name in ["a.npy", "a.csv", "a.mtx", "a.npz", "a.mtx.gz"]:
            with self.subTest(name):
                self.check_eig(name, a)
                self.check_svd(name, a)

    def test_generators(self):
        exact = 4 - 2 * np.cos(np.pi * np.arange(1, 201) / 201)
        assert_allclose(self.het("eig tridiagonal:200")["values"], exact, 1e-13)
        assert_allclose(self.het("svd hpccg:1,1,2")["values"], [28, 26])
        first, second = (self.het(f"eig spd:50 --seed {seed}")["values"] for seed in (1, 2))
        assert_allclose(self.het("svd spd:50 --seed 1")["values"], first[::-1], 1e-13)
        self.assertGreater(abs(np.subtract(first, second)).max(), 1e-3)
        self.assert_fails(2, "eig random:50", "not symmetric: (2, 1)")

    def test_singular_and_extreme_matrices(self):
        for scale in [0, 1e-300, 1e300]:
            with self.subTest(scale):
                a = scale * hermitian(20)
                np.save("a.npy", a)
                self.check_eig("a.npy", a)
                self.check_svd("a.npy", a)
        # Unlike a system, it may have too few entries to fill its rows.
        scipy.io.mmwrite("a.mtx", scipy.sparse.coo_matrix(([5.0], ([3], [9])), (70_000, 30)))
        assert_allclose(self.het("svd a.mtx --largest 2")["values"], [5, 0], atol=1e-14)
        np.save("a.npy", np.full((4, 4), 1e308))
        self.assert_fails(1, "eig a.npy -o w.npy", "overflow")

    def test_public_matrices(self):
        symmetric = ["494_bus", "jagmesh7", "full_symmetric", *IS_EXHAUSTIVE * ["bcsstk13"]]
        general = ["west0479", "young1c", "impcol_a", "full", *IS_EXHAUSTIVE * ["cryg2500"]]
        for name in symmetric + general:
            path = self.public(f"matrices/{name}.mtx")
            a = scipy.sparse.coo_matrix(scipy.io.mmread(path)).toarray()
            with self.subTest(name):
                if name in symmetric:
                    self.check_eig(path, a)
                else:
                    self.check_svd(path, a)
                    self.assert_fails(2, f"eig {path}", "the matrix is not")

    def test_asymmetry_is_refused_by_its_element(self):
        a = hermitian(70)
        a[50, 40], a[40, 50] = 1.5, 1.5 + 2**-30
        np.save("a.npy", a)
        finding = "not symmetric: (51, 41) is 1.5, but (41, 51) is 1.5000000009313226"
        self.assert_fails(2, "eig a.npy -o w.npy", "a.npy", finding)
        np.save("a.npy", [[1, 2j], [2j, 1]])
        self.assert_fails(2, "eig a.npy", "not Hermitian: (2, 1) is 0 + 2i, but (1, 2) is 0 + 2i")
        np.save("a.npy", [[1, 0], [0, 3 - 1j]])
        self.assert_fails(2, "eig a.npy", "(2, 2) is 3 - 1i, which is not real")

    def test_rounding_is_not_asymmetry(self):
        for kind in TYPES.values():
            with self.subTest(kind):
                q = np.linalg.qr(random(60, 60, np.dtype(kind).kind == "c"))[0].astype(kind)
                a = q * np.linspace(-1, 1, 60).astype(kind) @ q.conj().T
                np.fill_diagonal(a, 0)
                self.assertFalse((a == a.conj().T).all())
                np.save("a.npy", a)
                lower = np.tril(a).astype(np.result_type(kind, np.float64))
                self.check_eig("a.npy", lower + lower.conj().T)

    def test_asymmetry_that_a_large_element_hides_is_a_warning(self):
        np.save("a.npy", [[1e30, 0, 0], [0, 1, 2], [0, 3, 1]])
        (warning,) = self.het("eig a.npy")["warnings"]
        self.assertRegex(warning, r"\(3, 2\) is 3, but \(2, 3\) is 2.*lower triangle was used")

    def test_bad_input_is_refused(self):
        np.save("nan.npy", [[1, np.nan], [np.nan, 1]])
        np.save("big.npy", [[1e200]])
        np.save("wide.npy", np.ones((2, 3)))
        np.save("empty.npy", np.ones((0, 0)))
        for command in ["eig", "svd"]:
            for words, cause in [
                ("nan.npy -o w.npy", "not finite"),
                ("big.npy --precision f32", "overflows f32"),
                ("empty.npy", "the matrix is empty"),
                ("missing.mtx", "missing.mtx"),
                ("spd:9 --largest 0", "--largest"),
                ("spd:9 --largest 2.5", "--largest"),
                ("spd:900000 --largest 900001", "--largest can be at most 900000, not 900001"),
                ("spd:900000 -o w.txt", "w.txt"),
            ]:
                with self.subTest(f"{command} {words}"):
                    self.assert_fails(2, f"{command} {words}", cause)
        self.assert_fails(2, "eig wide.npy", "2 x 3, and must be square")
        self.assert_fails(2, "svd wide.npy --largest 3", "at most 2")
        self.assert_fails(2, "svd wide.npy --u q.npy --vh q.npy", "q.npy")
        self.assert_fails(2, "svd spd:900000", "spd:900000", "5.89 TiB")

    def test_outputs_are_all_or_none(self):
        os.symlink("/dev/full", "full.npy")
        self.assert_fails(3, "svd spd:9 -o w.npy --u u.npy --vh full.npy", "full.npy")
        self.assert_fails(1, "eig spd:1500 -o w.npy --timeout 0.001", "(--timeout)")

    def test_both_can_be_stored(self):
        a = hermitian(30)
        np.save("a.npy", a)
        for command, expected in [
            ("eig a.npy --vectors", np.linalg.eigvalsh(a)),
            ("svd a.npy --vh", np.linalg.svd(a, compute_uv=False)),
        ]:
            job = self.het(f"submit {command} q.npy -o w.npy")["id"]
            assert_allclose(self.het(f"wait {job}")["values"], expected, 0, 1e-12)
            self.het(f"fetch {job}")
            assert_allclose(np.load("w.npy"), expected, 0, 1e-12)
            assert_allclose(np.load("q.npy") @ np.load("q.npy").T, np.eye(30), 0, 1e-13)
            os.remove("w.npy"), os.remove("q.npy")

    def test_python_does_as_het_does(self):
        self.enterContext(mock.patch.dict(os.environ, HETD_ADDRESS=self.node.address))
        a, b = hermitian(30, True), random(30, 20)
        np.save("a.npy", a)
        np.save("b.npy", b)
        found = hetd.eig_file(Path("a.npy"), vectors="ours.npy", largest=3)
        assert_allclose(a @ found.vectors, found.vectors * found.values, 0, 1e-12)
        assert_array_equal(np.load("ours.npy"), found.vectors)
        ran = self.het("eig a.npy --vectors its.npy --largest 3")
        assert_allclose(found.values, ran["values"], 1e-14)
        self.assertEqual((found.count, found.u, found.vh), (ran["count"], None, None))
        self.assertIn("the largest 3 of 30 eigenvalues", str(found))

        found = hetd.svd_file("b.npy", u=True, vh=True, precision="f32")
        assert_allclose(found.u * found.values @ found.vh, b, 0, 1e-4)
        self.assertEqual((found.values.dtype, found.vectors), (np.float32, None))
        self.assertIsNone(hetd.svd_file("b.npy", u=False).residual)
        for keywords, cause in [
            ({}, "must be square"),
            ({"largest": 0}, "--largest"),
            ({"largest": 1.5}, "largest cannot be 1.5"),
            ({"vectors": 3}, "a file's name"),
        ]:
            with self.assertRaisesRegex(hetd.InputError, cause):
                hetd.eig_file("b.npy", **keywords)


class RemoteOpenClTest(AgainstNumPy):
    kind = RemoteNode
    devices = "cpu,opencl"

    def test_a_remote_nodes_accelerator_takes_part(self):
        a, b = hermitian(150), random(150, 110)
        np.save("a.npy", a)
        np.save("b.npy", b)
        for result in [
            self.check_eig("a.npy --on opencl", a, 7),
            self.check_svd("b.npy --on opencl", b),
        ]:
            self.assertGreater(result["tasks_by_device"]["opencl0"], 0)
