"""The vessels of validate.py. Each case yields a name, a value, its reference, an error and a limit."""

import sys
from pathlib import Path

import numpy as np
import shapes
import womersley
from node import ROOT
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

DATA = ROOT.parent / "shared/data"
RADIUS = 2e-3
PIPE = "--vessel pipe.stl --units mm --precision f32"


def relative(what, value, reference, limit):
    return what, value, reference, abs(value / reference - 1), limit


def is_missing(name):
    if not (DATA / name).exists():
        print(f"Skipped, since {DATA / name} is missing", file=sys.stderr)
    return not (DATA / name).exists()


def save_oblique_pipe(length):
    """Returns its resistance by Poiseuille's law."""
    shapes.save_stl("pipe.stl", shapes.along((1, 2, 3), shapes.pipe(1e3 * RADIUS, 1e3 * length)))
    return 8 * womersley.VISCOSITY * length / (np.pi * RADIUS**4)


def drop_of(ran):
    return ran["openings"][0]["pressure"] - ran["openings"][1]["pressure"]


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


def oblique(lbm, quick):
    """From end to end of a pipe along (1, 2, 3), at Re 96 and the default resolution."""
    length, rate = 12e-3 if quick else 20e-3, 1e-6
    drop = rate * save_oblique_pipe(length)
    ran = lbm(f"{PIPE} --flow-rate {rate}")
    yield relative("Oblique pipe: pressure drop", drop_of(ran), drop, 0.03)
    stress = drop * RADIUS / (2 * length)
    yield relative("Oblique pipe: wall shear stress", ran["mean_wall_shear_stress"], stress, 0.03)
    ran = lbm(
        f"{PIPE} --pressure 1={12000 + drop / 4} --pressure 2=12000 {'--resolution 16' * quick}"
    )
    yield relative(
        "Oblique pipe, by pressure: flow rate", ran["openings"][0]["inflow"], rate / 4, 0.03
    )


def branches(lbm, quick):
    for name in ["bifurcation.stl"] if quick else ["bifurcation.stl", "SixBranch.stl"]:
        if is_missing(f"vessels/{name}"):
            continue
        flags = "--precision f32 --resolution 16 --re 50" if quick else ""
        ran = lbm(f"--vessel {DATA}/vessels/{name} --units mm {flags}")
        inflow, *others = (opening["inflow"] for opening in ran["openings"])
        yield relative(f"{name}: outflow", -sum(others), inflow, 0.001)
        if name == "bifurcation.stl":
            yield relative(f"{name}: one branch's flow", -others[0], -others[1], 0.01)


def shear_thinning(lbm, quick):
    """Blood by Carreau and Yasuda's law, slow enough to be twice as thick as it can be."""
    length, rate = 16e-3, 1e-7
    save_oblique_pipe(length)
    rates = np.r_[0, np.geomspace(1e-5, 1e4, 20001)]
    stresses = rates * (0.0035 + 0.1565 * (1 + (8.2 * rates) ** 0.64) ** (-0.7872 / 0.64))

    def flow(wall_stress):
        """Rabinowitsch and Mooney's integral."""
        part = (np.arange(4000) + 0.5) / 4000
        return np.pi * RADIUS**3 * np.mean(part**2 * np.interp(part * wall_stress, stresses, rates))

    shapes.save_stl("fast.stl", shapes.pipe(1e3 * RADIUS, 12))
    fast = lbm(
        "--vessel fast.stl --units mm --precision f32 --flow-rate 1.6e-6 --rheology carreau-yasuda"
    )
    drop = 2 * brentq(lambda guess: flow(guess) - 1.6e-6, 1e-3, 10) / RADIUS * 12e-3
    yield relative("Carreau-Yasuda, Re 150: pressure drop", drop_of(fast), drop, 0.03)

    stress = brentq(lambda guess: flow(guess) - rate, 1e-3, 10)
    probes = " ".join(f"--probe {z},{2 * z},{3 * z}" for z in np.array([6, 12]) / 14**0.5)
    flags = f"--flow-rate {rate} --rheology carreau-yasuda {probes} -o w.vtp"
    ran = lbm(f"{PIPE} {flags} {'--resolution 18' * quick}")
    first, second = ran["probes"]
    gradient = (first["pressure"] - second["pressure"]) / 6e-3
    yield relative("Carreau-Yasuda: pressure gradient", gradient, 2 * stress / RADIUS, 0.03)
    yield relative("Carreau-Yasuda: wall shear stress", ran["mean_wall_shear_stress"], stress, 0.03)
    peak = RADIUS * np.interp((np.arange(4000) + 0.5) / 4000 * stress, stresses, rates).mean()
    yield relative("Carreau-Yasuda: peak speed", np.linalg.norm(second["velocity"]), peak, 0.03)


