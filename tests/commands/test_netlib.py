"""Netlib's own test programs, with every call that computes sent through the drop-in library.

HETD_NETLIB=full runs their inputs as they come. Otherwise the lists of sizes are cut, and only the
exhaustive tests have all four types.
"""

import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

from node import IS_EXHAUSTIVE, NodeTest

LIBRARIES = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")
IS_FULL = os.environ.get("HETD_NETLIB") == "full"
TYPES = "sdcz" if IS_FULL or IS_EXHAUSTIVE else "dc"


def with_list(text, name, values):
    """The input with other values for one of its lists, which follows a line with their number."""
    if IS_FULL:
        return text
    pattern = rf"(?im)^\d+ +(number of values of {name}\b.*)\n[ .\d]+"
    lines = rf"{len(values)} \1\n{' '.join(map(str, values))} "
    text, found = re.subn(pattern, lines, text)
    assert found == 1, name
    return text


class NetlibTest(NodeTest):
    bits = ""  # What the folders' and packages' names have for 64-bit integers.
    types = TYPES

    def setUp(self):
        super().setUp()
        self.blas, self.lapack = LIBRARIES / f"blas{self.bits}", LIBRARIES / f"lapack{self.bits}"
        if not (self.blas / "xblat3d").exists() or not (self.lapack / "xlintstd").exists():
            self.skipTest(f"it needs libblas{self.bits}-test and liblapack{self.bits}-test")

    def run_program(self, path, text, least_sent=500):
        """Returns all that it printed or wrote."""
        variables = {
            "HETD_BLAS_MIN_SIZE": "0",
            "HETD_BLAS_REPORT": "report.json",
            # The programs count on the reference libraries' handling of errors.
            "LD_LIBRARY_PATH": f"{self.blas}:{self.lapack}",
        }
        command = [*self.node.command("exec --"), path]
        ran = subprocess.run(command, input=text, env=variables, capture_output=True, text=True)
        self.assertEqual(ran.returncode, 0, ran.stderr)
        report = json.loads(Path("report.json").read_text())
        print(path.name, report)
        self.assertGreater(report["offloaded"], 500)
        self.assertEqual(report["local"], 0)
        summary = Path(f"{path.name[-1]}blat3.out")
        output = ran.stdout + (summary.read_text() if "xblat" in path.name else "")
        self.assertNotRegex(output, r"(?i)fail|suspect|fatal|\*\*\*\*")
        return output

    def test_level_3(self):
        for p in self.types:
            text = with_list((self.blas / f"{p}blat3.in").read_text(), "N", [0, 2, 35])
            output = self.run_program(self.blas / f"xblat3{p}", text)
            routines = 6 if p in "sd" else 9
            self.assertEqual(output.count("PASSED THE COMPUTATIONAL TESTS"), routines)
            self.assertEqual(output.count("PASSED THE TESTS OF ERROR-EXITS"), routines)

    def test_level_3_of_cblas(self):
        for p in self.types:
            text = with_list((self.blas / f"{p}in3").read_text(), "N", [2, 9])
            output = self.run_program(self.blas / f"x{p}cblat3", text)
            for layout in ["COLUMN-MAJOR", "ROW-MAJOR"]:
                passed = re.findall(rf"PASSED THE {layout} +COMPUTATIONAL", output)
                self.assertEqual(len(passed), 6 if p in "sd" else 9)

    def test_lapack(self):
        for p in self.types:
            text = (self.lapack / f"{p}test.in").read_text()
            for name, values in [("M", [0, 3, 18]), ("N", [0, 3, 18]), ("NRHS", [2]), ("NB", [3])]:
                text = with_list(text, name, values)
            others = rf"(?m)^{p.upper()}(?!GE|PO|QR)\w\w\b.*\n"
            output = self.run_program(self.lapack / f"xlintst{p}", re.sub(others, "", text))
            passed = re.findall(r"All tests for .(\w\w) \w+ +passed the threshold", output)
            self.assertEqual(passed, ["GE", "GE", "PO", "PO", "QR"])
