"""What is reviewed, in repositories and git configurations as people have them."""

import os
import subprocess

import pytest

from support.binary import BINARY
from support.repos import IDENTITY, Repo
from support.reviews import commit_defect, github_token, reviewed

LEAK = f'TOKEN = "{github_token()}"\n'


def files(playrunner, repo, *args, **options):
    return reviewed(playrunner, repo, *args, **options)["coverage"]["reviewed"]


def snapshot(repo):
    paths = [path for path in repo.path.rglob("*") if path.is_file()]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def test_with_no_key_the_last_commit_gets_the_rules(playrunner, repo):
    commit_defect(repo)
    done = playrunner("review", cwd=repo.path)
    assert "RULES_PASSED" in done.stdout
    assert "ANTHROPIC_API_KEY" in done.stderr


def test_ci_with_no_key_is_an_error(playrunner, repo):
    commit_defect(repo)
    done = playrunner("review", cwd=repo.path, env={"CI": "true"}, code=1)
    assert "--provider rules" in done.stderr


def test_root_merge_range_base_and_branch(playrunner, repo):
    root = repo.commit({"root.txt": "1\n"})
    repo.git("checkout", "-qb", "topic/x")
    repo.commit({"one.txt": "1\n"})
    repo.commit({"two.txt": "2\n"})
    repo.git("checkout", "-q", "main")
    repo.commit({"main.txt": "3\n"})
    assert files(playrunner, repo, "--sha", root) == ["root.txt"]
    assert files(playrunner, repo, "--sha", f"{root}..topic/x") == ["one.txt", "two.txt"]
    assert files(playrunner, repo, "--base", "main", "--sha", "topic/x") == ["one.txt", "two.txt"]

    (audit,) = playrunner.review("--branch", repo, "-e", "branch_review_branch=topic/x")["targets"]
    assert audit["target"] == "local/project#topic/x"
    assert audit["coverage"]["reviewed"] == ["one.txt", "root.txt", "two.txt"]

    (playrunner.home / "topic/x").mkdir(parents=True)
    assert files(playrunner, repo, "--branch", "topic/x") == audit["coverage"]["reviewed"]
    here = ["--branch", ".", "-e", "branch_review_branch=topic/x"]
    assert reviewed(playrunner, repo, *here)["target"] == audit["target"]

    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "topic/x")
    assert files(playrunner, repo) == ["one.txt", "two.txt"]
    empty = reviewed(playrunner, repo, "--sha", "HEAD..HEAD")
    assert (empty["verdict"], empty["range_empty"], empty["score"]) == (
        "NOTHING_TO_REVIEW",
        True,
        None,
    )


def test_staged_reads_the_index_and_writes_nothing(playrunner, repo):
    repo.write({"first.py": "a = 1\n"})
    repo.git("add", ".")
    assert files(playrunner, repo, "--staged") == ["first.py"]
    repo.commit()
    repo.write({"first.py": LEAK, "later.py": "b = 2\n"})
    repo.git("add", "first.py")
    repo.git("add", "--intent-to-add", "later.py")
    repo.write({"first.py": "a = 2\n"})
    before = snapshot(repo)
    target = reviewed(playrunner, repo, "--staged", code=2)
    assert [f["rule_id"] for f in target["findings"]] == ["SECRET-001"]
    assert target["coverage"]["reviewed"] == ["first.py"]
    assert snapshot(repo) == before


@pytest.mark.parametrize("how", [["-a"], ["a.py"]])
@pytest.mark.parametrize("linked", [False, True])
def test_a_hook_sees_what_is_being_committed(playrunner, repo, tmp_path, how, linked):
    repo.commit({"a.py": "a = 1\n", "sub/b.py": ""})
    hook = repo.path / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\nexec {BINARY} review --staged --repo sub\n")
    hook.chmod(0o755)
    directory = tmp_path / "linked" if linked else repo.path
    if linked:
        repo.git("worktree", "add", "-q", directory)

    def commit(content):
        (directory / "a.py").write_text(content)
        command, env = ["git", "commit", "-m", "x", *how], {**playrunner.env, **IDENTITY}
        return subprocess.run(command, cwd=directory, env=env, capture_output=True, text=True)

    refused = commit(LEAK)
    assert refused.returncode == 1 and "SECRET-001" in refused.stderr
    assert commit("a = 2\n").returncode == 0


def test_a_hooks_variables_do_not_redirect_another_repository(playrunner, repo, tmp_path):
    repo.commit({"wanted.txt": "1\n"})
    other = Repo(tmp_path / "other")
    other.commit({"other.txt": "1\n"})
    env = {"GIT_DIR": other.path / ".git", "GIT_INDEX_FILE": ".git/index"}
    assert files(playrunner, repo, cwd=other.path, env=env) == ["wanted.txt"]


