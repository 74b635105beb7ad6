"""Womersley's exact solution for a pulsatile flow of blood through a rigid pipe, in SI units."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import jve

VISCOSITY, DENSITY = 3.5e-3, 1060


def per_flow(radius: float, frequency: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The pressure gradient and the wall shear stress of a flow rate exp(i frequency t)."""
    inertia = 1j * np.maximum(frequency, 1e-6) * DENSITY
    root = radius * np.sqrt(-inertia / VISCOSITY)
    f = 2 * jve(1, root) / (root * jve(0, root))
    gradient = inertia / (np.pi * radius**2 * (1 - f))
    return gradient, gradient * f * radius / 2


def over_period(radius: float, period: float, flows: np.ndarray) -> list[np.ndarray]:
    """The same at the times of evenly spaced flow rates."""
    harmonics = np.fft.rfft(flows)
    frequencies = 2 * np.pi / period * np.arange(len(harmonics))
    return [np.fft.irfft(harmonics * gain) for gain in per_flow(radius, frequencies)]
