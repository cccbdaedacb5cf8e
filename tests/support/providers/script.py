"""What a stand-in was asked and what it should say, in no provider's terms."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from support.stub_model import conform

# What every reply reports, each API in its own way. Cached tokens are part of the input, and
# thinking is part of the output.
INPUT, CACHED, OUTPUT, THINKING = 9000, 6000, 500, 200
# How a stream can fail once all of its content is sent.
BREAKS = ["dropped", "unfinished", "half an event", "error event"]


@dataclass
class Ask:
    model: str
    text: str
    functions: dict = field(default_factory=dict)
    forced: str | None = None
    schema: dict | None = None
    results: list = field(default_factory=list)
    # The model's earlier turns, as they were sent back.
    echoed: list = field(default_factory=list)
    stage: str = ""
    body: dict = field(default_factory=dict)
    arrived: float = 0
    route: str = ""
    streamed: bool = False
    headers: dict = field(default_factory=dict)

    def call(self, name, **arguments):
        """A call, with the arguments that its schema requires filled in."""
        schema = self.functions[name]
        return name, conform(schema, arguments, schema)

    def answer(self, fields):
        """A valid answer, in the form that this request demands."""
        if self.schema:
            return Say(json=conform(self.schema, fields, self.schema))
        name = "report_verdict" if self.stage == "verify" else "report_findings"
        return Say(calls=[self.call(name, **fields)])


@dataclass
class Say:
    calls: list = field(default_factory=list)
    text: str = ""
    json: dict | None = None
    stop: str = "done"  # or "truncated", "refused"
    # What Chat Completions gives as `reasoning_content`.
    thought: str = ""
    # Further fields of Gemini's candidate.
    candidate: dict = field(default_factory=dict)
    # "stream" or "plain" whatever was asked for, or one of BREAKS.
    delivery: str = "as asked"
    counted: bool = True
    # Before its ending, a stream sends a heartbeat for each item that this yields.
    heartbeats: Iterable = ()
    model: str | None = None
    # Further fields of the reply's body.
    extra: dict = field(default_factory=dict)


@dataclass
class Fault:
    kind: str  # "key", "rate", "quota", "too_long", "server", "request", "model"
    message: str = ""
    wait: float = 0
    # In place of the status that the service gives this kind.
    status: int | None = None


@dataclass
class Raw:
    """A reply in no API's terms, as a proxy or a broken server gives."""

    status: int
    content_type: str
    chunks: Iterable[bytes]


class Violation(Exception):
    """The request breaks a rule that the real service enforces."""


def require(condition, rule):
    if not condition:
        raise Violation(rule)
