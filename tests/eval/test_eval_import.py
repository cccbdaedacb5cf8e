"""Cases from the starter set, a history and the public benchmarks' formats."""

import json
import os
import subprocess

import pytest

from support import tools
from support.binary import Playrunner, clean_environment
from support.stub_model import finding, reporting

# The starter projects, and what a check needs beyond Python and a shell.
QUICK = ["python-paging", "python-caller", "subprocess", "database", "api-endpoint", "shell"]
TOOLCHAINS = {
    "ansible": tools.ansible,
    "javascript": lambda: tools.apt("node", "nodejs").parent,
    "rust": lambda: tools.apt("rustc").parent,
    "go": lambda: tools.conda("go"),
    "java": lambda: tools.apt("javac", "default-jdk-headless").parent,
}
PROJECTS = [*QUICK, "ci-pipeline", *TOOLCHAINS]


def imported(playrunner, *args):
    return [*map(json.loads, playrunner("eval", "import", *args).stdout.splitlines())]


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    directory = tmp_path_factory.mktemp("starter")
    Playrunner(directory / "home")("eval", "import", "starter", directory)
    return directory


@pytest.mark.parametrize(
    "name",
    [pytest.param(p, marks=[pytest.mark.exhaustive] * (p in TOOLCHAINS)) for p in PROJECTS],
)
def test_a_check_fails_on_each_starter_defect_and_on_nothing_else(starter, tmp_path, name):
    cases = {c["name"]: c for c in map(json.loads, (starter / "cases.jsonl").open())}
    assert {case.split("/")[0] for case in cases} == {*PROJECTS}
    assert cases[f"{name}/defective"]["defects"] and not cases[f"{name}/clean"]["defects"]
    env = clean_environment(tmp_path)
    if name in TOOLCHAINS:
        env["PATH"] = f"{TOOLCHAINS[name]()}:{env['PATH']}"
        env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
    for kind in ("base", "clean", "defective"):
        clone = ["git", "clone", "-q", "-b", f"{name}/{kind}", starter / "starter.git", kind]
        subprocess.run(clone, cwd=tmp_path, env=env, check=True)
        check = ["bash", "-c", cases[f"{name}/clean"]["check"]]
        done = subprocess.run(check, cwd=tmp_path / kind, env=env, capture_output=True, text=True)
        assert (done.returncode != 0) == (kind == "defective"), done.stdout + done.stderr


def test_the_starter_set_runs_with_no_model_and_is_not_overwritten(playrunner, starter):
    report = json.loads(playrunner("eval", starter / "cases.jsonl", "--json").stdout)
    assert (report["cases"], report["failed"], report["clean"]["false_alarms"]) == (24, 0, 0)
    found = [r["name"] for r in report["results"] if any(d["found"] for d in r["defects"])]
    assert found == ["ci-pipeline/defective"]
    assert "exists already" in playrunner("eval", "import", "starter", starter, code=1).stderr


def test_a_mined_fix_is_reviewed_reversed_without_its_test(playrunner, evaluate, repo, model):
    broken = "import math\n\n\ndef last(items):\n    return items[len(items)]\n"
    parent = repo.commit({"last.py": broken, "big.py": "", "NEWS.md": "News\n"}, "Fix nothing yet")
    mended = {
        "last.py": broken.replace("len(items)", "-1"),
        "tests/test_last.py": "def test_the_giveaway(): ...\n",
        "NEWS.md": "News of the giveaway\n",
    }
    fix = repo.commit(mended, "Fix an IndexError in last")
    repo.commit({"last.py": mended["last.py"] + "# Ends.\n"}, "Fix a typo")
    repo.commit({"big.py": "pass\n" * 40}, "Fix everything")
    repo.commit({"last.py": mended["last.py"] + "PREFIX = 1\n"}, "Add a prefix")
    repo.commit({"NEWS.md": "Newer\n"}, "Fix the release's date")

    (case,) = imported(playrunner, "history", repo)
    assert (case["base"], case["head"], case["only"]) == (fix, parent, ["last.py"])
    assert [(d["file"], d["start_line"], d["line"]) for d in case["defects"]] == [("last.py", 5, 5)]
    objects = repo.git("count-objects")
    model.answer = reporting(finding("last.py", 5, "return items[len(items)]"))
    report = evaluate([case])
    assert report["f1"] == evaluate([case], "--replay", report["directory"])["f1"] == 1
    assert not {"giveaway", "IndexError"} & {*model.prompt("review").replace("_", " ").split()}
    assert repo.git("count-objects") == objects


