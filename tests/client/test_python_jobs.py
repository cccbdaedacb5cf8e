"""`playrunner.run` and `run_async`, beside ansible-runner's own."""

import json
import os
import signal
import subprocess
import sys

import pytest

from support import tools
from support.binary import wait_until
from support.runner_jobs import Job, is_running

# Prints all that a program learns of a job, from either library.
PROGRAM = """
import importlib, json, os, sys
library, heard = importlib.import_module(sys.argv[1]), []
def on_event(event):
    heard.append(event["event"])
    event["mine"] = True
    return event["event"] != "runner_on_start"
tasks = [{"set_fact": {"colour": "{{ given }}", "cacheable": True}}, {"fail": {}, "when": "stop"}]
result = library.run(
    private_data_dir=sys.argv[2], ident=7, limit="one,two", quiet=True, forks=1,
    playbook=[{"hosts": "all", "gather_facts": False, "tasks": tasks}],
    inventory={"all": {"hosts": {"one": {"stop": False}, "two": {"stop": True}, "three": {}}}},
    extravars={"given": "{{ lookup('env', 'COLOUR') }}"}, envvars={"COLOUR": "teal"},
    event_handler=on_event,
    status_handler=lambda data, runner_config: heard.append([data["status"], runner_config.ident]),
    artifacts_handler=lambda folder: heard.append(os.path.relpath(folder, sys.argv[2])),
    finished_callback=lambda runner: heard.append(runner.rc),
)
print(json.dumps({
    "outcome": [result.status, result.rc, result.canceled, result.timed_out, result.errored],
    "heard": heard, "stats": result.stats, "recap": result.stdout.read().split("PLAY RECAP")[1],
    "stored": [[event["event"], event["mine"]] for event in result.events],
    "of one": [e["event_data"]["res"].get("ansible_facts") for e in result.host_events("one")
               if "res" in e["event_data"]],
}))
"""


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path / "job")


def script(job, text):
    job.script(text)
    return {"private_data_dir": job.path, "binary": job.path / "script", "ident": 1}


def test_a_program_learns_the_same_from_either(client, tmp_path):
    def learnt(library):
        (tmp_path / library).mkdir()
        command = [tools.ansible() / "python", "-P", "-c", PROGRAM, library, tmp_path / library]
        env = {**os.environ, "PYTHONPATH": str(tools.ROOT / "python")}
        return json.loads(subprocess.check_output(command, env=env))

    ours = learnt("playrunner")
    assert ours == learnt("ansible_runner")
    assert ours["outcome"][:2] == ["failed", 2]
    assert ours["of one"] == [{"colour": "teal"}]


def test_output_facts_and_acceleration(client, job, capsys):
    job.playbook([{"ping": None}, {"set_fact": {"colour": "teal", "cacheable": True}}])
    result = client.run(private_data_dir=job.path, playbook="play.yml", accelerate=True)
    assert "accelerate: 1 warm" in capsys.readouterr().out
    assert result.get_fact_cache("one") == {"colour": "teal"}
    client.run(**script(job, "echo hello"), json_mode=True)
    assert json.loads(capsys.readouterr().out)["stdout"] == "hello"
    job.write("env/settings", "suppress_ansible_output: true")
    assert client.run(**script(job, "echo hello")).stdout.read().strip() == "hello"
    assert capsys.readouterr().out == ""


def test_events_arrive_while_it_runs_and_a_callback_cancels(client, job):
    stop = []
    thread, runner = client.run_async(
        **script(job, "echo $$; sleep 600"), cancel_callback=lambda: stop
    )
    pid = next(runner.events)["stdout"]
    assert (runner.status, runner.rc, is_running(pid)) == ("running", None, True)
    stop.append(True)
    thread.join()
    assert (runner.status, runner.rc, runner.canceled) == ("canceled", 254, True)
    assert job.outcome() == ("canceled", 254) and not is_running(pid)


def test_a_cancel_at_once_and_a_timeout(client, job):
    slow = script(job, "sleep 600")
    assert client.run(**slow, cancel_callback=lambda: True).status == "canceled"
    assert client.run(**slow, timeout=0.1).timed_out


def test_a_handler_that_raises_ends_the_job(client, job):
    with pytest.raises(KeyError) as raised:
        client.run(**script(job, "echo $$; sleep 600"), event_handler=lambda e: {}[e["stdout"]])
    assert not is_running(raised.value.args[0])


def test_a_signal_cancels_the_job(client, job):
    job.script("touch began; sleep 600")
    program = (
        "import playrunner as p; print(p.run(private_data_dir='job', binary='../script').status)"
    )
    env = {**os.environ, "PYTHONPATH": str(tools.ROOT / "python")}
    with subprocess.Popen([sys.executable, "-c", program], env=env, stdout=subprocess.PIPE) as user:
        wait_until((job.path / "project/began").exists)
        user.send_signal(signal.SIGTERM)
        assert user.stdout.read() == b"canceled\n"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"playbok": "site.yml"}, '"playbok"'),
        ({}, "names no playbook"),
        ({"streamer": "transmit"}, "streamer"),
    ],
)
def test_a_job_that_cannot_start_raises(client, job, keywords, message):
    with pytest.raises(client.Error, match=message):
        client.run(private_data_dir=job.path, **keywords)
