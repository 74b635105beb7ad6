"""Whatever `het` can do, the Python package does, with the same results and the same refusals."""

import json
import os
import signal
import threading
from pathlib import Path
from unittest import mock

import meshes
import numpy as np
import shapes
import scipy.io
from meshes import HEXAHEDRON, PRISM
from node import ENDLESS, PROGRAMS, ROOT, NodeTest, eventually
from numpy.testing import assert_allclose, assert_array_equal

import hetd

RANDOM = np.random.default_rng(1)


class CommandsTest(NodeTest):
    command = ""

    def setUp(self):
        super().setUp()
        variables = {"HETD_ADDRESS": self.node.address, "PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
        self.enterContext(mock.patch.dict(os.environ, variables))

    def assert_agrees(self, result, words, *keys):
        ran = self.het(words)
        self.assertEqual(
            {key: getattr(result, key) for key in keys}, {key: ran[key] for key in keys}
        )

    def assert_same_files(self, first, second):
        self.assertEqual(Path(first).read_bytes(), Path(second).read_bytes())

    def test_systems_are_solved_as_het_solves_them(self):
        a, b = RANDOM.random((40, 40)) + 40 * np.eye(40), RANDOM.random((40, 2))
        np.save("a.npy", a)
        np.save("b.npy", b)
        for method, keys in [
            ("lu", ["rcond", "residual"]),
            ("bicgstab", ["iterations", "entries"]),
        ]:
            solved = hetd.solve_files("a.npy", Path("b.npy"), method=method, output="ours.mtx")
            assert_allclose(solved.x, np.linalg.solve(a, b), 0, 1e-8)
            self.assert_agrees(
                solved, f"solve a.npy b.npy --method {method} -o its.mtx", "n", *keys
            )
            self.assert_same_files("ours.mtx", "its.mtx")
        generated = hetd.solve_files("spd:30", method="cholesky", precision="f32", seed=3)
        assert_allclose(generated.x, np.ones(30, "f4"), 1e-5)
        self.assertIn("spd:30: n = 30, cholesky in f32", str(generated))

        for keywords, words in [({}, ""), ({"tile": 16}, "--tile 16")]:
            solved = hetd.solve_files("spd:300", **keywords)
            keys = "method", "factor_precision"
            self.assert_agrees(solved, f"solve spd:300 {words}", *keys)
            self.assertEqual(solved.method == "lu", bool(keywords))
            self.assertEqual(solved.backward_error is None, bool(keywords))

        np.save("wide.npy", a[:25].T)
        fitted = hetd.solve_files("wide.npy", "b.npy", method="qr")
        assert_allclose(fitted.x, np.linalg.lstsq(a[:25].T, b, rcond=None)[0], 0, 1e-12)

    def test_factors_are_kept_listed_and_forgotten(self):
        np.save("a.npy", [[4.0, 1], [1, 3]])
        np.save("b.npy", [6.0, 7])
        self.assertEqual(hetd.factor_file("a.npy", "ours", lifetime=50).kept.name, "ours")
        assert_allclose(hetd.solve_files("kept:ours", "b.npy").x, [1, 2])
        [name] = hetd.names()
        self.assertEqual((name.name, name.bytes), ("ours", self.het("names")["names"][0]["bytes"]))
        self.assertLessEqual(name.seconds_left, 50)
        hetd.forget("kept:ours")
        self.assertEqual(self.het("names")["names"], [])

    def test_a_field_is_solved_as_het_solves_it(self):
        meshes.save("m.msh", meshes.cube(2, [PRISM, HEXAHEDRON]))
        mesh, conducting = hetd.read_mesh("m.msh"), meshes.coefficients(3)
        np.save("c.npy", conducting)
        solved = hetd.run_fem(
            "m.msh",
            materials={1: conducting, 2: "c.npy"},
            dirichlet={"x_low": 1},
            neumann={"x_high": 6},
            output="ours.vtu",
            matrix="k.mtx",
        )
        assert_allclose(solved.u, 1 + 2 * mesh.points[:, 0], 1e-8)
        assert_array_equal(solved.system.matrix.toarray(), scipy.io.mmread("k.mtx").toarray())
        flags = "--material 1=c.npy --material 2=c.npy --dirichlet x_low=1 --neumann x_high=6"
        self.assert_agrees(solved, f"fem m.msh {flags} -o its.vtu", "max", "volume", "iterations")
        self.assert_same_files("ours.vtu", "its.vtu")

        plane = mesh.points @ [1, 2, 3]
        assert_allclose(hetd.run_fem("m.msh", dirichlet={"boundary": plane}).u, plane, 0, 1e-8)
        assembled = hetd.run_fem("m.msh")
        self.assertIsNone(assembled.u)
        expected = hetd.assemble(mesh.points, *mesh.cells).matrix
        assert_array_equal(assembled.system.matrix.toarray(), expected.toarray())
        with self.assertRaisesRegex(hetd.InputError, "--dirichlet: expected 27 values, not 2"):
            hetd.run_fem("m.msh", dirichlet={"x_low": [1, 2]})

    def test_a_flow_runs_as_het_runs_it(self):
        Path("case.toml").write_text(
            'size = [40, 20]\ntau = 0.9\n[sides]\nx_low = {kind = "inlet", velocity = [0.02, 0]}\n'
            'x_high = "outlet"\n[[obstacle]]\ncentre = [12, 10]\nradius = 3\n'
        )
        ran = hetd.run_flow(
            size=(40, 20),
            tau=0.7,
            steps=60,
            sides={"x_low": hetd.Inlet((0.02, 0)), "x_high": hetd.Outlet()},
            obstacle=[{"centre": (12, 10), "radius": 3}],
            forces="ours.csv",
            output="ours.vti",
        )
        words = "lbm --case case.toml --tau 0.7 --steps 60 --forces its.csv -o its.vti -o its.npy"
        self.assert_agrees(ran, words, "steps", "fluid_cells", "force", "peak_mach", "warnings")
        assert_array_equal(ran.fields, np.load("its.npy"))
        self.assert_same_files("ours.vti", "its.vti")

        hetd.run_flow(case="case.toml", tau=0.7, steps=20, checkpoint="c.npy")
        resumed = hetd.run_flow(case="case.toml", tau=0.7, steps=60, restart="c.npy")
        assert_array_equal(resumed.fields, ran.fields)

    def test_a_vessel_runs_as_het_runs_it(self):
        shapes.save_stl("v.stl", shapes.fork(1, 3, [(0, 0, -1), (1, 0, 1), (-1, 0, 1)]))
        Path("q.csv").write_text("time,flow\n0,1e-7\n0.2,2e-7\n0.4,1e-7\n")
        case = {"vessel": "v.stl", "units": "mm", "resolution": 7, "waveform": "q.csv"}
        ran = hetd.run_flow(
            **case,
            windkessel={2: (1e9, 1e-10, 1e10)},
            opening=[{"centre": (2.1, 0, 2.1), "resistance": 1e10}],
            probe=np.array([[0, 0, -1]]),
            rheology="carreau-yasuda",
            time=0.5,
            series="ours.csv",
            output="ours.vtp",
        )
        words = "lbm --vessel v.stl --units mm --resolution 7 --waveform q.csv --time 0.5"
        words += " --windkessel 2=1e9,1e-10,1e10 --resistance 3=1e10 --probe 0,0,-1"
        words += " --rheology carreau-yasuda --series its.csv -o its.vtp -o its.npy"
        self.assert_agrees(ran, words, "steps", "collision", "period", "mean_wall_shear_stress")
        self.assert_same_files("ours.csv", "its.csv")
        self.assert_same_files("ours.vtp", "its.vtp")
        assert_array_equal(ran.fields, np.load("its.npy"))
        self.assertGreater(ran.probes[0].pressure, ran.openings[1].pressure / 2)
        self.assertEqual((~hetd.voxelise(**case).solid).sum(), ran.fluid_cells)

    def test_graph_and_kernel_files_run(self):
        a = RANDOM.random((3, 2))
        np.save("a.npy", a)
        product = 2 * a @ [[5, 6], [7, 8]]
        graph = ROOT / "client/examples/graphs/product.json"
        ran = hetd.run_graph_file(
            graph, inputs={"a": "a.npy"}, outputs={"c": "c.npy"}, parameters={"alpha": 2}
        )
        assert_allclose(np.load("c.npy"), product)
        assert_allclose(ran.results["squares"], np.sum(product**2))

        Path("k.cl").write_text(
            "KERNEL double k(INDEX i, double s, INOUT(double) x) { return x[i] *= s; }"
        )
        ran = hetd.run_kernel_file(
            "k.cl", "k", 6, {"s": 0.1, "x": "a.npy"}, reduce="max", save={"x": "x.npy"}
        )
        assert_array_equal(np.load("x.npy"), a * 0.1)
        self.assertEqual(ran.results, {"result": a.max() * 0.1})
        with self.assertRaisesRegex(hetd.InputError, "x: expected a number or a file's name"):
            hetd.run_kernel_file("k.cl", "k", 6, {"s": 0.1, "x": a})

    def test_refusals_are_hets_own(self):
        np.save("zero.npy", np.zeros((3, 3)))
        meshes.save("m.msh", meshes.cube(2, [PRISM]))
        for words, call in [
            ("solve zero.npy", lambda: hetd.solve_files("zero.npy")),
            ("solve zero.npy --tolerance 1", lambda: hetd.solve_files("zero.npy", tolerance=1)),
            ("solve zero.npy -o no/x.npy", lambda: hetd.solve_files("zero.npy", output="no/x.npy")),
            ("fem m.msh -o u.npy", lambda: hetd.run_fem("m.msh", output="u.npy")),
            ("fem m.msh --neumann lid=1", lambda: hetd.run_fem("m.msh", neumann={"lid": 1})),
            ("lbm cavity --every 5", lambda: hetd.run_flow("cavity", every=5)),
            ("run m.msh", lambda: hetd.run_graph_file("m.msh")),
            ("doctor --on abacus", lambda: hetd.doctor(on="abacus")),
            ("status fffff", lambda: hetd.status("fffff")),
        ]:
            with self.subTest(words), self.assertRaises(hetd.Error) as caught:
                call()
            error = json.loads(self.node.run(f"{words} --json").stdout)["error"]
            self.assertEqual(
                (caught.exception.code, str(caught.exception)), (error["code"], error["message"])
            )
        for keywords, cause in [
            ({"method": "gauss"}, "--method: expected auto"),
            ({"tile": "8"}, "tile cannot be '8'"),
        ]:
            with self.assertRaisesRegex(hetd.InputError, cause):
                hetd.solve_files("zero.npy", **keywords)

    def test_ctrl_c_cancels_each_kind_of_computation(self):
        loop = {
            "repeat": {
                "times": 10**15,
                "steps": [{"kernel": "scale", "tiles": ["x"], "scalars": [1]}],
            }
        }
        Path("g.json").write_text(json.dumps({"buffers": {"x": {"shape": [9]}}, "steps": [loop]}))
        endless = {"tolerance": 0, "max_iterations": 10**12}
        job = self.enterContext(hetd.Job())
        for call in [
            lambda **more: hetd.run_graph_file("g.json", **more),
            lambda **more: hetd.solve_files(
                "hpccg:40,40,40", method="cg", output="x.npy", **endless, **more
            ),
            lambda **more: hetd.run_flow(
                "taylor-green", size=(64, 64), steps=10**12, checkpoint="c.npy", **more
            ),
        ]:
            started = threading.Event()

            def interrupt(started=started):
                started.wait()
                os.kill(os.getpid(), signal.SIGINT)

            with self.assertRaises(KeyboardInterrupt):
                threading.Thread(target=interrupt, daemon=True).start()
                call(job=job, progress=lambda fraction, note, started=started: started.set())
        self.assertEqual(sorted(os.listdir()), ["c.npy", "g.json"])
        with self.assertRaises(ZeroDivisionError):
            hetd.run_graph_file("g.json", job=job, progress=lambda fraction, note: 1 / 0)
        assert_allclose(hetd.solve_files("dominant:5", job=job).x, 1)

    def test_stored_jobs_are_submitted_chained_and_fetched(self):
        Path("in").mkdir()
        np.save("in/a.npy", [[4.0, 1], [1, 3]])
        store = hetd.Store()
        first = store.submit(
            ["solve", "in/a.npy", "-o", "x.npy"], inputs=["in/a.npy"], outputs=["x.npy"], key="k"
        )
        words = ["solve", "in/a.npy", "x.npy", "-o", "y.npy"]
        second = store.submit(
            words, inputs=["in/a.npy", "x.npy"], outputs=["y.npy"], after=first, name="second"
        )
        self.assertEqual(self.het("submit --key k solve in/a.npy -o x.npy")["id"], first.id)
        self.assertEqual(store.wait(second).report["n"], 2)
        self.assertEqual(store.fetch(second, "out"), ["out/y.npy"])
        assert_allclose(np.load("out/y.npy"), [2 / 11, 3 / 11])
        np.save("out/y.npy", [0])
        with self.assertWarnsRegex(RuntimeWarning, "is now out/y.npy.~1~"):
            store.fetch(second.id[:8], "out")
        self.assertEqual([job.id for job in hetd.jobs(name="sec*").jobs], [second.id])
        store.remove(second)
        with self.assertRaises(hetd.InputError):
            store.get(second)

        endless = store.submit(ENDLESS.split())
        with self.assertRaisesRegex(hetd.ComputeError, "the job is still"):
            store.wait(endless, timeout=0.01)
        with self.assertRaisesRegex(hetd.ComputeError, "the job is still"):
            store.fetch(endless)
        self.assertEqual(hetd.status(endless.id).arguments, ENDLESS.split())
        hetd.cancel(endless.id)
        self.assertEqual(eventually(lambda: store.get(endless).error).code, "CANCELLED")

    def test_the_node_is_described_tested_and_traced(self):
        self.assertEqual(hetd.devices().devices, self.het("devices")["devices"])
        diagnosis = hetd.doctor()
        self.assertTrue(diagnosis.passed)
        self.assertEqual(len(diagnosis.devices[0]["self_tests"]), 10)
        self.assertEqual(hetd.drain("cpu0").devices[0]["hold"], "drained")
        self.assertEqual(hetd.resume("cpu0").devices[0]["hold"], "")
        self.assertEqual(
            {trial["device"] for trial in hetd.tune(budget=0.1, only=1).trials}, {"cpu0"}
        )

        journal = hetd.Journal(trace=True, explain=True)
        with hetd.Job(journal=journal, policy="round-robin") as job:
            solved = hetd.solve_files("random:64", method="lu", job=job)
        journal.write_trace("t.json")
        spans = [
            each
            for each in json.loads(Path("t.json").read_text())["traceEvents"]
            if each["ph"] == "X"
        ]
        self.assertGreaterEqual(len(spans), solved.tasks)
        self.assertIn("LU of order 64", " ".join(journal.explanation))
        self.assertEqual(journal.warnings, [])
        with self.assertRaisesRegex(hetd.InputError, "lottery"), hetd.Job(policy="lottery") as job:
            hetd.solve_files("random:4", job=job)

        predicted = hetd.simulate("4xV100", order=4096, method="cholesky")
        self.assert_agrees(
            predicted, "simulate 4xv100 -n 4096 --method cholesky", "seconds", "tile"
        )
        with self.assertRaisesRegex(hetd.InputError, "--method"):
            hetd.simulate("4xv100", method="gauss")
