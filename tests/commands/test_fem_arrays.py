"""Films, time steps and elasticity on NumPy arrays, against exact solutions."""

import gc
import os
import warnings
from unittest import mock

import numpy as np
from node import NodeTest
from numpy import nan
from numpy.testing import assert_allclose

import hetd

# Four unit squares in a row along x.
POINTS = np.array([[x, y] for x in range(5) for y in range(2)])
CELLS = 2 * np.arange(4)[:, None] + [0, 2, 3, 1]
LEFT, RIGHT = [[0, 1]], [[8, 9]]
X, Y = POINTS.T
CUBE = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]]


class ArraysTest(NodeTest):
    def setUp(self) -> None:
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, {"HETD_ADDRESS": self.node.address}))
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("error", hetd.ConditionWarning)

    def test_a_wall_between_two_films(self) -> None:
        k = np.array([2, 1e15, 4, 1])
        films = [hetd.Film(LEFT, 10, 100), hetd.Film(RIGHT, [25], [20])]
        found = hetd.solve_heat(POINTS, CELLS, conductivity=k, films=films)
        resistance = 0.1 + np.r_[0, np.cumsum(1 / k)]
        flow = 80 / (resistance[-1] + 1 / 25)
        assert_allclose(found.u, 100 - flow * resistance[X], 1e-9)
        assert_allclose(found.flux, [[flow, 0]] * 10, 0, 1e-6)
        assert_allclose(found.inflows, [flow, -flow], 1e-8)

    def test_every_kind_of_flow_has_its_total(self) -> None:
        found = hetd.solve_heat(
            POINTS,
            CELLS,
            source=[0, 3, 0, 0],
            fixed=np.where(X == 0, 0, nan),
            fluxes=[(RIGHT, 2)],
            films=[hetd.Film(LEFT, lambda at: 6 * at[:, 1], lambda at, _: at[:, 1])],
            loads=0.5 * (X == 3),
        )
        assert_allclose(found.u, np.array([0, 6, 10.5, 13.5, 15.5])[X], 0, 1e-8)
        assert_allclose([*found.inflows, found.source, found.reactions.sum()], [2, 2, 3, -8], 1e-8)

    def test_time_steps_converge_at_the_second_order(self) -> None:
        # The cells hold u = (1 + x) exp(t) exactly. The loads are those of the source 3 u.
        shares = np.array([4 / 6, 2, 3, 4, 14 / 6])[X] / 2
        errors = []
        for steps in [10, 20]:
            stepper = hetd.TimeStepper(
                POINTS,
                CELLS,
                time_step=1 / steps,
                time=-1,
                initial=(1 + X) / np.e,
                capacity=3,
                fixed=lambda t: np.where(X == 0, np.exp(t), nan),
                fluxes=[(LEFT, 0)],
                films=[hetd.Film(RIGHT, 2, lambda _, t: 5.5 * np.exp(t))],
                loads=lambda t: 3 * shares * np.exp(t),
            )
            gc.collect()
            stepper.step()
            found = stepper.step(steps - 1)
            assert_allclose(stepper.time, 0, 0, 1e-12)
            errors.append(abs(found.u - 1 - X).max())
        assert_allclose(np.log2(errors[0] / errors[1]), 2, 0, 0.1)
        assert_allclose([found.stored, found.inflows[1], -found.flux[4, 0]], [36, 1, 1], 2e-3)

    def test_a_stepper_warns_and_outlasts_a_failure(self) -> None:
        stepper = hetd.TimeStepper(
            POINTS, CELLS, time_step=50, initial=20, fixed=np.where(X == 0, 100, nan)
        )
        with self.assertWarnsRegex(hetd.ConditionWarning, "stays between 20 and 100"):
            stepper.step()

        table = {0: 1.0}
        stepper = hetd.TimeStepper(
            POINTS, CELLS, time_step=0.4, source=1, loads=lambda t: 0 * table[int(t)]
        )
        self.assertRaises(KeyError, stepper.step, 4)
        self.assertEqual(stepper.time, 0.8)
        table[1] = 1.0
        assert_allclose(stepper.step(2).u, 1.6, 1e-9)

    def test_a_decay_is_followed_through_twenty_orders_and_then_ends(self) -> None:
        # With this reaction, u falls by the same factor in every step.
        decay = np.append(np.eye(4), np.zeros(4))
        stepper = hetd.TimeStepper(POINTS, CELLS, coefficients=decay, initial=1, time_step=0.5)
        factor = stepper.step().u[0]
        assert_allclose(stepper.step(92).u, factor**93, 1e-7)
        self.assertLess(factor**93, 1e-20)
        assert_allclose(stepper.step(2000).u, 0, 0, 1e-22)
        self.assertEqual(stepper.step().iterations, 0)

        stepper = hetd.TimeStepper(POINTS, CELLS, coefficients=decay, initial=1e-310, time_step=1)
        self.assertEqual(stepper.step(100).iterations, 0)

    def test_a_plane_mesh_may_have_a_column_of_one_z(self) -> None:
        points, fixed = np.column_stack([POINTS, np.full(10, 7)]), np.where(X % 4 == 0, X, nan)
        for cells in [CELLS, np.vstack([CELLS[:, :3], CELLS[:, [0, 2, 3]]])]:
            found = hetd.solve_heat(points, cells, fixed=fixed)
            assert_allclose(found.flux, [[-1, 0, 0]] * 10, 0, 1e-9)
        with self.assertRaisesRegex(hetd.InputError, r"points\[:, :2\]"):
            hetd.solve_elasticity(points, CELLS, young=1, poisson=0, fixed=0)
        with self.assertRaisesRegex(hetd.InputError, "all have one z"):
            hetd.solve_heat(CUBE, [[0, 1, 2]], fixed=0)

    def test_a_conductivity_may_be_by_axis(self) -> None:
        for k in [[2, 5], [[2, 5]], [[2, 5]] * 4]:
            found = hetd.solve_heat(POINTS, CELLS, conductivity=k, fixed=X + Y)
            assert_allclose(found.flux, [[-2, -5]] * 10)
        found = hetd.solve_heat(CUBE, [range(8)], conductivity=[2, 5, 7], fixed=np.sum(CUBE, 1))
        assert_allclose(found.flux, [[-2, -5, -7]] * 8)

    def test_the_node_order_of_vtk_is_named_as_a_cause(self) -> None:
        ends = [*zip(range(4), range(4)), (0, 1), (1, 2), (0, 2), (0, 3), (1, 3), (2, 3)]
        points = np.eye(4)[ends, 1:].mean(axis=1)
        with self.assertRaisesRegex(hetd.InputError, "not in Gmsh's order"):
            hetd.solve_heat(points, [range(10)], fixed=0)

    def test_a_strip_is_stretched_in_either_plane_state(self) -> None:
        fixed = np.where(POINTS == 0, 0, nan)
        given = {"young": 200, "poisson": 0.25, "fixed": fixed, "loads": np.outer(X == 4, [5, 0])}
        found = hetd.solve_elasticity(POINTS, CELLS, plane="stress", **given)
        assert_allclose(found.u, POINTS * [0.05, -0.0125], 0, 1e-10)
        assert_allclose(found.von_mises, 10, 1e-8)
        assert_allclose(found.reactions.sum(axis=0), [-10, 0], 0, 1e-8)
        found = hetd.solve_elasticity(POINTS, CELLS, plane="strain", **given)
        assert_allclose(found.stress, [[10, 0, 2.5, 0, 0, 0]] * 10, 0, 1e-7)

        young = np.array([1e-3, 1, 1e8, 1e8])
        fixed[X == 4, 0] = 1
        found = hetd.solve_elasticity(
            POINTS, CELLS, young=young, poisson=0, fixed=fixed, plane="stress"
        )
        assert_allclose(found.von_mises, 1 / (1 / young).sum(), 1e-6)

    def test_a_cube_sags_under_its_weight(self) -> None:
        fixed = np.where(np.array(CUBE)[:, 2:] == 0, 0, nan)
        found = hetd.solve_elasticity(
            CUBE, [range(8)], young=5, poisson=0, fixed=fixed, body_force=[0, 0, -2]
        )
        assert_allclose(found.u, np.multiply(CUBE, [0, 0, -0.2]), 0, 1e-10)
        assert_allclose(found.reactions.sum(axis=0), [0, 0, 2], 0, 1e-9)

    def test_mistakes(self) -> None:
        solid = {"young": 1, "poisson": 0, "fixed": 0, "plane": "stress"}
        for call, given, text in [
            (hetd.solve_heat, {"conductivity": [1] * 5}, "one for each of the 4 cells"),
            (hetd.solve_heat, {"fixed": X == 0}, "not booleans"),
            (hetd.solve_fem, {"fixed": X == 0}, "not booleans"),
            (hetd.TimeStepper, {"time_step": 1, "fixed": lambda _: X == 0}, "not booleans"),
            (hetd.solve_elasticity, {**solid, "fixed": POINTS == 0}, "not booleans"),
            (hetd.solve_heat, {"films": [hetd.Film([[0, 3]], 1, 0)]}, "no face of a cell"),
            (hetd.solve_heat, {"conductivity": 0}, "must be above 0"),
            (hetd.solve_heat, {"coefficients": [1, 2]}, "sets of 20"),
            (hetd.solve_heat, {"films": [hetd.Film(LEFT, -1, 0)]}, "not negative"),
            (hetd.solve_heat, {"films": [hetd.Film(LEFT, 1, nan)]}, "ambients"),
            (hetd.solve_heat, {"films": [hetd.Film([[0, 10]], 1, 0)]}, "not among the 10"),
            (hetd.solve_heat, {"films": [hetd.Film([[0, 9]], 1, 0)]}, "no face of a cell"),
            (hetd.solve_heat, {"films": [hetd.Film(LEFT, lambda at: at, 0)]}, "film's transfer"),
            (hetd.solve_heat, {}, "needs a fixed value"),
            (hetd.TimeStepper, {"time_step": 0}, "^the time step must be positive"),
            (hetd.TimeStepper, {"time_step": 1, "capacity": 0}, "must be above 0"),
            (hetd.TimeStepper, {"time_step": 1, "initial": [1j]}, "must be real"),
            (hetd.solve_elasticity, {**solid, "plane": None}, "stress"),
            (hetd.solve_elasticity, {**solid, "fixed": X}, r"fixed must fit the shape \(10, 2\)"),
            (hetd.solve_elasticity, {**solid, "fixed": [0, nan]}, "free to slide along y"),
            (hetd.solve_elasticity, {**solid, "poisson": 0.5}, "Poisson's ratio"),
        ]:
            with self.subTest(text), self.assertRaisesRegex(hetd.InputError, text):
                call(POINTS, CELLS, **given)
        with self.assertRaisesRegex(hetd.InputError, "only for points that have two"):
            hetd.solve_elasticity(CUBE, [range(8)], **solid)
        with self.assertRaisesRegex(hetd.InputError, "at least 1"):
            hetd.TimeStepper(POINTS, CELLS, time_step=1).step(0)

    def test_a_stepper_fails_once_its_job_is_closed(self) -> None:
        with hetd.Job() as job:
            stepper = hetd.TimeStepper(POINTS, CELLS, time_step=1, job=job)
        self.assertRaises(hetd.Error, stepper.step)
