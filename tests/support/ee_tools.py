"""The execution environment under test, and the programs that launch it."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import images, tools
from support.binary import BINARY
from support.jobs_controller import COLLECTION

REPOSITORY = "localhost/playrunner-test-ee"


def programs() -> Path:
    """The bin directory of ansible-builder, ansible-navigator, receptorctl and maturin."""
    return tools.venv("ee")


def docker(*args: object) -> str:
    done = subprocess.run(["docker", *map(str, args)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def image() -> str:
    """What ee/build makes of the binary under test, on the local base."""
    base = images.ansible()
    sources = [BINARY, tools.ROOT / "execution-environment.yml", *COLLECTION.glob("**/*.py")]
    sources += [
        *COLLECTION.glob("**/*.yml"),
        tools.ROOT / "ee/build",
        tools.ROOT / "ee/prepare-base",
    ]
    digests = [hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(sources)]

    def build(tag: str, _: Path) -> None:
        outdated = docker("images", "--format={{.Repository}}:{{.Tag}}", REPOSITORY).split()
        command = [tools.ROOT / "ee/build", "--base", base, "--binary", BINARY, "--tag", tag]
        command += ["--container-runtime=docker", "--extra-build-cli-args=--network=none"]
        path = f"{programs()}:{os.environ['PATH']}"
        subprocess.run(command, env={**os.environ, "PATH": path}, stdout=sys.stderr, check=True)
        if outdated:
            subprocess.run(["docker", "rmi", *outdated], capture_output=True)

    return images.cached("ee", [base, *digests], build)


def isolation(image: str) -> dict[str, object]:
    """The kwargs that AWX adds for an execution node. The host's network has the test's servers."""
    return {
        "process_isolation": True,
        "process_isolation_executable": "docker",
        "container_image": image,
        "container_options": ["--user=root", "--network=host"],
    }


def receptor() -> Path:
    """Debian 13's build, which also runs on Debian 12. The machine's apt state is left alone."""

    def build(path: Path) -> None:
        system = Path("/etc/apt/sources.list.d/debian.sources")
        if not system.exists():
            tools.missing("Receptor is taken from Debian, and this machine has no Debian sources")
        for directory in ("lists/partial", "cache/archives/partial", "sources"):
            (path / directory).mkdir(parents=True)
        stanza = system.read_text().split("\n\n")[0].splitlines()
        lines = ["Suites: trixie" if line.startswith("Suites:") else line for line in stanza]
        (path / "sources/trixie.sources").write_text("\n".join(lines) + "\n")
        apt = ["env", "-C", path, "apt-get", "-qq", "-oDir::Etc::SourceList=/dev/null"]
        apt += [f"-oDir::Etc::SourceParts={path}/sources", f"-oDir::State::Lists={path}/lists"]
        apt += [f"-oDir::Cache={path}/cache"]
        tools.install(*apt, "update")
        tools.install(*apt, "download", "receptor")
        tools.install("dpkg-deb", "-x", next(path.glob("receptor_*.deb")), path)
        shutil.rmtree(path / "lists")
        shutil.rmtree(path / "cache")

    return tools.cached("receptor", "trixie", build) / "usr/bin/receptor"
