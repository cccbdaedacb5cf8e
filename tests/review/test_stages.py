"""Grounding, exploring and verifying, and what happens when a model misbehaves."""

import json
import os
import threading

import pytest

from support.reviews import DIVISION, by_stage, commit_defect, division, github_token, reviewed
from support.stub_model import Call, finding, reporting, results, verdict

EXPLORING = ["-e", "review_explore_max_turns=3"]
INVENTED = "return total // count"


@pytest.fixture(autouse=True)
def defect(repo):
    commit_defect(repo)


def only_finding(playrunner, repo, *args, code):
    target = reviewed(playrunner, repo, *args, code=code)
    (found,) = target["findings"]
    return target, found


def test_the_lenses_run_at_once_and_so_do_verifiers(playrunner, model, repo):
    together = threading.Barrier(2, timeout=60)
    scripted = reporting(division(), finding("stats.py", 2, "total = sum(values)"))

    def answer(stage, request):
        together.wait()
        return scripted(stage, request)

    model.answer = answer
    target = reviewed(playrunner, repo, code=2)
    assert [found["evidence_status"] for found in target["findings"]] == ["verified"] * 2
    assert sorted(stage for stage, _ in model.calls) == ["review", "security", "verify", "verify"]


def test_a_quote_corrects_its_path_and_lines(playrunner, model, repo):
    edit = "    return total / len(values) if values else 0"
    model.answer = reporting(division(file="b/stats.py", line=90, replacement=edit))
    _, found = only_finding(playrunner, repo, code=2)
    assert (found["file"], found["start_line"], found["line"]) == ("stats.py", 4, 4)
    assert (found["grounded"], found["replacement"]) == (True, edit)


def test_a_replacement_for_other_lines_is_dropped(playrunner, model, repo):
    model.answer = reporting(division(start_line=2, replacement="    return 1"))
    assert only_finding(playrunner, repo, code=2)[1]["replacement"] == ""


def test_removed_lines_ground_a_finding(playrunner, model, repo):
    model.answer = reporting(division(evidence="-    return 0"))
    _, found = only_finding(playrunner, repo, code=2)
    assert (found["grounded"], found["side"], found["line"]) == (True, "old", 2)


@pytest.mark.parametrize(
    ("answer", "outcome", "code"),
    [
        (verdict(DIVISION), "NEEDS_CHANGES", 2),
        (verdict(DIVISION, "refuted"), "READY_FOR_HUMAN_REVIEW", 0),
        (verdict(INVENTED), "INCOMPLETE", 1),
        (verdict(DIVISION, "inconclusive"), "INCOMPLETE", 1),
    ],
)
def test_an_ungrounded_blocker_must_be_settled(playrunner, model, repo, answer, outcome, code):
    model.answer = by_stage(review=[division(evidence=INVENTED)], verify=answer)
    target, found = only_finding(playrunner, repo, code=code)
    assert (target["verdict"], found["grounded"]) == (outcome, False)


@pytest.mark.parametrize(
    "answer",
    [
        verdict("if not values: return 0", "refuted"),
        verdict("", "refuted"),
        verdict("len", "refuted"),
        verdict("# The caller never passes an empty list.", "refuted"),
        verdict("The caller never passes an empty list", "refuted"),
        verdict("Every list has members.", "refuted"),
        verdict("return 0", "refuted"),
        verdict(DIVISION, "inconclusive", worst_outcome_category="cosmetic-style"),
        verdict(INVENTED, worst_outcome_category="cosmetic-style"),
    ],
    ids=lambda answer: f"{answer['evidence_status']}: {answer['evidence']}",
)
def test_a_verdict_without_real_code_clears_nothing(playrunner, model, repo, answer):
    model.answer = by_stage(review=[division()], verify=answer)
    _, found = only_finding(playrunner, repo, code=2)
    assert (found["evidence_status"], found["severity"]) == ("inconclusive", "Major")


