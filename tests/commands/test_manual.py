"""The manual's examples print what it says, its links resolve, and its Python reference is right."""

import contextlib
import inspect
import io
import os
import pkgutil
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import hetd
import numpy as np
from manual import PAGES, ROOT, Block, blocks_of, prose_of
from node import PROGRAMS, Node

BUILD = PROGRAMS.parent
LINK = re.compile(r"\]\(([^)#]*)(?:#([^)]*))?\)")


class ExamplesTest(unittest.TestCase):
    def setUp(self) -> None:
        self.node = Node()
        self.addCleanup(self.node.close)
        self.addCleanup(os.chdir, os.getcwd())
        tools = self.node.folder / "bin"
        tools.mkdir()
        (tools / "python3").symlink_to(sys.executable)
        variables = {
            "PATH": f"{tools}:{PROGRAMS}:{os.environ['PATH']}",
            "HETD_ADDRESS": self.node.address,
            "PKG_CONFIG_PATH": str(BUILD / "lib/pkgconfig"),
            "STATE": str(self.node.state),
        }
        self.enterContext(mock.patch.dict(os.environ, variables))

    def run_block(self, block: Block, namespace: dict[str, Any]) -> str:
        """Returns what it has printed."""
        if block.language == "python":
            code = compile("\n" * (block.line - 1) + block.code, block.page, "exec")
            with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)
                exec(code, namespace)
            return printed.getvalue()
        commands = {
            "sh": ["bash", "-e", "-o", "pipefail", "-c", block.code],
            "cpp": [BUILD / "tests/bin/manual_examples", block.place],
        }
        with subprocess.Popen(
            commands[block.language],
            env={**os.environ, "HOME": os.getcwd()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as example:
            try:
                printed, _ = example.communicate(timeout=600)
            finally:
                # One that fails may leave a daemon of its own behind.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(example.pid, signal.SIGKILL)
        self.assertEqual(example.returncode, int(block.marks.get("status", 0)), printed)
        return printed

    def test_each_runs_and_prints_what_its_page_says(self) -> None:
        for page in PAGES:
            os.chdir(tempfile.mkdtemp(dir=self.node.folder))
            shutil.copytree(ROOT / "docs/examples", ".", dirs_exist_ok=True)
            os.symlink(BUILD / "client/examples/libown_tasks.so", "libown_tasks.so")
            namespace: dict[str, Any] = {}
            for block in blocks_of(page):
                if "file" in block.marks:
                    Path(block.marks["file"]).write_text(block.code)
                if not block.is_run:
                    continue
                with self.subTest(block.place):
                    printed = self.run_block(block, namespace)
                    parts = (block.output or "...").strip().split("...")
                    pattern = ".*".join(map(re.escape, parts))
                    self.assertRegex(printed.strip(), rf"(?s)\A{pattern}\Z")


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


class PagesTest(unittest.TestCase):
    def test_links_resolve(self) -> None:
        for page in [*PAGES, ROOT / "CHANGELOG.md"]:
            for path, anchor in LINK.findall(re.sub(r"`[^`]*`", "", prose_of(page))):
                with self.subTest(f"{page.name} links to {path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_of(target))

    def test_the_index_lists_every_page(self) -> None:
        listed = {path for path, _ in LINK.findall(prose_of(ROOT / "docs/README.md"))}
        self.assertEqual(listed, {page.name for page in PAGES} - {"README.md"})

    def test_source_files_that_are_named_exist(self) -> None:
        folders = "base|client|cmake|deploy|kernels|proto|scheduler|server|tests|tools"
        for page in PAGES:
            for path in re.findall(rf"`((?:{folders})/[\w/.-]*)`", prose_of(page)):
                # Capitals stand for a name of the reader's.
                if not re.search(r"[A-Z]{2}|\.\.\.", path):
                    with self.subTest(f"{page.name} names {path}"):
                        self.assertTrue((ROOT / path).exists())

    def test_an_example_that_is_not_run_says_why(self) -> None:
        for block in (block for page in PAGES for block in blocks_of(page)):
            if not block.is_run:
                with self.subTest(block.place):
                    self.assertIsNone(block.output)
                    reasons = (None, "builds", "root", "remote", "gpu")
                    self.assertIn(block.marks.get("not-run"), reasons)


def public_names(owner: Any, prefix: str) -> Iterator[str]:
    """A module's exports, with the methods and properties of its classes."""
    for name in owner.__all__:
        yield f"{prefix}.{name}"
        value = getattr(owner, name)
        if value is hetd.linalg:
            yield from public_names(value, f"{prefix}.{name}")
        if inspect.isclass(value):
            for key, member in vars(value).items():
                is_api = inspect.isroutine(member) or isinstance(member, property)
                if is_api and not key.startswith("_"):
                    yield f"{prefix}.{name}.{key}"


class PythonReferenceTest(unittest.TestCase):
    def setUp(self) -> None:
        blocks = blocks_of(ROOT / "docs/python-reference.md")
        text = "".join(block.code for block in blocks if "signature" in block.marks)
        self.documented = dict(re.findall(r"^(hetd[\w.]*)(.*(?:\n .*)*)", text, re.MULTILINE))

    def test_it_has_the_names_of_the_package(self) -> None:
        self.assertEqual(set(self.documented), set(public_names(hetd, "hetd")))

    def test_it_has_their_signatures(self) -> None:
        for name, parameters in self.documented.items():
            with self.subTest(name):
                value = pkgutil.resolve_name(name)
                if not parameters:
                    self.assertFalse(inspect.isroutine(value) and callable(value))
                    continue
                stated = inspect.signature(eval(f"(lambda {parameters[1:-1]}: 0)", {"np": np}))
                actual = dict(inspect.signature(value).parameters)
                actual.pop("self", None)
                self.assertEqual(list(stated.parameters), list(actual))
                for key, parameter in stated.parameters.items():
                    self.assertEqual(parameter.kind, actual[key].kind, key)
                    if parameter.default is not ...:
                        self.assertEqual(parameter.default, actual[key].default, key)
