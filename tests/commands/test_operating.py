"""What an operator sees, and the daemon under a service manager, in a container and under Slurm."""

import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
from node import ENDLESS, ONE, PROGRAMS, Node, OwnNodeTest, as_root, eventually

DIVERGING = "lbm cavity --size 32,32 --tau 0.5000001 --velocity 0.3 --collision bgk --steps 100000"
KERNEL = "KERNEL double k(INDEX i) { return %d; }"


class OperatingTest(OwnNodeTest):
    def ended(self):
        metrics = self.node.metrics()
        states = ("done", "failed", "cancelled")
        return [metrics[f'hetd_jobs_ended_total{{state="{state}"}}'] for state in states]

    def test_every_series_is_there_from_the_start_and_names_nobody(self):
        node = self.start()
        before = node.metrics()
        for name in ("queued_jobs", "delayed_jobs", "disk_bytes", "store_unaccounted_files"):
            self.assertEqual(before[f"hetd_{name}"], 0)
        self.assertGreater(before["hetd_disk_free_bytes"], 0)
        running = self.submit(ENDLESS)
        self.submit(f"--after {running} solve random:3")
        self.het("submit --wait solve random:9 -o x.npy")
        after = node.metrics()
        self.assertEqual(after.keys(), before.keys())
        self.assertEqual((after["hetd_queued_jobs"], self.het("top")["queued_jobs"]), (1, 1))
        self.assertGreaterEqual(after["hetd_disk_bytes"], 4096)
        self.assertNotIn("user", "".join(after))

    @as_root
    def test_users_are_named_on_request(self):
        node = self.start("", "--metrics-users")
        node.het("solve random:9", ONE)
        series = f'hetd_jobs_ended_total{{user="{ONE}",state="done"}}'
        eventually(lambda: node.metrics().get(series) == 1)

    def test_each_job_is_logged_and_counted_as_it_ended(self):
        node = self.start()
        np.save("zero.npy", np.zeros((3, 3)))
        Path("bad.mtx").write_text("nonsense")
        failed = [self.submit(f"solve {name}") for name in ("zero.npy", "bad.mtx")]
        failed.append(self.submit(f"--after {failed[0]} solve random:3"))
        node.run(f"wait {' '.join(failed)}")
        for job in failed:
            self.assertEqual(node.log().count(f'msg="job ended" job={job}'), 1)
            self.assertRegex(node.log(), f"level=warning.*job={job}.*state=failed")
        for words in (
            DIVERGING,
            "solve zero.npy",
            "solve hpccg:9,9,9 --method cg --max-iterations 1",
        ):
            ran = node.run(words)
            self.assertEqual(ran.returncode, 1, ran.stderr)
            job = self.het("jobs --last 1")["jobs"][0]
            self.assertEqual(job["state"], "failed")
            self.assertIn(job["cause"], ran.stderr)
        self.het("submit --wait solve random:3")
        self.het(f"cancel {self.submit(ENDLESS)}")
        eventually(lambda: self.ended() == [1, 6, 1])

    def test_the_last_jobs_are_the_newest_of_any_kind(self):
        self.start()
        self.het("solve random:3")
        jobs = [self.het("jobs")["jobs"][0]["id"], self.submit(ENDLESS)]
        jobs += [self.submit("--wait solve random:3") for _ in range(2)]
        self.het("solve random:3")
        listed = self.het("jobs")["jobs"]
        self.assertEqual([job["id"] for job in listed[:4]], jobs)
        self.assertEqual(
            [(job["processes"], job["memory_bytes"]) for job in listed[2:4]], [(0, 0)] * 2
        )
        jobs.append(listed[4]["id"])
        for count in range(1, 6):
            self.assertEqual(
                self.node.run(f"jobs --ids --last {count}").stdout.split(), jobs[-count:]
            )

    def test_a_program_under_the_drop_in_library_is_done(self):
        node = self.start()
        program = "import numpy as np; a = np.ones((200, 200)); assert (a @ (a + 0))[0, 0] == 200"
        variables = {**os.environ, "HETD_BLAS_MIN_SIZE": "0"}
        command = [*node.command("exec --"), "/usr/bin/python3", "-c", program]
        subprocess.run(command, env=variables, check=True)
        self.assertEqual(eventually(lambda: sum(self.ended()) and self.ended()), [1, 0, 0])

    def test_an_endless_task_keeps_its_device_busy(self):
        self.keep(self.start().mistake("spin", 0))
        eventually(lambda: self.het("top")["devices"][0]["busy_seconds"] > 0.3)
        self.assertGreater(self.het("jobs")["jobs"][0]["computing_seconds"], 0.2)

    def test_jobs_can_be_seen_and_cancelled_during_a_drain(self):
        node = self.start()
        done = self.het("submit --wait solve random:3")["id"]
        self.keep(node.mistake("spin", 0))
        (job,) = eventually(
            lambda: [it for it in self.het("top")["jobs"] if it["cpu_seconds"] > 0.1]
        )
        node.daemon.terminate()
        eventually(lambda: "draining" in node.log())
        self.assert_fails(3, "solve random:3", "shutting down")
        self.assertEqual(self.het(f"wait {done}")["n"], 3)
        later = self.submit("solve random:4")
        self.assertEqual(self.het(f"cancel {job['id']}")["state"], "cancelled")
        self.assertEqual(node.daemon.wait(), 0)
        node.launch()
        self.assertEqual(self.het(f"wait {later}")["n"], 4)

    def test_waiting_for_many_jobs_ends_at_its_timeout_though_the_daemon_has_gone(self):
        node = self.start("running_stored_jobs = 0")
        jobs = [self.submit("solve random:3") for _ in range(20)]
        # One connection is the reader's of the metrics.
        eventually(lambda: node.metrics()["hetd_connections"] == 1)
        waiter = self.keep(node.start(f"wait {' '.join(jobs)} --timeout 3"))
        eventually(lambda: node.metrics()["hetd_connections"] > 1 or waiter.poll())
        node.kill()
        eventually(waiter.poll)

    def test_the_cache_can_be_deleted_at_any_time(self):
        node = self.start()
        for number in range(3):
            Path("k.c").write_text(KERNEL % number)
            self.assertEqual(self.het("kernel k.c k --range 2")["result"], 2 * number)
            # The next job's executor is waiting by now, in a sandbox that has the old folders.
            eventually(
                lambda: len(list(node.state.glob("tmp/*/*"))) == 1 and self.ended()[0] > number
            )
            self.assertTrue(list(node.state.glob("cache/*/programs/*")))
            for name in ("cache", "tmp"):
                # The daemon may be making or removing an executor's folder meanwhile.
                shutil.rmtree(node.state / name, ignore_errors=True)

    def test_the_service_manager_may_have_an_abstract_socket(self):
        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind(f"\0hetd-test-{os.getpid()}")
        node = Node("cpu", launcher=["env", f"NOTIFY_SOCKET=@hetd-test-{os.getpid()}"])
        node.close()
        manager.setblocking(False)
        self.assertEqual([manager.recv(99), manager.recv(99)], [b"READY=1", b"STOPPING=1"])

    def test_as_a_containers_first_process_it_reaps_orphans(self):
        launcher = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child=TERM"]
        if subprocess.run([*launcher, "true"], capture_output=True).returncode != 0:
            self.skipTest("no PID namespace can be made")
        node = self.node = Node("cpu", launcher=launcher)
        self.addCleanup(node.close)
        self.addCleanup(node.daemon.kill)

        def children(pid):
            return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()

        (first,) = children(node.daemon.pid)
        orphans = self.keep(node.mistake("processes", 5))
        eventually(lambda: len(children(first)) == 6)
        orphans.kill()
        eventually(lambda: len(children(first)) == 1)
        os.kill(int(first), signal.SIGTERM)
        self.assertEqual(node.daemon.wait(), 0)


