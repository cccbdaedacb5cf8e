"""Files with planted flaws, and a model that reports exactly those that it is shown."""

import re

from support.stub_model import Call, finding, results, text_of, verdict

FLAWS = {
    "race": "Two workers update this counter without holding a lock.",
    "leak": "The socket stays open whenever parsing raises.",
    "zero": "An empty basket divides by zero here.",
}
FLAW = re.compile(r'(([a-z]+)_flaw = use\("(.+?)"\))')
SHOWN = re.compile(rf"^ *(\d+) [ +]{FLAW.pattern}$", re.M)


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
    """The stub model's answer. `more` are further findings, and `fields` go into each flaw's."""

    def answer(stage, request):
        prompt = "\n".join(text_of(message) for message in request["messages"])
        shown = [
            finding(path, int(line), code, **{"description": FLAWS[name], **fields})
            for line, code, name, path in SHOWN.findall(prompt)
        ]
        if stage != "verify":
            return {"findings": [*shown, *more] if stage == "review" else []}
        claim = prompt[prompt.rfind("<finding") : prompt.rfind("</finding")].replace("\n| ", "\n")
        holding = [each["evidence"] for each in (*shown, *more) if each["evidence"] in claim]
        if holding:
            return verdict(holding[0])
        if not (quoted := FLAW.search(claim)):
            return verdict("", "inconclusive")
        code, _, path = quoted.groups()
        if not results(request):
            return Call("read_file", {"path": path})
        return verdict(code) if code in results(request)[0] else verdict("setting_1 = 1", "refuted")

    return answer


def missing(stage, request):
    """A model whose lenses see nothing, and whose verifier still confirms what is there."""
    return spotting()(stage, request) if stage == "verify" else {"findings": []}
