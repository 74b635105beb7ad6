"""Writes the executor's side: each operation's arguments, checks, cost and Kernel record.

The generated code's own variables end in an underscore, so that no declared name can hide them.
"""

import json
import re
from collections.abc import Iterable

import cpp
from declarations import Domain, Operation, Scalar, Tile, camel_case

ACCESS = {"in": "Access::kRead", "out": "Access::kWrite", "inout": "Access::kReadWrite"}
TYPE_FUNCTIONS = {"real": "RealOf", "single": "SingleOf", "any_precision": "AnyPrecisionOf"}
# A name that is not a member's, a namespace's or a function's.
VARIABLE = re.compile(r"(?<![\w.])(?<!::)(?<!->)[A-Za-z_]\w*\b(?!::|\()")
PLACEHOLDER = re.compile(r"\{([^}]+)\}")


def _indent(lines: Iterable[str], spaces: int = 2) -> list[str]:
    return [" " * spaces + line for line in lines]


def _boxed(scalar: Scalar, value: str) -> str:
    if scalar.is_integer:
        return f"Scalar::Integer({value})"
    return f"Scalar::Real({value})" if scalar.type == "real" else f"declared::Number({value})"


def _read_scalar(scalar: Scalar, index: int, scalars: str) -> str:
    boxed = f"declared::ScalarAt({scalars}, {index}, {_boxed(scalar, scalar.fallback)})"
    if scalar.type == "bool":
        flag = f"{boxed}.integer() != 0"
        return f"static_cast<{scalar.enum[0]}>({flag})" if scalar.enum else flag
    if scalar.type == "number":
        return f"declared::ComplexOf({boxed})"
    return f"{boxed}.integer()" if scalar.type == "int" else f"{boxed}.real()"


def _read_tile(tile: Tile, index: int) -> str:
    return f"declared::OptionalTile(call, {index})" if tile.is_optional else f"call.tile({index})"


def _sizes(operation: Operation) -> dict[str, tuple[int, str]]:
    """For each name in a shape, the first tile and side that have it."""
    taken = {x.name for x in operation.arguments}
    sizes: dict[str, tuple[int, str]] = {}
    for index, tile in enumerate(operation.tiles):
        for size, side in zip(tile.shape, ("rows", "cols")):
            if re.fullmatch(r"[a-z][a-z0-9_]*", size) and size not in taken:
                sizes.setdefault(size, (index, side))
    return sizes


def _with_variables(operation: Operation, body: list[str], size_type: str) -> list[str]:
    """The body, after the definitions of the declared names that it uses."""
    used = set(VARIABLE.findall(re.sub(r'"(\\.|[^"\\])*"', "", "\n".join(body))))
    lines = []
    for index, tile in enumerate(operation.tiles):
        if tile.name not in used:
            continue
        value = _read_tile(tile, index)
        if tile.is_object and tile.access != "out":
            value = f"declared::Object<{tile.type}>(call, {index})"
            value = value if tile.is_optional else f"*{value}"
        lines.append(f"const auto& {tile.name} = {value};")
    for index, scalar in enumerate(operation.scalars):
        if cpp.name_of(scalar) in used:
            value = _read_scalar(scalar, index, "call.scalars")
            lines.append(f"const auto {cpp.name_of(scalar)} = {value};")
    for name, (index, side) in _sizes(operation).items():
        if name in used:
            value = f"call.tile({index}).{side}()"
            if operation.tiles[index].is_optional:
                value = f"declared::IsGiven(call, {index}) ? {value} : 0"
            lines.append(f"const auto {name} = static_cast<{size_type}>({value});")
    return lines + body


def _type_set(text: str) -> str:
    return "{" + ", ".join(f"declared::k{name.capitalize()}" for name in text.split("|")) + "}"


def _wanted_type(operation: Operation, index: int) -> str:
    def first_of(variable: str) -> int:
        return [x.type for x in operation.tiles].index(variable)

    text = operation.tiles[index].type
    if text in operation.types:
        if first_of(text) == index:
            return _type_set(operation.types[text])
        return f"{{call.tile({first_of(text)}).type()}}"
    if derived := re.fullmatch(r"(\w+)\((\w+)\)", text):
        return f"declared::{TYPE_FUNCTIONS[derived[1]]}(call.tile({first_of(derived[2])}).type())"
    return f"{{{text}}}" if "." in text else _type_set(text)


def _shape_checks(tile: Tile, index: int) -> list[str]:
    sides = [
        f"declared::Either(call.tile({index}).{side}(), {size.replace('|', ', ')})"
        if re.search(r"(?<!\|)\|(?!\|)", size)
        else size
        for size, side in zip(tile.shape, ("rows", "cols"))
    ]
    layouts = [x for x in ("tall", "compact", "whole") if x in tile.qualifiers]
    return [
        f"declared::CheckShape(call, {index}, {', '.join(sides)})",
        *(f"declared::Check{layout.capitalize()}(call, {index})" for layout in layouts),
    ]


