"""The drop-in library under pip's and conda-forge's NumPy, SciPy and scikit-learn.

./dev test names an interpreter with pip's current wheels, and ./dev exhaustive the other two.
"""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from drop_in import DropInTest
from node import IS_EXHAUSTIVE

LEARNING = """
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import Ridge
from sklearn.cluster import KMeans
x = rng.standard_normal((300, 40)) * np.linspace(1, 5, 40)
y = np.sin(x[:, 0]) + x[:, 1]
pca = PCA(5, svd_solver="full").fit(x)
# KMeans calls dgemm from OpenMP's threads, through a pointer that SciPy gives it.
centres = KMeans(3, init=x[:3], n_init=1).fit(x).cluster_centers_
np.save(os.sys.argv[1], np.concatenate([
    pca.explained_variance_, abs(pca.components_).ravel(), Ridge().fit(x, y).coef_, centres.ravel(),
    GaussianProcessRegressor(alpha=0.01).fit(x[:, :4], y).predict(x[:9, :4] + 0.1),
]))
"""

# Parts of NumPy's and SciPy's own tests that take seconds.
QUICK_SUITES = {
    "numpy.linalg": "TestSolve or TestInv or TestEig or TestSVD or TestCholesky or TestQR",
    "scipy.linalg.tests.test_decomp_cholesky": "",
    "scipy.linalg.tests.test_decomp_lu": "",
}
WHOLE_SUITES = {"numpy.linalg": "", "scipy.linalg": ""}


class PipTest(DropInTest):
    variable = "HETD_NUMPY_2"

    def setUp(self):
        super().setUp()
        self.interpreter = os.environ.get(self.variable, "")
        if not os.path.exists(self.interpreter):
            self.skipTest(f"{self.variable} names no interpreter")

    def test_numpy_and_scipy_get_what_their_own_library_gives(self):
        self.survey()

    def test_numpy_s_solve_needs_no_factors(self):
        self.check_numpy_s_solve()

    def test_eigenvalues_and_singular_values(self):
        self.check_spectra()

    def test_scikit_learn_fits_the_same_models(self):
        offloaded, local = self.python(LEARNING, "ours")
        self.assertGreater(offloaded, 5)
        self.assertEqual(local, 0)
        self.alone("theirs")
        self.python("assert_allclose(np.load('ours.npy'), np.load('theirs.npy'), 1e-7, 1e-9)")

    def failures(self, launcher, suite, selection):
        pytest = f"-m pytest -q -p no:cacheprovider --junit-xml results.xml --pyargs {suite}"
        command = [*launcher, self.interpreter, *pytest.split(), "-m", "not slow", "-k", selection]
        # Some of the tests start interpreters of their own.
        variables = {"HETD_BLAS_MIN_SIZE": "0", "HETD_BLAS_REPORT": "%p.report"}
        ran = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        self.assertIn(ran.returncode, [0, 1], ran.stdout + ran.stderr)
        print(suite, ran.stdout.splitlines()[-1])
        return {
            f"{case.get('classname').split('.')[-1]}.{case.get('name')}"
            for case in ElementTree.parse("results.xml").iter("testcase")
            if case.find("failure") is not None or case.find("error") is not None
        }

    def test_their_own_suites_pass(self):
        for suite, selection in (WHOLE_SUITES if IS_EXHAUSTIVE else QUICK_SUITES).items():
            with self.subTest(suite):
                failed = self.failures(self.node.command("exec --"), suite, selection)
                sent = 0
                for report in Path().glob("*.report"):
                    sent += json.loads(report.read_text())["offloaded"]
                    report.unlink()
                self.assertGreater(sent, 50)
                if failed:
                    self.assertEqual(failed - self.failures([], suite, selection), set())


class CondaTest(PipTest):
    variable = "HETD_CONDA_NUMPY"


class NumPy1Test(PipTest):
    variable = "HETD_NUMPY_1"
    test_their_own_suites_pass = None  # They need the pytest of their time.
