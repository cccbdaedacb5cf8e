"""A finding is reproduced only if code saw its test fail on the head and not on the base."""

from pathlib import Path

import pytest

from support.environments import project, summary
from support.forge_stand_in import GitHub
from support.stub_model import Call, finding, reporting, results, verdict

BUG = "return total // size"
OLD = "def pages(total, size):\n    return -(-total // size)\n"
NEW = f"def pages(total, size):\n    {BUG}\n"
TEST = {"path": "tests/test_last.py", "content": "from a import pages\nassert pages(21, 10) == 3\n"}
OFFER = {"files": [TEST], "command": "PYTHONPATH=. python3 tests/test_last.py"}

pytestmark = pytest.mark.usefixtures("review")


def offering(offer, first=None):
    def answer(stage, request):
        if stage != "verify":
            return reporting(finding("a.py", 2, BUG))(stage, request)
        return first if first and not results(request) else verdict(BUG, reproduction=offer)

    return answer


@pytest.fixture
def judged(playrunner, repo, model):
    def judged(offer, before=OLD, first=None):
        repo.commit({"README": "", **({"a.py": before} if before else {})})
        repo.commit({"a.py": NEW})
        model.answer = offering(offer, first)
        found = summary(playrunner, "--repo", repo, code=2)
        [stands] = found["findings"]
        assert stands["evidence_status"] == "verified"
        return stands, found

    return judged


@pytest.mark.parametrize("before", [OLD, None, "def other():\n    pass\n"])
def test_it_passes_on_the_base_where_the_code_existed(judged, playrunner, before):
    stands, found = judged(OFFER, before)
    assert stands["reproduced"] and stands["reproduction"]["files"] == [TEST]
    assert "AssertionError" in stands["reproduction"]["output"]
    assert TEST["content"] in Path(found["findings_path"]).read_text()
    replayed = playrunner.review("--replay", Path(found["findings_path"]).parent, code=2)
    assert replayed["targets"][0]["findings"] == [stands]


@pytest.mark.parametrize(
    ("offer", "before", "why"),
    [
        ({"command": "true"}, OLD, "passes on the changed code"),
        ({"command": "false"}, OLD, "fails on the base too"),
        ({"command": "python3 -c 'no python'"}, None, "fails on the base too"),
        (OFFER, NEW.replace("//", "/"), "fails on the base too"),
        ({**OFFER, "files": [{**TEST, "path": "a.py"}]}, OLD, "would replace a file"),
        ({**OFFER, "files": [{**TEST, "path": "../exports"}]}, OLD, "outside the repository"),
        ({**OFFER, "files": [{**TEST, "content": "#" * 9000}]}, OLD, "too long"),
    ],
)
def test_the_verifiers_word_is_not_enough(judged, offer, before, why):
    stands, _ = judged(offer, before)
    assert not stands["reproduced"] and not stands["reproduction"] and why in stands["reason"]


def test_an_earlier_command_cannot_arrange_the_outcome(judged):
    plant = Call("run", {"command": "touch planted /tmp/planted ~/planted"})
    check = "test ! -e planted -a ! -e /tmp/planted -a ! -e ~/planted"
    assert "passes on the changed code" in judged({"command": check}, first=plant)[0]["reason"]


def test_the_comment_shows_the_test(playrunner, model, tmp_path):
    model.answer = offering(OFFER)
    with GitHub(tmp_path / "github") as github:
        pull = github.project("acme/shop", {"a.py": OLD}).pull({"a.py": NEW})
        playrunner.review("acme/shop#1", "--post", env=github.env)
    [thread] = [it.body for it in pull.all_comments if "Reproduction" in it.body]
    assert TEST["content"] in thread and "`tests/test_last.py`" in thread
    assert "$ " + OFFER["command"] in thread


def test_a_lens_reads_a_dependency_and_cannot_run_anything(playrunner, repo, model, index):
    calls = [
        Call("read_dependency", {"path": "slug.py", "start_line": 2}),
        Call("read_dependency", {"path": "packages", "pattern": "def slug"}),
        Call("read_dependency", {"path": "'; echo $(id) '"}),
        Call("run", {"command": "id"}),
    ]
    got = []

    def answer(stage, request):
        if stage == "review":
            got[:] = results(request)
            if len(got) < len(calls):
                return calls[len(got)]
        return {"findings": []}

    model.answer = answer
    repo.commit({**project(index), "CHECKLIST.md": ""})
    repo.commit({"a.py": NEW})
    summary(playrunner, "--repo", repo, "-e", "review_lens_max_turns=6")
    read, searched, odd, ran = got
    assert "2:    return text.lower()" in read and "def slug" not in read
    assert "packages/slug.py:1:def slug" in searched
    assert "nothing installed" in odd and "uid=" not in odd and "not available" in ran


def test_without_a_sandbox_a_model_hears_of_none_of_this(playrunner, repo, model):
    repo.commit({"a.py": OLD})
    repo.commit({"a.py": NEW})
    model.answer = offering(OFFER)
    playrunner.review("--repo", repo, code=2)
    sent = str(model.requests("verify"))
    assert "reproduction" not in sent and "read_dependency" not in sent
