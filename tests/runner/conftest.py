import getpass
import socket
import subprocess
from pathlib import Path

import pytest

from support import tools
from support.binary import wait_until
from support.runner_jobs import Job, ansible_environment


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path / "job")


@pytest.fixture
def ansible(playrunner):
    """Puts Ansible on the runner's PATH."""
    playrunner.env.update(ansible_environment(playrunner, tools.ansible()))


@pytest.fixture(scope="session")
def ssh_key(tmp_path_factory):
    """A private key whose passphrase is `open sesame`."""
    key = tmp_path_factory.mktemp("ssh") / "key"
    keygen = tools.apt("ssh-keygen", "openssh-client")
    options = ["-qt", "ed25519", "-a", "1", "-C", "job-key", "-N", "open sesame", "-f", key]
    subprocess.run([keygen, *options], check=True)
    return key


@pytest.fixture(scope="session")
def sshd(ssh_key):
    """The inventory variables of an sshd on loopback that accepts `ssh_key`."""
    program, directory = tools.apt("sshd", "openssh-server"), ssh_key.parent
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", directory / "host"], check=True)
    if getpass.getuser() == "root":
        Path("/run/sshd").mkdir(exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    (directory / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {directory}/host\nPidFile {directory}/pid\n"
        f"AuthorizedKeysFile {ssh_key}.pub\nStrictModes no\nPasswordAuthentication no\nUsePAM yes\n"
    )
    with subprocess.Popen([program, "-D", "-f", directory / "config"]) as server:
        wait_until((directory / "pid").exists, "sshd")
        yield (
            f"ansible_host=127.0.0.1 ansible_port={port} ansible_user={getpass.getuser()} "
            "ansible_ssh_args='-F /dev/null -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR'"
        )
        server.terminate()
