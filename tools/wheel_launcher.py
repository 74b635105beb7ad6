"""The commands that pip puts on the PATH for a wheel. Each becomes the wheel's program of its name.

In the wheel it lies beside the package, so that a command does not wait for NumPy to be imported.
"""

import os
import signal
import sys


def _become(name: str) -> None:
    program = os.path.join(os.path.dirname(os.path.abspath(__file__)), "hetd", "bin", name)
    # Python ignores these signals, and may have set LC_CTYPE. The program must inherit neither.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    try:
        with open("/proc/self/environ", "rb") as original:
            entries = [entry.partition(b"=") for entry in original.read().split(b"\0")]
        environment = {key: value for key, _, value in entries if key}
        os.execve(program, [program, *sys.argv[1:]], environment)
    except OSError as error:
        sys.exit(f"{name}: cannot start: {error}")


def het() -> None:
    _become("het")


def hetd() -> None:
    _become("hetd")


def hetd_admin() -> None:
    _become("hetd-admin")
