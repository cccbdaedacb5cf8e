"""Files with planted flaws, and a model that reports exactly those that it is shown."""

import re

from support.stub_model import finding, text_of, verdict

FLAWS = {
    "race": "Two workers update this counter without holding a lock.",
    "leak": "The socket stays open whenever parsing raises.",
    "zero": "An empty basket divides by zero here.",
}
SHOWN = re.compile(r'^ *(\d+) [ +]((\w+?)_flaw\w* = use\("(.+?)"\))$', re.M)


def source(path="app.py", above=0, length=120, **flaws):
    """`{path: text}` with each named flaw at its line, and `above` lines put before them all."""
    lines = [f"setting_{number} = {number}" for number in range(1, length + 1)]
    for name, line in flaws.items():
        lines[line - 1] = flaw(name, path)
    return {
        path: "".join(f"{line}\n" for line in [*(f"top_{n} = 0" for n in range(above)), *lines])
    }


def flaw(name, path="app.py"):
    return f'{name}_flaw = use("{path}")'


def spotting(*more, **fields):
    """An answer for the stub model. `more` are further findings, and `fields` go into each flaw's."""

    def answer(stage, request):
        prompt = "\n".join(text_of(message) for message in request["messages"])
        shown = [
            finding(path, int(line), code, **{"description": FLAWS.get(name, name), **fields})
            for line, code, name, path in SHOWN.findall(prompt)
        ]
        if stage != "verify":
            return {"findings": [*shown, *more] if stage == "review" else []}
        claim = prompt[prompt.rfind("<finding") :]
        holding = [each["evidence"] for each in (*shown, *more) if each["evidence"] in claim]
        return verdict(holding[0]) if holding else verdict("setting_1 = 1", "refuted")

    return answer