def windkessels(lbm, quick):
    """Two pipes side by side share a pulse. The reference integrates their circuit with SciPy."""
    period, length = 0.8, 5e-3
    ways = [(0, 0, -1), (1, 0.3, 1), (-1, 0, 1.2)]
    shapes.save_stl("pipe.stl", shapes.fork(1, 1e3 * length, ways))
    times = np.linspace(0, period, 81)
    flows = 1e-7 * (
        1 + 0.8 * np.sin(2 * np.pi * times / period) + 0.3 * np.cos(4 * np.pi * times / period)
    )
    np.savetxt("q.csv", np.c_[times, flows], delimiter=",", header="time,flow", comments="")
    proximal, compliance, distal = loads = np.array([[1e10, 3e10], [6e-12, 2e-12], [2e11, 3e11]])
    flags = " ".join(f"--windkessel {n + 2}={','.join(map(str, loads[:, n]))}" for n in (0, 1))
    lbm(f"{PIPE} --waveform q.csv {flags} --series s.csv --resolution {10 if quick else 20}")
    series = np.genfromtxt("s.csv", delimiter=",", names=True)
    series = series[series["time"] > series["time"][-1] - period]

    own = (
        8 * womersley.VISCOSITY * (length - 1e-3) / (np.pi * 1e-12)
    )  # Of a branch: a thousandth of all.

    def outflows(time, stored):
        inflow = np.interp(time, times, flows, period=period)
        common = (inflow + (stored / (proximal + own)).sum()) / (1 / (proximal + own)).sum()
        return (common - stored) / (proximal + own)

    def charging(time, stored):
        return (outflows(time, stored) - stored / distal) / compliance

    # Long enough to forget its start.
    solved = solve_ivp(
        charging, (-20 * period, 5 * period), [0, 0], dense_output=True, max_step=0.01
    )
    stored = solved.sol(series["time"]).T
    exact = np.array([outflows(*state) for state in zip(series["time"], stored)])
    for what, ours, theirs in [
        ("flows", -np.c_[series["inflow_2"], series["inflow_3"]], exact),
        ("pressures", np.c_[series["pressure_2"], series["pressure_3"]], stored + proximal * exact),
    ]:
        worst = np.unravel_index(np.argmax(abs(ours - theirs)), ours.shape)
        error = abs(ours - theirs)[worst] / abs(theirs).max()
        yield f"Two Windkessels: {what}, worst instant", ours[worst], theirs[worst], error, 0.03

    ran = lbm(f"{PIPE} --flow-rate 1e-7 --resistance 2=1e10 --resistance 3=3e10 --resolution 12")
    share = (3e10 + own) / (4e10 + 2 * own)
    yield relative("Two resistances: flow", -ran["openings"][1]["inflow"], share * 1e-7, 0.03)
    yield relative("Two resistances: pressure", ran["openings"][1]["pressure"], share * 1e3, 0.03)


def fast_aorta(lbm, quick):
    """A heartbeat with a peak Reynolds number of 4000 and a backflow, into two Windkessels."""
    if quick or is_missing("vessels/aorta3d.stl"):
        return
    times = np.linspace(0, 0.8, 81)
    beat = np.exp(-(((times - 0.2) / 0.08) ** 2)) - 0.2 * np.exp(-(((times - 0.4) / 0.05) ** 2))
    flags = f"--vessel {DATA}/vessels/aorta3d.stl --precision f32"
    diameter = max(opening["diameter"] for opening in lbm(f"{flags} --steps 0")["openings"])
    peak = 4000 * np.pi * diameter * womersley.VISCOSITY / (4 * womersley.DENSITY)
    np.savetxt("q.csv", np.c_[times, peak * beat], delimiter=",", fmt="%.9g")
    loads = "--windkessel 1=5e7,2e-9,8e8 --windkessel 2=5e7,2e-9,8e8"
    ran = lbm(f"{flags} --waveform q.csv {loads} --resolution 24 --time 1.2")
    first, second, _ = ran["openings"]
    what, mean = "Aorta at a peak Re of 4000", peak * beat[:-1].mean()
    yield relative(f"{what}: outflow", -first["inflow"] - second["inflow"], mean, 0.01)
    pressure = (first["pressure"] + second["pressure"]) / 2
    yield relative(f"{what}: the outlets' mean pressure", pressure, mean * 8.5e8 / 2, 0.03)


def nozzle(lbm, quick):
    """The FDA's nozzle at a throat Reynolds number of 500, against five laboratories' measurements.

    An error is the distance from the middle of the allowed range, over half that range.
    """
    if quick or is_missing("fda-nozzle-re500.csv"):
        return
    cone = 4 / np.tan(np.radians(10))
    shapes.save_stl("n.stl", shapes.revolve([6, 6, 2, 2, 6, 6], [-100, -40 - cone, -40, 0, 0, 130]))
    stations = np.genfromtxt(DATA / "fda-nozzle-re500.csv", delimiter=",", names=True)
    probes = " ".join(f"--probe 0,0,{1e3 * z}" for z in stations["z_m"])
    fluid = "--flow-rate 5.20624e-6 --density 1056 --viscosity 0.0035"
    ran = lbm(
        f"--vessel n.stl --units mm {fluid} --precision f32 --resolution 32 --time 2 {probes}"
    )
    for station, probe in zip(stations, ran["probes"]):
        low, high = 0.95 * station["least_m_per_s"], 1.05 * station["greatest_m_per_s"]
        speed, middle = probe["velocity"][2], (low + high) / 2
        what = f"FDA nozzle, z = {1e3 * station['z_m']:g} mm: {low:.3f} to {high:.3f} m/s"
        yield what, speed, station["mean_m_per_s"], abs(speed - middle) / (high - middle), 1


CASES = [vessel, oblique, branches, pulse, shear_thinning, windkessels, fast_aorta, nozzle]
