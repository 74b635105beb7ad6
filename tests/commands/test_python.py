"""The Python package's jobs, buffers, graphs and futures: local, and over TLS."""

import concurrent.futures
import gc
import os
import pickle
import signal
import threading
import unittest
import warnings
from pathlib import Path

import numpy as np
from node import IS_EXHAUSTIVE, KERNEL_CACHE, NodeTest, eventually
from remote import Relay, RemoteNode

import hetd

AXPY = "KERNEL void axpy(INDEX i, double a, IN(double) x, INOUT(double) y) { y[i] += a * x[i]; }"
DOT = "KERNEL double dot(INDEX i, IN(double) x, IN(double) y) { return x[i] * y[i]; }"
SUM = "KERNEL double sum(INDEX i, IN(double) x) { return x[i]; }"
RANDOM = np.random.default_rng(1)


class JobTest:
    flags = ("--cache", KERNEL_CACHE)

    def setUp(self):
        super().setUp()
        self.job = self.enterContext(hetd.Job(self.node.address))

    def endless(self, x=None):
        body, graph = hetd.Graph(), hetd.Graph()
        body.add("scale", x or self.job.zeros(9), 1.0)
        graph.repeat(body, 10**15)
        return graph

    def test_every_type_and_order_comes_back(self):
        for dtype in ["f4", "f8", "i4", "i8", "c8", "c16", ">f8"]:
            for shape, order in [
                ((7,), "C"),
                ((300, 500), "C"),
                ((300, 500), "F"),
                ((1, 4), "C"),
                ((2, 3, 4), "C"),
                ((2, 3, 4), "F"),
            ]:
                values = (100 * RANDOM.random(shape)).astype(dtype)
                np.testing.assert_array_equal(self.job.array(values, order=order).numpy(), values)

    def test_a_view_touches_only_its_tile(self):
        for order in "CF":
            values = RANDOM.random((700, 600))
            a = self.job.array(values, order=order)
            with a[100:650, 7:590].T.write() as part:
                np.testing.assert_array_equal(part, values[100:650, 7:590].T)
                part += 1
                # Meanwhile a task changes the rest.
                graph = hetd.Graph()
                graph.add("scale", a[:100, :], 2.0)
                self.job.run(graph)
            values[100:650, 7:590] += 1
            values[:100] *= 2
            np.testing.assert_array_equal(a.numpy(), values)

    def test_an_array_that_escapes_stays_readable(self):
        with self.job.array(np.arange(1e6)).write() as array:
            inner = array[5:]
        self.job.close()
        gc.collect()
        self.assertEqual((array[7], inner[-1]), (7, 999_999))
        with self.assertRaisesRegex(ValueError, "read-only"):
            array[0] = 1
        with self.assertRaisesRegex(hetd.Error, "closed"):
            self.job.zeros(1)

    def test_what_escapes_a_view_cannot_change_the_buffer(self):
        for size in [9, 10**6]:
            x = self.job.array(np.arange(size, dtype=float))
            with x[2:].write() as array:
                array[0] = -2
                escaped = [array[1:], np.asarray(memoryview(array))]
            with x.read() as array:
                read = array[:]
            with x.write():
                for part in escaped:
                    part[...] = 7
            with self.assertRaises(ValueError):
                read.flags.writeable = True
            total = hetd.parallel_reduce(SUM, size, x, job=self.job)
            self.assertEqual(total, size * (size - 1) // 2 - 4)
            np.testing.assert_array_equal(x.numpy(), np.r_[0, 1, -2, 3:size])

    def test_a_written_array_may_overlap_no_other(self):
        both = "KERNEL void k(INDEX i, INOUT(double) x, INOUT(double) y) { x[i] += 1; y[i] += 2; }"
        x = np.zeros(8)
        for kernel, arguments in [(both, [x, x]), (both, [x[:5], x[4:]]), (AXPY, [1, x[::-1], x])]:
            with self.assertRaisesRegex(hetd.InputError, "x and y overlap"):
                hetd.parallel_for(kernel, 4, *arguments, job=self.job)
        hetd.parallel_for(both, 4, x[::2], x[1::2], job=self.job)
        np.testing.assert_array_equal(x, [1, 2] * 4)

    def test_a_kernel_sees_arrays_and_buffers_in_the_order_of_their_memory(self):
        move = "KERNEL void k(INDEX i, IN(double) x, OUT(double) y) { y[i] = x[i]; }"
        cube = RANDOM.random((2, 3, 4))
        for x in [cube[0], cube[0].T, cube.T, cube.transpose(1, 2, 0), cube.T[::2, 1:]]:
            buffer = self.job.array(x)
            np.testing.assert_array_equal(buffer.numpy(), x)
            for given in [x, buffer]:
                flat = np.full(x.size + 1, -1.0)
                hetd.parallel_for(move, x.size, given, flat, job=self.job)
                np.testing.assert_array_equal(flat, np.r_[x.ravel("K"), -1])
            back = np.zeros_like(x)
            hetd.parallel_for(move, x.size, flat, back, job=self.job)
            np.testing.assert_array_equal(back, x)
        with self.assertWarnsRegex(RuntimeWarning, "different orders"):
            hetd.parallel_for(move, 24, cube, np.zeros(cube.shape, order="F"), job=self.job)
        square = self.job.zeros((3, 3))
        for x in [self.job.array(np.eye(3).T), self.job.zeros((3, 3)).T, np.eye(3).T]:
            with self.assertWarnsRegex(RuntimeWarning, "x and y have one shape"):
                hetd.parallel_for(move, 9, x, square, job=self.job)

    def test_an_open_view_refuses_a_conflicting_run(self):
        x, graph = self.job.zeros(3), hetd.Graph()
        graph.add("fill", x, 1.0)
        with x.read() as array, self.assertRaisesRegex(hetd.Error, "open read view"):
            self.assertFalse(array.flags.writeable)
            self.job.run(graph)
        self.job.run(graph)
        np.testing.assert_array_equal(x.numpy(), 1)

    def test_loops_take_buffers_and_arrays(self):
        x, y = RANDOM.random(1000), RANDOM.random(2000)
        expected = y[::2] + 3 * x
        hetd.parallel_for(AXPY, 1000, 3, self.job.array(x), y[::2], job=self.job)
        np.testing.assert_allclose(y[::2], expected)
        both = pickle.loads(pickle.dumps(hetd.Kernel(AXPY + DOT, "dot")))
        self.assertAlmostEqual(
            hetd.parallel_reduce(both, np.int32(1000), x, x, job=self.job), x @ x
        )
        self.assertEqual(
            hetd.parallel_reduce(DOT, 1000, x, x, reduce="max", job=self.job), (x * x).max()
        )

    def test_a_loop_keeps_to_its_arrays_and_to_what_it_writes(self):
        inner = "KERNEL void inner(INDEX i, OUT(double) y) { y[i + 1] = 0; }"
        y = np.ones(4)
        hetd.parallel_for(inner, 2, y, job=self.job)
        np.testing.assert_array_equal(y, [1, 0, 0, 1])
        with self.assertRaisesRegex(hetd.Error, r"kernel inner: y\[4\] is outside"):
            hetd.parallel_for(inner, 4, y, job=self.job)
        np.testing.assert_array_equal(y, [1, 0, 0, 1])
        million = "KERNEL int million(INDEX i) { return 1000000; }"
        self.assertEqual(hetd.parallel_reduce(million, 3000, job=self.job), 3 * 10**9)

    def test_a_graph_repeats_with_parameters(self):
        x, size = self.job.array(np.ones(4)), self.job.zeros(1)
        body, graph = hetd.Graph(), hetd.Graph()
        body.parallel_for(AXPY, 4, hetd.Parameter("step"), self.job.array(np.ones(4)), x)
        body.parallel_reduce(DOT, 4, x, x, into=size)
        graph.repeat(body, 100, until=size, above=100)
        graph.result("size", size)
        del body
        gc.collect()
        self.assertEqual(self.job.run(graph, {"step": 2}).results, {"size": 4 * 7**2})
        with x.overwrite() as array:
            array[...] = 0
        with self.assertWarnsRegex(RuntimeWarning, "100 passes without meeting"):
            self.assertEqual(self.job.run(graph, {"step": 0.0}).results.keys(), {"size"})

    def test_the_warnings_of_a_run_reach_its_caller(self):
        # Two tetrahedra meet at a face, and share none of its nodes.
        points = np.vstack([np.eye(3), [0, 0, 0], np.eye(3), [1, 1, 1]])
        blocks, nodes = self.job.array([4, 2, 0, 0], "i8"), self.job.array(range(8), "i4")

        def preparation() -> hetd.Graph:
            graph, mesh, places = hetd.Graph(), self.job.handle(), self.job.array(points.T)
            graph.add(hetd.ops.prepare_mesh(mesh, places, blocks=blocks, nodes=nodes))
            return graph

        with self.assertWarnsRegex(RuntimeWarning, "^the mesh is not glued") as caught:
            self.assertEqual(self.job.run(preparation()).results["mesh.entries"], 32)
        self.assertEqual(caught.filename, __file__)
        with warnings.catch_warnings(action="error"):
            self.assertIsInstance(self.job.submit(preparation()).exception(), RuntimeWarning)

    def test_futures_work_with_the_standard_library(self):
        a = RANDOM.random((200, 200))
        products, futures = [self.job.zeros(a.shape) for _ in range(4)], []
        for alpha, c in enumerate(products):
            graph = hetd.Graph()
            graph.add("tiled_gemm", self.job.array(a).T, self.job.array(a), c, float(alpha), 0.0)
            futures.append(self.job.submit(graph))
        for future in concurrent.futures.as_completed(futures):
            self.assertGreater(future.result().tasks, 0)
        np.testing.assert_allclose(products[3].numpy(), 3 * a.T @ a)

        endless = self.job.submit(self.endless())
        with self.assertRaises(concurrent.futures.TimeoutError):
            endless.result(0.05)
        self.assertTrue(endless.cancel())
        self.assertEqual(concurrent.futures.wait([endless]).done, {endless})
        self.assertIsInstance(
            self.job.submit(self.endless(), timeout=0.05).exception(), hetd.ComputeError
        )
        cut_short = self.job.submit(self.endless())
        self.job.close()
        self.assertIn("closed", str(cut_short.exception()))

    def test_ctrl_c_ends_a_wait(self):
        self.addCleanup(
            signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler)
        )
        x, lattice = self.job.zeros(9), hetd.Lattice(self.job, (8, 8), 1)
        self.job.submit(self.endless(x))
        self.job.submit(lattice.steps(10**12))
        endless = self.endless()
        # A view changes its way of waiting after half a second.
        waits = [
            (lambda: self.job.run(endless), 0.15),
            (x.numpy, 0.7),
            (lattice.fields, 0.15),
        ]
        for wait, seconds in waits:
            with self.assertRaises(KeyboardInterrupt):
                threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGINT)).start()
                wait()

    def test_mistakes_are_named(self):
        x, job = np.zeros(3), self.job
        for mistake, cause in [
            (lambda: job.zeros(3, "u1"), "uint8"),
            (lambda: job.zeros((0, 2)), "shape"),
            (lambda: job.array([1, 2**31], "i4"), "2147483648 overflows int32"),
            (lambda: job.array([np.inf, 1e39], "f4"), r"1e\+39 overflows float32"),
            (lambda: job.array([0.5], "i8"), "float64 cannot become int64"),
            (lambda: job.array(np.ma.masked_equal([1, 2], 2)), "masked"),
            (lambda: job.zeros(9)[::2], "step"),
            (lambda: hetd.parallel_for(AXPY, 3, x, job=job), r"takes \(a, x, y\)"),
            (lambda: hetd.parallel_for(AXPY, 3, 1, x, x.astype("f4"), job=job), "y is of float64"),
            (lambda: hetd.parallel_for(AXPY, 3, "1", x, x, job=job), "not str"),
            (lambda: hetd.parallel_for("KERNEL void k(INDEX i) { é; }", 3, job=job), "kernel:1"),
            (lambda: hetd.Job("nowhere"), "HOST:PORT"),
        ]:
            with self.assertRaisesRegex(hetd.InputError, cause):
                mistake()
        with self.assertRaises(hetd.RefusedError) as caught:
            hetd.Job("unix:nobody")
        self.assertTrue(pickle.loads(pickle.dumps(caught.exception)).retryable)

    def test_calls_on_arrays_reuse_their_buffers(self):
        where = {"job": self.job, "on": "cpu"}
        for _ in range(3):
            a, b = RANDOM.random((70, 40)), RANDOM.random(70)
            gram = hetd.linalg.matmul(a.T, a, **where)
            x = np.linalg.lstsq(a, b, rcond=None)[0]
            for found, expected in [
                (hetd.solve(gram, b @ a, **where), x),
                (hetd.linalg.lstsq(a, b, **where)[0], x),
                (hetd.linalg.factor(a, method="qr", **where).solve(b), x),
                (hetd.linalg.cholesky(gram, **where), np.linalg.cholesky(a.T @ a)),
            ]:
                np.testing.assert_allclose(found, expected, atol=1e-10)


