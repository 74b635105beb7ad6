"""Principal component analysis, from the largest singular values of the centred samples.

Usage: python3 pca.py [SAMPLES FEATURES]
"""

import sys
from dataclasses import dataclass

import hetd
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Pca:
    mean: Array
    components: Array  # Orthonormal rows, in the order of their variances.
    variances: Array
    total_variance: float

    def transform(self, samples: Array) -> Array:
        return hetd.linalg.matmul(samples - self.mean, self.components.T)

    def inverse_transform(self, scores: Array) -> Array:
        return hetd.linalg.matmul(scores, self.components) + self.mean


def fit(samples: Array, count: int) -> Pca:
    """The first `count` components of the samples, which are given as rows."""
    mean = samples.mean(axis=0)
    centred = samples - mean
    # Only the vectors that are asked for are computed.
    _, values, components = hetd.linalg.svd(centred, largest=count)
    # A component's sign is arbitrary, so make its largest element positive.
    components *= np.sign(components[np.arange(count), abs(components).argmax(axis=1)])[:, None]
    freedom = len(samples) - 1
    total = np.einsum("ij,ij", centred, centred) / freedom
    return Pca(mean, components, values**2 / freedom, float(total))


def main(count: int = 6000, features: int = 2000) -> None:
    # Five hidden factors, and noise in every feature.
    random, strengths, sigma = np.random.default_rng(1), np.array([5.0, 4, 3, 2, 1]), 0.5
    factors = random.standard_normal((count, 5)) * strengths
    signal = factors @ random.standard_normal((5, features))
    samples = signal + sigma * random.standard_normal((count, features))

    pca = fit(samples, 8)
    shares = pca.variances / pca.total_variance
    print("shares of the variance:", *(f"{share:.3f}" for share in shares))
    error = pca.inverse_transform(pca.transform(samples)) - signal
    print(f"the components reduce the noise from {sigma} to {error.std():.3f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
