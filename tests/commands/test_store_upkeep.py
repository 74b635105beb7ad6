"""A store that is damaged, and hetd-admin's backup, check and repair."""

import fcntl
import shutil
import signal
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from node import ENDLESS, OwnNodeTest, eventually


def is_records_lock(descriptor):
    with suppress(FileNotFoundError):
        return descriptor.readlink().name == "records.lock"


class UpkeepTest(OwnNodeTest):
    def setUp(self):
        super().setUp()
        self.store = self.start().state / "store"
        self.database = self.store / "jobs.db"
        self.a = np.random.default_rng().uniform(-1, 1, (50, 50))
        np.save("a.npy", self.a)
        self.jobs = []
        self.add_jobs(3)

    def add_jobs(self, count):
        for _ in range(count):
            n = len(self.jobs)
            np.save("b.npy", np.full(50, n + 1.0))
            self.jobs.append(self.submit(f"--name j{n} --key k{n} solve a.npy b.npy -o x.npy"))
        self.het(f"wait {' '.join(self.jobs)}")

    def stop(self):
        self.node.daemon.terminate()
        self.node.daemon.wait()

    def files(self):
        return sorted(path.name for path in self.store.glob("files/*/*"))

    def assert_all_there(self):
        self.assertEqual(self.node.run("jobs --name j* --ids").stdout.split(), self.jobs)
        self.het(f"fetch {' '.join(self.jobs)} --into out --overwrite")
        for n in range(len(self.jobs)):
            np.testing.assert_allclose(self.a @ np.load(f"out/j{n}/x.npy"), n + 1, rtol=1e-8)
        self.assertIn("is sound", self.node.admin("check"))

    def assert_repairs(self, cause):
        """The daemon starts on the damaged store, and takes it back into service by itself."""
        files = self.files()
        self.node.launch()
        self.assertEqual(self.files(), files)
        self.assertRegex(self.node.log(), f"level=error.*{cause}")
        self.assertEqual(self.node.metrics()["hetd_store_healthy"], 0)
        self.assert_fails(3, "submit solve random:3", cause, "hetd-admin repair")
        self.assertIn("needs `hetd-admin repair`", self.node.admin("check", status=1))
        said = self.node.admin("repair")
        eventually(lambda: self.node.metrics()["hetd_store_healthy"] == 1)
        self.assertEqual(self.files(), files)
        return said

    def zero_pages_of(self, table):
        with closing(sqlite3.connect(self.database)) as database:
            query = "SELECT pageno FROM dbstat WHERE name = ? AND pagetype = 'leaf'"
            page = database.execute(query, [table]).fetchone()[0]
        with open(self.database, "r+b") as file:
            file.seek(4096 * (page - 1))
            file.write(bytes(4096))

    def damage_the_store_beside(self, flows):
        eventually(lambda: all(self.status(flow).get("progress_note") for flow in flows))
        with closing(sqlite3.connect(self.database)) as database, database:
            database.execute("UPDATE jobs SET record = x'ffff' WHERE id = ?", [self.jobs[0]])
        self.assert_fails(3, f"wait {self.jobs[0]}", "jobs.db is damaged")

    def make_it_the_first_format(self):
        with closing(sqlite3.connect(self.database)) as database:
            database.executescript("ALTER TABLE jobs DROP COLUMN name; PRAGMA user_version = 1")
        shutil.rmtree(self.store / "records")

    def test_an_empty_or_missing_database_loses_nothing(self):
        for spoil, cause in [
            (lambda: self.database.write_bytes(b""), "is empty"),
            (self.database.unlink, "is missing"),
        ]:
            self.stop()
            spoil()
            self.assert_repairs(cause)
            self.assert_all_there()
        np.save("b.npy", np.full(50, 1.0))
        self.assertEqual(self.submit("--name j0 --key k0 solve a.npy b.npy -o x.npy"), self.jobs[0])

    def test_a_database_without_its_log_loses_nothing(self):
        self.stop()
        shutil.copy(self.database, "old.db")
        self.node.launch()
        self.add_jobs(2)
        self.stop()
        shutil.copy("old.db", self.database)
        self.assertIn("older than the record", self.node.admin("backup copy", status=2))
        self.assertEqual(list(Path().glob("copy*")), [])
        self.assert_repairs("without its -wal")
        self.assert_all_there()

    def test_jobs_stay_controllable_beside_a_damaged_page(self):
        self.stop()
        self.zero_pages_of("jobs")
        self.node.launch()
        client = self.keep(self.node.start(ENDLESS))
        (job,) = eventually(lambda: self.het("jobs")["jobs"])
        self.assertIn("jobs.db is damaged", self.node.run("jobs").stderr)
        self.assertIn("jobs.db is damaged", self.node.run("top").stdout)
        self.assertEqual(self.het(f"cancel {job['id'][:8]}")["state"], "cancelled")
        self.assertEqual(client.wait(), 1)
        self.stop()
        self.assert_repairs("jobs.db is damaged")
        self.assert_all_there()

    def test_damage_that_shows_while_stored_jobs_run(self):
        running = self.submit(ENDLESS)
        later = self.submit(f"--after {running} solve random:3")
        self.damage_the_store_beside([running])
        self.assertEqual([job["id"] for job in self.het("jobs")["jobs"]], [running])
        self.assertEqual(self.het(f"cancel {running}")["state"], "cancelled")
        self.assertEqual(self.het("top")["jobs"], [])
        self.node.kill()
        self.node.admin("repair")
        self.node.launch()
        eventually(lambda: f"checkpoint-{running[:8]}" in self.node.run(f"fetch {running}").stdout)
        eventually(lambda: self.status(running)["state"] == "cancelled")
        self.assertEqual(self.status(later)["state"], "failed")
        self.assert_all_there()

    def test_a_cancellation_during_a_repair_or_just_after_it_stands(self):
        during, after = self.submit(ENDLESS), self.submit(ENDLESS)
        self.damage_the_store_beside([during, after])
        # This holds the repair up once it has read the records and the files.
        lock = self.enterContext(open(self.store / "records.lock"))
        fcntl.flock(lock, fcntl.LOCK_EX)
        repair = self.keep(
            subprocess.Popen(self.node.admin_command("repair"), stdout=subprocess.PIPE)
        )
        descriptors = Path(f"/proc/{repair.pid}/fd")
        eventually(lambda: any(map(is_records_lock, descriptors.iterdir())))
        self.assert_fails(3, f"cancel {during}", "repair is about to end")
        repair.send_signal(signal.SIGSTOP)
        eventually(lambda: "(stopped)" in Path(f"/proc/{repair.pid}/status").read_text())
        lock.close()
        self.assertEqual(self.het(f"cancel {during}")["state"], "cancelled")
        repair.send_signal(signal.SIGCONT)
        self.assertEqual(repair.wait(), 0)
        self.assertEqual(self.het(f"cancel {after}")["state"], "cancelled")
        self.assertEqual(self.node.metrics()["hetd_store_healthy"], 1)
        for job in (during, after):
            self.assert_fails(1, f"wait {job}", "cancelled")
        self.assert_all_there()

    def test_an_input_that_is_damaged_during_a_run_does_not_come_back(self):
        self.het("drain cpu0")
        waiter = self.keep(self.node.start("submit --wait solve a.npy -o y.npy"))
        (job,) = eventually(
            lambda: [
                job
                for job in self.het("jobs --last 1")["jobs"]
                if job["executor_pid"] and job["state"] != "done"
            ]
        )
        with open(self.store / "work" / job["id"] / "a.npy", "r+b") as file:
            file.seek(1024)
            file.write(bytes(512))
        self.assertGreater(self.het("submit solve a.npy")["bytes_sent"], 0)
        self.het("resume cpu0")
        waiter.wait()
        np.testing.assert_array_equal(np.load("a.npy"), self.a)

    def test_a_flow_that_has_lost_its_input_keeps_its_checkpoint(self):
        for repairs in (False, True):
            self.het(f"lbm taylor-green --size 64,64 --steps {1 + repairs} --checkpoint start.npy")
            good = Path("start.npy").read_bytes()
            job = self.submit(f"{ENDLESS} --restart start.npy")
            eventually(lambda job=job: self.status(job).get("progress_note"))
            self.stop()
            (stored,) = [p for p in self.store.glob("files/*/*") if p.read_bytes() == good]
            stored.write_bytes(good[:-1] + b"!")
            if repairs:
                self.assertIn("has lost 'start.npy'", self.node.admin("repair"))
            self.node.launch()
            eventually(lambda job=job: not (self.store / "work" / job).exists())
            self.assertEqual(self.node.run(f"fetch {job} --into {job}").returncode, 1)
            self.assertEqual([p.name for p in Path(job).iterdir()], [f"checkpoint-{job[:8]}.npy"])

    def test_the_first_format_opens_whole(self):
        self.stop()
        self.make_it_the_first_format()
        self.assertIn("is sound: 3 jobs", self.node.admin("check"))
        self.node.launch()
        self.assertEqual(self.node.run("jobs --ids").stdout.split(), self.jobs)
        self.stop()
        self.database.unlink()
        self.assert_repairs("is missing")
        self.assert_all_there()

    def test_files_whose_jobs_are_lost_go_to_their_owner(self):
        self.add_jobs(20)
        self.stop()
        self.make_it_the_first_format()
        self.zero_pages_of("jobs")
        self.assertRegex(self.assert_repairs("damaged"), r"\d+ jobs are lost")
        kept = self.node.run("jobs --name j* --ids").stdout.split()
        self.assertTrue(0 < len(kept) < 23 and kept == self.jobs[-len(kept) :])
        (recovered,) = self.node.run("jobs --name recovered* --ids").stdout.split()
        outputs = self.het(f"fetch {recovered} --into out")["outputs"]
        self.assertEqual(len(outputs), 2 * (23 - len(kept)))
        self.node.admin("check")

    def test_a_file_that_the_database_does_not_know_stays(self):
        stray = next(self.store.glob("files/*")) / ("0" * 64)
        stray.write_text("of a job that is not known")
        self.stop()
        self.node.launch()
        self.assertEqual(self.node.metrics()["hetd_store_unaccounted_files"], 1)
        self.het(f"remove {' '.join(self.jobs)}")
        self.assertEqual(self.files(), [stray.name])
        self.assertIn(stray.name, self.node.admin("check", status=1))
        self.assertIn("stop that first", self.node.admin("repair", status=2))

    def test_a_damaged_file_is_found_and_set_aside(self):
        self.het(f"fetch {self.jobs[1]}")
        wanted = Path("x.npy").read_bytes()
        (output,) = [path for path in self.store.glob("files/*/*") if path.read_bytes() == wanted]
        output.write_bytes(wanted[:-1] + b"!")
        self.assertIn(f"{output} is damaged", self.node.admin("check", status=1))
        self.assertIn(f"{output} is damaged", self.node.admin("backup copy", status=1))
        self.stop()
        self.assertIn(f"job {self.jobs[1]} has lost 'x.npy'", self.node.admin("repair"))
        self.assertEqual(len(list(self.store.glob(f"damaged-*/files/*/{output.name}"))), 1)
        self.node.launch()
        self.assert_fails(1, f"fetch {self.jobs[1]}", "has lost")
        self.node.admin("check")

    def test_a_damaged_input_gives_no_wrong_result(self):
        def damage():
            (stored,) = [p for p in self.store.glob("files/*/*") if p.stat().st_size > 20_000]
            with open(stored, "r+b") as file:
                file.seek(1024)
                file.write(bytes(512))

        damage()
        self.assertGreater(self.het("submit --wait solve a.npy b.npy -o x.npy")["bytes_sent"], 0)
        np.testing.assert_allclose(self.a @ np.load("x.npy"), np.load("b.npy"), rtol=1e-8)
        self.node.config.write_text("[users.default]\nrunning_stored_jobs = 0")
        self.stop()
        self.node.launch()
        job = self.submit("solve a.npy")
        self.node.config.write_text("")
        self.stop()
        damage()
        self.node.launch()
        self.assert_fails(1, f"wait {job}", "'a.npy' is damaged")
        self.assertEqual(self.node.log().count("was set aside"), 2)

    def test_an_index_that_has_lost_rows_costs_no_file(self):
        self.stop()
        with closing(sqlite3.connect(self.database)) as database:
            query = "SELECT rootpage FROM sqlite_schema WHERE name = 'uses_by_file'"
            (page,) = database.execute(query).fetchone()
        with open(self.database, "r+b") as file:
            file.seek(4096 * (page - 1))
            file.write(b"\x0a\0\0\0\0\x10\0\0")  # The head of a leaf with no entries.
        self.assert_repairs("jobs.db is damaged")
        self.assert_all_there()

    def test_a_row_that_differs_from_its_record_is_found(self):
        self.stop()
        self.database.write_bytes(self.database.read_bytes().replace(b"x.npy", b"y.npy"))
        self.assertIn("differs from the record", self.node.admin("check", status=1))
        self.node.admin("repair")
        self.node.launch()
        self.assert_all_there()

    def test_a_backup_of_a_busy_store_is_a_whole_state_folder(self):
        node = self.node
        node.admin("init --user 60001 -o token")
        is_over = threading.Event()

        def churn():
            while not is_over.is_set():
                self.het(f"remove {self.submit('--wait solve a.npy -o y.npy')}")

        with ThreadPoolExecutor() as pool:
            churning = pool.submit(churn)
            try:
                for copy in range(10):
                    node.admin(f"backup {copy}")
                    self.assertIn("is sound", node.admin("check"))
            finally:
                is_over.set()
        churning.result()
        self.assertIn("not an empty folder", node.admin("backup 0", status=2))
        node.kill()
        shutil.rmtree(node.state)
        shutil.copytree("9", node.state)
        node.launch()
        self.assert_all_there()
        self.assertIn("60001", node.admin("list"))
