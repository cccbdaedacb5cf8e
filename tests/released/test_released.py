"""What users stored with a release opens whole today. `freeze.py` made each `v*` folder."""

import contextlib
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from support.forge_flaws import FLAWS, missing, source
from support.procedure_project import core
from support.released import AGENT_FILES, WORK, Setting
from support.stub_model import finding, reporting


@pytest.fixture(params=sorted(Path(__file__).parent.glob("v*")), ids=lambda path: path.name)
def thaw(request, tmp_path):
    with contextlib.ExitStack() as stack:

        def copy(scene):
            shutil.copytree(request.param / scene, tmp_path / "work")
            # Git keeps no modes, and a key that others can read is refused.
            for key in (tmp_path / "work").rglob("journal.key"):
                key.chmod(0o600)
            return stack.enter_context(Setting(tmp_path / "work"))

        yield copy


def holds(new, old):
    """Whether `new` has all that `old` has. Formats may gain fields."""
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def ids(findings):
    return sorted((each["finding_id"], each["fingerprint"]) for each in findings)


@pytest.fixture
def stored(thaw):
    setting = thaw("review")
    setting.repo = setting.restore_repository("shop")
    [summary] = setting.path.rglob("summary.json")
    setting.directory = WORK / summary.parent.relative_to(setting.path)
    setting.summary = json.loads(summary.read_text())
    assert len(setting.summary["findings"]) == 2
    return setting


def test_a_stored_review_replays_as_it_was_stored(stored):
    replayed = stored.review("--replay", stored.directory, code=2)
    assert holds(replayed["findings"], stored.summary["findings"])
    assert holds(replayed["coverage"], stored.summary["coverage"])
    assert (replayed["verdict"], stored.model.calls) == ("NEEDS_CHANGES", [])
    assert "recorded with other prompts" in replayed["notes"][-1]


def test_a_stored_review_is_repeated_with_today_s_prompts_and_its_record_is_kept(stored):
    record = (stored.outside(stored.directory) / "calls.jsonl").read_bytes()
    again = stored.review("--repo", WORK / "shop", code=2)
    assert ids(again["findings"]) == ids(stored.summary["findings"])
    assert record in [path.read_bytes() for path in stored.path.rglob("calls*.jsonl")]


def test_the_next_review_continues_a_stored_one(stored):
    lines = source(length=30, race=12, leak=20)["app.py"]
    stored.repo.commit({"app.py": lines.replace("setting_16 = 16", "setting_16 = 0")})
    known = [(f["line"], f["evidence"], f["description"]) for f in stored.summary["findings"]]
    again = [finding("app.py", line, code, description=text) for line, code, text in known]
    stored.model.answer = reporting(*again)
    following = stored.review("--repo", WORK / "shop", code=2)
    assert ids(following["findings"]) == ids(stored.summary["findings"])
    assert FLAWS["race"] in stored.model.prompt("review")


@pytest.mark.parametrize("damage", ["not json", '{"type": "reply"}', '{"type": "re'])
def test_an_unreadable_line_of_a_record_is_named(stored, damage):
    record = stored.outside(stored.directory) / "calls.jsonl"
    lines = record.read_text().splitlines()
    record.write_text("\n".join([*lines[:3], damage, *lines[3:], ""]))
    done = stored("review", "--replay", stored.directory, code=1)
    assert "calls.jsonl, line 4" in " ".join((done.stdout + done.stderr).split())


def test_an_evaluation_replays_runs_again_and_compares(thaw):
    setting = thaw("evaluation")
    setting.restore_repository("shop")
    report = json.loads((setting.path / "run/report.json").read_text())
    figures = {name: report[name] for name in ("precision", "recall", "f1", "failed")}
    assert figures == {"precision": 0.5, "recall": 0.5, "f1": 0.5, "failed": 0}
    shutil.copytree(setting.path / "run", setting.path / "first")
    for how, asks in (("--replay", False), ("--output", True)):
        done = setting("eval", "cases.jsonl", how, "run", "--format", "json")
        assert holds(json.loads(done.stdout), figures) and bool(setting.model.calls) == asks
    assert "50" in setting("eval", "compare", "first", "run").stdout


@pytest.fixture
def posted(thaw):
    setting = thaw("pull_request")
    setting.pull = setting.restore_pull()
    return setting


def fates(target):
    return {each["description"]: bool(each.get("dismissed")) for each in target["findings"]}


def test_a_comment_s_state_keeps_its_blocker_and_its_dismissal(posted):
    posted.model.answer = missing
    target = posted.review(posted.pull.url, "--post")
    assert fates(target) == {FLAWS["race"]: False, FLAWS["leak"]: True}
    assert target["verdict"] == "NEEDS_CHANGES"
    assert (len(posted.pull.comments), len(posted.pull.inline)) == (1, 3)
    assert posted.pull.statuses[-1] == "failure"


def test_a_comment_s_state_and_a_clone_are_carried_to_the_next_push(posted):
    with tarfile.open(posted.path / "clones.tar.gz") as archive:
        archive.extractall(posted.path, filter="data")
    clones = posted.path / "home/.cache/playrunner"
    packs = set(clones.rglob("*.pack"))
    posted.pull.push({"README.md": "A shop.\n"})

    target = posted.review(posted.pull.url, "--post")
    assert fates(target) == {FLAWS["race"]: False, FLAWS["leak"]: True}
    [summary] = posted.pull.comments
    assert FLAWS["zero"] in summary.body, "what was fixed earlier is still listed"
    assert (len(posted.pull.inline), posted.pull.statuses) == (3, ["failure"])
    assert len(list(clones.rglob("repo.git"))) == 1 and packs <= set(clones.rglob("*.pack"))


@pytest.fixture
def journals(thaw):
    setting = thaw("journals")
    setting.use_ansible()
    return setting


def test_a_finished_journal_verifies_and_reads(journals):
    journals("procedure", "verify", "finished")
    log = journals("procedure", "log", "finished").stdout
    assert 'approve "Deploy" by operator' in log and "change 4711" in log
    assert "echo deploy v7" in journals("procedure", "log", "finished", "--step", "2").stdout


def test_a_held_journal_is_approved_and_resumed(journals):
    journals("procedure", "approve", "held")
    journals("procedure", "resume", "held")
    assert journals.effects == ["deploy v7"]
    journals("procedure", "verify", "held")


def test_a_held_journal_resumes_with_an_ansible_that_is_installed_elsewhere(journals):
    journals.env["PATH"] = f"{core('oldest')}:{journals.env['PATH']}"
    journals("procedure", "approve", "held")
    journals("procedure", "resume", "held")
    assert journals.effects == ["deploy v7"]


def test_a_held_job_is_carried_on_from_its_artifact(journals):
    artifacts = json.loads((journals.path / "artifacts.json").read_text())
    journals.job(2, 0, playrunner_decision="approve", **artifacts)
    assert journals.effects == ["deploy v7"]


def test_an_agent_installation_updates_and_is_undone_exactly(thaw):
    setting = thaw("agent_install")
    setting("agent", "update")
    setting("agent", "uninstall")
    home = setting.path / "home"
    left = {str(p.relative_to(home)): p.read_text() for p in home.rglob("*") if p.is_file()}
    assert left == AGENT_FILES
