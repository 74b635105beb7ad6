"""A sweep over viscosities on a Dask cluster: python3 sweep.py SCHEDULER_ADDRESS

Each worker uses the daemon of its own node, which it finds as `het` would.
"""

import sys

from distributed import Client

import hetd

HEIGHT, FORCE = 32, 1e-6


def mean_speed(tau: float) -> float:
    """Of a forced flow between two plates, once it has settled."""
    with hetd.Job(name=f"channel at tau {tau}") as job:
        plates = {"y_low": hetd.Wall(), "y_high": hetd.Wall()}
        lattice = hetd.Lattice(
            job, (8, HEIGHT), tau, sides=plates, force=(FORCE, 0), collision="trt"
        )
        lattice.step(20_000)
        return float(lattice.fields()[1].mean())


def main() -> None:
    taus = [0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4]
    with Client(sys.argv[1]) as cluster:
        speeds = cluster.gather(cluster.map(mean_speed, taus))
    print("tau  speed       Poiseuille's")
    for tau, speed in zip(taus, speeds):
        print(f"{tau}  {speed:.4e}  {FORCE * HEIGHT**2 / (4 * (tau - 0.5)):.4e}")


if __name__ == "__main__":
    main()