def _message(text: str) -> str:
    parts = PLACEHOLDER.split(text)
    words = [x if i % 2 else json.dumps(x, ensure_ascii=False) for i, x in enumerate(parts) if x]
    return f"absl::InvalidArgumentError(absl::StrCat({', '.join(words)}))"


def _check(operation: Operation, domain: Domain) -> list[str]:
    """Objects come first, then types, requirements and shapes: each may rely on those before."""
    tiles = [(i, x) for i, x in enumerate(operation.tiles) if not x.is_internal]
    arrays = [(i, x) for i, x in tiles if not x.is_object]

    def step(index: int, status: str) -> str:
        is_optional = operation.tiles[index].is_optional
        guard = f"if (declared::IsGiven(call, {index})) " if is_optional else ""
        return f"{guard}HETD_RETURN_IF_ERROR({status});"

    objects = [
        step(i, f'declared::CheckObject<{x.type}>(call, {i}, "{domain.objects[x.type]}")')
        for i, x in tiles
        if x.is_object and x.access != "out"
    ]
    body = [
        step(i, f"declared::CheckType(call, {i}, {_wanted_type(operation, i)})") for i, _ in arrays
    ]
    body += [
        f"HETD_RETURN_IF_ERROR(declared::CheckReal(call, {i}));"
        for i, x in enumerate(operation.scalars)
        if x.type == "real" and not x.is_internal
    ]
    body += [f"if (!({rule})) return {_message(x)};" for rule, x in operation.requires.items()]
    body += [step(i, status) for i, x in arrays for status in _shape_checks(x, i)]
    body += _narrowed_accesses(operation, "call")
    body.append(f"return {operation.check or 'absl::OkStatus()'};")
    return objects + _with_variables(operation, body, "int64_t")


def _narrowed_accesses(operation: Operation, call: str) -> list[str]:
    return [
        f"if ({operation.write_only[x.name]}) {call}.operands[{i}].access = Access::kWrite;"
        for i, x in enumerate(operation.tiles)
        if x.name in operation.write_only
    ]


def _fields(operation: Operation) -> list[tuple[str, str, str]]:
    """The type, the name and the value of each member of the operation's Args."""
    is_kernel = operation.kind == "kernel"
    fields = []
    for argument in operation.arguments:
        if isinstance(argument, Scalar):
            index = operation.scalars.index(argument)
            value = _read_scalar(argument, index, "scalars_" if is_kernel else "call.scalars")
            default = cpp.default_of(argument)
            name = cpp.name_of(argument) + (f" = {default}" if default else "")
            fields.append((cpp.type_of(argument), name, value))
            continue
        assert isinstance(argument, Tile)
        index, name = operation.tiles.index(argument), argument.name
        kind, value = "scheduler::Tile", _read_tile(argument, index)
        if is_kernel:
            kind = f"{operation.adapter}::Tile"
            value = f"declared::OptionalAt(tiles_, {index})"
            value = value if argument.is_optional else f"tiles_[{index}]"
        elif argument.is_object:
            if argument.access != "out":
                found = f"declared::Object<{argument.type}>(call, {index})"
                fields.append((f"std::shared_ptr<{argument.type}>", name, found))
            name += "_handle"
        fields.append((f"std::optional<{kind}>" if argument.is_optional else kind, name, value))
    return fields


def _function(member: str, parameters: str, body: list[str]) -> list[str]:
    return [f".{member} = []({parameters} {{", *_indent(body), "},"]


def _record(operation: Operation, domain: Domain) -> list[str]:
    name, public = camel_case(operation.name), operation.for_clients()
    tiles = [
        f'{{"{x.name}", {ACCESS[x.access]}, {json.dumps(x.is_optional)}}}' for x in public.tiles
    ]
    scalars = [
        f'{{"{x.name}", {json.dumps(x.is_integer)}, '
        f"{_boxed(x, x.fallback) if x.default else 'std::nullopt'}}}"
        for x in public.scalars
    ]
    members = [
        f'.name = "{operation.name}",',
        f".tiles = {{{', '.join(tiles)}}},",
        f".scalars = {{{', '.join(scalars)}}},",
        *([".takes_any_tiles = true,"] if operation.any_tiles else []),
        *([".needs_f64 = true,"] if operation.needs_f64 else []),
        *([".uses_team = true,"] if operation.uses_team else []),
    ]
    call = "[[maybe_unused]] const Call& call"
    if not operation.internal:
        body = _check(operation, domain)
        members += _function("check", "[[maybe_unused]] Call& call) -> absl::Status", body)
    if operation.flops:
        body = _with_variables(operation, [f"return {operation.flops};"], "double")
        members += _function("flops", f"{call}) -> double", body)
    if operation.work:
        body = _with_variables(operation, [f"{operation.work};"], "double")
        members += _function("refine", f"{call}, scheduler::Work& work)", body)

    arguments = f"{name}Args{{{', '.join(value for *_, value in _fields(operation))}}}"
    if operation.kind == "algorithm":
        body = [f"return Expand({arguments}, machine_);"]
        members += _function("expand", f"{call}, const scheduler::Machine& machine_)", body)
    else:
        adapter = operation.adapter
        members += [
            f".variants = declared::{'OnHost' if operation.host_only else 'OnEveryDevice'}(",
            "    [](const scheduler::Launch& launch_) {",
            f"      return {adapter}::Start(launch_, [](",
            f"          [[maybe_unused]] absl::Span<const {adapter}::Tile> tiles_,",
            "          [[maybe_unused]] absl::Span<const Scalar> scalars_,",
            f"          {adapter}::Context& context_) {{",
            f"        return Run({arguments}, context_);",
            "      });",
            "    }),",
        ]
    define, ending = f"{operation.adapter}::Define", ""
    if handles := [str(i) for i, x in enumerate(operation.tiles) if x.is_object]:
        define, ending = "*prepared::DeclareWithHandles", f", {{{', '.join(handles)}}}"
    return [
        f"const scheduler::Kernel& {name}Kernel() {{",
        f"  static const scheduler::Kernel& kernel_ = {define}({{",
        *_indent(members, 6),
        f"  }}{ending});",
        "  return kernel_;",
        "}",
        "",
    ]


