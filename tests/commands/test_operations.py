"""Declared operations: the generator, and calls by name from Python and from graph files."""

import inspect
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
from node import ROOT, NodeTest
from numpy.testing import assert_allclose

import hetd

T = np.array([[2.0, 1.0], [7.0, 4.0]])
B = np.array([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])


class GeneratorTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def generate(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-B", ROOT / "tools/operations", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    def declare(self, text: str) -> subprocess.CompletedProcess[str]:
        (self.folder / "trial.toml").write_text(f'types = {{ T = "f32|f64" }}\n{text}')
        return self.generate("--declarations", self.folder, "--build", self.folder / "out")

    def test_the_reference_page_is_current(self) -> None:
        self.assertEqual(self.generate("--reference", self.folder / "page.md").stderr, "")
        self.assertTrue(
            (self.folder / "page.md").read_text()
            == (ROOT / "docs/operation-reference.md").read_text(),
            "run: python3 tools/operations --reference docs/operation-reference.md",
        )

    def test_only_what_a_change_affects_is_written_again(self) -> None:
        text = '[kernel.f]\ndoc = "F."\narguments = ["x: inout T[m, n]"]\nflops = "{}"'
        self.assertEqual(self.declare(text.format("m")).stderr, "")
        files = [path for path in (self.folder / "out").rglob("*") if path.is_file()]
        before = {path: path.stat().st_mtime_ns for path in files}
        self.assertEqual(self.declare(text.format("n")).stderr, "")
        changed = [path.name for path in files if path.stat().st_mtime_ns != before[path]]
        self.assertEqual(changed, ["declared.cc"])

    def test_a_mistaken_declaration_is_refused_with_its_place(self) -> None:
        for lines, cause in [
            ('flop = "1"', "unknown key 'flop'"),
            ('like = "g"', "it cannot be like 'g'"),
            ('arguments = ["x"]', "there is no [argument.x]"),
            ('arguments = ["x: read T[m, n]"]', "neither a tile nor a scalar"),
            ('arguments = ["x: in T"]', "x has no shape"),
            ('arguments = ["x: in T[m]"]', "is not [rows, columns]"),
            ('arguments = ["x: in f16[m, n]"]', "there is no type f16"),
            ('arguments = ["x: in real(T)[m, n]"]', "no tile before x is of type T"),
            ('arguments = ["x: in T[m, n] square"]', "unknown key 'square'"),
            ('arguments = ["x: in T[m, n]", "x: int"]', "two arguments have one name"),
            ('arguments = ["lambda: real"]', "'lambda' cannot be a name"),
            ('arguments = ["n: int = 0.5"]', "a default that is of type int"),
            ('arguments = ["a: int = 0", "b: int"]', "without a default follows"),
            ('arguments = ["x: in i32[m, n] optional", "y: in T[m, n]"]', "can be optional"),
            ('arguments = ["x: in T[m, n]"]\nwrite_only = { x = "true" }', "no inout tile"),
            ('[algorithm.f]\ndoc = "F."', "declared twice"),
        ]:
            ran = self.declare(f'[kernel.f]\ndoc = "F."\n{lines}')
            self.assertEqual(ran.returncode, 1, lines)
            self.assertIn("trial.toml: f: ", ran.stderr)
            self.assertIn(cause, ran.stderr)
        self.assertFalse((self.folder / "out").exists())


class PythonTest(NodeTest):
    def setUp(self) -> None:
        super().setUp()
        self.job = self.enterContext(hetd.Job(self.node.address))

    def run_task(self, task: hetd.Task, **parameters: float) -> None:
        graph = hetd.Graph()
        graph.add(task)
        self.job.run(graph, parameters)

    def test_arguments_go_by_name_and_defaults_fill_in(self) -> None:
        t, x, y = self.job.array(T), self.job.array(B), self.job.array(B)
        self.run_task(hetd.ops.tiled_trsm(b=x, t=t))
        self.run_task(hetd.ops.tiled_trsm(t, y, alpha=hetd.Parameter("p"), upper=True), p=3)
        assert_allclose(x.numpy(), np.linalg.solve(np.tril(T), B))
        assert_allclose(y.numpy(), np.linalg.solve(np.triu(T), 3 * B))

    def test_a_handle_carries_an_object_and_optional_tiles_may_be_left_out(self) -> None:
        job, graph = self.job, hetd.Graph()
        a, empty = job.handle(), job.handle()
        x, y, z = job.array(B[0]), job.zeros(2), job.array([1.0, 1.0])
        columns, values = job.array([2, 0, 1]), job.array([5.0, 6.0, 7.0])
        graph.add(hetd.ops.pack_csr(a, job.array([0, 1, 3]), 3, columns=columns, values=values))
        graph.add(hetd.ops.pack_csr(empty, job.array([0, 0, 0]), 3, precision=64))
        graph.add(hetd.ops.spmv(a, x, y))
        graph.add(hetd.ops.spmv(empty, x, z))
        job.run(graph)
        assert_allclose(y.numpy(), np.array([[0, 0, 5], [6, 7, 0]]) @ B[0])
        assert_allclose(z.numpy(), 0)
        with self.assertRaisesRegex(hetd.InputError, "x is 2 x 1, not 3 x 1"):
            self.run_task(hetd.ops.spmv(a, z, y))
        with self.assertRaisesRegex(hetd.InputError, "x must be column-major and with no gaps"):
            self.run_task(hetd.ops.spmv(a, job.array(B.T, order="C")[:, :1], y))
        with self.assertRaisesRegex(hetd.InputError, "geometry is not a lattice's geometry"):
            self.run_task(hetd.ops.lbm_lattice(job.handle(), a, 0.8))
        # Leaving out a tile does not move a later one into its place.
        with self.assertRaisesRegex(hetd.InputError, "values is i64, not f32, f64, cf32"):
            self.run_task(hetd.ops.pack_csr(job.handle(), job.array([0, 3]), 3, values=columns))

    def test_mistakes_name_the_argument(self) -> None:
        t, b = self.job.array(T), self.job.array(B)
        with self.assertRaisesRegex(hetd.InputError, "axpy: x must be a tile, not ndarray"):
            hetd.ops.axpy(2, T, t)
        with self.assertRaisesRegex(hetd.InputError, "axpy: y must be a tile, not NoneType"):
            hetd.ops.axpy(2, t, None)
        with self.assertRaisesRegex(hetd.InputError, "fill: value must be a number, not Buffer"):
            hetd.ops.fill(t, b)
        with self.assertRaisesRegex(hetd.InputError, "has its arguments already"):
            hetd.Graph().add(hetd.ops.fill(t, 1), 2)
        with self.assertRaisesRegex(hetd.InputError, r"\(axpy\): y is 2 x 3, not 2 x 2"):
            self.run_task(hetd.ops.axpy(2, t, b))

    def test_the_executor_counts_each_functions_arguments_as_python_does(self) -> None:
        x = self.job.zeros(1)
        for name in hetd.ops.__all__:
            parameters = inspect.signature(getattr(hetd.ops, name)).parameters.values()
            scalars = [p for p in parameters if "Tile" not in str(p.annotation)]
            graph = hetd.Graph()
            graph.add(name, x, *[0] * (len(scalars) + 1))
            with self.assertRaisesRegex(hetd.InputError, f"it takes {len(scalars)} scalars"):
                self.job.run(graph)


class GraphFileTest(NodeTest):
    command = "run"

    def write(self, *steps: dict[str, object]) -> None:
        buffers = {name: {"values": v.tolist()} for name, v in {"t": T, "x": B, "y": B}.items()}
        graph = {"parameters": {"p": 3}, "buffers": buffers, "steps": steps}
        Path("g.json").write_text(json.dumps(graph))

    def test_arguments_go_by_name_and_defaults_fill_in(self) -> None:
        self.write(
            {"kernel": "tiled_trsm", "arguments": {"b": "x", "t": "t"}},
            {
                "kernel": "tiled_trsm",
                "arguments": {"t": "t.T", "b": "y", "alpha": "p", "upper": True},
            },
        )
        self.het("g.json --out x=x.npy --out y=y.npy")
        assert_allclose(np.load("x.npy"), np.linalg.solve(np.tril(T), B))
        assert_allclose(np.load("y.npy"), np.linalg.solve(np.triu(T.T), 3 * B))

    def test_a_scratch_buffer_is_a_handle(self) -> None:
        buffers = {
            "a": {"type": "i64", "shape": [1], "scratch": True},
            "starts": {"type": "i32", "values": [0, 0, 0]},
            "x": {"values": [1, 2, 3]},
            "y": {"values": [4, 5]},
        }
        pack = {"a": "a", "starts": "starts", "cols": 3, "precision": 64}
        steps = [
            {"kernel": "pack_csr", "arguments": pack},
            {"kernel": "spmv", "arguments": {"a": "a", "x": "x", "y": "y"}},
        ]
        Path("g.json").write_text(json.dumps({"buffers": buffers, "steps": steps}))
        self.het("g.json --out y=y.npy")
        assert_allclose(np.load("y.npy"), [0, 0])

    def test_mistakes_name_the_argument(self) -> None:
        for step, cause in [
            ({"arguments": {"x": "x"}}, "steps[0]: fill needs the argument value"),
            ({"arguments": {"x": "x", "val": 1}}, 'fill has no argument "val"; it takes x, value'),
            ({"arguments": {"x": 1, "value": 1}}, "arguments.x: expected a tile"),
            ({"arguments": {"x": "z", "value": 1}}, 'arguments.x: tile "z": unknown buffer'),
            ({"arguments": {"x": "x", "value": "y"}}, 'arguments.value: unknown parameter "y"'),
            ({"arguments": {"value": 1}, "tiles": ["x"]}, "in place of tiles and scalars"),
            ({"kernel": "", "result": "r", "arguments": {"x": "x"}}, "arguments go with a kernel"),
            ({"kernel": "fil", "arguments": {"x": "x"}}, 'there is no kernel "fil"'),
            ({"kernel": "copy", "arguments": {"x": "x", "y": "t"}}, "y is 2 x 2, not 2 x 3"),
        ]:
            self.write({"kernel": "fill", **step})
            self.assert_fails(2, "g.json", cause)
