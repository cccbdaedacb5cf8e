"""Installs the programs that tests need, on first use, and keeps them in a cache.

A tool that cannot be installed skips its test, except in CI, where it fails it.
Run as a script, this makes a virtual environment and prints its bin directory.
"""

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "playrunner-tests"
ANSIBLE_CORE = "ansible-core==2.19.*"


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


def venv(name: str, *requirements: str, python: object = None) -> Path:
    """The bin directory of a virtual environment with these pip arguments installed."""
    interpreter = python or os.path.realpath(sys.executable)
    recipe = [Path(r).read_text() if r.endswith(".txt") else r for r in requirements]

    def build(path: Path) -> None:
        install(interpreter, "-m", "venv", path)
        # Tests import little of what is installed, and Python compiles that on first use.
        install(path / "bin/pip", "install", "--quiet", "--no-compile", *requirements)

    return cached(name, (str(interpreter), recipe), build) / "bin"


def ansible() -> Path:
    """The bin directory of ansible-core and the stock ansible-runner."""
    return venv("ansible", ANSIBLE_CORE, "ansible-runner==2.4.3")


def conda(name: str, *packages: str) -> Path:
    """The bin directory of an environment with these conda-forge packages."""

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


def docker() -> None:
    """Requires a Docker engine."""
    install("docker", "version")


if __name__ == "__main__":
    print(venv(*sys.argv[1:]))
