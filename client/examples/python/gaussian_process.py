"""Gaussian process regression, with the length scale chosen by the marginal likelihood.

The notation is that of Rasmussen and Williams, "Gaussian Processes for Machine Learning".

Usage: python3 gaussian_process.py [POINTS]
"""

import sys

import hetd
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

Array = NDArray[np.float64]


def covariance(x: Array, other: Array, length: float) -> Array:
    """The squared exponential kernel, between points that are given as rows."""
    k: Array = cdist(x, other, "sqeuclidean")
    k *= -0.5 / length**2
    return np.exp(k, out=k)


class GaussianProcess:
    """Conditioned on the values y at the points x, whose noise has the given variance."""

    def __init__(self, x: Array, y: Array, length: float, noise: float) -> None:
        self.x, self.length = x, length
        k = covariance(x, x, length)
        k[np.diag_indices(len(x))] += noise
        # K is factored once, and its factor stays on the node for all predictions.
        self.k = hetd.linalg.factor(k, method="cholesky")
        self.alpha = self.k.solve(y)
        # log p(y) = −½ (yᵀ K⁻¹ y + log |K| + n log 2π)
        log_det = self.k.logabsdet()
        self.log_likelihood = -0.5 * float(y @ self.alpha + log_det + len(x) * np.log(2 * np.pi))

    def predict(self, points: Array) -> tuple[Array, Array]:
        """The function's mean and standard deviation at each point."""
        cross = covariance(self.x, points, self.length)
        variance = 1 - np.einsum("ij,ij->j", cross, self.k.solve(cross))
        return self.alpha @ cross, np.sqrt(np.maximum(variance, 0))


def main(count: int) -> None:
    def truth(x: Array) -> Array:
        return np.asarray(np.sin(6 * x[:, 0]) * np.cos(4 * x[:, 1]))

    random, sigma = np.random.default_rng(1), 0.1
    x, points = random.random((count, 2)), random.random((500, 2))
    y = truth(x) + sigma * random.standard_normal(count)

    models = (GaussianProcess(x, y, length, sigma**2) for length in (0.05, 0.1, 0.3, 1.0))
    best = max(models, key=lambda model: model.log_likelihood)
    mean, deviation = best.predict(points)
    error = mean - truth(points)
    print(f"length scale {best.length}, with log likelihood {best.log_likelihood:.1f}")
    print(f"rms error {np.sqrt(np.mean(error**2)):.4f}, from noise of {sigma}")
    print(f"{np.mean(abs(error) < 2 * deviation):.0%} of the errors are within two deviations")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4000)
