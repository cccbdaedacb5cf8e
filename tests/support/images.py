"""Container images for tests, built on this machine so that no registry is needed.

Each image's tag holds a digest of its recipe, so the engine keeps it between runs and a changed
recipe builds a new one. Packages are downloaded outside the image: it never needs a network.
"""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from support import tools

SUITE = "bookworm"
PYTHON_VERSION = "3.11"
DEBIAN_PACKAGES = "python3,python3-pip,git,openssh-client,ca-certificates,iproute2,procps"
SANDBOX_UID = 998
PYTHON_PACKAGES = tools.PINS["pip"]["image"]

ANSIBLE_CONTAINERFILE = """\
FROM {base}
COPY wheels /wheels
RUN python3 -m pip install --quiet --no-index --no-cache-dir /wheels/*.whl && rm -r /wheels
"""


def base() -> str:
    """Debian with python3, pip, git, ssh, bash, coreutils, iproute2 and a `sandbox` user."""
    return cached("base", [SUITE, DEBIAN_PACKAGES, str(SANDBOX_UID)], _bootstrap)


def ansible() -> str:
    """The base image with ansible-core and the stock ansible-runner."""
    containerfile = ANSIBLE_CONTAINERFILE.format(base=base())

    def build(tag: str, work: Path) -> None:
        tools.install(
            *(sys.executable, "-m", "pip", "download", "--quiet", "--dest", work / "wheels"),
            *("--only-binary=:all:", "--python-version", PYTHON_VERSION, *PYTHON_PACKAGES),
        )
        (work / "Dockerfile").write_text(containerfile)
        tools.install("docker", "build", "--quiet", "--network=none", "--tag", tag, work)

    return cached("ansible", [containerfile, *PYTHON_PACKAGES], build)


def cached(name: str, recipe: list[str], build: Callable[[str, Path], None]) -> str:
    """The tag of image `name`, after `build(tag, scratch_directory)` if the engine lacks it."""
    digest = hashlib.sha256("\0".join(recipe).encode()).hexdigest()[:12]
    tag = f"localhost/playrunner-test-{name}:{digest}"
    tools.docker()
    with tools.locked(f"image-{name}"):
        if subprocess.run(["docker", "image", "inspect", tag], capture_output=True).returncode:
            with tempfile.TemporaryDirectory() as work:
                build(tag, Path(work))
    return tag


def _bootstrap(tag: str, work: Path) -> None:
    root = work / "root"
    debootstrap = tools.apt("debootstrap")
    tools.install(debootstrap, "--variant=minbase", f"--include={DEBIAN_PACKAGES}", SUITE, root)
    tools.install("chroot", root, "useradd", "--create-home", "--uid", str(SANDBOX_UID), "sandbox")
    for unused in ["var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale"]:
        shutil.rmtree(root / unused)
    # As on the RPM bases of execution environments, pip may install into the system.
    (root / f"usr/lib/python{PYTHON_VERSION}/EXTERNALLY-MANAGED").unlink()
    archive = work / "root.tar"
    tools.install("tar", "--create", "--file", archive, "--directory", root, ".")
    tools.install(
        *("docker", "import", "--change", 'CMD ["/bin/bash"]', "--change", "ENV LANG=C.UTF-8"),
        *("--change", "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"),
        *(archive, tag),
    )
