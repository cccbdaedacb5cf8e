"""What the runner itself does for a review. tests/jobs covers the review's own events."""

import json
import os
import threading

import pytest

from support.binary import DEADLINE
from support.jobs_controller import REVIEW, commit_a_defect


@pytest.fixture
def review(job, repo, model):
    """The arguments of a review. No Ansible is on the runner's PATH."""
    job.write("project/review.yml", REVIEW)
    variables = {**commit_a_defect(repo, model), "fail_on_regressions": False, "use_sandbox": False}
    job.write("env/extravars", json.dumps(variables))
    return [job.path, "-i", 1, "-p", "review.yml"]


def test_a_review_has_an_agent_and_reveals_no_credential(playrunner, job, review, ssh_key):
    job.write("env/ssh_key", ssh_key.read_text())
    job.write("env/passwords", "'Enter passphrase.*: ': open sesame")
    job.write("env/envvars", "{ANY_NAME: hunter2, AWX_PRIVATE_DATA_DIR: /runner}")
    done = playrunner("run", *review, "--cmdline", "-e anything=hunter2")
    assert "Identity added" in done.stdout and "NEEDS_CHANGES" in done.stdout
    assert "hunter2" not in job.read("command")
    assert json.loads(job.read("command"))["env"]["AWX_PRIVATE_DATA_DIR"] == "/runner"
    assert "ssh_key_data" not in os.listdir(job.artifacts)
    events = job.events()
    assert [event["counter"] for event in events] == list(range(1, len(events) + 1))
    assert events[-1]["event"] == "playbook_on_stats"


def test_a_timeout_ends_a_review(playrunner, job, review, model):
    released = threading.Event()
    model.answer = lambda stage, request: released.wait(DEADLINE) and {}
    job.write("env/settings", "job_timeout: 1")
    playrunner("run", *review, code=254)
    released.set()
    assert job.outcome() == ("timeout", 254)
