"""Triangle meshes, as arrays of shape (triangles, 3, 3), and the files that hold them."""

import xml.etree.ElementTree as xml
from pathlib import Path

import numpy as np


def loft(rings, capped=True):
    """Joins each ring of points to the next."""
    a, d = rings[:-1], rings[1:]
    b, c = np.roll(a, -1, axis=1), np.roll(d, -1, axis=1)
    parts = [np.stack(corners, axis=2).reshape(-1, 3, 3) for corners in [(a, b, c), (a, c, d)]]
    for ring in [rings[0][::-1], rings[-1]] if capped else []:
        hub = np.broadcast_to(ring.mean(axis=0), ring.shape)
        parts.append(np.stack([hub, ring, np.roll(ring, -1, axis=0)], axis=1))
    return np.concatenate(parts)


def revolve(radii, heights, sides=96, capped=True, turn=0.0):
    """Round the z axis."""
    angle = turn + np.arange(sides) * 2 * np.pi / sides
    r, z = np.asarray(radii, float)[:, None], np.asarray(heights, float)[:, None]
    return loft(np.stack([r * np.cos(angle), r * np.sin(angle), z + 0 * angle], axis=2), capped)


def pipe(radius, length, **more):
    return revolve([radius, radius], [0, length], **more)


def sphere(radius, centre):
    angle = np.linspace(0, np.pi, 65)
    return revolve(radius * np.sin(angle), -radius * np.cos(angle), 128, False) + centre


def brick(low, high):
    (x0, y0, z0), (x1, y1, z1) = low, high
    outline = [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]
    return loft(np.array([[(x, y, z) for x, y in outline] for z in (z0, z1)], float))


def elbow(radius, bend):
    """From the plane y = 0 round to the plane x = 0."""
    along = np.linspace(0, np.pi / 2, 33)[:, None]
    around = np.arange(48) * 2 * np.pi / 48
    r = bend + radius * np.cos(around)
    z = radius * np.sin(around) + 0 * along
    return loft(np.stack([r * np.cos(along), r * np.sin(along), z], axis=2))


def along(direction, triangles):
    """Turned so that the z axis points that way."""
    w = np.asarray(direction) / np.linalg.norm(direction)
    u = np.cross([0.3, 0.9, 0.1], w)
    u /= np.linalg.norm(u)
    return triangles @ np.array([u, np.cross(w, u), w])


def fork(radius, length, directions, capped=True):
    """Pipes that run from a ball at the origin."""
    pipes = [along(way, pipe(radius, length, capped=capped)) for way in directions]
    return np.concatenate([sphere(1.02 * radius, 0), *pipes])


def binary_stl(triangles, comment=b""):
    records = np.zeros(len(triangles), [("normal", "<f4", 3), ("at", "<f4", (3, 3)), ("", "<u2")])
    records["at"] = triangles
    return comment.ljust(80) + len(records).to_bytes(4, "little") + records.tobytes()


def ascii_stl(triangles):
    lines = ["solid a name"]
    for triangle in np.float32(triangles).tolist():
        lines += ["facet normal 0 0 0", " outer loop"]
        lines += ["  vertex {!r} {!r} {!r}".format(*vertex) for vertex in triangle]
        lines += [" endloop", "endfacet"]
    return "\n".join([*lines, "endsolid a name\n"])


def save_stl(path, triangles):
    Path(path).write_bytes(binary_stl(triangles))


def load_vtk(path):
    """The XML's root, and a function that gives the values of one of its DataArray elements."""
    head, data = Path(path).read_bytes().split(b'<AppendedData encoding="raw">\n_', 1)

    def values(array):
        start = int(array.get("offset")) + 8
        size = int.from_bytes(data[start - 8 : start], "little")
        flat = np.frombuffer(data[start : start + size], array.get("type").lower())
        return flat.reshape(-1, int(array.get("NumberOfComponents")))

    return xml.fromstring(head + b"</VTKFile>"), values


def load_vtu(path):
    """Arrays by name."""
    root, values = load_vtk(path)
    return {array.get("Name"): values(array).squeeze() for array in root.iter("DataArray")}


def load_vtp(path):
    """The triangles, and their arrays by name."""
    root, values = load_vtk(path)
    points = values(root.find(".//Points/DataArray"))
    corners = values(root.find(".//Polys/DataArray[@Name='connectivity']")).reshape(-1, 3)
    arrays = root.find(".//CellData")
    return points[corners], {array.get("Name"): values(array).squeeze() for array in arrays}


def load_vti(path):
    """Arrays of shape (NZ, NY, NX, components) by name, with `origin` and `spacing`."""
    root, values = load_vtk(path)
    image = root.find("ImageData")
    shape = [int(last) + 1 for last in image.get("WholeExtent").split()[::-2]]
    found = {key.lower(): np.array(image.get(key).split(), float) for key in ["Origin", "Spacing"]}
    for array in image.iter("DataArray"):
        found[array.get("Name")] = values(array).reshape(*shape, -1)
    return found
