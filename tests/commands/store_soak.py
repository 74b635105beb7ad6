"""Stored jobs in numbers, and among kills of the daemon. Every result is checked."""

import argparse
import json
import os
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from node import Node, eventually

ORDER = 24
MATRIX = np.random.default_rng(1).uniform(-1, 1, (ORDER, ORDER)) + ORDER * np.eye(ORDER)


def submit(node, number):
    """Job `number` has that number for every unknown. Returns its id, unless the daemon is away."""
    np.save(f"b{number}.npy", MATRIX.sum(axis=1) * number)
    ran = node.run(f"submit --key {number} solve a.npy b{number}.npy -o x{number}.npy --json")
    assert ran.returncode in (0, 3), ran.stderr
    return json.loads(ran.stdout).get("id")


def check(node, ids):
    def fetch(number):
        node.het(f"fetch {ids[number]}")
        np.testing.assert_allclose(np.load(f"x{number}.npy"), number, atol=1e-9)

    node.het(f"wait {ids[-1]}")
    eventually(lambda: all(job["state"] == "done" for job in node.het("jobs")["jobs"]))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fetch, range(len(ids))))
    stored = [job["id"] for job in node.het("jobs")["jobs"] if job["name"].startswith("het submit")]
    assert sorted(stored) == sorted(ids), "a job was lost, or stored twice"


def many(count):
    """All are queued first. Returns the jobs a second that end, in each fifth of them."""
    node = Node(config="[users.default]\nrunning_stored_jobs = 0")
    try:
        with ThreadPoolExecutor(2) as pool:
            ids = list(pool.map(lambda number: submit(node, number), range(count)))
        node.kill()
        node.config.write_text("")
        node.launch()
        times = [time.monotonic()]
        for fifth in range(1, 6):
            node.het(f"wait {ids[fifth * count // 5 - 1]}")
            times.append(time.monotonic())
        check(node, ids)
        return count / 5 / np.diff(times)
    finally:
        node.close()


def among_kills(kills, seed):
    """A client submits all the while, and repeats what was not acknowledged. Returns how many."""
    node, moments, ids, is_over = Node(), random.Random(seed), [], False

    def client():
        while not is_over:
            while (job := submit(node, len(ids))) is None:
                time.sleep(0.01)
            ids.append(job)

    try:
        with ThreadPoolExecutor(1) as pool:
            submitting = pool.submit(client)
            try:
                for _ in range(kills):
                    time.sleep(moments.uniform(0, 0.6))
                    node.kill()
                    node.launch()
            finally:
                is_over = True
            submitting.result()
        check(node, ids)
        return len(ids)
    finally:
        node.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=5000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    flags = parser.parse_args()
    for part in (
        lambda: f"{flags.jobs} jobs, a second by fifths: {many(flags.jobs).round(1)}",
        lambda: f"{flags.kills} kills, and {among_kills(flags.kills, flags.seed)} jobs",
    ):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            np.save("a.npy", MATRIX)
            print(part(), "- none lost, and all right", flush=True)


if __name__ == "__main__":
    main()
