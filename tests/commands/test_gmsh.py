"""Gmsh's files, as users bring them."""

import gzip
from pathlib import Path

import meshes
import numpy as np
from meshes import HEXAHEDRON, PRISM, TETRAHEDRON
from node import NodeTest
from numpy.testing import assert_allclose


class GmshTest(NodeTest):
    command = "fem"

    def test_the_public_meshes_have_their_volumes(self):
        for name, cells, volume in [
            ("hybrid_hexwedge", 102, 3599959742),
            ("hybrid_tetwedge", 198, 1.812420371),
            ("hybrid_3d_cube", 177, 1136.914355),
            ("mesh-3d-box-innersphere", 577, 1),
            ("gmsh-3d-ascii-64", 364, 1),
            ("gmsh-3d-binary-64", 364, 1),
            ("gmsh-3d-binary-32", 364, 1),
            ("unstructured-hex-cube", 400, 1),
            ("p1_prism", 8, 82.283296),
            ("pyr_tet", 210, 1),
            ("annulus", 98, 0.7352671039),
            ("mixedtriquad", 52, 0.3864440765),
            ("quadratic_tri", 119, 0.7853890707),
            ("quadratic_quad", 237, 0.7853975942),
            ("quadratic_sphere_tet", 722, 0.5235186377),
        ]:
            with self.subTest(name):
                ran = self.het(self.public(f"meshes/{name}.msh"))
                self.assertEqual(ran["cells"], cells)
                assert_allclose(ran["volume"], volume, 1e-8)

    def test_every_form_is_the_same_mesh(self):
        mesh = meshes.cube(2, [PRISM, HEXAHEDRON])
        np.save("c.npy", np.random.default_rng(1).random((len(mesh.elements), 20)))

        def result(content):
            Path("m.msh").write_bytes(content)
            ran = self.het("m.msh --coefficients c.npy --matrix k.mtx --rhs f.mtx")
            return ran["nodes"], ran["volume"], Path("k.mtx").read_text(), Path("f.mtx").read_text()

        text = meshes.gmsh(mesh)
        expected = result(text)
        self.assertEqual(result(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n").strip()), expected)
        self.assertEqual(result(text.replace(b"\n", b"\r")), expected)
        self.assertEqual(result(gzip.compress(text)), expected)
        self.assertEqual(result(b"$Comments\n$Nodes is next\n$EndComments\n\n" + text), expected)

        # Sparse tags, an unused node, a point element, and cells in two groups or in none.
        mesh.points = np.r_[mesh.points, [[9, 9, 9]]]
        mesh.tags = np.r_[mesh.tags * 1000, 5]
        mesh.elements = [(k, n, [1, 2, 3][: i % 3]) for i, (k, n, _) in enumerate(mesh.elements)]
        mesh.elements.insert(3, (15, [27], [1]))
        for version, order, size in [
            *[(version, order, "Q") for version in ["2.2", "4", "4.1"] for order in ["", "<", ">"]],
            ("4.1", "<", "I"),
        ]:
            for parametric in [False, True]:
                with self.subTest(version=version, order=order, size=size, parametric=parametric):
                    content = meshes.gmsh(mesh, version, order, size, parametric)
                    self.assertEqual(result(content + b"$NodeData\n\0\1\n$EndNodeData\n"), expected)

    def test_a_long_file_reads_alike_however_its_numbers_are_spaced(self):
        mesh = meshes.cube(9, [TETRAHEDRON])
        mesh.tags = mesh.tags**3 * 7  # Of 1 to 10 digits.
        text = meshes.gmsh(mesh, "4.1")
        nodes, elements = text.index(b"$Nodes"), text.index(b"$Elements")

        def result(content):
            Path("m.msh").write_bytes(content)
            self.het("m.msh --source 1 --rhs f.npy")
            return np.load("f.npy").tolist()

        expected = result(meshes.gmsh(mesh, "4.1", "<"))
        self.assertEqual(result(text[:nodes] + text[elements:] + text[nodes:elements]), expected)
        for end in [b"\n", b" \n", b"\r\n", b" \r\n", b"\r", b"\r\r\n", b"\t\n "]:
            with self.subTest(end):
                self.assertEqual(result(text.replace(b"\n", end)), expected)
                lines = text.split(b"\n")
                for wrong, cause in [(b"3 1 99 1", "type 99"), (b"3 1 4x 1", '"4x"')]:
                    lines[-4] = wrong
                    Path("m.msh").write_bytes(end.join(lines))
                    line = len(lines) - (2 if cause == "type 99" else 3)
                    self.assert_fails(2, "m.msh --rhs f.npy", f"line {line}: ", cause)

    def test_so_does_one_that_is_read_in_bulk(self):
        mesh = meshes.cube(36, [HEXAHEDRON])
        count, cells = len(mesh.tags), [nodes for _, nodes, _ in mesh.elements]
        rows = [mesh.tags[:, None], mesh.points, np.c_[1 : len(cells) + 1, mesh.tags[cells]]]
        tags, points, elements = ([" ".join(map(repr, x)) for x in one.tolist()] for one in rows)
        lines = ["$MeshFormat", "4.1 0 8", "$EndMeshFormat", "$Nodes", f"1 {count} 1 {count}"]
        lines += [f"3 1 0 {count}", *tags, *points, "$EndNodes", "$Elements"]
        lines += [f"1 {len(cells)} 1 1", f"3 1 5 {len(cells)}", *elements, "$EndElements", ""]

        def save(end, changes):
            Path("m.msh").write_text(end.join(changes.get(i, x) for i, x in enumerate(lines)))

        def result():
            self.het("m.msh --source x --rhs f.npy")
            return np.load("f.npy").tolist()

        meshes.save("m.msh", mesh)
        expected, point, element = result(), count + 9000, len(lines) - count + 9000
        for end, changes in [
            ("\n", {}),
            (" \r\n", {}),
            ("\n", {point: "\t" + lines[point], element: lines[element].replace(" ", "\n", 1)}),
        ]:
            save(end, changes)
            self.assertEqual(result(), expected)
        for at, wrong, cause in [(point, "0 nan 0", "not finite"), (element, "1 2 x", '"x"')]:
            save("\r\n", {at: wrong})
            self.assert_fails(2, "m.msh --rhs f.npy", f"line {at + 1}: ", cause)

    def test_refusals_name_the_place_and_the_cause(self):
        def changed(element):
            mesh = meshes.cube(1, [TETRAHEDRON])
            mesh.elements[2] = element
            return meshes.gmsh(mesh)

        mesh = meshes.cube(1, [TETRAHEDRON])
        text = meshes.gmsh(mesh)
        for content, cause in [
            (changed((4, [0, 1, 3, 6], [])), "lie on the same side of a face"),
            (changed((4, [0, 1, 2, 3], [])), "cell 3 is tangled or flat"),
            (changed((29, [0] * 20, [])), "line 22: element 3 is of a higher order"),
            (changed((9, range(6), [])), "a 6-node triangle, which does not fit"),
            (changed((11, [0] * 10, [])), "10-node tetrahedra and tetrahedra cannot lie in one"),
            (text.replace(b"\n8 1.0", b"\n9 1.0"), "has node 8, which is not defined"),
            (text.replace(b"\n8 1.0", b"\n7 1.0"), "node 7 is defined twice"),
            (text.replace(b"\n8 1.0", b"\n8 1,0"), "line 9: expected a number"),
            (text.replace(b"\n8 1.0", b"\n8 nan"), "not finite"),
            (text.replace(b"$Elements\n6", b"$Elements\n5"), "expected $EndElements"),
            (text.replace(b"$Nodes\n8", b"$Nodes\n99999999999999"), "line 17"),
            (text.replace(b"2.2 0", b"5 0"), 'version "5"'),
            (text[:-30], "truncated"),
            (text[: text.index(b"$Elements")], "no cells of two or three dimensions"),
            (meshes.gmsh(mesh, "4.1", "<")[:-30], "in $Elements: the file is truncated"),
            (b"solid x", "expected a section"),
            (b"", "not a Gmsh mesh"),
        ]:
            with self.subTest(cause):
                Path("m.msh").write_bytes(content)
                self.assert_fails(2, "m.msh --matrix k.mtx", "m.msh", cause)