def test_a_fix_in_several_places_is_one_defect(playrunner, repo):
    lines = [f"step({n})\n" for n in range(1, 21)]
    repo.commit({"run.py": "".join(lines)})
    lines[14], lines[3] = "mended()\n", lines[3] + "check()\n"
    repo.commit({"run.py": "".join(lines)}, "bugfix: check first, with a test")
    ((defect,),) = [case["defects"] for case in imported(playrunner, "history", repo)]
    assert [(p["start_line"], p["line"]) for p in (defect, *defect["also"])] == [(4, 5), (15, 15)]


def test_a_history_with_no_fix_says_so(playrunner, project):
    assert "no case was found" in playrunner("eval", "import", "history", project, code=1).stderr


def test_aacr_bench(playrunner, tmp_path):
    def comment(first, last, side, category):
        place = {"path": "a.c", "from_line": first, "to_line": last, "side": side}
        return {**place, "note": "It leaks.\n", "category": category, "is_ai_comment": False}

    pull = {
        "source_commit": "a" * 40,
        "target_commit": "b" * 40,
        "githubPrUrl": "https://forge.invalid/acme/app/pull/7",
        "comments": [comment(9, 4, "right", "Code Defect"), comment(2, 2, "left", "Performance")],
    }
    (tmp_path / "dataset").mkdir()
    (tmp_path / "dataset/positive_samples.json").write_text(json.dumps([pull, {"comments": []}]))
    (case,) = imported(playrunner, "aacr", tmp_path)
    assert (case["name"], case["repo"]) == ("acme/app#7", "https://forge.invalid/acme/app")
    assert (case["base"], case["head"]) == ("a" * 40, "b" * 40)
    assert case["defects"] == [
        {"file": "a.c", "start_line": 4, "line": 9, "description": "It leaks."},
        {"file": "a.c", "start_line": 2, "line": 2, "side": "old", "description": "It leaks."},
    ]
    assert len(imported(playrunner, "aacr", tmp_path, "--category", "defect")[0]["defects"]) == 1
    # A pull request with no comment left is not a clean change.
    none = playrunner("eval", "import", "aacr", tmp_path, "--category", "security", code=1)
    assert "skipped record 1" in none.stderr and "skipped record 2" in none.stderr
    negative = tmp_path / "dataset/negative_samples.json"
    assert "judged wrong" in playrunner("eval", "import", "aacr", negative, code=1).stderr


def test_the_openssf_cve_benchmark(playrunner, evaluate, repo, model, tmp_path):
    vulnerable = "const fs = require('fs');\nmodule.exports = (name) => fs.readFileSync(name);\n"
    before = repo.commit({"index.js": vulnerable})
    after = repo.commit({"index.js": vulnerable.replace("c(name", "c(safe(name)"), "NEWS": "CVE\n"})
    weaknesses = [
        {"location": {"file": "index.js", "line": line}, "explanation": "Uncontrolled path"}
        for line in (2, 1)
    ]
    record = {
        "CVE": "CVE-0000-0001",
        "state": "PUBLISHED",
        "repository": f"file://{repo}",
        "prePatch": {"commit": before, "weaknesses": weaknesses},
        "postPatch": {"commit": after},
    }
    (tmp_path / "CVEs").mkdir()
    (tmp_path / "CVEs/CVE-0000-0001.json").write_text(json.dumps(record))
    (tmp_path / "CVEs/CVE-0000-0002.json").write_text('{"CVE": "CVE-0000-0002", "state": "DRAFT"}')
    (case,) = imported(playrunner, "ossf", tmp_path)
    model.answer = reporting(finding("index.js", 2, "fs.readFileSync(name)"))
    report = evaluate([case])
    assert (report["results"][0]["name"], report["f1"]) == ("CVE-0000-0001", 1)
    assert "NEWS" not in model.prompt("review")
