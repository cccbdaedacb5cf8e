"""Installs the programs that tests need, on first use, and keeps them in a cache.

A tool that cannot be installed skips its test, except in CI, where it fails it.
tests/pins.toml names each environment and gives its versions. For shell scripts,
`tools.py venv NAME` and `tools.py conda NAME` print an environment's bin directory, and
`tools.py pins NAME` prints its arguments for pip.
"""

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "playrunner-tests"
PINS = tomllib.loads((ROOT / "tests/pins.toml").read_text())


def missing(reason: str) -> NoReturn:
    """Ends the test for want of a service."""
    if "pytest" not in sys.modules:
        sys.exit(reason)
    import pytest

    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@contextlib.contextmanager
def locked(name: str) -> Iterator[None]:
    """Keeps test processes from doing the same work at once."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def install(*command: object) -> None:
    """Runs one installation step."""
    words = [str(word) for word in command]
    if not shutil.which(words[0]):
        missing(f"{words[0]} is not installed")
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    done = subprocess.run(words, capture_output=True, text=True, env=environment)
    if done.returncode:
        missing(f"`{' '.join(words)}` failed:\n{(done.stdout + done.stderr)[-2000:]}")


def cached(name: str, recipe: object, build: Callable[[Path], None]) -> Path:
    """A directory that `build` fills once for each `recipe`."""
    path = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:10]}"
    with locked(path.name):
        if not (path / ".complete").exists():
            shutil.rmtree(path, ignore_errors=True)
            build(path)
            (path / ".complete").touch()
    return path


def venv(name: str, python: object = None) -> Path:
    """The bin directory of the virtual environment `name`."""
    interpreter = python or os.path.realpath(sys.executable)
    requirements = PINS["pip"][name]

    def build(path: Path) -> None:
        install(interpreter, "-m", "venv", path)
        # Tests import little of what is installed, and Python compiles that on first use.
        install(path / "bin/pip", "install", "--quiet", "--no-compile", *requirements)

    return cached(name, (str(interpreter), requirements), build) / "bin"


def ansible() -> Path:
    """The bin directory of ansible-core and the stock ansible-runner."""
    return venv("ansible")


def newest_ansible() -> Path:
    """The same for the newest ansible-core, which needs a newer Python than the tests do."""
    return venv("ansible-newest", python=conda("python") / "python")


def conda(name: str) -> Path:
    """The bin directory of the conda-forge environment `name`."""
    packages = PINS["conda"][name]

    def build(path: Path) -> None:
        install("micromamba", "create", "-qy", "-p", path, "-c", "conda-forge", *packages)

    return cached(name, packages, build) / "bin"


def apt(program: str, *packages: str) -> Path:
    """The path of `program`, from Debian's packages if the machine lacks it."""
    search = os.environ["PATH"] + ":/usr/sbin:/sbin"
    with locked("apt"):
        if not shutil.which(program, path=search):
            if os.geteuid() != 0:
                missing(f"{program} is not installed (package {' '.join(packages or [program])})")
            install("apt-get", "update", "-qq")
            wanted = packages or [program]
            install("apt-get", "install", "-qqy", "--no-install-recommends", *wanted)
    return Path(shutil.which(program, path=search) or missing(f"{program} is not installed"))


def system_venv() -> None:
    """Requires that the system's Python, which bubblewrap sees, can make a virtual environment."""
    probe = [apt("/usr/bin/python3", "python3"), "-c", "import ensurepip"]
    with locked("apt"):
        if subprocess.run(probe, capture_output=True).returncode:
            install("apt-get", "update", "-qq")
            install("apt-get", "install", "-qqy", "--no-install-recommends", "python3-venv")


def docker() -> None:
    """Requires a Docker engine."""
    install("docker", "version")


if __name__ == "__main__":
    commands = {"venv": venv, "conda": conda, "pins": lambda name: "\n".join(PINS["pip"][name])}
    print(commands[sys.argv[1]](sys.argv[2]))
