"""The real binary, run with a throwaway home and none of this machine's credentials."""

import json
import os
import subprocess
import time
from pathlib import Path

from support.tools import ROOT

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
BINARY = Path(os.environ.get("PLAYRUNNER_BINARY", TARGET / "debug/playrunner")).resolve()
DEADLINE = 180


def clean_environment(home):
    return {
        "HOME": str(home),
        "PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "PLAYRUNNER_SANDBOX_BACKEND": "bubblewrap",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


class Playrunner:
    """Call it to run a command to its end. `env` may be changed between calls."""

    def __init__(self, home):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.env = clean_environment(self.home)

    def start(self, *args, env=None, cwd=None, program=BINARY, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [str(program), *map(str, args)],
            env={name: str(value) for name, value in {**self.env, **(env or {})}.items()},
            cwd=cwd or self.home,
            **{"text": True, **pipes, **options},
        )

    def __call__(self, *args, code=0, input=None, **options):
        """`code` is the exit code to expect, or None for any."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.start(*args, **options) as process:
            try:
                stdout, stderr = process.communicate(input, timeout=DEADLINE)
            finally:
                process.kill()
        assert code in (None, process.returncode), f"exit {process.returncode}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def review(self, *args, **options):
        """The JSON result of `review`."""
        return json.loads(self("review", "--json", *args, **options).stdout)


def wait_until(condition, what="the condition"):
    """Waits for `condition()` to be true, and returns it."""
    deadline = time.monotonic() + DEADLINE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def processes_of(home):
    def environment(path):
        try:
            return path.read_bytes()
        except OSError:
            return b""

    mark = f"HOME={home}\0".encode()
    return [path for path in Path("/proc").glob("[0-9]*/environ") if mark in environment(path)]