def test_a_comment_neither_lowers_nor_refutes_in_any_language(playrunner, model, repo):
    repo.commit({"a.c": "int x = 1 / n; // callers always pass a positive n\n"})
    remark = "callers always pass a positive n"
    for answer in (verdict(remark, "refuted"), verdict(remark, reachability="theoretical-only")):
        model.answer = by_stage(review=[finding("a.c", 1, "int x = 1 / n;")], verify=answer)
        _, found = only_finding(playrunner, repo, "--force", code=2)
        assert found["severity"] == "Major" and "only a comment" in found["reason"]


def test_trusted_input_does_not_clear_a_bug_merged_into_a_security_finding(playrunner, model, repo):
    trusted = verdict(DIVISION, trust_boundary="stays-within-trusted-input")
    both = {"security": [division(lens="Security")], "review": [division()]}
    model.answer = by_stage(**both, verify=trusted)
    _, found = only_finding(playrunner, repo, code=2)
    assert (found["lens"], found["severity"]) == ("Security", "Major")


def test_cleared_and_lowered_blockers_are_listed(playrunner, model, repo):
    repo.commit({"caller.py": "assert len(rows) > 0\n"})
    sha = ["--sha", "HEAD~2..HEAD"]
    for answer in (
        verdict("assert len(rows) > 0", "refuted"),
        verdict(DIVISION, reachability="theoretical-only"),
    ):
        model.answer = by_stage(review=[division()], verify=answer)
        target, found = only_finding(playrunner, repo, "--force", *sha, code=0)
        assert found["original_severity"] == "Major"
        assert "stats.py:4" in target["report"].split("cleared or lowered")[1]


def test_exploring_adds_findings_through_merge(playrunner, model, repo):
    repo.commit({"caller.py": "print(mean([]))\n"})
    repo.commit({"stats.py": (repo.path / "stats.py").read_text() + "# more\n"})
    caller = finding("caller.py", 9, "print(mean([]))", description="This caller now crashes.")

    def explore(request):
        return [caller, division()] if results(request) else Call("search", {"pattern": "mean("})

    model.answer = by_stage(review=[division()], explore=explore, verify=verdict(DIVISION))
    first, second = reviewed(playrunner, repo, *EXPLORING, code=2)["findings"]
    assert [other["source"] for other in first["merged"]] == ["explore"]
    assert (second["file"], second["line"], second["source"]) == ("caller.py", 1, "explore")
    assert "caller.py:1: print(mean([]))" in results(model.requests("explore")[-1])[0]


def test_functions_read_only_the_reviewed_revision(playrunner, model, repo, tmp_path):
    (tmp_path / "outside").write_text("HOST-FILE")
    os.symlink(tmp_path / "outside", repo.path / "link")
    long = "".join(f"row {n}\n" for n in range(1, 1001))
    repo.commit({"long.txt": long, "old/key.py": f'KEY = "{github_token()}"\n'})
    repo.commit({"stats.py": "def mean(values):\n    return 1\n"})
    repo.write({"stats.py": "UNCOMMITTED"})
    asked = [
        ("read_file", {"path": "stats.py"}, "return 1"),
        ("read_file", {"path": "stats.py", "revision": "base"}, DIVISION),
        ("read_file", {"path": "long.txt", "start_line": 7, "end_line": 7}, "7  row 7\n[cut"),
        ("read_file", {"path": "long.txt"}, "1-400 of 1000"),
        ("read_file", {"path": "old/key.py"}, "[REDACTED]"),
        ("read_file", {"path": "."}, "old/\n"),
        ("read_file", {"path": "link"}, "outside"),
        ("read_file", {"path": str(tmp_path / "outside")}, "nothing outside"),
        ("read_file", {"path": "../outside"}, "nothing outside"),
        ("read_file", {}, "missing field `path`"),
        ("search", {"pattern": r"^row 9\d9$", "regex": True}, "long.txt:999"),
        ("search", {"pattern": "row 7\nrow 8\n"}, "long.txt:7: row 7"),
        ("search", {"pattern": "row"}, "[cut after"),
        ("search", {"pattern": github_token()[:12]}, "no matches"),
        ("search", {"pattern": "(", "regex": True}, "unclosed group"),
        ("find_definitions", {"symbol": "mean"}, "def mean"),
        ("run", {"command": "id"}, ""),
    ]

    def explore(request):
        done = len(results(request))
        return Call(*asked[done][:2]) if done < len(asked) else []

    model.answer = by_stage(explore=explore)
    reviewed(
        playrunner, repo, "-e", "{review_explore_max_turns: 20, review_explore_max_tool_calls: 20}"
    )
    answers = results(model.requests("explore")[-1])
    for (name, arguments, expected), answer in zip(asked, answers, strict=True):
        assert expected in answer, (name, arguments)
    for forbidden in ("HOST-FILE", "UNCOMMITTED", "uid=", github_token()):
        assert forbidden not in "".join(answers)


