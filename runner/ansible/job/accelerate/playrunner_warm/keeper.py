# SPDX-License-Identifier: Apache-2.0
"""Holds the channels to the hosts' relays, since Ansible's workers last only for one task.

A worker borrows a channel and speaks over it itself. The keeper has no address: it is reached
through a socket that Ansible's processes inherit, and it ends when the last of them does.
"""

from __future__ import annotations

import collections
import contextlib
import json
import os
import selectors
import signal
import socket
import subprocess
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Message = dict[str, Any]

# playrunner knows the keeper by this name, and gives it time to cancel modules.
NAME = "playrunner-warm"
CANCEL = b"X"
LARGEST_MESSAGE = 1 << 18
# sshd allows ten sessions on a connection, and ordinary commands need some.
MOST_TO_A_HOST = 5
MOST_CHANNELS = 500
IDLE_SECONDS = 60
CLOSING_SECONDS = 2


def send(link: socket.socket, message: Message, *fds: int) -> None:
    socket.send_fds(link, [json.dumps(message).encode()], fds)


def receive(link: socket.socket) -> tuple[Message, list[int]]:
    data, fds, _, _ = socket.recv_fds(link, LARGEST_MESSAGE, 1)
    if not data:
        raise ConnectionResetError
    return json.loads(data), fds


def pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(type=socket.SOCK_SEQPACKET)


class Channel:
    def __init__(self, request: Message) -> None:
        self.key, self.host = request["key"], request["host"]
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                request["command"],
                env=request["environment"],
                cwd=request["directory"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                start_new_session=request["session"],
            )
        self.state: Message = {}
        self.returned = time.monotonic()
        self.is_reset = False


