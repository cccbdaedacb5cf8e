"""Reads the related code out of the briefing that a stub model was sent."""

import re
from dataclasses import dataclass

from support.stub_model import StubModel, text_of

HEADING = "## Related code"
EXCERPT = re.compile(r"^### (.+?): (.*)\n((?: *\d+ .*\n?)+)", re.MULTILINE)


@dataclass
class Excerpt:
    path: str
    why: str
    text: str


def related_code(model: StubModel) -> str:
    """The section as the Review lens last saw it, or nothing."""
    messages = model.requests("review")[-1]["messages"]
    briefing = "\n".join(text_of(message) for message in messages)
    found = EXCERPT.finditer(briefing.partition(HEADING)[2])
    return "\n".join(excerpt[0] for excerpt in found)


def excerpts(section: str) -> list[Excerpt]:
    return [Excerpt(*fields) for fields in EXCERPT.findall(section)]
