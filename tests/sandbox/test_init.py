"""`init` on a small project of each kind, whose own tests then catch a regression with no model."""

import json
import subprocess

import pytest

from support import tools
from support.environments import APP, BROKEN, checklist, outcomes

TEST = "\n\ndef test():\n    assert link('A b') == '/a-b'\n"
WORKFLOW = """\
on: push
jobs:
  test:
    steps:
      - run: |
          pip install -e .
          pytest --cov=app
          pytest ${{ matrix.options }}
"""


def python(index):
    tools.system_venv()
    index.mirror("index-python")
    files = {
        "pyproject.toml": '[project]\nname = "app"\nversion = "1"\ndependencies = ["slug"]\n'
        '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
        "[tool.ruff]\n",
        "requirements.txt": f"--index-url {index.url}/simple\n",
        "src/app.py": APP,
        "tests/test_app.py": "from app import link\n" + TEST,
        ".github/workflows/test.yml": WORKFLOW,
    }
    return files, {"src/app.py": BROKEN}, ("src/app.py", 5), {}


def rust(index):
    code = 'pub fn link(title: &str) -> String {\n    format!("/{}", slug::slug(title))\n}\n'
    files = {
        "Cargo.toml": '[package]\nname = "app"\nedition = "2021"\n[dependencies]\nslug = "1"\n',
        ".cargo/config.toml": '[source.crates-io]\nreplace-with = "here"\n'
        f'[source.here]\nregistry = "sparse+{index.url}/cargo/"\n',
        "src/lib.rs": code,
        "tests/link.rs": '#[test]\nfn link() {\n    assert_eq!(app::link("A b"), "/a-b");\n}\n',
    }
    root = subprocess.check_output(["rustc", "--print=sysroot"], text=True).strip()
    return files, {"src/lib.rs": code.replace("/{}", "#{}")}, ("tests/link.rs", 3), {root: "bin"}


def c(_index):
    tools.apt("make")
    tools.apt("gcc")
    code = "#include <math.h>\n\nint side(int area) {\n    return sqrt(area);\n}\n"
    files = {
        "Makefile": "all: side.o\ncheck: side.o\n\tcc test.c side.o -lm && ./a.out\n",
        "side.c": code,
        "test.c": "int side(int);\nint main(void) { return side(9) != 3; }\n",
    }
    return files, {"side.c": code.replace("(area);", "(aria);")}, ("side.c", 4), {}


def ansible(index):
    tools.system_venv()
    index.mirror("index-ansible")
    imports = "from ansible_collections.acme.web.plugins.module_utils.app import link\n"
    module = "plugins/module_utils/app.py"
    files = {
        "galaxy.yml": "namespace: acme\nname: web\nversion: 1.0.0\nreadme: README.md\n"
        "authors: []\n",
        "README.md": "",
        "requirements.txt": f"--index-url {index.url}/simple\nslug\n",
        module: APP,
        "tests/unit/plugins/module_utils/test_app.py": imports + TEST,
    }
    return files, {module: BROKEN}, (module, 5), {}


@pytest.mark.parametrize(
    "kind", [python, rust, c, pytest.param(ansible, marks=pytest.mark.exhaustive)]
)
def test_after_init_a_regression_is_caught_with_no_model(playrunner, review, repo, index, kind):
    files, regression, place, toolchains = kind(index)
    for root, bin in toolchains.items():
        playrunner.env["PATH"] = f"{root}/{bin}:{playrunner.env['PATH']}"
    policy = {"sandbox_policy": {"filesystem": {"read_only": list(toolchains)}}}
    repo.commit(files)
    result = json.loads(
        playrunner("init", "--json", "--repo", repo, "-e", json.dumps(policy)).stdout
    )
    assert [it["fault"] for it in result["checks"] if it["fault"] or not it["tried"]] == []
    assert repo.git("status", "--short").split() == ["??", ".playrunner.yml", "??", "CHECKLIST.md"]
    assert "--cov" not in (repo.path / "CHECKLIST.md").read_text()
    downloads = len(index.requests)
    repo.commit()
    repo.commit({"NEWS.txt": "Nothing\n"})
    assert review(**policy)["findings"] == []
    repo.commit(regression)
    [broken] = review(code=2, **policy)["findings"]
    assert (broken["source"], broken["file"], broken["line"]) == ("checks", *place)
    assert len(index.requests) == downloads and (downloads or kind is c)


def test_nothing_is_overwritten_and_what_is_there_is_tried(playrunner, review, repo, index):
    repo.commit(c(index)[0])
    assert "Would write CHECKLIST.md" in playrunner("init", "--dry-run", cwd=repo.path).stdout
    assert repo.git("status", "--short") == ""
    own = {".playrunner.yaml": "ignore: vendor\n", "review-checklist.md": "```\nmake\nfalse\n```\n"}
    repo.commit(own)
    said = playrunner("init", cwd=repo.path, code=1).stdout
    assert "ok       make" in said and "FAILED   false" in said
    assert ".playrunner.yaml was left as it is" in said and repo.git("status", "--short") == ""


def test_a_command_that_fails_is_written_switched_off(playrunner, review, repo):
    repo.commit({"Makefile": "all:\n\tfalse\n", "a.c": ""})
    assert "FAILED   make" in playrunner("init", "--repo", repo, code=1).stdout
    repo.commit()
    repo.commit({"a.c": "\n"})
    assert "# make" in (repo.path / "CHECKLIST.md").read_text() and outcomes(review()) == []


def test_a_setup_that_fails_says_why(playrunner, review, repo):
    repo.commit({".playrunner.yml": "environment: {setup: exit 3}", **checklist("true")})
    said = playrunner("init", "--repo", repo, code=1).stdout
    assert "failed with exit code 3" in said and "untried  true" in said


def test_a_repository_with_nothing_to_go_by_is_told_so(playrunner, repo):
    assert "make one first" in playrunner("init", "--repo", repo, code=1).stderr
    repo.commit({"README": ""})
    assert "no manifest" in playrunner("init", "--repo", repo, code=1).stderr
