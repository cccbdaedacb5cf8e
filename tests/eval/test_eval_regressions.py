"""Cases from commits that a later fix names as its cause."""

import json

import pytest

from support.reviews import by_stage
from support.stub_model import Call, finding, results, verdict

SOUND = "def share(total, people):\n    return total / max(people, 1)\n"
BROKEN = "def share(total, people):\n    return total / people\n"


def mined(playrunner, repo, *args):
    done = playrunner("eval", "import", "regressions", repo, *args)
    return [*map(json.loads, done.stdout.splitlines())]


@pytest.fixture
def cause(repo):
    repo.commit({"a.py": SOUND}, "Start")
    commit = repo.commit({"a.py": BROKEN}, "Simplify the share")
    repo.commit({"a.py": "import os\n\n" + BROKEN}, "Move its lines")
    return commit


@pytest.mark.parametrize(
    "words",
    [
        'Fixes: {:.12} ("Simplify the share")',
        "This is a regression from\ncommit {:.8}.",
        "Broken by https://example.invalid/shop/commit/{}",
        "{:.7} broke it.",
        "This reverts commit {}.\n\nIt divides by zero.",
    ],
)
def test_the_cause_is_the_case_and_the_fix_is_its_label(playrunner, repo, cause, words):
    message = f"Survive an empty table\n\n{words.format(cause)}"
    fix = repo.commit({"a.py": "import os\n\n" + SOUND}, message)
    [case] = mined(playrunner, repo)
    [defect] = case["defects"]
    assert (case["head"], defect["file"], defect["line"]) == (cause, "a.py", 2)
    assert fix[:7] in defect["description"] and "base" not in case


@pytest.mark.parametrize(
    "message",
    ["Tidy\n\nSee {} for why.", "Fix a typo\n\nFixes: {}", "Revert it\n\nThis reverts commit {}."],
)
def test_a_mention_a_cosmetic_fix_or_a_bare_revert_is_no_case(playrunner, repo, cause, message):
    repo.commit({"a.py": SOUND}, message.format(cause))
    done = playrunner("eval", "import", "regressions", repo, code=1)
    assert "no fix names its cause" in done.stderr


def test_a_clean_commit_is_old_unnamed_and_unaltered(playrunner, repo):
    def code(name):
        return {f"{name}.py": "".join(f"{name}_{n} = {n}\n" for n in range(20))}

    repo.commit({"a.py": ""})
    kept, _, named = (repo.commit(code(name)) for name in ("kept", "altered", "named"))
    repo.commit({"altered.py": "altered_0 = 0\n"}, f"Shorten it, unlike {named}")
    tip = repo.git("rev-parse", "HEAD")
    later = "commit refs/heads/main\ncommitter T <t@example.invalid> 0 +0000\ndata 0\n"
    repo.git("fast-import", "--quiet", input=f"{later}from {tip}\n" + later * 198)
    assert [(case["head"], case["defects"]) for case in mined(playrunner, repo)] == [(kept, [])]


@pytest.mark.parametrize("source", ["regressions", "history"])
def test_nothing_after_the_commit_reaches_the_review(
    playrunner, model, repo, cause, tmp_path, source
):
    repo.commit({"a.py": "import os\n\n" + SOUND}, f"Fix the HINDSIGHT crash\n\nFixes: {cause}")
    cases = tmp_path / "cases.jsonl"
    cases.write_text(playrunner("eval", "import", source, repo).stdout)
    asked = [Call("history", {"path": "a.py", "revision": side}) for side in ("head", "base")]
    found = [finding("a.py", 2, "return total / people")]

    def review(request):
        return asked[len(results(request))] if len(results(request)) < 2 else found

    model.answer = by_stage(review=review, verify=verdict("return total / people"))
    assert json.loads(playrunner("eval", cases, "--json").stdout)["recall"] == 1
    assert not [body for _, body in model.calls if "HINDSIGHT" in body]
    assert ("| Simplify the share" in model.prompt("review")) == (source == "regressions")
