# SPDX-License-Identifier: Apache-2.0
"""A worker's channel to the relay on a host: borrowed from the keeper, or newly opened."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
import signal
import socket
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import keeper
from .host import wire

Message = dict[str, Any]

# After this long a host may have gone without a word. It is asked first, because a module whose
# answer is lost can be neither repeated nor known not to have run.
TRUST_SECONDS = 2
START_SECONDS = 30
MOST_PAYLOADS = 100
NO_PYTHON = "no Python 3.6 or later on Linux"
LOADER = """\
import types
package = sys.modules["playrunner_host"] = types.ModuleType("playrunner_host")
for name, source in {sources!r}:
    module = sys.modules["playrunner_host." + name] = types.ModuleType("playrunner_host." + name)
    module.__package__ = "playrunner_host"
    setattr(package, name, module)
    exec(compile(source, "<playrunner %s>" % name, "exec"), vars(module))
module.main()
"""


class Program:
    """Files of `host/`, as the stdin of `python -c`. The last one's `main` is run."""

    def __init__(self, *names: str) -> None:
        folder = Path(__file__).parent / "host"
        sources = [(name, (folder / f"{name}.py").read_text()) for name in names]
        self.text = LOADER.format(sources=sources).encode()
        # Nothing may be imported from the working directory, which can be another user's.
        self.starter = (
            "import sys;sys.path[:]=filter(None,sys.path);"
            'sys.version_info>=(3,6) and sys.platform=="linux" or sys.exit();'
            f"exec(sys.stdin.buffer.read({len(self.text)}),dict(sys=sys))"
        )


RELAY = Program("wire", "changes", "relay")
SERVER = Program("wire", "changes", "payloads", "server")


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


@dataclasses.dataclass(frozen=True)
class Target:
    """Where commands go, and as whom."""

    # The whole ssh command but for what it runs. None for the local connection.
    ssh: Sequence[str] | None
    host: str
    directory: str
    timeout: float
    key: str


class Lost(Exception):
    """The channel ended before the answer came."""


class Channel:
    """At most one channel at a time, for one target."""

    def __init__(self, link: socket.socket, target: Target, user: str) -> None:
        self.link, self.target = link, target
        self.fd: int | None = None
        # What is known of the relay. It goes back to the keeper with the channel.
        self.state: Message = {}
        reply = self.ask("borrow", user=user)
        # Why a relay could not start, by interpreter.
        self.refusals: dict[str, str] = reply.get("refusals", {})

    def ask(self, request: str, **fields: object) -> Message:
        # A task's timeout must not part a request from its reply.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
        try:
            place = {"key": self.target.key, "host": self.target.host}
            keeper.send(self.link, {"request": request, **place, **fields})
            reply, fds = keeper.receive(self.link)
            if fds:
                os.set_inheritable(fds[0], False)
                self.fd, self.state = fds[0], reply["state"]
            return reply
        except OSError:
            return {"declined": "playrunner's keeper has ended"}
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def is_open(self) -> bool:
        if self.fd is not None and wire.readable([self.fd], 0):
            self.end("drop")
        if self.fd is not None and time.monotonic() > self.state["heard"] + TRUST_SECONDS:
            with contextlib.suppress(Lost):
                self.exchange({}, seconds=self.target.timeout)
        return self.fd is not None

    def open(self, command: list[str], interpreter: str, session: bool, preload: object) -> None:
        reply = self.ask(
            "open",
            command=command,
            environment=dict(os.environ),
            directory=self.target.directory,
            session=session,
        )
        if self.fd is None:
            raise wire.Declined(reply["declined"])
        try:
            wire.write(self.fd, RELAY.text)
            # Python would read ahead, so nothing more is sent until it has the program.
            if wire.await_ready(self.fd, START_SECONDS):
                raise wire.Declined("the login prints text")
            wire.send(self.fd, {"login": bool(self.target.ssh), "preload": preload}, [SERVER.text])
            if not wire.readable([self.fd], START_SECONDS):
                raise EOFError
            greeting = wire.receive(self.fd)[0]
            if "declined" in greeting:
                raise wire.Declined(greeting["declined"])
        except BaseException as error:
            self.end("drop")
            if not isinstance(error, (EOFError, OSError, wire.Declined)):
                raise
            cause = str(error) if isinstance(error, wire.Declined) else NO_PYTHON
            self.refusals[interpreter] = cause
            self.ask("refuse", refusals=self.refusals)
            raise wire.Declined(cause) from None
        self.state = {**greeting, "payloads": [], "heard": time.monotonic()}

    def exchange(
        self, request: Message, blobs: Sequence[bytes] = (), seconds: float | None = None
    ) -> tuple[Message, list[bytes]]:
        assert self.fd is not None
        try:
            wire.send(self.fd, request, blobs)
            if seconds and not wire.readable([self.fd], seconds):
                raise EOFError
            answer = wire.receive(self.fd)
        except (EOFError, OSError):
            self.end("drop")
            raise Lost from None
        except BaseException:
            self.end("abandon")
            raise
        self.state["heard"] = time.monotonic()
        return answer

    def tell(self, request: Message) -> bool:
        """Sends what has no answer."""
        if self.fd is not None:
            with contextlib.suppress(OSError):
                wire.send(self.fd, request)
                return True
        return False

    def release(self) -> None:
        """Leaves the host and the task's files to a command that goes the ordinary way."""
        if self.is_open():
            with contextlib.suppress(Lost):
                self.exchange({"release": True}, seconds=self.target.timeout)
                # That command may reboot the host.
                self.state.update(guest="", heard=0)

    def close(self) -> None:
        self.end("return" if len(self.state.get("payloads", ())) < MOST_PAYLOADS else "drop")

    def end(self, how: str) -> None:
        if self.fd is not None:
            os.close(self.fd)
            state, self.fd, self.state = self.state, None, {}
            self.ask(how, state=state)