def test_no_configuration_runs_a_program_or_hides_a_line(playrunner, model, repo, tmp_path):
    attributes = "*.py -diff filter=x export-ignore linguist-generated\n*.txt diff=x\n"
    repo.commit({".gitattributes": attributes, "CHECKLIST.md": "```\ngit status\n```\n"})
    repo.commit({"a.py": "hidden_by_attribute = 1\n", "b.txt": "converted\n"})
    trap = f"sh -c 'touch {tmp_path}/ran; cat'"
    settings = {
        **dict.fromkeys(["diff.external", "diff.x.textconv", "core.fsmonitor", "core.pager"], trap),
        **dict.fromkeys(["filter.x.clean", "filter.x.smudge"], trap),
        **dict.fromkeys(["diff.noprefix", "diff.relative", "log.showSignature"], "true"),
        "color.ui": "always",
        "diff.ignoreSubmodules": "all",
        "i18n.logOutputEncoding": "UTF-16",
    }
    repo.write({"sub/c.py": "staged = 1\n"})
    repo.git("add", ".")
    for name, value in settings.items():
        repo.git("config", name, value)
    playrunner("review", cwd=repo.path / "sub")
    playrunner("review", "--staged", cwd=repo.path / "sub")
    assert all(f"+{text}" in model.prompt("review") for text in ("hidden_by", "conver", "staged"))
    assert not (tmp_path / "ran").exists()


def test_bare_sha256_partial_detached_and_foreign_repositories(playrunner, tmp_path):
    source = Repo(tmp_path / "source", "--object-format=sha256")
    source.commit({"a.txt": "1\n"})
    assert files(playrunner, source) == ["a.txt"]
    source.commit({"a.txt": "2\n"})
    source.git("config", "uploadpack.allowFilter", "true")
    source.git("clone", "-q", "--bare", ".", tmp_path / "bare: one.git")
    source.git("clone", "-q", "--filter=blob:none", f"file://{source}", tmp_path / "partial")
    source.git("checkout", "-q", "--detach")
    assert reviewed(playrunner, tmp_path / "bare: one.git")["target"].startswith("bare: one#")
    in_bare = playrunner("review", "--staged", cwd=tmp_path / "bare: one.git", code=1)
    assert "nothing staged" in in_bare.stderr
    assert files(playrunner, tmp_path / "partial") == ["a.txt"]
    assert reviewed(playrunner, source)["branch"] == "HEAD"
    foreign = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}
    assert files(playrunner, source, "--force", env=foreign) == ["a.txt"]


def test_odd_file_names_are_reviewed_and_stay_text(playrunner, model, repo):
    names = ["sp ace.py", "ünï.py", 'q"uote.py', "-dash.py", "new\nline\x1b[2J.py"]
    repo.commit({**dict.fromkeys(names, LEAK), os.fsdecode(b"latin\xe9.py"): LEAK})
    done = playrunner("review", "--repo", repo, "--full", code=2)
    assert "6 files reviewed, 6 findings" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr + model.prompt("review")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--sha", "nope"], "`nope` does not name a commit"),
        (["--sha", "@{upstream}"], "does not name a commit"),
        (["--sha=--all"], "does not name a commit"),
        (["--sha", ""], "--sha is empty"),
        (["--sha", "HEAD~1...HEAD"], "three dots"),
        (["--sha", "HEAD..HEAD~1"], "not an ancestor"),
        (["--base", "nope"], "`nope` does not name a commit"),
        (["--repo", "/"], "not a git repository"),
        (["--repo", "missing"], "not a git repository"),
        (["--staged", "--commit"], "cannot be used with"),
        (["--replay", "."], "holds no recorded review"),
    ],
)
def test_bad_targets_exit_1_and_name_the_cause(playrunner, repo, args, message):
    commit_defect(repo)
    assert message in playrunner("review", *args, cwd=repo.path, code=1).stderr


def test_the_edge_of_a_shallow_clone_is_not_a_root_commit(playrunner, repo, tmp_path):
    commit_defect(repo)
    repo.git("clone", "-q", "--depth=1", f"file://{repo}", tmp_path / "shallow")
    assert "too shallow" in playrunner("review", cwd=tmp_path / "shallow", code=1).stderr


def test_an_empty_repository_and_a_conflict_say_what_to_do(playrunner, repo):
    assert "no commits yet" in playrunner("review", cwd=repo.path, code=1).stderr
    repo.commit({"a": "1\n"})
    blob = repo.git("rev-parse", "HEAD:a")
    repo.git("update-index", "--index-info", input=f"100644 {blob} 2\tb\n")
    assert "unresolved conflicts" in playrunner("review", "--staged", cwd=repo.path, code=1).stderr
