"""What later readings may do to a finding, and what may never hide one."""

import re

import pytest

from support.reviews import DIVISION, by_stage, commit_defect, division, reviewed
from support.stub_model import Call, finding, results, text_of, verdict

EXPLORING = ["-e", "review_explore_max_turns=3"]
SUM = "total = sum(values)"
CRASH = "Callers that pass no values get a ZeroDivisionError."


@pytest.fixture(autouse=True)
def defect(repo):
    commit_defect(repo)


def revising(*revisions):
    return {"findings": [], "revisions": list(revisions)}


def claim(request):
    return text_of(request["messages"][-1]).rpartition("<finding>")[2]


def test_a_lens_looks_things_up_for_a_commit(playrunner, model, repo):
    ask = Call("read_file", {"path": "README.md"})
    model.answer = by_stage(review=lambda request: [] if results(request) else ask)
    reviewed(playrunner, repo)
    assert "Every list has members." in results(model.requests("review")[-1])[0]


def test_a_lens_s_budget_grows_with_the_change(playrunner, model, repo):
    def budget():
        reviewed(playrunner, repo)
        found = re.findall(r"You have (\d+) turn\(s\) and (\d+) call", model.prompt("review"))
        return tuple(map(int, found[-1]))

    small = budget()
    repo.commit({"big.py": "".join(f"value_{n} = {n}\n" for n in range(2000))})
    assert (small, budget()) == ((4, 12), (10, 40))


@pytest.mark.parametrize("window", [[], ["-e", "review_context_window=16000"]], ids=str)
def test_a_model_that_never_stops_looking_still_ends_its_review(playrunner, model, repo, window):
    repo.commit({"long.txt": ("x" * 55 + "\n") * 400})
    repo.commit({"stats.py": "x = 1\n"})

    def answer(stage, request):
        texts = [text_of(message) for message in request["messages"]]
        if sum(map(len, texts)) > 60_000:
            return 413
        told = "Answer now" in texts[-1]
        return {"findings": []} if told else Call("read_file", {"path": "long.txt"})

    model.answer = answer
    target = reviewed(playrunner, repo, *EXPLORING, *window)
    assert target["verdict"] == "READY_FOR_HUMAN_REVIEW" and len(model.calls) <= 15


def test_documents_get_one_lens_and_no_second_look(playrunner, model, repo):
    repo.commit({"README.md": "Other words.\n"})
    reviewed(playrunner, repo, *EXPLORING)
    assert [stage for stage, _ in model.calls] == ["review"]
    assert "report attacks too" in model.prompt("review")


def test_findings_of_one_answer_are_never_merged(playrunner, model, repo):
    model.answer = by_stage(review=[division(), division()], verify=verdict(DIVISION))
    assert len(reviewed(playrunner, repo, code=2)["findings"]) == 2


def test_findings_that_sound_alike_each_get_their_own_verdict(playrunner, model, repo):
    alike = division(description="An empty list makes mean return zero to the billing job.")

    def verify(request):
        return verdict(SUM, "refuted") if "billing" in claim(request) else verdict(DIVISION)

    model.answer = by_stage(security=[alike], review=[division()], verify=verify)
    found = reviewed(playrunner, repo, code=2)["findings"]
    assert [each["evidence_status"] for each in found] == ["refuted", "verified"]


def test_a_second_reading_sees_each_finding_whole(playrunner, model, repo):
    long = division(description="It fails. " * 200 + "The end.", severity="Minor")
    model.answer = by_stage(review=[long])
    reviewed(playrunner, repo, *EXPLORING)
    assert re.search(r"F1, Minor at stats.py:4: It fails.* The end\.", model.prompt("explore"))


@pytest.mark.parametrize(("evidence", "severity"), [(SUM, "Major"), ("invented()", "Minor")])
def test_a_second_reading_strengthens_only_with_a_real_quote(
    playrunner, model, repo, evidence, severity
):
    correction = {"finding": "F1", "action": "correct", "severity": "Major", "explanation": CRASH}
    model.answer = by_stage(
        review=[division(severity="Minor")],
        explore=revising({**correction, "evidence": evidence}),
        verify=verdict(DIVISION),
    )
    (found,) = reviewed(playrunner, repo, *EXPLORING, code=None)["findings"]
    assert found["severity"] == severity
    if severity == "Major":
        assert (found["description"], found["line"]) == (CRASH, 2)
        assert [first["description"] for first in found["merged"]] == [division()["description"]]


