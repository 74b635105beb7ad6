"""The node's devices, jobs and names. `address` is as for a `Job`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from hetd import _native
from hetd._errors import InputError
from hetd._graph import Devices, to_devices
from hetd._implicit_jobs import close_kept_jobs
from hetd._job import Job, compute, given_or_new
from hetd._journal import Journal
from hetd._results import Described, Path, Precision, Result, from_json, parse

State = Literal["queued", "running", "done", "failed", "cancelled"]


@dataclass(frozen=True, kw_only=True)
class Inventory(Described):
    """Each device, and each back end that cannot be used, is as in the JSON of `het devices`."""

    devices: list[dict[str, Any]]
    unavailable: list[dict[str, str]]


@dataclass(frozen=True, kw_only=True)
class Diagnosis(Inventory):
    """Each device has its `self_tests` too."""

    passed: bool
    sandbox_gaps: list[str]
    warnings: list[str]


@dataclass(frozen=True, kw_only=True)
class JobStatus(Described):
    id: str
    state: State
    name: str
    user: str
    job_class: str
    cause: str
    waits_for: str
    binding_limit: str
    cores: int
    accelerators: list[str]
    age_seconds: float
    queued_seconds: float
    compiling_seconds: float
    copying_seconds: float
    computing_seconds: float
    cpu_seconds: float
    memory_bytes: int
    device_bytes: int
    buffer_bytes: int
    disk_bytes: int
    processes: int
    threads: int
    arguments: list[str] = field(default_factory=list)
    progress: float | None = None
    progress_note: str = ""


@dataclass(frozen=True, kw_only=True)
class NodeStatus(Described):
    """Each device has its `name`, `hold`, `busy_seconds`, `bytes_in_use` and `memory_bytes`."""

    devices: list[dict[str, Any]]
    jobs: list[JobStatus]
    busy_jobs: int
    busy_users: int
    queued_jobs: int
    store_error: str = ""


@dataclass(frozen=True, kw_only=True)
class Name:
    """What is kept under a name. `buffers` is their number."""

    owner: str
    name: str
    buffers: int
    bytes: int
    seconds_left: float
    readers: list[str]
    public: bool
    notes: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Tuning(Result):
    """Each trial has its `device`, `kernel`, `variant`, `verdict` and `seconds_each`."""

    trials: list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Prediction(Result):
    """Its `seconds` are simulated."""

    node: str
    devices: list[str]
    tile: int
    gflops: float
    peak_gflops: float
    lower_bound: dict[str, float]


def _job_status(values: dict[str, Any]) -> JobStatus:
    return from_json(JobStatus, {**values, "job_class": values["class"]})


def _node_status(report: tuple[str, bytes]) -> NodeStatus:
    values = parse(report)
    return from_json(NodeStatus, {**values, "jobs": [_job_status(job) for job in values["jobs"]]})


def job_id(given: str) -> str:
    if not given:
        raise InputError("a job's id cannot be empty")
    return given


def devices(*, address: str = "") -> Inventory:
    return from_json(Inventory, parse(_native.devices({"address": address})))


def doctor(*, on: Devices = (), timeout: float = 120, address: str = "") -> Diagnosis:
    """Tests each device. One that fails makes `passed` false. `timeout` is for each self-test."""
    keywords = {"on": to_devices(on), "timeout": timeout, "address": address}
    return from_json(Diagnosis, parse(_native.doctor(keywords)))


def tune(
    *,
    budget: float = 30,
    only: int | None = None,
    job: Job | None = None,
    on: Devices = (),
    timeout: float | None = None,
) -> Tuning:
    """As `het tune`: finds and stores each kernel's fastest variant."""
    keywords = {"budget": budget, "only": only}
    report = compute(_native.tune, keywords, job, on, timeout, choose_job=given_or_new)
    close_kept_jobs()  # They would go on with the variants that they have.
    return from_json(Tuning, parse(report))


def simulate(
    node: Path,
    *,
    order: int = 16384,
    method: Literal["lu", "lu-nopivot", "cholesky", "qr", "gemm"] = "lu",
    precision: Precision = "f64",
    tile: int | None = None,
    gpus: int | None = None,
    outliers: float = 0,
    copy_always: bool = False,
    on: Devices = (),
    policy: str = "",
    journal: Journal | None = None,
    address: str = "",
) -> Prediction:
    """As `het simulate`. `node` is such as "8xh100" or "here", or a .toml file.

    The program hetd-simulate must be on PATH.
    """
    name, toml = os.fspath(node), None
    if "." in name or "/" in name:
        try:
            with open(name, "rb") as file:
                toml = file.read()
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}", "NOT_FOUND") from None
    keywords = {
        "node": os.fsencode(name),
        "toml": toml,
        "order": order,
        "method": method,
        "precision": precision,
        "tile": tile,
        "gpus": gpus,
        "outliers": outliers,
        "copy_always": copy_always,
        "on": to_devices(on),
        "policy": policy,
        "journal": journal._journal if journal else None,
        "address": address,
    }
    return from_json(Prediction, parse(_native.simulate(keywords)))


def jobs(
    *,
    state: State | Sequence[State] = (),
    name: str = "",
    user: str = "",
    last: int | None = None,
    address: str = "",
) -> NodeStatus:
    """The devices' use, and your jobs: stored, open and lately ended. `name` is a pattern."""
    states = [state] if isinstance(state, str) else state
    keywords = {"state": states, "name": name, "user": user, "last": last, "address": address}
    return _node_status(_native.jobs(keywords))


def status(job: str, *, address: str = "") -> JobStatus:
    """Where a job's time goes. It is named by its id, or by the start of that."""
    return _job_status(parse(_native.status(job_id(job), {"address": address})))


def cancel(job: str, *, address: str = "") -> JobStatus:
    """Ends a job at once."""
    return _job_status(parse(_native.cancel(job_id(job), {"address": address})))


def drain(device: str, *, address: str = "") -> NodeStatus:
    """For an administrator: takes a device out of service."""
    return _node_status(_native.set_drained(device, True, {"address": address}))


def resume(device: str, *, address: str = "") -> NodeStatus:
    """For an administrator: puts a drained device back in service."""
    return _node_status(_native.set_drained(device, False, {"address": address}))


def names(*, address: str = "") -> list[Name]:
    """What is kept under a name, and you may read."""
    return [from_json(Name, name) for name in parse(_native.names({"address": address}))["names"]]


def forget(name: str, *, address: str = "") -> None:
    """Removes NAME or OWNER/NAME."""
    _native.forget(name.removeprefix("kept:"), {"address": address})
