"""Cancel, timeouts and background jobs: every process ends, and the outcome is written."""

import os
import signal
import subprocess

import pytest

from support.binary import wait_until
from support.runner_jobs import is_running

# A child in a session of its own, an orphan, one that ignores SIGTERM, and one with no environment.
FAMILY = """
setsid sleep 600 & echo $! >> started
(setsid sleep 600 & echo $! >> started)
(trap '' TERM; exec sleep 600) & echo $! >> started
env -i setsid sleep 600 & echo $! >> started
mv started pids; wait
"""


def pids_of(job, count):
    path = job.path / "project/pids"
    wait_until(lambda: path.exists() and len(path.read_text().split()) == count, "the job's pids")
    return path.read_text().split()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_whole_tree_and_nothing_else(playrunner, job, number):
    with playrunner.start("run", *job.script(FAMILY)) as runner:
        pids = pids_of(job, 4)
        with subprocess.Popen(["sleep", "600"]) as bystander:
            runner.send_signal(number)
            code, spared = runner.wait(), bystander.poll() is None
            bystander.kill()
    assert (code, job.outcome(), spared) == (254, ("canceled", 254), True)
    assert not any(map(is_running, pids))


@pytest.mark.parametrize(
    ("setting", "script"),
    [
        ("job_timeout: 0.5", "while echo busy; do sleep 0.1; done"),
        ("idle_timeout: 0.5", "sleep 600"),
    ],
)
def test_a_timeout(playrunner, job, setting, script):
    job.write("env/settings", setting)
    playrunner("run", *job.script(script), code=254)
    assert job.outcome() == ("timeout", 254)


def test_output_restarts_the_idle_time(playrunner, job):
    job.write("env/settings", "{idle_timeout: 3, job_timeout: 0}")
    playrunner("run", *job.script("for i in $(seq 20); do echo $i; sleep 0.2; done"))


@pytest.mark.parametrize("child", ["sleep 600", "while echo more; do sleep 0.01; done"])
def test_a_child_that_keeps_the_terminal_does_not_keep_the_job(playrunner, job, child):
    playrunner("run", *job.script(f"({child}) & echo $! > pids; echo done"))
    (pid,) = pids_of(job, 1)
    if child.startswith("sleep"):
        assert is_running(pid)
        os.kill(int(pid), signal.SIGKILL)
    assert job.outcome() == ("successful", 0) and "done" in job.read("stdout")


def test_stop_ends_ansibles_detached_workers(playrunner, job, ansible):
    task = {"shell": f"echo $$ >> {job.path}/project/pids; sleep 600; touch {job.path}/survived"}
    arguments = job.playbook([{**task, "async": 600, "poll": 0}, task])
    playrunner("start", *arguments)
    playrunner("is-alive", job.path)
    assert "already running" in playrunner("start", *arguments, code=1).stderr
    pids = pids_of(job, 2)
    playrunner("stop", job.path)
    assert job.outcome() == ("canceled", 254)
    assert not any(map(is_running, pids)) and not (job.path / "survived").exists()
    playrunner("is-alive", job.path, code=1)
    playrunner("stop", job.path, code=1)


def test_a_background_job_ends_by_itself(playrunner, job):
    playrunner("start", *job.script("echo hello"))
    wait_until(lambda: not (job.path / "pid").exists())
    assert (job.outcome(), job.read("stdout")) == (("successful", 0), "hello\n")


def test_stop_spares_a_process_that_took_over_the_pid(playrunner, job):
    with subprocess.Popen(["start", "600"], executable="sleep") as other:
        job.write("pid", f"{other.pid}\n")
        playrunner("stop", job.path)
        spared = other.poll() is None
        other.kill()
    assert spared
