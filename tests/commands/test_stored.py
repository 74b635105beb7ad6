"""het submit, wait, fetch and remove, on a daemon's own socket."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
from node import ENDLESS, PROGRAMS, Node, NodeTest, eventually


class StoredTest(NodeTest):
    command = ""

    def setUp(self):
        super().setUp()
        random = np.random.default_rng()
        self.a, self.b = random.uniform(-1, 1, (200, 200)), random.uniform(-1, 1, 200)
        self.x = np.linalg.solve(self.a, self.b)
        np.save("a.npy", self.a)
        np.save("b.npy", self.b)

    def own_node(self, quotas="", *flags):
        self.node = Node("cpu", *flags, config=f"[users.default]\n{quotas}")
        self.addCleanup(self.node.close)
        return self.node

    def state(self, job):
        return self.het(f"status {job}")["state"]

    def stored_files(self):
        return [p for p in (self.node.folder / "state/store/files").rglob("*") if p.is_file()]

    def assert_solved(self, path):
        np.testing.assert_allclose(np.load(path), self.x, rtol=1e-6, atol=1e-8)

    def test_a_job_runs_on_its_inputs_as_they_were(self):
        os.mkdir("in")
        os.rename("b.npy", "in/a.npy")
        job = self.node.run(
            "submit solve a.npy in/a.npy -o nowhere/x.npy --trace=no/t.json"
        ).stdout.strip()
        shutil.rmtree("in")
        done = self.het(f"wait {job[:8]}")
        self.assertEqual((done["id"], done["state"], done["n"]), (job, "done", 200))
        self.assertIn("residual", self.node.run(f"wait {job}").stdout)
        self.assertEqual(
            self.het(f"fetch {job} --into new/out")["outputs"], ["new/out/t.json", "new/out/x.npy"]
        )
        self.assert_solved("new/out/x.npy")
        listed = [one for one in self.het("jobs")["jobs"] if one["id"] == job]
        self.assertEqual([one["state"] for one in listed], ["done"])

    def test_waiting_puts_outputs_where_the_command_would(self):
        os.mkdir("out")
        self.het("submit --wait solve a.npy ./b.npy -o ./b.npy")
        self.assert_solved("b.npy")
        self.het("submit --wait lbm cavity --size 16,16 --steps 20 --every 10 -o out/f.vti")
        fetched = {p.name: p.read_bytes() for p in Path("out").iterdir()}
        os.mkdir("here")
        self.het("lbm cavity --size 16,16 --steps 20 --every 10 -o here/f.vti")
        self.assertEqual(fetched, {p.name: p.read_bytes() for p in Path("here").iterdir()})

    def test_a_kernel_prints_and_saves(self):
        os.mkdir("d")
        Path("d/k.c").write_text("KERNEL void k(INDEX i, INOUT(double) x) { x[i] *= 2; }")
        shutil.copy("b.npy", "d/é=1.npy")
        self.het("submit --wait kernel d/k.c k --range 200 x=d/é=1.npy --save x=d/y.npy")
        np.testing.assert_array_equal(np.load("d/y.npy"), 2 * self.b)

    def test_wait_exits_as_the_command_did(self):
        np.save("zero.npy", np.zeros((3, 3)))
        Path("bad.mtx").write_text("nonsense")
        for words, status, cause in [
            ("solve zero.npy -o x.npy", 1, "zero pivot"),
            ("solve bad.mtx", 2, "bad.mtx"),
            (f"{ENDLESS} --timeout 0.1", 1, "timed out"),
        ]:
            job = self.het(f"submit {words}")["id"]
            self.assert_fails(status, f"wait {job}", cause)
            self.assert_fails(status, f"fetch {job}", cause)
            self.assertEqual(self.state(job), "failed")

    def test_mistakes_are_refused_before_anything_is_stored(self):
        self.own_node()
        os.mkfifo("pipe.npy")
        for words, cause in [
            ("", "submit takes"),
            ("exec -- true", "submit takes"),
            ("solve missing.npy", "missing.npy: No such file"),
            ("solve pipe.npy", "regular file"),
            ("solve a.npy --method none", "--method"),
            ("solve a.npy -o p/x.npy --dot q/x.npy", "base name"),
            ("--wait solve a.npy -o nowhere/x.npy", "folder does not exist"),
            ("--after 12345 solve random:3", "no stored job"),
            (f"--key {'k' * 257} solve random:3", "256 bytes"),
        ]:
            ran = self.node.run(f"submit {words}")
            self.assertEqual(ran.returncode, 2, words)
            self.assertIn(cause, ran.stderr)
        self.assertEqual((self.het("jobs")["jobs"], self.stored_files()), ([], []))

    def test_a_key_makes_a_retry_harmless(self):
        words = "submit --key it's;a--key solve a.npy b.npy -o x.npy"
        first = self.het(words)
        self.assertEqual(self.node.run(words).stdout.strip(), first["id"])
        self.assert_fails(2, f"{words} --method qr", first["id"])
        np.save("b.npy", self.b + 1)
        self.assert_fails(2, words, "other input")

    def test_identical_inputs_are_sent_and_kept_once(self):
        self.own_node()
        shutil.copy("a.npy", "c.npy")
        self.assertEqual(
            self.het("submit solve a.npy c.npy")["bytes_sent"], os.path.getsize("a.npy")
        )
        self.assertEqual(self.het("submit solve c.npy")["bytes_sent"], 0)
        self.assertEqual(len(self.stored_files()), 1)

    def test_a_job_takes_the_outputs_of_others(self):
        self.own_node("running_stored_jobs = 1")
        blocker = self.het(f"submit {ENDLESS}")["id"]
        first = self.het("submit solve a.npy b.npy -o x.npy")["id"]
        second = self.het(f"submit --after {first} solve a.npy x.npy -o y.npy")
        self.assertEqual(second["bytes_sent"], 0)
        waiting = self.het(f"status {second['id']}")
        self.assertEqual(
            (waiting["state"], waiting["waits_for"], waiting["executor_pid"]),
            ("queued", "an earlier job", 0),
        )
        self.assert_fails(1, f"wait {first} --timeout 0.1", "still queued")
        self.assert_fails(1, f"fetch {first}", "still queued")
        self.het(f"cancel {blocker}")
        self.het(f"submit --wait solve a.npy job:{second['id'][:8]}/y.npy -o z.npy")
        np.testing.assert_allclose(self.a @ self.a @ np.load("z.npy"), self.x, atol=1e-5)
        self.assert_fails(1, f"submit --wait solve job:{first}/other.npy", "wrote no 'other.npy'")

    def test_cancelling_fails_the_whole_chain(self):
        chain = [self.het(f"submit {ENDLESS}")["id"]]
        for _ in range(2):
            chain.append(self.het(f"submit --after {chain[-1]} solve random:3")["id"])
        executor = eventually(lambda: self.het(f"status {chain[0]}")["executor_pid"])
        self.assert_fails(2, f"remove {chain[0]}", "has not ended")
        self.assertEqual(self.het(f"cancel {chain[0]}")["state"], "cancelled")
        self.assert_fails(1, f"wait {chain[0]}", "cancelled")
        self.assert_fails(1, f"wait {chain[1]}", "was cancelled")
        self.assert_fails(1, f"wait {chain[2]}", chain[1], "failed")
        eventually(lambda: not os.path.exists(f"/proc/{executor}"))

    def test_a_signal_to_a_waiting_client_cancels(self):
        self.own_node()
        client = self.node.start(f"submit --wait {ENDLESS}")
        job = eventually(lambda: self.het("jobs")["jobs"])[0]["id"]
        client.terminate()
        client.communicate()
        self.assertEqual((client.returncode, self.state(job)), (-signal.SIGTERM, "cancelled"))

    def test_jobs_outlive_the_daemon(self):
        node = self.own_node()
        done = self.het("submit --wait solve a.npy b.npy -o x.npy")["id"]
        os.remove("x.npy")
        for stop in (
            node.kill,
            lambda: (node.daemon.terminate(), self.assertEqual(node.daemon.wait(), 0)),
        ):
            self.het("drain cpu0")
            running = self.het("submit solve a.npy b.npy -o y.npy")["id"]
            eventually(lambda: self.het(f"status {running}")["executor_pid"])
            node.daemon.send_signal(signal.SIGINT)  # So that a second signal cuts the drain short.
            stop()
            node.launch()
            self.het(f"wait {running}")
            self.het(f"fetch {running}")
            self.assert_solved("y.npy")
        self.het(f"fetch {done}")
        self.assert_solved("x.npy")

    def test_quotas_bound_the_store(self):
        self.own_node('disk = "500KB"\nstored_jobs = 2')
        first = self.het("submit --wait solve a.npy")["id"]
        np.save("c.npy", self.a + 1)
        self.assert_fails(3, "submit solve c.npy", "limit disk")
        self.assert_fails(3, "submit --wait solve a.npy a.npy -o x.npy", "x.npy")
        self.assert_fails(3, "submit solve random:3", "stored_jobs = 2")
        for job in self.het("jobs")["jobs"]:
            self.het(f"remove {job['id']}")
        self.assertEqual(self.stored_files(), [])
        self.assert_fails(2, f"fetch {first}", "no stored job")
        self.het("submit --wait solve c.npy")

    def test_what_cannot_fit_takes_no_room(self):
        self.own_node('disk = "500KB"')
        np.save("c.npy", self.a + 1)
        self.assert_fails(3, "submit solve a.npy c.npy", "limit disk")
        self.assertEqual(self.stored_files(), [])
        self.het("submit --wait solve c.npy")

    def test_more_outputs_than_descriptors_go_to_their_own_folders(self):
        os.mkdir("p")
        os.mkdir("q")
        words = "submit --wait lbm cavity --size 8,8 --steps 99 --every 1 -o p/f.npy -o q/f_2.npy"
        subprocess.run(
            ["prlimit", "--nofile=64", *self.node.command(words)], check=True, capture_output=True
        )
        self.assertEqual((len(os.listdir("p")), len(os.listdir("q"))), (100, 100))

    def test_ended_jobs_expire(self):
        self.own_node("retention_seconds = 1")
        job = self.het("submit solve a.npy -o x.npy")["id"]
        eventually(lambda: self.node.run(f"wait {job}").returncode == 2 and not self.stored_files())

    def test_jobs_that_crowd_each_other_out_run_alone(self):
        self.own_node("jobs = 1")
        self.het("drain cpu0")
        jobs = [self.het(f"submit solve random:{n}")["id"] for n in range(5, 9)]
        self.het("resume cpu0")
        self.assertEqual([self.het(f"wait {job}")["n"] for job in jobs], [5, 6, 7, 8])

    def test_a_key_outlives_the_job_that_was_waited_for(self):
        first = self.het("submit solve a.npy b.npy -o x.npy")["id"]
        both = [
            f"submit --key bare --after {first[:8]} solve a.npy x.npy -o y.npy",
            f"submit --key named solve a.npy job:{first[:9]}/x.npy -o y.npy",
        ]
        jobs = [self.het(words)["id"] for words in both]
        self.het(f"wait {' '.join(jobs)}")
        self.het(f"remove {first}")
        self.assertEqual([self.het(words)["id"] for words in both], jobs)
        self.assert_fails(2, f"{both[0]} --method qr", jobs[0])
        self.assert_fails(2, both[0].replace("bare", "new"), "no stored job")

    def test_a_sweep_is_named_listed_and_fetched(self):
        self.own_node()
        jobs = [self.het(f"submit --name n={n} solve random:{n} -o x.npy")["id"] for n in (3, 4)]
        jobs.append(self.het("submit --name ../up solve a.npy b.npy -o x.npy")["id"])
        np.save("zero.npy", np.zeros((3, 3)))
        failed = self.het("submit --name n=0 solve zero.npy")["id"]
        ran = self.node.run(f"wait {failed} {' '.join(jobs)} --json")
        self.assertEqual(ran.returncode, 1)
        self.assertIn("1 of 4 failed", ran.stderr)
        waited = json.loads(ran.stdout)["jobs"]
        self.assertEqual([job.get("n") for job in waited], [None, 3, 4, 200])
        self.assertIn("zero pivot", waited[0]["error"]["message"])

        def listed(words):
            return self.node.run(f"jobs --ids {words}").stdout.split()

        self.assertEqual(listed("--name n=*"), [*jobs[:2], failed])
        self.assertEqual(listed("--state done --last 2"), jobs[1:])
        self.assertEqual(listed(f"--state failed,running --user {os.getuid()}"), [failed])
        self.assert_fails(2, "jobs --state lost", "queued, running")
        status = self.het(f"status {jobs[0]}")
        self.assertEqual((status["name"], status["arguments"][:2]), ("n=3", ["solve", "random:3"]))

        self.het(f"fetch {' '.join(jobs)} --into all")
        self.assertEqual([len(np.load(f"all/n={n}/x.npy")) for n in (3, 4)], [3, 4])
        self.assert_solved(f"all/{jobs[2]}/x.npy")
        ran = self.node.run(f"fetch 12345 {jobs[0]}")
        self.assertEqual((ran.returncode, len(np.load("n=3/x.npy"))), (2, 3))
        self.assertGreater(self.het(f"status {jobs[0]}")["cpu_seconds"], 0)
        self.het(f"remove {failed} {' '.join(jobs)}")
        self.assertEqual(listed(""), [])

    def test_fetching_loses_no_file(self):
        jobs = [self.het(f"submit solve random:{n} -o x.npy")["id"] for n in (3, 4, 5)]
        self.het(f"wait {' '.join(jobs)}")
        said = [self.node.run(f"fetch {job}").stderr for job in (jobs[0], *jobs)]
        self.assertEqual(["is now x.npy.~" in text for text in said], [False, False, True, True])
        self.het(f"fetch {jobs[0]} --overwrite")
        sizes = {path.name: len(np.load(path)) for path in Path().glob("x.*")}
        self.assertEqual(sizes, {"x.npy": 3, "x.npy.~1~": 3, "x.npy.~2~": 4})

    def test_a_damaged_result_is_not_fetched(self):
        self.own_node()
        job = self.het("submit --wait solve random:9 -o x.npy")["id"]
        os.remove("x.npy")
        (stored,) = self.stored_files()
        stored.write_bytes(stored.read_bytes()[:-1] + b"!")
        self.assert_fails(1, f"fetch {job}", "damaged")

    def test_a_store_of_a_later_format_is_left_alone(self):
        node = self.own_node()
        node.kill()
        with closing(sqlite3.connect(node.folder / "state/store/jobs.db")) as database:
            self.assertEqual(database.execute("PRAGMA user_version").fetchall(), [(2,)])
            database.execute("PRAGMA user_version = 3")
        self.assertIn(
            "format version 3", subprocess.run(node.argv, capture_output=True, text=True).stderr
        )

    def test_a_private_daemon_is_neither_started_nor_used(self):
        alone = {"XDG_RUNTIME_DIR": os.getcwd()}
        ran = subprocess.run(
            [PROGRAMS / "het", *"submit solve random:3 --json".split()],
            env=alone,
            capture_output=True,
        )
        self.assertEqual((ran.returncode, os.listdir("hetd")), (3, []))
        self.assertIn("no address", json.loads(ran.stdout)["error"]["message"])
        self.own_node("", "--idle-exit", "600")
        self.assert_fails(3, "submit solve random:3", "stores no jobs")
