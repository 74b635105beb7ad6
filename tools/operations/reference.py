"""Writes the manual's reference page."""

import cpp
from clients import python_default
from declarations import Argument, Domain, Operation, Scalar, Section, Tile

INTRODUCTION = """\
# Operation reference

These are the built-in operations, which a graph runs as tasks. The same product in each language:

| Language | Call |
|---|---|
| [C++](sdk.md) | `graph.Add(hetd::TiledGemm(1.0, a, b, 0.0, c));` |
| [Python](python.md) | `graph.add(hetd.ops.tiled_gemm(alpha=1.0, a=a, b=b, beta=0.0, c=c))` |
| [Graph file](graph-files.md) | `{"kernel": "tiled_gemm", "arguments": {"alpha": 1, "a": "a", "b": "b", "beta": 0, "c": "c"}}` |

Each row lists the arguments in the order that C++ takes them. In Python, those that have a default
are given by keyword. A graph file's `tiles` and `scalars`, Python's `Graph.add(name, ...)` and the
protocol take the tiles in their order, and the scalars in theirs.

| Notation | Meaning |
|---|---|
| `in`, `out`, `inout` | The operation reads the tile, sets all of it, or both. A tile that is written may not overlap another |
| `T[m, n]` | A tile with `m` rows and `n` columns of type `T`. A letter has one value throughout a call, and `1\\|n` allows either |
| `real(T)`, `single(T)`, `any_precision(T)` | The type of `T`'s real part; `T` in single precision; `T` in either precision |
| `tall`, `compact`, `whole`, `optional` | The tile has at least as many rows as columns; is stored by columns without gaps; is a whole buffer; may be left out |
| `number`, `real`, `int`, `bool` | A scalar. A `number` may be complex if the tiles are |
| Flops | Additions and multiplications of elements, to leading order |

The executor checks all of this before a graph runs, and a refusal names the step and the argument.
This page is generated from [the declarations](../proto/operations/README.md).
"""


def _code(text: str) -> str:
    return "`" + text.replace("|", "\\|") + "`"


def _one_of(types: str) -> str:
    *others, last = (f"`{name}`" for name in types.split("|"))
    return f"{', '.join(others)} or {last}" if others else last


def _argument(argument: Argument) -> str:
    if isinstance(argument, Tile):
        shape = f"[{', '.join(argument.shape)}]" if argument.shape else ""
        text = " ".join([argument.access, argument.type + shape, *argument.qualifiers])
    else:
        default = python_default(argument)
        text = argument.type + (f" = {default.lower()}" if default else "")
    return _code(f"{argument.name}: {text}")


def _row(operation: Operation, usual_types: dict[str, str], domain: Domain) -> str:
    names = [_code(operation.name)] + ([_code(operation.cpp)] if operation.cpp else [])
    arguments = (
        "Any tiles" if operation.any_tiles else "<br>".join(map(_argument, operation.arguments))
    )
    notes = [operation.doc.replace("|", "\\|").replace("\n", " ").strip()]
    notes += [
        f"`{name}` is {_one_of(types)}."
        for name, types in operation.types.items()
        if types != usual_types.get(name)
    ]
    shared = [rule for x in domain.shared.values() if x.doc for rule in x.requires]
    if rules := [_code(rule) for rule in operation.requires if rule not in shared]:
        notes.append(f"Requires {', '.join(rules)}.")
    flops = _code(operation.flops) if operation.flops else ""
    return f"| {'<br>'.join(names)} | {arguments} | {' '.join(notes)} | {flops} |"


def _section(section: Section, domain: Domain) -> list[str]:
    operations = section.for_clients()
    lines = ["", f"## {section.title}", "", section.doc, ""]
    notes = [f"- `{name}` is {_one_of(types)}." for name, types in section.types.items()]
    notes += [
        f"- `{name}` is the handle of {doc}."
        for name, doc in domain.objects.items()
        if any(x.type == name for operation in operations for x in operation.tiles)
    ]
    for argument in domain.shared.values():
        if not argument.doc or not any(argument in x.arguments for x in operations):
            continue
        notes.append(f"- `{argument.name}`: {argument.doc}")
        if isinstance(argument, Scalar) and argument.enum:
            _, no, yes = argument.enum
            notes[-1] += (
                f" C++ takes `{cpp.type_of(argument)}::{yes}` for true and `{no}` for false."
            )
    lines += [*notes, ""] if notes else []
    lines += ["| Name, and in C++ | Arguments | Effect | Flops |", "|---|---|---|---|"]
    return lines + [_row(x, section.types, domain) for x in operations]


def page(domains: list[Domain]) -> str:
    lines = [f"<!-- {cpp.NOTICE} -->", INTRODUCTION.rstrip()]
    sections = [(x, domain) for domain in domains for x in domain.sections if x.for_clients()]
    lines += ["", *(f"- [{x.title}](#{x.title.lower().replace(' ', '-')})" for x, _ in sections)]
    for section, domain in sections:
        lines += _section(section, domain)
    return "\n".join([*lines, ""])
