"""Checkpoints: their checksum, and those that stored flows write unasked."""

import signal
from pathlib import Path

import numpy as np
from node import OwnNodeTest, eventually

FLOW = "lbm cavity --size 64,64"
ENDLESS = f"{FLOW} --steps 1000000000"


class ResumingTest(OwnNodeTest):
    def setUp(self):
        super().setUp()
        self.start()

    def step_in(self, checkpoint):
        return int(checkpoint.read_bytes().split(b"hetd-checkpoint")[1].split()[1])

    def test_damage_anywhere_in_a_checkpoint_is_refused(self):
        for precision in ("f64", "f32"):
            flow = f"lbm taylor-green --size 64,64 --precision {precision}"
            self.het(f"{flow} --steps 10 --checkpoint c.npy")
            whole = Path("c.npy").read_bytes()
            self.het(f"{flow} --steps 12 --restart c.npy")
            text = whole.index(b"hetd-checkpoint 2")
            for start in (8192, text - 2048, len(whole) - 8192, len(whole) - 4096):
                Path("d.npy").write_bytes(whole[:start] + bytes(4096) + whole[start + 4096 :])
                for flag in ("--restart", "--init"):
                    self.assert_fails(2, f"{flow} --steps 12 {flag} d.npy", "d.npy", "damaged")
            Path("d.npy").write_bytes(whole[: whole.rindex(b"checksum")])
            self.assert_fails(2, f"{flow} --steps 12 --restart d.npy", "truncated")

    def test_the_first_version_has_no_checksum(self):
        self.het(f"{FLOW} --steps 20 -o straight.npy")
        self.het(f"{FLOW} --steps 10 --checkpoint c.npy")
        whole = Path("c.npy").read_bytes()
        first = whole[: whole.rindex(b"checksum")].replace(b"checkpoint 2", b"checkpoint 1")
        Path("c.npy").write_bytes(first)
        self.het(f"{FLOW} --steps 20 --restart c.npy -o resumed.npy")
        np.testing.assert_array_equal(np.load("resumed.npy"), np.load("straight.npy"))

    def test_a_stored_flow_goes_on_after_a_kill_and_a_restart(self):
        node = self.node
        job = self.submit(ENDLESS)
        resume = node.state / "store/work" / job / ".het-resume"
        eventually(resume.exists)
        node.kill()
        step = self.step_in(resume)
        node.launch()

        def step_shown():
            note = eventually(lambda: self.status(job).get("progress_note"))
            return int(note.split()[1].rstrip(","))

        self.assertGreater(step_shown(), step)
        step = step_shown()
        node.daemon.send_signal(signal.SIGTERM)
        self.assertEqual(node.daemon.wait(), 0)
        self.assertGreaterEqual(self.step_in(resume), step)

        # It has not had its turn again when it is cancelled.
        step = self.step_in(resume)
        node.config.write_text("[users.default]\nrunning_stored_jobs = 0")
        node.launch()
        self.het(f"cancel {job}")
        node.run(f"fetch {job}")
        self.assertEqual(self.step_in(Path(f"checkpoint-{job[:8]}.npy")), step)
        self.assertEqual(list((node.state / "store/work").iterdir()), [])

    def test_a_resumed_flow_ends_as_if_it_had_not_stopped(self):
        node = self.node
        words = f"{FLOW} --steps 4000 --every 10 -o f.npy"
        waiter = self.keep(node.start(f"submit --wait {words} --json"))
        eventually(lambda: list(node.state.glob("store/work/*/f_*")))
        node.daemon.terminate()
        node.daemon.wait()
        node.launch()
        out, error = waiter.communicate()
        self.assertEqual(waiter.returncode, 0, error)
        self.assertIn("resumed_at_step", out)
        fetched = {path.name: path.read_bytes() for path in Path().iterdir()}
        for path in Path().iterdir():
            path.unlink()
        self.het(words)
        self.assertEqual(fetched, {path.name: path.read_bytes() for path in Path().iterdir()})

    def test_a_cancelled_flow_keeps_its_checkpoint(self):
        for flags in ("", "--checkpoint own.npy"):
            job = self.submit(f"{ENDLESS} {flags}")
            eventually(lambda job=job: self.status(job).get("progress_note"))
            self.assertEqual(self.het(f"cancel {job}")["state"], "cancelled")
            self.node.run(f"fetch {job} --into {job}")
            (checkpoint,) = Path(job).iterdir()
            steps = self.step_in(checkpoint) + 2
            self.assertEqual(
                self.het(f"{FLOW} --restart {checkpoint} --steps {steps}")["steps"], steps
            )

    def test_a_checkpoint_that_has_replaced_its_input_stays(self):
        node = self.node
        self.het(f"{FLOW} --steps 10 --checkpoint c.npy")
        job = self.submit(f"{ENDLESS} --restart c.npy --checkpoint c.npy")
        for stop in (node.daemon.terminate, node.kill):
            eventually(lambda: self.status(job).get("progress_note"))
            stop()
            node.daemon.wait()
            node.config.write_text(
                f"[users.default]\nrunning_stored_jobs = {int(stop != node.kill)}"
            )
            node.launch()
        self.het(f"cancel {job}")
        node.run(f"fetch {job}")
        self.assertGreater(self.step_in(Path("c.npy")), 10)

    def test_a_flow_with_a_damaged_checkpoint_starts_anew(self):
        node = self.node
        job = self.submit(f"{FLOW} --steps 4000 --every 10 -o f.npy")
        eventually(lambda: list(node.state.glob("store/work/*/f_*")))
        node.daemon.terminate()
        node.daemon.wait()
        with open(node.state / "store/work" / job / ".het-resume", "r+b") as checkpoint:
            checkpoint.seek(8192)
            checkpoint.write(bytes(4096))
        node.launch()
        ran = node.run(f"wait {job}")
        self.assertEqual(ran.returncode, 0)
        self.assertIn("starts anew", ran.stderr)
