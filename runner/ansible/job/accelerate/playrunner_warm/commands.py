# SPDX-License-Identifier: Apache-2.0
"""Recognises what Ansible sends to a host. Text that is not exactly as expected is not ours."""

from __future__ import annotations

import dataclasses
import re
import shlex

from .batch import Wrapper

PATH = r"/[\w@%+=:,./-]+"
HOME = re.compile(r"echo (~[\w.-]*)", re.ASCII)
TEMPORARY = re.compile(rf"{PATH}/ansible-tmp-[\d.-]+", re.ASCII)
MKDIR = re.compile(
    rf'\( umask 77 && mkdir -p "` echo (?P<base>{PATH}) `" ?&& '
    r'mkdir "` echo (?P<path>(?P=base)/?(?P<name>ansible-tmp-[\d.-]+)) `" && '
    r'echo (?P=name)="` echo (?P=path) `" \)',
    re.ASCII,
)
CHMOD = re.compile(rf"chmod u\+(?P<mode>x|rwx)(?P<paths>(?: {PATH})+)", re.ASCII)
REMOVE = re.compile(rf"rm -f -r ({PATH}) > /dev/null 2>&1", re.ASCII)
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=((?:'[^']*'|\"'\"|[\w@%+=:,./-])*) +", re.ASCII)
INTERPRETER = re.compile(rf"({PATH}/(?:platform-)?python[\d.]*)(?: ({PATH}))?", re.ASCII)
# From ansible-core 2.19 on, from 2.15 on, and before.
ZIP_STARTS = ((b"\nzip_data=", b"'"), (b"\n    ZIPDATA = ", b"'"), (b"\n    ZIPDATA = ", b'"""'))
# Python or the C library reads these as it starts, so each value needs a server of its own.
READ_AT_START = re.compile(
    r"(_*PYTHON|__PYVENV|LD_|LC_|OPENSSL_|MALLOC_|GLIBC_|SETUPTOOLS_|COVERAGE_|_ANSIBLE).*"
    r"|LANG|LANGUAGE|LOCPATH|NLSPATH|GCONV_PATH|HOME|TZ|TZDIR"
)


@dataclasses.dataclass(frozen=True)
class Invocation:
    """`NAME=value /usr/bin/python3 /path/AnsiballZ_module.py`. A pipelined one has no path."""

    at_start: dict[str, str]
    environment: dict[str, str]
    interpreter: str
    path: str | None

    def running(self, program: str) -> str:
        """The command for a Python that could be this one."""
        words = [f"{name}={shlex.quote(value)}" for name, value in self.at_start.items()]
        return " ".join([*words, self.interpreter, "-c", shlex.quote(program)])


def invocation(command: str) -> Invocation | None:
    at_start: dict[str, str] = {}
    environment: dict[str, str] = {}
    position = 0
    while found := ASSIGNMENT.match(command, position):
        variables = at_start if READ_AT_START.fullmatch(found[1]) else environment
        variables[found[1]] = "".join(shlex.split(found[2]))
        position = found.end()
    found = INTERPRETER.fullmatch(command, position)
    return Invocation(at_start, environment, found[1], found[2]) if found else None


def wrapper(content: bytes) -> Wrapper | None:
    """A Python module's wrapper, split around its zip."""
    if b"\ndef _ansiballz_main(" not in content[:5000]:
        return None
    for lead, quote in ZIP_STARTS:
        head, found, rest = content.partition(lead + quote)
        encoded, closed, tail = rest.partition(quote)
        if found and closed:
            return Wrapper(head + lead, encoded, tail, quote)
    return None
