"""A managed host: a container with sshd and sudo, which listens only on loopback."""

import json
import socket
import subprocess
import uuid
from pathlib import Path

from support import images, tools
from support.binary import wait_until

PASSWORD = "correct horse"
# `admin` needs no password for sudo and `careful` does. The venv cannot import apt.
CONTAINERFILE = f"""\
FROM {{base}}
RUN apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qqy \\
    --no-install-recommends openssh-server sudo acl python3-apt xz-utils \\
    && rm -r /var/lib/apt/lists/* /etc/apt/sources.list
RUN for user in admin careful app; do useradd -m -s /bin/bash $user; done \\
    && echo 'careful:{PASSWORD}' | chpasswd \\
    && printf 'admin ALL=(ALL) NOPASSWD: ALL\\ncareful ALL=(ALL) ALL\\n' > /etc/sudoers.d/test \\
    && mkdir -m 1777 /srv/work && mkdir -p /run/sshd \\
    && python3 -m venv --without-pip /opt/venv
"""
# Ending `sleep` reboots it.
BOOT = """\
date +%s%N > /run/boot
echo "$KEY" > /etc/ssh/keys
/usr/sbin/sshd -o ListenAddress=127.0.0.1:$PORT -o AuthorizedKeysFile=/etc/ssh/keys
exec sleep 7200
"""
SSH_OPTIONS = "-F /dev/null -o UserKnownHostsFile=/dev/null -o GlobalKnownHostsFile={known}"


def image() -> str:
    containerfile = CONTAINERFILE.format(base=images.base())

    def build(tag: str, work: Path) -> None:
        (work / "Dockerfile").write_text(containerfile)
        tools.install("docker", "build", "--quiet", "--network=host", "--tag", tag, work)

    return images.cached("host", [containerfile], build)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        return reserved.getsockname()[1]


def docker(*arguments):
    return subprocess.check_output(["docker", *map(str, arguments)], text=True)


class Host:
    """Each `with` starts it afresh, at the same address."""

    def __init__(self, directory, *options):
        self.directory, self.options, self.port = Path(directory), options, free_port()
        self.key, self.name = self.directory / "key", f"playrunner-host-{uuid.uuid4().hex[:12]}"
        self.directory.mkdir(parents=True, exist_ok=True)
        keygen = tools.apt("ssh-keygen", "openssh-client")
        subprocess.run([keygen, "-qt", "ed25519", "-N", "", "-f", self.key], check=True)

    def __enter__(self):
        key = self.key.with_suffix(".pub").read_text()
        docker(
            *("run", "--detach", "--init", "--restart=always", "--name", self.name),
            *("--network=host", "--hostname=managed", "--add-host=managed:127.0.0.1"),
            *(f"--env=PORT={self.port}", f"--env=KEY={key}", *self.options),
            *(image(), "sh", "-c", BOOT),
        )
        wait_until(self.is_listening, "sshd")
        own = self.sh("cat /etc/ssh/ssh_host_ed25519_key.pub")
        (self.directory / "known").write_text(f"* {own}")
        return self

    def __exit__(self, *_):
        docker("rm", "--force", self.name)

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def sh(self, script):
        return docker("exec", self.name, "sh", "-c", script)

    def variables(self, **others):
        return {
            "ansible_host": "127.0.0.1",
            "ansible_port": self.port,
            "ansible_user": "admin",
            "ansible_ssh_private_key_file": str(self.key),
            "ansible_ssh_common_args": SSH_OPTIONS.format(known=self.directory / "known"),
            "ansible_python_interpreter": "/usr/bin/python3",
            **others,
        }

    def inventory(self, *names, **others):
        hosts = dict.fromkeys(names or ["managed"], self.variables(**others))
        return json.dumps({"all": {"hosts": hosts}})

    def files(self):
        """Owner, mode and content of what tests make."""
        listing = "find . -printf '%p %y %u:%g %m %l\\n'; find . -type f -exec sha256sum {} +"
        return sorted(self.sh(f"cd /srv/work; {listing}").splitlines())

    def leftovers(self):
        """Temporary files, and processes other than those of the host itself."""
        folders = "/tmp /var/tmp /dev/shm /root/.ansible/tmp /home/*/.ansible/tmp"
        files = self.sh(f"find {folders} -mindepth 1 2>/dev/null; true").splitlines()
        processes = self.sh("exec ps -eo stat=,comm=,args=").splitlines()
        own = ("sshd", "docker-init", "ps ", "sleep 7200")
        alive = [line for line in processes if not line.startswith("Z")]
        return files + [line[:120] for line in alive if not any(word in line for word in own)]

    def cpu(self):
        """The seconds of CPU that the container has used."""
        stat = self.sh(
            "cat /sys/fs/cgroup/cpu.stat 2>/dev/null || cat /sys/fs/cgroup/cpuacct/*.usage"
        )
        words = stat.split()
        return int(words[1]) / 1e6 if len(words) > 1 else int(words[0]) / 1e9
