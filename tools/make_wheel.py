"""Packs a build as a wheel that needs nothing of the system but what every manylinux one may.

The package gets the programs in hetd/bin, and in hetd/lib the libraries that are opened by name.
auditwheel then copies all that those link into hetd.libs, under names that cannot clash with a
process's other libraries, and chooses the platform tag. Run it with the Python that has auditwheel.
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "client/python"

COMMANDS = ["het", "hetd", "hetd-admin"]
PROGRAMS = [*COMMANDS, "hetd-blas-relay", "hetd-confine", "hetd-executor", "hetd-simulate"]
# What an executor opens. CUDA, ROCm, Level Zero and OpenCL's drivers must be the machine's own.
OPENED = ["libopenblas.so.0", "libOpenCL.so.1", "libclblast.so.1"]
# The manylinux tag promises these. A driver or a user's kernel may need newer ones than ours.
OF_THE_SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z)\.so")
# Debian's packages whose headers, static libraries or fonts are compiled in.
COMPILED_IN = [
    "fonts-dejavu-core",
    "libcli11-dev",
    "libstdc++6",
    "libze-dev",
    "nlohmann-json3-dev",
    "opencl-c-headers",
    "pybind11-dev",
]

LICENCES_HEADING = """\
This wheel carries or contains the following packages of {system}. Each one's folder has its
copyright file, and common-licenses has the texts to which those refer. Shared libraries differ
from the packages' only in their names and search paths, and you may replace them. For a package's
source, run `apt-get source SOURCE=VERSION`, or see Debian's snapshot archive.

PACKAGE SOURCE=VERSION LIBRARIES
"""


def run(*command: str | Path) -> str:
    ran = subprocess.run(command, capture_output=True, text=True)
    if ran.returncode != 0:
        sys.exit(f"wheel: {command[0]} failed:\n{ran.stdout}{ran.stderr}")
    return ran.stdout


def copy(files: Iterable[Path], folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    return [Path(shutil.copy(file, folder)) for file in files]


def find_library(soname: str) -> Path:
    path = Path(run("c++", f"-print-file-name={soname}").strip())
    if not path.is_absolute():
        sys.exit(f"wheel: {soname} is not installed")
    return path


def stage_package(build: Path, module: Path, package: Path) -> list[Path]:
    """Returns the libraries of other projects that the wheel will carry."""
    shutil.copytree(SOURCES / "hetd", package, ignore=shutil.ignore_patterns("__pycache__"))
    copy([module.with_name("ops.py")], package)
    # Our programs and the drop-in library find each other as they do in the build folder.
    (drop_in,) = build.glob("lib*/libhetd-blas.so")
    libraries = package / drop_in.parent.name
    programs = copy((build / "bin" / name for name in PROGRAMS), package / "bin")
    ours = [*programs, *copy([drop_in], libraries), *copy([module], package)]
    run("strip", "--strip-unneeded", *ours)

    opened = [find_library(soname) for soname in OPENED]
    run("patchelf", "--set-rpath", "$ORIGIN", *copy(opened, libraries))
    run("patchelf", "--set-rpath", f"$ORIGIN/../{libraries.name}", package / "bin/hetd-executor")
    linked = map(Path, re.findall(r"=> (/\S+)", run("ldd", *ours, *opened)))
    return [path for path in {*opened, *linked} if not OF_THE_SYSTEM.match(path.name)]


def packages_of(libraries: Iterable[Path]) -> dict[str, set[str]]:
    """The libraries' names, by the Debian packages that they come from."""
    # dpkg knows a file by the path in its package, which may be under /lib or /usr/lib.
    names = {library.resolve().name for library in libraries}
    packages: dict[str, set[str]] = {name: set() for name in COMPILED_IN}
    found = run("dpkg-query", "--search", *(f"*/lib/*/{name}" for name in sorted(names)))
    for package, path in re.findall(r"^([^:\s]+):\S* (/.*)", found, re.MULTILINE):
        packages.setdefault(package, set()).add(Path(path).name)
    return packages


