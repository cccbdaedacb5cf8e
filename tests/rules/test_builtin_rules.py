"""The built-in rules and masking, through the binary. Tokens are made here, never written out."""

import json
import random
import shutil
import string
import subprocess

import pytest

from support.stub_model import Call, finding, results
from support.tools import ROOT


def noise(length, seed=0):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=length))


TOKEN = "ghp_" + noise(36)
KEY_LINES = [noise(64, seed) for seed in range(1, 13)]
KEY = "\n".join(["-----BEGIN PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----\n"])
WORKFLOW = """\
on: issues
jobs:
  greet:
    steps:
      - run: |
          echo "${{ github.event.issue.title }}"
"""


def scan(playrunner, repo, *args, code):
    result = playrunner.review("--repo", repo, "--provider", "rules", *args, code=code)
    return result["targets"][0]


def places(target):
    return sorted((f["rule_id"], f["file"], f["line"]) for f in target["findings"])


def test_each_rule_blocks_a_commit(playrunner, repo):
    repo.commit({"app.py": "def run():\n    return 1\n"})
    repo.commit(
        {
            "app.py": "def run()\n    return 1\n",
            "settings.py": f"DEBUG = False\nTOKEN = '{TOKEN}'\n",
            "access.js": "if (level != 'user\u202e') grant();\n",
            "notes.c": "<<<<<<< HEAD\nint a;\n=======\nint b;\n>>>>>>> topic\n",
            ".github/workflows/greet.yml": WORKFLOW,
        }
    )
    target = scan(playrunner, repo, code=2)
    assert target["verdict"] == "NEEDS_CHANGES"
    assert places(target) == [
        ("ACTIONS-001", ".github/workflows/greet.yml", 6),
        ("CONFLICT-001", "notes.c", 5),
        ("SECRET-001", "settings.py", 2),
        ("SYNTAX-001", "app.py", 1),
        ("UNICODE-001", "access.js", 1),
    ]


def test_what_was_already_there_does_not_block(playrunner, repo):
    old = f"TOKEN = '{TOKEN}'\ndef broken(:\n"
    repo.commit({"app.py": old, "gone.pem": KEY, "moved.pem": KEY[:300]})
    repo.commit(
        {"app.py": old + "x = 1\n", "gone.pem": None, "moved.pem": None, "new.pem": KEY[:300]}
    )
    assert scan(playrunner, repo, code=0)["verdict"] == "RULES_PASSED"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "latin-1"])
def test_a_secret_is_found_however_the_file_was_saved(playrunner, repo, encoding):
    repo.commit({"deploy.ps1": f"# café\r\n$token = '{TOKEN}'\r\n".encode(encoding)})
    assert places(scan(playrunner, repo, code=2)) == [("SECRET-001", "deploy.ps1", 2)]


def test_a_secret_is_found_in_a_long_line_of_near_misses(playrunner, repo, exhaustive):
    filler = "sk-sk-eyJ.eyJ://a:token=-----BEGIN PRIVATE KEY-----\u00e9" * (
        20_000 if exhaustive else 2000
    )
    repo.commit({"bundle.min.js": f"{filler};t='{TOKEN}'"})
    target = scan(playrunner, repo, code=2)
    assert places(target) == [("SECRET-001", "bundle.min.js", 1)]
    assert "t='[REDACTED]'" in target["findings"][0]["evidence"]


def test_a_marker_counts_in_a_commit_and_not_in_a_branch(playrunner, repo):
    repo.commit({"README.md": "Hello\n"})
    repo.git("switch", "-qc", "topic")
    repo.commit({"app.py": f"TOKEN = '{TOKEN}'  # playrunner:allow\n"})
    assert scan(playrunner, repo, code=0)["verdict"] == "RULES_PASSED"
    assert scan(playrunner, repo, "--base", "main", code=2)["verdict"] == "NEEDS_CHANGES"


def test_an_allowed_fingerprint_survives_a_move_and_not_a_new_secret(playrunner, repo):
    repo.commit({"app.py": f"TOKEN = '{TOKEN}'\n"})
    fingerprint = scan(playrunner, repo, code=2)["findings"][0]["fingerprint"]
    repo.commit({"app.py": "", ".playrunner.yml": f"allow:\n  - fingerprint: '{fingerprint}'\n"})
    repo.commit({"app.py": f"import os\n\nTOKEN = '{TOKEN}'\n"})
    scan(playrunner, repo, code=0)
    repo.commit({"app.py": f"import os\n\nTOKEN = 'ghp_{noise(36, 99)}'\n"})
    scan(playrunner, repo, code=2)


