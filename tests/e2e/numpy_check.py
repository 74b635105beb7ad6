"""Checks `het solve` against NumPy. Usage: numpy_check.py HET FOLDER"""

import json
import os
import subprocess
import sys

import numpy as np

het, folder = sys.argv[1:]
os.chdir(folder)
random = np.random.default_rng(1)
a = random.integers(-9, 10, (37, 37))

for stored_a, b in [
    (a.astype("<f8"), random.random(37)),
    (np.asfortranarray(a.astype(">f4")), random.random((37, 3))),
    (a.astype("<i2"), np.asfortranarray(random.random((37, 2)))),
    (a, random.random((37, 1)) > 0.5),
]:
    np.save("a.npy", stored_a)
    np.save("b.npy", b)
    command = [het, "solve", "a.npy", "b.npy", "-o", "x.npy", "--json"]
    report = json.loads(subprocess.check_output(command))
    x = np.load("x.npy")
    assert x.shape == b.shape and x.dtype == np.float64, (x.shape, x.dtype)
    np.testing.assert_allclose(x, np.linalg.solve(a, b), rtol=0, atol=1e-11)
    assert 0.999 < report["rcond"] * np.linalg.cond(a, 1) < 3, report

a = a.astype(float)
a[4, 6] = np.nan
np.save("a.npy", a)
refused = subprocess.run(command, capture_output=True, text=True)
assert refused.returncode == 2 and "[4, 6]" in refused.stderr, refused
print("agrees with NumPy")
