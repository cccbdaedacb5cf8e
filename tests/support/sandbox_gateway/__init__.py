"""OpenShell gateways for tests: a stand-in built on the official SDK's stubs, or a live one."""

import json
import os
import subprocess
from pathlib import Path

from support import tools

HERE = Path(__file__).parent
VERSIONS = ["0.1.7", "0.0.116"]


def sdk_python(version):
    """An interpreter that has this version of the official SDK, and a protobuf compiler."""
    return tools.venv(f"openshell-{version}") / "python"


class Gateway:
    """Any gateway, as the official client sees it."""

    def __init__(self, version, url, mtls):
        self.version, self.url, self.mtls = version, url, Path(mtls)
        self.env = {
            "PLAYRUNNER_SANDBOX_BACKEND": "openshell",
            "OPENSHELL_GATEWAY_URL": url,
            "OPENSHELL_TLS_CA": self.mtls / "ca.crt",
            "OPENSHELL_TLS_CERT": self.mtls / "tls.crt",
            "OPENSHELL_TLS_KEY": self.mtls / "tls.key",
        }

    def client(self, *arguments):
        command = [sdk_python(self.version), HERE / "client.py", self.url, self.mtls, *arguments]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


class StandIn(Gateway):
    """Runs server.py. `port` serves users on both loopback addresses; `split_port` does so only
    on ::1, and has the listener for sandboxes' callbacks on 127.0.0.1."""

    def __init__(self, version, directory, pki):
        tools.apt("bwrap", "bubblewrap")
        if os.geteuid() != 0:
            tools.missing("the stand-in gateway needs root, to enter its sandboxes")
        self.directory = directory
        self.misbehave()
        command = [sdk_python(version), HERE / "server.py", version, directory, pki.server]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        self.port, self.split_port = json.loads(self.process.stdout.readline())
        super().__init__(version, f"https://127.0.0.1:{self.port}", pki.client)

    def misbehave(self, **faults):
        """Replaces the faults, which server.py lists, and forgets the calls so far."""
        (self.directory / "calls.jsonl").write_text("")
        (self.directory / "faults.new").write_text(json.dumps(faults))
        (self.directory / "faults.new").replace(self.directory / "faults.json")

    def calls(self, method=None):
        """Each call's `method`, `token` and `request`, as the official descriptors decode it."""
        lines = (self.directory / "calls.jsonl").read_text().split("\n")[:-1]
        return [call for call in map(json.loads, lines) if method in (None, call["method"])]

    def names(self):
        return {path.name for path in self.directory.glob("sandboxes/*")}

    def close(self):
        self.process.communicate("")
