"""Writes the clients' side: the SDK's helpers, Python's functions and graph files' signatures."""

import json
import textwrap

import cpp
from declarations import Argument, Domain, Operation, Scalar, Tile

OPERANDS = {"in": "In", "out": "Out", "inout": "InOut"}
PYTHON_TYPES = {
    "number": "Scalar",
    "real": "float | Parameter",
    "int": "int | Parameter",
    "bool": "bool | Parameter",
}


def _sdk_type(scalar: Scalar) -> str:
    return cpp.type_of(scalar) if scalar.is_integer else "const Scalar&"


def _sdk_operand(operation: Operation, tile: Tile) -> str:
    value = f"{tile.name}.value_or(Tile())" if tile.is_optional else tile.name
    # The executor knows an access that depends on a scalar.
    is_open = tile.name in operation.write_only
    return f"Operand{{{value}}}" if is_open else f"{OPERANDS[tile.access]}({value})"


def _sdk_scalar(scalar: Scalar) -> str:
    name = cpp.name_of(scalar)
    return f"{name} == {scalar.enum[0]}::{scalar.enum[2]}" if scalar.enum else name


def sdk_header(domain: Domain) -> str:
    body = cpp.enums(domain)
    for section in domain.sections:
        body += [*cpp.comment(f"{section.title}. {section.doc}"), ""]
        for operation in section.for_clients():
            if not operation.cpp:
                continue
            parameters = cpp.parameters(operation, "Tile", _sdk_type, with_defaults=True)
            tiles = ", ".join(_sdk_operand(operation, x) for x in operation.tiles)
            scalars = ", ".join(map(_sdk_scalar, operation.scalars))
            body += [*cpp.comment(operation.doc), f"inline Task {operation.cpp}({parameters}) {{"]
            body += [f'  return {{"{operation.name}", {{{tiles}}}, {{{scalars}}}}};', "}", ""]
    includes = ["<cstdint>", "<optional>", "hetd/task.h", "hetd/tile.h"]
    return cpp.file(f"A Task for each operation of {domain.name}.", includes, "hetd", body)


def sdk_umbrella(domains: list[Domain]) -> str:
    lines = [*cpp.comment(f"A Task for each built-in operation. {cpp.NOTICE}"), "#pragma once", ""]
    return "\n".join([*lines, *(f'#include "hetd/operations/{x.name}.h"' for x in domains), ""])


def signatures(domains: list[Domain]) -> str:
    """The rows of a table that graph files' reader defines."""
    lines = cpp.comment(cpp.NOTICE)
    for operation in (x for domain in domains for x in domain.for_clients()):
        for argument in operation.arguments:
            fallback = argument.fallback if isinstance(argument, Scalar) else "0"
            flags = json.dumps([isinstance(argument, Tile), cpp.default_of(argument) is not None])
            lines.append(f'{{"{operation.name}", "{argument.name}", {flags[1:-1]}, {fallback}}},')
    return "\n".join([*lines, ""])


def python_default(argument: Argument) -> str | None:
    if isinstance(argument, Scalar):
        return argument.default and argument.default.capitalize()
    return "None" if cpp.default_of(argument) else None


def _python_function(operation: Operation) -> list[str]:
    required, optional = [], []
    for argument in operation.arguments:
        kind = PYTHON_TYPES[argument.type] if isinstance(argument, Scalar) else "Tile"
        if default := python_default(argument):
            kind += " | None" if default == "None" else ""
            optional.append(f"{argument.name}: {kind} = {default}")
        else:
            required.append(f"{argument.name}: {kind}")
    parameters = ", ".join([*required, *(["*", *optional] if optional else [])])
    arguments = [json.dumps(operation.name)]
    for group in (operation.tiles, operation.scalars):
        arguments.append("{" + ", ".join(f'"{x.name}": {x.name}' for x in group) + "}")
    if names := [x.name for x in operation.tiles if x.is_optional]:
        arguments.append(f"optional={json.dumps(names)}")
    return [
        "",
        "",
        f"def {operation.name}({parameters}) -> Task:",
        *textwrap.wrap(
            f'"""{operation.doc}"""', 96, initial_indent="    ", subsequent_indent="    "
        ),
        f"    return Task({', '.join(arguments)})",
    ]


def python_module(domains: list[Domain]) -> str:
    lines = [
        '"""A function for each built-in operation. It returns a Task, for `Graph.add`."""',
        "",
        f"# {cpp.NOTICE}",
        "",
        "from hetd._buffer import Tile",
        "from hetd._graph import Parameter, Scalar, Task",
    ]
    operations = [x for domain in domains for x in domain.for_clients() if not x.any_tiles]
    lines += ["", f"__all__ = {json.dumps([x.name for x in operations])}"]
    for operation in operations:
        lines += _python_function(operation)
    return "\n".join([*lines, ""])
