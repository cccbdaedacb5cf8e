"""The wheel, an installation from a git URL, and the collection's tarball."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml

from support import ee_tools, tools
from support.binary import TARGET
from support.jobs_controller import COLLECTION, ORDINARY, write_files


@pytest.fixture(scope="module")
def build_environment(tmp_path_factory):
    """Reuses the compiled dependencies, in a copy: a clone's crates would replace this tree's."""
    target = tmp_path_factory.mktemp("target")
    unneeded = shutil.ignore_patterns("incremental", "examples")
    shutil.copytree(TARGET / "debug", target / "debug", ignore=unneeded, copy_function=copy)
    yield {**os.environ, "CARGO_TARGET_DIR": str(target)}
    shutil.rmtree(target)


def copy(source, destination):
    is_test_program = "/deps/" in source and "." not in os.path.basename(source)
    if not is_test_program or os.stat(source).st_nlink > 1:
        shutil.copy2(source, destination)


def pip_install(directory, *arguments, env=None):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", directory], check=True)
    pip = [sys.executable, "-m", "pip", "--python", directory / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", *arguments], env=env, check=True)
    return directory / "bin/playrunner"


def assert_it_works(program, playrunner, repo, tmp_path):
    repo.commit({"app.py": "print('hello')\n"})
    result = playrunner.review("--repo", repo, "--provider", "rules", program=program)
    assert result["targets"][0]["verdict"] == "RULES_PASSED"
    write_files(tmp_path, {"job/project/site.yml": ORDINARY})
    env = {"PATH": f"{tools.ansible()}:{playrunner.env['PATH']}"}
    done = playrunner("run", tmp_path / "job", "-p", "site.yml", program=program, env=env)
    assert "hello 42" in done.stdout


def test_the_wheel_suits_ubi_9_and_works_outside_the_checkout(tmp_path, playrunner, repo):
    # Nothing is compiled again, and the binary that other tests are running is left alone.
    env = {**os.environ, "CARGO_BUILD_BUILD_DIR": TARGET, "CARGO_TARGET_DIR": tmp_path / "target"}
    # maturin refuses this tag for a binary that needs a newer glibc or another library.
    build = [ee_tools.programs() / "maturin", "build", "--compatibility", "manylinux_2_34"]
    subprocess.run([*build, "--out", tmp_path], cwd=tools.ROOT, env=env, check=True)
    [wheel] = tmp_path.glob("playrunner-*-py3-none-manylinux_2_34_*.whl")
    program = pip_install(tmp_path / "venv", "--no-index", wheel)
    assert [path.name for path in program.parent.glob("*ansible*")] == []
    assert [*program.parent.parent.glob("lib/*/site-packages/playrunner/py.typed")]
    client = "import playrunner; print(playrunner.run(binary='true', private_data_dir='.').status)"
    assert playrunner("-c", client, program=program.with_name("python")).stdout == "successful\n"
    assert_it_works(program, playrunner, repo, tmp_path)


@pytest.mark.exhaustive
def test_pip_installs_from_a_git_url(tmp_path, playrunner, repo, build_environment):
    env = {**build_environment, "MATURIN_PEP517_ARGS": "--profile dev"}
    program = pip_install(tmp_path / "venv", f"git+file://{tools.ROOT}", env=env)
    assert_it_works(program, playrunner, repo, tmp_path)


@pytest.mark.exhaustive
def test_cargo_installs_from_a_git_url(tmp_path, playrunner, repo, build_environment):
    install = ["cargo", "install", "--locked", "--debug", "--root", tmp_path / "root"]
    source = ["--git", f"file://{tools.ROOT}", "playrunner"]
    subprocess.run([*install, *source], env=build_environment, check=True)
    assert_it_works(tmp_path / "root/bin/playrunner", playrunner, repo, tmp_path)


def test_the_collection_installs_and_documents_real_variables(tmp_path, playrunner):
    galaxy = {"program": tools.ansible() / "ansible-galaxy"}
    playrunner("collection", "build", COLLECTION, "--output-path", tmp_path, **galaxy)
    playrunner("collection", "install", "--offline", *tmp_path.glob("*.tar.gz"), **galaxy)
    done = playrunner("--json", "playrunner.core.review", program=tools.ansible() / "ansible-doc")
    options = json.loads(done.stdout)["playrunner.core.review"]["doc"]["options"]
    reference = playrunner("variables").stdout
    assert options and all(f"| `{name}` |" in reference for name in options)


def test_the_collection_has_the_binarys_version():
    cargo = tomllib.loads((tools.ROOT / "Cargo.toml").read_text())
    galaxy = yaml.safe_load((COLLECTION / "galaxy.yml").read_text())
    assert galaxy["version"] == cargo["workspace"]["package"]["version"]