class Keeper:
    def __init__(self, door: socket.socket) -> None:
        self.door = door
        self.idle: list[Channel] = []
        self.lent: dict[socket.socket, Channel] = {}
        # Their tasks timed out. As on the ordinary route, the modules run on.
        self.abandoned: list[Channel] = []
        self.closing: list[subprocess.Popen[bytes]] = []
        # By key: why no relay could start, until when that is believed, and the host.
        self.refusals: dict[str, tuple[Message, float, str]] = {}
        # Digests of the become passwords that have worked.
        self.passwords: set[str] = set()
        self.routes: collections.Counter[str] = collections.Counter()
        self.selector = selectors.DefaultSelector()

    def serve(self) -> None:
        self.selector.register(self.door, selectors.EVENT_READ)
        while True:
            for key, _ in self.selector.select(5):
                link = key.fileobj
                assert isinstance(link, socket.socket)
                if link is self.door:
                    request, fds = receive(link)
                    if "stop" in request:
                        return
                    self.selector.register(socket.socket(fileno=fds[0]), selectors.EVENT_READ)
                else:
                    self.answer(link)
            self.close_idle(lambda channel: channel.returned < time.monotonic() - IDLE_SECONDS)
            self.closing = [process for process in self.closing if process.poll() is None]

    def answer(self, link: socket.socket) -> None:
        try:
            request = receive(link)[0]
            reply = getattr(self, "on_" + request["request"])(link, request) or {}
            send(link, reply, *([self.lent[link].socket.fileno()] if "state" in reply else []))
        except OSError:
            # A worker that ends with a channel in its hands was killed.
            self.on_drop(link, {})
            self.selector.unregister(link)
            link.close()

    def on_borrow(self, link: socket.socket, request: Message) -> Message:
        channel = next((it for it in self.idle if it.key == request["key"]), None)
        refusals, until, _ = self.refusals.get(request["key"], ({}, 0.0, ""))
        reply = {"refusals": refusals if until > time.monotonic() else {}}
        if channel:
            self.idle.remove(channel)
            self.lent[link] = channel
            reply["state"] = channel.state
        # A relay dismisses another user's server by itself, but only if it is the one in use.
        allowed = ("", request["user"])
        self.close_idle(
            lambda it: it.host == request["host"] and it.state.get("guest", "") not in allowed
        )
        return reply

    def on_open(self, link: socket.socket, request: Message) -> Message:
        channels = [*self.idle, *self.lent.values(), *self.abandoned]
        if sum(channel.key == request["key"] for channel in channels) >= MOST_TO_A_HOST:
            return {"declined": "too many tasks on one host at once"}
        if len(channels) >= MOST_CHANNELS:
            return {"declined": f"more than {MOST_CHANNELS} hosts"}
        try:
            self.lent[link] = Channel(request)
        except OSError:
            return {"declined": "the controller could not start a process"}
        return {"state": {}}

    def on_return(self, link: socket.socket, request: Message) -> None:
        channel = self.lent.pop(link)
        channel.state, channel.returned = request["state"], time.monotonic()
        if channel.is_reset:
            self.close(channel)
        else:
            self.idle.append(channel)

    def on_abandon(self, link: socket.socket, request: Message) -> None:
        self.abandoned.append(self.lent.pop(link))

    def on_drop(self, link: socket.socket, request: Message) -> None:
        if channel := self.lent.pop(link, None):
            self.close(channel)

    def on_refuse(self, link: socket.socket, request: Message) -> None:
        until = time.monotonic() + IDLE_SECONDS
        self.refusals[request["key"]] = (request["refusals"], until, request["host"])

    def on_accept_password(self, link: socket.socket, request: Message) -> None:
        self.passwords.add(request["password"])

    def on_check_password(self, link: socket.socket, request: Message) -> Message:
        return {"has_worked": request["password"] in self.passwords}

    def on_reset(self, link: socket.socket, request: Message) -> None:
        host = request["host"]
        self.refusals = {key: it for key, it in self.refusals.items() if it[2] != host}
        self.close_idle(lambda channel: channel.host == host)
        for channel in self.lent.values():
            channel.is_reset |= channel.host == host

    def on_count(self, link: socket.socket, request: Message) -> None:
        self.routes[request["reason"]] += 1

    def on_tally(self, link: socket.socket, request: Message) -> Message:
        return {"routes": dict(self.routes.most_common())}

    def close_idle(self, condition: Callable[[Channel], bool]) -> None:
        for channel in [it for it in self.idle if condition(it)]:
            self.idle.remove(channel)
            self.close(channel)

    def close(self, channel: Channel) -> None:
        with channel.socket, contextlib.suppress(OSError):
            channel.socket.send(CANCEL, socket.MSG_DONTWAIT)
            channel.socket.shutdown(socket.SHUT_WR)
        self.closing.append(channel.process)

    def stop(self) -> None:
        """A channel's process ends once its host has tidied up."""
        for channel in (*self.idle, *self.lent.values(), *self.abandoned):
            self.close(channel)
        deadline = time.monotonic() + CLOSING_SECONDS
        while time.monotonic() < deadline and any(it.poll() is None for it in self.closing):
            time.sleep(0.002)
        for process in self.closing:
            process.terminate()


class Client:
    """The keeper, as Ansible's processes see it. Made before any of them is forked."""

    def __init__(self) -> None:
        self.owner = os.getpid()
        self.door, theirs = pair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def connect(self) -> socket.socket:
        ours, theirs = pair()
        with theirs:
            send(self.door, {}, theirs.fileno())
        return ours

    def ask(self, request: str, **fields: object) -> Message:
        with contextlib.suppress(OSError), self.connect() as link:
            send(link, {"request": request, **fields})
            return receive(link)[0]
        return {}

    def tally(self) -> dict[str, int]:
        """Tasks by why they went the ordinary way. The warm ones have no reason."""
        return dict(self.ask("tally").get("routes", {}))

    def stop(self) -> None:
        if os.getpid() == self.owner:
            with contextlib.suppress(OSError):
                send(self.door, {"stop": True})
            self.process.wait()


def main() -> None:
    def interrupt(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    keeper = Keeper(socket.socket(fileno=0))
    with contextlib.suppress(OSError), open("/proc/self/comm", "w") as name:
        name.write(NAME)
    try:
        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, interrupt)
        keeper.serve()
        interrupt()
    except (OSError, KeyboardInterrupt):
        pass
    finally:
        keeper.stop()


if __name__ == "__main__":
    main()
