"""Reads and checks the declarations in proto/operations, whose README.md has the format."""

from __future__ import annotations

import keyword
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Table = Mapping[str, Any]

ELEMENT_TYPES = ("f32", "f64", "cf32", "cf64", "i32", "i64")
TILE = re.compile(r"(in|out|inout) ([^\s\[]+)(?:\[(.+)\])?((?: \w+)*)")
SCALAR = re.compile(r"(number|real|int|bool)(?: = (\S+))?( internal)?")
DEFAULT = {"int": r"-?\d+", "bool": "true|false"}
REAL = r"-?\d+(\.\d*)?(e[-+]?\d+)?"
QUALIFIERS = ("compact", "whole", "tall", "optional", "internal")
FILE_KEYS = ("title", "doc", "includes", "types", "defaults", "object", "argument")
INHERITED_KEYS = ("doc", "types", "requires", "flops", "write_only")
OPERATION_KEYS = (*INHERITED_KEYS, "like", "arguments", "any_tiles", "check", "internal", "cpp")
KEYS_BY_KIND = {
    "algorithm": OPERATION_KEYS,
    "kernel": (*OPERATION_KEYS, "adapter", "work", "host_only", "uses_team", "needs_f64"),
}


class DeclarationError(Exception):
    pass


@dataclass(frozen=True)
class Argument:
    name: str
    type: str
    doc: str = ""
    requires: Mapping[str, str] = field(default_factory=dict)
    is_internal: bool = False


@dataclass(frozen=True)
class Tile(Argument):
    access: str = "in"
    shape: tuple[str, ...] = ()  # Empty for the handle of an object.
    qualifiers: tuple[str, ...] = ()

    @property
    def is_object(self) -> bool:
        return not self.shape

    @property
    def is_optional(self) -> bool:
        return self.is_internal or "optional" in self.qualifiers


@dataclass(frozen=True)
class Scalar(Argument):
    default: str | None = None
    enum: tuple[str, ...] = ()  # A bool's type in C++, and its names for false and true.

    @property
    def is_integer(self) -> bool:
        return self.type in ("int", "bool")

    @property
    def fallback(self) -> str:
        """The default as a numeral, or 0."""
        return {None: "0", "false": "0", "true": "1"}.get(self.default, str(self.default))


@dataclass(frozen=True)
class Operation:
    name: str
    kind: str
    doc: str
    arguments: tuple[Argument, ...]
    types: Mapping[str, str]
    requires: Mapping[str, str]
    write_only: Mapping[str, str]
    cpp: str  # The name of the SDK's helper, or empty for none.
    flops: str = ""
    check: str = ""
    work: str = ""
    adapter: str = "declared::Direct"
    any_tiles: bool = False
    internal: bool = False
    host_only: bool = False
    uses_team: bool = False
    needs_f64: bool = False

    @property
    def tiles(self) -> list[Tile]:
        return [x for x in self.arguments if isinstance(x, Tile)]

    @property
    def scalars(self) -> list[Scalar]:
        return [x for x in self.arguments if isinstance(x, Scalar)]

    def for_clients(self) -> Operation:
        return replace(self, arguments=tuple(x for x in self.arguments if not x.is_internal))


@dataclass
class Section:
    """What one file declares."""

    title: str
    doc: str
    types: dict[str, str]
    operations: list[Operation] = field(default_factory=list)

    def for_clients(self) -> list[Operation]:
        return [x.for_clients() for x in self.operations if not x.internal]


@dataclass
class Domain:
    """The operations that one of the executor's namespaces implements."""

    name: str
    includes: list[str]
    objects: dict[str, str]  # For each class, what a message calls one.
    shared: dict[str, Argument]
    sections: list[Section] = field(default_factory=list)

    @property
    def operations(self) -> list[Operation]:
        return [x for section in self.sections for x in section.operations]

    def for_clients(self) -> list[Operation]:
        return [x for section in self.sections for x in section.for_clients()]


