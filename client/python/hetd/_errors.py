"""Failures, in the three kinds that het's exit statuses tell apart."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class Error(Exception):
    """`code` is the name of a gRPC status code."""

    def __init__(self, message: str, code: str = "INVALID_ARGUMENT") -> None:
        super().__init__(message)
        self.code = code

    @property
    def retryable(self) -> bool:
        return self.code in ("UNAVAILABLE", "RESOURCE_EXHAUSTED")


class InputError(Error, ValueError):
    """The request can never work."""


class RefusedError(Error):
    """The daemon is out of reach, or refuses this user, or has no room now."""


class ComputeError(Error):
    """The computation failed: it was singular, diverged, crashed or timed out."""


def error_for(code: str, message: bytes) -> Error:
    text = message.decode(errors="replace")
    if code in ("INVALID_ARGUMENT", "ALREADY_EXISTS", "NOT_FOUND", "OUT_OF_RANGE"):
        return InputError(text, code)
    if code in ("UNAVAILABLE", "RESOURCE_EXHAUSTED", "PERMISSION_DENIED", "UNAUTHENTICATED"):
        return RefusedError(text, code)
    return ComputeError(text, code)


def choose(what: str, name: str, choices: Mapping[str, T]) -> T:
    if name not in choices:
        raise InputError(f"{what} is one of {', '.join(choices)}, and not {name!r}")
    return choices[name]
