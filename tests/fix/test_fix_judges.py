"""A patch is judged by the checks as they were, whatever those are called."""

import pytest

from support.fix_model import PAGES, patch, script

CHECK = "from pages import offset\n\nassert offset(2, 10) == 10\n"
BREAKAGE = {"path": "pages.py", "old": "(page - 1) * size", "new": "page * size"}


def with_check(repo, path):
    command = f"PYTHONPATH=. python3 {path}"
    repo.commit({"CHECKLIST.md": f"```\n{command}\n```\n", path: CHECK, "tests/__init__.py": ""})
    repo.commit({"pages.py": PAGES})


@pytest.mark.parametrize(
    "path", ["e2e/offsets.py", "specs/offsets.py", "Tests/a.py", "a_tests.py", "tools/offsets.py"]
)
def test_a_patch_cannot_pass_by_removing_an_assertion(fix, repo, model, path):
    with_check(repo, path)
    silenced = {"path": path, "old": "assert offset(2, 10) == 10", "new": "pass"}
    model.answer = script([patch(more=[BREAKAGE, silenced])])
    outcome = fix("--repo", repo, "-e", "fix_max_attempts=1", code=1)
    assert outcome["status"] == "NOT_FIXED"
    assert path in outcome["repairs"][0]["attempts"][0]["rejection"]


def test_the_program_that_the_checklist_runs_can_be_fixed(fix, repo, model):
    repo.commit({"CHECKLIST.md": "```\npython3 pages.py\n```\n", "tests/__init__.py": ""})
    repo.commit({"pages.py": PAGES + "\n\nassert offset(2, 10) == 10\n"})
    assert fix("--repo", repo)["status"] == "FIXED"
