"""Boots Debian 12 under QEMU, and has it test the package: see guest.py.

The machine has no network. It gets its files on a second disk, and answers on its serial port.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "hetd/vm"
RELEASE = "7c2bf77"
SYSTEM = (
    "dbus linux-image-cloud-amd64 munge python3 slurm-client slurmctld slurmd systemd-sysv udev"
)
VERDICT = "vm-test: all passed"

UNIT = """\
[Unit]
After=multi-user.target
[Service]
Type=exec
ExecStartPre=mkdir -p /opt/test
ExecStartPre=tar -C /opt/test -xf /dev/vdb
ExecStart=python3 -u /opt/test/guest.py
StandardOutput=file:/dev/ttyS1
"""


def as_root(*command):
    subprocess.run([*([] if os.geteuid() == 0 else ["sudo"]), *command], check=True)


def released_package():
    """Builds it from the repository's history, once."""
    package = CACHE / f"hetd-{RELEASE}.deb"
    if not package.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as tree:
            sources = subprocess.check_output(["git", "archive", RELEASE], cwd=HERE.parents[1])
            subprocess.run(["tar", "-x", "-C", tree], input=sources, check=True)
            subprocess.run([f"{tree}/dev", "package"], check=True)
            shutil.move(next(Path(tree).glob("build/hetd_*.deb")), package)
    return package


def dependencies(package):
    field = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    return {choices.split()[0] for choices in field.split(",")}


def system_image(packages):
    """A folder with a disk, a kernel and an initrd, which is kept for these packages."""
    names = ",".join(sorted(packages))
    image = CACHE / hashlib.sha256((names + UNIT).encode()).hexdigest()[:16]
    if image.exists():
        return image
    draft = Path(tempfile.mkdtemp(dir=CACHE))
    (draft / "vm-test.service").write_text(UNIT)
    hooks = [
        f"copy-in {draft}/vm-test.service /etc/systemd/system",
        'chroot "$1" systemctl add-wants graphical.target vm-test.service',
        'chroot "$1" systemctl disable slurmctld slurmd',
        'echo node >"$1/etc/hostname"; echo 127.0.0.1 localhost node >"$1/etc/hosts"',
        f'cat "$1"/boot/vmlinuz-* >{draft}/kernel; cat "$1"/boot/initrd.img-* >{draft}/initrd',
    ]
    root = draft / "root"
    try:
        customised = [f"--customize-hook={hook}" for hook in hooks]
        as_root("mmdebstrap", "--variant=apt", f"--include={names}", *customised, "bookworm", root)
        as_root("mke2fs", "-q", "-t", "ext4", "-d", root, draft / "disk", "6G")
    finally:
        as_root("rm", "-rf", "--one-file-system", root)
    return draft.rename(image)


def qemu_command(image, folder):
    nodes = [
        f"-object memory-backend-ram,id=m{n},size=2G "
        f"-numa node,nodeid={n},cpus={4 * n}-{4 * n + 3},memdev=m{n}"
        for n in range(2)
    ]
    return [
        *"qemu-system-x86_64 -accel tcg -cpu Nehalem -smp 8,sockets=2,cores=4 -m 4G".split(),
        *" ".join(nodes).split(),
        *"-nodefaults -display none -nic none".split(),
        *["-kernel", image / "kernel", "-initrd", image / "initrd"],
        *["-append", "root=/dev/vda rw console=ttyS0 panic=10 mitigations=off"],
        *["-drive", f"file={folder}/disk,if=virtio,cache=unsafe"],
        *["-drive", f"file={folder}/files.tar,if=virtio,format=raw,readonly=on"],
        *["-serial", f"file:{CACHE}/console.log", "-serial", "stdio"],
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("programs", type=Path, help="the build's folder of programs")
    parser.add_argument("-k", default="", metavar="REGEX", help="only the checks that match")
    parser.add_argument("--minutes", type=float, default=60, help="until the machine is killed")
    options = parser.parse_args()
    CACHE.mkdir(parents=True, exist_ok=True)
    released = released_package()
    image = system_image({*SYSTEM.split(), *dependencies(options.package), *dependencies(released)})

    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        Path(folder, "selection").write_text(options.k)
        with tarfile.open(f"{folder}/files.tar", "w") as files:
            files.add(options.package, "current.deb")
            files.add(released, "released.deb")
            mistakes = [options.programs / name for name in ("hetd-soak", "libhetd_mistakes.so")]
            for path in [Path(folder, "selection"), *HERE.glob("*.py"), *mistakes]:
                files.add(path, path.name)
        overlay = ["-f", "qcow2", "-F", "raw", "-b", image / "disk", f"{folder}/disk"]
        subprocess.run(["qemu-img", "create", "-q", *overlay], check=True)
        with subprocess.Popen(
            qemu_command(image, folder),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            errors="replace",
        ) as machine:
            limit = threading.Timer(60 * options.minutes, machine.kill)
            limit.daemon = True
            limit.start()
            has_passed = False
            for line in machine.stdout:
                print(line, end="", flush=True)
                has_passed |= line.startswith(VERDICT)
    if not has_passed:
        sys.exit(f"vm-test: failed; the machine's console is in {CACHE}/console.log")


if __name__ == "__main__":
    main()
