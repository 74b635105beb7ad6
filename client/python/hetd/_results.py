"""What the libraries' calls share: their paths, their progress and their results."""

import dataclasses
import json
import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from hetd._errors import InputError

Path = str | os.PathLike[str]
Precision = Literal["f64", "f32"]
# Is given the fraction done, and a note for a person. If it raises, the call is cancelled.
Progress = Callable[[float, str], object]

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Described:
    """Its fields have the names of the keys in `het`'s JSON. It prints as `het` would."""

    _text: str = field(default="", repr=False, compare=False)

    def __str__(self) -> str:
        return self._text.rstrip() or repr(self)


@dataclass(frozen=True, kw_only=True)
class Result(Described):
    """What a computation cost. `seconds` leaves out reading and writing files."""

    seconds: float
    tasks: int
    tasks_by_device: dict[str, int]
    bytes_copied: int
    warnings: list[str]


def to_path(path: Path) -> bytes:
    if not isinstance(path, str | bytes | os.PathLike):
        raise InputError(f"expected a file's name, not {type(path).__name__}")
    encoded = os.fsencode(path)
    if not encoded or b"\0" in encoded:
        raise InputError(f"{path!r} is not a file's name")
    return encoded


def to_paths(**paths: Path | None) -> dict[str, bytes]:
    """Those that are given."""
    return {name: to_path(path) for name, path in paths.items() if path is not None}


def from_json(kind: type[T], values: Mapping[str, Any]) -> T:
    """A dataclass, of the keys that it has fields for."""
    names = {known.name for known in dataclasses.fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in values.items() if name in names})


def parse(report: tuple[str, bytes]) -> dict[str, Any]:
    return {**json.loads(report[0]), "_text": report[1].decode(errors="replace")}


def finish(kind: type[T], values: Mapping[str, Any], category: type[Warning]) -> T:
    """As `from_json`, and passes the warnings on to the code that called the caller."""
    for message in values["warnings"]:
        warnings.warn(message, category, stacklevel=3)
    return from_json(kind, values)
