"""Private data directories, streams and both runners, for the tests of the runner."""

import base64
import io
import json
import zipfile
from pathlib import Path

from support import tools
from support.binary import BINARY

EOF_LINE = b'{"eof": true}\n'
INVENTORY = "one ansible_connection=local ansible_python_interpreter=/usr/bin/python3\n"


def ansible_environment(playrunner, bin):
    """Ansible finds `~` in the user database, so its directories are named here."""
    return {
        "PATH": f"{bin}:{playrunner.env['PATH']}",
        "PYTHONWARNINGS": "ignore",
        "ANSIBLE_ASYNC_DIR": playrunner.home / "async",
        "ANSIBLE_REMOTE_TMP": playrunner.home / "remote",
    }


def stock():
    return tools.ansible() / "ansible-runner"


def program(name):
    return {"ours": lambda: BINARY, "stock": stock}[name]()


class Job:
    """A private data directory, whose jobs have the ident 1."""

    def __init__(self, path):
        self.path = Path(path)
        self.artifacts = self.path / "artifacts/1"
        (self.path / "project").mkdir(parents=True, exist_ok=True)

    def write(self, name, content, mode=0o644):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        return path

    def script(self, text):
        """The arguments that run this shell script in Ansible's place."""
        script = self.write("script", f"#!/bin/sh\n{text}\n", 0o755)
        return [self.path, "-i", "1", "-p", "x", "-b", script]

    def playbook(self, tasks):
        """The arguments that run these tasks on one local host."""
        self.write("inventory", INVENTORY)
        play = {"hosts": "all", "gather_facts": False, "tasks": tasks}
        self.write("project/play.yml", json.dumps([play]))
        return [self.path, "-i", "1", "-p", "play.yml"]

    def read(self, name):
        return (self.artifacts / name).read_text()

    def outcome(self):
        return self.read("status"), int(self.read("rc"))

    def events(self):
        events = [json.loads(path.read_text()) for path in self.artifacts.glob("job_events/*.json")]
        return sorted(events, key=lambda event: event["counter"])


def zipped(*entries):
    """A zip of (name, content, mode) entries."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content, mode in entries:
            info = zipfile.ZipInfo(name)
            info.external_attr = mode << 16
            archive.writestr(info, content)
    return buffer.getvalue()


def line(**fields):
    return json.dumps(fields).encode() + b"\n"


def framed(archive):
    return line(zipfile=len(archive)) + base64.b64encode(archive)


def shell_job(script, **kwargs):
    """The stream of a job that runs a shell script."""
    command = "sh -c '. $AWX_ISOLATED_DATA_DIR/../../script'"
    archive = zipped(("args", command, 0o100644), ("script", script, 0o100644))
    return line(kwargs={"ident": 1, **kwargs}) + framed(archive) + EOF_LINE


def messages(stream):
    """Every message of a stream, which must hold nothing else. A zip is opened."""
    found, reader = [], io.BytesIO(stream)
    while text := reader.readline():
        found.append(message := json.loads(text))
        if "zipfile" in message:
            encoded = reader.read(-(-message["zipfile"] // 3) * 4)
            message["zipfile"] = zipfile.ZipFile(io.BytesIO(base64.b64decode(encoded)))
    return found


def last_status(stream):
    return [message for message in messages(stream) if "status" in message][-1]


def is_running(pid):
    try:
        return Path(f"/proc/{int(pid)}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def differences(ours, theirs, path=""):
    if isinstance(ours, list) and isinstance(theirs, list):
        ours, theirs = dict(enumerate(ours)), dict(enumerate(theirs))
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in {**ours, **theirs}:
            yield from differences(ours.get(key, ...), theirs.get(key, ...), f"{path}/{key}")
    elif ours != theirs:
        yield f"{path}: ours {ours!r}, stock {theirs!r}"
