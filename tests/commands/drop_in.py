"""Programs for the drop-in library that hold for any build of NumPy and SciPy."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from node import PROGRAMS, NodeTest

LIBRARY = next(PROGRAMS.parent.glob("lib*/**/libhetd-blas.so"))

PRELUDE = """
import os, signal
import numpy as np
import scipy.linalg as la
from numpy.testing import assert_allclose
rng = np.random.default_rng(1)

def random(dtype, *shape):
    parts = rng.standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if dtype in "FD" else parts[0]).astype(dtype)

def product(a, b):  # With no BLAS.
    return np.einsum("ij,jk", a, b)

def solve(n=60):
    a, b = rng.random((n, n)) + n * np.eye(n), rng.random(n)
    assert_allclose((a * np.linalg.solve(a, b)).sum(axis=1), b, atol=1e-11)
"""

# It saves its results, which must be those of the program's own library.
SURVEY = """
import pickle, sys
results = []
for dtype in "fdFD":
    a = (rng.random((70, 50)) + (1j * rng.random((70, 50)) if dtype in "FD" else 0)).astype(dtype)
    square, b = a[:50] + 4 * np.eye(50, dtype=dtype), a[:50, :3]
    gram = a.conj().T @ a + np.eye(50, dtype=dtype)
    getrf, potrf, gesv, posv, gels = la.get_lapack_funcs(["getrf", "potrf", "gesv", "posv", "gels"], [a])
    singular, indefinite, with_nan = square.copy(), gram.copy(), square.copy()
    singular[:, 17] = 0
    indefinite[20, 20] = -1
    with_nan[40, 30] = np.nan
    results += [
        a @ a.T, a @ square, gram, np.linalg.solve(square, b), np.linalg.inv(square),
        np.linalg.cholesky(gram), *la.qr(a), *la.lu(a), *la.lu_factor(square),
        la.lu_solve(la.lu_factor(square), b, trans=2), la.cho_solve(la.cho_factor(gram), b),
        la.solve(gram, b, assume_a="pos"), la.solve_triangular(square, b, trans="T"),
        *gels(a, a[:, :2] ** 2), *gels(a.T, a[:, :2] ** 2), *gels(0 * a, a[:, :2]),
        *getrf(singular), *gesv(singular, b), *posv(indefinite, b)[1:], potrf(indefinite)[1],
        *getrf(with_nan)[1:], np.isnan(np.linalg.solve(with_nan, b)),
    ]
pickle.dump(results, open(sys.argv[1], "wb"))
"""

COMPARISON = """
import pickle
both = [pickle.load(open(name, "rb")) for name in ["ours", "theirs"]]
for index, (ours, theirs) in enumerate(zip(*both, strict=True)):
    ours, theirs = np.asarray(ours) + 0, np.asarray(theirs) + 0
    eps = np.finfo(ours.dtype).eps if ours.dtype.kind in "fc" else 0
    assert_allclose(ours, theirs, 0, 5000 * eps * np.abs(theirs).max(), err_msg=str(index))
"""

SOLVES = """
for dtype in "dD":
    # Rows of wildly different scale, and many exchanges of them.
    a = random(dtype, 300, 300) * 10 ** rng.uniform(-3, 3, (300, 1))
    for b in [random(dtype, 300, 1), random(dtype, 300, 4), random(dtype, 300, 300)]:
        x = np.linalg.solve(a, b)
        assert (abs(product(a, x) - b) < 1e-11 * (product(abs(a), abs(x)) + abs(b))).all()
    # Large enough to be factored in single precision.
    a, b = random(dtype, 800, 800), random(dtype, 800, 2)
    x = np.linalg.solve(a, b)
    assert (abs(product(a, x) - b) < 1e-14 * (product(abs(a), abs(x)) + abs(b))).all()
    a = random(dtype, 300, 300)
    almost = np.eye(300)
    almost[-2, -1] = 3
    assert_allclose(product(a, np.linalg.inv(a)), np.eye(300), atol=1e-10)
    assert_allclose(product(a, np.linalg.solve(a, almost)), almost, atol=1e-10)
    # SciPy's callers can see the factors.
    lu, pivots, x, info = la.get_lapack_funcs("gesv", [a])(a, a[:, :1])
    for row, other in enumerate(pivots):
        a[[row, other]] = a[[other, row]]
    assert_allclose(product(np.tril(lu, -1) + np.eye(300), np.triu(lu)), a, atol=1e-12)