class SlurmTest(OwnNodeTest):
    """With Slurm's variables as salloc sets them. `./dev vm-test` has the real one."""

    def het_in(self, words, **slurm):
        folders = {"XDG_RUNTIME_DIR": os.getcwd(), "XDG_STATE_HOME": os.getcwd()}
        variables = {**os.environ, **folders, **{f"SLURM_{k}": str(v) for k, v in slurm.items()}}
        variables.pop("HETD_ADDRESS", None)
        command = [PROGRAMS / "het", *words.split()]
        return subprocess.run(
            command, env=variables, capture_output=True, text=True, check=True
        ).stdout

    def test_a_private_daemon_belongs_to_one_job_and_ends_with_it(self):
        if Path("/etc/hetd/client.toml").exists():
            self.skipTest("this machine has a daemon configured")
        os.mkdir("hetd", 0o700)
        leaders = {job: self.keep(subprocess.Popen(["sleep", "600"])) for job in (7, 8)}
        self.het_in("factor random:9 kept", JOB_ID=7, TASK_PID=leaders[7].pid)
        self.assertIn("kept", self.het_in("names", JOB_ID=7, STEP_ID=0))
        self.het_in("factor random:9 own", JOB_ID=8, STEP_ID=0, TASK_PID=leaders[8].pid)
        self.assertEqual(self.het_in("names", JOB_ID=8, TASK_PID=leaders[8].pid).count("\n"), 1)
        self.assertIn("own", self.het_in("names", JOB_ID=8, STEP_ID=0))
        for job, leader in leaders.items():
            self.assertTrue(Path(f"hetd/slurm-{job}/socket").exists())
            leader.kill()
            eventually(lambda job=job: not Path(f"hetd/slurm-{job}/socket").exists())
        eventually(lambda: not os.listdir("hetd/tmp"))
