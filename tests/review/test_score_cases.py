"""plaibook's own answers for merging, except where they lose a finding, and our severities."""

import json
import re
from pathlib import Path

import pytest

from support.reviews import by_stage, reviewed
from support.stub_model import finding, text_of, verdict

CASES = json.loads((Path(__file__).parent / "data/score-cases.json").read_text())
READY, CHANGES = "READY_FOR_HUMAN_REVIEW", "NEEDS_CHANGES"
# Kept, echoed, the three scores, and the verdict.
RIGHT_ANSWERS = {
    "evidence_whitespace_collapsed": ([0, 1], [], (95, 100, 90), CHANGES),
    "evidence_case_folded": ([0, 1], [], (90, 100, 100), READY),
    "two_bugs_one_line": ([0, 1], [], (90, 80, 100), CHANGES),
    "same_snippet_two_sites": ([0, 1], [], (100, 60, 100), CHANGES),
    "paths_differ_by_case": ([0, 1], [], (80, 100, 100), CHANGES),
    # With no quote neither is grounded, so neither is scored, and the Major one is unsettled.
    "empty_evidence_merges": ([0, 1], [], None, "INCOMPLETE"),
    "dot_slash_not_normalised": ([0], [], (90, 100, 100), CHANGES),
    "real_bug_is_correct": ([0], [], (100, 80, 100), CHANGES),
    "real_bug_dropping": ([0], [], (100, 80, 100), CHANGES),
    "real_bug_refut_in_code": ([0], [], (100, 80, 100), CHANGES),
    "multiline_unfixed_bug_echo": ([0], [], (100, 80, 100), CHANGES),
    "echo_hides_live_finding": ([0, 1], [0], (90, 100, 100), CHANGES),
    "fix_none_needed_survives": ([], [], (100, 100, 100), READY),
    "unknown_lens": ([0], [], (80, 100, 100), CHANGES),
}


def files_quoted_by(case):
    """Files that hold each quote at its line, unless only the prior review has it."""
    files = {}
    for found in case["findings"]:
        evidence, lines = found["evidence"], files.setdefault(found["file"].lstrip("./"), {})
        in_diff = evidence.splitlines()[:1] and evidence.splitlines()[0] in case["diff"]
        if not case["prior_review_md"] or in_diff or len(evidence) < 20:
            for offset, text in enumerate(reversed(evidence.splitlines())):
                lines.setdefault(found["line"] - offset, []).append(text)
    return {
        name: "".join("; ".join(lines.get(n, [])) + "\n" for n in range(1, 201))
        for name, lines in {"a.py": {}, **files}.items()
    }


@pytest.mark.parametrize("case", CASES["merge_cases"], ids=lambda case: case["name"])
def test_merge(playrunner, model, repo, case):
    quiet = ["-e", "review_verify_enabled=false", "--no-fail-on-regressions"]
    if case["prior_review_md"]:
        repo.commit({"a.py": case["prior_review_md"] + "\n"})
        model.answer = by_stage(review=[finding("a.py", 1, case["prior_review_md"])])
        reviewed(playrunner, repo, *quiet, "-e", "review_guardian_scan_enabled=false")
        repo.commit({"a.py": None})
    repo.commit(files_quoted_by(case))
    # Each is marked with its index, to be known again.
    given = [{**f, "fix": f"{f['fix']}\n[{n}]"} for n, f in enumerate(case["findings"])]
    # Those of one answer are never merged, so each has a pass of its own while there are passes.
    answers = [*([each] for each in given[:7]), given[7:]]
    model.answer = by_stage(review=lambda request: answers[int(request["model"][1:])])
    passes = ",".join(f"m{n}" for n in range(len(answers)))
    settings = ["-e", "review_guardian_scan_enabled=false", "-e", f"review_pass_models={passes}"]
    target = reviewed(playrunner, repo, *quiet, *settings, code=None)

    def indices(findings):
        return [int(re.search(r"\[(\d+)\]$", found["fix"])[1]) for found in findings]

    expected = case["expected"]
    if expected.get("error"):
        assert target["verdict"] == "INCOMPLETE"
        return
    kept, echoed, retracted = expected["kept"], expected["echo_refuted"], expected["self_refuted"]
    scores = tuple(expected[f"score_{lens}"] for lens in ("functionality", "security", "quality"))
    answer = (kept, echoed, scores, expected["verdict"])
    if case["name"] in RIGHT_ANSWERS or "quirk" in case:
        answer = RIGHT_ANSWERS[case["name"]]
        retracted = [] if answer[0] else [0]
    else:
        assert target["score"] == expected["score_overall"]
    assert indices(target["retracted"]) == retracted
    assert answer == (
        indices(target["findings"]),
        indices(found for found in target["findings"] if found["prior_context_echoed"]),
        target["scores"] and tuple(target["scores"].values()),
        target["verdict"],
    )
    merged = [other for found in target["findings"] for other in found["merged"]]
    assert sorted(indices(target["findings"] + target["retracted"] + merged)) == indices(given)


