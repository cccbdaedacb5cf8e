"""What a stand-in was asked and what it should say, in no provider's terms."""

from dataclasses import dataclass, field

from support.stub_model import conform

# What every reply reports, each API in its own way. Cached tokens are part of the input, and
# thinking is part of the output.
INPUT, CACHED, OUTPUT, THINKING = 9000, 6000, 500, 200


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
    model: str | None = None
    # Further fields of the reply's body.
    extra: dict = field(default_factory=dict)


@dataclass
class Fault:
    kind: str  # "key", "rate", "quota", "too_long", "server", "request"
    message: str = ""
    wait: float = 0


class Violation(Exception):
    """The request breaks a rule that the real service enforces."""


def require(condition, rule):
    if not condition:
        raise Violation(rule)
