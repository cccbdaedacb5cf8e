"""Work that is in no commit."""

import pytest


def stored(repo):
    files = (path for path in (repo.path / ".git").rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files}


@pytest.fixture
def work(repo):
    files = {
        name: "a = 1\n" for name in ("staged.py", "edited.py", "gone.py", "same.py", "was_file")
    }
    repo.commit(files | {".gitignore": "*.log\n", ".gitattributes": "*.py filter=spy\n"})
    repo.git("checkout", "-qb", "topic")
    repo.commit({"committed.py": "committed = True\n"})
    repo.write({"staged.py": "a = 2\n"})
    repo.git("add", "staged.py")
    repo.write({"edited.py": "a = 3\n", "gone.py": None, "was_file": None, "debug.log": "x\n"})
    repo.write({"new dir/né w.py": "fresh = True\n", "was_file/inner.py": "inner = 4\n"})
    repo.git("init", "-q", "nested")
    repo.git("config", "filter.spy.clean", f"touch {repo.path.parent}/ran; cat")
    return repo


def test_all_of_it_is_reviewed_and_nothing_is_touched(playrunner, model, work):
    before = stored(work)
    [target] = playrunner.review("--uncommitted", cwd=work.path)["targets"]
    changed = {
        "staged.py",
        "edited.py",
        "gone.py",
        "new dir/né w.py",
        "was_file",
        "was_file/inner.py",
    }
    assert set(target["diff_stats"]) == changed and "fresh = True" in model.prompt("review")
    assert "uncommitted" not in target
    [branch] = playrunner.review("--uncommitted", "--base", "main", cwd=work.path)["targets"]
    assert set(branch["diff_stats"]) == changed | {"committed.py"}
    assert stored(work) == before and not (work.path.parent / "ran").exists()

    model.calls.clear()
    assert playrunner.review("--uncommitted", cwd=work.path)["targets"][0]["cache_hit"]
    playrunner.review("--replay", branch["run_dir"], cwd=work.path)
    assert not model.calls


def test_before_the_first_commit(playrunner, model, repo):
    repo.write({"app.py": "a = 1\n"})
    [target] = playrunner.review("--uncommitted", cwd=repo.path)["targets"]
    assert target["coverage"]["reviewed"] == ["app.py"]
