# SPDX-License-Identifier: Apache-2.0
"""The file operations before a module, put off so that they and it take one round trip."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Callable

from .channel import Channel, Message


@dataclasses.dataclass(frozen=True)
class Wrapper:
    """A module as Ansible wraps it. Its zip is the same for every call, so it is sent once."""

    head: bytes
    zip: bytes
    tail: bytes
    quote: bytes


@dataclasses.dataclass(frozen=True)
class Step:
    request: Message
    # Does the same the ordinary way, and raises what Ansible would have raised.
    replay: Callable[[], object]
    content: bytes | Wrapper | None = None


class Request:
    """Steps, and perhaps a module, as one message."""

    def __init__(self, channel: Channel) -> None:
        self.known: list[str] = channel.state["payloads"]
        self.blobs: list[bytes] = []
        self.message: Message = {"steps": [], "payloads": {}}
        self.digests: dict[int, str] = {}

    def blob(self, content: bytes) -> int:
        self.blobs.append(content)
        return len(self.blobs) - 1

    def payload(self, wrapper: Wrapper) -> str:
        if id(wrapper) not in self.digests:
            self.digests[id(wrapper)] = hashlib.sha256(wrapper.zip).hexdigest()
        name = self.digests[id(wrapper)]
        if name not in self.known:
            self.known.append(name)
            self.message["payloads"][name] = self.blob(wrapper.zip)
        return name

    def add_step(self, step: Step) -> None:
        request, content = dict(step.request), step.content
        if isinstance(content, Wrapper):
            head, tail = content.head + content.quote, content.quote + content.tail
            request["parts"] = [self.blob(head), self.payload(content), self.blob(tail)]
        elif content is not None:
            request["parts"] = [self.blob(content)]
        self.message["steps"].append(request)

    def add_module(self, wrapper: Wrapper, fields: Message) -> None:
        parts = [self.blob(wrapper.head), self.payload(wrapper), self.blob(wrapper.tail)]
        self.message["module"] = {"parts": parts, **fields}


class Batch:
    def __init__(self) -> None:
        self.steps: list[Step] = []

    def send(
        self, channel: Channel, module: tuple[Wrapper, Message] | None = None
    ) -> tuple[Message, list[bytes]]:
        """What the relay did not do stays in the batch."""
        request = Request(channel)
        for step in self.steps:
            request.add_step(step)
        if module:
            request.add_module(*module)
        steps, self.steps = self.steps, []
        reply, output = channel.exchange(request.message, request.blobs)
        self.steps = steps[reply.get("done", 0) :]
        return reply, output

    def replay(self) -> None:
        steps, self.steps = self.steps, []
        for step in steps:
            step.replay()
