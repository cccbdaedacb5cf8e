"""Jobs in Docker and under bubblewrap, and the command that each engine is given."""

import base64
import json
import os
import subprocess
import uuid

import pytest

from support import images, tools
from support.binary import wait_until
from support.jobs_controller import REVIEW
from support.runner_jobs import INVENTORY, program


def in_docker(job, image):
    """The container is named after the ident, which must therefore be unique."""
    job.artifacts = job.artifacts.with_name(uuid.uuid4().hex)
    engine = ["--process-isolation", "--process-isolation-executable", "docker"]
    options = ["--container-image", image, "--container-option=--network=none"]
    return ["-i", job.artifacts.name, *engine, *options]


def test_a_playbook_in_docker(playrunner, job, ssh_key):
    message = (
        "{{ lookup('env', 'K') }}|{{ lookup('env', 'OUTSIDE') }}|{{ lookup('pipe', 'ssh-add -l') }}"
    )
    arguments = job.playbook([{"debug": {"msg": message}}])
    other = job.write("other.ini", INVENTORY.replace("one", "other"))
    job.write("env/envvars", 'K: "l1\\nl2"')
    job.write("env/ssh_key", ssh_key.read_text())
    job.write("env/passwords", "'Enter passphrase.*: ': open sesame")
    options = [*in_docker(job, images.ansible()), "--inventory", other]
    playrunner("run", *arguments, *options, env={"OUTSIDE": "leak"})
    (ok,) = [event["event_data"] for event in job.events() if event["event"] == "runner_on_ok"]
    assert ok["host"] == "other"
    assert ok["res"]["msg"].startswith("l1\nl2||") and "job-key" in ok["res"]["msg"]


def test_cancel_ends_the_container(playrunner, job):
    job.write("args", "sh -c 'trap \"\" TERM; touch started; sleep 600'")
    with playrunner.start("run", job.path, "-p", "x", *in_docker(job, images.base())) as runner:
        wait_until((job.path / "project/started").exists)
        runner.terminate()
    assert job.outcome() == ("canceled", 254)
    listing = ["docker", "ps", "-aq", "--filter", f"name=ansible_runner_{job.artifacts.name}"]
    wait_until(lambda: not subprocess.check_output(listing), "the container to go")


@pytest.fixture
def engines(playrunner, job):
    """Stand-ins that print their arguments and the credentials that those name."""
    script = """#!/bin/sh
printf '%s\\n' "$@"
for word; do case $word in
  --config=*) cat "${word#*=}/config.json" > ../credentials;;
  --authfile=*) cat "${word#*=}" > ../credentials;;
esac; done"""
    for name in ("docker", "podman"):
        path = job.write(f"../bin/{name}", script, 0o755)
    playrunner.env["PATH"] = f"{path.parent}:{playrunner.env['PATH']}"


@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_the_engine_is_called_as_by_the_stock_runner(playrunner, job, tmp_path, engines, engine):
    settings = {
        "process_isolation": True,
        "process_isolation_executable": engine,
        "container_image": "image",
        "container_options": ["--user=root"],
        "container_volume_mounts": [f"{tmp_path}/bin:/mounted:ro"],
    }
    job.write("env/extravars", "a: 1")
    job.write("env/settings", json.dumps(settings))
    seen = []
    for runner in ("stock", "ours"):
        done = playrunner("run", job.path, "-p", "p.yml", "-i", 1, program=program(runner))
        seen.append(
            (done.stdout, sorted(job.read("env.list").split()), json.loads(job.read("command")))
        )
    assert seen[0] == seen[1]

    settings["container_auth_data"] = {"host": "registry", "username": "u", "password": "p"}
    job.write("env/settings", json.dumps(settings))
    (scratch := tmp_path / "scratch").mkdir()
    playrunner("run", job.path, "-p", "p.yml", env={"TMPDIR": scratch})
    expected = {"auths": {"registry": {"auth": base64.b64encode(b"u:p").decode()}}}
    assert json.loads((tmp_path / "credentials").read_text()) == expected
    assert not os.listdir(scratch)


def test_a_review_in_a_container_leaves_no_credential_behind(playrunner, job, engines):
    job.write("project/review.yml", REVIEW)
    job.write("env/envvars", "ANTHROPIC_API_KEY: hunter2")
    options = ["--process-isolation", "--container-image=i", "--container-option=--user=root"]
    done = playrunner("run", job.path, "-i", 1, "-p", "review.yml", *options)
    assert done.stdout.split()[-4:] == ["ansible-playbook", "-i", "/runner/inventory", "review.yml"]
    assert "--user=root" in json.loads(job.read("command"))["command"]
    for path in job.artifacts.rglob("*"):
        assert path.is_dir() or "hunter2" not in path.read_text(), path


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "container_image is required"),
        (["--container-image=i", "--container-volume-mount=/usr/:/u"], "cannot mount"),
        (["--container-image=i", "--inventory=../bin/docker"], "container cannot read it"),
    ],
)
def test_a_container_that_cannot_work_is_refused(playrunner, job, engines, options, message):
    done = playrunner("run", job.path, "-p", "x", "--process-isolation", *options, code=1)
    assert message in done.stderr


def test_bubblewrap_shows_only_what_it_is_told_to(playrunner, job, tmp_path):
    bwrap = tools.apt("bwrap", "bubblewrap")
    for name in ("unnamed", "shown", "shown/hidden", "readable", "base"):
        job.write(f"../{name}/file", "")
    job.write("project/original", "")
    checks = f"""set -ex; test -e original; touch made; cd {tmp_path}
        test ! -e unnamed; touch shown/file; test ! -e shown/hidden/file
        test -e readable/file; if touch readable/file; then exit 1; fi
        test -e "$ANSIBLE_CALLBACK_PLUGINS/awx_display.py"
    """
    playrunner(
        *("run", *job.script(checks), "--process-isolation"),
        *("--process-isolation-executable", bwrap),
        *("--process-isolation-show-paths", tmp_path / "shown"),
        *("--process-isolation-hide-paths", tmp_path / "shown/hidden"),
        *("--process-isolation-ro-paths", tmp_path / "readable"),
        *("--directory-isolation-base-path", tmp_path / "base"),
    )
    assert os.listdir(job.path / "project") == ["original"]
    assert os.listdir(tmp_path / "base") == ["file"]
