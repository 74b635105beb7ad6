"""The job that a thread keeps between the calls that are given none, and that of their objects.

Nothing here takes a lock, because it also runs in finalisers, in signals' handlers and after a
fork. Whoever pops a job from its keeper's list owns it.
"""

from __future__ import annotations

import atexit
import os
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from hetd import _native

if TYPE_CHECKING:
    from hetd._job import Job

# From its opening. A kept job holds off a private daemon's idle exit, and knows only the settings
# and devices of its start. A daemon that is stopping waits 30 s for a job that stays busy.
LIFETIME_SECONDS = 20.0
# In a process, so that a large pool of threads does not use up its user's quota of jobs.
MAX_KEPT_JOBS = 64
# Well below the 1,024 that a job can load.
MAX_SOURCES = 512
# A job that takes longer to answer is taken for lost.
PROBE_SECONDS = 2.0
# One that has just served a call is not asked, since that would add to a stream of small calls.
FRESH_SECONDS = 0.0003

# All that the SDK reads to choose a daemon, and to prove who its client is.
_VARIABLES = (
    "HETD_ADDRESS",
    "HETD_CA_FILE",
    "HETD_CERT_FILE",
    "HETD_KEY_FILE",
    "HETD_TOKEN_FILE",
    "XDG_RUNTIME_DIR",
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
)


def _destination() -> object:
    """While it stays the same, a new job would go to the same daemon as the same user."""
    values = _native.environment(_VARIABLES)
    folder = None
    if values[0].startswith(b"unix:") and not values[0].startswith(b"unix:/"):
        with suppress(OSError):
            folder = os.getcwd()
    return *values, folder, os.geteuid(), os.getpid()


class _Keeper:
    """Holds one job while no call uses it, until it is retired. Then it `closes` it or drops it."""

    def __init__(self, destination: object, closes: bool = True) -> None:
        self.destination, self._closes = destination, closes
        self._pid = os.getpid()
        self._idle: list[Job] = []
        self.idle_since = 0.0
        self.is_retired = False
        self.timer = threading.Timer(LIFETIME_SECONDS, self.retire)
        self.timer.name, self.timer.daemon = "hetd job", True
        try:
            self.timer.start()
        except RuntimeError:  # Threads have run out, or the interpreter is exiting.
            self.is_retired = True
        else:
            _keepers.add(self)

    def take(self) -> Job | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def put(self, job: Job) -> None:
        self.idle_since = time.monotonic()
        self._idle.append(job)
        if self.is_retired:
            self.retire()

    def retire(self) -> bool:
        """Closes the job now, or else when its call returns. Tells whether it did so now."""
        if os.getpid() != self._pid:
            return False
        self.is_retired = True
        self.timer.cancel()
        if (job := self.take()) and self._closes:
            job._job.close("")  # As done: a call that fails has closed its job itself.
        _keepers.discard(self)
        return job is not None


class _Slot:
    """A thread's keeper. Only the thread refers to its slot, which therefore ends with it."""

    def __init__(self) -> None:
        self.keeper: _Keeper | None = None
        self.is_in_call = False

    def __del__(self) -> None:
        if self.keeper and not self.keeper.is_retired:
            self.keeper.retire()

    def take(self, open_job: Callable[[str], Job]) -> Job:
        """The kept job if it is fit for another call, and otherwise a new one."""
        destination = _destination()
        if keeper := self.keeper:
            if keeper.destination == destination and (job := keeper.take()):
                is_fresh = time.monotonic() < keeper.idle_since + FRESH_SECONDS
                has_room = len(job._signatures) < MAX_SOURCES
                if has_room and (is_fresh or job._job.answers(PROBE_SECONDS)):
                    return job
                keeper.put(job)
            keeper.retire()
            self.keeper = None
        job = open_job(f"python {ascii(threading.current_thread().name)[1:-1]}"[:64])
        if len(_keepers) < MAX_KEPT_JOBS:
            self.keeper = _Keeper(destination)
        return job


class _Thread(threading.local):
    def __init__(self) -> None:
        self.slot = _Slot()


_keepers: set[_Keeper] = set()
_thread = _Thread()
_shared: weakref.WeakValueDictionary[object, Job] = weakref.WeakValueDictionary()
_exiting = threading.Event()


class ImplicitJob:
    """This thread's job, for one `with` block. `open_job` takes a name.

    An exception ends the job as failed. That stops whatever it still runs, and frees the buffers
    that the traceback refers to. The job outlives only one of which `is_harmless` says so.
    """

    _job: Job
    _slot: _Slot | None  # None if the job is for this block alone.

    def __init__(
        self, open_job: Callable[[str], Job], is_harmless: Callable[[BaseException], bool] | None
    ) -> None:
        self._open_job, self._is_harmless = open_job, is_harmless

    def __enter__(self) -> Job:
        slot = _thread.slot
        if slot.is_in_call or _exiting.is_set():  # A callback or a signal's handler is calling.
            self._slot, self._job = None, self._open_job("")
            return self._job
        try:
            slot.is_in_call = True
            self._slot, self._job = slot, slot.take(self._open_job)
        except BaseException:
            slot.is_in_call = False
            raise
        return self._job

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        slot = self._slot
        try:
            if error is not None and self._is_harmless and self._is_harmless(error):
                error = None
            if error is None and slot and slot.keeper:
                slot.keeper.put(self._job)
                return
            self._job.__exit__(kind, error, trace)
            if slot and slot.keeper:
                slot.keeper.retire()
        finally:
            if slot:
                slot.is_in_call = False


def shared_job(open_job: Callable[[str], Job]) -> Job:
    """The job of this process's prepared objects, which ends once nothing refers to it.

    It runs no kernel of the user's, so no other call's failure can take the objects with it.
    """
    destination = _destination()
    job = _shared.get(destination)
    if job is None or not job._job.answers(PROBE_SECONDS):
        job = _shared[destination] = open_job("python objects")
        weakref.finalize(job, job._job.close, "")
        # So that objects which come and go one after another do not open a job each.
        _Keeper(destination, closes=False).put(job)
    return job


def close_kept_jobs() -> bool:
    """Those of all threads. Tells whether any was idle, and so has ended already."""
    return sum(keeper.retire() for keeper in _keepers.copy()) > 0


@atexit.register
def _close_at_exit() -> None:
    _exiting.set()
    for keeper in _keepers.copy():
        keeper.retire()
        keeper.timer.join()  # It may be closing the job, and must not be cut off in native code.


os.register_at_fork(after_in_child=_keepers.clear)
