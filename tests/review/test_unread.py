"""Nothing unread is called clean, and nothing of one repository reaches another's review."""

import json
import shutil

import pytest

from support.repos import Repo
from support.reviews import by_stage, commit_defect, division, github_token, reviewed
from support.stub_model import Call, finding, reporting, results

FORMATS = ["text", "agent", "json", "yaml", "markdown", "html", "sarif", "codequality"]


@pytest.mark.parametrize(
    ("encoding", "old", "new"), [("latin-1", "Müller", "Möller"), ("cp1251", "да", "не")]
)
def test_bytes_that_are_not_utf8_are_compared_and_shown(
    playrunner, model, repo, encoding, old, new
):
    for name in (old, new):
        repo.commit({"owner.py": f'owner = "{name}"\n'.encode(encoding)})
    target = reviewed(playrunner, repo)
    assert target["diff_stats"]["owner.py"] == {"additions": 1, "deletions": 1}
    for sign, name in (("-", old), ("+", new)):
        shown = "".join(chr(b) if b < 128 else f"<0x{b:02X}>" for b in name.encode(encoding))
        assert f'{sign}owner = "{shown}"' in model.prompt("review")


def test_a_finding_can_quote_such_a_line(playrunner, model, repo):
    repo.commit({"README.md": "Owners.\n"})
    repo.commit({"owner.py": 'owner = "Möller"\n'.encode("latin-1")})
    model.answer = reporting(finding("owner.py", 1, 'owner = "M<0xF6>ller"'))
    assert reviewed(playrunner, repo, code=2)["findings"][0]["grounded"]


def test_a_change_of_line_endings_alone_is_shown(playrunner, model, repo):
    repo.commit({"run.sh": "cd /srv\nrm -r old\n"})
    repo.commit({"run.sh": "cd /srv\nrm -r old\r\n"})
    reviewed(playrunner, repo)
    assert "the line above ends in CRLF" in model.prompt("review")


@pytest.mark.parametrize(
    ("path", "text"),
    [("a.py", '# coding: shift_jis\nname = "表"\n'), ("A.java", 'class A { String a = "表"; }\n')],
)
def test_valid_shift_jis_is_no_syntax_error(playrunner, repo, path, text):
    repo.commit({"README.md": "Names.\n"})
    repo.commit({path: text.encode("shift_jis")})
    assert reviewed(playrunner, repo, "--provider=rules")["findings"] == []


def test_settings_that_are_not_text_are_an_error_that_names_the_place(playrunner, model, repo):
    repo.commit({".playrunner.yml": "ignore:\n  - Köln/\n".encode("latin-1")})
    repo.commit({"a.py": "a = 1\n"})
    errors = playrunner("review", "--repo", repo, "--json", code=1).stderr
    assert ".playrunner.yml" in errors and "line 2, column 6" in errors
    variables = playrunner.home / "vars.yml"
    variables.write_bytes("review_extra_notes: Köln\n".encode("latin-1"))
    errors = playrunner("review", "--repo", repo, "-e", f"@{variables}", code=1).stderr
    assert f"{variables}: line 1, column 22" in errors and not model.calls


def test_a_submodule_is_omitted_with_its_two_commits(playrunner, model, repo):
    old, new = "1" * 40, "2" * 40
    for commit in (old, new):
        repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},lib")
        repo.git("commit", "-qm", "Move lib")
    target = reviewed(playrunner, repo)
    reason = f"submodule moved from {old} to {new}"
    assert target["coverage"] == {"reviewed": [], "omitted": [{"path": "lib", "reason": reason}]}
    assert target["verdict"] == "NOTHING_TO_REVIEW"


@pytest.mark.parametrize("options", [(), ("--base", "HEAD~")], ids=["commit", "base"])
def test_uncommitted_changes_are_said_to_be_unreviewed(playrunner, model, repo, options):
    commit_defect(repo)
    assert "uncommitted" not in reviewed(playrunner, repo, *options)
    repo.write({"stats.py": "mean = 1 / 0\n", "new.py": "new = 1\n"})
    for format in FORMATS[:-1]:
        shown = playrunner("review", "--repo", repo, *options, "--format", format).stdout
        assert "uncommitted changes in stats.py, new.py were not reviewed" in shown, format
    assert "uncommitted" not in reviewed(playrunner, repo, "--sha", "HEAD~")