def test_a_correction_never_lowers(playrunner, model, repo):
    milder = {"finding": "F1", "action": "correct", "severity": "Nit", "explanation": "Fine."}
    model.answer = by_stage(
        review=[division()], explore=revising({**milder, "evidence": SUM}), verify=verdict(DIVISION)
    )
    assert reviewed(playrunner, repo, *EXPLORING, code=2)["findings"][0]["severity"] == "Major"


@pytest.mark.parametrize(
    ("severity", "evidence", "status"),
    [
        ("Minor", SUM, "refuted"),
        ("Minor", "# The caller never passes an empty list.", None),
        ("Minor", "invented()", None),
        ("Major", SUM, "verified"),
    ],
)
def test_a_withdrawal_needs_code_and_leaves_a_blocker_to_the_verifier(
    playrunner, model, repo, severity, evidence, status
):
    withdrawal = {"finding": "F1", "action": "withdraw", "explanation": "It is guarded."}
    model.answer = by_stage(
        review=[division(severity=severity)],
        explore=revising({**withdrawal, "evidence": evidence}),
        verify=verdict(DIVISION),
    )
    (found,) = reviewed(playrunner, repo, *EXPLORING, code=None)["findings"]
    assert found["evidence_status"] == status
    assert ("It is guarded." in model.prompt("verify")) == (severity == "Major")


def test_a_duplicate_always_goes_into_the_worse_of_the_two(playrunner, model, repo):
    def duplicate(one, other):
        return {"finding": one, "action": "duplicate", "duplicate_of": other}

    pairs = [("F1", "F2"), ("F2", "F1"), ("F1", "F1"), ("F9", "F1"), ("F0", "x")]
    model.answer = by_stage(
        review=[division(), finding("stats.py", 2, SUM, severity="Minor", description=CRASH)],
        explore=revising(*(duplicate(*pair) for pair in pairs)),
        verify=verdict(DIVISION),
    )
    (found,) = reviewed(playrunner, repo, *EXPLORING, code=2)["findings"]
    assert (found["severity"], [each["description"] for each in found["merged"]]) == (
        "Major",
        [CRASH],
    )


@pytest.mark.parametrize(("cause", "left"), [("verified", 1), ("refuted", 2)])
def test_a_verifier_merges_a_duplicate_only_into_one_that_stands(
    playrunner, model, repo, cause, left
):
    def verify(request):
        if CRASH in claim(request):
            return verdict(SUM, same_as="F1")
        return verdict(DIVISION, cause, same_as="F2")

    both = [division(), finding("stats.py", 2, SUM, description=CRASH)]
    model.answer = by_stage(review=both, verify=verify)
    target = reviewed(playrunner, repo, code=2)
    assert (len(target["findings"]), target["findings_count"]["major"]) == (left, 1)


def test_a_consequence_names_its_cause_and_stays_in_view(playrunner, model, repo):
    both = [division(), finding("stats.py", 2, SUM, description=CRASH)]
    model.answer = by_stage(review=both, verify=verdict(SUM, follows_from="F1"))
    target = reviewed(playrunner, repo, code=2)
    assert [found.get("follows_from") for found in target["findings"]] == [None, "stats.py:4"]
    assert "follows from stats.py:4" in target["report"]


@pytest.mark.parametrize(("severity", "looks"), [("Minor", 1), ("Major", 0)])
def test_by_default_only_a_change_that_would_pass_gets_a_second_look(
    playrunner, model, repo, severity, looks
):
    model.answer = by_stage(review=[division(severity=severity)], verify=verdict(DIVISION))
    reviewed(playrunner, repo, "--base", "HEAD~1", code=None)
    assert len(model.requests("explore")) == looks
