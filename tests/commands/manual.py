"""The manual's pages and their code blocks. docs/development.md says how blocks are marked.

As a program, it writes the C++ examples as one source file: manual.py OUTPUT.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_FENCE = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.MULTILINE)
_INCLUDE = re.compile(r"^#include .*", re.MULTILINE)

# What an example that is not a whole program may take for granted.
_HEADERS = ["<algorithm>", "<array>", "<cmath>", "<fstream>", "<iostream>", '"hetd/hetd.h"']
_OPEN_JOB = "const hetd::Job job = hetd::Job::Open().value();"


@dataclass
class Block:
    page: Path
    line: int  # Of its first line of code.
    language: str
    marks: dict[str, str]
    code: str
    output: str | None = None

    @property
    def place(self) -> str:
        return f"{self.page.relative_to(ROOT)}:{self.line}"

    @property
    def is_run(self) -> bool:
        return self.language != "text" and not {"file", "not-run", "signature"} & self.marks.keys()


def blocks_of(page: Path) -> list[Block]:
    text = page.read_text()
    blocks: list[Block] = []
    for fence in _FENCE.finditer(text):
        language, *words = fence[1].split(" ")
        marks = dict(word.partition("=")[::2] for word in words)
        if "output" in marks:
            blocks[-1].output = fence[2]
        else:
            line = text.count("\n", 0, fence.start(2)) + 1
            blocks.append(Block(page, line, language, marks, fence[2]))
    return blocks


def prose_of(page: Path) -> str:
    return _FENCE.sub("", page.read_text())


def cpp_program() -> str:
    """A program that runs the C++ example whose place is its argument."""
    includes = {f"#include {header}" for header in _HEADERS}
    functions, calls = [], []
    for block in (block for page in PAGES for block in blocks_of(page)):
        if block.language != "cpp" or not block.is_run:
            continue
        includes.update(_INCLUDE.findall(block.code))
        name = f"Example{len(calls)}"
        code = f'#line {block.line} "{block.page.relative_to(ROOT)}"\n'
        code += _INCLUDE.sub("", block.code)
        if "int main()" in code:
            functions.append(code.replace("int main()", f"void {name}()"))
        else:
            functions.append(f"void {name}() {{\n{_OPEN_JOB}\n{code}}}")
        calls.append(f'if (place == "{block.place}") return {name}(), 0;')
    main = ["int main(int, char** argv) {", "const std::string place = argv[1];"]
    return "\n".join([*sorted(includes), *functions, *main, *calls, "return 1;", "}", ""])


if __name__ == "__main__":
    # Leaving an unchanged file alone spares the compiler.
    output, program = Path(sys.argv[1]), cpp_program()
    if not output.exists() or output.read_text() != program:
        output.write_text(program)
