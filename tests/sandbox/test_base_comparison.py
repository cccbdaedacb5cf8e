"""Checklist commands beside the base: regressions, what blocks nobody, and analysers' results."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import tools
from support.binary import wait_until
from support.environments import checklist, outcomes, summary
from support.forge_stand_in import GitHub
from support.stub_model import finding, reporting


def places(found):
    return [(it["rule_id"], it["severity"], it["file"], it["line"]) for it in found["findings"]]


def test_each_kind_of_failure_is_told_apart(review, repo):
    commands = [
        "false",
        "no-such-tool",
        "python3 -m no_such_tool",
        "./verify.sh",
        "sh hang.sh",
        "grep -q good state",
        "echo broken >state; rm hang.sh",
        "test -e hang.sh",
    ]
    repo.write({"verify.sh": "#!/bin/sh\n"})
    (repo.path / "verify.sh").chmod(0o755)
    repo.commit({"state": "a\nb\ngood\n", "hang.sh": "", **checklist(*commands)})
    repo.commit({"state": "a\nb\nbad\n", "hang.sh": "sleep 987", "verify.sh": None})
    found = review(code=2, review_checklist_timeout=2)
    told = ["old_failure", "missing_tool", "missing_tool", *["regression"] * 3, "pass", "pass"]
    assert outcomes(found) == told and found["verdict"] == "NEEDS_CHANGES"
    assert [it["reproduction"]["command"] for it in found["findings"]] == commands[3:6]
    assert all("names no place" in it["description"] for it in found["findings"])
    assert not found["guardian_scan"]["forced_needs_changes"]


def test_warnings_do_not_push_a_failed_test_out_of_the_output(review, repo):
    repo.commit(checklist("seq 9999; echo the failed test; seq 9999 >&2; test ! -e new"))
    repo.commit({"new": ""})
    assert "the failed test" in review(code=2)["findings"][0]["reproduction"]["output"]


def test_a_flaky_command_blocks_nobody(gateway, review, repo):
    # Sandboxes share nothing, so the test itself tells each run on the head how to end.
    wait = "test ! -e new || { until test -e /tmp/verdict; do sleep 0.05; done; sh /tmp/verdict; }"
    repo.commit(checklist(wait))
    repo.commit({"new": ""})
    with ThreadPoolExecutor() as pool:
        running, seen = pool.submit(review), set()
        for verdict in ["exit 1", "exit 0"]:
            heads = lambda: set(gateway.directory.glob("sandboxes/*/tmp/work/tree/new")) - seen  # noqa: E731
            [head] = wait_until(heads)
            seen.add(head)
            (head.parents[2] / "next").write_text(verdict)
            (head.parents[2] / "next").rename(head.parents[2] / "verdict")
        found = running.result()
    assert outcomes(found) == ["flaky"] and found["findings"] == []


def test_a_passing_checklist_never_runs_on_the_base(gateway, review, repo):
    repo.commit(checklist("echo one", "echo two"))
    repo.commit({"new": ""})
    assert outcomes(review()) == ["pass"] * 2 and len(gateway.calls("CreateSandbox")) == 2


def test_a_new_dependency_is_no_regression_and_excuses_no_other(review, repo):
    files = {"a.py": "", "b.py": "", "requirements.txt": ""}
    repo.commit({**files, **checklist("python3 a.py", "python3 b.py")})
    repo.commit({"a.py": "import left_pad", "b.py": "\n1 / 0", "requirements.txt": "left-pad"})
    found = review(code=2)
    assert outcomes(found) == ["needs_dependencies", "regression"]
    assert places(found) == [("CHECK-001", "Major", "b.py", 2)]
    assert "old dependencies" in found["findings"][0]["description"]


@pytest.mark.parametrize(
    "change",
    [
        {"a.py": "import jsno", "pyproject.toml": '[project]\nversion = "2"\n# A remark\n'},
        {"a.py": "import jsno", "requirements-docs.txt": "sphinx\n"},
        {"own.py": None, "renamed.py": "NAME = 1\n", "requirements.txt": "left-pad\n"},
        {"own.py": "OTHER = 1\n", "requirements.txt": "left-pad\n"},
    ],
    ids=["a new version", "an unused file", "a moved module", "a removed name"],
)
def test_an_edited_manifest_excuses_no_broken_import_of_the_change_s_own(review, repo, change):
    files = {"a.py": "from own import NAME\n", "own.py": "NAME = 1\n", "requirements.txt": ""}
    repo.commit(
        {**files, "pyproject.toml": '[project]\nversion = "1"\n'} | checklist("python3 a.py")
    )
    repo.commit(change)
    assert outcomes(review(code=2)) == ["regression"]


def test_a_checklist_without_commands_is_pointed_out(playrunner, review, repo):
    repo.commit({"CHECKLIST.md": "``\nfalse\n``\n"})
    repo.commit({"a.py": ""})
    assert any("CHECKLIST.md has no commands" in note for note in review()["notes"])
    assert "has no commands" in playrunner("init", cwd=repo.path, code=1).stderr


def test_the_programs_that_run_without_a_sandbox_are_compared_too(playrunner, repo):
    repo.commit({"LICENSE": "Apache\n", **checklist("grep -q Apache LICENSE", "test -e absent")})
    repo.commit({"LICENSE": "Mine\n"})
    [target] = playrunner.review("--repo", repo, "--provider=rules", code=2)["targets"]
    assert places(target) == [("CHECK-001", "Major", "LICENSE", 1)]


def test_a_regression_stands_until_its_command_passes(playrunner, review, model, tmp_path):
    with GitHub(tmp_path / "github") as github:
        playrunner.env.update(github.env)
        files = {"a.py": "x = 1\n", "requirements.txt": "", **checklist("python3 a.py")}
        pull = github.project("acme/shop", files).pull({"a.py": "x = 1 / 0\n"})

        def again(*options, files=None, code=0):
            if files:
                pull.push(files)
            return summary(playrunner, "acme/shop#1", "--post", *options, code=code)

        [first] = again()["findings"]
        [thread] = [it.body for it in pull.all_comments if "CHECK-001" in it.body]
        assert "$ python3 a.py" in thread and "ZeroDivisionError" in thread
        assert not model.requests("verify")
        [moved] = again(files={"a.py": "\n\nx = 2 / 0\n", "requirements.txt": "a"})["findings"]
        assert (moved["fingerprint"], moved["line"]) == (first["fingerprint"], 3)
        assert any("ran on the old dependencies" in it.body for it in pull.all_comments)
        broken = ["-e", "{sandbox_policy: {filesystem: {read_only: [/absent]}}}"]
        unchecked = again(*broken, files={"a.py": "x = 3\n"}, code=1)
        assert unchecked["verdict"] == "NEEDS_CHANGES" and unchecked["fixed"] == []
        mended = again()
        assert mended["verdict"] == "READY_FOR_HUMAN_REVIEW" and len(mended["fixed"]) == 1


@pytest.fixture
def linters():
    """Variables that put the real ruff and ansible-lint into bubblewrap."""
    bin = tools.venv("lint")
    python = (bin / "python").resolve().parents[1]
    return {
        "sandbox_policy": {"filesystem": {"read_only": [str(bin.parent), str(python)]}},
        "env": {"PATH": f"{bin}:/usr/local/bin:/usr/bin:/bin"},
    }


RUFF = "ruff check --isolated --select F --output-format sarif"


@pytest.mark.parametrize(
    "command", [RUFF, f"{RUFF} --exit-zero -o ruff.sarif", f"{RUFF} >/tmp/a.sarif"]
)
def test_only_an_analysers_new_results_are_findings(review, repo, linters, command):
    old = "import os\nimport sys\n\nprint(sys.argv, missing)\n" + "pass\n" * 20
    repo.commit({"a b.py": old, "moved.py": old + "# moved\n", **checklist(command)})
    edited = "# One more line.\n" + old.replace("sys.argv, ", "") + "print(missing)\n"
    repo.commit({"a b.py": edited, "moved.py": None, "lib/moved.py": old + "# moved\n"})
    found = review(**linters)
    assert sorted(places(found)) == [
        ("ruff/F401", "Minor", "a b.py", 3),
        ("ruff/F821", "Minor", "a b.py", 26),
    ]
    assert "6 results, 2 new" in found["checklist"]["results"][0]["output"]


@pytest.mark.exhaustive
def test_an_analyser_that_the_change_breaks_is_one_blocker(review, repo, linters):
    play = "---\n- name: Play\n  hosts: localhost\n  tasks:\n    - name: Wait\n      {}: {{}}\n"
    lint = checklist("ansible-lint --offline -f sarif site.yml")
    repo.commit({"site.yml": play.format("ansible.builtin.ping"), **lint})
    repo.commit({"site.yml": play.format("ping")})
    found = review(code=2, **linters)
    assert places(found) == [("CHECK-001", "Major", "site.yml", 6)]
    assert "ansible-lint/fqcn" in found["findings"][0]["description"]


def test_a_clean_analyser_that_now_fails_blocks_at_its_first_result(review, repo, linters):
    repo.commit({"a.py": "", **checklist(RUFF)})
    repo.commit({"a.py": "import os\nimport sys\n"})
    found = review(code=2, **linters)
    assert places(found) == [("CHECK-001", "Major", "a.py", 1), ("ruff/F401", "Minor", "a.py", 2)]


def log(*lines):
    def result(line):
        place = {"artifactLocation": {"uri": "a.py"}, "region": {"startLine": line}}
        text = "The value is used without a check."
        return {
            "ruleId": "R1",
            "message": {"text": text},
            "locations": [{"physicalLocation": place}],
        }

    run = {"tool": {"driver": {"name": "lint"}}, "results": list(map(result, lines))}
    return json.dumps({"version": "2.1.0", "runs": [run]})


def test_models_are_told_of_the_results_and_a_replay_has_them(playrunner, review, repo, model):
    repo.commit({"a.py": "", "log": log(), **checklist("cat log # sarif")})
    repo.commit({"a.py": "print(value.size)\n", "log": log(1, 10**15)})
    model.answer = reporting(finding("a.py", 1, "print(value.size)", severity="Minor"))
    found = summary(playrunner, "--repo", repo)
    assert "a.py:1: lint/R1: The value" in model.prompt("review")
    assert [it["source"] for it in found["findings"]] == ["checks"] * 2
    replay = ["--replay", Path(found["findings_path"]).parent]
    assert playrunner.review(*replay)["targets"][0]["findings"] == found["findings"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("head -c 90 log", "malformed"),
        ("echo '[' >out.sarif", "malformed"),
        ("sed 's/: 1}/: -1}/' log", "malformed"),
        ("head -c 60 log; head -c 40000000 /dev/zero", "larger than 16 MiB"),
        ("head -c 40000000 /dev/zero >out.sarif", "larger than 16 MiB"),
    ],
)
def test_bad_sarif_is_a_gap_and_the_findings_are_kept(
    playrunner, review, repo, model, command, cause
):
    repo.commit({"log": log(1), **checklist(command, "true")})
    repo.commit({"a.py": "print(value.size)\n"})
    model.answer = reporting(finding("a.py", 1, "print(value.size)", severity="Minor"))
    found = summary(playrunner, "--repo", repo, code=1)
    [gap] = found["gaps"]
    assert "SARIF" in gap and cause in gap
    assert len(found["findings"]) == 1 and outcomes(found) == ["pass"] * 2


def test_a_locked_environment_is_the_policy_s(review, repo, tmp_path):
    policy = tmp_path / "policy.yml"
    policy.write_text("environment: {setup: touch ~/theirs}\nlocked: environment\n")
    own = {".playrunner.yml": "environment: {setup: touch ~/ours}\n"}
    repo.commit(own | checklist("test -e ~/theirs", "test ! -e ~/ours"))
    repo.commit({"a.py": ""})
    assert outcomes(review(review_policy=str(policy))) == ["pass", "pass"]
