# SPDX-License-Identifier: Apache-2.0
"""One task on one host: which of its commands take the warm route, and why the others do not."""

from __future__ import annotations

import contextlib
import functools
import os
import socket
import stat
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from . import commands, keeper
from .batch import Batch, Step, Wrapper
from .channel import RELAY, SERVER, Channel, Lost, Message, Target, digest
from .host.wire import Declined

if TYPE_CHECKING:
    from .internals import Action

Output = tuple[int, bytes, bytes]

LARGEST_FILE = 4 << 20
DONE: Output = (0, b"", b"")


class Task:
    def __init__(self, client: keeper.Client) -> None:
        self.client = client
        self.link: socket.socket | None = None
        self.channel: Channel | None = None
        self.batch = Batch()
        self.wrappers: dict[str, Wrapper] = {}
        self.removable: list[str] = []
        # None until something runs, then empty for as long as everything has been warm.
        self.reason: str | None = None
        self.is_ordinary = False
        self.may_wait = False
        self.is_making_directory = False

    @contextlib.contextmanager
    def setting(self, **flags: bool) -> Iterator[None]:
        before = {name: getattr(self, name) for name in flags}
        vars(self).update(flags)
        try:
            yield
        finally:
            vars(self).update(before)

    def connect(self, action: Action) -> Channel:
        target = action.target()
        if self.channel and self.channel.target != target:
            self.flush()
            self.channel.close()
            self.channel = None
        try:
            self.link = self.link or self.client.connect()
        except OSError:
            raise Declined("playrunner's keeper has ended") from None
        self.channel = self.channel or Channel(self.link, target, action.become_user())
        return self.channel

    def command(
        self, action: Action, command: str, data: bytes | None, ordinary: Callable[[], Message]
    ) -> Message:
        """Something that runs on the host as the task's user: a module, or anything at all."""
        channel, password = None, None
        try:
            channel = self.connect(action)
            action.check()
            call = commands.invocation(command)
            wrapper = commands.wrapper(data) if data else None
            if call and call.path:
                wrapper = None if data else self.wrappers.pop(call.path, None)
            if not wrapper or not call:
                raise Declined(action.kind_of_command())
            launch = action.launch(call.running(SERVER.starter), is_piped=bool(data))
            launch["interpreter"] = call.interpreter
            # A wrong password is tried as often as without us, so no account is locked sooner.
            if launch["password"]:
                password = digest(channel.target.key, launch["user"], launch["password"])
                if not channel.ask("check_password", password=password).get("has_worked"):
                    raise Declined("the first use of a become password")
            result = self.run(action, channel, call, wrapper, launch)
            self.reason = self.reason or ""
            return result
        except Declined as cause:
            self.reason = self.reason or str(cause)
        self.flush()
        self.removable = []
        if channel:
            channel.release()
        result = ordinary()
        if channel and password and result["rc"] == 0:
            channel.ask("accept_password", password=password)
        return result

    def run(
        self,
        action: Action,
        channel: Channel,
        call: commands.Invocation,
        wrapper: Wrapper,
        launch: Message,
    ) -> Message:
        module = {
            "launch": launch,
            "path": call.path,
            "environment": call.environment,
            "terminal": launch["terminal"],
            "session": action.needs_session(),
        }
        for _ in range(2):
            self.open(action, channel, call.interpreter)
            channel.state["guest"] = "" if launch["user"] == "root" else launch["user"]
            reply: Message = {"lost": True}
            with contextlib.suppress(Lost):
                reply, output = self.batch.send(channel, (wrapper, module))
            if "stale" not in reply:
                break
            channel.end("drop")
        if "lost" in reply:
            self.reason = self.reason or ""
            return action.lost(closing_notice(channel.target, launch), is_piped=not call.path)
        if "rc" not in reply:
            raise Declined(reply.get("declined", "the login environment keeps changing"))
        self.removable = reply["removable"]
        stdout, stderr = output
        # Ansible shows a module's stderr only if it gave no result.
        if not stdout.rstrip().endswith(b"}"):
            stderr += closing_notice(channel.target, launch)
        if reply["rc"] == 255 and channel.target.ssh:
            return action.exited_as_ssh_does(stdout, stderr, is_piped=not call.path)
        return action.result((reply["rc"], stdout, stderr))

    def open(self, action: Action, channel: Channel, interpreter: str) -> None:
        if channel.is_open():
            return
        if refusal := channel.refusals.get(interpreter):
            raise Declined(refusal)
        # Only Ansible logs in, so that its passwords, errors and timeouts apply.
        if (ssh := channel.target.ssh) and quietly([ssh[0], "-O", "check", *ssh[1:]]).returncode:
            raise Declined("no shared SSH connection was open")
        command = action.login(interpreter, RELAY.starter)
        channel.open(command, interpreter, action.needs_session(), action.PRELOAD)

    def chore(self, action: Action, command: str, ordinary: Callable[[], Message]) -> Message:
        """Something that Ansible runs as the login user, to prepare a module or clear it away."""
        try:
            channel = self.connect(action)
            action.check()
            output = self.warm_chore(action, channel, command, ordinary)
        except Declined:
            output = None
        if output:
            return action.result(output)
        self.flush()
        return ordinary()

    def warm_chore(
        self, action: Action, channel: Channel, command: str, ordinary: Callable[[], Message]
    ) -> Output | None:
        if found := commands.REMOVE.fullmatch(command):
            path = found[1].rstrip("/")
            if path in self.removable and not self.batch.steps and channel.tell({"remove": path}):
                return DONE
        elif self.is_making_directory and (found := commands.HOME.fullmatch(command)):
            if channel.is_open() and (home := channel.state["homes"].get(found[1])):
                return 0, f"{home}\n".encode(errors="surrogateescape"), b""
        elif self.is_making_directory and (found := commands.MKDIR.fullmatch(command)):
            # Without a relay the host may be unreachable, and the task must fail here.
            if channel.is_open() and (self.may_wait or action.is_patient()):
                replay = functools.partial(action.make_directory, ordinary)
                self.batch.steps.append(Step({"mkdir": found["path"]}, replay))
                return 0, f"{found['name']}={found['path']}\n".encode(), b""
        elif self.batch.steps and (found := commands.CHMOD.fullmatch(command)):
            paths = found["paths"].split()
            request = {"chmod": paths, "add": 0o700 if found["mode"] == "rwx" else 0o100}
            self.batch.steps.append(Step(request, functools.partial(action.permit, paths)))
            return DONE
        return None

    def put(
        self, action: Action, source: str, destination: str, ordinary: Callable[[], object]
    ) -> None:
        content, mode = None, 0
        with contextlib.suppress(Declined, OSError):
            is_local = not self.connect(action).target.ssh
            action.check()
            status = os.stat(source)
            is_small = stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE
            can_wait = self.may_wait or action.is_patient()
            if is_small and can_wait and action.is_temporary(destination):
                # sftp gives a file the mode of its source.
                content, mode = Path(source).read_bytes(), status.st_mode & 0o777
        if content is None:
            self.flush()
            ordinary()
            return

        def replay() -> None:
            # Ansible removes a file that it wrote only to send.
            with contextlib.ExitStack() as stack:
                if not os.path.exists(source):
                    os.makedirs(os.path.dirname(source), 0o700, exist_ok=True)
                    Path(source).touch(mode)
                    stack.callback(os.unlink, source)
                    Path(source).write_bytes(content)
                ordinary()

        wrapper = commands.wrapper(content) if "/AnsiballZ_" in destination else None
        if wrapper:
            self.wrappers[destination] = wrapper
        request = {"put": destination, "mode": 0o666 if is_local else mode}
        self.batch.steps.append(Step(request, replay, wrapper or content))

    def flush(self) -> None:
        """Does what was put off, since something else is about to look at the host."""
        if not self.batch.steps:
            return
        steps = self.batch.steps
        try:
            if self.channel and self.channel.is_open():
                self.batch.send(self.channel)
        except Lost:
            self.batch.steps = steps
        with self.setting(is_ordinary=True):
            self.batch.replay()

    def reset(self) -> None:
        """The connection is about to be reset, so the next command must log in again."""
        self.flush()
        if self.channel:
            self.channel.release()
            self.channel.end("drop")
            self.channel = None

    def finish(self) -> None:
        if self.channel:
            self.channel.close()
        if self.reason is not None:
            # A host may have supplied the text.
            reason = "".join(filter(str.isprintable, self.reason[:100]))
            self.client.ask("count", reason=reason)


def quietly(command: list[str]) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return subprocess.CompletedProcess(command, 255, b"", b"")


def closing_notice(target: Target, launch: Message) -> bytes:
    """What ssh prints after a session that had a terminal. Ansible quotes it in some errors."""
    if not target.ssh or not launch["terminal"]:
        return b""
    lines = quietly([target.ssh[0], "-G", *target.ssh[1:]]).stdout.splitlines()
    options = dict(line.partition(b" ")[::2] for line in lines)
    if options.get(b"loglevel", b"SILENT") in (b"SILENT", b"QUIET", b"FATAL", b"ERROR"):
        return b""
    return b"Shared connection to %s closed.\r\n" % options[b"hostname"]
