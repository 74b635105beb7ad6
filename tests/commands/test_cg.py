"""het solve by iteration."""

from pathlib import Path

import networks
import numpy as np
import scipy.io
import scipy.sparse
from node import NodeTest
from numpy.testing import assert_allclose, assert_array_equal


class CgTest(NodeTest):
    command = "solve"
    devices = "cpu,opencl"

    def cg(self, flags):
        return self.het(f"{flags} --method cg -o x.npy")

    def test_hpccgs_published_residuals(self):
        published = {14: 13.8315, 29: 0.0335846, 44: 4.89172e-5, 59: 1.81391e-8}
        for on in ["cpu", "opencl", "cpu,opencl"]:
            for updates, norm in published.items():
                flags = f"--preconditioner none --tolerance 0 --max-iterations {updates} --on {on}"
                ran = self.cg(f"hpccg:50,50,50 {flags} --policy first-free")
                self.assertEqual(ran["iterations"], updates)
                self.assertEqual(len(ran["tasks_by_device"]), len(on.split(",")))
                assert_allclose(ran["relative_residual"] * 1282.05, norm, 1e-5)

    def test_the_public_matrices(self):
        for name, flags in [
            ("494_bus", ""),
            ("494_bus", "--preconditioner none --on opencl"),
            ("bcsstk13", ""),
        ]:
            path = self.public(f"matrices/{name}.mtx")
            ran = self.cg(f"{path} {flags}")
            a = scipy.io.mmread(path)
            b = a @ np.ones(a.shape[0])
            residual = np.linalg.norm(b - a @ np.load("x.npy")) / np.linalg.norm(b)
            self.assertLess(residual, 1.001e-8)
            # SciPy sums the residual in f64, which rounds it by a few times 1e-16.
            assert_allclose(ran["relative_residual"], residual, 1e-3, 2e-15)

    def test_a_sparse_file_stays_sparse(self):
        n = 300_000
        scipy.io.mmwrite("a.mtx", scipy.sparse.diags([1, 3, 1], [-99_999, 0, 99_999], (n, n)))
        self.cg("a.mtx --on cpu")
        assert_allclose(np.load("x.npy"), 1, 1e-7)

    def test_files_and_generators_give_what_lu_gives(self):
        banner = "%%MatrixMarket matrix coordinate real symmetric\n3 3 6\n"
        Path("a.mtx").write_text(banner + "1 1 2\n2 1 1\n2 2 5\n1 1 2\n2 3 -1\n3 3 6")
        np.save("a.npy", np.asfortranarray([[4, 1, 0], [2, 5, -1], [0, 3, 6]]))
        np.save("b.npy", np.random.default_rng(1).random((3, 2)))
        for a, method in [
            *[(a, "cg") for a in ["a.mtx", "spd:3", "tridiagonal:3", "hpccg:1,3,1"]],
            *[(a, "bicgstab") for a in ["a.npy", "dominant:3"]],
        ]:
            self.het(f"{a} b.npy --on cpu -o lu.npy")
            self.het(f"{a} b.npy --method {method} -o x.npy")
            assert_allclose(np.load("x.npy"), np.load("lu.npy"), 1e-7)
        Path("a.mtx").write_text(banner + "1 1 2\n2 1 1\n2 2 5\n1 2 2\n2 3 -1\n3 3 6")
        self.assert_fails(2, "a.mtx --method cg", "a.mtx", "both (1, 2) and (2, 1)")

    def test_zero_tiny_and_huge_right_hand_sides(self):
        np.save("b.npy", np.zeros(40))
        self.assertEqual(self.cg("tridiagonal:40 b.npy")["iterations"], 0)
        assert_array_equal(np.load("x.npy"), 0)
        for scale, precision in [(1e-250, "f64"), (1e250, "f64"), (1e-25, "f32"), (1e25, "f32")]:
            np.save("b.npy", scale * np.r_[5, [6] * 38, 5])
            self.cg(f"tridiagonal:40 b.npy --precision {precision}")
            assert_allclose(np.load("x.npy"), scale, 1e-3)

    def test_past_exact_convergence(self):
        for flags in ["tridiagonal:1", "tridiagonal:7", "spd:30", "spd:30 --precision f32"]:
            for method in ["cg", "bicgstab"]:
                ran = self.het(
                    f"{flags} --method {method} --tolerance 0 --max-iterations 999 -o x.npy"
                )
                self.assertEqual(ran["iterations"], 999)
                assert_allclose(np.load("x.npy"), 1, 1e-5)

    def test_a_device_estimates_the_error_as_the_cpu_does(self):
        ties, ground, inflow = networks.strip(np.repeat([1, 2.0**30, 2], 5), 2)
        a, exact = networks.matrix(ties, ground), networks.solve(ties, ground, inflow)
        scipy.io.mmwrite("a.mtx", a, precision=17)
        np.save("b.npy", inflow)
        bound = 2.0**-53 * np.linalg.solve(a.toarray(), abs(a) @ exact).max() / exact.max()
        for method in ["cg", "bicgstab"]:
            for on in ["cpu", "opencl"]:
                ran = self.het(f"a.mtx b.npy --method {method} --on {on} -o x.npy")
                assert_allclose(np.load("x.npy"), exact, 1e-7)
                assert_allclose(np.log(ran["error_estimate"] / bound), 0.5, 0, 1.2)

    def test_failures(self):
        np.save("indefinite.npy", [[1, 3], [3, 2]])
        np.save("negative.npy", [[1, 0], [0, -2]])
        np.save("skewed.npy", np.eye(30) + 5 * np.eye(30, k=1))
        for flags, texts in {
            "hpccg:9,9,9 --max-iterations 3": ["no convergence", "residual is 0.", "3 iterations"],
            "spd:50 --tolerance 1e-20": ["no convergence", "rounding"],
            "indefinite.npy": ["not positive definite", "iteration 2"],
            "indefinite.npy --on opencl": ["not positive definite", "iteration 2"],
            "negative.npy": ["not positive definite", "column 2"],
            "skewed.npy": ["not symmetric", "bicgstab"],
            "hpccg:40,40,40 --tolerance 0 --max-iterations 999999999 --timeout 0.2": ["timed out"],
        }.items():
            with self.subTest(flags):
                self.assert_fails(1, f"{flags} --method cg -o x.npy", *texts)
        self.assert_fails(2, "spd:3 --tolerance 1", "need --method cg")
