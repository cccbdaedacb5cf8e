# SPDX-License-Identifier: Apache-2.0
"""The login user's process. It stages a task's files, and hands its module to a server."""

import contextlib
import fcntl
import os
import pwd
import signal
import stat
import subprocess
import termios
import time

from . import changes, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .wire import Message

INPUT, OUTPUT = 0, 1
MOST_SERVERS = 4
START_SECONDS = 30


def first_environment() -> "dict[bytes, bytes]":
    """As the login gave it. Python adds a locale to its own."""
    with open("/proc/self/environ", "rb") as file:
        entries = [entry.partition(b"=") for entry in file.read().split(b"\0") if entry]
    return {name: value for name, _, value in entries}


class Server:
    """A warm Python, started by the command that Ansible would use for a module."""

    def __init__(self, launch: "Message", program: bytes, preload: "list[str]") -> None:
        self.user = launch["user"]
        self.account = self.user and changes.of_user(self.user)
        self.payloads: "set[str]" = set()
        self.terminal: "tuple[int, ...]" = os.openpty() if launch["terminal"] else ()
        environment = first_environment()
        if self.terminal:
            environment[b"SSH_TTY"] = os.fsencode(os.ttyname(self.terminal[1]))
            if launch["term"]:
                environment.setdefault(b"TERM", launch["term"].encode())
        (stdin, self.input), (self.output, stdout), (errors, stderr) = (os.pipe() for _ in "012")
        self.errors = errors
        self.process = subprocess.Popen(
            [word.encode(errors="surrogateescape") for word in launch["command"]],
            env=environment,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            preexec_fn=self.take_terminal if self.terminal else None,
        )
        for fd in (stdin, stdout, stderr):
            os.close(fd)
        try:
            if launch["success"]:
                self.become(launch)
            wire.write(self.input, program)
            wire.await_ready(self.output, START_SECONDS)
            wire.send(self.input, {"preload": preload, "interpreter": launch["interpreter"]})
        except (EOFError, OSError):
            self.close()
            cause = "become failed" if launch["success"] else "Python did not start"
            raise wire.Declined(cause) from None

    def take_terminal(self) -> None:
        """sudo's `requiretty` is met exactly when Ansible's own command would meet it."""
        os.setsid()
        fcntl.ioctl(self.terminal[1], termios.TIOCSCTTY, 0)

    def become(self, launch: "Message") -> None:
        deadline, prompt = time.monotonic() + launch["timeout"], launch["prompt"].encode()
        heard, answered = {self.output: b"", self.errors: b""}, False
        while launch["success"].encode() + b"\n" not in heard[self.output]:
            if prompt and prompt in heard[self.errors]:
                if answered:
                    raise EOFError
                wire.write(self.input, launch["password"].encode(errors="surrogateescape") + b"\n")
                heard[self.errors], answered = b"", True
            ready = wire.readable(list(heard), deadline - time.monotonic())
            part = os.read(ready[0], 4096) if ready else b""
            if not part:
                raise EOFError
            heard[ready[0]] += part

    def is_current(self) -> bool:
        if wire.readable([self.output], 0):
            return False
        return not self.user or self.account == changes.of_user(self.user)

    def close(self, seconds: "float | None" = 5) -> None:
        os.close(self.input)
        os.close(self.output)
        os.close(self.errors)
        # Asked for no time limit, Python does not poll.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        for fd in self.terminal:
            os.close(fd)


