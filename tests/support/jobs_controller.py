"""Launches jobs as AWX does: its files and kwargs, and the stock library at both ends."""

import functools
import io
import json
import re
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from support import tools
from support.binary import DEADLINE
from support.stub_model import finding, reporting

COLLECTIONS = tools.ROOT / "collections"
COLLECTION = COLLECTIONS / "ansible_collections/playrunner/core"
REVIEW = (COLLECTION / "playbooks/review.yml").read_text()
ORDINARY = """\
- hosts: localhost
  gather_facts: false
  tasks:
    - name: Greet
      ansible.builtin.debug: {msg: "hello {{ 6 * 7 }}"}
"""
JOB_ID = 41
DEFECT = finding("app.py", 2, "return total / count", description="Divides by zero when empty.")
STAGES = ["briefing", "lenses", "merge", "verify", "persist", "verdict"]


def commit_a_defect(repo, model):
    """Commits `DEFECT`, has the model report it, and returns the variables that review it."""
    repo.commit({"app.py": "def mean(total, count):\n    return 0\n"})
    repo.commit({"app.py": "def mean(total, count):\n    return total / count\n"})
    model.answer = reporting(DEFECT)
    return {"review_type": "commit", "repo_path": str(repo)}


@functools.cache
def library():
    """The stock `ansible_runner` package."""
    sys.path.append(str(next(tools.ansible().parent.glob("lib/*/site-packages"))))
    import ansible_runner

    return ansible_runner


class UnsafeDumper(yaml.SafeDumper):
    """Tags every string, keys included."""


UnsafeDumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))


def unsafe(variables):
    return yaml.dump(variables, Dumper=UnsafeDumper)


def inventory_script(hostvars, variables=None):
    data = {"all": {"hosts": list(hostvars), "vars": variables or {}}}
    data["_meta"] = {"hostvars": hostvars}
    return f"#! /usr/bin/env python3\n# -*- coding: utf-8 -*-\nprint({json.dumps(data)!r})\n"


def write_files(directory, files):
    for name, text in files.items():
        path = Path(directory, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)


@dataclass
class Result:
    """What the controller learns of a job."""

    artifacts: Path
    statuses: list = field(default_factory=list)
    events: list = field(default_factory=list)
    stream: bytes = b""

    @property
    def status(self):
        return self.statuses[-1]["status"]

    @property
    def text(self):
        text = "\n".join(event.get("stdout", "") for event in self.events)
        return re.sub(r"\x1b\[[0-9;]*m|\r", "", text)

    @property
    def tasks(self):
        return [data["task"] for data in self.data("playbook_on_task_start")]

    @property
    def stages(self):
        return [task.rpartition(": ")[2] for task in self.tasks]

    @property
    def verdict(self):
        """The job's artifact: the last `artifact_data` that is not empty."""
        given = [event.get("event_data", {}).get("artifact_data") for event in self.events]
        return [data for data in given if data][-1]["plaibook_ci"]

    def data(self, name):
        return [event["event_data"] for event in self.events if event["event"] == name]


class Job:
    def __init__(self, directory, variables=None, env=None, *, playbook=REVIEW, **options):
        """`options`: `cmdline`, `settings`, further `files`, and kwargs for the worker."""
        self.directory = Path(directory)
        settings = {"job_timeout": 0, "suppress_ansible_output": True, "suppress_output_file": True}
        metadata = {"awx_job_id": JOB_ID, "awx_job_template_name": "{{ not a template }}"}
        files = {
            "project/review.yml": playbook,
            "inventory/hosts": inventory_script({"web": {"remote_tower_id": 1}}),
            "env/cmdline": "-u root " + options.pop("cmdline", ""),
            "env/extravars": unsafe({**metadata, **(variables or {})}),
            "env/settings": json.dumps({**settings, **options.pop("settings", {})}),
            **options.pop("files", {}),
        }
        write_files(self.directory, files)
        environment = {"JOB_ID": str(JOB_ID), "AWX_PRIVATE_DATA_DIR": str(self.directory)}
        self.kwargs = {
            "ident": JOB_ID,
            "playbook": "review.yml",
            "inventory": str(self.directory / "inventory/hosts"),
            "passwords": {r"Vault password:\s*?$": "open sesame"},
            "envvars": {**environment, "MAX_EVENT_RES": "700000", **(env or {})},
            "suppress_env_files": True,
            "fact_cache_type": "",
            **options,
        }

    def transmit(self):
        stream = io.BytesIO()
        stream.name = "transmit"
        self._library(streamer="transmit", _output=stream, **self.kwargs)
        return stream.getvalue()

    def process(self, stream, on_event=lambda event: None):
        result = Result(self.directory / "artifacts" / str(JOB_ID))

        def keep_event(event):
            if event["event"] != "keepalive":
                result.events.append(event)
                on_event(event)

        def keep_status(status, runner_config):
            result.statuses.append(status)

        recording = Recording(stream)
        handlers = {"event_handler": keep_event, "status_handler": keep_status}
        self._library(streamer="process", _input=recording, quiet=True, ident=JOB_ID, **handlers)
        result.stream = recording.seen
        return result

    def run(self, worker, env=None, on_event=lambda event, worker: None):
        """Pipes the job through the command `worker`. Its stderr joins its stdout, as in a pod."""
        payload = self.directory.with_suffix(".payload")
        payload.write_bytes(self.transmit())
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with (
            payload.open("rb") as stdin,
            subprocess.Popen([*map(str, worker)], stdin=stdin, env=env, **streams) as process,
        ):
            watchdog = threading.Timer(DEADLINE, process.kill)
            watchdog.start()
            try:
                result = self.process(process.stdout, lambda event: on_event(event, process))
                result.stream += process.stdout.read()
            finally:
                watchdog.cancel()
        return result

    def _library(self, **kwargs):
        library().run(private_data_dir=str(self.directory), cancel_callback=bool, **kwargs)


class Recording:
    def __init__(self, stream):
        self.stream, self.seen = stream, b""

    def read(self, size=-1):
        return self._keep(self.stream.read(size))

    def readline(self):
        return self._keep(self.stream.readline())

    def _keep(self, data):
        self.seen += data
        return data

    def __getattr__(self, name):
        return getattr(self.stream, name)
