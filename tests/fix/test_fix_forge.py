"""Draft pull requests, in a real Gitea."""

import pytest

from support.fix_model import PAGES, PLAN, PROJECT, REPAIR, patch, script
from support.forge_gitea import gitea  # noqa: F401
from support.forge_stand_in import GitHub


@pytest.fixture
def forge(gitea, playrunner):  # noqa: F811
    playrunner.env.update(gitea.env)
    return gitea.organisation()


def branches(repository):
    listed = repository.gitea.paged(f"/repos/{repository.path}/branches")
    return {branch["name"]: branch["commit"]["id"] for branch in listed}


def test_a_pull_requests_fix_is_a_draft_on_a_new_branch(fix, forge, model):
    repository = forge.repository("pages", PROJECT)
    pull = repository.pull({"pages.py": PAGES})
    model.answer = script(plans=[{**PLAN, "diagnosis": "Ask @maintainer. <img src=x>"}])
    outcome = fix(pull.url, "--post")

    draft = repository.api("GET", f"/pulls/{outcome['pull_request_url'].rsplit('/')[-1]}")
    assert draft["draft"] and draft["base"]["ref"] == pull.branch
    assert "Proven: the reproduction fails" in draft["body"]
    assert "@maintainer" not in draft["body"] and " <img" not in draft["body"]
    files = repository.api("GET", f"/git/commits/{draft['head']['sha']}")["files"]
    assert sorted(file["filename"] for file in files) == ["pages.py", "tests/test_last_page.py"]
    assert repository.api("GET", f"/pulls/{pull.number}")["head"]["sha"] == pull.head
    [note] = pull.comments()
    assert draft["html_url"] in note["body"]

    model.answer = script()
    again = fix(pull.url, "--post", code=1)
    assert "cannot push the new branch" in again["errors"][0]
    assert branches(repository)[draft["head"]["ref"]] == draft["head"]["sha"]


def test_a_bug_report_is_fixed_and_posted_only_on_request(fix, forge, model):
    repository = forge.repository("pages", {**PROJECT, "pages.py": PAGES})
    report = {"title": "The last page is missing", "body": "21 items show 2 pages."}
    url = repository.api("POST", "/issues", report, user="reader")["html_url"]
    assert fix("--issue", url)["status"] == "FIXED"
    assert "| 21 items show 2 pages." in model.prompt("fix")

    model.answer = script([patch("return 0")])
    assert (
        fix("--issue", url, "--post", "-e", "fix_max_attempts=1", code=1)["status"] == "NOT_FIXED"
    )
    assert list(branches(repository)) == ["main"] and not repository.api("GET", "/pulls")

    model.answer = script([patch(REPAIR)])
    posted = fix("--issue", url, "--post")["pull_request_url"]
    [draft] = repository.api("GET", "/pulls")
    assert (draft["html_url"], draft["draft"], draft["base"]["ref"]) == (posted, True, "main")


def test_code_from_a_fork_is_never_pushed(playrunner, model, tmp_path):
    with GitHub(tmp_path / "github") as github:
        pull = github.project("org/pages", PROJECT).pull({"pages.py": PAGES})
        done = playrunner("fix", pull.url, "--post", env=github.env, code=1)
    assert "does not push code from a fork" in done.stderr and not model.calls


def test_a_posted_review_is_reused_and_a_dismissed_finding_is_left(
    fix, playrunner, model, tmp_path
):
    with GitHub(tmp_path / "github") as github:
        playrunner.env.update(github.env)
        pull = github.project("org/pages", PROJECT).pull({"pages.py": PAGES})
        playrunner("review", pull.url, "--post")
        pull.inline[0].resolved_by = "maintainer"
        model.calls.clear()
        assert fix(pull.url)["status"] == "NOTHING_TO_FIX" and not model.calls