"""

# It prints what happens, which must be what happens without hetd.
BAD_SOLVES = """
for n in [3, 3, 3, 30, 30, 30, 300]:
    for change in ["a[:] = 1", "a[:, 1] = 0", "a[2] = 0", "a[1, 2] = np.nan",
                   "a[1] = a[0]", "a = product(a, a.T); a[-1] = a[0]; a[:, -1] = a[:, 0]",
                   "a[0, 0] = np.inf", "b[1] = np.nan"]:
        a, b = random("d", n, n), random("d", n, 20)
        exec(change)
        for call in ["solve(a, b[:, 0])", "solve(a, b)", "inv(a)"]:
            try:
                print(n, change, call, np.isnan(eval("np.linalg." + call)).sum())
            except np.linalg.LinAlgError as error:
                print(n, change, call, error)
"""

SPECTRA = """
for dtype in "fdFD":
    close = lambda x, y: assert_allclose(x, y, 0, 2000 * np.finfo(dtype).eps)
    # Known values between unitary factors, which are Householder reflections.
    def unitary(n):
        v = random(dtype, n, 1)
        return np.eye(n, dtype=dtype) - 2 * product(v, v.conj().T) / (abs(v) ** 2).sum()

    values, q = np.linspace(-1, 2, 70, dtype=dtype.lower()), unitary(70)
    a = product(q * values, q.conj().T)
    evd = la.get_lapack_funcs("heevd" if dtype in "FD" else "syevd", [a])
    for lower in [0, 1]:
        stored = np.where(np.tri(70, dtype=bool) if lower else np.tri(70, dtype=bool).T, a, np.nan)
        if dtype in "FD":
            stored.imag[np.diag_indices(70)] = 7
        w, v, info = evd(stored, lower=lower)
        assert info == 0
        close(w, values), close(product(a, v), v * w), close(product(v.conj().T, v), np.eye(70))
        close(np.linalg.eigvalsh(stored, "L" if lower else "U"), values)

    values = np.linspace(2, 0, 40, dtype=dtype.lower())
    tall = product(unitary(70)[:, :40] * values, unitary(40))
    for a in [tall, tall.T]:
        close(np.linalg.svd(a, compute_uv=False), values)
        for u, s, vh in [np.linalg.svd(a), la.svd(a, full_matrices=False)]:
            close(s, values), close(product(u[:, :40] * s, vh[:40]), a)
            close(product(u.conj().T, u), np.eye(u.shape[1]))
            close(product(vh, vh.conj().T), np.eye(len(vh)))
"""

BAD_SPECTRA = """
for bad in [np.nan, np.inf]:
    a = random("d", 4, 4)
    a[2, 1] = bad
    for call in ["eigvalsh(a)", "eigh(a)[1]", "svd(a, compute_uv=False)"]:
        try:
            print(call, np.isnan(eval("np.linalg." + call)))
        except np.linalg.LinAlgError as error:
            print(call, error)
"""


class DropInTest(NodeTest):
    interpreter = sys.executable

    def python(self, script, *arguments, node=None, launcher=None, **variables):
        """Runs it by het exec, and returns the counts of calls."""
        Path("script.py").write_text(PRELUDE + textwrap.dedent(script))
        variables = {"HETD_BLAS_MIN_SIZE": "0", "HETD_BLAS_REPORT": "report.json", **variables}
        if launcher is None:
            launcher = (node or self.node).command("exec --")
        command = [*launcher, self.interpreter, "script.py", *arguments]
        ran = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        self.assertEqual(ran.returncode, 0, ran.stderr)
        self.assertNotIn("het: warning", ran.stderr)
        self.stdout, self.stderr = ran.stdout, ran.stderr
        report = json.loads(Path("report.json").read_text())
        return report["offloaded"], report["local"]

    def alone(self, *arguments):
        """What the last script prints without hetd."""
        return subprocess.check_output([self.interpreter, "script.py", *arguments], text=True)

    def survey(self):
        offloaded, local = self.python(SURVEY, "ours")
        self.assertGreaterEqual(offloaded, 4 * 20)
        self.assertEqual(local, 12)  # In each type, ?gels of a zero matrix and two LUs with a NaN.
        self.alone("theirs")
        self.python(COMPARISON)

    def check_numpy_s_solve(self):
        self.assertEqual(self.python(SOLVES), (2 * 7, 0))
        self.python(BAD_SOLVES)
        self.assertIn("300 a[:] = 1 solve(a, b[:, 0]) Singular matrix", self.stdout)
        self.assertEqual(self.stdout, self.alone())

    def check_spectra(self):
        self.assertEqual(self.python(SPECTRA), (4 * 10, 0))
        self.python(BAD_SPECTRA)
        self.assertEqual(self.stdout, self.alone())
