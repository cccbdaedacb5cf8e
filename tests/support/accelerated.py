"""Runs a job with `accelerate` off and then on, each on a fresh host, and compares the two."""

import json
import re
import shutil
import tempfile
import textwrap
import weakref

import pytest

from support import tools
from support.binary import wait_until
from support.runner_jobs import Job, differences

PROJECT = tools.ROOT / "tests/accelerate/project"
BETWEEN = ["2.15", "2.17", "2.18", "2.20", "2.21"]
VARYING = [
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UUID"),
    (r"\d{4}-\d\d-\d\d[T @]\d\d:\d\d:\d\d(\.\d+)?", "TIME"),
    (r"\d:\d\d:\d\d\.\d+", "DELTA"),
    (r"ansible-(module)?tmp-[\d.]+-[\w-]+|ansible-local-\w+(/tmp\w+|/\.\w+)?", "TEMPORARY"),
    (r"_payload_\w{6,8}|__omit_place_holder__\w+|^(\.|tmp)\w{8}$", "RANDOM"),
    (r"\d\+\d records in|copied, [\d.e-]+ s, [\d.]+ .B/s", "DD"),
    (r"j?\d{6,}\.\d+|\.\d+\.TIME~", "ID"),
]
TIMES_AND_PLACES = {"pid", "duration", "atime", "mtime", "ctime", "inode", "dev", "version"}
TIMES_AND_PLACES |= {"elapsed", "cache_update_time"}


def core(name):
    if name in BETWEEN:
        python = tools.conda("python") / "python" if name >= "2.20" else None
        return tools.venv(f"ansible-{name}", python=python)
    names = {"usual": "ansible", "oldest": "ansible-oldest", "2.16": "ansible-gate-oldest"}
    return tools.venv(names[name]) if name in names else tools.newest_ansible()


def cores(*always, exhaustive=("oldest", "usual", "newest")):
    rest = (pytest.param(it, marks=pytest.mark.exhaustive) for it in exhaustive if it not in always)
    return pytest.mark.parametrize("version", [*always, *rest])


def steady(value):
    if isinstance(value, dict):
        return {k: steady(v) for k, v in value.items() if k not in TIMES_AND_PLACES}
    if isinstance(value, list):
        return [steady(item) for item in value]
    if isinstance(value, str):
        for pattern, replacement in VARYING:
            value = re.sub(pattern, replacement, value)
    return value


class Outcome:
    def __init__(self, job, host):
        self.status, self.events, self.files = job.outcome(), job.events(), host.files()
        stats = self.events[-1]
        assert stats["event"] == "playbook_on_stats", job.read("stdout")
        self.routes = stats["event_data"].pop("playrunner", {}).get("accelerate")
        stats["stdout"], _, self.summary = stats["stdout"].partition("accelerate: ")
        stats["stdout"] = stats["stdout"].rstrip()
        del stats["end_line"]

    def result(self, task):
        """The last event that has a result of this task."""
        found = (e for e in self.events if "res" in e.get("event_data", {}))
        return [e for e in found if e["event_data"]["task"] == task][-1]

    def __getitem__(self, task):
        return self.result(task)["event_data"]["res"]

    def comparable(self):
        # A job that takes longer is polled more often.
        events = [e for e in self.events if e["event"] != "runner_on_async_poll"]
        numbers = ("counter", "start_line", "end_line")
        events = [{k: v for k, v in event.items() if k not in numbers} for event in events]
        return {"status": self.status, "events": steady(events), "files": steady(self.files)}


class Trial:
    def __init__(self, playrunner, host, path):
        self.playrunner, self.host, self.job = playrunner, host, Job(path)
        # The path of a socket is short.
        self.sockets = tempfile.mkdtemp(prefix="cp")
        weakref.finalize(self, shutil.rmtree, self.sockets)
        self.path = playrunner.env["PATH"]
        playrunner.env |= {"ANSIBLE_SSH_CONTROL_PATH_DIR": self.sockets, "TERM": "xterm"}
        playrunner.env |= {"PYTHONWARNINGS": "ignore", "ANSIBLE_NOCOLOR": "1"}
        self.use("usual")

    def use(self, version):
        self.bin = core(version)
        self.playrunner.env["PATH"] = f"{self.bin}:{self.path}"

    def prepare(self, playbook, **variables):
        """`playbook` is a file of the project, or a play's tasks."""
        shutil.rmtree(self.job.path)
        shutil.copytree(PROJECT, self.job.path / "project")
        self.job.write("inventory", self.host.inventory(**variables))
        if "\n" in playbook:
            tasks = textwrap.indent(textwrap.dedent(playbook), "    ")
            self.job.write("project/play.yml", f"- hosts: all\n  gather_facts: no\n  tasks:{tasks}")
            playbook = "play.yml"
        return ["run", self.job.path, "-i", 1, "-p", playbook]

    def once(self, playbook, *arguments, before="true", **variables):
        with self.host:
            self.host.sh(before)
            self.playrunner(*self.prepare(playbook, **variables), *arguments, code=None)
            outcome = Outcome(self.job, self.host)
            # Ansible's own async wrapper stays for a few seconds.
            wait_until(lambda: not any("/async_wrapper" in it for it in self.host.leftovers()))
            outcome.leftovers = self.host.leftovers()
        return outcome

    def compare(self, playbook, *arguments, **options):
        """The accelerated outcome, which must be the same as the ordinary one."""
        off = self.once(playbook, *arguments, **options)
        on = self.once(playbook, *arguments, "--accelerate", **options)
        found = list(differences(on.comparable(), off.comparable()))
        assert not found, "\n".join(line[:1500] for line in found[:12])
        assert off.routes is None
        assert len(on.leftovers) <= len(off.leftovers), json.dumps(on.leftovers, indent=1)
        return on

    def wait_until_tidy(self):
        wait_until(lambda: not self.host.leftovers(), "the host to be tidy")