def camel_case(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


def _require(holds: object, cause: str) -> None:
    if not holds:
        raise DeclarationError(cause)


def _check_keys(table: Table, known: Iterable[str]) -> None:
    for key in table:
        _require(key in known, f"unknown key {key!r}; there are {', '.join(sorted(known))}")


def _check_name(name: str) -> None:
    is_free = not keyword.iskeyword(name) and name != "call"
    _require(is_free and re.fullmatch(r"[a-z][a-z0-9_]*", name), f"{name!r} cannot be a name")


def _split_shape(text: str) -> tuple[str, ...]:
    for comma in re.finditer(",", text):
        rows, cols = text[: comma.start()], text[comma.end() :]
        if rows.count("(") == rows.count(")"):
            return rows.strip(), cols.strip()
    raise DeclarationError(f"[{text}] is not [rows, columns]")


def _parse_argument(name: str, text: str, objects: Mapping[str, str]) -> Argument:
    _check_name(name)
    if found := SCALAR.fullmatch(text):
        kind, default, internal = found.groups()
        is_sound = re.fullmatch(DEFAULT.get(kind, REAL), default) if default else not internal
        _require(is_sound, f"{name} needs a default that is of type {kind}")
        return Scalar(name, kind, is_internal=bool(internal), default=default)
    found = TILE.fullmatch(text)
    if not found:
        raise DeclarationError(f"{name}: {text!r} is neither a tile nor a scalar")
    access, kind, shape, rest = found.groups()
    qualifiers = tuple(rest.split())
    _check_keys(dict.fromkeys(qualifiers), QUALIFIERS)
    _require(shape or kind in objects, f"{name} has no shape, and {kind} is no object")
    return Tile(
        name,
        kind,
        is_internal="internal" in qualifiers,
        access=access,
        shape=_split_shape(shape) if shape else (),
        qualifiers=qualifiers,
    )


def _parse_shared(name: str, table: Table, objects: Mapping[str, str]) -> Argument:
    _check_keys(table, ("type", "doc", "requires", "enum"))
    argument = _parse_argument(name, table.get("type", ""), objects)
    if "enum" in table:
        is_flag = argument.type == "bool" and len(table["enum"]) == 3
        _require(is_flag, f"{name}: an enum is a bool's type and its names for false and true")
        assert isinstance(argument, Scalar)
        argument = replace(argument, enum=tuple(table["enum"]))
    return replace(argument, doc=table.get("doc", ""), requires=table.get("requires", {}))


def _check_arguments(operation: Operation) -> None:
    names = [x.name for x in operation.arguments]
    _require(len(set(names)) == len(names), "two arguments have one name")
    for name in operation.write_only:
        is_written = any(x.name == name and x.access == "inout" for x in operation.tiles)
        _require(is_written, f"write_only names {name}, which is no inout tile")
    # Callers leave arguments out from the end.
    defaults = [x.default is not None for x in operation.scalars]
    _require(defaults == sorted(defaults), "a scalar without a default follows one that has one")
    is_last = not any(x.is_internal for x in operation.tiles[:-1])
    _require(is_last, "only the last tile can be internal")
    internals = [x.is_internal for x in operation.scalars]
    _require(internals == sorted(internals), "only the last scalars can be internal")
    if operation.kind == "kernel":
        is_last = not any(x.is_optional for x in operation.tiles[:-1])
        _require(is_last, "only the last of a kernel's tiles can be optional")
        _require(not any(x.is_object for x in operation.tiles), "only algorithms take objects")
    bound: set[str] = set()
    for tile in operation.tiles:
        derived = re.fullmatch(r"(?:real|single|any_precision)\((\w+)\)", tile.type)
        if derived:
            _require(derived[1] in bound, f"no tile before {tile.name} is of type {derived[1]}")
        elif tile.type in operation.types:
            is_known = tile.type in bound or not tile.is_optional
            _require(is_known, f"{tile.name} is optional, so it cannot decide {tile.type}")
            bound.add(tile.type)
        elif not tile.is_object and "." not in tile.type:
            for name in tile.type.split("|"):
                _require(name in ELEMENT_TYPES, f"{tile.name}: there is no type {name}")


def _parse_operation(
    name: str, kind: str, file: Table, domain: Domain, tables: Mapping[str, Table]
) -> Operation:
    _check_name(name)
    own = {**file.get("defaults", {}).get(kind, {}), **file[kind][name]}
    _check_keys(own, KEYS_BY_KIND[kind])
    texts = own.pop("arguments", [])
    if like := own.pop("like", None):
        _require(like in tables and "like" not in tables[like], f"it cannot be like {like!r}")
        model = tables[like]
        own = {**{key: model[key] for key in INHERITED_KEYS if key in model}, **own}
        texts = [x for x in model.get("arguments", []) if not x.endswith(" internal")] + texts
    _require("doc" in own, "it has no doc")
    arguments = []
    for text in texts:
        called, colon, rest = text.partition(": ")
        _require(colon or text in domain.shared, f"there is no [argument.{text}]")
        argument = _parse_argument(called, rest, domain.objects) if colon else domain.shared[text]
        arguments.append(argument)
    requires = dict(own.get("requires", {}))
    for argument in arguments:
        requires.update(argument.requires)
    own.update(
        requires=requires,
        types={**file.get("types", {}), **own.get("types", {})},
        write_only=own.get("write_only", {}),
        cpp=own.get("cpp", camel_case(name)) or "",
    )
    operation = Operation(name, kind, arguments=tuple(arguments), **own)
    _check_arguments(operation)
    return operation


def _read_domain(name: str, paths: list[Path], taken: set[str]) -> Domain:
    domain = Domain(name, includes=[], objects={}, shared={})
    files: dict[Path, Table] = {}
    place = ""
    try:
        for path in paths:
            place = str(path)
            files[path] = tomllib.loads(path.read_text(encoding="utf-8"))
            file = files[path]
            _check_keys(file, (*FILE_KEYS, *KEYS_BY_KIND))
            domain.includes += file.get("includes", [])
            domain.objects |= {k: v.get("doc", k) for k, v in file.get("object", {}).items()}
            for called, table in file.get("argument", {}).items():
                domain.shared[called] = _parse_shared(called, table, domain.objects)
        tables = {
            called: table
            for file in files.values()
            for kind in KEYS_BY_KIND
            for called, table in file.get(kind, {}).items()
        }
        for path, file in files.items():
            section = Section(
                file.get("title", name), file.get("doc", "").strip(), file.get("types", {})
            )
            domain.sections.append(section)
            for kind in KEYS_BY_KIND:
                for called in file.get(kind, {}):
                    place = f"{path}: {called}"
                    _require(called not in taken, "it is declared twice")
                    taken.add(called)
                    section.operations.append(_parse_operation(called, kind, file, domain, tables))
    except (DeclarationError, tomllib.TOMLDecodeError) as error:
        raise DeclarationError(f"{place}: {error}") from None
    return domain


def read(folder: Path) -> list[Domain]:
    """A domain is DOMAIN.toml, or all the files in the folder DOMAIN."""
    paths: dict[str, list[Path]] = {}
    for path in sorted(folder.rglob("*.toml")):
        paths.setdefault(path.relative_to(folder).parts[0].removesuffix(".toml"), []).append(path)
    taken: set[str] = set()
    return [_read_domain(name, own, taken) for name, own in paths.items()]
