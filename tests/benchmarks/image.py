"""What we add to the execution environment, and how soon the worker in it answers."""

import json
import subprocess
import time

from benchmarks.harness import Bench
from support import ee_tools, images
from support.ee_tools import docker
from support.jobs_controller import Job
from support.repos import Repo

# The shell says when it is about to become the worker, so that the engine's start-up is left out.
WORKER = "echo ready; exec ansible-runner worker --private-data-dir=/tmp/job --delete"


def run(bench: Bench) -> None:
    image = ee_tools.image()
    # The base already has git and Ansible, so all that the build adds is ours.
    added = size(image) - size(images.ansible())
    bench.figure("Added to the base image", [added / 1e6], "MB")

    directory = bench.directory() / "job"
    Repo(directory / "project").commit({"app.py": "print('hello')\n"})
    payload = Job(directory, {"review_type": "commit", "agent_family": "rules"}).transmit()
    container = docker("run", "--detach", "--rm", "--network=none", image, "sleep", "600").strip()
    try:
        delays = [first_event(container, payload) for _ in range(1 if bench.quick else 10)]
    finally:
        docker("kill", container)
    bench.figure("End of input to a review's first event", delays, "ms")


def size(image: str) -> int:
    return int(docker("image", "inspect", "--format={{.Size}}", image))


def first_event(container: str, payload: bytes) -> float:
    command = ["docker", "exec", "--interactive", container, "sh", "-c", WORKER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        worker.stdout.readline()
        worker.stdin.write(payload)
        worker.stdin.close()
        sent = time.perf_counter()
        event = next(m for m in map(json.loads, worker.stdout) if "event" in m)
        delay = time.perf_counter() - sent
        worker.stdout.read()
    assert event["event"] == "playbook_on_start"
    return delay * 1000
