"""Fluxes and stresses in materials that differ by many orders, against exact solutions."""

from collections.abc import Sequence
from typing import Any

import meshes
import numpy as np
import shapes
from meshes import HEXAHEDRON, PRISM, TETRAHEDRON, coefficients
from node import IS_EXHAUSTIVE, NodeTest
from numpy.testing import assert_allclose

SEEDS = 60 if IS_EXHAUSTIVE else 6
KINDS = [TETRAHEDRON, PRISM, HEXAHEDRON]
ENDS = "--dirichlet x_low=301 --dirichlet x_high=300"
ROLLERS = "--poisson 0 --fix x_low=x --fix y_low=y --fix z_low=z"


def by_layer(flag: str, values: Sequence[float]) -> str:
    return " ".join(f"--{flag} {i + 1}={float(value)!r}" for i, value in enumerate(values))


class ContrastTest(NodeTest):
    command = "fem"

    def solve(self, flags: str) -> dict[str, np.ndarray]:
        self.ran = self.het(f"m.msh {flags} -o u.vtu")
        return shapes.load_vtu("u.vtu")

    def make_bar(self, layers: Any, kind: int = TETRAHEDRON) -> None:
        meshes.save("m.msh", meshes.bar(len(layers), [kind], 2))

    def check_flow(self, flags: str, flux: float, limit: float = 1e-5) -> None:
        """It runs along the bar, whose section is 0.01."""
        found = self.solve(flags)["flux"] / flux
        assert_allclose(found, np.tile([1, 0, 0], (len(found), 1)), 0, limit)
        assert_allclose(self.ran["max_flux"], flux, limit)
        inflows = [boundary["inflow"] for boundary in self.ran["boundaries"]]
        assert_allclose(sorted(inflows), [-0.01 * flux, 0.01 * flux], limit)
        self.assertLess(abs(self.ran["imbalance"]), 0.01 * flux * limit)

    def test_layers_in_series(self) -> None:
        for i, layers in enumerate(
            [
                np.repeat([1, 1e12, 1], 4),
                np.repeat([1e9, 1, 1e9], 4),
                np.repeat([6e7, 1e-12, 1], 4),
                np.repeat([1, 1e30, 1], 4),
                np.repeat([1e12, 1, 1e12], [5, 1, 5]),  # No node lies inside the poor one.
                10.0 ** np.r_[0:16, 16:-1:-1],  # No two neighbours differ by much.
            ]
        ):
            with self.subTest(layers=layers):
                self.make_bar(layers, KINDS[i % 3])
                flags, flux = f"{by_layer('conductivity', layers)} {ENDS}", 1 / np.mean(1 / layers)
                self.check_flow(f"{flags} --order {1 + i % 2}", flux)
                self.assertEqual(self.ran["warnings"], [])
                self.check_flow(f"{flags} --time 1e20 --time-step 2e19 --initial 300", flux)
                self.check_flow(f"{flags} --precision f32", flux, 2e-2)

    def test_random_layers(self) -> None:
        for seed in range(SEEDS):
            random = np.random.default_rng(seed)
            layers = 10 ** random.uniform(-10, 10, random.integers(3, 40))
            with self.subTest(seed):
                self.make_bar(layers, KINDS[seed % 3])
                flags = f"{by_layer('conductivity', layers)} {ENDS} --order {1 + seed % 2}"
                self.check_flow(flags, 1 / np.mean(1 / layers))

    def test_films_of_any_strength(self) -> None:
        self.make_bar(range(6))
        for inner, outer in [(1e12, 1), (1e30, 1e30), (1e-9, 1e15), (1e-9, 1e-9)]:
            with self.subTest(inner=inner, outer=outer):
                flags = f"--conductivity 400 --robin x_low={inner},301 --robin x_high={outer},300"
                self.check_flow(flags, 1 / (1 / inner + 1 / 400 + 1 / outer))
        # The ambient value varies, and the cells hold u = 300 + 5 y + t exactly.
        self.solve(
            "--robin boundary=1e12*(1+z),300+5*y+t --source 1 --initial 300+5*y --time 1 --time-step 0.5"
        )
        assert_allclose(self.ran["max_flux"], 5, 1e-5)
        assert_allclose([self.ran["boundaries"][0]["inflow"], self.ran["imbalance"]], 0, 0, 1e-6)

    def test_a_conductor_keeps_its_gradient_from_step_to_step(self) -> None:
        # Scaling k and the capacity alike scales the rise of u, and leaves the flux as it was.
        self.make_bar(range(8), HEXAHEDRON)
        flags = "--neumann x_low=1 --dirichlet x_high=300 --initial 300 --time 0.2 --time-step 0.01"
        flux = self.solve(f"{flags} --order 2 --conductivity 1e15 --capacity 1e15")
        odd = 2 * np.arange(50)[:, None] + 1
        modes = np.sin(odd * np.pi / 2 * flux["points"][:, 0]) * np.exp(-0.05 * (odd * np.pi) ** 2)
        exact = 1 - (4 / np.pi / odd * modes).sum(axis=0)
        assert_allclose(flux["flux"][:, 0], exact, 0, 3e-3)
        assert_allclose(self.ran["boundaries"][0]["inflow"], -0.01 * exact.min(), 1e-3)

    def test_a_body_that_comes_to_rest_has_no_flux_left_to_resolve(self) -> None:
        meshes.save("m.msh", meshes.cube(4, [TETRAHEDRON]))
        for k in [1, 1e9, 1e15, 1e20]:
            flags = f"--conductivity 1 --conductivity 2={k} --order 2"
            found = self.solve(f"{flags} --initial x --time 1e3 --time-step 30")
            assert_allclose(found["u"], 0.5, 1e-9)
            self.assertLess(self.ran["max_flux"], 1e-10)
            self.solve(f"{flags} --robin x_low=3,20.1")
            self.assertLess(self.ran["max_flux"], 1e-15)

    def test_a_body_comes_to_rest_after_a_pulse(self) -> None:
        meshes.save("m.msh", meshes.cube(4, [TETRAHEDRON]))
        for k, pulse in [(1e12, "--source 1=t<0.9?2:0"), (1e18, "--neumann x_low=t<0.9?1:0")]:
            flags = f"--conductivity 1 --conductivity 2={k} --capacity 1 --initial 20 {pulse}"
            assert_allclose(self.solve(f"{flags} --time 50")["u"], 20.9, 0, 0.1)
            self.assertLess(self.ran["max_flux"], 1e-10)

    def test_a_conductor_upstream_of_a_flow(self) -> None:
        mesh = meshes.bar(12, [HEXAHEDRON], 2)
        meshes.save("m.msh", mesh)
        solid, fluid = coefficients(1e13), coefficients(1e-3, [1, 0, 0])
        np.save("c.npy", [solid if groups[0] <= 6 else fluid for _, _, groups in mesh.elements])
        found = self.solve("--coefficients c.npy --dirichlet x_low=300 --source 1=24")
        self.assertGreater(self.ran["stabilised_cells"], 0)
        assert_allclose(self.ran["boundaries"][0]["inflow"], -0.02, 1e-5)
        assert_allclose(found["flux"][found["points"][:, 0] > 0.1], 0, 0, 1e-5)

    def test_what_rounding_hides_is_refused(self) -> None:
        layers = np.repeat([1e-30, 1e30, 1], 4)
        self.make_bar(layers)
        self.assert_fails(
            1, f"m.msh {by_layer('conductivity', layers)} {ENDS} -o u.npy", "since the contrast"
        )

    def check_stress(self, flags: str, stress: float) -> dict[str, np.ndarray]:
        found = self.solve(flags)
        uniaxial = np.tile([1, 0, 0, 0, 0, 0], (len(found["u"]), 1))
        assert_allclose(found["stress"] / stress, uniaxial, 0, 2e-5)
        assert_allclose(self.ran["max_von_mises"], stress, 2e-5)
        (force,) = [each["force"] for each in self.ran["reactions"] if each["group"] == "x_low"]
        assert_allclose(force[0], -0.01 * stress, 2e-5)
        self.assertEqual(self.ran["warnings"], [])
        return found

    def test_stiff_and_soft_layers_in_series(self) -> None:
        for i, moduli in enumerate([[1e-3, 1, 1e8], [1e15, 1, 1e15], [1, 1e10, 1]]):
            layers = np.repeat(moduli, 3)
            compliance = np.mean(1 / layers)
            with self.subTest(moduli):
                self.make_bar(layers, KINDS[i])
                flags = f"{by_layer('young', layers)} {ROLLERS} --order {2 - i % 2}"
                self.check_stress(f"{flags} --displacement x_high=1,,", 1 / compliance)
        found = self.check_stress(f"{flags} --pressure x_high=-1", 1)
        assert_allclose(found["u"].max(), compliance, 1e-6)

    def test_a_target_far_below_the_rounding_of_the_residual_ends_the_solve(self) -> None:
        meshes.save("m.msh", meshes.cube(12, [TETRAHEDRON]))
        flags = "--poisson 0 --fix x_high --traction x_low=1,0,0 --preconditioner amg"
        self.solve(f"--young 1=1e10 --young 2=1 {flags} --tolerance 1e-13 --max-iterations 600")
        assert_allclose(self.ran["max_von_mises"], 1, 1e-5)

    def test_a_stiff_part_that_turns(self) -> None:
        # With Poisson's ratio 0, a moment gives the same stress in every layer.
        layers = np.repeat([1, 1e9], 2)
        meshes.save("m.msh", meshes.bar(4, [HEXAHEDRON], 2, width=1))
        found = self.solve(
            f"{by_layer('young', layers)} --poisson 0 --order 2 --fix x_low --traction x_high=y-0.5,0,0"
        )
        exact = np.outer(found["points"][:, 1] - 0.5, [1, 0, 0, 0, 0, 0])
        assert_allclose(found["stress"], exact, 0, 1e-5)

    def test_supports_that_move_far_more_than_the_body_strains(self) -> None:
        self.make_bar(range(4))
        moved = "--displacement x_low=1024,, --displacement x_high=1024+2^-30,,"
        self.check_stress(f"--young 1 --poisson 0 {moved} --fix y_low=y --fix z_low=z", 2**-30)

    def test_a_stiff_part_beside_a_soft_one(self) -> None:
        meshes.save("m.msh", meshes.cube(2, [TETRAHEDRON]))
        self.solve(
            f"--young 1 --young 2=1e14 {ROLLERS} --fix x_high=x --displacement y_high=,1, --order 2 "
            "--probe 0.2,0.5,0.5 --probe 0.8,0.5,0.5"
        )
        assert_allclose([probe["von_mises"] for probe in self.ran["probes"]], [1, 1e14], 1e-5)

    def test_a_part_that_is_too_stiff_for_what_holds_it_is_the_cause(self) -> None:
        layers = np.repeat([1, 1e18, 1], 2)
        self.make_bar(layers)
        flags = f"m.msh {by_layer('young', layers)} {ROLLERS} --pressure x_high=1"
        self.assert_fails(1, flags, "one material is 1e+18 times as stiff as another")
