# SPDX-License-Identifier: Apache-2.0
"""One user's warm Python. It forks for each module, so that no module can affect the next."""

import atexit
import contextlib
import fcntl
import gc
import io
import mmap
import os
import shutil
import signal
import sys
import termios
import time

from . import changes, payloads, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .wire import Message

# What the wrapper has in place of its zip.
ZIP_NAME = "__playrunner_zip__"
CANCEL_SECONDS = 0.3
KEPT: "list[Any]" = []


class Child:
    """A running module, seen from the server."""

    def __init__(self, request: "Message") -> None:
        self.has_terminal, self.has_session = request["terminal"], request["session"]
        if self.has_terminal:
            master, slave = os.openpty()
            self.outputs, self.streams = [master], [slave] * 3
        else:
            (stdin, unused), (out, stdout), (err, stderr) = (os.pipe() for _ in "012")
            os.close(unused)
            self.outputs, self.streams = [out, err], [stdin, stdout, stderr]
        # The fork writes here where its wrapper put the zip, which a signal would leave behind.
        self.archive = mmap.mmap(-1, 4096)
        self.status: "int | None" = None
        self.pid = os.fork()

    def enter(self) -> None:
        """In the fork: takes the streams and the session that the module would have had."""
        if self.has_session:
            os.setsid()
        if self.has_terminal:
            fcntl.ioctl(self.streams[0], termios.TIOCSCTTY, 0)
            for name in {"SSH_TTY", "SUDO_TTY"} & set(os.environ):
                os.environ[name] = os.ttyname(self.streams[0])
            if isinstance(sys.stdout, io.TextIOWrapper) and hasattr(sys.stdout, "reconfigure"):
                sys.stdout.reconfigure(line_buffering=True)
        for target, fd in enumerate(self.streams):
            os.dup2(fd, target)
        for fd in {*self.streams, *self.outputs}:
            os.close(fd)

    def has_ended(self) -> bool:
        if self.status is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            self.status = status if pid else None
        return self.status is not None

    def collect(self, control: int) -> "tuple[Message, list[bytes]]":
        for fd in set(self.streams):
            os.close(fd)
        output = [b"", b""]
        parts: "dict[int, list[bytes]]" = {fd: [] for fd in self.outputs}
        waiting, controls, pause = list(self.outputs), [control], 0.0002
        # Pipes are read until everything has closed them, and a terminal until the module ends.
        while waiting or not self.has_ended():
            is_last = self.has_terminal and self.has_ended()
            pause = pause if waiting else min(pause * 2, 0.05)
            ready = wire.readable(waiting + controls, 0 if is_last else 0.05 if waiting else pause)
            if control in ready:
                ready.remove(control)
                controls.clear()
                if os.read(control, 1):
                    self.cancel()
                    raise EOFError
                if self.has_terminal and waiting:
                    # A lost connection hangs the terminal up. Without one, the module runs on.
                    os.close(waiting.pop())
                    continue
            for fd in ready or (list(waiting) if is_last else []):
                part = b""
                with contextlib.suppress(OSError):
                    part = os.read(fd, 1 << 16) if ready else b""
                parts[fd].append(part)
                if not part:
                    waiting.remove(fd)
        for index, fd in enumerate(self.outputs):
            output[index] = b"".join(parts[fd])
            with contextlib.suppress(OSError):
                os.close(fd)
        return {"rc": self.exit_code(output)}, output

    def exit_code(self, output: "list[bytes]") -> int:
        """As the shell around a module reports it."""
        assert self.status is not None
        if os.WIFEXITED(self.status):
            return os.WEXITSTATUS(self.status)
        self.remove_archive()
        number = os.WTERMSIG(self.status)
        if hasattr(signal, "strsignal") and number not in (signal.SIGINT, signal.SIGPIPE):
            index, ending = (0, "\r\n") if self.has_terminal else (1, "\n")
            output[index] += f"{signal.strsignal(number)}{ending}".encode()
        return 128 + number

    def cancel(self) -> None:
        """An interrupt lets the module remove its temporary files."""
        for number in (signal.SIGINT, signal.SIGKILL):
            with contextlib.suppress(OSError):
                if self.has_session:
                    os.killpg(self.pid, number)
            if not self.has_ended() and (number == signal.SIGKILL or not self.has_session):
                os.kill(self.pid, number)
            deadline = time.monotonic() + CANCEL_SECONDS
            while not self.has_ended() and time.monotonic() < deadline:
                time.sleep(0.005)
        self.remove_archive()

    def remove_archive(self) -> None:
        path = self.archive[:].rstrip(b"\0")
        if path and os.path.basename(os.path.dirname(path)).startswith(b"ansible_"):
            shutil.rmtree(os.path.dirname(path), ignore_errors=True)


