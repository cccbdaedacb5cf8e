"""What is particular to containers and bubblewrap, and the rest of `doctor`."""

import json

import pytest

from support.sandbox_backends import Bubblewrap


@pytest.fixture
def bubblewrap(playrunner, tmp_path_factory):
    playrunner.env.update(Bubblewrap(tmp_path_factory.mktemp("scratch")).env)


def test_a_container_is_held_to_its_limits(engine, playrunner, run):
    playrunner.env.update(engine.env)
    interfaces, memory, processes = run(
        "ls /sys/class/net; grep NoNewPrivs /proc/self/status",
        "python3 -c 'b\"x\" * (300 << 20)'",
        "python3 -c 'import threading, time\nfor _ in range(99): "
        "threading.Thread(target=time.sleep, args=(99,), daemon=True).start()'",
        options=["-e", "sandbox_memory_mib=128", "-e", "sandbox_max_processes=40"],
    )
    assert interfaces["stdout"].split() == ["lo", "NoNewPrivs:", "1"]
    assert memory["exit_code"] == 137
    assert "can't start new thread" in processes["stderr"]


def test_a_missing_engine_or_image_is_named(engine, playrunner, doctor, tmp_path, closed_port):
    playrunner.env.update(engine.env)
    said = doctor(ok=False, env={"DOCKER_HOST": f"unix://{tmp_path}/absent.sock"})
    assert "no container engine at" in said and "DOCKER_HOST" in said
    image = f"127.0.0.1:{closed_port}/absent"
    assert f"cannot pull the image {image}" in doctor(ok=False, sandbox_image=image)


def test_bubblewrap_shows_a_toolchain_only_on_request(bubblewrap, run, doctor, tmp_path):
    (tmp_path / "tool").write_text("lent\n")
    policy = json.dumps({"sandbox_policy": {"filesystem": {"read_only": [f"{tmp_path}/tool"]}}})
    [ran] = run(f"cat {tmp_path}/tool; echo >{tmp_path}/tool", options=["-e", policy])
    assert (ran["stdout"], ran["exit_code"]) == ("lent\n", 1)
    assert "Install the bubblewrap package" in doctor(ok=False, env={"PATH": tmp_path})


def test_doctor_passes_a_working_set_up(bubblewrap, playrunner, model):
    lines = playrunner("doctor").stdout.splitlines()
    assert [line.split()[:2] for line in lines if line[0] != " "] == [
        ["ok", "git"],
        ["ok", "model"],
        ["ok", "sandbox"],
    ]
    assert len(model.calls) == 1


def test_doctor_says_how_to_mend_each_part(bubblewrap, playrunner, tmp_path):
    git, model, sandbox = playrunner("doctor", env={"PATH": tmp_path}, code=1).stdout.splitlines()
    assert (
        "Install git" in git
        and "ANTHROPIC_API_KEY" in model
        and "Install the bubblewrap" in sandbox
    )
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.9.5\n")
    (tmp_path / "git").chmod(0o755)
    assert "2.9.5 is too old" in playrunner("doctor", "git", env={"PATH": tmp_path}, code=1).stdout


def test_doctor_reports_a_refused_key_without_showing_it(playrunner, model):
    model.answer = lambda *_: 401
    said = playrunner("doctor", "model", code=1).stdout
    assert said.startswith("FAILED model") and "401" in said and "stub-model-key" not in said


def test_doctor_prints_a_commands_output_as_plain_text(bubblewrap, playrunner, repo):
    repo.commit()
    said = playrunner(
        "doctor", r"--run=printf '\033[2Jout\n'; exit 4", cwd=repo.path, code=1
    ).stdout
    assert said.endswith("  <U+001B>[2Jout\nexit 4\n")


@pytest.mark.parametrize("limit", ["sandbox_memory_mib", "sandbox_max_processes"])
def test_bubblewrap_refuses_a_limit_that_it_cannot_enforce(bubblewrap, doctor, limit):
    assert f"enforce `{limit}`" in doctor(ok=False, **{limit: 64})