def test_no_secret_reaches_the_model_or_any_output(playrunner, repo, model):
    password = noise(20, 50)
    rotated = KEY.replace(KEY_LINES[6], noise(64, 51))
    repo.commit({"app.py": f"OLD = '{TOKEN}'\n", "server.pem": KEY, "other.pem": KEY[:500]})
    repo.commit({"app.py": f"password = '{password}'\nlog('{password}')\n", "server.pem": rotated})

    def answer(stage, request):
        if stage == "verify" and not results(request):
            return Call("read_file", {"path": "other.pem", "start_line": 3, "end_line": 4})
        echo = finding("app.py", 2, "log('[REDACTED]')", description=f"It logs {password}.")
        return {"findings": [echo] if stage == "review" else []}

    model.answer = answer
    done = playrunner("review", "--repo", repo, "--full", code=2)
    stored = {path.name: path.read_text() for path in playrunner.home.rglob("*") if path.is_file()}
    # The record keeps a model's own words, and only a stub can say what it was never shown.
    stored["calls.jsonl"] = stored["calls.jsonl"].replace(f"It logs {password}.", "")
    everything = json.dumps([done.stdout, done.stderr, model.calls, stored])
    assert "[REDACTED]" in results(model.requests("verify")[-1])[0]
    assert not [secret for secret in (TOKEN, password, *KEY_LINES) if secret in everything]


def shown_to(model):
    """Every request, without the NULs that would hide a token from a search."""
    return json.dumps(model.calls).replace("<U+0000>", "").replace("\\u0000", "")


def reading(*paths):
    """A model that reports line 1 of app.py, and reads `paths` to verify it."""

    def answer(stage, request):
        if stage == "verify" and len(results(request)) < len(paths):
            return Call("read_file", {"path": paths[len(results(request))]})
        return {"findings": [finding("app.py", 1, "run(x)")] if stage == "review" else []}

    return answer


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_token_in_unmarked_utf16_is_found_and_never_sent(playrunner, repo, model, encoding):
    names = ["a.ps1", "b.py", "c.ini", "d.txt", "e.png", "f"]
    tokens = {name: "ghp_" + noise(36, name) for name in names}
    files = {name: f"t = '{token}'\r\n".encode(encoding) for name, token in tokens.items()}
    repo.commit({"app.py": "run(x)\n", **files})
    model.answer = reading("c.ini", "e.png")
    target = playrunner.review("--repo", repo, "--full", code=None)["targets"][0]
    assert [f["file"] for f in target["findings"] if f.get("rule_id") == "SECRET-001"] == names
    assert "t = '[REDACTED]'" in shown_to(model)
    assert not [token for token in tokens.values() if token[4:] in shown_to(model)]


def test_ansible_passwords_are_found_and_never_sent(playrunner, repo, model):
    stored, added, answer = "maple-stone-river", "copper-lantern-mile", "hunter2"
    repo.commit({"old/.vault_pass": stored + "\n"})
    repo.commit(
        {
            ".vault_pass": added + "\n",
            "env/passwords": f'"^SSH password:": {answer}\n',
            "app.py": "run(x)\n",
            # It comes first, and the row is wrapped in the middle of the password.
            ".a.sh": f"echo {'x' * 1985} {added}\n",
        }
    )
    model.answer = reading("old/.vault_pass")
    target = playrunner.review("--repo", repo, "--full", code=2)["targets"][0]
    hits = [f["file"] for f in target["findings"] if f.get("rule_id") == "SECRET-001"]
    assert sorted(hits) == [".vault_pass", "env/passwords"]
    assert "[REDACTED]" in results(model.requests("verify")[-1])[0]
    everything = shown_to(model) + json.dumps(target)
    assert not [secret for secret in (stored, added[:6], answer) if secret in everything]


@pytest.mark.exhaustive
def test_this_project_passes_its_own_rules(playrunner, repo):
    listing = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    for name in filter(None, listing.split("\0")):
        (repo.path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repo.path / name, follow_symlinks=False)
    repo.commit()
    assert places(scan(playrunner, repo, code=None)) == []