class Server:
    def __init__(self) -> None:
        self.input, self.output = os.dup(0), os.dup(1)
        with open(os.devnull, "r+b") as nothing:
            for fd in range(3):
                os.dup2(nothing.fileno(), fd)
        wire.write(self.output, wire.READY)
        self.settings = wire.receive(self.input)[0]
        self.payloads: "dict[str, payloads.Payload]" = {}
        self.preloaded: "payloads.Preloaded | None" = None
        self.state: object = None
        self.child: "Child | None" = None

    def prepare(self, request: "Message", blobs: "list[bytes]") -> None:
        if os.path.realpath(sys.executable) != os.path.realpath(self.settings["interpreter"]):
            raise wire.Declined("the interpreter is a wrapper")
        if request["path"] and not os.access(request["path"], os.R_OK):
            raise wire.Declined("the module's file cannot be read")
        if request["payload"] in self.payloads:
            return
        try:
            payload = self.payloads[request["payload"]] = payloads.Payload(blobs[2])
            self.preloaded = self.preloaded or payloads.Preloaded(payload, self.settings["preload"])
        except (Exception, SystemExit):
            raise wire.Declined("Python cannot load Ansible's payload") from None
        sys.stdout.flush()
        if hasattr(gc, "freeze"):
            gc.freeze()

    def serve(self) -> "tuple[Message, list[bytes]]":
        """Returns only in a fork, with the request that it is for."""
        while True:
            request, blobs = wire.receive(self.input)
            if self.state and self.state != changes.of_python():
                wire.send(self.output, {"stale": True})
                raise EOFError
            try:
                self.prepare(request, blobs)
                self.state = self.state or changes.of_python()
                self.child = Child(request)
            except (wire.Declined, OSError) as cause:
                why = str(cause) if isinstance(cause, wire.Declined) else "Python could not fork"
                wire.send(self.output, {"declined": why})
                raise EOFError from None
            if self.child.pid == 0:
                return request, blobs
            outcome, self.child = self.child.collect(self.input), None
            wire.send(self.output, *outcome)

    def run(self, request: "Message", blobs: "list[bytes]") -> None:
        """In the fork: is `python AnsiballZ_module.py`, or `python` with that on its stdin."""
        assert self.child and self.preloaded
        os.close(self.input)
        os.close(self.output)
        # sudo's `use_pty` puts its command in a group apart from the session's leader.
        has_sudo_s_terminal = self.child.has_terminal and os.getpgrp() != os.getsid(0)
        self.child.enter()
        for name, value in request["environment"].items():
            os.environb[name.encode()] = value.encode(errors="surrogateescape")
        if "random" in sys.modules and not hasattr(os, "register_at_fork"):
            sys.modules["random"].seed()
        payload, archive = self.payloads[request["payload"]], self.child.archive
        if self.preloaded.matches(payload):
            payloads.Importer.preloaded = self.preloaded
        payloads.serve_imports(payload, lambda path: archive.write(os.fsencode(path)[:4096]))
        names = vars(sys.modules["__main__"])
        names.update({"__file__": request["path"] or "<stdin>", ZIP_NAME: payload.text})
        sys.argv = [request["path"] or ""]
        # The first to be registered runs last.
        atexit.register(spare, {*sys.modules, *self.preloaded.modules})
        if has_sudo_s_terminal:
            atexit.register(leave_the_foreground)
        try:
            wrapper = blobs[0] + ZIP_NAME.encode() + blobs[1]
            exec(compile(wrapper, names["__file__"], "exec", dont_inherit=True), names)
        except Exception as error:
            frames = error.__traceback__ and error.__traceback__.tb_next
            sys.excepthook(type(error), error.with_traceback(frames), frames)
            sys.exit(1)


def leave_the_foreground() -> None:
    """When a session's leader ends, its terminal's foreground group gets SIGHUP. sudo keeps that
    from what the command left in the background, by giving the terminal to another group first."""
    if os.getsid(0) != os.getpid():
        return
    with contextlib.suppress(OSError):
        terminal, other = os.open("/dev/tty", os.O_RDWR), os.fork()
        if other == 0:
            os.setpgid(0, 0)
            os._exit(0)
        os.waitid(os.P_PID, other, os.WEXITED | os.WNOWAIT)
        os.tcsetpgrp(terminal, other)
        os.waitpid(other, 0)


def spare(inherited: "set[str]") -> None:
    """Python ends as usual, closing what the module left open, but need not take apart what the
    fork only shares. That would copy every page of it."""
    KEPT.append(KEPT)
    for name in inherited - {"sys", "builtins", "__main__"}:
        KEPT.append(sys.modules.pop(name, None))


def interrupt(*_: object) -> None:
    raise KeyboardInterrupt


def main() -> None:
    server = Server()
    usual = signal.signal(signal.SIGTERM, interrupt)
    try:
        request, blobs = server.serve()
    except (EOFError, OSError, KeyboardInterrupt):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        if server.child:
            server.child.cancel()
        os._exit(0)
    signal.signal(signal.SIGTERM, usual)
    server.run(request, blobs)