def _maker_signature(operation: Operation, with_defaults: bool) -> str:
    parameters = cpp.parameters(operation, "scheduler::Tile", cpp.type_of, with_defaults)
    return f"scheduler::Call {camel_case(operation.name)}({parameters})"


def _maker(operation: Operation) -> list[str]:
    body = [f"Call call_{{.kernel = &{camel_case(operation.name)}Kernel()}};"]
    for tile in operation.tiles:
        guard, value = (f"if ({tile.name}) ", f"*{tile.name}")
        if not tile.is_optional:
            guard, value = "", tile.name
        body.append(f"{guard}call_.operands.push_back({{{value}, {ACCESS[tile.access]}}});")
    for i, scalar in enumerate(operation.scalars):
        name = cpp.name_of(scalar)
        # A call holds only a few scalars without allocating.
        given = (f"{cpp.name_of(x)} != {cpp.default_of(x)}" for x in operation.scalars[i:])
        guard = f"if ({' || '.join(given)}) " if scalar.is_internal else ""
        value = f"static_cast<int64_t>({name})" if scalar.type == "bool" else name
        body.append(f"{guard}call_.scalars.push_back({_boxed(scalar, value)});")
    body += [*_narrowed_accesses(operation, "call_"), "return call_;"]
    return [f"{_maker_signature(operation, False)} {{", *_indent(body), "}", ""]


def header(domain: Domain) -> str:
    body = cpp.enums(domain)
    for operation in domain.operations:
        name = camel_case(operation.name)
        body += [*cpp.comment(f"{operation.name}: {operation.doc}"), f"struct {name}Args {{"]
        body += [f"  {kind} {member};" for kind, member, _ in _fields(operation)]
        body += ["};", f"const scheduler::Kernel& {name}Kernel();"]
        if operation.kind == "algorithm":
            body.append(
                f"scheduler::TaskStream Expand({name}Args args, scheduler::Machine machine);"
            )
        else:
            adapter = operation.adapter
            body.append(f"{adapter}::Result Run(const {name}Args& args, {adapter}::Context&);")
            body.append(f"{_maker_signature(operation, True)};")
        body.append("")
    includes = ["<complex>", "<cstdint>", "<memory>", "<optional>", "kernels/declared/adapter.h"]
    includes += ["scheduler/placement/machine.h"]
    summary = f"The operations of {domain.name}. Each Run and Expand is defined by hand."
    return cpp.file(summary, includes + domain.includes, f"hetd::{domain.name}", body)


def source(domain: Domain) -> str:
    body = [f"using scheduler::{name};" for name in ("Access", "Call", "Scalar")]
    body += ["using std::max;", "using std::min;", ""]
    for operation in domain.operations:
        body += _record(operation, domain)
        body += _maker(operation) if operation.kind == "kernel" else []
    records = ", ".join(f"&{camel_case(x.name)}Kernel()" for x in domain.for_clients())
    body += [f"std::vector<const scheduler::Kernel*> Operations() {{ return {{{records}}}; }}", ""]
    includes = [
        f"kernels/{domain.name}/declared.h",
        "<algorithm>",
        "<cmath>",
        "absl/strings/str_cat.h",
    ]
    includes += [
        "base/status_macros.h",
        "kernels/declared/arguments.h",
        "kernels/declared/checks.h",
    ]
    includes += ["kernels/declared/objects.h"] if domain.objects else []
    return cpp.file("", includes, f"hetd::{domain.name}", body)


def catalog(domains: list[Domain]) -> str:
    listing = "std::vector<const scheduler::Kernel*> Operations();"
    body = [f"namespace {x.name} {{ {listing} }}" for x in domains]
    functions = ", ".join(f"{x.name}::Operations" for x in domains)
    body += ["", f"inline constexpr std::array kDomains = {{{functions}}};", ""]
    includes = ["<array>", "<vector>", "scheduler/operation/kernel.h"]
    return cpp.file("What clients can name, by domain.", includes, "hetd", body)
