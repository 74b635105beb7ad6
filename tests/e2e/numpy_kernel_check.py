"""Checks `het kernel` against NumPy. Usage: numpy_kernel_check.py HET FOLDER"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

het, folder = sys.argv[1:]
os.chdir(folder)
Path("k.k").write_text("""
KERNEL void lift(INDEX k, INDEX j, INDEX i, long n, long m, INOUT(double) a) {
  a[k + n * (j + m * i)] += sqrt(k) + 10 * j + 100 * i;
}
KERNEL double power(INDEX i, INOUT(double) z) {
  z[2 * i + 1] = -z[2 * i + 1];
  return z[2 * i] * z[2 * i] + z[2 * i + 1] * z[2 * i + 1];
}
""")


def kernel(*arguments):
    command = [het, "kernel", "k.k", *arguments, "--json"]
    return json.loads(subprocess.check_output(command))


random = np.random.default_rng(1)
a = random.random((41, 30, 23))
z = random.random((7, 9)) + 1j * random.random((7, 9))
i, j, k = np.indices(a.shape)
for on in ["cpu", "opencl", "cpu,opencl"]:
    for stored in [a, np.asfortranarray(a), a.astype(">f8")]:
        np.save("a.npy", stored)
        values = ["n=23", "m=30", "a=a.npy", "--by-tile", "a", "--save", "a=b.npy"]
        kernel("lift", "--range", "23,30,41", "--on", on, *values)
        expected = a + np.sqrt(k) + 10 * j + 100 * i
        np.testing.assert_allclose(np.load("b.npy"), expected, rtol=1e-15)
        np.testing.assert_array_equal(np.load("a.npy"), a)

    np.save("z.npy", np.asfortranarray(z))
    values = ["z=z.npy", "--save", "z=w.npy"]
    report = kernel("power", "--range", "63", "--on", on, *values)
    np.testing.assert_allclose(report["result"], np.sum(abs(z) ** 2), rtol=1e-14)
    np.testing.assert_array_equal(np.load("w.npy"), z.conj())
print("agrees with NumPy")
