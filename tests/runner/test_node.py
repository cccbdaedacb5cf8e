"""What AWX asks of an execution node besides jobs: its capacity, and cleaning up."""

import os
import subprocess
import uuid

import pytest
import yaml

from support import images, tools
from support.binary import BINARY
from support.runner_jobs import program


def test_worker_info_agrees_with_the_stock_runner(playrunner):
    ours, theirs = (
        yaml.safe_load(playrunner("worker", "--worker-info", program=program(name)).stdout)
        for name in ("ours", "stock")
    )
    for name in ("cpu_count", "mem_in_bytes"):
        assert 0 < ours.pop(name) <= theirs.pop(name)
    assert ours == theirs
    assert (playrunner.home / ".ansible_runner_uuid").stat().st_mode & 0o777 == 0o600


def test_worker_info_gives_a_containers_limits():
    limits = ["--memory=256m", "--cpus=1", "--network=none", "-v", f"{BINARY}:/playrunner:ro"]
    command = [
        "docker",
        "run",
        "--rm",
        *limits,
        images.base(),
        "/playrunner",
        "worker",
        "--worker-info",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode or "Limitation discarded" in done.stderr:
        pytest.skip(f"this engine cannot limit a container: {done.stderr[-200:]}")
    info = yaml.safe_load(done.stdout)
    assert (info["cpu_count"], info["mem_in_bytes"]) == (1, 256 << 20)


@pytest.fixture
def cleanup(playrunner, tmp_path):
    """Cleans three job directories, and returns the output and those that are left."""
    for name in ("awx_1_a", "awx_2_b", "awx_3_c"):
        (tmp_path / name / "artifacts" / name[4]).mkdir(parents=True)
    (tmp_path / "tmp").mkdir()

    def run(*options, pattern="awx_*_*", **more):
        options = ["worker", "cleanup", f"--file-pattern={tmp_path}/{pattern}", *options]
        done = playrunner(*options, env={"TMPDIR": tmp_path / "tmp"}, **more)
        return done.stdout + done.stderr, sorted(path.name[4] for path in tmp_path.glob("awx_*"))

    return run


@pytest.mark.parametrize("words", [["awx_1_ awx_2_"], ["awx_1_,awx_2_"], ["awx_1_", "awx_2_"]])
def test_exclusions_in_every_form(cleanup, tmp_path, words):
    for ident in "13":
        (tmp_path / f"tmp/ansible_runner_registry_{ident}_x").mkdir()
    output, left = cleanup("--grace-period=0", "--exclude-strings", *words)
    assert left == ["1", "2"] and output.endswith("(changed: True)\n")
    assert os.listdir(tmp_path / "tmp") == ["ansible_runner_registry_1_x"]


def test_a_live_job_is_kept_and_a_dead_one_removed(cleanup, tmp_path):
    with subprocess.Popen(["true"]) as dead:
        (tmp_path / "awx_1_a/pid").write_text(f"{os.getpid()}\n")
        (tmp_path / "awx_2_b/pid").write_text(f"{dead.pid}\n")
    assert cleanup("--grace-period=0")[1] == ["1"]


def test_recent_directories_are_kept(cleanup, tmp_path):
    assert cleanup() == ("(changed: False)\n", ["1", "2", "3"])
    os.utime(tmp_path / "awx_2_b", (0, 0))
    assert cleanup()[1] == ["1", "3"]


def test_a_pattern_that_matches_the_temporary_directory_removes_nothing(cleanup):
    output, left = cleanup("--grace-period=0", pattern="*", code=1)
    assert "system directory" in output and left == ["1", "2", "3"]


def test_an_image_is_removed(playrunner):
    tag = f"localhost/playrunner-test-cleanup:{uuid.uuid4().hex}"
    tools.install("docker", "tag", images.base(), tag)
    options = ["worker", "cleanup", "--process-isolation-executable=docker", "--remove-images", tag]
    assert playrunner(*options).stdout == "Removed 1 image(s)\n(changed: True)\n"
    assert playrunner(*options).stdout == "(changed: False)\n"
