"""Cases to evaluate, and a model whose findings on them are scripted."""

import json
import re

from support.stub_model import finding, text_of, verdict

DESCRIPTIONS = [
    "The lock is never released on the early return.",
    "User input reaches the SQL text, allowing injection.",
    "An empty list makes the division crash.",
    "The timeout is given in milliseconds where seconds are expected.",
]


def line_of(name, number):
    return f"{name}_{number} = compute_{name}({number})"


def add_case(repo, name, *defects):
    """Commits NAME.py, of 40 lines. Each defect is a line, or a first and a last."""
    base = repo.git("rev-parse", "HEAD")
    head = repo.commit({f"{name}.py": "".join(f"{line_of(name, n)}\n" for n in range(1, 41))})
    spans = [span if isinstance(span, tuple) else (span, span) for span in defects]
    known = [{"file": f"{name}.py", "start_line": first, "line": last} for first, last in spans]
    return {"name": name, "repo": str(repo), "base": base, "head": head, "defects": known}


def write_cases(path, cases):
    path.write_text("".join(json.dumps(case) + "\n" for case in cases))
    return path


def at(name, line, topic=0, **fields):
    return finding(
        f"{name}.py", line, line_of(name, line), description=DESCRIPTIONS[topic], **fields
    )


def scripted(refuted=(), **by_stage):
    """A model that reports each stage's findings on the change, and confirms all but some."""

    def answer(stage, request):
        asked = text_of(request["messages"][1])
        if stage == "verify":
            claim = asked[asked.rfind("<finding") :]
            quote, name = re.search(r"\w+ = compute_(\w+)\(\d+\)", claim).group(0, 1)
            status = "refuted" if any(f["evidence"] == quote for f in refuted) else "verified"
            return verdict(quote, status, evidence_file=f"{name}.py")
        return {"findings": [f for f in by_stage.get(stage, ()) if f["evidence"] in asked]}

    return answer
