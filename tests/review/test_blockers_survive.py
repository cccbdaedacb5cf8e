"""Ways in which a reported blocker could slip out of a review."""

import threading

import pytest

from support.reviews import DIVISION, by_stage, commit_defect, division, reviewed
from support.stub_model import Call, results, verdict


@pytest.fixture(autouse=True)
def defect(repo):
    commit_defect(repo)


def test_a_confirmed_misquote_is_no_echo_the_next_time(playrunner, model, repo):
    misquoted = {**division(), "evidence": "return total / count_of(values)"}
    model.answer = by_stage(review=[misquoted], verify=verdict(DIVISION))
    for _ in range(2):
        [found] = reviewed(playrunner, repo, "--force", code=2)["findings"]
        assert (found["grounded"], found["evidence_status"]) == (False, "verified")


def test_a_malformed_finding_cannot_be_dropped_in_the_next_attempt(playrunner, model, repo):
    first = Call("report_findings", {"findings": [{**division(), "severity": "critical"}]})
    model.answer = by_stage(review=lambda request: [] if results(request) else first)
    [gap] = reviewed(playrunner, repo, code=1)["gaps"]
    assert "left out, not corrected" in gap


def test_a_time_limit_keeps_what_was_found_and_what_it_cost(playrunner, model, repo):
    over = threading.Event()
    model.answer = by_stage(review=[division()], verify=lambda _: over.wait(60) and 500)
    target = reviewed(playrunner, repo, "-e", "review_timeout=8", code=2)
    over.set()
    assert len(target["findings"]) == 1 and "review_timeout" in target["gaps"][0]
    assert [call.get("lost") for call in target["calls"]] == [None, None, True]


def test_an_agent_is_told_of_a_cleared_blocker(playrunner, model, repo):
    model.answer = by_stage(review=[division()], verify=verdict("total = sum(values)", "refuted"))
    shown = playrunner("review", "--repo", repo, "--format", "agent").stdout
    assert "\ncleared | Major at stats.py:" in shown


TOKEN = "ghp_" + "Zq8Lw3Kd9Xv2Bn7Mc4Tr6Hy1Js5Gf0PaUe8i"
PASSWORD = "q8Lw3Kd9Xv2Bn7Mc"


def blockers(playrunner, repo, *options):
    target = reviewed(playrunner, repo, "--provider=rules", *options, code=2)
    return [found["rule_id"] for found in target["findings"] if found["severity"] != "Minor"]


def test_a_marker_that_does_not_count_cannot_hide_a_hit_in_a_crowd(playrunner, repo):
    repo.commit({"a.py": f"t = '{TOKEN}'  # playrunner:allow\n" + "# a\u200bb\n" * 150})
    assert blockers(playrunner, repo, "--base", "HEAD~") == ["SECRET-001"]


@pytest.mark.parametrize(
    ("old", "new", "text", "rule"),
    [
        ("testdata/db.py", "src/db.py", f"password = '{PASSWORD}'\n", "SECRET-001"),
        (
            "notes/a.yml",
            ".gitea/workflows/a.yml",
            "on: issues\njobs: {a: {steps: [{run: 'echo ${{ github.event.issue.title }}'}]}}\n",
            "ACTIONS-001",
        ),
    ],
)
def test_a_move_to_where_text_is_live_is_scanned(playrunner, repo, old, new, text, rule):
    repo.commit({old: text})
    repo.git("rm", "-q", old)
    repo.commit({new: text})
    assert blockers(playrunner, repo) == [rule]


def test_a_requirements_file_is_no_document(playrunner, repo):
    repo.commit({"requirements.txt": f"--extra-index-url https://ci:{PASSWORD}@pypi.corp/simple\n"})
    assert blockers(playrunner, repo) == ["SECRET-001"]
