"""Stored jobs: commands of `het` that the node keeps, with their files, and runs in their turn."""

import json
import os
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hetd import _native
from hetd._errors import Error, InputError, error_for
from hetd._node import job_id
from hetd._results import Path, to_path


@dataclass(frozen=True)
class StoredJob:
    """The fields after `state` are set once it has ended.

    `report` is the command's JSON, `text` what it prints without --json, and `log` the end of its
    standard error. `outputs` names every file that it wrote, even if it then failed.
    """

    id: str
    name: str
    state: str
    error: Error | None
    outputs: list[str]
    report: dict[str, Any] = field(repr=False)
    text: str = field(repr=False)
    log: str = field(repr=False)


def _stored(fields: tuple[Any, ...]) -> StoredJob:
    identity, name, state, code, message, outputs, report, text, log = fields
    error = None if code == "OK" else error_for(code, message)
    values = json.loads(report or "{}")
    return StoredJob(
        identity, name, state, error, outputs, values, text, log.decode(errors="replace")
    )


def _id(job: StoredJob | str) -> str:
    return job.id if isinstance(job, StoredJob) else job_id(job)


def _words(what: str, words: Sequence[Path | float]) -> list[bytes]:
    if isinstance(words, str | os.PathLike):
        raise InputError(f"{what} is a list, and not one string")
    return [to_path(word if isinstance(word, str | os.PathLike) else str(word)) for word in words]


class Store:
    """A daemon's store. Calls go on after a broken link or a restart, and threads take turns.

    A job is named by a StoredJob, its id, or the start of that. See also `jobs` and `cancel`.
    """

    def __init__(self, address: str = "") -> None:
        self._store, self._turn = _native.Store({"address": address}), threading.Lock()

    def submit(
        self,
        arguments: Sequence[Path | float],
        *,
        inputs: Sequence[Path] = (),
        outputs: Sequence[Path] = (),
        name: str = "",
        key: str = "",
        after: StoredJob | str | Sequence[StoredJob | str] = (),
    ) -> StoredJob:
        """`arguments` would follow `het`. `inputs` and `outputs` are the files among them.

        An input comes from an earlier job if it is job:ID/NAME, or an output of one in `after`.
        """
        keywords = {
            "arguments": _words("arguments", arguments),
            "inputs": _words("inputs", inputs),
            "outputs": _words("outputs", outputs),
            "name": name,
            "key": key,
            "after": [
                _id(job) for job in ([after] if isinstance(after, str | StoredJob) else after)
            ],
        }
        with self._turn:
            fields, notes = self._store.submit(keywords)
        for note in notes:
            warnings.warn(note, RuntimeWarning, stacklevel=2)
        return _stored(fields)

    def get(self, job: StoredJob | str) -> StoredJob:
        with self._turn:
            return _stored(self._store.get(_id(job)))

    def wait(self, job: StoredJob | str, timeout: float | None = None) -> StoredJob:
        """Raises the job's error, if it fails. A timeout or Ctrl-C leaves the job as it is."""
        with self._turn:
            ended = _stored(self._store.wait(_id(job), {"timeout": timeout}))
        if ended.error is not None:
            raise ended.error
        return ended

    def fetch(
        self, job: StoredJob | str, into: Path = ".", *, overwrite: bool = False
    ) -> list[str]:
        """Writes an ended job's outputs, and returns their paths.

        A file with other contents that is in the way is kept as FILE.~1~, unless `overwrite`.
        """
        with self._turn:
            paths, notes = self._store.fetch(_id(job), to_path(into), overwrite)
        for note in notes:
            warnings.warn(os.fsdecode(note), RuntimeWarning, stacklevel=2)
        return [os.fsdecode(path) for path in paths]

    def remove(self, job: StoredJob | str) -> None:
        """Deletes a job that has ended, and its files."""
        with self._turn:
            self._store.remove(_id(job))