class LocalTest(JobTest, NodeTest):
    def test_a_block_fails_its_job_if_it_raises(self):
        with self.assertRaises(KeyError), hetd.Job(self.node.address) as raised:
            raised_id = raised.id
            raise KeyError("é")
        with hetd.Job(self.node.address) as coped, self.assertRaises(hetd.ComputeError):
            coped_id = coped.id
            hetd.solve(np.zeros((3, 3)), np.ones(3), job=coped)
        ends = [self.node.het(f"status {job}") for job in (raised_id, coped_id)]
        self.assertEqual([end["state"] for end in ends], ["failed", "done"])
        self.assertIn("KeyError", ends[0]["cause"])
        for error, state in [
            (KeyboardInterrupt(), "failed"),
            (SystemExit(1), "failed"),
            (SystemExit(0), "done"),
        ]:
            with self.assertRaises(type(error)), hetd.Job(self.node.address) as job:
                raise error
            self.assertEqual(self.node.het(f"status {job.id}")["state"], state)

    def test_an_array_is_the_shared_pages(self):
        with self.job.zeros((1000, 1000)).write() as array:
            address = array.ctypes.data
        for line in Path("/proc/self/maps").read_text().splitlines():
            if int(line.split("-")[0], 16) == address:
                return self.assertIn("hetd-buffers", line)
        self.fail("no mapping starts there")


