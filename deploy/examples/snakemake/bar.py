"""The Snakefile's local steps. The source is chosen so that u is cos πx."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

WIDTH = 0.05


def mesh(count: str, mesh_path: str, coefficients_path: str) -> None:
    """A row of hexahedra from x = 0 to 1, in Gmsh's format 2.2."""
    cells = int(count)
    corners = [(0, 0), (WIDTH, 0), (WIDTH, WIDTH), (0, WIDTH)]
    nodes = [(i / cells, y, z) for i in range(cells + 1) for y, z in corners]
    lines = ["$MeshFormat", "2.2 0 8", "$EndMeshFormat", "$Nodes", str(len(nodes))]
    lines += [f"{tag} {x} {y} {z}" for tag, (x, y, z) in enumerate(nodes, 1)]
    lines += ["$EndNodes", "$Elements", str(cells)]
    for cell in range(cells):
        lines.append(f"{cell + 1} 5 2 1 1 " + " ".join(str(4 * cell + k) for k in range(1, 9)))
    Path(mesh_path).write_text("\n".join([*lines, "$EndElements", ""]))

    coefficients = np.zeros((cells, 20))
    coefficients[:, :16] = np.eye(4).ravel()
    coefficients[:, 16] = (1 + np.pi**2) * np.cos(np.pi * (np.arange(cells) + 0.5) / cells)
    np.save(coefficients_path, coefficients)


def plot(u_path: str, picture_path: str) -> None:
    """u along one edge of the bar."""
    u = np.load(u_path)[::4]
    picture = Image.new("RGB", (640, 400), "white")
    pen = ImageDraw.Draw(picture)
    pen.line([(20, 200), (620, 200)], fill="grey")
    pen.line(list(zip(np.linspace(20, 620, len(u)), 200 - 180 * u)), fill="blue", width=2)
    pen.text((540, 20), "u, for x in [0, 1]", fill="black")
    picture.save(picture_path)


if __name__ == "__main__":
    if sys.argv[1] == "mesh":
        mesh(*sys.argv[2:])
    else:
        plot(*sys.argv[2:])
