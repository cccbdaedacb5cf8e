"""Finding and calling the binary."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any, Union

Json = dict[str, Any]
StrPath = Union[str, "os.PathLike[str]"]


class Error(Exception):
    """playrunner could not do what was asked. A playbook that fails is a result, not this."""

    @classmethod
    def of(cls, stderr: str, code: int) -> Error:
        return cls(stderr.strip().removeprefix("error: ") or f"playrunner exited with {code}")


def binary() -> str:
    """The path of the binary: `$PLAYRUNNER_BINARY`, or else the wheel's own."""
    if chosen := os.environ.get("PLAYRUNNER_BINARY"):
        return chosen
    try:
        files = metadata.files("playrunner") or []
    except metadata.PackageNotFoundError:
        files = []
    for file in files:
        if file.parts[-2:] == ("bin", "playrunner"):
            return os.path.normpath(file.locate())
    raise Error("the binary was not installed with this package. Set PLAYRUNNER_BINARY")


def start(
    arguments: Sequence[StrPath],
    cwd: StrPath | None,
    env: Mapping[str, str] | None,
    stderr: Any = subprocess.PIPE,
) -> subprocess.Popen[str]:
    """`env` is laid over this process's environment."""
    return subprocess.Popen(
        [binary(), *arguments],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=stderr,
        encoding="utf-8",
        errors="replace",
    )


def output(
    arguments: Sequence[StrPath],
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    *,
    any_code: bool = False,
) -> str:
    """What a command prints. With `any_code`, only printing nothing is a failure."""
    with start(arguments, cwd, env) as process:
        try:
            stdout, stderr = process.communicate()
        except BaseException:
            process.terminate()
            raise
    if process.returncode and not (any_code and stdout):
        raise Error.of(stderr, process.returncode)
    return stdout
