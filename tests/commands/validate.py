"""Holds `het lbm` against exact and published flows, and prints the table."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import shapes
import womersley
from node import ROOT, Node

GHIA = ROOT.parent / "shared/data/ghia1982.csv"


def relative(what, value, reference, limit):
    return what, value, reference, abs(value / reference - 1), limit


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


def vessel(lbm, quick):
    """An artery of 4 mm at Re 96. The figures are from the middle of its length."""
    radius, rate, viscosity, cells = 2e-3, 1e-6, 3.5e-3, 20 if quick else 40
    shapes.save_stl("pipe.stl", shapes.pipe(1e3 * radius, 20, sides=256))
    flags = f"--flow-rate {rate} --viscosity {viscosity} --density 1060 --resolution {cells}"
    assert lbm(f"--vessel pipe.stl --units mm {flags} -o f.vti")["steady"]
    image = shapes.load_vti("f.vti")
    spacing, fluid = image["spacing"][0], image["solid"][..., 0] == 0
    middle, what = len(fluid) // 2, f"Pipe, D = {fluid.shape[1]}"
    carried = image["velocity"][middle, ..., 2].sum() * spacing**2
    yield relative(f"{what}: flow rate", carried, rate, 0.05)
    low, high = middle // 2, 3 * middle // 2
    drop = (image["pressure"][low] - image["pressure"][high])[fluid[low]].mean()
    exact = 8 * viscosity * rate / (np.pi * radius**4)
    yield relative(f"{what}: pressure gradient", drop / (high - low) / spacing, exact, 0.05)
    stress = image["wall_shear_stress"][middle, ..., 2]
    stress, exact = stress[stress != 0], exact * radius / 2
    yield relative(f"{what}: wall shear stress, mean", stress.mean(), exact, 0.05)
    worst = stress[np.argmax(abs(stress - exact))]
    yield relative(f"{what}: wall shear stress, worst cell", worst, exact, 0.05)


def pulse(lbm, quick):
    """A flow that swings to and fro in a pipe of 4 mm, with the default time step.

    The figures are amplitudes in the middle of its length, and the errors include the phase.
    """
    radius, rate, frames = 2e-3, 1e-7, 6
    shapes.save_stl("pipe.stl", shapes.pipe(1e3 * radius, 6 if quick else 12, sides=256))
    waveform = np.sin(2 * np.pi * np.arange(64) / 64).tolist()
    for number in [3, 10]:
        frequency = (number / radius) ** 2 * womersley.VISCOSITY / womersley.DENSITY
        period = 2 * np.pi / frequency
        Path("c.toml").write_text(f"[inflow]\nperiod = {period}\nwaveform = {waveform}")
        flags = f"--vessel pipe.stl --units mm --flow-rate {rate} --case c.toml"
        if quick:
            flags += " --precision f32" + (" --resolution 12" if number == 3 else "")
        step = lbm(f"{flags} --steps 0")["time_step"]
        every = round(period / step / frames)
        last = (2 if quick else 3) * frames * every
        lbm(f"{flags} --steps {last} --every {every} -o f.vti")

        steps = last - every * np.arange(frames)
        images = [shapes.load_vti(f"f_{at:08d}.vti") for at in steps]
        turns = 2j / frames * np.exp(-1j * frequency * step * steps)
        u, p, stress = (
            np.tensordot(turns, [image[name][..., -1] for image in images], 1)
            for name in ["velocity", "pressure", "wall_shear_stress"]
        )
        spacing, fluid = images[0]["spacing"][0], images[0]["solid"][0, ..., 0] == 0
        middle, low, high = len(u) // 2, len(u) // 3, 2 * len(u) // 3
        gradient = (p[low] - p[high])[fluid].mean() / (high - low) / spacing
        exact_gradient, exact_stress = womersley.per_flow(radius, frequency)
        for what, value, exact in [
            ("flow rate", u[middle].sum() * spacing**2, rate),
            ("pressure gradient", gradient, rate * exact_gradient),
            ("wall shear stress", stress[middle][stress[middle] != 0].mean(), rate * exact_stress),
        ]:
            name = f"Womersley {number}, D = {len(fluid)}: {what}"
            yield name, abs(value), abs(exact), abs(value / exact - 1), 0.05


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use coarse lattices")
    parser.add_argument("--devices", default="cpu", help="the daemon's back ends")
    parser.add_argument("--only", help="one case, such as cavity or pulse")
    options = parser.parse_args()
    node = Node(options.devices)
    os.chdir(node.folder)
    passed = True
    print("| Case | hetd | Reference | Error | Limit |\n|---|---|---|---|---|")
    try:
        for case in [channel, taylor_green, cavity, cylinder, vessel, pulse]:
            if options.only not in (None, case.__name__):
                continue
            for what, value, reference, error, limit in case(node.lbm, options.quick):
                verdict = "" if error <= limit else " MISSED"
                passed &= not verdict
                cells = f"{what} | {value:.4g} | {reference:.4g} | {error:.2g} | {limit:g}"
                print(f"| {cells}{verdict} |", flush=True)
    finally:
        node.close()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