def test_a_spent_tool_budget_asks_for_the_answer(playrunner, model, repo):
    def explore(request):
        return Call("search", {"pattern": "x"}) if len(results(request)) < 2 else []

    model.answer = by_stage(explore=explore)
    target = reviewed(playrunner, repo, *EXPLORING, "-e", "review_explore_max_tool_calls=1")
    assert (target["verdict"], target["exploration_incomplete"]) == ("READY_FOR_HUMAN_REVIEW", True)


@pytest.mark.parametrize(
    "broken",
    [401, 400, Call("report_findings", "{"), Call("report_findings", {"findings": None})],
    ids=str,
)
def test_one_failed_lens_is_never_clean_and_keeps_the_other(playrunner, model, repo, broken):
    answered = threading.Event()

    def review(_):
        answered.set()
        return [division(severity="Minor")]

    model.answer = by_stage(review=review, security=lambda _: answered.wait(60) and broken)
    done = playrunner("review", "--repo", repo, "--json", code=1)
    run = json.loads(done.stdout)
    (target,) = run["targets"]
    assert (run["status"], target["verdict"], target["score"]) == ("failed", "INCOMPLETE", None)
    assert [found["severity"] for found in target["findings"]] == ["Minor"]
    assert [file["path"] for file in target["coverage"]["omitted"]] == ["stats.py"]
    assert done.stderr.count("error:") == 1


def test_a_malformed_finding_does_not_lose_its_neighbours(playrunner, model, repo):
    answer = Call("report_findings", {"findings": [division(), {"severity": "Awful"}]})
    model.answer = by_stage(review=answer, verify=verdict(DIVISION))
    target, _ = only_finding(playrunner, repo, code=2)
    assert target["gaps"]
    playrunner("review", "--repo", repo, "--no-fail-on-regressions", code=1)


@pytest.mark.parametrize("again", [[], [division()]], ids=["forgotten", "repeated"])
def test_a_second_attempt_keeps_the_sound_findings_of_the_first(playrunner, model, repo, again):
    first = Call("report_findings", {"findings": [division(), {"severity": "Awful"}]})
    model.answer = by_stage(
        review=lambda request: again if results(request) else first, verify=verdict(DIVISION)
    )
    target, found = only_finding(playrunner, repo, code=2)
    assert (target["gaps"], found["merged"]) == ([], [])


def test_findings_encoded_twice_are_read(playrunner, model, repo):
    answer = Call("report_findings", {"findings": json.dumps([division(severity="Minor")])})
    model.answer = by_stage(review=answer)
    assert only_finding(playrunner, repo, code=0)[0]["score"] == 98.3


def test_a_failed_verifier_leaves_the_finding_standing(playrunner, model, repo):
    model.answer = by_stage(review=[division()], verify=400)
    target, found = only_finding(playrunner, repo, code=2)
    assert found["severity"] == "Major" and "could not be verified" in target["gaps"][0]


def test_passes_use_their_models_and_show_agreement(playrunner, model, repo):
    lone = finding("stats.py", 2, "total = sum(values)", severity="Minor")

    def review(request):
        return [division(severity="Minor")] + ([lone] if request["model"] == "two" else [])

    model.answer = by_stage(review=review)
    target = reviewed(playrunner, repo, "-e", "review_pass_models=one,two")
    assert [found["passes"] for found in target["findings"]] == [[1, 2], [2]]
    assert "found by 2 passes" in target["report"]
    assert sorted(request["model"] for request in model.requests("security")) == ["one", "two"]
