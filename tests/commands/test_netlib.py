"""Netlib's own test programs, with every call that computes sent through the drop-in library.

HETD_NETLIB=full runs their inputs as they come. Otherwise the lists of sizes are cut, and only the
exhaustive tests have all four types. The testers of eigenvalues and the SVD take no order above 132.
"""

import itertools
import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

from drop_in import LIBRARY
from node import IS_EXHAUSTIVE, NodeTest

LIBRARIES = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")
IS_FULL = os.environ.get("HETD_NETLIB") == "full"
TYPES = "sdcz" if IS_FULL or IS_EXHAUSTIVE else "dc"

# It lies between the drop-in library and LAPACK, and tells of the calls that get that far. The
# macros give the routine's name, and the positions of some of its arguments.
SPY = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#define TEXT(name) #name
#define NEXT(name) dlsym(RTLD_NEXT, TEXT(name))
#define ALL(t) t a0, t a1, t a2, t a3, t a4, t a5, t a6, t a7, t a8, t a9, t aa, t ab, t ac, t ad, t ae
void NAME(ALL(int*)) {
  int* arguments[] = {ALL()};
  ((void (*)(ALL(int*), long))NEXT(NAME))(ALL(), 1);
  if (*arguments[INFO] < 0) puts("refused locally");
  else if (*arguments[M] && *arguments[N] && *arguments[LWORK] > 0) puts("computed locally");
}
"""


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

    def run_program(self, path, text, **more):
        """Returns all that it printed or wrote."""
        variables = {
            "HETD_BLAS_MIN_SIZE": "0",
            "HETD_BLAS_REPORT": "report.json",
            # The programs count on the reference libraries' handling of errors.
            "LD_LIBRARY_PATH": f"{self.blas}:{self.lapack}",
            **more,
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

    def check_drivers(self, p, name, text, routine, **positions):
        macros = [f"-DNAME={p}{routine}_", *(f"-D{key}={at}" for key, at in positions.items())]
        compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "spy.so", *macros]
        subprocess.run(compiler, input=SPY, text=True, check=True)
        if not IS_FULL:
            # The block sizes mean nothing to hetd, and the routines below the drivers are not its.
            text = re.sub(r"(?m)^5( +Number of (values of NB|parameter values))", r"1\1", text)
            text = re.sub(r"(?m)^T( +Put T to test the LAPACK routines)", r"F\1", text)
        program = self.lapack / f"xeigtst{p}"
        output = self.run_program(program, text, LD_PRELOAD=f"{LIBRARY}:./spy.so")
        self.assertRegex(output, rf"All tests for .{name} drivers +passed the threshold")
        self.assertNotIn("computed locally", output)
        self.assertIn("refused locally", output)

    def test_symmetric_eigenproblems(self):
        text = (self.lapack / "sep.in").read_text()
        inputs = [with_list(text, "N", [0, 1, 2, 3, 5, 20, 60] if IS_EXHAUSTIVE else [0, 1, 2, 18])]
        if IS_EXHAUSTIVE and not IS_FULL:
            # Its band matrices, from type 16 on, have no room at these orders.
            dense = re.sub(r"SEP 20\n(.*) 16 .*", r"SEP 14\n\1", text)
            inputs.append(with_list(dense, "N", [70, 100, 132]))
        for p, text in itertools.product(self.types, inputs):
            routine, info = ("syevd", 10) if p in "sd" else ("heevd", 12)
            self.check_drivers(p, "ST", text, routine, M=2, N=2, LWORK=7, INFO=info)

    def test_singular_values(self):
        shapes = [(0, 3), (1, 1), (1, 2), (3, 1), (10, 16), (16, 10), (18, 18)]
        if IS_EXHAUSTIVE:
            shapes += [(40, 30), (132, 132), (101, 130), (132, 35), (33, 132)]
        text = (self.lapack / "svd.in").read_text()
        if not IS_FULL:
            lines = text.splitlines()
            lines[1:4] = [str(len(shapes)), *(" ".join(map(str, one)) for one in zip(*shapes))]
            text = "\n".join(lines) + "\n"
        for p in self.types:
            info = 13 if p in "sd" else 14
            self.check_drivers(p, "BD", text, "gesdd", M=1, N=2, LWORK=11, INFO=info)


class WideNetlibTest(NetlibTest):
    """Debian's builds for 64-bit integers, whose names do not say so."""

    bits = "64"
    types = TYPES if IS_FULL else "dc" if IS_EXHAUSTIVE else "d"
