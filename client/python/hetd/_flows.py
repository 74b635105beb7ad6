"""Flows from presets, case files, masks and STL surfaces, as `het lbm` has them."""

from __future__ import annotations

import dataclasses
import functools
import json
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np

from hetd import _native
from hetd._arrays import Array
from hetd._errors import InputError
from hetd._graph import Devices
from hetd._job import Job, compute
from hetd._lattice import FlowWarning, Inlet, Outlet, SlipWall, Wall
from hetd._results import (
    Described,
    Path,
    Precision,
    Progress,
    Result,
    finish,
    parse,
    to_path,
    to_paths,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

Preset = Literal["cavity", "channel", "cylinder", "tunnel", "taylor-green", "taylor-green-3d"]


class FlowSettings(TypedDict, total=False):
    """The keys of a case file, and the files that describe the case. Keys outrank `case`."""

    case: Path
    solid: Path
    vessel: Path
    waveform: Path
    size: Sequence[int]
    re: float
    velocity: float
    tau: float
    force: Sequence[float]
    collision: Literal["auto", "bgk", "trt", "cumulant"]
    precision: Precision
    steps: int
    time: float
    steady: float
    slabs: int
    storage: Literal["auto", "box", "fluid"]
    probe: Sequence[float] | Sequence[Sequence[float]]
    speed: float
    length: float
    fit: float
    units: Literal["m", "cm", "mm", "um"]
    viscosity: float
    density: float
    flow_rate: float
    resolution: float
    box: Sequence[float]
    inlet: int
    pressure: Mapping[int, float]
    resistance: Mapping[int, float]
    windkessel: Mapping[int, Sequence[float]]
    rheology: Literal["newtonian", "carreau-yasuda"]
    carreau_yasuda: Sequence[float]
    average: float
    opening: Sequence[Mapping[str, Any]]
    sides: Mapping[str, Wall | SlipWall | Inlet | Outlet | str | Mapping[str, Any]]
    inflow: Mapping[str, Any]
    obstacle: Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Opening:
    """Of a vessel, in SI units. `inflow` is negative for an outlet. The last two need a run."""

    side: str
    role: Literal["inlet", "outlet"]
    centre: list[float]
    diameter: float
    normal: list[float]
    inflow: float | None = None
    pressure: float | None = None


@dataclass(frozen=True)
class FlowProbe:
    """The flow at a point in the last step, in the units of the results."""

    place: list[float]
    velocity: list[float]
    pressure: float


@dataclass(frozen=True, kw_only=True)
class FlowCase(Described):
    """A field is None if the case has no such figure. Those from `units` on need SI units."""

    size: list[int]
    fluid_cells: int
    memory_bytes: float
    tau: float
    collision: str
    storage: str
    warnings: list[str]
    period: float | None = None
    velocity: float | None = None
    mach: float | None = None
    reynolds: float | None = None
    units: str | None = None
    units_guessed: bool | None = None
    cell_size: float | None = None
    time_step: float | None = None
    openings: list[Opening] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Voxelised(FlowCase):
    """`solid` has the shape ([NZ,] NY, NX), as `Lattice` takes it."""

    solid: Array = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class FlowResult(FlowCase, Result):
    """What `het lbm` reports, and the fields."""

    _read_fields: Callable[[], Array] = field(repr=False, compare=False)
    steps: int
    mlups: float
    peak_mach: float
    steady: bool | None = None
    change: float | None = None
    force: list[float] | None = None
    drag: float | None = None
    lift: float | None = None
    strouhal: float | None = None
    peak_drag: float | None = None
    peak_lift: float | None = None
    sheds_regularly: bool | None = None
    mean_wall_shear_stress: float | None = None
    probes: list[FlowProbe] = field(default_factory=list)

    @functools.cached_property
    def fields(self) -> Array:
        """The density and then the velocity in the whole box, as from `Lattice.fields`."""
        return self._read_fields()


def _toml(value: object) -> str:
    if isinstance(value, SlipWall):
        return _toml("slip")
    if isinstance(value, Wall | Inlet | Outlet):
        given = {key: x for key, x in dataclasses.asdict(value).items() if np.size(x) > 0}
        return _toml({"kind": type(value).__name__.lower(), **given})
    if isinstance(value, str):
        return json.dumps(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(str(key))} = {_toml(x)}" for key, x in value.items()) + "}"
    if isinstance(value, Sequence | np.ndarray):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, numbers.Real):
        return repr(float(value))
    raise InputError(f"a flow's setting cannot be {value!r}")


def _text(key: str, value: Any) -> str:
    if key in ("sides", "inflow", "obstacle", "opening", "probe") or isinstance(value, Mapping):
        return _toml(value)
    return ",".join(map(str, np.ravel(np.asarray(value, object)).tolist()))


def _keywords(preset: Preset | None, settings: Mapping[str, Any]) -> dict[str, Any]:
    given = {
        key: value for key, value in {"preset": preset, **settings}.items() if value is not None
    }
    names = ("case", "solid", "vessel", "waveform")
    files = to_paths(**{key: given.pop(key, None) for key in names})
    return {**files, "settings": {key: _text(key, value) for key, value in given.items()}}


def _values(report: tuple[str, bytes]) -> dict[str, Any]:
    values = parse(report)
    return {**values, "openings": [Opening(**each) for each in values.get("openings", [])]}


def _in_box(stored: Array, places: Array, size: Sequence[int]) -> Array:
    """A vessel's box may be far larger than its fluid, so it is filled only when it is asked for."""
    values = stored.reshape(1 + len(size), -1)
    if places.size:
        box = np.zeros((len(values), int(np.prod(size))))
        box[0] = 1
        box[:, places] = values
        values = box
    return values.reshape(-1, *size[::-1])


def voxelise(preset: Preset | None = None, **settings: Unpack[FlowSettings]) -> Voxelised:
    """The cells that `run_flow` would use, and a vessel's openings. It needs no daemon."""
    report, solid = _native.voxelise(_keywords(preset, settings))
    values = _values(report)
    shape = values["size"][::-1]
    values["solid"] = solid.reshape(shape) != 0 if solid.size else np.zeros(shape, bool)
    return finish(Voxelised, values, FlowWarning)


def run_flow(
    preset: Preset | None = None,
    *,
    init: Path | None = None,
    restart: Path | None = None,
    output: Path | Sequence[Path] = (),
    picture: Literal["speed", "vorticity", "pressure", "wall-shear-stress", "osi"] = "speed",
    every: int | None = None,
    forces: Path | None = None,
    series: Path | None = None,
    save_state: Path | None = None,
    checkpoint: Path | None = None,
    checkpoint_every: float | None = None,
    job: Job | None = None,
    on: Devices = (),
    timeout: float | None = None,
    progress: Progress | None = None,
    **settings: Unpack[FlowSettings],
) -> FlowResult:
    """As `het lbm`. With `checkpoint`, Ctrl-C writes one before it raises."""
    outputs = [output] if isinstance(output, str | os.PathLike) else output
    keywords = {
        **_keywords(preset, settings),
        **to_paths(init=init, restart=restart, forces=forces, series=series),
        **to_paths(save_state=save_state, checkpoint=checkpoint),
        "output": [to_path(path) for path in outputs],
        "picture": picture,
        "every": every,
        "checkpoint_every": checkpoint_every,
    }
    report, fields = compute(_native.run_flow, keywords, job, on, timeout, progress)
    values = _values(report)
    values["probes"] = [FlowProbe(**each) for each in values.get("probes", [])]
    values["_read_fields"] = functools.partial(_in_box, *fields, values["size"])
    return finish(FlowResult, values, FlowWarning)
