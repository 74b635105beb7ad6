"""het fem's matrices against scikit-fem's, where that is installed."""

import importlib.util
import unittest

import validate_fem
from node import NodeTest


@unittest.skipUnless(importlib.util.find_spec("skfem"), "scikit-fem is not installed")
class PeerTest(NodeTest):
    def test_the_matrices_are_equal_to_rounding(self) -> None:
        rows = list(validate_fem.peer_matrices(self.node.fem, quick=True))
        self.assertEqual(len(rows), 21)
        self.assertEqual([what for what, _, _, error, limit in rows if not error < limit], [])