class Relay:
    def __init__(self, program: bytes, settings: "Message") -> None:
        self.program, self.settings = program, settings
        self.directory = os.getcwd()
        self.state = self.observe()
        self.payloads: "dict[str, bytes]" = {}
        self.servers: "dict[str, Server]" = {}
        self.refusals: "dict[str, str]" = {}
        # The temporary directories of a task that has not finished.
        self.staged: "set[str]" = set()

    def observe(self) -> "list[object]":
        login = self.settings["login"] and changes.of_login()
        return [login, changes.of_system(), changes.of_directory(self.directory)]

    def greeting(self) -> "Message":
        if self.settings["login"]:
            terminal = os.openpty()
            again = changes.of_login(terminal[1])
            for fd in terminal:
                os.close(fd)
            if not again or again != self.state[0]:
                return {"declined": "each login has another environment"}
        homes = {"~": os.environ.get("HOME")}
        with contextlib.suppress(KeyError):
            user = pwd.getpwuid(os.getuid())
            homes["~" + user.pw_name] = user.pw_dir
        return {"homes": homes}

    def serve(self) -> None:
        while True:
            request, blobs = wire.receive(INPUT)
            if "remove" in request:
                self.remove(request["remove"])
            elif "release" in request:
                self.staged.clear()
                self.dismiss_guests()
                wire.send(OUTPUT, {})
            elif "steps" not in request:
                wire.send(OUTPUT, {})
            elif "module" in request and self.observe() != self.state:
                self.staged.clear()
                self.dismiss_guests()
                wire.send(OUTPUT, {"stale": True})
                return
            else:
                wire.send(OUTPUT, *self.perform(request, blobs))

    def perform(self, request: "Message", blobs: "list[bytes]") -> "tuple[Message, list[bytes]]":
        for digest, index in request["payloads"].items():
            self.payloads[digest] = blobs[index]
        done = 0
        try:
            for step in request["steps"]:
                self.stage(step, blobs)
                done += 1
            if "module" not in request:
                return {"done": done}, []
            reply, output = self.run(request["module"], blobs)
        except wire.Declined as cause:
            return {"done": done, "declined": str(cause)}, []
        return {"done": done, "removable": self.removable(), **reply}, output

    def stage(self, step: "Message", blobs: "list[bytes]") -> None:
        try:
            if "mkdir" in step:
                umask = os.umask(0o077)
                try:
                    os.makedirs(step["mkdir"])
                finally:
                    os.umask(umask)
                self.staged.add(step["mkdir"])
            elif "put" in step:
                parts = [
                    self.payloads[p] if isinstance(p, str) else blobs[p] for p in step["parts"]
                ]
                self.staged.add(os.path.dirname(step["put"]))
                self.put(step["put"], step["mode"], b"".join(parts))
            else:
                for path in step["chmod"]:
                    os.chmod(path, stat.S_IMODE(os.stat(path).st_mode) | step["add"])
        except OSError:
            raise wire.Declined("the task's files could not be written") from None

    @staticmethod
    def put(path: str, mode: int, content: bytes) -> None:
        fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode)
        try:
            wire.write(fd, content)
        finally:
            os.close(fd)

    def removable(self) -> "list[str]":
        """A folder that another user's module made in one might not be ours to empty."""
        found = []
        for path in self.staged:
            with contextlib.suppress(OSError):
                if not any(entry.is_dir(follow_symlinks=False) for entry in list(os.scandir(path))):
                    found.append(path)
        return found

    def remove(self, path: str) -> None:
        self.staged.discard(path)
        try:
            for name in os.listdir(path):
                os.unlink(os.path.join(path, name))
            os.rmdir(path)
        except OSError:
            subprocess.call(["rm", "-rf", path], stdout=subprocess.DEVNULL)

    def dismiss_guests(self, but: str = "") -> None:
        """An account that has a process can be neither removed nor moved."""
        for key, server in list(self.servers.items()):
            if server.user not in ("", "root", but):
                self.servers.pop(key).close()

    def server_for(self, launch: "Message") -> Server:
        key = launch["key"]
        self.dismiss_guests(but=launch["user"])
        if key in self.refusals:
            raise wire.Declined(self.refusals[key])
        server = self.servers.pop(key, None)
        if server and not server.is_current():
            server.close()
            server = None
        if len(self.servers) == MOST_SERVERS:
            self.servers.pop(next(iter(self.servers))).close()
        try:
            self.servers[key] = server or Server(launch, self.program, self.settings["preload"])
        except (OSError, subprocess.SubprocessError):
            raise wire.Declined("Python did not start") from None
        except wire.Declined as cause:
            self.refusals[key] = str(cause)
            raise
        return self.servers[key]

    def run(self, module: "Message", blobs: "list[bytes]") -> "tuple[Message, list[bytes]]":
        launch = module.pop("launch")
        head, digest, tail = module.pop("parts")
        # Ansible itself stages the files for a user other than root, but a cancel must remove them.
        folder = os.path.dirname(module["path"] or "")
        if os.path.basename(folder).startswith("ansible-tmp-"):
            self.staged.add(folder)
        for _ in range(2):
            server = self.server_for(launch)
            parts = [blobs[head], blobs[tail]]
            if digest not in server.payloads:
                parts.append(self.payloads[digest])
                server.payloads.add(digest)
            try:
                wire.send(server.input, {"payload": digest, **module}, parts)
            except OSError:
                self.servers.pop(launch["key"]).close()
                continue
            reply, output = self.outcome(launch["key"])
            if "rc" in reply:
                return reply, output
            self.servers.pop(launch["key"]).close()
            if "declined" in reply:
                self.refusals[launch["key"]] = reply["declined"]
                raise wire.Declined(reply["declined"])
        raise wire.Declined("Python's files keep changing")

    def outcome(self, key: str) -> "tuple[Message, list[bytes]]":
        server = self.servers[key]
        if server.output not in wire.readable([server.output, INPUT], None):
            if os.read(INPUT, 1):
                wire.write(server.input, wire.CANCEL)
            self.servers.pop(key).close(None)
            raise EOFError
        try:
            return wire.receive(server.output)
        except EOFError:
            # The module may have begun, so this must not be taken for a refusal.
            self.servers.pop(key).close()
            return {"rc": 128 + signal.SIGKILL}, [b"", b""]

    def close(self) -> None:
        for server in self.servers.values():
            with contextlib.suppress(OSError):
                wire.write(server.input, wire.CANCEL)
            server.close()
        for path in list(self.staged):
            self.remove(path)


def interrupt(*_: object) -> None:
    raise EOFError


def main() -> None:
    wire.write(OUTPUT, wire.READY)
    settings, (program,) = wire.receive(INPUT)
    relay = Relay(program, settings)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    try:
        wire.send(OUTPUT, relay.greeting())
        relay.serve()
    except (EOFError, OSError):
        pass
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        relay.close()