def severities(playrunner, model, repo, cases, lens):
    quotes = [f"step_{n}(x)" for n in range(len(cases))]
    repo.commit({"a.py": "\n".join(quotes) + "\n"})

    def judge(request):
        claim = text_of(request["messages"][-1]).split("<finding>")[-1]
        index = int(re.search(r"step_(\d+)", claim)[1])
        return verdict(quotes[index], **cases[index])

    found = [finding("a.py", n + 1, quote, lens=lens) for n, quote in enumerate(quotes)]
    model.answer = by_stage(review=found, verify=judge)
    return [found["severity"] for found in reviewed(playrunner, repo, code=None)["findings"]]


UNUSUAL, THEORETICAL = "requires-unusual-config", "theoretical-only"
SILENT, INTENDED = {"silent_failure": True}, {"intended": True}
TRUSTED = {"trust_boundary": "stays-within-trusted-input"}
SEVERITIES = {
    "Functionality": [
        ("wrong-result", UNUSUAL, {}, "Major"),
        ("broken-build", UNUSUAL, {}, "Major"),
        ("crash-dos", "rare-timing", {}, "Major"),
        ("wrong-result", "realistic", SILENT, "Major"),
        ("wrong-result", THEORETICAL, {}, "Minor"),
        ("wrong-result", THEORETICAL, SILENT, "Minor"),
        ("wrong-result", "realistic", INTENDED, "Minor"),
        ("data-corruption", UNUSUAL, INTENDED, "Critical"),
        ("data-corruption", THEORETICAL, SILENT, "Minor"),
        ("availability-degradation", "realistic", SILENT, "Minor"),
        ("cosmetic-style", "realistic", {}, "Nit"),
    ],
    "Security": [
        ("unauthorized-write-or-rce", UNUSUAL, {}, "Critical"),
        ("unauthorized-write-or-rce", "realistic", TRUSTED, "Major"),
        ("unauthorized-read", "realistic", SILENT, "Major"),
        ("unauthorized-read", "realistic", INTENDED, "Major"),
        ("unauthorized-read", "realistic", TRUSTED, "Minor"),
        ("unauthorized-read", "realistic", TRUSTED | SILENT, "Major"),
        ("crash-dos", "realistic", TRUSTED | INTENDED, "Major"),
    ],
}


@pytest.mark.parametrize("lens", SEVERITIES)
def test_severity(playrunner, model, repo, lens):
    rows = SEVERITIES[lens]
    cases = [{"worst_outcome_category": o, "reachability": r, **more} for o, r, more, _ in rows]
    assert severities(playrunner, model, repo, cases, lens) == [row[-1] for row in rows]


def test_trusted_input_discounts_only_security(playrunner, model, repo):
    trusted = {"trust_boundary": "stays-within-trusted-input"}
    cases = [{"worst_outcome_category": c, **trusted} for c in ("wrong-result", "data-corruption")]
    assert severities(playrunner, model, repo, cases, "Functionality") == ["Major", "Critical"]
