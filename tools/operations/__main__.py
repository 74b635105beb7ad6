"""Generates all that follows from the declarations in proto/operations.

CMake runs it for the build folder. After changing a declaration, update the manual with

    python3 tools/operations --reference docs/operation-reference.md
"""

import argparse
import sys
from pathlib import Path

import clients
import declarations
import executor
import reference


def build_files(domains: list[declarations.Domain]) -> dict[str, str]:
    files = {
        "catalog/kernels/domains.h": executor.catalog(domains),
        "include/hetd/operations.h": clients.sdk_umbrella(domains),
        "include/operation_signatures.inc": clients.signatures(domains),
        "python/ops.py": clients.python_module(domains),
    }
    for domain in domains:
        files[f"domains/{domain.name}/kernels/{domain.name}/declared.h"] = executor.header(domain)
        files[f"domains/{domain.name}/declared.cc"] = executor.source(domain)
        files[f"include/hetd/operations/{domain.name}.h"] = clients.sdk_header(domain)
    return files


def write(path: Path, text: str) -> None:
    """A file that is current keeps its time, so that nothing is compiled again for it."""
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    default = Path(__file__).resolve().parents[2] / "proto/operations"
    parser.add_argument("--declarations", type=Path, default=default, metavar="FOLDER")
    parser.add_argument("--build", type=Path, metavar="FOLDER", help="where to write the code")
    parser.add_argument("--reference", type=Path, metavar="FILE", help="where to write the page")
    options = parser.parse_args()
    if not options.build and not options.reference:
        parser.error("give --build or --reference")
    try:
        domains = declarations.read(options.declarations)
    except declarations.DeclarationError as error:
        sys.exit(str(error))
    if options.build:
        for name, text in build_files(domains).items():
            write(options.build / name, text)
    if options.reference:
        write(options.reference, reference.page(domains))


if __name__ == "__main__":
    main()
