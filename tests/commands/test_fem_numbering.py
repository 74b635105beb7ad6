"""A mesh that is numbered at random, which the executor reorders, gives what a tidy one gives."""

import meshes
import numpy as np
import shapes
from meshes import TETRAHEDRON, coefficients
from node import NodeTest
from numpy.testing import assert_allclose


class NumberingTest(NodeTest):
    command = "fem"

    def setUp(self):
        super().setUp()
        mesh, random = meshes.cube(16, [TETRAHEDRON]), np.random.default_rng(1)
        meshes.save("tidy.msh", mesh)
        self.nodes, cells = random.permutation(len(mesh.tags)), random.permutation(6 * 16**3)
        mesh.tags, mesh.elements = self.nodes + 1, [mesh.elements[i] for i in cells]
        meshes.save("mixed.msh", mesh)
        table = np.array([coefficients(k, source=k * k) for k in random.uniform(1, 9, len(cells))])
        np.save("tidy.npy", table)
        np.save("mixed.npy", table[cells])

    def test_fields_and_probes_are_the_same(self):
        held = "--dirichlet x_low=1 --robin x_high=3,y"
        for flags, fields in [
            (f"--coefficients NAME.npy {held}", ["u", "flux"]),
            (f"--conductivity 1=1 --conductivity 2=1e9 {held}", ["u", "flux"]),
            (f"--conductivity 1 {held} --capacity 1 --time 1 --time-step 0.5", ["u", "flux"]),
            ("--young 1=1 --young 2=5 --poisson 0.3 --fix x_low --pressure y_low=1", ["stress"]),
        ]:
            with self.subTest(flags):
                tidy, mixed = (
                    self.het(
                        f"{name}.msh {flags.replace('NAME', name)} --probe 0.49,0.3,0.6 "
                        f"-o {name}.vtu"
                    )["probes"][0]
                    for name in ["tidy", "mixed"]
                )
                one, other = shapes.load_vtu("tidy.vtu"), shapes.load_vtu("mixed.vtu")
                for field in fields:
                    limit = 1e-6 * np.abs(one[field]).max()
                    assert_allclose(other[field][self.nodes], one[field], 0, limit)
                    assert_allclose(mixed[field], tidy[field], 0, limit)