@pytest.mark.parametrize("format", FORMATS)
def test_every_report_shows_what_did_not_block(playrunner, model, repo, format):
    repo.commit({"CHECKLIST.md": "```\ngrep absent app.py\n```\n"})
    repo.commit({"app.py": f'port = 1\ntoken = "{github_token()}"  # playrunner:allow\n'})
    withdrawn = {
        "severity": "Critical",
        "description": "The port is taken",
        "fix": "No fix needed.",
    }
    model.answer = by_stage(review=[finding("app.py", 1, "port = 1", **withdrawn)])
    shown = playrunner("review", "--repo", repo, "--format", format).stdout
    for text in ("grep absent app.py", "fail", "The port is taken", "GitHub"):
        assert text in shown
    assert github_token() not in shown


class TestHistoryBelongsToARepository:
    def namesake(self, tmp_path, owner, origin):
        repo = Repo(tmp_path / owner / "api")
        repo.commit({"OWNER": owner})
        commit_defect(repo)
        if origin:
            repo.git("remote", "add", "origin", f"https://forge.example/{owner}/api.git")
        return repo

    @pytest.mark.parametrize("origin", [False, True], ids=["no remote", "a remote"])
    def test_and_not_to_its_folders_name(self, playrunner, model, tmp_path, origin):
        client, public = (self.namesake(tmp_path, name, origin) for name in ("client-a", "oss"))
        model.answer = reporting(division(description="A secret of the client."))
        reviewed(playrunner, client, code=2)
        model.answer = by_stage()
        model.calls.clear()
        reviewed(playrunner, public)
        assert "A secret of the client" not in model.prompt("review")

        client.commit({"more.py": "more = 1\n"})
        reviewed(playrunner, client)
        assert "A secret of the client" in model.prompt("review")

    def test_wherever_it_is_checked_out(self, playrunner, model, tmp_path):
        repo = self.namesake(tmp_path, "client-a", origin=False)
        model.answer = reporting(division())
        reviewed(playrunner, repo, code=2)
        moved = shutil.move(repo.path, tmp_path / "api")
        assert reviewed(playrunner, moved, code=2)["cache_hit"]


def test_a_blobless_clone_is_filled_by_one_fetch(playrunner, model, repo, tmp_path):
    for version in (1, 2):
        repo.commit({f"m{n}.py": f"value_{n} = {version}\n" for n in range(30)})
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = tmp_path / "clone"
    repo.git("clone", "-q", "--filter=blob:none", "--no-checkout", f"file://{repo}", clone)
    packs = len([*clone.glob(".git/objects/pack/*.pack")])
    assert len(reviewed(playrunner, clone)["coverage"]["reviewed"]) == 30
    assert len([*clone.glob(".git/objects/pack/*.pack")]) == packs + 1


def test_a_limit_in_bytes_counts_bytes(playrunner, model, repo):
    repo.commit({"REVIEW.md": "規則\n" * 9000, "long.py": ("語" * 300 + "\n") * 300})
    repo.commit({"a.py": "a = 1\n"}, "説明" * 9000)
    reading = Call("read_file", {"path": "long.py"})
    model.answer = by_stage(explore=lambda asked: [] if results(asked) else reading)
    reviewed(playrunner, repo, "-ereview_explore_max_turns=2")
    first = json.dumps(model.requests("review")[0], ensure_ascii=False)
    assert 15_000 < first.count("規則") * len("規則\n".encode()) <= 16 << 10
    assert 7_000 < first.count("説明") * len("説明".encode()) <= 2 * (8 << 10)
    assert 20_000 < len(results(model.requests("explore")[-1])[0].encode()) < 25 << 10
