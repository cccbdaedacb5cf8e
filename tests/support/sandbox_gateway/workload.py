"""The stand-in gateway's sandboxes: namespaces that last, as a container's do.

Like the real thing, it has a network unless there is a policy, whose rules a proxy then applies,
and it never ends a process before the sandbox is deleted. Only its main process gets the image's
variables, and not even that one gets the image's PATH.
"""

import json
import os
import shutil
import signal
import subprocess

from proxy import Proxy

SYSTEM = ["/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"]
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": "/sandbox"}


class Workload:
    def __init__(self, directory, *, offline, confined, command, endpoints, image_env):
        self.directory = directory
        for name in ("tmp", "sandbox"):
            (directory / name).mkdir(parents=True)
        self.namespaces = ["--user", "--mount", "--pid", *(["--net"] if offline else [])]
        read_end, write_end = os.pipe()
        self.process = subprocess.Popen(
            [
                *("bwrap", "--unshare-user", "--unshare-pid", "--uid", "998", "--gid", "998"),
                *(["--unshare-net"] if offline else []),
                *(word for path in SYSTEM for word in ("--ro-bind-try", path, path)),
                *("--proc", "/proc", "--dev", "/dev", "--bind", directory / "tmp", "/tmp"),
                *("--ro-bind" if confined else "--bind", directory / "sandbox", "/sandbox"),
                *("--remount-ro", "/", "--cap-drop", "ALL", "--info-fd", str(write_end)),
                *("--die-with-parent", "sh", "-c", 'echo; exec "$@"', "sh"),
                *(command or ["sleep", "infinity"]),
            ],
            env={**image_env, **ENVIRONMENT, "OPENSHELL_SANDBOX_ID": directory.name},
            pass_fds=[write_end],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
        os.close(write_end)
        with open(read_end) as info:
            self.pid = json.load(info)["child-pid"]
        self.process.stdout.readline()
        listed = [(it.host, it.port) for it in endpoints]
        inspected = [
            (it.host, it.port) for it in endpoints if it.protocol and it.allow_encoded_slash
        ]
        self.proxy = Proxy(listed, f"/proc/{self.pid}/ns/net", inspected) if offline else None
        self.environment = {**ENVIRONMENT, **(self.proxy.env if self.proxy else {})}

    def start(self, line, login):
        enter = ["nsenter", f"--target={self.pid}", *self.namespaces, "--preserve-credentials"]
        shell = ["env", "--chdir=/sandbox", "/bin/bash", "-lc" if login else "-c", line]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [*enter, *shell], env=self.environment, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0
        )

    def destroy(self):
        if self.proxy:
            self.proxy.close()
        if self.process.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
        self.process.communicate()
        shutil.rmtree(self.directory)
