"""het exec: the program stays itself, gets a daemon, and is warned about if it has no BLAS."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from drop_in import PRELUDE
from node import PROGRAMS, NodeTest, eventually

WARNING = "could reach no BLAS"


class ExecTest(NodeTest):
    def run_program(self, *words, **options):
        command = [*self.node.command("exec --"), *words]
        return subprocess.run(command, capture_output=True, text=True, **options)

    def test_arguments_reach_the_program_as_they_are(self):
        words = ["", "--json", "[a,b]", "a b", "--", "-x", "solve"]
        self.assertEqual(self.run_program("printf", "%s|", *words).stdout, "|".join(words) + "|")
        ran = self.run_program("no-such-program")
        self.assertEqual(ran.returncode, 2)
        self.assertNotIn(WARNING, ran.stderr)

    def test_the_program_keeps_its_status_signals_descriptors_and_children(self):
        self.assertEqual(self.run_program("sh", "-c", "exit 7").returncode, 7)
        for words in [
            ["grep", "^Sig[BI]", "/proc/self/status"],
            ["ls", "/proc/self/fd"],
            [sys.executable, "-c", "import os; os.wait()"],
        ]:
            alone = subprocess.run(words, capture_output=True, text=True)
            ran = self.run_program(*words)
            self.assertEqual((ran.returncode, ran.stdout), (alone.returncode, alone.stdout))
        command = [*self.node.command("exec -- sh -c"), "echo $$; exec sleep 600"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as program:
            self.assertEqual(int(program.stdout.readline()), program.pid)
            program.terminate()
            program.communicate()
        self.assertEqual(program.returncode, -signal.SIGTERM)

    def test_a_program_with_no_blas_within_reach_is_warned_about_once(self):
        main = "int main(void) { return 0; }"
        subprocess.run(["cc", "-static", "-xc", "-", "-o", "static"], input=main, text=True)
        by_handle = "import ctypes; ctypes.CDLL('libopenblas.so.0').dgemm_"
        for words in [
            ["./static"],
            ["ls"],  # It closes its standard error before it exits.
            ["sh", "-c", "bash -c 'ls; ls'; ls"],
            [sys.executable, "-c", by_handle],
            [*self.node.command("exec -- true")],
        ]:
            ran = self.run_program(*words)
            self.assertEqual((ran.returncode, ran.stderr.count(WARNING)), (0, 1), words)

    def test_the_warning_precedes_the_exit(self):
        with open("log", "w") as log:
            subprocess.run(self.node.command("exec -- true"), stderr=log)
        self.assertIn(WARNING, Path("log").read_text())

    def test_a_program_with_a_blas_is_not(self):
        Path("small.py").write_text(PRELUDE + "solve(3); os._exit(0)")
        for words in [
            [sys.executable, "small.py"],
            [sys.executable, "-c", "import numpy"],
            ["bash", "-c", f"ls; sh -c '{sys.executable} small.py; ls'; ls"],
            [*self.node.command("exec --"), sys.executable, "small.py"],
        ]:
            ran = self.run_program(*words)
            self.assertEqual((ran.returncode, ran.stderr), (0, ""), words)

    def test_a_configured_daemon_that_is_away_is_warned_about(self):
        Path("script.py").write_text(PRELUDE + "solve()")
        command = [PROGRAMS / "het", "exec", "--", sys.executable, "script.py"]
        variables = {"HETD_ADDRESS": f"unix:{os.getcwd()}/none", "HETD_BLAS_MIN_SIZE": "0"}
        ran = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
        self.assertIn("calls stay in the program's own BLAS", ran.stderr)

    def test_a_private_daemon_is_started_and_comes_back_with_all_the_cores(self):
        script = f"""
import json, subprocess, time
assert os.path.exists("hetd/log")
while os.path.exists("hetd/socket"):
    time.sleep(0.05)
cores = os.sched_getaffinity(0)
os.sched_setaffinity(0, [min(cores)])
solve()
time.sleep(2.5)
solve()
subprocess.run(["{PROGRAMS}/het", "devices", "--json"])
"""
        Path("script.py").write_text(PRELUDE + script)
        variables = {
            "XDG_RUNTIME_DIR": os.getcwd(),
            "HETD_IDLE_EXIT": "2",
            "HETD_BLAS_MIN_SIZE": "0",
            "HETD_BLAS_REPORT": "report.json",
        }
        command = [PROGRAMS / "het", "exec", "--", sys.executable, "script.py"]
        ran = subprocess.run(command, env=variables, capture_output=True, text=True)
        self.assertEqual((ran.returncode, ran.stderr), (0, ""))
        self.assertEqual(json.loads(Path("report.json").read_text())["offloaded"], 2)
        cores = [
            node["devices"][0]["workers"]
            for node in [json.loads(ran.stdout), self.node.het("devices")]
        ]
        self.assertEqual(*cores)
        eventually(lambda: not os.path.exists("hetd/socket"))
