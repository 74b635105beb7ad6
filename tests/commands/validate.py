"""Holds `het lbm` and `het fem` against exact and published results, and prints the table."""

import argparse
import os
import sys

import numpy as np
import validate_fem
import validate_vessels
from node import ROOT, Node
from validate_vessels import relative

GHIA = ROOT.parent / "shared/data/ghia1982.csv"


def channel(lbm, quick):
    """Diffusive scaling: tau stays 0.8, and the speed halves as the width doubles."""
    errors = []
    for width in [8, 16, 32] if quick else [16, 32, 64]:
        force = 0.05 / width**3
        flags = f"--size 4,{width} --tau 0.8 --force {force},0 --steps {200 * width**2}"
        lbm(f"channel {flags} -o f.npy")
        y = np.arange(width) + 0.5
        u, exact = np.load("f.npy")[1, :, 0], force * y * (width - y) / (2 * 0.1)
        errors.append(np.linalg.norm(u - exact) / np.linalg.norm(exact))
    yield relative(f"Channel, H = {width}: peak speed", u.max(), exact.max(), 0.001)
    yield relative("Channel: order of convergence", np.log2(errors[1] / errors[2]), 2, 0.05)
    lbm(f"channel {flags} --collision trt -o f.npy")
    yield relative("Channel, TRT: peak speed", np.load("f.npy")[1].max(), exact.max(), 1e-8)


def taylor_green(lbm, quick):
    size = 64 if quick else 128
    lbm(f"taylor-green --size {size},{size} --steps 0 -o 0.npy")
    ran = lbm(f"taylor-green --size {size},{size} -o 1.npy")
    before, after = (np.linalg.norm(np.load(name)[1:]) for name in ["0.npy", "1.npy"])
    rate = 2 * (ran["tau"] - 0.5) / 3 * (2 * np.pi / size) ** 2
    measured = np.log(before / after) / ran["steps"]
    yield relative(f"Taylor-Green, {size}²: decay rate", measured, rate, 0.01)


def cavity(lbm, quick):
    if not GHIA.exists():
        print(f"Cavity: skipped, since {GHIA} is missing", file=sys.stderr)
        return
    ghia = np.genfromtxt(GHIA, delimiter=",", names=True)
    for re, size in [(100, 64), (1000, 128)] if quick else [(100, 128), (1000, 256)]:
        ran = lbm(f"cavity --size {size},{size} --re {re} -o f.npy")
        assert ran["steady"]
        _, u, v = np.load("f.npy") / ran["velocity"]
        at = np.r_[0, (np.arange(size) + 0.5) / size, 1]
        middle = slice(size // 2 - 1, size // 2 + 1)
        u = np.interp(ghia["y"], at, np.r_[0, u[:, middle].mean(axis=1), 1])
        v = np.interp(ghia["x"], at, np.r_[0, v[middle].mean(axis=0), 0])
        ours, theirs = np.r_[u, v], np.r_[ghia[f"u_re{re}"], ghia[f"v_re{re}"]]
        worst = np.argmax(abs(ours - theirs))
        what = f"Cavity, Re {re}, {size}²: worst point"
        yield what, ours[worst], theirs[worst], abs(ours - theirs)[worst], 0.02


def cylinder(lbm, quick):
    diameter = 20 if quick else 60
    ran = lbm(f"cylinder --size {22 * diameter},{41 * diameter // 10}")
    what = f"Cylinder, D = {diameter}"
    yield relative(f"{what}: Strouhal number", ran["strouhal"], 0.3, 0.03)
    yield relative(f"{what}: peak drag", ran["peak_drag"], 3.23, 0.03)
    if not quick:  # The lift converges more slowly.
        yield relative(f"{what}: peak lift", ran["peak_lift"], 1, 0.05)


def turbulent_cylinder(lbm, quick):
    """Far past the Reynolds numbers that its cells resolve, it must still shed vortices."""
    flags = "--size 330,62 --precision f32" if quick else ""
    ran = lbm(f"cylinder --re 1e5 {flags}")
    yield (
        "Cylinder, Re 10⁵: Strouhal number",
        ran["strouhal"],
        0.35,
        abs(ran["strouhal"] - 0.35),
        0.1,
    )


def turbulence(lbm, quick):
    """The Taylor-Green vortex in three dimensions, at Re 1600."""
    size = 64 if quick else 128
    steps = round(12 * size / (2 * np.pi) / 0.05)
    ran = lbm(
        f"taylor-green-3d --size {size},{size},{size} --precision f32 --steps {steps} --series s.csv"
    )
    series = np.genfromtxt("s.csv", delimiter=",", names=True)
    time = series["time"] * ran["velocity"] * 2 * np.pi / size
    # Sound makes the energy ripple, so its slope is taken over half a unit of time.
    energy = series["kinetic_energy"] / ran["velocity"] ** 2
    slopes = (energy[:-5] - energy[5:]) / (time[5:] - time[:-5])
    what, peak = f"Taylor-Green, Re 1600, {size}³", np.argmax(slopes)
    yield relative(f"{what}: peak dissipation", slopes[peak], 0.0128, 0.3 if quick else 0.15)
    yield relative(f"{what}: its time", time[peak : peak + 6].mean(), 9, 0.3 if quick else 0.15)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use coarse lattices and meshes")
    parser.add_argument("--devices", default="cpu", help="the daemon's back ends")
    parser.add_argument("--only", help="one case, such as cavity, pulse or nafems_le10")
    options = parser.parse_args()
    node = Node(options.devices)
    os.chdir(node.folder)
    passed = True
    print("| Case | hetd | Reference | Error | Limit |\n|---|---|---|---|---|")
    try:
        boxes = [channel, taylor_green, cavity, cylinder, turbulent_cylinder, turbulence]
        for case in boxes + validate_vessels.CASES + validate_fem.CASES:
            if options.only not in (None, case.__name__):
                continue
            command = node.fem if case in validate_fem.CASES else node.lbm
            for what, value, reference, error, limit in case(command, options.quick):
                verdict = "" if error <= limit else " MISSED"
                passed &= not verdict
                cells = f"{what} | {value:.4g} | {reference:.4g} | {error:.2g} | {limit:g}"
                print(f"| {cells}{verdict} |", flush=True)
    finally:
        node.close()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