class RemoteTest(JobTest, NodeTest):
    kind = RemoteNode

    def test_only_what_has_changed_travels(self):
        values = RANDOM.random((2000, 2000))
        with Relay(self.node.port) as relay, hetd.Job(relay.address) as job:
            a = job.array(values)
            self.assertGreater(relay.up, values.nbytes)
            relay.up = 0
            with a.write() as array:
                array[5] = values[5] = -1
            graph = hetd.Graph()
            graph.add("fill", a[1000:1010, :], 7.0)
            job.run(graph)
            values[1000:1010] = 7
            np.testing.assert_array_equal(a.numpy(), values)
            self.assertLess(relay.up + relay.down, values.nbytes / 30)

    def test_runs_take_effect_once_however_often_the_link_breaks(self):
        with Relay(self.node.port) as relay, hetd.Job(relay.address) as job:
            count, graph = job.zeros(1), hetd.Graph()
            graph.add("axpy", job.array([1.0]), count, 1.0)
            futures = []
            for run in range(300):
                futures.append(job.submit(graph))
                if run % 30 == 0:
                    relay.cut()
            self.assertEqual([future.result().tasks for future in futures], [1] * 300)
            self.assertEqual(count.numpy()[0], 300)
            self.assertGreater(relay.connections, 5)

    def test_an_idle_job_connects_again_by_itself(self):
        with Relay(self.node.port) as relay, hetd.Job(relay.address) as job:
            x = job.array([1.0])
            relay.cut()
            eventually(lambda: relay.connections > 1)
            self.assertEqual(x.numpy()[0], 1)

    @unittest.skipUnless(IS_EXHAUSTIVE, "BufferTest and ChunksTest check its parts more quickly")
    def test_a_buffer_may_exceed_two_gigabytes(self):
        size = 2**28 + 2**20
        x = self.job.zeros(size)
        with x.overwrite() as array:
            array[:: 2**18] = np.arange(size // 2**18)
            array[-1] = 0.5
        last = f"KERNEL double k(INDEX i, INOUT(double) x) {{ return x[{size - 1} - i] *= 4; }}"
        self.assertEqual(hetd.parallel_reduce(last, 2**18, x, job=self.job), 2 + 4 * 1027)
        with x.read() as array:
            self.assertEqual((array[2**28], array[-1]), (1024, 2))