def write_licences(libraries: Iterable[Path], folder: Path) -> None:
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    packages = packages_of(libraries)
    listing = "--showformat=${Package} ${source:Package}=${source:Version}\n"
    sources = dict(map(str.split, run("dpkg-query", "--show", listing, *packages).splitlines()))
    text = LICENCES_HEADING.format(system=platform.freedesktop_os_release()["PRETTY_NAME"])
    for package, names in sorted(packages.items()):
        copy([Path("/usr/share/doc", package, "copyright")], folder / package)
        text += " ".join([package, sources[package], *sorted(names)]) + "\n"
    (folder / "README").write_text(text)


def write_metadata(project: dict[str, Any], tag: str, folder: Path) -> None:
    licences = folder / "licenses"
    files = {
        "METADATA": [
            "Metadata-Version: 2.4",
            f"Name: {project['name']}",
            f"Version: {project['version']}",
            f"Summary: {project['description']}",
            f"Requires-Python: {project['requires-python']}",
            *(f"Requires-Dist: {requirement}" for requirement in project["dependencies"]),
            *(f"License-File: {path.relative_to(licences)}" for path in files_under(licences)),
        ],
        "WHEEL": ["Wheel-Version: 1.0", "Generator: hetd", "Root-Is-Purelib: false", f"Tag: {tag}"],
        "entry_points.txt": [
            "[console_scripts]",
            *(f"{name} = _hetd_launcher:{name.replace('-', '_')}" for name in COMMANDS),
        ],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join([*lines, ""]))


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def make_wheel(build: Path, module: Path, compression: int, scratch: Path) -> Path:
    project = tomllib.loads((SOURCES / "pyproject.toml").read_text())["project"]
    name = f"{project['name']}-{project['version']}"
    abi = "cp" + module.name.split("-")[1]  # Of _native.cpython-311-x86_64-linux-gnu.so.
    tag = f"{abi.removesuffix('t')}-{abi}-linux_{platform.machine()}"

    stage = scratch / "stage"
    libraries = stage_package(build, module, stage / "hetd")
    shutil.copy(ROOT / "tools/wheel_launcher.py", stage / "_hetd_launcher.py")
    information = stage / f"{name}.dist-info"
    write_licences(libraries, information / "licenses")
    write_metadata(project, tag, information)

    # auditwheel goes by the record's names, and fills in the hashes.
    (information / "RECORD").touch()
    names = [str(path.relative_to(stage)) for path in files_under(stage)]
    (information / "RECORD").write_text("".join(f"{file},,\n" for file in names))
    draft = scratch / f"{name}-{tag}.whl"
    with zipfile.ZipFile(draft, "w", strict_timestamps=False) as archive:
        for file in names:
            archive.write(stage / file, file)
    run("auditwheel", "repair", f"-z{compression}", "--wheel-dir", scratch / "repaired", draft)
    (wheel,) = (scratch / "repaired").iterdir()
    return wheel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder that has the programs")
    parser.add_argument("output", type=Path, help="the folder for the wheel")
    parser.add_argument("--module-build", type=Path, help="another, that has the Python module")
    parser.add_argument("--compression", type=int, choices=range(10), default=6)
    options = parser.parse_args()
    if shutil.which("dpkg-query") is None:
        sys.exit("wheel: the libraries' licences come from dpkg, which this system lacks")
    os.environ["PATH"] = f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"
    (module,) = (options.module_build or options.build).glob("python/hetd/_native.*.so")
    with tempfile.TemporaryDirectory() as scratch:
        made = make_wheel(options.build, module, options.compression, Path(scratch))
        (wheel,) = copy([made], options.output)
    print(f"{wheel} takes {wheel.stat().st_size >> 20} MiB")


if __name__ == "__main__":
    main()
