# SPDX-License-Identifier: Apache-2.0
"""Messages between a worker, a relay and a server: JSON, and then any number of blobs."""

import json
import os
import select
import struct
import time

TYPE_CHECKING = False  # Importing `typing` would slow each start.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    Message = dict[str, Any]

READY = b"playrunner is ready\n"
# Any byte that arrives while a module runs cancels it. The end of input is only a hang-up.
CANCEL = b"X"
# So that a message that was cut short cannot be completed by CANCEL.
END = b"\n"


class Declined(Exception):
    """Nothing was done, for this reason."""


def write(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def read(fd: int, size: int) -> bytes:
    parts = []
    while size:
        part = os.read(fd, min(size, 1 << 18))
        if not part:
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def send(fd: int, message: "Message", blobs: "Sequence[bytes]" = ()) -> None:
    head = json.dumps([message, [len(blob) for blob in blobs]]).encode()
    write(fd, b"".join([struct.pack("!I", len(head)), head, *blobs, END]))


def receive(fd: int) -> "tuple[Message, list[bytes]]":
    message, sizes = json.loads(read(fd, struct.unpack("!I", read(fd, 4))[0]).decode())
    blobs = [read(fd, size) for size in sizes]
    if read(fd, 1) != END:
        raise EOFError
    return message, blobs


def readable(fds: "Sequence[int]", seconds: "float | None") -> "list[int]":
    poller = select.poll()
    for fd in fds:
        poller.register(fd, select.POLLIN)
    return [fd for fd, _ in poller.poll(None if seconds is None else max(seconds, 0) * 1000)]


def await_ready(fd: int, seconds: float) -> bytes:
    """What a new process printed before it was ready."""
    deadline, text = time.monotonic() + seconds, b""
    while not text.endswith(READY):
        part = os.read(fd, 4096) if readable([fd], deadline - time.monotonic()) else b""
        if not part:
            raise EOFError
        text += part
    return text[: -len(READY)]
